"""Spreading a heap of macros over as much of the die as it needs."""

import numpy as np

from floorplan_agents.repair.board import Board
from floorplan_env.model.geometry import Floats

DENSITY = 0.8


def spread(board: Board, centres: Floats) -> Floats:
    """Centres in the same order that leave no region much fuller than `DENSITY`, or the die.

    Each cut halves a region's macros by area, and lies between the halves if both have room.
    """
    areas = board.size.prod(axis=0)
    obstacles = slice(board.movers, None)
    starts, ends = board.low[:, obstacles], (board.low + board.size)[:, obstacles]
    centres = centres.copy()
    regions = [(np.arange(board.movers), np.zeros(2), board.die)]
    while regions:
        members, low, high = regions.pop()
        if len(members) == 1:
            half = np.minimum(board.size[:, members[0]], high - low) / 2
            centres[:, members[0]] = centres[:, members[0]].clip(low + half, high - half)
            continue
        axis = int(np.argmax(high - low))
        members = members[np.argsort(centres[axis, members], kind="stable")]
        filled = np.cumsum(areas[members])
        split = 1 + int(np.argmin(abs(filled[:-1] - filled[-1] / 2)))

        marks, room = _room(starts, ends, low, high, axis)
        share = min(1 / DENSITY, room[-1] / filled[-1])
        needs = filled[split - 1] * share, room[-1] - (filled[-1] - filled[split - 1]) * share
        cut = np.clip(
            centres[axis, members[split - 1 : split + 1]].mean(), *np.interp(needs, room, marks)
        )
        middle_high, middle_low = high.copy(), low.copy()
        middle_high[axis] = middle_low[axis] = cut
        regions += [(members[:split], low, middle_high), (members[split:], middle_low, high)]
    return centres


def _room(
    starts: Floats, ends: Floats, low: Floats, high: Floats, axis: int
) -> tuple[Floats, Floats]:
    """Marks along a region's axis, and the area clear of obstacles up to each."""
    if not starts.size:
        return np.array([low[axis], high[axis]]), np.array([0.0, (high - low).prod()])
    marks = np.linspace(low[axis], high[axis], 17)
    starts, ends = (part.clip(low[:, None], high[:, None]) for part in (starts, ends))
    taken = (marks[:, None].clip(starts[axis], ends[axis]) - starts[axis]) @ (ends - starts)[
        1 - axis
    ]
    strip = (high - low).prod() / 16
    return marks, np.append(0.0, np.cumsum((strip - np.diff(taken)).clip(strip / 1000)))
