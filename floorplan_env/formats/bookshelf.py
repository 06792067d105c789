"""Bookshelf floorplans: `.blocks`, with `.nets`, `.pl` and any `.wts` beside it.

The `.hardblocks` and `.softblocks` files of university courses differ only in two keywords.
"""

import re
from dataclasses import replace
from pathlib import Path

from floorplan_env.errors import InputError, errors_prefixed
from floorplan_env.files import beside, name_of, required
from floorplan_env.formats.lines import (
    DEFAULT_DEAD_SPACE,
    Counts,
    check_counts,
    read_rows,
    to_number,
    unreadable,
)
from floorplan_env.formats.nets import Nodes, nets_beside
from floorplan_env.formats.pl import Row, position, read_pl
from floorplan_env.limits import check_size
from floorplan_env.model.checks import check_name
from floorplan_env.model.design import Design, square_side
from floorplan_env.model.parts import Die, Macro, Position, Terminal

_CORNER = re.compile(r"\(\s*([^\s,()]+)\s*,\s*([^\s,()]+)\s*\)")


def read_design(path: Path) -> Design:
    nodes = _read_blocks(path)
    nets = nets_beside(path, nodes)
    pl = beside(path, ".pl")
    if None in nodes.values():
        required(path, ".pl", "the terminals' positions")
    rows, counts = read_pl(pl, set(nodes)) if pl.exists() else ({}, Counts())

    macros = tuple(_fixed(macro, rows.get(macro.name)) for macro in nodes.values() if macro)
    terminals = []
    for name in (name for name, macro in nodes.items() if macro is None):
        if name not in rows:
            raise counts.no_position(pl, name)
        terminals.append(Terminal(name, rows[name].at.x, rows[name].at.y))

    with errors_prefixed(path):
        return Design(name_of(path), implied_die(macros, terminals), macros, nets, tuple(terminals))


def implied_die(macros: tuple[Macro, ...], terminals: list[Terminal]) -> Die:
    """The terminals' extent, widened to at least the square with 15% dead space."""
    side = square_side(macros, DEFAULT_DEAD_SPACE)
    return Die(max([side, *(t.x for t in terminals)]), max([side, *(t.y for t in terminals)]))


def _fixed(macro: Macro, row: Row | None) -> Macro:
    if row is None or not row.fixed:
        return macro
    at = position(macro, row)
    fixed = Position(at.x, at.y, at.orientation)
    if at.width is None or at.height is None:
        return replace(macro, fixed=fixed)
    return Macro(macro.name, at.width, at.height, fixed=fixed)


def _read_blocks(path: Path) -> Nodes:
    nodes: Nodes = {}
    macros: list[Macro] = []

    def take(row: str, line: int) -> None:
        name, *words = row.split()
        check_name(name)
        if name in nodes:
            raise InputError(f"the name {name!r} is used twice; rename one")
        macro = _block(name, words, row)
        nodes[name] = macro
        if macro:
            macros.append(macro)
            check_size(macros=len(macros))

    counts = read_rows(path, take)
    if not macros:
        raise InputError(f"{path}: holds no blocks; check that the file is whole")
    soft = sum(macro.aspect is not None for macro in macros)
    check_counts(
        path,
        counts,
        NumSoftRectangularBlocks=soft,
        NumSoftBlocks=soft,
        NumHardRectilinearBlocks=len(macros) - soft,
        NumTerminals=len(nodes) - len(macros),
    )
    return nodes


def _block(name: str, words: list[str], row: str) -> Macro | None:
    kind = words[0].lower() if words else ""
    if kind == "terminal" and len(words) == 1:
        return None
    if kind in ("softrectangular", "softrectilinear") and len(words) == 4:
        low, high = (to_number("aspect", word) for word in words[2:])
        return Macro.soft(name, to_number("area", words[1]), (low, high))
    if kind == "hardrectilinear" and len(words) > 2:
        outline = " ".join(words[2:])
        corners = _CORNER.findall(outline)
        if words[1] == str(len(corners)) and not _CORNER.sub("", outline).strip():
            return _rectangle(name, [(to_number("x", x), to_number("y", y)) for x, y in corners])
    raise unreadable(
        row,
        "NAME hardrectilinear 4 (0, 0) (0, H) (W, H) (W, 0), "
        "NAME softrectangular AREA LOW HIGH, or NAME terminal",
    )


def _rectangle(name: str, corners: list[tuple[float, float]]) -> Macro:
    xs, ys = (sorted(set(axis)) for axis in zip(*corners, strict=True))
    if not len(xs) == len(ys) == 2 or len(set(corners)) != 4:
        raise InputError(f"{name!r} is not a rectangle; give the four corners of its bounding box")
    return Macro(name, xs[1] - xs[0], ys[1] - ys[0])
