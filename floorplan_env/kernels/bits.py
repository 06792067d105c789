"""Counting a word's bits. Each Python body is the plain twin of one LLVM instruction."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from floorplan_env.kernels.simd import define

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
