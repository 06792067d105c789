"""Arrival times and slacks. All times are nanoseconds.

An *arc* runs from a net's driver to one of its sinks. It is an *endpoint* unless the sink is
combinational. A *lane* holds the paths that one clock launches in one corner.
"""

import math
from typing import NamedTuple

from floorplan_env.kernels.jit import kernel
from floorplan_env.kernels.layout import Array, Record, record
from floorplan_env.kernels.simd import short_loops
from floorplan_env.model.orientation import X_SIGNS, Y_SIGNS

# The centre, which is NaN if it is not placed, and the shape in orientation N.
NODE = record(f8="x y width height", i8="orientation")
ARC = record(
    f8="source_dx source_dy sink_dx sink_dy",
    u4="source sink net",
    bool="source_relative sink_relative ends",
)
LANE = record(f8="wire_delay", u4="corner")
# Times at a node in a lane: when its outputs start, the delay through it, and its inputs' deadline.
STAGE = record(f8="launch through required")
# The worst and the total negative slack, and the endpoints that are timed.
TOTAL = record(f8="worst total", i8="endpoints")


class Graph(NamedTuple):
    arcs: Array  # each after all that lead to it
    lanes: Array
    stages: Array  # by lane, then node


class Times(NamedTuple):
    lengths: Array  # by arc
    arrivals: Array  # by lane, then node: at its outputs
    slacks: Array  # by corner, then arc; infinite where nothing is timed
    totals: Array  # by corner


@kernel
def run(graph: Graph, nodes: Array, times: Times, _: None, __: None) -> None:
    measure(graph.arcs, nodes, times.lengths)
    propagate(graph, times)


@kernel
def _pin(node: Record, dx: float, dy: float, relative: bool) -> tuple[float, float]:
    if relative:
        dx, dy = dx * node.width, dy * node.height
    code = node.orientation
    across, up = (dy, dx) if code & 1 else (dx, dy)
    return node.x + X_SIGNS[code] * across, node.y + Y_SIGNS[code] * up


@kernel
def ends_of(arc: Record, nodes: Array) -> tuple[float, float, float, float]:
    x, y = _pin(nodes[arc.source], arc.source_dx, arc.source_dy, arc.source_relative)
    to_x, to_y = _pin(nodes[arc.sink], arc.sink_dx, arc.sink_dy, arc.sink_relative)
    return x, y, to_x, to_y


@kernel
def length_of(arc: Record, nodes: Array) -> float:
    """0 if an end is not placed, so a partial placement's slack can only fall as it grows."""
    x, y, to_x, to_y = ends_of(arc, nodes)
    length = abs(to_x - x) + abs(to_y - y)
    return 0.0 if math.isnan(length) else length


@kernel
def measure(arcs: Array, nodes: Array, lengths: Array) -> None:
    short_loops()
    for a in range(len(arcs)):
        lengths[a] = length_of(arcs[a], nodes)


@kernel
def propagate(graph: Graph, times: Times) -> None:
    """From the lengths to everything else."""
    short_loops()
    arcs, lanes, stages = graph
    for c in range(len(times.totals)):
        for a in range(len(arcs)):
            times.slacks[c, a] = math.inf
    for lane in range(len(lanes)):
        arrivals, slacks, own = times.arrivals[lane], times.slacks[lanes[lane].corner], stages[lane]
        wire_delay = lanes[lane].wire_delay
        for node in range(len(own)):
            arrivals[node] = own[node].launch
        for a in range(len(arcs)):
            sink = arcs[a].sink
            arrival = arrivals[arcs[a].source] + wire_delay * times.lengths[a]
            if arcs[a].ends:
                slacks[a] = min(slacks[a], own[sink].required - arrival)
            else:
                arrivals[sink] = max(arrivals[sink], arrival + own[sink].through)
    for c in range(len(times.totals)):
        worst, total, endpoints = math.inf, 0.0, 0
        for a in range(len(arcs)):
            slack = times.slacks[c, a]
            worst, total = min(worst, slack), total + min(slack, 0.0)
            endpoints += int(slack < math.inf)
        result = times.totals[c]
        result.worst, result.total, result.endpoints = worst, total, endpoints
