"""A design laid out for the proxy kernel, to measure any number of its placements."""

import math
from collections.abc import Callable

import numpy as np

from floorplan_env.kernels.bins import BINS
from floorplan_env.kernels.jit import compile_entry
from floorplan_env.kernels.layout import Array
from floorplan_env.kernels.simd import LANES
from floorplan_env.model.capacity import routing_of
from floorplan_env.model.design import Design, pin_table
from floorplan_env.model.geometry import Floats, Geometry, pin_offsets
from floorplan_env.proxy import kernel
from floorplan_env.proxy.cost import ProxyCost

# The share of the bins, or of the ratios, that each cost averages is one in so many.
FULLEST, BUSIEST = 10, 20

_kernel: Callable[..., None] | None = None


class Meter:
    def __init__(self, design: Design) -> None:
        self.design, self.routing = design, routing_of(design)
        pins = pin_table(design)
        bounds = np.append(pins.starts, len(pins.node))
        offset = np.ascontiguousarray(pins.offset, np.float64)
        self._netlist = kernel.Netlist(len(design.macros), bounds, pins.node, offset, pins.weights)
        self._stretches = bool(pins.relative.any())
        routing = self.routing
        # The gap between lines keeps smoothing within each.
        stride = -(-(max(routing.columns, routing.rows) + routing.smoothing) // LANES) * LANES
        self.lines = routing.columns + routing.rows, stride
        self.grid = self._grid()
        longest = (design.die.width + design.die.height) * math.fsum(pins.weights)
        self.per_length = 1 / longest if longest else 0.0

    def _grid(self) -> Array:
        routing, die, grid = self.routing, self.design.die, np.zeros(1, BINS)
        width, height = die.width / routing.columns, die.height / routing.rows
        across, up = 1 / (height * routing.horizontal), 1 / (width * routing.vertical)
        grid[0] = (
            *(width, height, across, up),
            *(routing.macro_horizontal * across, routing.macro_vertical * up),
            *(routing.columns, routing.rows, routing.smoothing, self.lines[1]),
        )
        return grid

    def __call__(self, nodes: Geometry) -> ProxyCost:
        global _kernel
        netlist, shape = self._netlist, (self.routing.rows, self.routing.columns)
        if self._stretches:
            netlist = netlist._replace(offset=np.ascontiguousarray(pin_offsets(self.design, nodes)))
        bins, room = math.prod(shape), math.prod(self.lines)
        maps = kernel.Maps(np.zeros(1), np.zeros(bins), np.zeros(room))
        scratch = kernel.Scratch(
            np.zeros(room), np.zeros(bins, np.int64), np.zeros(bins + 1, np.int64)
        )
        placed = kernel.Nodes(
            *map(np.ascontiguousarray, (nodes.low, nodes.high, nodes.orientation))
        )
        arguments = self.grid, netlist, placed, maps, scratch
        _kernel = _kernel or compile_entry(kernel.measure, arguments)
        _kernel(*arguments)
        # Sums of differences leave noise around 0.
        ratios = self.planes(maps.congestion).clip(min=0)
        return ProxyCost(
            wirelength=maps.hpwl.item() * self.per_length,
            density=float(highest(maps.density, FULLEST).mean()) / 2,
            congestion=float(highest(ratios.ravel(), BUSIEST).mean()),
            routing=self.routing,
            density_map=maps.density.reshape(shape),
            congestion_map=ratios,
        )

    def planes(self, lines: Array) -> Array:
        """Demand as the kernels lay it out, as a horizontal and a vertical map."""
        lines, rows, columns = lines.reshape(self.lines), self.routing.rows, self.routing.columns
        return np.stack([lines[:columns, :rows].T, lines[columns:, :columns]])


def highest(values: Floats, one_in: float) -> Floats:
    """That share of the values, rounded down but at least one, with the lowest of them first."""
    rest = len(values) - max(1, int(len(values) // one_in))
    return np.partition(values, rest)[rest:]
