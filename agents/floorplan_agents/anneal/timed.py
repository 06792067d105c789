"""Annealing for timing, and for any objective within an intent's limits."""

from dataclasses import replace
from functools import partial

import numpy as np

from floorplan_agents.anneal.crew import Crew
from floorplan_agents.anneal.mixed.aims import aim_of
from floorplan_agents.anneal.mixed.chain import Chain
from floorplan_agents.anneal.mixed.pursuit import Pursuit
from floorplan_agents.anneal.mixed.stages import legal_start
from floorplan_agents.anneal.ranking import rank
from floorplan_env import Placement, grade
from floorplan_env.model.terms import Term, cost_of

FEW = 100  # macros, which anneal from any start as well as from a good one
OPENING, LONG_OPENING = 0.1, 0.5  # of the budget, to pack few macros or many


def pursue(
    start: Placement,
    moving: set[str],
    clusters_move: bool,
    objective: str,
    terms: tuple[Term, ...],
    crew: Crew,
) -> Placement:
    """As `mix`, with the timer in the loop."""
    design = start.design
    clusters = [clusters_move or c.name not in start.clusters for c in design.clusters]
    aim, few = replace(aim_of(design, objective, any(clusters)), timed=True), len(moving) <= FEW
    share = OPENING if few else LONG_OPENING
    first, packed, crew = legal_start(start, moving, any(clusters), aim.push, share, crew)
    if crew.stop.is_set() or not (moving or any(clusters)) or not grade(design, first).legal:
        return first

    warm = moving <= start.macros.keys() or (packed and not few)
    flags = np.array([macro.name in moving for macro in design.macros] + clusters)
    lenient = not aim.congestion
    pursuits = [
        Pursuit(
            Chain(first, flags, aim, int(random.integers(2**63))), objective, terms, random, lenient
        )
        for random in crew.randoms()
    ]

    def note() -> str:
        constraints, goals, loss = min(pursuit.rank for pursuit in pursuits)
        missed = constraints + goals
        return f"limits missed by {missed:.2%}" if missed else f"best loss {loss:.6g}"

    crew.run([partial(pursuit.run, warm, crew.stop) for pursuit in pursuits], note)
    best = min(pursuits, key=lambda pursuit: pursuit.rank).best
    if objective == "tidy":
        return best

    def standing(placement: Placement) -> tuple[float, ...]:
        *faults, loss = rank(placement, objective)
        return *faults, loss + cost_of(terms, placement)

    return min(first, best, key=standing)
