"""Smoothing that stops at edges: the domain transform's normalised convolution (Gastal and Oliveira 2011).

Each row of the image is stretched, so that the distance from a pixel to the next is 1 + (σs/σr)·step. The *step* is how
much the two differ in a guide image. A box filter along the stretched row then averages far on even ground, and hardly
at all across an edge. The same is done down the columns, and both are repeated three times with a shrinking box.

A pixel at the stretched distance d from a box's centre has the weight clip(radius + ½ − d, 0, 1) in it. With a hard
cut-off, rounding could move a whole pixel in or out of the mean.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hsimap._simd.lanes import (
    LANES,
    aligned_empty,
    all_above,
    at_least,
    at_most,
    item,
    load,
    padded,
    prefetch,
    store,
    total,
    zeros,
)
from hsimap.core.arrays import Array
from hsimap.core.compiling import compiled
from hsimap.core.grid import Window
from hsimap.core.parallel import each

_LINES_PER_TASK = 128
_PREFETCH_DISTANCE = 4  # pixels ahead: the processor does not foresee reads down a column


@dataclass(frozen=True)
class Scale:
    """The strength of a smoothing. ``pixels`` is the spatial σs, and ``contrast`` is the range σr, in median steps."""

    pixels: float
    contrast: float

    @property
    def radii(self) -> list[float]:
        """The box's radius in each of the three iterations. It halves each time, and the variances sum to σs²."""
        return [3 * self.pixels * 2 ** (2 - iteration) / math.sqrt(63) for iteration in range(3)]

    @property
    def halos(self) -> list[int]:
        """How many pixels to each side the box can touch, in each iteration."""
        return [math.ceil(radius - 0.5) for radius in self.radii]

    @property
    def halo(self) -> int:
        """No pixel farther off than this, in rows or columns, changes the result."""
        return sum(self.halos)


def edge_steps(features: Array, gain: Array) -> tuple[Array, Array]:
    """How much each valid pixel differs from the previous valid one in its row, and from that in its column.

    ``features`` is (rows, columns, channels), and its first channels, each times its ``gain``, are the guide image. A
    step is the root mean square of the differences in the guide. It is NaN at nodata. Steps pass over gaps, so a
    missing pixel is no edge. A line's first valid pixel has the step 0. Both arrays are (rows, columns).
    """
    along_rows, along_columns = np.empty((2, *features.shape[:2]), np.float32)
    last_valid_rows = np.full(features.shape[1], -1)
    _fill_steps(padded(features), padded(gain / math.sqrt(len(gain))), last_valid_rows, along_rows, along_columns)
    return along_rows, along_columns


def smooth(features: Array, steps: tuple[Array, Array], scale: Scale, wanted: Window, work: Array, out: Array) -> None:
    """Smooth an image, (rows, columns, channels), and write its ``wanted`` window into ``out``.

    ``steps`` come from `edge_steps`. Nodata has no weight and stays NaN. ``work`` is overwritten. It has the shape of
    the features, and may be the features themselves. All three arrays are contiguous float32, with channels that fill
    whole SIMD vectors.
    """
    channels = features.shape[2]
    assert channels % LANES == 0
    assert work.shape == features.shape
    assert out.shape == (*wanted.shape, channels)
    whole = Window(0, 0, *features.shape[:2])
    stretch = np.float32(scale.pixels / scale.contrast)

    def filter_lines(
        source: Array, target: Array, iteration: int, *, down: bool, lines: slice, read: slice, written: slice
    ) -> None:
        """Filter some rows, or some columns if ``down``. One stretch of each is read, and a shorter one is written."""
        line_steps = steps[1] if down else steps[0]
        halo = scale.halos[iteration]
        extent = np.float32(scale.radii[iteration] + 0.5)
        stretches = _Stretches(read.start, read.stop, written.start, written.stop)
        source_lines = _Lines.of(source, whole, down)
        target_lines = _Lines.of(target, wanted if target is out else whole, down)

        def filter_from(first: int) -> None:
            line_range = (first, min(first + _LINES_PER_TASK, lines.stop))
            ring = _Ring.for_halo(halo, channels)
            box_filter(
                source_lines, line_steps.ravel(), target_lines, line_range, stretches, stretch, extent, halo, ring
            )

        each(filter_from, range(lines.start, lines.stop, _LINES_PER_TASK))

    # Each iteration computes only the margin around the wanted window that the later ones still need.
    margin = scale.halo
    for iteration, halo in enumerate(scale.halos):
        rows, columns = wanted.grown(margin, whole).slices
        margin -= halo
        kept_rows, kept_columns = wanted.grown(margin, whole).slices
        source = features if iteration == 0 else work
        target = out if iteration == len(scale.radii) - 1 else work
        filter_lines(source, work, iteration, down=False, lines=rows, read=columns, written=kept_columns)
        filter_lines(work, target, iteration, down=True, lines=kept_columns, read=rows, written=kept_rows)


class _Lines(NamedTuple):
    """An image as rows or as columns. A line's pixel at a place is ``pixels[origin + line·across + place·along]``."""

    pixels: Array
    origin: int
    across: int
    along: int

    @classmethod
    def of(cls, image: Array, window: Window, down: bool) -> _Lines:
        """Lay out the image of a window, whose rows and columns are then counted as those of the whole."""
        width = image.shape[1]
        across, along = (1, width) if down else (width, 1)
        return cls(image.reshape(-1, image.shape[2]), -(window.top * width + window.left), across, along)


class _Stretches(NamedTuple):
    """The places on a line that are read, and those that are written."""

    read_start: int
    read_stop: int
    write_start: int
    write_stop: int


class _Ring(NamedTuple):
    """What the box filter remembers of the latest places on `LANES` lines, few enough to stay in the processor's cache.

    The number of slots is a power of 2, so a place has the slot ``place & (slots − 1)``.

    Attributes
    ----------
    values
        The pixels, (slots, lines, channels), with 0 at nodata.
    lengths, is_valid
        Each pixel's stretched distance from the one before, and 1 where it has data: (slots, lines).
    weights, weighted_slots
        The weights in the current box, (slots, lines), and the slot to which each of their rows applies.
    """

    values: Array
    lengths: Array
    is_valid: Array
    weights: Array
    weighted_slots: Array

    @classmethod
    def for_halo(cls, halo: int, channels: int) -> _Ring:
        slots = 1 << (2 * halo + 1).bit_length()
        lengths, is_valid, weights = aligned_empty((3, slots, LANES))
        return cls(aligned_empty((slots, LANES, channels)), lengths, is_valid, weights, np.empty(slots, np.int64))


@compiled()
def _fill_steps(guide: Array, gain: Array, last_valid_rows: Array, along_rows: Array, along_columns: Array) -> None:
    """Compute the two arrays of `edge_steps`, as the lengths of the differences times ``gain``.

    ``last_valid_rows`` has a value for each column, which is at first −1.
    """
    for row in range(guide.shape[0]):
        left = -1
        for column in range(guide.shape[1]):
            if math.isnan(item(guide, (row, column, 0))):
                along_rows[row, column] = along_columns[row, column] = math.nan
                continue
            left = column if left < 0 else left
            above = row if last_valid_rows[column] < 0 else last_valid_rows[column]
            across = down = zeros()
            for channel in range(0, len(gain), LANES):
                here = load(guide, (row, column, channel))
                step_across = (here - load(guide, (row, left, channel))) * load(gain, (channel,))
                step_down = (here - load(guide, (above, column, channel))) * load(gain, (channel,))
                across = across + step_across * step_across
                down = down + step_down * step_down
            along_rows[row, column] = math.sqrt(total(across))
            along_columns[row, column] = math.sqrt(total(down))
            left = column
            last_valid_rows[column] = row


@compiled()
def box_filter(
    source: _Lines,
    steps: Array,
    target: _Lines,
    lines: tuple[int, int],
    stretches: _Stretches,
    stretch: np.float32,
    extent: np.float32,
    halo: int,
    ring: _Ring,
) -> None:
    """On some lines, give each pixel the weighted mean of the valid ones within the stretched distance ``extent``.

    `LANES` lines are filtered side by side, so that one vector holds a weight for each. ``steps`` are numbered as the
    source's pixels. The target may be the source, since writing lags behind reading by the ``halo``.
    """
    source_pixels, target_pixels = source.pixels, target.pixels
    values, lengths, is_valid, weights, weighted_slots = ring
    last_slot = len(values) - 1
    channels = values.shape[2]
    for first_line in range(lines[0], lines[1], LANES):
        line_count = lines[1] - first_line
        for ahead in range(stretches.write_start - halo, stretches.write_stop + halo):
            # Take the pixels that lie a halo ahead into the ring. Those beyond the image count as nodata.
            slot = ahead & last_slot
            is_read = stretches.read_start <= ahead < stretches.read_stop
            for line in range(LANES):
                pixel = source.origin + (first_line + line) * source.across + ahead * source.along
                is_present = is_read and line < line_count and not math.isnan(item(steps, (pixel,)))
                is_valid[slot, line] = is_present
                lengths[slot, line] = 1 + stretch * item(steps, (pixel,)) if is_present else 1
                for channel in range(0, channels, LANES):
                    prefetch(source_pixels, (pixel + _PREFETCH_DISTANCE * source.along, channel))
                    part = load(source_pixels, (pixel, channel)) if is_present else zeros()
                    store(values, (slot, line, channel), part)
            place = ahead - halo
            if place < stretches.write_start:
                continue

            # Weigh the pixels on each side of the place, until they are too far away on every line.
            centre_is_valid = load(is_valid, (place & last_slot, 0))
            store(weights, (0, 0), centre_is_valid)
            weighted_slots[0] = place & last_slot
            total_weight = centre_is_valid
            count = 1
            for direction in range(-1, 2, 2):
                distance = zeros()
                for offset in range(direction, direction * (halo + 1), direction):
                    distance = distance + load(lengths, ((place + offset + (direction < 0)) & last_slot, 0))
                    if all_above(distance, extent):
                        break
                    slot = (place + offset) & last_slot
                    weight = at_most(at_least(extent - distance, 0), 1) * load(is_valid, (slot, 0))
                    store(weights, (count, 0), weight)
                    weighted_slots[count] = slot
                    total_weight = total_weight + weight
                    count += 1
            # The row after the weights holds the factors that make means of the sums. At nodata they are 0 / 0.
            store(weights, (count, 0), centre_is_valid / (centre_is_valid * total_weight))

            # Four lines are summed at once, since each addition must wait for the one before it on the same line.
            for channel in range(0, channels, LANES):
                for line in range(0, LANES, 4):
                    first = second = third = fourth = zeros()
                    for index in range(count):
                        slot = item(weighted_slots, (index,))
                        first = first + item(weights, (index, line)) * load(values, (slot, line, channel))
                        second = second + item(weights, (index, line + 1)) * load(values, (slot, line + 1, channel))
                        third = third + item(weights, (index, line + 2)) * load(values, (slot, line + 2, channel))
                        fourth = fourth + item(weights, (index, line + 3)) * load(values, (slot, line + 3, channel))
                    sums = (first, second, third, fourth)
                    for member in range(4):
                        if line + member < line_count:
                            pixel = target.origin + (first_line + line + member) * target.across + place * target.along
                            store(target_pixels, (pixel, channel), sums[member] * item(weights, (count, line + member)))
