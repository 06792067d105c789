"""One pass over a placement, for its HPWL and its maps of density and congestion."""

import math
from typing import NamedTuple

from floorplan_env.kernels.bins import COLUMN, add_demand, bin_at, fill, obstruct, route
from floorplan_env.kernels.jit import kernel
from floorplan_env.kernels.layout import Array
from floorplan_env.kernels.simd import short_loops
from floorplan_env.model.orientation import X_SIGNS, Y_SIGNS


class Netlist(NamedTuple):
    macros: int  # so many nodes, the first ones, take routes
    bounds: Array  # each net's first pin, and then the number of pins
    node: Array
    offset: Array
    weights: Array


class Nodes(NamedTuple):
    """As in `Geometry`: NaN for a node that is not placed."""

    low: Array
    high: Array
    orientation: Array


class Maps(NamedTuple):
    hpwl: Array  # one number
    density: Array
    congestion: Array


class Scratch(NamedTuple):
    steps: Array
    last_net: Array  # for each bin, the last net that reached it
    reached: Array


@kernel
def measure(grid: Array, netlist: Netlist, nodes: Nodes, maps: Maps, scratch: Scratch) -> None:
    """`maps` and `scratch` come zeroed."""
    short_loops()
    bins, (low, high, _) = grid[0], nodes
    for net in range(len(netlist.weights)):
        left = bottom = math.inf
        right = top = -math.inf
        count = 0
        for pin in range(netlist.bounds[net], netlist.bounds[net + 1]):
            x, y = _position(netlist, nodes, pin)
            if not math.isnan(x):
                left, right, bottom, top = min(left, x), max(right, x), min(bottom, y), max(top, y)
                scratch.reached[count] = at = bin_at(bins, x, y)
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
