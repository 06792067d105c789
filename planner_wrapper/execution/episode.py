"""The state of one episode over options, and how calls of options change it."""

import hashlib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import floorplan_env as fe
from planner_wrapper.execution import critic
from planner_wrapper.execution.attempts import ToolAttempt, ToolJob
from planner_wrapper.execution.critic import Review
from planner_wrapper.execution.result import OptionUnresponsive
from planner_wrapper.execution.tool_runner import ToolRunner
from planner_wrapper.goals.conditions import Condition
from planner_wrapper.goals.resolved import EvaluatedPlacement, ResolvedGoal
from planner_wrapper.options.contract import VERIFY, Call, Option, Situation
from planner_wrapper.options.costs import SLOWEST_WORK_SEC
from planner_wrapper.options.moving import evaluate_as_delivered
from planner_wrapper.options.searches import Searches

AttemptAll = Callable[[Sequence[ToolJob]], list[ToolAttempt]]


@dataclass(frozen=True)
class OptionRequest:
    """An action in full: an option with its inputs, and `effort` times its usual work."""

    option: str
    inputs: Mapping[str, Any] = field(default_factory=dict)
    effort: float = 1.0
    expects: tuple[str, ...] | None = None  # by default, the option's own
    patience: float = 1.0  # times the usual
    slot: int | None = None  # among the candidates, if it is one


@dataclass(frozen=True, eq=False)
class ReviewedCall:
    """A call of an option, with its result, the placement after it, and the critic's review."""

    job: ToolJob
    attempt: ToolAttempt
    after: EvaluatedPlacement
    review: Review

    @property
    def duration(self) -> int:
        """The work that the call used. A call that fails has used all of it."""
        done = self.attempt.outcome.duration
        return self.job.call.work if done is None else done


class OptionsEpisode:
    """The current and best placements of one goal, and the outputs of the calls so far.

    `best` is the checkpoint, which has the lowest rank so far, and `now` may be worse.
    `attempt_all` stands in for the runner's own, so that a trace can record and replay the calls.
    """

    def __init__(
        self,
        goal: ResolvedGoal,
        start: EvaluatedPlacement,
        options: Mapping[str, Option],
        seed: int,
        runner: ToolRunner,
        macros_only: bool,
        searches: Searches,
        attempt_all: AttemptAll | None = None,
    ) -> None:
        self._searches = searches
        self.goal = goal
        self.options = options
        self._seed = seed
        self._runner = runner
        self._macros_only = macros_only
        self._attempt_all = attempt_all or runner.attempt_all
        self.now = start
        self.best = start
        self.facts: dict[str, Any] = {}
        self._calls = 0
        self.work = 0

    @property
    def design(self) -> fe.Design:
        return self.goal.design

    @property
    def situation(self) -> Situation:
        return Situation(self.goal, self.now, dict(self.facts), self._macros_only, self._searches)

    def obstacle(self, name: str, situation: Situation | None = None) -> str | None:
        """Why an option cannot start, if it cannot."""
        option = self.options[name]
        situation = situation or self.situation
        if lacking := [fact for fact in option.needs if fact not in situation.facts]:
            return f"no earlier step gave it {lacking[0]}"
        try:
            starts = self._runner.starts(option, situation)
        except OptionUnresponsive as error:
            return str(error)
        return None if starts else "its start condition does not hold"

    def work_of(self, request: OptionRequest) -> int:
        """The units of work that a request would be given."""
        usual = self._runner.work(self.options[request.option], self.situation)
        return round(request.effort * usual)

    def continued(self, goal: ResolvedGoal) -> "OptionsEpisode":
        """A new episode with this goal, from the best checkpoint."""
        start = goal.evaluate(self.best.placement)
        episode = OptionsEpisode(
            goal,
            start,
            self.options,
            self._seed + 1,
            self._runner,
            self._macros_only,
            self._searches.renewed(),
            self._attempt_all,
        )
        episode.facts.update(self.facts)
        return episode

    def roll_back(self) -> None:
        self.now = self.best

    def take(self, requests: Sequence[OptionRequest], work: float = math.inf) -> list[ReviewedCall]:
        """Call these options side by side, sharing at most `work`, and keep the best placement."""
        before = self.now
        situation = self.situation
        jobs = [
            self._job(request, situation, work / len(requests), self._calls + i)
            for i, request in enumerate(requests)
        ]
        reviewed_calls = []
        moved = []
        for request, job, attempt in zip(requests, jobs, self._attempt_all(jobs), strict=True):
            placement = attempt.outcome.placement
            option = job.option
            after = before
            if placement is not None:
                after = evaluate_as_delivered(situation, placement)
                moved.append(after)
            expected = option.expects if request.expects is None else request.expects
            expects = map(Condition.parse, expected)
            final = option.name == VERIFY
            review = critic.review(self.goal, before, after, attempt, expects, final)
            reviewed = ReviewedCall(job, attempt, after, review)
            reviewed_calls.append(reviewed)
            self.facts.update(attempt.outcome.outputs)
            self._calls += 1
            self.work += reviewed.duration
        self.now = min(moved, key=lambda one: one.rank, default=before)
        self.best = min(self.now, self.best, key=lambda one: one.rank)
        return reviewed_calls

    def _job(
        self, request: OptionRequest, situation: Situation, most: float, number: int
    ) -> ToolJob:
        option = self.options[request.option]
        work = max(1, int(min(self.work_of(request), most)))
        seed = int.from_bytes(hashlib.sha256(f"{self._seed} {number}".encode()).digest()[:4])
        inputs = {**option.inputs, **request.inputs}
        call = Call(situation, inputs, work, seed, seconds=self._runner.seconds_left())
        timeout_sec = request.patience * (option.patience_sec + SLOWEST_WORK_SEC * work)
        return ToolJob(option, call, timeout_sec)
