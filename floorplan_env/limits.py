"""Sizes past which input is refused, and the checks on plain numbers."""

from numbers import Integral, Real
from typing import Any

from floorplan_env.errors import InputError

MAX_MACROS = 20_000
MAX_PINS = 20_000_000
MAX_GRID = 1_024
MAX_FENCE_RECTANGLES = 256
MAX_TEXT_BYTES = 2 * 2**30
MAX_BATCH_BYTES = 4 * 2**30
MAX_SEED = 2**64 - 1

# Between these, areas and their ratios neither overflow nor vanish in float64.
SMALLEST = 1e-15
LARGEST = 1e15


def check_size(macros: int = 0, pins: int = 0) -> None:
    if macros > MAX_MACROS:
        raise InputError(f"more than {MAX_MACROS:,} macros, the limit; split or cluster the design")
    if pins > MAX_PINS:
        raise InputError(f"more than {MAX_PINS:,} pins, the limit; split or cluster the design")


def checked_float(what: str, value: Any, low: float = -LARGEST) -> float:
    """`value` as a float, if it is a finite number of at least `low`."""
    real = type(value) is float or (isinstance(value, Real) and not isinstance(value, bool))
    if real and low <= value <= LARGEST:
        return float(value) + 0.0  # -0.0 becomes 0.0, so that equal designs hash alike
    kind = "a positive number" if low > 0 else "a number"
    raise InputError(f"{what} is {value!r}; give {kind} from {low:g} to {LARGEST:g}")


def checked_int(what: str, value: Any, low: int, high: int) -> int:
    """`value` as an int, if it is an integer from `low` to `high`."""
    if isinstance(value, Integral) and not isinstance(value, bool) and low <= int(value) <= high:
        return int(value)
    raise InputError(f"{what} is {value!r}; give a whole number from {low:,} to {high:,}")
