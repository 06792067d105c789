"""Runs an agent in a child process and times it from outside, so a fault costs it one case.

`agent_main.py` is the child's side.
"""

import pickle
import time
from threading import Lock, Timer
from typing import Any, NamedTuple

from floorplan_bench import machine
from floorplan_bench.leaderboard.agent_files import AgentFiles
from floorplan_bench.leaderboard.agent_spec import AgentSpec
from floorplan_bench.leaderboard.result import Budget, Entry, Machine, graded_entry, lost_entry
from floorplan_bench.leaderboard.suites import Case, Suite, suite_named
from floorplan_bench.leaderboard.workers import start_module
from floorplan_bench.text import printable
from floorplan_env.errors import InputError
from floorplan_env.formats import native
from floorplan_env.formats.document import parse
from floorplan_env.processes import ProcessEnded

LOADING_SECONDS = 600.0  # for the agent, a design, or one case's kernels
IDLE_SECONDS = 15.0
LONGEST_REASON = 300
MOST_WARNINGS = 20  # of one case


def time_limit(budget: Budget) -> float:
    """Seconds until a case is lost, with a margin for a placer's last steps and a busy machine."""
    return 1.25 * (budget.seconds or 0) + 1


class CaseResult(NamedTuple):
    entry: Entry
    machine: Machine
    warnings: list[str]


class _Reply(NamedTuple):
    kind: str
    content: Any
    seconds: float  # that it took, less those spent compiling kernels


class AgentProcess:
    """A child process that has loaded an agent, and plays one case at a time."""

    def __init__(self, spec: AgentSpec) -> None:
        self.spec = spec
        self.warnings: list[str] = []
        self._child = start_module("floorplan_bench.leaderboard.agent_main")
        self._child.send(pickle.dumps(spec))
        reply = self._await_reply(LOADING_SECONDS)
        if reply.kind != "loaded":
            self.close()
            raise _cannot_start(spec, reply.content)
        self.files = AgentFiles(*reply.content) if reply.content else None

    def begin(self, title: str, key: tuple[str, int]) -> str | None:
        """Start a case of a suite. If it cannot start, close the process and give the reason."""
        self._child.send(pickle.dumps((title, key)))
        reply = self._await_reply(LOADING_SECONDS)
        if reply.kind == "begun":
            return None
        self.close()
        return str(reply.content)

    def finish(self, case: Case, suite: Suite) -> Entry:
        """Wait for the case that has begun, and grade its placement."""
        reply = self._await_reply(time_limit(self.spec.budget))
        seconds = round(reply.seconds, 4)
        reason = reply.content
        if reply.kind == "placed":
            design = case.problem.design
            try:
                fields = parse(reply.content, native.PLACEMENT_FORMAT, native.PLACEMENT_VERSION)
                placement = native.placement_of(fields, design)
            except InputError as error:
                self.close()  # its copy of the design may be spoilt
                reason = str(error)
            else:
                return graded_entry(case, suite, placement, seconds=seconds)
        return lost_entry(case, printable(reason[:LONGEST_REASON]), seconds)

    def close(self) -> None:
        self._child.kill()

    def _await_reply(self, limit: float) -> _Reply:
        """The child's next reply, or one of the kind `lost` if it dies or runs out of time.

        While it compiles kernels, its time counts against `LOADING_SECONDS` and not `limit`.
        """
        running_seconds = 0.0
        compiling_seconds = 0.0
        compiling = False
        while True:
            left = LOADING_SECONDS - compiling_seconds if compiling else limit - running_seconds
            started = time.perf_counter()
            try:
                kind, content = self._child.receive(left)
            except ProcessEnded as ended:
                if self._child.timed_out:
                    return _Reply("lost", f"gave no answer within {limit:g} s", limit)
                return _Reply("lost", str(ended), running_seconds + time.perf_counter() - started)
            if compiling:
                compiling_seconds += time.perf_counter() - started
            else:
                running_seconds += time.perf_counter() - started

            match kind:
                case "warning":
                    if len(self.warnings) < MOST_WARNINGS:
                        self.warnings.append(content)
                case "compiling" | "compiled":
                    compiling = kind == "compiling"
                case _:
                    return _Reply(kind, content, running_seconds)


def files_of(spec: AgentSpec) -> AgentFiles | None:
    """Load the agent to see which files it is made of. Its process then waits for a case."""
    process = AgentProcess(spec)
    if process.files and process.files.wrote:  # perhaps a cache, which later processes will read
        process.close()
        process = AgentProcess(spec)
    _keep_idle(process)
    return process.files


def play(spec: AgentSpec, title: str, key: tuple[str, int]) -> CaseResult:
    """Play one case of a suite, in an idle process of this run or a new one. It is thread-safe."""
    process = _take_idle(spec)
    # An idle process may have died since its last case, and then it cannot begin.
    if process is None or process.begin(title, key) is not None:
        process = AgentProcess(spec)
        _check_files_unchanged(process)
        if (reason := process.begin(title, key)) is not None:
            raise _cannot_start(spec, reason)
    try:
        suite = suite_named(title)
        entry = process.finish(suite.cases[key], suite)
    except BaseException:
        process.close()
        raise
    result = CaseResult(entry, Machine(**machine.hardware()), process.warnings)
    process.warnings = []
    _keep_idle(process)
    return result


def _cannot_start(spec: AgentSpec, reason: str) -> InputError:
    return InputError(f"the agent {spec.source!r:.80} cannot start: {reason}")


def _check_files_unchanged(process: AgentProcess) -> None:
    """Each new process loads the agent's files anew, and on a cluster its worker's own."""
    if process.files and process.files.digest != process.spec.digest:
        process.close()
        raise InputError(
            f"the agent's files ({', '.join(process.files.names):.200}) are not those that the run "
            "began with; restore them, on every worker, and give the same command to go on"
        )


# Loading an agent is slow, so a process waits `IDLE_SECONDS` for the next case of its run.
_idle: dict[AgentProcess, Timer] = {}
_idle_lock = Lock()


def _keep_idle(process: AgentProcess) -> None:
    timer = Timer(IDLE_SECONDS, _close_if_idle, [process])
    timer.daemon = True
    with _idle_lock:
        _idle[process] = timer
    timer.start()


def _take_idle(spec: AgentSpec) -> AgentProcess | None:
    with _idle_lock:
        process = next((one for one in _idle if one.spec.run_id == spec.run_id), None)
        if process:
            _idle.pop(process).cancel()
    return process


def _close_if_idle(process: AgentProcess) -> None:
    with _idle_lock:
        if _idle.pop(process, None):
            process.close()
