"""The two halves of a rough global placement: drawing bodies to their nets, and spreading them.

Taken in turns, they order a whole die far sooner than annealing or a draft's descent does.
"""

import math

import numpy as np

from floorplan_agents.deadline import Deadline
from floorplan_env.model.geometry import Floats, Ints

LARGE = 200  # bodies, from which a search gains by starting from a rough global placement
MOMENTUM = 0.9


class Springs:
    """Draws each pin to the mean of its net.

    `body` has each pin's body, net after net, and `sizes` each net's number of pins. A pin whose
    body is `count` stays at its column of `anchors`, which is (2, pins) and zero for the others.
    """

    def __init__(
        self, count: int, body: Ints, sizes: Ints, weights: Floats, anchors: Floats
    ) -> None:
        self._count = count
        self._body = body
        self._sizes = sizes
        self._anchors = anchors
        self._firsts = sizes.cumsum() - sizes
        self._net = np.repeat(np.arange(len(sizes)), sizes)
        self._weights = (weights / (sizes - 1).clip(min=1))[self._net]
        totals = np.bincount(body, self._weights, count + 1)[:count]
        self._inertia = np.where(totals, totals, 1)

    def pull(self, centres: Floats, steps: int, deadline: Deadline) -> None:
        """Move the centres by so many gradient steps on each axis."""
        count = self._count
        for axis in (0, 1):
            line = np.append(centres[:, axis], 0.0)
            speed = np.zeros(count)
            for _ in range(steps):
                if deadline.passed:
                    break
                at = line[self._body] + self._anchors[axis]
                to_mean = (np.add.reduceat(at, self._firsts) / self._sizes)[self._net] - at
                force = np.bincount(self._body, self._weights * to_mean, count + 1)[:count]
                speed = MOMENTUM * speed + force / self._inertia
                line[:count] += speed
            centres[:, axis] = line[:count]


def spread_evenly(points: Floats, areas: Floats, room: tuple[float, float]) -> Floats:
    """Spread points over a rectangle by recursive bisection, and keep their order on each axis.

    Every cell is cut across its longer side, and its macros are halved by area, until each macro
    has a cell of its own.
    """
    count = len(points)
    rows = np.arange(count)
    cell = np.zeros(count, np.int64)
    low = np.zeros((count, 2))
    size = np.tile(np.array(room, np.float64), (count, 1))
    ranks = points.argsort(axis=0, kind="stable").argsort(axis=0)
    for _ in range(math.ceil(math.log2(count)) + 1):
        axis = size.argmax(axis=1)
        order = np.argsort(cell * count + ranks[rows, axis])
        totals = np.bincount(cell, areas)
        before = np.empty(count)
        before[order] = np.cumsum(areas[order]) - areas[order] / 2
        upper = before - (np.cumsum(totals) - totals)[cell] > totals[cell] / 2
        share = np.bincount(cell, areas * ~upper)[cell] / totals[cell]
        low[rows, axis] += upper * share * size[rows, axis]
        size[rows, axis] *= np.where(upper, 1 - share, share)
        cell = 2 * cell + upper
    return low + size / 2
