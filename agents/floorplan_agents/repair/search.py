"""Guided local search: each overlapping macro hops to where it costs least.

A place costs its distance from the macro's target plus its weighted overlaps. The weight of a
pair grows while it overlaps, so a macro that is stuck comes to push its neighbours, to change its
outline, or to leave for a hole further off.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from floorplan_agents.deadline import Deadline
from floorplan_agents.repair.board import NO_ZONE, Board, run_kernel
from floorplan_env.kernels.jit import kernel
from floorplan_env.model.geometry import Floats, Ints

OVERLAPS, WORK, RANDOM = range(3)
HEAVIEST = 1e12
BATCH_WORK = 2_000_000  # movers times rectangles, between two looks at the clock

Box = tuple[float, float, float, float]


class Search(NamedTuple):
    centres: Floats  # (2, movers): the targets
    outlines: Floats  # (movers, forms, 6): size and halo, the preferred form first
    forms: Ints  # how many each mover has
    form: Ints  # the one that it has taken
    overlapping: NDArray[np.bool_]  # which movers overlap something
    suspect: NDArray[np.bool_]  # scratch: which moved or were overlapping
    weights: Floats  # of pairs, hashed; pairs that collide share one
    counters: Ints  # overlapping pairs, rectangles examined, and the state of the generator
    near: Floats  # scratch: rows of x, y, right, top, weight, and 1 for a macro
    band: Floats  # scratch: rows of start, end, depth across and weight
    best: Floats  # scratch: x, y, form and cost


def search_of(board: Board, centres: Floats, outlines: Floats, forms: Ints) -> Search:
    """`outlines` has a row for each form, mover after mover, and `forms` counts each mover's."""
    movers, count = board.movers, board.low.shape[1]
    table = np.zeros((movers, forms.max(), 6))
    table[np.arange(forms.max()) < forms[:, None]] = outlines
    return Search(
        centres=centres,
        outlines=table,
        forms=forms,
        form=np.zeros(movers, np.int64),
        overlapping=np.zeros(movers, np.bool_),
        suspect=np.zeros(movers, np.bool_),
        weights=np.ones(1 << min(count * count, 256 * count, 1 << 19).bit_length()),
        counters=np.array([0, 0, 1], np.int64),
        near=np.empty((count, 6)),
        band=np.empty((count, 4)),
        best=np.empty(4),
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
    for first in range(0, len(order), batch):
        deadline.check()
        run_kernel(_visit_all, board, search, order[first : first + batch], pull, tries)
    run_kernel(_forget, search)
    suspects = search.suspect.nonzero()[0]
    for first in range(0, len(suspects), batch):
        deadline.check()
        run_kernel(_reweigh_all, board, search, suspects[first : first + batch])


def _visit_all(board: Board, search: Search, order: Ints, pull: float, tries: int) -> None:
    for i in order:
        _visit(board, search, i, pull, tries)
        search.overlapping[i] = True


def _forget(search: Search) -> None:
    """Let the weights fade, and begin a new count of the overlaps."""
    weights = search.weights
    for slot in range(len(weights)):
        weights[slot] = max(1.0, 0.95 * weights[slot])
    search.counters[WORK] += len(weights) // 4
    search.counters[OVERLAPS] = 0
    for i in range(len(search.overlapping)):
        search.suspect[i], search.overlapping[i] = search.overlapping[i], False


def _reweigh_all(board: Board, search: Search, suspects: Ints) -> None:
    for i in suspects:
        _reweigh(board, search, i)


@kernel
def _reweigh(board: Board, search: Search, i: int) -> None:
    bare, padded = _box(board, i, False), _box(board, i, board.bounded)
    search.counters[WORK] += board.low.shape[1]
    for j in range(board.low.shape[1]):
        if _crosses(board, i, bare, padded, j):
            search.overlapping[i] = True
            if j < board.movers:
                search.overlapping[j] = True
            if j > i or not search.suspect[j]:
                slot = _slot(search, i, j)
                growth = (1.2 + 0.3 * _random(search)) * (1.0 if j < board.movers else 1.5)
                search.weights[slot] = min(HEAVIEST, search.weights[slot] * growth)
                search.counters[OVERLAPS] += 1


@kernel
def _box(board: Board, i: int, padded: bool) -> Box:
    low, size, halo = board.low, board.size, board.halo
    x, y, right, top = low[0, i], low[1, i], low[0, i] + size[0, i], low[1, i] + size[1, i]
    if padded:
        return x - halo[0, i], y - halo[1, i], right + halo[2, i], top + halo[3, i]
    return x, y, right, top


@kernel
def _crosses(board: Board, i: int, bare: Box, padded: Box, j: int) -> bool:
    """Whether a macro reaches into a mover's `padded` box, or its wall into the `bare` one."""
    own, other = bare, _box(board, j, board.bounded)
    if board.bounded:
        if j < board.macros:
            own = padded
        elif board.zone[j] != NO_ZONE and board.zone[j] != board.zone[i]:
            return False
    across = min(own[2], other[2]) - max(own[0], other[0])
    up = min(own[3], other[3]) - max(own[1], other[1])
    return bool(min(across, up) > board.gap and j != i)


@kernel
def _barred(search: Search, i: int, form: int, axis: int, row: int) -> tuple[float, float]:
    """The stretch of an axis that a neighbour bars to a mover's outline in one form."""
    near, outlines = search.near, search.outlines
    return (
        near[row, axis] - near[row, 5] * outlines[i, form, axis + 4],
        near[row, axis + 2] + near[row, 5] * outlines[i, form, axis + 2],
    )


@kernel
def _slot(search: Search, i: int, j: int) -> int:
    return (min(i, j) * 40_503 + max(i, j)) * 2_654_435_761 >> 8 & len(search.weights) - 1


@kernel
def _random(search: Search) -> float:
    search.counters[RANDOM] = search.counters[RANDOM] * 48_271 % 2_147_483_647
    return float(search.counters[RANDOM] / 2_147_483_647)


@kernel
def _up(board: Board, value: float) -> float:
    if not board.pitch:
        return value
    return float(np.ceil((value - board.gap / 2) / board.pitch) * board.pitch)


@kernel
def _distance(search: Search, i: int, form: int, axis: int, at: float) -> float:
    """The share of one axis in the distance from the target; a new outline adds to it."""
    length = search.outlines[i, form, axis]
    change = abs(length - search.outlines[i, 0, axis]) / 2 + 0.1 * length * (form > 0)
    return float(abs(at + length / 2 - search.centres[axis, i]) + change)


@kernel
def _gather(board: Board, search: Search, i: int, reach: float, legal: bool) -> int:
    """List the rectangles within `reach` of a mover, however its halo lies."""
    low, size, halo, near, count = board.low, board.size, board.halo, search.near, 0
    x, y = low[0, i] - reach, low[1, i] - reach
    right, top = low[0, i] + size[0, i] + reach, low[1, i] + size[1, i] + reach
    widest = max(halo[0, i], halo[1, i], halo[2, i], halo[3, i])
    padded = x - widest, y - widest, right + widest, top + widest
    for j in range(low.shape[1]):
        if _crosses(board, i, (x, y, right, top), padded, j):
            near[count, 0], near[count, 1], near[count, 2], near[count, 3] = _box(board, j, True)
            near[count, 5] = j < board.macros
            weight = search.weights[_slot(search, i, j)] * (1.0 if j < board.movers else 4.0)
            # A small macro gives way to a large one.
            weight *= math.sqrt(max(1.0, size[0, j] * size[1, j] / (4 * size[0, i] * size[1, i])))
            near[count, 4] = np.inf if legal else weight
            count += 1
    search.counters[WORK] += low.shape[1]
    return count


@kernel
def _visit(board: Board, search: Search, i: int, pull: float, tries: int) -> None:
    low, size, near, best = board.low, board.size, search.near, search.best
    legal, form = pull == 0, search.form[i]
    pull = pull or 1.0
    if low[0, i] == np.inf:  # not on the board yet: it enters at its target
        for axis in range(2):
            wanted = search.centres[axis, i] - size[axis, i] / 2
            low[axis, i] = _on_die(board, axis, size[axis, i], wanted)
    x, y, overlap = low[0, i], low[1, i], 0.0
    longest = max(size[0, i], size[1, i])
    for j in range(_gather(board, search, i, 0.0, legal)):
        left, right = _barred(search, i, form, 0, j)
        bottom, top = _barred(search, i, form, 1, j)
        across = min(x + size[0, i], right) - max(x, left)
        up = min(y + size[1, i], top) - max(y, bottom)
        if min(across, up) <= board.gap:
            continue
        overlap += near[j, 4] * math.sqrt(across * up)
        longest = max(longest, min(near[j, 2] - near[j, 0], near[j, 3] - near[j, 1]) / 2)
    away = _distance(search, i, form, 0, x) + _distance(search, i, form, 1, y)
    if (away if legal else overlap) <= board.gap:
        return
    best[0], best[1], best[2], best[3] = x, y, form, overlap + pull * away
    reach = min(away + best[3] / pull, max(board.die[0], board.die[1]))
    # Most visits look close by, which is cheaper.
    reach = min(reach, (3 if legal else 1) * longest / _random(search))
    count = _gather(board, search, i, reach, legal)
    window = x - reach, y - reach, x + size[0, i] + reach, y + size[1, i] + reach

    for attempt in range(tries + 4):
        axis = attempt % 2
        other = 1 - axis
        if attempt < 2 or attempt >= tries + 2:  # the lines through it, and through its best place
            form, level = int(best[2]), best[other]
        else:
            form = int(_random(search) * search.forms[i]) if _random(search) < 0.6 else 0
            length = search.outlines[i, form, other]
            if attempt < 4:
                level = search.centres[other, i] - length / 2
            elif count and _random(search) < 0.7:  # along a side of a neighbour
                start, end = _barred(search, i, form, other, int(_random(search) * count))
                level = end if _random(search) < 0.5 else -_up(board, length - start)
            else:
                level = low[other, i] + (2 * _random(search) - 1) * reach
            level = _on_die(board, other, length, level)
        _scan(board, search, i, form, axis, level, count, window, pull)
    search.form[i] = int(best[2])
    for axis in range(2):
        low[axis, i], size[axis, i] = best[axis], search.outlines[i, search.form[i], axis]
    for side in range(4):
        board.halo[side, i] = search.outlines[i, search.form[i], 2 + side]


@kernel
def _on_die(board: Board, axis: int, length: float, at: float) -> float:
    return max(0.0, min(_up(board, at), -_up(board, length - board.die[axis])))


@kernel
def _scan(
    board: Board,
    search: Search,
    i: int,
    form: int,
    axis: int,
    level: float,
    count: int,
    window: Box,
    pull: float,
) -> None:
    """Try, along one line, the target and each place against a neighbour or the die's edge."""
    near, band, best, other = search.near, search.band, search.best, 1 - axis
    length, top = search.outlines[i, form, axis], level + search.outlines[i, form, other]
    base = pull * _distance(search, i, form, other, level)
    if base >= best[3] or level < window[other] or top > window[other + 2]:
        return
    rows = 0
    for j in range(count):
        start, end = _barred(search, i, form, other, j)
        depth = min(top, end) - max(level, start)
        if depth > board.gap:
            band[rows, 0], band[rows, 1] = _barred(search, i, form, axis, j)
            band[rows, 2], band[rows, 3] = depth, near[j, 4]
            rows += 1
    work = count
    for k in range(-3, 2 * rows):
        if k == -3:
            at = search.centres[axis, i] - length / 2 - board.pitch / 2
        elif k < 0:
            at = 0.0 if k == -2 else board.die[axis]
        else:
            at = band[k // 2, 1] if k % 2 else -_up(board, length - band[k // 2, 0])
        at = _on_die(board, axis, length, at)
        cost = base + pull * _distance(search, i, form, axis, at)
        if at < window[axis] or at + length > window[axis + 2]:
            continue
        for j in range(rows):
            if cost >= best[3]:
                break
            work += 1
            depth = min(at + length, band[j, 1]) - max(at, band[j, 0])
            if depth > board.gap:
                cost += band[j, 3] * math.sqrt(depth * band[j, 2])
        if cost < best[3]:
            best[axis], best[other], best[2], best[3] = at, level, form, cost
    search.counters[WORK] += work + 16 * rows
