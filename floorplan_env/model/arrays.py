"""A design as arrays. They are made once, and the grader and every engine start from them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from floorplan_env.model.design import Design, PinTable, cached_on, pin_table
from floorplan_env.model.fences import Corners
from floorplan_env.model.geometry import Flags, Floats, blockage_corners, halo_table
from floorplan_env.model.keep_outs import KeepOut, keep_outs_of
from floorplan_env.model.orientation import CODES, ORIENTATIONS
from floorplan_env.model.relations import Records, relation_table

_Numbers = tuple[int, ...]  # of some keep-outs


class Zone(NamedTuple):
    """Keep-outs that bind together. In each orientation, a macro is in exactly one zone."""

    keep_outs: tuple[KeepOut, ...]
    walls: Corners  # the rectangles of them all

    @property
    def is_free(self) -> bool:
        return not len(self.walls[0])


class DesignArrays(NamedTuple):
    """Rows are in the order of `Design.macros`. The arrays are shared, so never write to them."""

    sizes: Floats  # (macros, 2): width and height in orientation N
    halos: Floats  # (macros, 4): left, bottom, right and top in orientation N
    is_fixed: Flags
    pins: PinTable
    blockages: Corners  # which bind every movable macro
    keep_outs: tuple[KeepOut, ...]
    relations: Records  # the table of `breaches.Row`s; empty if nothing binds several macros
    zones: tuple[Zone, ...]
    # These two give places in `zones`, by a macro's name.
    oriented_zones: Mapping[str, tuple[int, ...]]  # for each orientation's code
    zone_of: Mapping[str, int]  # the keep-outs that bind it in every orientation that it allows

    @property
    def has_walls(self) -> bool:
        """Whether a keep-out binds any macro."""
        return not all(zone.is_free for zone in self.zones)

    def depends_on_orientation(self, macro: str) -> bool:
        """Whether a keep-out binds the macro in only some orientations."""
        return len(set(self.oriented_zones[macro])) > 1

    def walls_of(self, macro: str, orientation: str | None = None) -> Corners:
        """What the macro must keep off in that orientation, or else however it is turned."""
        if orientation is None:
            return self.zones[self.zone_of[macro]].walls
        return self.zones[self.oriented_zones[macro][CODES[orientation]]].walls


def arrays_of(design: Design) -> DesignArrays:
    return cached_on(design, _arrays)


def _arrays(design: Design) -> DesignArrays:
    macros = design.macros
    keep_outs = keep_outs_of(design)
    bound_by: list[_Numbers] = [()] * len(macros)
    for number, keep_out in enumerate(keep_outs):
        for i in np.flatnonzero(keep_out.macros).tolist():
            bound_by[i] += (number,)

    def binding(numbers: _Numbers, *orientations: str) -> _Numbers:
        return tuple(n for n in numbers if set(orientations) <= set(keep_outs[n].orientations))

    # Most macros are alike, so each kind is worked out once.
    kind_of = {m.name: (own, m.orientations) for m, own in zip(macros, bound_by, strict=True)}
    common = {(own, allowed): binding(own, *allowed) for own, allowed in set(kind_of.values())}
    oriented = {own: [binding(own, one) for one in ORIENTATIONS] for own in set(bound_by)}
    distinct = sorted(set(common.values()).union(*oriented.values()))
    place = {numbers: zone for zone, numbers in enumerate(distinct)}
    places = {own: tuple(place[numbers] for numbers in row) for own, row in oriented.items()}
    return DesignArrays(
        sizes=np.array([(macro.width, macro.height) for macro in macros]),
        halos=halo_table(design),
        is_fixed=np.array([macro.fixed is not None for macro in macros]),
        pins=pin_table(design),
        blockages=blockage_corners(design),
        keep_outs=keep_outs,
        relations=relation_table(design),
        zones=tuple(_zone(design, [keep_outs[n] for n in numbers]) for numbers in distinct),
        oriented_zones={name: places[own] for name, (own, _) in kind_of.items()},
        zone_of={name: place[common[kind]] for name, kind in kind_of.items()},
    )


def _zone(design: Design, keep_outs: list[KeepOut]) -> Zone:
    none = np.zeros((0, 2))
    low = np.vstack([none, *(keep_out.corners[0] for keep_out in keep_outs)])
    high = np.vstack([none, *(keep_out.corners[1] for keep_out in keep_outs)])
    solid = (high - low > design.tolerance).all(axis=1)
    return Zone(tuple(keep_outs), (low[solid], high[solid]))
