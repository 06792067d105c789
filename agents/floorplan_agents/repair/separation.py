"""Parting the rectangles of a board, then bringing them back towards their targets."""

from contextlib import suppress

import numpy as np

from floorplan_agents.deadline import Deadline, OutOfTimeError
from floorplan_agents.repair.board import Board
from floorplan_agents.repair.graph import slide
from floorplan_agents.repair.search import OVERLAPS, WORK, Search, sweep
from floorplan_agents.repair.skyline import Movers, pack_skyline
from floorplan_env.model.geometry import Floats, Ints

CLASS_RATIO = 16  # of the areas within a class
SWEEP_OVERHEAD = 20_000  # the time of a sweep's Python, in rectangles examined
RETURN_ROUNDS = 4
UNCOUNTED = 2**62  # the overlaps of a board on which no sweep has ended
OVERLAPS_EACH = 3  # about, of a macro for which skyline packing finds no room
SEARCH_SHARE = 0.7  # of the time, after which skyline packing takes over


def separate(
    board: Board, search: Search, effort: float, spread: Floats | None, deadline: Deadline
) -> None:
    """Remove every overlap, or leave few once `effort` rectangles were examined or time is up.

    A heap starts from the `spread` centres.
    """
    start = search if spread is None else search._replace(centres=spread)
    searching = deadline.part(SEARCH_SHARE)
    squeezed = spread is None and _squeeze(board, search, searching)
    if (
        squeezed
        or _enter_by_size(board, start, effort, searching)
        or _pack(board, start, effort, deadline)
    ):
        with suppress(OutOfTimeError):
            for _ in range(RETURN_ROUNDS):
                sweep(board, search, np.arange(board.movers), 0.0, 24, deadline)
                for axis in (0, 1):
                    deadline.check()
                    slide(board, axis, search.centres)


def _squeeze(board: Board, search: Search, deadline: Deadline) -> bool:
    """Part every pair by sliding alone, if the constraint graphs fit the die."""
    search.counters[WORK] += 10 * SWEEP_OVERHEAD + board.low.shape[1] ** 2
    for axis in (0, 1):
        trial = board.copied()
        if deadline.passed or not slide(trial, axis, search.centres, shallow_only=True):
            continue
        if slide(trial, 1 - axis, search.centres):
            board.take(trial)
            return True
    return False


def _enter_by_size(board: Board, search: Search, effort: float, deadline: Deadline) -> bool:
    """Add the movers one size class at a time, each once the larger ones overlap no more."""
    *larger, smallest = _size_classes(board)
    board.low[:, : board.movers] = np.inf
    for entering in larger:
        limit = (search.counters[WORK] + effort) / 2
        _settle(board, search, entering, limit, deadline.part(0.5), squeezing=False)
    waiting = np.flatnonzero(np.isinf(board.low[0, : board.movers]))
    entering = np.append(np.setdiff1d(waiting, smallest), smallest)
    return _settle(board, search, entering, effort, deadline, squeezing=True)


def _pack(board: Board, search: Search, effort: float, deadline: Deadline) -> bool:
    """Pack on a skyline. If that is not legal, the board goes on from the better of the two."""
    first = np.append(0, np.cumsum(search.forms))
    outlines = search.outlines[np.arange(search.outlines.shape[1]) < search.forms[:, None]]
    movers = Movers(search.centres, outlines, first, first[:-1].copy())
    packed = board.copied()
    stranded = pack_skyline(packed, movers, deadline)
    if OVERLAPS_EACH * len(stranded) < search.counters[OVERLAPS]:
        board.take(packed)
        search.form[:] = movers.row - first[:-1]
        search.overlapping[:] = False
        return not len(stranded) or _settle(
            board, search, stranded, effort, deadline, squeezing=False
        )
    if search.counters[WORK] >= effort:
        return False
    return _settle(board, search, np.arange(board.movers), effort, deadline, squeezing=True)


def _size_classes(board: Board) -> list[Ints]:
    """The movers, largest first, in groups of like area."""
    areas = board.size[:, : board.movers].prod(axis=0)
    order = np.argsort(-areas, kind="stable")
    ranks = np.log(areas.max() / areas[order]) // np.log(CLASS_RATIO)
    return np.split(order, np.flatnonzero(np.diff(ranks)) + 1)


def _settle(
    board: Board, search: Search, order: Ints, limit: float, deadline: Deadline, *, squeezing: bool
) -> bool:
    """Sweep, with ever less regard for distance, until nothing overlaps or work passes `limit`.

    If it fails, the board is the one with the fewest overlaps, and the counters hold their number.
    """
    random = np.random.default_rng(0)
    fewest, best, form, done = UNCOUNTED, board, search.form, 0
    with suppress(OutOfTimeError):
        while done == 0 or search.counters[WORK] < limit:
            sweep(board, search, order, max(1e-4, 0.5 * 0.99**done), 10, deadline)
            search.counters[WORK] += SWEEP_OVERHEAD
            if not (overlaps := search.counters[OVERLAPS]):
                return True
            if overlaps < fewest:
                fewest, best, form = overlaps, board.copied(), search.form.copy()
            promising = squeezing and done % 4 == 0 and overlaps < 1.2 * fewest
            if promising and _squeeze(board, search, deadline):
                return True
            order, done = random.permutation(np.flatnonzero(search.overlapping)), done + 1
    board.take(best)
    search.form[:] = form
    search.counters[OVERLAPS] = fewest
    search.overlapping[:] = np.isfinite(board.low[0, : board.movers])
    return False
