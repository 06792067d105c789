"""Annealing of the macros alone, for the score, the HPWL or the area."""

from functools import partial

import numpy as np

from floorplan_agents.anneal.budget import ChainBudget, ChainPool
from floorplan_agents.anneal.lattice.drafts import DraftMaker, suits_drafts
from floorplan_agents.anneal.lattice.initial import initial_bodies, is_short_of_time, skyline_bodies
from floorplan_agents.anneal.lattice.model import LatticeModel
from floorplan_agents.anneal.lattice.search import LatticeSearch
from floorplan_agents.repair import legalise
from floorplan_agents.repair.board import updated
from floorplan_agents.repair.ties import sites_beside_held
from floorplan_env import Placement
from floorplan_env.cells.placer import with_missing_clusters
from floorplan_env.grader import count_violations
from floorplan_env.measures import OBJECTIVES, rank

REPAIR_SHARE = 0.7  # of a budget that is too short to anneal, at most, for legalising a start


def pack(
    start: Placement, moving: set[str], objective: str, pool: ChainPool, is_rough: bool = False
) -> Placement:
    """The best placement of the macros in `moving`, which is never worse than `start`.

    Clusters that `start` lacks stand in rough places meanwhile, and are placed afterwards.
    """
    design = start.design
    found = [start]
    partial_start = not moving <= start.macros.keys()
    if sites := sites_beside_held(start, moving):
        found.append(updated(start, sites))
        moving = moving - sites.keys()
    short_of_time = is_short_of_time(len(moving), pool.deadline, is_rough)
    spent = False
    if short_of_time and not moving.isdisjoint(start.macros):
        repairing = pool.deadline.part(REPAIR_SHARE)
        found.append(legalise(found[-1], movable=moving, seconds=repairing.budget))
        spent = pool.deadline.passed
    if moving and not spent:
        model = LatticeModel(with_missing_clusters(found[-1]), moving, objective)
        found += _search(model, short_of_time, is_rough, pool)
    if partial_start and not count_violations(found[-1], 1):
        del found[0]  # the start cannot win, so its clusters need no places
    whole = [with_missing_clusters(Placement(design, p.macros, start.clusters)) for p in found]
    if len(whole) == 1:
        return whole[0]
    return min(whole, key=lambda placement: rank(placement, objective))


def _search(
    model: LatticeModel, short_of_time: bool, is_rough: bool, pool: ChainPool
) -> list[Placement]:
    """Each chain's best legal placement and, if one ended with overlaps, a repair of that."""
    stop = pool.stop
    randoms = pool.randoms()
    if short_of_time:  # skyline packing in several threads would be no quicker
        randoms = randoms[:1]
    searches = [LatticeSearch(model, random, stop) for random in randoms]
    warm = any(macro.name in model.start.macros for macro in model.macros)
    drafts = DraftMaker(model) if suits_drafts(model) and not short_of_time else None

    def run(search: LatticeSearch, random: np.random.Generator, budget: ChainBudget) -> None:
        if drafts and drafts.fits(budget, 1.0):
            search.run_from_drafts(budget, drafts)
            if search.best is not None or stop.is_set() or not drafts.fits(budget, 1 - budget.used):
                return
        if warm:
            given = model.bodies(model.start)
        elif short_of_time:
            given = skyline_bodies(model, random, budget, stop)
        else:
            given = initial_bodies(model, random, budget, stop)
        if short_of_time:
            search.polish(budget, given)
        else:
            search.run(budget, given, warm, is_rough)

    def note() -> str:
        if stop.is_set():
            return "interrupted: clearing the overlaps"
        loss = min(search.loss for search in searches)
        if loss == np.inf:
            return "packing" if short_of_time else "nothing legal yet"
        if OBJECTIVES[model.objective].higher_is_better:
            return f"best {model.objective} {-loss:.6f}"
        return f"best {model.objective} {loss:,.0f}"

    pool.run([partial(run, *pair) for pair in zip(searches, randoms, strict=True)], note)
    found = [model.placement(search.best) for search in searches if search.best is not None]
    nearest = [search.nearest for search in searches if search.nearest is not None]
    rough = None
    if nearest and not (found and (stop.is_set() or short_of_time)):
        rough = model.placement(nearest[0])
        found.append(rough)
    if model.design.constraints and (legal := [one for one in searches if one.best is not None]):
        best = found[legal.index(min(legal, key=lambda search: search.loss))]
        rough = best if count_violations(best, 1) else rough  # a step may be too coarse to touch
    if rough:
        names = [macro.name for macro in model.macros]
        overtime = pool.overtime()
        try:
            if not (short_of_time and overtime.passed):
                found.append(legalise(rough, movable=names, seconds=overtime.budget))
        except KeyboardInterrupt:
            stop.set()
    return found
