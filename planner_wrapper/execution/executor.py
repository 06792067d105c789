"""Executes a plan's steps as a scripted policy in the options environment."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

from floorplan_agents.protocols import Observation
from floorplan_env import Design
from floorplan_env.errors import InputError
from floorplan_env.measures import usual_objective
from planner_wrapper.execution import critic
from planner_wrapper.execution.attempts import CUT_OFF
from planner_wrapper.execution.env import OptionsEnv
from planner_wrapper.execution.episode import OptionRequest, OptionsEpisode, ReviewedCall
from planner_wrapper.execution.journal import Journal
from planner_wrapper.execution.recovery import IMPOSSIBLE, STALLED, Failure, Recovery
from planner_wrapper.execution.result import BudgetSpent, RunStopped, TraceEntry
from planner_wrapper.execution.tool_runner import GRACE_SEC
from planner_wrapper.goals.conditions import Condition
from planner_wrapper.goals.goal import stated_objectives
from planner_wrapper.goals.metrics import estimated_metrics
from planner_wrapper.goals.resolved import EvaluatedPlacement, ResolvedGoal
from planner_wrapper.goals.stops import StopCriteria
from planner_wrapper.options.contract import VERIFY
from planner_wrapper.options.costs import WORK_OF_A_SECOND
from planner_wrapper.options.hierarchical import (
    COARSE_TO_FINE,
    HIERARCHICAL_NAMES,
    REFINE_PART,
    is_draftable,
)
from planner_wrapper.options.library import BUILT_IN
from planner_wrapper.options.moving import movable
from planner_wrapper.options.placing import (
    FIRST_PLACEMENT_SHARE,
    PLACE,
    placing_share,
    served_by_placing,
)
from planner_wrapper.plans.drafting import USUAL_OPTIONS
from planner_wrapper.plans.plan import Step

RESERVE = 0.02  # the share of the time limit that is kept for reporting
RESERVE_SEC = 0.02  # and so many seconds more
GRACE_SHARE = 0.15  # of the time at most, in which calls that are cut off give their best so far
WORK_PER_SECOND = 300_000  # the most that a call is given for each second that is left
POLICY_PATIENCE = 3  # a policy's calls are smaller than a plan's rounds
PART_PATIENCE = 5  # and those that work on parts are smaller still
NEARER = 0.02  # the share of a shortfall by which such a call must reduce it, not to be idle
MOST_FITTING_CALLS = 8  # that bring a first draft within the intent's budgets
LARGE = 80  # movable macros, from which a design is better refined in parts

_REFINING = {option for subject, option in USUAL_OPTIONS.items() if subject != "legality"}


class Chooser(NamedTuple):
    """A policy of the options environment, which chooses the options of repeating steps.

    If it is `for_large`, the plan runs as written on small designs, and so do steps that have
    inputs or a user's option.
    """

    act: Callable[[Observation], Any]
    for_large: bool
    is_recorded: bool  # whether a resumed run takes its choices from the trace


class PlanExecutor:
    """Calls a plan's steps in the options environment until a stop, recovering from failures.

    Its methods raise `RunStopped` at a hard stop.
    """

    def __init__(
        self,
        env: OptionsEnv,
        stop: StopCriteria,
        journal: Journal,
        recovery: Recovery,
        chooser: Chooser | None,
        report_progress: Callable[[], None],
    ) -> None:
        self._env = env
        self._stop = stop
        self._journal = journal
        self._recovery = recovery
        self._chooser = chooser
        self._report_progress = report_progress
        self._episodes = 0
        self.trace: list[TraceEntry] = []
        self.calls = 0
        self.work = 0
        self.tool_sec = 0.0
        self._stated = stated_objectives(env.goal)
        self._served: set[str] = set()  # the objectives that some call has worked on
        self._placed_for: frozenset[str] = frozenset()  # those that the first placement worked on
        env.runner.grace_sec = min(GRACE_SEC, GRACE_SHARE * stop.runtime_sec)
        env.runner.seconds_left = journal.seconds_left
        journal.deadline = stop.runtime_sec * (1 - RESERVE) - RESERVE_SEC - env.runner.grace_sec

    @property
    def _episode(self) -> OptionsEpisode:
        return self._env.episode

    def begin(self, episode: OptionsEpisode) -> None:
        """Start an episode, with the work that the run has left."""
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
        effort = min(1.0, most / max(1, self._episode.work_of(request)))
        self._run_stage([step], {step.id: replace(request, effort=effort)})

    def would_draft(self, design: Design, steps: Sequence[Step]) -> bool:
        """Whether a first placement for these steps is better drafted than annealed."""
        env = self._env
        is_left = env.has_candidates and any(map(self._may_be_chosen, steps))
        is_timed = "timing" in env.goal.objectives and usual_objective(design) == "timing"
        is_built_in = all(env.options[one.name] is one for one in (PLACE, COARSE_TO_FINE))
        return is_left and is_timed and is_built_in and is_large(design) and is_draftable(design)

    def draft(self, budgets: Collection[str]) -> None:
        """Make the first placement by `coarse-to-fine`, as the policy would call that.

        While it misses any of these soft bounds, further calls refine it. The option itself mends
        only hard ones, as its work must stay near its budget.
        """
        step = Step(PLACE.name, COARSE_TO_FINE.name)
        self._run_stage([step], {step.id: self._chosen(_request(step), only=step.option)})
        for _ in range(MOST_FITTING_CALLS):
            if set(budgets) & set(self._episode.best.missed):
                self._run_stage([Step(PLACE.name, REFINE_PART.name)])
        self._served.clear()
        self._placed_for = served_by_placing(self._env.design)

    def _may_be_chosen(self, step: Step) -> bool:
        if not (self._chooser and step.repeat):
            return False
        is_usual = step.option in _REFINING and self._env.options[step.option] in BUILT_IN
        return not self._chooser.for_large or (is_usual and not step.inputs)

    def _is_chosen(self, step: Step) -> bool:
        """Whether the policy chooses this step's options."""
        is_for_large = self._chooser and self._chooser.for_large
        return self._may_be_chosen(step) and (not is_for_large or self._suits_parts)

    @cached_property
    def _suits_parts(self) -> bool:
        situation = self._episode.situation
        return REFINE_PART.starts(situation) and (
            is_large(situation.design) or bool(situation.arrays)
        )

    def follow(self, steps: Sequence[Step]) -> None:
        """Run the steps in order of dependency, side by side where they are independent.

        If the goal is then still missed, the last step that moves macros goes to recovery.
        """
        legalises = "legalise" in {step.option for step in steps} or not self._can_place
        if self._episode.now.metrics["violations"] and not legalises:
            self._run_stage([Step("legalise", "legalise")])

        done: set[str] = set()
        taken: list[Step] = []
        while ready := [s for s in steps if s.id not in done and done >= set(s.depends_on)]:
            applying = [step for step in ready if self._applies(step)]
            self._run_stage(applying)
            done |= {step.id for step in ready}
            taken += applying
        if not self._episode.best.met:
            if not (movers := [s for s in taken if self._env.options[s.option].improves]):
                raise RunStopped(self.missed())
            last = replace(movers[-1], repeat=True)
            self._run_stage([last], {last.id: self._recover_from_stall(last, _request(last))})
            self._run_stage([step for step in steps if step.option == VERIFY][-1:])

    @property
    def _can_place(self) -> bool:
        return "placement" in self._env.tools

    def untried(self, goal: ResolvedGoal) -> list[str]:
        """The objectives that have no threshold to judge them by, and that no call has served."""
        return sorted(self._open_ended(goal) - self._served - self._placed_for)

    def _open_ended(self, goal: ResolvedGoal) -> frozenset[str]:
        """The objectives to optimise that have no threshold to stop at."""
        return goal.open_ended & self._stated

    def _applies(self, step: Step) -> bool:
        """Whether to run the step. One that is skipped is recorded, with the reason."""
        episode = self._episode
        values = {**episode.facts, **episode.now.metrics}
        if step.when and not Condition.parse(step.when).holds(values):
            why: str | None = f"{step.when} does not hold"
        elif episode.options[step.option].improves and self._needs_no_refining():
            why = "the goal is already met"
        else:
            why = episode.obstacle(step.option)
        if why:
            self._record_step(step, step.option, "skipped", critic.Review(critic.ON_TRACK, (why,)))
        return not why

    def _needs_no_refining(self) -> bool:
        """Whether the start, once placed and legal, leaves nothing to reach or to optimise."""
        episode = self._episode
        refined = bool(self._served - {"legality"})
        return episode.best.met and not (refined or self._open_ended(episode.goal))

    def _run_stage(
        self, steps: Sequence[Step], first: dict[str, OptionRequest] | None = None
    ) -> None:
        """Run these steps in rounds, until each has succeeded or, if it repeats, until a soft stop.

        `first` has requests, by step, that replace the usual ones in the first round.
        """
        usual = {step.id: _request(step) for step in steps}
        overrides = dict(first or {})  # for the next round
        chosen = [step for step in steps if self._is_chosen(step)]
        in_parts = bool(chosen) and self._env.has_candidates
        # A candidate serves the whole goal, so one step stands for all.
        active = [step for step in steps if not (in_parts and step in chosen[1:])]
        idle_rounds = 0
        patience = self._stop.rounds
        if chosen:
            patience *= PART_PATIENCE if in_parts else POLICY_PATIENCE
        while active:
            requests = [
                overrides.get(step.id) or self._next_request(step, usual[step.id])
                for step in active
            ]
            before = self._episode.best
            overrides = self._run_round(active, requests, usual)
            active = [step for step in active if step.repeat or step.id in overrides]
            if overrides or not active:
                continue

            episode = self._episode
            gains = critic.gains(episode.goal, before, episode.best)
            is_done = in_parts and episode.best.met and not self._open_ended(episode.goal)
            if is_done or self._is_settled(gains, requests):
                return
            nearer = episode.best.rank._replace(loss=0.0) < before.rank._replace(loss=0.0)
            closes_in = _shortfall(episode.best) < (1 - NEARER) * _shortfall(before)
            is_idle = self._is_idle(gains, nearer) and not (in_parts and closes_in)
            idle_rounds = idle_rounds + 1 if is_idle else 0
            if idle_rounds >= patience or not any(map(self._can_go_on, active)):
                if episode.best.met:
                    return
                stalled = active[0]
                request = usual[stalled.id]
                if in_parts and stalled in chosen:
                    request = replace(request, option=REFINE_PART.name, inputs={})
                overrides[stalled.id] = self._recover_from_stall(stalled, request)
                idle_rounds = 0
                if in_parts and episode.design.clusters:  # where a call may take seconds
                    patience = self._stop.rounds

    def _run_round(
        self,
        steps: Sequence[Step],
        requests: Sequence[OptionRequest],
        usual: dict[str, OptionRequest],
    ) -> dict[str, OptionRequest]:
        """Call each step once, and return what recovery asks of each step that failed.

        An adjusted request that has worked takes the step's place in `usual`.
        """
        retries = {}
        calls = self._call_options(steps, requests)
        for step, request, reviewed in zip(steps, requests, calls, strict=True):
            if fault := reviewed.review.fault:
                evidence = "; ".join(reviewed.review.evidence)
                retries[step.id] = self._recover(Failure(step.id, fault, evidence, request))
            else:
                self._recovery.succeeded(step.id)
                if request.option == step.option and request.slot is None:
                    usual[step.id] = request
        return retries

    def _can_go_on(self, step: Step) -> bool:
        return self._is_chosen(step) or self._episode.obstacle(step.option) is None

    def _is_idle(self, gains: dict[str, float], nearer: bool) -> bool:
        """Whether a round meets every soft stop or, if there is none, has gained nothing."""
        if self._stop.soft:
            return all(condition.holds(gains) for condition in self._stop.soft)
        return not nearer and self._gain(gains) <= 0

    def _gain(self, gains: dict[str, float]) -> float:
        return math.fsum(gains[f"delta_{name}_pct"] for name in self._episode.goal.objectives)

    def _is_settled(self, gains: dict[str, float], requests: Sequence[OptionRequest]) -> bool:
        """Whether every threshold is met and little is left to gain.

        A policy says so by choosing `verify`.
        """
        goal = self._episode.goal
        best = self._episode.best
        if any(request.option == VERIFY for request in requests):
            return best.met
        return (
            best.met and not self._open_ended(goal) and self._gain(gains) < self._stop.settled_pct
        )

    def _next_request(self, step: Step, usual: OptionRequest) -> OptionRequest:
        """The policy's choice for a repeating step, if it is allowed, or else the usual request."""
        return self._chosen(usual) if self._is_chosen(step) else usual

    def _chosen(self, usual: OptionRequest, only: str | None = None) -> OptionRequest:
        """The policy's request from the best checkpoint, limited to the option `only`."""
        assert self._chooser
        self._episode.roll_back()
        ask = partial(self._choice, self._chooser, only)
        choice = (
            self._journal.recorded_decision("policy", ask) if self._chooser.is_recorded else ask()
        )
        try:
            if not choice["option"]:
                return usual
            return OptionRequest(
                option=self._env.options[choice["option"]].name,
                inputs=dict(choice["inputs"]),
                effort=usual.effort * choice["effort"],
                patience=usual.patience,
                slot=choice["slot"],
            )
        except (KeyError, TypeError, ValueError):
            raise InputError(
                f"{self._journal.path}: a choice is damaged; start a new run"
            ) from None

    def _choice(self, chooser: Chooser, only: str | None) -> dict[str, Any]:
        """Ask the policy, for a line of the trace. A masked action or a roll-back has no option."""
        observation = self._env.observe()
        if only:
            mask = observation["action_mask"]
            mask &= [self._env.request_of(action).option == only for action in range(len(mask))]
            if not mask.any():
                return {"option": None}
        index = self._env.checked(chooser.act(observation))
        if not index or not observation["action_mask"][index]:
            return {"option": None}
        request = self._env.request_of(index)
        return {name: getattr(request, name) for name in ("option", "inputs", "effort", "slot")}

    def _call_options(
        self, steps: Sequence[Step], requests: Sequence[OptionRequest]
    ) -> list[ReviewedCall]:
        """Call the options side by side, with no more work than fits the time that is left."""
        env = self._env
        stop = self._stop
        left = self._journal.deadline - self._journal.elapsed
        if left <= 0:
            raise BudgetSpent(f"the budget of time, {stop.runtime_sec:g} s, is spent")
        if self.calls + len(requests) > stop.tool_calls:
            raise BudgetSpent(f"the budget of {stop.tool_calls:g} tool calls is spent")
        if self.work >= stop.work:
            raise BudgetSpent(f"the budget of {stop.work:,.0f} units of work is spent")
        fitted = []
        for one in requests:
            keeps_time = one.slot is not None or one.option in HIERARCHICAL_NAMES
            most = left * (WORK_OF_A_SECOND if keeps_time else WORK_PER_SECOND)
            share = min(1.0, most / max(1, self._episode.work_of(one)))
            fitted.append(replace(one, effort=share * one.effort))
        self._journal.off_the_clock(lambda: env.prepare(one.option for one in requests))
        env.advance(fitted)
        self.calls += len(requests)
        self.work += sum(reviewed.duration for reviewed in env.reviewed_calls)
        self.tool_sec += max(reviewed.attempt.seconds for reviewed in env.reviewed_calls)
        for step, reviewed in zip(steps, env.reviewed_calls, strict=True):
            fault = reviewed.review.fault
            option = reviewed.job.option
            gave_its_best = fault == CUT_OFF and reviewed.attempt.outcome.placement is not None
            if fault is None or gave_its_best:
                self._served.update(option.improves)
            self._record_step(step, option.name, fault or "ok", reviewed.review, reviewed)
        return env.reviewed_calls

    def _record_step(
        self,
        step: Step,
        option: str,
        result: str,
        review: critic.Review,
        reviewed: ReviewedCall | None = None,
    ) -> None:
        episode = self._episode
        intent = episode.design.intent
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
            estimated=estimated_metrics(episode.design),
        )
        self.trace.append(entry)
        self._journal.note("step", vars(entry))
        self._report_progress()

    def missed(self) -> str:
        """Say which bounds the best checkpoint misses, or why no placement could meet them."""
        goal = self._episode.goal
        best = self._episode.best
        misses = "; ".join(critic.misses(goal, best, best.missed))
        return misses and (critic.why_impossible(goal) or misses)

    def _recover_from_stall(self, step: Step, request: OptionRequest) -> OptionRequest:
        kind = IMPOSSIBLE if critic.why_impossible(self._episode.goal) else STALLED
        return self._recover(Failure(step.id, kind, self.missed(), request))

    def _recover(self, failure: Failure) -> OptionRequest:
        """The request to try after a failure. A relaxed goal also begins a new episode."""
        if self._journal.elapsed >= self._journal.deadline:
            return failure.request  # the clock has stopped it, as the next call will find
        episode = self._episode
        call = max(n for n, entry in enumerate(self.trace, 1) if entry.step == failure.step)
        request, goal = self._recovery.choose(failure, episode, call)
        if goal:
            self.begin(episode.continued(goal))
        self._report_progress()
        return request


def is_large(design: Design) -> bool:
    return len(movable(design)) >= LARGE


def _shortfall(evaluated: EvaluatedPlacement) -> float:
    return evaluated.rank.constraints + evaluated.rank.goals


def _request(step: Step) -> OptionRequest:
    return OptionRequest(
        step.option, step.inputs, expects=step.contract.expects if step.contract else None
    )
