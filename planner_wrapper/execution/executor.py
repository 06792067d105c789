"""A plan as a scripted policy in the options environment, under its stops."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from floorplan_agents.protocols import Observation
from planner_wrapper.execution import critic
from planner_wrapper.execution.attempts import CUT_OFF
from planner_wrapper.execution.env import OptionsEnv
from planner_wrapper.execution.episode import OptionRequest, OptionsEpisode, ReviewedCall
from planner_wrapper.execution.errors import BudgetSpent, RunStopped
from planner_wrapper.execution.journal import Journal
from planner_wrapper.execution.recovery import IMPOSSIBLE, STALLED, Failure, Recovery
from planner_wrapper.execution.result import TraceEntry
from planner_wrapper.execution.tool_runner import GRACE_SEC
from planner_wrapper.goals.conditions import Condition
from planner_wrapper.goals.metrics import estimated_metrics
from planner_wrapper.goals.mission import Mission, stated_objectives
from planner_wrapper.goals.stops import StopCriteria
from planner_wrapper.options.contract import VERIFY
from planner_wrapper.options.placing import (
    FIRST_PLACEMENT_SHARE,
    PLACE,
    placing_share,
    served_by_placing,
)
from planner_wrapper.plans.plan import Step

RESERVE = 0.02  # the share of the time limit that is kept for reporting
RESERVE_SEC = 0.02  # and so many seconds more
GRACE_SHARE = 0.15  # of the time at most, in which calls that are cut off give their best so far
WORK_PER_SECOND = 300_000  # the most that a call is given for each second that is left
POLICY_PATIENCE = 3  # a policy's calls are smaller than a plan's rounds


class PlanExecutor:
    """Calls a plan's steps in the options environment until a stop, recovering from failures.

    Its methods raise `RunStopped` at a hard stop. A `policy`, from an observation to an action,
    chooses the option in place of each repeating step.
    """

    def __init__(
        self,
        env: OptionsEnv,
        stop: StopCriteria,
        journal: Journal,
        recovery: Recovery,
        policy: Callable[[Observation], Any] | None,
        report_progress: Callable[[], None],
    ) -> None:
        self._env = env
        self._stop = stop
        self._journal = journal
        self._recovery = recovery
        self._policy = policy
        self._report_progress = report_progress
        self._episodes = 0
        self.trace: list[TraceEntry] = []
        self.calls = 0
        self.work = 0
        self.tool_sec = 0.0
        self._stated = stated_objectives(env.goal)
        self._served: set[str] = set()  # the objectives that some call has worked on
        self._placed_for: frozenset[str] = frozenset()  # and those that the first placement has
        env.runner.grace_sec = min(GRACE_SEC, GRACE_SHARE * stop.runtime_sec)
        env.runner.seconds_left = journal.seconds_left
        journal.deadline = stop.runtime_sec * (1 - RESERVE) - RESERVE_SEC - env.runner.grace_sec

    def begin(self, episode: OptionsEpisode) -> None:
        self._episodes += 1
        self._env.budget = self._stop.work - self.work
        self._journal.off_the_clock(lambda: self._env.begin(episode))

    def place(self) -> None:
        """Make the first placement, with a share of the run's time and work."""
        inputs = {}
        if self._env.options[PLACE.name] is PLACE:  # and not a user's option of that name
            inputs["share"] = placing_share(self._env.design, self._env.goal)
            self._placed_for = served_by_placing(self._env.design)
        step = Step(PLACE.name, PLACE.name, inputs=inputs)
        request = _request(step)
        most = FIRST_PLACEMENT_SHARE * self._stop.work
        effort = min(1.0, most / max(1, self._env.episode.work_of(request)))
        self._run_stage([step], {step.id: replace(request, effort=effort)})

    def follow(self, steps: Sequence[Step]) -> None:
        """Steps whose dependencies are all done run side by side."""
        legalises = "legalise" in {step.option for step in steps} or not self.can_place
        if self._env.episode.now.metrics["violations"] and not legalises:
            self._run_stage([Step("legalise", "legalise")])

        done: set[str] = set()
        taken: list[Step] = []
        while ready := [s for s in steps if s.id not in done and done >= set(s.depends_on)]:
            self._run_stage(applying := [step for step in ready if self._applies(step)])
            done = done | {step.id for step in ready}
            taken = taken + applying
        if not self._env.episode.best.met:
            if not (movers := [s for s in taken if self._env.options[s.option].improves]):
                raise RunStopped(self.missed())
            last = replace(movers[-1], repeat=True)
            self._run_stage([last], {last.id: self._recover_from_stall(last, _request(last))})
            self._run_stage([step for step in steps if step.option == VERIFY][-1:])

    @property
    def can_place(self) -> bool:
        return "placement" in self._env.tools

    def untried(self, mission: Mission) -> list[str]:
        """The objectives that have no threshold to judge them by, and that no call has served."""
        return sorted(self._open_ended(mission) - self._served - self._placed_for)

    def _open_ended(self, mission: Mission) -> frozenset[str]:
        """The objectives to optimise that have no threshold to stop at."""
        return mission.open_ended & self._stated

    def _applies(self, step: Step) -> bool:
        episode = self._env.episode
        values = {**episode.facts, **episode.now.metrics}
        if step.when and not Condition.parse(step.when).holds(values):
            why = f"{step.when} does not hold"
        elif episode.options[step.option].improves and self._needs_no_refining():
            why = "the goal is already met"
        elif not (why := episode.obstacle(step.option) or ""):
            return True
        self._record_step(step, step.option, "skipped", critic.Review(critic.ON_TRACK, (why,)))
        return False

    def _needs_no_refining(self) -> bool:
        """Whether the start, once placed and legal, leaves nothing to reach or to optimise."""
        episode = self._env.episode
        refined = bool(self._served - {"legality"})
        return episode.best.met and not (refined or self._open_ended(episode.mission))

    def _run_stage(
        self, steps: Sequence[Step], first: dict[str, OptionRequest] | None = None
    ) -> None:
        """Run these until each has succeeded, and those that repeat until a soft stop."""
        usual = {step.id: _request(step) for step in steps}
        active = list(steps)
        ordered = dict(first or {})
        idle = 0
        while active:
            requests = [
                ordered.pop(s.id) if s.id in ordered else self._next_request(s, usual[s.id])
                for s in active
            ]
            before = self._env.episode.best
            again = []
            for step, request, reviewed in zip(
                active, requests, self._call_options(active, requests), strict=True
            ):
                if fault := reviewed.review.fault:
                    failure = Failure(step.id, fault, "; ".join(reviewed.review.evidence), request)
                    ordered[step.id] = self._recover(failure)
                else:
                    self._recovery.succeeded(step.id)
                    if request.option == step.option:  # an adjustment that has worked is kept
                        usual[step.id] = request
                again += [step] if step.repeat or step.id in ordered else []
            active = again
            if ordered or not active:
                continue
            episode = self._env.episode
            gains = critic.gains(episode.mission, before, episode.best)
            nearer = episode.best.rank._replace(loss=0.0) < before.rank._replace(loss=0.0)
            if self._is_settled(gains, requests):
                return
            idle = idle + 1 if self._is_idle(gains, nearer) else 0
            patience = self._stop.rounds * (POLICY_PATIENCE if self._policy else 1)
            if idle >= patience or not any(map(self._can_go_on, active)):
                if episode.best.met:
                    return
                step = active[0]
                idle = 0
                ordered[step.id] = self._recover_from_stall(step, usual[step.id])

    def _can_go_on(self, step: Step) -> bool:
        return bool(self._policy) or self._env.episode.obstacle(step.option) is None

    def _is_idle(self, gains: dict[str, float], nearer: bool) -> bool:
        """With no soft stop of the user's, only a round that gains nothing at all is."""
        if self._stop.soft:
            return all(condition.holds(gains) for condition in self._stop.soft)
        return not nearer and self._gain(gains) <= 0

    def _gain(self, gains: dict[str, float]) -> float:
        return math.fsum(
            gains[f"delta_{name}_pct"] for name in self._env.episode.mission.objectives
        )

    def _is_settled(self, gains: dict[str, float], requests: Sequence[OptionRequest]) -> bool:
        """Every threshold is met, and little is left to gain. A policy says so by verifying."""
        mission = self._env.episode.mission
        best = self._env.episode.best
        if any(request.option == VERIFY for request in requests):
            return best.met
        return (
            best.met
            and not self._open_ended(mission)
            and self._gain(gains) < self._stop.settled_pct
        )

    def _next_request(self, step: Step, usual: OptionRequest) -> OptionRequest:
        if not (self._policy and step.repeat):
            return usual
        self._env.episode.roll_back()
        action = self._policy(self._env.observe())
        index = self._env.checked(action)
        if not index or not self._env.action_masks()[index]:
            return usual
        return OptionRequest(
            self._env.action_names[index], effort=usual.effort, patience=usual.patience
        )

    def _call_options(
        self, steps: Sequence[Step], requests: Sequence[OptionRequest]
    ) -> list[ReviewedCall]:
        env = self._env
        stop = self._stop
        left = self._journal.deadline - self._journal.elapsed
        for spent, what in (
            (left <= 0, f"time, {stop.runtime_sec:g} s,"),
            (self.calls + len(requests) > stop.tool_calls, f"{stop.tool_calls:g} tool calls"),
            (self.work >= stop.work, f"{stop.work:,.0f} units of work"),
        ):
            if spent:
                raise BudgetSpent(f"the budget of {what} is spent")
        most = left * WORK_PER_SECOND
        fitted = [
            replace(one, effort=one.effort * min(1.0, most / max(1, env.episode.work_of(one))))
            for one in requests
        ]
        env.advance(fitted)
        self.calls += len(requests)
        self.work += sum(reviewed.duration for reviewed in env.reviewed_calls)
        self.tool_sec += max(reviewed.attempt.seconds for reviewed in env.reviewed_calls)
        for step, reviewed in zip(steps, env.reviewed_calls, strict=True):
            fault = reviewed.review.fault
            if fault is None or (
                fault == CUT_OFF and reviewed.attempt.outcome.placement is not None
            ):
                self._served.update(reviewed.job.option.improves)
            self._record_step(
                step,
                reviewed.job.option.name,
                reviewed.review.fault or "ok",
                reviewed.review,
                reviewed,
            )
        return env.reviewed_calls

    def _record_step(
        self,
        step: Step,
        option: str,
        result: str,
        review: critic.Review,
        reviewed: ReviewedCall | None = None,
    ) -> None:
        episode = self._env.episode
        intent = episode.mission.design.intent
        call = reviewed and reviewed.job.call
        entry = TraceEntry(
            step=step.id,
            option=option,
            tool=episode.options[option].tool,
            episode=self._episodes,
            intent=intent.hash if intent else None,
            inputs={**call.inputs, "work": call.work, "seed": call.seed} if call else {},
            outputs=reviewed.attempt.outcome.outputs if reviewed else {},
            seconds=reviewed.attempt.seconds if reviewed else 0.0,
            duration=reviewed.duration if reviewed else 0,
            result=result,
            verdict=review.verdict,
            evidence=review.evidence,
            metrics=dict((reviewed.after if reviewed else episode.now).metrics),
            estimated=estimated_metrics(episode.mission.design),
        )
        self.trace.append(entry)
        self._journal.note("step", vars(entry))
        self._report_progress()

    def missed(self) -> str:
        mission = self._env.episode.mission
        best = self._env.episode.best
        misses = "; ".join(critic.misses(mission, best, best.broken + best.unmet))
        return misses and (critic.why_impossible(mission) or misses)

    def _recover_from_stall(self, step: Step, request: OptionRequest) -> OptionRequest:
        kind = IMPOSSIBLE if critic.why_impossible(self._env.episode.mission) else STALLED
        return self._recover(Failure(step.id, kind, self.missed(), request))

    def _recover(self, failure: Failure) -> OptionRequest:
        if self._journal.elapsed >= self._journal.deadline:
            return failure.request  # the clock has stopped it, as the next call will find
        episode = self._env.episode
        call = max(n for n, entry in enumerate(self.trace, 1) if entry.step == failure.step)
        request, mission = self._recovery.choose(failure, episode, call)
        if mission:
            self.begin(episode.continued(mission))
        self._report_progress()
        return request


def _request(step: Step) -> OptionRequest:
    return OptionRequest(
        step.option, step.inputs, expects=step.contract.expects if step.contract else None
    )
