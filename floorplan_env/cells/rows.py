"""The stretches of rows in which standard cells may stand, around a placement's macros."""

import numpy as np

from floorplan_env.formats.ispd.rows import commonest
from floorplan_env.model.design import Design, source_of
from floorplan_env.model.geometry import (
    Floats,
    Geometry,
    blockage_corners,
    geometry,
    oriented_sides,
)
from floorplan_env.model.orientation import CODES
from floorplan_env.model.parts import NO_HALO
from floorplan_env.model.placement import Placement
from floorplan_env.model.standard_cells import CellRows, StandardCells

SITES_PER_HEIGHT = 1_000  # of rows that no file states, whose cells may stand anywhere along them
UNCUT = 0.99  # of the die: rows that cover less have been cut
ROUNDING = 1e-6  # of a site or a row's height, by which two lengths may differ and be equal
DIGITS = 9  # to which heights are compared


def free_rows(placement: Placement, cells: StandardCells, recuts: bool = False) -> CellRows:
    """The rows, cut at whole sites around what is in the way. They are in the die's coordinates.

    With `recuts`, rows that were cut around earlier positions of the macros are first made whole.
    """
    design = placement.design
    rows = _whole_rows(design, cells, recuts)
    taps = cells.taps - np.tile(design.origin, 2)
    walls = np.vstack([obstacles(design, geometry(placement)), taps])
    walls = walls[np.argsort(walls[:, 0])]
    pieces = []
    for number, (box, site) in enumerate(zip(rows.boxes, rows.site_widths, strict=True)):
        left, bottom, right, top = box
        gap = ROUNDING * (top - bottom)
        met = walls[(walls[:, 1] < top - gap) & (walls[:, 3] > bottom + gap)]
        starts = np.maximum.accumulate(np.append(left, met[:, 2]))
        stops = np.append(met[:, 0], right).clip(max=right)
        firsts = np.ceil((starts - left) / site - ROUNDING)
        lasts = np.floor((stops - left) / site + ROUNDING)
        pieces += [
            (left + first * site, bottom, left + last * site, top, number)
            for first, last in zip(firsts.tolist(), lasts.tolist(), strict=True)
            if last > first
        ]
    table = np.array(pieces).reshape(-1, 5)
    whole = table[:, 4].astype(np.int64)
    return CellRows(table[:, :4], rows.site_widths[whole], rows.orientations[whole])


def _whole_rows(design: Design, cells: StandardCells, recuts: bool) -> CellRows:
    """The files' rows of the usual height, or else rows of that height over the die."""
    height, _ = commonest(cells.sizes[cells.sizes[:, 1] > 0, 1].round(DIGITS))
    if (rows := cells.rows) is not None:
        heights = rows.boxes[:, 3] - rows.boxes[:, 1]
        height, _ = commonest(heights.round(DIGITS))
        usual = np.isclose(heights, height)
        boxes = rows.boxes[usual] - np.tile(design.origin, 2)
        covered = (boxes[:, 2] - boxes[:, 0]).sum() * height
        if not recuts or covered > UNCUT * design.die.width * design.die.height:
            return CellRows(boxes, rows.site_widths[usual], rows.orientations[usual])
    numbers = np.arange(int(design.die.height / height + ROUNDING))
    boxes = np.zeros((len(numbers), 4))
    boxes[:, 1] = numbers * height
    boxes[:, 2] = design.die.width
    boxes[:, 3] = boxes[:, 1] + height
    orientations = np.where(numbers % 2, CODES["FS"], CODES["N"])
    return CellRows(boxes, np.full(len(numbers), height / SITES_PER_HEIGHT), orientations)


def obstacles(design: Design, nodes: Geometry) -> Floats:
    """(boxes, 4): the placed macros with the halos that a DEF gives them, and the blockages."""
    source = source_of(design)
    own = source.netlist.cells.halos if source and source.netlist else {}
    count = len(design.macros)
    halos = np.array([own.get(macro.name, NO_HALO) for macro in design.macros])
    before, after = oriented_sides(halos, nodes.orientation)
    macros = np.hstack([nodes.low[:count] - before, nodes.high[:count] + after])
    return np.vstack([macros[nodes.placed[:count]], np.hstack(blockage_corners(design))])
