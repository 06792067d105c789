"""A child process that runs the functions of a user's option or policy, so that they can be killed.

On Linux it is a fork, so a closure keeps everything that it refers to. Elsewhere the tool is sent
with cloudpickle. The process serves one request after another, so the tool keeps its state.

It cannot be a `Program`, which is a new interpreter and replies only in JSON. Its deadlines are
kept by `ToolRunner`, which cancels a call before it kills the process.
"""

import gc
import io
import multiprocessing
import os
import pickle
import signal
import sys
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from threading import Event, Thread
from typing import Any, NamedTuple

import cloudpickle

import floorplan_env as fe
from floorplan_env.errors import InputError
from floorplan_env.processes import ChildProcess, ProcessEnded, listen_to_parent

START_METHOD = "fork" if sys.platform == "linux" else "spawn"

# It runs in the child, and is given the tool, the event that cancels it, and its arguments.
Task = Callable[..., Any]

_parent_ends: weakref.WeakSet[Connection] = weakref.WeakSet()


class _Shared(NamedTuple):
    """What the child starts with. A fork inherits it, and any other child is sent it."""

    tool: object
    design: fe.Design

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (cloudpickle.dumps(tuple(self)),)


class ToolProcess(ChildProcess):
    """The parent's handle on the child. Both hold the design, so messages only refer to it."""

    def __init__(self, name: str, tool: object, design: fe.Design) -> None:
        context: Any = multiprocessing.get_context(START_METHOD)
        self._requests, requests = context.Pipe()
        cancellations, self._cancellations = context.Pipe(duplex=False)
        lifeline, self._lifeline = context.Pipe(duplex=False)
        _parent_ends.update((self._requests, self._cancellations, self._lifeline))
        process = context.Process(
            target=_serve,
            args=(_Shared(tool, design), requests, cancellations, lifeline),
            name=name,
            daemon=True,
        )
        _start(process)
        super().__init__(process)
        for end in (requests, cancellations, lifeline):
            end.close()
        self._name = name
        self._design = design
        self._task_number = 0

    @property
    def alive(self) -> bool:
        return super().alive and not self._requests.closed

    def submit(self, design: fe.Design, task: Task, *arguments: Any) -> Future[Any]:
        """Run a task in the child, once the last has ended.

        A thread does the sending too, as that blocks if the child has stopped reading.
        """
        self._task_number += 1
        return in_thread(self._name, partial(self._exchange, design, task, arguments))

    def _exchange(self, design: fe.Design, task: Task, arguments: tuple[Any, ...]) -> Any:
        try:
            if design is not self._design:
                self._requests.send_bytes(_dumps(design, None))
                self._design = design
            self._requests.send_bytes(_dumps((self._task_number, task, arguments), design))
            result = _loads(self._requests.recv_bytes(), design)
        except (EOFError, OSError):
            raise ProcessEnded(self.kill()) from None
        if isinstance(result, InputError):
            raise result
        return result

    def cancel(self) -> None:
        """Set the event of the task that is running."""
        with suppress(OSError):
            self._cancellations.send(self._task_number)


def in_thread(name: str, function: Callable[[], Any]) -> Future[Any]:
    """Call it in a daemon thread, which unlike an executor's lets the program exit."""
    future: Future[Any] = Future()

    def work() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    Thread(target=work, name=name, daemon=True).start()
    return future


def _start(process: BaseProcess) -> None:
    """Start it even from a daemon, such as a vector environment's worker."""
    current = multiprocessing.current_process()
    was_daemon = current.daemon
    current.daemon = False
    try:
        process.start()
    finally:
        current.daemon = was_daemon


def _close_parent_ends() -> None:
    """Close the parent's pipes in a fork, where they would hide its death from the children."""
    for end in list(_parent_ends):
        end.close()


if os.name == "posix":
    os.register_at_fork(after_in_child=_close_parent_ends)


def _dumps(message: Any, design: fe.Design | None) -> bytes:
    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, value: Any) -> str | None:
            return "design" if design is not None and value is design else None

    stream = io.BytesIO()
    Pickler(stream).dump(message)
    return stream.getvalue()


def _loads(message: bytes, design: fe.Design) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, name: Any) -> fe.Design:
            return design

    return Unpickler(io.BytesIO(message)).load()


def _serve(
    shared: _Shared, requests: Connection, cancellations: Connection, lifeline: Connection
) -> None:
    """The child's main function."""
    gc.freeze()  # a collection would copy every page of the parent's objects
    _isolate(lifeline)
    tool, design = shared
    cancelled: dict[int, Event] = {}
    listen_to_parent(cancellations.recv, lambda number: cancelled.setdefault(number, Event()).set())
    with suppress(EOFError, OSError):
        while True:
            message = _loads(requests.recv_bytes(), design)
            if isinstance(message, fe.Design):
                design = message
                continue
            number, task, arguments = message
            try:
                result = task(tool, cancelled.setdefault(number, Event()), *arguments)
            except InputError as error:
                result = error
            del cancelled[number]
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()
            requests.send_bytes(_dumps(result, design))


def _isolate(lifeline: Connection) -> None:
    """Lead a process group, which Ctrl-C passes by and which ends when the parent does."""
    multiprocessing.current_process().daemon = False  # so that a tool may start processes
    if os.name == "posix":
        os.setsid()
    if sys.platform == "linux":
        import fcntl

        # The kernel sends the signal when the pipe closes, so it works while the GIL is held.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)  # OpenMP's threads do not survive a fork, and it would wait
