"""Reading a raster, or the mask that it holds, on another grid.

Resampling is by nearest neighbour: each pixel takes the value that lies beneath its centre.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube, CubeView, Mask
from hsimap.core.errors import InputError
from hsimap.core.grid import TILE, Grid, Window, transformed, windows_around
from hsimap.core.plots import PlotGrid
from hsimap.io.coordinate_systems import reprojected
from hsimap.io.rasters.raster import Raster

_PIXEL_DECIMALS = 6  # positions are rounded to these, so that rounding errors move no centre across a pixel's edge


def lines_up(other: Grid, grid: Grid) -> bool:
    """Whether pixels are matched by row and column, because the grids are equal or one has no georeference."""
    return other == grid or other.ground.transform is None or grid.ground.transform is None


def coordinates_on(other: Grid, grid: Grid, points: Array) -> Array:
    """Convert (n, 2) rows and columns of ``grid`` to those of ``other``.

    Both count from the grid's outer corner and may be fractions, so the first pixel's centre is (0.5, 0.5).
    """
    transform = grid.ground.transform
    other_transform = other.ground.transform
    assert transform is not None
    assert other_transform is not None
    rows, columns = grid.to_ground(points).T
    map_points = np.transpose(transformed(transform, columns, rows))
    if grid.crs and other.crs:
        map_points = reprojected(map_points, grid.crs, other.crs)
    columns_and_rows = np.transpose(transformed(~other_transform, *map_points.T))
    return other.from_ground(columns_and_rows[:, ::-1])


def axis_scales(grid: Grid, other: Grid) -> list[tuple[float, float]] | None:
    """Return (scale, start) for the rows and for the columns: position p of ``grid`` is scale × p + start on ``other``.

    Return None if the grids have different CRSs, or one is rotated against the other, or one is of distant plots.
    """
    if grid.crs and other.crs and grid.crs != other.crs:
        return None
    if isinstance(grid, PlotGrid) or isinstance(other, PlotGrid):
        return None
    corners = np.array([(0, 0), (grid.rows, 0), (0, grid.columns)])
    top_left, bottom_left, top_right = coordinates_on(other, grid, corners)
    skew = max(abs(bottom_left[1] - top_left[1]), abs(top_right[0] - top_left[0]))
    if skew > 1e-6:
        return None
    row_scale = round((bottom_left[0] - top_left[0]) / grid.rows, 12)
    column_scale = round((top_right[1] - top_left[1]) / grid.columns, 12)
    first_row, first_column = top_left.tolist()
    return [(row_scale, first_row), (column_scale, first_column)]


def pixels_beneath(grid: Grid, positions: Array, other: Grid) -> tuple[Array, Array]:
    """Find the pixels of ``other`` that lie beneath the centres of (n, 2) pixels of ``grid``.

    Return the indices of the positions that ``other`` covers, and their rows and columns there.
    """
    cells = np.floor(coordinates_on(other, grid, positions + 0.5).round(_PIXEL_DECIMALS))
    if isinstance(grid, PlotGrid):
        cells[grid.plots_at(positions) < 0] = -1
    inside = np.flatnonzero(((cells >= 0) & (cells < other.shape)).all(axis=1))
    return inside, cells[inside].astype(np.int64)


def values_beneath(grid: Grid, positions: Array, other: Grid, look_up: Callable[[Array], Array], outside: int) -> Array:
    """Return a value for each of (n, 2) pixels of ``grid``, from a function that takes positions on ``other``.

    Pixels that ``other`` does not cover get the value ``outside``.
    """
    inside, positions_on_other = pixels_beneath(grid, positions, other)
    values = np.full(len(positions), outside)
    values[inside] = look_up(positions_on_other)
    return values


def mask_on(grid: Grid, mask: Mask, own_grid: Grid) -> Mask:
    """Bring a mask from its own grid to another. It hides nothing beyond its own extent."""

    def read(window: Window) -> Array:
        positions = window.positions().reshape(-1, 2)
        return values_beneath(grid, positions, own_grid, mask.at, outside=False).reshape(window.shape)

    return replace(mask, read=read)


def cropped(raster: Raster, kept: Window) -> Raster:
    """Cut a raster and its masks down to a window."""
    old_corner = Window(-kept.top, -kept.left, 0, 0)  # as counted from the new corner

    def shifted(read: Callable[[Window], Array]) -> Callable[[Window], Array]:
        return lambda window: read(window.within(old_corner))

    masks = tuple(replace(mask, read=shifted(mask.read)) for mask in raster.masks)
    return replace(
        raster, grid=raster.grid.part(kept), read=shifted(raster.read), masks=masks, origins=None, blocks=None
    )


def reader_on(raster: Raster, grid: Grid, outside: float = 0) -> Callable[[Window], Array]:
    """Return a function that reads a raster in windows of another grid, with ``outside`` where it has no pixels."""
    if lines_up(raster.grid, grid):
        return raster.read
    beneath = _rows_and_columns_beneath(grid, raster.grid)
    if beneath is not None:
        rows, columns = beneath
        is_covered = min(rows.min(), columns.min()) >= 0
        read_at = _read_at if is_covered else partial(_read_partly_at, outside=outside)
        return lambda window: read_at(raster, rows[window.slices[0]], columns[window.slices[1]])
    longest_side = 4 * TILE // raster.bands + 32  # of a window of the raster that is read at once

    def read(window: Window) -> Array:
        inside, positions = pixels_beneath(grid, window.positions().reshape(-1, 2), raster.grid)
        values = np.full((math.prod(window.shape), raster.bands), outside, np.float64)
        for area, indices in windows_around(positions, longest_side):
            in_area = positions[indices] - (area.top, area.left)
            values[inside[indices]] = raster.read(area)[tuple(in_area.T)]
        return values.reshape(*window.shape, -1)

    return read


class Regridded(CubeView):
    """A cube resampled to another grid by the nearest pixel. It is NaN where the cube does not reach."""

    def __init__(self, source: Cube, grid: Grid) -> None:
        super().__init__(source)
        self.grid = grid
        raster = Raster(source.name, "cube", source.grid, len(source.bands), np.dtype(np.float32), source.read)
        self._read = reader_on(raster, grid, outside=np.nan)
        self.masks = tuple(mask_on(grid, mask, source.grid) for mask in source.masks)

    def __reduce__(self) -> tuple[Any, ...]:
        return Regridded, (self.source, self.grid)

    def read(self, window: Window | None = None) -> Array:
        return self._read(window or self.grid.window).astype(np.float32)

    def origins(self, positions: Array) -> Array:
        return values_beneath(self.grid, positions, self.source.grid, self.source.origins, -1)


def _rows_and_columns_beneath(grid: Grid, other: Grid) -> tuple[Array, Array] | None:
    """Return the row of ``other`` beneath each row of ``grid``, and the column beneath each column.

    They are −1 beyond ``other``. This shortcut needs it to be parallel to ``grid``, and no finer, or None is returned.
    """
    scales = axis_scales(grid, other)
    if scales is None or not max(abs(scale) for scale, _ in scales) <= 1:
        return None
    indices = []
    for (scale, start), count, other_count in zip(scales, grid.shape, other.shape, strict=True):
        centres = scale * (np.arange(count) + 0.5) + start
        beneath = np.floor(centres.round(_PIXEL_DECIMALS)).astype(np.intp)
        indices.append(np.where((beneath >= 0) & (beneath < other_count), beneath, -1))
    return indices[0], indices[1]


def _read_at(raster: Raster, rows: Array, columns: Array) -> Array:
    """Read the image that these rows and columns make up. Each may come several times."""
    area = Window(int(rows.min()), int(columns.min()), int(rows.max()) + 1, int(columns.max()) + 1)
    return raster.read(area).take(columns - area.left, axis=1).take(rows - area.top, axis=0)


def _read_partly_at(raster: Raster, rows: Array, columns: Array, outside: float) -> Array:
    """Do what `_read_at` does, with the value ``outside`` in the rows and columns that are −1."""
    values = np.full((len(rows), len(columns), raster.bands), outside, np.float64)
    has_row = rows >= 0
    has_column = columns >= 0
    if has_row.any() and has_column.any():
        values[np.ix_(has_row, has_column)] = _read_at(raster, rows[has_row], columns[has_column])
    return values


def raster_mask(
    reason: str, source: str, raster: Raster, grid: Grid, bands: Sequence[int] = (0,), only: Sequence[int] = ()
) -> Mask:
    """Make a mask on ``grid`` that hides the pixels where any of these bands of a raster is neither 0 nor nodata.

    If ``only`` lists values, it hides the pixels where any of the bands has one of those.
    """

    def is_hidden(values: Array) -> Array:
        values = values[..., list(bands)]
        if only:
            return np.asarray(np.any([values == value for value in only], axis=(0, 3)))
        return np.asarray(((values != 0) & (values != raster.fill) & np.isfinite(values)).any(axis=2))

    return flag_mask(reason, source, raster, grid, is_hidden)


def flag_mask(reason: str, source: str, raster: Raster, grid: Grid, is_hidden: Callable[[Array], Array]) -> Mask:
    """Make a mask on ``grid`` from a raster. ``is_hidden`` turns its rows × columns × bands into a boolean image."""
    if lines_up(raster.grid, grid) and raster.grid.shape != grid.shape:
        raise InputError(
            "The mask {file} is {mask_grid}, and the image is {grid}. "
            "Give a mask of the same size, or georeference both.",
            file=raster.name,
            mask_grid=raster.grid,
            grid=grid,
        )

    def read_flags(window: Window) -> Array:
        return is_hidden(raster.read(window))[..., None]

    flags = Raster(raster.name, "flags", raster.grid, bands=1, dtype=np.dtype(bool), read=read_flags)
    read_on_grid = reader_on(flags, grid)
    return Mask(reason, source, lambda window: read_on_grid(window)[..., 0].astype(bool, copy=False))
