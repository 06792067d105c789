"""An agent's results over consecutive seeds. The grader gives every one of them."""

import math
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, Unpack, overload

from floorplan_agents.baselines import GreedyPolicy
from floorplan_agents.catalogue import load_agent
from floorplan_agents.objectives import objective_for
from floorplan_agents.placing import place
from floorplan_agents.protocols import Agent, Placer
from floorplan_agents.rollout import as_placer
from floorplan_agents.task import Task, TaskSet, TaskSource
from floorplan_env import (
    Design,
    Grade,
    Intent,
    Routing,
    Verdict,
    grade,
)
from floorplan_env.errors import InputError
from floorplan_env.files import StrPath
from floorplan_env.limits import MAX_SEED, checked_int
from floorplan_env.loading import DesignSource, Shaping
from floorplan_env.measures import has_proxy_cost, has_timing, measure, rewarded_objectives
from floorplan_env.planted import planted_placement
from floorplan_env.timing.report import finite

MAX_EPISODES = 10_000_000
TIER_EPISODES = 100
RATIOS = ("hpwl_ratio", "proxy_ratio")


class EpisodeVerdict(NamedTuple):
    """What an evaluation keeps of one episode's verdict."""

    met: bool
    wns_ps: float
    tns_ps: float
    power_mw: float
    status: str
    timing_estimated: bool
    power_estimated: bool
    unchecked: tuple[str, ...]
    waived: tuple[str, ...]


@dataclass(frozen=True)
class Evaluation:
    """A grade for each of the seeds from `seed` on, and each design's optimum if it is known."""

    seed: int
    grades: tuple[Grade, ...] = field(repr=False)
    optimal_scores: tuple[float, ...] = field(default=(), repr=False)
    view: str | None = None
    proxy_costs: tuple[dict[str, float], ...] = field(default=(), repr=False)
    routing: Routing | None = field(default=None, repr=False)  # of the last design
    intent: Intent | None = None
    timings: tuple[EpisodeVerdict, ...] = field(default=(), repr=False)
    objective: str = "score"
    cell_estimates: tuple[float, ...] = field(default=(), repr=False)
    floorset_costs: tuple[float, ...] = field(default=(), repr=False)

    @property
    def mean_score(self) -> float:
        return statistics.fmean(result.score for result in self.grades)

    @property
    def legal_rate(self) -> float:
        return statistics.fmean(result.legal for result in self.grades)

    def summary(self) -> dict[str, Any]:
        """The figures that `floorplan eval --json` prints.

        There are always `mean_score`, `score_standard_error`, `legal_rate`, `mean_hpwl`,
        `mean_area`, `episodes` and `seed`, and an `objective` unless it is the score.

        - Expert adds `mean_gap`, and a FloorSet case `mean_floorset`.
        - A chip adds `view`, `mean_proxy` and `routing`. The objective `cells` adds `mean_cells`.
        - A clock adds `mean_wns_ps`, `mean_tns_ps`, `mean_power_mw`, `timing_estimated` and
          `power_estimated`.
        - An intent adds `intent`, `complete`, `met_rate`, `unknown_rate`, `unchecked` and `waived`.
        """
        scores = [result.score for result in self.grades]
        error = statistics.stdev(scores) / math.sqrt(len(scores)) if len(scores) > 1 else None
        summary: dict[str, Any] = {"mean_score": self.mean_score}
        if self.optimal_scores:
            summary["mean_gap"] = statistics.fmean(self.optimal_scores) - self.mean_score
        summary |= {
            "score_standard_error": error,
            "legal_rate": self.legal_rate,
            "mean_hpwl": statistics.fmean(result.hpwl for result in self.grades),
            "mean_area": statistics.fmean(result.area for result in self.grades),
            "episodes": len(scores),
            "seed": self.seed,
        }
        if self.objective != "score":
            summary["objective"] = self.objective
        if self.cell_estimates:
            summary["mean_cells"] = statistics.fmean(self.cell_estimates)
        if self.floorset_costs:
            summary["mean_floorset"] = statistics.fmean(self.floorset_costs)
        if self.view:
            summary["view"] = self.view
        if self.routing:
            costs = self.proxy_costs
            summary["mean_proxy"] = {
                part: statistics.fmean(cost[part] for cost in costs) for part in costs[0]
            }
            summary["routing"] = asdict(self.routing)
        return summary | self._timing_summary()

    def _timing_summary(self) -> dict[str, Any]:
        if not self.timings:
            return {}
        timings = self.timings
        means = {
            "mean_wns_ps": finite(statistics.fmean(one.wns_ps for one in timings)),
            "mean_tns_ps": statistics.fmean(one.tns_ps for one in timings),
            "mean_power_mw": statistics.fmean(one.power_mw for one in timings),
            "timing_estimated": any(one.timing_estimated for one in timings),
            "power_estimated": any(one.power_estimated for one in timings),
        }
        if self.intent is None:
            return means
        return means | {
            "intent": self.intent.hash,
            "complete": self.intent.complete,
            "met_rate": statistics.fmean(one.met for one in timings),
            "unknown_rate": statistics.fmean(one.status == "unknown" for one in timings),
            "unchecked": list(dict.fromkeys(entry for one in timings for entry in one.unchecked)),
            "waived": list(dict.fromkeys(entry for one in timings for entry in one.waived)),
        }


@dataclass(frozen=True)
class SetEvaluation:
    """An `Evaluation` for each design or family, by name, and figures over them all.

    Wirelengths of different designs cannot be averaged. So each is divided by that of one fixed
    baseline, `greedy` in exact mode, on the same design. Its results are in `baselines`.
    """

    designs: dict[str, Evaluation]
    baselines: dict[str, Evaluation] = field(repr=False)
    held_out: tuple[str, ...] = ()  # names among `designs`

    def summary(self) -> dict[str, Any]:
        """The figures that `floorplan eval --json` prints for several designs.

        `designs` has an `Evaluation.summary` for each, with its `name`, whether it is `held_out`,
        and `hpwl_ratio`. That is the geometric mean of its HPWL over the baseline's, in the
        episodes in which both are legal, or null. A chip also has a `proxy_ratio`.

        `overall` covers the designs that are not held out, and `held_out` any others. Each design
        or family counts once. They have `designs`, `episodes`, `legal_rate`, `mean_score`, the
        geometric means of the ratios, and how many designs were `compared` for `hpwl_ratio`.
        Under an intent they have `met_rate`.
        """
        rows = [
            {"name": name, "held_out": name in self.held_out}
            | result.summary()
            | _ratios(result, self.baselines[name])
            for name, result in self.designs.items()
        ]
        summary = {"designs": rows, "overall": _overall([r for r in rows if not r["held_out"]])}
        if self.held_out:
            summary["held_out"] = _overall([row for row in rows if row["held_out"]])
        return summary


def _ratios(result: Evaluation, baseline: Evaluation) -> dict[str, Any]:
    """On one design, the baseline's only episode stands for all."""
    pairs = [(own, own % len(baseline.grades)) for own in range(len(result.grades))]
    pairs = [(a, b) for a, b in pairs if result.grades[a].legal and baseline.grades[b].legal]
    lengths = ((result.grades[a].hpwl, baseline.grades[b].hpwl) for a, b in pairs)
    ratios = {"hpwl_ratio": _mean_ratio(lengths)}
    if result.proxy_costs and baseline.proxy_costs:
        ratios["proxy_ratio"] = _mean_ratio(
            (result.proxy_costs[a]["total"], baseline.proxy_costs[b]["total"]) for a, b in pairs
        )
    return ratios


def _mean_ratio(pairs: Iterable[tuple[float, float]]) -> float | None:
    ratios = [own / other for own, other in pairs if own > 0 and other > 0]
    return statistics.geometric_mean(ratios) if ratios else None


def _overall(rows: list[dict[str, Any]]) -> dict[str, Any]:
    overall: dict[str, Any] = {
        "designs": len(rows),
        "episodes": sum(row["episodes"] for row in rows),
        "compared": sum(row["hpwl_ratio"] is not None for row in rows),
    }
    for key in ("legal_rate", "mean_score", "met_rate"):
        if values := [row[key] for row in rows if key in row]:
            overall[key] = statistics.fmean(values)
    for key in RATIOS:
        if values := [row[key] for row in rows if key in row]:
            overall[key] = _mean_ratio((value or 0.0, 1.0) for value in values)
    return overall


@overload
def evaluate(
    agent: Agent | StrPath, task: DesignSource, *, held_out: None = None, **options: Any
) -> Evaluation: ...


@overload
def evaluate(
    agent: Agent | StrPath,
    task: TaskSource | Task | TaskSet,
    *,
    held_out: TaskSource | TaskSet | None = None,
    **options: Any,
) -> Evaluation | SetEvaluation: ...


def evaluate(  # type: ignore[misc]  # the overloads leave the keywords to this signature
    agent: Agent | StrPath,
    task: TaskSource | Task | TaskSet,
    *,
    held_out: TaskSource | TaskSet | None = None,
    episodes: int | None = None,
    seed: int = 0,
    objective: str | None = None,
    seconds: float | None = None,
    reference: bool = False,
    grid: int | None = None,
    order: str | Sequence[str] | None = None,
    orientations: str | None = None,
    action_mode: str | None = None,
    env: str | None = None,
    draft: bool | None = None,
    progress: Callable[[int, int], None] | None = None,
    **shaping: Unpack[Shaping],
) -> Evaluation | SetEvaluation:
    """Place and grade once for each of the seeds `seed`, `seed + 1`, ...

    A family gives each seed its own design, and 100 episodes by default: a tier's name, `soc`,
    `chip`, or chips by their macros, as in `chip::100` or `chip::20-100`. Any other task is one
    design, and one episode. `progress` is told how many episodes of how many are done. The options
    from `grid` to `draft` are those of `as_placer`, and further ones of `load_design`.

    A list of tasks, or any that are `held_out`, gives a `SetEvaluation`. Each task is then
    evaluated as it would be by itself.

    >>> evaluate("greedy", "easy", episodes=10).legal_rate
    1.0
    >>> list(evaluate("greedy", ["easy", "hard:1"], held_out="hard:2", episodes=2).designs)
    ['easy', 'hard:1', 'hard:2']
    """

    def loaded(given: TaskSource | TaskSet) -> TaskSet:
        return given if isinstance(given, TaskSet) else TaskSet.load(given, reference, shaping)

    own = TaskSet((task,)) if isinstance(task, Task) else loaded(task)
    tasks = own if held_out is None else _with_held_out(own, loaded(held_out))
    usual = [TIER_EPISODES if one.family else 1 for one in tasks.tasks]
    counts = [
        checked_int("episodes", count if episodes is None else episodes, 1, MAX_EPISODES)
        for count in usual
    ]
    seed = checked_int("seed", seed, 0, MAX_SEED - max(counts) + 1)
    agent = agent if isinstance(agent, Agent) else load_agent(agent)
    placer = as_placer(
        agent,
        grid=grid,
        order=order,
        orientations=orientations,
        action_mode=action_mode,
        env=env,
        draft=draft,
    )
    begun = iter(range(sum(counts)))

    def report() -> None:
        if progress:
            progress(next(begun), sum(counts))

    results = {}
    for name, one, count in zip(tasks.names, tasks.tasks, counts, strict=True):
        sought = objective_for(agent, one.design) if objective is None else objective
        results[name] = _evaluation(placer, one, range(seed, seed + count), sought, seconds, report)
    is_set = isinstance(task, TaskSet | Sequence) and not isinstance(task, str)
    if held_out is None and not is_set:
        return results[tasks.names[0]]
    baselines = {
        name: _baseline(one, results[name])
        for name, one in zip(tasks.names, tasks.tasks, strict=True)
    }
    return SetEvaluation(results, baselines, tasks.names[len(own.tasks) :])


def _with_held_out(tasks: TaskSet, held_out: TaskSet) -> TaskSet:
    held_out.check_apart_from(tasks)
    families = {task.family for task in tasks.tasks if task.family}
    for task in held_out.tasks:
        if task.family in families:
            raise InputError(
                f"{task.name} would play the same seeds twice, so it cannot be held out; "
                "take it out of one of the two sets"
            )
    return TaskSet(tasks.tasks + held_out.tasks)


def _baseline(task: Task, result: Evaluation) -> Evaluation:
    """Greedy in exact mode, for the same objective if an environment can pay for it."""
    greedy = GreedyPolicy()
    objective = result.objective
    if objective not in rewarded_objectives():
        objective = objective_for(greedy, task.design)
    seeds = range(result.seed, result.seed + (len(result.grades) if task.family else 1))
    return _evaluation(as_placer(greedy, action_mode="exact"), task, seeds, objective, None)


def _evaluation(
    placer: Placer,
    task: Task,
    seeds: range,
    objective: str,
    seconds: float | None,
    before_episode: Callable[[], None] | None = None,
) -> Evaluation:
    grades = []
    optima = []
    costs = []
    estimates = []
    floorset_costs = []
    timings = []
    routing = None
    for seed in seeds:
        if before_episode:
            before_episode()
        design = task.design_of(seed)
        placement = place(placer, design, objective, seconds, seed)
        measured = measure(placement)
        if has_timing(design, objective):
            timings.append(_episode_verdict(measured.verdict))
        if has_proxy_cost(design, objective):
            costs.append(measured.proxy.summary())
            routing = measured.proxy.routing
        if objective == "cells":
            estimates.append(measured["cells"])
        if design.contest:
            floorset_costs.append(measured.floorset.cost)
        grades.append(measured.grade)
        if (optimum := optimal_score(design)) is not None:
            optima.append(optimum)
    return Evaluation(
        seed=seeds.start,
        grades=tuple(grades),
        optimal_scores=tuple(optima),
        view=design.view,
        proxy_costs=tuple(costs),
        routing=routing,
        intent=design.intent,
        timings=tuple(timings),
        cell_estimates=tuple(estimates),
        floorset_costs=tuple(floorset_costs),
        objective=objective,
    )


def _episode_verdict(verdict: Verdict) -> EpisodeVerdict:
    return EpisodeVerdict(
        met=verdict.met,
        wns_ps=verdict.timing.wns_ps,
        tns_ps=verdict.timing.tns_ps,
        power_mw=verdict.power_mw,
        status=verdict.status,
        timing_estimated=verdict.timing.estimated,
        power_estimated=verdict.power_estimated,
        unchecked=verdict.unchecked,
        waived=verdict.waived,
    )


def optimal_score(design: Design) -> float | None:
    """Of an Expert design. No other's is known without a search."""
    planted = planted_placement(design)
    return None if planted is None else grade(design, planted).score
