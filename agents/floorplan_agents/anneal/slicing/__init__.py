"""The slicing annealer, for the objective `floorset`.

A slicing tree cuts an outline into a cell for each block, in proportion to their areas. So soft
blocks abut, and leave no gaps. Where a hard block does not fit its cell, the cost has a penalty.

As in the contest, it is not told the reference's area or wirelength.
"""

from functools import partial

from floorplan_agents.anneal.budget import ChainPool
from floorplan_agents.anneal.slicing.problem import SlicingProblem
from floorplan_agents.anneal.slicing.search import SlicingSearch
from floorplan_env import Placement


def slice_floorplan(start: Placement, movable: set[str], pool: ChainPool) -> Placement:
    """A floorplan that is legal if the blocks that stay are."""
    problem = SlicingProblem(start, movable)
    searches = [SlicingSearch(problem, random) for random in pool.randoms()]

    def note() -> str:
        best = min(search.rank for search in searches)
        return "nothing legal yet" if best.overflowing else f"soft rules missed: {best.violations}"

    pool.run([partial(search.run, pool.stop) for search in searches], note)
    return problem.placement(min(searches, key=lambda search: search.rank).best)
