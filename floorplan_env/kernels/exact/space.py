"""Free space as its maximal rectangles, and the legal positions in them.

A macro with its halo fits between the placed ones exactly if it fits one of these rectangles. They
reach past the die by the widest halo, as a halo may hang over its edge and over blockages. Those
bind the outline, through the macro's rooms.
"""

import math

import numpy as np

from floorplan_env.kernels import spans as spanning
from floorplan_env.kernels.exact.records import (
    PIECES,
    REGROWN,
    TOUCHING,
    Canvas,
    Pose,
    Rect,
)
from floorplan_env.kernels.jit import kernel, linked, signed, subroutine
from floorplan_env.kernels.records import Array, Record
from floorplan_env.kernels.simd import short_loops
from floorplan_env.kernels.wires import oriented_box, oriented_size
from floorplan_env.model.breaches import NO_ROW, Outline, Window, site_of

U = np.uint64
OVERFLOW = -1  # in place of a count of rectangles that do not fit their array
SLACK = spanning.SLACK
NOWHERE = Rect(math.inf, -math.inf, math.inf, -math.inf)


@kernel
def set_box(record: Record, box: Rect) -> None:
    record.left = box.left
    record.right = box.right
    record.bottom = box.bottom
    record.top = box.top


@kernel
def box_of(record: Record) -> Rect:
    return Rect(record.left, record.right, record.bottom, record.top)


@kernel
def around(a: Rect, b: Rect) -> Rect:
    return Rect(
        min(a.left, b.left), max(a.right, b.right), min(a.bottom, b.bottom), max(a.top, b.top)
    )


@kernel
def widened(box: Rect, by: float) -> Rect:
    return Rect(box.left - by, box.right + by, box.bottom - by, box.top + by)


@kernel
def depth(a: Rect, b: Rect) -> float:
    """How far two rectangles reach into each other. It is negative if they are apart."""
    across = min(a.right, b.right) - max(a.left, b.left)
    up = min(a.top, b.top) - max(a.bottom, b.bottom)
    return min(across, up)


@kernel
def holds(a: Rect, b: Rect) -> bool:
    return (a.left <= b.left) & (a.right >= b.right) & (a.bottom <= b.bottom) & (a.top >= b.top)


@kernel
def whole_plane(design: Record) -> Rect:
    return widened(Rect(0.0, design.width, 0.0, design.height), design.margin)


@subroutine
def cut(free: Array, count: int, box: Rect, focus: Rect, design: Record, work: Array) -> int:
    """Take a box out of the first `count` maximal rectangles, and count them again.

    Of the new ones it keeps only those that reach into `focus`.
    """
    short_loops()
    slack = SLACK * design.tolerance
    narrowest = design.narrowest - slack
    pieces = work[PIECES]
    touching = work[TOUCHING]
    made = 0
    neighbours = 0
    for i in range(count - 1, -1, -1):
        if depth(free[U(i)], box) < -slack:
            continue
        old = box_of(free[U(i)])
        if depth(old, box) <= slack:
            set_box(touching[U(neighbours)], old)
            neighbours += 1
            continue
        if made + 4 > len(pieces):
            return OVERFLOW
        count -= 1
        set_box(free[U(i)], free[U(count)])
        for piece in (
            Rect(old.left, box.left, old.bottom, old.top),
            Rect(box.right, old.right, old.bottom, old.top),
            Rect(old.left, old.right, old.bottom, box.bottom),
            Rect(old.left, old.right, box.top, old.top),
        ):
            set_box(pieces[U(made)], piece)
            made += (depth(piece, piece) >= narrowest) & (depth(piece, focus) > slack)

    # A piece touches the box, and so does any rectangle that holds it.
    first_new = count
    for i in range(made):
        piece = box_of(pieces[U(i)])
        is_held = _is_held(piece, pieces[i + 1 : made]) or _is_held(piece, free[first_new:count])
        if is_held or _is_held(piece, touching[:neighbours]):
            continue
        if count == len(free):
            return OVERFLOW
        set_box(free[U(count)], piece)
        count += 1
    return count


@kernel
def _is_held(box: Rect, others: Array) -> bool:
    short_loops()
    is_held = False
    for i in range(len(others)):
        is_held |= holds(others[i], box)
    return is_held


@kernel
def _set_count(episode: Record, count: int) -> None:
    episode.stale |= count == OVERFLOW
    episode.free = max(count, 0)


@kernel
def clear(canvas: Canvas) -> None:
    set_box(canvas.free[0], whole_plane(canvas.design))
    canvas.episode.free = 1
    canvas.episode.stale = False


@kernel
def occupy(canvas: Canvas, box: Rect, work: Array) -> None:
    plane = whole_plane(canvas.design)
    _set_count(
        canvas.episode, cut(canvas.free, canvas.episode.free, box, plane, canvas.design, work)
    )


@subroutine
def rebuild(canvas: Canvas, work: Array) -> None:
    """Find the free space around the placed macros anew."""
    short_loops()
    clear(canvas)
    for s in range(len(canvas.moves)):
        if canvas.moves[s].placed:
            occupy(canvas, box_of(canvas.padded[s]), work)


@subroutine
def vacate(canvas: Canvas, box: Rect, work: Array) -> None:
    """Give back the box of a macro that has left `canvas.padded`.

    Only the rectangles that reach into it are new. Cutting out its neighbours first keeps them few.
    """
    short_loops()
    design = canvas.design
    regrown = work[REGROWN]
    reach = whole_plane(design)
    set_box(regrown[0], reach)
    count = 1
    for is_near in (True, False):
        window = widened(box, depth(box, box) / 2) if is_near else reach
        for s in range(len(canvas.padded)):
            if depth(canvas.padded[s], window) <= 0:
                continue
            count = cut(regrown, count, box_of(canvas.padded[s]), box, design, work)
            if count == OVERFLOW:
                _set_count(canvas.episode, OVERFLOW)
                return
            reach = NOWHERE
            for i in range(count):
                reach = around(reach, regrown[U(i)])
            if not is_near:
                window = reach

    free = canvas.free
    kept = canvas.episode.free
    for i in range(kept - 1, -1, -1):
        if holds(reach, free[U(i)]) and _is_held(box_of(free[U(i)]), regrown[:count]):
            kept -= 1
            set_box(free[U(i)], free[U(kept)])
    if kept + count > len(free):
        _set_count(canvas.episode, OVERFLOW)
        return
    for i in range(count):
        set_box(free[U(kept + i)], regrown[U(i)])
    _set_count(canvas.episode, kept + count)


@kernel
def halo_of(slot: Record, orientation: int) -> Rect:
    """How far its halo reaches from each side of its outline: negative to the left and below."""
    halo = Rect(-slot.halo_left, slot.halo_right, -slot.halo_bottom, slot.halo_top)
    return Rect(*oriented_box(halo, orientation))


@kernel
def rooms_of(canvas: Canvas, slot: Record, orientation: int) -> Array:
    zone = canvas.zones[slot.zone + U(orientation)]
    return canvas.boxes[zone.first : zone.stop]


@kernel
def opening(free: Rect, room: Rect, halo: Rect) -> Rect:
    """What a free rectangle and a room leave to the outline of a macro with this halo."""
    return Rect(
        max(free.left - halo.left, room.left),
        min(free.right - halo.right, room.right),
        max(free.bottom - halo.bottom, room.bottom),
        min(free.top - halo.top, room.top),
    )


@kernel
def pitch_above(design: Record, at: float) -> float:
    if not design.pitch:
        return at
    return float(np.ceil((at - SLACK * design.tolerance) / design.pitch) * design.pitch)


@kernel
def pitch_below(design: Record, at: float) -> float:
    if not design.pitch:
        return at
    return float(np.floor((at + SLACK * design.tolerance) / design.pitch) * design.pitch)


@kernel
def nearest_pitch(design: Record, at: float) -> float:
    return pitch_below(design, at + design.pitch / 2)


@subroutine
def find_spans(
    free: Array, design: Record, room: Rect, halo: Rect, pose: Pose, spans: Array
) -> int:
    """Write the legal corners in one room for that orientation and shape, and count the spans."""
    short_loops()
    width, height = oriented_size(pose, pose.orientation)
    slack = SLACK * design.tolerance
    count = 0
    for i in range(len(free)):
        box = opening(free[i], room, halo)
        set_box(spans[U(count)], Rect(box.left, box.right - width, box.bottom, box.top - height))
        count += depth(spans[U(count)], spans[U(count)]) >= -slack

    kept = 0
    for i in range(count):
        span = spans[U(i)]
        left = pitch_above(design, span.left)
        right = pitch_below(design, span.right)
        bottom = pitch_above(design, span.bottom)
        top = pitch_below(design, span.top)
        set_box(spans[U(kept)], Rect(left, max(left, right), bottom, max(bottom, top)))
        kept += min(right - left, top - bottom) >= -slack
    return kept


@kernel
def spans_in(canvas: Canvas, slot: Record, room: Record, pose: Pose, spans: Array) -> Array:
    width, height = oriented_size(pose, pose.orientation)
    spare = min(room.right - room.left - width, room.top - room.bottom - height)
    if spare < -canvas.design.tolerance:
        return spans[:0]
    free = canvas.free[: canvas.episode.free]
    halo = halo_of(slot, pose.orientation)
    count = find_spans(free, canvas.design, box_of(room), halo, pose, spans)
    if len(canvas.relations) and count:
        own = Outline(0.0, 0.0, width, height, signed(pose.orientation))
        count = _restrict(canvas, signed(slot.slot), own, spans, count)
    return spans[:count]


@linked(0)
def _restrict(canvas: Canvas, s: int, own: Outline, spans: Array, count: int) -> int:
    """To what the relations allow. The first of an array must leave each other one a room."""
    short_loops()
    table = canvas.relations
    slack = SLACK * canvas.design.tolerance
    count = spanning.restrict(table, canvas.moves, s, own, spans, count)
    at = spanning.opening_row(table, canvas.moves, s)
    for k in range(table[at].first, table[at].stop if at != NO_ROW else 0):
        site = site_of(table[k], table[at], own)
        end = count
        for room in rooms_of(canvas, canvas.slots[table[k].macro], own.orientation):
            inside = Window(
                room.left - site.left,
                room.right - site.right,
                room.bottom - site.bottom,
                room.top - site.top,
            )
            end = spanning.gather(spans, count, end, inside, slack)
        count = spanning.keep_gathered(spans, count, end)
    return spanning.keep_on_pitch(spans, count, canvas.design.pitch, slack)
