"""The clocks and wires that count for a design, whatever it and its intent leave out."""

from dataclasses import replace
from typing import NamedTuple

from floorplan_env.model.clocks import Corner, Mode
from floorplan_env.model.delays import DesignTiming
from floorplan_env.model.design import Design
from floorplan_env.model.parts import Macro

PERIOD_NS = 1.0
# Of a wire from one corner of the die to the opposite one, so that any unit of length will do.
CROSSING_NS, CROSSING_PJ = 1.0, 0.03


class Wires(NamedTuple):
    """For a unit of length."""

    delay_ns: float
    transition_ns: float
    energy_pj: float


def wires_of(design: Design) -> Wires:
    own, crossing = design.timing or DesignTiming(), design.die.width + design.die.height
    return Wires(
        CROSSING_NS / crossing if own.wire_delay_ns is None else own.wire_delay_ns,
        own.wire_transition_ns or 0.0,
        CROSSING_PJ / crossing if own.wire_energy_pj is None else own.wire_energy_pj,
    )


def is_combinational(macro: Macro) -> bool:
    return macro.timing is not None and not macro.timing.registered


def stated_corners(design: Design) -> tuple[Corner, ...]:
    return design.intent.constraints.corners if design.intent else ()


def is_clocked(design: Design) -> bool:
    """Whether the design or its intent states a period, so that slack can be a verdict."""
    own = design.timing and design.timing.period_ns
    return bool(own) or any(corner.mode.clocks for corner in stated_corners(design))


def corners_of(design: Design) -> list[Corner]:
    """A mode without clocks takes the design's own. Where neither has one, others' clocks rule."""
    period = design.timing and design.timing.period_ns
    usual, stated = Mode.single(period or PERIOD_NS), stated_corners(design)
    if not period and is_clocked(design):
        return [corner for corner in stated if corner.mode.clocks]
    return [
        corner if corner.mode.clocks else replace(corner, mode=_with_clock(corner.mode, usual))
        for corner in stated or [Corner("default", usual)]
    ]


def _with_clock(mode: Mode, usual: Mode) -> Mode:
    return replace(
        mode,
        clocks=usual.clocks,
        input_delays=mode.input_delays or usual.input_delays,
        output_delays=mode.output_delays or usual.output_delays,
    )
