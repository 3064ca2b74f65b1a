"""Products of many pixels with a small matrix, in float32.

At these shapes BLAS spends as long on copying as on multiplying. And here a pixel's result is the same to the last
bit whichever pixels it comes with.

The matrix, (depth, columns), is cut into panels of `LANES` columns. `ROWS` pixels are multiplied with one panel at a
time, so that all their sums stay in vector registers.
"""

from typing import Any

import numpy as np
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features

from hsimap._simd.lanes import LANES, Lanes, aligned_empty, as_lanes, intrinsic, padded, store
from hsimap.core.arrays import Array
from hsimap.core.compiling import compiled

_CPU_FEATURES = config.CPU_FEATURES  # type: ignore[attr-defined]
if _CPU_FEATURES is None:  # the user has not told Numba to compile for another processor
    _CPU_FEATURES = get_host_cpu_features()
#: How many pixels are multiplied at once. Their sums take 12 vector registers: one each with AVX-512, two with AVX2.
ROWS = 12 if "+avx512f" in _CPU_FEATURES else 6


def panels(matrix: Array, fill: float = 0) -> Array:
    """Cut (…, depth, columns) into (panels, …, depth, `LANES`), the order in which `times_panel` reads it."""
    cut = np.moveaxis(padded(matrix, fill).reshape(*matrix.shape[:-1], -1, LANES), -2, 0)
    ordered = aligned_empty(cut.shape)
    ordered[:] = cut
    return ordered


@intrinsic
def times_panel(_: Any, rows: Any, panel: Any) -> Any:
    """Multiply (`ROWS`, depth) by (depth, `LANES`), both contiguous float32. Return a tuple with each row's lanes."""
    lanes = Lanes(types.float32)
    result = types.UniTuple(lanes, ROWS)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rows_array = context.make_array(signature.args[0])(context, builder, arguments[0])
        panel_array = context.make_array(signature.args[1])(context, builder, arguments[1])
        vector = context.get_value_type(lanes)
        row_length = builder.extract_value(rows_array.shape, 1)
        sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in range(ROWS)]
        row_offsets = [builder.mul(row_length, row_length.type(row)) for row in range(ROWS)]
        row_starts = [builder.gep(rows_array.data, [offset]) for offset in row_offsets]
        panel_start = builder.bitcast(panel_array.data, vector.as_pointer())
        # For each k in the depth, and each row: sums[row] += rows[row, k] * panel[k]
        with cgutils.for_range(builder, builder.extract_value(panel_array.shape, 0)) as loop:
            panel_row = builder.load(builder.gep(panel_start, [loop.index]), align=4)
            for row_start, total in zip(row_starts, sums, strict=True):
                value = builder.load(builder.gep(row_start, [loop.index]))
                factor = as_lanes(context, builder, value, types.float32, lanes)
                product = builder.fmul(factor, panel_row, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        return context.make_tuple(builder, result, [builder.load(total) for total in sums])

    if not rows.layout == panel.layout == "C":
        return None  # Numba then refuses to compile the call
    return result(rows, panel), build


@compiled()
def times_matrix(rows: Array, matrix: Array, product: Array) -> None:
    """Multiply (`ROWS`, depth) by a matrix that `panels` has cut, into ``product``, (`ROWS`, padded columns)."""
    for panel in range(len(matrix)):
        for row, sums in enumerate(times_panel(rows, matrix[panel])):
            store(product, (row, panel * LANES), sums)


@compiled()
def centred_product(spectra: Array, mean: Array, matrix: Array, features: Array) -> None:
    """Multiply (n, bands) spectra, less their mean, by a matrix that `panels` has cut, into (n, columns) features."""
    assert spectra.shape[1] == len(mean) == matrix.shape[1]
    rows = np.zeros((ROWS, len(mean)), np.float32)
    product = np.empty((ROWS, len(matrix) * LANES), np.float32)
    for start in range(0, len(spectra), ROWS):
        count = min(ROWS, len(spectra) - start)
        for row in range(count):
            for band in range(len(mean)):
                rows[row, band] = spectra[start + row, band] - mean[band]
        times_matrix(rows, matrix, product)
        for row in range(count):
            for feature in range(features.shape[1]):
                features[start + row, feature] = product[row, feature]
