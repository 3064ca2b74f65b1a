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

from hsimap._simd.lanes import LANES, Lanes, address_of, aligned_empty, as_lanes, intrinsic, item, padded, store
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
def times_panel(_: Any, rows: Any, first_row: Any, matrix: Any, panel: Any, depth: Any) -> Any:
    """Multiply `ROWS` rows by one panel, and return a tuple with each row's lanes.

    ``first_row`` is the index of the first value in ``rows``, and ``panel`` that in the ``matrix``. Both arrays are
    contiguous float32. Only the first ``depth`` values of each row count.
    """
    lanes = Lanes(types.float32)
    result = types.UniTuple(lanes, ROWS)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rows_start = address_of(context, builder, signature.args[:2], arguments[:2])
        shape = context.make_array(rows)(context, builder, arguments[0]).shape
        row_length = builder.extract_value(shape, rows.ndim - 1)
        row_starts = [builder.gep(rows_start, [builder.mul(row_length, row_length.type(row))]) for row in range(ROWS)]
        vector = context.get_value_type(lanes)
        panel_start = address_of(context, builder, signature.args[2:4], arguments[2:4])
        panel_start = builder.bitcast(panel_start, vector.as_pointer())
        sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in range(ROWS)]
        # For each k in the depth, and each row: sums[row] += rows[row, k] * panel[k]
        with cgutils.for_range(builder, arguments[4]) as loop:
            panel_row = builder.load(builder.gep(panel_start, [loop.index]), align=4)
            for row_start, total in zip(row_starts, sums, strict=True):
                value = builder.load(builder.gep(row_start, [loop.index]))
                factor = as_lanes(context, builder, value, types.float32, lanes)
                product = builder.fmul(factor, panel_row, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        return context.make_tuple(builder, result, [builder.load(total) for total in sums])

    if not rows.layout == matrix.layout == "C":
        return None  # Numba then refuses to compile the call
    return result(rows, first_row, matrix, panel, types.intp), build


def centred_product(spectra: Array, mean: Array, matrix: Array, features: Array, first_column: int = 0) -> None:
    """Multiply an image's spectra, less their mean, by a matrix that `panels` has cut.

    ``spectra`` is (rows, columns, bands). ``features`` gets the product, padded to whole lanes. It has as many rows,
    and its columns are those of the spectra from ``first_column`` on. Both are contiguous float32.
    """
    assert spectra.shape[2] == len(mean) == matrix.shape[1]
    assert len(features) == len(spectra)
    assert 0 <= first_column <= spectra.shape[1] - features.shape[1]
    assert features.shape[2] == len(matrix) * LANES
    assert features.flags.c_contiguous
    # Numba would compile the loop again for an array that cannot be written to.
    spectra = np.require(spectra, requirements=["C_CONTIGUOUS", "WRITEABLE"])
    by_row = spectra.reshape(len(spectra), spectra.shape[1] * len(mean))
    means = np.tile(mean, ROWS)
    centred = np.zeros((ROWS, len(mean)), np.float32)
    _centred_product(by_row, means, matrix, features, first_column, centred, centred.ravel())


@compiled()
def _centred_product(
    by_row: Array, means: Array, matrix: Array, features: Array, first_column: int, centred: Array, centred_flat: Array
) -> None:
    """The spectra of `ROWS` pixels are centred as one flat run of values, which is quick however few the bands are."""
    bands = centred.shape[1]
    columns = features.shape[1]
    for row in range(len(by_row)):
        for start in range(0, columns, ROWS):
            count = ROWS if start + ROWS < columns else columns - start
            first_value = (first_column + start) * bands
            for index in range(count * bands):
                centred_flat[index] = item(by_row, (row, first_value + index)) - means[index]
            for panel in range(len(matrix)):
                sums = times_panel(centred, (0, 0), matrix, (panel, 0, 0), bands)
                for pixel in range(ROWS):
                    if pixel < count:
                        store(features, (row, start + pixel, panel * LANES), sums[pixel])
