"""How margins for routing give way to named constraints, and leave them room to snap to tracks."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from floorplan_env.errors import warn
from floorplan_env.model import breaches
from floorplan_env.model.bounds import turned_halo
from floorplan_env.model.constraints import EDGES, Channel, Constraint, OnEdge, Together
from floorplan_env.model.design import Design, constrained_macros
from floorplan_env.model.geometry import Floats
from floorplan_env.model.orientation import is_turned
from floorplan_env.model.parts import Macro
from floorplan_env.model.placement import Placement
from floorplan_env.model.relations import Relation, relations_of

FOR_ROUTING = "with room for routing"  # which ends the name of a constraint that margins add


def widest_halos(design: Design, macros: list[Macro]) -> Floats:
    """(macros, 4): abutting macros keep their own, and those of an array share its spacing."""
    widest = np.full((len(macros), 4), np.inf)
    for array in relations_of(design, breaches.ARRAY):
        gaps = _gaps(array)
        for i in array.macros:
            turns = {is_turned(orientation) for orientation in macros[i].orientations}
            widest[i] = np.tile(np.min([gaps[::-1] if one else gaps for one in turns], 0), 2) / 2
    for group in relations_of(design, breaches.ABUTTING):
        widest[group.macros] = [macros[i].halo for i in group.macros]
    return widest


def _gaps(array: Relation) -> Floats:
    """In x and y. With one column, or one row, there is no neighbour to mind on that axis."""
    first = array.rows[0]
    has_neighbours = any(row.column for row in array.rows), array.rows[-1].line > 0
    return np.where(has_neighbours, (first.x, first.y), np.inf)


def warn_of_close_arrays(design: Design, channels: Floats) -> None:
    """`channels` are those that the macros' pins need, as (macros, 4) in orientation N."""
    for array in relations_of(design, breaches.ARRAY):
        needed = channels[array.macros].reshape(-1, 2).max(axis=0)
        for name, gap, width in zip("xy", _gaps(array), needed, strict=True):
            if gap < width - design.tolerance:
                warn(
                    f"{design.name}: {array.constraint.title} has a spacing of {gap:g} in {name}, "
                    f"and its pins need a channel of {width:.4g} to be routed; widen the spacing"
                )


def edge_users(design: Design) -> dict[int, set[int]]:
    """By each side of the die that an edge constraint names: its macros, and their arrays."""
    users: dict[int, set[int]] = {}
    arrays = [array.macros for array in relations_of(design, breaches.ARRAY)]
    for edge, members in constrained_macros(design):
        if isinstance(edge, OnEdge):
            tied = set(members).union(*(own for own in arrays if set(own) & set(members)))
            for side in (side for sides in EDGES[edge.edge] for side in sides):
                users.setdefault(side, set()).update(tied)
    return users


def with_pins_inwards(start: Placement, macros: list[Macro], channels: Floats) -> list[Macro]:
    """Macros on an edge lose the orientations that turn pins to it, if they have any other."""
    turned = list(macros)
    for edge, members in constrained_macros(start.design):
        if not isinstance(edge, OnEdge):
            continue
        sides = [own[0] for own in EDGES[edge.edge] if len(own) == 1]
        for i in members:
            macro = turned[i]
            facing = {o: turned_halo(tuple(channels[i]), o) for o in macro.orientations}
            good = [o for o in facing if all(facing[o][side] <= edge.within for side in sides)]
            if good and not macro.fixed and macro.name not in start.macros:
                turned[i] = replace(macro, orientations=tuple(good))
    return turned


def with_snapping_room(design: Design, room: float) -> Iterator[Constraint]:
    """Channels and groups that still hold once each macro has moved by up to `room`."""
    in_pieces = {
        i for one in relations_of(design, breaches.ARRAY, breaches.ABUTTING) for i in one.macros
    }
    for constraint, members in constrained_macros(design) if room else ():
        own = (design.macros[i] for i in members if i not in in_pieces)
        names = tuple(macro.name for macro in own if not macro.fixed)
        name = f"{constraint.name}, {FOR_ROUTING}"
        if isinstance(constraint, Channel) and names:
            yield Channel(name, names, constraint.width + 2 * room)
        elif isinstance(constraint, Together) and names[1:] and constraint.within > 2 * room:
            yield Together(name, names, constraint.within - 2 * room)
