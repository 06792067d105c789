"""The analytic placer: of clusters around macros, or of both at once as a rough first placement."""

import math

import numpy as np

from floorplan_env.cells import kernel
from floorplan_env.kernels.jit import LazyKernel
from floorplan_env.kernels.records import Array
from floorplan_env.kernels.simd import LANES
from floorplan_env.model.design import Design, cached_on, pin_table
from floorplan_env.model.fences import corners_of
from floorplan_env.model.geometry import (
    Flags,
    Floats,
    Geometry,
    Ints,
    blockage_corners,
    geometry,
    oriented_offsets,
    pin_offsets,
    swapped,
)
from floorplan_env.model.parts import Position
from floorplan_env.model.placement import Placement

BINS_PER_BODY = 1.3
FEWEST_LINES = 16
MOST_LINES = 128
# Bodies may fill a bin to their share of the free area, and this much of the rest.
SPARE_CAPACITY = 0.7
# Charges are screened beyond this share of the die, or clusters would flee to far-off free space.
SCREENING_LENGTH = 0.08
FILLED = 0.5  # of its capacity: the least that a bin counts as holding
FIRST_REPULSION = 0.02

_spread = LazyKernel(kernel.spread)


def place_clusters(placement: Placement) -> Placement:
    design = placement.design
    if not design.clusters:
        return placement
    nodes = cached_on(design, Spreader).around(geometry(placement))
    return Placement(design, placement.macros, cluster_positions(design, nodes))


def cluster_positions(design: Design, nodes: Geometry) -> dict[str, Position]:
    corners = nodes.low[len(design.macros) :].tolist()
    return {c.name: Position(*at) for c, at in zip(design.clusters, corners, strict=False)}


def with_missing_clusters(placement: Placement) -> Placement:
    """Place the clusters that are missing. Missing macros are spread too, but stay left out."""
    design = placement.design
    if len(placement.clusters) == len(design.clusters):
        return placement
    nodes = geometry(placement)
    found = cluster_positions(design, cached_on(design, Spreader)(nodes, ~nodes.placed))
    return Placement(design, placement.macros, found | dict(placement.clusters))


class Spreader:
    """Prepares a design's arrays once, to place it any number of times, from any thread."""

    def __init__(self, design: Design) -> None:
        self._design = design
        self._springs = Springs(design)
        self._die = np.array([design.die.width, design.die.height])
        macros = len(design.macros)
        count = len(design.macros) + len(design.clusters)
        self._is_macro = np.arange(count + len(design.terminals)) < macros
        self._is_cluster = ~self._is_macro & (np.arange(len(self._is_macro)) < count)

        lines = np.sqrt(BINS_PER_BODY * count * self._die / self._die[::-1])
        self._lines = np.ceil(lines.clip(FEWEST_LINES, MOST_LINES) / LANES).astype(int) * LANES
        self._bin = self._die / self._lines
        self._unit = math.sqrt(self._bin.prod())
        x, y = (_cosines(n) for n in self._lines)
        self._cosines = kernel.Cosines(x, x.T.copy(), y, y.T.copy())
        u, v = (np.pi * np.arange(self._lines[i]) * self._unit / self._die[i] for i in (0, 1))
        self._response = 1 / (
            u**2 + v[:, None] ** 2 + 1 / (SCREENING_LENGTH**2 * self._lines.prod())
        )
        self._blocked = self._cover(*blockage_corners(design))

        self._margins = np.zeros((len(self._is_macro), 2))
        self._margins[:macros] = np.reshape([m.halo for m in design.macros], (-1, 2, 2)).sum(axis=1)
        self._room = np.tile([[0.0, 0.0], self._die], (len(self._is_macro), 1, 1))
        fences = {fence.name: corners_of(fence) for fence in design.fences}
        for i, macro in enumerate(design.macros):
            if macro.fence is not None:
                low, high = fences[macro.fence]
                self._room[i] = np.clip([low.min(axis=0), high.max(axis=0)], 0, self._die)

    def around(self, nodes: Geometry) -> Geometry:
        """Place the clusters around the other nodes, which stay as they are."""
        orientation = np.where(self._is_cluster, 0, nodes.orientation)
        return self(nodes._replace(orientation=orientation), self._is_cluster)

    def __call__(
        self, nodes: Geometry, moving: Flags, seed: int = 0, push: float = 0.0
    ) -> Geometry:
        """Place the `moving` nodes anew, as they are oriented. Macros may be left overlapping.

        `push` presses the moving macros towards the die's edges, as a share of their wires' pull.
        """
        size = swapped(nodes.shape, nodes.orientation)
        order = np.concatenate([np.flatnonzero(moving), np.flatnonzero(nodes.placed & ~moving)])
        movers = order[: np.count_nonzero(moving)]
        springs = self._springs.among(order, len(movers), nodes.orientation, self._unit)

        solid = nodes.placed & ~moving & (self._is_macro | self._is_cluster)
        occupied = np.minimum(self._blocked + self._cover(nodes.low[solid], nodes.high[solid]), 1)
        padded = size + swapped(self._margins, nodes.orientation)
        padded = padded[movers] / self._unit
        is_macro = self._is_macro[movers]
        areas = padded.prod(axis=1)
        free = max(occupied.size - occupied.sum() - areas[is_macro].sum(), 1e-3 * occupied.size)
        fill = areas[~is_macro].sum() / free if not is_macro.all() else 1.0
        capacity = min(max(fill, fill + SPARE_CAPACITY * (1 - fill)), 1e3)
        charges = np.where(is_macro, capacity, 1.0) * areas

        half = np.minimum(size, self._room[:, 1] - self._room[:, 0])[movers] / 2
        least = self._room[movers, 0] + half
        most = self._room[movers, 1] - half
        centres = nodes.centres[order]
        jitter = np.random.default_rng(seed).uniform(0.45, 0.55, least.shape)
        centres[: len(movers)] = least + jitter * (most - least)

        bodies = np.zeros(len(order), kernel.BODY)
        bodies["x"], bodies["y"] = centres.T / self._unit
        own = bodies[: len(movers)]
        spread = padded.clip(self._bin / self._unit, self._die / self._unit)
        own["width"], own["height"] = spread.T
        own["thickness"] = charges / spread.prod(axis=1)
        own["least_x"], own["least_y"] = least.T / self._unit
        own["most_x"], own["most_y"] = most.T / self._unit
        own["push"] = push * is_macro * charges / charges.sum()

        plan = np.zeros(1, kernel.PLAN)
        total = max(charges.sum(), 1e-20)
        repulsion = FIRST_REPULSION / (total * capacity * math.sqrt(occupied.size))
        plan["bin_width"], plan["bin_height"] = self._bin / self._unit
        plan["capacity"] = capacity
        plan["filled"] = FILLED * capacity
        plan["charge"] = total
        plan["repulsion"] = repulsion
        plan["movers"] = len(movers)
        field = kernel.Field(
            fixed=np.array(capacity * occupied, np.float32),
            charge=np.zeros(occupied.shape, np.float32),
            potential=np.zeros(occupied.shape, np.float32),
            between=np.zeros(occupied.shape, np.float32),
            response=np.array(self._response, np.float32),
        )
        _spread(plan, bodies, springs, field, self._cosines)

        found = np.column_stack([own["x"], own["y"]]).astype(np.float64) * self._unit
        low, high = nodes.low.copy(), nodes.high.copy()
        low[movers] = found.clip(least, most) - size[movers] / 2
        high[movers] = low[movers] + size[movers]
        return nodes._replace(low=low, high=high)

    def _cover(self, low: Floats, high: Floats) -> Floats:
        """The share of each bin that these rectangles cover, counting overlaps twice."""
        x, y = (
            np.diff(np.arange(n + 1).clip(a[:, None] / side, b[:, None] / side))
            for n, side, a, b in zip(self._lines, self._bin, low.T, high.T, strict=True)
        )
        covered: Floats = np.einsum("ij,ik->jk", y, x)
        return covered


def _cosines(count: int) -> Array:
    """The orthonormal matrix of the type II cosine transform."""
    matrix = np.cos(np.pi * np.outer(np.arange(count), np.arange(count) + 0.5) / count)
    return np.array(matrix / np.linalg.norm(matrix, axis=1, keepdims=True), np.float32)


class Springs:
    """Nets as springs from each driver to its sinks, with one spring for each pair of nodes."""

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
        springs = np.zeros(len(kept), kernel.SPRING)
        springs["a"], springs["b"] = ends[:, kept]
        springs["dx"], springs["dy"] = (b - a).T / unit
        springs["weight"] = self._weights[kept] / self._weights[kept].sum()
        return springs
