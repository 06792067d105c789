"""Macros' positions in the chip's own coordinates, moved onto the pitch and the tracks."""

from dataclasses import replace
from itertools import product

import numpy as np

from floorplan_env.errors import warn
from floorplan_env.formats.lefdef.alignment import alignments_of
from floorplan_env.formats.lefdef.def_file import Location
from floorplan_env.formats.lefdef.original import original_def
from floorplan_env.formats.lefdef.track_snapping import shifts_onto_tracks
from floorplan_env.model.arrays import arrays_of
from floorplan_env.model.breaches import ABUTTING, ARRAY
from floorplan_env.model.design import Design
from floorplan_env.model.fences import Corners
from floorplan_env.model.geometry import Flags, Floats, Geometry, Ints, geometry, halo_corners
from floorplan_env.model.orientation import ORIENTATIONS
from floorplan_env.model.parts import Position
from floorplan_env.model.pieces import joined
from floorplan_env.model.placement import Placement
from floorplan_env.model.relations import broken_relations, relations_of

REACH = 8  # steps that a macro may give way to its neighbours
ROUNDING = 1e-12  # microns: a smaller shift is none
_CONSTRAINED_HINT = (
    ". Under constraints, space an array so that its step is a whole number of tracks, and give an "
    "edge some within"
)
_STEPS = np.array(list(product(range(-REACH, REACH + 1), repeat=2)), np.float64)


def exported(placement: Placement) -> dict[str, Position]:
    """Where a command's DEF or script has the macros, with their pins on tracks."""
    return chip_positions(on_tracks(placement))


def chip_positions(placement: Placement) -> dict[str, Position]:
    """Every macro that stands somewhere, the fixed ones too, on the pitch."""
    x, y = placement.design.origin
    macros = _on_pitch(placement).macros
    return {
        macro.name: replace(at, x=at.x + x, y=at.y + y)
        for macro in placement.design.macros
        if (at := macros.get(macro.name, macro.fixed))
    }


def on_tracks(placement: Placement) -> Placement:
    """Snap all macros to the pitch, and those that have left their places in the DEF to tracks."""
    placement = _on_pitch(placement)
    design = placement.design
    if (alignments := alignments_of(design)) is None:
        return placement
    moved = _moved(placement)
    movable = np.array([macro.name in moved for macro in design.macros])
    nodes = geometry(placement)
    shifts = wanted = shifts_onto_tracks(design, nodes, movable, alignments)
    if not relations_of(design):
        return _shifted(placement, shifts)

    # Macros whose shifts would break a relation stand still, and then try to shift together.
    held = np.zeros_like(movable)
    broken = _broken(placement)
    while new := _broken(_shifted(placement, shifts)) - broken:
        held[[i for _, macros in new for i in macros]] = True
        shifts = shifts_onto_tracks(design, nodes, movable & ~held, alignments)
    placement = _shifted(placement, shifts)
    pieces = joined(one.macros for one in relations_of(design, ARRAY, ABUTTING))
    pieces += [[i] for i in np.flatnonzero(held).tolist() if not any(i in own for own in pieces)]
    for piece in pieces:
        if (held & movable)[piece].all():
            placement = _shifted_together(placement, piece, wanted[piece], broken)
    return placement


def _broken(placement: Placement) -> set[tuple[str, tuple[int, ...]]]:
    found = broken_relations(placement.design, geometry(placement))
    return {(one.constraint.name, tuple(sorted(one.macros))) for one in found}


def _shifted_together(
    placement: Placement, piece: list[int], wanted: Floats, broken: set[tuple[str, tuple[int, ...]]]
) -> Placement:
    """On each axis, by the shift that most of the macros want, if that breaks nothing more."""
    for axis in (0, 1):
        steps, counts = np.unique(wanted[:, axis], return_counts=True)
        shifts = np.zeros((len(placement.design.macros), 2))
        shifts[piece, axis] = steps[np.lexsort((abs(steps), -counts))[0]]
        tried = _shifted(placement, shifts)
        if shifts.any() and _are_clear(tried, piece) and _broken(tried) <= broken:
            placement = tried
    return placement


def _are_clear(placement: Placement, macros: list[int]) -> bool:
    nodes = geometry(placement)
    outer = halo_corners(placement.design, nodes)
    placed = np.flatnonzero(nodes.placed[: len(placement.design.macros)])
    return all(
        _free_shifts(placement.design, nodes, outer, placed[placed != i], i, np.zeros((1, 2)))[0]
        for i in macros
    )


def _free_shifts(
    design: Design, nodes: Geometry, outer: Corners, others: Ints, i: int, tries: Floats
) -> Flags:
    """Which shifts leave a macro on the die, off its walls, and clear of the `others`' halos."""
    arrays = arrays_of(design)
    gap = design.tolerance
    die = np.array([design.die.width, design.die.height])
    low = nodes.low[i] + tries
    high = nodes.high[i] + tries
    free: Flags = ((low >= -gap) & (high <= die + gap)).all(axis=1)
    own_walls = arrays.walls_of(design.macros[i].name, ORIENTATIONS[nodes.orientation[i]])
    for walls in (arrays.blockages, own_walls):
        free &= _is_clear(low, high, *walls, gap)
    neighbours = outer[0][others], outer[1][others]
    return free & _is_clear(outer[0][i] + tries, outer[1][i] + tries, *neighbours, gap)


def _moved(placement: Placement) -> dict[str, Position]:
    """The movable macros that the design's DEF has somewhere else, or nowhere."""
    design = placement.design
    original = original_def(design)
    assert original is not None
    locations = {name: one.component.location for name, one in original.statements.items()}
    x, y = design.origin
    moved = {}
    for macro in design.macros:
        if macro.fixed is None and (at := placement.macros.get(macro.name)):
            location = location_of(replace(at, x=at.x + x, y=at.y + y), original.units)
            if location != locations.get(macro.name):
                moved[macro.name] = at
    return moved


def warn_of_pins_off_tracks(placement: Placement) -> None:
    """Warn if macros that have left their places in the DEF have pins off their tracks."""
    design = placement.design
    if (alignments := alignments_of(design)) is None:
        return
    assert design.pitch is not None
    masters = {macro.name: macro.master for macro in design.macros}
    cramped = []
    misfits: dict[str | None, str] = {}
    for name, at in _moved(placement).items():
        aligned = 0
        most = 0
        pins = 0
        for axis, corner in enumerate((at.x, at.y)):
            alignment = alignments.of(name, at.orientation, axis)
            aligned += alignment.aligned_at(round(corner / design.pitch))
            most += alignment.most
            pins += alignment.pins
        if aligned < most:
            cramped.append(name)
        if most < pins:
            misfits.setdefault(masters[name], f"{masters[name]!r}, with {most:,} of {pins:,}")
    if misfits:
        warn(
            f"no position puts all the pins of {len(misfits):,} masters on tracks, so they get the "
            f"most, first {next(iter(misfits.values()))}; check their pins against the tracks"
        )
    if cramped:
        hint = _CONSTRAINED_HINT if design.constraints else ""
        warn(
            f"{len(cramped):,} macros have pins off their tracks and no room to move, first "
            f"{cramped[0]!r}; leave more room around them, or extend the tracks to them{hint}"
        )


def _on_pitch(placement: Placement) -> Placement:
    pitch = placement.design.pitch
    return _shifted(placement, _shifts_onto_pitch(placement, pitch)) if pitch else placement


def _shifted(placement: Placement, shifts: Floats) -> Placement:
    """With each macro moved by its row of `shifts`."""
    macros = dict(placement.macros)
    for macro, (dx, dy) in zip(placement.design.macros, shifts.tolist(), strict=True):
        if abs(dx) + abs(dy) > ROUNDING and (at := macros.get(macro.name)):
            macros[macro.name] = replace(at, x=at.x + dx, y=at.y + dy)
    return replace(placement, macros=macros)


def location_of(at: Position, units: float) -> Location:
    """An exported position in a DEF's database units."""
    return Location(round(at.x * units), round(at.y * units), at.orientation)


def _shifts_onto_pitch(placement: Placement, pitch: float) -> Floats:
    """Each macro's shift to the nearest free point of the pitch, taken from the lower left on."""
    design = placement.design
    nodes = geometry(placement)
    count = len(design.macros)
    gap = design.tolerance
    low = nodes.low[:count]
    shifts: Floats = np.nan_to_num(np.floor(low / pitch + 0.5 + 1e-6) * pitch - low)
    shifts[[macro.fixed is not None for macro in design.macros]] = 0
    off_pitch = (abs(shifts) > gap).any(axis=1)
    if not off_pitch.any():
        return shifts

    outer_low, outer_high = halo_corners(design, nodes)
    settled = nodes.placed[:count] & ~off_pitch
    stuck = []
    for i in sorted(np.flatnonzero(off_pitch).tolist(), key=lambda i: low[i].sum()):
        tries = shifts[i] + _STEPS * pitch
        tries = tries[np.argsort(np.hypot(*tries.T).round(12), kind="stable")]
        outer = outer_low, outer_high
        free = _free_shifts(design, nodes, outer, np.flatnonzero(settled), i, tries)
        if free.any():
            shifts[i] = tries[free.argmax()]
        else:
            stuck.append(design.macros[i].name)
        outer_low[i] += shifts[i]
        outer_high[i] += shifts[i]
        settled[i] = True
    if stuck:
        warn(
            f"{len(stuck):,} macros have no legal point of the {pitch:g} grid near them, first "
            f"{stuck[0]!r}, so the file is not legal; run floorplan legalise on the placement"
        )
    return shifts


def _is_clear(low: Floats, high: Floats, lows: Floats, highs: Floats, gap: float) -> Flags:
    """Which of several tries of one rectangle cross none of many others."""
    near = ((lows < high.max(axis=0)) & (highs > low.min(axis=0))).all(axis=1)
    depth = np.minimum(high[:, None], highs[near]) - np.maximum(low[:, None], lows[near])
    clear: Flags = ~(depth > gap).all(axis=2).any(axis=1)
    return clear
