"""The shape that suits a budget for the area."""

import numpy as np

from floorplan_env import Design
from floorplan_env.model.arrays import arrays_of
from floorplan_env.model.bounds import FreeSpace, padded_area
from floorplan_env.model.design import cached_on
from floorplan_env.model.geometry import Floats

SHAPES = 65  # that are tried
AMPLE_ROOM = 2.0  # times its macros' area, past which a fence gains nothing


def outline_within(design: Design, area: float) -> Floats:
    """The width and height of a rectangle of this area at the origin, inside the die.

    It leaves the most room to the fence that has the least, and else has the die's own shape.
    """
    die = np.array([design.die.width, design.die.height])
    share = area / die.prod()
    if share >= 1:
        return die
    powers = np.linspace(0, 1, SHAPES)
    outlines = die * share ** np.column_stack([powers, 1 - powers])
    low, high, areas, sides = cached_on(design, _fences)
    rooms = (np.minimum(high, outlines[:, None]) - low).clip(min=0)
    ratios = np.minimum(rooms.prod(axis=2) / areas, (rooms.min(axis=2) / sides) ** 2)
    least = ratios.min(axis=1, initial=AMPLE_ROOM)
    best: Floats = outlines[np.lexsort((np.abs(powers - 0.5), -least.round(6)))[0]]
    return best


def _fences(design: Design) -> tuple[Floats, Floats, Floats, Floats]:
    """For each zone: its corners, its macros' area, and the longest of their shorter sides."""
    movable = [macro for macro in design.macros if not macro.fixed]
    zone_of = arrays_of(design).zone_of
    zones, members = np.unique([zone_of[macro.name] for macro in movable], return_inverse=True)
    low, high = FreeSpace(design).ranges(zones, np.zeros((len(zones), 2)))
    sides = np.zeros(len(zones))
    np.maximum.at(sides, members, [min(macro.width, macro.height) for macro in movable])
    areas = np.bincount(members, [padded_area(macro) for macro in movable]).astype(np.float64)
    return low, high, areas, sides
