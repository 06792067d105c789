"""Compiled code that finds one placement's wire lengths, arrival times and slacks."""

import math

from floorplan_env.kernels.jit import kernel
from floorplan_env.kernels.records import Array, Record
from floorplan_env.kernels.simd import short_loops
from floorplan_env.model.orientation import X_SIGNS, Y_SIGNS
from floorplan_env.timing.graph import Times, TimingGraph


@kernel
def run(graph: TimingGraph, nodes: Array, times: Times, _: None, __: None) -> None:
    find_lengths(graph.arcs, nodes, times.lengths)
    propagate(graph, times)


@kernel
def _pin_position(node: Record, dx: float, dy: float, relative: bool) -> tuple[float, float]:
    if relative:
        dx, dy = dx * node.width, dy * node.height
    code = node.orientation
    across, up = (dy, dx) if code & 1 else (dx, dy)
    return node.x + X_SIGNS[code] * across, node.y + Y_SIGNS[code] * up


@kernel
def ends_of(arc: Record, nodes: Array) -> tuple[float, float, float, float]:
    """The x and y of the source's pin, and then of the sink's."""
    x, y = _pin_position(nodes[arc.source], arc.source_dx, arc.source_dy, arc.source_relative)
    to_x, to_y = _pin_position(nodes[arc.sink], arc.sink_dx, arc.sink_dy, arc.sink_relative)
    return x, y, to_x, to_y


@kernel
def length_of(arc: Record, nodes: Array) -> float:
    """The Manhattan length, or 0 if an end is not placed, so slack only falls as macros arrive."""
    x, y, to_x, to_y = ends_of(arc, nodes)
    length = abs(to_x - x) + abs(to_y - y)
    return 0.0 if math.isnan(length) else length


@kernel
def find_lengths(arcs: Array, nodes: Array, lengths: Array) -> None:
    short_loops()
    for a in range(len(arcs)):
        lengths[a] = length_of(arcs[a], nodes)


@kernel
def delay_of(delay: Record, length: float, net_length: float) -> float:
    own = (delay.per_length + delay.per_square * length) * length
    return float(delay.fixed + own + delay.per_net_length * net_length)


@kernel
def _find_delays(graph: TimingGraph, times: Times) -> None:
    short_loops()
    arcs = graph.arcs
    lengths = times.lengths
    net_lengths = times.net_lengths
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
def propagate(graph: TimingGraph, times: Times) -> None:
    """Fill in the delays, arrival times, slacks and totals, given `times.lengths`."""
    short_loops()
    arcs = graph.arcs
    groups = graph.groups
    stages = graph.stages
    detailed = len(graph.delays) > 0
    if detailed:
        _find_delays(graph, times)
    for c in range(len(times.totals)):
        for a in range(len(arcs)):
            times.slacks[c, a] = math.inf
    for group in range(len(groups)):
        corner = groups[group].corner
        arrivals = times.arrivals[group]
        slacks = times.slacks[corner]
        stage = stages[group]
        delays = times.delays[corner] if detailed else times.lengths
        factor = 1.0 if detailed else groups[group].wire_delay
        for vertex in range(len(stage)):
            arrivals[vertex] = stage[vertex].launch
        for a in range(len(arcs)):
            end = arcs[a].end
            arrival = arrivals[arcs[a].start] + factor * delays[a]
            if arcs[a].is_endpoint:
                slacks[a] = min(slacks[a], stage[end].required - arrival)
            else:
                arrivals[end] = max(arrivals[end], arrival + stage[end].through)
    for c in range(len(times.totals)):
        worst = math.inf
        total = 0.0
        endpoints = 0
        for a in range(len(arcs)):
            slack = times.slacks[c, a]
            worst = min(worst, slack)
            total = total + min(slack, 0.0)
            endpoints += int(slack < math.inf)
        result = times.totals[c]
        result.worst = worst
        result.total = total
        result.endpoints = endpoints
