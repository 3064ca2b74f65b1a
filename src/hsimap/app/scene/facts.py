"""What the page says of the scene and of a pixel, as JSON values."""

from pathlib import PurePath
from typing import Any

import numpy as np

from hsimap.app.scene.imagery import TILE_SIDE, Picture, coarsest_level
from hsimap.core.arrays import Array
from hsimap.core.cube import Bands, Cube
from hsimap.core.grid import Grid, Window, transformed
from hsimap.core.plots import PlotGrid
from hsimap.io.coordinate_systems import DEGREES, pixel_metres, reprojected

_LEAST_EAST_SCALE = 0.05  # keeps a scene at a pole from shrinking to a line


def scene_facts(cube: Cube, pictures: dict[str, Picture]) -> dict[str, Any]:
    """Describe the scene's size, how to draw it, and the axes of the chart of spectra."""
    bands = _charted_bands(cube)
    centres = cube.bands.centres[bands]
    has_wavelengths = bool(np.isfinite(centres).all())
    return {
        "name": PurePath(cube.name).name,
        "rows": cube.grid.rows,
        "columns": cube.grid.columns,
        "bands": len(cube.bands),
        "northUp": _north_up(cube.grid.ground),
        "pixelMetres": pixel_metres(cube.grid),
        "tileSide": TILE_SIDE,
        "coarsest": coarsest_level(cube.grid),
        "pictures": [
            {"name": name, "title": entry.title, "about": entry.about, "finest": entry.finest}
            for name, entry in pictures.items()
        ],
        "axis": centres.tolist() if has_wavelengths else [cube.bands.used[band] + 1 for band in bands],
        "axisUnit": "nm" if has_wavelengths else "band",
        "valueUnit": _value_unit(cube.bands, bands[0]),
    }


def pixel_facts(cube: Cube, row: int, column: int) -> dict[str, Any]:
    spectrum = cube.read(Window(row, column, row + 1, column + 1))[0, 0]
    return {"spectrum": charted_spectrum(cube, spectrum), "coordinates": _coordinates(cube.grid, row, column)}


def charted_spectrum(cube: Cube, spectrum: Array) -> list[float | None] | None:
    """Round a spectrum for the chart. A missing band becomes None, and so does a spectrum with no data at all."""
    values = [float(f"{value:.4g}") if np.isfinite(value) else None for value in spectrum[_charted_bands(cube)]]
    return None if values.count(None) == len(values) else values


def _charted_bands(cube: Cube) -> list[int]:
    """Return the bands of the first layer that is a spectrum, and so not, say, heights. Without one, return all."""
    for layer in cube.bands.layers:
        if layer.is_spectrum:
            return layer.bands
    return list(range(len(cube.bands)))


def _value_unit(bands: Bands, band: int) -> str:
    """Name what a band's values are, as far as its file says."""
    quantity = bands.quantity if bands.source_numbers[band] == 0 else None
    return quantity or (bands.units[band] if bands.units else "") or "stored value"


def _coordinates(grid: Grid, row: int, column: int) -> list[str]:
    """Write a pixel's centre in projected coordinates and in degrees, as far as the grid has those."""
    if isinstance(grid, PlotGrid):
        index = grid.plots_at(np.array([row, column]))
        if index < 0:
            return []
        plot = grid.plots[index]
        down, across = plot.shift
        return [plot.name, *_coordinates(grid.ground, row + down, column + across)]
    if grid.transform is None:
        return []
    centre = np.transpose(transformed(grid.transform, np.array([column + 0.5]), np.array([row + 0.5])))
    lines = []
    if not (grid.crs and grid.crs.is_geographic):
        x, y = centre[0]
        lines.append(f"x {x:,.1f}  y {y:,.1f}")
    is_on_earth = bool(pixel_metres(grid))
    if is_on_earth:
        longitude, latitude = reprojected(centre, grid.crs, DEGREES)[0]
        if np.isfinite([longitude, latitude]).all():
            north_south = "S" if latitude < 0 else "N"
            east_west = "W" if longitude < 0 else "E"
            lines.append(f"{abs(latitude):.5f}° {north_south}  {abs(longitude):.5f}° {east_west}")
    return lines


def _north_up(grid: Grid) -> list[float]:
    """Return the matrix that draws the scene with north at the top and the ground unstretched.

    Its four terms are the step on the screen (right, down) for one column, and then that for one row. They are scaled
    to give a pixel an area of 1.
    """
    if grid.transform is None:
        return [1, 0, 0, 1]
    east_per_column, east_per_row, _, north_per_column, north_per_row, _ = tuple(grid.transform)[:6]
    east_scale = 1.0
    if grid.crs and grid.crs.is_geographic:  # a degree of longitude shrinks towards the poles
        _, latitude = transformed(grid.transform, np.array(grid.columns / 2), np.array(grid.rows / 2))
        east_scale = max(float(np.cos(np.radians(latitude))), _LEAST_EAST_SCALE)
    steps = np.array([east_per_column * east_scale, -north_per_column, east_per_row * east_scale, -north_per_row])
    pixel_area = abs(np.linalg.det(steps.reshape(2, 2)))
    return (steps / np.sqrt(pixel_area)).tolist()
