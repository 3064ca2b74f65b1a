"""Converting an image that is stored band by band or line by line (BSQ, BIL) to float32 stored pixel by pixel (BIP).

It is transposed in blocks of sixteen columns by sixteen bands. The same pass finds each pixel's least and greatest
value, from which the caller tells nodata. An image of whole numbers that is BIP already needs only that pass.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from hsimap._simd.lanes import LANES, aligned_empty, at_least, at_most, intrinsic, item, load, store, zeros
from hsimap.core.arrays import Array
from hsimap.core.compiling import compiled


def as_spectra(stored: Array, bands: Array) -> tuple[Array, Array, Array]:
    """Return some ``bands`` of (rows, columns, bands) values in C order, and each pixel's least and greatest value.

    The columns must lie side by side in memory, and there must be at least `LANES` of them. Both extremes are
    NaN where a value is not finite.
    """
    assert stored.shape[1] >= LANES
    assert stored.strides[1] == stored.itemsize
    shape = (*stored.shape[:2], len(bands))
    # Too few bands are filled up with copies of the last. Those spill into the next pixel before it is written, and
    # from the last pixel into this spare room.
    spectra = np.empty(math.prod(shape) + LANES, np.float32)[:-LANES].reshape(shape)
    filled_bands = np.append(bands, np.full(max(LANES - len(bands), 0), bands[-1]))
    low, high = np.empty((2, *stored.shape[:2]), np.float32)
    _convert(stored.transpose(0, 2, 1), filled_bands, spectra, low, high, aligned_empty((LANES, LANES)))
    return spectra, low, high


def counts_as_spectra(stored: Array) -> tuple[Array, Array, Array]:
    """Do what `as_spectra` does, for all the bands of an image of whole numbers that is stored pixel by pixel."""
    counts = np.ascontiguousarray(stored).reshape(-1, stored.shape[2])
    spectra = np.empty(stored.shape, np.float32)
    low, high = np.empty((2, *stored.shape[:2]), np.float32)
    _convert_counts(counts, spectra.reshape(counts.shape), low.reshape(-1), high.reshape(-1))
    return spectra, low, high


@compiled()
def _convert_counts(counts: Array, spectra: Array, low: Array, high: Array) -> None:
    for pixel in range(len(counts)):
        least = greatest = counts[pixel, 0]
        for band in range(counts.shape[1]):
            count = counts[pixel, band]
            spectra[pixel, band] = count
            least = min(least, count)
            greatest = max(greatest, count)
        low[pixel] = least
        high[pixel] = greatest


@compiled()
def _convert(stored: Array, bands: Array, spectra: Array, low: Array, high: Array, block: Array) -> None:
    """Fill ``spectra``, ``low`` and ``high`` from ``stored``, which is (rows, bands, columns).

    The last block of columns, and the last of bands, overlaps the one before, so that no block is partial.
    """
    rows, columns = low.shape
    band_count = len(bands)
    for row in range(rows):
        for band_start in range(0, band_count, LANES):
            first_band = band_start if band_start + LANES < band_count else band_count - LANES
            for column_start in range(0, columns, LANES):
                column = column_start if column_start + LANES < columns else columns - LANES
                # The extremes start from those of the bands before. Once they are NaN, they stay so.
                minimum = load(low, (row, column)) if band_start else zeros() + math.inf
                maximum = load(high, (row, column)) if band_start else zeros() - math.inf
                zero_or_nan = zeros()
                for place in range(LANES):
                    values = load(stored, (row, item(bands, (first_band + place,)), column))
                    store(block, (place, 0), values)
                    minimum = at_most(minimum, values)
                    maximum = at_least(maximum, values)
                    zero_or_nan = zero_or_nan + 0 * values  # 0 times infinity or NaN is NaN
                store(low, (row, column), minimum + zero_or_nan)
                store(high, (row, column), maximum + zero_or_nan)
                _transpose(block)
                for place in range(LANES):
                    store(spectra, (row, column + place, first_band), load(block, (place, 0)))


@intrinsic
def _transpose(_: Any, block: Any) -> Any:
    """Transpose a contiguous `LANES` × `LANES` block of float32 in place.

    One round interleaves each row of the upper half with its partner in the lower half, like a perfect shuffle of
    cards. log₂ `LANES` rounds make a transpose.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(block)(context, builder, arguments[0]).data
        data = builder.bitcast(data, ir.VectorType(ir.FloatType(), LANES).as_pointer())
        addresses = [builder.gep(data, [cgutils.int32_t(row)]) for row in range(LANES)]
        half = LANES // 2
        # These interleave the first halves of two vectors, and their second halves.
        masks = [
            ir.VectorType(cgutils.int32_t, LANES)([start + lane // 2 + lane % 2 * LANES for lane in range(LANES)])
            for start in (0, half)
        ]
        rows = [builder.load(address, align=4) for address in addresses]
        for _ in range(half.bit_length()):
            rows = [builder.shuffle_vector(rows[row], rows[row + half], mask) for row in range(half) for mask in masks]
        for row, address in zip(rows, addresses, strict=True):
            builder.store(row, address, align=4)

    return types.none(block), build
