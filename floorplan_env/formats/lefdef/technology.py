"""What routing needs of a DEF and its LEFs: tracks, pins, routing capacity and the wires' RC."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from floorplan_env.formats.lefdef.core import in_units
from floorplan_env.formats.lefdef.def_file import DefFile, TrackPattern
from floorplan_env.formats.lefdef.lef import LefLibrary, Master, PinShape
from floorplan_env.formats.lefdef.shapes import Box, bounding_box
from floorplan_env.model.delays import WireRC
from floorplan_env.model.parts import Die
from floorplan_env.model.routing import Routing, default_bins

LEFT, BOTTOM, RIGHT, TOP = range(4)
EDGE_SHARE = 0.1  # of a macro's width or height: a pin further in is reached from above


class Tracks(NamedTuple):
    """A layer's tracks in its preferred direction."""

    axis: int  # the coordinate that a track fixes: 0 for vertical tracks, 1 for horizontal ones
    patterns: tuple[TrackPattern, ...]
    pitch: float  # the mean, in microns


class Technology(NamedTuple):
    masters: dict[str, Master]  # of the macros, by the macro's name
    tracks: dict[str, Tracks]  # of the layers that hold macros' pins
    routes: float  # tracks to a micron in the scarcer direction, over all layers; 0 if unknown
    io_pins: tuple[Box, ...]  # in the file's microns


def technology_of(
    def_file: DefFile,
    library: LefLibrary,
    units: float,
    masters: dict[str, Master],
    io: Iterable[str],
) -> Technology:
    """`masters` has each macro's, and `io` names the IO pins that carry signals."""
    distinct = list({master.name: master for master in masters.values()}.values())
    layers = {shape.layer for master in distinct for shape in master.signal_shapes}
    tracks = {}
    for layer in sorted(layers):
        horizontal = _is_horizontal(def_file, library, layer, distinct)
        if patterns := _patterns(def_file, library, units, layer, horizontal):
            pitch = 1 / (_density(patterns) * units)
            tracks[layer] = Tracks(int(horizontal), patterns, pitch)
    boxes = (bounding_box(def_file.io_pins[name].corners) for name in io)
    io_pins = tuple(Box(*(side / units for side in box)) for box in boxes)
    return Technology(masters, tracks, _routes(def_file, library, units), io_pins)


def _stated_patterns(def_file: DefFile, layer: str, horizontal: bool) -> tuple[TrackPattern, ...]:
    """The distinct TRACKS statements of one layer and direction."""
    patterns = set(def_file.tracks.get((layer, horizontal), ()))
    return tuple(sorted(one for one in patterns if min(one.tracks, one.step) >= 1))


def _density(patterns: Sequence[TrackPattern]) -> float:
    """Tracks to a database unit, of patterns that may interleave or follow one another."""
    if not patterns:
        return 0.0
    span = max(first + tracks * step for first, tracks, step in patterns) - min(patterns).first
    return math.fsum(pattern.tracks for pattern in patterns) / span


def edge_of(master: Master, shape: PinShape) -> int | None:
    """The side from which a pin is reached: `LEFT`, `BOTTOM`, `RIGHT` or `TOP`."""
    box = shape.box
    depths = box.left, box.bottom, master.width - box.right, master.height - box.top
    sizes = master.width, master.height
    near = [side for side in range(4) if depths[side] <= EDGE_SHARE * sizes[side % 2]]
    return min(near, key=lambda side: depths[side], default=None)


def _is_horizontal(
    def_file: DefFile, library: LefLibrary, layer: str, masters: list[Master]
) -> bool:
    """Without the technology's LEF, wires are taken to run straight into most of the pins."""
    if layer in library.layers:
        return library.layers[layer].horizontal
    stated = [horizontal for horizontal in (False, True) if (layer, horizontal) in def_file.tracks]
    if len(stated) == 1:
        return stated[0]
    edges = Counter(
        edge_of(master, shape)
        for master in masters
        for shape in master.signal_shapes
        if shape.layer == layer
    )
    return edges[LEFT] + edges[RIGHT] >= edges[BOTTOM] + edges[TOP]


def _patterns(
    def_file: DefFile, library: LefLibrary, units: float, layer: str, horizontal: bool
) -> tuple[TrackPattern, ...]:
    """The DEF's tracks, or else those of the layer's PITCH and OFFSET, which have no end."""
    if stated := _stated_patterns(def_file, layer, horizontal):
        return stated
    rules = library.layers.get(layer)
    if rules is None or rules.pitch is None or (step := in_units(rules.pitch, units)) < 1:
        return ()
    offset = step / 2 if rules.offset is None else in_units(rules.offset, units) % step
    each_way = 2**31 // step  # all that a DEF's coordinates can reach
    return (TrackPattern(offset - each_way * step, 2 * each_way, step),)


def _routes(def_file: DefFile, library: LefLibrary, units: float) -> float:
    """Tracks to a micron in the scarcer direction.

    The lowest layer is left to the cells, if there is another in its direction.
    """
    found = []
    for horizontal in (False, True):
        if library.layers:
            names = [name for name, one in library.layers.items() if one.horizontal == horizontal]
            if names[1:] and names[0] == next(iter(library.layers)):
                del names[0]
            share = 1.0
        else:  # a DEF lists most layers' tracks in both directions, and wires take one
            names = [name for name, direction in def_file.tracks if direction == horizontal]
            share = 0.5
        patterns = (_patterns(def_file, library, units, name, horizontal) for name in names)
        found.append(share * units * math.fsum(map(_density, patterns)))
    return min(found) or max(found)


def routing_of(
    def_file: DefFile, library: LefLibrary, units: float, die: Die, macros: Sequence[Master]
) -> Routing | None:
    """Routes to a micron, and those that macros take. None unless both directions have some.

    Each layer counts in its preferred direction. Macros take the share that their OBS covers.
    """
    layers = []  # name, direction, routes to a micron
    for name, layer in library.layers.items():
        horizontal = layer.horizontal
        pitch = layer.pitch
        routes = _density(_stated_patterns(def_file, name, horizontal)) * units
        if routes or pitch:
            layers.append((name, horizontal, routes or 1 / (pitch or 1)))
    lower = {name for name, _, _ in layers[: len(layers) // 2]}
    if len({horizontal for _, horizontal, _ in layers[1:]}) == 2:
        del layers[0]  # the cells' own wiring and power rails fill the lowest

    total = {True: 0.0, False: 0.0}
    taken = {True: 0.0, False: 0.0}
    area = math.fsum(master.width * master.height for master in macros)
    for name, horizontal, routes in layers:
        covered = math.fsum(_obstructed_area(master, name, name in lower) for master in macros)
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


def _obstructed_area(master: Master, layer: str, lower: bool) -> float:
    """The area of a layer that a macro blocks. With no OBS, it is taken to fill the lower ones."""
    area = master.width * master.height
    return min(master.obstructed.get(layer, 0.0), area) if master.obstructed else area * lower
