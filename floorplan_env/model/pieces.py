"""Macros that must share an outline, and arrays as pieces: the ways in which they can stand."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from floorplan_env.model import breaches
from floorplan_env.model.arrays import arrays_of
from floorplan_env.model.bounds import FreeSpace
from floorplan_env.model.design import Design
from floorplan_env.model.fences import Corners
from floorplan_env.model.geometry import Floats
from floorplan_env.model.orientation import CODES, is_turned, oriented
from floorplan_env.model.parts import Macro, Position
from floorplan_env.model.relations import Relation, relations_of

Size = tuple[float, float]  # of an outline, as it stands


def shape_classes(design: Design) -> list[list[int]]:
    """Each largest set of macros that arrays and same-shape groups tie to one outline."""
    ties = relations_of(design, breaches.ARRAY, breaches.SAME_SHAPE)
    return joined(relation.macros for relation in ties)


def joined(groups: Iterable[Iterable[int]]) -> list[list[int]]:
    """The groups, with any that share a macro made one."""
    found: list[set[int]] = []
    for own in map(set, groups):
        whole = own.union(*(one for one in found if one & own))
        found = [*(one for one in found if not one & own), whole]
    return [sorted(one) for one in found]


def stances(design: Design, macro: Macro, size: Size, usual: str = "N") -> Iterator[Position]:
    """Each way to give a macro this outline, at the origin, nearest to the `usual` one first."""
    gap = design.tolerance / 2

    def change(orientation: str) -> tuple[bool, bool]:
        return is_turned(orientation) != is_turned(usual), orientation != usual

    allowed = [macro.fixed.orientation] if macro.fixed else sorted(macro.orientations, key=change)
    for orientation in allowed:
        width, height = oriented(*size, orientation)
        if macro.aspect is None or macro.fixed:
            if max(abs(width - macro.width), abs(height - macro.height)) <= gap:
                yield Position(0, 0, orientation)
        elif (
            (width + gap) * (height + gap) >= macro.area
            and macro.aspect[0] * (height - gap) <= width + gap
            and macro.aspect[1] * (height + gap) >= width - gap
        ):
            yield Position(0, 0, orientation, width, height)


def common_sizes(design: Design, members: Sequence[int], wanted: Iterable[Size] = ()) -> list[Size]:
    """The outlines that all these macros can have, of the `wanted` ones and then of their own."""
    macros = [design.macros[i] for i in members]
    area = max(macro.area for macro in macros)
    ratios = [1.0, *(ratio for macro in macros for ratio in macro.aspect or ())]
    own = [(macro.width, macro.height) for macro in macros if macro.fixed or not macro.aspect]
    own = own or [(math.sqrt(area * ratio), math.sqrt(area / ratio)) for ratio in ratios]
    sizes = dict.fromkeys([*wanted, *own, *((height, width) for width, height in own)])
    return [size for size in sizes if all(any(stances(design, macro, size)) for macro in macros)]


def site_offsets(array: Relation, size: Size) -> Floats:
    """(members, 2): each member's lower-left corner, relative to that of the first."""
    first = breaches.Outline(0.0, 0.0, *size, 0)
    return np.array([breaches.site_of(row, array.rows[0], first)[:2] for row in array.rows])


def corner_range(design: Design, array: Relation, size: Size) -> Corners:
    """The least and greatest corner of the first member that the die and keep-outs leave.

    They cross if there is none.
    """
    macros = [design.macros[i] for i in array.macros]
    oriented_zones = arrays_of(design).oriented_zones
    zones = [
        oriented_zones[macro.name][CODES[next(stances(design, macro, size)).orientation]]
        for macro in macros
    ]
    least, most = FreeSpace(design).ranges(np.array(zones), np.tile(size, (len(macros), 1)))
    for k, macro in enumerate(macros):
        if macro.fixed:
            least[k] = most[k] = macro.fixed.x, macro.fixed.y
    offsets = site_offsets(array, size)
    return (least - offsets).max(axis=0), (most - offsets).min(axis=0)
