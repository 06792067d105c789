"""Bookshelf floorplans, and the forms of them that university courses use.

- A `.blocks`, `.hardblocks` or `.softblocks` has rows `NAME terminal`,
  `NAME softrectangular AREA LOW HIGH` and `NAME hardrectilinear 4 (0, 0) (0, H) (W, H) (W, 0)`.
  The `.pl` beside it gives only the terminals and the `/FIXED` blocks.
- A `.block` has rows `Outline: WIDTH HEIGHT`, `NAME WIDTH HEIGHT` and `NAME terminal X Y`.
- The `.nets` has `NetDegree : COUNT [NAME]`, then that many of `NODE [B|I|O] [: DX DY]`. Offsets
  are from the block's centre, and `%DX %DY` are percentages of its size.
- An optional `.wts` has rows `NET WEIGHT`.

Keywords may be in any case, `#` starts a comment, and the title and header counts are optional.
"""

import re
from dataclasses import replace
from pathlib import Path

from floorplan_env.errors import InputError, errors_prefixed, warn
from floorplan_env.files import beside, kind_of, name_of, required
from floorplan_env.formats.lines import (
    DEFAULT_DEAD_SPACE,
    Counts,
    check_counts,
    read_rows,
    to_number,
    unreadable,
)
from floorplan_env.formats.nets import Nodes, nets_beside
from floorplan_env.formats.pl import PlRow, position_of, read_pl
from floorplan_env.limits import check_size
from floorplan_env.model.checks import check_name
from floorplan_env.model.design import Design, square_side
from floorplan_env.model.parts import Die, Macro, Position, Terminal

_CORNER = re.compile(r"\(\s*([^\s,()]+)\s*,\s*([^\s,()]+)\s*\)")
_OUTLINE = re.compile(r"Outline\s*:(.*)", re.IGNORECASE)


def read_design(path: Path) -> Design:
    if kind_of(path) == ".block":
        return _read_course_design(path)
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
        return Design(
            name_of(path), _implied_die(macros, terminals), macros, nets, tuple(terminals)
        )


def _implied_die(macros: tuple[Macro, ...], terminals: list[Terminal]) -> Die:
    """The terminals' extent, widened to at least the square with 15% dead space."""
    side = square_side(macros, DEFAULT_DEAD_SPACE)
    return Die(max([side, *(t.x for t in terminals)]), max([side, *(t.y for t in terminals)]))


def _fixed(macro: Macro, row: PlRow | None) -> Macro:
    if row is None or not row.fixed:
        return macro
    at = position_of(macro, row)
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


def _read_course_design(path: Path) -> Design:
    nodes: Nodes = {}
    dies: list[Die] = []
    macros: list[Macro] = []
    terminals: list[Terminal] = []

    def take(row: str, line: int) -> None:
        name, *words = row.split()
        if outline := _OUTLINE.fullmatch(row):
            if dies:
                raise InputError("a second Outline; remove one")
            if len(sides := outline[1].split()) != 2:
                raise unreadable(row, "Outline: WIDTH HEIGHT")
            dies.append(Die(to_number("width", sides[0]), to_number("height", sides[1])))
        elif name in nodes:
            raise InputError(f"the name {name!r} is used twice; rename one")
        elif len(words) == 3 and words[0].lower() == "terminal":
            terminals.append(Terminal(name, to_number("x", words[1]), to_number("y", words[2])))
            nodes[name] = None
        elif len(words) == 2 and words[0].lower() != "terminal":
            macros.append(Macro(name, to_number("width", words[0]), to_number("height", words[1])))
            nodes[name] = macros[-1]
            check_size(macros=len(macros))
        else:
            raise unreadable(row, "NAME WIDTH HEIGHT, NAME terminal X Y, or Outline: WIDTH HEIGHT")

    counts = read_rows(path, take)
    if not macros:
        raise InputError(f"{path}: holds no blocks; check that the file is whole")
    check_counts(path, counts, NumBlocks=len(macros), NumTerminals=len(terminals))
    nets = nets_beside(path, nodes)
    if not dies:
        warn(f"{path}: has no row Outline: WIDTH HEIGHT, so the die comes from its blocks' area")
    with errors_prefixed(path):
        die = dies[0] if dies else _implied_die(tuple(macros), terminals)
        return Design(name_of(path), die, tuple(macros), nets, tuple(terminals))
