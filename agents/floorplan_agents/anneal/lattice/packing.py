"""Annealing of the macros alone, for the score, the HPWL or the area."""

from functools import partial

import numpy as np

from floorplan_agents.anneal.budget import Budget, ChainPool
from floorplan_agents.anneal.lattice.initial import constructed, initial_bodies, is_short_of_time
from floorplan_agents.anneal.lattice.model import LatticeModel
from floorplan_agents.anneal.lattice.search import LatticeSearch
from floorplan_agents.repair import legalise
from floorplan_env import Placement
from floorplan_env.cells.placer import with_missing_clusters
from floorplan_env.grader import count_violations
from floorplan_env.measures import rank

REPAIR_SHARE = 0.7  # of a short_of_time budget, at most, for legalising a start


def pack(start: Placement, moving: set[str], objective: str, pool: ChainPool) -> Placement:
    """Clusters that `start` lacks stand in rough places meanwhile, and are placed afterwards."""
    design, found = start.design, [start]
    short_of_time = is_short_of_time(len(moving), pool.deadline)
    spent = False
    if short_of_time and not moving.isdisjoint(start.macros):
        repairing = pool.deadline.part(REPAIR_SHARE)
        found.append(legalise(start, movable=moving, seconds=repairing.budget))
        spent = pool.deadline.passed
    if moving and not spent:
        found += _search(
            LatticeModel(with_missing_clusters(found[-1]), moving, objective), short_of_time, pool
        )
    partial_start = not moving <= start.macros.keys()
    if partial_start and not count_violations(found[-1], 1):
        del found[0]  # it has lost, so its clusters need no places
    whole = [with_missing_clusters(Placement(design, p.macros, start.clusters)) for p in found]
    if len(whole) == 1:
        return whole[0]
    return min(whole, key=lambda placement: rank(placement, objective))


def _search(model: LatticeModel, short_of_time: bool, pool: ChainPool) -> list[Placement]:
    """In a hurry there is one chain, as construction in several threads would be no quicker."""
    randoms, stop = pool.randoms()[: 1 if short_of_time else None], pool.stop
    searches = [LatticeSearch(model, random, stop) for random in randoms]
    warm = any(macro.name in model.start.macros for macro in model.macros)

    def run(search: LatticeSearch, random: np.random.Generator, budget: Budget) -> None:
        if warm:
            given = model.bodies(model.start)
        else:
            given = (constructed if short_of_time else initial_bodies)(model, random, budget, stop)
        if short_of_time:
            search.polish(budget, given)
        else:
            search.run(budget, given, warm)

    def note() -> str:
        if stop.is_set():
            return "interrupted: clearing the overlaps"
        loss, objective = min(search.loss for search in searches), model.objective
        if loss == np.inf:
            return "packing" if short_of_time else "nothing legal yet"
        return (
            f"best score {-loss:.6f}" if objective == "score" else f"best {objective} {loss:,.0f}"
        )

    pool.run([partial(run, *pair) for pair in zip(searches, randoms, strict=True)], note)
    found = [model.placement(search.best) for search in searches if search.best is not None]
    nearest = [search.nearest for search in searches if search.nearest is not None]
    if nearest and not (found and (stop.is_set() or short_of_time)):
        found.append(model.placement(nearest[0]))
        names, overtime = [macro.name for macro in model.macros], pool.overtime()
        try:
            if not (short_of_time and overtime.passed):
                found.append(legalise(found[-1], movable=names, seconds=overtime.budget))
        except KeyboardInterrupt:
            stop.set()
    return found
