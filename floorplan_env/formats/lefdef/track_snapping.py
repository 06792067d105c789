"""Moving macros until their pins lie on tracks, with no new overlap.

Each axis is solved on its own. Macros that face each other keep their order, so one that abuts
others pushes them along. Lengths are steps of the design's pitch.
"""

from typing import NamedTuple

import numpy as np

from floorplan_env.formats.lefdef.alignment import Alignment, Alignments
from floorplan_env.model.arrays import arrays_of
from floorplan_env.model.design import Design
from floorplan_env.model.fences import Corners
from floorplan_env.model.geometry import Flags, Floats, Geometry, Ints, halo_corners
from floorplan_env.model.orientation import ORIENTATIONS


class _Target(NamedTuple):
    """The shifts that put as many of a macro's pins on tracks as any nearby does."""

    alignment: Alignment
    position: int
    wanted: int

    def nearest(self, goal: int, least: int, most: int) -> int | None:
        """The one from `least` to `most` that is nearest to `goal`, if within a period of it."""
        if not self.wanted:
            return goal
        positions, aligned, _, period = self.alignment
        window = max(least, goal - period), min(most, goal + period) + 1
        start, stop = positions.searchsorted(np.add(window, self.position))
        shifts = positions[start:stop][aligned[start:stop] >= self.wanted] - self.position
        return int(shifts[abs(shifts - goal).argmin()]) if len(shifts) else None


class _ShiftRange(NamedTuple):
    """How far a macro can shift before it meets something."""

    least: int  # these two are set by all that stands still
    most: int
    ahead: Ints  # the movers that it faces on its higher side
    gaps: Ints  # the distance to each of those


def shifts_onto_tracks(
    design: Design, nodes: Geometry, movable: Flags, alignments: Alignments
) -> Floats:
    """(macros, 2), in microns. The `movable` macros must stand on the pitch."""
    assert design.pitch is not None
    count = len(design.macros)
    low, high = nodes.low[:count].copy(), nodes.high[:count].copy()
    shifts = np.zeros((count, 2))
    for axis in (0, 1):
        targets = {}
        for i in np.flatnonzero(movable).tolist():
            orientation = ORIENTATIONS[nodes.orientation[i]]
            alignment = alignments.of(design.macros[i].name, orientation, axis)
            position = round(low[i, axis] / design.pitch)
            targets[i] = _Target(alignment, position, alignment.most_near(position))
        if all(target.nearest(0, 0, 0) == 0 for target in targets.values()):
            continue
        ranges = _shift_ranges(design, nodes._replace(low=low, high=high), movable, axis)
        shifts[:, axis] = _solve_shifts(ranges, targets, count) * design.pitch
        low[:, axis] += shifts[:, axis]
        high[:, axis] += shifts[:, axis]
    return shifts


def _shift_ranges(
    design: Design, nodes: Geometry, movable: Flags, axis: int
) -> dict[int, _ShiftRange]:
    """In the macros' order along the axis. One that overlaps something has none."""
    assert design.pitch is not None
    pitch = design.pitch
    tolerance = design.tolerance
    length = (design.die.width, design.die.height)[axis]
    outer = halo_corners(design, nodes)
    arrays = arrays_of(design)

    def steps(distances: Floats) -> Ints:
        return np.floor((distances + tolerance / 2) / pitch).clip(0).astype(np.int64)

    ranges = {}
    for i in sorted(np.flatnonzero(movable).tolist(), key=lambda i: outer[0][i, axis]):
        low, high = nodes.low[i], nodes.high[i]
        others, behind, ahead = _facing(outer[0][i], outer[1][i], outer, axis, tolerance)
        still = ~movable[others]
        pushed = ~still & (ahead >= -tolerance)
        overlaps = (np.maximum(behind, ahead)[others != i] < -tolerance).any()
        down = [low[axis], *behind[still & (behind >= -tolerance)]]
        up = [length - high[axis], *ahead[still & (ahead >= -tolerance)]]
        for walls in (
            arrays.blockages,
            arrays.walls_of(design.macros[i].name, ORIENTATIONS[nodes.orientation[i]]),
        ):
            _, below, above = _facing(low, high, walls, axis, tolerance)
            overlaps |= (np.maximum(below, above) < -tolerance).any()
            down.append(below[below >= -tolerance].min(initial=length))
            up.append(above[above >= -tolerance].min(initial=length))
        room = np.array([min(down), min(up)])
        least, most = (0, 0) if overlaps or room.min() < -tolerance else steps(room).tolist()
        ranges[i] = _ShiftRange(-least, most, others[pushed], steps(ahead[pushed]))
    return ranges


def _facing(
    low: Floats, high: Floats, boxes: Corners, axis: int, tolerance: float
) -> tuple[Ints, Floats, Floats]:
    """The boxes in line with one along the axis, and how far each lies behind it and ahead."""
    lows, highs = boxes
    across = 1 - axis
    shared = np.minimum(highs[:, across], high[across]) - np.maximum(lows[:, across], low[across])
    found = np.flatnonzero(shared > tolerance)
    return found, low[axis] - highs[found, axis], lows[found, axis] - high[axis]


def _solve_shifts(ranges: dict[int, _ShiftRange], targets: dict[int, _Target], count: int) -> Ints:
    """Each macro's shift. One that has no target within its range only makes way for others."""
    least = np.zeros(count, np.int64)
    least[list(ranges)] = [shift_range.least for shift_range in ranges.values()]

    # With every macro pushed as low as it goes.
    lowest = least.copy()
    for i, (_, _, ahead, gaps) in ranges.items():
        lowest[ahead] = np.maximum(lowest[ahead], lowest[i] - gaps)

    # The highest shift that leaves a target to each macro ahead.
    highest = np.zeros(count, np.int64)
    for i, (_, most, ahead, gaps) in reversed(ranges.items()):
        limit = int((highest[ahead] + gaps).min(initial=most))
        on_track = targets[i].nearest(limit, lowest[i], limit)
        highest[i] = limit if on_track is None else on_track

    shifts = np.zeros(count, np.int64)
    for i, (_, _, ahead, gaps) in ranges.items():
        goal = min(max(0, int(least[i])), int(highest[i]))
        on_track = targets[i].nearest(goal, least[i], highest[i])
        shifts[i] = goal if on_track is None else on_track
        least[ahead] = np.maximum(least[ahead], shifts[i] - gaps)
    return shifts
