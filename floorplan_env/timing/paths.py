"""Critical paths, traced back from their endpoints."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from floorplan_env.kernels.layout import Array
from floorplan_env.model.design import node_names
from floorplan_env.timing.kernel import Times, ends_of
from floorplan_env.timing.report import PICO, Hop, TimingPath
from floorplan_env.timing.timer import Timer


@dataclass(frozen=True)
class Tracer:
    timer: Timer
    nodes: Array
    times: Times

    def paths(self, count: int) -> tuple[TimingPath, ...]:
        slacks, names = self.times.slacks.min(axis=0), node_names(self.timer.design)
        worst = np.argsort(slacks, kind="stable")[:count]
        return tuple(self._path(int(end), names) for end in worst if np.isfinite(slacks[end]))

    @cached_property
    def _inner(self) -> tuple[Array, Array]:
        """The arcs into combinational macros by sink, and where each node's begin among them."""
        arcs = self.timer.graph.arcs
        inner = np.flatnonzero(~arcs["ends"])
        inner = inner[np.argsort(arcs["sink"][inner], kind="stable")]
        return inner, np.searchsorted(arcs["sink"][inner], np.arange(len(self.nodes) + 1))

    def _into(self, node: int) -> Array:
        inner, starts = self._inner
        return inner[starts[node] : starts[node + 1]]

    def _arrivals(self, lane: int | slice, chosen: int | Array) -> Array:
        """At the far ends of some arcs."""
        arcs, lanes, _ = self.timer.graph
        wire = lanes["wire_delay"][lane] * self.times.lengths[chosen]
        arrivals: Array = self.times.arrivals[lane, arcs["source"][chosen]] + wire
        return arrivals

    def _path(self, end: int, names: list[str]) -> TimingPath:
        arcs, lanes, stages = self.timer.graph
        slacks = stages["required"][:, arcs["sink"][end]] - self._arrivals(slice(None), end)
        lane, chain = int(slacks.argmin()), [end]
        while len(into := self._into(int(arcs["source"][chain[-1]]))):
            chain.append(int(into[self._arrivals(lane, into).argmax()]))
        hops = []
        for a in reversed(chain):
            arc, delay = arcs[a], lanes[lane].wire_delay * self.times.lengths[a]
            x, y, to_x, to_y = map(float, ends_of(arc, self.nodes))
            figures = PICO * float(delay), PICO * float(self._arrivals(lane, a))
            ends = names[arc.source], names[arc.sink]
            hops.append(Hop(*ends, int(arc.net), (x, y), (to_x, to_y), *figures))
        corner, clock = self.timer.corners[lanes[lane].corner], self.timer.clocks[lane]
        return TimingPath(PICO * float(slacks[lane]), corner.name, clock.name, tuple(hops))
