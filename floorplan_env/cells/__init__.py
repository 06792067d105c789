"""Standard cells: grouping them into clusters, and placing those."""

from floorplan_env.model.checks import check_type
from floorplan_env.model.placement import Placement


def place_clusters(placement: Placement) -> Placement:
    """The same macros, with every cluster placed anew around them. The result is deterministic.

    Nets pull as springs. Macros, blockages and other clusters repel as electric charges, as in
    ePlace, but only nearby, so that clusters do not spread over the whole die.
    """
    check_type(Placement, "placement", placement)
    from floorplan_env.cells import placer  # Numba is slow to load

    return placer.place_clusters(placement)
