"""Whether macros break a relation, how far, and the shift that would mend it.

The grader runs these functions as Python, and the masks, the annealers and the legaliser run them
compiled. They read a `table` of `Row`s, and `boxes` by macro with the fields of an `Outline` and
`placed`. Either may be a list of named tuples or an array of records.

A relation is stated once, in `window`: as rectangles of the shifts of one macro, for where another
stands. It must be in one of those, or for a channel in none.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from floorplan_env.model.orientation import X_SIGNS, Y_SIGNS

Table = Any
Boxes = Any

# The kinds of row. An EDGE is here only for a macro whose keep-outs cannot state it.
HEAD, TOGETHER, ABUTTING, ARRAY, SAME_SHAPE, CHANNEL, EDGE = range(7)
NO_ROW = 0
SIDES = 4  # left, bottom, right and top


class Row(NamedTuple):
    """A macro's part in a relation. The table begins with a HEAD for each macro, in order."""

    kind: int
    macro: int
    next: int  # the macro's next row, or NO_ROW
    constraint: int  # its place in `Design.constraints`
    first: int  # the relation's rows run from here to `stop`
    stop: int
    column: int  # these two are its site in an array
    line: int
    sides: int  # of an EDGE: a bit for each side of the die that will do
    is_fixed: bool
    x: float  # a group's distance, a channel's width, or an array's gap in x
    y: float  # an array's gap in y
    share: float  # of an abutting group
    # In orientation N. A HEAD has the design's own, and other rows lack any margins for routing.
    halo_left: float
    halo_bottom: float
    halo_right: float
    halo_top: float
    die_width: float
    die_height: float
    pitch: float  # 0 for none
    tolerance: float


class Outline(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float
    orientation: int


class Window(NamedTuple):
    """A rectangle of shifts."""

    left: float
    right: float
    bottom: float
    top: float


class Breach(NamedTuple):
    """A shift by `dx` and `dy` mends the worst of what is broken, unless that is a shape."""

    violations: int  # one for each pair, and for each extra piece of a whole abutting group
    is_faulty: bool  # whether it breaks one with the die's edge, which is a fault of its own
    distance: float  # summed; 0 only if nothing is broken
    dx: float
    dy: float


class Miss(NamedTuple):
    """A `Breach` of one pair."""

    distance: float
    dx: float
    dy: float


def outline_of(box: Any) -> Outline:
    return Outline(box.left, box.bottom, box.right, box.top, box.orientation & 7)


def shifted(own: Outline, dx: float, dy: float) -> Outline:
    return Outline(own.left + dx, own.bottom + dy, own.right + dx, own.top + dy, own.orientation)


def row_of(table: Table, macro: int, kind: int) -> int:
    """The macro's first row of that kind, or NO_ROW."""
    at: int = table[macro].next
    while at != NO_ROW and table[at].kind != kind:
        at = table[at].next
    return at


def halo_at(row: Row, orientation: int, side: int) -> float:
    """The width of the halo that is on this side in that orientation."""
    axis = side & 1
    is_high = (side >= 2) == ((Y_SIGNS[orientation] if axis else X_SIGNS[orientation]) > 0)
    if axis != orientation & 1:
        return row.halo_top if is_high else row.halo_bottom
    return row.halo_right if is_high else row.halo_left


def halos_between(row: Row, other_row: Row, own: Outline, other: Outline, side: int) -> float:
    """With `own` on that side of the other macro."""
    return halo_at(row, own.orientation, side ^ 2) + halo_at(other_row, other.orientation, side)


def touching_gap(row: Row) -> float:
    """Any gap that the pitch leaves no way to close counts as none."""
    return max(row.pitch - 2 * row.tolerance, 0.0)


def on_pitch(row: Row, length: float) -> float:
    """Rounded away from 0."""
    if not row.pitch:
        return length
    steps = math.ceil((abs(length) - row.tolerance / 2) / row.pitch)
    return math.copysign(steps * row.pitch, length)


def site_of(row: Row, other_row: Row, other: Outline) -> Outline:
    """Where a member of an array belongs, given where another stands."""
    dx = (row.column - other_row.column) * on_pitch(row, other.right - other.left + row.x)
    dy = (row.line - other_row.line) * on_pitch(row, other.top - other.bottom + row.y)
    return shifted(other, dx, dy)


def windows_of(kind: int) -> int:
    """How many a pair has."""
    return SIDES if kind in (ABUTTING, CHANNEL) else 1


def window(row: Row, other_row: Row, own: Outline, other: Outline, side: int) -> Window:
    """Shifts of `own`. With several windows, each is on one `side` of the other macro."""
    meets = Window(
        other.left - own.right,
        other.right - own.left,
        other.bottom - own.top,
        other.top - own.bottom,
    )
    if row.kind == TOGETHER:
        return Window(
            meets.left - row.x, meets.right + row.x, meets.bottom - row.x, meets.top + row.x
        )
    if row.kind == ARRAY:
        site = site_of(row, other_row, other)
        dx = site.left - own.left
        dy = site.bottom - own.bottom
        return Window(dx, dx, dy, dy)
    if row.kind == SAME_SHAPE:
        return Window(-math.inf, math.inf, -math.inf, math.inf)
    halos = halos_between(row, other_row, own, other, side)
    if row.kind == CHANNEL:
        return beside(meets, side, halos + touching_gap(row), row.x, 0.0)
    shorter = min(own.top - own.bottom, other.top - other.bottom)
    if side & 1:
        shorter = min(own.right - own.left, other.right - other.left)
    shared = max(row.share * shorter, 3 * row.tolerance)
    return beside(meets, side, halos, halos + touching_gap(row), shared)


def beside(meets: Window, side: int, near: float, far: float, shared: float) -> Window:
    """The shifts that leave a gap from `near` to `far` on one side, facing along `shared`."""
    if side == 0:
        return Window(
            meets.left - far, meets.left - near, meets.bottom + shared, meets.top - shared
        )
    if side == 1:
        return Window(
            meets.left + shared, meets.right - shared, meets.bottom - far, meets.bottom - near
        )
    if side == 2:
        return Window(
            meets.right + near, meets.right + far, meets.bottom + shared, meets.top - shared
        )
    return Window(meets.left + shared, meets.right - shared, meets.top + near, meets.top + far)


def die_window(row: Row, own: Outline, side: int) -> Window:
    """As `window`, for an EDGE or a CHANNEL and one side of the die."""
    near = -math.inf
    far = max(row.x, touching_gap(row))
    if row.kind == CHANNEL:
        near = halo_at(row, own.orientation, side) + touching_gap(row)
        far = row.x
    flush = Window(row.die_width - own.right, -own.left, row.die_height - own.top, -own.bottom)
    return beside(flush, side ^ 2, near, far, -math.inf)


def shape_difference(row: Row, own: Outline, other: Outline) -> float:
    if row.kind not in (ARRAY, SAME_SHAPE):
        return 0.0
    across = abs(own.right - own.left - (other.right - other.left))
    return max(across, abs(own.top - own.bottom - (other.top - other.bottom)))


def way_in(shifts: Window) -> Miss:
    dx = min(max(shifts.left, 0.0), shifts.right)
    dy = min(max(shifts.bottom, 0.0), shifts.top)
    return Miss(max(abs(dx), abs(dy)), dx, dy)


def way_out(shifts: Window) -> Miss:
    """Its distance is negative for a macro that is outside."""
    across = min(-shifts.left, shifts.right)
    up = min(-shifts.bottom, shifts.top)
    if across <= up:
        return Miss(across, shifts.right if across == shifts.right else shifts.left, 0.0)
    return Miss(up, 0.0, shifts.top if up == shifts.top else shifts.bottom)


def telling_miss(row: Row, miss: Miss, shifts: Window, is_first: bool) -> Miss:
    """Of a miss so far and another window: the deeper for a channel, and else the nearer."""
    other = way_out(shifts) if row.kind == CHANNEL else way_in(shifts)
    is_telling = (other.distance > miss.distance) == (row.kind == CHANNEL)
    return other if is_first or is_telling else miss


def beyond_tolerance(row: Row, miss: Miss) -> Miss:
    if miss.distance <= row.tolerance:
        return Miss(0.0, 0.0, 0.0)
    return Miss(max(miss.distance, row.pitch), on_pitch(row, miss.dx), on_pitch(row, miss.dy))


def pair_miss(row: Row, other_row: Row, own: Outline, other: Outline) -> Miss:
    """How far two macros of one relation break it. For an abutting group: are from touching."""
    miss = Miss(0.0, 0.0, 0.0)
    for side in range(windows_of(row.kind)):
        miss = telling_miss(row, miss, window(row, other_row, own, other, side), side == 0)
    distance = max(miss.distance, shape_difference(row, own, other))
    return beyond_tolerance(row, Miss(distance, miss.dx, miss.dy))


def die_miss(row: Row, own: Outline) -> Miss:
    """How far a movable macro breaks an EDGE, or a CHANNEL with the die's edges."""
    miss = Miss(0.0, 0.0, 0.0)
    is_first = True
    for side in range(0 if row.is_fixed else SIDES):
        if (row.sides >> side) & 1:
            miss = telling_miss(row, miss, die_window(row, own, side), is_first)
            is_first = False
    return beyond_tolerance(row, miss)


def may_break(row: Row, own: Outline, other: Any) -> bool:
    """A quick test, which most pairs of a channel fail."""
    across = max(other.left - own.right, own.left - other.right)
    up = max(other.bottom - own.top, own.bottom - other.top)
    return bool(row.kind != CHANNEL or (max(across, up) < row.x and min(across, up) < 0))


def link(table: Table, row: Row, boxes: Boxes, own: Outline, i: int, j: int) -> Miss:
    """`pair_miss` of the i-th and j-th members of a row's group, whose own macro is at `own`."""
    one = table[row.first + i]
    two = table[row.first + j]
    first = own if one.macro == row.macro else outline_of(boxes[one.macro])
    second = own if two.macro == row.macro else outline_of(boxes[two.macro])
    return pair_miss(one, two, first, second)


def placed_members(table: Table, row: Row, boxes: Boxes) -> int:
    """A bit for each other member of an abutting group that is placed."""
    bits = 0
    for i in range(row.stop - row.first):
        macro = table[row.first + i].macro
        if boxes[macro].placed and macro != row.macro:
            bits |= 1 << i
    return bits


def piece_of(table: Table, row: Row, boxes: Boxes, own: Outline, seed: int, among: int) -> int:
    """The bits of the member `seed`, and of all `among` some others that contacts join to it."""
    count = row.stop - row.first
    reached = 1 << seed
    waiting = reached
    while waiting:
        for i in range(count):
            if not (waiting >> i) & 1:
                continue
            waiting &= ~(1 << i)
            for j in range(count):
                is_open = ((among & ~reached) >> j) & 1
                if is_open and not link(table, row, boxes, own, i, j).distance:
                    reached |= 1 << j
                    waiting |= 1 << j
    return reached


def group_breach(table: Table, at: int, boxes: Boxes, own: Outline) -> Breach:
    """Of an abutting group: the shortest links that would join its pieces."""
    row = table[at]
    count = row.stop - row.first
    mine = at - row.first
    others = placed_members(table, row, boxes)
    is_whole = others | (1 << mine) == (1 << count) - 1
    reached = piece_of(table, row, boxes, own, mine, others)
    pieces = 0
    distance = 0.0
    mend = Miss(math.inf, 0.0, 0.0)
    while others & ~reached:
        shortest = math.inf
        nearest = 0
        for i in range(count):
            for j in range(count if (reached >> i) & 1 else 0):
                if ((others & ~reached) >> j) & 1:
                    miss = link(table, row, boxes, own, i, j)
                    if miss.distance < shortest:
                        shortest = miss.distance
                        nearest = j
                    if i == mine and miss.distance < mend.distance:
                        mend = miss
        pieces += 1
        distance += shortest
        reached |= piece_of(table, row, boxes, own, nearest, others & ~reached)
    return Breach(pieces if is_whole else 0, False, distance, mend.dx, mend.dy)


def added(total: Breach, part: Breach) -> Breach:
    """The longer shift of the two counts."""
    is_worse = abs(part.dx) + abs(part.dy) > abs(total.dx) + abs(total.dy)
    return Breach(
        total.violations + part.violations,
        total.is_faulty or part.is_faulty,
        total.distance + part.distance,
        part.dx if is_worse else total.dx,
        part.dy if is_worse else total.dy,
    )


def breach_of(table: Table, boxes: Boxes, macro: int, own: Outline) -> Breach:
    """What a macro at `own` breaks with the die and the others that are placed."""
    total = Breach(0, False, 0.0, 0.0, 0.0)
    at = table[macro].next
    while at != NO_ROW:
        row = table[at]
        if row.sides:
            miss = die_miss(row, own)
            total = added(total, Breach(0, miss.distance > 0, miss.distance, miss.dx, miss.dy))
        if row.kind == ABUTTING:
            total = added(total, group_breach(table, at, boxes, own))
        else:
            for k in range(row.first, row.stop):
                other = boxes[table[k].macro]
                if may_break(row, own, other) and other.placed and k != at:
                    miss = pair_miss(row, table[k], own, outline_of(other))
                    pairs = 1 if miss.distance else 0
                    total = added(total, Breach(pairs, False, miss.distance, miss.dx, miss.dy))
        at = row.next
    return total


# How `kernels.jit` compiles them: into their callers, or once each. It links `breach_of`.
INLINED: tuple[Callable[..., Any], ...] = (
    outline_of,
    shifted,
    row_of,
    touching_gap,
    windows_of,
    may_break,
    added,
)
CALLED: tuple[Callable[..., Any], ...] = (
    *(halo_at, halos_between, on_pitch, site_of, window, beside, die_window, shape_difference),
    *(way_in, way_out, telling_miss, beyond_tolerance, pair_miss, die_miss),
    *(link, placed_members, piece_of, group_breach),
)
