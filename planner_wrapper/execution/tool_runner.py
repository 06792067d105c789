"""Calls options' functions, and policies, under deadlines.

Built-in ones run in this process: their kernels release the GIL, and they end when cancelled.
A user's run in a child process, which is killed if it does not end when cancelled.
"""

import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from threading import Event
from typing import Any

import floorplan_env as fe
from floorplan_agents.protocols import Observation, Policy
from floorplan_env.errors import InputError
from floorplan_env.processes import ProcessEnded
from planner_wrapper.execution.attempts import CRASHED, CUT_OFF, HUNG, ToolAttempt, ToolJob, attempt
from planner_wrapper.execution.result import BudgetSpent, OptionUnresponsive
from planner_wrapper.execution.tool_process import ToolProcess, in_thread
from planner_wrapper.options.contract import Call, Option, Outcome, Situation
from planner_wrapper.options.library import is_built_in
from planner_wrapper.options.placing import runs_other_agent

GRACE_SEC = 1.5  # the longest that a cancelled call has to give its best so far
COMPILING_SEC = 0.1  # a longer wait for Numba's lock means that a kernel was being compiled
LONGEST_WAIT_SEC = 3_600.0  # at a time, as a lock takes no infinite timeout
POLICY = "the policy"  # the name of its process, which no option can have


class ToolRunner:
    """Runs each call in a thread or a child process, and enforces the run's time limit.

    Calls are cancelled when `seconds_left` reaches 0, and killed `grace_sec` later.
    """

    def __init__(self) -> None:
        self.seconds_left: Callable[[], float] = lambda: math.inf
        self.grace_sec = GRACE_SEC
        self.unresponsive: dict[str, str] = {}  # options that are not asked again, and why
        self._processes: dict[tuple[str, int], ToolProcess] = {}

    def starts(self, option: Option, situation: Situation) -> bool:
        return bool(self._answer(option, "starts", situation))

    def work(self, option: Option, situation: Situation) -> int:
        if not callable(option.work):
            return option.work
        return int(self._answer(option, "work", situation))

    def act(self, policy: Policy, design: fe.Design, observation: Observation) -> Any:
        """Ask a user's policy for an action, in its process. It may take all the time left."""
        if (process := self._processes.get((POLICY, 0))) is None:
            process = ToolProcess(POLICY, policy, design)
            self._processes[POLICY, 0] = process
        future = process.submit(design, _act, observation)
        return self._result(process, future, f"{POLICY}: its act", math.inf)

    def attempt_all(self, jobs: Sequence[ToolJob]) -> list[ToolAttempt]:
        """Run these jobs side by side, and wait for every one to end or be killed."""
        processes = self._processes_for(jobs)
        cut_off = time.perf_counter() + max(0.0, self.seconds_left())
        calls = [
            _RunningCall(job, process, cut_off, self.grace_sec)
            for job, process in zip(jobs, processes, strict=True)
        ]
        try:
            while running := [call for call in calls if call.result is None]:
                futures = [call.future for call in running]
                _wait(futures, min(call.due for call in running) - time.perf_counter())
                for call in running:
                    call.poll()
        except BaseException:
            for call in calls:
                call.cancel()
                call.kill()
            raise
        return [call.result for call in calls if call.result is not None]

    def close(self) -> None:
        """End every child process."""
        while self._processes:
            self._processes.popitem()[1].kill()

    def _processes_for(self, jobs: Sequence[ToolJob]) -> list[ToolProcess | None]:
        """Each job's process, or None for a built-in one. No two jobs share a process."""
        copies: Counter[str] = Counter()
        processes: list[ToolProcess | None] = []
        for option, call, _ in jobs:
            if is_built_in(option.run) and not runs_other_agent(call):
                processes.append(None)
            else:
                processes.append(self._process(option, call.situation, copies[option.name]))
                copies[option.name] += 1
        return processes

    def _process(self, option: Option, situation: Situation, copy: int = 0) -> ToolProcess:
        """The option's process, started and prepared if need be. Neither counts as a hang."""
        process = self._processes.get((option.name, copy))
        if process is None or not process.alive:
            process = ToolProcess(option.name, option, situation.design)
            self._processes[option.name, copy] = process
            self._ask(process, option, "prepare", situation, math.inf)
        return process

    def _answer(self, option: Option, part: str, situation: Situation) -> Any:
        if is_built_in(getattr(option, part)):
            return _call_part(option, Event(), part, situation)
        if option.name in self.unresponsive:
            raise OptionUnresponsive(self.unresponsive[option.name])
        process = self._process(option, situation)
        return self._ask(process, option, part, situation, option.patience_sec)

    def _ask(
        self, process: ToolProcess, option: Option, part: str, situation: Situation, patience: float
    ) -> Any:
        """Call `starts`, `work` or `prepare` in the option's process, and wait for the answer."""
        future = process.submit(situation.design, _call_part, part, situation)
        try:
            return self._result(
                process, future, f"the option {option.name!r}: its {part}", patience
            )
        except OptionUnresponsive as error:
            self.unresponsive[option.name] = str(error)
            raise

    def _result(
        self, process: ToolProcess, future: Future[Any], subject: str, patience: float
    ) -> Any:
        """Wait for an answer, and kill the process if the patience or the run's time ends first."""
        left = max(0.0, self.seconds_left())
        due = time.perf_counter() + min(patience, left)
        try:
            while not future.done() and (remaining := due - time.perf_counter()) > 0:
                _wait([future], remaining)
        finally:
            if not (answered := future.done()):
                process.kill()
        if answered:
            try:
                return future.result()
            except ProcessEnded as error:
                raise InputError(
                    f"{subject} gave no answer, as {error}; correct that function"
                ) from None
        if left < patience:
            raise BudgetSpent(f"the budget of time is spent, waiting for {subject}")
        raise OptionUnresponsive(f"{subject} gave no answer within {patience:.3g} s")


class _RunningCall:
    """A call that is cancelled when it is first `due`, and killed when it is due again."""

    def __init__(
        self, job: ToolJob, process: ToolProcess | None, cut_off: float, grace_sec: float
    ) -> None:
        self._job = job
        self._process = process
        self._cut_off = cut_off
        self._hard_stop = cut_off + grace_sec
        self._start = time.perf_counter()
        self._overrun: ToolAttempt | None = None  # the result, unless the cancelled call answers
        self.due = min(self._start + job.timeout_sec, cut_off)
        self.result: ToolAttempt | None = None
        self.future = self._submit()

    def _submit(self) -> Future[ToolAttempt]:
        option, call, _ = self._job
        if self._process is None:
            return in_thread(option.name, partial(attempt, option, call))
        fields = {name: value for name, value in vars(call).items() if name != "cancelled"}
        return self._process.submit(call.situation.design, _attempt, fields)

    def _answer(self) -> ToolAttempt:
        try:
            return self.future.result()
        except ProcessEnded as error:
            return ToolAttempt(Outcome(), time.perf_counter() - self._start, CRASHED, str(error))

    def poll(self) -> None:
        """Take the answer if there is one, or else do what is due."""
        now = time.perf_counter()
        if self.future.done():
            self.result = self._answer()
            if self._overrun:
                outcome = self.result.outcome
                self.result = self._overrun._replace(outcome=outcome, seconds=now - self._start)
        elif now < self.due:
            return
        elif self._overrun:
            self.kill()
            self.result = self._overrun._replace(seconds=now - self._start)
        elif self._process is None and now < self._cut_off and _was_compiling():
            self.due = min(time.perf_counter() + self._job.timeout_sec, self._cut_off)
        else:
            fault = CUT_OFF if self.due >= self._cut_off else HUNG
            error = f"did not finish within {max(0.0, self.due - self._start):.3g} s"
            self._overrun = ToolAttempt(Outcome(), now - self._start, fault, error)
            self.due = min(now + min(GRACE_SEC, self._job.timeout_sec), self._hard_stop)
            self.cancel()

    def cancel(self) -> None:
        self._job.call.cancelled.set()
        if self._process and not self.future.done():
            self._process.cancel()

    def kill(self) -> None:
        if self._process and not self.future.done():
            self._process.kill()


def _attempt(option: Option, cancelled: Event, fields: dict[str, Any]) -> ToolAttempt:
    return attempt(option, Call(**fields, cancelled=cancelled))


def _act(policy: Policy, _: Event, observation: Observation) -> Any:
    try:
        return policy.act(observation)
    except Exception as error:
        raise InputError(
            f"{POLICY}: its act gave {type(error).__name__}: {error}; correct that function"
        ) from error


def _call_part(option: Option, _: Event, part: str, situation: Situation) -> bool | int | None:
    """Call an option's `starts`, `work` or `prepare`.

    An error there is a fault of the option's definition, which no retry mends.
    """
    function = getattr(option, part)
    try:
        if part == "work":
            return round(float(function(situation.design)))
        answer = None if function is None else function(situation)  # there may be no `prepare`
        return bool(answer) if part == "starts" else None
    except Exception as error:
        raise InputError(
            f"the option {option.name!r}: its {part} gave {type(error).__name__}: {error}; "
            "correct that function"
        ) from error


def _wait(futures: Sequence[Future[Any]], seconds: float) -> None:
    wait(futures, min(max(0.0, seconds), LONGEST_WAIT_SEC), FIRST_COMPLETED)


def _was_compiling() -> bool:
    """Wait for any kernel that is being compiled, which is no hang."""
    from numba.core.compiler_lock import global_compiler_lock

    start = time.perf_counter()
    with global_compiler_lock:
        return time.perf_counter() - start > COMPILING_SEC
