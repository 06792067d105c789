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
from floorplan_agents.repair.board import NO_ZONE, Board, run_kernel
from floorplan_env.kernels.jit import kernel
from floorplan_env.model.geometry import Flags, Floats, Ints

GIANT = 30  # times the median area: such macros drop first, and the rest go round them
MOST_STRIPS = 256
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


class Movers(NamedTuple):
    centres: Floats  # (2, movers): the targets
    outlines: Floats  # rows of size and halo, mover after mover
    first: Ints  # where each mover's rows begin, and where the last one's end
    row: Ints  # the one that each has taken


class _Skyline(NamedTuple):
    starts: Floats  # where each segment begins, from minus infinity, and then infinity
    heights: Floats  # halos included
    segments: Ints  # one number: how many there are
    obstacles: Floats  # rows of left, bottom, right, top, 1 for a macro, and the highest top so far
    strips: Ints  # where each upright strip's obstacles begin. They are sorted by their bottoms
    landed: Flags  # for each mover
    best: Floats  # scratch: x, y, row and cost


class _Drop(NamedTuple):
    """One outline of a mover, on its way down."""

    row: int
    x: float  # its target
    floor: float
    last_x: float
    last_y: float
    pull: float


def pack_skyline(board: Board, movers: Movers, deadline: Deadline, tight: bool = False) -> Ints:
    """Move the board's movers to places that are clear of all else, and set their `row`.

    `tight` puts a small area before nearness to the targets. The result lists the movers that
    found no room. They stand at their targets.
    """
    fewest, overtime = None, deadline.at(1.0, GRACE)
    outlines = movers.outlines[movers.row]
    area = (outlines[:, :2] + outlines[:, 2:4] + outlines[:, 4:]).prod(axis=1).sum()
    crowded = tight or area > CROWDED * board.die.prod()
    for attempt in BEST_FITS + DROPS if crowded else DROPS + BEST_FITS:
        trial = board.copied()
        taken = movers._replace(row=movers.row.copy())
        landed = _try(trial, taken, attempt, overtime if fewest else NEVER)
        stranded = np.flatnonzero(~landed)
        if fewest is None or len(stranded) < len(fewest[0]):
            fewest = stranded, trial, taken.row
        if not len(stranded) or overtime.passed:
            break
    assert fewest is not None
    stranded, trial, movers.row[:] = fewest
    board.take(trial)
    return stranded


def _try(board: Board, movers: Movers, attempt: Attempt, deadline: Deadline) -> Flags:
    """Drop one group after another, each among those before it. It gives who has landed."""
    count = board.movers
    size, halo = np.split(movers.outlines[movers.row].T, [2])
    room = board.down(board.die[:, None] - size).clip(0)
    board.size[:, :count] = size
    board.halo[:, :count] = halo
    board.low[:, :count] = board.nearest(movers.centres - size / 2).clip(0, room)
    bottoms = movers.centres[1] - size[1] / 2
    landed = np.zeros(count, np.bool_)
    for group in _groups(board):
        order = group[np.argsort(bottoms[group], kind="stable")]
        skyline = _empty_skyline(board, movers, group, landed)
        for first in range(0, len(order), BATCH):
            if not deadline.passed:
                run_kernel(_drop_all, board, movers, skyline, order, first, attempt)
    return landed


def _groups(board: Board) -> list[Ints]:
    """The movers by zone, that with the least room first, and each zone's giants first."""
    count = board.movers
    areas = board.size.prod(axis=0)
    giant = areas[:count] > GIANT * np.median(areas[:count])
    own, binding = board.zone[:count], board.zone[count:]

    def barred(zone: int) -> float:
        return 0.0 if zone == NO_ZONE else float(areas[count:][binding == zone].sum())

    zones = sorted(np.unique(own).tolist(), key=barred, reverse=True)
    groups = [np.flatnonzero((own == zone) & part) for zone in zones for part in (giant, ~giant)]
    return [group for group in groups if len(group)]


def _empty_skyline(board: Board, movers: Movers, group: Ints, landed: Flags) -> _Skyline:
    """A strip lists every obstacle that a mover can meet if its left edge is in that strip."""
    binds = np.isin(board.zone, [NO_ZONE, board.zone[group[0]]])
    binds[: board.movers] = landed
    is_macro = np.arange(len(binds)) < board.macros
    low, high = board.low - board.halo[:2], board.low + board.size + board.halo[2:]
    obstacles = np.vstack([low, high, is_macro, high[1]]).T[binds]
    obstacles = obstacles[np.argsort(obstacles[:, 1], kind="stable")]

    member = np.zeros(board.movers, np.bool_)
    member[group] = True
    rows = movers.outlines[np.repeat(member, np.diff(movers.first))]
    before, after = rows[:, 2].max(), (rows[:, 0] + rows[:, 4]).max()
    count = int(np.clip(board.die[0] / after, 1, MOST_STRIPS))
    edges = np.linspace(0, board.die[0], count + 1)[:, None]
    meets = (obstacles[:, 0] < edges[1:] + after) & (obstacles[:, 2] > edges[:-1] - before)

    obstacles = obstacles[np.nonzero(meets)[1]]
    strips = np.append(0, np.cumsum(meets.sum(axis=1)))
    for strip in np.split(obstacles, strips[1:-1]):
        strip[:, 5] = np.maximum.accumulate(strip[:, 5])

    starts = np.full(2 * len(group) + 4, np.inf)
    starts[0] = -np.inf
    return _Skyline(
        starts=starts,
        heights=np.full(len(starts), -np.inf),
        segments=np.ones(1, np.int64),
        obstacles=obstacles,
        strips=strips,
        landed=landed,
        best=np.empty(4),
    )


def _drop_all(
    board: Board, movers: Movers, skyline: _Skyline, order: Ints, first: int, attempt: Attempt
) -> None:
    """Drop a batch of the movers in `order`, which best fit rearranges, from the `first` on."""
    best, outlines = skyline.best, movers.outlines
    choice = int(attempt.choice * math.sqrt(len(order)))
    for turn in range(first, min(first + BATCH, len(order))):
        best[3] = np.inf
        if choice:
            _fill_lowest_gap(board, movers, skyline, order[turn : turn + choice], attempt.pull)
        i = order[turn]
        if best[3] == np.inf:
            start, stop, stride = _rows(movers, i)
            for row in range(start, stop, stride):
                _search_row(board, movers, skyline, i, row, attempt)
        if best[3] == np.inf:
            continue
        x, y, row = best[0], best[1], int(best[2])
        skyline.landed[i] = True
        movers.row[i] = row
        for axis in range(2):
            board.low[axis, i] = best[axis]
            board.size[axis, i] = outlines[row, axis]
        for side in range(4):
            board.halo[side, i] = outlines[row, 2 + side]
        right = x + outlines[row, 0] + outlines[row, 4]
        top = y + outlines[row, 1] + outlines[row, 5]
        _raise(skyline, x - outlines[row, 2], right, top, board.gap / 4)


@kernel
def _rows(movers: Movers, i: int) -> tuple[int, int, int]:
    """The range of the outlines to try. A few of a soft block's many are enough."""
    start, stop = movers.first[i], movers.first[i + 1]
    stride = 1 + (stop - start) // 9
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
        merit, chosen, chosen_row, chosen_x = -np.inf, -1, 0, 0.0
        for k in range(len(waiting)):
            target = movers.centres[0, waiting[k]]
            start, stop, stride = _rows(movers, waiting[k])
            for row in range(start, stop, stride):
                outline = movers.outlines[row]
                least = left + (outline[2] if before < np.inf else 0.0)
                most = right - outline[0] - (outline[4] if after < np.inf else 0.0)
                if least > most + board.gap or level + outline[1] > board.die[1] + board.gap:
                    continue
                x = least if before >= after else most
                top = level + outline[3] + outline[1] + outline[5]
                snug = most - least <= board.gap
                flush = min(abs(top - before), abs(top - after)) <= board.gap
                value = outline[0] * (1 + snug + flush / 2) + outline[1] / 2
                value -= pull * abs(x + outline[0] / 2 - target)
                if value > merit:
                    merit, chosen, chosen_row, chosen_x = value, k, row, x
        if chosen >= 0:
            break
        if min(before, after) == np.inf:
            return
        _raise(skyline, left, right, min(before, after), board.gap / 4)
    mover = waiting[chosen]
    for k in range(chosen, 0, -1):
        waiting[k] = waiting[k - 1]
    waiting[0] = mover
    outline = movers.outlines[chosen_row]
    last_x, last_y = -_up(board, outline[0] - board.die[0]), -_up(board, outline[1] - board.die[1])
    x = chosen_x if before >= after else -_up(board, -chosen_x)
    _try_at(board, skyline, outline, _Drop(chosen_row, x, 0.0, last_x, last_y, 1.0), x)


@kernel
def _lowest_gap(board: Board, skyline: _Skyline) -> tuple[int, int]:
    """The first and the last of the lowest run of level segments over the die."""
    heights = skyline.heights
    first, final = _segment_at(skyline, board.gap), _segment_at(skyline, board.die[0] - board.gap)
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
    outline, starts = movers.outlines[row], skyline.starts
    width, height = outline[0], outline[1]
    last_x = -_up(board, width - board.die[0])
    last_y = -_up(board, height - board.die[1])
    if min(last_x, last_y) < -board.gap:
        return
    x = max(0.0, min(movers.centres[0, i] - width / 2, last_x))
    floor = _up(board, attempt.floor * (movers.centres[1, i] - height / 2) - board.pitch / 2)
    drop = _Drop(row, x, max(0.0, min(floor, last_y)), last_x, last_y, attempt.pull)
    _try_at(board, skyline, outline, drop, x - board.pitch / 2)
    before, after = outline[2], width + outline[4]
    for k in range(skyline.segments[0]):
        away = max(0.0, min(starts[k] + before, starts[k + 1] - after) - x)
        away = max(away, x - max(starts[k] + before, starts[k + 1] - after))
        if max(drop.floor, skyline.heights[k]) + height / 2 + drop.pull * away < skyline.best[3]:
            for end in range(2):
                at = -_up(board, after - starts[k + 1]) if end else starts[k] + before
                _try_at(board, skyline, outline, drop, at)


@kernel
def _try_at(board: Board, skyline: _Skyline, outline: Floats, drop: _Drop, x: float) -> None:
    """Drop an outline at `x`, and then to the left and the right of any obstacle in its way."""
    obstacles, best = skyline.obstacles, skyline.best
    blocker = -1
    for side in range(3):
        if side == 1:
            margin = obstacles[blocker, 4] * outline[4]
            x = -_up(board, outline[0] + margin - obstacles[blocker, 0])
        elif side == 2:
            x = obstacles[blocker, 2] + obstacles[blocker, 4] * outline[2]
        x = max(0.0, min(_up(board, x), drop.last_x))
        resting, hollow = _rest(board, skyline, outline, x, drop.floor)
        cost = outline[1] / 2 + hollow + drop.pull * abs(x - drop.x)
        if resting + cost < best[3]:
            y, met = _clear(board, skyline, outline, x, resting, min(best[3] - cost, drop.last_y))
            blocker = blocker if side else met
            if y <= drop.last_y + board.gap / 2 and y + cost < best[3]:
                best[0], best[1], best[2], best[3] = x, y, drop.row, y + cost
        if blocker < 0:
            break


@kernel
def _up(board: Board, value: float) -> float:
    pitch = board.pitch
    return float(np.ceil((value - board.gap / 2) / pitch) * pitch) if pitch else value


@kernel
def _segment_at(skyline: _Skyline, x: float) -> int:
    low, high = 0, int(skyline.segments[0])
    while high - low > 1:
        middle = (low + high) // 2
        if skyline.starts[middle] <= x:
            low = middle
        else:
            high = middle
    return low


@kernel
def _rest(
    board: Board, skyline: _Skyline, outline: Floats, x: float, floor: float
) -> tuple[float, float]:
    """Where an outline comes to rest on the skyline, and the mean depth of the hollow under it."""
    left = x - outline[2] + board.gap / 2
    right = x + outline[0] + outline[4] - board.gap / 2
    k = _segment_at(skyline, left)
    y = floor
    filled = 0.0
    while skyline.starts[k] < right:
        level = max(floor, skyline.heights[k] + outline[3])
        y = max(y, level)
        filled += level * (min(right, skyline.starts[k + 1]) - max(left, skyline.starts[k]))
        k += 1
    return _up(board, y), y - filled / (right - left) if right > left else 0.0


@kernel
def _clear(
    board: Board, skyline: _Skyline, outline: Floats, x: float, y: float, ceiling: float
) -> tuple[float, int]:
    """The lowest height from `y` up that is clear of obstacles, and the first in the way, or -1.

    It gives up at any height past the `ceiling`.
    """
    obstacles, count = skyline.obstacles, len(skyline.strips) - 1
    strip = min(int(x / board.die[0] * count), count - 1)
    start, stop = skyline.strips[strip], skyline.strips[strip + 1]
    end = stop
    while start < end:  # past those that lie wholly below
        middle = (start + end) // 2
        if obstacles[middle, 5] <= y - outline[3]:
            start = middle + 1
        else:
            end = middle
    first = -1
    rising = True
    while rising:
        rising = False
        for j in range(start, stop):
            if obstacles[j, 1] >= y + outline[1] + outline[5]:
                break
            is_macro = obstacles[j, 4]
            left = obstacles[j, 0] - is_macro * outline[4] - outline[0]
            bottom = obstacles[j, 1] - is_macro * outline[5] - outline[1]
            right = obstacles[j, 2] + is_macro * outline[2]
            top = obstacles[j, 3] + is_macro * outline[3]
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
    starts, heights, count = skyline.starts, skyline.heights, skyline.segments[0]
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
    skyline.segments[0] = count + shift
