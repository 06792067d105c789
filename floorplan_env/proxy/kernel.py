"""One pass over a placement, for its HPWL and its maps of density and congestion."""

import math
from typing import NamedTuple

import numpy as np

from floorplan_env.kernels.bins import BINS, COLUMN, add_demand, bin_at, fill, obstruct, route
from floorplan_env.kernels.jit import LazyKernel, kernel
from floorplan_env.kernels.records import Array
from floorplan_env.kernels.simd import LANES, short_loops
from floorplan_env.model.geometry import Geometry
from floorplan_env.model.orientation import X_SIGNS, Y_SIGNS
from floorplan_env.model.parts import Die
from floorplan_env.model.routing import Routing


class Netlist(NamedTuple):
    macros: int  # how many of the first nodes are macros, which block routes
    bounds: Array  # each net's first pin, and then the number of pins
    node: Array  # by pin
    offset: Array  # by pin, from its node's centre
    weights: Array  # by net


class Nodes(NamedTuple):
    """As in `Geometry`: NaN for a node that is not placed."""

    low: Array
    high: Array
    orientation: Array


class Maps(NamedTuple):
    hpwl: Array  # one number
    density: Array
    congestion: Array


class ProxyScratch(NamedTuple):
    steps: Array  # routing demand, as differences between neighbouring bins
    last_net: Array  # for each bin, the last net that reached it
    reached: Array  # the bins of the current net's pins


def grid_of(die: Die, routing: Routing) -> Array:
    """An array of one `BINS` record."""
    width = die.width / routing.columns
    height = die.height / routing.rows
    per_horizontal = 1 / (height * routing.horizontal)
    per_vertical = 1 / (width * routing.vertical)
    # The gap between lines keeps smoothing within each.
    line = max(routing.columns, routing.rows) + routing.smoothing
    grid = np.zeros(1, BINS)
    grid["width"] = width
    grid["height"] = height
    grid["per_horizontal"] = per_horizontal
    grid["per_vertical"] = per_vertical
    grid["macro_horizontal"] = routing.macro_horizontal * per_horizontal
    grid["macro_vertical"] = routing.macro_vertical * per_vertical
    grid["columns"] = routing.columns
    grid["rows"] = routing.rows
    grid["smoothing"] = routing.smoothing
    grid["stride"] = math.ceil(line / LANES) * LANES
    return grid


def maps_of(grid: Array, netlist: Netlist, nodes: Geometry, bins: int, demand_size: int) -> Maps:
    """Run `measure` on new maps, compiling it at the first call."""
    maps = Maps(hpwl=np.zeros(1), density=np.zeros(bins), congestion=np.zeros(demand_size))
    scratch = ProxyScratch(
        steps=np.zeros(demand_size),
        last_net=np.zeros(bins, np.int64),
        reached=np.zeros(bins + 1, np.int64),
    )
    placed = Nodes(*map(np.ascontiguousarray, (nodes.low, nodes.high, nodes.orientation)))
    _measure(grid, netlist, placed, maps, scratch)
    return maps


@kernel
def measure(grid: Array, netlist: Netlist, nodes: Nodes, maps: Maps, scratch: ProxyScratch) -> None:
    """`maps` and `scratch` come zeroed."""
    short_loops()
    bins = grid[0]
    low, high = nodes.low, nodes.high
    for net in range(len(netlist.weights)):
        left = bottom = math.inf
        right = top = -math.inf
        count = 0
        for pin in range(netlist.bounds[net], netlist.bounds[net + 1]):
            x, y = _position(netlist, nodes, pin)
            if not math.isnan(x):
                left, right = min(left, x), max(right, x)
                bottom, top = min(bottom, y), max(top, y)
                at = bin_at(bins, x, y)
                scratch.reached[count] = at
                flat = (at >> 16) * bins.columns + (at & COLUMN)
                count += scratch.last_net[flat] != net + 1
                scratch.last_net[flat] = net + 1
        if count:
            maps.hpwl[0] += netlist.weights[net] * (right - left + top - bottom)
            route(bins, scratch.steps, scratch.reached, count, netlist.weights[net])
    add_demand(bins, scratch.steps, maps.congestion)

    for i in range(len(low)):
        if high[i, 0] > low[i, 0]:
            fill(bins, maps.density, low[i, 0], low[i, 1], high[i, 0], high[i, 1], 1.0)
            if i < netlist.macros:
                obstruct(bins, maps.congestion, low[i, 0], low[i, 1], high[i, 0], high[i, 1], 1.0)


@kernel
def _position(netlist: Netlist, nodes: Nodes, pin: int) -> tuple[float, float]:
    node = netlist.node[pin]
    code = nodes.orientation[node]
    dx, dy = netlist.offset[pin, code & 1], netlist.offset[pin, 1 - (code & 1)]
    x = (nodes.low[node, 0] + nodes.high[node, 0]) / 2 + X_SIGNS[code] * dx
    return x, (nodes.low[node, 1] + nodes.high[node, 1]) / 2 + Y_SIGNS[code] * dy


_measure = LazyKernel(measure)
