"""Placements from and to `.plc` files, and the one that came with a netlist.

A design from a netlist keeps that netlist's numbering and coordinates. Any other has those of the
netlist that `write_design` makes of it.
"""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from floorplan_env.errors import InputError, warn
from floorplan_env.files import KEEP_BYTES, kind_of, read_text
from floorplan_env.formats.cells import cell_centres, clusters_around
from floorplan_env.formats.ct.export import exported_nodes, original_for
from floorplan_env.formats.ct.netlist import OriginalNetlist
from floorplan_env.formats.ct.plc import Centre, Header, read_centres, row_text
from floorplan_env.model.design import Design, source_of
from floorplan_env.model.geometry import geometry
from floorplan_env.model.placement import Placement


class PlcTemplate(NamedTuple):
    """The netlist whose numbering and coordinates a design's `.plc` files have."""

    original: OriginalNetlist
    origin: tuple[float, float]  # of the die, on the netlist's canvas
    name: str | None  # of its file, if the design came from one


def _template_of(design: Design) -> PlcTemplate:
    source = source_of(design)
    if source and isinstance(original := source.notes, OriginalNetlist):
        named = set(original.names.values())
        if all(macro.name in named for macro in design.macros):
            return PlcTemplate(original, design.origin, source.files[0].name)
    return PlcTemplate(original_for(design, exported_nodes(design)), (0.0, 0.0), None)


def read_placement(path: Path, design: Design) -> Placement:
    template = _template_of(design)
    if kind_of(path) == ".plc":
        return _placement_at(design, template, _plc_centres(path, design, template))
    source = source_of(design)
    if not (template.name and source and path.resolve() == source.files[0].resolve()):
        raise InputError(
            f"{path}: a netlist is a placement only of the design that was read from it; "
            "give that netlist as the design, or a .plc as the placement"
        )
    return _placement_at(design, template, template.original.centres)


def _plc_centres(path: Path, design: Design, template: PlcTemplate) -> dict[int, Centre]:
    original, _, file = template
    text = read_text(path, KEEP_BYTES)
    header = Header()
    header.read(path, text)
    ours = "the netlist that convert writes for this design (load any other from its .pb.txt)"
    centres = read_centres(path, text, original.names | original.cells, file or ours)
    if not centres:
        if not (file and original.centres and header.die):
            raise InputError(f"{path}: places nothing; check that the file is whole")
        warn(f"{path}: has no rows, so the positions that came with {file} count")
        centres = original.centres
    _warn_of_differences(path, header, centres, original, design.tolerance)
    return centres


def _placement_at(design: Design, template: PlcTemplate, centres: dict[int, Centre]) -> Placement:
    original, (x, y), _ = template
    centres = {i: at._replace(x=at.x - x, y=at.y - y) for i, at in centres.items()}
    named = {original.names[i]: at for i, at in centres.items() if i in original.names}
    usual = {original.names.get(i): at.orientation for i, at in original.centres.items()}
    cells = np.full((len(original.cells), 2), math.nan)
    for i in centres.keys() & original.cells.keys():
        cells[original.cells[i]] = centres[i][:2]
    macros = {
        m.name: named[m.name].corner(m.width, m.height, usual.get(m.name) or m.orientations[0])
        for m in design.macros
        if m.name in named
    }
    clusters = clusters_around(design, cells, original.cell_areas) if original.cells else {}
    clusters |= {
        c.name: named[c.name].corner(c.width, c.height) for c in design.clusters if c.name in named
    }
    return Placement(design, macros, clusters)


def _warn_of_differences(
    path: Path, header: Header, centres: dict[int, Centre], original: OriginalNetlist, gap: float
) -> None:
    """Warn where the file's counts, canvas, routes or ports differ from the design's."""
    header.check_counts(path, original.counts)
    remedy = "the design's count, unless it is loaded with this file (--plc)"
    if not header.agrees(original.die, original.routing):
        warn(f"{path}: states another canvas, grid or routes than the design's; {remedy}")
    # Circuit Training prints six significant digits.
    moved = [
        (at.line, original.names[i])
        for i, at in centres.items()
        if i in original.ports and math.dist(at[:2], original.centres[i][:2]) > 1e4 * gap
    ]
    if moved:
        warn(
            f"{path}: line {moved[0][0]}: {len(moved):,} ports have other positions than the "
            f"design's, first {moved[0][1]!r}; {remedy}"
        )


def check_design(design: Design) -> None:
    if soft := next((macro for macro in design.macros if macro.aspect), None):
        raise InputError(
            f"a .plc cannot hold the shape of the soft block {soft.name!r}; write .json or .pl, "
            "or convert the design to .pb.txt and place that"
        )


def placement_text(placement: Placement) -> str:
    design = placement.design
    check_design(design)
    template = _template_of(design)
    if design.die != template.original.die:
        warn(f"{design.name}: the die is not the canvas of its .plc, which is written unchanged")
    return revised_plc(template, placement)


def revised_plc(template: PlcTemplate, placement: Placement) -> str:
    """The netlist's `.plc`, in which only the rows of what moved or became fixed are new."""
    original = template.original
    gap = 1e-3 * placement.design.tolerance
    lines: list[str | None] = [*original.plc.removesuffix("\n").split("\n")]
    wanted: dict[int, Centre | None] = {i: at for i, at in original.centres.items() if not at.line}
    wanted |= _placed_centres(template, placement)
    for index, at in sorted(wanted.items()):
        old = original.centres.get(index)
        if old is None or not old.line:
            lines.append(at and row_text(index, at))
        elif at is None:
            lines[old.line - 1] = None
        elif (
            math.dist(at[:2], old[:2]) > gap
            or at.orientation != old.orientation
            or (at.fixed and not old.fixed)
        ):
            row, mark, comment = (lines[old.line - 1] or "").partition("#")
            lines[old.line - 1] = row_text(index, at) + row[len(row.rstrip()) :] + mark + comment
    return "".join(f"{line}\n" for line in lines if line is not None)


def _placed_centres(
    template: PlcTemplate, placement: Placement
) -> Iterator[tuple[int, Centre | None]]:
    """The index and centre of each macro, cluster and clustered cell. None if it is not placed."""
    design = placement.design
    original = template.original
    nodes = geometry(placement)
    indices = {name: i for i, name in original.names.items() if i not in original.ports}
    centres = (nodes.centres + template.origin).tolist()
    bodies = [(m.name, placement.macros.get(m.name, m.fixed), m.fixed) for m in design.macros]
    bodies += [(c.name, placement.clusters.get(c.name), None) for c in design.clusters]
    for (name, at, fixed), (x, y) in zip(bodies, centres, strict=False):
        if name in indices:
            old = original.centres.get(indices[name])
            held = bool(fixed or (old and old.fixed))
            yield indices[name], Centre(x, y, at.orientation, held) if at else None
    cells = (cell_centres(placement) + template.origin).tolist()
    for index, place in original.cells.items():
        x, y = cells[place]
        if not math.isnan(x):
            old = original.centres.get(index)
            yield index, Centre(x, y, old.orientation if old else "N")
