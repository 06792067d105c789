"""Reasons why a design can have no legal placement, found without a search."""

import math
from collections.abc import Collection, Iterable

import numpy as np

from floorplan_env.errors import InputError
from floorplan_env.model.arrays import arrays_of
from floorplan_env.model.bounds import FreeSpace, padded_area
from floorplan_env.model.conflicts import check_constraints
from floorplan_env.model.design import Design, cached_on
from floorplan_env.model.fences import Corners
from floorplan_env.model.geometry import Floats, geometry, halo_corners
from floorplan_env.model.orientation import CODES, oriented
from floorplan_env.model.parts import Macro
from floorplan_env.model.placement import Placement

MOST_OBSTACLES = 500  # the largest are counted, which can only overstate the free area


def check_fits(start: Placement, moving: Collection[str] | None = None) -> None:
    """Refuse macros that cannot fit around the rest of `start`. By default, all that may move."""
    check_constraints(start.design)
    free = {macro.name for macro in start.design.macros if macro.fixed is None}
    if moving is None or set(moving) == free:  # a command and its placer both ask this
        cached_on(start.design, _check_all_fit)
    else:
        _check_fits(start, moving)


def _check_all_fit(design: Design) -> None:
    _check_fits(Placement(design, {}), None)


def _check_fits(start: Placement, moving: Collection[str] | None) -> None:
    design = start.design
    width, height = design.die.width, design.die.height
    die = f"the die ({width:g} x {height:g})"
    macros = [m for m in design.macros if (m.fixed is None if moving is None else m.name in moving)]
    kinds = _one_of_each_kind(design, macros)
    for macro in kinds:
        if max(macro.width, macro.height) <= min(width, height):
            continue
        rooms = [oriented(width, height, orientation) for orientation in macro.orientations]
        if not any(_fits(macro, *room, design.tolerance) for room in rooms):
            raise _does_not_fit(design, macro, die, "enlarge the die")

    space = FreeSpace(design)
    if space.walls:
        _check_keep_outs(design, space, [macro for macro in kinds if macro.aspect is None])

    names = {macro.name for macro in macros}
    nodes = geometry(Placement(design, {k: at for k, at in start.macros.items() if k not in names}))
    held = np.flatnonzero(nodes.placed[: len(design.macros)])
    low, high = halo_corners(design, nodes)
    taken = low[held], high[held]
    blockages = arrays_of(design).blockages
    remedy = "enlarge it, as with more dead space"
    _check_area(design, macros, taken, blockages, "the macros", die, remedy)
    zone_of = arrays_of(design).zone_of
    for zone, (low, high) in space.walls.items():
        own = [macro for macro in macros if zone_of[macro.name] == zone]
        walls = np.vstack([blockages[0], low]), np.vstack([blockages[1], high])
        _check_area(design, own, taken, walls, *_zone_words(design, [zone]))


def _one_of_each_kind(design: Design, macros: list[Macro]) -> list[Macro]:
    """The first of those that are alike in all that decides where they fit."""
    kinds: dict[object, Macro] = {}
    zones = arrays_of(design).oriented_zones
    for m in macros:
        kinds.setdefault((m.width, m.height, m.orientations, m.aspect, zones[m.name]), m)
    return list(kinds.values())


def _check_keep_outs(design: Design, space: FreeSpace, hard: list[Macro]) -> None:
    """Refuse a hard macro to which the keep-outs leave no room in any orientation."""
    if not hard:
        return
    oriented_zones = arrays_of(design).oriented_zones
    zones = np.array([oriented_zones[m.name][CODES[o]] for m in hard for o in m.orientations])
    sizes = np.array([oriented(m.width, m.height, o) for m in hard for o in m.orientations])
    owner = np.repeat(np.arange(len(hard)), [len(macro.orientations) for macro in hard])
    _, fits_nowhere = space.admitted(zones, sizes, owner)
    for number in np.flatnonzero(fits_nowhere):
        _, place, remedy = _zone_words(design, zones[owner == number])
        raise _does_not_fit(design, hard[number], place, remedy)


def _does_not_fit(design: Design, macro: Macro, place: str, remedy: str) -> InputError:
    return InputError(
        f"{design.name}: the macro {macro.name!r} ({macro.width:g} x {macro.height:g}) "
        f"does not fit {place} in any way that it allows; {remedy}"
    )


def _zone_words(design: Design, zones: Iterable[int]) -> tuple[str, str, str]:
    """Who the macros of some zones are, where they must stay, and the remedy if they cannot."""
    known = arrays_of(design).zones
    keep_outs = [one for zone in zones for one in known[zone].keep_outs if len(one.corners[0])]
    members = " among ".join(dict.fromkeys(keep_out.members for keep_out in keep_outs))
    room = " within ".join(dict.fromkeys(keep_out.room for keep_out in keep_outs))
    return members, room, "; or ".join(dict.fromkeys(keep_out.remedy for keep_out in keep_outs))


def _check_area(
    design: Design,
    macros: list[Macro],
    taken: Corners,
    walls: Corners,
    who: str,
    place: str,
    remedy: str,
) -> None:
    """Count the outlines, then the halos too, which may hang over walls and the die's edge."""
    die = np.array([design.die.width, design.die.height])
    widest = max((max(macro.halo) for macro in macros), default=0.0)
    for reach in dict.fromkeys((0.0, widest)) if macros else ():
        low = np.where(walls[0] > 0, walls[0] + reach, -reach)
        high = np.where(walls[1] < die, walls[1] - reach, die + reach)
        solid = (high > low).all(axis=1)
        corners = np.vstack([low[solid], taken[0]]), np.vstack([high[solid], taken[1]])
        room = die + 2 * reach
        free = room.prod() - Cover(corners[0] + reach, corners[1] + reach).area_within(*room)
        needed = math.fsum(padded_area(macro) if reach else macro.area for macro in macros)
        if needed > free + 4 * design.tolerance * room.sum():
            raise InputError(
                f"{design.name}: {who} need an area of {needed:,.10g}"
                f"{' with their halos' if reach else ''}, and {place} has {free:,.10g} free; "
                f"{'narrow the halos, or ' if reach else ''}{remedy}"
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
        self._xs, columns = np.unique(corners[:, 0], return_inverse=True)
        self._ys, rows = np.unique(corners[:, 1], return_inverse=True)
        self._cells = np.zeros((len(np.diff(self._xs)), len(np.diff(self._ys))))
        for left, right, bottom, top in zip(*np.split(columns, 2), *np.split(rows, 2), strict=True):
            self._cells[left:right, bottom:top] = 1

    def area_within(self, width: float, height: float) -> float:
        """Of its part between the origin and this corner."""
        across = np.diff(self._xs.clip(0, width))
        up = np.diff(self._ys.clip(0, height))
        return float(np.einsum("i,ij,j->", across, self._cells, up))
