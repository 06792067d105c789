"""The annealer's moves, on Expert designs halfway through their cooling."""

import numpy as np

from floorplan_agents.anneal.lattice import schedule
from floorplan_agents.anneal.lattice.chain import LatticeChain
from floorplan_agents.anneal.lattice.kernels.lattice_records import Span
from floorplan_agents.anneal.lattice.model import LatticeModel
from floorplan_bench.speed.timing import Measure, Workload, rate, ratios, seconds_per_unit
from floorplan_env import Placement, load_design

SIZES = 300, 3_000


def times(rounds: int) -> list[list[float]]:
    """The seconds of a move, for each of `SIZES`."""
    return list(seconds_per_unit({str(size): _cooling(size) for size in SIZES}, rounds).values())


def measure(rounds: int) -> list[Measure]:
    usual, tenfold = times(rounds)
    return [
        rate("annealing", "Annealing, 300 macros", usual, "moves/s"),
        Measure("annealing_tenfold", "  a move's time at 3,000", ratios(tenfold, usual)),
    ]


def _cooling(count: int) -> Workload:
    """Cool a chain through half of its schedule, and then hold it at that temperature."""
    design = load_design(f"expert:0:{count}")
    model = LatticeModel(Placement(design, {}), {macro.name for macro in design.macros}, "hpwl")
    chain = LatticeChain(model, np.random.default_rng(0))
    stages = schedule.FIXED
    chain.begin((model.scale["outline_x"], model.scale["outline_y"]), stages.price)
    for step in range(50):
        chain.run(stages.cool, Span(step / 100, (step + 1) / 100, 4))
    span = Span(0.5, 0.5, 24_000 // chain.moves_per_round)
    return Workload(lambda: chain.run(stages.cool, span), span.rounds * chain.moves_per_round)
