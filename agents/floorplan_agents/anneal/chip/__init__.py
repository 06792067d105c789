"""The placer of chips with standard cells, for the objective `cells`.

Each start is a mixed-size global placement (`global_placement`). Like macros then go to the sites
of a common grid (`arrays`), by the wires that run through the cells (`dataflow`). The `search`
judges each result by the model of cell placement and by its `tidiness`, and improves the best.
"""

from functools import partial

from floorplan_agents.anneal.budget import ChainPool
from floorplan_agents.anneal.chip.problem import problem_of
from floorplan_agents.anneal.chip.search import LEGALISING_SHARE, ChipSearch, cost_of
from floorplan_agents.repair import legalise
from floorplan_env import Design, Placement
from floorplan_env.model.design import source_of
from floorplan_env.model.placement import is_whole

MOST_MACROS = 2_000  # its tables grow as their square
# A first placement takes about so long, however it is hurried.
LEAST_SECONDS = 0.3
LEAST_SECONDS_PER_CELL = 30e-6


def can_place(design: Design, pool: ChainPool) -> bool:
    """Whether the design has cells, nets and only hard macros, and there is time for one start."""
    source = source_of(design)
    cells = len(source.cluster_of) if source else 0
    needed = LEAST_SECONDS + LEAST_SECONDS_PER_CELL * max(cells, design.pin_count)
    is_hard = not any(macro.aspect for macro in design.macros)
    is_suited = (
        bool(design.clusters and design.nets) and is_hard and len(design.macros) <= MOST_MACROS
    )
    return is_suited and pool.deadline.left >= needed


def place_chip(start: Placement, movable: set[str], pool: ChainPool) -> Placement | None:
    """A legal placement, with its clusters where the model has their cells, or None."""
    problem = problem_of(start, movable)
    searches = [ChipSearch(problem, random) for random in pool.randoms()]

    def note() -> str:
        firsts = [search.finalists[0] for search in searches if search.finalists]
        if not firsts:
            return "global placement"
        return f"wirelength with cells {min(firsts, key=cost_of).estimate.hpwl:,.0f}"

    whole = None
    if start.macros.keys() & movable:
        seconds = pool.deadline.part(LEGALISING_SHARE).budget
        whole = start if is_whole(start) else legalise(start, movable=movable, seconds=seconds)
    pool.run([partial(search.run, whole, pool.stop) for search in searches], note)
    found = [candidate for search in searches for candidate in search.finalists]
    if not found:
        return None
    best = min(found, key=cost_of)
    clusters = problem.model.clusters(best.estimate)
    return Placement(start.design, best.placement.macros, clusters)
