"""The lattice that the annealer's positions lie on, and each macro's shapes on it."""

import math
from typing import NamedTuple

import numpy as np

from floorplan_env import Design, Macro
from floorplan_env.model.geometry import Floats
from floorplan_env.model.orientation import is_turned, oriented

FINEST = 2**20  # steps along the die's longer side, at most
COARSEST = 64
SOFT_STEPS = 256  # along a soft block's side, so that rounding it up wastes little
SHAPES_PER_OCTAVE, MOST_SHAPES = 8, 65


class Lattice(NamedTuple):
    """A step is `units / parts` long. The quotient is left undone, so that 3 / 10 prints as 0.3."""

    units: float
    parts: int
    slack: float  # in steps: half the grader's tolerance

    @property
    def step(self) -> float:
        return self.units / self.parts

    def above(self, lengths: Floats) -> Floats:
        return np.ceil(lengths / self.step - self.slack)

    def below(self, lengths: Floats) -> Floats:
        return np.floor(lengths / self.step + self.slack)

    def quarters_above(self, lengths: Floats) -> Floats:
        return np.ceil(4 * (lengths / self.step - self.slack)) / 4

    def length(self, steps: float) -> float:
        return steps * self.units / self.parts


def choose_lattice(design: Design, moving: list[Macro], edges: Floats) -> Lattice:
    """The pitch. Without one, a step that divides the sizes and these edges, if any does."""
    longest = max(design.die.width, design.die.height)

    def lattice(units: float, parts: int) -> Lattice:
        return Lattice(units, parts, design.tolerance / 4 * parts / units)

    if design.pitch:
        units = design.pitch * math.ceil(longest / design.pitch / FINEST)
        parts = round(1 / units)
        return lattice(1.0, parts) if parts and 1 / parts == units else lattice(units, 1)
    sides = [side for m in moving if m.aspect is None for side in (m.width, m.height, *m.halo)]
    lengths = np.concatenate([sides, edges.ravel()])
    soft = [math.sqrt(macro.area) for macro in moving if macro.aspect is not None]
    coarsest = min(longest / COARSEST, float(np.median(soft)) / SOFT_STEPS if soft else np.inf)
    if longest > FINEST and (lengths % 1 == 0).all():
        return lattice(_whole_step(lengths, math.ceil(longest / FINEST)), 1)
    for digits in range(16):
        for parts in (10**digits * factor for factor in (1, 2, 4, 5)):
            tried = lattice(1.0, parts)
            fits = longest / FINEST <= tried.step <= coarsest
            if fits and (tried.above(lengths) == tried.below(lengths)).all():
                return tried
    return lattice(longest, FINEST)


def _whole_step(lengths: Floats, least: int) -> float:
    """The smallest from `least` up that divides them all, or else `least`."""
    common = int(np.gcd.reduce(lengths.astype(np.int64)))
    parts = np.arange(1, common // least + 1)
    parts = parts[common % parts == 0]
    return float(common // parts[-1] if len(parts) else least)


class Shape(NamedTuple):
    """Its width and height are those in orientation N."""

    orientation: str
    width: float
    height: float

    @property
    def outline(self) -> tuple[float, float]:
        return oriented(self.width, self.height, self.orientation)


def shapes_of(macro: Macro, design: Design, lattice: Lattice, has_offsets: bool) -> list[Shape]:
    """The ways in which a macro fits the die and that differ in cost, from narrow to wide."""
    orientations, lopsided = macro.orientations, has_offsets or len(set(macro.halo)) > 1
    if not lopsided:
        orientations = tuple({is_turned(o): o for o in reversed(orientations)}.values())[::-1]
    room = design.die.width + design.tolerance, design.die.height + design.tolerance
    shapes: dict[object, Shape] = {}
    for orientation in orientations:
        width, height = oriented(*room, orientation)
        for size in _sizes(macro, lattice, width - design.tolerance, height - design.tolerance):
            shape = Shape(orientation, *size)
            if size[0] <= width and size[1] <= height:
                shapes.setdefault(shape if lopsided else shape.outline, shape)
        if (
            macro.aspect
            and not has_offsets
            and math.isclose(math.prod(macro.aspect), 1, rel_tol=0.02)
        ):
            break  # turning it gives next to nothing new
    return sorted(shapes.values(), key=lambda shape: shape.outline[0] / shape.outline[1])


def _sizes(
    macro: Macro, lattice: Lattice, width: float, height: float
) -> list[tuple[float, float]]:
    if macro.aspect is None:
        return [(macro.width, macro.height)]
    narrowest, widest = (math.sqrt(macro.area * ratio) for ratio in macro.aspect)
    narrowest = min(max(narrowest, macro.area / height), widest)
    widest = max(min(widest, width), narrowest)
    count = min(MOST_SHAPES, 1 + 2 * math.ceil(SHAPES_PER_OCTAVE * math.log2(widest / narrowest)))
    widths = lattice.above(np.geomspace(narrowest, widest, count)) * lattice.step
    return [(w, macro.area / w) for w in np.unique(widths.clip(narrowest, widest)).tolist()]
