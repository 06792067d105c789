"""The grader: legality, wirelength, area and score of a placement, in exact geometry."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from floorplan_env.model.arrays import arrays_of
from floorplan_env.model.checks import check_type
from floorplan_env.model.constraints import Abutting, Channel, OnEdge
from floorplan_env.model.contest import AREA_TOLERANCE, SIZE_TOLERANCE
from floorplan_env.model.design import Design
from floorplan_env.model.fences import Corners
from floorplan_env.model.geometry import (
    Flags,
    Floats,
    Geometry,
    Ints,
    blockage_corners,
    geometry,
    halo_corners,
    hpwl,
)
from floorplan_env.model.keep_outs import edge_violation
from floorplan_env.model.orientation import ORIENTATIONS
from floorplan_env.model.parts import Macro, Position
from floorplan_env.model.placement import Placement, on_design
from floorplan_env.model.relations import Broken, broken_relations
from floorplan_env.model.score import area_term, total_score

MAX_REASONS = 100
BATCH = 48  # macros that are compared with their neighbours at once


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
    check_type(Placement, "placement", placement)
    placement = on_design(placement, design)
    nodes = geometry(placement)
    names = [macro.name for macro in design.macros]

    broken = list(broken_relations(design, nodes))
    faults = dict(_faults(placement, nodes, broken))
    violations = len(faults)
    reasons = [f"{name} {fault}" for name, fault in faults.items()]
    offending = np.zeros(len(names), np.bool_)
    for macros, others, hits in _overlaps(design, nodes):
        violations += int(np.count_nonzero(hits))
        offending[macros[hits.any(axis=1)]] = True
        offending[others[hits.any(axis=0)]] = True
        if (room := MAX_REASONS - len(reasons)) > 0:
            pairs = ((macros[row], others[column]) for row, column in np.argwhere(hits)[:room])
            reasons += [_overlap(design.macros[i], design.macros[j]) for i, j in pairs]

    for relation in broken:
        if relation.violations:
            violations += relation.violations
            offending[list(relation.macros)] = True
            reasons.append(_breach(design, relation))

    wirelength = hpwl(design, nodes)
    area, r_area = _area(design, nodes)
    scaled_hpwl = wirelength / design.hpwl_scale if design.hpwl_scale else 0.0
    return Grade(
        legal=violations == 0,
        violations=violations,
        hpwl=wirelength,
        area=area,
        score=total_score(violations, scaled_hpwl, r_area),
        offenders=frozenset([*faults, *(names[i] for i in np.flatnonzero(offending))]),
        reasons=tuple(reasons[:MAX_REASONS]),
    )


def count_violations(placement: Placement, most: float = math.inf) -> int:
    """The grade's `violations`, or any number from `most` up once there are that many."""
    nodes = geometry(placement)
    count = 0
    for _, _, hits in _overlaps(placement.design, nodes):
        count += int(np.count_nonzero(hits))
        if count >= most:
            return count
    broken = list(broken_relations(placement.design, nodes))
    count += sum(relation.violations for relation in broken)
    return count + sum(1 for _ in _faults(placement, nodes, broken))


def is_legal(placement: Placement) -> bool:
    """The grade's `legal`, without its other figures."""
    return not count_violations(placement, 1)


def is_clear(design: Design, nodes: Geometry) -> bool:
    """Whether every macro is placed, and no two overlap."""
    return bool(nodes.placed[: len(design.macros)].all()) and not any(_overlaps(design, nodes))


def _overlap(macro: Macro, other: Macro) -> str:
    halos = ", halos included" if any(macro.halo + other.halo) else ""
    return f"{macro.name} overlaps {other.name}{halos}"


def _breach(design: Design, relation: Broken) -> str:
    constraint = relation.constraint
    if isinstance(constraint, Abutting):
        return f"{constraint.title} is in {relation.violations + 1:,} pieces"
    pair = " and ".join(design.macros[i].name for i in relation.macros)
    if isinstance(constraint, Channel):
        return (
            f"{pair} leave a channel narrower than {constraint.width:g}, under {constraint.title}"
        )
    return f"{pair} break {constraint.title} by {relation.distance:g}"


def _area(design: Design, nodes: Geometry) -> tuple[float, float]:
    movable = [i for i, macro in enumerate(design.macros) if macro.fixed is None]
    is_placed = nodes.placed
    placed = [i for i in movable if is_placed[i]]
    right, top = nodes.high[placed].max(axis=0, initial=0.0)
    area = float(right * top)
    share = len(placed) / len(movable) if movable else 1.0
    placed_area = sum(design.macros[i].area for i in placed)
    return area, area_term(share, placed_area, area, design.die.width * design.die.height)


def _crossings(low: Floats, high: Floats, lows: Floats, highs: Floats, gap: float) -> Flags:
    """A row for each of some rectangles: which others reach more than `gap` into it."""
    across, up = (
        np.minimum.outer(high[:, k], highs[:, k]) - np.maximum.outer(low[:, k], lows[:, k]) > gap
        for k in (0, 1)
    )
    crossings: Flags = across & up
    return crossings


def _overlaps(design: Design, nodes: Geometry) -> Iterator[tuple[Ints, Ints, Flags]]:
    """Batches of macros from left to right, those further right, and which pairs overlap."""
    placed = np.flatnonzero(nodes.placed[: len(design.macros)])
    low, high = halo_corners(design, nodes)
    order = placed[np.argsort(low[placed, 0], kind="stable")]
    low, high = np.asfortranarray(low[order]), np.asfortranarray(high[order])
    fixed = np.array([macro.fixed is not None for macro in design.macros])[order]
    stops = np.searchsorted(low[:, 0], high[:, 0])
    for first in range(0, len(order), BATCH):
        own = slice(first, first + BATCH)
        near = slice(first, max(stops[own].max(), first + BATCH))
        hits = _crossings(low[own], high[own], low[near], high[near], design.tolerance)
        hits[:, :BATCH] = np.triu(hits[:, :BATCH], 1)  # so that a pair appears once
        hits[fixed[own]] &= ~fixed[near]
        if hits.any():
            yield order[own], order[near], hits


def _on_any(walls: Corners, low: Floats, high: Floats, gap: float) -> Flags:
    """Which rectangles reach more than `gap` into one of the walls."""
    found = np.zeros(len(low), np.bool_)
    order = np.argsort(walls[0][:, 0])
    for first in range(0, len(order), BATCH):
        starts, ends = (corners[order[first : first + BATCH]] for corners in walls)
        near = np.flatnonzero((high[:, 0] > starts[:, 0].min()) & (low[:, 0] < ends[:, 0].max()))
        found[near] |= _crossings(starts, ends, low[near], high[near], gap).any(axis=0)
    return found


def is_off_die(design: Design, nodes: Geometry) -> Flags:
    """For each macro, whether any of it is outside the die."""
    count = len(design.macros)
    gap = design.tolerance
    die = np.array([design.die.width, design.die.height])
    is_outside = (nodes.low[:count] < -gap) | (nodes.high[:count] > die + gap)
    return np.asarray(is_outside.any(axis=1))


def _faults(
    placement: Placement, nodes: Geometry, broken: list[Broken]
) -> Iterator[tuple[str, str]]:
    """The first fault, other than with another macro, of each macro and cluster that has one."""
    design = placement.design
    gap, die = design.tolerance, np.array([design.die.width, design.die.height])
    leeway = SIZE_TOLERANCE if design.contest else gap  # of a fixed macro
    count = len(design.macros)
    low, high = nodes.low[:count], nodes.high[:count]

    off_die = is_off_die(design, nodes) & (design.contest is None)
    misshaping = _contest_shape_fault if design.contest else partial(shape_fault, gap=gap)
    blocked = _on_any(blockage_corners(design), low, high, gap)
    trespasses: dict[int, str] = {}
    for keep_out in arrays_of(design).keep_outs:
        binds = np.array([orientation in keep_out.orientations for orientation in ORIENTATIONS])
        bound = np.flatnonzero(keep_out.macros & binds[nodes.orientation[:count]])
        for i in bound[_on_any(keep_out.corners, low[bound], high[bound], gap)].tolist():
            trespasses.setdefault(i, keep_out.violation)
    for constraint, macros, violations, _ in broken:
        if isinstance(constraint, OnEdge):
            trespasses.setdefault(macros[0], edge_violation(constraint))
        elif not violations:
            narrow = f"leaves a narrow channel at the die's edge, under {constraint.title}"
            trespasses.setdefault(macros[0], narrow)
    off_pitch = np.zeros(count, np.bool_)
    if design.pitch:
        off_pitch |= (abs(low - np.round(low / design.pitch) * design.pitch) > gap).any(axis=1)

    for i, macro in enumerate(design.macros):
        at = placement.macros.get(macro.name)
        if macro.fixed is not None:
            if at is not None and _moved(macro, macro.fixed, at, leeway):
                yield macro.name, "is fixed but was moved"
        elif at is None:
            yield macro.name, "is missing"
        elif off_die[i]:
            yield macro.name, "is off the die"
        elif off_pitch[i]:
            yield macro.name, f"is off the pitch of {design.pitch:g}"
        elif blocked[i]:
            yield macro.name, "is on a blockage"
        elif i in trespasses:
            yield macro.name, trespasses[i]
        elif at.orientation not in macro.orientations:
            yield macro.name, f"may not have orientation {at.orientation}"
        elif fault := misshaping(macro, at):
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


def shape_fault(macro: Macro, at: Position, gap: float) -> str | None:
    """How a soft block misses its area or its aspect bounds, if it does."""
    if macro.aspect is None:
        return None
    low, high = macro.aspect
    width, height = at.width or macro.width, at.height or macro.height
    if (width + gap) * (height + gap) < macro.area:
        return f"is smaller than its area of {macro.area:g}"
    if width + gap < low * (height - gap) or width - gap > high * (height + gap):
        return f"is outside its aspect bounds of {low:g} to {high:g}"
    return None


def _contest_shape_fault(macro: Macro, at: Position) -> str | None:
    width, height = at.width or macro.width, at.height or macro.height
    if macro.aspect is None:
        if max(abs(width - macro.width), abs(height - macro.height)) > SIZE_TOLERANCE:
            return f"does not have its fixed shape of {macro.width:g} x {macro.height:g}"
    elif abs(width * height - macro.area) / macro.area > AREA_TOLERANCE:
        return f"is more than {AREA_TOLERANCE:.0%} off its area of {macro.area:g}"
    return None
