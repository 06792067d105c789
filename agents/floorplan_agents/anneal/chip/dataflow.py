"""How many wires run between two macros, or from a macro to the logic, through the cells between.

Cells that lie loose among the macros follow them, so moving a macro with its cells held still
misjudges the move. Here each wire becomes a spring that pulls as hard as it does, and the loose
cells are eliminated from the network of springs (a Schur complement).
"""

from typing import NamedTuple

import numpy as np

from floorplan_env.cells.estimate.coarsening import Nets
from floorplan_env.cells.estimate.model import CellModel
from floorplan_env.cells.graph import merged_edges
from floorplan_env.model.geometry import Flags, Floats, Ints

LOGIC_BINS = 16  # across the die. The dense logic and the terminals of one bin are one anchor
DENSE = 0.35  # the share of a bin's surroundings that cells fill, from which they count as logic
SURROUNDINGS = 0.05  # of the die's side
MOST_LOOSE = 1_500  # bodies; those nearest each other are merged down to this
SHORTEST = 0.5  # of a bin of the model: no spring is stiffer than a wire so long


class Dataflow(NamedTuple):
    weights: Floats  # (macros, macros + anchors)
    anchors: Floats  # (anchors, 2)


def pin_centroids(model: CellModel, nets: Nets) -> Floats:
    """By macro, the mean offset of its pins."""
    weights = nets.weights[nets.net]
    sums = [np.bincount(nets.node, weights * axis, model.macros) for axis in nets.offset.T]
    total = np.bincount(nets.node, weights, model.macros).clip(min=1e-300)
    centroids: Floats = (np.column_stack(sums) / total[:, None])[: model.macros]
    return centroids


def dataflow(model: CellModel, nets: Nets, centres: Floats) -> Dataflow:
    """For the nodes at these `centres`, with the `nets` as the macros are oriented."""
    macros = model.macros
    points = centres[nets.node] + nets.offset
    pin_a, pin_b, weights = _bound_to_bound(nets, points)
    shortest = SHORTEST * model.bins.unit
    stiffness = weights / (abs(points[pin_a] - points[pin_b]).sum(axis=1) + shortest)

    is_anchored = np.append(_is_dense(model, centres), True)[(nets.node - macros).clip(min=0)]
    is_anchored &= nets.node >= macros
    anchor, anchors = _anchors(model, points[is_anchored], nets.weights[nets.net[is_anchored]])
    kept = macros + len(anchors)
    number = np.where(nets.node < macros, nets.node, nets.node + len(anchors))
    number[is_anchored] = macros + anchor
    a, b, stiffness = _contracted(number[pin_a], number[pin_b], stiffness, kept)

    count = max(kept, a.max(initial=0) + 1, b.max(initial=0) + 1)
    springs = np.bincount(a * count + b, stiffness, count * count).reshape(count, count)
    springs += springs.T
    # The slight leak keeps cells that reach no macro or anchor from making it singular.
    loose = np.diag(springs[kept:].sum(axis=1) * (1 + 1e-9)) - springs[kept:, kept:]
    following = np.linalg.solve(loose, springs[kept:, :macros])
    effective = springs[:macros, :kept] + following.T @ springs[kept:, :kept]
    np.fill_diagonal(effective, 0)

    ends = np.vstack([centres[:macros] + pin_centroids(model, nets), anchors])
    distances = abs(ends[:macros, None] - ends).sum(axis=2)
    return Dataflow(effective * (distances + shortest), anchors)


def _bound_to_bound(nets: Nets, points: Floats) -> tuple[Ints, Ints, Floats]:
    """Two pins and a weight for each spring. Every pin is tied to its net's outermost ones."""
    degrees = nets.degrees
    stops = np.cumsum(degrees)
    pins = np.arange(len(points))
    outermost = []
    for axis in points.T:
        order = np.lexsort((axis, nets.net))
        outermost += [order[stops - degrees][nets.net], order[stops - 1][nets.net]]
    weights = (nets.weights / (2 * degrees))[nets.net]
    return np.tile(pins, 4), np.concatenate(outermost), np.tile(weights, 4)


def _is_dense(model: CellModel, centres: Floats) -> Flags:
    """Which bodies stand among so many others that they could not follow a macro."""
    bins = model.bins
    place = (centres[model.bodies] / bins.size).astype(np.int64).clip(0, bins.counts - 1)
    fill = bins.fill(centres[model.bodies], model.areas)
    x, y = (_blur(count) for count in bins.counts)
    is_dense: Flags = (y @ fill @ x.T)[place[:, 1], place[:, 0]] > DENSE
    return is_dense


def _blur(count: int) -> Floats:
    steps = np.arange(count)
    matrix = np.exp(-(((steps[:, None] - steps) / (SURROUNDINGS * count)) ** 2))
    blur: Floats = matrix / matrix.sum(axis=1, keepdims=True)
    return blur


def _anchors(model: CellModel, points: Floats, weights: Floats) -> tuple[Ints, Floats]:
    """Each point's anchor, and where the anchors are."""
    place = (points / model.die * LOGIC_BINS).astype(np.int64).clip(0, LOGIC_BINS - 1)
    anchor = np.unique(place[:, 0] * LOGIC_BINS + place[:, 1], return_inverse=True)[1]
    sums = np.column_stack([np.bincount(anchor, weights * axis) for axis in points.T])
    return anchor, sums / np.bincount(anchor, weights)[:, None]


def _contracted(a: Ints, b: Ints, stiffness: Floats, kept: int) -> tuple[Ints, Ints, Floats]:
    """The springs, with the stiffest between loose nodes contracted. The first nodes are `kept`."""
    while True:
        is_spring = (a != b) & (stiffness > 0)
        a, b = a[is_spring], b[is_spring]
        names, number = np.unique(np.concatenate([np.arange(kept), a, b]), return_inverse=True)
        a, b = np.split(number[kept:], 2)
        a, b, stiffness = merged_edges(a, b, stiffness[is_spring], len(names))
        surplus = len(names) - kept - MOST_LOOSE
        if surplus <= 0:
            return a, b, stiffness
        # A node joins the one, earlier in the numbering, that it follows most closely.
        total = np.bincount(np.append(a, b), np.tile(stiffness, 2))
        share = stiffness / np.where(a < kept, total[b], np.minimum(total[a], total[b]))
        order = np.flatnonzero(b >= kept)
        order = order[np.argsort(-share[order], kind="stable")]
        order = order[np.sort(np.unique(b[order], return_index=True)[1])]
        order = order[: min(surplus, len(order) // 3 + 1)]
        target = np.arange(len(names))
        target[b[order]] = a[order]
        while (target != target[target]).any():
            target = target[target]
        a, b = target[a], target[b]
