"""A placement as rectangles: those that may move, then those that they must keep off.

Of those, the macros come first, grown by their halos. The rest are *walls*, which a mover's halo
may hang over: blockages, and the keep-outs that bind only the movers of one zone.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from floorplan_agents.bounds import FreeSpace, pitch_of, up_to_pitch
from floorplan_env import Placement, Position
from floorplan_env.errors import InputError, suggestion
from floorplan_env.kernels.jit import compile_cached
from floorplan_env.model.checks import check_type, tuple_of
from floorplan_env.model.geometry import (
    Floats,
    Ints,
    blockage_corners,
    geometry,
    halo_corners,
    halo_margins,
)

NO_ZONE = -1  # of a mover that no keep-out binds, and of a rectangle that binds every mover


class Board(NamedTuple):
    low: Floats  # (2, rectangles): x, then y, of the lower-left corners
    size: Floats  # (2, rectangles), oriented
    movers: int  # this many rectangles, the first ones, may move
    die: Floats
    pitch: float  # 0 for none
    gap: float  # an overlap this thin is none
    macros: int  # this many rectangles are not walls
    halo: Floats  # (4, rectangles): left, bottom, right and top, as oriented; 0 but for movers
    zone: Ints  # a keep-out binds the movers of the same number
    bounded: bool  # whether any mover has a halo or a keep-out

    def up(self, values: Floats) -> Floats:
        return up_to_pitch(values, self.pitch, self.gap)

    def down(self, values: Floats) -> Floats:
        return 0.0 - self.up(-values)

    def nearest(self, values: Floats) -> Floats:
        return np.round(values / self.pitch) * self.pitch if self.pitch else values

    def copied(self) -> "Board":
        return self._replace(low=self.low.copy(), size=self.size.copy(), halo=self.halo.copy())

    def take(self, other: "Board") -> None:
        """Stand as a copy of this board does."""
        self.low[:] = other.low
        self.size[:] = other.size
        self.halo[:] = other.halo


_compiled: dict[Callable[..., None], Callable[..., None]] = {}


def run_kernel(function: Callable[..., None], *arguments: Any, allocates: bool = False) -> None:
    """Call a function compiled. Its first call fixes the types of its arguments."""
    if function not in _compiled:
        options = {"error_model": "numpy", "_nrt": allocates}
        _compiled[function] = compile_cached(function, arguments, **options)
    _compiled[function](*arguments)


def chosen_names(placement: Placement, movable: Iterable[str] | None) -> set[str]:
    """The macros and clusters that the caller lets move."""
    check_type(Placement, "placement", placement)
    design = placement.design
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


def board_of(placement: Placement, movers: list[int], gap: float, space: FreeSpace) -> Board:
    """The placed macros of these indices as movers, among all other macros and the walls."""
    design, nodes = placement.design, geometry(placement)
    die = np.array([design.die.width, design.die.height])
    others = np.setdiff1d(np.flatnonzero(nodes.placed[: len(design.macros)]), movers)
    halos = np.hstack(halo_margins(design, nodes.orientation))[movers]
    reach = halos.max(initial=0.0)  # how far off the die a macro can still be in the way
    held = [corners[others].clip(-reach, die + reach) for corners in halo_corners(design, nodes)]
    held_count = int((held[1] - held[0] > gap).all(axis=1).sum())

    named = [space.zone_of[design.macros[i].name] for i in movers]
    bound = [zone for zone in dict.fromkeys(named) if zone in space.walls]
    numbers = {zone: number for number, zone in enumerate(bound)}
    walls = [blockage_corners(design), *(space.walls[zone] for zone in bound)]
    starts, ends = (np.vstack([held[k], *(w[k].clip(0, die) for w in walls)]) for k in (0, 1))
    counts = [len(others) + len(design.blockages), *(len(low) for low, _ in walls[1:])]
    zone = np.repeat([NO_ZONE, *numbers.values()], counts)
    solid = (ends - starts > gap).all(axis=1)
    return Board(
        low=np.vstack([nodes.low[movers], starts[solid]]).T.copy(),
        size=np.vstack([(nodes.high - nodes.low)[movers], (ends - starts)[solid]]).T.copy(),
        movers=len(movers),
        die=die,
        pitch=pitch_of(design),
        gap=gap,
        macros=len(movers) + held_count,
        halo=np.vstack([halos, np.zeros((solid.sum(), 4))]).T.copy(),
        zone=np.array([*(numbers.get(name, NO_ZONE) for name in named), *zone[solid]], np.int64),
        bounded=bool(reach or bound),
    )


def moved(at: Position, corner: Iterable[float], gap: float) -> Position:
    """The position at a new corner. A coordinate within `gap` keeps its exact value."""
    x, y = corner
    x = at.x if abs(x - at.x) <= gap else x
    y = at.y if abs(y - at.y) <= gap else y
    return at if (x, y) == (at.x, at.y) else Position(x, y, at.orientation, at.width, at.height)


def updated(placement: Placement, macros: Mapping[str, Position]) -> Placement:
    return Placement(placement.design, {**placement.macros, **macros}, placement.clusters)
