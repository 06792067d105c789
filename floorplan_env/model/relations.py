"""Constraints that bind several macros, as one table of `breaches.Row`s."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from floorplan_env.model import breaches
from floorplan_env.model.breaches import NO_ROW, Outline, Row
from floorplan_env.model.constraints import (
    EDGES,
    Abutting,
    Channel,
    Constraint,
    MacroArray,
    OnEdge,
    SameShape,
    Together,
)
from floorplan_env.model.design import Design, as_loaded, cached_on, constrained_macros
from floorplan_env.model.geometry import Floats, Geometry, Ints, halo_table
from floorplan_env.model.keep_outs import has_edge_walls
from floorplan_env.model.orientation import is_turned

Records = NDArray[Any]


class Box(NamedTuple):
    """One of the `boxes` that `breaches` reads."""

    left: float
    bottom: float
    right: float
    top: float
    orientation: int
    placed: bool


def _record_of(fields: type) -> np.dtype[Any]:
    return np.dtype((np.record, np.dtype(list(fields.__annotations__.items()), align=True)))


ROW = _record_of(Row)
OUTLINE = _record_of(Box)
LENGTHS = tuple(
    name for name, kind in Row.__annotations__.items() if kind is float and name != "share"
)
NO_RELATIONS = np.zeros(0, ROW)
EVERY_SIDE = 0b1111


class Relation(NamedTuple):
    """One constraint's rows. An array's are in the order of its sites."""

    constraint: Constraint
    kind: int
    rows: list[Row]

    @property
    def macros(self) -> list[int]:
        return [row.macro for row in self.rows]


def relation_table(design: Design) -> Records:
    """An array of `ROW`s, which is empty if the design has no relation. It is shared."""
    return cached_on(design, _table) if design.constraints else NO_RELATIONS


def relations_of(design: Design, *kinds: int) -> list[Relation]:
    """The design's relations of these kinds, or of all kinds if none is given."""
    every = cached_on(design, _relations) if design.constraints else []
    return [one for one in every if not kinds or one.kind in kinds]


def _relations(design: Design) -> list[Relation]:
    rows = cached_on(design, _rows)
    firsts = (row for at, row in enumerate(rows) if row.kind != breaches.HEAD and row.first == at)
    return [
        Relation(design.constraints[row.constraint], row.kind, rows[row.first : row.stop])
        for row in firsts
    ]


def _rows(design: Design) -> list[Row]:
    return [Row(*fields) for fields in relation_table(design).tolist()]


def _table(design: Design) -> Records:
    count = len(design.macros)
    parts = [np.zeros(count, ROW)]
    parts[0]["macro"] = np.arange(count)
    for number, (constraint, members) in enumerate(constrained_macros(design)):
        for macros, fields in _lowered(design, constraint, members):
            rows = np.zeros(len(macros), ROW)
            rows["macro"] = macros
            rows["constraint"] = number
            rows["first"] = count
            count += len(macros)
            rows["stop"] = count
            for name, value in fields.items():
                rows[name] = value
            parts.append(rows)
    if len(parts) == 1:
        return NO_RELATIONS

    table = np.concatenate(parts, dtype=ROW)
    heads = len(design.macros)
    halos = halo_table(as_loaded(design))[table["macro"]]
    halos[:heads] = halo_table(design)
    table["halo_left"], table["halo_bottom"], table["halo_right"], table["halo_top"] = halos.T
    table["is_fixed"] = np.array([bool(macro.fixed) for macro in design.macros])[table["macro"]]
    table["die_width"] = design.die.width
    table["die_height"] = design.die.height
    table["tolerance"] = design.tolerance
    table["pitch"] = design.pitch if (design.pitch or 0) > design.tolerance else 0.0
    following = [NO_ROW] * heads
    for at, macro in reversed(list(enumerate(table["macro"].tolist()))):
        table["next"][at] = following[macro]
        following[macro] = at
    return table


def _lowered(
    design: Design, constraint: Constraint, members: Sequence[int]
) -> Iterator[tuple[Sequence[int], dict[str, Any]]]:
    """The macros of each relation that a constraint makes, and the fields of their rows."""
    match constraint:
        case Together():
            yield members, {"kind": breaches.TOGETHER, "x": constraint.within}
        case Abutting():
            yield members, {"kind": breaches.ABUTTING, "share": constraint.share}
        case SameShape():
            yield members, {"kind": breaches.SAME_SHAPE}
        case Channel():
            yield members, {"kind": breaches.CHANNEL, "x": constraint.width, "sides": EVERY_SIDE}
        case MacroArray():
            line, column = np.divmod(np.arange(len(members)), constraint.columns)
            x, y = np.maximum(constraint.spacing, _halo_gaps(as_loaded(design), members))
            yield members, {"kind": breaches.ARRAY, "x": x, "y": y, "column": column, "line": line}
        case OnEdge():
            for i in members:
                if not has_edge_walls(design, constraint, design.macros[i]):
                    for sides in EDGES[constraint.edge]:
                        bits = sum(1 << side for side in sides)
                        yield [i], {"kind": breaches.EDGE, "x": constraint.within, "sides": bits}


def _halo_gaps(design: Design, members: Sequence[int]) -> Floats:
    """The gaps in x and y that keep these macros' halos apart, however each stands."""
    gaps = np.zeros(2)
    for macro in (design.macros[i] for i in members):
        widths = np.maximum(macro.halo[:2], macro.halo[2:])
        for turned in {is_turned(orientation) for orientation in macro.orientations}:
            gaps = np.maximum(gaps, 2 * (widths[::-1] if turned else widths))
    return gaps


def renumbered(table: Records, order: Ints) -> Records:
    """A copy for an engine whose k-th macro is the design's `order[k]`."""
    if not len(table):
        return table
    copy = table.copy()
    copy[: len(order)] = table[order]
    copy["macro"] = np.argsort(order)[copy["macro"]]
    return copy


def outlines_of(design: Design, nodes: Geometry) -> Records:
    """An `OUTLINE` for each macro, or none if the design has no relation."""
    count = len(design.macros) if len(relation_table(design)) else 0
    boxes = np.zeros(count, OUTLINE)
    boxes["left"], boxes["bottom"] = np.nan_to_num(nodes.low[:count]).T
    boxes["right"], boxes["top"] = np.nan_to_num(nodes.high[:count]).T
    boxes["orientation"] = nodes.orientation[:count]
    boxes["placed"] = nodes.placed[:count]
    return boxes


class Broken(NamedTuple):
    """A relation that some macros break. One alone breaks it with the die's edge."""

    constraint: Constraint
    macros: tuple[int, ...]
    violations: int
    distance: float


def broken_relations(
    design: Design, nodes: Geometry, among_fixed: bool = False
) -> Iterator[Broken]:
    """What the placed macros break. With `among_fixed`, that includes pairs of fixed ones."""
    if not design.constraints:
        return
    table = cached_on(design, _rows)
    boxes = [Box(*fields) for fields in outlines_of(design, nodes).tolist()]
    for constraint, kind, rows in relations_of(design):
        placed = [row for row in rows if boxes[row.macro].placed]
        outlines = {row.macro: Outline(*boxes[row.macro][:-1]) for row in placed}
        if kind == breaches.ABUTTING:
            if len(placed) == len(rows) and (among_fixed or not all(row.is_fixed for row in rows)):
                breach = breaches.group_breach(table, rows[0].first, boxes, outlines[rows[0].macro])
                if breach.violations:
                    yield Broken(constraint, tuple(outlines), breach.violations, breach.distance)
            continue
        for row in placed:
            if row.sides and (miss := breaches.die_miss(row, outlines[row.macro])).distance:
                yield Broken(constraint, (row.macro,), 0, miss.distance)
        pairs: Iterator[tuple[Row, Row]] = combinations(placed, 2)
        if kind == breaches.CHANNEL:
            pairs = facing_pairs(placed, nodes, rows[0].x)
        for one, two in pairs:
            if among_fixed or not (one.is_fixed and two.is_fixed):
                miss = breaches.pair_miss(one, two, outlines[one.macro], outlines[two.macro])
                if miss.distance:
                    yield Broken(constraint, (one.macro, two.macro), 1, miss.distance)


def facing_pairs(rows: list[Row], nodes: Geometry, width: float) -> Iterator[tuple[Row, Row]]:
    """The pairs of placed macros that face each other at less than a width, by a sweep in x."""
    rows = sorted(rows, key=lambda row: nodes.low[row.macro, 0])
    macros = [row.macro for row in rows]
    low = nodes.low[macros]
    high = nodes.high[macros]
    for i, row in enumerate(rows):
        later = slice(i + 1, np.searchsorted(low[:, 0], high[i, 0] + width))
        gaps = np.maximum(low[later] - high[i], low[i] - high[later])
        for j in np.flatnonzero((gaps.max(axis=1) < width) & (gaps.min(axis=1) < 0)).tolist():
            yield row, rows[i + 1 + j]


def urgencies(design: Design) -> Floats:
    """For each macro, how early it should be placed, from 0 for one that nothing ties.

    Those in corners and on edges come first, and then arrays and groups, each in one run.
    """
    ranks = np.zeros(len(design.macros))
    if not design.constraints:
        return ranks
    kinds = (SameShape, Together, Abutting, MacroArray, OnEdge)
    tied = [pair for pair in constrained_macros(design) if type(pair[0]) in kinds]

    def need(pair: tuple[Constraint, Sequence[int]]) -> tuple[int, int]:
        constraint, members = pair
        if not isinstance(constraint, OnEdge):
            return kinds.index(type(constraint)), len(members)
        clauses = EDGES[constraint.edge]
        return len(kinds) + len(clauses), -len(clauses[0])

    for rank, (_, members) in enumerate(sorted(tied, key=need), 1):
        ranks[list(members)] = rank
    return ranks
