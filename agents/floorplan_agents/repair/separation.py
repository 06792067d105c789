"""Parting the rectangles of a board, then bringing them back towards their targets."""

from contextlib import suppress

import numpy as np

from floorplan_agents.deadline import Deadline, OutOfTimeError
from floorplan_agents.repair.board import Board, Movers
from floorplan_agents.repair.graph import slide
from floorplan_agents.repair.search import Search, search_of, sweep
from floorplan_agents.repair.skyline import pack_skyline
from floorplan_agents.repair.ties import Ties, are_kept
from floorplan_env.model.geometry import Floats, Ints

CLASS_RATIO = 16  # of the areas within a class
SWEEP_OVERHEAD = 20_000  # the time of a sweep's Python, in rectangles examined
SQUEEZE_OVERHEAD = 10 * SWEEP_OVERHEAD
UNCOUNTED = 2**62  # the overlaps of a board on which no sweep has ended
OVERLAPS_EACH = 3  # about, of a macro for which skyline packing finds no room
SEARCH_SHARE = 0.7  # of the time, after which skyline packing takes over

# The cost of a unit of distance falls with each sweep that leaves overlaps.
FIRST_PULL = 0.5
PULL_KEPT = 0.99
LEAST_PULL = 1e-4
TRIES = 10  # lines that each visit of such a sweep searches
# Sliding is tried after every so many sweeps, if the overlaps are within a factor of the fewest.
SQUEEZE_EVERY = 4
PROMISING = 1.2

# Once the board is legal, the movers go back towards their targets.
RETURN_ROUNDS = 4
RETURN_TRIES = 24


def separate(
    board: Board,
    movers: Movers,
    ties: Ties,
    effort: float,
    spread: Floats | None,
    deadline: Deadline,
) -> None:
    """Remove every overlap, or leave few once `effort` rectangles were examined or time is up.

    A heap starts from the `spread` centres.
    """
    search = search_of(board, movers, ties)
    start = search if spread is None else search._replace(movers=movers._replace(centres=spread))
    may_pack = not len(ties.table)  # as a skyline knows no relations
    searching = deadline.part(SEARCH_SHARE) if may_pack else deadline
    squeezed = spread is None and _squeeze(board, search, searching)
    if (
        squeezed
        or _enter_by_size(board, start, effort, searching)
        or (may_pack and _pack(board, start, effort, deadline))
    ):
        with suppress(OutOfTimeError):
            for _ in range(RETURN_ROUNDS):
                sweep(board, search, np.arange(board.movers), 0.0, RETURN_TRIES, deadline)
                for axis in (0, 1):
                    deadline.check()
                    trial = board.copied()
                    slide(trial, axis, movers.centres, ties.pinned)
                    if are_kept(ties, trial, movers.taken):
                        board.take(trial)
    low = board.low[:, : board.movers]
    np.copyto(low, movers.centres - board.size[:, : board.movers] / 2, where=np.isinf(low))


def _squeeze(board: Board, search: Search, deadline: Deadline) -> bool:
    """Part every pair by sliding alone, if the constraint graphs fit the die."""
    search.status[0].work += SQUEEZE_OVERHEAD + board.low.shape[1] ** 2
    centres = search.movers.centres
    pinned = search.ties.pinned
    for axis in (0, 1):
        trial = board.copied()
        if deadline.passed or not slide(trial, axis, centres, pinned, shallow_only=True):
            continue
        is_parted = slide(trial, 1 - axis, centres, pinned)
        if is_parted and are_kept(search.ties, trial, search.movers.taken):
            board.take(trial)
            return True
    return False


def _enter_by_size(board: Board, search: Search, effort: float, deadline: Deadline) -> bool:
    """Add the movers one size class at a time, each once the larger ones overlap no more."""
    *larger, smallest = _size_classes(board, search.ties)
    board.low[:, : board.movers] = np.inf
    for entering in larger:
        limit = (search.status[0].work + effort) / 2
        _settle(board, search, entering, limit, deadline.part(0.5), squeezing=False)
    waiting = np.flatnonzero(np.isinf(board.low[0, : board.movers]))
    entering = np.append(np.setdiff1d(waiting, smallest), smallest)
    return _settle(board, search, entering, effort, deadline, squeezing=True)


def _pack(board: Board, search: Search, effort: float, deadline: Deadline) -> bool:
    """Pack on a skyline. If that is not legal, the board goes on from the better of the two."""
    movers = search.movers._replace(taken=search.movers.first[:-1].copy())
    packed = board.copied()
    stranded = pack_skyline(packed, movers, deadline)
    if OVERLAPS_EACH * len(stranded) < search.status[0].overlaps:
        board.take(packed)
        search.movers.taken[:] = movers.taken
        search.overlapping[:] = False
        if not len(stranded):
            return True
        return _settle(board, search, stranded, effort, deadline, squeezing=False)
    if search.status[0].work >= effort:
        return False
    return _settle(board, search, np.arange(board.movers), effort, deadline, squeezing=True)


def _size_classes(board: Board, ties: Ties) -> list[Ints]:
    """The movers, largest first, in groups of like area."""
    areas = (board.size[:, : board.movers] + ties.beyond).prod(axis=0)
    order = np.argsort(-areas, kind="stable")
    ranks = np.log(areas.max() / areas[order]) // np.log(CLASS_RATIO)
    return np.split(order, np.flatnonzero(np.diff(ranks)) + 1)


def _settle(
    board: Board, search: Search, order: Ints, limit: float, deadline: Deadline, *, squeezing: bool
) -> bool:
    """Sweep, with ever less regard for distance, until nothing overlaps or work passes `limit`.

    If it fails, the board is the one with the fewest overlaps, and the status holds their number.
    """
    random = np.random.default_rng(0)
    fewest = UNCOUNTED
    best = board
    best_forms = search.movers.taken
    sweeps = 0
    with suppress(OutOfTimeError):
        while sweeps == 0 or search.status[0].work < limit:
            pull = max(LEAST_PULL, FIRST_PULL * PULL_KEPT**sweeps)
            sweep(board, search, order, pull, TRIES, deadline)
            search.status[0].work += SWEEP_OVERHEAD
            if not (overlaps := search.status[0].overlaps):
                return True
            if overlaps < fewest:
                fewest = overlaps
                best = board.copied()
                best_forms = search.movers.taken.copy()
            promising = squeezing and sweeps % SQUEEZE_EVERY == 0 and overlaps < PROMISING * fewest
            if promising and _squeeze(board, search, deadline):
                return True
            order = random.permutation(np.flatnonzero(search.overlapping))
            sweeps += 1
    board.take(best)
    search.movers.taken[:] = best_forms
    search.status[0].overlaps = fewest
    search.overlapping[:] = np.isfinite(board.low[0, : board.movers])
    return False
