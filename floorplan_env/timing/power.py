"""A simple estimate of power."""

import math

from floorplan_env.model.checks import tuple_of
from floorplan_env.model.design import Design
from floorplan_env.model.geometry import geometry, hpwl
from floorplan_env.model.placement import Placement
from floorplan_env.timing.defaults import corners_of, wires_of


def power_terms(design: Design) -> tuple[float, float]:
    """In milliwatts: the macros' own, and that of a unit of HPWL at the fastest main clock."""
    period = min(corner.mode.main_clock.period_ns for corner in corners_of(design))
    own = math.fsum(macro.power_mw for macro in design.macros)
    return own, wires_of(design).energy_pj / period


def estimate_power(placement: Placement) -> float:
    """In milliwatts: each macro's own, plus HPWL x a unit's energy a cycle x the frequency."""
    tuple_of(Placement, "placement", [placement])
    own, per_length = power_terms(placement.design)
    return own + per_length * hpwl(placement.design, geometry(placement))
