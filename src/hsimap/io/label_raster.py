"""Labels from a one-band raster, in which 0 and nodata mean unlabelled."""

import numpy as np
from rasterio.warp import transform

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube
from hsimap.core.errors import InputError
from hsimap.core.grid import TILE, Grid, Window, transformed, windows_around
from hsimap.core.labels import Labels
from hsimap.io.class_values import as_text, read_classes
from hsimap.io.raster import Raster


def raster_labels(raster: Raster, cube: Cube) -> Labels:
    """Read labels on the cube's grid. If both are on the map, each pixel takes the label under its centre."""
    own, grid, notes = raster.grid, cube.grid, list(raster.notes)
    if raster.bands != 1:
        raise InputError(
            f"{raster.name} has {raster.bands} bands, and a label raster has one. Give the cube first, then the labels."
        )
    aligned = own == grid or own.transform is None or grid.transform is None
    if aligned and own.shape != grid.shape:
        bands_first = own.shape == (grid.columns, cube.bands.stored)
        way_out = "Put the cube's bands last." if bands_first else "Give labels of the same size, or georeference both."
        raise InputError(
            f"The labels have another size than the image: {raster.name} is {own}, and {cube.name} is {grid} "
            f"× {cube.bands.stored} bands. {way_out}"
        )
    if not aligned:
        notes.append(f"{raster.name} is on another grid than the image, and was aligned by its georeference.")

    positions, values = [], []
    for window in grid.window.tiles(TILE, TILE):
        tile = raster.read(window)[..., 0] if aligned else _under_centres(raster, grid, window)
        labelled = (tile != 0) & np.isfinite(tile) & (tile != raster.fill)
        positions.append(np.argwhere(labelled) + np.array([window.top, window.left]))
        values.append(tile[labelled].astype(np.float64))
    distinct, index = np.unique(np.concatenate(values), return_inverse=True)
    if not len(distinct):
        cause = "every pixel is 0 or nodata" if aligned else f"its labels miss the image {cube.name}"
        raise InputError(f"{raster.name} labels no pixel: {cause}. Check that it is the right file.")
    if (fractions := distinct[distinct % 1 != 0]).size:
        raise InputError(f"{raster.name} holds values such as {fractions[0]:g}. Class ids must be whole numbers.")
    counts = np.bincount(index)
    commonest = distinct[counts.argmax()]
    if len(index) == grid.rows * grid.columns < 2 * counts.max() and (commonest < 0 or commonest in (255, 65535)):
        raise InputError(
            f"{raster.name} is mostly {commonest:g} and nowhere 0. If that value means unlabelled, make it 0 or "
            "declare it as nodata. If it is a class, give it another id."
        )
    legend, places, more = read_classes(raster.name, [as_text(value) for value in distinct])
    return Labels(raster.name, grid, legend, np.concatenate(positions), places[index], notes=(*notes, *more))


def _under_centres(raster: Raster, grid: Grid, window: Window) -> Array:
    assert grid.transform is not None and raster.grid.transform is not None
    rows, columns = window.positions().reshape(-1, 2).T + 0.5
    x, y = transformed(grid.transform, columns, rows)
    if grid.crs and raster.grid.crs and grid.crs != raster.grid.crs:
        x, y = np.array(transform(grid.crs, raster.grid.crs, x, y))
    places = np.floor(np.transpose(transformed(~raster.grid.transform, x, y))[:, ::-1])
    inside = np.flatnonzero(((places >= 0) & (places < raster.grid.shape)).all(axis=1))
    found = places[inside].astype(np.int64)
    values = np.zeros(len(rows))
    for area, indices in windows_around(found, 4 * TILE):
        values[inside[indices]] = raster.read(area)[..., 0][tuple((found[indices] - (area.top, area.left)).T)]
    return values.reshape(window.shape)
