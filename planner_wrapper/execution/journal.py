"""A run's trace file: one JSON document a line, from which a killed run is replayed.

A run is a function of what its tools, its policy and its store answer. So to resume is to run
again, with those answers taken from the file for as long as it has any.
"""

import json
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import floorplan_env as fe
from floorplan_agents.locks import locked
from floorplan_env.errors import InputError, errors_prefixed
from floorplan_env.files import make_folder_for, read_bytes
from floorplan_env.formats.document import check_header
from planner_wrapper.execution.attempts import ToolAttempt, ToolJob
from planner_wrapper.execution.result import FAILED, RUNNING
from planner_wrapper.execution.tool_runner import ToolRunner
from planner_wrapper.options.contract import Outcome

FORMAT = "floorplan-trace"
VERSION = 3
REPLAYED_KINDS = ("answers", "decision")
NOTE_KINDS = ("step", "recovery")

Line = dict[str, Any]


def lock_path(trace: Path) -> Path:
    real = trace.resolve()
    return real.with_name(f".{real.name}.lock")


def trace_lock(trace: Path) -> AbstractContextManager[None]:
    """Held for a whole run, so that no other run writes to the trace."""
    make_folder_for(trace)
    busy = "another run is writing this trace; wait until it has ended"
    return locked(lock_path(trace), trace, busy, "keep the trace in another folder")


def read_lines(path: Path) -> list[Line]:
    """Read a trace's documents, leaving out a last line that a kill has cut short."""
    *rows, _ = read_bytes(path).split(b"\n")
    lines = []
    for number, row in enumerate(rows, 1):
        try:
            lines.append(dict(json.loads(row)))
        except (ValueError, TypeError, RecursionError):
            raise InputError(
                f"{path}: line {number}: not part of a trace; start a new run"
            ) from None
    with errors_prefixed(path):
        return [check_header(lines[0] if lines else None, FORMAT, VERSION), *lines[1:]]


def placement_to_rows(placement: fe.Placement | None) -> list[dict[str, list[Any]]] | None:
    if placement is None:
        return None
    return [
        {name: [at.x, at.y, at.orientation, at.width, at.height] for name, at in part.items()}
        for part in (placement.macros, placement.clusters)
    ]


def placement_from_rows(rows: list[dict[str, list[Any]]], design: fe.Design) -> fe.Placement:
    macros, clusters = ({name: fe.Position(*at) for name, at in part.items()} for part in rows)
    return fe.Placement(design, macros, clusters)


def _attempt_to_row(attempt: ToolAttempt) -> list[Any]:
    outcome = attempt.outcome
    placement = placement_to_rows(outcome.placement)
    return [
        placement,
        outcome.outputs,
        outcome.duration,
        attempt.seconds,
        attempt.fault,
        attempt.error,
    ]


class Journal:
    """Writes a run's trace, replays the `kept` lines of a resumed one, and keeps the run's time.

    `elapsed` is the time at the last answer, whether that was replayed or new.
    """

    def __init__(self, path: Path | None, header: Line, kept: Sequence[Line] = ()) -> None:
        self.path = path
        self.elapsed = 0.0
        self.deadline = float("inf")
        self._kept = deque(line for line in kept if line.get("kind") in REPLAYED_KINDS)
        self._noted = Counter(json.dumps(line) for line in kept if line.get("kind") in NOTE_KINDS)
        self._since = time.perf_counter()
        self.grew = False
        if path and kept:
            with path.open("r+b") as stream:
                stream.truncate(stream.read().rfind(b"\n") + 1)
        else:
            self.write({"format": FORMAT, "version": VERSION, **header})

    def write(self, line: Line) -> None:
        self.grew = True
        if self.path:
            try:
                with self.path.open("ab") as stream:
                    stream.write(json.dumps(line, allow_nan=False).encode() + b"\n")
            except OSError as error:
                raise InputError(f"{self.path}: {error.strerror}; make room, and resume") from None

    def note(self, kind: str, fields: Line) -> None:
        """Record a step or a recovery for people to read, unless the file already has it."""
        if self.path:
            text = json.dumps(line := {"kind": kind, **fields})
            self._noted[text] -= 1
            if self._noted[text] < 0:
                self.write(line)

    def off_the_clock(self, action: Callable[[], Any]) -> Any:
        """Call it without counting its time, which may be that of compiling a kernel."""
        start = time.perf_counter()
        result = action()
        self._since += time.perf_counter() - start
        return result

    def now(self) -> float:
        return self.elapsed + time.perf_counter() - self._since

    def seconds_left(self) -> float:
        return self.deadline - self.now()

    def _replay_next(self, kind: str, about: Any) -> Line | None:
        """The next kept line, which must match this call, or None once all are replayed."""
        if not self._kept:
            return None
        line = self._kept.popleft()
        if (line["kind"], line.get("about")) != (kind, about):
            raise InputError(
                f"{self.path}: goes on with {line.get('about')}, and this run with {about}; "
                "resume with the same options and policy, or start a new run"
            )
        self._since = time.perf_counter()
        return line

    def attempt_all(self, runner: ToolRunner, jobs: Sequence[ToolJob]) -> list[ToolAttempt]:
        """Replay the results of these jobs from the trace, or else run and record them."""
        about = [job.option.name for job in jobs]
        design = jobs[0].call.situation.design
        if line := self._replay_next("answers", about):
            try:
                self.elapsed = float(line["elapsed"])
                return [
                    ToolAttempt(
                        Outcome(rows and placement_from_rows(rows, design), outputs, work), *rest
                    )
                    for rows, outputs, work, *rest in line["attempts"]
                ]
            except (KeyError, TypeError, ValueError, AttributeError):
                raise InputError(f"{self.path}: a step is damaged; start a new run") from None
        attempts = runner.attempt_all(jobs)
        self.elapsed = self.now()
        self._since = time.perf_counter()
        if self.path:
            rows = [_attempt_to_row(attempt) for attempt in attempts]
            self.write(
                {"kind": "answers", "about": about, "elapsed": self.elapsed, "attempts": rows}
            )
        return attempts

    def recorded_decision(self, about: str, ask: Callable[[], Line]) -> Line:
        """An answer of the store or the policy: replayed, or else asked and recorded."""
        if (line := self._replay_next("decision", about)) is None:
            line = {"kind": "decision", "about": about, **ask()}
            self.write(line)
        return line


def status_of(trace: Path) -> dict[str, Any]:
    """What a trace file says of its run, which may be going on in another process."""
    alive = _is_locked(trace)  # first, or a run that ends in between would seem cut off
    _, *lines = read_lines(trace)
    logs = {
        key: [
            {k: v for k, v in line.items() if k != "kind"}
            for line in lines
            if line.get("kind") == kind
        ]
        for key, kind in (("execution_trace", "step"), ("recovery_log", "recovery"))
    }
    if lines and lines[-1].get("kind") == "end":
        return logs | {key: value for key, value in lines[-1].items() if key != "kind"}
    cut_off = {"status": FAILED, "reason": "the run was cut off; resume it"}
    return ({"status": RUNNING} if alive else cut_off) | {"trace_path": str(trace), **logs}


def _is_locked(trace: Path) -> bool:
    """Whether a run may hold the trace. It may if the lock cannot be tried."""
    if not lock_path(trace).exists():
        return False
    try:
        with locked(lock_path(trace), trace, "", ""):
            return False
    except InputError:
        return True
