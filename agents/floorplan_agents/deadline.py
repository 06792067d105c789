"""The clock that a budget in seconds runs on, and the deadline that every step of a placer reads.

The clock is the wall's, but it stands still while Numba compiles a kernel or loads it from disk.
"""

import math
from copy import copy
from threading import Lock
from time import perf_counter

from numba.core import event

from floorplan_env import Design
from floorplan_env.limits import LARGEST, SMALLEST, checked_float

SHORTEST = 1e-6  # seconds
# Work that is worth nothing when cut short may run this far past its budget.
OVERTIME_SHARE = 0.1
OVERTIME_SECONDS = 0.4
FINISHING = 15e-6  # seconds for each macro, to turn a search's arrays into a checked placement


class OutOfTimeError(Exception):
    """Ends a step that has no use for a partial result. The placer that began it catches it."""


class _Stopwatch(event.Listener):  # type: ignore[misc]
    """It stands still while any thread holds Numba's compiler lock, or waits for it."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._holders = 0
        self._stopped_at = 0.0
        self._stopped_for = 0.0

    def read(self) -> float:
        with self._lock:
            return (self._stopped_at if self._holders else perf_counter()) - self._stopped_for

    def on_start(self, _: event.Event) -> None:
        with self._lock:
            self._holders += 1
            if self._holders == 1:
                self._stopped_at = perf_counter()

    def on_end(self, _: event.Event) -> None:
        with self._lock:
            if self._holders == 1:
                self._stopped_for += perf_counter() - self._stopped_at
            self._holders = max(0, self._holders - 1)


_STOPWATCH = _Stopwatch()
event.register("numba:compiler_lock", _STOPWATCH)


def clock() -> float:
    """Seconds since some moment in the past, less those that Numba took."""
    return _STOPWATCH.read()


class Deadline:
    """The moment `seconds` from now. With None there is no deadline, and it never passes."""

    def __init__(self, seconds: float | None = None) -> None:
        self.limited = seconds is not None
        self.seconds = math.inf if seconds is None else checked_float("seconds", seconds, SMALLEST)
        self._start = clock()

    @property
    def elapsed(self) -> float:
        return clock() - self._start

    @property
    def used(self) -> float:
        """The share of the seconds that has gone by. It goes on rising past 1."""
        return self.elapsed / self.seconds

    @property
    def left(self) -> float:
        return max(0.0, self.seconds - self.elapsed)

    @property
    def passed(self) -> bool:
        return not self.left

    @property
    def budget(self) -> float | None:
        """What is left, as the `seconds` of another call: always positive, or None."""
        return min(max(self.left, SMALLEST), LARGEST) if self.limited else None

    def check(self) -> None:
        if self.passed:
            raise OutOfTimeError

    def part(self, share: float) -> "Deadline":
        """The deadline of a step that may take this share of the time that is left."""
        if not self.limited:
            return self
        elapsed = min(self.elapsed, self.seconds)
        return self.at(share, (1 - share) * elapsed)

    def at(self, share: float, offset: float = 0.0) -> "Deadline":
        """The moment `offset` seconds after this share of the seconds, even if that is past."""
        if not self.limited:
            return self
        end = self._start + share * self.seconds + offset
        other = copy(self)
        other._start = min(clock(), end - SHORTEST)
        other.seconds = end - other._start
        return other


NEVER = Deadline()


def finishing_seconds(design: Design) -> float:
    """How long before the deadline a search should end."""
    return FINISHING * len(design.macros)
