"""Lists what cannot be checked on a design, whatever its placement.

Each item says what is missing and what to supply. One that is not waived is *open*, and keeps a
verdict from being `met`. A *figure* is `"timing"` or `"power"`.
"""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from floorplan_env.model.binding import domains_of
from floorplan_env.model.clocks import Corner, PortDelay
from floorplan_env.model.design import Design, cached_on
from floorplan_env.model.geometry import Flags
from floorplan_env.model.liberty import Cell, Library, find_cell
from floorplan_env.model.patterns import NameMatcher
from floorplan_env.model.unchecked import KINDS, STANDARD_CELLS, Unchecked, some_of
from floorplan_env.timing.corner import CornerTiming
from floorplan_env.timing.defaults import (
    MEGAHERTZ,
    corners_of,
    goals_of,
    has_wire_delay,
    has_wire_model,
    is_clocked,
    stated_corners,
    waivers_of,
    wire_energy_of,
    wires_of,
)
from floorplan_env.timing.graph import NODE
from floorplan_env.timing.power import node_powers
from floorplan_env.timing.timer import Timer, timer_of

IMPLICIT_CLOCK_PORT = "clk"  # of a generated design that has no terminals
_MISSING_PORT = "correct the name, or place the port"
_ROUNDING_NS = 1e-9
FREQUENCY = "not_modelled:frequency"
_PLACEHOLDERS = {"timing": ("timing_model", "cell_paths"), "power": ("power_model", "cell_power")}


def unchecked_of(design: Design) -> tuple[Unchecked, ...]:
    """All that a verdict lists. A figure's items count only if something limits that figure."""
    return cached_on(design, _all_unchecked)


def open_items(design: Design, figure: str | None = None) -> list[Unchecked]:
    """The items that are not waived: all that a verdict lists, or all that bear on one figure."""
    items = unchecked_of(design)
    if figure is not None:
        of_figure = {"timing": _unchecked_timing, "power": _unchecked_power}[figure]
        items = cached_on(design, _unchecked_intent) + cached_on(design, of_figure)
        items = _bearing_on(figure, items)
    return [item for item in items if not item.is_waived(waivers_of(design))]


def _bearing_on(figure: str, items: Iterable[Unchecked]) -> tuple[Unchecked, ...]:
    return tuple(item for item in items if figure in KINDS[item.kind].figures)


def why_unknown(design: Design, figure: str) -> tuple[str, ...]:
    """Why `"timing"` or `"power"` cannot pass a check on this design. It is empty if it can."""
    return tuple(map(str, open_items(design, figure)))


def is_estimate(design: Design, figure: str) -> bool:
    """Whether `"timing"` or `"power"` rests on placeholders."""
    return any(item.kind in _PLACEHOLDERS[figure] for item in open_items(design, figure))


def _all_unchecked(design: Design) -> tuple[Unchecked, ...]:
    goals = goals_of(design)
    items = list(cached_on(design, _unchecked_intent))
    if is_clocked(design) or goals.frequency_mhz:
        items += cached_on(design, _unchecked_timing)
    elif _limits_transition(design):
        items += _bearing_on("timing", _unchecked_by_reader(design))
    if goals.frequency_mhz:
        items += frequency_gaps(design, MEGAHERTZ / goals.frequency_mhz)
    if goals.power_mw:
        items += cached_on(design, _unchecked_power)
    return tuple(dict.fromkeys(items))


def _limits_transition(design: Design) -> bool:
    return any(corner.mode.max_transition_ns for corner in stated_corners(design))


def _unchecked_intent(design: Design) -> tuple[Unchecked, ...]:
    """What the intent asks that cannot be applied to this design."""
    if design.intent is None:
        return ()
    return (*design.intent.unchecked, *_unchecked_modes(design), *_unchecked_domains(design))


def _unchecked_modes(design: Design) -> Iterator[Unchecked]:
    timed = {corner.name for corner in corners_of(design)} if is_clocked(design) else set()
    for corner in stated_corners(design):
        mode = corner.mode
        states = mode.input_delays or mode.output_delays or mode.exceptions
        if corner.name not in timed and (states or timed):
            message = f"the corner {corner.name} has no clock, so it is not timed; create one"
            yield Unchecked("not_timed", corner.name, message)
    if not _limits_transition(design):
        return
    if not wires_of(design).transition_ns:
        message = (
            "the maximum transition is not checked, as the wires have no transition; give "
            "timing.wire_transition_ns in a floorplan file"
        )
        yield Unchecked("not_modelled", "set_max_transition", message)
    elif timer_of(design).netlist.has_library_cells():
        message = "the maximum transition is checked for wires, and not for their drivers; waive it"
        yield Unchecked("not_modelled", "set_max_transition", message)


def _unchecked_domains(design: Design) -> Iterator[Unchecked]:
    """The top domain needs no area, as it has what the others leave."""
    domains = design.intent.constraints.domains if design.intent else ()
    names = NameMatcher([macro.name for macro in design.macros] if domains else [])
    owners = set(domains_of(names, domains))
    for domain in domains:
        if not domain.rectangles and "." not in domain.elements:
            message = (
                f"the power domain {domain.name} has no area, so nothing keeps it together; give "
                "it one under constraints.domains in a floorplan file"
            )
            yield Unchecked("domain_area", domain.name, message)
        elif domain.rectangles:
            lost = [one for one in domain.elements if one != "." and not names.indices([one])]
            if lost or domain.name not in owners:
                message = (
                    f"the power domain {domain.name} has no macro in "
                    f"{some_of(lost or domain.elements)}; correct its elements"
                )
                yield Unchecked("domain_area", domain.name, message)


def _unchecked_by_reader(design: Design) -> tuple[Unchecked, ...]:
    """What the design's reader left out, which a design in the first JSON format does not say."""
    items = design.unchecked + (STANDARD_CELLS if design.clusters else ())
    if design.view and not any(pin.role for net in design.nets for pin in net.pins):
        message = (
            "the design does not say which pins drive, nor which terminals are fixed cells; load "
            "it from its LEF and DEF files"
        )
        items += (Unchecked("guessed", "drivers", message),)
    return items


def _unchecked_timing(design: Design) -> tuple[Unchecked, ...]:
    timer = timer_of(design)
    items = [*_missing_delays(timer), *_unchecked_libraries(timer), *timer.netlist.unchecked]
    items += _bearing_on("timing", _unchecked_by_reader(design))
    if is_clocked(design):
        for timing in timer.corner_timings:
            items += _unchecked_constraints(timing)
    if not _has_paths(timer):
        message = "no path is timed; check the clocks, the port delays and the false paths"
        items.append(Unchecked("no_match", "paths", message))
    return tuple(dict.fromkeys(items))


def _has_paths(timer: Timer) -> bool:
    anywhere = np.zeros(len(timer.netlist.names), NODE)
    return bool(timer(anywhere).totals["endpoints"].any())


def _missing_delays(timer: Timer) -> Iterator[Unchecked]:
    design = timer.design
    netlist = timer.netlist
    if design.generated:
        return
    wired = {*netlist.arcs["source"].tolist(), *netlist.arcs["sink"].tolist()}
    lacking = [
        node
        for node in sorted(wired)
        if (node < len(design.macros) or netlist.masters[node])
        and "delay_ns" not in netlist.stated_times[node]
        and any(node not in models.cells for models in netlist.models.values())
    ]
    if lacking:
        names = some_of(netlist.masters[node] or netlist.names[node] for node in lacking)
        message = (
            f"no delays are known for {names}; give Liberty files that have all their pins with "
            "--lib, or delay_ns under timing.models in a floorplan file"
        )
        yield Unchecked("timing_model", "macros", message)
    if not has_wire_model(design):
        message = (
            "the wires' delay is not known; give a technology LEF with RESISTANCE and CAPACITANCE, "
            "or timing.wire_delay_ns in a floorplan file"
        )
        yield Unchecked("timing_model", "wires", message)


def frequency_gaps(design: Design, target_period: float) -> Iterator[Unchecked]:
    """Why the slack cannot show whether the design would run at another period.

    It can only if every path has one whole cycle, and no cell's least period is broken.
    """
    timer = timer_of(design)
    if target_period < timer.period:
        yield from _broken_clock_limits(timer, target_period / timer.period)
    allowed = [time for timing in timer.corner_timings for time in timing.windows.relationships]
    worst = (max if target_period < timer.period else min)(allowed, default=timer.period)
    if not math.isclose(worst, timer.period) and not math.isclose(target_period, timer.period):
        message = (
            "the target frequency is not the clock's, and not every path has one cycle of that "
            f"clock; give the clock a period of {target_period:.6g} ns"
        )
        kind, _, subject = FREQUENCY.partition(":")
        yield Unchecked(kind, subject, message)


def _unchecked_power(design: Design) -> tuple[Unchecked, ...]:
    if design.generated:
        return ()
    items = list(_bearing_on("power", _unchecked_by_reader(design)))
    if lacking := [name for name, power in cached_on(design, node_powers).items() if power is None]:
        message = (
            f"no power is known for {some_of(lacking)}; give --lib, or power_mw under "
            "timing.models in a floorplan file"
        )
        items.append(Unchecked("power_model", "macros", message))
    if wire_energy_of(design) is None:
        message = (
            "the wires' energy is not known; give a technology LEF with CAPACITANCE and --lib, or "
            "timing.wire_energy_pj in a floorplan file"
        )
        items.append(Unchecked("power_model", "wires", message))
    if not is_clocked(design):
        message = "power depends on the clock, and there is none; store an SDC, or clock_period_ns"
        items.append(Unchecked("power_model", "clock", message))
    return tuple(dict.fromkeys(items))


# Constraints that match nothing in the design, or that cover more than is timed.


def _unchecked_constraints(timing: CornerTiming) -> Iterator[Unchecked]:
    mode = timing.mode
    netlist = timing.netlist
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
    """The file and line that begin a message. A constraint given in Python has none."""
    return f"{where}: " if where else ""


def _unmatched_clocks(timing: CornerTiming) -> Iterator[Unchecked]:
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


def _propagated_clocks(timing: CornerTiming) -> Iterator[Unchecked]:
    is_delayed = timing.clocks.through_cells or has_wire_delay(timing.netlist.design)
    for clock in timing.mode.clocks:
        if clock.propagated and clock.sources and is_delayed:
            message = (
                f"{_at(clock.propagated_where)}the propagated clock {clock.name} is timed as "
                "ideal, as there is no clock tree; give it a latency instead"
            )
            yield Unchecked("guessed", "set_propagated_clock", message)


def _clocks_as_data(timing: CornerTiming) -> Iterator[Unchecked]:
    netlist = timing.netlist
    clocks = timing.clocks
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


def _max_delays_to_open_outputs(timing: CornerTiming) -> Iterator[Unchecked]:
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


def _unmatched_loads(timing: CornerTiming) -> Iterator[Unchecked]:
    stated = [("load", load.ports, load.where) for load in timing.mode.loads]
    stated += [("driver", drive.ports, drive.where) for drive in timing.mode.drives]
    for what, selections, where in stated:
        for pattern in (selection.pattern for selection in selections):
            if pattern != "*" and not timing.selector.ports([pattern]):
                message = f"{_at(where)}the {what} on {pattern} matches no port; {_MISSING_PORT}"
                yield Unchecked("no_match", pattern, message)


def _unmatched_port_delay(
    timing: CornerTiming, delay: PortDelay, side: str, facing: Flags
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


# What Liberty files leave open, and the limits of theirs that the design breaks.


def _unchecked_libraries(timer: Timer) -> Iterator[Unchecked]:
    for corner in timer.corners:
        libraries = corner.libraries + timer.design.libraries
        used = timer.netlist.models[corner.libraries].cells.values()
        cells = {cell.name: cell for cell in used}
        yield from _unchecked_of_corner(corner, libraries, list(cells))
        for cell in cells.values():
            yield from _unchecked_of_cell(cell, libraries)
    if is_clocked(timer.design):
        yield from _broken_clock_limits(timer)


def _unchecked_of_corner(
    corner: Corner, libraries: tuple[Library, ...], used: list[str]
) -> Iterator[Unchecked]:
    if corner.libraries and not any(find_cell(corner.libraries, name) for name in used):
        message = (
            f"no macro takes its delays from the libraries of the corner {corner.name}; add the "
            "macros' Liberty files to them"
        )
        yield Unchecked("libraries", corner.name, message)
    if libraries and corner.mode.unit_assumed and libraries[0].time_unit_ns != 1:
        message = (
            f"the SDC was read in ns, and the library {libraries[0].name} counts in "
            f"{libraries[0].time_unit_ns:g} ns; store it again with --lib or --time-unit"
        )
        yield Unchecked("guessed", "time_unit", message)
    if used:
        yield from corner.mode.unchecked_with_tables


def _unchecked_of_cell(cell: Cell, libraries: tuple[Library, ...]) -> Iterator[Unchecked]:
    if cell.unmodelled:
        message = f"{cell.name} has {cell.unmodelled}, which is not modelled; waive it"
        yield Unchecked("guessed", cell.name, message)
    if rivals := [one.name for one in libraries if one.by_name.get(cell.name, cell) != cell]:
        message = (
            f"{cell.name} has other delays in the library {some_of(rivals)}, which are not used; "
            "give one library for it, or one to each corner in an MMMC file"
        )
        yield Unchecked("guessed", cell.name, message)


def _broken_clock_limits(timer: Timer, stretch: float = 1.0) -> Iterator[Unchecked]:
    """The cells whose least period or pulse width is broken, with clocks `stretch` times slower."""
    netlist = timer.netlist
    for corner, timing in zip(timer.corners, timer.corner_timings, strict=True):
        cells = netlist.models[corner.libraries].cells
        if not cells:
            continue
        for number, inverted, vertex in np.argwhere(timing.clocks.reach).tolist():
            cell = cells.get(netlist.node[vertex])
            clock = corner.mode.clocks[number]
            if cell is None or (pins := cell.by_pin.get(netlist.pin[vertex] or "")) is None:
                continue
            high = (clock.edge_ns(True) - clock.edge_ns(False)) % clock.period_ns
            high = clock.period_ns - high if inverted else high
            times = {
                "period": (clock.period_ns, pins.min_period_ns),
                "high pulse": (high, pins.min_pulse_ns[0]),
                "low pulse": (clock.period_ns - high, pins.min_pulse_ns[1]),
            }
            for what, (time, least) in times.items():
                if stretch * time < least - _ROUNDING_NS:
                    message = (
                        f"{cell.name} needs a {what} of {least:g} ns, and {clock.name} would give "
                        f"it {stretch * time:g} ns; slow the clock"
                    )
                    yield Unchecked("clock_limit", cell.name, message)
                    break
