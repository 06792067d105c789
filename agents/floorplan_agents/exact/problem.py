"""A design in integers.

Positions count pitches, and legality is exact for any sizes. Areas and wirelengths are exact if
their numbers are simple fractions of the pitch; if not, they are rounded so that bounds hold.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from floorplan_agents.exact.wiring import (
    MAX_STEPS,
    IntegerNet,
    IntegerWiring,
    Pair,
    Sites,
    are_whole,
    parts_for,
    rounded_down,
    wiring_of,
)
from floorplan_env import Design, Macro, Placement, Position
from floorplan_env.errors import InputError
from floorplan_env.model.arrays import arrays_of
from floorplan_env.model.bounds import solid_edges, turned_halo
from floorplan_env.model.geometry import Floats, geometry, halo_corners
from floorplan_env.model.orientation import oriented
from floorplan_env.model.parts import Halo

# It bars no position, and pads the lists of a macro's forms to the same length.
_NOWHERE = (0, 0), (0, 0)


class Form(NamedTuple):
    """A macro in one orientation."""

    orientation: str
    span: Pair  # in pitches, rounded up
    extent: Pair  # in parts of `IntegerProblem.extent_parts` to a pitch, rounded down
    last: Pair  # the highest position on the die
    barred: tuple[tuple[Pair, Pair], ...]  # for each obstacle and axis, an open range of positions
    pins: Sites
    size: tuple[float, float]  # these two in the design's units
    halo: Halo


@dataclass(frozen=True)
class IntegerProblem:
    design: Design  # with the pitch that the results hold for
    pitch: float
    macros: tuple[Macro, ...]  # the movable ones
    forms: tuple[tuple[Form, ...], ...]
    extent_parts: int
    wiring: IntegerWiring

    @property
    def wires(self) -> dict[int, IntegerNet]:
        return self.wiring.wires

    @property
    def is_obstructed(self) -> bool:
        return any(own[0].barred for own in self.forms)

    def channel(self, first: Form, second: Form, axis: int) -> int:
        """The pitches that their halos need between the span of one form and the next."""
        needed = first.size[axis] + first.halo[axis + 2] + second.halo[axis]
        return math.ceil((needed - self.design.tolerance) / self.pitch) - first.span[axis]

    def area(self, units: int) -> float:
        """No placement whose extents have this product has a smaller area."""
        return units * (self.pitch / self.extent_parts) ** 2

    def hpwl(self, units: int) -> float:
        """No placement of this weighted length has a lower HPWL."""
        return max(0.0, units * self.wiring.unit + self.wiring.offset)

    @property
    def longest(self) -> int:
        return 8 * self.wiring.reach * sum(wire.weight for wire in self.wires.values())

    @property
    def is_coarse(self) -> bool:
        """Whether lengths take so few values that a bound can rise one unit at a time."""
        heaviest = max((wire.weight for wire in self.wires.values()), default=1)
        return self.wiring.reach <= 1000 and heaviest <= 100

    def placement(self, rows: Iterable[tuple[int, int, int]]) -> Placement:
        """From each macro's x, y and index of form."""
        positions = {
            macro.name: Position(x * self.pitch, y * self.pitch, forms[form].orientation)
            for macro, forms, (x, y, form) in zip(self.macros, self.forms, rows, strict=True)
        }
        return Placement(self.design, positions)


def default_pitch(design: Design) -> float:
    """The coarsest of 1, 0.1, 0.01, ... that divides sizes and halos, down to 1e-6 of the die."""
    sizes = [s for m in design.macros if m.fixed is None for s in (m.width, m.height, *m.halo)]
    finest = math.floor(math.log10(max(design.die.width, design.die.height))) - 6
    for power in range(max(0, finest), finest, -1):
        if are_whole(np.array(sizes) / 10.0**power):
            return float(f"1e{power}")
    return float(f"1e{finest}")


def problem_of(design: Design, *, wired: bool) -> IntegerProblem:
    """The problem of a design that has a pitch. Without `wired` it has no nets."""
    pitch = design.pitch or 1.0
    macros = tuple(macro for macro in design.macros if macro.fixed is None)
    steps = max(design.die.width, design.die.height) / pitch
    wiring = wiring_of(design if wired else replace(design, nets=()), pitch, steps)
    widest = max(max(macro.halo) for macro in macros)
    too_fine = any(min(m.width, m.height) <= design.tolerance for m in macros)
    if too_fine or max(wiring.reach, widest / pitch) > MAX_STEPS:
        raise InputError(
            f"the design's lengths span more than {MAX_STEPS:.0e} to 1, too much for the exact "
            "solver; give it a coarser pitch, or use the agent anneal"
        )
    sizes = np.array([(m.width, m.height) for m in macros]).ravel() / pitch
    parts = parts_for(sizes, MAX_STEPS / steps)
    nodes = geometry(Placement(design, {}))
    held = solid_edges(design, halo_corners(design, nodes), widest)  # unplaced macros are NaN
    forms = tuple(
        _forms(design, macro, sites, held, parts)
        for macro, sites in zip(macros, wiring.sites, strict=True)
    )
    return IntegerProblem(design, pitch, macros, forms, parts, wiring)


def _forms(
    design: Design, macro: Macro, sites: dict[str, Sites], held: Floats, parts: int
) -> tuple[Form, ...]:
    """A macro's distinct forms that fit the die. `held` has the fixed macros, with their halos."""
    arrays = arrays_of(design)
    pitch = design.pitch or 1.0
    blockages = solid_edges(design, arrays.blockages)
    walls = {o: solid_edges(design, arrays.walls_of(macro.name, o)) for o in macro.orientations}
    most_walls = max(map(len, walls.values()))

    def up(length: float) -> int:
        return math.ceil((length - design.tolerance) / pitch)

    found: list[Form] = []
    for orientation, own_walls in walls.items():
        width, height = oriented(macro.width, macro.height, orientation)
        left, bottom, right, top = turned_halo(macro.halo, orientation)
        grown = held + np.array([-right, -top, left, bottom])
        barred = _barred(design, (width, height), np.vstack([grown, blockages, own_walls]))
        form = Form(
            orientation=orientation,
            span=(up(width), up(height)),
            extent=(rounded_down(width / pitch * parts), rounded_down(height / pitch * parts)),
            last=(-up(width - design.die.width), -up(height - design.die.height)),
            barred=barred + (_NOWHERE,) * (most_walls - len(own_walls)),
            pins=sites[orientation],
            size=(width, height),
            halo=(left, bottom, right, top),
        )
        is_new = all(form._replace(orientation=other.orientation) != other for other in found)
        if min(form.last) >= 0 and is_new:
            found.append(form)
    if not found:
        raise InputError(
            f"no legal placement exists: {macro.name!r} is larger than the die in every "
            "orientation that it allows; enlarge the die"
        )
    return tuple(found)


def _barred(
    design: Design, size: tuple[float, float], obstacles: Floats
) -> tuple[tuple[Pair, Pair], ...]:
    pitch = design.pitch or 1.0
    starts = -np.ceil((size - obstacles[:, :2] - design.tolerance) / pitch)
    ends = np.ceil((obstacles[:, 2:] - design.tolerance) / pitch)
    rows = np.hstack([starts, ends]).astype(np.int64).tolist()
    return tuple(((left, right), (bottom, top)) for left, bottom, right, top in rows)
