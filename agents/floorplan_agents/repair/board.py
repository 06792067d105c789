"""A placement as rectangles: those that may move, then those that they must keep off."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from floorplan_env import Design, Placement, Position
from floorplan_env.errors import InputError, suggestion
from floorplan_env.model.geometry import Floats, blockage_corners, geometry
from floorplan_env.model.parts import tuple_of


class Board(NamedTuple):
    low: Floats  # (2, rectangles): x, then y, of the lower-left corners
    size: Floats  # (2, rectangles), oriented
    movers: int  # this many rectangles, the first ones, may move
    die: Floats
    pitch: float  # 0 for none
    gap: float  # an overlap this thin is none

    def up(self, values: Floats) -> Floats:
        """The nearest positions on the pitch that are no lower."""
        if not self.pitch:
            return values
        return np.ceil((values - self.gap / 2) / self.pitch) * self.pitch

    def down(self, values: Floats) -> Floats:
        return 0.0 - self.up(-values)

    def nearest(self, values: Floats) -> Floats:
        return np.round(values / self.pitch) * self.pitch if self.pitch else values

    def copied(self) -> "Board":
        return self._replace(low=self.low.copy(), size=self.size.copy())


def chosen_names(placement: Placement, movable: Iterable[str] | None) -> set[str]:
    """The macros and clusters that the caller lets move."""
    design = tuple_of(Placement, "placement", [placement])[0].design
    known = [macro.name for macro in design.macros] + [cluster.name for cluster in design.clusters]
    if movable is None:
        return set(known)
    names = set(tuple_of(str, "movable", movable))
    if unknown := names.difference(known):
        name = min(unknown)
        raise InputError(
            f"movable: the design has no macro or cluster {name!r}{suggestion(name, known)}; "
            "correct the name or leave it out"
        )
    return names


def board_of(placement: Placement, movers: list[int], gap: float) -> Board:
    """The placed macros of these indices as movers, among all other macros and the blockages."""
    design, nodes = placement.design, geometry(placement)
    die = np.array([design.die.width, design.die.height])
    others = np.setdiff1d(np.flatnonzero(nodes.placed[: len(design.macros)]), movers)
    blocked_low, blocked_high = blockage_corners(design)
    starts = np.vstack([nodes.low[others], blocked_low]).clip(0, die)
    sizes = np.vstack([nodes.high[others], blocked_high]).clip(0, die) - starts
    on_die = (sizes > gap).all(axis=1)
    low = np.vstack([nodes.low[movers], starts[on_die]])
    size = np.vstack([(nodes.high - nodes.low)[movers], sizes[on_die]])
    return Board(low.T.copy(), size.T.copy(), len(movers), die, pitch_of(design), gap)


def pitch_of(design: Design) -> float:
    """The pitch, or 0 if every position is within the tolerance of it."""
    return design.pitch if design.pitch and design.pitch > design.tolerance else 0.0


def moved(at: Position, corner: Floats, gap: float) -> Position:
    """The position at a new corner. A coordinate within `gap` keeps its exact value."""
    x, y = np.where(abs(corner - (at.x, at.y)) <= gap, (at.x, at.y), corner)
    return Position(x, y, at.orientation, at.width, at.height)


def updated(placement: Placement, macros: Mapping[str, Position]) -> Placement:
    return Placement(placement.design, {**placement.macros, **macros}, placement.clusters)
