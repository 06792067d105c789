"""An agent in a process of its own, with the clock on this side. A fault costs it one case."""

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
from floorplan_bench.leaderboard.contender import Contender
from floorplan_bench.leaderboard.marking import lost, marked
from floorplan_bench.leaderboard.result import Budget, Entry, Machine
from floorplan_bench.leaderboard.suites import Case, suite_named
from floorplan_bench.text import printable
from floorplan_env.errors import InputError
from floorplan_env.formats import native
from floorplan_env.formats.document import parse

LOADING_SECONDS = 600.0  # for the agent, a design, or one case's kernels
IDLE_SECONDS = 15.0
LONGEST_REASON = 300
MOST_WARNINGS = 20  # of one case


def limit_of(budget: Budget) -> float:
    """When a case is lost. The margin is for a placer's last steps and a busy machine."""
    return 1.25 * (budget.seconds or 0) + 1


class Outcome(NamedTuple):
    entry: Entry
    machine: Machine
    warnings: list[str]


class _Seat:
    def __init__(self, contender: Contender) -> None:
        self._contender = contender
        self._process = processes.start("floorplan_bench.leaderboard.player")
        self._answers: SimpleQueue[list[Any]] = SimpleQueue()
        self.warnings: list[str] = []
        self.closed = False
        Thread(target=self._listen, daemon=True).start()
        processes.send(self._process, contender)
        self.files = self._await_loading()

    def _await_loading(self) -> AgentFiles | None:
        word, content, _ = self._await(LOADING_SECONDS)
        if word != "loaded":
            self.close()
            raise _cannot_start(self._contender, content)
        return AgentFiles(*content) if content else None

    def close(self) -> None:
        self.closed = True
        processes.stop(self._process)

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout, suppress(ValueError):
            for line in self._process.stdout:
                self._answers.put(json.loads(line))
        self._answers.put(["ended", None])

    def _await(self, limit: float) -> tuple[str, Any, float]:
        """The next answer, and the seconds that it took, less those of loading kernels."""
        spent, paused = {False: 0.0, True: 0.0}, False
        while True:
            began, left = (
                time.perf_counter(),
                (LOADING_SECONDS if paused else limit) - spent[paused],
            )
            try:
                word, content = self._answers.get(timeout=max(left, 0))
            except Empty:
                word, content = "silent", None
            if word == "silent" or (word == "warning" and left <= 0):
                self.close()
                return "lost", f"gave no answer within {limit:g} s", limit
            spent[paused] += time.perf_counter() - began
            if word == "warning":
                if len(self.warnings) < MOST_WARNINGS:
                    self.warnings.append(content)
            elif word in ("paused", "resumed"):
                paused = word == "paused"
            elif word == "ended":
                self.close()
                return "lost", f"its process ended with {self._status()}", spent[False]
            else:
                return word, content, spent[False]

    def _status(self) -> str:
        code = self._process.returncode
        return f"status {code}" if code >= 0 else f"signal {-code} ({signal.strsignal(-code)})"

    def begin(self, title: str, key: tuple[str, int]) -> str | None:
        """Why the case cannot begin, if so. The seat is then closed."""
        processes.send(self._process, (title, key))
        word, content, _ = self._await(LOADING_SECONDS)
        if word == "begun":
            return None
        self.close()
        return str(content)

    def finish(self, case: Case, objective: str) -> Entry:
        word, content, seconds = self._await(limit_of(self._contender.budget))
        seconds = round(seconds, 4)
        if word == "placed":
            design = case.problem.design
            try:
                fields = parse(content, native.PLACEMENT_FORMAT, native.PLACEMENT_VERSION)
                placement = native.placement_of(fields, design)
            except InputError as error:
                self.close()  # its copy of the design may be spoilt
                content = str(error)
            else:
                return marked(case, objective, placement, seconds=seconds)
        return lost(case, printable(content[:LONGEST_REASON]), seconds)


_lock = Lock()
_idle: dict[_Seat, tuple[str, Timer]] = {}  # with the run that each serves


def files_of(contender: Contender) -> AgentFiles | None:
    """Load the agent to see which files it is made of. Its process then waits for a case."""
    seat = _Seat(contender)
    if seat.files and seat.files.wrote:  # perhaps a cache, which every later process will read
        seat.close()
        seat = _Seat(contender)
    _keep_idle(seat, contender)
    return seat.files


def play(contender: Contender, title: str, key: tuple[str, int]) -> Outcome:
    """One case, from any thread. A seat waits a while for its run's next case."""
    with _lock:
        seat = next((s for s, (run, _) in _idle.items() if run == contender.run), None)
        if seat:
            _idle.pop(seat)[1].cancel()
    # Its process may also have ended unseen, since its last case.
    if seat is None or seat.closed or seat.begin(title, key) is not None:
        seat = _Seat(contender)
        _check_unchanged(seat, contender)
        if (reason := seat.begin(title, key)) is not None:
            raise _cannot_start(contender, reason)
    try:
        suite = suite_named(title)
        entry = seat.finish(suite.cases[key], suite.objective)
    except BaseException:
        seat.close()
        raise
    warnings, seat.warnings = seat.warnings, []
    _keep_idle(seat, contender)
    return Outcome(entry, Machine(**machine.hardware()), warnings)


def _cannot_start(contender: Contender, reason: str) -> InputError:
    return InputError(f"the agent {contender.source!r:.80} cannot start: {reason}")


def _check_unchanged(seat: _Seat, contender: Contender) -> None:
    """Each new process loads the agent's files anew, and on a cluster its worker's own."""
    if seat.files and seat.files.digest != contender.digest:
        seat.close()
        raise InputError(
            f"the agent's files ({', '.join(seat.files.names):.200}) are not those that the run "
            "began with; restore them, on every worker, and give the same command to go on"
        )


def _keep_idle(seat: _Seat, contender: Contender) -> None:
    timer = Timer(IDLE_SECONDS, _dismiss, [seat])
    timer.daemon = True
    with _lock:
        _idle[seat] = contender.run, timer
    timer.start()


def _dismiss(seat: _Seat) -> None:
    with _lock:
        if _idle.pop(seat, None):
            seat.close()
