"""A design in integers.

Positions count pitches, and legality is exact for any sizes. Areas and wirelengths are exact if
their numbers are simple fractions of the pitch; if not, they are rounded so that bounds hold.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from floorplan_agents.bounds import turned_halo
from floorplan_agents.exact.integers import MAX_STEPS, Pair, are_whole, parts_for, rounded_down
from floorplan_agents.exact.wiring import IntegerNet, IntegerWiring, Sites, wiring_of
from floorplan_env import Design, Macro, Placement, Position
from floorplan_env.errors import InputError
from floorplan_env.model.arrays import arrays_of
from floorplan_env.model.fences import Corners
from floorplan_env.model.geometry import Floats, blockage_corners, geometry, halo_corners
from floorplan_env.model.orientation import oriented
from floorplan_env.model.parts import Halo


class Form(NamedTuple):
    """A macro in one orientation."""

    orientation: str
    span: Pair  # in pitches, rounded up
    extent: Pair  # in parts of `Problem.extent_parts` to a pitch, rounded down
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
    parts, forms = parts_for(sizes, MAX_STEPS / steps), []
    nodes = geometry(Placement(design, {}))
    held = _solid(design, halo_corners(design, nodes), widest)  # unplaced macros are NaN
    blockages = _solid(design, blockage_corners(design))
    for macro, sites in zip(macros, wiring.sites, strict=True):
        found: list[Form] = []
        walls = _solid(design, arrays_of(design).walls_of(macro.name))
        for turn in macro.orientations:
            size, halo = oriented(macro.width, macro.height, turn), turned_halo(macro.halo, turn)
            grown = held + np.array([-halo[2], -halo[3], halo[0], halo[1]])
            obstacles = np.vstack([grown, blockages, walls])
            form = Form(turn, *_footprint(design, size, obstacles, parts), sites[turn], size, halo)
            if min(form.last) >= 0 and all(form[1:] != other[1:] for other in found):
                found.append(form)
        if not found:
            raise InputError(
                f"no legal placement exists: {macro.name!r} is larger than the die in every "
                "orientation that it allows; enlarge the die"
            )
        forms.append(tuple(found))
    return IntegerProblem(design, pitch, macros, tuple(forms), parts, wiring)


def _solid(design: Design, corners: Corners, margin: float = 0.0) -> Floats:
    """The parts of some rectangles within a margin of the die: left, bottom, right and top."""
    die = np.array([design.die.width, design.die.height])
    low, high = (points.clip(-margin, die + margin) for points in corners)
    solid: Floats = np.hstack([low, high])[(high - low > design.tolerance).all(axis=1)]
    return solid


def _footprint(
    design: Design, size: tuple[float, float], obstacles: Floats, parts: int
) -> tuple[Pair, Pair, Pair, tuple[tuple[Pair, Pair], ...]]:
    pitch, gap = design.pitch or 1.0, design.tolerance
    width, height = size

    def up(length: float) -> int:
        return math.ceil((length - gap) / pitch)

    starts = -np.ceil((size - obstacles[:, :2] - gap) / pitch)
    ends = np.ceil((obstacles[:, 2:] - gap) / pitch)
    x_starts, y_starts, x_ends, y_ends = np.hstack([starts, ends]).T.astype(np.int64).tolist()
    barred = zip(x_starts, x_ends, strict=True), zip(y_starts, y_ends, strict=True)
    return (
        (up(width), up(height)),
        (rounded_down(width / pitch * parts), rounded_down(height / pitch * parts)),
        (-up(width - design.die.width), -up(height - design.die.height)),
        tuple(zip(*barred, strict=True)),
    )
