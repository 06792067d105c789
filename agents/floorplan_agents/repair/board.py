"""A placement as rectangles: those that may move, then those that they must keep off.

Of those, the macros come first, grown by their halos. The rest are *walls*, which a mover's halo
may hang over: blockages, and the keep-outs that bind only the movers of one zone.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from floorplan_env import Design, Placement, Position
from floorplan_env.errors import InputError, suggestion
from floorplan_env.kernels.jit import compile_cached
from floorplan_env.kernels.records import Array, record
from floorplan_env.model.arrays import arrays_of
from floorplan_env.model.bounds import pitch_of, up_to_pitch
from floorplan_env.model.checks import check_type, tuple_of
from floorplan_env.model.geometry import (
    Floats,
    Ints,
    geometry,
    halo_corners,
    halo_margins,
)

NO_ZONE = -1  # of a mover that no keep-out binds, and of a rectangle that binds every mover

# A way for a mover to stand: its outline and halo as they are oriented, and the zone it is in then.
FORM = record(f8="width height halo_left halo_bottom halo_right halo_top", i8="zone")
_HALO = "halo_left", "halo_bottom", "halo_right", "halo_top"


def sizes_of(forms: Array) -> Floats:
    """(2, forms): width, then height."""
    return np.array([forms["width"], forms["height"]])


class Movers(NamedTuple):
    """Where the movers would like to be, and the forms among which they choose."""

    centres: Floats  # (2, movers): the targets
    forms: Array  # mover after mover, each one's preferred form first
    first: Ints  # where each mover's forms begin, and where the last one's end
    taken: Ints  # the row of `forms` that each has now


class Board(NamedTuple):
    low: Floats  # (2, rectangles): x, then y, of the lower-left corners
    size: Floats  # (2, rectangles), oriented
    movers: int  # this many rectangles, the first ones, may move
    die: Floats
    pitch: float  # 0 for none
    gap: float  # an overlap this thin is none
    macros: int  # this many rectangles are not walls
    halo: Floats  # (4, rectangles): left, bottom, right and top, as oriented; 0 but for movers
    zone: Ints  # a keep-out binds the movers that have the same number
    bounded: bool  # whether any mover has a halo or a keep-out

    def up(self, values: Floats) -> Floats:
        return up_to_pitch(values, self.pitch, self.gap)

    def down(self, values: Floats) -> Floats:
        return 0.0 - self.up(-values)

    def nearest(self, values: Floats) -> Floats:
        return np.round(values / self.pitch) * self.pitch if self.pitch else values

    def copied(self) -> "Board":
        return self._replace(
            low=self.low.copy(), size=self.size.copy(), halo=self.halo.copy(), zone=self.zone.copy()
        )

    def take(self, other: "Board") -> None:
        """Stand as a copy of this board does."""
        self.low[:] = other.low
        self.size[:] = other.size
        self.halo[:] = other.halo
        self.zone[:] = other.zone

    def set_forms(self, forms: Array) -> None:
        """Give each mover its row of these."""
        self.size[:, : self.movers] = sizes_of(forms)
        self.halo[:, : self.movers] = [forms[side] for side in _HALO]
        self.zone[: self.movers] = forms["zone"]


_compiled: dict[Callable[..., None], Callable[..., None]] = {}


def run_kernel(function: Callable[..., None], *arguments: Any, allocates: bool = False) -> None:
    """Call a function compiled. Its first call fixes the types of its arguments.

    Numba's cache sees only edits to the function's own file, so its callees must be there too.
    """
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


def board_zones(design: Design, movers: list[int]) -> dict[int, int]:
    """A board's number for each of the design's zones whose walls can bind one of these macros."""
    arrays = arrays_of(design)
    distinct = dict.fromkeys(arrays.oriented_zones[design.macros[i].name] for i in movers)
    zones = dict.fromkeys(zone for own in distinct for zone in own)
    walled = [zone for zone in zones if not arrays.zones[zone].is_free]
    return {zone: number for number, zone in enumerate(walled)}


def board_of(placement: Placement, movers: list[int], gap: float) -> Board:
    """The placed macros of these indices as movers, among all other macros and the walls."""
    design = placement.design
    arrays = arrays_of(design)
    nodes = geometry(placement)
    die = np.array([design.die.width, design.die.height])
    others = np.setdiff1d(np.flatnonzero(nodes.placed[: len(design.macros)]), movers)
    halos = np.hstack(halo_margins(design, nodes.orientation))[movers]
    reach = halos.max(initial=0.0)  # how far off the die a macro can still be in the way
    held = [corners[others].clip(-reach, die + reach) for corners in halo_corners(design, nodes)]
    held_count = int((held[1] - held[0] > gap).all(axis=1).sum())

    numbers = board_zones(design, movers)
    own_zones = [arrays.oriented_zones[design.macros[i].name][nodes.orientation[i]] for i in movers]
    walls = [arrays.blockages, *(arrays.zones[zone].walls for zone in numbers)]
    starts, ends = (np.vstack([held[k], *(w[k].clip(0, die) for w in walls)]) for k in (0, 1))
    counts = [len(others) + len(design.blockages), *(len(low) for low, _ in walls[1:])]
    zones = np.repeat([NO_ZONE, *numbers.values()], counts)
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
        zone=np.array([*(numbers.get(own, NO_ZONE) for own in own_zones), *zones[solid]], np.int64),
        bounded=bool(reach or numbers),
    )


def moved(at: Position, corner: Iterable[float], gap: float) -> Position:
    """The position at a new corner. A coordinate within `gap` keeps its exact value."""
    x, y = corner
    x = at.x if abs(x - at.x) <= gap else x
    y = at.y if abs(y - at.y) <= gap else y
    return at if (x, y) == (at.x, at.y) else Position(x, y, at.orientation, at.width, at.height)


def updated(placement: Placement, macros: Mapping[str, Position]) -> Placement:
    return Placement(placement.design, {**placement.macros, **macros}, placement.clusters)
