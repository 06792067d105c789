"""Arrival times and slacks. All times are nanoseconds.

An *arc* joins two vertices of the timing graph. It is a wire from a net's driver to one of its
sinks, or else it is internal to a node. It is an *endpoint* unless its end passes the signal on.
A *lane* holds paths that one clock edge launches in one corner.
"""

import math
from typing import NamedTuple

from floorplan_env.kernels.jit import kernel
from floorplan_env.kernels.layout import Array, Record, record
from floorplan_env.kernels.simd import short_loops
from floorplan_env.model.orientation import X_SIGNS, Y_SIGNS

# The centre, which is NaN if it is not placed, and the shape in orientation N.
NODE = record(f8="x y width height", i8="orientation")
# `source` and `sink` are nodes, which give its length. `start` and `end` are vertices.
ARC = record(
    f8="source_dx source_dy sink_dx sink_dy",
    u4="source sink start end net",
    bool="source_relative sink_relative is_endpoint internal",
)
LANE = record(f8="wire_delay", u4="corner")
# An arc's delay: a constant, and terms in its length, its square and its driver's whole length.
DELAY = record(f8="fixed per_length per_square per_net_length")
# Times at a vertex in a lane: when it launches, the delay through it, and its inputs' deadline.
STAGE = record(f8="launch through required")
# The worst and the total negative slack, and the endpoints that are timed.
TOTAL = record(f8="worst total", i8="endpoints")


class Graph(NamedTuple):
    arcs: Array  # each after all that lead to it
    lanes: Array
    stages: Array  # by lane, then vertex
    delays: Array  # by corner, then arc; empty if each lane's `wire_delay` says it all


class Times(NamedTuple):
    lengths: Array  # by arc
    net_lengths: Array  # by driver; this and the next are empty if the graph has no `delays`
    delays: Array  # by corner, then arc
    arrivals: Array  # by lane, then vertex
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
def delay_of(delay: Record, length: float, net_length: float) -> float:
    own = (delay.per_length + delay.per_square * length) * length
    return float(delay.fixed + own + delay.per_net_length * net_length)


@kernel
def _find_delays(graph: Graph, times: Times) -> None:
    short_loops()
    arcs, lengths, net_lengths = graph.arcs, times.lengths, times.net_lengths
    for vertex in range(len(net_lengths)):
        net_lengths[vertex] = 0.0
    for a in range(len(arcs)):
        net_lengths[arcs[a].start] += lengths[a]
    for c in range(len(graph.delays)):
        for a in range(len(arcs)):
            times.delays[c, a] = delay_of(
                graph.delays[c, a], lengths[a], net_lengths[arcs[a].start]
            )


@kernel
def propagate(graph: Graph, times: Times) -> None:
    """From the lengths to everything else."""
    short_loops()
    arcs, lanes, stages, _ = graph
    detailed = len(graph.delays) > 0
    if detailed:
        _find_delays(graph, times)
    for c in range(len(times.totals)):
        for a in range(len(arcs)):
            times.slacks[c, a] = math.inf
    for group in range(len(lanes)):
        corner = lanes[group].corner
        arrivals, slacks, own = times.arrivals[group], times.slacks[corner], stages[group]
        delays = times.delays[corner] if detailed else times.lengths
        factor = 1.0 if detailed else lanes[group].wire_delay
        for vertex in range(len(own)):
            arrivals[vertex] = own[vertex].launch
        for a in range(len(arcs)):
            end = arcs[a].end
            arrival = arrivals[arcs[a].start] + factor * delays[a]
            if arcs[a].is_endpoint:
                slacks[a] = min(slacks[a], own[end].required - arrival)
            else:
                arrivals[end] = max(arrivals[end], arrival + own[end].through)
    for c in range(len(times.totals)):
        worst, total, endpoints = math.inf, 0.0, 0
        for a in range(len(arcs)):
            slack = times.slacks[c, a]
            worst, total = min(worst, slack), total + min(slack, 0.0)
            endpoints += int(slack < math.inf)
        result = times.totals[c]
        result.worst, result.total, result.endpoints = worst, total, endpoints
