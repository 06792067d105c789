"""Slow work, such as an agent's, on a thread beside the window's."""

import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

from floorplan_env.errors import FloorplanError


class _CancelledError(Exception):
    pass


class Job(threading.Thread):
    """Starts at once, and gathers in `results` what `work` yields.

    It is a daemon, so that an agent that never answers cannot keep the command from ending.
    """

    def __init__(self, title: str, work: Callable[[], Iterable[Any]]) -> None:
        super().__init__(name=title, daemon=True)
        self.results: deque[Any] = deque()
        self.failure: str | None = None
        self.cancelled = False
        self._work = work
        self.start()

    def run(self) -> None:
        try:
            for result in self._work():
                self.results.append(result)
                stop_if_cancelled()
        except _CancelledError:
            pass
        except FloorplanError as error:
            self.failure = str(error)
        except BaseException as error:  # an agent may raise anything, even SystemExit
            frame = traceback.extract_tb(error.__traceback__)[-1]
            self.failure = (
                f"{type(error).__name__}: {error} ({frame.filename}, line {frame.lineno})"
            )

    @property
    def is_drained(self) -> bool:
        """Whether it has ended, and all its results are taken."""
        return not self.is_alive() and not self.results


def stop_if_cancelled(*_: object) -> None:
    """End the calling thread's job if it is cancelled. Searches take this as their `progress`."""
    job = threading.current_thread()
    if isinstance(job, Job) and job.cancelled:
        raise _CancelledError
