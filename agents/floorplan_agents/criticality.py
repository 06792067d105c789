"""How critical each wire and each macro is: the least slack of any timing path through it."""

import math
from typing import NamedTuple

import numpy as np

from floorplan_env import Design
from floorplan_env.kernels.jit import LazyKernel, kernel
from floorplan_env.kernels.records import Array
from floorplan_env.kernels.simd import short_loops
from floorplan_env.model.geometry import Floats
from floorplan_env.timing import kernel as timing_kernel
from floorplan_env.timing.graph import NODE, Times, TimingGraph
from floorplan_env.timing.kernel import find_lengths, propagate
from floorplan_env.timing.timer import timer_of


class PathSlacks(NamedTuple):
    """In nanoseconds, over all corners, and infinite where no timed path passes."""

    by_net: Array
    by_node: Array
    required: Array  # by vertex, for one launch group at a time


@kernel
def _trace(graph: TimingGraph, nodes: Array, times: Times, slacks: PathSlacks, _: None) -> None:
    """Time these nodes, or with none `times.lengths`. Then carry the required times backwards."""
    short_loops()
    arcs = graph.arcs
    if len(nodes):
        find_lengths(arcs, nodes, times.lengths)
    propagate(graph, times)
    slacks.by_net[:] = math.inf
    slacks.by_node[:] = math.inf
    is_detailed = len(graph.delays) > 0
    for group in range(len(graph.groups)):
        stages = graph.stages[group]
        delays = times.delays[graph.groups[group].corner] if is_detailed else times.lengths
        factor = 1.0 if is_detailed else graph.groups[group].wire_delay
        slacks.required[:] = math.inf
        for a in range(len(arcs) - 1, -1, -1):
            arc = arcs[a]
            end = stages[arc.end]
            due = end.required if arc.is_endpoint else slacks.required[arc.end] - end.through
            due -= factor * delays[a]
            slacks.required[arc.start] = min(slacks.required[arc.start], due)
            slack = due - times.arrivals[group, arc.start]
            slacks.by_node[arc.source] = min(slacks.by_node[arc.source], slack)
            slacks.by_node[arc.sink] = min(slacks.by_node[arc.sink], slack)
            if not arc.internal:
                slacks.by_net[arc.net] = min(slacks.by_net[arc.net], slack)


_run_trace = LazyKernel(_trace, also=[timing_kernel])


class Criticality:
    """A timer that also looks backwards. Each call overwrites its `times` and `slacks`."""

    def __init__(self, design: Design) -> None:
        self.timer = timer_of(design)
        self.times = self.timer.times()
        nodes = len(design.macros) + len(design.clusters) + len(design.terminals)
        vertices = self.timer.graph.stages.shape[1]
        self.slacks = PathSlacks(np.zeros(len(design.nets)), np.zeros(nodes), np.zeros(vertices))

    def time(self, nodes: Array) -> None:
        """Time a `node_table`."""
        _run_trace(self.timer.graph, nodes, self.times, self.slacks, None)

    def net_slacks_at(self, length: float) -> Floats:
        """Each net's slack if every wire had this length."""
        self.times.lengths[:] = length * ~self.timer.graph.arcs["internal"]
        self.time(np.zeros(0, NODE))
        return self.slacks.by_net.copy()
