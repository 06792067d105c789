"""Critical paths, traced back from their endpoints."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from floorplan_env.kernels.layout import Array
from floorplan_env.timing.kernel import Times, ends_of
from floorplan_env.timing.report import NO_CLOCK, PICO, Hop, TimingPath
from floorplan_env.timing.timer import Timer


@dataclass(frozen=True)
class PathTracer:
    timer: Timer
    nodes: Array
    times: Times

    def paths(self, count: int) -> tuple[TimingPath, ...]:
        slacks = self.times.slacks.min(axis=0)
        worst = np.argsort(slacks, kind="stable")[:count]
        return tuple(self._path(int(end)) for end in worst if np.isfinite(slacks[end]))

    @cached_property
    def _inner(self) -> tuple[Array, Array]:
        """The arcs that lead on, sorted by their ends, and where each vertex's begin."""
        arcs, vertices = self.timer.graph.arcs, len(self.timer.netlist.node)
        inner = np.flatnonzero(~arcs["is_endpoint"])
        inner = inner[np.argsort(arcs["end"][inner], kind="stable")]
        return inner, np.searchsorted(arcs["end"][inner], np.arange(vertices + 1))

    def _into(self, vertex: int) -> Array:
        inner, starts = self._inner
        return inner[starts[vertex] : starts[vertex + 1]]

    def _delays(self, group: int | slice, chosen: int | Array) -> Array:
        lanes = self.timer.graph.lanes
        if len(self.times.delays):
            return np.asarray(self.times.delays[lanes["corner"][group], chosen])
        return np.asarray(lanes["wire_delay"][group] * self.times.lengths[chosen])

    def _arrivals(self, group: int | slice, chosen: int | Array) -> Array:
        """At the far ends of some arcs."""
        starts = self.timer.graph.arcs["start"][chosen]
        arrivals: Array = self.times.arrivals[group, starts] + self._delays(group, chosen)
        return arrivals

    def _path(self, end: int) -> TimingPath:
        arcs, lanes, stages, _ = self.timer.graph
        slacks = stages["required"][:, arcs["end"][end]] - self._arrivals(slice(None), end)
        group, chain = int(slacks.argmin()), [end]
        while True:
            vertex = int(arcs["start"][chain[-1]])
            if self.times.arrivals[group, vertex] == stages["launch"][group, vertex]:
                break
            into = self._into(vertex)
            chain.append(int(into[self._arrivals(group, into).argmax()]))
        hops = tuple(self._hop(group, a) for a in reversed(chain) if not arcs[a].internal)
        corner, clock = self.timer.corners[lanes[group].corner], self.timer.clocks[group]
        name = clock.name if clock else NO_CLOCK
        return TimingPath(PICO * float(slacks[group]), corner.name, name, hops)

    def _hop(self, group: int, index: int) -> Hop:
        arc, names = self.timer.graph.arcs[index], self.timer.netlist.names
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
