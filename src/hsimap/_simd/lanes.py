"""Sixteen numbers that compiled loops treat as one value, so that sums stay in the processor's vector registers.

Numba vectorises single loops, but keeps no sums in registers across them. LLVM fits these values to whatever
registers the processor has. Between two of them, or one and a number, there are ``+ − * /``, with products and sums
fused. No index is checked: callers pad the last axis with `padded`, and it must be contiguous.

The functions marked ``@intrinsic`` can be called only from compiled code, and without their first parameter. Numba runs
each while it compiles, with the *types* of the arguments. It returns a signature, and a function ``build`` that emits
the LLVM instructions. This adds 1 to the first sixteen values of a row::

    store(values, (row, 0), load(values, (row, 0)) + 1)

Numba's cache does not see a change in this folder. After one, delete the ``__pycache__`` folders.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from hsimap.core.arrays import Array, ceil_divide

LANES = 16

# Numba's annotation would make type checkers ask for the first parameter, which callers do not pass.
intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic


def whole_lanes(size: int) -> int:
    """The least multiple of `LANES` that holds ``size`` values."""
    return ceil_divide(size, LANES) * LANES


def padded(values: Array, fill: float = 0) -> Array:
    """Return the values as contiguous float32, with the last axis filled up to a multiple of `LANES`."""
    values = np.ascontiguousarray(values, np.float32)
    lacking = -values.shape[-1] % LANES
    if not lacking:
        return values
    return np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, lacking)], constant_values=fill)


def aligned_empty(shape: tuple[int, ...]) -> Array:
    """A float32 array that starts on a cache line, so that no lanes straddle two."""
    size = math.prod(shape)
    buffer = np.empty(size + LANES, np.float32)
    start = -buffer.ctypes.data // buffer.itemsize % LANES
    return buffer[start : start + size].reshape(shape)


class Lanes(types.Type):
    """The Numba type of `LANES` floating-point numbers."""

    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(f"{LANES} x {dtype}")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    """Tells Numba to hold lanes as an LLVM vector."""

    def __init__(self, manager: Any, kind: Lanes) -> None:
        vector = ir.VectorType(manager.lookup(kind.dtype).get_value_type(), LANES)
        super().__init__(manager, kind, vector)  # type: ignore[no-untyped-call]


def as_lanes(context: Any, builder: Any, value: Any, kind: Any, wanted: Lanes) -> Any:
    """Emit code that turns a value of type ``kind`` into ``wanted``: it repeats a number, or changes the precision."""
    vector = context.get_value_type(wanted)
    if not isinstance(kind, Lanes):
        number = context.cast(builder, value, kind, wanted.dtype)
        in_first_lane = builder.insert_element(vector(None), number, cgutils.int32_t(0))
        all_from_first_lane = ir.VectorType(cgutils.int32_t, LANES)(None)
        return builder.shuffle_vector(in_first_lane, in_first_lane, all_from_first_lane)
    if kind == wanted:
        return value
    convert = builder.fpext if wanted.dtype.bitwidth > kind.dtype.bitwidth else builder.fptrunc
    return convert(value, vector)


def address_of(context: Any, builder: Any, kinds: Any, arguments: Any) -> Any:
    """Emit the address of ``array[index]``, given arguments that begin with an array and a tuple, and their types."""
    array_type, index_type = kinds[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    places = zip(cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True)
    index = [context.cast(builder, place, kind, types.intp) for place, kind in places]
    return cgutils.get_item_pointer(context, builder, array_type, array, index)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Read the `LANES` values that start at a tuple ``index``. Integers become float32."""
    is_integer = isinstance(array.dtype, types.Integer)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = ir.VectorType(context.get_value_type(array.dtype), LANES).as_pointer()
        address = builder.bitcast(address_of(context, builder, signature.args, arguments), pointer)
        values = builder.load(address, align=1)
        if not is_integer:
            return values
        to_float = builder.sitofp if array.dtype.signed else builder.uitofp
        return to_float(values, ir.VectorType(ir.FloatType(), LANES))

    return Lanes(types.float32 if is_integer else array.dtype)(array, index), build


@intrinsic
def item(_: Any, array: Any, index: Any) -> Any:
    """Read the one value at a tuple ``index``, without the cost of allowing for a negative index."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(address_of(context, builder, signature.args, arguments))

    return array.dtype(array, index), build


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Put lanes, or a number in every lane, at a tuple ``index``."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        lanes = as_lanes(context, builder, arguments[2], value, Lanes(array.dtype))
        address = builder.bitcast(address_of(context, builder, signature.args, arguments), lanes.type.as_pointer())
        builder.store(lanes, address, align=4)

    return types.none(array, index, value), build


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to fetch the values at a tuple ``index`` from memory. That may lie outside the array."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(address_of(context, builder, signature.args, arguments), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])  # to read, into every cache, as data

    return types.none(array, index), build


@intrinsic
def zeros(_: Any) -> Any:
    """Return float32 lanes that are all 0."""
    kind = Lanes(types.float32)
    return kind(), lambda context, *_: context.get_value_type(kind)(None)


@intrinsic
def all_above(_: Any, lanes: Any, limit: Any) -> Any:
    """Whether every lane is above a number. NaN is not."""

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        above = builder.fcmp_ordered(">", arguments[0], as_lanes(context, builder, arguments[1], limit, lanes))
        return builder.icmp_signed("==", builder.bitcast(above, ir.IntType(LANES)), ir.IntType(LANES)(-1))

    return types.boolean(lanes, limit), build


@intrinsic
def greatest(_: Any, lanes: Any) -> Any:
    """Return the greatest number in the lanes, none of which may be NaN."""

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(context.get_value_type(lanes.dtype), [arguments[0].type])
        name = f"llvm.vector.reduce.fmax.v{LANES}f{lanes.dtype.bitwidth}"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments, fastmath=["nnan"])

    return lanes.dtype(lanes), build


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """Return the sum of the lanes."""

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        number = context.get_value_type(lanes.dtype)
        kind = ir.FunctionType(number, [number, arguments[0].type])
        name = f"llvm.vector.reduce.fadd.v{LANES}f{lanes.dtype.bitwidth}"
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(function, [number(-0.0), arguments[0]], fastmath=["reassoc"])

    return lanes.dtype(lanes), build


@intrinsic
def last_equal(_: Any, lanes: Any, value: Any) -> Any:
    """Return the index of the last lane that equals ``value``, or −1."""

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        equal = builder.fcmp_ordered("==", arguments[0], as_lanes(context, builder, arguments[1], value, lanes))
        bits = builder.zext(builder.bitcast(equal, ir.IntType(LANES)), ir.IntType(64))
        leading_zeros = builder.ctlz(bits, cgutils.false_bit)
        return builder.sub(bits.type(63), leading_zeros)

    return types.int64(lanes, value), build


def _extend_to_lanes(function: Callable[..., Any], build: Callable[[Any, Any, Any], Any]) -> None:
    """Let a function of two numbers take lanes in compiled code. ``build`` emits its instruction for two vectors.

    It works in the higher precision of the lanes that it is given.
    """

    def result_type(first: Any, second: Any) -> Lanes | None:
        lanes = [kind for kind in (first, second) if isinstance(kind, Lanes)]
        return max(lanes, key=lambda kind: kind.dtype.bitwidth, default=None)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = as_lanes(context, builder, arguments[0], signature.args[0], signature.return_type)
        second = as_lanes(context, builder, arguments[1], signature.args[1], signature.return_type)
        return build(builder, first, second)

    type_callable(function)(lambda _: result_type)
    for kinds in (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes):
        lower_builtin(function, *kinds)(lower)


def at_least(values: Any, floor: Any) -> Any:
    """The greater of the two in each lane, for compiled code. NaN stays."""
    return np.maximum(values, floor)


def at_most(values: Any, ceiling: Any) -> Any:
    """The lesser of the two in each lane, for compiled code. NaN stays."""
    return np.minimum(values, ceiling)


_extend_to_lanes(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=["contract"]))
_extend_to_lanes(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=["contract"]))
_extend_to_lanes(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=["contract"]))
_extend_to_lanes(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_extend_to_lanes(at_least, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), b, a))
_extend_to_lanes(at_most, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), b, a))
