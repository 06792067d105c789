"""Guided local search: each overlapping macro hops to where it costs least.

A place costs its distance from the macro's target plus its weighted overlaps. The weight of a
pair grows while it overlaps, so a macro that is stuck comes to push its neighbours, to change its
outline, or to leave for a hole further off. What a macro breaks of its relations weighs as an
overlap does.
"""

import math
from typing import NamedTuple

import numpy as np

from floorplan_agents.deadline import Deadline
from floorplan_agents.repair.board import NO_ZONE, Board, Movers, run_kernel
from floorplan_agents.repair.ties import Ties, note_outlines
from floorplan_env.kernels.jit import kernel, subroutine
from floorplan_env.kernels.records import Array, Record, record
from floorplan_env.model.breaches import NO_ROW, Outline, breach_of, outline_of
from floorplan_env.model.geometry import Flags, Floats, Ints

BATCH_WORK = 2_000_000  # movers times rectangles, between two looks at the clock
BAND_WORK = 16  # the time of a neighbour in a scan, in rectangles examined

# In each sweep an overlapping pair's weight grows by a factor, part of which is drawn at random.
GROWTH = 1.2
RANDOM_GROWTH = 0.3
WEIGHT_KEPT = 0.95  # the share of every weight that is left after a sweep
HEAVIEST = 1e12
# An obstacle cannot give way, so its overlaps weigh more, and their weights grow faster.
OBSTACLE_WEIGHT = 4.0
OBSTACLE_GROWTH = 1.5
LARGER = 4  # times a mover's area, past which a neighbour's overlaps weigh more too

NEW_FORM = 0.1  # the distance that any but the preferred form counts as, in its lengths
ANY_FORM = 0.6  # the share of random lines that draw a form, and do not take the preferred one
ALONGSIDE = 0.7  # the share that run along a side of a neighbour
RETURN_REACH = 3  # how many times further a visit looks on a legal board
MENDS = 3  # places that are tried in a row, each mending the relations of the one before

# The counts of overlapping pairs and of rectangles examined, and the state of the generator.
# The rest is the best place of the visit under way.
STATUS = record(i8="overlaps work random form", f8="x y cost")
# A rectangle near the mover, with its halo. `is_macro` is 1 or 0, and a macro has no `zone`.
NEIGHBOUR = record(f8="left bottom right top weight is_macro", i8="zone")
# A neighbour on the line that is scanned: its stretch of that, and how far it reaches across.
CROSSING = record(f8="start end depth weight")

Box = tuple[float, float, float, float]  # left, bottom, right and top


class Search(NamedTuple):
    movers: Movers
    ties: Ties
    status: Array  # one record
    overlapping: Flags  # which movers overlap something
    weights: Floats  # of pairs, hashed; pairs that collide share one
    # Scratch.
    suspect: Flags  # which movers moved or were overlapping
    near: Array
    crossings: Array


def search_of(board: Board, movers: Movers, ties: Ties) -> Search:
    count = board.low.shape[1]
    most_near = count * np.bincount(ties.leader).max()
    status = np.zeros(1, STATUS)
    status["random"] = 1
    return Search(
        movers=movers,
        ties=ties,
        status=status,
        overlapping=np.zeros(board.movers, np.bool_),
        weights=np.ones(1 << min(count * count, 256 * count, 1 << 19).bit_length()),
        suspect=np.zeros(board.movers, np.bool_),
        near=np.empty(most_near, NEIGHBOUR),
        crossings=np.empty(most_near, CROSSING),
    )


def sweep(
    board: Board, search: Search, order: Ints, pull: float, tries: int, deadline: Deadline
) -> None:
    """Visit the movers in `order`, then count the overlaps and reweigh their pairs.

    `pull` is the cost of a unit of distance; 0 stands for a legal board, on which a macro hops
    only to a free place nearer its target. Each visit searches `tries` lines at random. Once the
    deadline has passed it raises `OutOfTimeError`, and a legal board is still legal.
    """
    batch = max(1, BATCH_WORK // board.low.shape[1])
    ties = search.ties
    if len(ties.table):
        note_outlines(ties, board, search.movers.taken)
        order = np.array(list(dict.fromkeys(ties.leader[order].tolist())), np.int64)
    for first in range(0, len(order), batch):
        deadline.check()
        run_kernel(_visit_all, board, search, order[first : first + batch], pull, tries)
    run_kernel(_forget, search)
    if len(ties.table):  # a move can break the relations of macros that stood still
        is_tied = ties.table["next"][: board.movers] != NO_ROW
        search.suspect[is_tied & ties.outlines["placed"][: board.movers]] = True
    suspects = search.suspect.nonzero()[0]
    for first in range(0, len(suspects), batch):
        deadline.check()
        run_kernel(_reweigh, board, search, suspects[first : first + batch])


def _visit_all(board: Board, search: Search, order: Ints, pull: float, tries: int) -> None:
    for i in order:
        if board.low[0, i] == np.inf:  # not on the board yet: it enters at its target
            x = search.movers.centres[0, i] - board.size[0, i] / 2
            y = search.movers.centres[1, i] - board.size[1, i] / 2
            x = _on_die(board, 0, board.size[0, i] + search.ties.beyond[0, i], x)
            y = _on_die(board, 1, board.size[1, i] + search.ties.beyond[1, i], y)
            _put(board, search, i, x, y)
        _note(board, search, i, False)
        _visit(board, search, i, pull, tries)
        _note(board, search, i, True)


@kernel
def _members(search: Search, i: int) -> tuple[int, int]:
    """The range of numbers that `_member` turns into the movers of a leader's piece."""
    first = search.ties.piece[i]
    return (i, i + 1) if first == NO_ROW else (first, search.ties.table[first].stop)


@kernel
def _member(search: Search, i: int, k: int) -> int:
    return k if search.ties.piece[i] == NO_ROW else int(search.ties.table[k].macro)


@kernel
def _is_tied(search: Search, i: int) -> bool:
    return len(search.ties.table) > 0 and search.ties.table[i].next != NO_ROW


@kernel
def _put(board: Board, search: Search, i: int, x: float, y: float) -> None:
    for k in range(*_members(search, i)):
        m = _member(search, i, k)
        board.low[0, m] = x + search.ties.offset[0, m]
        board.low[1, m] = y + search.ties.offset[1, m]


@kernel
def _note(board: Board, search: Search, i: int, is_placed: bool) -> None:
    """A piece is lifted for its visit, so that its members do not hold each other back."""
    for k in range(*_members(search, i)):
        m = _member(search, i, k)
        search.overlapping[m] = True
        if len(search.ties.table):
            outline = search.ties.outlines[m]
            outline.left, outline.bottom, outline.right, outline.top = _box(board, m, False)
            outline.orientation = search.ties.orientation[search.movers.taken[m]]
            outline.placed = is_placed


@subroutine
def _tie_cost(search: Search, i: int, row: int, x: float, y: float) -> tuple[float, float, float]:
    """What a mover or its piece would break in one form and place, and the shift that mends it."""
    ties = search.ties
    form = search.movers.forms[row]
    cost = dx = dy = 0.0
    for k in range(*_members(search, i)):
        m = _member(search, i, k)
        left = x + ties.offset[0, m]
        bottom = y + ties.offset[1, m]
        orientation = ties.orientation[row if m == i else search.movers.taken[m]]
        own = Outline(left, bottom, left + form.width, bottom + form.height, orientation)
        breach = breach_of(ties.table, ties.outlines, m, own)
        as_overlap = math.sqrt(breach.distance * min(form.width, form.height))
        cost += search.weights[_slot(search, m, m)] * (breach.distance + as_overlap)
        if abs(breach.dx) + abs(breach.dy) > abs(dx) + abs(dy):
            dx, dy = breach.dx, breach.dy
        search.status[0].work += BAND_WORK + len(ties.table) - len(ties.outlines)
    return cost, dx, dy


def _forget(search: Search) -> None:
    """Let the weights fade, and begin a new count of the overlaps."""
    weights = search.weights
    for slot in range(len(weights)):
        weights[slot] = max(1.0, WEIGHT_KEPT * weights[slot])
    search.status[0].work += len(weights) // 4
    search.status[0].overlaps = 0
    for i in range(len(search.overlapping)):
        search.suspect[i] = search.overlapping[i]
        search.overlapping[i] = False


def _reweigh(board: Board, search: Search, suspects: Ints) -> None:
    """Count the overlaps of these movers, and raise the weights of their pairs."""
    status = search.status[0]
    for i in suspects:
        bare = _box(board, i, False)
        padded = _box(board, i, board.bounded)
        status.work += board.low.shape[1]
        for j in range(board.low.shape[1]):
            if _crosses(board, i, bare, padded, j) and _binds(board, j) in (NO_ZONE, board.zone[i]):
                search.overlapping[i] = True
                if j < board.movers:
                    search.overlapping[j] = True
                if j > i or not search.suspect[j]:
                    slot = _slot(search, i, j)
                    growth = GROWTH + RANDOM_GROWTH * _random(status)
                    growth *= 1.0 if j < board.movers else OBSTACLE_GROWTH
                    search.weights[slot] = min(HEAVIEST, search.weights[slot] * growth)
                    status.overlaps += 1
        if _is_tied(search, i):
            outlines = search.ties.outlines
            if breach_of(search.ties.table, outlines, i, outline_of(outlines[i])).distance:
                search.overlapping[i] = True
                slot = _slot(search, i, i)
                growth = GROWTH + RANDOM_GROWTH * _random(status)
                search.weights[slot] = min(HEAVIEST, search.weights[slot] * growth)
                status.overlaps += 1


@kernel
def _box(board: Board, i: int, padded: bool) -> Box:
    x, y = board.low[0, i], board.low[1, i]
    right, top = x + board.size[0, i], y + board.size[1, i]
    halo = board.halo
    if padded:
        return x - halo[0, i], y - halo[1, i], right + halo[2, i], top + halo[3, i]
    return x, y, right, top


@kernel
def _crosses(board: Board, i: int, bare: Box, padded: Box, j: int) -> bool:
    """Whether a macro reaches into a mover's `padded` box, or a wall into the `bare` one."""
    own = padded if board.bounded and j < board.macros else bare
    other = _box(board, j, board.bounded)
    across = min(own[2], other[2]) - max(own[0], other[0])
    up = min(own[3], other[3]) - max(own[1], other[1])
    return bool(min(across, up) > board.gap and j != i)


@kernel
def _binds(board: Board, j: int) -> int:
    """The zone whose movers a rectangle binds, or NO_ZONE if it binds all."""
    return NO_ZONE if j < board.macros else int(board.zone[j])


@kernel
def _can_be_in(movers: Movers, i: int, zone: int) -> bool:
    found = False
    for row in range(movers.first[i], movers.first[i + 1]):
        found |= movers.forms[row].zone == zone
    return found


@kernel
def _barred(near: Record, form: Record, axis: int) -> tuple[float, float]:
    """The stretch of an axis that a neighbour bars to a mover's outline in one form."""
    halos = near.is_macro
    if axis:
        return near.bottom - halos * form.halo_top, near.top + halos * form.halo_bottom
    return near.left - halos * form.halo_right, near.right + halos * form.halo_left


@kernel
def _length(form: Record, axis: int) -> float:
    return float(form.height if axis else form.width)


@kernel
def _slot(search: Search, i: int, j: int) -> int:
    """A multiplicative hash of a pair."""
    return (min(i, j) * 40_503 + max(i, j)) * 2_654_435_761 >> 8 & len(search.weights) - 1


@kernel
def _random(status: Record) -> float:
    """A uniform number between 0 and 1, from Park and Miller's generator."""
    status.random = status.random * 48_271 % 2_147_483_647
    return float(status.random / 2_147_483_647)


@kernel
def _up(board: Board, value: float) -> float:
    pitch = board.pitch
    return float(np.ceil((value - board.gap / 2) / pitch) * pitch) if pitch else value


@kernel
def _on_die(board: Board, axis: int, length: float, at: float) -> float:
    return max(0.0, min(_up(board, at), -_up(board, length - board.die[axis])))


@kernel
def _distance(movers: Movers, i: int, row: int, axis: int, at: float) -> float:
    """The share of one axis in the distance from the target; a new outline adds to it."""
    length = _length(movers.forms[row], axis)
    preferred = _length(movers.forms[movers.first[i]], axis)
    change = abs(length - preferred) / 2 + NEW_FORM * length * (row > movers.first[i])
    return float(abs(at + length / 2 - movers.centres[axis, i]) + change)


@kernel
def _gather(board: Board, search: Search, i: int, reach: float, legal: bool) -> int:
    """List the rectangles within `reach` of a mover that bind it in any of its forms.

    Those around the other members of its piece are shifted to where they bar the same moves.
    """
    count = 0
    for k in range(*_members(search, i)):
        m = _member(search, i, k)
        first = count
        count = _gather_around(board, search, m, reach, legal, count)
        for j in range(first, count if m != i else first):
            near = search.near[j]
            near.zone = NO_ZONE
            halo = board.halo
            near.left -= search.ties.offset[0, m] + near.is_macro * (halo[2, m] - halo[2, i])
            near.bottom -= search.ties.offset[1, m] + near.is_macro * (halo[3, m] - halo[3, i])
            near.right -= search.ties.offset[0, m] - near.is_macro * (halo[0, m] - halo[0, i])
            near.top -= search.ties.offset[1, m] - near.is_macro * (halo[1, m] - halo[1, i])
    return count


@kernel
def _gather_around(
    board: Board, search: Search, i: int, reach: float, legal: bool, count: int
) -> int:
    size = board.size
    halo = board.halo
    bare = _grown(_box(board, i, False), reach)
    padded = _grown(bare, max(halo[0, i], halo[1, i], halo[2, i], halo[3, i]))
    for j in range(size.shape[1]):
        if not _crosses(board, i, bare, padded, j):
            continue
        if j < board.movers and search.ties.leader[j] == search.ties.leader[i]:
            continue
        zone = _binds(board, j)
        if zone == NO_ZONE or _can_be_in(search.movers, i, zone):
            near = search.near[count]
            near.left, near.bottom, near.right, near.top = _box(board, j, True)
            near.is_macro = j < board.macros
            near.zone = zone
            weight = search.weights[_slot(search, i, j)]
            weight *= 1.0 if j < board.movers else OBSTACLE_WEIGHT
            ratio = size[0, j] * size[1, j] / (LARGER * size[0, i] * size[1, i])
            near.weight = np.inf if legal else weight * math.sqrt(max(1.0, ratio))
            count += 1
    search.status[0].work += size.shape[1]
    return count


@kernel
def _grown(box: Box, margin: float) -> Box:
    return box[0] - margin, box[1] - margin, box[2] + margin, box[3] + margin


@kernel
def _visit(board: Board, search: Search, i: int, pull: float, tries: int) -> None:
    """Move one mover to the cheapest place and form that some lines near it offer."""
    movers = search.movers
    status = search.status[0]
    legal = pull == 0
    first, stop = _members(search, i)
    pull = (pull or 1.0) * (stop - first)
    row = movers.taken[i]
    x, y = board.low[0, i], board.low[1, i]
    overlap, longest = _overlap(board, search, i, legal)
    if _is_tied(search, i):
        cost, dx, dy = _tie_cost(search, i, row, x, y)
        overlap += cost
        longest += abs(dx) + abs(dy) + max(search.ties.beyond[0, i], search.ties.beyond[1, i]) / 2
    away = _distance(movers, i, row, 0, x) + _distance(movers, i, row, 1, y)
    if (away if legal else overlap) <= board.gap:
        return
    status.x, status.y = x, y
    status.form = row
    status.cost = overlap + pull * away
    reach = min(away + status.cost / pull, max(board.die[0], board.die[1]))
    # Most visits look close by, which is cheaper.
    reach = min(reach, (RETURN_REACH if legal else 1) * longest / _random(status))
    count = _gather(board, search, i, reach, legal)
    window = _grown(_box(board, i, False), reach)

    # The first two lines run through the mover, and the last two through its best place.
    for attempt in range(tries + 4):
        axis = attempt % 2
        if attempt < 2 or attempt >= tries + 2:
            row = status.form
            level = status.x if axis else status.y
        else:
            row, level = _draw_line(board, search, i, 1 - axis, count, reach, attempt < 4)
        _scan(board, search, i, row, axis, level, count, window, pull, legal)

    form = movers.forms[status.form]
    movers.taken[i] = status.form
    _put(board, search, i, status.x, status.y)
    board.size[0, i], board.size[1, i] = form.width, form.height
    board.halo[0, i], board.halo[1, i] = form.halo_left, form.halo_bottom
    board.halo[2, i], board.halo[3, i] = form.halo_right, form.halo_top
    board.zone[i] = form.zone


@kernel
def _overlap(board: Board, search: Search, i: int, legal: bool) -> tuple[float, float]:
    """The cost of a mover's overlaps, and about how far it may have to go to leave them."""
    form = search.movers.forms[search.movers.taken[i]]
    own = _box(board, i, False)
    cost = 0.0
    longest = max(form.width, form.height)
    for j in range(_gather(board, search, i, 0.0, legal)):
        near = search.near[j]
        left, right = _barred(near, form, 0)
        bottom, top = _barred(near, form, 1)
        across = min(own[2], right) - max(own[0], left)
        up = min(own[3], top) - max(own[1], bottom)
        if min(across, up) > board.gap and near.zone in (NO_ZONE, form.zone):
            cost += near.weight * math.sqrt(across * up)
            longest = max(longest, min(near.right - near.left, near.top - near.bottom) / 2)
    return cost, longest


@kernel
def _draw_line(
    board: Board, search: Search, i: int, axis: int, count: int, reach: float, at_target: bool
) -> tuple[int, float]:
    """A form for a mover, and a coordinate on one axis."""
    movers = search.movers
    status = search.status[0]
    row = movers.first[i]
    if _random(status) < ANY_FORM:
        row += int(_random(status) * (movers.first[i + 1] - row))
    length = _length(movers.forms[row], axis)
    if at_target:
        level = movers.centres[axis, i] - length / 2
    elif count and _random(status) < ALONGSIDE:
        start, end = _barred(search.near[int(_random(status) * count)], movers.forms[row], axis)
        level = end if _random(status) < 0.5 else -_up(board, length - start)
    else:
        level = board.low[axis, i] + (2 * _random(status) - 1) * reach
    if _is_tied(search, i) and _random(status) < 0.5:
        x, y = (status.x, level) if axis else (level, status.y)
        _, dx, dy = _tie_cost(search, i, row, x, y)
        level += dy if axis else dx
    return row, _on_die(board, axis, length + search.ties.beyond[axis, i], level)


@kernel
def _scan(
    board: Board,
    search: Search,
    i: int,
    row: int,
    axis: int,
    level: float,
    count: int,
    window: Box,
    pull: float,
    legal: bool,
) -> None:
    """Try, along one line, the target and each place against a neighbour or the die's edge.

    A mover with relations also tries its best place so far, and mends what each place breaks.
    """
    movers = search.movers
    status = search.status[0]
    crossings = search.crossings
    form = movers.forms[row]
    other = 1 - axis
    length = _length(form, axis)
    top = level + _length(form, other)
    base = pull * _distance(movers, i, row, other, level)
    if base >= status.cost or level < window[other] or top > window[other + 2]:
        return
    crossed = 0
    for j in range(count):
        near = search.near[j]
        start, end = _barred(near, form, other)
        depth = min(top, end) - max(level, start)
        if depth > board.gap and near.zone in (NO_ZONE, form.zone):
            crossing = crossings[crossed]
            crossing.start, crossing.end = _barred(near, form, axis)
            crossing.depth = depth
            crossing.weight = near.weight
            crossed += 1
    work = count
    is_tied = _is_tied(search, i)
    for k in range(-3 - is_tied, 2 * crossed):
        if k == -4:
            at = status.y if axis else status.x
        elif k == -3:
            at = movers.centres[axis, i] - length / 2 - board.pitch / 2
        elif k < 0:
            at = 0.0 if k == -2 else board.die[axis]
        else:
            at = crossings[k // 2].end if k % 2 else -_up(board, length - crossings[k // 2].start)
        for _ in range(MENDS):
            at = _on_die(board, axis, length + search.ties.beyond[axis, i], at)
            cost = base + pull * _distance(movers, i, row, axis, at)
            if at < window[axis] or at + length > window[axis + 2]:
                break
            for j in range(crossed):
                if cost >= status.cost:
                    break
                work += 1
                depth = min(at + length, crossings[j].end) - max(at, crossings[j].start)
                if depth > board.gap:
                    cost += crossings[j].weight * math.sqrt(depth * crossings[j].depth)
            x, y = (level, at) if axis else (at, level)
            mend = 0.0
            if is_tied and (cost < status.cost or k < -2):
                broken, dx, dy = _tie_cost(search, i, row, x, y)
                cost += np.inf if legal and broken else broken
                mend = dy if axis else dx
            if cost < status.cost:
                status.x, status.y = x, y
                status.form = row
                status.cost = cost
            if not mend:
                break
            at += mend
    status.work += work + BAND_WORK * crossed
