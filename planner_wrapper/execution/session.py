"""A whole run: its start, its trace file, its episodes and its result."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import floorplan_env as fe
from floorplan_agents import Policy
from floorplan_agents.protocols import Observation
from floorplan_env.errors import InputError
from floorplan_env.loading import completed
from floorplan_env.model.binding import bound
from floorplan_env.model.placement import is_whole
from planner_wrapper.execution import critic
from planner_wrapper.execution.env import OptionsEnv
from planner_wrapper.execution.episode import Episode
from planner_wrapper.execution.halts import Halt, Spent
from planner_wrapper.execution.journal import Journal, Line, placement_of, read_lines, rows_of
from planner_wrapper.execution.recovery import RELAX, Recovery
from planner_wrapper.execution.requirements import (
    unknowns,
    with_missed_constraints,
)
from planner_wrapper.execution.result import COMPLETED, FAILED, RECOVERED, RUNNING, PlanResult
from planner_wrapper.execution.run import Run
from planner_wrapper.goals.metrics import estimated_metrics, goal_metrics
from planner_wrapper.goals.mission import LEGALITY, Mission
from planner_wrapper.goals.thresholds import caveats
from planner_wrapper.intent.view import IntentView
from planner_wrapper.options.contract import Option
from planner_wrapper.options.library import allowed_tools
from planner_wrapper.options.read_back import is_from_def, read_back
from planner_wrapper.plans.plan import TypedPlan


@dataclass(frozen=True)
class Manner:
    """How to execute a plan."""

    options: Iterable[Option]
    policy: Policy | None
    isolate_policy: bool  # whether it runs in a child process, as a user's must
    recovery: bool
    seed: int
    progress: Callable[[PlanResult], None] | None
    macros_only: bool  # whether the result goes to a file that holds no clusters


class Session:
    def __init__(
        self,
        plan: TypedPlan,
        start: fe.Placement,
        store: IntentView | None,
        manner: Manner,
        trace: Path | None,
        resume: bool,
    ) -> None:
        """`start` may be partial. On resuming, the trace's own start and intent count."""
        kept = read_lines(trace) if trace and resume else []
        if kept:
            start = _resumed_start(kept[0], start.design, store, trace)
        design = start.design
        header = {
            "plan": trace and plan.to_dict(),
            "design": trace and design.hash,
            "intent": design.intent and design.intent.hash,
            "seed": manner.seed,
            "recovery": manner.recovery,
        }
        for key in header if kept else ():
            if _compared(key, kept[0].get(key)) != _compared(key, header[key]):
                raise InputError(f"{trace}: is of a run with another {key}; give the same one")
        self._plan, self._start, self._manner = plan, start, manner
        self._last = kept[-1] if kept else {}
        if not is_whole(start) and "placement" not in allowed_tools(plan.tools):
            raise InputError(
                "the design is not placed; give a placement, or allow the placement tool"
            )
        self._env = OptionsEnv(
            design, None, plan.goal, manner.options, plan.tools, None, max_calls=10**9
        )
        self._journal = Journal(trace, header | {"start": rows_of(start)}, kept)
        self._recovery = Recovery(manner.recovery, self._env.tools, store, self._journal)
        policy = self._ask_policy if manner.policy else None
        self._run = Run(self._env, plan.stop, self._journal, self._recovery, policy, self._tell)
        self._mission: Mission | None = None  # the original one

    def execute(self) -> PlanResult:
        try:
            self._journal.unclocked(lambda: goal_metrics(self._start))  # which may compile
            if not is_whole(self._start):
                self._place()
            self._start = completed(self._start)
            goal = self._plan.goal
            mission = Mission.of(self._start, goal.objectives, goal.bounds + self._plan.stop.bounds)
            first = self._start
            if self._manner.macros_only:
                first = self._journal.unclocked(lambda: read_back(self._start))
            self._mission = with_missed_constraints(mission, first)
            self._begin(self._mission, first)
            self._run.follow(self._plan.steps)
        except Halt as halt:
            return self._result(halt)
        finally:
            self._env.close()
        return self._result(None)

    @property
    def repeated(self) -> Line | None:
        """The trace's last line, if the run had ended there and resuming it has added nothing."""
        return self._last if self._last.get("kind") == "end" and not self._journal.grew else None

    def close(self, result: PlanResult) -> None:
        if self._journal.path:
            summary = replace(result, execution_trace=()).summary()
            del summary["execution_trace"]
            self._journal.write({"kind": "end", **summary})

    def _begin(self, mission: Mission, first: fe.Placement) -> None:
        env = self._env
        episode = Episode(
            mission,
            mission.standing(first),
            env.options,
            self._manner.seed,
            env.runner,
            macros_only=self._manner.macros_only or is_from_def(mission.design),
            attempt_all=partial(self._journal.attempt_all, env.runner),
        )
        self._run.begin(episode)

    def _place(self) -> None:
        start = self._start
        self._begin(Mission(start.design, ("legality",), (LEGALITY,), goal_metrics(start)), start)
        try:
            self._run.place()
        except Spent:
            if not is_whole(self._env.placement):  # else the call was cut off, and gave its best
                raise
        self._start = self._env.placement

    def _ask_policy(self, observation: Observation) -> Any:
        policy = self._manner.policy
        assert policy is not None
        if self._manner.isolate_policy:
            return self._env.runner.act(policy, self._env.design, observation)
        return policy.act(observation)

    def _tell(self) -> None:
        if self._manner.progress:
            self._manner.progress(replace(self._result(None), status=RUNNING, reason=""))

    def _notes(self) -> tuple[str, ...]:
        if self._mission is None:
            return ()
        bounds = self._plan.goal.bounds + self._plan.stop.bounds
        found = caveats(self._mission.design, bounds, self._mission.baseline)
        return tuple(f"{name}: {why}" for name, why in found.items())

    def _result(self, halt: Halt | None) -> PlanResult:
        best, original, run = self._env.episode.best, self._mission, self._run
        applied = [entry for entry in self._recovery.log if entry.outcome == "applied"]
        relaxed = tuple(entry.description for entry in applied if entry.strategy == RELAX)
        judged = original.standing(best.placement) if original and relaxed else best
        intent = best.placement.design.intent
        verdict = fe.verify(best.placement) if intent and original else None
        unchecked = unknowns(verdict) if verdict else ()
        untried = run.untried(original) if original else []
        met = original is not None and best.met and not untried
        met = met and (verdict is None or verdict.constraints_met)
        succeeded = met and (halt is None or (isinstance(halt, Spent) and bool(run.trace)))

        reasons = [str(halt or "")]
        if halt is None or isinstance(halt, Spent):
            reasons.append(run.missed())
        reasons += [why for why in self._env.runner.unresponsive.values() if why != str(halt)]
        reasons += [f"no step has worked on the {name}" for name in untried]
        if verdict and best.met:
            reasons += [
                f"the intent's {check.kind} for {check.name} is missed"
                for check in verdict.checks
                if check.status == "missed"
            ]
        if unchecked:
            more = f"; and {len(unchecked) - 1:,} more" if unchecked[1:] else ""
            reasons.append(f"the intent could not be checked: {unchecked[0]}{more}")
        if succeeded:
            only = "the relaxed goal is met, and the original one is not"
            reasons.insert(0, "the goal is met" if judged.met else only)
        missed = judged.broken + judged.unmet
        return PlanResult(
            status=(RECOVERED if applied else COMPLETED) if succeeded else FAILED,
            reason="; ".join(filter(None, reasons)),
            goal_met=met and judged.met,
            placement=best.placement if original and not best.broken else None,
            start=self._start if original else None,
            baseline=dict(original.baseline) if original else {},
            metrics=dict(judged.metrics),
            missed=critic.misses(original or self._env.episode.mission, judged, missed),
            relaxed=relaxed,
            intent=intent.hash if intent else None,
            runtime_sec=self._journal.now(),
            tool_sec=run.tool_sec,
            work=run.work,
            execution_trace=tuple(run.trace),
            recovery_log=tuple(self._recovery.log),
            plan=self._plan,
            notes=self._notes(),
            trace_path=self._journal.path,
            intent_status=verdict.status if verdict else None,
            unchecked=unchecked,
            estimated=estimated_metrics(best.placement.design),
        )


def _compared(key: str, value: Any) -> Any:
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
    if store:
        version = header.get("intent")
        design = bound(design, store.intent(version) if version else None)
    if header.get("design") != design.hash:
        raise InputError(f"{trace}: is of a run with another design or intent; give the same one")
    try:
        return placement_of(header["start"], design)
    except (KeyError, TypeError, ValueError, AttributeError):
        raise InputError(f"{trace}: its first line is damaged; start a new run") from None
