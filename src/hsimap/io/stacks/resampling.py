"""Resampling bands from a *source* grid to a *target* grid.

Where the source is finer, a target pixel is the mean of the source pixels under it, weighted by area. Where the source
is coarser, it is interpolated bilinearly. It is NaN if its centre lies off the source, or if over half of its weight
falls on nodata.

Unlike with GDAL's warper, a pixel's value does not depend on the window in which it is read. So a map does not depend
on the size of its tiles.

Positions are rows and columns that count from the image's outer corner, so the first pixel's centre is at (0.5, 0.5).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import scipy
from affine import Affine

from hsimap.core.arrays import Array
from hsimap.core.cube import STRIP_VALUES
from hsimap.core.grid import Grid, Window
from hsimap.io.rasters.alignment import axis_scales, coordinates_on
from hsimap.io.rasters.unpacking import Unpacked, has_room

#: Gives a window as bands × rows × columns of float32, with NaN for nodata.
Planes = Callable[[Window], Array]

_LATTICE_CELLS = 256  # along each side of the target, at most
_CACHED_TILE_SIDE = 256  # in pixels
_LEAST_SAMPLES_A_SIDE = 3  # of a target pixel, that are left when a much finer source is first coarsened
_FOOTPRINT_MARGIN = 2  # in source pixels, for the interpolation at the edge
_TOLERANCE_PIXELS = 0.01
_WORKING_VALUES_PER_POINT = 30  # the memory of a sample point's positions and weights, counted in float32 values


def resampler(read: Planes, bands: int, source: Grid, target: Grid) -> Planes:
    """Turn a reader of windows on the source grid into a reader of windows on the target grid.

    Averaging and warping are slow, so their results are kept in a temporary file if the disk has room.
    """
    resample: Planes
    scales_and_starts = axis_scales(target, source)
    if scales_and_starts:
        resample = _SeparableResampler(read, bands, source, target)
        only_interpolates = all(abs(scale) <= 1 for scale, _ in scales_and_starts)
        if only_interpolates:
            return resample
    else:
        resample = _WarpingResampler(read, bands, source, target)
    dtype = np.dtype(np.float32)
    if not has_room(dtype.itemsize * bands * target.rows * target.columns):
        return resample
    cached = Unpacked(resample, (*target.shape, bands), dtype, (_CACHED_TILE_SIDE, _CACHED_TILE_SIDE), chunk_bytes=0)
    return lambda window: cached(window).transpose(2, 0, 1)


def footprint(target: Grid, source: Grid) -> Window | None:
    """Return the window of the source that resampling to the target needs, or None if they cover different ground."""
    points = _Lattice.between(target, source).positions.reshape(2, -1)
    points = points[:, np.isfinite(points).all(axis=0)]
    if not points.size:
        return None
    points = points.clip(-(2**30), 2**30)  # so that they fit into integers
    top, left = np.floor(points.min(axis=1) + _TOLERANCE_PIXELS).astype(int).tolist()
    bottom, right = np.ceil(points.max(axis=1) - _TOLERANCE_PIXELS).astype(int).tolist()
    covered = Window(top, left, bottom, right).overlap(source.window)
    return None if covered is None else covered.grown(_FOOTPRINT_MARGIN, source.window)


def pixel_ratio(target: Grid, source: Grid) -> float:
    """Return how many pixels of the source have the area of one pixel of the target."""
    return math.prod(_Lattice.between(target, source).scales)


def _in_pieces(resample: Planes, window: Window, bands: int, values_per_pixel: float) -> Array:
    """Resample a window in pieces of bounded memory. One target pixel needs room for ``values_per_pixel`` values."""
    side = max(1, math.isqrt(int(2 * STRIP_VALUES / values_per_pixel)))
    height = min(side, window.shape[0])
    pieces = window.tiles(height, side**2 // height)
    if len(pieces) == 1:
        return resample(window)
    values = np.empty((bands, *window.shape), np.float32)
    for piece in pieces:
        values[:, *piece.within(window).slices] = resample(piece)
    return values


def _skipping_nan(weighted_mean: Callable[[Array], Array], values: Array) -> Array:
    """Take weighted means of the values that are not NaN. A mean is NaN if over half of its weight falls on NaN."""
    is_missing = np.isnan(values)
    if not is_missing.any():
        return weighted_mean(values)
    total = weighted_mean(np.where(is_missing, 0, values))
    missing_weight = weighted_mean(is_missing.astype(np.float32))
    return total / np.where(missing_weight > 0.5, np.nan, 1 - missing_weight)


@dataclass(frozen=True)
class _BoxFilter:
    """A box filter along one axis of the source, centred on each of n positions.

    Attributes
    ----------
    pixels, weights
        The source pixels under each box, and the share of the box that each takes up. Both are (n, taps), where a tap
        is one such pixel. A box that covers fewer pixels is padded with weights of 0.
    inside
        Whether each position lies on the source.
    """

    pixels: Array
    weights: Array
    inside: Array

    @classmethod
    def around(cls, centres: Array, width: float, length: int) -> "_BoxFilter":
        """Make boxes ``width`` pixels wide on an axis of ``length`` pixels. A width of 1 interpolates linearly."""
        inside = (centres >= 0) & (centres < length)
        centres = np.nan_to_num(centres).clip(0, length)
        starts = (centres - width / 2).round(6).clip(0, length)[:, None]
        ends = (centres + width / 2).round(6).clip(0, length)[:, None]
        taps = (np.ceil(ends) - np.floor(starts)).max()
        pixels = np.floor(starts) + np.arange(taps)
        overlaps = (np.minimum(ends, pixels + 1) - np.maximum(starts, pixels)).clip(0)
        weights = overlaps / (ends - starts)
        pixels = np.minimum(pixels, np.ceil(ends) - 1)  # the padding repeats the box's last pixel
        return cls(pixels.astype(np.intp), weights.astype(np.float32), inside)

    def __getitem__(self, part: slice) -> "_BoxFilter":
        return _BoxFilter(self.pixels[part], self.weights[part], self.inside[part])

    def apply(self, values: Array, axis: int) -> Array:
        """Filter (bands, rows, columns) values along axis 1 or 2, on which they begin at the first of ``pixels``."""
        from hsimap.io.stacks.filter_loops import filter_columns, filter_rows  # only here, since Numba is slow to load

        loop = filter_rows if axis == 1 else filter_columns
        return loop(np.ascontiguousarray(values), self.pixels - self.pixels.min(), self.weights)


def _source_window(rows: _BoxFilter, columns: _BoxFilter) -> Window:
    """Return the window of the source that holds every pixel under the boxes."""
    return Window(
        top=int(rows.pixels.min()),
        left=int(columns.pixels.min()),
        bottom=int(rows.pixels.max()) + 1,
        right=int(columns.pixels.max()) + 1,
    )


class _SeparableResampler:
    """For grids whose axes are parallel. It filters one axis and then the other, which gives exact shares of area."""

    def __init__(self, read: Planes, bands: int, source: Grid, target: Grid) -> None:
        self._read = read
        self._bands = bands
        scales_and_starts = axis_scales(target, source)
        assert scales_and_starts is not None
        row_scale, row_start = scales_and_starts[0]
        column_scale, column_start = scales_and_starts[1]
        self._pixel_ratio = abs(row_scale * column_scale)
        self._rows = _axis_filter(row_scale, row_start, target.rows, source.rows)
        self._columns = _axis_filter(column_scale, column_start, target.columns, source.columns)

    def __call__(self, window: Window) -> Array:
        return _in_pieces(self._resample_piece, window, self._bands, self._bands * max(self._pixel_ratio, 1))

    def _resample_piece(self, window: Window) -> Array:
        rows = self._rows[window.top : window.bottom]
        columns = self._columns[window.left : window.right]

        def weighted_mean(values: Array) -> Array:
            # Picking columns is the slower step, so it is done on whichever grid has fewer rows.
            if self._pixel_ratio < 1:
                return rows.apply(columns.apply(values, axis=2), axis=1)
            return columns.apply(rows.apply(values, axis=1), axis=2)

        values = _skipping_nan(weighted_mean, self._read(_source_window(rows, columns)))
        values[:, ~rows.inside] = np.nan
        values[:, :, ~columns.inside] = np.nan
        return values


def _axis_filter(scale: float, start: float, target_length: int, source_length: int) -> _BoxFilter:
    """Make the filter of one axis, along which the target's position x is scale × x + start on the source."""
    centres = (scale * (np.arange(target_length) + 0.5) + start).round(6)
    return _BoxFilter.around(centres, max(abs(scale), 1), source_length)


@dataclass(frozen=True)
class _Lattice:
    """Nodes spread evenly over the target and reprojected exactly. Points between them are interpolated, for speed.

    Attributes
    ----------
    positions
        The row and the column on the source of each node, as (2, nodes down, nodes across).
    spacing
        How many rows and columns of the target lie between neighbouring nodes.
    """

    positions: Array
    spacing: Array

    @classmethod
    def between(cls, target: Grid, source: Grid) -> "_Lattice":
        most_cells = 1 if axis_scales(target, source) else _LATTICE_CELLS  # for parallel axes, the corners are exact
        cells = np.minimum(target.shape, most_cells)
        spacing = target.shape / cells
        lattice_shape = (cells + 1).tolist()
        on_target = np.indices(lattice_shape).reshape(2, -1).T * spacing
        on_source = coordinates_on(source, target, on_target)
        return cls(on_source.T.reshape(2, *lattice_shape), spacing)

    @property
    def scales(self) -> list[float]:
        """The median height and width of a target pixel, in source pixels."""
        scales = []
        for axis in (0, 1):
            steps = np.diff(self.positions, axis=axis + 1)
            lengths = np.hypot(*steps) / self.spacing[axis]
            scales.append(float(np.median(lengths[np.isfinite(lengths)])))
        return scales

    def on_source(self, points: Array) -> list[Array]:
        """Return the rows and the columns on the source of (n, 2) points on the target."""
        in_nodes = [points[:, 0] / self.spacing[0], points[:, 1] / self.spacing[1]]
        return [scipy.ndimage.map_coordinates(axis, in_nodes, order=1, mode="nearest") for axis in self.positions]


class _WarpingResampler:
    """For a rotated grid or another CRS. It supersamples: a pixel is the mean of bilinear samples spread over it.

    There is about one sample for each source pixel. A much finer source is first averaged on its own axes.
    """

    def __init__(self, read: Planes, bands: int, source: Grid, target: Grid) -> None:
        lattice = _Lattice.between(target, source)
        coarsening = int(min(lattice.scales) // _LEAST_SAMPLES_A_SIDE)
        if coarsening > 1:
            coarse_grid = _coarser(source, coarsening)
            read = _SeparableResampler(read, bands, source, coarse_grid)
            source = coarse_grid
            lattice = replace(lattice, positions=lattice.positions / coarsening)
        self._read = read
        self._bands = bands
        self._source = source
        self._lattice = lattice
        samples_a_side = [max(1, math.ceil(scale - 0.1)) for scale in lattice.scales]
        # Where the samples lie within a target pixel, as (samples, 2) from its corner.
        self._sample_offsets = (np.indices(samples_a_side).reshape(2, -1).T + 0.5) / samples_a_side

    def __call__(self, window: Window) -> Array:
        # The bands count twice, since the source's window around a rotated piece has up to twice its area.
        values_per_sample = 2 * self._bands + _WORKING_VALUES_PER_POINT
        return _in_pieces(self._resample_piece, window, self._bands, len(self._sample_offsets) * values_per_sample)

    def _resample_piece(self, window: Window) -> Array:
        values = np.full((self._bands, math.prod(window.shape)), np.nan, np.float32)
        corners = window.positions().reshape(-1, 2)
        centres = np.transpose(self._lattice.on_source(corners + 0.5))
        inside = np.flatnonzero(((centres >= 0) & (centres < self._source.shape)).all(axis=1))
        if len(inside):
            source_window, weights = self._weight_matrix(corners[inside])
            source_spectra = self._read(source_window).reshape(self._bands, -1).T
            values[:, inside] = _skipping_nan(weights.dot, source_spectra).T
        return values.reshape(-1, *window.shape)

    def _weight_matrix(self, corners: Array) -> tuple[Window, "scipy.sparse.csr_array"]:
        """Return the source window that some target pixels need, and the weights as target pixels × its pixels.

        The target pixels are given by their (n, 2) corners.
        """
        samples = (corners[:, None] + self._sample_offsets).reshape(-1, 2)
        sample_rows, sample_columns = self._lattice.on_source(samples)
        rows = _BoxFilter.around(sample_rows, 1, self._source.rows)
        columns = _BoxFilter.around(sample_columns, 1, self._source.columns)
        window = _source_window(rows, columns)
        # Both are (samples, row taps, column taps), and the samples of each target pixel follow one another.
        pixels = (rows.pixels - window.top)[:, :, None] * window.shape[1] + (columns.pixels - window.left)[:, None]
        weights = rows.weights[:, :, None] * columns.weights[:, None] / np.float32(len(self._sample_offsets))
        row_starts = np.arange(len(corners) + 1) * (weights.size // len(corners))
        shape = (len(corners), math.prod(window.shape))
        return window, scipy.sparse.csr_array((weights.ravel(), pixels.ravel(), row_starts), shape)


def _coarser(grid: Grid, factor: int) -> Grid:
    """Return a grid over the same ground whose pixels are ``factor`` times as high and as wide."""
    assert grid.transform is not None
    a, b, c, d, e, f = tuple(grid.transform)[:6]
    transform = Affine(a * factor, b * factor, c, d * factor, e * factor, f)
    return Grid(math.ceil(grid.rows / factor), math.ceil(grid.columns / factor), transform, grid.crs)
