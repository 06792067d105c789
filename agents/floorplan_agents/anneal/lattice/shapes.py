"""The lattice that the annealer's positions lie on, and each macro's shapes on it."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from floorplan_env import Design, Macro
from floorplan_env.model.arrays import arrays_of
from floorplan_env.model.bounds import FreeSpace
from floorplan_env.model.geometry import Flags, Floats, Ints, swapped
from floorplan_env.model.orientation import CODES, is_turned

# The most and the fewest steps along the die's longer side.
FINEST = 2**20
COARSEST = 64
SOFT_STEPS = 256  # along a soft block's side, so that rounding it up wastes little
SHAPES_PER_OCTAVE = 8  # of a soft block, on either side of its middle width
MOST_SHAPES = 65  # of one soft block
ALL_SHAPES = 150_000  # of the soft blocks together, past which each has fewer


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

    def lengths(self, steps: Floats) -> Floats:
        return steps * self.units / self.parts


def choose_lattice(design: Design, moving: list[Macro], edges: Floats) -> Lattice:
    """Steps of the pitch or, without one, steps that divide the sizes and these edges if any do."""
    longest = max(design.die.width, design.die.height)

    def lattice(units: float, parts: int) -> Lattice:
        return Lattice(units, parts, design.tolerance / 4 * parts / units)

    if design.pitch:
        units = design.pitch * math.ceil(longest / design.pitch / FINEST)
        parts = round(1 / units)
        return lattice(1.0, parts) if parts and 1 / parts == units else lattice(units, 1)
    sides = [side for m in moving if m.aspect is None for side in (m.width, m.height, *m.halo)]
    lengths = np.unique(np.concatenate([sides, edges.ravel()]))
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
    """The smallest whole step from `least` up that divides all the lengths, or else `least`."""
    common = int(np.gcd.reduce(lengths.astype(np.int64)))
    parts = np.arange(1, common // least + 1)
    parts = parts[common % parts == 0]
    return float(common // parts[-1] if len(parts) else least)


class Shapes(NamedTuple):
    """A row for each way in which a macro can stand: macro after macro, from narrow to wide."""

    owner: Ints  # the macro's number among those that move
    orientation: Ints
    size: Floats  # width and height in orientation N
    zone: Ints  # the design's number for it

    @property
    def outlines(self) -> Floats:
        return swapped(self.size, self.orientation)

    def rows(self, chosen: Ints | Flags) -> "Shapes":
        return Shapes._make(column[chosen] for column in self)


def shapes_of(
    macros: list[Macro], design: Design, lattice: Lattice, has_offsets: Flags, space: FreeSpace
) -> Shapes:
    """Each macro's shapes that differ in cost and fit the die, and its zone too if any does."""
    arrays = arrays_of(design)
    turning_counts = has_offsets | [arrays.depends_on_orientation(macro.name) for macro in macros]
    asymmetric = turning_counts | [len(set(macro.halo)) > 1 for macro in macros]
    codes = [
        _orientations(macro.orientations, uneven)[: 1 if plain and _is_even(macro) else None]
        for macro, uneven, plain in zip(macros, asymmetric.tolist(), ~turning_counts, strict=True)
    ]
    owner = np.repeat(np.arange(len(macros)), [len(own) for own in codes])
    sizes = np.array([(macro.width, macro.height) for macro in macros])
    orientation = np.array([code for own in codes for code in own])
    zones = np.array([arrays.oriented_zones[macro.name] for macro in macros])
    shapes = Shapes(owner, orientation, sizes[owner], zones[owner, orientation])
    die = np.array([design.die.width, design.die.height])
    if any(macro.aspect for macro in macros):
        shapes = _reshaped(shapes, macros, die, lattice)
    shapes = shapes.rows((shapes.outlines <= die + design.tolerance).all(axis=1))
    shapes = shapes.rows(np.lexsort((np.divide(*shapes.outlines.T), shapes.owner)))

    owner, outlines = shapes.owner, shapes.outlines
    differs = (np.diff(owner) != 0) | np.diff(outlines, axis=0).any(axis=1)
    differs |= asymmetric[owner[1:]] & (np.diff(shapes.orientation) != 0)
    shapes = shapes.rows(np.append(True, differs))
    return shapes.rows(space.admitted(shapes.zone, shapes.outlines, shapes.owner)[0])


@cache
def _orientations(allowed: tuple[str, ...], asymmetric: bool) -> list[int]:
    """The codes of the allowed orientations; of one for each outline if the macro is symmetric."""
    if not asymmetric:
        allowed = tuple({is_turned(o): o for o in reversed(allowed)}.values())[::-1]
    return [CODES[orientation] for orientation in allowed]


def _is_even(macro: Macro) -> bool:
    """Whether it is a soft block to which turning gives next to no new outline."""
    return macro.aspect is not None and math.isclose(math.prod(macro.aspect), 1, rel_tol=0.02)


def _reshaped(shapes: Shapes, macros: list[Macro], die: Floats, lattice: Lattice) -> Shapes:
    """With each row of a soft block repeated for widths in geometric steps."""
    table = np.array([(m.area, *(m.aspect or (np.nan, np.nan))) for m in macros])[shapes.owner]
    area = table[:, 0]
    soft = ~np.isnan(table[:, 1])
    width, height = swapped(np.tile(die, (len(area), 1)), shapes.orientation).T
    narrowest, widest = np.sqrt(area * table[:, 1:].T)
    narrowest = np.minimum(np.maximum(narrowest, area / height), widest)
    widest = np.maximum(np.minimum(widest, width), narrowest)
    counts = 1 + 2 * np.ceil(SHAPES_PER_OCTAVE * np.log2(widest / narrowest))
    most = np.clip(ALL_SHAPES // soft.sum() | 1, 3, MOST_SHAPES)
    counts = np.where(soft, counts.clip(max=most), 1).astype(np.int64)

    row = np.repeat(np.arange(len(counts)), counts)
    along = (np.arange(len(row)) - (np.cumsum(counts) - counts)[row]) / (counts - 1).clip(1)[row]
    narrowest, widest = narrowest[row], widest[row]
    widths = lattice.above(narrowest * (widest / narrowest) ** along) * lattice.step
    widths = widths.clip(narrowest, widest)
    sizes = np.where(
        soft[row, None], np.column_stack([widths, area[row] / widths]), shapes.size[row]
    )
    return shapes.rows(row)._replace(size=sizes)
