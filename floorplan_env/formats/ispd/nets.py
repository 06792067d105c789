"""The `.nets` and `.wts` files of a placement set."""

import re
from pathlib import Path

import numpy as np

from floorplan_env.errors import InputError, suggestion
from floorplan_env.formats.ispd.nodes import NodesFile
from floorplan_env.formats.ispd.table import Rows, indices, read_table, repeated
from floorplan_env.formats.lines import Counts
from floorplan_env.formats.names import first_unprintable
from floorplan_env.formats.nets import check_net_counts, too_few_pins, too_many_pins
from floorplan_env.limits import MAX_PINS, SMALLEST
from floorplan_env.model.geometry import Flags, Floats, Ints
from floorplan_env.model.standard_cells import Wires

_FORM = "NetDegree : COUNT [NAME], followed by that many of NAME [I|O|B] [: DX DY]"
_DIRECTIONS = {"O": 1, "I": 0, "B": 0}


def no_wires() -> Wires:
    return Wires(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros((0, 2)), np.zeros(0), [])


def read_wires(path: Path, nodes: NodesFile, drivers_first: bool = True) -> Wires:
    """The nets of a `.nets` file, with nodes numbered as in the `.nodes` file.

    Without `drivers_first`, pins stay in the file's order.
    """
    counts = Counts()
    heads = []
    pins = []
    seen = 0
    declared = 0
    names: list[str | None] = []
    for rows in read_table(path, _FORM, counts):
        is_head = rows.opens_with("netdegree")
        head = rows.all[is_head]
        pin = rows.all[~is_head]
        if not names:  # the first row must begin a net
            rows.refuse(rows.all[:1][~is_head[:1]])
        degrees = _degrees(rows, head)
        for row in head[declared + np.cumsum(degrees) > MAX_PINS][:1]:
            rows.fail(row, f"more than {MAX_PINS:,} pins, the limit; split or cluster the design")
        names += _names(rows, head)
        heads.append((degrees, seen + head - np.arange(len(head)), rows.lines[head]))
        pins.append((*_pins(rows, pin, nodes), rows.lines[pin]))
        seen += len(pin)
        declared += int(degrees.sum())
        if seen > declared:
            break  # the error is raised below
    degrees, starts, lines = map(np.concatenate, zip(*heads, strict=True))
    node, offset, drives, pin_lines = map(np.concatenate, zip(*pins, strict=True))
    del heads, pins

    found = np.diff(starts, append=seen)
    for net in np.flatnonzero(found != degrees)[:1]:
        if found[net] < degrees[net]:
            raise too_few_pins(path, lines[net], degrees[net], found[net])
        extra = pin_lines[starts[net] + degrees[net]]
        raise InputError(f"{path}: line {extra}: {too_many_pins(lines[net], degrees[net])}")
    check_net_counts(path, counts, len(degrees), seen, lines[degrees == 0].tolist())

    order = _drivers_first(starts, degrees, drives) if drivers_first else slice(None)
    return Wires(degrees, node[order], offset[order], np.ones(len(degrees)), names)


def _degrees(rows: Rows, head: Ints) -> Ints:
    rows.refuse(head[(rows.lengths[head] < 2) | (rows.lengths[head] > 3)])
    words = rows.words(head, 1)
    degrees = indices(words, {w: min(int(w), MAX_PINS + 1) for w in set(words) if _is_count(w)})
    rows.refuse(head[degrees < 0])
    return degrees


def _is_count(word: str) -> bool:
    return bool(re.fullmatch(r"[0-9]{1,18}", word))


def _names(rows: Rows, head: Ints) -> list[str | None]:
    named = rows.lengths[head] == 3
    words = rows.words(head[named], 2)
    names = np.full(len(head), None)
    if (odd := first_unprintable(words)) is not None:
        rows.refuse(head[named][[odd]])
    names[named] = words
    return list(names)


def _pins(rows: Rows, pin: Ints, nodes: NodesFile) -> tuple[Ints, Floats, Flags]:
    """Each pin's node, its offset, and whether it is an output."""
    lengths = rows.lengths[pin]
    rows.refuse(pin[lengths > 4])
    directed = lengths % 2 == 0
    offcentre = lengths > 2
    direction = np.zeros(len(pin), np.int64)
    offset = np.zeros((len(pin), 2))
    direction[directed] = rows.codes(pin[directed], 1, _DIRECTIONS)
    rows.refuse(pin[direction < 0])
    node = nodes.indices_of(rows, pin, rows.words(pin, 0))
    for axis, what in enumerate(("the x offset", "the y offset")):
        words = rows.words(pin[offcentre], lengths[offcentre] - 2 + axis)
        scale = np.ones(len(words))
        if "%" in rows.text:
            shares = np.array([word.startswith("%") for word in words], np.bool_)
            scale[shares] = nodes.size[node[offcentre][shares], axis] / 100
            words = [word.removeprefix("%") for word in words]
        offset[offcentre, axis] = scale * rows.numbers(what, pin[offcentre], words)
    return node, offset, direction == 1


def _drivers_first(starts: Ints, degrees: Ints, drives: Flags) -> Ints:
    """An order of the pins in which each net's first output leads it."""
    net = np.repeat(np.arange(len(degrees)), degrees)
    order = np.arange(len(drives))
    outputs = np.flatnonzero(drives)
    outputs = outputs[np.diff(net[outputs], prepend=-1) > 0]
    driver = starts.copy()
    driver[net[outputs]] = outputs
    order -= order <= driver[net]
    order[starts[degrees > 0]] = driver[degrees > 0]
    return order


def with_weights(path: Path, wires: Wires, nodes: NodesFile) -> Wires:
    """The wires with the net weights of a `.wts` file. Its weights of nodes are ignored."""
    net_names: list[str] = []
    known: dict[str, int] = {}
    weights = np.ones(len(wires.names) + 1)
    lines = np.zeros(len(wires.names) + 1, np.int64)
    for rows in read_table(path, "NAME WEIGHT", Counts()):
        if len(rows.all) and not known:
            net_names = _net_names(wires, nodes)
            known = {name: i for i, name in enumerate(net_names) if name}
        rows.refuse(rows.all[rows.lengths < 2])
        names = rows.words(rows.all, 0)
        net = indices(names, known)
        others = rows.all[net < 0]
        for row in others[indices(rows.words(others, 0), nodes.index) < 0][:1]:
            rows.fail(
                row,
                f"no net or node is named {names[row]!r:.80}{suggestion(names[row], list(known))}; "
                "correct the name, and check that the files are whole and belong together",
            )
        which = rows.all[net >= 0]
        net = net[net >= 0]
        rows.refuse(which[rows.lengths[which] > 2])
        for row in which[repeated(net, lines)][:1]:
            rows.fail(row, f"the net {names[row]!r} has two weights; remove one row")
        values = rows.numbers("weight", which, rows.words(which, 1))
        for row in which[(values < SMALLEST) & (values != 0)][:1]:
            rows.fail(row, f"the weight is negative or under {SMALLEST:g}; give 0 or more")
        weights[net] = values
        lines[net] = rows.lines[which]
    if not known:
        return wires
    return wires._replace(weights=weights[indices(net_names, known)])


def _net_names(wires: Wires, nodes: NodesFile) -> list[str]:
    """Each net's name. An unnamed one is N and its index from 0, unless that name is taken."""
    taken = set(wires.names)
    return [
        name or ("" if f"N{i}" in taken or f"N{i}" in nodes.index else f"N{i}")
        for i, name in enumerate(wires.names)
    ]
