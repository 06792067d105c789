"""Proposals that move an array or a group as one piece. They are few, so they are in Python."""

import math

import numpy as np

from floorplan_env import Design
from floorplan_env.kernels.records import Array
from floorplan_env.model import breaches
from floorplan_env.model.bounds import pitch_of
from floorplan_env.model.geometry import Flags, Floats, Ints
from floorplan_env.model.pieces import joined
from floorplan_env.model.relations import relations_of

# A uniform draw chooses the kind of move, so each of these is the running total of their shares.
SLIDE = 0.5
TRADE = 0.85  # with the macros ahead of it. The rest leap
SHORTEST_SLIDE = 0.01  # of the piece's length

_OUTLINE = ("left", "bottom", "right", "top")
_PADDED = ("west", "south", "east", "north")


class PieceMoves:
    """`pieces` lists the sets of macros that may move together."""

    def __init__(self, design: Design, moving: Flags, random: np.random.Generator) -> None:
        self._random = random
        self._macros = len(design.macros)
        self._die = np.array([design.die.width, design.die.height])
        self._pitch = pitch_of(design)
        self._gap = design.tolerance / 2
        rigid = relations_of(design, breaches.ARRAY, breaches.ABUTTING)
        groups = [*rigid, *relations_of(design, breaches.TOGETHER)]
        sets = [one.macros for one in rigid]
        sets += joined(sets) + joined(one.macros for one in groups)
        distinct = dict.fromkeys(tuple(sorted(own)) for own in sets)
        self.pieces = [np.array(own) for own in distinct if moving[list(own)].all()]

    def propose(self, bodies: Array, moving: Flags, allows_overlap: bool) -> Array | None:
        """Copies of the bodies that a move changes, or None. It tests only for overlaps."""
        random = self._random
        piece = self.pieces[random.integers(len(self.pieces))]
        padded = np.column_stack([bodies[side][: self._macros] for side in _PADDED])
        own = bodies[piece]
        low = np.array([own["left"].min(), own["bottom"].min()])
        high = np.array([own["right"].max(), own["top"].max()])
        shifts = np.zeros((self._macros, 2))
        kind = random.random()
        if kind > TRADE:
            shifts[piece] = self._rounded(random.uniform(-low, np.maximum(self._die - high, -low)))
        else:
            axis = int(random.integers(2))
            sign = 1 - 2 * int(random.integers(2))
            room = self._die[axis] - high[axis] if sign > 0 else low[axis]
            gaps = self._gaps_ahead(padded, piece, axis, sign)
            if kind > SLIDE:
                self._trade(padded, piece, gaps, shifts[:, axis], axis, sign)
            else:
                reach = (high - low)[axis] * SHORTEST_SLIDE ** random.random()
                free = math.inf if allows_overlap else gaps.min()
                shifts[piece, axis] = sign * self._rounded(np.array(min(reach, room, free)))

        moved = np.flatnonzero((abs(shifts) > self._gap).any(axis=1))
        if not len(moved) or not moving[moved].all():
            return None
        if not allows_overlap and self._overlaps(padded + np.tile(shifts, 2), moved):
            return None
        changed = bodies[moved]
        for k, side in enumerate(_OUTLINE + _PADDED):
            changed[side] += shifts[moved, k % 2]
        return changed

    def _rounded(self, lengths: Floats) -> Floats:
        """Down to the pitch."""
        return (
            np.floor((lengths + self._gap) / self._pitch) * self._pitch if self._pitch else lengths
        )

    def _gaps_ahead(self, padded: Floats, piece: Ints, axis: int, sign: int) -> Floats:
        """For each macro, how far the piece goes before it meets it. It is infinite for never."""
        own = padded[piece, None]
        across = 1 - axis
        shared = np.minimum(own[..., across + 2], padded[:, across + 2])
        shared -= np.maximum(own[..., across], padded[:, across])
        if sign > 0:
            gaps = padded[:, axis] - own[..., axis + 2]
        else:
            gaps = own[..., axis] - padded[:, axis + 2]
        ahead: Floats = np.where((shared > self._gap) & (gaps >= -self._gap), gaps, np.inf).min(0)
        ahead[piece] = np.inf
        return ahead

    def _trade(
        self, padded: Floats, piece: Ints, gaps: Floats, shifts: Floats, axis: int, sign: int
    ) -> None:
        """The piece goes past the nearest macro ahead, and all in its way go behind it."""
        nearest = gaps.argmin()
        if gaps[nearest] < np.inf:
            lengths = padded[:, axis + 2] - padded[:, axis]
            distance = gaps[nearest] + lengths[nearest]
            extent = padded[piece, axis + 2].max() - padded[piece, axis].min()
            shifts[piece] = sign * self._rounded(distance)
            shifts[gaps < distance - self._gap] = sign * self._rounded(-extent - gaps[nearest])

    def _overlaps(self, padded: Floats, moved: Ints) -> bool:
        own = padded[moved, None]
        depths = np.minimum(own[..., 2:], padded[:, 2:]) - np.maximum(own[..., :2], padded[:, :2])
        return int((depths.min(axis=2) > self._gap).sum()) > len(moved)
