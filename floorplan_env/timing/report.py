"""A placement's slacks and critical paths, in picoseconds."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from floorplan_env.limits import whole
from floorplan_env.model.checks import tuple_of
from floorplan_env.model.geometry import geometry, hpwl
from floorplan_env.model.placement import Placement
from floorplan_env.timing.defaults import is_clocked
from floorplan_env.timing.limits import GRACE as GRACE
from floorplan_env.timing.unchecked import is_estimate

if TYPE_CHECKING:
    from floorplan_env.timing.paths import PathTracer

PICO = 1_000.0
NO_CLOCK = ""  # the clock of a path from a port that has no delay


class Slack(NamedTuple):
    """The worst slack, which is positive if all are and infinite if nothing is timed."""

    wns_ps: float
    tns_ps: float  # the sum of the negative ones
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
    """The latest path to one endpoint, in its worst corner."""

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


@dataclass(frozen=True, eq=False)
class TimingReport:
    """`wns_ps` and `tns_ps` are the worst of all `corners`.

    They are `estimated` if any delay behind them, or the clock, is a placeholder.
    """

    corners: Mapping[str, Slack]
    period_ns: float  # the shortest that a macro runs on
    estimated: bool
    _tracer: "PathTracer" = field(repr=False)

    @property
    def wns_ps(self) -> float:
        return min(slack.wns_ps for slack in self.corners.values())

    @property
    def tns_ps(self) -> float:
        return min(slack.tns_ps for slack in self.corners.values())

    def paths(self, count: int = 5) -> tuple[TimingPath, ...]:
        """Those to the endpoints of least slack, the worst first."""
        return self._tracer.paths(whole("count", count, 0, 10**9))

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
    from floorplan_env.timing.timer import optimistic_timer_of

    tracer = report._tracer
    if (timer := optimistic_timer_of(tracer.timer.design)) is tracer.timer:
        return report.wns_ps
    return PICO * float(timer(tracer.nodes).totals["worst"].min())


def finite(value: float) -> float | None:
    """For JSON, which has no infinity."""
    return value if math.isfinite(value) else None


def analyse_timing(placement: Placement) -> TimingReport:
    """Time a placement in every corner of its design's intent, or else by the design's own clock.

    Wires to what it leaves out have no length.
    """
    tuple_of(Placement, "placement", [placement])
    from floorplan_env.timing.paths import PathTracer  # Numba is slow to load
    from floorplan_env.timing.timer import node_table, timer_of

    timer, nodes = timer_of(placement.design), node_table(geometry(placement))
    times = timer(nodes)
    corners = {
        corner.name: Slack(PICO * worst, PICO * total, endpoints)
        for corner, (worst, total, endpoints) in zip(
            timer.corners, times.totals.tolist(), strict=True
        )
    }
    design = placement.design
    estimated = is_estimate(design, "timing") or not (design.generated or is_clocked(design))
    return TimingReport(corners, timer.period, estimated, PathTracer(timer, nodes, times))


def timing_loss(placement: Placement) -> float:
    """What `objective="timing"` minimises, in all corners."""
    from floorplan_env.timing.costs import WIRE_WEIGHT, timing_cost
    from floorplan_env.timing.timer import node_table, timer_of

    design, nodes = placement.design, geometry(placement)
    timer, wires = timer_of(design), hpwl(design, nodes) / (design.hpwl_scale or 1.0)
    return float(timing_cost(timer(node_table(nodes)).totals, timer.period)) + WIRE_WEIGHT * wires
