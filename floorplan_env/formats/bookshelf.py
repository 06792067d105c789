"""Bookshelf floorplans: `.blocks`, with `.nets`, `.pl` and any `.wts` beside it."""

import re
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path

from floorplan_env.errors import InputError, located, suggestion, warn
from floorplan_env.files import name_of
from floorplan_env.formats.lines import check_counts, read_rows, to_number, unreadable
from floorplan_env.formats.pl import Row, position, read_pl
from floorplan_env.limits import check_size
from floorplan_env.model.design import Design, square_side
from floorplan_env.model.parts import Die, Macro, Net, Pin, Position, Terminal, check_name

DEFAULT_DEAD_SPACE = 0.15

_CORNER = re.compile(r"\(\s*([^\s,()]+)\s*,\s*([^\s,()]+)\s*\)")
_DEGREE = re.compile(r"NetDegree\s*:\s*(\d{1,18})(?:\s+(\S+))?", re.IGNORECASE)
_PIN = re.compile(r"(\S+)(?: [BIO])?(?: ?: ?(% ?)?([^\s%]+) (% ?)?([^\s%]+))?", re.IGNORECASE)

# Every name in the `.blocks` file. A terminal has no macro.
Nodes = dict[str, Macro | None]


def read_design(path: Path) -> Design:
    """The die is the terminals' extent, widened to at least the square with 15% dead space."""
    nodes = _read_blocks(path)
    nets = _read_nets(_required(path, ".nets", "the nets"), nodes)
    if (weights := _beside(path, ".wts")).exists():
        nets = _weighted(weights, nets, nodes)
    pl = _beside(path, ".pl")
    if None in nodes.values():
        _required(path, ".pl", "the terminals' positions")
    rows = read_pl(pl, set(nodes)) if pl.exists() else {}

    macros = tuple(_fixed(macro, rows.get(macro.name)) for macro in nodes.values() if macro)
    terminals = []
    for name in (name for name, macro in nodes.items() if macro is None):
        if name not in rows:
            raise InputError(f"{pl}: the terminal {name!r} has no position; add a row {name} X Y")
        terminals.append(Terminal(name, rows[name].at.x, rows[name].at.y))

    with located(path):
        side = square_side(macros, DEFAULT_DEAD_SPACE)
        die = Die(max([side, *(t.x for t in terminals)]), max([side, *(t.y for t in terminals)]))
        return Design(name_of(path), die, macros, tuple(nets), tuple(terminals))


def _beside(path: Path, suffix: str) -> Path:
    """The file of the same name with `suffix` in any case, that of `path` first."""
    usual = path.with_suffix(suffix.upper() if path.suffix.isupper() else suffix)
    spellings = product(*({letter, letter.upper()} for letter in suffix))
    others = sorted(path.with_suffix("".join(letters)) for letters in spellings)
    return next((other for other in (usual, *others) if other.exists()), usual)


def _required(path: Path, suffix: str, content: str) -> Path:
    if not (other := _beside(path, suffix)).exists():
        raise InputError(f"{other}: missing, and it holds {content}; put it beside {path.name}")
    return other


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
        nodes[name] = macro = _block(name, words, row)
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
        NumHardRectilinearBlocks=len(macros) - soft,
        NumTerminals=len(nodes) - len(macros),
    )
    return nodes


def _block(name: str, words: list[str], row: str) -> Macro | None:
    kind = words[0].lower() if words else ""
    if kind == "terminal" and len(words) == 1:
        return None
    if kind == "softrectangular" and len(words) == 4:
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


@dataclass
class _OpenNet:
    line: int
    degree: int
    name: str | None
    pins: list[Pin] = field(default_factory=list)


def _read_nets(path: Path, nodes: Nodes) -> list[Net]:
    found: list[_OpenNet] = []
    pins: dict[str, Pin] = {}  # by row, as most rows repeat
    declared = 0

    def take(row: str, line: int) -> None:
        nonlocal declared
        if start := _DEGREE.fullmatch(row):
            if start[2]:
                check_name(start[2])
            found.append(_OpenNet(line, int(start[1]), start[2]))
            declared += found[-1].degree
            check_size(pins=declared)
        elif not found or row.lower().startswith("netdegree"):
            raise unreadable(row, "NetDegree : COUNT [NAME], followed by that many pins")
        elif len(found[-1].pins) == found[-1].degree:
            raise InputError(
                f"more pins than the NetDegree of {found[-1].degree} on line {found[-1].line}; "
                "correct it, or add the NetDegree line that is missing"
            )
        else:
            if row not in pins:
                pins[row] = _pin(row, nodes)
            found[-1].pins.append(pins[row])

    counts = read_rows(path, take)
    for net in found:
        if len(net.pins) < net.degree:
            raise InputError(
                f"{path}: line {net.line}: NetDegree is {net.degree}, but {len(net.pins)} pins "
                "follow; correct it, and check that the file is whole"
            )
    if not found and counts.get("numnets") != 0:
        raise InputError(f"{path}: holds no nets; if that is meant, write NumNets : 0")
    check_counts(path, counts, NumNets=len(found), NumPins=declared)
    if empty := [net for net in found if not net.pins]:
        warn(f"{path}: line {empty[0].line}: left out {len(empty)} nets that have no pins")
    return [Net(tuple(net.pins), name=net.name) for net in found if net.pins]


def _pin(row: str, nodes: Nodes) -> Pin:
    match = _PIN.fullmatch(" ".join(row.split()))
    if not match or bool(match[2]) != bool(match[4]):
        raise unreadable(row, "NAME [B] [: DX DY], with % before both offsets or neither")
    name, percent, dx, _, dy = match.groups()
    if name not in nodes:
        raise InputError(
            f"no block or terminal is named {name!r}{suggestion(name, list(nodes))}; "
            "add it to the .blocks file or correct the pin"
        )
    macro = nodes[name]
    if dx is None or (percent and macro is None):
        return Pin(name)
    x, y = to_number("the x offset", dx), to_number("the y offset", dy)
    if not percent or macro is None:
        return Pin(name, x, y)
    if macro.aspect is not None:
        return Pin(name, x / 100, y / 100, relative=True)
    return Pin(name, x * macro.width / 100, y * macro.height / 100)


def _weighted(path: Path, nets: list[Net], nodes: Nodes) -> list[Net]:
    """Apply the weights of named nets. Those of blocks mean nothing to a floorplan."""
    named = {net.name: net for net in nets}
    weights: dict[str | None, float] = {}

    def take(row: str, line: int) -> None:
        name, *values = row.split()
        if name in weights:
            raise InputError(f"the net {name!r} has two weights; remove one row")
        if name in named and len(values) == 1:
            weights[name] = replace(named[name], weight=to_number("weight", values[0])).weight
        elif name not in nodes:
            raise unreadable(row, "NAME WEIGHT, with the name of a net from the .nets file")

    read_rows(path, take)
    return [replace(net, weight=weights[net.name]) if net.name in weights else net for net in nets]
