"""What an engineer would mend in a floorplan, priced in shares of its wirelength."""

import math

import numpy as np

from floorplan_agents.anneal.chip.problem import Problem
from floorplan_env.cells.estimate.descent import Bins
from floorplan_env.model.arrays import arrays_of
from floorplan_env.model.geometry import Flags, Floats, Geometry, halo_corners

# Pockets, islands and ragged arrays all lengthen the outline of the room that is left for cells.
# These two are for as many macros' sides, and as many corners, as a square array has sides.
EDGE = 0.03
CORNER = 0.03
SCATTER = 0.03  # for modules whose boxes have e times their macros' area
POCKET = 0.15  # for pockets as large as all the macros
NARROW = 2.0  # macros' sides: room in which no square this wide fits is a pocket
CHANNEL = 0.3  # of a macro's side: a narrower gap is a channel, and no part of that room
RASTER = 256


def square_sides(problem: Problem) -> float:
    """How many macros' sides the outline of a square array of them all has."""
    return 4 * math.sqrt(len(problem.moving))


def untidiness(problem: Problem, nodes: Geometry) -> float:
    design = problem.design
    low, high = halo_corners(design, nodes)
    areas = (high - low).prod(axis=1)
    side = math.sqrt(areas.mean())
    bins = Bins(problem.model.die, RASTER)
    reach = CHANNEL / 2 * side
    solid = bins.cover(low - reach, high + reach) + bins.cover(*arrays_of(design).blockages)
    pockets = _narrow(solid <= 0.5, NARROW * side / bins.size).sum() * bins.size.prod()
    solid = np.pad(solid > 0.5, 1, constant_values=True).astype(np.int64)
    upright = np.diff(solid, axis=1)
    outline = abs(upright).sum() * bins.size[1] + abs(np.diff(solid, axis=0)).sum() * bins.size[0]
    corners = abs(np.diff(upright, axis=0)).sum()

    scatter = 0.0
    for group in range(problem.groups.max() + 1):
        own = problem.groups == group
        box = (high[own].max(axis=0) - low[own].min(axis=0)).prod()
        scatter += own.mean() * math.log(box / areas[own].sum())
    ragged = (EDGE * outline / side + CORNER * corners) / square_sides(problem)
    return float(ragged + POCKET * pockets / areas.sum() + SCATTER * scatter)


def _narrow(free: Flags, window: Floats) -> Flags:
    """The free bins that no free window of so many columns and rows covers."""
    x, y = (_windows(count, size) for count, size in zip(free.shape[::-1], window, strict=True))
    is_clear = y @ ~free @ x.T == 0
    narrow: Flags = free & (y.T @ is_clear @ x == 0)
    return narrow


def _windows(count: int, size: float) -> Floats:
    """A row for each run of so many bins, with 1 at those bins."""
    length = min(max(round(size), 1), count)
    offsets = np.arange(count) - np.arange(count - length + 1)[:, None]
    return ((offsets >= 0) & (offsets < length)).astype(np.float64)
