"""A whole run: its start, its trace file, its episodes and its result."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import floorplan_env as fe
from floorplan_agents import Policy
from floorplan_agents.protocols import Observation
from floorplan_agents.repair import legalise
from floorplan_env.errors import InputError
from floorplan_env.limits import SMALLEST
from floorplan_env.loading import completed
from floorplan_env.model.binding import with_intent
from floorplan_env.model.placement import is_whole
from planner_wrapper.execution import critic
from planner_wrapper.execution.env import MAX_CALLS, OptionsEnv
from planner_wrapper.execution.episode import OptionsEpisode
from planner_wrapper.execution.executor import Chooser, PlanExecutor, is_large
from planner_wrapper.execution.journal import (
    Journal,
    Line,
    placement_from_rows,
    placement_to_rows,
    read_lines,
)
from planner_wrapper.execution.recovery import RELAX, Recovery
from planner_wrapper.execution.result import (
    COMPLETED,
    FAILED,
    RECOVERED,
    RUNNING,
    BudgetSpent,
    PlanResult,
    RunStopped,
)
from planner_wrapper.goals.metrics import estimated_metrics, goal_metrics, verdict_of
from planner_wrapper.goals.resolved import (
    LEGALITY,
    ResolvedGoal,
    drafting_goal,
    unwaived_unchecked,
    with_missed_constraints,
)
from planner_wrapper.goals.thresholds import caveats
from planner_wrapper.intent.view import IntentView
from planner_wrapper.options.contract import Option
from planner_wrapper.options.library import allowed_tools
from planner_wrapper.options.moving import load_kernels_for
from planner_wrapper.options.read_back import is_from_def, read_back
from planner_wrapper.plans.plan import TypedPlan

PACKING_SHARE = 0.1  # of the run's time, to mend a packing that left macros over


@dataclass(frozen=True)
class RunSettings:
    """How to execute a plan."""

    options: Iterable[Option]
    policy: Policy
    isolate_policy: bool  # whether it runs in a child process, as a user's must
    for_large: bool  # whether it chooses only on designs that are better refined in parts
    threads: int
    keep_arrays: bool
    recovery: bool
    seed: int
    progress: Callable[[PlanResult], None]
    macros_only: bool  # whether the result goes to a file that holds no clusters


class PlanRun:
    """One execution of a plan: it opens the trace, places if need be, and builds the result."""

    def __init__(
        self,
        plan: TypedPlan,
        start: fe.Placement,
        store: IntentView | None,
        settings: RunSettings,
        trace: Path | None,
        resume: bool,
    ) -> None:
        """Open the trace. `start` may be partial. A resumed run takes its trace's start."""
        kept = read_lines(trace) if trace and resume else []
        if kept:
            start = _resumed_start(kept[0], start.design, store, trace)
        design = start.design
        header: Line = {
            "plan": trace and plan.to_dict(),
            "design": trace and design.hash,
            "intent": design.intent and design.intent.hash,
            "seed": settings.seed,
            "recovery": settings.recovery,
        }
        for key in header if kept else ():
            if _resume_key(key, kept[0].get(key)) != _resume_key(key, header[key]):
                raise InputError(f"{trace}: is of a run with another {key}; give the same one")
        self._plan = plan
        self._bounds = plan.goal.bounds + plan.stop.bounds
        self._start = start
        self._settings = settings
        self._last_line = kept[-1] if kept else {}
        if not is_whole(start) and "placement" not in allowed_tools(plan.tools):
            raise InputError(
                "the design is not placed; give a placement, or allow the placement tool"
            )
        # A trace from before version 3 has no choices, and its plan ran as it was written.
        is_recorded = not kept or bool(kept[0].get("choices"))
        policy: Policy | None = settings.policy
        if settings.for_large and not (is_recorded and _may_suit_parts(design, plan)):
            policy = None
        wishes = getattr(policy, "env_options", {})
        self._env = OptionsEnv(
            design,
            goal=plan.goal,
            options=settings.options,
            tool_capabilities=plan.tools,
            budget=None,
            max_calls=MAX_CALLS,
            candidates=wishes.get("candidates", False),
            inner=wishes.get("inner"),
            threads=settings.threads,
            keep_arrays=settings.keep_arrays,
        )
        header |= {"choices": True, "start": trace and placement_to_rows(start)}
        self._journal = Journal(trace, header, kept)
        self._recovery = Recovery(settings.recovery, self._env.tools, store, self._journal)
        chooser = Chooser(self._ask_policy, settings.for_large, is_recorded) if policy else None
        self._executor = PlanExecutor(
            self._env, plan.stop, self._journal, self._recovery, chooser, self._report_progress
        )
        self._original_goal: ResolvedGoal | None = None  # before any relaxation

    def execute(self) -> PlanResult:
        try:
            self._journal.off_the_clock(lambda: goal_metrics(self._start))  # which may compile
            if not (is_whole(self._start) or self._draft()):
                self._place()
            self._start = completed(self._start)
            goal = ResolvedGoal.of(self._start, self._plan.goal.objectives, self._bounds)
            first = self._start
            if self._settings.macros_only:
                first = self._journal.off_the_clock(lambda: read_back(self._start))
            self._original_goal = with_missed_constraints(goal, first)
            self._begin(self._original_goal, first)
            self._executor.follow(self._plan.steps)
        except RunStopped as stopped:
            return self._result(stopped)
        finally:
            self._env.close()
        return self._result(None)

    @property
    def repeated_end(self) -> Line | None:
        """The trace's last line, if the run had ended there and resuming it has added nothing."""
        had_ended = self._last_line.get("kind") == "end"
        return self._last_line if had_ended and not self._journal.grew else None

    def close(self, result: PlanResult) -> None:
        """Write the result as the trace's last line."""
        if self._journal.path:
            summary = replace(result, execution_trace=()).summary()
            del summary["execution_trace"]
            self._journal.write({"kind": "end", **summary})

    def _begin(self, goal: ResolvedGoal, first: fe.Placement) -> None:
        env = self._env
        episode = OptionsEpisode(
            goal,
            goal.evaluate(first),
            env.options,
            self._settings.seed,
            env.runner,
            macros_only=self._settings.macros_only or is_from_def(goal.design),
            searches=env.searches.renewed(),
            attempt_all=partial(self._journal.attempt_all, env.runner),
        )
        self._executor.begin(episode)

    def _draft(self) -> bool:
        """Place a large design coarse to fine if that suits it, and say whether it is placed.

        The policy needs a legal placement to look at, so the macros are packed at first. Nothing
        counts from that packing, and it is kept only if a budget runs out.
        """
        start = self._start
        executor = self._executor
        if start.macros or not executor.would_draft(start.design, self._plan.steps):
            return False
        self._journal.off_the_clock(partial(load_kernels_for, start.design))
        began = time.perf_counter()
        packed = legalise(start, seconds=SMALLEST)  # with no time to search, it packs on a skyline
        if goal_metrics(packed)["violations"]:
            packed = legalise(packed, seconds=PACKING_SHARE * self._plan.stop.runtime_sec)
        executor.tool_sec += time.perf_counter() - began
        if goal_metrics(packed)["violations"]:
            return False
        goal, budgets = drafting_goal(packed, self._plan.goal.objectives, self._bounds)
        self._begin(goal, packed)
        with suppress(BudgetSpent):  # which the next call will find too
            executor.draft(budgets)
            if self._env.placement is packed:
                return False
        self._start = self._env.placement
        return True

    def _place(self) -> None:
        """Place the missing macros, in an episode that asks only for legality."""
        start = self._start
        self._begin(
            ResolvedGoal(start.design, ("legality",), (LEGALITY,), goal_metrics(start)), start
        )
        try:
            self._executor.place()
        except BudgetSpent:
            if not is_whole(self._env.placement):  # else the call was cut off, and gave its best
                raise
        self._start = self._env.placement

    def _ask_policy(self, observation: Observation) -> Any:
        policy = self._settings.policy
        if self._settings.isolate_policy:
            return self._env.runner.act(policy, self._env.design, observation)
        return policy.act(observation)

    def _report_progress(self) -> None:
        self._settings.progress(replace(self._result(None), status=RUNNING, reason=""))

    def _notes(self) -> tuple[str, ...]:
        if self._original_goal is None:
            return ()
        found = caveats(self._original_goal.design, self._bounds, self._original_goal.baseline)
        return tuple(f"{name}: {why}" for name, why in found.items())

    def _reasons(
        self, stopped: RunStopped | None, untried: list[str], verdict: fe.Verdict | None
    ) -> list[str]:
        """All that kept the run from its goal. Some of the strings may be empty."""
        reasons = [str(stopped or "")]
        if stopped is None or isinstance(stopped, BudgetSpent):
            reasons.append(self._executor.missed())
        reasons += [why for why in self._env.runner.unresponsive.values() if why != str(stopped)]
        reasons += [f"no step has worked on the {name}" for name in untried]
        if verdict and self._env.episode.best.met:
            reasons += [
                f"the intent's {check.kind} for {check.name} is missed"
                for check in verdict.checks
                if check.status == "missed"
            ]
        if verdict and (unchecked := unwaived_unchecked(verdict)):
            more = f"; and {len(unchecked) - 1:,} more" if unchecked[1:] else ""
            reasons.append(f"the intent could not be checked: {unchecked[0]}{more}")
        return reasons

    def _result(self, stopped: RunStopped | None) -> PlanResult:
        """The result so far. `stopped` is what ended the run early, if anything did."""
        best = self._env.episode.best
        original = self._original_goal
        executor = self._executor
        applied = [entry for entry in self._recovery.log if entry.outcome == "applied"]
        relaxed = tuple(entry.description for entry in applied if entry.strategy == RELAX)
        judged = original.evaluate(best.placement) if original and relaxed else best
        intent = best.placement.design.intent
        verdict = verdict_of(best.placement) if intent and original else None
        unchecked = unwaived_unchecked(verdict) if verdict else ()
        untried = executor.untried(original) if original else []
        met = original is not None and best.met and not untried
        met = met and (verdict is None or verdict.constraints_met)
        succeeded = met and (
            stopped is None or (isinstance(stopped, BudgetSpent) and bool(executor.trace))
        )

        reasons = self._reasons(stopped, untried, verdict)
        if succeeded:
            only = "the relaxed goal is met, and the original one is not"
            reasons.insert(0, "the goal is met" if judged.met else only)
        return PlanResult(
            status=(RECOVERED if applied else COMPLETED) if succeeded else FAILED,
            reason="; ".join(filter(None, reasons)),
            goal_met=met and judged.met,
            placement=best.placement if original and not best.broken else None,
            start=self._start if original else None,
            baseline=dict(original.baseline) if original else {},
            metrics=dict(judged.metrics),
            missed=critic.misses(original or self._env.episode.goal, judged, judged.missed),
            relaxed=relaxed,
            intent=intent.hash if intent else None,
            runtime_sec=self._journal.now(),
            tool_sec=executor.tool_sec,
            work=executor.work,
            execution_trace=tuple(executor.trace),
            recovery_log=tuple(self._recovery.log),
            plan=self._plan,
            notes=self._notes(),
            trace_path=self._journal.path,
            intent_status=verdict.status if verdict else None,
            unchecked=unchecked,
            estimated=estimated_metrics(best.placement.design),
        )


def _may_suit_parts(design: fe.Design, plan: TypedPlan) -> bool:
    """Whether the plan refines a design that is large, or that may have arrays."""
    return any(step.repeat for step in plan.steps) and (is_large(design) or bool(design.clusters))


def _resume_key(key: str, value: Any) -> Any:
    """What a resumed run must share with a field of its trace's first line.

    A plan's contracts list its options' inputs and outputs, to which a release may add. Only what
    they expect affects the run, and the plan's critic has that.
    """
    if key != "plan" or not isinstance(value, dict):
        return value
    plan = TypedPlan.from_dict(value)
    return plan.critic, replace(plan, steps=tuple(replace(s, contract=None) for s in plan.steps))


def _resumed_start(
    header: Line, design: fe.Design, store: IntentView | None, trace: Path | None
) -> fe.Placement:
    """The starting placement in a trace's first line, under the intent that the run began with."""
    if store:
        version = header.get("intent")
        design = with_intent(design, store.intent(version) if version else None)
    if header.get("design") != design.hash:
        raise InputError(f"{trace}: is of a run with another design or intent; give the same one")
    try:
        return placement_from_rows(header["start"], design)
    except (KeyError, TypeError, ValueError, AttributeError):
        raise InputError(f"{trace}: its first line is damaged; start a new run") from None
