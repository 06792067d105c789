"""A placement set as a chip. No file says which nodes are macros, pads or standard cells."""

import math
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from floorplan_env.errors import InputError, errors_prefixed, warn
from floorplan_env.files import name_of
from floorplan_env.formats.ispd.aux_file import member_files
from floorplan_env.formats.ispd.nets import no_wires, read_wires, with_weights
from floorplan_env.formats.ispd.nodes import (
    FIXED,
    FREE,
    NOT_IN_IMAGE,
    NodesFile,
    Positions,
    read_nodes,
    read_positions,
)
from floorplan_env.formats.ispd.rows import RowArea, commonest, read_row_area
from floorplan_env.formats.lines import DEFAULT_DEAD_SPACE, Counts
from floorplan_env.limits import MAX_MACROS, SMALLEST
from floorplan_env.model.chip import Chip
from floorplan_env.model.contradictions import warn_of_fixed_overlaps
from floorplan_env.model.design import Design
from floorplan_env.model.geometry import Floats, Ints, oriented_offsets
from floorplan_env.model.orientation import ORIENTATIONS
from floorplan_env.model.parts import Blockage, Die, Macro, Position, Terminal
from floorplan_env.model.standard_cells import StandardCells, Wires

TALLEST_CELL = 4  # rows, in a library with cells of several heights


class Roles(NamedTuple):
    """Each node is in one of these."""

    macros: Ints
    terminals: Ints
    cells: Ints


@dataclass(frozen=True, eq=False)
class OriginalSet:
    """What a design keeps of its placement set, to read and write a `.pl` of every node."""

    nodes: NodesFile
    positions: Positions
    roles: Roles


def read_chip(path: Path) -> Chip:
    files = member_files(path)
    nodes = read_nodes(files[".nodes"])
    positions = initial_positions(files.get(".pl"), nodes)
    core = read_row_area(files[".scl"]) if ".scl" in files else None
    roles = roles_of(nodes, positions.fixing, core)
    original = OriginalSet(nodes, positions, roles)
    wires = read_wires(files[".nets"], nodes) if ".nets" in files else no_wires()
    if ".wts" in files and ".nets" in files:
        wires = with_weights(files[".wts"], wires, nodes)
    with errors_prefixed(path):
        frame = _frame(name_of(path), original, core)
    warn_of_fixed_overlaps(frame, path)
    read = tuple(dict.fromkeys((path, *files.values())))
    cells = StandardCells(nodes.size[roles.cells], core.rows if core else None)
    return Chip(frame, cells, _renumbered(wires, original), read, original)


def initial_positions(pl: Path | None, nodes: NodesFile) -> Positions:
    """A node is fixed if either file says so."""
    counts = Counts()
    positions = read_positions(pl, nodes, counts) if pl else Positions.none(len(nodes.index))
    for node in np.flatnonzero((nodes.fixing != FREE) & ~positions.placed)[:1]:
        name = list(nodes.index)[node]
        if pl:
            raise counts.no_position(pl, name)
        raise InputError(
            f"{nodes.path}: line {nodes.lines[node]}: the terminal {name!r} has no position, as "
            "the set has no .pl file; put one beside this file, and list it in any .aux"
        )
    return positions._replace(fixing=np.maximum(positions.fixing, nodes.fixing))


def _frame(name: str, original: OriginalSet, core: RowArea | None) -> Design:
    """The design without its cells and nets."""
    nodes = original.nodes
    positions = original.positions
    roles = original.roles
    names = list(nodes.index)
    outline = positions.outline(nodes.size)
    low, high = (core.low, core.high) if core else implied_core(original, outline)
    corner = positions.corner - low

    def macro(i: int) -> Macro:
        x, y = corner[i].tolist()
        orientation = ORIENTATIONS[positions.orientation[i]]
        fixed = Position(x, y, orientation) if positions.fixing[i] else None
        return Macro(names[i], nodes.size[i, 0], nodes.size[i, 1], nodes.orientations(i), fixed)

    pads = roles.terminals
    centres = (corner[pads] + outline[pads] / 2).tolist()
    # A small fixed node is a point to its nets, but in the rows it is still in a macro's way.
    inside = np.minimum(corner[pads] + outline[pads], high - low) - corner[pads].clip(min=0)
    solid = pads[(positions.fixing[pads] == FIXED) & (inside >= SMALLEST).all(axis=1) & bool(core)]
    return Design(
        name,
        Die(*(high - low).tolist()),
        tuple(map(macro, roles.macros.tolist())),
        terminals=tuple(Terminal(names[i], *at) for i, at in zip(pads, centres, strict=True)),
        blockages=tuple(
            Blockage(*box) for box in np.hstack([corner[solid], outline[solid]]).tolist()
        ),
        origin=tuple(low.tolist()),
    )


def implied_core(original: OriginalSet, outline: Floats) -> tuple[Floats, Floats]:
    """The box around (0, 0) and all that is fixed, widened to a square that holds every node."""
    fixed = original.positions.fixing != FREE
    low = original.positions.corner[fixed].min(axis=0, initial=0.0)
    high = (original.positions.corner + outline)[fixed].max(axis=0, initial=0.0)
    side = math.sqrt((1 + DEFAULT_DEAD_SPACE) * outline.prod(axis=1).sum())
    return low, np.maximum(high, low + np.maximum(side, outline[~fixed].max(axis=0, initial=0.0)))


def _renumbered(wires: Wires, original: OriginalSet) -> Wires:
    """The wires without empty nets, and with nodes numbered as macros, terminals, then cells."""
    number = np.argsort(np.concatenate(original.roles), kind="stable")
    node = number[wires.node]
    first = len(original.roles.macros)
    # A terminal has no orientation, so its pins are turned now.
    on_pad = np.flatnonzero((node >= first) & (node < first + len(original.roles.terminals)))
    codes = original.positions.orientation[wires.node[on_pad]]
    offset = wires.offset
    offset[on_pad] = oriented_offsets(offset[on_pad], codes)
    kept = wires.degrees > 0
    names = list(compress(wires.names, kept.tolist()))
    return Wires(wires.degrees[kept], node, offset, wires.weights[kept], names)


def roles_of(nodes: NodesFile, fixing: Ints, core: RowArea | None) -> Roles:
    free = fixing == FREE
    width, height = nodes.size.T
    solid = (np.minimum(width, height) >= SMALLEST) & (fixing != NOT_IN_IMAGE)
    row = row_limit(nodes, fixing, core)
    extent = np.where(free, height, np.maximum(width, height)) * solid
    macro = extent > row
    tall = extent > TALLEST_CELL * row
    if 0 < tall.sum() <= MAX_MACROS < macro.sum():
        warn(
            f"{nodes.path}: {macro.sum():,} nodes are larger than a row, which is too many macros; "
            f"the {tall.sum():,} that are larger than {TALLEST_CELL} rows count as macros"
        )
        macro = tall
    # A set of blocks has a few small ones, and no standard cells.
    small = height[free & solid & ~macro]
    if len(small) < macro.sum() <= MAX_MACROS - len(small) and (abs(small / row - 1) > 0.01).all():
        macro |= free & solid
    if not macro.any():
        macro = free & solid
        if not 0 < macro.sum() <= MAX_MACROS:
            raise InputError(
                f"{nodes.path}: holds no macros, as no node is taller than a row; "
                "give a design that has some"
            )
    for node in np.flatnonzero(macro)[MAX_MACROS:][:1]:
        raise InputError(
            f"{nodes.path}: line {nodes.lines[node]}: more than {MAX_MACROS:,} macros, the limit; "
            "split or cluster the design"
        )
    return Roles(
        macros=np.flatnonzero(macro),
        terminals=np.flatnonzero(~macro & ~free),
        cells=np.flatnonzero(~macro & free),
    )


def row_limit(nodes: NodesFile, fixing: Ints, core: RowArea | None) -> float:
    """The length past which a node is larger than a row."""
    return 1.001 * (core.row_height if core else _row_height(nodes, fixing))


def _row_height(nodes: NodesFile, fixing: Ints) -> float:
    """Guess the row height: that of most movable nodes, or else less than that of any."""
    heights = nodes.size[fixing == FREE, 1]
    if not len(heights):
        return 0.0
    height, count = commonest(heights)
    return height if 2 * count > len(heights) else float(heights.min()) / 2
