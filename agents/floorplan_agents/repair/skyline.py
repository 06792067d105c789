"""Skyline packing: a legal placement in a single pass, for when there is no time to search.

As in Tetris legalisation, the movers drop in order from the bottom of the die to its top. Each
lands on the *skyline*, the upper edge of those before it, where it is low and near its target.
That fills about 85% of an area. For more, *best fit* turns the choice round: it takes the lowest
gap of the skyline, and picks the one of the next movers that fills it best.
"""

import math
from typing import NamedTuple

import numpy as np

from floorplan_agents.deadline import NEVER, Deadline
from floorplan_agents.repair.board import NO_ZONE, Board, Movers, run_kernel
from floorplan_env.kernels.jit import kernel
from floorplan_env.kernels.records import Array, Record, record
from floorplan_env.model.geometry import Flags, Floats, Ints

GIANT = 30  # times the median area: such macros drop first, and the rest go round them
MOST_STRIPS = 256
MOST_FORMS = 9  # of a soft block's many, so few are tried
BATCH = 1_000  # movers that drop between two looks at the clock
GRACE = 0.3  # seconds past the deadline in which attempts may go on, as they are the last resort


class Attempt(NamedTuple):
    floor: float  # the share of its target's height below which a mover does not drop
    pull: float  # the cost of a unit of sideways distance, where that of a unit of height is 1
    choice: float = 0.0  # for best fit: how many movers it picks from, in roots of their number


# Each packs more tightly than the one before, and keeps less of the arrangement.
DROPS = Attempt(1.0, 0.5), Attempt(0.0, 0.3)
BEST_FITS = Attempt(0.0, 0.5, 2.0), Attempt(0.0, 0.0, 10.0)
CROWDED = 0.82  # the share of the die past which best fit is tried first


# What a mover must keep off. `is_macro` is 1 or 0, and a macro has no `zone`. `highest` is the
# highest top of this obstacle and of those before it in its strip.
OBSTACLE = record(f8="left bottom right top is_macro highest", i8="zone")
# The skyline's number of segments, and the best landing so far of the mover that is dropping.
STATUS = record(i8="segments row", f8="x y cost")


class _Skyline(NamedTuple):
    status: Array  # one record
    starts: Floats  # where each segment begins, from minus infinity, and then infinity
    heights: Floats  # halos included
    obstacles: Array
    strips: Ints  # where each upright strip's obstacles begin. They are sorted by their bottoms
    landed: Flags  # for each mover


class _Drop(NamedTuple):
    """One outline of a mover, on its way down."""

    row: int
    x: float  # its target
    floor: float
    last_x: float
    last_y: float
    pull: float


def pack_skyline(board: Board, movers: Movers, deadline: Deadline, tight: bool = False) -> Ints:
    """Move the board's movers to places that are clear of all else, and set their `taken`.

    `tight` puts a small area before nearness to the targets. The result lists the movers that
    found no room. They stand at their targets.
    """
    overtime = deadline.at(1.0, GRACE)
    forms = movers.forms[movers.taken]
    widths = forms["width"] + forms["halo_left"] + forms["halo_right"]
    heights = forms["height"] + forms["halo_bottom"] + forms["halo_top"]
    crowded = tight or (widths * heights).sum() > CROWDED * board.die.prod()
    results: list[_Result] = []
    for attempt in BEST_FITS + DROPS if crowded else DROPS + BEST_FITS:
        results.append(_try(board, movers, attempt, overtime if results else NEVER))
        if not len(results[-1].stranded) or overtime.passed:
            break
    best = min(results, key=lambda result: len(result.stranded))
    board.take(best.board)
    movers.taken[:] = best.taken
    return best.stranded


class _Result(NamedTuple):
    board: Board
    taken: Ints
    stranded: Ints


def _try(board: Board, movers: Movers, attempt: Attempt, deadline: Deadline) -> _Result:
    """On a copy of the board, drop one group after another, each among those before it."""
    board = board.copied()
    movers = movers._replace(taken=movers.taken.copy())
    board.set_forms(movers.forms[movers.taken])
    size = board.size[:, : board.movers]
    corners = movers.centres - size / 2
    room = board.down(board.die[:, None] - size).clip(0)
    board.low[:, : board.movers] = board.nearest(corners).clip(0, room)
    landed = np.zeros(board.movers, np.bool_)
    for group in _groups(board):
        order = group[np.argsort(corners[1, group], kind="stable")]
        skyline = _empty_skyline(board, movers, group, landed)
        for first in range(0, len(order), BATCH):
            if not deadline.passed:
                run_kernel(_drop_all, board, movers, skyline, order, first, attempt)
    return _Result(board, movers.taken, np.flatnonzero(~landed))


def _groups(board: Board) -> list[Ints]:
    """The movers by zone, that with the least room first, and each zone's giants first."""
    count = board.movers
    areas = board.size.prod(axis=0)
    giant = areas[:count] > GIANT * np.median(areas[:count])
    own = board.zone[:count]
    binding = board.zone[count:]

    def barred(zone: int) -> float:
        return 0.0 if zone == NO_ZONE else float(areas[count:][binding == zone].sum())

    zones = sorted(np.unique(own).tolist(), key=barred, reverse=True)
    groups = [np.flatnonzero((own == zone) & part) for zone in zones for part in (giant, ~giant)]
    return [group for group in groups if len(group)]


def _empty_skyline(board: Board, movers: Movers, group: Ints, landed: Flags) -> _Skyline:
    """A strip lists every obstacle that a mover can meet if its left edge is in that strip."""
    member = np.zeros(board.movers, np.bool_)
    member[group] = True
    forms = movers.forms[np.repeat(member, np.diff(movers.first))]
    binds = np.isin(board.zone, [NO_ZONE, *np.unique(forms["zone"])])
    binds[: board.movers] = landed
    is_macro = np.arange(len(binds)) < board.macros
    low = board.low - board.halo[:2]
    high = board.low + board.size + board.halo[2:]
    obstacles = np.zeros(len(binds), OBSTACLE)
    obstacles["left"], obstacles["bottom"] = low
    obstacles["right"], obstacles["top"] = high
    obstacles["is_macro"] = is_macro
    obstacles["zone"] = np.where(is_macro, NO_ZONE, board.zone)
    obstacles = obstacles[binds][np.argsort(low[1, binds], kind="stable")]

    before = forms["halo_left"].max()
    after = (forms["width"] + forms["halo_right"]).max()
    count = int(np.clip(board.die[0] / after, 1, MOST_STRIPS))
    edges = np.linspace(0, board.die[0], count + 1)[:, None]
    meets = (obstacles["left"] < edges[1:] + after) & (obstacles["right"] > edges[:-1] - before)
    obstacles = obstacles[np.nonzero(meets)[1]]
    strips = np.append(0, np.cumsum(meets.sum(axis=1)))
    for strip in np.split(obstacles, strips[1:-1]):
        strip["highest"] = np.maximum.accumulate(strip["top"])

    starts = np.full(2 * len(group) + 4, np.inf)
    starts[0] = -np.inf
    status = np.zeros(1, STATUS)
    status["segments"] = 1
    return _Skyline(status, starts, np.full(len(starts), -np.inf), obstacles, strips, landed)


def _drop_all(
    board: Board, movers: Movers, skyline: _Skyline, order: Ints, first: int, attempt: Attempt
) -> None:
    """Drop a batch of the movers in `order`, which best fit rearranges, from the `first` on."""
    best = skyline.status[0]
    choice = int(attempt.choice * math.sqrt(len(order)))
    for turn in range(first, min(first + BATCH, len(order))):
        best.cost = np.inf
        if choice:
            _fill_lowest_gap(board, movers, skyline, order[turn : turn + choice], attempt.pull)
        i = order[turn]
        if best.cost == np.inf:
            start, stop, stride = _rows(movers, i)
            for row in range(start, stop, stride):
                _search_row(board, movers, skyline, i, row, attempt)
        if best.cost == np.inf:
            continue
        form = movers.forms[best.row]
        skyline.landed[i] = True
        movers.taken[i] = best.row
        board.low[0, i], board.low[1, i] = best.x, best.y
        board.size[0, i], board.size[1, i] = form.width, form.height
        board.halo[0, i], board.halo[1, i] = form.halo_left, form.halo_bottom
        board.halo[2, i], board.halo[3, i] = form.halo_right, form.halo_top
        board.zone[i] = form.zone
        right = best.x + form.width + form.halo_right
        top = best.y + form.height + form.halo_top
        _raise(skyline, best.x - form.halo_left, right, top, board.gap / 4)


@kernel
def _rows(movers: Movers, i: int) -> tuple[int, int, int]:
    """The range of the forms to try."""
    start, stop = movers.first[i], movers.first[i + 1]
    stride = 1 + (stop - start) // MOST_FORMS
    return start + (stop - start) // 2 % stride, stop, stride


@kernel
def _fill_lowest_gap(
    board: Board, movers: Movers, skyline: _Skyline, waiting: Ints, pull: float
) -> None:
    """Bring the best of the waiting movers to their head, and drop it. Gaps too narrow close."""
    starts, heights = skyline.starts, skyline.heights
    while True:
        first, last = _lowest_gap(board, skyline)
        left, right = max(starts[first], 0.0), min(starts[last + 1], board.die[0])
        before = heights[first - 1] if left > board.gap else np.inf
        after = heights[last + 1] if right < board.die[0] - board.gap else np.inf
        level = max(heights[first], 0.0)
        merit = -np.inf
        chosen = -1
        chosen_row = 0
        chosen_x = 0.0
        for k in range(len(waiting)):
            target = movers.centres[0, waiting[k]]
            start, stop, stride = _rows(movers, waiting[k])
            for row in range(start, stop, stride):
                form = movers.forms[row]
                least = left + (form.halo_left if before < np.inf else 0.0)
                most = right - form.width - (form.halo_right if after < np.inf else 0.0)
                if least > most + board.gap or level + form.height > board.die[1] + board.gap:
                    continue
                x = least if before >= after else most
                top = level + form.halo_bottom + form.height + form.halo_top
                snug = most - least <= board.gap
                flush = min(abs(top - before), abs(top - after)) <= board.gap
                value = form.width * (1 + snug + flush / 2) + form.height / 2
                value -= pull * abs(x + form.width / 2 - target)
                if value > merit:
                    merit = value
                    chosen = k
                    chosen_row = row
                    chosen_x = x
        if chosen >= 0:
            break
        if min(before, after) == np.inf:
            return
        _raise(skyline, left, right, min(before, after), board.gap / 4)
    mover = waiting[chosen]
    for k in range(chosen, 0, -1):
        waiting[k] = waiting[k - 1]
    waiting[0] = mover
    form = movers.forms[chosen_row]
    last_x = -_up(board, form.width - board.die[0])
    last_y = -_up(board, form.height - board.die[1])
    x = chosen_x if before >= after else -_up(board, -chosen_x)
    _try_at(board, skyline, form, _Drop(chosen_row, x, 0.0, last_x, last_y, 1.0), x)


@kernel
def _lowest_gap(board: Board, skyline: _Skyline) -> tuple[int, int]:
    """The first and the last of the lowest run of level segments over the die."""
    heights = skyline.heights
    first = _segment_at(skyline, board.gap)
    final = _segment_at(skyline, board.die[0] - board.gap)
    for k in range(first + 1, final + 1):
        if heights[k] < heights[first]:
            first = k
    last = first
    while last < final and heights[last + 1] == heights[first]:
        last += 1
    return first, last


@kernel
def _search_row(
    board: Board, movers: Movers, skyline: _Skyline, i: int, row: int, attempt: Attempt
) -> None:
    """Try one outline at its target, and then against either end of each promising segment."""
    form = movers.forms[row]
    starts = skyline.starts
    width, height = form.width, form.height
    last_x = -_up(board, width - board.die[0])
    last_y = -_up(board, height - board.die[1])
    if min(last_x, last_y) < -board.gap:
        return
    x = max(0.0, min(movers.centres[0, i] - width / 2, last_x))
    floor = _up(board, attempt.floor * (movers.centres[1, i] - height / 2) - board.pitch / 2)
    drop = _Drop(row, x, max(0.0, min(floor, last_y)), last_x, last_y, attempt.pull)
    _try_at(board, skyline, form, drop, x - board.pitch / 2)
    before = form.halo_left
    after = width + form.halo_right
    for k in range(skyline.status[0].segments):
        away = max(0.0, min(starts[k] + before, starts[k + 1] - after) - x)
        away = max(away, x - max(starts[k] + before, starts[k + 1] - after))
        if (
            max(drop.floor, skyline.heights[k]) + height / 2 + drop.pull * away
            < skyline.status[0].cost
        ):
            for end in range(2):
                at = -_up(board, after - starts[k + 1]) if end else starts[k] + before
                _try_at(board, skyline, form, drop, at)


@kernel
def _try_at(board: Board, skyline: _Skyline, form: Record, drop: _Drop, x: float) -> None:
    """Drop an outline at `x`, and then to the left and the right of any obstacle in its way."""
    obstacles = skyline.obstacles
    best = skyline.status[0]
    blocker = -1
    for side in range(3):
        if side == 1:
            margin = obstacles[blocker].is_macro * form.halo_right
            x = -_up(board, form.width + margin - obstacles[blocker].left)
        elif side == 2:
            x = obstacles[blocker].right + obstacles[blocker].is_macro * form.halo_left
        x = max(0.0, min(_up(board, x), drop.last_x))
        resting, hollow = _rest(board, skyline, form, x, drop.floor)
        cost = form.height / 2 + hollow + drop.pull * abs(x - drop.x)
        if resting + cost < best.cost:
            y, met = _clear(board, skyline, form, x, resting, min(best.cost - cost, drop.last_y))
            blocker = blocker if side else met
            if y <= drop.last_y + board.gap / 2 and y + cost < best.cost:
                best.x, best.y = x, y
                best.row = drop.row
                best.cost = y + cost
        if blocker < 0:
            break


@kernel
def _up(board: Board, value: float) -> float:
    pitch = board.pitch
    return float(np.ceil((value - board.gap / 2) / pitch) * pitch) if pitch else value


@kernel
def _segment_at(skyline: _Skyline, x: float) -> int:
    low, high = 0, int(skyline.status[0].segments)
    while high - low > 1:
        middle = (low + high) // 2
        if skyline.starts[middle] <= x:
            low = middle
        else:
            high = middle
    return low


@kernel
def _rest(
    board: Board, skyline: _Skyline, form: Record, x: float, floor: float
) -> tuple[float, float]:
    """Where an outline comes to rest on the skyline, and the mean depth of the hollow under it."""
    left = x - form.halo_left + board.gap / 2
    right = x + form.width + form.halo_right - board.gap / 2
    k = _segment_at(skyline, left)
    y = floor
    filled = 0.0
    while skyline.starts[k] < right:
        level = max(floor, skyline.heights[k] + form.halo_bottom)
        y = max(y, level)
        filled += level * (min(right, skyline.starts[k + 1]) - max(left, skyline.starts[k]))
        k += 1
    return _up(board, y), y - filled / (right - left) if right > left else 0.0


@kernel
def _clear(
    board: Board, skyline: _Skyline, form: Record, x: float, y: float, ceiling: float
) -> tuple[float, int]:
    """The lowest height from `y` up that is clear of obstacles, and the first in the way, or -1.

    It gives up at any height past the `ceiling`.
    """
    obstacles = skyline.obstacles
    count = len(skyline.strips) - 1
    strip = min(int(x / board.die[0] * count), count - 1)
    start, stop = skyline.strips[strip], skyline.strips[strip + 1]
    end = stop
    while start < end:  # past those that lie wholly below
        middle = (start + end) // 2
        if obstacles[middle].highest <= y - form.halo_bottom:
            start = middle + 1
        else:
            end = middle
    first = -1
    rising = True
    while rising:
        rising = False
        for j in range(start, stop):
            if obstacles[j].bottom >= y + form.height + form.halo_top:
                break
            if obstacles[j].zone not in (NO_ZONE, form.zone):
                continue
            is_macro = obstacles[j].is_macro
            left = obstacles[j].left - is_macro * form.halo_right - form.width
            bottom = obstacles[j].bottom - is_macro * form.halo_top - form.height
            right = obstacles[j].right + is_macro * form.halo_left
            top = obstacles[j].top + is_macro * form.halo_bottom
            if min(min(x - left, right - x), min(y - bottom, top - y)) > board.gap:
                y = _up(board, top)
                first = j if first < 0 else first
                rising = True
                if y > ceiling + board.gap:
                    return y, first
    return y, first


@kernel
def _raise(skyline: _Skyline, left: float, right: float, top: float, gap: float) -> None:
    """Put a segment in place of those that it covers. One within `gap` of its ends is absorbed."""
    starts, heights = skyline.starts, skyline.heights
    count = skyline.status[0].segments
    first = _segment_at(skyline, left + gap)
    last = max(first, _segment_at(skyline, right - gap))
    beyond = heights[last]
    has_tail = starts[last + 1] > right + gap
    if starts[first] < left - gap:
        first += 1
        left_edge = left
    else:
        left_edge = starts[first]
    shift = first + int(has_tail) - last
    for step in range(count - last if shift else 0):
        k = count - step if shift > 0 else last + 1 + step
        starts[k + shift] = starts[k]
        heights[k + shift] = heights[k]
    starts[first] = left_edge
    heights[first] = top
    if has_tail:
        starts[first + 1] = right
        heights[first + 1] = beyond
    skyline.status[0].segments = count + shift
