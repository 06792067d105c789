"""Parting the rectangles of a board, then bringing them back towards their targets."""

import numpy as np

from floorplan_agents.repair.board import Board, Ints
from floorplan_agents.repair.graph import slide
from floorplan_agents.repair.search import OVERLAPS, WORK, Search, sweep
from floorplan_env.model.geometry import Floats

CLASS_RATIO = 16  # of the areas within a class
SWEEP_OVERHEAD = 20_000  # the time of a sweep's Python, in rectangles examined
RETURN_ROUNDS = 4


def separate(board: Board, search: Search, effort: float, spread: Floats | None) -> None:
    """Remove every overlap, or leave the fewest seen once `effort` rectangles were examined.

    A heap starts from the `spread` centres.
    """
    start = search if spread is None else search._replace(centres=spread)
    if (spread is None and _squeeze(board, search)) or _hop(board, start, effort):
        for _ in range(RETURN_ROUNDS):
            sweep(board, search, np.arange(board.movers), 0.0, 24)
            for axis in (0, 1):
                slide(board, axis, search.centres)


def _squeeze(board: Board, search: Search) -> bool:
    """Part every pair by sliding alone, if the constraint graphs fit the die."""
    search.counters[WORK] += 10 * SWEEP_OVERHEAD + board.low.shape[1] ** 2
    for axis in (0, 1):
        trial = board.copied()
        if slide(trial, axis, search.centres, shallow_only=True) and slide(
            trial, 1 - axis, search.centres
        ):
            board.low[:] = trial.low
            return True
    return False


def _hop(board: Board, search: Search, effort: float) -> bool:
    """Let each class enter once the larger ones are clear of each other."""
    *larger, smallest = _classes(board)
    board.low[:, : board.movers] = np.inf
    for entering in larger:
        _settle(board, search, entering, (search.counters[WORK] + effort) / 2, squeezing=False)
    return _settle(board, search, smallest, effort, squeezing=True)


def _classes(board: Board) -> list[Ints]:
    """The movers, largest first, in groups of like area."""
    areas = board.size[:, : board.movers].prod(axis=0)
    order = np.argsort(-areas, kind="stable")
    ranks = np.log(areas.max() / areas[order]) // np.log(CLASS_RATIO)
    return np.split(order, np.flatnonzero(np.diff(ranks)) + 1)


def _settle(board: Board, search: Search, order: Ints, limit: float, *, squeezing: bool) -> bool:
    """Sweep, with ever less regard for distance, until nothing overlaps or work passes `limit`."""
    random = np.random.default_rng(0)
    fewest, best, form, done = np.inf, board, search.form, 0
    while done == 0 or search.counters[WORK] < limit:
        sweep(board, search, order, max(1e-4, 0.5 * 0.99**done), 10)
        search.counters[WORK] += SWEEP_OVERHEAD
        if not (overlaps := search.counters[OVERLAPS]):
            return True
        if overlaps < fewest:
            fewest, best, form = overlaps, board.copied(), search.form.copy()
        if squeezing and done % 4 == 0 and overlaps < 1.2 * fewest and _squeeze(board, search):
            return True
        order, done = random.permutation(np.flatnonzero(search.troubled)), done + 1
    board.low[:], board.size[:], search.form[:] = best.low, best.size, form
    board.halo[:] = best.halo
    search.troubled[:] = np.isfinite(board.low[0, : board.movers])
    return False
