"""The corners, clocks and wire model of a design, with defaults for what is not stated."""

from dataclasses import replace
from typing import NamedTuple

from floorplan_env.model.binding import without_intent
from floorplan_env.model.clocks import DEFAULT_CLOCK, Corner, Mode, with_sole_clock
from floorplan_env.model.delays import DesignTiming, WireRC
from floorplan_env.model.design import Design
from floorplan_env.model.intent import Goals
from floorplan_env.model.parts import Macro
from floorplan_env.model.patterns import NameMatcher
from floorplan_env.model.unchecked import STANDARD_CELLS

PERIOD_NS = 1.0  # where no clock is stated
MEGAHERTZ = 1_000.0  # of a period of 1 ns
_TIMES = ("delay_ns", "setup_ns")
# The default delay and energy of a wire across the die's diagonal, so any unit of length will do.
CROSSING_NS = 1.0
CROSSING_PJ = 0.03


class WireModel(NamedTuple):
    """The delay, transition and switching energy of a unit length of wire."""

    delay_ns: float
    transition_ns: float
    energy_pj: float


def wires_of(design: Design) -> WireModel:
    """The design's wire model. An RC delay is not linear, so it is averaged across the die."""
    own = design.timing or DesignTiming()
    crossing = design.die.width + design.die.height
    delay = own.wire_delay_ns
    energy = wire_energy_of(design)
    if rc := wire_rc_of(design):
        delay = rc.resistance_kohm * rc.capacitance_pf * crossing / 2
    return WireModel(
        CROSSING_NS / crossing if delay is None else delay,
        own.wire_transition_ns or 0.0,
        CROSSING_PJ / crossing if energy is None else energy,
    )


def _states_wire_delay(design: Design) -> bool:
    return design.timing is not None and design.timing.wire_delay_ns is not None


def wire_rc_of(design: Design) -> WireRC | None:
    """The resistance and capacitance that wires are timed by, unless a delay is stated."""
    return None if _states_wire_delay(design) else design.wire_rc


def has_wire_model(design: Design) -> bool:
    """Whether the wires' delay is more than a placeholder."""
    return design.generated or _states_wire_delay(design) or design.wire_rc is not None


def has_wire_delay(design: Design) -> bool:
    return bool(wire_rc_of(design) or wires_of(design).delay_ns)


def wire_energy_of(design: Design) -> float | None:
    """A unit of wire's energy: as stated, or that of switching it once at the highest voltage."""
    if design.timing is not None and design.timing.wire_energy_pj is not None:
        return design.timing.wire_energy_pj
    if design.wire_rc is None:
        return None
    energies = [
        design.wire_rc.capacitance_pf * corner.rc_scale[1] * library.voltage**2 / 2
        for corner in corners_of(design)
        for library in corner.libraries + design.libraries
        if library.voltage
    ]
    return max(energies, default=None)


def goals_of(design: Design) -> Goals:
    return design.intent.goals if design.intent else Goals()


def waivers_of(design: Design) -> tuple[str, ...]:
    return design.intent.waivers if design.intent else ()


def has_cell_paths(design: Design) -> bool:
    """Whether clusters stand in for paths through cells, and the owner has not accepted that."""
    paths, _ = STANDARD_CELLS
    return bool(design.clusters) and not paths.is_waived(waivers_of(design))


def is_combinational(macro: Macro) -> bool:
    return macro.timing is not None and not macro.timing.registered


def stated_times(design: Design) -> list[dict[str, float]]:
    """For each macro, those of `delay_ns` and `setup_ns` that its design or its intent states."""
    keys = [set(_TIMES) if macro.timing else set() for macro in without_intent(design).macros]
    models = design.intent.models if design.intent else ()
    names = NameMatcher([macro.name for macro in design.macros] if models else [])
    for model in models:
        for index in names.indices(model.macros) if model.timing else ():
            keys[index].update(key for key in _TIMES if key not in model.unstated)
    return [
        {key: getattr(macro.timing, key) for key in own}
        for macro, own in zip(design.macros, keys, strict=True)
    ]


def stated_corners(design: Design) -> tuple[Corner, ...]:
    return design.intent.constraints.corners if design.intent else ()


def is_clocked(design: Design) -> bool:
    """Whether the design or its intent states a period, so that slack can be a verdict."""
    own = design.timing and design.timing.period_ns
    return bool(own) or any(corner.mode.clocks for corner in stated_corners(design))


def corners_of(design: Design) -> list[Corner]:
    """The corners that are timed, each with a clock.

    A corner that states no clock takes the design's period. If the design has none either, that
    corner is left out, unless no corner has a clock: then all get `PERIOD_NS`.
    """
    period = design.timing and design.timing.period_ns
    stated = stated_corners(design)
    if not period and is_clocked(design):
        return [corner for corner in stated if corner.mode.clocks]
    corners = []
    for corner in stated or [Corner("default", Mode("default"))]:
        if not corner.mode.clocks:
            mode = with_sole_clock(corner.mode, DEFAULT_CLOCK, period or PERIOD_NS)
            corner = replace(corner, mode=mode)
        corners.append(corner)
    return corners
