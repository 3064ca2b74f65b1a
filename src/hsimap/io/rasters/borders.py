"""Finding an undeclared border of one value in every band, such as the white around a rotated 8-bit image.

Snow can have the same value, so a border is told by where it lies. The pixels of that value are held as runs along the
rows, and runs that touch form patches (connected components). Only patches at the image's corners or edges are border.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import scipy

from hsimap.core.arrays import Array
from hsimap.core.cube import STRIP_VALUES
from hsimap.core.grid import Window
from hsimap.core.parallel import each
from hsimap.io.rasters.gaps import true_runs
from hsimap.io.rasters.nodata import HUGE, USUAL_FILLS, is_blank
from hsimap.io.rasters.raster import Raster

_WHITE = 255
_NEAR_SHARE = 0.1  # a pixel is near the border's value if no band differs from it by more than this share
_FEWEST_BANDS_FOR_GREY = 5  # with fewer bands, real ground can have one value in all of them


@dataclass(frozen=True)
class Border:
    """The pixels of a border, as runs along rows from the top down. Runs take far less memory than a mask."""

    value: float
    rows: Array
    starts: Array
    stops: Array

    def read(self, window: Window) -> Array:
        """Return which pixels of a window belong to the border."""
        height, width = window.shape
        in_window = slice(*np.searchsorted(self.rows, (window.top, window.bottom)))
        rows = self.rows[in_window] - window.top
        starts = np.clip(self.starts[in_window] - window.left, 0, width)
        stops = np.clip(self.stops[in_window] - window.left, 0, width)
        # The running sum along a row is 1 inside a run, and 0 outside.
        changes = np.zeros((height, width + 1), np.int8)
        np.add.at(changes, (rows, starts), 1)
        np.add.at(changes, (rows, stops), -1)
        return changes.cumsum(axis=1, dtype=np.int8)[:, :-1] > 0


def find_border(raster: Raster, used: Array, declared: Sequence[float]) -> Border | None:
    """Find the patches that have a corner's one value in all the ``used`` bands, and are no part of the scene.

    With three or four such corners the image was rotated or clipped, and every patch on its edge is border.
    Otherwise a patch must hold a corner, and end abruptly: snow fades into pixels that are nearly white.
    The whole image is read only if it has such a corner. The ``declared`` nodata values are not looked for.
    """
    height, width = raster.grid.shape
    corners = _flat_corners(raster, used, declared)
    corner_values = set(corners.values())
    if len(corner_values) != 1:
        return None
    value = corner_values.pop()
    middle_row = raster.read(Window(height // 2, 0, height // 2 + 1, width))[0][:, used]
    flat_spectra_are_usual = (middle_row.min(axis=1) == middle_row.max(axis=1)).all()
    if value != _WHITE and flat_spectra_are_usual:
        return None

    strips = raster.grid.window.tiles(max(1, STRIP_VALUES // (width * raster.bands)), width)
    runs_by_strip = each(lambda strip: _runs_in(raster, strip, used, value), strips)
    rows, starts, stops, abruptness = np.concatenate(runs_by_strip, axis=1)
    patch_of_run = _patches(rows, starts, stops, width)
    if len(corners) > 2:
        on_edge = (rows == 0) | (rows == height - 1) | (starts == 0) | (stops == width)
        border_patches = patch_of_run[on_edge]
    else:
        at_corner = np.any([(rows == row) & (starts <= column) & (column < stops) for row, column in corners], axis=0)
        patch_ends_abruptly = np.bincount(patch_of_run, abruptness) >= 0
        border_patches = patch_of_run[at_corner & patch_ends_abruptly[patch_of_run]]
    is_border = np.isin(patch_of_run, border_patches)
    return Border(value, rows[is_border], starts[is_border], stops[is_border]) if is_border.any() else None


def _flat_corners(raster: Raster, used: Array, declared: Sequence[float]) -> dict[tuple[int, int], float]:
    """Return the value of each corner pixel, by row and column, that is the same in all bands and not yet nodata."""
    height, width = raster.grid.shape
    corners = {}
    for row, column in product((0, height - 1), (0, width - 1)):
        spectrum = raster.read(Window(row, column, row + 1, column + 1))[0, 0, used].astype(np.float64)
        low, high = spectrum.min(), spectrum.max()
        is_nodata_anyway = is_blank(low, high) or high >= HUGE or np.float32(high) in (*declared, *USUAL_FILLS)
        may_be_border = high == _WHITE or len(used) >= _FEWEST_BANDS_FOR_GREY
        if low == high and may_be_border and not is_nodata_anyway:
            corners[row, column] = float(high)
    return corners


def _runs_in(raster: Raster, strip: Window, used: Array, value: float) -> Array:
    """Return the row, start, stop and abruptness of each run of pixels that have this value, as (4, runs).

    Each end of a run adds 1 to its abruptness if the next pixel is far from the value, and −1 if that is near it.
    """
    values = raster.read(strip)
    has_value = np.asarray(np.equal(values[..., used], value).all(axis=2))
    rows, starts, stops = true_runs(has_value)
    abruptness = np.zeros(len(rows), np.int64)
    for next_columns in starts - 1, stops:
        inside = (next_columns >= 0) & (next_columns < raster.grid.columns)
        next_pixels = values[rows[inside], next_columns[inside]][:, used]
        is_near = np.abs(next_pixels - value).max(axis=1, initial=0) <= _NEAR_SHARE * value
        abruptness[inside] += np.where(is_near, -1, 1)
    return np.stack([rows + strip.top, starts, stops, abruptness])


def _patches(rows: Array, starts: Array, stops: Array, width: int) -> Array:
    """Give each run a number, which it shares with the runs that it touches in the rows above and below."""
    # Lay the rows end to end, with one column between them, so that all runs are sorted along one line.
    row_length = width + 1
    starts = rows * row_length + starts
    stops = rows * row_length + stops
    # The runs that touch a run from above follow one another on that line.
    first_above = np.searchsorted(stops, starts - row_length, "right")
    count_above = np.searchsorted(starts, stops - row_length) - first_above
    # They are that run's row of a sparse adjacency matrix.
    offsets = np.concatenate([[0], count_above.cumsum()])
    runs_above = np.arange(offsets[-1]) + np.repeat(first_above - offsets[:-1], count_above)
    touching = scipy.sparse.csr_array((np.ones(len(runs_above), bool), runs_above, offsets), (len(starts), len(starts)))
    _, patch_of_run = scipy.sparse.csgraph.connected_components(touching, directed=False)
    return np.asarray(patch_of_run)
