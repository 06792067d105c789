"""The best exact positions for a macro.

On each axis a candidate stands at an end of a span, where it abuts something, or on one of a few
lines. The list keeps those of best reward, less the cost of the pull on them.
"""

import math
from typing import NamedTuple

from floorplan_env.kernels.candidates.columns import FRAME
from floorplan_env.kernels.exact import moves, space, wiring
from floorplan_env.kernels.exact.moves import clamp
from floorplan_env.kernels.exact.records import SPANS, Canvas, ExactScratch, Pose, Rect
from floorplan_env.kernels.exact.space import U
from floorplan_env.kernels.exact.wiring import NETS_ONLY, WITH_PULL, Profiles, X, Y, cost_at
from floorplan_env.kernels.jit import kernel, signed, subroutine
from floorplan_env.kernels.records import Array, Record
from floorplan_env.kernels.simd import low_zeros, short_loops
from floorplan_env.kernels.wires import X_NEGATED, Y_NEGATED, oriented_size
from floorplan_env.model.score import HPWL_WEIGHT

MOST_LINES = 8  # on one axis
MOST_STOPS = MOST_LINES + 2
UPRIGHT = 0b01010101  # the bits of the orientations that keep width and height
SOFT_SHAPES = 3  # the draft's or the nearest to a square, the tallest and the widest


class Family(NamedTuple):
    """Orientations of one shape that differ only by mirroring, and have the same legal corners."""

    first: Pose
    orientations: int  # a bit for each
    mirrors: bool  # whether there are several
    profiles: Profiles


class FamilyAxis(NamedTuple):
    """One axis of a family. `plain` and `mirrored` are where it costs least, pull included."""

    profile: int
    lines: Array
    plain: float
    mirrored: float


@subroutine
def select(canvas: Canvas, s: int, scratch: ExactScratch, entries: Array) -> int:
    """Fill as many of `entries` as there are candidates, best first, and count them."""
    short_loops()
    slot = canvas.slots[s]
    outlook = scratch.outlook[0]
    outlook.side = math.sqrt(canvas.design.movable_area)
    wiring.find_pull(canvas, s, scratch)
    count = 0
    move = canvas.moves[s]
    usual = (move.width, move.height) if move.drafted else (slot.width, slot.height)
    usual = moves.tied_shape(canvas, s, moves.first_orientation(slot), usual)
    for shape in range(SOFT_SHAPES if slot.most_aspect > slot.least_aspect else 1):
        width, height = moves.shape_at(slot, shape - 1.0) if shape else usual
        remaining = signed(slot.distinct)
        while remaining:
            first = low_zeros(U(remaining))
            alike = alike_orientations(slot, remaining)
            remaining &= ~alike
            pose = Pose(0.0, 0.0, first, width, height)
            profiles = wiring.profiles_of(canvas, s, pose, outlook, scratch.terms)
            family = Family(pose, alike, alike != 1 << first, profiles)
            count = _list_family(canvas, s, family, scratch, entries, count)
    if count:
        return count
    _list_last_resort(canvas, s, scratch, entries[0])
    return 1


@kernel
def alike_orientations(slot: Record, orientations: int) -> int:
    """Those of some orientations that have the same legal corners as the first of them."""
    first = low_zeros(U(orientations))
    return int(orientations & (UPRIGHT << (first & 1)) if slot.mirrors_alike else 1 << first)


@subroutine
def _list_family(
    canvas: Canvas, s: int, family: Family, scratch: ExactScratch, entries: Array, count: int
) -> int:
    short_loops()
    slot = canvas.slots[s]
    pose = family.first
    across, up = oriented_size(pose, pose.orientation)
    outlook = scratch.outlook[0]
    x = _axis(canvas, family, X, across, outlook.x, canvas.episode.right, outlook, scratch.stops[0])
    y = _axis(canvas, family, Y, up, outlook.y, canvas.episode.top, outlook, scratch.stops[1])
    pull_weight = HPWL_WEIGHT if canvas.design.scores else 1.0
    for room in space.rooms_of(canvas, slot, pose.orientation):
        corners = Rect(room.left, room.right - across, room.bottom, room.top - up)
        if _is_outclassed(canvas, family, x, y, corners, entries, count):
            continue
        for span in space.spans_in(canvas, slot, room, pose, scratch.boxes[SPANS]):
            if _is_outclassed(canvas, family, x, y, space.box_of(span), entries, count):
                continue
            columns = _stops(family, x, span.left, span.right, scratch.stops[2])
            rows = _stops(family, y, span.bottom, span.top, scratch.stops[3])
            for row in rows:
                for column in columns:
                    orientation, hint = best_mirroring(family, column, row)
                    right = column.at + across
                    reward = moves.reward_for(canvas, slot.area, right, row.at + up, hint, 0)
                    pull = column.pull + row.pull
                    merit = reward - pull_weight * pull
                    if count < len(entries) or merit >= entries[count - 1].merit:
                        found = Pose(column.at, row.at, orientation, pose.width, pose.height)
                        count = insert(entries, count, found, (merit, reward, hint, pull))
    return count


@subroutine
def _axis(
    canvas: Canvas,
    family: Family,
    profile: int,
    size: float,
    anchor: float,
    extent: float,
    outlook: Record,
    lines: Array,
) -> FamilyAxis:
    """The lines are where the wires cost least, with the pull and without, and the pull's centre.

    The score wants a packing at the origin. So there are three more: flush with the placed macros'
    end, and the end and the middle of the frame that all will fill.
    """
    short_loops()
    profiles = family.profiles
    plain = wiring.cheapest(profiles, profile, WITH_PULL, False)
    mirrored = wiring.cheapest(profiles, profile + 1, WITH_PULL, False) if family.mirrors else plain
    scores = canvas.design.scores
    spare = FRAME * outlook.side - size
    count = 0
    for at in (
        plain,
        mirrored,
        wiring.cheapest(profiles, profile, NETS_ONLY, False),
        wiring.cheapest(profiles, profile, NETS_ONLY, True),
        anchor - size / 2 if outlook.pull or not scores else math.inf,
        extent - size if scores else math.inf,
        spare if scores else math.inf,
        spare / 2 if scores else math.inf,
    ):
        line = space.nearest_pitch(canvas.design, at)
        is_new = at < math.inf
        for i in range(count):
            is_new &= lines[i].at != line
        if is_new:
            price(family, profile, line, lines[count])
            count += 1
    return FamilyAxis(profile, lines[:count], plain, mirrored)


@kernel
def price(family: Family, profile: int, at: float, stop: Record) -> None:
    terms = family.profiles.terms
    stop.at = at
    stop.pull = terms[wiring.WEIGHTS, 0] * abs(at - terms[wiring.LOWS + profile, 0])
    stop.plain = cost_at(family.profiles, profile, NETS_ONLY, at)
    if family.mirrors:
        stop.mirrored = cost_at(family.profiles, profile + 1, NETS_ONLY, at)


@kernel
def _is_outclassed(
    canvas: Canvas,
    family: Family,
    x: FamilyAxis,
    y: FamilyAxis,
    corners: Rect,
    entries: Array,
    count: int,
) -> bool:
    """Whether the list is full of better candidates than the wires allow among these corners."""
    if count < len(entries) or canvas.design.scores:
        return False
    least = _least_cost(family, x, corners.left, corners.right)
    least += _least_cost(family, y, corners.bottom, corners.top) + family.profiles.own
    return bool(abs(least) * 1e-6 - least < entries[count - 1].merit)


@kernel
def _least_cost(family: Family, axis: FamilyAxis, first: float, last: float) -> float:
    least = cost_at(family.profiles, axis.profile, WITH_PULL, clamp(axis.plain, first, last))
    if family.mirrors:
        at = clamp(axis.mirrored, first, last)
        least = min(least, cost_at(family.profiles, axis.profile + 1, WITH_PULL, at))
    return least


@kernel
def _stops(family: Family, axis: FamilyAxis, first: float, last: float, stops: Array) -> Array:
    """A span's ends, and the lines between them."""
    short_loops()
    price(family, axis.profile, first, stops[0])
    if last == first:
        return stops[:1]
    price(family, axis.profile, last, stops[1])
    count = 2
    for line in axis.lines:
        if first < line.at < last:
            stops[count] = line
            count += 1
    return stops[:count]


@kernel
def best_mirroring(family: Family, column: Record, row: Record) -> tuple[int, float]:
    """The family's orientation that adds the least wire at this corner, and that scaled HPWL."""
    short_loops()
    first = family.first.orientation
    best = first
    least = column.plain + row.plain
    for orientation in range(first + 2, moves.ORIENTATION_CODES if family.mirrors else 0, 2):
        mirrors_x = ((X_NEGATED >> orientation) ^ (X_NEGATED >> first)) & 1
        mirrors_y = ((Y_NEGATED >> orientation) ^ (Y_NEGATED >> first)) & 1
        cost = column.mirrored if mirrors_x else column.plain
        cost += row.mirrored if mirrors_y else row.plain
        if cost < least and (family.orientations >> orientation) & 1:
            best = orientation
            least = cost
    return best, least + family.profiles.own


@subroutine
def insert(entries: Array, count: int, pose: Pose, worth: tuple[float, float, float, float]) -> int:
    """Keep the list in order, and without repeats. Ties go to the lower, then to the leftmost."""
    short_loops()
    merit = worth[0]
    key = pose.y, pose.x, pose.orientation, pose.width
    at = count
    while at > 0 and entries[U(at - 1)].merit <= merit:
        before = entries[U(at - 1)]
        if before.merit == merit:
            other = before.y, before.x, before.orientation, before.width
            if other == key:
                return count
            if other < key:
                break
        at -= 1
    if at == len(entries):
        return count
    count = min(count + 1, len(entries))
    for i in range(count - 1, at, -1):
        entries[U(i)] = entries[U(i - 1)]
    _set_entry(entries[U(at)], pose, worth)
    return count


@kernel
def _set_entry(entry: Record, pose: Pose, worth: tuple[float, float, float, float]) -> None:
    entry.merit, entry.reward, entry.hint, entry.pull = worth
    entry.x, entry.y, entry.orientation, entry.width, entry.height = pose


@subroutine
def _list_last_resort(canvas: Canvas, s: int, scratch: ExactScratch, entry: Record) -> None:
    """A soft block in whatever shape fits, or else the pose of least overlap."""
    slot = canvas.slots[s]
    outlook = scratch.outlook[0]
    x = outlook.x - slot.width / 2
    y = outlook.y - slot.height / 2
    pose, _ = moves.squeeze(canvas, s, Pose(x, y, 0, slot.width, slot.height), scratch.boxes)
    profiles = wiring.profiles_of(canvas, s, pose, outlook, scratch.terms)
    hint = profiles.own + cost_at(profiles, X, NETS_ONLY, pose.x)
    hint += cost_at(profiles, Y, NETS_ONLY, pose.y)
    with_others, is_faulty = moves.violations_at(canvas, s, pose)
    faults = with_others + is_faulty
    outline = moves.outline_of(pose)
    reward = moves.reward_for(canvas, slot.area, outline.right, outline.top, hint, faults)
    _set_entry(entry, pose, (reward, reward, hint, 0.0))
