"""SplitMix64 in Python's integers, so that a seed means the same everywhere."""

from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")
_WORD = 2**64


def _mix(state: int) -> int:
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % _WORD
    state = (state ^ state >> 27) * 0x94D049BB133111EB % _WORD
    return state ^ state >> 31


class SplitMix64:
    def __init__(self, seed: int) -> None:
        self._state = _mix(seed)

    def between(self, low: int, high: int, step: int = 1) -> int:
        """A random whole number from `low` to `high` inclusive, in these steps."""
        self._state = (self._state + 0x9E3779B97F4A7C15) % _WORD
        return low + step * (_mix(self._state) * ((high - low) // step + 1) // _WORD)

    def choice(self, items: Sequence[T]) -> T:
        return items[self.between(0, len(items) - 1)]

    def shuffled(self, items: Sequence[T]) -> list[T]:
        left = list(items)
        return [left.pop(self.between(0, len(left) - 1)) for _ in items]
