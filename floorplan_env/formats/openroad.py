"""A Tcl script with one OpenROAD `place_macro` call for each macro.

It follows OpenROAD's source of August 2026, and needs the flags `-exact` and `-allow_overlap`.
OpenROAD refuses a macro that is fixed, is not `CLASS BLOCK` or lies outside the rows, so such
calls are commented out, or come with a warning.
"""

import re

from floorplan_env.errors import InputError, warn
from floorplan_env.formats.lefdef.original import OriginalDef, original_def
from floorplan_env.formats.lefdef.shapes import Box
from floorplan_env.formats.lefdef.snapping import chip_positions, location_of
from floorplan_env.model.design import Design
from floorplan_env.model.orientation import oriented
from floorplan_env.model.parts import Macro, Position
from floorplan_env.model.placement import Placement

_ORIENTATIONS = {
    "N": "R0",
    "W": "R90",
    "S": "R180",
    "E": "R270",
    "FN": "MY",
    "FW": "MXR90",
    "FS": "MX",
    "FE": "MYR90",
}
_HEADER = """\
# Macro placement for OpenROAD: source it once the floorplan is made.
# Locations are lower-left corners in microns. -exact keeps them from being moved onto tracks,
# and -allow_overlap lets a macro take the place of one that a later line moves away.
"""


def check_design(design: Design) -> None:
    if soft := next((macro.name for macro in design.macros if macro.aspect), None):
        raise InputError(f"place_macro cannot shape a soft block like {soft!r}; write .json or .pl")


def placement_text(placement: Placement) -> str:
    design = placement.design
    check_design(design)
    positions = chip_positions(placement)
    original = original_def(design)
    die = Box(0.0, 0.0, design.die.width, design.die.height)
    lines = []
    missing = []
    locked = []
    left_out: dict[str, list[str]] = {}
    for macro in design.macros:
        if (at := positions.get(macro.name)) is None:
            missing.append(macro.name)
            continue
        call = (
            f"place_macro -macro_name {_word(macro.name)} "
            f"-location {{{_microns(at.x)} {_microns(at.y)}}} "
            f"-orientation {_ORIENTATIONS[at.orientation]} -exact -allow_overlap\n"
        )
        stays = placement.macros.get(macro.name, macro.fixed) == macro.fixed
        if macro.fixed and stays and not _is_inside(die, macro, macro.fixed, design.tolerance):
            lines.append(f"# Fixed outside the core: {call}")
            continue
        if original and (reason := _why_refused(original, macro, at, design.tolerance)):
            lines.append(f"# {reason.capitalize()}: {call}")
            statement = original.statements.get(macro.name)
            if statement is None or statement.component.location != location_of(at, original.units):
                left_out.setdefault(reason, []).append(macro.name)
            continue
        lines.append(call)
        if original and _moves_a_locked_macro(original, macro.name, at):
            locked.append(macro.name)
    if missing:
        warn(f"{len(missing):,} macros have no position and get no line, first {missing[0]!r}")
    if locked:
        warn(
            f"the script moves {len(locked):,} macros that the DEF fixes, first {locked[0]!r}; "
            "unlock them in OpenROAD before you source it"
        )
    for reason, names in left_out.items():
        warn(
            f"the script does not move {len(names):,} macros, first {names[0]!r}, as OpenROAD "
            f"refuses one that is {reason}; write a DEF to move them too"
        )
    return _HEADER + "".join(lines)


def _why_refused(original: OriginalDef, macro: Macro, at: Position, gap: float) -> str | None:
    """Why `place_macro` would stop the script. OpenROAD's core is the box around the rows."""
    if macro.name in original.not_blocks:
        return "not of the block class"
    if original.rows is not None and not _is_inside(original.rows, macro, at, gap):
        return "outside the rows"
    return None


def _is_inside(box: Box, macro: Macro, at: Position, gap: float) -> bool:
    width, height = oriented(macro.width, macro.height, at.orientation)
    room = at.x - box.left, at.y - box.bottom, box.right - at.x - width, box.top - at.y - height
    return min(room) >= -gap


def _moves_a_locked_macro(original: OriginalDef, name: str, at: Position) -> bool:
    """Whether the DEF fixes the macro somewhere else."""
    statement = original.statements.get(name)
    if statement is None or not statement.component.fixed:
        return False
    return statement.component.location != location_of(at, original.units)


def _microns(value: float) -> str:
    return f"{value:z.9f}".rstrip("0").rstrip(".")


def _word(text: str) -> str:
    """One Tcl word that stands for exactly this text, whatever encoding Tcl expects."""
    if text.isascii() and not re.search(r"[{}]|\\$", text):
        return f"{{{text}}}"
    return re.sub(r"[^\w/.\U00010000-\U0010ffff]", _escape, text, flags=re.ASCII)


def _escape(found: re.Match[str]) -> str:
    return f"\\u{ord(found[0]):04x}"
