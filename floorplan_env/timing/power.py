"""An estimate of power: the macros' own, plus that of switching the wires in every cycle."""

import math

from floorplan_env.model.checks import check_type
from floorplan_env.model.design import Design, cached_on
from floorplan_env.model.geometry import geometry, hpwl
from floorplan_env.model.liberty import find_cell
from floorplan_env.model.parts import Macro, Terminal
from floorplan_env.model.patterns import NameMatcher
from floorplan_env.model.placement import Placement
from floorplan_env.timing.defaults import MEGAHERTZ, corners_of, goals_of, wires_of
from floorplan_env.timing.timer import timer_of


def power_period(design: Design) -> float:
    """The period of the fastest main clock, or of the target frequency if that is faster."""
    periods = [corner.mode.main_clock.period_ns for corner in corners_of(design)]
    target = goals_of(design).frequency_mhz
    return min([*periods, MEGAHERTZ / target] if target else periods)


def node_powers(design: Design) -> dict[str, float | None]:
    """Each macro's and fixed cell's power in milliwatts, or None where nothing states it."""
    models = design.intent.models if design.intent else ()
    patterns = [name for model in models if model.power_mw is not None for name in model.macros]
    stated = NameMatcher([macro.name for macro in design.macros]).matching(patterns)
    powers: dict[str, float | None] = {}
    period = power_period(design)
    corners = corners_of(design)
    library_sets = list(dict.fromkeys(corner.libraries + design.libraries for corner in corners))

    def from_libraries(node: Macro | Terminal) -> float | None:
        """Its power in its worst corner, with every pin switching in every cycle."""
        cells = [find_cell(libraries, node.master) for libraries in library_sets]
        known = [cell for cell in cells if cell and cell.leakage_mw is not None]
        if len(known) < len(cells):
            return None
        return max((cell.leakage_mw or 0.0) + cell.energy_pj / period for cell in known)

    for macro, is_stated in zip(design.macros, stated, strict=True):
        own = macro.power_mw or is_stated or design.generated
        powers[macro.name] = macro.power_mw if own else from_libraries(macro)
    return powers | {one.name: from_libraries(one) for one in design.terminals if one.master}


def power_terms(design: Design) -> tuple[float, float]:
    """The power that no placement changes, and that of a unit of HPWL, in milliwatts."""
    own = math.fsum(power or 0.0 for power in cached_on(design, node_powers).values())
    period = power_period(design)
    return own + _port_load_energy(design) / period, wires_of(design).energy_pj / period


def _port_load_energy(design: Design) -> float:
    """The energy of switching the ports' loads once, in the worst corner that has a library."""
    energies = [0.0]
    for corner in corners_of(design):
        libraries = corner.libraries + design.libraries
        if not libraries or not corner.mode.loads:
            continue
        selector = timer_of(design).selector
        unit = libraries[0].capacitance_unit_pf
        loads = {
            (port, load.wire): load.capacitance * (load.unit_pf or unit)
            for load in corner.mode.loads
            for port in selector.ports_of(load.ports)
        }
        volts = max(library.voltage or 0.0 for library in libraries)
        energies.append(math.fsum(loads.values()) * volts**2 / 2)
    return max(energies)


def estimate_power(placement: Placement) -> float:
    """The power in milliwatts: the macros' own, plus HPWL x `wire_energy_pj` / the period.

    The period is that of the fastest clock that is not virtual, or of the target frequency if that
    is shorter. A macro with no `power_mw` takes its worst leakage and internal power from Liberty
    files, or else has none. Without `wire_energy_pj`, wires switch the LEF's capacitance at the
    libraries' highest `nom_voltage`, or else take 0.03 pJ across the die's width + height.
    """
    check_type(Placement, "placement", placement)
    own, per_length = cached_on(placement.design, power_terms)
    return own + per_length * hpwl(placement.design, geometry(placement))
