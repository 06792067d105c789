"""The `.pl` of a design from a placement set: every node, in the set's own coordinates."""

import math
from pathlib import Path

import numpy as np

from floorplan_env.errors import InputError
from floorplan_env.formats.cells import cell_centres, clusters_around
from floorplan_env.formats.ispd.nodes import MARKS, read_positions
from floorplan_env.formats.ispd.reader import OriginalSet
from floorplan_env.formats.lines import Counts, warn_moved
from floorplan_env.model.design import Design, source_of
from floorplan_env.model.orientation import CODES, ORIENTATIONS
from floorplan_env.model.parts import Position
from floorplan_env.model.placement import Placement


def original_set(design: Design) -> OriginalSet | None:
    """The set that the design was read from, unless it has gained other macros since."""
    source = source_of(design)
    if source is None or not isinstance(original := source.notes, OriginalSet):
        return None
    return original if all(macro.name in original.nodes.index for macro in design.macros) else None


def read_placement(path: Path, design: Design, original: OriginalSet) -> Placement:
    nodes = original.nodes
    _, pads, cells = original.roles
    positions = read_positions(path, nodes, Counts())
    if not (placed := positions.placed).any():
        raise InputError(f"{path}: places nothing; check that the file is whole")
    shifts = abs(positions.corner[pads] - original.positions.corner[pads]).max(axis=1)
    if len(moved := pads[placed[pads] & (shifts > design.tolerance)]):
        first = moved[0]
        warn_moved(f"{path}: line {positions.lines[first]}", list(nodes.index)[first], len(moved))

    corner = positions.corner - design.origin
    macros = {
        macro.name: Position(corner[i, 0], corner[i, 1], ORIENTATIONS[positions.orientation[i]])
        for macro in design.macros
        if placed[i := nodes.index[macro.name]]
    }
    centres = np.where(placed[:, None], corner + positions.outline(nodes.size) / 2, math.nan)
    areas = nodes.size[cells].prod(axis=1)
    return Placement(design, macros, clusters_around(design, centres[cells], areas))


def placement_text(placement: Placement, original: OriginalSet) -> str:
    """A cell that is not placed stands at its cluster's centre, or else where the set had it."""
    design = placement.design
    nodes = original.nodes
    cells = original.roles.cells
    corner = original.positions.corner.copy()
    orientation = original.positions.orientation.copy()
    cell_sizes = original.positions.outline(nodes.size)[cells]
    if placement.cells:
        cell_sizes = placement.cells.sizes
        orientation[cells] = placement.cells.orientations
    moved = cell_centres(placement) + design.origin - cell_sizes / 2
    corner[cells] = np.where(np.isnan(moved), corner[cells], moved)
    written = np.ones(len(corner), np.bool_)
    fixing = original.positions.fixing.copy()
    for macro in design.macros:
        i = nodes.index[macro.name]
        if at := placement.macros.get(macro.name, macro.fixed):
            corner[i] = at.x + design.origin[0], at.y + design.origin[1]
            orientation[i] = CODES[at.orientation]
        written[i] = at is not None
        fixing[i] = fixing[i] or macro.fixed is not None

    ends = [f": {name} {mark}".rstrip() for name in ORIENTATIONS for mark in MARKS]
    columns = (*(corner + 0.0).T, orientation * len(MARKS) + fixing, written)
    rows = zip(nodes.index, *(column.tolist() for column in columns), strict=True)
    # Fifteen digits hide the rounding error of moving the origin.
    lines = [f"{name}\t{x:.15g}\t{y:.15g}\t{ends[end]}\n" for name, x, y, end, on in rows if on]
    return "UCLA pl 1.0\n\n" + "".join(lines)
