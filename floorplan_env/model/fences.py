"""The geometry of fences: their rectangles, what they leave of the die, and where they meet."""

from dataclasses import replace

import numpy as np

from floorplan_env.errors import InputError
from floorplan_env.model.design import Design
from floorplan_env.model.geometry import Flags, Floats, Ints
from floorplan_env.model.parts import Die, Fence

Corners = tuple[Floats, Floats]  # low and high, each (rectangles, 2)


def room_of(design: Design, fences: dict[str, Fence], own: tuple[str, ...]) -> Fence:
    """What lies inside all of these fences, and outside the exclusive ones among the rest."""
    low, high = corners_of(fences[own[0]])
    foreign = []
    for fence in fences.values():
        lows, highs = corners_of(fence)
        depth = np.minimum(highs[:, None], high) - np.maximum(lows[:, None], low)
        if fence.exclusive and fence.name not in own and (depth > design.tolerance).all(2).any():
            foreign.append(fence)
    if len(own) == 1 and not foreign:
        return fences[own[0]]
    name = " and ".join(own) + "".join(f", less {fence.name}" for fence in foreign)
    walls = [uncovered(*corners_of(fences[one]), design.die) for one in own]
    lows, highs = map(np.vstack, zip(*walls, corners_of(*foreign), strict=True))
    low, high = uncovered(lows, highs, design.die)
    if not len(low):
        raise InputError(f"no room is left in {name}; move or widen those fences")
    return Fence(name, tuple(map(tuple, np.hstack([low, high - low]).tolist())))


def corners_of(*fences: Fence) -> Corners:
    table = np.array([r for fence in fences for r in fence.rectangles]).reshape(-1, 4)
    return table[:, :2], table[:, :2] + table[:, 2:]


def seen_from(fence: Fence, x: float, y: float) -> Fence:
    """With its rectangles measured from that point."""
    return replace(fence, rectangles=tuple((a - x, b - y, w, h) for a, b, w, h in fence.rectangles))


def uncovered(low: Floats, high: Floats, die: Die) -> Corners:
    """The part of the die outside these rectangles, as rectangles that do not overlap."""
    size = np.array([die.width, die.height])
    points = np.vstack([low, high, [0, 0], size]).clip(0, size)
    (xs, columns), (ys, rows) = (np.unique(axis, return_inverse=True) for axis in points.T)
    free = np.ones((len(ys) - 1, len(xs) - 1), np.bool_)
    spans = (*np.split(columns[:-2], 2), *np.split(rows[:-2], 2))
    for left, right, bottom, top in zip(*spans, strict=True):
        free[bottom:top, left:right] = False
    left, bottom, right, top = rectangles_of(free).T
    return np.column_stack([xs[left], ys[bottom]]), np.column_stack([xs[right], ys[top]])


def rectangles_of(cells: Flags) -> Ints:
    """Left, bottom, right and top of each run of true cells, joined to equal runs above it."""
    found = []
    began: dict[tuple[int, int], int] = {}
    for y, row in enumerate(np.pad(cells, ((0, 1), (1, 1)))):
        changes = np.flatnonzero(row[1:] != row[:-1]).tolist()
        runs = {run: began.pop(run, y) for run in zip(changes[::2], changes[1::2], strict=True)}
        found += [(left, bottom, right, y) for (left, right), bottom in began.items()]
        began = runs
    return np.array(found, np.int64).reshape(-1, 4)
