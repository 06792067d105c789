"""The grid of square cells that actions choose among."""

import math
from typing import NamedTuple

import numpy as np

from floorplan_env.kernels.records import Axis
from floorplan_env.kernels.simd import LANES
from floorplan_env.limits import MAX_GRID
from floorplan_env.model.arrays import arrays_of
from floorplan_env.model.design import Design, cached_on, own_grid
from floorplan_env.model.geometry import Floats, fixed_corners

DEFAULT_GRIDS = (128, 256, 512)


class Grid(NamedTuple):
    cell: float
    x: Axis
    y: Axis


def make_grid(design: Design, cells: int) -> Grid:
    """`cells` along the longer side. The last line along the shorter one may reach off the die."""
    cell = max(design.die.width, design.die.height) / cells
    slack = design.tolerance / 4
    edges = np.arange(math.ceil(cells / LANES) * LANES + LANES, dtype=np.float64) * cell
    if design.pitch:
        edges = np.floor((edges + slack) / design.pitch) * design.pitch

    def axis(length: float) -> Axis:
        return Axis(length, max(1, math.ceil((length - slack) / cell)), edges)

    return Grid(cell, axis(design.die.width), axis(design.die.height))


def obstacles(design: Design) -> tuple[Floats, Floats]:
    """Low and high corners of the blockages and fixed macros, cut to the die."""
    return cached_on(design, _obstacles)


def _obstacles(design: Design) -> tuple[Floats, Floats]:
    corners = zip(arrays_of(design).blockages, fixed_corners(design), strict=True)
    low, high = map(np.vstack, corners)
    die = design.die.width, design.die.height
    return low.clip(0, die), high.clip(0, die)


def obstructed_cells(design: Design, grid: Grid) -> np.ndarray:
    """(H, W) flags for the cells that an obstacle reaches into."""
    slack = design.tolerance / 4
    low, high = obstacles(design)
    solid = (high - low > slack).all(axis=1)
    spans = [
        (
            np.searchsorted(axis.edges[1:], low[solid, i] + slack, side="right"),
            np.searchsorted(axis.edges, high[solid, i] - slack),
        )
        for i, axis in enumerate((grid.x, grid.y))
    ]
    cells = np.zeros((grid.y.cells, grid.x.cells), np.bool_)
    for left, right, bottom, top in zip(*spans[0], *spans[1], strict=True):
        cells[bottom:top, left:right] = True
    return cells


def default_cells(design: Design) -> int:
    """The coarsest usual grid at which rounding wastes under a third of the free area.

    A whole-number design loses nothing at one unit a cell, so its grid is never finer.
    """
    if own := own_grid(design):
        return own
    side = max(design.die.width, design.die.height)
    sizes = _padded_sizes(design)
    area = sizes.prod(axis=1).sum()
    free = _open_area(design) - area
    is_whole = cached_on(design, _is_whole)
    for cells in DEFAULT_GRIDS:
        if is_whole and side <= cells:
            return int(side)
        cell = side / cells
        rounded = np.ceil((sizes - design.tolerance / 4) / cell) * cell
        if rounded.prod(axis=1).sum() - area < free / 3:
            return cells
    return DEFAULT_GRIDS[-1]


def finer_grids(design: Design) -> list[int]:
    """Grids past the default that are worth a try, the coarser first."""
    if own_grid(design):
        return []
    side = max(design.die.width, design.die.height)
    finest = int(side) if cached_on(design, _is_whole) and side <= MAX_GRID else MAX_GRID
    default = default_cells(design)
    return [cells for cells in sorted({DEFAULT_GRIDS[-1], finest}) if default < cells <= finest]


def utilisation(design: Design) -> float:
    """The share of the area beside the obstacles that the movable macros and their halos take."""
    room = _open_area(design)
    area = float(_padded_sizes(design).prod(axis=1).sum())
    return area / room if room > 0 else math.inf


def _padded_sizes(design: Design) -> Floats:
    """The width and height of each movable macro with its halo."""
    arrays = arrays_of(design)
    sizes: Floats = (arrays.sizes + arrays.halos[:, :2] + arrays.halos[:, 2:])[~arrays.is_fixed]
    return sizes


def _open_area(design: Design) -> float:
    low, high = obstacles(design)
    return design.die.width * design.die.height - float((high - low).prod(axis=1).sum())


def _is_whole(design: Design) -> bool:
    """Whether every length that placing depends on is a whole number."""
    die = np.array([design.die.width, design.die.height])
    arrays = arrays_of(design)
    walls = [corners for keep_out in arrays.keep_outs for corners in keep_out.corners]
    lengths = die, _padded_sizes(design), arrays.halos, *obstacles(design), *walls
    return all((values % 1 == 0).all() for values in lengths)
