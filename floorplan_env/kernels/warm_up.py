"""Loads several kernels ahead of their use. Where they must be compiled, two cores share that."""

import os
import pickle
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core import event

from floorplan_env.kernels.progress import COMPILING_EVENT
from floorplan_env.processes import Program, connect_to_parent, cores

Step = Callable[[], object]


def warm_up(steps: Sequence[Step]) -> None:
    """Call each step, which runs some kernels on a small example.

    Once one compiles, a child process takes the steps from the last backwards, and leaves its
    kernels on disk for this one. So the steps must pickle, and not depend on each other.
    """
    assistant = _Assistant(steps[::-1])
    try:
        with event.install_listener(COMPILING_EVENT, assistant):
            for step in steps:
                step()
    finally:
        if assistant.program:
            assistant.program.kill()


class _Assistant(event.Listener):  # type: ignore[misc]
    def __init__(self, steps: Sequence[Step]) -> None:
        self._steps = steps
        self.program: Program | None = None

    def on_start(self, _: Any) -> None:
        if self.program is None and cores() > 1:
            command = [sys.executable, "-P", "-m", __name__]
            with suppress(OSError), Path(os.devnull).open("wb") as unheard:
                self.program = Program(command, os.environ, unheard)
                self.program.send(pickle.dumps(self._steps))

    def on_end(self, _: Any) -> None:
        pass


if __name__ == "__main__":
    _requests, _ = connect_to_parent()
    for _step in _requests.get():
        _step()
