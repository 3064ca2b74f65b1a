"""From a file's coordinates to the columns and rows of an image."""

import numpy as np
import shapely
from rasterio.crs import CRS

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.grid import Grid, transformed
from hsimap.io.coordinate_systems import DEGREES, reprojected
from hsimap.io.vectors.feature_table import FeatureTable, Pixels

FAR = 1e9
# Labels of one scene span less than this in degrees, and more than this in pixels.
_DEGREES_OR_PIXELS = 3


def on_image(points: Array, grid: Grid) -> Array:
    x, y = points.T
    return (x >= 0) & (x < grid.columns) & (y >= 0) & (y < grid.rows)


def to_pixels(points: Array, crs: CRS | None, grid: Grid) -> Array:
    """Map coordinates, (n, 2), as column and row. With no CRS on either side, both are taken to share one."""
    assert grid.transform is not None
    points = reprojected(points, crs, grid.crs) if crs and grid.crs else points
    with np.errstate(invalid="ignore", over="ignore"):
        ends = transformed(grid.transform, np.array([0, grid.columns]), np.array([0, grid.rows]))[0]
        if grid.crs and grid.crs.is_geographic and np.abs(ends).max() > 180:  # the image's longitudes run on
            points = np.c_[(points[:, 0] - ends.mean() + 180) % 360 + ends.mean() - 180, points[:, 1]]
        return np.transpose(transformed(~grid.transform, *points.T))


def in_pixels(table: FeatureTable, image: str, grid: Grid) -> tuple[Array, list[str]]:
    """Return the shapes with x as column and y as row, and notes on what was assumed."""
    points, notes = shapely.get_coordinates(table.shapes), list[str]()
    if not len(points):
        return table.shapes, notes
    if isinstance(table.frame, Pixels):
        placed = points * (1, _downward(points)) - table.frame.first
    elif grid.transform is None:
        placed, notes = _without_georeference(table, points, image, grid)
    else:
        placed, notes = _on_map(table, points, image, grid)
    # Rounded, so that a point on a pixel's edge falls on the same side whatever the arithmetic.
    placed = np.nan_to_num(placed, nan=-FAR).clip(-FAR, FAR).round(6)
    return shapely.set_coordinates(table.shapes.copy(), placed), notes


def _downward(points: Array) -> int:
    """QGIS hangs an image with no georeference below the x axis."""
    return -1 if np.median(points[:, 1]) < 0 and np.median(points[:, 0]) >= 0 else 1


def too_close_for_pixels(table: FeatureTable) -> bool:
    """GeoJSON claims degrees whatever its numbers mean, so a CRS alone does not rule out pixels."""
    points = shapely.get_coordinates(table.shapes)
    return isinstance(table.frame, CRS) and len(points) > 0 and np.ptp(points, axis=0).max() < _DEGREES_OR_PIXELS


def _without_georeference(table: FeatureTable, points: Array, image: str, grid: Grid) -> tuple[Array, list[str]]:
    if too_close_for_pixels(table) or np.abs(points[:, 1]).min() > grid.rows:
        raise InputError(
            f"{table.name} is in map coordinates, but {image} has no georeference, so the labels cannot be "
            "placed on it. Georeference the image, or draw the labels on the image as it is."
        )
    down = _downward(points)
    note = f"{image} has no georeference: in {table.name}, x is the column and {'y' if down > 0 else '−y'} the row."
    return points * (1, down), [note]


def _on_map(table: FeatureTable, points: Array, image: str, grid: Grid) -> tuple[Array, list[str]]:
    crs = table.frame if isinstance(table.frame, CRS) else None
    could_be_degrees = np.median(np.abs(points), axis=0).max() <= 360
    if crs and crs.is_geographic and not could_be_degrees:
        raise InputError(
            f"{table.name} claims to be in degrees, but has coordinates such as "
            f"{np.median(points, axis=0).max():,.0f}. Give its true CRS with --crs."
        )
    if crs and not grid.crs:
        return to_pixels(points, None, grid), [f"{image} has no CRS, so it is taken to share that of {table.name}."]
    placed, notes = to_pixels(points, crs, grid), []
    if not crs:
        notes = [f"{table.name} has no CRS, so it is taken to share that of the image. If not, give --crs."]
        if grid.crs and could_be_degrees and not on_image(placed, grid).any():
            crs, placed = DEGREES, to_pixels(points, DEGREES, grid)
            notes = [f"{table.name} has no CRS, and is taken to be in WGS 84 degrees, since that fits the image."]
    if not on_image(placed, grid).any() and on_image(to_pixels(points[:, ::-1], crs, grid), grid).any():
        raise InputError(
            f"The labels miss the image, and would fit it with x and y exchanged. Correct that in {table.name}."
        )
    return placed, notes
