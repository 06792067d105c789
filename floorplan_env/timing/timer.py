"""A design laid out for the timing kernel, to time any number of its placements."""

from collections.abc import Callable, Sequence

import numpy as np

from floorplan_env.kernels.jit import compile_entry
from floorplan_env.kernels.layout import Array
from floorplan_env.model.clocks import Clock, Corner
from floorplan_env.model.design import Design, derived
from floorplan_env.model.geometry import Geometry
from floorplan_env.timing import kernel
from floorplan_env.timing.arcs import arcs_of
from floorplan_env.timing.defaults import corners_of, wires_of
from floorplan_env.timing.kernel import Graph, Times
from floorplan_env.timing.lanes import Clocking

_kernel: Callable[..., None] | None = None


class Timer:
    """It keeps no results, so threads may share it."""

    def __init__(self, design: Design, corners: Sequence[Corner]) -> None:
        self.design, self.corners, arcs = design, corners, arcs_of(design)
        clocking, wires = Clocking(design, arcs), wires_of(design)
        laid = [clocking(corner) for corner in corners]
        self.clocks: list[Clock] = [clock for lanes in laid for clock in lanes.clocks]
        self.period = min(lanes.shortest_period for lanes in laid)
        scales = np.array([corner.scale * corner.wire_scale for corner in corners])
        lanes = np.zeros(len(self.clocks), kernel.LANE)
        lanes["corner"] = np.repeat(np.arange(len(laid)), [len(one.clocks) for one in laid])
        lanes["wire_delay"] = wires.delay_ns * scales[lanes["corner"]]
        ideal = np.logical_and.reduce([one.ideal for one in laid])
        stages = np.concatenate([one.stages for one in laid], dtype=kernel.STAGE)
        self.graph = Graph(arcs[~ideal[arcs["source"]]], lanes, stages)

        # The corner whose limit the shortest wire would break.
        limited = [
            (wires.transition_ns * scale, limit)
            for scale, corner in zip(scales.tolist(), corners, strict=True)
            if (limit := corner.mode.max_transition_ns)
        ]
        strictest = max(limited, key=lambda pair: pair[0] / pair[1], default=(0.0, None))
        self.transition_per_length: float = strictest[0]
        self.max_transition: float | None = strictest[1]

    def times(self) -> Times:
        """Room for one result."""
        arcs, corners = len(self.graph.arcs), len(self.corners)
        arrivals, totals = np.zeros(self.graph.stages.shape), np.zeros(corners, kernel.TOTAL)
        return Times(np.zeros(arcs), arrivals, np.zeros((corners, arcs)), totals)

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


def search_timer_of(design: Design) -> Timer:
    """Of the corners that the intent is focused on."""
    return derived(design, _focused) if design.intent and design.intent.focus else timer_of(design)


def _full(design: Design) -> Timer:
    return Timer(design, corners_of(design))


def _focused(design: Design) -> Timer:
    """A focus on corners that have no clock would time nothing, so then all count."""
    focus, corners = design.intent.focus if design.intent else (), corners_of(design)
    return Timer(design, [corner for corner in corners if corner.name in focus] or corners)
