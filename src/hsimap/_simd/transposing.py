"""From values that are stored band by band to spectra that lie together, as float32."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from hsimap._simd.lanes import LANES, at_least, intrinsic, load, store, zeros
from hsimap.core.arrays import Array
from hsimap.core.compiling import compiled


def as_spectra(stored: Array, bands: Array) -> tuple[Array, Array, Array]:
    """Some ``bands`` of (rows, columns, bands) values, in C order; and each pixel's least and greatest.

    The columns must lie side by side in memory, and there must be at least `LANES` columns and bands. Both extremes
    are NaN where a value is not finite.
    """
    assert min(stored.shape[1], len(bands)) >= LANES
    assert stored.strides[1] == stored.itemsize
    spectra = np.empty((*stored.shape[:2], len(bands)), np.float32)
    low, high = np.empty((2, *stored.shape[:2]), np.float32)
    _convert(stored.transpose(0, 2, 1), bands, spectra, low, high)
    return spectra, low, high


@compiled()
def _convert(stored: Array, bands: Array, spectra: Array, low: Array, high: Array) -> None:
    """The last block of columns, and of bands, overlaps the one before."""
    rows, columns, size = spectra.shape
    block, (minus_low, highest, poison) = (
        np.empty((LANES, LANES), np.float32),
        np.empty((3, columns, LANES), np.float32),
    )
    for row in range(rows):
        for band in range(0, size, LANES):
            first = min(band, size - LANES)
            for step, start in enumerate(range(0, columns, LANES)):
                column, fresh = min(start, columns - LANES), band == 0
                below = zeros() - np.inf if fresh else load(minus_low, (step, 0))
                above = zeros() - np.inf if fresh else load(highest, (step, 0))
                flaws = zeros() if fresh else load(poison, (step, 0))
                for place in range(LANES):
                    values = load(stored, (row, bands[first + place], column))
                    store(block, (place, 0), values)
                    below, above, flaws = at_least(below, 0 - values), at_least(above, values), flaws + 0 * values
                store(minus_low, (step, 0), below)
                store(highest, (step, 0), above)
                store(poison, (step, 0), flaws)
                store(low, (row, column), flaws - below)
                store(high, (row, column), flaws + above)
                _transpose(block)
                for place in range(LANES):
                    store(spectra, (row, column + place, first), load(block, (place, 0)))


@intrinsic
def _transpose(_: Any, block: Any) -> Any:
    """A contiguous `LANES` × `LANES` block of float32, in place: four times over, shuffle its halves like cards."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(block)(context, builder, arguments[0]).data
        data = builder.bitcast(data, ir.VectorType(ir.FloatType(), LANES).as_pointer())
        addresses, half = [builder.gep(data, [cgutils.int32_t(row)]) for row in range(LANES)], LANES // 2
        orders = [
            ir.VectorType(cgutils.int32_t, LANES)([start + lane // 2 + lane % 2 * LANES for lane in range(LANES)])
            for start in (0, half)
        ]
        rows = [builder.load(address, align=4) for address in addresses]
        for _ in range(half.bit_length()):
            rows = [
                builder.shuffle_vector(rows[row], rows[row + half], order) for row in range(half) for order in orders
            ]
        for row, address in zip(rows, addresses, strict=True):
            builder.store(row, address, align=4)

    return types.none(block), build
