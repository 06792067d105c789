"""Vectors of four and of sixteen float32 lanes, in the manner of `floorplan_env.kernels.simd`."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types

from floorplan_env.kernels.records import Array
from floorplan_env.kernels.simd import Lanes, Vector, address, broadcast, define, indices, lane_bits

WIDE = 16
single = cast(Callable[[Any], float], np.float32)


def load_four(array: Array, start: int) -> Lanes:
    return array[indices(start, 4)]


def load_wide(array: Array, start: int) -> Lanes:
    return array[indices(start, WIDE)]


def reach_of(x: float, y: float) -> Lanes:
    """(x, y, -x, -y). The maximum of such vectors is the box around their points."""
    return np.array([x, y, -x, -y], np.float32)


def spread(value: float) -> Lanes:
    return np.full(WIDE, value, np.float32)


def total(lanes: Lanes) -> float:
    """Of four lanes. For a box, that is its width plus its height."""
    return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3])  # type: ignore[no-any-return]


def floor(lanes: Lanes) -> Lanes:
    return np.floor(lanes)


def lowest_lane(lanes: Lanes) -> int:
    return int(lanes.argmin())


def lowest_bit(word: np.uint64) -> int:
    return (int(word) & -int(word)).bit_length() - 1


_FOUR, _WIDE = Vector(types.float32, 4), Vector(types.float32, WIDE)
_INDEX, _WORD = ir.IntType(32), ir.IntType(64)


def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    vector = context.get_value_type(signature.return_type)
    return builder.load(address(context, builder, signature, args, vector), align=1)


define(load_four, lambda array, start: _FOUR, types.Array, types.Integer)(_load)
define(load_wide, lambda array, start: _WIDE, types.Array, types.Integer)(_load)


def _singles(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    pairs = zip(args, signature.args, strict=True)
    return [context.cast(builder, value, kind, types.float32) for value, kind in pairs]


@define(reach_of, lambda x, y: _FOUR, types.Number, types.Number)
def _reach_of(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    x, y = _singles(context, builder, signature, args)
    pair = builder.insert_element(broadcast(builder, x, 2), y, _INDEX(1))
    return builder.shuffle_vector(pair, builder.fneg(pair), _order([0, 1, 2, 3]))


@define(spread, lambda value: _WIDE, types.Number)
def _spread(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return broadcast(builder, _singles(context, builder, signature, args)[0], WIDE)


def _order(lanes: list[int]) -> Any:
    return ir.VectorType(_INDEX, len(lanes))(lanes)


def _fold(builder: Any, lanes: Any, combine: Any) -> Any:
    """Every lane becomes the combination of all, in an order that no processor changes."""
    count = step = lanes.type.count
    while step := step // 2:
        partners = _order([lane ^ step for lane in range(count)])
        lanes = combine(lanes, builder.shuffle_vector(lanes, lanes, partners))
    return lanes


@define(total, lambda lanes: types.float32, Vector)
def _total(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.extract_element(_fold(builder, args[0], builder.fadd), _INDEX(0))


@define(floor, lambda lanes: lanes, Vector)
def _floor(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind = ir.FunctionType(args[0].type, [args[0].type])
    name = f"llvm.floor.v{args[0].type.count}f32"
    return builder.call(builder.module.declare_intrinsic(name, fnty=kind), args)


@define(lowest_lane, lambda lanes: types.int64, Vector)
def _lowest_lane(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    lanes = args[0]
    least = _fold(
        builder, lanes, lambda a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b)
    )
    last = _WORD(1 << (lanes.type.count - 1))  # keeps the result a lane, even among NaNs
    word = builder.or_(lane_bits(builder, builder.fcmp_ordered("==", lanes, least)), last)
    return builder.cttz(word, ir.IntType(1)(1))


@define(lowest_bit, lambda word: types.int64, types.uint64)
def _lowest_bit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.cttz(args[0], ir.IntType(1)(1))
