"""Smoothing that stops at edges: the domain transform's normalised convolution (Gastal and Oliveira 2011)."""

import math
from dataclasses import dataclass

import numpy as np
from numba import njit

from hsimap.core.arrays import Array, chunks
from hsimap.core.grid import Window
from hsimap.core.parallel import each

_LINES_AT_ONCE = 64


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


def edge_steps(guide: Array) -> tuple[Array, Array]:
    """How much each valid pixel differs from the last valid one in its row, and in its column.

    A step is the root mean square of the differences in the channels of ``guide``, (rows, columns,
    channels). It is NaN at nodata. Steps pass over gaps, so a missing pixel is no edge.
    """
    return _steps(np.ascontiguousarray(guide))


def smooth(
    features: Array,
    steps: tuple[Array, Array],
    scale: Scale,
    wanted: Window | None = None,
    scratch: Array | None = None,
) -> Array:
    """Average (rows, columns, channels) along rows, then columns, three times with shrinking radius.

    The distance from one pixel to the next is 1 + (σs/σr)·step. Nodata has no weight and stays NaN.
    Only the ``wanted`` window is returned, so each pass needs less of a margin than the one before.
    ``scratch``, (2, features.size), saves several calls the fresh memory, which costs as much as the sums.
    """
    whole = Window(0, 0, *features.shape[:2])
    wanted, margin, stretch = wanted or whole, scale.reach, scale.pixels / scale.contrast
    values, held = np.ascontiguousarray(features, np.float32), whole
    first, second = np.empty((2, values.size), np.float32) if scratch is None else scratch
    for radius, reach in zip(scale.radii, scale.reaches, strict=True):
        before, after = wanted.grown(margin, whole), wanted.grown(margin - reach, whole)
        rows, columns = before.within(held).slices[0], after.within(held).slices[1]
        values = _pass(values[rows], steps[0][held.slices][rows], columns, stretch, radius, first)
        down = steps[1][before.slices[0], after.slices[1]].T
        values = _pass(values, down, after.within(before).slices[0], stretch, radius, second)
        held, margin = after, margin - reach
    return values.copy()


def _pass(values: Array, steps: Array, kept: slice, stretch: float, radius: float, room: Array) -> Array:
    """Smooth each line, keep a part of it, and exchange the axes: the next pass then also reads in memory order."""
    steps, shape = np.ascontiguousarray(steps), (kept.stop - kept.start, len(values), values.shape[2])
    turned = room[: math.prod(shape)].reshape(shape)
    each(
        lambda lines: _box(values, steps, lines.start, lines.stop, kept.start, stretch, radius, turned),
        chunks(len(values), _LINES_AT_ONCE),
    )
    return turned


@njit(cache=True, nogil=True)
def _steps(guide: Array) -> tuple[Array, Array]:
    rows, columns, channels = guide.shape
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
                across += (guide[row, column, channel] - guide[row, left, channel]) ** 2
                down += (guide[row, column, channel] - guide[above, column, channel]) ** 2
            along_rows[row, column], along_columns[row, column] = (
                math.sqrt(across / channels),
                math.sqrt(down / channels),
            )
            last_column, last_rows[column] = column, row + 1
    return along_rows, along_columns


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
def _box(
    values: Array, steps: Array, start: int, stop: int, offset: int, stretch: float, radius: float, turned: Array
) -> None:
    """On some lines, give ``turned[place − offset, line]`` the mean of the valid pixels within ``radius``.

    A pixel at distance d has weight clip(radius + ½ − d, 0, 1). With a hard cut-off, rounding could
    move a whole pixel in or out of the mean, and the map would depend on where tiles begin.
    """
    length, channels = values.shape[1:]
    at = np.empty(length + 1, np.float64)
    sums = np.zeros((length + 1, channels), np.float64)
    outer = radius + 0.5
    for line in range(start, stop):
        count, index, stretched = 0, 0, 0.0
        for place in range(length):
            if not math.isnan(steps[line, place]):
                # Any step beyond the radius is a full stop; the cap keeps a wild value from eating digits.
                stretched += min(stretch * steps[line, place], outer)
                at[count] = place + stretched
                for channel in range(channels):
                    sums[count + 1, channel] = sums[count, channel] + values[line, place, channel]
                count += 1
                index += place < offset
        at[count] = math.inf
        first = last = 0
        for kept in range(len(turned)):
            if math.isnan(steps[line, offset + kept]):
                for channel in range(channels):
                    turned[kept, line, channel] = math.nan
                continue
            here = at[index]
            while here - at[first] >= outer:
                first += 1
            while at[last + 1] - here < outer:
                last += 1
            # The shares by which the two end pixels stick out of the box.
            head = max(1.0 - outer + here - at[first], 0.0) if first < index else 0.0
            tail = max(1.0 - outer + at[last] - here, 0.0) if last > index else 0.0
            share = 1.0 / (last - first + 1 - head - tail)
            for channel in range(channels):
                high = (1.0 - tail) * sums[last + 1, channel] + tail * sums[last, channel]
                low = (1.0 - head) * sums[first, channel] + head * sums[first + 1, channel]
                turned[kept, line, channel] = (high - low) * share
            index += 1
