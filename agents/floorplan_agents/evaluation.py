"""An agent's results over consecutive seeds. The grader gives every one of them."""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, Unpack

from floorplan_agents.catalogue import load_agent
from floorplan_agents.objectives import objective_for
from floorplan_agents.placing import place
from floorplan_agents.protocols import Agent
from floorplan_agents.rollout import as_placer
from floorplan_agents.task import Task
from floorplan_env import (
    Design,
    Grade,
    Intent,
    Routing,
    Verdict,
    grade,
)
from floorplan_env.files import StrPath
from floorplan_env.limits import MAX_SEED, checked_int
from floorplan_env.loading import DesignSource, Shaping
from floorplan_env.measures import has_proxy_cost, has_timing, measure
from floorplan_env.planted import planted_placement
from floorplan_env.timing.report import finite

MAX_EPISODES = 10_000_000
TIER_EPISODES = 100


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

        - Expert adds `mean_gap`.
        - A chip adds `view`, `mean_proxy` and `routing`.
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


def evaluate(
    agent: Agent | StrPath,
    task: DesignSource,
    *,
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
    progress: Callable[[int, int], None] | None = None,
    **shaping: Unpack[Shaping],
) -> Evaluation:
    """Place and grade once for each of the seeds `seed`, `seed + 1`, ...

    A tier's name, or `soc`, gives each seed its own design, and 100 episodes by default. Any other
    task is one design, and one episode. `progress` is told how many episodes of how many are done.
    The options from `grid` to `env` are those of `as_placer`, and further ones of `load_design`.

    >>> evaluate("greedy", "easy", episodes=10).legal_rate
    1.0
    """
    chosen = Task.load(task, reference, shaping)
    if episodes is None:
        episodes = TIER_EPISODES if chosen.family else 1
    episodes = checked_int("episodes", episodes, 1, MAX_EPISODES)
    seed = checked_int("seed", seed, 0, MAX_SEED - episodes + 1)
    agent = agent if isinstance(agent, Agent) else load_agent(agent)
    placer = as_placer(
        agent, grid=grid, order=order, orientations=orientations, action_mode=action_mode, env=env
    )
    objective = objective_for(agent, chosen.design) if objective is None else objective
    grades = []
    optima = []
    costs = []
    timings = []
    routing = None
    for done in range(episodes):
        if progress:
            progress(done, episodes)
        design = chosen.design_of(seed + done)
        placement = place(placer, design, objective, seconds, seed + done)
        measured = measure(placement)
        if has_timing(design, objective):
            timings.append(_episode_verdict(measured.verdict))
        if has_proxy_cost(design, objective):
            costs.append(measured.proxy.summary())
            routing = measured.proxy.routing
        grades.append(measured.grade)
        if (optimum := optimal_score(design)) is not None:
            optima.append(optimum)
    return Evaluation(
        seed=seed,
        grades=tuple(grades),
        optimal_scores=tuple(optima),
        view=design.view,
        proxy_costs=tuple(costs),
        routing=routing,
        intent=design.intent,
        timings=tuple(timings),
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
