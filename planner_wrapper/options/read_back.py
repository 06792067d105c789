"""A placement as it is read back from a file that holds only macros: a DEF or a Tcl script."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import floorplan_env as fe
from floorplan_env.files import StrPath, as_path, kind_of
from floorplan_env.formats.lefdef.original import OriginalDef, original_def
from floorplan_env.formats.lefdef.snapping import exported
from floorplan_env.model.placement import is_whole

MACRO_FORMATS = (".def", ".tcl")
DIGITS = 10  # to which the DEF reader rounds a coordinate


def is_from_def(design: fe.Design) -> bool:
    return original_def(design) is not None


def any_holds_only_macros(paths: Iterable[StrPath]) -> bool:
    return any(kind_of(as_path(path)) in MACRO_FORMATS for path in paths)


def read_back(placement: fe.Placement) -> fe.Placement:
    """Snap the macros to the file's grid, and put the clusters where a reader will put them.

    The result reads back unchanged from every format. Parsing a large DEF takes seconds, so the
    file itself is written only when the macros stand where the design's own DEF has them.
    """
    if not is_whole(placement):
        return placement
    design = placement.design
    original = original_def(design)
    found = fe.Placement(design, placement.macros)
    if fe.grade(design, placement).legal:  # only a legal one has room to snap in
        found = _snapped(found, original)
    if original and _keeps_cells(found, original):
        found = replace(found, clusters=_clusters_from_def(found))
    else:
        found = fe.place_clusters(found)
    return placement if found == placement else found


def _snapped(placement: fe.Placement, original: OriginalDef | None) -> fe.Placement:
    design = placement.design
    written = exported(placement)

    def read(value: float, origin: float) -> float:
        if original:
            value = round(value * original.units) / original.units
        return round(value - origin, DIGITS)

    macros = dict(placement.macros)
    for name in macros:
        at = written[name]
        macros[name] = replace(at, x=read(at.x, design.origin[0]), y=read(at.y, design.origin[1]))
    return fe.Placement(design, macros)


def _keeps_cells(placement: fe.Placement, original: OriginalDef) -> bool:
    """Whether the DEF places cells that still count, because no macro has left its spot."""
    design = placement.design
    if not design.clusters or np.isnan(original.cell_corners).all():
        return False
    for macro in design.macros:
        at = placement.macros.get(macro.name, macro.fixed)
        slot = original.statements.get(macro.name)
        if not (at and slot and (spot := slot.component.location)):
            return False
        x = round((at.x + design.origin[0]) * original.units)
        y = round((at.y + design.origin[1]) * original.units)
        if (x, y) != (spot.x, spot.y):
            return False
    return True


def _clusters_from_def(placement: fe.Placement) -> dict[str, fe.Position]:
    with (
        TemporaryDirectory(prefix="floorplan-") as folder,
        warnings.catch_warnings(action="ignore", category=fe.FloorplanWarning),  # given on loading
    ):
        path = Path(folder) / "placement.def"
        fe.save_placement(placement, path)
        return dict(fe.load_placement(path, placement.design).clusters)
