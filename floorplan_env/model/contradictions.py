"""Finds what an intent asks of a design that no placement can give.

The grader takes fixed macros as they stand, so what an intent fixes is checked here. Only certain
contradictions are found: a design that passes may still have no legal placement.
"""

import math
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from floorplan_env.errors import InputError, warn
from floorplan_env.model.design import Design
from floorplan_env.model.fences import Corners, corners_of, uncovered
from floorplan_env.model.geometry import (
    Flags,
    Floats,
    blockage_corners,
    fixed_corners,
    geometry,
    halo_corners,
)
from floorplan_env.model.keep_outs import fence_keep_outs
from floorplan_env.model.orientation import oriented
from floorplan_env.model.parts import Fence, Macro
from floorplan_env.model.placement import Placement

MAX_LISTED = 5
MAX_OBSTACLES = 256  # of the blockages and fixed macros in a fence, only the largest are counted
AREA_TOLERANCE = 1e-6


class Contradiction(NamedTuple):
    """Something about these macros, or this fence, that no placement can give."""

    kind: str
    macros: tuple[str, ...]
    fence: Fence | None
    message: str

    @property
    def key(self) -> tuple[object, ...]:
        """What identifies it, so that the design's own can be told from the intent's."""
        return self.kind, self.macros, self.fence


def check_consistent(original: Design, design: Design) -> None:
    """Refuse the contradictions that `design` has, and that it did not have as `original`."""
    found = contradictions_of(design)
    first = next(found, None)
    if first is None:
        return
    inherited = {own.key for own in contradictions_of(original)}
    moved = {
        macro.name
        for before, macro in zip(original.macros, design.macros, strict=True)
        if _is_fixed_anew(before, macro, design.tolerance)
    }
    introduced = (
        one.message
        for one in chain([first], found)
        if one.key not in inherited or moved.intersection(one.macros)
    )
    messages = list(islice(introduced, MAX_LISTED + 1))
    if messages:
        more = "; and more" if len(messages) > MAX_LISTED else ""
        raise InputError(
            f"no placement can meet it: {'; '.join(messages[:MAX_LISTED])}{more}; "
            "correct the intent's fixed positions, halos or fences"
        )


def warn_of_fixed_overlaps(design: Design, where: object) -> None:
    """The grader takes fixed macros as they stand, so their reader says if they overlap."""
    macros = [macro for macro in design.macros if macro.fixed]
    if overlap := next(_overlaps(macros, fixed_corners(design), design.tolerance), None):
        first, second = overlap.macros
        warn(
            f"{where}: the fixed macros {first!r} and {second!r} overlap, which counts as no "
            "violation; check the positions of all that is fixed"
        )


def _is_fixed_anew(before: Macro, after: Macro, tolerance: float) -> bool:
    old = before.fixed
    new = after.fixed
    if old is None or new is None:
        return new is not None
    distance = max(abs(old.x - new.x), abs(old.y - new.y))
    return old.orientation != new.orientation or distance > tolerance


def contradictions_of(design: Design) -> Iterator[Contradiction]:
    nodes = geometry(Placement(design, {}))
    fixed = np.flatnonzero(nodes.placed[: len(design.macros)])
    macros = [design.macros[i] for i in fixed]
    low, high = halo_corners(design, nodes)
    halos = low[fixed], high[fixed]
    yield from _overlaps(macros, halos, design.tolerance)
    yield from _misplaced(design, macros, (nodes.low[fixed], nodes.high[fixed]))
    yield from _fences_too_small(design, _joined(blockage_corners(design), halos))


def _overlaps(macros: list[Macro], halos: Corners, tolerance: float) -> Iterator[Contradiction]:
    """Sweeps the fixed macros from left to right, so that each meets only its neighbours."""
    order = np.argsort(halos[0][:, 0], kind="stable")
    low, high = (corners[order] for corners in halos)
    for i, stop in enumerate(np.searchsorted(low[:, 0], high[:, 0])):
        near = slice(i + 1, stop)
        hits = overlapping((low[near], high[near]), low[i], high[i], tolerance)
        for other in order[near][hits]:
            first, second = (macros[index] for index in sorted([order[i], other]))
            note = ", halos included" if any(first.halo + second.halo) else ""
            message = f"the fixed macros {first.name!r} and {second.name!r} overlap{note}"
            yield Contradiction("overlap", (first.name, second.name), None, message)


def _misplaced(design: Design, macros: list[Macro], outlines: Corners) -> Iterator[Contradiction]:
    """Holds each fixed macro to the rules that the grader has for a movable one."""
    tolerance = design.tolerance
    size = np.array([design.die.width, design.die.height])
    pitch = design.pitch
    blockages = blockage_corners(design)
    keep_outs = _keep_outs_by_fence(design)
    for macro, low, high in zip(macros, *outlines, strict=True):
        assert macro.fixed
        faults = {}
        if (low < -tolerance).any() or (high > size + tolerance).any():
            faults["die"] = f"is off the die, {_die_span(design)}"
        if pitch and (abs(low - np.round(low / pitch) * pitch) > tolerance).any():
            faults["pitch"] = f"is off the pitch of {pitch:g}"
        if overlapping(blockages, low, high, tolerance).any():
            faults["blockage"] = "is on a blockage"
        if keep_outs and overlapping(keep_outs[macro.fence], low, high, tolerance).any():
            if macro.fence:
                faults["fence"] = f"is outside its fence {macro.fence!r}"
            else:
                faults["foreign fence"] = "is in an exclusive fence or domain that is not its own"
        if macro.fixed.orientation not in macro.orientations:
            allowed = ", ".join(macro.orientations)
            faults["orientation"] = f"faces {macro.fixed.orientation}, and may only face {allowed}"
        for kind, fault in faults.items():
            message = f"the fixed macro {macro.name!r} {fault}"
            yield Contradiction(kind, (macro.name,), None, message)


def _keep_outs_by_fence(design: Design) -> dict[str | None, Corners]:
    """What the macros of each fence must keep off, and under None what those of no fence must."""
    names = [None, *(fence.name for fence in design.fences)]
    return {name: one.corners for name, one in zip(names, fence_keep_outs(design), strict=False)}


def _die_span(design: Design) -> str:
    x, y = design.origin
    right = x + design.die.width
    top = y + design.die.height
    return f"which spans ({x:g}, {y:g}) to ({right:g}, {top:g})"


def _fences_too_small(design: Design, obstacles: Corners) -> Iterator[Contradiction]:
    """Checks each fence, and the die outside the exclusive ones, against its movable macros."""
    fences = {fence.name: fence for fence in design.fences}
    movable: dict[str | None, list[Macro]] = {name: [] for name in (None, *fences)}
    for macro in design.macros:
        if macro.fixed is None:
            movable[macro.fence].append(macro)
    size = np.array([design.die.width, design.die.height])
    for name, keep_outs in (_keep_outs_by_fence(design) or {None: corners_of()}).items():
        fence = None if name is None else fences[name]
        if fence is None:
            where = "the die outside the exclusive fences" if len(keep_outs[0]) else "the die"
            area = np.zeros((1, 2)), size[None]
        else:
            where = f"the fence {name!r}"
            area = corners_of(fence)
            if not overlapping(area, np.zeros(2), size, design.tolerance).any():
                message = f"{where} is off the die, {_die_span(design)}"
                yield Contradiction("die", (), fence, message)
                continue
        blocked = _joined(keep_outs, _largest_within(obstacles, area))
        for macro in _too_large(movable[name], blocked, design):
            message = f"{macro.name!r} ({macro.width:g} x {macro.height:g}) does not fit in {where}"
            yield Contradiction("fit", (macro.name,), fence, message)
        inner = {name, *_fences_inside(design, keep_outs)}
        members = [macro for own in inner for macro in movable[own]]
        if shortage := _area_shortage(members, uncovered(*blocked, design.die)):
            yield Contradiction("area", (), fence, f"the macros in {where} {shortage}")


def _fences_inside(design: Design, keep_outs: Corners) -> Iterator[str]:
    """The names of the fences that reach into none of these keep-outs."""
    for fence in design.fences:
        rectangles = zip(*corners_of(fence), strict=True)
        if not any(overlapping(keep_outs, *one, design.tolerance).any() for one in rectangles):
            yield fence.name


def _too_large(macros: list[Macro], blocked: Corners, design: Design) -> Iterator[Macro]:
    """The hard macros that have no free position in any of their orientations."""
    fitting: list[tuple[float, float]] = []

    def fits(width: float, height: float) -> bool:
        if any(width <= wide and height <= tall for wide, tall in fitting):
            return True
        if found := _has_free_position(width, height, blocked, design):
            fitting.append((width, height))
        return found

    for macro in sorted(macros, key=lambda macro: -macro.area):
        shapes = {oriented(macro.width, macro.height, one) for one in macro.orientations}
        if macro.aspect is None and not any(fits(*shape) for shape in shapes):
            yield macro


def _has_free_position(width: float, height: float, blocked: Corners, design: Design) -> bool:
    """Grows what is blocked by the macro's size, and looks for a lower-left corner outside it."""
    tolerance = design.tolerance
    reach = np.array([design.die.width - width, design.die.height - height])
    if (reach < -tolerance).any():
        return False
    # The tolerance gives an exact fit some area.
    low = blocked[0] - (width, height) + tolerance
    high = blocked[1] - tolerance
    corners, _ = uncovered(low, high, design.die)
    return bool((corners <= reach + tolerance).all(axis=1).any())


def _area_shortage(macros: list[Macro], free: Corners) -> str | None:
    """Says how much area the macros need and have, if they have too little."""
    low, high = free
    available = float((high - low).prod(axis=1).sum())
    needed = math.fsum(macro.area for macro in macros)
    if needed > available * (1 + AREA_TOLERANCE):
        return f"need an area of {needed:g}, and {available:g} is free"
    widest = max((max(macro.halo) for macro in macros), default=0.0)
    if not widest:
        return None
    # Halos keep off each other, but may reach out of a fence and off the die.
    available = float((high.max(axis=0) - low.min(axis=0) + 2 * widest).prod())
    needed = math.fsum(map(_area_with_halo, macros))
    if needed > available * (1 + AREA_TOLERANCE):
        return f"need an area of {needed:g} with their halos, and at most {available:g} is free"
    return None


def _area_with_halo(macro: Macro) -> float:
    left, bottom, right, top = macro.halo
    return (left + macro.width + right) * (bottom + macro.height + top)


def _largest_within(obstacles: Corners, area: Corners) -> Corners:
    low = np.maximum(obstacles[0], area[0].min(axis=0))
    high = np.minimum(obstacles[1], area[1].max(axis=0))
    covered = (high - low).clip(min=0).prod(axis=1)
    chosen = np.argsort(-covered, kind="stable")[:MAX_OBSTACLES]
    chosen = chosen[covered[chosen] > 0]
    return low[chosen], high[chosen]


def _joined(first: Corners, second: Corners) -> Corners:
    return np.vstack([first[0], second[0]]), np.vstack([first[1], second[1]])


def overlapping(rectangles: Corners, low: Floats, high: Floats, tolerance: float) -> Flags:
    """Which of the rectangles reach more than `tolerance` into another one, on both axes."""
    depth = np.minimum(rectangles[1], high) - np.maximum(rectangles[0], low)
    return np.asarray((depth > tolerance).all(axis=1))
