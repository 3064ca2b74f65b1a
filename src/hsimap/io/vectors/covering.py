"""Rasterising points, lines and polygons that are in pixel coordinates: x is the column, and y the row."""

from typing import NamedTuple

import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize

from hsimap.core.arrays import Array, chunks
from hsimap.core.errors import InputError
from hsimap.core.grid import Grid, Window
from hsimap.core.messages import Option
from hsimap.core.plots import PlotGrid
from hsimap.io.coordinate_systems import ground_steps, quiet_gdal

MAX_RADIUS_PIXELS = 100
MAX_COVERED_PIXELS = 50_000_000
_RADIUS_TOLERANCE = 1.003  # users count in UTM metres, which differ by up to this factor from those on the ground
_PIXELS_PER_BATCH = 10**6  # bounds the memory for testing the pixels around points
_LONG_LINE = 10**6  # pixels


class Covered(NamedTuple):
    """The rows and columns of some pixels, (n, 2), and for each the index of the shape that covers it."""

    positions: Array
    owners: Array


def single_parts(shapes: Array) -> tuple[Array, Array]:
    """Return the single points, lines and polygons in some shapes, and the index of the shape that each is from."""
    owners = np.arange(len(shapes))
    while (shapely.get_type_id(shapes) >= shapely.GeometryType.MULTIPOINT).any():
        shapes, parents = shapely.get_parts(shapes, return_index=True)
        owners = owners[parents]
    return shapes, owners


def pixels_under(shapes: Array, grid: Grid, radius: float = 0) -> tuple[Covered, Covered]:
    """Return the pixels that shapes cover firmly, and those that they cover only weakly.

    A polygon firmly covers the pixels whose centres it holds, a line those along it, and a point the one that it lies
    in. A polygon that holds no centre weakly covers the pixel that it lies in, and a point those within ``radius``
    metres. Where the two kinds of cover give a pixel different classes, the caller lets the firm one win.
    """
    parts, part_owners = single_parts(shapes)
    is_point = shapely.get_type_id(parts) == shapely.GeometryType.POINT
    points = parts[is_point]
    point_owners = part_owners[is_point]
    image_box = shapely.box(0, 0, grid.columns, grid.rows)
    may_cover_image = ~is_point & shapely.intersects(shapely.envelope(parts), image_box)
    outlines = parts[may_cover_image]  # lines and polygons
    outline_owners = part_owners[may_cover_image]

    positions_by_outline = _rasterise_each(outlines, grid)
    pixel_counts = np.array([len(positions) for positions in positions_by_outline], np.int64)
    outline_positions = np.concatenate([np.empty((0, 2), np.int64), *positions_by_outline])
    firm = [
        _pixels_at(points, point_owners, grid),
        Covered(outline_positions, outline_owners.repeat(pixel_counts)),
    ]
    covers_nothing = pixel_counts == 0
    weak = [_pixels_at(shapely.point_on_surface(outlines[covers_nothing]), outline_owners[covers_nothing], grid)]
    if radius:
        weak += _pixels_around(points, point_owners, grid, radius)
    return _concatenated(firm), _concatenated(weak)


def _concatenated(parts: list[Covered]) -> Covered:
    positions = np.concatenate([part.positions for part in parts])
    owners = np.concatenate([part.owners for part in parts])
    return Covered(positions, owners)


def _check_count(count: int) -> None:
    if count > MAX_COVERED_PIXELS:
        raise InputError(
            f"The labels cover over {MAX_COVERED_PIXELS:,} pixels, which is the limit. Use fewer or smaller ones."
        )


def _within_grid(positions: Array, owners: Array, grid: Grid) -> Covered:
    is_inside = ((positions >= 0) & (positions < grid.shape)).all(axis=1)
    return Covered(positions[is_inside], owners[is_inside])


def _pixels_at(points: Array, owners: Array, grid: Grid) -> Covered:
    """Return the pixel that each point lies in."""
    xy, point_index = shapely.get_coordinates(points, return_index=True)
    positions = np.floor(xy[:, ::-1]).astype(np.int64)
    return _within_grid(positions, owners[point_index], grid)


def _pixels_around(points: Array, owners: Array, grid: Grid, radius: float) -> list[Covered]:
    """Return, in batches, the pixels whose centres lie within ``radius`` metres on the ground of each point."""
    if grid.ground.transform is None:
        raise InputError(
            "{option} is in metres, and the image has no georeference. Draw polygons instead.",
            option=Option("point_radius"),
        )
    pixels_to_metres = ground_steps(grid)
    shortest_step = np.linalg.svd(pixels_to_metres, compute_uv=False)[-1]
    radius_pixels = _RADIUS_TOLERANCE * radius / shortest_step
    if radius_pixels > MAX_RADIUS_PIXELS:
        raise InputError(
            "A {option} of {metres:g} m is {pixels:,.0f} pixels. The limit is {limit}.",
            option=Option("point_radius", python="point_radius"),
            metres=radius,
            pixels=radius_pixels,
            limit=MAX_RADIUS_PIXELS,
        )
    side = np.arange(-int(radius_pixels) - 1, int(radius_pixels) + 2)
    square = np.stack(np.meshgrid(side, side), axis=-1).reshape(-1, 2)  # offsets in x and y that enclose the circle
    xy, point_index = shapely.get_coordinates(points, return_index=True)
    _check_count(int(len(xy) * np.pi * radius_pixels**2))
    covered = []
    for batch in chunks(len(xy), max(1, _PIXELS_PER_BATCH // len(square))):
        pixel_xy = np.floor(xy[batch]).astype(np.int64)[:, None] + square  # (points, offsets, 2)
        metres = np.linalg.norm((pixel_xy + 0.5 - xy[batch, None]) @ pixels_to_metres, axis=2)
        is_within = metres <= _RADIUS_TOLERANCE * radius
        if isinstance(grid, PlotGrid):  # the next plot on the sheet lies far away on the ground
            is_within &= grid.plots_at(pixel_xy[..., ::-1]) == grid.plots_at(xy[batch, None, ::-1])
        point_of_pixel, _ = np.nonzero(is_within)
        batch_owners = owners[point_index[batch]]
        covered.append(_within_grid(pixel_xy[is_within][:, ::-1], batch_owners[point_of_pixel], grid))
    return covered


def _rasterise_each(shapes: Array, grid: Grid) -> list[Array]:
    """Return the rows and columns, (n, 2), under each line or polygon."""
    positions = []
    total = 0
    with quiet_gdal():
        for shape in shapes:
            positions.append(_rasterise(shape, grid))
            total += len(positions[-1])
            _check_count(total)
    return positions


def _rasterise(shape: shapely.Geometry, grid: Grid) -> Array:
    left, top, right, bottom = np.floor(shape.bounds).astype(np.int64).tolist()
    window = Window(top, left, bottom + 1, right + 1).grown(0, grid.window)  # clipped to the image
    if not shape.area and shape.length > _LONG_LINE:  # GDAL walks a line from end to end, however far off the image
        shape = shapely.clip_by_rect(shape, -2, -2, grid.columns + 2, grid.rows + 2)
    if min(window.shape) < 1 or shape.is_empty:
        return np.empty((0, 2), np.int64)
    mask = rasterize([shape], window.shape, transform=Affine.translation(window.left, window.top), dtype="uint8")
    _check_count(int(np.count_nonzero(mask)))
    return np.argwhere(mask) + np.array([window.top, window.left])
