"""The annealer's results on fixed work and budgets, beside its targets."""

import statistics
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from floorplan_agents.anneal import AnnealPlacer, schedule
from floorplan_agents.anneal.chain import Chain
from floorplan_agents.anneal.kernels.layout import Span
from floorplan_agents.anneal.model import Model
from floorplan_agents.baselines import GreedyPolicy
from floorplan_agents.protocols import placement_loss
from floorplan_agents.rollout import as_placer
from floorplan_bench.speed.timing import Contestant, ratios, seconds_per_unit
from floorplan_env import Design, Placement, analyse_timing, grade, load_design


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
    Case("easy", 1, 0.945125),
    Case("medium", 1, 0.907202),
    Case("hard", 5, 0.891870),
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
    return placement_loss(placement, objective)


def _rivals(design: Design, seconds: float, seeds: int) -> dict[str, float]:
    """Worst slacks: greedy's for wirelength, and the median of as long an anneal for it."""
    greedy = as_placer(GreedyPolicy()).place(design, objective="hpwl", seconds=None, seed=0)
    place = partial(AnnealPlacer().place, design, objective="hpwl", seconds=seconds)
    slacks = [analyse_timing(place(seed=seed)).wns_ps for seed in range(seeds)]
    return {"greedy": analyse_timing(greedy).wns_ps, "hpwl anneal": statistics.median(slacks)}


def time_per_move(rounds: int = 9) -> dict[str, float]:
    """Microseconds on Expert designs of 300 and 3,000 macros, halfway through their cooling."""
    times = seconds_per_unit({str(count): _cooling(count) for count in (300, 3_000)}, rounds)
    return {
        **{count: 1e6 * statistics.median(values) for count, values in times.items()},
        "ratio": statistics.median(ratios(times["3000"], times["300"])),
        "n_log_n": float(10 * np.log(3_000) / np.log(300)),
    }


def _cooling(count: int) -> Contestant:
    design = load_design(f"expert:0:{count}")
    model = Model(Placement(design, {}), {macro.name for macro in design.macros}, "hpwl")
    chain, stages = Chain(model, np.random.default_rng(0)), schedule.FIXED
    chain.begin((model.scale["outline_x"], model.scale["outline_y"]), stages.price)
    for step in range(50):
        chain.run(stages.cool, Span(step / 100, (step + 1) / 100, 4))
    span = Span(0.5, 0.5, 24_000 // chain.moves_per_round)
    return Contestant(lambda: chain.run(stages.cool, span), span.rounds * chain.moves_per_round)
