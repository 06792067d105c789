"""The annealer's results on fixed work and budgets, beside its targets."""

import math
import statistics
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from floorplan_agents.anneal import AnnealPlacer
from floorplan_agents.baselines import GreedyPolicy
from floorplan_agents.rollout import as_placer
from floorplan_bench.speed import annealing
from floorplan_bench.speed.timing import ratios
from floorplan_env import Design, Placement, analyse_timing, grade, load_design
from floorplan_env.game.rivals import BEST_KNOWN
from floorplan_env.measures import rank


class Case(NamedTuple):
    source: str  # a reference task, a generated design, or a file in the data folder
    seconds: float
    target: float | None  # None asks only for legality
    dead_space: float | None = None
    proxied: bool = False

    @property
    def objective(self) -> str:
        if self.source.startswith("soc:"):
            return "timing"
        return "proxy" if self.proxied else "hpwl" if self.needs_data else "score"

    @property
    def needs_data(self) -> bool:
        return "/" in self.source

    @property
    def name(self) -> str:
        space = f" at {self.dead_space:.0%}" if self.dead_space else ""
        return f"{self.source}{space}, {self.seconds:g} s"


def _gsrc(seconds: float, dead_space: float, *targets: float) -> list[Case]:
    return [
        Case(f"gsrc/course/n{blocks}.hardblocks", seconds, target, dead_space)
        for blocks, target in zip((100, 200, 300), targets, strict=True)
    ]


_MCNC = {"apte": 719_200, "xerox": 483_100, "hp": 235_500, "ami33": 66_500, "ami49": 675_000}
_ARIANE = "ct/ariane133_ng45/netlist.pb.txt.gz"
_SLACK_PS = -50
CASES = [
    *(Case(task, 5 if task == "hard" else 1, best) for task, best in BEST_KNOWN.items()),
    *(Case(f"soc:{seed}", 1, _SLACK_PS) for seed in range(3)),
    Case("soc:0:1000", 10, None),
    *_gsrc(10, 0.15, 194_369, 354_107, 491_069),
    *(Case(f"mcnc/course/{name}.block", 10, target) for name, target in _MCNC.items()),
    Case("peers/ibm01-macros.json", 30, 112_000),
    Case("peers/ariane133-macros.json", 30, 165_000),
    *_gsrc(60, 0.15, 187_000, 338_000, 457_000),
    *_gsrc(60, 0.10, 188_000, 344_000, 464_000),
    Case("bookshelf/hbplus/ibm02/ibm02.blocks", 120, None),
    *(Case(_ARIANE, seconds, 0.65, proxied=True) for seconds in (5, 20)),
]


def run_case(case: Case, data: Path, seeds: int) -> dict[str, Any]:
    """A target is met if every seed ends legal and the median, to six decimals, reaches it.

    For timing the values are worst slacks in picoseconds, and those of two `rivals` are added.
    """
    source = data / case.source if case.needs_data else case.source
    design, objective = load_design(source, dead_space=case.dead_space), case.objective
    place = partial(AnnealPlacer().place, design, objective=objective, seconds=case.seconds)
    losses = sorted(_loss(place(seed=seed), objective) for seed in range(seeds))
    rising = objective in ("score", "timing")
    values = [-loss if rising else loss for _, loss in losses]
    median, legal = statistics.median(values), sum(not faults for faults, _ in losses)
    lead = 0.0 if case.target is None else round(median, 6) - case.target
    met = legal == seeds and (lead >= 0 if rising else lead <= 0)
    figures: dict[str, Any] = {"median": median, "values": values, "legal": legal}
    if objective == "timing":
        figures["rivals"] = _rivals(design, case.seconds, seeds)
    return {"case": case.name, "objective": objective, **figures, "target": case.target, "met": met}


def _loss(placement: Placement, objective: str) -> tuple[float, float]:
    if objective == "timing":
        return grade(placement.design, placement).violations, -analyse_timing(placement).wns_ps
    result = rank(placement, objective)
    return result.violations, result.loss


def _rivals(design: Design, seconds: float, seeds: int) -> dict[str, float]:
    """Worst slacks: greedy's for wirelength, and the median of as long an anneal for it."""
    greedy = as_placer(GreedyPolicy()).place(design, objective="hpwl", seconds=None, seed=0)
    place = partial(AnnealPlacer().place, design, objective="hpwl", seconds=seconds)
    slacks = [analyse_timing(place(seed=seed)).wns_ps for seed in range(seeds)]
    return {"greedy": analyse_timing(greedy).wns_ps, "hpwl anneal": statistics.median(slacks)}


def time_per_move(rounds: int = 9) -> dict[str, float]:
    """Microseconds among 300 and 3,000 macros."""
    usual, tenfold = annealing.times(rounds)
    return {
        "300": 1e6 * statistics.median(usual),
        "3000": 1e6 * statistics.median(tenfold),
        "ratio": statistics.median(ratios(tenfold, usual)),
        "n_log_n": 10 * math.log(3_000) / math.log(300),
    }
