"""The user's own DEF, with the words of its macros' placements exchanged."""

import re
from bisect import bisect_left
from collections.abc import Iterator

from floorplan_env.errors import InputError, warn
from floorplan_env.files import KEEP_BYTES
from floorplan_env.formats.lefdef.def_file import Location
from floorplan_env.formats.lefdef.original import (
    MacroStatement,
    OriginalDef,
    freed_unasked,
    original_def,
)
from floorplan_env.formats.lefdef.snapping import chip_positions, location_of
from floorplan_env.formats.lefdef.words import Span
from floorplan_env.model.design import Design
from floorplan_env.model.placement import Placement


def check_design(design: Design) -> OriginalDef:
    if (original := original_def(design)) is None:
        raise InputError(
            f"a DEF is written as a copy of the design's own, and {design.name} was not read from "
            "one; give the DEF as the design, or write .json or .tcl"
        )
    if unknown := next((m.name for m in design.macros if m.name not in original.slots), None):
        raise InputError(f"the design's DEF has no macro {unknown!r}; write .json instead")
    return original


def placement_text(placement: Placement) -> str:
    original = check_design(placement.design)
    positions = chip_positions(placement)
    edits = list[tuple[Span, str]]()
    missing = []
    for macro in placement.design.macros:
        slot = original.slots[macro.name]
        spot = None
        if at := positions.get(macro.name):
            spot = location_of(at, original.units)
        else:
            missing.append(macro.name)
        edits += _edits(slot, spot, macro.fixed is not None)
    if missing:
        warn(
            f"{len(missing):,} macros have no position and are left UNPLACED, first {missing[0]!r}"
        )
    for name in freed_unasked(placement.design):
        at = positions.get(name)
        if original.slots[name].component.spot != (at and location_of(at, original.units)):
            warn(
                f"the DEF is written with FIXED macros moved, first {name!r}; load the design "
                "with move_fixed=False to keep them, or with move_fixed=True if they may move"
            )
            break
    return _edited(original.content.decode(errors=KEEP_BYTES), sorted(edits))


def _edits(slot: MacroStatement, spot: Location | None, fixed: bool) -> Iterator[tuple[Span, str]]:
    """The replacements that move a macro, word by word, so line breaks and comments stay."""
    if spot and slot.component.spot:
        status, _, x, y, _, orientation = slot.clause
        if fixed and not slot.component.fixed:
            yield status, "FIXED"
        if spot != slot.component.spot:
            yield from zip((x, y, orientation), map(str, spot), strict=True)
        return
    if spot is None and slot.component.spot is None:
        return
    placed = "FIXED" if fixed else "PLACED"
    clause = f"{placed} ( {spot.x} {spot.y} ) {spot.orientation}" if spot else "UNPLACED"
    if slot.clause:
        yield slot.clause[0], clause
        yield from ((span, "") for span in slot.clause[1:])
    else:
        yield (slot.end, slot.end), f" + {clause}"


def _edited(original: str, edits: list[tuple[Span, str]]) -> str:
    """Apply edits whose spans count neither a byte-order mark nor the CR of a CRLF."""
    mark = original.startswith("\ufeff")
    returns = [end.start() - i - mark for i, end in enumerate(re.finditer("\r\n", original))]
    pieces = []
    done = 0
    for span, text in edits:
        start, stop = (at + mark + bisect_left(returns, at) for at in span)
        pieces += [original[done:start], text]
        done = stop
    return "".join([*pieces, original[done:]])
