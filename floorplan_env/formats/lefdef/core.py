"""The core area: where the rows are, and the grid that macros stand on."""

import math
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from floorplan_env.errors import InputError, warn
from floorplan_env.formats.lefdef.def_file import DefFile
from floorplan_env.formats.lefdef.lef import LefLibrary
from floorplan_env.formats.lefdef.shapes import Box, Point, bounding_box, boxes_of
from floorplan_env.formats.names import NameIndex
from floorplan_env.model.geometry import Flags, Floats
from floorplan_env.model.orientation import CODES, oriented
from floorplan_env.model.standard_cells import CellRows


class Core(NamedTuple):
    """The core area, in database units. Its lower-left corner is on the manufacturing grid."""

    box: Box
    units: float
    step: int
    notches: list[Box]  # what a die that is no rectangle lacks of the box

    def point(self, x: float, y: float) -> Point:
        """A point of the DEF, in microns from the core's corner."""
        return (x - self.box.left) / self.units, (y - self.box.bottom) / self.units

    def rectangle(self, box: Box) -> tuple[float, float, float, float]:
        return *self.point(box.left, box.bottom), box.width / self.units, box.height / self.units


def in_units(microns: float, units: float) -> float:
    return round(microns * units, 6)


def rows_of(def_file: DefFile, library: LefLibrary, units: float) -> CellRows:
    """In database units. A site that no LEF defines is as wide as its step, and a row high."""
    sites = NameIndex(library.sites)
    levels = dict[str, set[float]]()
    for row in def_file.rows:
        levels.setdefault(row.site, set()).add(row.location.y)
    heights = {
        site: min((b - a for a, b in pairwise(sorted(ys))), default=0.0)
        for site, ys in levels.items()
    }
    boxes = []
    unsized = []
    for row in def_file.rows:
        x, y, orientation = row.location
        columns, rows, dx, dy = row.sites
        if site := sites.find(row.site):
            width, height = (in_units(side, units) for side in oriented(*site.size, orientation))
        else:
            width, height = abs(dx), abs(dy) or heights[row.site]
        if not (width and height):
            unsized.append(row)
        elif not (site and site.for_pads):
            last = x + (columns - 1) * (dx or width), y + (rows - 1) * (dy or height)
            box = bounding_box([(x, y), last])
            right, top = box.right + width, box.top + height
            boxes.append((box.left, box.bottom, right, top, abs(dx) or width, CODES[orientation]))
    if unsized:
        warn(
            f"{def_file.words.where(unsized[0].start)}: no LEF gives the size of the site "
            f"{unsized[0].site!r}, so {len(unsized):,} rows do not count towards the core; "
            "add the technology's LEF with --lef"
        )
    table = np.array(boxes, np.float64).reshape(-1, 6)
    return CellRows(table[:, :4], table[:, 4], table[:, 5].astype(np.int64))


def core_of(
    def_file: DefFile, library: LefLibrary, units: float, rows: Floats, placed: list[Box]
) -> Core:
    """The box around the rows, and around those `placed` movable macros that they are cut for."""
    path = def_file.words.path
    if not len(rows) and not def_file.outline:
        raise InputError(f"{path}: has no DIEAREA and no ROW; make the floorplan, then export it")
    die = bounding_box(def_file.outline) if def_file.outline else span_of(rows)
    clear = [b for b in placed if len(rows) and b.within(die) == b and not _overlaps(rows, b).any()]
    if clear:
        warn(
            f"{path}: no rows lie under {len(clear):,} movable macros; "
            "once they have moved, make the rows again and cut them in your flow"
        )
    box = span_of(np.vstack([rows, *clear])).within(die) if len(rows) else die

    step = _step(library, units)
    left, bottom = (math.ceil(side / step) * step for side in box[:2])
    core = Box(left, bottom, box.right, box.top)
    if not core.area:
        raise InputError(f"{path}: the core has no area; check DIEAREA and each ROW against it")
    margins = np.minimum(np.subtract(box[:2], die[:2]), np.subtract(die[2:], box[2:]))
    outside = boxes_of(def_file.outline, die.corners) if def_file.outline else []
    notches = [_grown(notch, margins, rows).within(core) for notch in outside]
    return Core(core, units, step, [notch for notch in notches if notch.area])


def span_of(boxes: Floats) -> Box:
    return Box(*boxes[:, :2].min(axis=0).tolist(), *boxes[:, 2:].max(axis=0).tolist())


def _overlaps(rows: Floats, box: Box) -> Flags:
    left, bottom, right, top = rows.T
    met: Flags = (left < box.right) & (right > box.left) & (bottom < box.top) & (top > box.bottom)
    return met


def _grown(notch: Box, margins: Floats, rows: Floats) -> Box:
    """Widen a notch by the core's margin from the die's edge, as far as no row is in the way."""
    for side, (name, sign) in enumerate(zip(Box._fields, (-1, -1, 1, 1), strict=True)):
        wider = notch._replace(**{name: notch[side] + sign * float(margins[side % 2])})
        facing = rows[_overlaps(rows, wider), (side + 2) % 4]
        room = (sign * (facing - notch[side])).min(initial=margins[side % 2])
        notch = notch._replace(**{name: notch[side] + sign * max(float(room), 0.0)})
    return notch


def _step(library: LefLibrary, units: float) -> int:
    """The fewest whole database units that make a multiple of every LEF's grid."""
    shares = (Fraction(grid * units).limit_denominator(100) for grid in library.grids)
    return math.lcm(*(share.numerator or 1 for share in shares))
