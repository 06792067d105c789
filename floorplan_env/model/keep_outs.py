"""Constraints on where macros may stand, each stated as rectangles that some macros must keep off.

The grader, the masks and every placer see only these, so a constraint that is listed in
`CONSTRAINTS` binds them all.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from floorplan_env.model.design import Design
from floorplan_env.model.fences import Corners, corners_of, uncovered
from floorplan_env.model.geometry import Flags
from floorplan_env.model.orientation import ORIENTATIONS


class KeepOut(NamedTuple):
    """Rectangles that the outlines of some macros must stay off. Halos may hang over them."""

    macros: Flags  # for each of the design's macros, whether it is bound
    corners: Corners
    violation: str  # what the grader says of a macro on them, after its name
    members: str  # the macros, for a message such as "... need an area of"
    room: str  # what they leave, for a message such as "does not fit ..."
    remedy: str  # if the macros do not fit that room
    orientations: tuple[str, ...] = ORIENTATIONS  # those in which the macros are bound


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


CONSTRAINTS: list[Callable[[Design], Iterable[KeepOut]]] = [fence_keep_outs]


def keep_outs_of(design: Design) -> tuple[KeepOut, ...]:
    return tuple(keep_out for constraint in CONSTRAINTS for keep_out in constraint(design))
