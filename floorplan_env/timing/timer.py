"""The timer: it builds a design's timing graph once, and then times any of its placements."""

from collections.abc import Callable, Sequence

import numpy as np

from floorplan_env.kernels.records import Array
from floorplan_env.model.clocks import Clock, Corner
from floorplan_env.model.design import Design, cached_on
from floorplan_env.model.geometry import Geometry
from floorplan_env.timing.corner import CornerTiming
from floorplan_env.timing.defaults import (
    corners_of,
    has_cell_paths,
    has_wire_model,
    wire_rc_of,
    wires_of,
)
from floorplan_env.timing.graph import DELAY, LAUNCH_GROUP, NODE, STAGE, TOTAL, Times, TimingGraph
from floorplan_env.timing.netlist import TimingNetlist
from floorplan_env.timing.selections import Selector

_kernel: Callable[..., None] | None = None


class Timer:
    """Call it with a `node_table` to get `Times`. It keeps no results, so threads may share it.

    Where the data leave a choice it is pessimistic, so that it can show a limit to be met. An
    `optimistic` one has the same arcs and chooses the other way, to show that a limit is missed.
    """

    def __init__(self, design: Design, corners: Sequence[Corner], optimistic: bool = False) -> None:
        self.design = design
        self.corners = corners
        netlist = TimingNetlist(design, corners)
        selector = Selector(netlist)
        self.netlist = netlist
        self.selector = selector
        self.corner_timings = [CornerTiming(netlist, selector, one, optimistic) for one in corners]
        self.period = min(timing.shortest_period for timing in self.corner_timings)
        # For each launch group. A path from a port with no delay has no clock.
        self.clocks: list[Clock | None] = [
            group.edge.clock for timing in self.corner_timings for group in timing.groups
        ]

        ideal = np.logical_and.reduce([timing.clocks.ideal for timing in self.corner_timings])
        timed = ~ideal[netlist.arcs["start"]]
        self.rows = netlist.rows[timed]  # of the pin table, for each arc's two ends
        self.graph = TimingGraph(
            netlist.arcs[timed], self._launch_groups(), self._stages(), self._delays(timed)
        )

        self.transition_per_length, self.max_transition = self._strictest_transition()

    def _strictest_transition(self) -> tuple[float, float | None]:
        """A unit of wire's transition, and its limit, in the corner that allows the least wire."""
        transition = wires_of(self.design).transition_ns
        limited = [
            (transition * (corner.scale * corner.wire_scale), limit)
            for corner in self.corners
            if (limit := corner.mode.max_transition_ns)
        ]
        return max(limited, key=lambda pair: pair[0] / pair[1], default=(0.0, None))

    def _launch_groups(self) -> Array:
        rows = [
            (timing.delays.wire_delay, corner)
            for corner, timing in enumerate(self.corner_timings)
            for _ in timing.groups
        ]
        return np.array(rows, LAUNCH_GROUP)

    def _stages(self) -> Array:
        stages = [group.stages for timing in self.corner_timings for group in timing.groups]
        return np.array(stages, STAGE).reshape(len(stages), len(self.netlist.node))

    def _delays(self, timed: Array) -> Array:
        """None are needed where every arc is a wire with one delay for a unit of length."""
        if not self.netlist.arcs["internal"].any() and not wire_rc_of(self.design):
            return np.zeros((0, 0), DELAY)
        return np.array([timing.delays.arcs[timed] for timing in self.corner_timings], DELAY)

    def times(self) -> Times:
        """Empty arrays for one result."""
        arcs = len(self.graph.arcs)
        corners = len(self.corners)
        return Times(
            lengths=np.zeros(arcs),
            net_lengths=np.zeros(len(self.netlist.node) if len(self.graph.delays) else 0),
            delays=np.zeros(self.graph.delays.shape),
            arrivals=np.zeros(self.graph.stages.shape),
            slacks=np.zeros((corners, arcs)),
            totals=np.zeros(corners, TOTAL),
        )

    def __call__(self, nodes: Array) -> Times:
        global _kernel
        times = self.times()
        arguments = self.graph, nodes, times, None, None
        if _kernel is None:
            from floorplan_env.kernels.jit import compile_entry  # Numba is slow to load
            from floorplan_env.timing.kernel import run

            _kernel = compile_entry(run, arguments)
        _kernel(*arguments)
        return times


def node_table(nodes: Geometry) -> Array:
    """A placement's geometry as `NODE` records."""
    table = np.empty(len(nodes.low), NODE)
    table["x"], table["y"] = nodes.centres.T
    table["width"], table["height"] = nodes.shape.T
    table["orientation"] = nodes.orientation
    return table


def timer_of(design: Design) -> Timer:
    """The design's pessimistic timer, of all its corners."""
    return cached_on(design, _full_timer)


def optimistic_timer_of(design: Design) -> Timer:
    """The design's optimistic timer. It is `timer_of` itself where the data leave no choice."""
    return cached_on(design, _optimistic_timer)


def search_timer_of(design: Design) -> Timer:
    """The timer that searches use, of only the corners that the intent focuses on."""
    is_focused = design.intent and design.intent.focus
    return cached_on(design, _focused_timer if is_focused else _full_timer)


def _full_timer(design: Design) -> Timer:
    return Timer(design, corners_of(design))


def _optimistic_timer(design: Design) -> Timer:
    timer = timer_of(design)
    timings = timer.corner_timings
    if (
        timer.netlist.has_library_cells()
        or any(not rule.exact for timing in timings for rule in timing.windows.rules)
        or any(timing.clocks.guessed.any() for timing in timings)
        or any(corner.mode.has_edge_pairs for corner in timer.corners)
        or has_cell_paths(design)
        or not has_wire_model(design)
    ):
        return Timer(design, timer.corners, optimistic=True)
    return timer


def _focused_timer(design: Design) -> Timer:
    """A focus on corners that have no clock would time nothing, so then all count."""
    focus = design.intent.focus if design.intent else ()
    corners = corners_of(design)
    return Timer(design, [corner for corner in corners if corner.name in focus] or corners)
