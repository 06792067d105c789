"""Random numbers, from a 64-bit linear congruential generator's upper half."""

import math

import numpy as np

from floorplan_env.kernels.jit import kernel, signed
from floorplan_env.kernels.records import Record

U = np.uint64


@kernel
def _draw(status: Record) -> np.uint64:
    status.random = status.random * U(6364136223846793005) + U(1442695040888963407)
    return status.random >> U(32)  # type: ignore[no-any-return]


@kernel
def below(status: Record, count: int) -> int:
    return signed((_draw(status) * U(count)) >> U(32))


@kernel
def uniform(status: Record) -> float:
    return (signed(_draw(status)) + 0.5) / 2.0**32


@kernel
def triangular(status: Record) -> float:
    return uniform(status) + uniform(status) - 1


@kernel
def allowance(status: Record) -> float:
    """How much worse Metropolis' rule lets the next move be."""
    return -float(status.temperature) * math.log(uniform(status))
