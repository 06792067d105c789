"""Results go to standard output, and all else to standard error. Users' text is never markup."""

import json
import os
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import typer
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table

from floorplan_bench.text import printable
from floorplan_env import FloorplanError
from floorplan_env.errors import InputError

# Exit statuses.
FAILED = 1  # an illegal placement, or a plan or a check that failed
BAD_INPUT = 2
INTERRUPTED = 130


def _console(stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 1_000  # a file or pipe gets whole lines
    return console


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    tell(f"warning: {message}")


def print_json(document: dict[str, Any]) -> None:
    print(json.dumps(document, indent=2))


def figure(value: float) -> str:
    """A length or an area, to about six digits and with no exponent."""
    if abs(value) >= 100_000:
        return f"{value:,.0f}"
    return f"{value:,.6g}"


def print_fields(fields: Mapping[str, object]) -> None:
    width = max(map(len, fields))
    for name, value in fields.items():
        print(printable(f"{name:<{width}}  {value}"))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], words: int = 1) -> None:
    """The first `words` columns hold text, and the others figures."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for index, title in enumerate(header):
        table.add_column(title, justify="left" if index < words else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    _console().print(table)


@contextmanager
def running_agent(name: str | Path, terms: list[str] | None = None) -> Iterator[None]:
    """Send what an agent prints, from Python or from native code, to standard error.

    An error in a user's `module:callable`, agent or term, is bad input and no illegal placement.
    """
    sys.stdout.flush()
    original = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    except Exception as error:
        from floorplan_agents.catalogue import is_module_callable

        if isinstance(error, FloorplanError):
            raise
        is_users = is_module_callable(name)
        if not (is_users or terms):
            raise
        frame = traceback.extract_tb(error.__traceback__)[-1]
        culprit = name if is_users else ", ".join(terms or ())
        raise InputError(
            f"{culprit}: {frame.filename}, line {frame.lineno}: {type(error).__name__}: {error}; "
            "call floorplan_agents.evaluate from Python for the whole stack"
        ) from None
    finally:
        os.dup2(original, 1)
        os.close(original)


@contextmanager
def resumable() -> Iterator[None]:
    """Around work that the same command takes up again after Ctrl-C."""
    try:
        yield
    except KeyboardInterrupt:
        tell("Interrupted. To go on, give the same command again.")
        raise typer.Exit(INTERRUPTED) from None


class Bar:
    """A progress bar on a terminal. A log gets a line at each tenth instead, if `logged`."""

    def __init__(self, label: str, logged: bool = False) -> None:
        console = _console(stderr=True)
        self._progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=20),
            TextColumn("{task.percentage:3.0f}%"),
            TimeRemainingColumn(compact=True),
            TextColumn("{task.fields[note]}", markup=False),
            console=console,
            transient=not logged,
            disable=not console.is_terminal,
            refresh_per_second=2,
        )
        self._task = self._progress.add_task(label, total=1, note="")
        self._label = label
        self._logged = logged and not console.is_terminal
        self._tenths = -1  # the last one that was logged

    def __enter__(self) -> "Bar":
        return self

    def __exit__(self, *_: object) -> None:
        if self._progress.live.is_started:
            self._progress.stop()

    def count(self, done: int, total: int) -> None:
        self.update(done / total)

    def update(self, share: float, note: str = "") -> None:
        self._progress.update(self._task, completed=share, note=note)
        self._progress.start()
        if self._logged and note and int(share * 10) > self._tenths:
            self._tenths = int(share * 10)
            tell(f"{self._label} {share:4.0%}  {note}")
