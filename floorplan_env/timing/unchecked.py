"""What cannot be checked on a design, whatever its placement."""

import math
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from floorplan_env.model.binding import domains_of
from floorplan_env.model.design import Design, derived
from floorplan_env.model.patterns import Names
from floorplan_env.model.unchecked import KINDS, STANDARD_CELLS, Unchecked, some_of
from floorplan_env.timing.coverage import _unchecked_constraints
from floorplan_env.timing.defaults import (
    MEGAHERTZ,
    corners_of,
    has_wire_model,
    is_clocked,
    stated_corners,
    waivers_of,
    wire_energy_of,
    wires_of,
)
from floorplan_env.timing.library_checks import _broken_clock_limits, _unchecked_libraries
from floorplan_env.timing.power import node_powers

if TYPE_CHECKING:
    from floorplan_env.timing.timer import Timer

FREQUENCY = "not_modelled:frequency"
_PLACEHOLDERS = {"timing": ("timing_model", "cell_paths"), "power": ("power_model", "cell_power")}


def unchecked_of(design: Design) -> tuple[Unchecked, ...]:
    """All that a verdict lists. A figure's gaps count only if something limits that figure."""
    return derived(design, _all_unchecked)


def open_items(design: Design, figure: str | None = None) -> list[Unchecked]:
    """What is not waived: of all that is listed, or of all that bears on one figure."""
    items: Iterable[Unchecked] = unchecked_of(design)
    if figure is not None:
        items = derived(design, _unchecked_intent) + derived(design, _UNCHECKED_BY_FIGURE[figure])
        items = (item for item in items if figure in KINDS[item.kind].figures)
    return [item for item in items if not item.is_waived(waivers_of(design))]


def why_unknown(design: Design, figure: str) -> tuple[str, ...]:
    """Why `"timing"` or `"power"` cannot pass a check on this design. It is empty if it can."""
    return tuple(map(str, open_items(design, figure)))


def is_estimate(design: Design, figure: str) -> bool:
    """Whether `"timing"` or `"power"` rests on placeholders."""
    return any(item.kind in _PLACEHOLDERS[figure] for item in open_items(design, figure))


def _all_unchecked(design: Design) -> tuple[Unchecked, ...]:
    goals = design.intent.goals if design.intent else None
    limits_wires = any(corner.mode.max_transition_ns for corner in stated_corners(design))
    items = list(derived(design, _unchecked_intent))
    if is_clocked(design) or (goals and goals.frequency_mhz):
        items += derived(design, _unchecked_timing)
    elif limits_wires:
        items += [
            item for item in _unchecked_by_reader(design) if "timing" in KINDS[item.kind].figures
        ]
    if goals and goals.frequency_mhz:
        items += frequency_gaps(design, MEGAHERTZ / goals.frequency_mhz)
    if goals and goals.power_mw:
        items += derived(design, _unchecked_power)
    return tuple(dict.fromkeys(items))


def _timer(design: Design) -> "Timer":
    from floorplan_env.timing.timer import timer_of  # Numba is slow to load

    return timer_of(design)


def _unchecked_intent(design: Design) -> tuple[Unchecked, ...]:
    """What the intent asks that has no hold on this design."""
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
    if not any(corner.mode.max_transition_ns for corner in stated_corners(design)):
        return
    if not wires_of(design).transition_ns:
        message = (
            "the maximum transition is not checked, as the wires have no transition; give "
            "timing.wire_transition_ns in a floorplan file"
        )
        yield Unchecked("not_modelled", "set_max_transition", message)
    elif any(models.cells for models in _timer(design).netlist.models.values()):
        message = "the maximum transition is checked for wires, and not for their drivers; waive it"
        yield Unchecked("not_modelled", "set_max_transition", message)


def _unchecked_domains(design: Design) -> Iterator[Unchecked]:
    """The top domain needs no area, as it has what the others leave."""
    domains = design.intent.constraints.domains if design.intent else ()
    names = Names([macro.name for macro in design.macros] if domains else [])
    owners = set(domains_of(names, len(design.macros), domains))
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
    timer = _timer(design)
    items = [*_missing_delays(timer), *_unchecked_libraries(timer), *timer.netlist.unchecked]
    items += [item for item in _unchecked_by_reader(design) if "timing" in KINDS[item.kind].figures]
    for timing in timer.corner_timings if is_clocked(design) else ():
        items += _unchecked_constraints(timing)
    if not _has_paths(timer):
        message = "no path is timed; check the clocks, the port delays and the false paths"
        items.append(Unchecked("no_match", "paths", message))
    return tuple(dict.fromkeys(items))


def _has_paths(timer: "Timer") -> bool:
    from floorplan_env.timing.kernel import NODE

    return bool(timer(np.zeros(len(timer.netlist.names), NODE)).totals["endpoints"].any())


def _missing_delays(timer: "Timer") -> Iterator[Unchecked]:
    design, netlist = timer.design, timer.netlist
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
    """Slack tells what another frequency would leave only if every path has one whole cycle."""
    timer = _timer(design)
    if target_period < timer.period:
        yield from _broken_clock_limits(timer, target_period / timer.period)
    gaps = [gap for timing in timer.corner_timings for gap in timing.windows.relationships]
    worst = (max if target_period < timer.period else min)(gaps, default=timer.period)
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
    items = [item for item in _unchecked_by_reader(design) if "power" in KINDS[item.kind].figures]
    if lacking := [name for name, power in derived(design, node_powers).items() if power is None]:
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


_UNCHECKED_BY_FIGURE = {"timing": _unchecked_timing, "power": _unchecked_power}
