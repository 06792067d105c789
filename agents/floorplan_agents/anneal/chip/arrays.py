"""From a rough placement to a legal one, in which each family of like macros stands on a grid."""

import numpy as np

from floorplan_agents.anneal.chip.assignment import Effort, Guide, assigned
from floorplan_agents.anneal.chip.problem import Problem
from floorplan_agents.anneal.chip.sites import Layout, flips_of, site_grid
from floorplan_agents.deadline import Deadline
from floorplan_agents.repair import legalise
from floorplan_env import Placement, Position
from floorplan_env.model.geometry import geometry, halo_corners, oriented_offsets
from floorplan_env.model.orientation import CODES, oriented

MOST_GRIDS = 32  # for the largest families. More would not fit together


def arranged(
    problem: Problem,
    guide: Guide,
    layout: Layout,
    effort: Effort,
    random: np.random.Generator,
    deadline: Deadline,
) -> Placement:
    """The macros alone, a family at a time. It may be illegal in a crowded die.

    A macro that is tied to others, or has no like or no grid with room, is legalised from where the
    guide has it.
    """
    design = problem.design
    placement = problem.start
    loose = sorted({int(i) for macros in problem.tied for i in macros if problem.moving[i]})
    sizes = sorted(map(len, problem.families), reverse=True)
    least_family = max([layout.least_family, *(size + 1 for size in sizes[MOST_GRIDS:])])
    for family in problem.families:
        if len(family) < least_family:
            loose += family.tolist()
            continue
        placement = _with_loose(problem, placement, guide, loose, deadline)
        loose = []
        nodes = geometry(placement)
        standing = nodes.placed[: len(design.macros)]
        low, high = halo_corners(design, nodes)
        middle = guide.centres[family].mean(axis=0)
        grid = site_grid(design, family[0], layout, (low[standing], high[standing]), middle)
        if grid is None or grid.allowed.any(axis=0).sum() < len(family):
            loose += family.tolist()
            continue
        centres = np.where(standing[:, None], nodes.centres[: len(standing)], guide.centres)
        seed = int(random.integers(2**63))
        found = assigned(problem, guide._replace(centres=centres), family, grid, effort, seed)
        names = [design.macros[i].name for i in family]
        placement = Placement(design, {**placement.macros, **dict(zip(names, found, strict=True))})
    placement = problem.with_clusters(_with_loose(problem, placement, guide, loose, deadline))
    names = [design.macros[i].name for i in np.flatnonzero(problem.moving)]
    return Placement(design, legalise(placement, movable=names, seconds=deadline.budget).macros)


def _with_loose(
    problem: Problem, placement: Placement, guide: Guide, loose: list[int], deadline: Deadline
) -> Placement:
    """With these macros added, clear of those that stand. Any others stay left out."""
    if not loose:
        return placement
    design = problem.design
    added = {design.macros[i].name: _facing(problem, guide, i) for i in loose}
    rough = Placement(design, {**placement.macros, **added})
    return legalise(rough, movable=added, seconds=deadline.budget)


def _facing(problem: Problem, guide: Guide, index: int) -> Position:
    """Where the guide has the macro, flipped so that its pins face what they are wired to."""
    macro = problem.design.macros[index]
    centre = guide.centres[index]
    pull = guide.flow.weights[index] @ np.sign(
        np.vstack([guide.centres, guide.flow.anchors]) - centre
    )
    flips = [o for o in flips_of(macro.orientations[0]) if o in macro.orientations]
    centroid = np.tile(problem.centroids[index], (len(flips), 1))
    reach = oriented_offsets(centroid, np.array([CODES[o] for o in flips])) @ pull
    orientation = flips[int(reach.argmax())]
    x, y = centre - np.array(oriented(macro.width, macro.height, orientation)) / 2
    return Position(x, y, orientation)
