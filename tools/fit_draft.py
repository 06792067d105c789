"""Fit the draft's constants by CMA-ES on generated designs: `python tools/fit_draft.py WIRES`.

It starts from the schedule of that name in `drafting/schedule.py`, and prints the one to put there.
Every generation has new designs, and judges each schedule by its drafts of them.
"""

import math
import sys
from collections.abc import Callable
from functools import partial
from statistics import fmean

import cma
import numpy as np

import floorplan_env as fe
from floorplan_agents.drafting import schedule as schedules
from floorplan_agents.drafting.descent import Descent
from floorplan_agents.drafting.schedule import Schedule
from floorplan_agents.drafting.tables import DraftTables
from floorplan_agents.repair import legalise
from floorplan_agents.task import DRAWN_SEEDS
from floorplan_env.model.geometry import geometry, hpwl

GENERATIONS = 60
POPULATION = 16
SPREAD = 0.25  # of the first generation, in the logarithm of each constant
AVERAGED = 15  # the last generations, whose means make the result
ITERATIONS = 600
OVERLAP_COST = 4.0  # the share of the HPWL that legalising adds, for each share of overlap
MOST_OVERLAP_COST = 0.5
SHARES = ("momentum", "snap_at", "select_from")  # which stay below 1


def of_tier(tier: str, seed: int) -> fe.Design:
    return fe.load_design(f"{tier}:{seed}")


# Real chips have arrays of like memories on local buses more often than the usual draws do.
ARRAYS = {"repeats": 1, "locality": (0.5, 0.99), "terminals": (0, 0.05), "fixed": 0}
DESIGNS: dict[str, list[Callable[[int], fe.Design]]] = {
    "WIRES": [
        *(fe.ChipGenerator(macros) for macros in (25, 40, 60, 90, (200, 600))),
        fe.ChipGenerator(50, size_spread=(0.7, 1.5), terminals=(0, 0.1)),
        fe.ChipGenerator(150, size_spread=(1.3, 2), utilisation=(0.6, 0.8)),
        fe.ChipGenerator((20, 80), utilisation=0.85),
        fe.ChipGenerator((60, 200), **ARRAYS),
        fe.ChipGenerator((40, 120), size_spread=0, **ARRAYS),
    ],
    "PACKING": [
        *(partial(of_tier, tier) for tier in ["medium"] * 2 + ["hard"] * 8 + ["expert"] * 3),
        fe.ChipGenerator(60),
    ],
}


def wire_loss(descent: Descent) -> float:
    """What legalising costs varies too much to fit on, so the overlap stands in for it."""
    rough = descent.placement()
    legalising = min(OVERLAP_COST * descent.overlap, MOST_OVERLAP_COST)
    return math.log(hpwl(rough.design, geometry(rough))) + legalising


def packing_loss(descent: Descent) -> float:
    legal = legalise(descent.placement())
    return -fe.grade(legal.design, legal).score


LOSSES = {"WIRES": wire_loss, "PACKING": packing_loss}


def varied(start: Schedule, logs: np.ndarray) -> Schedule:
    """Each constant times a factor, or for a share its odds."""
    values = {}
    for (name, value), log in zip(start._asdict().items(), logs, strict=True):
        scaled = value * math.exp(log)
        values[name] = scaled / (scaled + 1 - value) if name in SHARES else scaled
    return Schedule(**values)


def mean_loss(name: str, schedule: Schedule, designs: list[DraftTables], seed: int) -> float:
    losses = []
    for tables in designs:
        descent = Descent(tables, schedule, seed)
        descent.run(ITERATIONS)
        losses.append(LOSSES[name](descent))
    return fmean(losses)


def fit(name: str) -> Schedule:
    start = getattr(schedules, name)
    random = np.random.default_rng(0)
    options = {"popsize": POPULATION, "seed": 1, "verbose": -9}
    search = cma.CMAEvolutionStrategy(np.zeros(len(start)), SPREAD, options)
    means = []
    for generation in range(GENERATIONS):
        designs = [DraftTables(draw(int(random.integers(*DRAWN_SEEDS)))) for draw in DESIGNS[name]]
        tried = search.ask()
        search.tell(tried, [mean_loss(name, varied(start, x), designs, generation) for x in tried])
        means.append(search.mean.copy())
        before, now = (
            mean_loss(name, one, designs, generation) for one in (start, varied(start, means[-1]))
        )
        print(f"generation {generation}: the loss changes by {now - before:+.4f}", flush=True)
    return varied(start, np.mean(means[-AVERAGED:], axis=0))


if __name__ == "__main__":
    fitted = fit(sys.argv[1])
    print(Schedule(*(float(f"{value:.3g}") for value in fitted)))
