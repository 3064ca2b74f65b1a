"""Smoothing that stops at edges: the domain transform's normalised convolution (Gastal and Oliveira 2011).

Each row of the image is stretched, so that the distance from a pixel to the next is 1 + (σs/σr)·step. The *step* is how
much the two differ in a guide image. A box filter along the stretched row then averages far on even ground, and hardly
at all across an edge. The same is done down the columns, and both are repeated three times with a shrinking box.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import as_strided

from hsimap._simd.lanes import LANES, item, load, prefetch, store, whole_lanes
from hsimap.core.arrays import Array
from hsimap.core.compiling import compiled
from hsimap.core.grid import Window
from hsimap.core.parallel import each

_LINES_PER_TASK = 64
_PREFETCH_DISTANCE = 24  # pixels ahead: the processor does not foresee reads down a column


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
    missing pixel is no edge. The first array returned is (rows, columns), and the second is (columns, rows).
    """
    along_rows, along_columns = _steps(features, gain)
    return along_rows, along_columns.T.copy()


def smooth(features: Array, steps: tuple[Array, Array], scale: Scale, wanted: Window, work: Array, out: Array) -> None:
    """Smooth an image, (rows, columns, channels), and write its ``wanted`` window into ``out``.

    ``steps`` come from `edge_steps`. Nodata has no weight and stays NaN. ``work`` is overwritten. It has the shape of
    the features, and may be the features themselves. All three arrays are contiguous float32, with channels that fill
    whole SIMD vectors.
    """
    assert work.shape == features.shape
    assert out.shape == (*wanted.shape, whole_lanes(features.shape[2]))
    whole = Window(0, 0, *features.shape[:2])
    stretch = scale.pixels / scale.contrast
    channels = tuple(range(0, features.shape[2], LANES))  # a tuple's length is known to the compiler

    def filter_lines(
        source: Array, target: Array, radius: float, *, down: bool, lines: slice, read: slice, written: slice
    ) -> None:
        """Filter some rows, or some columns if ``down``. One stretch of each is read, and a shorter one is written."""
        line_steps = steps[1] if down else steps[0]
        bounds = (read.start, written.start, written.stop, read.stop)
        origin = (wanted.left, wanted.top) if target is out else (0, 0)

        def filter_from(first: int) -> None:
            line_range = (first, min(first + _LINES_PER_TASK, lines.stop))
            _box_filter(source, line_steps, down, line_range, bounds, channels, stretch, radius, target, origin)

        each(filter_from, range(lines.start, lines.stop, _LINES_PER_TASK))

    # Each iteration computes only the margin around the wanted window that the later ones still need.
    margin = scale.halo
    for iteration, (radius, halo) in enumerate(zip(scale.radii, scale.halos, strict=True)):
        rows, columns = wanted.grown(margin, whole).slices
        margin -= halo
        kept_rows, kept_columns = wanted.grown(margin, whole).slices
        source = features if iteration == 0 else work
        target = out if iteration == len(scale.radii) - 1 else work
        filter_lines(source, work, radius, down=False, lines=rows, read=columns, written=kept_columns)
        filter_lines(work, target, radius, down=True, lines=kept_columns, read=rows, written=kept_rows)


@compiled()
def _steps(guide: Array, gain: Array) -> tuple[Array, Array]:
    """Compute the two arrays of `edge_steps`, both as (rows, columns). A line's first valid pixel has the step 0."""
    rows, columns = guide.shape[:2]
    channels = len(gain)
    along_rows = np.empty((rows, columns), np.float32)
    along_columns = np.empty((rows, columns), np.float32)
    last_valid_rows = np.zeros(columns, np.int64)  # counted from 1, so that 0 means none
    for row in range(rows):
        last_valid_column = -1
        for column in range(columns):
            if math.isnan(guide[row, column, 0]):
                along_rows[row, column] = along_columns[row, column] = math.nan
                continue
            left = column if last_valid_column < 0 else last_valid_column
            above = last_valid_rows[column] - 1 if last_valid_rows[column] else row
            across = down = 0.0
            for channel in range(channels):
                here = guide[row, column, channel]
                across += ((here - item(guide, (row, left, channel))) * gain[channel]) ** 2
                down += ((here - item(guide, (above, column, channel))) * gain[channel]) ** 2
            along_rows[row, column] = math.sqrt(across / channels)
            along_columns[row, column] = math.sqrt(down / channels)
            last_valid_column = column
            last_valid_rows[column] = row + 1
    return along_rows, along_columns


@compiled()
def _box_filter(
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
    """On some rows, or columns if ``down``, give each pixel the mean of the valid ones within the stretched ``radius``.

    The sum over a box is the difference of two running sums along the line. ``channels`` holds the first channel of
    each SIMD vector. ``bounds`` say where on a line reading starts, writing starts, writing stops and reading stops.
    ``origin`` is the line, and the place on it, of the target's first pixel. The target may be the source, since
    writing lags behind reading.
    """
    values = _by_line(source, down)
    means = _by_line(target, down)
    read_start, write_start, write_stop, read_stop = bounds
    lag = math.ceil(radius - 0.5)
    # The running sums go round in a ring just longer than the box, so that they stay in the fastest cache. Its length
    # is a power of 2, so ``index & ring_mask`` is a sum's place in it.
    ring_mask = 1
    while ring_mask <= 2 * lag:
        ring_mask = 2 * ring_mask + 1
    sums = np.zeros((ring_mask + 1, len(channels) * LANES))
    positions = np.empty(read_stop - read_start + 3)
    box_ends = np.empty((read_stop - read_start, 2), np.int64)
    box_weights = np.empty((read_stop - read_start, 3))
    for line in range(*lines):
        _find_boxes(steps[line, read_start:read_stop], stretch, radius + 0.5, positions, box_ends, box_weights)
        for channel in channels:
            store(sums, (0, channel), 0)
        summed = 0  # the valid pixels that are in the running sums
        box = 0  # the valid pixels before the one that is being written
        for ahead in range(read_start, write_stop + lag):
            if ahead < read_stop and not math.isnan(item(steps, (line, ahead))):
                for channel in channels:
                    prefetch(values, (line, ahead + _PREFETCH_DISTANCE, channel))
                    total = load(sums, (summed & ring_mask, channel)) + load(values, (line, ahead, channel))
                    store(sums, ((summed + 1) & ring_mask, channel), total)
                summed += 1
            place = ahead - lag
            is_valid = place >= read_start and not math.isnan(item(steps, (line, place)))
            if place >= write_start and is_valid:
                first, last = item(box_ends, (box, 0)), item(box_ends, (box, 1))
                head, tail = item(box_weights, (box, 0)), item(box_weights, (box, 1))
                pixel_weight = item(box_weights, (box, 2))
                before_first, after_first = first & ring_mask, (first + 1) & ring_mask
                before_last, after_last = last & ring_mask, (last + 1) & ring_mask
                for channel in channels:
                    # The box's ends cut through pixels, so the running sums there are interpolated.
                    high = (1 - tail) * load(sums, (after_last, channel)) + tail * load(sums, (before_last, channel))
                    low = (1 - head) * load(sums, (before_first, channel)) + head * load(sums, (after_first, channel))
                    store(means, (line - origin[0], place - origin[1], channel), (high - low) * pixel_weight)
            elif place >= write_start:
                for channel in channels:
                    store(means, (line - origin[0], place - origin[1], channel), math.nan)
            box += is_valid


@compiled()
def _by_line(image: Array, down: bool) -> Array:
    """View an image with its rows and columns exchanged if ``down``. Numba takes seconds to compile ``transpose``."""
    line_axis = int(down)
    place_axis = 1 - down
    shape = (image.shape[line_axis], image.shape[place_axis], image.shape[2])
    strides = (image.strides[line_axis], image.strides[place_axis], image.strides[2])
    return as_strided(image, shape, strides)


@compiled(error_model="numpy")
def _find_boxes(steps: Array, stretch: float, extent: float, positions: Array, ends: Array, weights: Array) -> None:
    """Find the box around each valid pixel of a line. Nodata pixels are skipped, and are not counted in any index.

    A pixel at the distance d from a box's centre has the weight clip(extent − d, 0, 1) in it. With a hard cut-off,
    rounding could move a whole pixel in or out of the mean, and the map would depend on where tiles begin.

    Three arrays are filled. ``positions`` gets each pixel's place on the stretched line. ``ends`` gets the first and
    the last pixel of its box. ``weights`` gets the shares of those two that stick out of the box, the *head* and the
    *tail*, and then the weight of a whole pixel in the box's mean.
    """
    count = 0
    added_length = 0.0
    for place in range(len(steps)):
        if not math.isnan(steps[place]):
            # Any step beyond the radius stops the smoothing fully. The cap keeps a wild value from eating digits.
            added_length += min(stretch * steps[place], extent)
            positions[count] = place + added_length
            count += 1
    positions[count] = positions[count + 1] = positions[count + 2] = math.inf
    first = last = 0
    for index in range(count):
        low, high = positions[index] - extent, positions[index] + extent
        # The ends advance by up to three pixels at a time, because a branch for each would often be mispredicted.
        moved = 3
        while moved == 3:
            moved = (
                (item(positions, (first,)) <= low)
                + (item(positions, (first + 1,)) <= low)
                + (item(positions, (first + 2,)) <= low)
            )
            first += moved
        moved = 3
        while moved == 3:
            moved = (
                (item(positions, (last + 1,)) < high)
                + (item(positions, (last + 2,)) < high)
                + (item(positions, (last + 3,)) < high)
            )
            last += moved
        head = max(1.0 + low - item(positions, (first,)), 0.0) * (first < index)
        tail = max(1.0 + item(positions, (last,)) - high, 0.0) * (last > index)
        ends[index, 0], ends[index, 1] = first, last
        weights[index, 0], weights[index, 1] = head, tail
        weights[index, 2] = 1.0 / (last - first + 1 - head - tail)
