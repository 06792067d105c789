"""Child processes that can be killed at a deadline, with every process that they have started.

The leaderboard's agents and trainings, the planner's tools and the Tcl sandbox all run in these.
The pools of the standard library and of Pebble do not serve: they leave a job's own children
running, and they unpickle its replies.
"""

import json
import math
import os
import pickle
import signal
import subprocess
import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.process import BaseProcess
from queue import SimpleQueue
from threading import Thread
from typing import IO, Any

WATCH_SECONDS = 0.05  # between looks at a deadline
EXIT_SECONDS = 1.0  # for a killed process to be gone

Process = subprocess.Popen[bytes] | BaseProcess
Reply = Callable[..., None]


def cores() -> int:
    """Those that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class ProcessEnded(Exception):
    """The child ended, or was killed, before it answered. A negative `status` is a signal."""

    def __init__(self, status: int | None) -> None:
        if status is not None and status < 0:
            cause = f"was ended by signal {-status} ({signal.strsignal(-status)})"
        else:
            cause = f"exited with status {status}"
        super().__init__(f"its process {cause}")
        self.status = status


class ChildProcess:
    """The leader of a process group, which Ctrl-C passes by. It is killed when Python exits."""

    def __init__(self, process: Process) -> None:
        self._process = process
        # Only once, as the id may then become another process's.
        self._kill_once = weakref.finalize(self, _kill_group, process, os.getpid())

    @property
    def alive(self) -> bool:
        """Whether it has yet to be killed."""
        return self._kill_once.alive

    def kill(self) -> int | None:
        """End the child and every process that it has started, and return its exit status."""
        self._kill_once()
        if isinstance(self._process, BaseProcess):
            return self._process.exitcode
        return self._process.wait()


def _kill_group(process: Process, parent: int) -> None:
    if os.getpid() != parent:  # a later fork has a copy of the handle
        return
    if os.name == "posix" and process.pid:
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    if isinstance(process, BaseProcess):
        process.join(EXIT_SECONDS)
        return
    for pipe in filter(None, (process.stdin, process.stdout)):
        with suppress(OSError):
            pipe.close()


class Program(ChildProcess):
    """A command that replies in lines of JSON, so nothing that it sends becomes code here."""

    def __init__(
        self, command: Sequence[str], env: Mapping[str, str], stderr: IO[bytes] | None = None
    ) -> None:
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=stderr, env=env, start_new_session=True
        )
        super().__init__(process)
        assert process.stdin
        assert process.stdout
        self._requests = process.stdin
        self._replies = process.stdout
        self._deadline = math.inf
        self.timed_out = False
        self.traffic = 0  # bytes sent and received
        Thread(target=self._watch, daemon=True).start()

    def send(self, request: bytes) -> None:
        """Write to the child's input. That it has ended shows only in `receive`."""
        self.traffic += len(request)
        with suppress(OSError, ValueError):
            self._requests.write(request)
            self._requests.flush()

    def receive(self, seconds: float = math.inf, most_bytes: int = -1) -> Any:
        """The next reply. If it is late, too long or not JSON, kill the child and raise."""
        self._deadline = time.monotonic() + seconds
        self.timed_out |= seconds <= 0
        try:
            line = b"" if self.timed_out else self._replies.readline(most_bytes)
            self.traffic += len(line)
            return json.loads(line)
        except ValueError:
            raise ProcessEnded(self.kill()) from None
        finally:
            self._deadline = math.inf

    def _watch(self) -> None:
        while self.alive:
            time.sleep(WATCH_SECONDS)
            if time.monotonic() > self._deadline:
                self.timed_out = True
                self.kill()


def listen_to_parent(receive: Callable[[], Any], handle: Callable[[Any], object]) -> None:
    """In a child: handle messages in a thread, and kill its group once the parent is gone."""

    def listen() -> None:
        try:
            while True:
                handle(receive())
        finally:
            if os.name == "posix":
                os.killpg(0, signal.SIGKILL)
            os._exit(1)

    Thread(target=listen, daemon=True).start()


def connect_to_parent() -> tuple[SimpleQueue[Any], Reply]:
    """In a `Program`: its parent's pickled requests, and a function that sends a list back.

    Whatever else it prints goes to standard error.
    """
    inbound = os.fdopen(os.dup(0), "rb")
    outbound = os.fdopen(os.dup(1), "w", buffering=1)
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(2, 1)
    if os.name == "posix":  # a fork must neither answer, nor hide this process's end
        silence = partial(os.dup2, nowhere, outbound.fileno(), inheritable=False)
        os.register_at_fork(after_in_child=silence)

    def reply(*message: Any) -> None:
        outbound.write(json.dumps(message) + "\n")

    requests = SimpleQueue[Any]()
    listen_to_parent(partial(pickle.load, inbound), requests.put)
    return requests, reply
