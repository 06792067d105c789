"""Tells the user on standard error what is being compiled."""

import io
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from time import perf_counter
from typing import Any

from numba.core import event

COMPILING_EVENT = "numba:compile"
PART_EVENT = "floorplan:part"  # around the compiling of each function inside a kernel
WAITING_EVENT = "floorplan:waiting"  # while another process compiles the kernel

_ERASE_LINE = "\r\x1b[K"
_UNTOLD = "kernels", "kernel"  # parts of a module's name


@contextmanager
def showing_progress(function: Callable[..., Any]) -> Iterator[None]:
    """Give a kernel a line, unless it is on disk. On a terminal, that counts its functions."""
    progress = _Progress(function)
    with ExitStack() as stack:
        for kind in (COMPILING_EVENT, PART_EVENT, WAITING_EVENT):
            stack.enter_context(event.install_listener(kind, progress))
        yield


class _Progress(event.Listener):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        module = function.__module__.removeprefix("floorplan_")
        path = [name for name in module.split(".") if name not in _UNTOLD]
        self._name = ".".join(dict.fromkeys([*path, function.__name__.lstrip("_")]))
        self._depth = 0
        self._functions = 0
        self._began = 0.0

    def on_start(self, step: event.Event) -> None:
        _explain_once()
        is_waiting = step.kind == WAITING_EVENT
        line = f"Compiling {self._name}{' in another process' if is_waiting else ''}"
        if not self._depth:
            self._began = perf_counter()
            _write(line if _is_terminal() else f"{line}\n")
        elif _is_terminal():
            self._functions += 1
            seconds = perf_counter() - self._began
            _write(f"{_ERASE_LINE}{line}: {seconds:.0f} s, function {self._functions}")
        self._depth += 1

    def on_end(self, _: event.Event) -> None:
        self._depth -= 1
        if not self._depth and _is_terminal():
            _write(f"{_ERASE_LINE}Compiling {self._name}: {perf_counter() - self._began:.1f} s\n")


@cache
def _explain_once() -> None:
    _write("Compiling floorplan kernels for this machine; later runs load them from disk.\n")


def _is_terminal() -> bool:
    """Under another live display, standard error is a stand-in that takes only whole lines."""
    return type(sys.stderr) is io.TextIOWrapper and sys.stderr.isatty()


def _write(text: str) -> None:
    if sys.stderr:  # else `print` would write to standard output
        print(text, end="", file=sys.stderr, flush=True)
