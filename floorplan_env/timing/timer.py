"""A design laid out for the timing kernel, to time any number of its placements."""

from collections.abc import Callable, Sequence

import numpy as np

from floorplan_env.kernels.jit import compile_entry
from floorplan_env.kernels.layout import Array
from floorplan_env.model.clocks import Clock, Corner
from floorplan_env.model.design import Design, derived
from floorplan_env.model.geometry import Geometry
from floorplan_env.timing import kernel
from floorplan_env.timing.corner import CornerTiming
from floorplan_env.timing.defaults import (
    corners_of,
    has_cell_paths,
    has_wire_model,
    wire_rc_of,
    wires_of,
)
from floorplan_env.timing.kernel import Graph, Times
from floorplan_env.timing.netlist import TimingNetlist
from floorplan_env.timing.selections import Selector

_kernel: Callable[..., None] | None = None


class Timer:
    """It keeps no results, so threads may share it.

    Where the data leave a choice it is pessimistic, so that it can show a limit to be met. An
    `optimistic` one has the same arcs and chooses the other way, to show that a limit is missed.
    """

    def __init__(self, design: Design, corners: Sequence[Corner], optimistic: bool = False) -> None:
        self.design, self.corners = design, corners
        self.netlist = netlist = TimingNetlist(design, corners)
        self.selector = selector = Selector(netlist)
        self.corner_timings = [CornerTiming(netlist, selector, one, optimistic) for one in corners]
        self.period = min(timing.shortest_period for timing in self.corner_timings)
        # For each lane. A path from a port with no delay has no clock.
        self.clocks: list[Clock | None] = [
            group.edge.clock for timing in self.corner_timings for group in timing.groups
        ]

        ideal = np.logical_and.reduce([timing.clocks.ideal for timing in self.corner_timings])
        timed = ~ideal[netlist.arcs["start"]]
        self.rows = netlist.rows[timed]  # of the pin table, for each arc's two ends
        self.graph = Graph(
            netlist.arcs[timed], self._launch_groups(), self._stages(), self._delays(timed)
        )

        # The corner whose limit the shortest wire would break.
        transition = wires_of(design).transition_ns
        limited = [
            (transition * (corner.scale * corner.wire_scale), limit)
            for corner in corners
            if (limit := corner.mode.max_transition_ns)
        ]
        strictest = max(limited, key=lambda pair: pair[0] / pair[1], default=(0.0, None))
        self.transition_per_length: float = strictest[0]
        self.max_transition: float | None = strictest[1]

    def _launch_groups(self) -> Array:
        rows = [
            (timing.delays.wire_delay, corner)
            for corner, timing in enumerate(self.corner_timings)
            for _ in timing.groups
        ]
        return np.array(rows, kernel.LANE)

    def _stages(self) -> Array:
        stages = [group.stages for timing in self.corner_timings for group in timing.groups]
        return np.array(stages, kernel.STAGE).reshape(len(stages), len(self.netlist.node))

    def _delays(self, timed: Array) -> Array:
        """None are needed where every arc is a wire with one delay for a unit of length."""
        if not self.netlist.arcs["internal"].any() and not wire_rc_of(self.design):
            return np.zeros((0, 0), kernel.DELAY)
        return np.array([timing.delays.arcs[timed] for timing in self.corner_timings], kernel.DELAY)

    def times(self) -> Times:
        """Room for one result."""
        arcs, corners = len(self.graph.arcs), len(self.corners)
        return Times(
            lengths=np.zeros(arcs),
            net_lengths=np.zeros(len(self.netlist.node) if len(self.graph.delays) else 0),
            delays=np.zeros(self.graph.delays.shape),
            arrivals=np.zeros(self.graph.stages.shape),
            slacks=np.zeros((corners, arcs)),
            totals=np.zeros(corners, kernel.TOTAL),
        )

    def __call__(self, nodes: Array) -> Times:
        global _kernel
        arguments = self.graph, nodes, self.times(), None, None
        _kernel = _kernel or compile_entry(kernel.run, arguments)
        _kernel(*arguments)
        return arguments[2]


def node_table(nodes: Geometry) -> Array:
    table = np.empty(len(nodes.low), kernel.NODE)
    table["x"], table["y"] = nodes.centres.T
    table["width"], table["height"] = nodes.shape.T
    table["orientation"] = nodes.orientation
    return table


def timer_of(design: Design) -> Timer:
    """Of all corners."""
    return derived(design, _full)


def optimistic_timer_of(design: Design) -> Timer:
    """Of all corners. It is `timer_of` itself where the data leave no choice."""
    return derived(design, _optimistic)


def search_timer_of(design: Design) -> Timer:
    """Of the corners that the intent is focused on."""
    return derived(design, _focused) if design.intent and design.intent.focus else timer_of(design)


def _full(design: Design) -> Timer:
    return Timer(design, corners_of(design))


def _optimistic(design: Design) -> Timer:
    timer = timer_of(design)
    tables = any(models.cells for models in timer.netlist.models.values())
    inexact = any(
        not rule.exact for timing in timer.corner_timings for rule in timing.windows.rules
    )
    guessed = any(timing.clocks.guessed.any() for timing in timer.corner_timings)
    inexact |= any(corner.mode.has_edge_pairs for corner in timer.corners)
    if tables or inexact or guessed or has_cell_paths(design) or not has_wire_model(design):
        return Timer(design, timer.corners, optimistic=True)
    return timer


def _focused(design: Design) -> Timer:
    """A focus on corners that have no clock would time nothing, so then all count."""
    focus, corners = design.intent.focus if design.intent else (), corners_of(design)
    return Timer(design, [corner for corner in corners if corner.name in focus] or corners)
