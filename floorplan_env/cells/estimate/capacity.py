"""Rough legalisation: moving bodies until no part of the die holds more than it has room for."""

import numpy as np

from floorplan_env.model.geometry import Floats


def within_capacity(centres: Floats, areas: Floats, room: Floats, bin_size: Floats) -> Floats:
    """The centres, moved into bins that can hold them. `room` is each bin's free area.

    The map is halved again and again. Where a half is overfull, the bodies nearest the cut go to
    the other. Both sides of `room` are powers of two.
    """
    centres = centres.copy()
    region = np.zeros((len(centres), 2), np.int64)  # each body's column and row
    counts = np.ones(2, np.int64)
    finest = np.array(room.shape[::-1])
    while (counts < finest).any():
        sides = bin_size * finest / counts
        axis = int(np.argmax(sides * (counts < finest)))
        whole = region[:, 1] * counts[0] + region[:, 0]
        counts[axis] *= 2
        side = sides[axis] / 2
        halves = room.reshape(counts[1], -1, counts[0], finest[0] // counts[0]).sum(axis=(1, 3))
        region[:, axis] *= 2
        lower_room = halves[region[:, 1], region[:, 0]]
        upper_room = halves[region[:, 1] + axis, region[:, 0] + 1 - axis]

        total = np.bincount(whole, areas)[whole]
        is_below = centres[:, axis] < (region[:, axis] + 1) * side
        wanted = np.bincount(whole, areas * is_below)[whole]
        overfill = np.maximum(total / np.maximum(lower_room + upper_room, 1e-300), 1)
        lower = wanted.clip(total - overfill * upper_room, overfill * lower_room)
        order = np.lexsort((centres[:, axis], whole))
        before = np.empty(len(order))
        before[order] = np.cumsum(areas[order]) - areas[order] / 2
        totals = np.bincount(whole, areas)
        region[:, axis] += before - (np.cumsum(totals) - totals)[whole] > lower
        centres[:, axis] = centres[:, axis].clip(
            region[:, axis] * side, (region[:, axis] + 1) * side
        )
    return centres
