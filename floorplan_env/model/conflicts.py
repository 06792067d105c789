"""Placement constraints that cannot all hold, found without a search and refused by name.

Only certain conflicts are found: a design that passes may still have no legal placement.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np

from floorplan_env.errors import InputError
from floorplan_env.model import breaches
from floorplan_env.model.arrays import arrays_of
from floorplan_env.model.bounds import FreeSpace, pitch_of
from floorplan_env.model.constraints import (
    BOTTOM,
    EDGES,
    EVERY_MACRO,
    LEFT,
    RIGHT,
    TOP,
    Constraint,
    KeepOutArea,
    MacroArray,
    OnEdge,
    SameShape,
    Stay,
    titles,
)
from floorplan_env.model.contradictions import contradictions_of, overlapping
from floorplan_env.model.design import Design, cached_on, constrained_macros
from floorplan_env.model.geometry import Floats, geometry
from floorplan_env.model.orientation import CODES, oriented
from floorplan_env.model.parts import Macro, Position
from floorplan_env.model.pieces import (
    Size,
    common_sizes,
    corner_range,
    shape_classes,
    site_offsets,
    stances,
)
from floorplan_env.model.placement import Placement
from floorplan_env.model.relations import Relation, broken_relations, outlines_of, relations_of

MAX_LISTED = 3
PLACING = (KeepOutArea, OnEdge, Stay)  # the kinds that say where one macro may stand
SIDE_NAMES = ("left", "bottom", "right", "top")


def check_constraints(design: Design) -> None:
    """Refuse a design whose constraints are sure to conflict."""
    if design.constraints and (found := cached_on(design, _conflicts)):
        more = "; and more" if len(found) > MAX_LISTED else ""
        raise InputError(
            f"{design.name}: no placement can meet its constraints: "
            f"{'; '.join(found[:MAX_LISTED])}{more}; loosen or remove one of those named"
        )


def _conflicts(design: Design) -> list[str]:
    """The later checks rely on what the earlier ones have ruled out."""
    first = (_broken_by_fixed_macros, _outline_conflicts, _macros_without_room)
    later = (_array_conflicts, _crowded_edges, _group_conflicts)
    for checks in (first, later):
        if found := list(islice(chain(*(check(design) for check in checks)), MAX_LISTED + 1)):
            return list(dict.fromkeys(found))
    return []


def _constraints_on(
    design: Design, macros: Iterable[int], kinds: tuple[type, ...]
) -> list[Constraint]:
    """The constraints of these kinds on any of the macros."""
    wanted = set(macros)
    return [
        constraint
        for constraint, members in constrained_macros(design)
        if isinstance(constraint, kinds) and not wanted.isdisjoint(members)
    ]


def _broken_by_fixed_macros(design: Design) -> Iterator[str]:
    """The constraints that fixed macros break, which the grader does not count against them."""
    names = [macro.name for macro in design.macros]
    nodes = geometry(Placement(design, {}))

    def message(macros: Sequence[int], broken: Constraint) -> str:
        stays = _constraints_on(design, macros, (Stay,))
        holder = f"held by {titles(stays)}" if stays else "fixed"
        who = " and ".join(repr(names[i]) for i in macros[:2])
        return f"{who}, {holder}, cannot keep {broken.title}"

    held = {
        names[i]: stay
        for stay, own in constrained_macros(design)
        for i in own
        if isinstance(stay, Stay)
    }
    for found in contradictions_of(design) if held else ():
        if stays := [held[name] for name in found.macros if name in held]:
            yield f"under {titles(stays)}, {found.message}"
    for keep_out in arrays_of(design).keep_outs:
        if (constraint := keep_out.constraint) is None:
            continue
        is_general = isinstance(constraint, KeepOutArea) and constraint.macros == EVERY_MACRO
        for i in np.flatnonzero(keep_out.macros & arrays_of(design).is_fixed).tolist():
            at = design.macros[i].fixed
            binds = at and at.orientation in keep_out.orientations
            is_on = overlapping(keep_out.corners, nodes.low[i], nodes.high[i], design.tolerance)
            if binds and is_on.any() and (names[i] in held or not is_general):
                yield message([i], constraint)
    outlines = outlines_of(design, nodes)
    for constraint, _, (row,) in relations_of(design, breaches.EDGE):
        own = breaches.outline_of(outlines[row.macro])
        if row.is_fixed and breaches.die_miss(row._replace(is_fixed=False), own).distance:
            yield message([row.macro], constraint)
    channels = {one.constraint for one in relations_of(design, breaches.CHANNEL)}
    for broken in broken_relations(design, nodes, among_fixed=True):
        if broken.constraint not in channels:
            yield message(broken.macros, broken.constraint)


def _outline_conflicts(design: Design) -> Iterator[str]:
    """Macros that must share an outline and cannot, and macros that are in two arrays."""
    for members in shape_classes(design):
        if not common_sizes(design, members):
            named = titles(_constraints_on(design, members, (MacroArray, SameShape)))
            yield f"the macros of {named} have no outline in common"
    owners: dict[int, Constraint] = {}
    for array in relations_of(design, breaches.ARRAY):
        for i in array.macros:
            if (first := owners.setdefault(i, array.constraint)) is not array.constraint:
                yield f"{design.macros[i].name!r} is in both {titles([first, array.constraint])}"
                break


def _reach(design: Design) -> tuple[Floats, Floats]:
    """For each macro, the corners of a box that it must stay inside. They cross if it has none."""
    ways = [(i, m, one) for i, m in enumerate(design.macros) for one in m.orientations]
    owner = np.array([i for i, _, _ in ways])
    oriented_zones = arrays_of(design).oriented_zones
    zones = np.array([oriented_zones[m.name][CODES[one]] for _, m, one in ways])
    sizes = np.array([oriented(*_least_size(m), one) for _, m, one in ways])
    first, last = FreeSpace(design).ranges(zones, sizes)
    low = np.full((len(design.macros), 2), np.inf)
    high = -low
    np.minimum.at(low, owner, first)
    np.maximum.at(high, owner, last + sizes)

    die = np.array([design.die.width, design.die.height])
    for row in (edge.rows[0] for edge in relations_of(design, breaches.EDGE)):
        depth = max(row.x, row.pitch) + _longest_side(design.macros[row.macro])
        for axis in (0, 1):
            if row.sides == 1 << (LEFT, BOTTOM)[axis]:
                high[row.macro, axis] = min(high[row.macro, axis], depth)
            elif row.sides == 1 << (RIGHT, TOP)[axis]:
                low[row.macro, axis] = max(low[row.macro, axis], die[axis] - depth)
    nodes = geometry(Placement(design, {}))
    fixed = np.flatnonzero(arrays_of(design).is_fixed)
    low[fixed] = nodes.low[fixed]
    high[fixed] = nodes.high[fixed]
    return low, high


def _least_size(macro: Macro) -> Size:
    if macro.aspect is None:
        return macro.width, macro.height
    return math.sqrt(macro.area * macro.aspect[0]), math.sqrt(macro.area / macro.aspect[1])


def _longest_side(macro: Macro) -> float:
    if macro.aspect is None or macro.fixed:
        return max(macro.width, macro.height)
    return math.sqrt(macro.area * max(macro.aspect[1], 1 / macro.aspect[0]))


def _macros_without_room(design: Design) -> Iterator[str]:
    low, high = cached_on(design, _reach)
    for i in np.flatnonzero((low > high).any(axis=1)).tolist():
        if named := _constraints_on(design, [i], PLACING):
            macro = design.macros[i]
            fence = f" in its fence {macro.fence!r}" if macro.fence else ""
            yield f"{macro.name!r} has no room{fence} under {titles(named)}"


def _array_conflicts(design: Design) -> Iterator[str]:
    """Lay each array out in every outline that is certain, and see what it breaks."""
    class_of = {i: members for members in shape_classes(design) for i in members}
    for array in relations_of(design, breaches.ARRAY):
        members = class_of[array.macros[0]]
        if all(design.macros[i].aspect and not design.macros[i].fixed for i in members):
            continue
        faults = [_array_fault(design, array, size) for size in common_sizes(design, members)]
        if all(faults):
            yield str(faults[0])


def _array_fault(design: Design, array: Relation, size: Size) -> str | None:
    offsets = site_offsets(array, size)
    width, height = extent = offsets.max(axis=0) + size
    if (extent > np.add((design.die.width, design.die.height), design.tolerance)).any():
        return f"{array.constraint.title} is {width:g} x {height:g}, which does not fit the die"
    least, most = corner_range(design, array, size)
    if (least > most + design.tolerance).any():
        named = _constraints_on(design, array.macros, PLACING)
        under = titles(named) if named else "its macros' fences and fixed positions"
        return f"{array.constraint.title} has no room under {under}"
    if any(len(set(design.macros[i].halo)) > 1 for i in array.macros):
        return None  # whether halos touch then depends on how each is mirrored
    positions = {}
    for i, (x, y) in zip(array.macros, (least + offsets).tolist(), strict=True):
        at = next(stances(design, design.macros[i], size))
        positions[design.macros[i].name] = Position(x, y, at.orientation, at.width, at.height)
    for broken in broken_relations(design, geometry(Placement(design, positions))):
        if broken.violations and set(broken.macros) <= set(array.macros):
            return (
                f"the rows and columns of {array.constraint.title} break {broken.constraint.title}"
            )
    return None


def _crowded_edges(design: Design) -> Iterator[str]:
    """Macros too near a side to stand one behind another must fit along it, and one in a corner."""
    die = design.die.width, design.die.height
    on_side: list[dict[int, OnEdge]] = [{} for _ in SIDE_NAMES]
    edges = [(one, own) for one, own in constrained_macros(design) if isinstance(one, OnEdge)]
    thinnest = {i: min(_least_size(design.macros[i])) for _, own in edges for i in own}
    for edge, members in edges:
        if max(edge.within, pitch_of(design) / 2) < min(thinnest.values()):
            for sides in EDGES[edge.edge]:
                if len(sides) == 1:
                    on_side[sides[0]] |= dict.fromkeys(members, edge)
            if edge.edge == "any_corner" and len(members) > len(SIDE_NAMES):
                yield f"{edge.title} has {len(members):,} macros for four corners"
    for side, macros in enumerate(on_side):
        along = 1 - side % 2
        needed = sum(
            min(oriented(*_least_size(m), one)[along] for one in m.orientations)
            for m in (design.macros[i] for i in macros)
        )
        if needed > die[along] + design.tolerance * len(macros):
            yield (
                f"the macros of {titles(macros.values())} need {needed:g} of the "
                f"{SIDE_NAMES[side]} edge, which is {die[along]:g} long"
            )
        following = on_side[(side + 1) % len(on_side)]
        if len(cornered := sorted(macros.keys() & following.keys())) > 1:
            named = titles(own[i] for i in cornered for own in (macros, following))
            yield f"under {named}, {len(cornered):,} macros stand in one corner"
        for i in macros.keys() & on_side[side ^ 2].keys() if side < 2 else ():
            opposite = [macros[i], on_side[side ^ 2][i]]
            slack = sum(max(one.within, pitch_of(design)) for one in opposite)
            if _longest_side(design.macros[i]) + slack < die[side] - design.tolerance:
                yield f"{design.macros[i].name!r} cannot reach both sides under {titles(opposite)}"


def _group_conflicts(design: Design) -> Iterator[str]:
    """Groups whose macros are kept further apart than they can span, or cannot be so near."""
    low, high = cached_on(design, _reach)
    for group in relations_of(design, breaches.TOGETHER, breaches.ABUTTING):
        macros = [design.macros[i] for i in group.macros]
        sides = sorted(_longest_side(macro) for macro in macros)
        span = group.rows[0].x
        area = math.fsum(macro.area for macro in macros)
        halos = sum(sorted(min(macro.halo) for macro in macros)[-2:])
        if group.kind == breaches.ABUTTING:
            span = sum(sides[2:]) + sum(2 * max(m.halo) + pitch_of(design) for m in macros)
        elif area > (span + sum(sides[-2:]) + design.tolerance) ** 2:
            yield f"the macros of {group.constraint.title} have too much area to be within {span:g}"
        elif halos > span + design.tolerance:
            yield f"halos keep the macros of {group.constraint.title} {halos:g} apart"
        for axis in (0, 1):
            first = group.macros[high[group.macros, axis].argmin()]
            last = group.macros[low[group.macros, axis].argmax()]
            if (apart := low[last, axis] - high[first, axis]) > span + design.tolerance:
                named = _constraints_on(design, [first, last], PLACING)
                yield (
                    f"{design.macros[first].name!r} and {design.macros[last].name!r} are at least "
                    f"{apart:g} apart under {titles(named) if named else 'their fences'}, which is "
                    f"too far for {group.constraint.title}"
                )
