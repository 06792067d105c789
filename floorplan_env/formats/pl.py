"""Bookshelf `.pl` files, whose rows are `NAME X Y [DIMS = (W, H)] [: ORIENTATION] [/FIXED]`.

`DIMS` are the outline as placed. They set a soft block's shape, and turn a hard block whose
orientation contradicts them. A written file has the terminals and fixed macros too.
"""

import math
import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from floorplan_env.errors import InputError, errors_prefixed, suggestion, warn
from floorplan_env.formats.document import plain
from floorplan_env.formats.ispd import placements as placement_sets
from floorplan_env.formats.lines import Counts, read_rows, to_number, unreadable, warn_moved
from floorplan_env.formats.names import spellings_of, unescaped
from floorplan_env.model.design import Design
from floorplan_env.model.orientation import CODES, ORIENTATIONS, is_turned, oriented
from floorplan_env.model.parts import Cluster, Macro, Position
from floorplan_env.model.placement import Placement

_ROW = re.compile(
    r"(?P<name>\S+) (?P<x>\S+) (?P<y>[^\s:]+)"
    r"(?: DIMS ?= ?\( ?(?P<width>[^\s,]+) ?, ?(?P<height>[^\s)]+) ?\))?"
    r"(?:(?: ?:| /(?! ?FIXED)) ?(?P<orientation>\w+))?"
    r"(?P<fixed> ?/ ?FIXED(?:_NI)?)?",
    re.IGNORECASE,
)


class PlRow(NamedTuple):
    where: str
    at: Position
    outline: tuple[float, float] | None  # DIMS: width and height as placed
    states_orientation: bool
    fixed: bool


def read_pl(path: Path, known: set[str]) -> tuple[dict[str, PlRow], Counts]:
    rows: dict[str, PlRow] = {}
    spellings = spellings_of(known, unescaped)

    def take(text: str, line: int) -> None:
        row = _ROW.fullmatch(" ".join(text.split()))
        if not row:
            raise unreadable(text, "NAME X Y [DIMS = (W, H)] [: ORIENTATION] [/FIXED]")
        name = spellings.find(row["name"]) or row["name"]
        if name not in known:
            raise InputError(
                f"the design has nothing named {name!r}{suggestion(name, sorted(known))}; "
                "check that the file belongs to this design"
            )
        if name in rows:
            raise InputError(f"{name!r} is placed twice; remove one row")
        x, y = to_number("x", row["x"]), to_number("y", row["y"])
        at = Position(x, y, (row["orientation"] or "N").upper())
        outline = None
        if row["width"]:
            outline = to_number("width", row["width"]), to_number("height", row["height"])
        where = f"{path}: line {line}"
        rows[name] = PlRow(where, at, outline, bool(row["orientation"]), bool(row["fixed"]))

    return rows, read_rows(path, take)


def position_of(node: Macro | Cluster, row: PlRow) -> Position:
    """Where a row puts a node. If its DIMS and its orientation disagree, DIMS decide."""
    at = row.at
    if row.outline is None:
        return at
    with errors_prefixed(row.where):
        width, height = oriented(*row.outline, at.orientation)
        if isinstance(node, Macro) and node.aspect is not None:
            return Position(at.x, at.y, at.orientation, width, height)
        if is_size(node, width, height):
            return at
        if is_size(node, height, width):
            quarter = -1 if is_turned(at.orientation) else 1
            return Position(at.x, at.y, ORIENTATIONS[CODES[at.orientation] + quarter])
        raise InputError(
            f"{node.name!r} is {node.width:g} x {node.height:g} and not soft, but DIMS say "
            f"{row.outline[0]:g} x {row.outline[1]:g}; correct or remove them"
        )


def is_size(node: Macro | Cluster, width: float, height: float) -> bool:
    """Whether the node has this size, to the six digits that other programs print."""
    same_width = math.isclose(node.width, width, rel_tol=1e-5)
    return same_width and math.isclose(node.height, height, rel_tol=1e-5)


def read_placement(path: Path, design: Design) -> Placement:
    if original := placement_sets.original_set(design):
        return placement_sets.read_placement(path, design, original)
    nodes: dict[str, Macro | Cluster] = {macro.name: macro for macro in design.macros}
    clusters = {cluster.name: cluster for cluster in design.clusters}
    terminals = {terminal.name: terminal for terminal in design.terminals}
    nodes |= clusters
    x, y = design.origin
    rows = {
        name: row._replace(at=replace(row.at, x=row.at.x - x, y=row.at.y - y))
        for name, row in read_pl(path, {*nodes, *terminals})[0].items()
    }
    placed = {name: position_of(nodes[name], row) for name, row in rows.items() if name in nodes}

    turned = [
        name
        for name, at in placed.items()
        if rows[name].states_orientation and at.orientation != rows[name].at.orientation
    ]
    if turned:
        warn(
            f"{rows[turned[0]].where}: the orientation contradicts DIMS for {len(turned)} blocks, "
            f"first {turned[0]!r}; each was turned by a quarter to match its DIMS"
        )
    moved = [
        name
        for name, row in rows.items()
        if name in terminals
        and math.dist((row.at.x, row.at.y), (terminals[name].x, terminals[name].y))
        > design.tolerance
    ]
    if moved:
        warn_moved(rows[moved[0]].where, moved[0], len(moved))
    return Placement(
        design,
        {name: at for name, at in placed.items() if name not in clusters},
        {name: at for name, at in placed.items() if name in clusters},
    )


def placement_text(placement: Placement) -> str:
    """A whole `.pl`, with fixed macros and terminals, so that it can replace a design's own."""
    design = placement.design
    x, y = design.origin
    if original := placement_sets.original_set(design):
        return placement_sets.placement_text(placement, original)
    fixed = {macro.name: macro.fixed for macro in design.macros if macro.fixed}
    lines = ["UCLA pl 1.0", ""]
    for name, at in {**fixed, **placement.macros, **placement.clusters}.items():
        line = _row_start(name, at.x + x, at.y + y)
        if at.width is not None and at.height is not None:
            width, height = oriented(at.width, at.height, at.orientation)
            line += f"\tDIMS = ({plain(width)}, {plain(height)})"
        lines.append(f"{line}\t: {at.orientation}{' /FIXED' if name in fixed else ''}")
    lines += [_row_start(t.name, t.x + x, t.y + y) for t in design.terminals]
    return "\n".join(lines) + "\n"


def _row_start(name: str, x: float, y: float) -> str:
    if " " in name or name.startswith("#"):
        raise InputError(f"a .pl file cannot hold the name {name!r}; write .json instead")
    return f"{name}\t{plain(x)}\t{plain(y)}"
