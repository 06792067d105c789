"""Annealing of the macros alone, for the score, the HPWL or the area."""

from functools import partial

import numpy as np

from floorplan_agents.anneal.budget import Budget
from floorplan_agents.anneal.crew import Crew
from floorplan_agents.anneal.model import Model
from floorplan_agents.anneal.opening import given_bodies, opening
from floorplan_agents.anneal.search import Search
from floorplan_agents.objectives import placement_loss
from floorplan_agents.repair import legalise
from floorplan_env import Placement
from floorplan_env.cells.placer import with_missing_clusters


def pack(start: Placement, moving: set[str], objective: str, crew: Crew) -> Placement:
    """Clusters that `start` lacks stand in rough places meanwhile, and are placed afterwards."""
    design, found = start.design, [start]
    if moving:
        found += _search(Model(with_missing_clusters(start), moving, objective), crew)
    whole = [with_missing_clusters(Placement(design, p.macros, start.clusters)) for p in found]
    return min(whole, key=lambda placement: placement_loss(placement, objective))


def _search(model: Model, crew: Crew) -> list[Placement]:
    randoms, stop = crew.randoms(), crew.stop
    searches = [Search(model, random, stop) for random in randoms]
    warm = any(macro.name in model.start.macros for macro in model.macros)

    def run(search: Search, random: np.random.Generator, budget: Budget) -> None:
        given = given_bodies(model, model.start) if warm else opening(model, random, budget, stop)
        search.run(budget, given, warm)

    def note() -> str:
        if stop.is_set():
            return "interrupted: clearing the overlaps"
        loss, objective = min(search.loss for search in searches), model.objective
        if loss == np.inf:
            return "nothing legal yet"
        return (
            f"best score {-loss:.6f}" if objective == "score" else f"best {objective} {loss:,.0f}"
        )

    crew.run([partial(run, *pair) for pair in zip(searches, randoms, strict=True)], note)
    found = [model.placement(search.best) for search in searches if search.best is not None]
    nearest = [search.nearest for search in searches if search.nearest is not None]
    if nearest and not (found and stop.is_set()):
        found.append(model.placement(nearest[0]))
        try:
            found.append(legalise(found[-1], movable=[macro.name for macro in model.macros]))
        except KeyboardInterrupt:
            stop.set()
    return found
