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
from floorplan_env.model.geometry import Flags, Floats, geometry, halo_corners
from floorplan_env.model.orientation import ORIENTATIONS
from floorplan_env.model.parts import Position
from floorplan_env.model.placement import Placement

REACH = 8  # steps that a macro may give way to its neighbours
ROUNDING = 1e-12  # microns: a smaller shift is none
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
    return _shifted(placement, shifts_onto_tracks(design, geometry(placement), movable, alignments))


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
        warn(
            f"{len(cramped):,} macros have pins off their tracks and no room to move, first "
            f"{cramped[0]!r}; leave more room around them, or extend the tracks to them"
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
    low, high = nodes.low[:count], nodes.high[:count]
    shifts: Floats = np.nan_to_num(np.floor(low / pitch + 0.5 + 1e-6) * pitch - low)
    shifts[[macro.fixed is not None for macro in design.macros]] = 0
    off_pitch = (abs(shifts) > gap).any(axis=1)
    if not off_pitch.any():
        return shifts

    outer_low, outer_high = halo_corners(design, nodes)
    settled = nodes.placed[:count] & ~off_pitch
    stuck = []
    arrays = arrays_of(design)
    die = np.array([design.die.width, design.die.height])
    for i in sorted(np.flatnonzero(off_pitch), key=lambda i: low[i].sum()):
        tries = shifts[i] + _STEPS * pitch
        tries = tries[np.argsort(np.hypot(*tries.T).round(12), kind="stable")]
        free = ((low[i] + tries >= -gap) & (high[i] + tries <= die + gap)).all(axis=1)
        for walls in (
            arrays.blockages,
            arrays.walls_of(design.macros[i].name, ORIENTATIONS[nodes.orientation[i]]),
        ):
            free &= _is_clear(low[i] + tries, high[i] + tries, *walls, gap)
        neighbours = outer_low[settled], outer_high[settled]
        free &= _is_clear(outer_low[i] + tries, outer_high[i] + tries, *neighbours, gap)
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
