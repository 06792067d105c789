"""Standard cells: grouping them into clusters, and placing those or the cells themselves."""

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


def place_cells(
    placement: Placement, *, effort: int = 1, seed: int = 0, legalise: bool = False
) -> Placement:
    """The same placement, with the chip's standard cells placed around its macros by Coloquinte.

    The result's `cells` has the whole design's `hpwl`, `density` and `congestion`. Pictures draw
    the cells, and a file in the design's own format holds them. It needs the extra `cells`.

    `effort` is Coloquinte's, from 1 to 9. Its global placement packs the cells with no gaps, and
    leaves them overlapping a little. With `legalise`, which a DEF needs, they are spread a little
    further, and then stand on the sites of rows.
    """
    check_type(Placement, "placement", placement)
    from floorplan_env.cells import standard

    return standard.place_cells(placement, effort, seed, legalise)
