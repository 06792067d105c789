"""Where offending macros lie on each other (halos included), on blockages or off the die."""

import numpy as np

from floorplan_env.model.design import Design
from floorplan_env.model.fences import rectangles_of
from floorplan_env.model.geometry import Floats, Geometry, Ints, blockage_corners, halo_corners

MAX_EDGES = 1_024


def overlap_regions(
    design: Design, nodes: Geometry, offenders: frozenset[str], view: Floats
) -> Floats:
    """Disjoint rectangles within `view`, each as its low and high corners: (n, 4).

    Cover is counted on the grid of the offenders' edges, so the cost does not grow with the
    number of pairs. Past `MAX_EDGES` edges on an axis, they round to an even grid.
    """
    chosen = [i for i, macro in enumerate(design.macros) if macro.name in offenders]
    if not chosen:
        return np.empty((0, 4))
    fixed = np.array([design.macros[i].fixed is not None for i in chosen])
    macros = np.hstack([nodes.low[chosen], nodes.high[chosen]])
    die = np.array([[0.0, 0.0, design.die.width, design.die.height]])
    groups = [macros[~fixed], np.vstack([macros[fixed], np.hstack(blockage_corners(design))]), die]
    spaced = np.hstack(halo_corners(design, nodes))[chosen]
    groups += [spaced[~fixed], spaced[fixed]]
    groups = [group.clip(np.tile(view[:2], 2), np.tile(view[2:], 2)) for group in groups]

    xs, ys = (_edges(np.vstack(groups)[:, axis::2], design.tolerance) for axis in (0, 1))
    movable, obstacles, inside, halos, fixed_halos = (_cover(group, xs, ys) for group in groups)
    bodies = (movable > 0) & (movable + obstacles > inside)
    left, bottom, right, top = rectangles_of(bodies | (halos > 0) & (halos + fixed_halos > 1)).T
    return np.column_stack([xs[left], ys[bottom], xs[right], ys[top]])


def _edges(values: Floats, tolerance: float) -> Floats:
    edges = np.unique(values)
    edges = edges[np.diff(edges, prepend=-np.inf) > tolerance]
    return edges if len(edges) <= MAX_EDGES else np.linspace(edges[0], edges[-1], MAX_EDGES)


def _cover(rects: Floats, xs: Floats, ys: Floats) -> Ints:
    """How many rectangles cover each cell, by row and column."""
    left, right = np.searchsorted((xs[1:] + xs[:-1]) / 2, rects[:, 0::2]).T
    bottom, top = np.searchsorted((ys[1:] + ys[:-1]) / 2, rects[:, 1::2]).T
    steps = np.zeros((len(ys), len(xs)), np.int64)
    for row, column, step in (
        (bottom, left, 1),
        (bottom, right, -1),
        (top, left, -1),
        (top, right, 1),
    ):
        np.add.at(steps, (row, column), step)
    return steps.cumsum(axis=0).cumsum(axis=1)[:-1, :-1]
