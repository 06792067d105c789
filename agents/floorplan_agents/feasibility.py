"""Reasons why a design can have no legal placement, found without a search."""

import math
from collections.abc import Collection

import numpy as np

from floorplan_env import Macro, Placement
from floorplan_env.errors import InputError
from floorplan_env.model.geometry import Floats, blockage_corners, geometry
from floorplan_env.model.orientation import oriented

MOST_OBSTACLES = 500  # the largest are counted, which can only overstate the free area


def check_fits(start: Placement, moving: Collection[str] | None = None) -> None:
    """Refuse macros that cannot fit around the rest of `start`. By default, all that may move."""
    design = start.design
    width, height = design.die.width, design.die.height
    macros = [m for m in design.macros if (m.fixed is None if moving is None else m.name in moving)]
    for macro in macros:
        rooms = [oriented(width, height, orientation) for orientation in macro.orientations]
        if not any(_fits(macro, *room, design.tolerance) for room in rooms):
            raise InputError(
                f"{design.name}: the macro {macro.name!r} ({macro.width:g} x {macro.height:g}) "
                f"does not fit the die ({width:g} x {height:g}) in any way that it allows; "
                "enlarge the die"
            )

    names = {macro.name for macro in macros}
    nodes = geometry(Placement(design, {k: at for k, at in start.macros.items() if k not in names}))
    held = np.flatnonzero(nodes.placed[: len(design.macros)])
    low, high = blockage_corners(design)
    cover = Cover(np.vstack([low, nodes.low[held]]), np.vstack([high, nodes.high[held]]))
    free = width * height - cover.area_within(width, height)
    needed = math.fsum(macro.area for macro in macros)
    if needed > free + 4 * design.tolerance * (width + height):
        raise InputError(
            f"{design.name}: the macros need an area of {needed:,.10g}, and the die "
            f"({width:g} x {height:g}) has {free:,.10g} free; enlarge it, as with more dead space"
        )


def _fits(macro: Macro, width: float, height: float, gap: float) -> bool:
    if macro.aspect is None:
        return macro.width <= width + gap and macro.height <= height + gap
    narrowest, widest = (math.sqrt(macro.area * ratio) for ratio in macro.aspect)
    return max(narrowest, macro.area / (height + gap)) <= min(widest, width + gap)


class Cover:
    """A union of rectangles."""

    def __init__(self, low: Floats, high: Floats) -> None:
        largest = np.argsort((high - low).prod(axis=1))[-MOST_OBSTACLES:]
        corners = np.vstack([low[largest], high[largest]])
        (xs, columns), (ys, rows) = (np.unique(axis, return_inverse=True) for axis in corners.T)
        self._xs, self._ys = xs, ys
        self._cells = np.zeros((len(np.diff(xs)), len(np.diff(ys))))
        for left, right, bottom, top in zip(*np.split(columns, 2), *np.split(rows, 2), strict=True):
            self._cells[left:right, bottom:top] = 1

    def area_within(self, width: float, height: float) -> float:
        """Of its part between the origin and this corner."""
        across, up = np.diff(self._xs.clip(0, width)), np.diff(self._ys.clip(0, height))
        return float(np.einsum("i,ij,j->", across, self._cells, up))
