"""The planner on unseen `soc` designs, from greedy placements, with and without faults."""

import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

import floorplan_env as fe
from floorplan_agents.anneal import AnnealPlacer
from floorplan_agents.task import EVALUATION_SEED
from planner_wrapper import Goal, Option, Outcome, Planner, StopCriteria
from planner_wrapper.execution.env import USUAL_GOAL, greedy_start
from planner_wrapper.execution.result import FAILED, RECOVERED
from planner_wrapper.goals.resolved import ResolvedGoal
from planner_wrapper.options.contract import Call
from planner_wrapper.options.library import library

SECONDS = 10.0  # a run's time limit
SECONDS_PER_WORK = 1e-6  # which gives the flat anneal a budget like the planner's
LONG_ANNEALS = (1_000_000, 10_000_000)  # moves; the second only if the first falls short
FAULTS = ("crash", "hang", "overlap")
FAULT_RATE = 0.3
# Work, and the slack to reach: the usual goal, and one near the best that is known.
BUDGETS = ((100_000, -50), (400_000, 10))
IMPOSSIBLE = Goal("Optimize timing", {"area_budget_pct": 5.0}, {"timing_slack_ps": 120})


class PlannerCase(NamedTuple):
    seed: int
    start: fe.Placement
    resolved: ResolvedGoal


class TrialResult(NamedTuple):
    """How one run ended. Its placement is measured again, whatever the run reported."""

    met: bool
    broken: bool  # whether it breaks a hard constraint
    slack_ps: float
    seconds: float
    status: str = ""
    overhead: float = 0.0  # seconds outside the tools
    faults: int = 0


def _evaluated(case: PlannerCase, placement: fe.Placement | None, seconds: float) -> TrialResult:
    evaluated = case.resolved.evaluate(placement or case.start)
    slack = evaluated.metrics["timing_slack_ps"]
    return TrialResult(evaluated.met, bool(evaluated.broken), slack, seconds)


def flat_anneal(
    case: PlannerCase, moves: int | None = None, seconds: float | None = None
) -> TrialResult:
    """One anneal of all macros for timing, with the goal's area as its budget."""
    intent = fe.Intent(goals=fe.Goals(area=case.resolved.limit("area")))
    design = fe.load_design(case.start.design, intent=intent)
    began = time.perf_counter()
    placement = AnnealPlacer(moves=moves).place(
        design, objective="timing", seconds=seconds, seed=case.seed, start=case.start
    )
    return _evaluated(case, placement, time.perf_counter() - began)


def reachable(count: int) -> Iterator[PlannerCase]:
    """The first designs whose goal a long anneal meets."""
    seed = EVALUATION_SEED
    found = 0
    while found < count:
        start = greedy_start(fe.load_design(f"soc:{seed}"), None)
        case = PlannerCase(
            seed, start, ResolvedGoal.of(start, USUAL_GOAL.objectives, USUAL_GOAL.bounds)
        )
        if any(flat_anneal(case, moves).met for moves in LONG_ANNEALS):
            found += 1
            yield case
        seed += 1


def faulty(option: Option, seed: int) -> Option:
    """The option, made to crash, hang or place illegally in `FAULT_RATE` of its calls."""

    def run(call: Call) -> Outcome:
        draw = np.random.default_rng([seed, call.seed]).random() / FAULT_RATE
        fault = FAULTS[int(draw * len(FAULTS))] if draw < 1 else None
        if fault == "crash":
            raise RuntimeError("an injected crash")
        if fault == "hang":
            call.cancelled.wait()
        outcome = option.run(call)
        if fault == "overlap":
            placement = call.situation.placement
            heaped = {name: replace(at, x=0, y=0) for name, at in placement.macros.items()}
            return replace(outcome, placement=replace(placement, macros=heaped))
        return outcome

    return replace(option, run=run)


def planned(
    case: PlannerCase,
    planner: Planner,
    hard: str = f"runtime_sec <= {SECONDS}",
    goal: Goal = USUAL_GOAL,
) -> TrialResult:
    """Run the planner. A run that ends `failed` has not met its goal, whatever it leaves."""
    start = replace(case.start, design=replace(case.start.design))  # with nothing cached
    began = time.perf_counter()
    plan = planner.plan(goal, stop=StopCriteria(hard=[hard]))
    result = planner.execute(plan, start, seed=case.seed)
    seconds = time.perf_counter() - began
    faults = sum(entry.result not in ("ok", "skipped") for entry in result.execution_trace)
    judged = _evaluated(_with_goal(case, goal), result.placement, seconds)
    return judged._replace(
        met=judged.met and result.status != FAILED,
        status=result.status,
        overhead=seconds - result.tool_sec,
        faults=faults,
    )


def _with_goal(case: PlannerCase, goal: Goal) -> PlannerCase:
    return case._replace(resolved=ResolvedGoal.of(case.start, goal.objectives, goal.bounds))


def at_budget(case: PlannerCase, policy: str, work: int, slack_ps: float) -> TrialResult:
    """Try to reach a slack within so much work, by a policy of the planner or a flat anneal."""
    goal = Goal(USUAL_GOAL.target, USUAL_GOAL.constraints, {"timing_slack_ps": slack_ps})
    if policy == "flat anneal":
        return flat_anneal(_with_goal(case, goal), seconds=work * SECONDS_PER_WORK)
    return planned(case, Planner(policy=policy), f"work <= {work}", goal)


def _trials(case: PlannerCase, with_faults: bool) -> Iterator[tuple[str, TrialResult]]:
    yield "plan", planned(case, Planner())
    yield "plan, recovery off", planned(case, Planner(recovery=False))
    if with_faults:
        option = faulty(library()["refine-critical"], case.seed)
        yield "faulty tool", planned(case, Planner([option]))
        yield "faulty tool, recovery off", planned(case, Planner([option], recovery=False))
    for work, slack in BUDGETS:
        for policy in ("learned", "plan", "random", "flat anneal"):
            yield f"{slack:+} ps in {work:,}: {policy}", at_budget(case, policy, work, slack)


def summary(trials: Sequence[TrialResult]) -> dict[str, float]:
    seconds = [one.seconds for one in trials]
    return {
        "runs": len(trials),
        "met": sum(one.met and one.seconds <= SECONDS for one in trials),
        "broken": sum(one.broken for one in trials),
        "recovered": sum(one.status == RECOVERED for one in trials),
        "failed": sum(one.status == FAILED for one in trials),
        "faults": sum(one.faults for one in trials),
        "mean_slack_ps": statistics.fmean(one.slack_ps for one in trials),
        "median_seconds": statistics.median(seconds),
        "most_seconds": max(seconds),
        "overhead_ms": 1e3 * statistics.fmean(one.overhead for one in trials),
        "overhead": sum(one.overhead for one in trials) / sum(seconds),
    }


def measure(
    designs: int, with_faults: bool, progress: Callable[[float], None]
) -> dict[str, object]:
    """Run every trial on so many designs, and summarise each kind of trial."""
    results: dict[str, list[TrialResult]] = {}
    planning_seconds = []
    for done, case in enumerate(reachable(designs)):
        if not done:  # loading is not timed
            at_budget(case, "learned", *BUDGETS[0])
            results["impossible goal"] = []
        began = time.perf_counter()
        Planner().plan(Goal(f"Optimize critical-path timing, no more than {done}% area increase"))
        planning_seconds.append(time.perf_counter() - began)
        for name, trial in _trials(case, with_faults):
            results.setdefault(name, []).append(trial)
        if done % 10 == 0:
            results["impossible goal"].append(planned(case, Planner(), goal=IMPOSSIBLE))
        progress((done + 1) / designs)
    return {
        "designs": designs,
        "unreachable": case.seed - EVALUATION_SEED + 1 - designs,
        "most_planning_ms": 1e3 * max(planning_seconds),
        "results": {name: summary(trials) for name, trials in results.items()},
    }
