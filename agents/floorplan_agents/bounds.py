"""What halos and fences ask of one macro."""

import numpy as np
from numpy.typing import NDArray

from floorplan_env import Design, Macro
from floorplan_env.model.fences import Corners, keep_outs
from floorplan_env.model.geometry import Floats
from floorplan_env.model.orientation import CODES, X_SIGNS, Y_SIGNS, oriented
from floorplan_env.model.parts import Halo

Size = tuple[float, float]


def turned_halo(macro: Macro, orientation: str) -> Halo:
    """Left, bottom, right and top."""
    left, bottom = oriented(*macro.halo[:2], orientation)
    right, top = oriented(*macro.halo[2:], orientation)
    if X_SIGNS[CODES[orientation]] < 0:
        left, right = right, left
    if Y_SIGNS[CODES[orientation]] < 0:
        bottom, top = top, bottom
    return left, bottom, right, top


def padded_area(macro: Macro) -> float:
    left, bottom, right, top = macro.halo
    across, up = left + right, bottom + top
    return macro.area + across * macro.height + up * macro.width + across * up


def pitch_of(design: Design) -> float:
    """The pitch, or 0 if every position is within the tolerance of it."""
    return design.pitch if design.pitch and design.pitch > design.tolerance else 0.0


def up_to_pitch(values: Floats, pitch: float, gap: float) -> Floats:
    """The nearest positions on the pitch, if there is one, that are no lower."""
    return np.ceil((values - gap / 2) / pitch) * pitch if pitch else values


class Fences:
    """Where outlines may stand as far as the die, the pitch and the fences go."""

    def __init__(self, design: Design) -> None:
        self.keep_outs: dict[str | None, Corners] = {
            fence: (low[solid], high[solid])
            for fence, (low, high) in keep_outs(design).items()
            if (solid := (high - low > design.tolerance).all(axis=1)).any()
        }
        self._die = np.array([design.die.width, design.die.height])
        self._pitch, self._gap = pitch_of(design), design.tolerance / 2
        self._ranges: dict[tuple[str | None, Size], Corners | None] = {}

    def admits(self, fence: str | None, size: Size) -> bool:
        return fence not in self.keep_outs or self.range(fence, size) is not None

    def range(self, fence: str | None, size: Size) -> Corners | None:
        """The least and greatest x and y of a lower-left corner, or None if it fits nowhere."""
        if (fence, size) not in self._ranges:
            xs, ys, free = self._spots(fence, size, np.zeros(2))
            xs, ys = xs[free.any(axis=1)], ys[free.any(axis=0)]
            found = (np.array([xs[0], ys[0]]), np.array([xs[-1], ys[-1]])) if len(xs) else None
            self._ranges[fence, size] = found
        return self._ranges[fence, size]

    def nearest(self, fence: str | None, size: Size, corner: Floats) -> Floats:
        """The allowed corner that is nearest to one on the die. If there is none, that one."""
        if fence not in self.keep_outs:
            return corner
        low, high = self.keep_outs[fence]
        if not ((corner + size > low + self._gap) & (corner < high - self._gap)).all(axis=1).any():
            return corner
        xs, ys, free = self._spots(fence, size, corner)
        if not free.any():
            return corner
        away = np.where(free, abs(xs - corner[0])[:, None] + abs(ys - corner[1]), np.inf)
        column, row = np.unravel_index(away.argmin(), away.shape)
        return np.array([xs[column], ys[row]])

    def _spots(
        self, fence: str | None, size: Size, wanted: Floats
    ) -> tuple[Floats, Floats, NDArray[np.bool_]]:
        """The lines where an outline touches something or is `wanted`, and the free crossings."""
        low, high = self.keep_outs[fence]
        before, after, last = -self._up(size - low), self._up(high), -self._up(size - self._die)
        lines, spans = [], []
        for axis, marks in enumerate(np.vstack([before, after, last, self._up(wanted), [0, 0]]).T):
            line = np.unique(marks[(marks >= 0) & (marks <= last[axis] + self._gap)]) + 0.0
            starts = np.searchsorted(line, before[:, axis] + self._gap, side="right")
            stops = np.maximum(starts, np.searchsorted(line, after[:, axis] - self._gap))
            lines.append(line)
            spans.append(((starts, 1), (stops, -1)))
        changes = np.zeros((len(lines[0]) + 1, len(lines[1]) + 1), np.int64)
        for columns, across in spans[0]:
            for rows, up in spans[1]:
                np.add.at(changes, (columns, rows), across * up)
        return lines[0], lines[1], changes.cumsum(axis=0).cumsum(axis=1)[:-1, :-1] == 0

    def _up(self, values: Floats) -> Floats:
        return up_to_pitch(values, self._pitch, self._gap)
