"""Random draws for the generator's kernels.

They use only integers and the operations that IEEE 754 rounds exactly, so that a seed means the
same design on every platform. The C library's `exp`, `log` and `pow` would not do.
"""

from floorplan_env.kernels.generator import GOLDEN, U, mix
from floorplan_env.kernels.jit import kernel, signed, subroutine
from floorplan_env.kernels.records import Array, Record

_HALVINGS = 8


@subroutine
def uniform(plan: Record) -> float:
    """A number from 0 up to 1."""
    plan.state = plan.state + GOLDEN
    return signed(mix(plan.state) >> U(11)) / 9007199254740992.0


@kernel
def between(plan: Record, low: float, high: float) -> float:
    return low + (high - low) * uniform(plan)


@kernel
def below(plan: Record, count: int) -> int:
    return int(uniform(plan) * count)


@subroutine
def geometric(plan: Record, mean: float, most: int) -> int:
    """A count from 0 to `most`, each less likely than the one before by the same factor."""
    ratio = mean / (1 + mean)
    drawn = uniform(plan)
    tail = ratio
    count = 0
    while drawn < tail and count < most:
        tail *= ratio
        count += 1
    return count


@subroutine
def shuffle(plan: Record, order: Array, count: int) -> None:
    """Begin `order` with a permutation of the numbers below `count`."""
    for i in range(count):
        j = below(plan, i + 1)
        order[i] = order[j]
        order[j] = i


@kernel
def exp(x: float) -> float:
    small = x / (1 << _HALVINGS)
    result = 1 + small * (1 + small * (0.5 + small / 6))
    for _ in range(_HALVINGS):
        result *= result
    return result


@kernel
def nearest(x: float) -> int:
    """The nearest whole number to one that is above -0.5."""
    return int(x + 0.5)
