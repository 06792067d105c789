"""Narrowing a macro's *spans*, the rectangles of its legal corners, to what its relations allow.

Spans are the first `count` BOX records of an array, and may overlap. Any that the array has no room
for are dropped, which forbids a few legal corners and never allows another.
"""

import numpy as np

from floorplan_env.kernels.jit import kernel, linked, subroutine
from floorplan_env.kernels.records import Array, Record
from floorplan_env.kernels.simd import short_loops
from floorplan_env.model import breaches
from floorplan_env.model.breaches import (
    ABUTTING,
    ARRAY,
    CHANNEL,
    EDGE,
    NO_ROW,
    SAME_SHAPE,
    SIDES,
    Outline,
    Window,
    outline_of,
)

# Of the design's tolerance. Two neighbours that each use it still pass the grader.
SLACK = 0.25


@kernel
def set_span(span: Record, window: Window) -> None:
    span.left, span.right, span.bottom, span.top = window


@kernel
def _window_of(span: Record) -> Window:
    return Window(span.left, span.right, span.bottom, span.top)


@subroutine
def _append(spans: Array, first: int, end: int, new: Window, slack: float) -> int:
    """Add one, unless it is empty or within one from `first` on. Give the new end."""
    short_loops()
    if min(new.right - new.left, new.top - new.bottom) < -slack or end == len(spans):
        return end
    for i in range(first, end):
        old = spans[i]
        is_across = old.left <= new.left and new.right <= old.right
        if is_across and old.bottom <= new.bottom and new.top <= old.top:
            return end
    set_span(
        spans[end], Window(new.left, max(new.left, new.right), new.bottom, max(new.bottom, new.top))
    )
    return end + 1


@subroutine
def gather(spans: Array, count: int, end: int, window: Window, slack: float) -> int:
    """Write what the spans have inside a window after them, from `end` on, and give the new end."""
    short_loops()
    for i in range(count):
        span = spans[i]
        part = Window(
            max(span.left, window.left),
            min(span.right, window.right),
            max(span.bottom, window.bottom),
            min(span.top, window.top),
        )
        end = _append(spans, count, end, part, slack)
    return end


@subroutine
def keep_gathered(spans: Array, count: int, end: int) -> int:
    """Replace the spans by what was gathered from them."""
    short_loops()
    for i in range(count, end):
        spans[i - count] = spans[i]
    return end - count


@kernel
def keep_inside(spans: Array, count: int, window: Window, slack: float) -> int:
    return keep_gathered(spans, count, gather(spans, count, count, window, slack))


@subroutine
def bar(spans: Array, count: int, window: Window, slack: float) -> int:
    """Take the inside of a window out of the spans. Its edges stay."""
    short_loops()
    if min(window.right - window.left, window.top - window.bottom) <= 2 * slack:
        return count
    for i in range(count - 1, -1, -1):
        old = _window_of(spans[i])
        across = min(old.right - window.left, window.right - old.left)
        if min(across, old.top - window.bottom, window.top - old.bottom) <= slack:
            continue
        count -= 1
        spans[i] = spans[count]
        for part in (
            Window(old.left, window.left, old.bottom, old.top),
            Window(window.right, old.right, old.bottom, old.top),
            Window(old.left, old.right, old.bottom, window.bottom),
            Window(old.left, old.right, window.top, old.top),
        ):
            count = _append(spans, 0, count, part, slack)
    return count


@subroutine
def keep_on_pitch(spans: Array, count: int, pitch: float, slack: float) -> int:
    short_loops()
    if not pitch:
        return count
    end = 0
    for i in range(count):
        span = spans[i]
        inner = Window(
            np.ceil((span.left - slack) / pitch) * pitch,
            np.floor((span.right + slack) / pitch) * pitch,
            np.ceil((span.bottom - slack) / pitch) * pitch,
            np.floor((span.top + slack) / pitch) * pitch,
        )
        end = _append(spans, 0, end, inner, slack)
    return end


@kernel
def reaching(own: Outline, box: Record) -> Window:
    """The shifts at which an outline reaches into a box."""
    return Window(
        box.left - own.right, box.right - own.left, box.bottom - own.top, box.top - own.bottom
    )


@subroutine
def _overlapping(head: Record, own: Outline, other_head: Record, other: Outline) -> Window:
    """The shifts at which one macro overlaps another, halos included."""
    meets = reaching(own, other)
    return Window(
        meets.left - breaches.halos_between(head, other_head, own, other, 0),
        meets.right + breaches.halos_between(head, other_head, own, other, 2),
        meets.bottom - breaches.halos_between(head, other_head, own, other, 1),
        meets.top + breaches.halos_between(head, other_head, own, other, 3),
    )


@subroutine
def _placed_row(table: Array, boxes: Array, first: int, macro: int) -> int:
    """The row of a placed member of the relation that begins at `first`, other than this macro."""
    short_loops()
    for k in range(first, table[first].stop):
        if boxes[table[k].macro].placed and table[k].macro != macro:
            return k
    return NO_ROW


@subroutine
def opening_row(table: Array, boxes: Array, macro: int) -> int:
    """The macro's row in an array of which it would be the first to be placed, or NO_ROW."""
    at = breaches.row_of(table, macro, ARRAY)
    if at == NO_ROW or _placed_row(table, boxes, table[at].first, macro) != NO_ROW:
        return NO_ROW
    return at


@linked((0.0, 0.0))
def tied_size(table: Array, boxes: Array, macro: int) -> tuple[float, float]:
    """The outline that a placed macro leaves this one no choice but to have, or else zeros."""
    short_loops()
    at = table[macro].next
    while at != NO_ROW:
        row = table[at]
        k = NO_ROW
        if row.kind in (ARRAY, SAME_SHAPE):
            k = _placed_row(table, boxes, row.first, macro)
        if k != NO_ROW:
            box = boxes[table[k].macro]
            return box.right - box.left, box.top - box.bottom
        at = row.next
    return 0.0, 0.0


@subroutine
def restrict(table: Array, boxes: Array, macro: int, own: Outline, spans: Array, count: int) -> int:
    """Keep the corners that break no relation with what is placed. `own` stands at the origin.

    So that arrays can be finished, their first member must leave every site free, and other macros
    keep off those sites. Sites against walls are for the caller to test, by `opening_row`.
    """
    short_loops()
    head = table[macro]
    slack = SLACK * head.tolerance
    count = _keep_relations(table, boxes, macro, own, spans, count)
    count = _spare_sites(table, boxes, macro, own, spans, count)
    at = opening_row(table, boxes, macro)
    for k in range(table[at].first, table[at].stop if at != NO_ROW else 0):
        if k == at:
            continue
        site = breaches.site_of(table[k], table[at], own)
        sibling = table[k].macro
        on_die = Window(
            -site.left, head.die_width - site.right, -site.bottom, head.die_height - site.top
        )
        count = keep_inside(spans, count, on_die, slack)
        count = _keep_relations(table, boxes, sibling, site, spans, count)
        count = _spare_sites(table, boxes, sibling, site, spans, count)
        for other in range(len(boxes)):
            if boxes[other].placed and other != macro:
                barred = _overlapping(table[sibling], site, table[other], outline_of(boxes[other]))
                count = bar(spans, count, barred, slack)
    return keep_on_pitch(spans, count, head.pitch, slack)


@subroutine
def _keep_relations(
    table: Array, boxes: Array, macro: int, own: Outline, spans: Array, count: int
) -> int:
    short_loops()
    at = table[macro].next
    while at != NO_ROW:
        row = table[at]
        slack = SLACK * row.tolerance
        end = count
        for side in range(SIDES):
            if (row.sides >> side) & 1 and row.kind == EDGE:
                end = gather(spans, count, end, breaches.die_window(row, own, side), slack)
            elif (row.sides >> side) & 1:
                count = bar(spans, count, breaches.die_window(row, own, side), slack)
        if row.kind == EDGE:
            count = keep_gathered(spans, count, end)
        elif row.kind == ABUTTING:
            count = _keep_contacts(table, boxes, row, own, spans, count)
        else:
            for k in range(row.first, row.stop):
                other = boxes[table[k].macro]
                if other.placed and k != at:
                    count = _keep_pair(row, table[k], own, outline_of(other), spans, count)
        at = row.next
    return count


@subroutine
def _keep_pair(
    row: Record, other_row: Record, own: Outline, other: Outline, spans: Array, count: int
) -> int:
    short_loops()
    slack = SLACK * row.tolerance
    if breaches.shape_difference(row, own, other) > 2 * slack:
        return 0
    end = count
    for side in range(breaches.windows_of(row.kind)):
        window = breaches.window(row, other_row, own, other, side)
        if row.kind == CHANNEL:
            count = bar(spans, count, window, slack)
        else:
            end = gather(spans, count, end, window, slack)
    return count if row.kind == CHANNEL else keep_gathered(spans, count, end)


@subroutine
def _keep_contacts(
    table: Array, boxes: Array, row: Record, own: Outline, spans: Array, count: int
) -> int:
    """It must touch a placed member of its group. The last to come must touch every piece."""
    short_loops()
    members = row.stop - row.first
    slack = SLACK * row.tolerance
    untouched = breaches.placed_members(table, row, boxes)
    placed = 0
    for i in range(members):
        placed += (untouched >> i) & 1
    for seed in range(members):
        if not (untouched >> seed) & 1:
            continue
        piece = untouched
        if placed == members - 1:
            piece = breaches.piece_of(table, row, boxes, own, seed, untouched)
        untouched &= ~piece
        end = count
        for i in range(members):
            other_row = table[row.first + i]
            for side in range(SIDES if (piece >> i) & 1 else 0):
                other = outline_of(boxes[other_row.macro])
                window = breaches.window(row, other_row, own, other, side)
                end = gather(spans, count, end, window, slack)
        count = keep_gathered(spans, count, end)
    return count


@subroutine
def _spare_sites(
    table: Array, boxes: Array, macro: int, own: Outline, spans: Array, count: int
) -> int:
    """Keep off the empty sites of the other arrays that have been begun, and their channels."""
    short_loops()
    slack = SLACK * table[macro].tolerance
    own_array = table[breaches.row_of(table, macro, ARRAY)].first
    first = len(boxes)
    while first < len(table):
        begun = NO_ROW
        if table[first].kind == ARRAY and first != own_array:
            begun = _placed_row(table, boxes, first, macro)
        for k in range(first, table[first].stop if begun != NO_ROW else first):
            waiting = table[k].macro
            if not boxes[waiting].placed:
                site = breaches.site_of(
                    table[k], table[begun], outline_of(boxes[table[begun].macro])
                )
                barred = _overlapping(table[macro], own, table[waiting], site)
                count = bar(spans, count, barred, slack)
                count = _keep_channels(table, macro, own, waiting, site, spans, count)
        first = table[first].stop
    return count


@subroutine
def _keep_channels(
    table: Array, macro: int, own: Outline, other: int, site: Outline, spans: Array, count: int
) -> int:
    """Those that two macros share."""
    short_loops()
    at = table[macro].next
    while at != NO_ROW:
        k = table[other].next if table[at].kind == CHANNEL else NO_ROW
        while k != NO_ROW:
            if table[k].first == table[at].first:
                count = _keep_pair(table[at], table[k], own, site, spans, count)
            k = table[k].next
        at = table[at].next
    return count
