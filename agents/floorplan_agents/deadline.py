"""A budget in seconds, on a clock that stands still while Numba compiles or loads a kernel."""

import math
import time

from numba.core import event

_compiling = event.TimingListener()
event.register("numba:compiler_lock", _compiling)


def clock() -> float:
    """Seconds since some moment in the past, less those that Numba took."""
    compiling: float = _compiling.duration if _compiling.done else 0.0
    return time.perf_counter() - compiling


class Deadline:
    """It passes `seconds` after it was made, or never if that is None."""

    def __init__(self, seconds: float | None = None) -> None:
        self.seconds = seconds
        self._start = clock()

    @property
    def elapsed(self) -> float:
        return clock() - self._start

    @property
    def left(self) -> float:
        return math.inf if self.seconds is None else self.seconds - self.elapsed

    @property
    def passed(self) -> bool:
        return self.left <= 0
