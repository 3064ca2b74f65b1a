"""Smoothing that stops at edges: the domain transform's normalised convolution (Gastal and Oliveira 2011)."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import as_strided

from hsimap._simd.lanes import LANES, item, load, prefetch, store, whole_lanes
from hsimap.core.arrays import Array
from hsimap.core.compiling import compiled
from hsimap.core.grid import Window
from hsimap.core.parallel import each

_LINES_AT_ONCE = 64
_PREFETCHED = 24  # pixels ahead: the processor does not foresee reads down a column


@dataclass(frozen=True)
class Scale:
    """How far to smooth: ``pixels`` on even ground (σs), and ``contrast`` in median steps (σr)."""

    pixels: float
    contrast: float

    @property
    def radii(self) -> list[float]:
        return [3 * self.pixels * 2 ** (2 - turn) / math.sqrt(63) for turn in range(3)]

    @property
    def reaches(self) -> list[int]:
        return [math.ceil(radius - 0.5) for radius in self.radii]

    @property
    def reach(self) -> int:
        """No pixel farther off than this, in rows or columns, changes the result."""
        return sum(self.reaches)


def edge_steps(features: Array, gain: Array) -> tuple[Array, Array]:
    """How much each valid pixel differs from the last valid one in its row, and in its column.

    A step is the root mean square of the differences in the first channels of ``features``, (rows, columns,
    channels), each times its ``gain``. It is NaN at nodata. Steps pass over gaps, so a missing pixel is no edge.
    The first array is (rows, columns) and the second (columns, rows).
    """
    along_rows, along_columns = _steps(features, gain)
    return along_rows, along_columns.T.copy()


def smooth(features: Array, steps: tuple[Array, Array], scale: Scale, wanted: Window, work: Array, out: Array) -> None:
    """Average (rows, columns, channels) along rows, then columns, three times with shrinking radius.

    The distance from one pixel to the next is 1 + (σs/σr)·step. Nodata has no weight and stays NaN.
    ``out`` gets only the ``wanted`` window, so each pass needs less of a margin than the one before.
    The passes overwrite ``work``, which has the shape of the features and may be the features themselves.
    All three are contiguous float32, with channels that fill whole lanes.
    """
    assert work.shape == features.shape
    assert out.shape == (*wanted.shape, whole_lanes(features.shape[2]))
    whole, stretch = Window(0, 0, *features.shape[:2]), scale.pixels / scale.contrast
    channels = tuple(range(0, features.shape[2], LANES))  # a tuple's length is known to the compiler

    def average(source: Array, down: bool, lines: slice, read: slice, kept: slice, radius: float, last: bool) -> None:
        target, origin = (out, (wanted.left, wanted.top)) if last else (work, (0, 0))
        bounds = read.start, kept.start, kept.stop, read.stop

        def some(first: int) -> None:
            line_range = first, min(first + _LINES_AT_ONCE, lines.stop)
            _average(source, steps[down], down, line_range, bounds, channels, stretch, radius, target, origin)

        each(some, range(lines.start, lines.stop, _LINES_AT_ONCE))

    margin = scale.reach
    for turn, (radius, reach) in enumerate(zip(scale.radii, scale.reaches, strict=True)):
        (rows, columns), margin = wanted.grown(margin, whole).slices, margin - reach
        kept_rows, kept_columns = wanted.grown(margin, whole).slices
        average(work if turn else features, False, rows, columns, kept_columns, radius, False)
        average(work, True, kept_columns, rows, kept_rows, radius, turn == len(scale.radii) - 1)


@compiled()
def _steps(guide: Array, gain: Array) -> tuple[Array, Array]:
    rows, columns, channels = *guide.shape[:2], len(gain)
    along_rows, along_columns = np.empty((rows, columns), np.float32), np.empty((rows, columns), np.float32)
    last_rows = np.zeros(columns, np.int64)  # counted from 1, so that 0 means none
    for row in range(rows):
        last_column = -1
        for column in range(columns):
            if math.isnan(guide[row, column, 0]):
                along_rows[row, column] = along_columns[row, column] = math.nan
                continue
            left = column if last_column < 0 else last_column
            above = last_rows[column] - 1 if last_rows[column] else row
            across = down = 0.0
            for channel in range(channels):
                here = guide[row, column, channel]
                across += ((here - item(guide, (row, left, channel))) * gain[channel]) ** 2
                down += ((here - item(guide, (above, column, channel))) * gain[channel]) ** 2
            along_rows[row, column], along_columns[row, column] = (
                math.sqrt(across / channels),
                math.sqrt(down / channels),
            )
            last_column, last_rows[column] = column, row + 1
    return along_rows, along_columns


@compiled()
def _average(
    source: Array,
    steps: Array,
    down: bool,
    lines: tuple[int, int],
    bounds: tuple[int, int, int, int],
    channels: tuple[int, ...],
    stretch: float,
    radius: float,
    target: Array,
    origin: tuple[int, int],
) -> None:
    """On some rows, or columns if ``down``, give each pixel the mean of the valid ones within ``radius``.

    ``bounds`` say where on a line reading starts, writing starts, writing stops and reading stops. ``target`` starts
    at the line and place ``origin``. It may be the source, since writing lags behind reading.
    """
    values, means = _by_line(source, down), _by_line(target, down)
    start, kept_start, kept_stop, stop = bounds
    lag, ring = math.ceil(radius - 0.5), 1
    # Running sums go round in a ring just longer than the box, so that they stay in the fastest cache.
    while ring <= 2 * lag:
        ring = 2 * ring + 1
    sums, at = np.zeros((ring + 1, len(channels) * LANES)), np.empty(stop - start + 3)
    ends, shares = np.empty((stop - start, 2), np.int64), np.empty((stop - start, 3))
    for line in range(*lines):
        _boxes(steps[line, start:stop], stretch, radius + 0.5, at, ends, shares)
        for channel in channels:
            store(sums, (0, channel), 0)
        summed = done = 0
        for ahead in range(start, kept_stop + lag):
            if ahead < stop and not math.isnan(item(steps, (line, ahead))):
                for channel in channels:
                    prefetch(values, (line, ahead + _PREFETCHED, channel))
                    total = load(sums, (summed & ring, channel)) + load(values, (line, ahead, channel))
                    store(sums, ((summed + 1) & ring, channel), total)
                summed += 1
            place = ahead - lag
            valid = place >= start and not math.isnan(item(steps, (line, place)))
            if place >= kept_start and valid:
                first, last = item(ends, (done, 0)), item(ends, (done, 1))
                head, tail, share = item(shares, (done, 0)), item(shares, (done, 1)), item(shares, (done, 2))
                first, second, before_last, last = first & ring, (first + 1) & ring, last & ring, (last + 1) & ring
                for channel in channels:
                    high = (1 - tail) * load(sums, (last, channel)) + tail * load(sums, (before_last, channel))
                    low = (1 - head) * load(sums, (first, channel)) + head * load(sums, (second, channel))
                    store(means, (line - origin[0], place - origin[1], channel), (high - low) * share)
            elif place >= kept_start:
                for channel in channels:
                    store(means, (line - origin[0], place - origin[1], channel), math.nan)
            done += valid


@compiled()
def _by_line(image: Array, down: bool) -> Array:
    """With rows and columns exchanged if ``down``. Numba takes seconds to compile its own ``transpose``."""
    line, place = int(down), 1 - down
    shape, strides = image.shape, image.strides
    return as_strided(image, (shape[line], shape[place], shape[2]), (strides[line], strides[place], strides[2]))


@compiled(error_model="numpy")
def _boxes(steps: Array, stretch: float, outer: float, at: Array, ends: Array, shares: Array) -> None:
    """For a line's valid pixels, fill in where each lies, the two ``ends`` of its box, and three ``shares``.

    Those are how far the two end pixels stick out of the box, and the weight of a whole pixel in the mean.
    A pixel at distance d has weight clip(outer − d, 0, 1). With a hard cut-off, rounding could
    move a whole pixel in or out of the mean, and the map would depend on where tiles begin.
    """
    count, stretched = 0, 0.0
    for place in range(len(steps)):
        if not math.isnan(steps[place]):
            # Any step beyond the radius is a full stop; the cap keeps a wild value from eating digits.
            stretched += min(stretch * steps[place], outer)
            at[count] = place + stretched
            count += 1
    at[count] = at[count + 1] = at[count + 2] = math.inf
    first = last = 0
    for index in range(count):
        low, high = at[index] - outer, at[index] + outer
        # Three at a time, because a branch for each would often be guessed wrong.
        moved = 3
        while moved == 3:
            moved = (item(at, (first,)) <= low) + (item(at, (first + 1,)) <= low) + (item(at, (first + 2,)) <= low)
            first += moved
        moved = 3
        while moved == 3:
            moved = (item(at, (last + 1,)) < high) + (item(at, (last + 2,)) < high) + (item(at, (last + 3,)) < high)
            last += moved
        head = max(1.0 + low - item(at, (first,)), 0.0) * (first < index)
        tail = max(1.0 + item(at, (last,)) - high, 0.0) * (last > index)
        ends[index, 0], ends[index, 1] = first, last
        shares[index, 0], shares[index, 1], shares[index, 2] = head, tail, 1.0 / (last - first + 1 - head - tail)
