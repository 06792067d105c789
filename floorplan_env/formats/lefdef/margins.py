"""Room for routing: a copy of a design with margins, for a placer to work on.

Each edge with signal pins gets a channel of two tracks for each pin, shared among the routing
layers, and of at least four tracks. IO pins get a keep-out by the same rule, and macros the room to
move onto tracks. A macro whose pins have tracks gets no quarter turn, and no flip that aligns fewer
of them. Whatever is legal on this design is legal on the user's, at the same coordinates.

Margins give way to [constraints](../constraints.md#on-a-def): a macro on an edge may reach it, and
an array or an abutting group keeps its own spacing.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from floorplan_env.formats.lefdef import constrained_margins as constrained
from floorplan_env.formats.lefdef.alignment import Alignments, alignments_of
from floorplan_env.formats.lefdef.lef import Master
from floorplan_env.formats.lefdef.original import original_def
from floorplan_env.formats.lefdef.shapes import Box, bounding_box
from floorplan_env.formats.lefdef.technology import EDGE_SHARE, Technology, edge_of
from floorplan_env.limits import SMALLEST
from floorplan_env.model.binding import tightened
from floorplan_env.model.constraints import Constraint, KeepOutArea
from floorplan_env.model.design import Design, source_of
from floorplan_env.model.geometry import Floats, Geometry, geometry, halo_corners, oriented_sides
from floorplan_env.model.orientation import is_turned, oriented
from floorplan_env.model.parts import Blockage, Macro
from floorplan_env.model.placement import Placement, on_design

FEWEST_TRACKS = 4  # in any channel: room for a via and a turn
SIGNAL_SHARE = 0.5  # of a channel's tracks; power and passing wires take the rest


class Margins(NamedTuple):
    share: float  # of each channel's full width
    strict: bool  # whether IO pins stay clear, and macros keep orientations that suit the tracks


# From the widest to the narrowest, which leaves only the room to move onto tracks.
MARGINS = (
    Margins(1.0, strict=True),
    Margins(0.5, strict=True),
    Margins(0.25, strict=True),
    Margins(0.25, strict=False),
    Margins(0.0, strict=False),
)


def with_margins(start: Placement, margins: Margins = MARGINS[0]) -> Placement:
    """The same positions, on a design with these margins. One without a DEF gets none.

    The margins give way to the macros that `start` places, so a legal one stays legal.
    """
    design = start.design
    if (original := original_def(design)) is None:
        return start
    technology = original.technology
    alignments = alignments_of(design)
    own = np.array([macro.halo for macro in design.macros])
    channels = margins.share * _channels(design, technology)
    source = source_of(design)
    if source and source.halo_given:
        channels = np.minimum(channels, own)

    macros = list(design.macros)
    if alignments and margins.strict:
        macros = [_with_good_orientations(start, macro, alignments) for macro in macros]
    if margins.strict:
        macros = constrained.with_pins_inwards(start, macros, channels)
    slack = _snapping_room(design, macros, alignments)
    nodes = geometry(start)
    halos = np.minimum(np.maximum(own, channels) + slack, constrained.widest_halos(design, macros))
    extra = _narrowed(design, nodes, (halos - own).clip(0))
    macros = [
        replace(macro, halo=(own[i] + extra[i]).tolist()) if extra[i].any() else macro
        for i, macro in enumerate(macros)
    ]

    clearance = _clearance(design, macros, channels + slack)
    walls = [_grown(_box_of(blockage), *clearance) for blockage in design.blockages]
    border = _border(design, *clearance)
    users = constrained.edge_users(design)
    walls += [strip for side, strip in enumerate(border) if side not in users]
    if margins.strict:
        walls += _io_keep_outs(design, technology, margins.share)
    blockages = _blockages(design, nodes, walls, design.blockages)
    added = [*_shared_border(design, nodes, border, users)]
    if all(macro.fixed or macro.name not in start.macros for macro in macros):
        added += constrained.with_snapping_room(design, slack.max())
    if (tuple(macros), blockages) == (design.macros, design.blockages) and not added:
        return start
    return on_design(start, tightened(design, tuple(macros), blockages, tuple(added)))


def warn_of_close_arrays(design: Design) -> None:
    """Warn of each array whose spacing leaves its pins less than the usual channel."""
    source = source_of(design)
    if (original := original_def(design)) and source and not source.halo_given:
        constrained.warn_of_close_arrays(design, _channels(design, original.technology))


def _shared_border(
    design: Design, nodes: Geometry, border: list[Box], users: dict[int, set[int]]
) -> Iterator[Constraint]:
    """On the sides that edge constraints name, the border binds only the other macros."""
    x, y = design.origin
    for side, own in users.items():
        names = tuple(m.name for i, m in enumerate(design.macros) if i not in own and not m.fixed)
        pieces = _blockages(design, nodes, [border[side]], ())
        if names and pieces:
            rectangles = tuple((one.x + x, one.y + y, one.width, one.height) for one in pieces)
            yield KeepOutArea(f"border {side}, {constrained.FOR_ROUTING}", names, rectangles)


def _channel(pins: int, pitch: float, technology: Technology) -> float:
    """The width that gives each of so many pins a track to turn into."""
    track = 1 / technology.routes if technology.routes else pitch
    return max(FEWEST_TRACKS * pitch, pins * track / SIGNAL_SHARE)


def _channels(design: Design, technology: Technology) -> Floats:
    """(macros, 4): at the left, bottom, right and top, in orientation N."""
    masters = {master.name: master for master in technology.masters.values()}
    widths = {name: _master_channels(master, technology) for name, master in masters.items()}
    return np.array([widths.get(macro.master or "", [0.0] * 4) for macro in design.macros])


def _master_channels(master: Master, technology: Technology) -> list[float]:
    """The channel at each side. With no tracks, wires and spaces are as wide as the pins."""
    counts = Counter[int]()
    pitches = [0.0] * 4
    for pin in master.pins.values():
        sides = set()
        for shape in () if pin.supply else pin.shapes:
            if (side := edge_of(master, shape)) is not None:
                tracks = technology.tracks.get(shape.layer)
                pitch = tracks.pitch if tracks else 2 * min(shape.box.width, shape.box.height)
                pitches[side] = max(pitches[side], pitch)
                sides.add(side)
        counts.update(sides)
    return [_channel(counts[side], pitches[side], technology) for side in range(4)]


def _with_good_orientations(start: Placement, macro: Macro, alignments: Alignments) -> Macro:
    """The macro without quarter turns, which lay pins across tracks, or flips that align fewer."""

    def aligned(orientation: str) -> int:
        return sum(alignments.of(macro.name, orientation, axis).most for axis in (0, 1))

    die = start.design.die
    at = start.macros.get(macro.name)
    fits = macro.width <= die.width and macro.height <= die.height
    if macro.fixed or "N" not in macro.orientations or not fits or not aligned("N"):
        return macro
    good = [o for o in macro.orientations if not is_turned(o) and aligned(o) >= aligned("N")]
    if at and at.orientation in macro.orientations:
        good.append(at.orientation)
    return replace(macro, orientations=tuple(good))


def _snapping_room(design: Design, macros: list[Macro], alignments: Alignments | None) -> Floats:
    """(macros, 4): half the period of its tracks, which is the furthest that snapping moves one."""
    room = np.zeros((len(macros), 2))
    if alignments and design.pitch:
        for i, macro in enumerate(macros):
            if macro.fixed is None:
                periods = [alignments.of(macro.name, "N", axis).period for axis in (0, 1)]
                turns = any(map(is_turned, macro.orientations))
                room[i] = max(periods) if turns else periods
        room = room // 2 * design.pitch
    return np.hstack([room, room])


def _narrowed(design: Design, nodes: Geometry, extra: Floats) -> Floats:
    """These additions to the halos, less what the placed macros leave no room for."""
    count = len(design.macros)
    tolerance = design.tolerance
    placed = np.flatnonzero(nodes.placed[:count])
    movable = np.array([macro.fixed is None for macro in design.macros])
    low, high = halo_corners(design, nodes)
    # For each macro, which of its sides now lies at the left, bottom, right and top.
    numbers = np.tile(np.arange(4.0), (count, 1))
    sides = np.hstack(oriented_sides(numbers, nodes.orientation)).astype(np.int64)
    wanted = np.take_along_axis(extra, sides, axis=1)
    shares = np.ones_like(wanted)
    for i in placed[movable[placed]].tolist():
        # Each column is one of this macro's sides, against the opposite side of the other.
        gaps = np.hstack([low[i] - high[placed], low[placed] - high[i]])
        needed = wanted[i] + np.roll(wanted[placed], 2, axis=1)
        apart = gaps >= -tolerance
        for j in np.flatnonzero((gaps < needed - tolerance).all(axis=1) & apart.any(axis=1)):
            open_sides = np.flatnonzero(apart[j])
            ratios = gaps[j, open_sides].clip(0) / needed[j, open_sides]
            side = open_sides[ratios.argmax()]
            for macro, facing in ((i, side), (placed[j], (side + 2) % 4)):
                shares[macro, facing] = min(shares[macro, facing], ratios.max())
    narrowed = np.empty_like(extra)
    np.put_along_axis(narrowed, sides, wanted * shares, axis=1)
    return narrowed


def _clearance(design: Design, macros: list[Macro], widths: Floats) -> tuple[float, float]:
    """The widest margin that can face in x, and in y. It leaves the largest macro room to stand."""
    die = np.array([design.die.width, design.die.height])
    widest = np.zeros(2)
    spare = die.copy()
    for macro, sides in zip(macros, widths, strict=True):
        if macro.fixed is None:
            x, y = np.maximum(sides[:2], sides[2:]).tolist()
            for orientation in macro.orientations:
                widest = np.maximum(widest, oriented(x, y, orientation))
            left = [die - oriented(macro.width, macro.height, o) for o in macro.orientations]
            spare = np.minimum(spare, max(left, key=lambda room: room.min()))
    x, y = np.minimum(widest, spare / 2 - (design.pitch or 0.0)).clip(0).tolist()
    return x, y


def _border(design: Design, x: float, y: float) -> list[Box]:
    """Strips along the core's edge, which keep pins back from it, as halos may hang over it."""
    width, height = design.die.width, design.die.height
    return [
        Box(0.0, 0.0, x, height),
        Box(0.0, 0.0, width, y),
        Box(width - x, 0.0, width, height),
        Box(0.0, height - y, width, height),
    ]


def _io_keep_outs(design: Design, technology: Technology, share: float) -> Iterator[Box]:
    """Each run of pins along an edge gets a channel for as many as one macro could stand before."""
    sizes = [side for macro in design.macros for side in (macro.width, macro.height)]
    pitch = max((tracks.pitch for tracks in technology.tracks.values()), default=0.0)
    width, height = design.die.width, design.die.height
    edges: list[list[Box]] = [[], [], [], []]
    runs = []
    for pin in technology.io_pins:
        box = pin.moved(-design.origin[0], -design.origin[1])
        depths = box.left, box.bottom, width - box.right, height - box.top
        if min(depths) <= EDGE_SHARE * min(width, height):
            edges[depths.index(min(depths))].append(box)
        else:
            runs.append(([box], 1))
    for side, boxes in enumerate(edges):
        along = 1 - side % 2
        boxes.sort(key=lambda box: box.centre[along])
        centres = np.array([box.centre[along] for box in boxes])
        hidden = centres.searchsorted(centres + max(sizes), "right") - np.arange(len(boxes))
        starts = np.flatnonzero(np.diff(centres) > min(sizes)) + 1
        for run in np.split(np.arange(len(boxes)), starts) if boxes else ():
            runs.append(([boxes[i] for i in run], int(hidden[run].max())))
    for boxes, pins in runs:
        wire = pitch or 2 * min(boxes[0].width, boxes[0].height)
        depth = share * _channel(pins, wire, technology)
        yield _grown(bounding_box(corner for box in boxes for corner in box.corners), depth, depth)


def _blockages(
    design: Design, nodes: Geometry, walls: list[Box], own: tuple[Blockage, ...]
) -> tuple[Blockage, ...]:
    """The walls, cut around the placed macros. They begin with the design's `own`, grown."""
    die = Box(0.0, 0.0, design.die.width, design.die.height)
    standing = [i for i, m in enumerate(design.macros) if nodes.placed[i] and m.fixed is None]
    outlines = np.hstack([nodes.low, nodes.high])[standing]
    found = []
    for number, wall in enumerate(walls):
        depths = np.minimum(outlines[:, 2:], wall[2:]) - np.maximum(outlines[:, :2], wall[:2])
        holes = outlines[(depths > design.tolerance).all(axis=1)].tolist()
        if number < len(own) and (holes or wall == _box_of(own[number])):
            found.append(own[number])
            if not holes:
                continue
        pieces = [wall.within(die)]
        for hole in holes:
            pieces = [rest for piece in pieces for rest in piece.without(Box(*hole))]
        found += [
            Blockage(piece.left, piece.bottom, piece.width, piece.height)
            for piece in pieces
            if min(piece.width, piece.height) > max(design.tolerance, SMALLEST)
        ]
    return tuple(found)


def _box_of(blockage: Blockage) -> Box:
    return Box(0.0, 0.0, blockage.width, blockage.height).moved(blockage.x, blockage.y)


def _grown(box: Box, x: float, y: float) -> Box:
    return Box(box.left - x, box.bottom - y, box.right + x, box.top + y)
