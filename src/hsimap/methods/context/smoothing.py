"""Smoothing that stops at edges: the domain transform's normalised convolution (Gastal and Oliveira 2011)."""

import math
from dataclasses import dataclass

import numpy as np
from numba import njit

from hsimap.core.arrays import Array


@dataclass(frozen=True)
class Scale:
    """How far to smooth: ``pixels`` on even ground (σs), and ``contrast`` in median steps (σr)."""

    pixels: float
    contrast: float

    @property
    def radii(self) -> list[float]:
        return [3 * self.pixels * 2 ** (2 - turn) / math.sqrt(63) for turn in range(3)]

    @property
    def reach(self) -> int:
        """No pixel farther off than this, in rows or columns, changes the result."""
        return sum(math.ceil(radius - 0.5) for radius in self.radii)


def edge_steps(guide: Array) -> tuple[Array, Array]:
    """How much each valid pixel differs from the last valid one in its row, and in its column.

    A step is the root mean square of the differences in the channels of ``guide``, (rows, columns,
    channels). It is NaN at nodata. Steps pass over gaps, so a missing pixel is no edge.
    """
    guide = np.ascontiguousarray(guide)
    return _steps(guide, False), _steps(guide, True)


def smooth(features: Array, steps: tuple[Array, Array], scale: Scale) -> Array:
    """Average (rows, columns, channels) along rows, then columns, three times with shrinking radius.

    The distance from one pixel to the next is 1 + (σs/σr)·step. Nodata has no weight and stays NaN.
    """
    smoothed = np.array(features, np.float32, order="C")
    along_rows, along_columns = (np.ascontiguousarray(step) for step in steps)
    for radius in scale.radii:
        _box(smoothed, along_rows, False, scale.pixels / scale.contrast, radius)
        _box(smoothed, along_columns, True, scale.pixels / scale.contrast, radius)
    return smoothed


@njit(cache=True, nogil=True)
def _steps(guide: Array, down: bool) -> Array:
    rows, columns, channels = guide.shape
    steps = np.empty((rows, columns), np.float32)
    for line in range(columns if down else rows):
        last_row = last_column = -1
        for place in range(rows if down else columns):
            row, column = (place, line) if down else (line, place)
            if math.isnan(guide[row, column, 0]):
                steps[row, column] = math.nan
                continue
            total = 0.0
            if last_row >= 0:
                for channel in range(channels):
                    total += (guide[row, column, channel] - guide[last_row, last_column, channel]) ** 2
            steps[row, column] = math.sqrt(total / channels)
            last_row, last_column = row, column
    return steps


@njit(cache=True, nogil=True)
def _box(values: Array, steps: Array, down: bool, stretch: float, radius: float) -> None:
    """Replace each valid pixel by the mean of those within ``radius`` of it on its line, in place.

    A pixel at distance d has weight clip(radius + ½ − d, 0, 1). With a hard cut-off, rounding could
    move a whole pixel in or out of the mean, and the map would depend on where tiles begin.
    """
    rows, columns, channels = values.shape
    length = rows if down else columns
    places = np.empty(length, np.int64)
    at = np.empty(length, np.float64)
    sums = np.empty((length + 1, channels), np.float64)
    for channel in range(channels):
        sums[0, channel] = 0.0
    outer = radius + 0.5
    for line in range(columns if down else rows):
        count, stretched = 0, 0.0
        for place in range(length):
            row, column = (place, line) if down else (line, place)
            if not math.isnan(steps[row, column]):
                # Any step beyond the radius is a full stop; the cap keeps a wild value from eating digits.
                stretched += min(stretch * steps[row, column], outer)
                places[count], at[count] = place, place + stretched
                for channel in range(channels):
                    sums[count + 1, channel] = sums[count, channel] + values[row, column, channel]
                count += 1
        first = last = 0
        for index in range(count):
            while at[index] - at[first] >= outer:
                first += 1
            while last + 1 < count and at[last + 1] - at[index] < outer:
                last += 1
            if first == last:
                continue
            # The shares by which the two end pixels stick out of the box.
            head = max(1.0 - outer + at[index] - at[first], 0.0) if first < index else 0.0
            tail = max(1.0 - outer + at[last] - at[index], 0.0) if last > index else 0.0
            share = 1.0 / (last - first + 1 - head - tail)
            row, column = (places[index], line) if down else (line, places[index])
            for channel in range(channels):
                high = (1.0 - tail) * sums[last + 1, channel] + tail * sums[last, channel]
                low = (1.0 - head) * sums[first, channel] + head * sums[first + 1, channel]
                values[row, column, channel] = (high - low) * share
