"""Runs an agent in a child process and times it from outside, so a fault costs it one case.

`agent_main.py` is the child's side.
"""

import json
import signal
import time
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Lock, Thread, Timer
from typing import Any, NamedTuple

from floorplan_bench import machine
from floorplan_bench.leaderboard import processes
from floorplan_bench.leaderboard.agent_files import AgentFiles
from floorplan_bench.leaderboard.agent_spec import AgentSpec
from floorplan_bench.leaderboard.result import Budget, Entry, Machine, graded_entry, lost_entry
from floorplan_bench.leaderboard.suites import Case, suite_named
from floorplan_bench.text import printable
from floorplan_env.errors import InputError
from floorplan_env.formats import native
from floorplan_env.formats.document import parse

LOADING_SECONDS = 600.0  # for the agent, a design, or one case's kernels
IDLE_SECONDS = 15.0
LONGEST_REASON = 300
MOST_WARNINGS = 20  # of one case


def time_limit(budget: Budget) -> float:
    """When a case is lost. The margin is for a placer's last steps and a busy machine."""
    return 1.25 * (budget.seconds or 0) + 1


class CaseResult(NamedTuple):
    entry: Entry
    machine: Machine
    warnings: list[str]


class AgentProcess:
    def __init__(self, spec: AgentSpec) -> None:
        self._spec = spec
        self._child = processes.start("floorplan_bench.leaderboard.agent_main")
        self._replies: SimpleQueue[list[Any]] = SimpleQueue()
        self.warnings: list[str] = []
        self.closed = False
        Thread(target=self._read_replies, daemon=True).start()
        processes.send(self._child, spec)
        self.files = self._await_loading()

    def _await_loading(self) -> AgentFiles | None:
        kind, content, _ = self._await_reply(LOADING_SECONDS)
        if kind != "loaded":
            self.close()
            raise _cannot_start(self._spec, content)
        return AgentFiles(*content) if content else None

    def close(self) -> None:
        self.closed = True
        processes.stop(self._child)

    def _read_replies(self) -> None:
        assert self._child.stdout
        with self._child.stdout, suppress(ValueError):
            for line in self._child.stdout:
                self._replies.put(json.loads(line))
        self._replies.put(["ended", None])

    def _await_reply(self, limit: float) -> tuple[str, Any, float]:
        """The next answer, and the seconds that it took, less those of loading kernels."""
        spent, paused = {False: 0.0, True: 0.0}, False
        while True:
            began, left = (
                time.perf_counter(),
                (LOADING_SECONDS if paused else limit) - spent[paused],
            )
            try:
                kind, content = self._replies.get(timeout=max(left, 0))
            except Empty:
                kind, content = "silent", None
            if kind == "silent" or (kind == "warning" and left <= 0):
                self.close()
                return "lost", f"gave no answer within {limit:g} s", limit
            spent[paused] += time.perf_counter() - began
            if kind == "warning":
                if len(self.warnings) < MOST_WARNINGS:
                    self.warnings.append(content)
            elif kind in ("paused", "resumed"):
                paused = kind == "paused"
            elif kind == "ended":
                self.close()
                return "lost", f"its process ended with {self._exit_text()}", spent[False]
            else:
                return kind, content, spent[False]

    def _exit_text(self) -> str:
        code = self._child.returncode
        return f"status {code}" if code >= 0 else f"signal {-code} ({signal.strsignal(-code)})"

    def begin(self, title: str, key: tuple[str, int]) -> str | None:
        """Why the case cannot begin, if so. The process is then closed."""
        processes.send(self._child, (title, key))
        kind, content, _ = self._await_reply(LOADING_SECONDS)
        if kind == "begun":
            return None
        self.close()
        return str(content)

    def finish(self, case: Case, objective: str) -> Entry:
        kind, content, seconds = self._await_reply(time_limit(self._spec.budget))
        seconds = round(seconds, 4)
        if kind == "placed":
            design = case.problem.design
            try:
                fields = parse(content, native.PLACEMENT_FORMAT, native.PLACEMENT_VERSION)
                placement = native.placement_of(fields, design)
            except InputError as error:
                self.close()  # its copy of the design may be spoilt
                content = str(error)
            else:
                return graded_entry(case, objective, placement, seconds=seconds)
        return lost_entry(case, printable(content[:LONGEST_REASON]), seconds)


_lock = Lock()
_idle: dict[AgentProcess, tuple[str, Timer]] = {}  # with the run that each serves


def files_of(spec: AgentSpec) -> AgentFiles | None:
    """Load the agent to see which files it is made of. Its process then waits for a case."""
    process = AgentProcess(spec)
    if (
        process.files and process.files.wrote
    ):  # perhaps a cache, which every later process will read
        process.close()
        process = AgentProcess(spec)
    _keep_idle(process, spec)
    return process.files


def play(spec: AgentSpec, title: str, key: tuple[str, int]) -> CaseResult:
    """One case, from any thread. A process waits a while for its run's next case."""
    with _lock:
        process = next((s for s, (run, _) in _idle.items() if run == spec.run), None)
        if process:
            _idle.pop(process)[1].cancel()
    # Its process may also have ended unseen, since its last case.
    if process is None or process.closed or process.begin(title, key) is not None:
        process = AgentProcess(spec)
        _check_unchanged(process, spec)
        if (reason := process.begin(title, key)) is not None:
            raise _cannot_start(spec, reason)
    try:
        suite = suite_named(title)
        entry = process.finish(suite.cases[key], suite.objective)
    except BaseException:
        process.close()
        raise
    warnings, process.warnings = process.warnings, []
    _keep_idle(process, spec)
    return CaseResult(entry, Machine(**machine.hardware()), warnings)


def _cannot_start(spec: AgentSpec, reason: str) -> InputError:
    return InputError(f"the agent {spec.source!r:.80} cannot start: {reason}")


def _check_unchanged(process: AgentProcess, spec: AgentSpec) -> None:
    """Each new process loads the agent's files anew, and on a cluster its worker's own."""
    if process.files and process.files.digest != spec.digest:
        process.close()
        raise InputError(
            f"the agent's files ({', '.join(process.files.names):.200}) are not those that the run "
            "began with; restore them, on every worker, and give the same command to go on"
        )


def _keep_idle(process: AgentProcess, spec: AgentSpec) -> None:
    timer = Timer(IDLE_SECONDS, _close_if_idle, [process])
    timer.daemon = True
    with _lock:
        _idle[process] = spec.run, timer
    timer.start()


def _close_if_idle(process: AgentProcess) -> None:
    with _lock:
        if _idle.pop(process, None):
            process.close()
