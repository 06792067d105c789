"""The quality of the annealer's placements on a list of designs, each with a time budget."""

import math
import statistics
from functools import partial
from typing import Any, NamedTuple

from floorplan_agents.anneal import AnnealPlacer
from floorplan_agents.baselines import GreedyPolicy
from floorplan_agents.rollout import as_placer
from floorplan_bench.speed import annealing
from floorplan_bench.speed.timing import ratios
from floorplan_env import Design, analyse_timing, load_design
from floorplan_env.measures import METRICS, OBJECTIVES, measure

WORST_SLACK = "timing_slack_ps"
TIMED_ROUNDS = 9


class AnnealCase(NamedTuple):
    source: str  # the design's name
    objective: str
    seconds: float
    dead_space: float | None = None

    @property
    def metric(self) -> str:
        """What is reported of a placement: its worst slack, or else the objective's own metric."""
        objective = OBJECTIVES[self.objective]
        assert objective.metric is not None
        return WORST_SLACK if objective.reports_timing else objective.metric

    @property
    def name(self) -> str:
        space = f" at {self.dead_space:.0%}" if self.dead_space else ""
        return f"{self.source}{space}, {self.seconds:g} s"


def _gsrc(seconds: float, dead_space: float) -> list[AnnealCase]:
    return [
        AnnealCase(f"gsrc:n{blocks}-course", "hpwl", seconds, dead_space)
        for blocks in (100, 200, 300)
    ]


_MCNC = ("apte", "xerox", "hp", "ami33", "ami49")
CASES = [
    AnnealCase("easy", "score", 1),
    AnnealCase("medium", "score", 1),
    AnnealCase("hard", "score", 5),
    *(AnnealCase(f"soc:{seed}", "timing", 1) for seed in range(3)),
    AnnealCase("soc:0:1000", "timing", 10),
    *_gsrc(1, 0.15),
    *_gsrc(10, 0.15),
    *(AnnealCase(f"mcnc:{name}-course", "hpwl", 10) for name in _MCNC),
    AnnealCase("reduced:ibm01", "hpwl", 30),
    AnnealCase("reduced:ariane133", "hpwl", 30),
    *_gsrc(60, 0.15),
    *_gsrc(60, 0.10),
    AnnealCase("ibm:ibm02", "hpwl", 120),
    AnnealCase("ct:ariane133", "proxy", 5),
    AnnealCase("ct:ariane133", "proxy", 20),
]


def run_case(case: AnnealCase, seeds: int) -> dict[str, Any]:
    """Anneal once for each seed. The `values` of the case's metric come legal and best first.

    Beside worst slacks come those of two `rivals` that ignore timing.
    """
    design = load_design(case.source, dead_space=case.dead_space)
    place = partial(AnnealPlacer().place, design, objective=case.objective, seconds=case.seconds)
    runs = [measure(place(seed=seed)) for seed in range(seeds)]
    runs.sort(key=lambda run: (run.grade.violations, METRICS[case.metric].loss(run[case.metric])))
    values = [run[case.metric] for run in runs]
    result: dict[str, Any] = {
        "case": case.name,
        "objective": case.objective,
        "median": statistics.median(values),
        "values": values,
        "legal": sum(run.grade.legal for run in runs),
    }
    if case.metric == WORST_SLACK:
        result["rivals"] = _slacks_ignoring_timing(design, case.seconds, seeds)
    return result


def _slacks_ignoring_timing(design: Design, seconds: float, seeds: int) -> dict[str, float]:
    """The worst slacks of greedy, and of the median anneal, when both minimise wirelength."""
    greedy = as_placer(GreedyPolicy()).place(design, objective="hpwl", seconds=None, seed=0)
    place = partial(AnnealPlacer().place, design, objective="hpwl", seconds=seconds)
    slacks = [analyse_timing(place(seed=seed)).wns_ps for seed in range(seeds)]
    return {"greedy": analyse_timing(greedy).wns_ps, "hpwl anneal": statistics.median(slacks)}


def time_per_move() -> dict[str, float]:
    """Microseconds among 300 and 3,000 macros."""
    usual, tenfold = annealing.times(TIMED_ROUNDS)
    return {
        "300": 1e6 * statistics.median(usual),
        "3000": 1e6 * statistics.median(tenfold),
        "ratio": statistics.median(ratios(tenfold, usual)),
        "n_log_n": 10 * math.log(3_000) / math.log(300),
    }
