"""The parent's side of the Tcl process: its limits, and the reasons for which it may die."""

import json
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from floorplan_env.errors import InputError, MissingExtraError
from floorplan_env.processes import ProcessEnded, Program
from planner_wrapper.readers.arguments import TclResult, Word
from planner_wrapper.readers.tcl_process import MEMORY_BYTES, SECONDS, SECONDS_PER_BYTE

TRAFFIC_BYTES = 16 * 2**20  # in commands and answers
TRAFFIC_PER_BYTE = 20  # more for each byte of the files
WALL_SECONDS_PER_CPU_SECOND = 10
_NEEDED_TO_START = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "TCL_LIBRARY", "SYSTEMROOT")
FLOOD = "prints or passes too much text; look for a loop that never ends"
_SLOW = "takes too long to evaluate; look for a loop that never ends"


class TclError(Exception):
    """An error that the file may catch. `where` is set once it has left a file."""

    where: str | None = None


class Sandbox:
    """A safe Tcl interpreter in a process of its own. `answer` is given each command it lacks."""

    def __init__(self, answer: Callable[[str, list[Word]], TclResult]) -> None:
        self._answer = answer
        self.name = ""
        self._line = 0
        self._seconds = SECONDS
        self._most_traffic = TRAFFIC_BYTES
        self._failure: TclError | None = None

    def __enter__(self) -> "Sandbox":
        self._errors = tempfile.TemporaryFile()
        self._process = Program(
            [sys.executable, "-I", "-S", str(Path(__file__).with_name("tcl_process.py"))],
            env={name: os.environ[name] for name in _NEEDED_TO_START if name in os.environ},
            stderr=self._errors,
        )
        self._cpu_start = time.thread_time()
        self._wall_start = time.monotonic()
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._errors.close()

    @property
    def where(self) -> str:
        return f"{self.name}: line {self._line}" if self._line else self.name

    def allow(self, size: int) -> None:
        """Raise the limits for a file of so many bytes."""
        self._seconds += SECONDS_PER_BYTE * size
        self._most_traffic += TRAFFIC_PER_BYTE * size

    def offer(self, *names: str) -> None:
        """Let `info commands` and `rename` find these, unless the file has its own."""
        self._order("offer", *names)

    def do(self, *words: str) -> str:
        """Run one command, whose words are not substituted, and return its result."""
        error, *result = self._order("do", *words)
        if error is not None:
            raise TclError(error)
        return str(result[0])

    def run(self, name: str, path: str, text: str) -> None:
        """Evaluate a file's text. An error carries the file and line where it arose."""
        outer = self.name, self._line
        self.name = name
        self._line = 0
        message = self._order("run", path, text)[0]
        where = self.where
        self.name, self._line = outer
        if message is not None:
            error = TclError(message)
            inner = self._failure
            error.where = (inner and str(inner) == message and inner.where) or where
            raise error

    def _order(self, *order: str) -> list[Any]:
        """Send an order, and answer the child's calls until it has carried that out."""
        self._send(*order)
        while True:
            kind, *rest = self._receive()
            if kind == "ran":
                return list(rest)
            if kind == "at":
                self._line = rest[0]
                self._failure = None
            elif kind == "call":
                try:
                    self._send("ok", self._answer(rest[0], [Word(*word) for word in rest[1]]))
                except TclError as error:
                    self._failure = error
                    self._send("error", str(error))
            else:
                raise MissingExtraError(
                    f"constraint files are Tcl, and this Python cannot start it ({rest[0]:.200}); "
                    "install tkinter: apt install python3-tk, dnf install python3-tkinter, or "
                    "brew install python-tk"
                )

    def _send(self, *message: TclResult) -> None:
        self._process.send(json.dumps(message).encode() + b"\n")

    def _receive(self) -> Any:
        if time.thread_time() - self._cpu_start > self._seconds:
            raise InputError(_SLOW)
        deadline = self._wall_start + WALL_SECONDS_PER_CPU_SECOND * self._seconds
        bytes_left = max(self._most_traffic - self._process.traffic, 0)
        try:
            return self._process.receive(deadline - time.monotonic(), bytes_left)
        except ProcessEnded as ended:
            raise InputError(self._cause_of_death(ended.status)) from None

    def _cause_of_death(self, status: int | None) -> str:
        if self._process.traffic >= self._most_traffic:
            return FLOOD
        if self._process.timed_out or (sys.platform != "win32" and status == -signal.SIGPROF):
            return _SLOW
        self._errors.seek(0)
        said = self._errors.read(100_000)
        if any(sign in said for sign in (b"alloc", b"MemoryError", b"max size", b"max length")):
            return f"needs over {MEMORY_BYTES >> 20} MiB of memory; look for a value that grows"
        return "stopped the Tcl interpreter; look for very deep nesting or a redefined command"
