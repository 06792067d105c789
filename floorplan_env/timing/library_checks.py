"""What Liberty files leave open, and the limits of theirs that a design passes."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from floorplan_env.model.clocks import Corner
from floorplan_env.model.liberty import Cell, Library, find_cell
from floorplan_env.model.unchecked import Unchecked, some_of
from floorplan_env.timing.defaults import is_clocked

if TYPE_CHECKING:
    from floorplan_env.timing.timer import Timer

_ROUNDING = 1e-9


def _unchecked_libraries(timer: "Timer") -> Iterator[Unchecked]:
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


def _broken_clock_limits(timer: "Timer", stretch: float = 1.0) -> Iterator[Unchecked]:
    """The clock pins whose least period or pulse width is passed, with all times so stretched."""
    netlist = timer.netlist
    for corner, timing in zip(timer.corners, timer.corner_timings, strict=True):
        cells = netlist.models[corner.libraries].cells
        for number, inverted, vertex in np.argwhere(timing.clocks.reach).tolist() if cells else ():
            cell, clock = cells.get(netlist.node[vertex]), corner.mode.clocks[number]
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
                if stretch * time < least - _ROUNDING:
                    message = (
                        f"{cell.name} needs a {what} of {least:g} ns, and {clock.name} would give "
                        f"it {stretch * time:g} ns; slow the clock"
                    )
                    yield Unchecked("clock_limit", cell.name, message)
                    break
