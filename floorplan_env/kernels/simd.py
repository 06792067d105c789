"""Eight-lane vectors and bit counts for the kernels.

Rows of a grid are short, often 40 cells, and LLVM's own loop vectoriser spends most of such a row
in its scalar remainder. Here the kernels name the vectors themselves. Each function's Python body
is its plain twin, on NumPy slices; compiled, it becomes one portable LLVM vector instruction.
Vectors take `+ - * / | & << >>` with a vector or a scalar on the right.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

LANES = 8
CACHE_LINE = 64
Lanes = NDArray[Any]


def load(array: NDArray[Any], start: int) -> Lanes:
    return array[indices(start, LANES)]


def store(array: NDArray[Any], start: int, lanes: Lanes) -> None:
    """float64 lanes may be stored in a float32 array."""
    array[indices(start, len(lanes))] = lanes


def store_bits(array: NDArray[np.int8], start: int, word: np.uint64) -> None:
    """Write a word's 64 bits as 64 bytes, lowest first."""
    array[indices(start, 64)] = (word >> np.arange(64, dtype=np.uint64)) & np.uint64(1)


def splat(value: Any) -> Lanes:
    return np.full(LANES, value)


def maximum(lanes: Lanes, other: Any) -> Lanes:
    return np.where(lanes > other, lanes, other)


def minimum(lanes: Lanes, other: Any) -> Lanes:
    return np.where(lanes < other, lanes, other)


def less(lanes: Lanes, others: Lanes) -> np.uint64:
    """A bit for each lane that is less than the other's."""
    return np.uint64(sum(1 << int(lane) for lane in np.flatnonzero(lanes < others)))


def total(lanes: Lanes) -> float:
    """The sum of float64 lanes, added in pairs."""
    fours = lanes[:4] + lanes[4:]
    twos = fours[:2] + fours[2:]
    return float(twos[0] + twos[1])


def prefetch(array: NDArray[Any], start: int, lines: int) -> None:
    """Ask for cache lines from a flat index on. They may lie past the array: nothing is read."""


def short_loops() -> None:
    """Keep LLVM from unrolling and vectorising the caller's loops, which only pays in long ones."""


def indices(start: int, count: int) -> NDArray[np.intp]:
    if start < 0:
        raise IndexError(start)
    return np.arange(start, start + count)


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, count: int = LANES) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"lanes({dtype}, {count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


def define(function: Any, typer: Callable[..., Any], *kinds: Any) -> Callable[[Any], Any]:
    """Give `function` its result type, and return the decorator for its code generator."""
    type_callable(function)(lambda _: typer)
    return lower_builtin(function, *kinds)  # type: ignore[no-any-return]


def address(context: Any, builder: Any, signature: Any, args: Any, element: Any = None) -> Any:
    """A vector pointer to `args[0][args[1]]`, with no check and no wrap-around."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    vector = element or context.get_value_type(Vector(signature.args[0].dtype))
    start = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [start]), vector.as_pointer())


def broadcast(builder: Any, scalar: Any, count: int = LANES) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, count), ir.Undefined)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), count)(None))


@define(load, lambda array, start: Vector(array.dtype), types.Array, types.Integer)
def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.load(address(context, builder, signature, args), align=1)


@define(store, lambda array, start, lanes: types.none, types.Array, types.Integer, Vector)
def _store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    stored = context.get_value_type(Vector(signature.args[0].dtype, signature.args[2].count))
    lanes = args[2] if args[2].type == stored else builder.fptrunc(args[2], stored)
    builder.store(lanes, address(context, builder, signature, args, stored), align=1)
    return context.get_dummy_value()


@define(store_bits, lambda array, start, word: types.none, types.Array, types.Integer, types.uint64)
def _store_bits(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    row = ir.VectorType(ir.IntType(8), 64)
    bits = builder.bitcast(args[2], ir.VectorType(ir.IntType(1), 64))
    builder.store(builder.zext(bits, row), address(context, builder, signature, args, row), align=1)
    return context.get_dummy_value()


@define(splat, lambda value: Vector(value), types.Number)
def _splat(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return broadcast(builder, args[0])


def lane_bits(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(flags.type.count)), ir.IntType(64))


@define(less, lambda lanes, others: types.uint64, Vector, Vector)
def _less(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return lane_bits(builder, builder.fcmp_ordered("<", *args))


@define(total, lambda lanes: lanes.dtype, Vector)
def _total(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    lanes = args[0]
    number = ir.IntType(32)
    for half in (4, 2, 1):
        picks = ir.VectorType(number, half)
        low = builder.shuffle_vector(lanes, lanes, picks(list(range(half))))
        high = builder.shuffle_vector(lanes, lanes, picks(list(range(half, 2 * half))))
        lanes = builder.fadd(low, high)
    return builder.extract_element(lanes, number(0))


@define(
    prefetch,
    lambda array, start, lines: types.none if isinstance(lines, types.IntegerLiteral) else None,
    types.Array,
    types.Integer,
    types.IntegerLiteral,
)
def _prefetch(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    byte = ir.IntType(8)
    number = ir.IntType(32)
    first = address(context, builder, signature, args, byte)
    kind = ir.FunctionType(ir.VoidType(), [first.type, number, number, number])
    hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    for line in range(signature.args[2].literal_value):
        at = builder.gep(first, [number(CACHE_LINE * line)])
        builder.call(hint, [at, number(0), number(3), number(1)])  # to read, keep, as data
    return context.get_dummy_value()


@define(short_loops, lambda: types.none)
def _short_loops(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    builder.function.attributes.add("optsize")
    return context.get_dummy_value()


def _binary(function: Any, emit: Callable[[Any, Any, Any], Any]) -> None:
    def typer(left: Any, right: Any) -> Any:
        return left if isinstance(left, Vector) else None

    @define(function, typer, Vector, types.Any)
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (vector, other), (left, right) = signature.args, args
        if other != vector:
            right = broadcast(
                builder, context.cast(builder, right, other, vector.dtype), vector.count
            )
        return emit(builder, left, right)


_binary(operator.add, ir.IRBuilder.fadd)
_binary(operator.sub, ir.IRBuilder.fsub)
_binary(operator.mul, ir.IRBuilder.fmul)
_binary(operator.truediv, ir.IRBuilder.fdiv)
_binary(operator.or_, ir.IRBuilder.or_)
_binary(operator.and_, ir.IRBuilder.and_)
_binary(operator.lshift, ir.IRBuilder.shl)
_binary(operator.rshift, ir.IRBuilder.lshr)
_binary(maximum, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_binary(minimum, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


# Counting a word's bits. Each Python body is the plain twin of one LLVM instruction.

_DEFINED_AT_ZERO = ir.IntType(1)(0)


def ones(word: np.uint64) -> int:
    return int(word).bit_count()


def low_zeros(word: np.uint64) -> int:
    return ((int(word) - 1) & ~int(word) & (2**64 - 1)).bit_count()


def high_zeros(word: np.uint64) -> int:
    return 64 - int(word).bit_length()


@define(ones, lambda word: types.int64, types.uint64)
def _ones(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.ctpop(args[0])


@define(low_zeros, lambda word: types.int64, types.uint64)
def _low_zeros(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.cttz(args[0], _DEFINED_AT_ZERO)


@define(high_zeros, lambda word: types.int64, types.uint64)
def _high_zeros(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.ctlz(args[0], _DEFINED_AT_ZERO)
