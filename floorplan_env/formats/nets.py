"""The `.nets` file, and any `.wts`, that Bookshelf and course designs keep beside their blocks."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from floorplan_env.errors import InputError, suggestion, warn
from floorplan_env.files import beside, required
from floorplan_env.formats.lines import Counts, check_counts, read_rows, to_number, unreadable
from floorplan_env.limits import check_size
from floorplan_env.model.checks import check_name
from floorplan_env.model.parts import Macro, Net, Pin

_DEGREE = re.compile(r"NetDegree\s*:\s*(\d{1,18})(?:\s+(\S+))?", re.IGNORECASE)
_PIN = re.compile(r"(\S+)(?: [BIO])?(?: ?: ?(% ?)?([^\s%]+) (% ?)?([^\s%]+))?", re.IGNORECASE)

# Every name in the file of blocks. A terminal has no macro.
Nodes = dict[str, Macro | None]


def nets_beside(blocks: Path, nodes: Nodes) -> tuple[Net, ...]:
    nets = _read_nets(required(blocks, ".nets", "the nets"), nodes, blocks.suffix)
    if (weights := beside(blocks, ".wts")).exists():
        nets = _weighted(weights, nets, nodes)
    return tuple(nets)


@dataclass
class _OpenNet:
    line: int
    degree: int
    name: str | None
    pins: list[Pin] = field(default_factory=list)


def _read_nets(path: Path, nodes: Nodes, listed_in: str) -> list[Net]:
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
            raise too_many_pins(found[-1].line, found[-1].degree)
        else:
            if row not in pins:
                pins[row] = _pin(row, nodes, listed_in)
            found[-1].pins.append(pins[row])

    counts = read_rows(path, take)
    for net in found:
        if len(net.pins) < net.degree:
            raise too_few_pins(path, net.line, net.degree, len(net.pins))
    check_net_counts(path, counts, len(found), declared, [n.line for n in found if not n.pins])
    return [Net(tuple(net.pins), name=net.name) for net in found if net.pins]


def too_many_pins(line: int, degree: int) -> InputError:
    return InputError(
        f"more pins than the NetDegree of {degree} on line {line}; "
        "correct it, or add the NetDegree line that is missing"
    )


def too_few_pins(path: Path, line: int, degree: int, pins: int) -> InputError:
    return InputError(
        f"{path}: line {line}: NetDegree is {degree}, but {pins} pins follow; "
        "correct it, and check that the file is whole"
    )


def check_net_counts(path: Path, counts: Counts, nets: int, pins: int, empty: list[int]) -> None:
    """`empty` holds the lines of the nets without pins."""
    if not nets and counts.stated.get("numnets") != 0:
        raise InputError(f"{path}: holds no nets; if that is meant, write NumNets : 0")
    stated = counts.stated.get("numnets", 0), counts.stated.get("numpins", 0)
    if counts.ends_midline and nets < stated[0] and pins < stated[1]:
        raise InputError(
            f"{path}: line {counts.last_line}: the file stops within a line, after {nets} of "
            f"{stated[0]} nets; copy it again, or if it is whole, correct NumNets and NumPins"
        )
    check_counts(path, counts, NumNets=nets, NumPins=pins)
    if empty:
        warn(f"{path}: line {empty[0]}: left out {len(empty)} nets that have no pins")


def _pin(row: str, nodes: Nodes, listed_in: str) -> Pin:
    match = _PIN.fullmatch(" ".join(row.split()))
    if not match or bool(match[2]) != bool(match[4]):
        raise unreadable(row, "NAME [B] [: DX DY], with % before both offsets or neither")
    name, percent, dx, _, dy = match.groups()
    if name not in nodes:
        raise InputError(
            f"no block or terminal is named {name!r}{suggestion(name, list(nodes))}; "
            f"add it to the {listed_in} file or correct the pin, and check that both are whole"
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
