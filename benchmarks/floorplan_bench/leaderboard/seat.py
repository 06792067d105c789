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
from floorplan_bench.leaderboard.contender import Contender
from floorplan_bench.leaderboard.marking import lost, marked
from floorplan_bench.leaderboard.result import Budget, Entry, Machine
from floorplan_bench.leaderboard.suites import Case, Suite, suite_named
from floorplan_env.errors import InputError
from floorplan_env.formats import native
from floorplan_env.formats.document import parse

LOADING_SECONDS = 600.0  # for the agent, a design, or one case's kernels
IDLE_SECONDS = 15.0
LONGEST_REASON = 300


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
        Thread(target=self._listen, daemon=True).start()
        processes.send(self._process, contender)

    @property
    def taken(self) -> bool:
        return self._process.poll() is None

    def close(self) -> None:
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
                self.close()
                return "lost", f"gave no answer within {limit:g} s", limit
            spent[paused] += time.perf_counter() - began
            if word == "warning":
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

    def play(self, suite: Suite, case: Case) -> Entry:
        processes.send(self._process, (suite.title, (case.problem.name, case.seed)))
        word, content, _ = self._await(LOADING_SECONDS)
        if word != "begun":
            raise InputError(f"the agent {self._contender.source!r:.80} cannot start: {content}")
        word, content, seconds = self._await(limit_of(self._contender.budget))
        seconds = round(seconds, 4)
        if word != "placed":
            return lost(case, content[:LONGEST_REASON], seconds)
        fields = parse(content, native.PLACEMENT_FORMAT, native.PLACEMENT_VERSION)
        placement = native.placement_of(fields, case.problem.design)
        return marked(case, suite.objective, placement, seconds=seconds)


_lock = Lock()
_idle: dict[_Seat, tuple[str, Timer]] = {}  # with the run that each serves


def play(contender: Contender, title: str, key: tuple[str, int]) -> Outcome:
    """One case, from any thread. A seat waits a while for its run's next case."""
    with _lock:
        seat = next((s for s, (run, _) in _idle.items() if run == contender.run), None)
        if seat:
            _idle.pop(seat)[1].cancel()
    if not (seat and seat.taken):
        seat = _Seat(contender)
    try:
        suite = suite_named(title)
        entry = seat.play(suite, suite.cases[key])
    except BaseException:
        seat.close()
        raise
    warnings, seat.warnings = seat.warnings, []
    timer = Timer(IDLE_SECONDS, _dismiss, [seat])
    timer.daemon = True
    with _lock:
        _idle[seat] = contender.run, timer
    timer.start()
    return Outcome(entry, Machine(**machine.hardware()), warnings)


def _dismiss(seat: _Seat) -> None:
    with _lock:
        if _idle.pop(seat, None):
            seat.close()
