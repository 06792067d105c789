"""Constraints on where macros may stand, each stated as rectangles that some macros must keep off.

The grader, the masks and every placer see only these, so a constraint that is listed in
`CONSTRAINTS` binds them all.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from floorplan_env.model.constraints import (
    BOTTOM,
    EDGES,
    LEFT,
    RIGHT,
    TOP,
    Constraint,
    KeepOutArea,
    OnEdge,
)
from floorplan_env.model.design import Design, constrained_macros
from floorplan_env.model.fences import Corners, corners_of, uncovered
from floorplan_env.model.geometry import Flags
from floorplan_env.model.orientation import ORIENTATIONS, oriented
from floorplan_env.model.parts import Macro


class KeepOut(NamedTuple):
    """Rectangles that the outlines of some macros must stay off. Halos may hang over them."""

    macros: Flags  # for each of the design's macros, whether it is bound
    corners: Corners
    violation: str  # what the grader says of a macro on them, after its name
    members: str  # the macros, for a message such as "... need an area of"
    room: str  # what they leave, for a message such as "does not fit ..."
    remedy: str  # if the macros do not fit that room
    orientations: tuple[str, ...] = ORIENTATIONS  # those in which the macros are bound
    constraint: Constraint | None = None  # the named one that it states


def fence_keep_outs(design: Design) -> Iterator[KeepOut]:
    """A fence's macros keep off the rest of the die, and all others off the exclusive fences."""
    if not design.fences:
        return
    named = np.array([macro.fence for macro in design.macros], object)
    yield KeepOut(
        macros=np.array([macro.fence is None for macro in design.macros]),
        corners=corners_of(*(fence for fence in design.fences if fence.exclusive)),
        violation="is in an exclusive fence that is not its own",
        members="the macros with no fence",
        room="the die outside its exclusive fences",
        remedy="shrink those, or enlarge the die",
    )
    for fence in design.fences:
        yield KeepOut(
            macros=named == fence.name,
            corners=uncovered(*corners_of(fence), design.die),
            violation=f"is outside its fence {fence.name}",
            members=f"the macros of {fence.name!r}",
            room=f"the fence {fence.name!r}",
            remedy="enlarge the fence, or move macros out of it",
        )


def area_keep_outs(design: Design) -> Iterator[KeepOut]:
    for area, members in constrained_macros(design):
        if isinstance(area, KeepOutArea):
            yield KeepOut(
                macros=_flags(design, members),
                corners=area_corners(design, area),
                violation=f"is in {area.title}",
                members=f"the macros of {area.title}",
                room=f"the die outside {area.title}",
                remedy="shrink the keep-out",
                constraint=area,
            )


def area_corners(design: Design, area: KeepOutArea) -> Corners:
    """In the die's coordinates."""
    table = np.array(area.rectangles)
    low = table[:, :2] - design.origin
    return low, low + table[:, 2:]


def edge_keep_outs(design: Design) -> Iterator[KeepOut]:
    """A macro on an edge keeps off all that lies further in than its own outline reaches."""
    for edge, members in constrained_macros(design):
        if not isinstance(edge, OnEdge):
            continue
        alike: dict[tuple[float, float], list[int]] = {}
        for i in members:
            if has_edge_walls(design, edge, macro := design.macros[i]):
                alike.setdefault((macro.width, macro.height), []).append(i)
        for size, own in alike.items():
            for orientations in (ORIENTATIONS[::2], ORIENTATIONS[1::2]):
                outline = oriented(*size, orientations[0])
                walls = np.array([_inland(design, edge, outline, one) for one in EDGES[edge.edge]])
                walls = walls[(walls[:, 2:] > walls[:, :2]).all(axis=1)]
                yield KeepOut(
                    macros=_flags(design, own),
                    corners=(walls[:, :2], walls[:, 2:]),
                    violation=edge_violation(edge),
                    members=f"the macros of {edge.title}",
                    room=f"the strip that {edge.title} leaves",
                    remedy="give the edge constraint a larger within",
                    orientations=orientations,
                    constraint=edge,
                )


def edge_violation(edge: OnEdge) -> str:
    return f"is off its place, {edge.edge}, under {edge.title}"


def has_edge_walls(design: Design, edge: OnEdge, macro: Macro) -> bool:
    """Whether keep-outs can hold it to the edge. If not, a relation does.

    They cannot follow a soft block's shape, nor offer both sides to a macro of half the die.
    """
    depth = max(macro.width, macro.height) + max(edge.within, design.pitch or 0.0)
    is_slim = 2 * (depth + design.tolerance) < min(design.die.width, design.die.height)
    return macro.aspect is None and (is_slim or len(EDGES[edge.edge][0]) == 1)


def _inland(
    design: Design, edge: OnEdge, outline: tuple[float, float], sides: tuple[int, ...]
) -> list[float]:
    """The rectangle that an outline reaches into unless it is on one of these sides."""
    wall = [0.0, 0.0, design.die.width, design.die.height]
    for length, low, high in zip(outline, (LEFT, BOTTOM), (RIGHT, TOP), strict=True):
        if low in sides:
            wall[low] = length + edge.within
        if high in sides:
            last = wall[high] - length
            wall[high] = last - edge.within
            if design.pitch:
                steps = math.floor((last + design.tolerance / 2) / design.pitch)
                wall[high] = min(wall[high], steps * design.pitch)
    return wall


def _flags(design: Design, members: list[int]) -> Flags:
    return np.isin(np.arange(len(design.macros)), members)


CONSTRAINTS: list[Callable[[Design], Iterable[KeepOut]]] = [
    fence_keep_outs,
    area_keep_outs,
    edge_keep_outs,
]


def keep_outs_of(design: Design) -> tuple[KeepOut, ...]:
    return tuple(keep_out for constraint in CONSTRAINTS for keep_out in constraint(design))
