"""The grader: legality, wirelength, area and score of a placement, in exact geometry."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from floorplan_env.model.checks import tuple_of
from floorplan_env.model.design import Design
from floorplan_env.model.fences import keep_outs
from floorplan_env.model.geometry import (
    Flags,
    Floats,
    Geometry,
    blockage_corners,
    geometry,
    halo_corners,
    hpwl,
)
from floorplan_env.model.parts import Macro, Position
from floorplan_env.model.placement import Placement, on_design
from floorplan_env.model.score import area_term, total_score

MAX_REASONS = 100


@dataclass(frozen=True)
class Grade:
    """A placement's result.

    `offenders` names every macro and cluster in a violation, and `reasons` describes the first
    hundred violations.
    """

    legal: bool
    violations: int
    hpwl: float
    area: float
    score: float
    offenders: frozenset[str] = field(repr=False)
    reasons: tuple[str, ...] = field(repr=False)

    def summary(self) -> dict[str, bool | int | float]:
        """The five figures that `floorplan score --json` prints."""
        return {key: getattr(self, key) for key in ("legal", "violations", "hpwl", "area", "score")}


def grade(design: Design, placement: Placement) -> Grade:
    """Grade a placement as finished: a macro that it leaves out is a violation."""
    tuple_of(Placement, "placement", [placement])
    placement = on_design(placement, design)
    nodes = geometry(placement)
    names = [macro.name for macro in design.macros]

    faults = dict(_faults(placement, nodes))
    violations = len(faults)
    reasons = [f"{name} {fault}" for name, fault in faults.items()]
    overlapping = np.zeros(len(names), np.bool_)
    for macro, others in _overlaps(design, nodes):
        violations += len(others)
        overlapping[macro] = overlapping[others] = True
        room = max(0, MAX_REASONS - len(reasons))
        reasons += [_overlap(design.macros[macro], design.macros[i]) for i in others[:room]]

    wirelength = hpwl(design, nodes)
    area, r_area = _area(design, nodes)
    scaled_hpwl = wirelength / design.hpwl_scale if design.hpwl_scale else 0.0
    return Grade(
        legal=violations == 0,
        violations=violations,
        hpwl=wirelength,
        area=area,
        score=total_score(violations, scaled_hpwl, r_area),
        offenders=frozenset([*faults, *(names[i] for i in np.flatnonzero(overlapping))]),
        reasons=tuple(reasons[:MAX_REASONS]),
    )


def _overlap(macro: Macro, other: Macro) -> str:
    halos = ", halos included" if any(macro.halo + other.halo) else ""
    return f"{macro.name} overlaps {other.name}{halos}"


def _area(design: Design, nodes: Geometry) -> tuple[float, float]:
    movable = [i for i, macro in enumerate(design.macros) if macro.fixed is None]
    is_placed = nodes.placed
    placed = [i for i in movable if is_placed[i]]
    right, top = nodes.high[placed].max(axis=0, initial=0.0)
    area = float(right * top)
    share = len(placed) / len(movable) if movable else 1.0
    placed_area = sum(design.macros[i].area for i in placed)
    return area, area_term(share, placed_area, area, design.die.width * design.die.height)


def _crossing(low: Floats, high: Floats, lows: Floats, highs: Floats, gap: float) -> Flags:
    """Which of many rectangles reach more than `gap` into one, on both axes."""
    across = np.minimum(high[0], highs[:, 0]) - np.maximum(low[0], lows[:, 0])
    up = np.minimum(high[1], highs[:, 1]) - np.maximum(low[1], lows[:, 1])
    crossing: Flags = (across > gap) & (up > gap)
    return crossing


def _overlaps(design: Design, nodes: Geometry) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Each macro with those that overlap it further right, so that a pair appears once."""
    placed = np.flatnonzero(nodes.placed[: len(design.macros)])
    low, high = halo_corners(design, nodes)
    order = placed[np.argsort(low[placed, 0], kind="stable")]
    low, high = np.asfortranarray(low[order]), np.asfortranarray(high[order])
    fixed = np.array([macro.fixed is not None for macro in design.macros])[order]
    for i, stop in enumerate(np.searchsorted(low[:, 0], high[:, 0])):
        near = slice(i + 1, stop)
        hits = _crossing(low[i], high[i], low[near], high[near], design.tolerance)
        if fixed[i]:
            hits &= ~fixed[near]
        if hits.any():
            yield int(order[i]), order[near][hits]


def _faults(placement: Placement, nodes: Geometry) -> Iterator[tuple[str, str]]:
    """The first fault, other than an overlap, of each macro and cluster that has one."""
    design = placement.design
    gap, die = design.tolerance, np.array([design.die.width, design.die.height])
    count = len(design.macros)
    low, high = nodes.low[:count], nodes.high[:count]

    off_die = ((low < -gap) | (high > die + gap)).any(axis=1)
    blocked = np.zeros(count, np.bool_)
    for corners in zip(*blockage_corners(design), strict=True):
        blocked |= _crossing(*corners, low, high, gap)
    astray = np.zeros(count, np.bool_)
    for fence, rectangles in keep_outs(design).items():
        bound = np.flatnonzero([macro.fence == fence for macro in design.macros])
        for corners in zip(*rectangles, strict=True):
            astray[bound] |= _crossing(*corners, low[bound], high[bound], gap)
    off_pitch = np.zeros(count, np.bool_)
    if design.pitch:
        off_pitch |= (abs(low - np.round(low / design.pitch) * design.pitch) > gap).any(axis=1)

    for i, macro in enumerate(design.macros):
        at = placement.macros.get(macro.name)
        if macro.fixed is not None:
            if at is not None and _moved(macro, macro.fixed, at, gap):
                yield macro.name, "is fixed but was moved"
        elif at is None:
            yield macro.name, "is missing"
        elif off_die[i]:
            yield macro.name, "is off the die"
        elif off_pitch[i]:
            yield macro.name, f"is off the pitch of {design.pitch:g}"
        elif blocked[i]:
            yield macro.name, "is on a blockage"
        elif astray[i] and macro.fence:
            yield macro.name, f"is outside its fence {macro.fence}"
        elif astray[i]:
            yield macro.name, "is in an exclusive fence that is not its own"
        elif at.orientation not in macro.orientations:
            yield macro.name, f"may not have orientation {at.orientation}"
        elif fault := _shape_fault(macro, nodes.shape[i], gap):
            yield macro.name, fault

    for cluster, centre in zip(design.clusters, nodes.centres[count:], strict=False):
        if cluster.name not in placement.clusters:
            yield cluster.name, "is missing"
        elif ((centre < -gap) | (centre > die + gap)).any():
            yield cluster.name, "is centred off the die"


def _moved(macro: Macro, fixed: Position, at: Position, gap: float) -> bool:
    changes = (
        at.x - fixed.x,
        at.y - fixed.y,
        (at.width or macro.width) - macro.width,
        (at.height or macro.height) - macro.height,
    )
    return at.orientation != fixed.orientation or max(map(abs, changes)) > gap


def _shape_fault(macro: Macro, shape: Floats, gap: float) -> str | None:
    if macro.aspect is None:
        return None
    (low, high), (width, height) = macro.aspect, shape
    if (width + gap) * (height + gap) < macro.area:
        return f"is smaller than its area of {macro.area:g}"
    if width + gap < low * (height - gap) or width - gap > high * (height + gap):
        return f"is outside its aspect bounds of {low:g} to {high:g}"
    return None
