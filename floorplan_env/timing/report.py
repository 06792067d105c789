"""A placement's slacks and critical paths, in picoseconds."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from floorplan_env.kernels.records import Array
from floorplan_env.limits import checked_int
from floorplan_env.model.checks import check_type
from floorplan_env.model.geometry import geometry, hpwl
from floorplan_env.model.placement import Placement
from floorplan_env.timing.defaults import is_clocked
from floorplan_env.timing.graph import Times
from floorplan_env.timing.timer import Timer, node_table, optimistic_timer_of, timer_of
from floorplan_env.timing.unchecked import is_estimate

PICO = 1_000.0  # picoseconds in a nanosecond
NO_CLOCK = ""  # the clock of a path from a port that has no delay


class Slack(NamedTuple):
    """One corner's worst slack (WNS), total negative slack (TNS) and count of timed endpoints."""

    wns_ps: float  # positive if all slacks are, and infinite if nothing is timed
    tns_ps: float
    endpoints: int


class Hop(NamedTuple):
    """A wire from one pin to another."""

    source: str
    sink: str
    net: int  # its index among the design's
    start: tuple[float, float]
    end: tuple[float, float]
    delay_ps: float
    arrival_ps: float  # at its end, from the launching edge


@dataclass(frozen=True)
class TimingPath:
    """The latest path to one endpoint, in its worst corner.

    Each of its `hops` is a wire, with its `source`, `sink`, `net`, `start`, `end`, `delay_ps` and
    `arrival_ps`.
    """

    slack_ps: float
    corner: str
    clock: str  # that launches it; empty for a port that has no delay
    hops: tuple[Hop, ...]

    @property
    def nodes(self) -> tuple[str, ...]:
        return self.hops[0].source, *(hop.sink for hop in self.hops)

    def summary(self) -> dict[str, Any]:
        figures = {"slack_ps": self.slack_ps, "corner": self.corner, "clock": self.clock}
        return figures | {"nodes": list(self.nodes)}


@dataclass(frozen=True)
class PathTracer:
    """Traces critical paths back from their endpoints, in one timed placement."""

    timer: Timer
    nodes: Array
    times: Times

    def paths(self, count: int) -> tuple[TimingPath, ...]:
        slacks = self.times.slacks.min(axis=0)
        worst = np.argsort(slacks, kind="stable")[:count]
        return tuple(self._path(int(end)) for end in worst if np.isfinite(slacks[end]))

    @cached_property
    def _incoming(self) -> tuple[Array, Array]:
        """The arcs that are not endpoints, sorted by end vertex, and each vertex's first index."""
        arcs = self.timer.graph.arcs
        vertices = len(self.timer.netlist.node)
        inner = np.flatnonzero(~arcs["is_endpoint"])
        inner = inner[np.argsort(arcs["end"][inner], kind="stable")]
        return inner, np.searchsorted(arcs["end"][inner], np.arange(vertices + 1))

    def _arcs_into(self, vertex: int) -> Array:
        inner, starts = self._incoming
        return inner[starts[vertex] : starts[vertex + 1]]

    def _delays(self, group: int | slice, chosen: int | Array) -> Array:
        groups = self.timer.graph.groups
        if len(self.times.delays):
            return np.asarray(self.times.delays[groups["corner"][group], chosen])
        return np.asarray(groups["wire_delay"][group] * self.times.lengths[chosen])

    def _arrivals(self, group: int | slice, chosen: int | Array) -> Array:
        """The arrival times at the ends of the chosen arcs."""
        starts = self.timer.graph.arcs["start"][chosen]
        arrivals: Array = self.times.arrivals[group, starts] + self._delays(group, chosen)
        return arrivals

    def _path(self, end: int) -> TimingPath:
        arcs, groups, stages, _ = self.timer.graph
        slacks = stages["required"][:, arcs["end"][end]] - self._arrivals(slice(None), end)
        group = int(slacks.argmin())
        chain = [end]
        while True:
            vertex = int(arcs["start"][chain[-1]])
            if self.times.arrivals[group, vertex] == stages["launch"][group, vertex]:
                break
            into = self._arcs_into(vertex)
            chain.append(int(into[self._arrivals(group, into).argmax()]))
        hops = tuple(self._hop(group, a) for a in reversed(chain) if not arcs[a].internal)
        corner = self.timer.corners[groups[group].corner]
        clock = self.timer.clocks[group]
        name = clock.name if clock else NO_CLOCK
        return TimingPath(PICO * float(slacks[group]), corner.name, name, hops)

    def _hop(self, group: int, index: int) -> Hop:
        from floorplan_env.timing.kernel import ends_of  # Numba is slow to load

        arc = self.timer.graph.arcs[index]
        names = self.timer.netlist.names
        x, y, to_x, to_y = map(float, ends_of(arc, self.nodes))
        return Hop(
            source=names[arc.source],
            sink=names[arc.sink],
            net=int(arc.net),
            start=(x, y),
            end=(to_x, to_y),
            delay_ps=PICO * float(self._delays(group, index)),
            arrival_ps=PICO * float(self._arrivals(group, index)),
        )


@dataclass(frozen=True, eq=False)
class TimingReport:
    """A placement's setup slacks.

    `wns_ps` is the worst slack of any corner, and is infinite if nothing is timed. `tns_ps` is the
    sum of the negative slacks, in the corner where that is worst. `corners` has both for each
    corner, with its number of `endpoints`: the ports, and the pins that have a setup time.

    `period_ns` is the shortest period that a macro runs on. The slacks are `estimated` if any delay
    behind them, or the clock, is a placeholder.
    """

    corners: Mapping[str, Slack]
    period_ns: float
    estimated: bool
    _tracer: PathTracer = field(repr=False)

    @property
    def wns_ps(self) -> float:
        return min(slack.wns_ps for slack in self.corners.values())

    @property
    def tns_ps(self) -> float:
        return min(slack.tns_ps for slack in self.corners.values())

    def paths(self, count: int = 5) -> tuple[TimingPath, ...]:
        """The critical paths to the `count` endpoints of least slack, the worst first."""
        return self._tracer.paths(checked_int("count", count, 0, 10**9))

    def summary(self, paths: int = 5) -> dict[str, Any]:
        """What `floorplan score --json` prints under `timing`. Where nothing is timed, null."""
        return {
            "wns_ps": finite(self.wns_ps),
            "tns_ps": self.tns_ps,
            "period_ns": self.period_ns,
            "estimated": self.estimated,
            "corners": {
                name: slack._asdict() | {"wns_ps": finite(slack.wns_ps)}
                for name, slack in self.corners.items()
            },
            "paths": [path.summary() for path in self.paths(paths)],
        }


def longest_wire(report: TimingReport) -> float:
    return float(report._tracer.times.lengths.max(initial=0.0))


def optimistic_slack_ps(report: TimingReport) -> float:
    """The worst slack, with all that is not known taken at its best."""
    tracer = report._tracer
    if (timer := optimistic_timer_of(tracer.timer.design)) is tracer.timer:
        return report.wns_ps
    return PICO * float(timer(tracer.nodes).totals["worst"].min())


def finite(value: float) -> float | None:
    """The value, or None if it is not finite, as JSON has no infinity."""
    return value if math.isfinite(value) else None


def analyse_timing(placement: Placement) -> TimingReport:
    """Time a placement in every corner of its design's intent, or else by the design's own clock.

    A wire to something that is not placed has no length, so slack only falls as a placement grows.

    Of a Liberty cell, each clock-to-output, setup, recovery, combinational and three-state arc is
    timed, on either clock edge. Of several conditions, the worst counts. Tables are read at the
    pins' capacitances and the transitions that those cause, with the SDC's loads, drivers and clock
    transitions.

    With the LEF's resistance and capacitance, a wire is unbuffered and takes its Elmore delay. Its
    driver is slowed by the capacitance of all its wires, and its sink by the slower transition,
    each at the steepest slope of their tables.

    With no data, a macro is a register with no delay. A fixed cell or a pad has no delay, and is a
    register if its LEF has a clock pin. A wire takes 1 ns across the die's width + height.
    """
    check_type(Placement, "placement", placement)

    design = placement.design
    timer = timer_of(design)
    nodes = node_table(geometry(placement))
    times = timer(nodes)
    totals = zip(timer.corners, times.totals.tolist(), strict=True)
    corners = {
        corner.name: Slack(PICO * worst, PICO * total, endpoints)
        for corner, (worst, total, endpoints) in totals
    }
    estimated = is_estimate(design, "timing") or not (design.generated or is_clocked(design))
    return TimingReport(corners, timer.period, estimated, PathTracer(timer, nodes, times))


def timing_loss(placement: Placement) -> float:
    """What `objective="timing"` minimises, in all corners."""
    from floorplan_env.timing.costs import WIRE_WEIGHT, timing_cost  # Numba is slow to load

    design = placement.design
    nodes = geometry(placement)
    timer = timer_of(design)
    wires = hpwl(design, nodes) / (design.hpwl_scale or 1.0)
    return float(timing_cost(timer(node_table(nodes)).totals, timer.period)) + WIRE_WEIGHT * wires
