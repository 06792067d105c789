"""The constraints of a corner that match nothing in a design, or cover more than is timed."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from floorplan_env.model.clocks import PortDelay
from floorplan_env.model.geometry import Flags
from floorplan_env.model.unchecked import Unchecked, some_of
from floorplan_env.timing.defaults import has_wire_delay

if TYPE_CHECKING:
    from floorplan_env.timing.corner import CornerTiming

IMPLICIT_CLOCK_PORT = "clk"  # of a generated design that has no terminals
_MISSING_PORT = "correct the name, or place the port"


def _unchecked_constraints(timing: "CornerTiming") -> Iterator[Unchecked]:
    mode, netlist = timing.mode, timing.netlist
    yield from _unmatched_clocks(timing)
    yield from _propagated_clocks(timing)
    yield from _clocks_as_data(timing)
    yield from _max_delays_to_open_outputs(timing)
    yield from _unmatched_loads(timing)
    for delay in mode.input_delays:
        yield from _unmatched_port_delay(timing, delay, "input", netlist.drives)
    for delay in mode.output_delays:
        yield from _unmatched_port_delay(timing, delay, "output", netlist.receives)
    yield from timing.clocks.unchecked + timing.delays.unchecked + timing.windows.unchecked


def _at(where: str) -> str:
    """A message's start. What is given in Python has no line."""
    return f"{where}: " if where else ""


def _unmatched_clocks(timing: "CornerTiming") -> Iterator[Unchecked]:
    design = timing.netlist.design
    named = {stated.clock for stated in timing.netlist.stated if stated}
    found = set(timing.clocks.sourced)
    if design.generated and not design.terminals:
        found.add(IMPLICIT_CLOCK_PORT)
    for clock in timing.mode.clocks:
        lost = [source for source in clock.sources if source not in found]
        if clock.name in named:  # a design may lack the pin that makes a clock for its macros
            lost = [source for source in lost if "/" not in source]
        if lost:
            message = f"the clock {clock.name} is on {some_of(lost)}, which the design lacks"
            yield Unchecked("no_match", lost[0], f"{_at(clock.where)}{message}; {_MISSING_PORT}")


def _propagated_clocks(timing: "CornerTiming") -> Iterator[Unchecked]:
    is_delayed = timing.clocks.through_cells or has_wire_delay(timing.netlist.design)
    for clock in timing.mode.clocks:
        if clock.propagated and clock.sources and is_delayed:
            message = (
                f"{_at(clock.propagated_where)}the propagated clock {clock.name} is timed as "
                "ideal, as there is no clock tree; give it a latency instead"
            )
            yield Unchecked("guessed", "set_propagated_clock", message)


def _clocks_as_data(timing: "CornerTiming") -> Iterator[Unchecked]:
    netlist, clocks = timing.netlist, timing.clocks
    setups = [own for edge, own in timing.setups.items() if edge.clock or timing.has_max_delay]
    reached = [
        netlist.name_of(vertex)
        for vertex, carried in clocks.carried.items()
        if carried
        and netlist.receives[vertex]
        and not clocks.clock_pins[netlist.node[vertex]]
        and any(own[vertex] > -math.inf for own in setups)
    ]
    if reached:
        message = f"a clock reaches {some_of(reached)} as data, which is not timed; waive it"
        yield Unchecked("not_timed", "clock_as_data", message)


def _max_delays_to_open_outputs(timing: "CornerTiming") -> Iterator[Unchecked]:
    """OpenSTA ends a maximum delay's paths at outputs that drive nothing, and we do not."""
    netlist = timing.netlist
    if not timing.has_max_delay or netlist.design.generated:
        return
    is_open = netlist.open_nodes(timing.models)[netlist.node]
    passes = np.zeros(len(is_open), np.bool_)
    passes[netlist.arcs["end"][~netlist.arcs["is_endpoint"]]] = True
    starts = is_open | netlist.leading_to(is_open & passes)
    starts |= np.isin(netlist.node, np.array(netlist.node)[starts])
    for exception, start, end, _ in timing.windows.rules:
        ends_there = end.form == "any" or (end.form == "cell" and is_open[end.indices].any())
        if exception.kind == "max_delay" and ends_there and starts[start.indices].any():
            message = (
                f"{_at(exception.where)}set_max_delay also covers outputs that drive nothing, "
                "which are not timed; name its ends with -to"
            )
            yield Unchecked("not_timed", "set_max_delay", message)


def _unmatched_loads(timing: "CornerTiming") -> Iterator[Unchecked]:
    stated = [("load", load.ports, load.where) for load in timing.mode.loads]
    stated += [("driver", drive.ports, drive.where) for drive in timing.mode.drives]
    for what, selections, where in stated:
        for pattern in (selection.pattern for selection in selections):
            if pattern != "*" and not timing.selector.ports([pattern]):
                message = f"{_at(where)}the {what} on {pattern} matches no port; {_MISSING_PORT}"
                yield Unchecked("no_match", pattern, message)


def _unmatched_port_delay(
    timing: "CornerTiming", delay: PortDelay, side: str, facing: Flags
) -> Iterator[Unchecked]:
    """A port delay that matches no port `facing` its way, or that refers to no clock."""
    netlist = timing.netlist
    named = f"{_at(delay.where)}the {side} delay on"
    for pattern in delay.ports:
        ports = timing.selector.ports([pattern])
        if facing[ports].any():
            continue
        if pattern == "*":  # a design's own clock puts one on any ports that there may be
            is_lost = bool(delay.where) and not netlist.design.generated
        else:  # a port on no net faces neither way
            is_lost = bool((netlist.drives[ports] | netlist.receives[ports]).all())
        if is_lost:
            message = f"{named} {pattern} matches no {side} port; {_MISSING_PORT}"
            yield Unchecked("no_match", pattern, message)
    if delay.clockless:
        limits = (rule for rule in timing.windows.rules if rule.exception.kind == "max_delay")
        bounded = {
            v for rule in limits for end in (rule.start, rule.end) for v in end.vertices or ()
        }
        ports = timing.selector.ports(delay.ports, delay.excluded)
        if any(facing[port] and port not in bounded for port in ports):
            message = f"{named} {some_of(delay.ports)} refers to no clock; give it -clock"
            yield Unchecked("not_timed", f"set_{side}_delay", message)
