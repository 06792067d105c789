"""A design's relations on the lattice, where footprints stand for outlines."""

import numpy as np

from floorplan_agents.anneal.lattice.shapes import Lattice, Shapes
from floorplan_env import Design
from floorplan_env.kernels.records import Array
from floorplan_env.model import breaches
from floorplan_env.model.arrays import arrays_of
from floorplan_env.model.bounds import FreeSpace
from floorplan_env.model.geometry import Floats, Geometry, Ints, swapped
from floorplan_env.model.orientation import CODES
from floorplan_env.model.pieces import common_sizes, shape_classes, stances
from floorplan_env.model.relations import (
    LENGTHS,
    outlines_of,
    relation_table,
    relations_of,
    renumbered,
)

TOLERANCE = 1e-3  # of a step


def relation_lengths(design: Design) -> Floats:
    """Those that the lattice's step should divide, so that macros can touch exactly."""
    table = relation_table(design)
    exact = table[np.isin(table["kind"], (breaches.ARRAY, breaches.CHANNEL))]
    return np.unique([exact["x"], exact["y"]])


def tied_shapes(
    shapes: Shapes, design: Design, numbers: Ints, held: Geometry, lattice: Lattice
) -> Shapes:
    """The shapes as relations need them. `numbers` are the moving macros' places in the design.

    Soft blocks fill their footprints, and macros that share an outline have the same ones.
    """
    table = relation_table(design)
    if not len(table):
        return shapes
    macros = [design.macros[i] for i in numbers]
    bounds = np.array([macro.aspect or (np.nan, np.nan) for macro in macros])[shapes.owner]
    filled = lattice.lengths(lattice.above(shapes.size))
    ratios = np.divide(*filled.T)
    fills = (table["next"][numbers] != breaches.NO_ROW)[shapes.owner]
    fills &= (bounds[:, 0] <= ratios) & (ratios <= bounds[:, 1])
    fills &= (swapped(filled, shapes.orientation) <= (design.die.width, design.die.height)).all(1)
    kept = fills | (np.bincount(shapes.owner, fills) == 0)[shapes.owner]
    shapes = shapes._replace(size=np.where(fills[:, None], filled, shapes.size)).rows(kept)
    for members in shape_classes(design):
        shapes = _with_common_outlines(shapes, design, numbers, held, members)
    shapes = shapes.rows(np.lexsort((np.divide(*shapes.outlines.T), shapes.owner)))
    return shapes.rows(FreeSpace(design).admitted(shapes.zone, shapes.outlines, shapes.owner)[0])


def _with_common_outlines(
    shapes: Shapes, design: Design, numbers: Ints, held: Geometry, members: list[int]
) -> Shapes:
    owners = np.flatnonzero(np.isin(numbers, members))
    if not len(owners):
        return shapes
    standing = [i for i in members if held.placed[i]]
    largest = max(owners, key=lambda owner: design.macros[numbers[owner]].area)
    wanted = shapes.outlines[shapes.owner == largest]
    if standing:
        wanted = swapped(held.shape, held.orientation)[standing[:1]]
    offered = [(width, height) for width, height in wanted.tolist()]
    common = common_sizes(design, members, offered)
    sizes = [size for size in common if size in offered] or common
    rows = []
    for owner in owners.tolist():
        macro = design.macros[numbers[owner]]
        distinct = set(shapes.orientation[shapes.owner == owner].tolist())
        zones = arrays_of(design).oriented_zones[macro.name]
        for size in sizes:
            ways = list(stances(design, macro, size))
            for at in [one for one in ways if CODES[one.orientation] in distinct] or ways[:1]:
                code = CODES[at.orientation]
                shape = at.width or macro.width, at.height or macro.height
                rows.append((owner, code, shape, zones[code]))
    if not rows:
        return shapes
    others = shapes.rows(~np.isin(shapes.owner, owners))
    columns = zip(others, zip(*rows, strict=True), strict=True)
    return Shapes._make(np.concatenate([old, new]) for old, new in columns)


class LatticeRelations:
    """`table` and `outlines` are in steps, with the moving macros first."""

    def __init__(self, design: Design, numbers: Ints, held: Geometry, lattice: Lattice) -> None:
        order = np.append(numbers, np.setdiff1d(np.arange(len(design.macros)), numbers))
        self.table = renumbered(relation_table(design), order).copy()
        for name in LENGTHS:
            self.table[name] /= lattice.step
        self.table["pitch"] = 1.0
        self.table["tolerance"] = TOLERANCE
        self.outlines = outlines_of(design, held)[order[: len(self.table)]]
        for side in ("left", "bottom"):
            self.outlines[side] = lattice.below(self.outlines[side])
        for side in ("right", "top"):
            self.outlines[side] = lattice.above(self.outlines[side])
        self.outlines["placed"][: len(numbers)] = True

        body = np.argsort(order)
        classes = (body[members] for members in shape_classes(design))
        self._classes = [own[own < len(numbers)] for own in classes]
        firsts = (array.rows[0].first for array in relations_of(design, breaches.ARRAY))
        arrays = (self.table[first : self.table["stop"][first]] for first in firsts)
        self._arrays = [rows for rows in arrays if rows["macro"].max() < len(numbers)]

    def hold_to_edges(self, shapes: Array, owner: Ints) -> None:
        """Narrow the shapes' ranges for macros that a relation holds to one side of the die."""
        for row in self.table[self.table["kind"] == breaches.EDGE]:
            own = owner == row.macro
            for axis, name in enumerate("xy"):
                first = shapes[f"first_{name}"]
                last = shapes[f"last_{name}"]
                if row.sides == 1 << axis:
                    last[own] = np.floor(row.x + TOLERANCE).clip(first[own], last[own])
                elif row.sides == 4 << axis:
                    first[own] = np.maximum(first[own], last[own] - max(np.floor(row.x) - 1, 0))

    def form_pieces(self, bodies: Array, shapes: Array, owner: Ints, outline: Floats) -> None:
        """Give macros the outline of the first that they share it with, and lay arrays out."""
        sizes = np.column_stack([shapes["width"], shapes["height"]])
        for members in (own for own in self._classes if len(own)):
            is_alike = (sizes == sizes[bodies["form"][members[0]]]).all(axis=1)
            for m in members[~is_alike[bodies["form"][members]]]:
                for form in np.flatnonzero(is_alike & (owner == m))[:1]:
                    bodies["form"][m] = form
        first = np.column_stack([shapes["first_x"], shapes["first_y"]])
        last = np.minimum(np.column_stack([shapes["last_x"], shapes["last_y"]]), outline - sizes)
        corners = np.column_stack([bodies["left"], bodies["bottom"]])
        for rows in self._arrays:
            forms = bodies["form"][rows["macro"]]
            width, height = sizes[forms[0]].tolist()
            anchor = breaches.Outline(0.0, 0.0, width, height, 0)
            offsets = np.array([breaches.site_of(row, rows[0], anchor)[:2] for row in rows])
            corner = np.rint(np.median(corners[rows["macro"]] - offsets, axis=0))
            corner = corner.clip((first[forms] - offsets).max(0), (last[forms] - offsets).min(0))
            corners[rows["macro"]] = corner + offsets
        forms = bodies["form"]
        bodies["left"], bodies["bottom"] = np.maximum(corners.clip(max=last[forms]), first[forms]).T
