"""Routing resources and wires' RC, from the LEFs' layers, tracks and obstructions."""

import math
from collections.abc import Sequence

from floorplan_env.formats.lefdef.def_file import DefFile
from floorplan_env.formats.lefdef.lef import LefLibrary, Master
from floorplan_env.formats.lefdef.technology import density, stated_patterns
from floorplan_env.model.delays import WireRC
from floorplan_env.model.parts import Die
from floorplan_env.model.routing import Routing, default_bins


def routing_of(
    def_file: DefFile, library: LefLibrary, units: float, die: Die, macros: Sequence[Master]
) -> Routing | None:
    """Routes to a micron, and those that macros take. None unless both directions have some."""
    layers = []  # name, direction, routes to a micron
    for name, layer in library.layers.items():
        horizontal = layer.horizontal
        pitch = layer.pitch
        routes = density(stated_patterns(def_file, name, horizontal)) * units
        if routes or pitch:
            layers.append((name, horizontal, routes or 1 / (pitch or 1)))
    lower = {name for name, _, _ in layers[: len(layers) // 2]}
    if len({horizontal for _, horizontal, _ in layers[1:]}) == 2:
        del layers[0]  # the cells' own wiring and power rails fill the lowest

    total = {True: 0.0, False: 0.0}
    taken = {True: 0.0, False: 0.0}
    area = math.fsum(master.width * master.height for master in macros)
    for name, horizontal, routes in layers:
        covered = math.fsum(_covered(master, name, name in lower) for master in macros)
        total[horizontal] += routes
        taken[horizontal] += routes * covered / area
    if not all(total.values()):
        return None
    return Routing(*default_bins(die), total[True], total[False], taken[True], taken[False])


def wire_rc_of(library: LefLibrary) -> WireRC | None:
    """The mean of the layers that state it, by their tracks, without the cells' own layer."""
    layers = list(library.layers.values())
    stated = [(layer.rc, 1 / (layer.pitch or 1)) for layer in layers[1:] if layer.rc]
    if not stated:
        return layers[0].rc if layers else None
    total = math.fsum(tracks for _, tracks in stated)
    return WireRC(
        math.fsum(rc.resistance_kohm * tracks for rc, tracks in stated) / total,
        math.fsum(rc.capacitance_pf * tracks for rc, tracks in stated) / total,
    )


def _covered(master: Master, layer: str, lower: bool) -> float:
    """The area of a layer that a macro blocks. With no OBS, it is taken to fill the lower ones."""
    area = master.width * master.height
    return min(master.obstructed.get(layer, 0.0), area) if master.obstructed else area * lower
