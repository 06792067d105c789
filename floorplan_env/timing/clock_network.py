"""Which clocks reach which registers."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from floorplan_env.errors import InputError, suggestion
from floorplan_env.model.clocks import Mode
from floorplan_env.model.geometry import Flags
from floorplan_env.model.unchecked import Unchecked, some_of
from floorplan_env.timing.netlist import CellModels, TimingNetlist
from floorplan_env.timing.selections import Selector

_INVERSIONS = {"positive": (False,), "negative": (True,), "either": (False, True)}


class ClockSignal(NamedTuple):
    """A clock at a vertex, by its number in the mode."""

    clock: int
    inverted: bool


class ClockNetwork:
    """The clocks of one mode, followed from their sources through wires and cells.

    `reach` says, by clock, inversion and vertex, what clocks each register. `ideal` marks the
    vertices that carry a clock and no data, whose wires are not timed. `guessed` marks the clock
    pins that no clock is seen to reach.
    """

    def __init__(
        self, netlist: TimingNetlist, selector: Selector, models: CellModels, mode: Mode
    ) -> None:
        self._netlist = netlist
        self._models = models
        self._mode = mode
        self.unchecked: list[Unchecked] = []
        self.ideal = np.zeros(len(netlist.node), np.bool_)
        self.through_cells = False
        self.carried: dict[int, set[ClockSignal]] = defaultdict(set)
        self.sourced: set[str] = set()  # the patterns that match something
        for number, clock in enumerate(mode.clocks):
            for pattern in clock.sources:
                for vertex in selector.ports([pattern]) + selector.pins([pattern]):
                    self.carried[vertex].add(ClockSignal(number, False))
                    self.sourced.add(pattern)
        self._propagate()
        self.reach = np.zeros((len(mode.clocks), 2, len(netlist.node)), np.bool_)
        self.clock_pins = self._clock_pins()
        self._assign()

    def _propagate(self) -> None:
        """A clock passes through fixed cells and libraries' arcs, and stops at a block's model."""
        netlist = self._netlist
        carried = self.carried
        sources = set(self.carried)
        passing = set(sources)
        gated = set()
        senses: dict[tuple[int, int], set[bool]] = defaultdict(set)
        for start, end, arc in self._models.links:
            node = netlist.node[start]
            if arc.kind == "through" and (node in self._models.cells or not netlist.stated[node]):
                senses[start, end].update(_INVERSIONS[arc.sense])
        inside = {vertex for vertex, _ in netlist.pin_vertices()}
        arcs = netlist.arcs[["start", "end", "internal", "is_endpoint"]]
        if not netlist.named:
            arcs = arcs[np.isin(arcs["start"], list(sources))]
        for start, end, internal, is_endpoint in arcs.tolist():
            if end in sources:
                continue
            if start not in passing or start in gated:
                gated.add(end)
            if start not in passing:
                continue
            is_link = internal and netlist.pin[start] != netlist.pin[end]
            inversions = senses[start, end] if is_link else {False}
            self.through_cells |= is_link and bool(inversions)
            if len(inversions) > 1:
                name = netlist.names[netlist.node[start]]
                message = f"{name} may or may not invert its clock, so both are timed; waive it"
                self.unchecked.append(Unchecked("guessed", "clock_sense", message))
            for inverts in inversions:
                carried[end].update(ClockSignal(c, was != inverts) for c, was in carried[start])
                if end in inside and not is_endpoint:
                    passing.add(end)
        self.ideal[list(passing - gated)] = True
        for node in sorted({netlist.node[vertex] for vertex in passing & gated}):
            name = netlist.names[node]
            kind = "not_timed" if node in self._models.cells else "guessed"
            message = f"a clock passes {name} beside other signals, and that gating is not checked"
            self.unchecked.append(Unchecked(kind, "clock_gating", f"{message}; waive it"))

    def _clock_pins(self) -> Flags:
        """For each vertex: whether a register takes its clock there."""
        netlist = self._netlist
        pins = np.zeros(len(netlist.node), np.bool_)
        pins[: len(netlist.names)] = ~netlist.combinational()
        pins[list(netlist.named)] = False
        pins[[link.start for link in self._models.links if link.arc.kind != "through"]] = True
        return pins & ~netlist.is_port

    def _assign(self) -> None:
        """A register runs on the clock that it names, or else those that reach it, or else any."""
        netlist = self._netlist
        reach = self.reach
        clocks = self._mode.clocks
        for vertex, carried in self.carried.items():
            # A block with no pin that is marked as a clock's takes a clock at any pin.
            pin = vertex if self.clock_pins[vertex] else netlist.node[vertex]
            if self.clock_pins[pin] and (pin == vertex or not netlist.drives[vertex]):
                for clock, inverted in carried:
                    reach[clock, int(inverted), pin] = True
        self._assign_named()

        lacking = self.clock_pins & ~reach.any(axis=(0, 1))
        main = clocks.index(self._mode.main_clock)
        real = [number for number, clock in enumerate(clocks) if clock.sources]
        reach[main, 0, lacking] = True
        lacking &= ~netlist.is_cluster
        for number in real:
            reach[number, 0, lacking] = True
        if len({clocks[number].sources for number in real}) == 1:
            # There is no choice, so only a pin that is known to lack the clock is in doubt.
            lacking[: len(netlist.names)] = False
            lacking[netlist.arcs["end"][netlist.is_cluster[netlist.arcs["start"]]]] = False
        # A file's virtual clock is for ports, unless there is no port to put a real one on.
        is_for_ports = clocks[main].where and netlist.is_port.any() and not netlist.design.generated
        self.guessed = lacking & bool(real or is_for_ports)
        if self.guessed.any():
            names = some_of(map(netlist.name_of, np.flatnonzero(lacking).tolist()))
            message = (
                f"no clock is seen to reach {names}, so every clock is assumed; create the right "
                "one, or name it under timing.models in a floorplan file"
            )
            self.unchecked.append(Unchecked("guessed", "clocks", message))

    def _assign_named(self) -> None:
        """Give each macro that names a clock that one, and any other on the same sources."""
        netlist = self._netlist
        clocks = self._mode.clocks
        by_name = {clock.name: clock for clock in clocks}
        for pin in np.flatnonzero(self.clock_pins).tolist():
            timing = netlist.stated[netlist.node[pin]]
            if timing is None or timing.clock is None:
                continue
            if timing.clock not in by_name and len(clocks) > 1:
                raise InputError(
                    f"the macro {netlist.names[netlist.node[pin]]!r} runs on {timing.clock!r}, and "
                    f"the mode {self._mode.name!r} has no such clock"
                    f"{suggestion(timing.clock, list(by_name))}; correct either"
                )
            own = by_name.get(timing.clock, clocks[0])
            if own.name != timing.clock and own.where:
                message = (
                    f"macros name the clock {timing.clock}, and run on {own.name}, the only one; "
                    "correct either"
                )
                self.unchecked.append(Unchecked("no_match", timing.clock, message))
            self.reach[:, :, pin] = False
            self.reach[:, 0, pin] = [
                clock is own or not set(clock.sources).isdisjoint(own.sources) for clock in clocks
            ]
