"""Reading a raster, or the mask that it holds, on the grid of another."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from affine import Affine

from hsimap.core.arrays import Array
from hsimap.core.cube import Mask
from hsimap.core.errors import InputError
from hsimap.core.grid import TILE, Grid, Window, transformed, windows_around
from hsimap.io.coordinate_systems import reprojected
from hsimap.io.rasters.raster import Raster


def lines_up(other: Grid, grid: Grid) -> bool:
    """Whether pixels are matched by row and column: the grids are equal, or one is not on the map."""
    return other == grid or other.transform is None or grid.transform is None


def coordinates_on(other: Grid, grid: Grid, points: Array) -> Array:
    """Where (n, 2) rows and columns of a grid lie on another. Both count from the corner, and may be fractions."""
    assert grid.transform is not None
    assert other.transform is not None
    points = np.transpose(transformed(grid.transform, points[:, 1], points[:, 0]))
    if grid.crs and other.crs:
        points = reprojected(points, grid.crs, other.crs)
    return np.transpose(transformed(~other.transform, *points.T))[:, ::-1]


def axis_scales(grid: Grid, other: Grid) -> list[tuple[float, float]] | None:
    """If the rows of both run the same way: the scale and the start that lead to ``other``, for each axis."""
    if grid.crs and other.crs and grid.crs != other.crs:
        return None
    start, bottom, right = coordinates_on(other, grid, np.array([(0, 0), (grid.rows, 0), (0, grid.columns)]))
    if max(abs(bottom[1] - start[1]), abs(right[0] - start[0])) > 1e-6:
        return None
    scales = round((bottom[0] - start[0]) / grid.rows, 12), round((right[1] - start[1]) / grid.columns, 12)
    return list(zip(scales, start.tolist(), strict=True))


def pixels_beneath(grid: Grid, positions: Array, other: Grid) -> tuple[Array, Array]:
    """Which of a grid's (n, 2) pixels have their centres on another grid, and the row and column of those there."""
    cells = np.floor(coordinates_on(other, grid, positions + 0.5).round(6))
    inside = np.flatnonzero(((cells >= 0) & (cells < other.shape)).all(axis=1))
    return inside, cells[inside].astype(np.int64)


def look_beneath(grid: Grid, positions: Array, other: Grid, look_up: Callable[[Array], Array], outside: int) -> Array:
    """What a function of positions on another grid gives for the pixels beneath those of this one."""
    inside, found = pixels_beneath(grid, positions, other)
    values = np.full(len(positions), outside)
    values[inside] = look_up(found)
    return values


def mask_on(grid: Grid, mask: Mask, own_grid: Grid) -> Mask:
    def read(window: Window) -> Array:
        return look_beneath(grid, window.positions().reshape(-1, 2), own_grid, mask.at, False).reshape(window.shape)

    return replace(mask, read=read)


def part_of(grid: Grid, window: Window) -> Grid:
    assert grid.transform is not None
    a, b, _, d, e, _ = tuple(grid.transform)[:6]
    x, y = transformed(grid.transform, np.array(window.left), np.array(window.top))
    return Grid(*window.shape, Affine(a, b, float(x), d, e, float(y)), grid.crs)


def cropped(raster: Raster, kept: Window) -> Raster:
    corner = Window(-kept.top, -kept.left, 0, 0)

    def shifted(read: Callable[[Window], Array]) -> Callable[[Window], Array]:
        return lambda window: read(window.within(corner))

    masks = tuple(replace(mask, read=shifted(mask.read)) for mask in raster.masks)
    return replace(
        raster, grid=part_of(raster.grid, kept), read=shifted(raster.read), masks=masks, origins=None, blocks=None
    )


def reader_on(raster: Raster, grid: Grid, outside: float = 0) -> Callable[[Window], Array]:
    """Each pixel takes the values under its centre, and ``outside`` where the raster does not reach."""
    if lines_up(raster.grid, grid):
        return raster.read
    if (scales := axis_scales(grid, raster.grid)) and max(abs(scale) for scale, _ in scales) <= 1:
        rows, columns = (
            np.floor((scale * (np.arange(count) + 0.5) + start).round(6)).astype(np.intp)
            for (scale, start), count in zip(scales, grid.shape, strict=True)
        )
        if (
            min(rows.min(), columns.min()) >= 0
            and rows.max() < raster.grid.rows
            and columns.max() < raster.grid.columns
        ):
            return lambda window: _repeated(raster, rows[window.slices[0]], columns[window.slices[1]])

    def read(window: Window) -> Array:
        inside, found = pixels_beneath(grid, window.positions().reshape(-1, 2), raster.grid)
        values = np.full((math.prod(window.shape), raster.bands), outside, np.float64)
        for area, indices in windows_around(found, 4 * TILE // raster.bands + 32):
            values[inside[indices]] = raster.read(area)[tuple((found[indices] - (area.top, area.left)).T)]
        return values.reshape(*window.shape, -1)

    return read


def _repeated(raster: Raster, rows: Array, columns: Array) -> Array:
    """The values at these rows and columns, of which each may come several times."""
    area = Window(int(rows.min()), int(columns.min()), int(rows.max()) + 1, int(columns.max()) + 1)
    return raster.read(area).take(columns - area.left, axis=1).take(rows - area.top, axis=0)


def raster_mask(
    reason: str, source: str, raster: Raster, grid: Grid, bands: Sequence[int] = (0,), only: Sequence[int] = ()
) -> Mask:
    """Hides the pixels at which any of these bands is neither 0 nor nodata, or else is among ``only``."""

    def raised(values: Array) -> Array:
        values = values[..., list(bands)]
        if only:
            return np.asarray(np.any([values == value for value in only], axis=(0, 3)))
        return np.asarray(((values != 0) & (values != raster.fill) & np.isfinite(values)).any(axis=2))

    return flag_mask(reason, source, raster, grid, raised)


def flag_mask(reason: str, source: str, raster: Raster, grid: Grid, raised: Callable[[Array], Array]) -> Mask:
    """``raised`` tells from the raster's rows × columns × bands which pixels to hide."""
    if lines_up(raster.grid, grid) and raster.grid.shape != grid.shape:
        raise InputError(
            f"The mask {raster.name} is {raster.grid}, and the image is {grid}. "
            "Give a mask of the same size, or georeference both."
        )
    flags = Raster(
        raster.name, "flags", raster.grid, 1, np.dtype(bool), lambda area: raised(raster.read(area))[..., None]
    )
    flags_in = reader_on(flags, grid)
    return Mask(reason, source, lambda window: flags_in(window)[..., 0].astype(bool, copy=False))
