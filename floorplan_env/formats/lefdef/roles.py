"""Finds each component's master, and classifies it as a macro, cell, filler, pad or cover."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from floorplan_env.errors import InputError, suggestion, warn
from floorplan_env.formats.lefdef.core import in_units
from floorplan_env.formats.lefdef.def_file import Component, DefFile
from floorplan_env.formats.lefdef.lef import LefLibrary, Master
from floorplan_env.formats.lefdef.shapes import Box
from floorplan_env.formats.names import NameIndex
from floorplan_env.model.orientation import oriented

TALLEST_CELL = 12  # rows
_FILLER_NAME = re.compile("tap|fill|cap", re.IGNORECASE)


class Role(Enum):
    MACRO = auto()
    CELL = auto()
    FILLER = auto()  # a tap, end cap or the like, which a flow puts in around the macros
    PAD = auto()
    COVER = auto()  # a bump or a seal ring, which takes no room


class Instance(NamedTuple):
    component: Component
    master: Master
    role: Role

    def box(self, units: float) -> Box | None:
        if (location := self.component.location) is None:
            return None
        width, height = oriented(self.master.width, self.master.height, location.orientation)
        x, y = location.x, location.y
        return Box(x, y, x + in_units(width, units), y + in_units(height, units))


def masters_of(
    def_file: DefFile, library: LefLibrary, lefs: Sequence[Path], user_named: bool
) -> dict[str, Master]:
    """The masters in use, by the DEF's spelling. Only LEFs that the user named may disagree."""
    names = NameIndex(library.masters)
    users = dict[str, Component]()
    for component in def_file.components.values():
        users.setdefault(component.master, component)
    masters = {name: master for name in users if (master := names.find(name))}
    if missing := [name for name in users if name not in masters]:
        first = users[missing[0]]
        if fault := NameIndex(library.faults).find(first.master):
            words, start, reason = fault
            raise InputError(f"{words.where(start)}: {reason}")
        others = f", nor are {len(missing) - 1:,} more masters" if missing[1:] else ""
        read = ", ".join(path.name for path in lefs[:4]) + (", ..." if lefs[4:] else "")
        raise InputError(
            f"{def_file.words.where(first.start, first.master)}: the master {first.master!r} of "
            f"{first.name!r} is in no LEF{suggestion(first.master, list(library.masters))}{others} "
            f"({f'read {read}' if lefs else 'none lies beside the DEF'}); "
            "name every LEF that the design uses, each with --lef"
        )
    disputed = [master.name for master in masters.values() if master.name in library.redefined_in]
    if disputed:
        for name in disputed:
            if not user_named and library.redefined_in[name] != library.defined_in[name]:
                raise InputError(
                    f"{def_file.words.path}: {library.defined_in[name].name} and "
                    f"{library.redefined_in[name].name} beside it define the master {name!r} "
                    "differently; name the LEFs that the design uses, each with --lef"
                )
        name = disputed[0]
        warn(
            f"{library.redefined_in[name]}: {len(disputed):,} masters are defined twice, "
            f"differently, first {name!r}; the earlier one in {library.defined_in[name].name} "
            "counts, so put the right LEF first with --lef"
        )
    return masters


def role_of(master: Master, row_height: float, room: tuple[float, float]) -> Role:
    """Lengths are in microns, and `room` is the size of the core."""
    kind, *details = master.kind or ("CORE",)
    if kind == "RING":  # older memories have this class too
        encloses = master.width >= room[0] and master.height >= room[1]
        return Role.COVER if encloses else Role.MACRO
    if kind != "CORE":
        return {"BLOCK": Role.MACRO, "ENDCAP": Role.FILLER, "PAD": Role.PAD}.get(kind, Role.COVER)
    if master.height > TALLEST_CELL * row_height:
        return Role.MACRO
    if master.pins:
        has_no_signal = all(pin.supply for pin in master.pins.values())
    else:  # a bare outline says nothing of its use
        has_no_signal = bool(_FILLER_NAME.search(master.name))
    return Role.FILLER if has_no_signal or {"SPACER", "WELLTAP"} & {*details} else Role.CELL
