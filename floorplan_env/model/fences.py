"""Fences as rectangles to keep off, so that all else can treat them as it treats blockages."""

import numpy as np

from floorplan_env.model.design import Design, derived
from floorplan_env.model.geometry import Floats
from floorplan_env.model.parts import Die, Fence

Corners = tuple[Floats, Floats]  # low and high, each (rectangles, 2)


def keep_outs(design: Design) -> dict[str | None, Corners]:
    """What the macros of each fence must keep off, and under None what those of no fence must.

    A design without fences has no entries.
    """
    return derived(design, _keep_outs) if design.fences else {}


def _keep_outs(design: Design) -> dict[str | None, Corners]:
    exclusive = corners_of(*(fence for fence in design.fences if fence.exclusive))
    return {None: exclusive} | {
        f.name: uncovered(*corners_of(f), design.die) for f in design.fences
    }


def corners_of(*fences: Fence) -> Corners:
    table = np.array([r for fence in fences for r in fence.rectangles]).reshape(-1, 4)
    return table[:, :2], table[:, :2] + table[:, 2:]


def uncovered(low: Floats, high: Floats, die: Die) -> Corners:
    """The part of the die outside these rectangles, as rectangles that do not overlap."""
    size = np.array([die.width, die.height])
    points = np.vstack([low, high, [0, 0], size]).clip(0, size)
    (xs, columns), (ys, rows) = (np.unique(axis, return_inverse=True) for axis in points.T)
    covered = np.zeros((len(ys), len(xs) + 1), np.int8)  # with a border that ends every run
    covered[-1] = covered[:, 0] = covered[:, -1] = 1
    spans = (*np.split(columns[:-2], 2), *np.split(rows[:-2], 2))
    for left, right, bottom, top in zip(*spans, strict=True):
        covered[bottom:top, left + 1 : right + 1] = 1

    found: list[tuple[float, ...]] = []
    growing: dict[tuple[int, int], float] = {}  # the bottom of each run of free columns
    for y, row in zip(ys, covered, strict=True):
        runs = [(a, b) for a, b in np.flatnonzero(np.diff(row)).reshape(-1, 2).tolist()]
        found += [(xs[a], growing[a, b], xs[b], y) for a, b in sorted(growing.keys() - runs)]
        growing = {run: growing.get(run, y) for run in runs}
    table = np.array(found, np.float64).reshape(-1, 4)
    return table[:, :2], table[:, 2:]
