"""The planner's policies against flat annealing and each other, and with a faulty tool."""

import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import floorplan_env as fe
from floorplan_agents.anneal import AnnealPlacer
from floorplan_agents.protocols import Progress
from floorplan_agents.task import EVALUATION_SEED
from floorplan_bench.leaderboard.planner_agent import PlanningPlacer
from floorplan_bench.leaderboard.result import graded_entry
from floorplan_bench.leaderboard.suites import Case, suite_named
from floorplan_bench.report.figures import interval
from floorplan_env.model.geometry import Flags
from planner_wrapper import Goal, Option, Outcome, Planner, PlanResult, StopCriteria, load_policy
from planner_wrapper.execution.attempts import CUT_OFF
from planner_wrapper.execution.result import FAILED, RECOVERED
from planner_wrapper.execution.starts import USUAL_GOAL, greedy_start
from planner_wrapper.goals.resolved import ResolvedGoal
from planner_wrapper.learned.networks import HierarchicalPolicy, PartPolicy
from planner_wrapper.options.contract import Call
from planner_wrapper.options.library import library
from planner_wrapper.training.problems import draw_problem

LARGE = 400  # macros
LARGE_SECONDS = 3.0
# No placement is known to reach this slack, so every run takes its whole time.
LARGE_GOAL = Goal(USUAL_GOAL.target, USUAL_GOAL.constraints, {"timing_slack_ps": 30})
FAULTY_SECONDS = 30.0
FAULTY = {"refine-critical": "soc:{}", "refine-part": "soc:{}:200"}  # options, and their designs
FAULTY_GOALS = {"refine-critical": -50, "refine-part": -5}  # slacks to reach
FAULTS = ("crash", "hang", "overlap")
FAULT_RATE = 0.3
LEARNED = "learned"

Trial = tuple[str, Callable[[], "TrialResult"]]


class PlannerCase(NamedTuple):
    seed: int
    start: fe.Placement
    goal: Goal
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


def case_of(source: str, seed: int, goal: Goal) -> PlannerCase:
    start = greedy_start(fe.load_design(source.format(seed)), None)
    return PlannerCase(seed, start, goal, ResolvedGoal.of(start, goal.objectives, goal.bounds))


def flat_anneal(case: PlannerCase, seconds: float, from_start: bool) -> TrialResult:
    """One anneal of all macros for timing, with the goal's area as its budget."""
    intent = fe.Intent(goals=fe.Goals(area=case.resolved.limit("area")))
    design = fe.load_design(case.start.design, intent=intent)
    start = case.start if from_start else None
    began = time.perf_counter()
    placement = AnnealPlacer().place(
        design, objective="timing", seconds=seconds, seed=case.seed, start=start
    )
    return _evaluated(case, placement, time.perf_counter() - began)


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


def planned(case: PlannerCase, planner: Planner, hard: str) -> TrialResult:
    """Run the planner. A run that ends `failed` has not met its goal, whatever it leaves."""
    start = replace(case.start, design=replace(case.start.design))  # with nothing cached
    began = time.perf_counter()
    plan = planner.plan(case.goal, stop=StopCriteria(hard=[hard]))
    result = planner.execute(plan, start, seed=case.seed)
    return _with_run(_evaluated(case, result.placement, time.perf_counter() - began), result)


def _with_run(judged: TrialResult, result: PlanResult) -> TrialResult:
    return judged._replace(
        met=judged.met and result.status != FAILED,
        status=result.status,
        overhead=judged.seconds - result.tool_sec,
        faults=sum(
            entry.result not in ("ok", "skipped", CUT_OFF) for entry in result.execution_trace
        ),
    )


def on_suite(case: Case, planner: Planner, seconds: float, seed: int) -> TrialResult:
    """A case of `planning`, from an empty die. Its only hard constraint is legality."""
    plan = PlanningPlacer(planner, limits=case.problem.limits).plan(seconds)
    design = fe.load_design(case.problem.name, intent=case.problem.intent)  # with nothing cached
    began = time.perf_counter()
    result = planner.execute(plan, design, seed=seed)
    seconds = time.perf_counter() - began
    placement = result.placement or fe.Placement(design, {})
    entry = graded_entry(case, suite_named("planning"), placement)
    judged = TrialResult(bool(entry.met), not entry.legal, entry.slack_ps or 0.0, seconds)
    return _with_run(judged, result)


def planners() -> dict[str, Planner]:
    learned = load_policy()
    assert isinstance(learned, HierarchicalPolicy)
    return {
        LEARNED: Planner(policy=learned),
        "a random inner policy": Planner(policy=HierarchicalPolicy(learned.layers, PartPolicy())),
        "the script": Planner(policy="plan"),
    }


def _large_trials(seed: int) -> Iterator[Trial]:
    case = case_of(f"soc:{{}}:{LARGE}", seed, LARGE_GOAL)
    hard = f"runtime_sec <= {LARGE_SECONDS}"
    for name, planner in (planners() | {"learned, 2 threads": Planner(threads=2)}).items():
        yield f"{LARGE} macros: {name}", partial(planned, case, planner, hard)
    for name, from_start in (("flat annealing", True), ("the same, from an empty die", False)):
        yield f"{LARGE} macros: {name}", partial(flat_anneal, case, LARGE_SECONDS, from_start)


def _faulty_trials(seed: int) -> Iterator[Trial]:
    hard = f"runtime_sec <= {FAULTY_SECONDS}"
    for name, source in FAULTY.items():
        quality = {"timing_slack_ps": FAULTY_GOALS[name]}
        case = case_of(source, seed, Goal(USUAL_GOAL.target, USUAL_GOAL.constraints, quality))
        option = faulty(library()[name], seed)
        for label, planner in (
            ("sound", Planner()),
            ("faulty", Planner([option])),
            ("faulty, no recovery", Planner([option], recovery=False)),
        ):
            yield f"{name}: {label}", partial(planned, case, planner, hard)


def _suite_trials(seed: int) -> Iterator[Trial]:
    suite = suite_named("planning")
    for case in suite.cases.values():
        for name, planner in planners().items():
            yield f"suite: {name}", partial(on_suite, case, planner, suite.seconds, seed)


def _drawn_trials(number: int) -> Iterator[Trial]:
    """A goal with a threshold and a budget of work, drawn as in training but from other seeds."""
    random = np.random.default_rng((EVALUATION_SEED, number))
    problem = next(one for one in iter(partial(draw_problem, random), None) if one.goal.quality)
    start, goal, work, _ = problem
    case = PlannerCase(number, start, goal, ResolvedGoal.of(start, goal.objectives, goal.bounds))
    for name, planner in planners().items():
        yield f"drawn: {name}", partial(planned, case, planner, f"work <= {work}")


def summary(trials: Sequence[TrialResult]) -> dict[str, float]:
    seconds = [one.seconds for one in trials]
    return {
        "runs": len(trials),
        "met": sum(one.met for one in trials),
        "broken": sum(one.broken for one in trials),
        "recovered": sum(one.status == RECOVERED for one in trials),
        "failed": sum(one.status == FAILED for one in trials),
        "faults": sum(one.faults for one in trials),
        "mean_slack_ps": statistics.fmean(one.slack_ps for one in trials),
        "median_slack_ps": statistics.median(one.slack_ps for one in trials),
        "median_seconds": statistics.median(seconds),
        "most_seconds": max(seconds),
        "overhead_ms": 1e3 * statistics.fmean(one.overhead for one in trials),
        "overhead": sum(one.overhead for one in trials) / sum(seconds),
    }


def lead(met: Flags, other: Flags) -> tuple[float, float, float]:
    """In points, with its 95% interval. Both are (seeds, cases), and the cases are resampled."""
    leads = 100 * (np.mean(met, axis=0) - np.mean(other, axis=0))
    mean = float(leads.mean())
    low, high = interval([leads], weights=[1.0] * len(leads)) or (mean, mean)
    return mean, low, high


def measure(
    designs: int, with_faults: bool, seeds: int, drawn: int, progress: Progress
) -> dict[str, Any]:
    """Run so many designs, the suite with so many seeds, and so many drawn goals."""
    unseen = range(EVALUATION_SEED, EVALUATION_SEED + designs)
    groups = [_large_trials(seed) for seed in unseen]
    groups += [_faulty_trials(seed) for seed in unseen if with_faults]
    groups += [_suite_trials(seed) for seed in range(seeds)]
    groups += [_drawn_trials(number) for number in range(drawn)]
    for _, trial in _large_trials(0):  # loading is not timed
        trial()
    results: dict[str, list[TrialResult]] = defaultdict(list)
    for done, group in enumerate(groups):
        for name, trial in group:
            results[name].append(trial())
            progress(done / len(groups), name)

    leads: dict[str, tuple[float, float, float]] = {}
    for kind, repeats in (("suite", seeds), ("drawn", min(drawn, 1))):
        met = {
            name: np.reshape([one.met for one in results[f"{kind}: {name}"]], (repeats, -1))
            for name in (planners() if repeats else ())
        }
        leads |= {f"{kind}: {k}": lead(met[LEARNED], own) for k, own in met.items() if k != LEARNED}
    summaries = {name: summary(trials) for name, trials in results.items()}
    return {"designs": designs, "results": summaries, "leads": leads}
