"""Nets as springs from each driver to its sinks, with one spring for each pair of nodes."""

import numpy as np

from floorplan_env.cells.kernel import SPRING
from floorplan_env.kernels.layout import Array
from floorplan_env.model.design import Design, pin_table
from floorplan_env.model.geometry import Ints, geometry, oriented_offsets, pin_offsets
from floorplan_env.model.placement import Placement


class Springs:
    def __init__(self, design: Design) -> None:
        pins = pin_table(design)
        nodes = geometry(Placement(design, {}))
        self._count = len(nodes.low)
        driver = pins.starts[pins.net]
        sinks = np.bincount(pins.net)[pins.net] - 1
        kept = np.flatnonzero((pins.node != pins.node[driver]) & (pins.weights[pins.net] > 0))
        # A net's box grows about as the root of its sinks.
        weight = pins.weights[pins.net[kept]] / np.sqrt(sinks[kept])
        ends = np.stack([kept, driver[kept]])
        ends = np.take_along_axis(ends, pins.node[ends].argsort(axis=0), axis=0)
        a, b = pins.node[ends]
        keys, spring = np.unique(a * self._count + b, return_inverse=True)
        self._ends = np.stack(np.divmod(keys, self._count))
        self._weights = np.bincount(spring, weight, len(keys))
        self._offsets = np.zeros((2, len(keys), 2))  # at either end, the mean of its pins'
        shares = (weight / self._weights[spring])[:, None]
        for total, offsets in zip(self._offsets, pin_offsets(design, nodes)[ends], strict=True):
            np.add.at(total, spring, offsets * shares)

    def among(self, order: Ints, movers: int, orientation: Ints, unit: float) -> Array:
        """The springs among the nodes in `order` that reach a mover. Their weights sum to 1."""
        body = np.full(self._count, -1)
        body[order] = np.arange(len(order))
        ends = body[self._ends]
        first = np.minimum(*ends)
        kept = np.flatnonzero((first >= 0) & (first < movers))
        a, b = (
            oriented_offsets(offsets[kept], orientation[nodes[kept]])
            for offsets, nodes in zip(self._offsets, self._ends, strict=True)
        )
        springs = np.zeros(len(kept), SPRING)
        springs["a"], springs["b"] = ends[:, kept]
        springs["dx"], springs["dy"] = (b - a).T / unit
        springs["weight"] = self._weights[kept] / self._weights[kept].sum()
        return springs
