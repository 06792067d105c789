"""Where clusters stand, given a file that places their standard cells, and the reverse."""

import numpy as np

from floorplan_env.limits import SMALLEST
from floorplan_env.model.design import Design, source_of
from floorplan_env.model.geometry import Floats, geometry
from floorplan_env.model.parts import Position
from floorplan_env.model.placement import Placement


def clusters_around(design: Design, centres: Floats, areas: Floats) -> dict[str, Position]:
    """Each cluster at the area-weighted centre of its cells. Unplaced cells hold NaN."""
    source = source_of(design)
    if source is None:
        return {}
    count = len(design.clusters)
    known = (source.cluster_of >= 0) & (source.cluster_of < count) & ~np.isnan(centres[:, 0])
    group = source.cluster_of[known]
    weights = np.maximum(areas[known], SMALLEST)
    total = np.bincount(group, weights, count).tolist()
    xs, ys = (np.bincount(group, weights * axis, count).tolist() for axis in centres[known].T)
    return {
        cluster.name: Position(x / area - cluster.width / 2, y / area - cluster.height / 2)
        for cluster, x, y, area in zip(design.clusters, xs, ys, total, strict=True)
        if area
    }


def cell_centres(placement: Placement) -> Floats:
    """For each of the source's cells, its own centre if it is placed, or its cluster's, or NaN."""
    if cells := placement.cells:
        return cells.corners + cells.sizes / 2
    design = placement.design
    nodes = geometry(placement)
    source = source_of(design)
    group = np.zeros(0, np.int64) if source is None else source.cluster_of
    centres = nodes.centres[len(design.macros) :][: len(design.clusters)]
    padded = np.vstack([centres, [np.nan, np.nan]])
    return padded[np.where(group < len(centres), group, -1)]
