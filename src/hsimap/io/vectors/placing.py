"""Transforming a file's coordinates into the pixel coordinates of an image, in which x is the column and y the row.

Where the file or the image lacks a CRS or a georeference, the likeliest reading is taken, with a note.
Throughout, ``image`` is the image's name for messages, and ``points`` are x and y, (n, 2).
"""

import numpy as np
import shapely
from rasterio.crs import CRS

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.grid import Grid, transformed
from hsimap.core.messages import Option
from hsimap.core.notes import Note
from hsimap.io.coordinate_systems import DEGREES, reprojected
from hsimap.io.vectors.feature_table import FeatureTable, Pixels
from hsimap.io.vectors.plot_shapes import shapes_on_sheet

#: The pixel coordinate, up to its sign, of a point that cannot be transformed or lies absurdly far from the image.
FAR = 1e9
# Labels of one scene span less than this in degrees, and more than this in pixels.
_DEGREES_OR_PIXELS = 3


def on_image(points: Array, grid: Grid) -> Array:
    x, y = points.T
    return (x >= 0) & (x < grid.columns) & (y >= 0) & (y < grid.rows)


def to_pixels(points: Array, crs: CRS | None, grid: Grid) -> Array:
    """Transform map coordinates to pixel coordinates. Unless both sides have a CRS, they are taken to share one."""
    assert grid.transform is not None
    if crs and grid.crs:
        points = reprojected(points, crs, grid.crs)
    x, y = points.T
    with np.errstate(invalid="ignore", over="ignore"):
        corner_x, _ = transformed(grid.transform, np.array([0, grid.columns]), np.array([0, grid.rows]))
        if grid.crs and grid.crs.is_geographic and np.abs(corner_x).max() > 180:
            # The image's longitudes run past the antimeridian, so the points' are wrapped to around its centre.
            centre = corner_x.mean()
            x = (x - centre + 180) % 360 + centre - 180
        return np.transpose(transformed(~grid.transform, x, y))


def in_pixels(table: FeatureTable, image: str, grid: Grid) -> tuple[Array, list[Note]]:
    """Return a table's shapes in pixel coordinates, and notes on what was assumed."""
    points = shapely.get_coordinates(table.shapes)
    notes: list[Note] = []
    if not len(points):
        return table.shapes, notes
    ground = grid.ground
    if isinstance(table.frame, Pixels):
        placed = points * (1, _row_sign(points)) - table.frame.first
    elif ground.transform is None:
        placed, notes = _place_without_georeference(table, points, image, grid)
    else:
        placed, notes = _place_by_georeference(table, points, image, ground)
    # Rounded, so that a point on a pixel's edge falls on the same side whatever the arithmetic.
    placed = np.nan_to_num(placed, nan=-FAR).clip(-FAR, FAR).round(6)
    return shapes_on_sheet(shapely.set_coordinates(table.shapes.copy(), placed), grid), notes


def _row_sign(points: Array) -> int:
    """Return −1 if y is minus the row, as when QGIS shows an image without a georeference below the x axis; else 1."""
    x, y = points.T
    return -1 if np.median(y) < 0 and np.median(x) >= 0 else 1


def too_close_for_pixels(table: FeatureTable) -> bool:
    """Whether a table has a CRS, and its points lie so close together that they must be degrees and not pixels.

    The CRS alone does not settle that, since GeoJSON claims degrees whatever its numbers mean.
    """
    points = shapely.get_coordinates(table.shapes)
    return isinstance(table.frame, CRS) and len(points) > 0 and np.ptp(points, axis=0).max() < _DEGREES_OR_PIXELS


def _place_without_georeference(table: FeatureTable, points: Array, image: str, grid: Grid) -> tuple[Array, list[Note]]:
    """Take the points to be in pixels already, unless they clearly are not."""
    all_beyond_last_row = np.abs(points[:, 1]).min() > grid.rows
    if table.degrees_assumed or too_close_for_pixels(table) or all_beyond_last_row:
        raise InputError(
            "{file} is in map coordinates, but {image} has no georeference, so the labels cannot be placed on it. "
            "Georeference the image, or draw the labels on the image as it is.",
            file=table.name,
            image=image,
        )
    row_sign = _row_sign(points)
    note = Note(
        "{image} has no georeference: in {file}, x is the column and {y} the row.",
        image=image,
        file=table.name,
        y="y" if row_sign > 0 else "−y",
    )
    return points * (1, row_sign), [note]


def _place_by_georeference(table: FeatureTable, points: Array, image: str, grid: Grid) -> tuple[Array, list[Note]]:
    """Transform the points from the table's CRS. Without one they are in the image's, or in degrees if that misses."""
    crs = table.frame if isinstance(table.frame, CRS) else None
    could_be_degrees = np.median(np.abs(points), axis=0).max() <= 360
    if crs and crs.is_geographic and not could_be_degrees:
        raise InputError(
            "{file} claims to be in degrees, but has coordinates such as {example:,.0f}. Give its true CRS with {crs}.",
            file=table.name,
            example=np.median(points, axis=0).max(),
            crs=Option("crs"),
        )
    placed = to_pixels(points, crs, grid)
    if crs and not grid.crs:
        note = Note("{image} has no CRS, so it is taken to share that of {file}.", image=image, file=table.name)
        return placed, [note]
    notes = []
    if not crs:
        if grid.crs and could_be_degrees and not on_image(placed, grid).any():
            crs = DEGREES
            placed = to_pixels(points, crs, grid)
            note = Note(
                "{file} has no CRS, and is taken to be in WGS 84 degrees, since that fits the image.", file=table.name
            )
        else:
            note = Note(
                "{file} has no CRS, so it is taken to share that of the image.",
                "If not, give {crs}.",
                file=table.name,
                crs=Option("crs"),
            )
        notes.append(note)
    if not on_image(placed, grid).any():
        _refuse_exchanged_axes(table.name, points, crs, grid)
    return placed, notes


def _refuse_exchanged_axes(name: str, points: Array, crs: CRS | None, grid: Grid) -> None:
    exchanged = to_pixels(points[:, ::-1], crs, grid)
    if on_image(exchanged, grid).any():
        raise InputError(
            "The labels miss the image, and would fit it with x and y exchanged. Correct that in {file}.", file=name
        )
