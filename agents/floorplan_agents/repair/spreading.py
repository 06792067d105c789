"""Spreading a heap of macros over as much of the die as it needs."""

from collections import deque

import numpy as np

from floorplan_agents.deadline import Deadline
from floorplan_agents.repair.board import NO_ZONE, Board
from floorplan_env.model.geometry import Floats, Ints

DENSITY = 0.8
STRIPS = 16  # in which the free area of a region is measured


def spread(board: Board, centres: Floats, deadline: Deadline) -> Floats:
    """Centres in the same order that leave no region much fuller than `DENSITY`, or the die.

    The zone with the least room goes first, and its macros are in the way of the next. Regions are
    cut level by level, so at the deadline the heap is spread evenly, though coarsely.
    """
    centres = centres.copy()
    size = board.size + board.halo[:2] + board.halo[2:]
    starts = board.low.copy()
    moves = np.arange(size.shape[1]) < board.movers
    placed = ~moves & (board.zone == NO_ZONE)
    keep_outs = {zone: ~moves & (board.zone == zone) for zone in np.unique(board.zone[moves])}
    barred = {zone: size[:, own & ~placed].prod(axis=0).sum() for zone, own in keep_outs.items()}
    for zone in sorted(barred, key=lambda zone: -barred[zone]):
        members = np.flatnonzero(moves & (board.zone == zone))
        obstacles = placed | keep_outs[zone]
        corners = starts[:, obstacles], (starts + size)[:, obstacles]
        _bisect(centres, size, members, corners, board.die, deadline)
        starts[:, members] = centres[:, members] - size[:, members] / 2
        placed[members] = True
    return centres


def _bisect(
    centres: Floats,
    size: Floats,
    members: Ints,
    obstacles: tuple[Floats, Floats],
    die: Floats,
    deadline: Deadline,
) -> None:
    """Each cut halves a region's macros by area, and lies between the halves if both have room."""
    areas = size.prod(axis=0)
    regions = deque([(members, np.zeros(2), die)])
    while regions:
        members, low, high = regions.popleft()
        if len(members) == 1 or deadline.passed:
            half = np.minimum(size[:, members], (high - low)[:, None]) / 2
            centres[:, members] = centres[:, members].clip(
                low[:, None] + half, high[:, None] - half
            )
            continue
        axis = int(np.argmax(high - low))
        members = members[np.argsort(centres[axis, members], kind="stable")]
        filled = np.cumsum(areas[members])
        split = 1 + int(np.argmin(abs(filled[:-1] - filled[-1] / 2)))

        marks, room = _room(*obstacles, low, high, axis)
        share = min(1 / DENSITY, room[-1] / filled[-1])
        needs = filled[split - 1] * share, room[-1] - (filled[-1] - filled[split - 1]) * share
        cut = np.clip(
            centres[axis, members[split - 1 : split + 1]].mean(), *np.interp(needs, room, marks)
        )
        middle_high, middle_low = high.copy(), low.copy()
        middle_high[axis] = middle_low[axis] = cut
        regions += [(members[:split], low, middle_high), (members[split:], middle_low, high)]


def _room(
    starts: Floats, ends: Floats, low: Floats, high: Floats, axis: int
) -> tuple[Floats, Floats]:
    """Marks along a region's axis, and the area clear of obstacles up to each."""
    if not starts.size:
        return np.array([low[axis], high[axis]]), np.array([0.0, (high - low).prod()])
    marks = np.linspace(low[axis], high[axis], STRIPS + 1)
    starts, ends = (part.clip(low[:, None], high[:, None]) for part in (starts, ends))
    along = marks[:, None].clip(starts[axis], ends[axis]) - starts[axis]
    taken = along @ (ends - starts)[1 - axis]
    strip = (high - low).prod() / STRIPS
    return marks, np.append(0.0, np.cumsum((strip - np.diff(taken)).clip(strip / 1000)))
