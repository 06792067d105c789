"""A design's relations as the legaliser keeps them.

Macros that must share an outline get one before the search, and keep it. An array is laid out
whole, and then moves as a *piece* behind its first member. All else that is broken has a cost.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from floorplan_agents.repair.board import Board, run_kernel, updated
from floorplan_env import Design, Placement, Position
from floorplan_env.kernels.records import Array
from floorplan_env.model import breaches
from floorplan_env.model.bounds import pitch_of, up_to_pitch
from floorplan_env.model.geometry import Flags, Floats, Geometry, Ints, geometry
from floorplan_env.model.pieces import (
    Size,
    common_sizes,
    corner_range,
    shape_classes,
    site_offsets,
    stances,
)
from floorplan_env.model.relations import (
    Relation,
    outlines_of,
    relation_table,
    relations_of,
    renumbered,
)


class Ties(NamedTuple):
    """Macros are numbered as on the board, movers first."""

    table: Array  # empty if the design has no relation
    outlines: Array
    orientation: Ints  # of each form
    piece: Ints  # for each mover: the first row of the array that it moves with, or NO_ROW
    leader: Ints  # the first member of that, or else itself
    offset: Floats  # (2, movers): its corner, from its leader's
    beyond: Floats  # (2, movers): how far a leader's piece reaches past its own outline
    pinned: Flags  # which movers sliding must leave alone, as it knows no relations


def ties_of(placement: Placement, movers: list[int], orientation: Ints) -> Ties:
    """The arrays of `placement` must be laid out."""
    design = placement.design
    nodes = geometry(placement)
    order = np.append(movers, np.setdiff1d(np.arange(len(design.macros)), movers))
    number = np.argsort(order)
    table = relation_table(design)
    ties = Ties(
        table=renumbered(table, order),
        outlines=outlines_of(design, nodes)[order[: len(table)]],
        orientation=orientation,
        piece=np.full(len(movers), breaches.NO_ROW),
        leader=np.arange(len(movers)),
        offset=np.zeros((2, len(movers))),
        beyond=np.zeros((2, len(movers))),
        pinned=np.zeros(len(movers), np.bool_),
    )
    for relation in relations_of(design):
        own = number[relation.macros]
        ties.pinned[own[own < len(movers)]] |= relation.kind != breaches.CHANNEL
        if relation.kind == breaches.ARRAY and own.max() < len(movers):
            offsets = site_offsets(relation, _size_of(nodes, relation.macros[0]))
            ties.piece[own] = relation.rows[0].first
            ties.leader[own] = own[0]
            ties.offset[:, own] = offsets.T
            ties.beyond[:, own[0]] = offsets.max(axis=0)
    return ties


def note_outlines(ties: Ties, board: Board, taken: Ints) -> None:
    """Bring the movers' outlines up to date."""
    if len(ties.table):
        own = ties.outlines[: board.movers]
        low = board.low[:, : board.movers]
        own["left"], own["bottom"] = low
        own["right"], own["top"] = low + board.size[:, : board.movers]
        own["orientation"] = ties.orientation[taken]
        own["placed"] = np.isfinite(low[0])


def are_kept(ties: Ties, board: Board, taken: Ints) -> bool:
    """Whether the movers break no relation where this board has them."""
    if not len(ties.table):
        return True
    note_outlines(ties, board, taken)
    distances = np.zeros(board.movers)
    run_kernel(_measure, ties.table, ties.outlines, distances)
    return not distances.any()


def _measure(table: Array, outlines: Array, distances: Floats) -> None:
    for i in range(len(distances)):
        own = breaches.outline_of(outlines[i])
        distances[i] = breaches.breach_of(table, outlines, i, own).distance


def _size_of(nodes: Geometry, macro: int) -> Size:
    width, height = nodes.shape[macro].tolist()
    return (height, width) if nodes.orientation[macro] % 2 else (width, height)


def _held(placement: Placement, macros: list[int], names: Collection[str]) -> list[int]:
    """Those that stand somewhere and may not move."""
    own = ((i, placement.design.macros[i]) for i in macros)
    return [i for i, m in own if m.fixed or (m.name not in names and m.name in placement.macros)]


def sites_beside_held(placement: Placement, names: Collection[str]) -> dict[str, Position]:
    """Those of the named macros whose arrays have a member that may not move, at their sites."""
    design = placement.design
    positions: dict[str, Position] = {}
    for array in relations_of(design, breaches.ARRAY):
        for held in _held(placement, array.macros, names)[:1]:
            nodes = geometry(placement)
            size = _size_of(nodes, held)
            offsets = site_offsets(array, size)
            corners = nodes.low[held] - offsets[array.macros.index(held)] + offsets
            positions |= _stood(placement, array.macros, names, size, corners)
    return positions


def with_pieces_formed(placement: Placement, names: Collection[str]) -> Placement:
    """The named macros in the outlines that they share, and in their arrays' rows and columns."""
    design = placement.design
    for members in shape_classes(design):
        nodes = geometry(placement)
        arrays = [one for one in relations_of(design, breaches.ARRAY) if one.macros[0] in members]
        deciding = _held(placement, members, names) or [i for i in members if nodes.placed[i]]
        if not deciding or (size := _shared_size(design, nodes, members, deciding, arrays)) is None:
            continue
        corners = nodes.centres[: len(design.macros)] - np.divide(size, 2)
        is_kept = np.array([_size_of(nodes, i) == size for i in range(len(corners))])
        corners[is_kept] = nodes.low[: len(corners)][is_kept]
        for array in arrays:
            if nodes.placed[array.macros].any():
                offsets = site_offsets(array, size)
                corner = np.nanmedian(corners[array.macros] - offsets, axis=0)
                corners[array.macros] = _allowed(design, array, size, corner) + offsets
        placement = updated(placement, _stood(placement, members, names, size, corners[members]))
    return updated(placement, sites_beside_held(placement, names))


def _shared_size(
    design: Design, nodes: Geometry, members: list[int], deciding: list[int], arrays: list[Relation]
) -> Size | None:
    """The commonest outline of those `deciding`, or their middle one, that the arrays can have."""
    counts = Counter(_size_of(nodes, i) for i in deciding)
    middle = np.median([np.log(width / height) for width, height in counts.elements()])
    wanted = sorted(
        counts, key=lambda size: (-counts[size], abs(np.log(size[0] / size[1]) - middle))
    )

    def lacks_room(size: Size) -> bool:
        ranges = (corner_range(design, array, size) for array in arrays)
        return any((least > most + design.tolerance).any() for least, most in ranges)

    return min(common_sizes(design, members, wanted), key=lacks_room, default=None)


def _allowed(design: Design, array: Relation, size: Size, corner: Floats) -> Floats:
    """The nearest corner in the array's range and on the pitch."""
    least, most = corner_range(design, array, size)
    if (least > most + design.tolerance).any():
        least = np.zeros(2)
        most = (design.die.width, design.die.height) - site_offsets(array, size).max(axis=0) - size
    return 0.0 - up_to_pitch(-corner.clip(least, most).clip(0), pitch_of(design), design.tolerance)


def _stood(
    placement: Placement, members: list[int], names: Collection[str], size: Size, corners: Floats
) -> dict[str, Position]:
    """The named ones of some macros with this outline, each at its corner."""
    positions = {}
    for i, (x, y) in zip(members, corners.tolist(), strict=True):
        macro = placement.design.macros[i]
        usual = placement.macros.get(macro.name, Position(0, 0)).orientation
        stance = next(stances(placement.design, macro, size, usual), None)
        if stance and macro.name in names and not macro.fixed:
            positions[macro.name] = replace(stance, x=x, y=y)
    return positions
