"""A netlist and its `.plc` as a chip."""

import math
import re
from collections import Counter
from pathlib import Path

import numpy as np

from floorplan_env.errors import InputError, errors_prefixed, suggestion, warn
from floorplan_env.files import KEEP_BYTES, beside, exists, name_of, read_text
from floorplan_env.formats.ct.netlist import (
    NetlistNode,
    OriginalNetlist,
    counts_of,
    flips_of,
    read_netlist,
)
from floorplan_env.formats.ct.plc import Centre, Header, header_text, read_centres
from floorplan_env.formats.lines import DEFAULT_DEAD_SPACE
from floorplan_env.limits import SMALLEST
from floorplan_env.model.chip import Chip
from floorplan_env.model.contradictions import warn_of_fixed_overlaps
from floorplan_env.model.design import Design
from floorplan_env.model.parts import Cluster, Die, Macro, Terminal
from floorplan_env.model.standard_cells import StandardCells, Wires

# A netlist that we wrote says so if its `.plc` could not be named `initial.plc`.
OWN_PLC = "Initial placement beside this file : "
USUAL_PLC = "initial.plc"


def read_chip(path: Path, plc: Path | None = None) -> Chip:
    text = read_text(path, KEEP_BYTES)
    header = Header()
    plc = plc or _plc_beside(path, text)
    files = (path, plc) if plc else (path,)
    plc_text = read_text(plc, KEEP_BYTES) if plc else None
    plc = plc or path.with_name(USUAL_PLC)
    header.read(path, text)
    header.read(plc, plc_text or "")
    nodes = read_netlist(path, text)
    if all(node.kind != "macro" for node in nodes):
        raise InputError(f"{path}: holds no hard macros; check that the file is whole")
    owners = _owners(path, nodes)
    bodies = {index: node for index, node in enumerate(nodes) if node.kind != "macro_pin"}
    centres = {index: node.centre for index, node in bodies.items() if node.centre}
    rows = read_centres(plc, plc_text or "", bodies, path.name)
    centres |= rows
    lacking = [body for i, body in bodies.items() if i not in rows and body.kind != "stdcell"]
    if rows and lacking:
        warn(
            f"{plc}: has no row for {len(lacking):,} nodes, first {lacking[0].name!r}; "
            "check that the file is whole"
        )

    parts = _by_kind(bodies, centres)
    macros = []
    clusters = []
    terminals = []
    for index, node in (parts["macro"] | parts["cluster"] | parts["port"]).items():
        with errors_prefixed(f"{path}: line {node.line}"):
            if node.kind == "macro":
                macros.append(_macro(node, centres.get(index)))
            elif node.kind == "cluster":
                clusters.append(Cluster(node.full_name, *(max(s, SMALLEST) for s in node.pair)))
            else:
                terminals.append(_terminal(node, centres.get(index), plc))
    if held := [centres[i].line for i in parts["cluster"] if i in centres and centres[i].fixed]:
        warn(f"{plc}: line {held[0]}: {len(held):,} clusters are fixed, but clusters always move")

    order = [index for part in parts.values() for index in part]
    wires = _wires(path, nodes, owners, order)
    if plc_text is None and header.die is None:
        header.die = _implied_canvas(path, bodies, centres)
    if (die := header.die) is None:
        raise InputError(f"{plc}: states no canvas; add a line # Width : W  Height : H at its top")
    with errors_prefixed(files[-1]):
        routing = header.routing(die)
    with errors_prefixed(path):
        frame = Design(
            _name(path),
            die,
            tuple(macros),
            terminals=tuple(terminals),
            blockages=tuple(header.blockages),
            clusters=tuple(clusters),
            routing=routing,
        )
    sizes = np.array([node.pair for node in parts["stdcell"].values()]).reshape(-1, 2)
    cells = StandardCells(sizes)
    kinds = (f"{nodes[owners[i.name][1]].kind}_pin" if i.owner else i.kind for i in nodes)
    counts = counts_of(Counter(kinds))
    header.check_counts(files[-1], counts)
    for index, at in centres.items():
        if index in parts["port"]:
            centres[index] = at._replace(orientation=None, fixed=True)
        else:
            centres[index] = at._replace(orientation=at.orientation or nodes[index].orientation)
    original = OriginalNetlist(
        names={i: body.full_name for i, body in bodies.items() if i not in parts["stdcell"]},
        cells={index: place for place, index in enumerate(parts["stdcell"])},
        cell_areas=cells.areas,
        ports=frozenset(parts["port"]),
        centres=centres,
        counts=counts,
        die=die,
        routing=routing,
        plc=header_text(die, routing, header.blockages, counts) if plc_text is None else plc_text,
    )
    warn_of_fixed_overlaps(frame, files[-1])
    return Chip(frame, cells, wires, files, original)


def _by_kind(
    bodies: dict[int, NetlistNode], centres: dict[int, Centre]
) -> dict[str, dict[int, NetlistNode]]:
    """The nodes of each kind, in a chip's order. A fixed standard cell counts as a port."""
    parts: dict[str, dict[int, NetlistNode]] = {
        kind: {} for kind in ("macro", "cluster", "port", "stdcell")
    }
    for index, body in bodies.items():
        is_fixed_cell = body.kind == "stdcell" and index in centres and centres[index].fixed
        parts["port" if is_fixed_cell else body.kind][index] = body
    return parts


def _plc_beside(path: Path, text: str) -> Path | None:
    """The `.plc` beside a netlist, if there is one. It is required if the netlist names it."""
    own = re.search(rf"^# {OWN_PLC}([^/\n\0]{{1,240}}\.plc)\s*$", text[:4096], re.MULTILINE)
    plc = beside(path.with_name(own[1] if own else USUAL_PLC), ".plc")
    if own and not exists(plc):
        raise InputError(
            f"{plc}: missing, and it holds the canvas and the grid; put it beside {path.name}, "
            "or name another with --plc"
        )
    return plc if exists(plc) else None


def _implied_canvas(path: Path, bodies: dict[int, NetlistNode], centres: dict[int, Centre]) -> Die:
    """The box from (0, 0) around all that is placed, widened to a square that holds every node."""
    sizes = np.array([node.pair for node in bodies.values()])
    side = math.sqrt((1 + DEFAULT_DEAD_SPACE) * sizes.prod(axis=1).sum())
    corners = [np.add(at[:2], np.divide(bodies[i].pair, 2)) for i, at in centres.items()]
    with errors_prefixed(path):
        die = Die(*np.vstack([sizes, *corners]).max(axis=0, initial=side).tolist())
    warn(
        f"{path}: states no canvas, and has no {USUAL_PLC} beside it, so one of {die.width:g} x "
        f"{die.height:g} is assumed; name a .plc with --plc, or size the die with --dead-space"
    )
    return die


def stem_of(path: Path) -> str:
    return re.sub(r"(?i)(?<=.)\.pb$", "", name_of(path))


def _name(path: Path) -> str:
    """The design's name. Most netlists are called `netlist`, and then their folder gives it."""
    folder = path.absolute().parent.name
    usual = stem_of(path).lower() == "netlist" and folder.strip(".") and folder.isprintable()
    return folder if usual else stem_of(path)


def _macro(node: NetlistNode, centre: Centre | None) -> Macro:
    """A macro that may be flipped from its first orientation, but not turned by a quarter."""
    first = (centre and centre.orientation) or node.orientation
    fixed = centre.corner(*node.pair, first) if centre and centre.fixed else None
    return Macro(node.full_name, *node.pair, node.allowed or flips_of(first), fixed)


def _terminal(node: NetlistNode, centre: Centre | None, plc: Path) -> Terminal:
    if centre is None:
        raise InputError(
            f"the port {node.name!r} has no position; give it x and y, or a row in {plc.name}"
        )
    return Terminal(node.full_name, centre.x, centre.y)


def _owners(path: Path, nodes: list[NetlistNode]) -> dict[str, tuple[int, int]]:
    """For each name, the index of its node and that of the node it is on: a pin's macro."""
    indices: dict[str, int] = {}
    for index, node in enumerate(nodes):
        if indices.setdefault(node.name, index) != index:
            raise InputError(
                f"{path}: line {node.line}: the name {node.name!r} is used twice; rename one"
            )
    macros = {node.name for node in nodes if node.kind in ("macro", "cluster")}
    for node in nodes:
        if node.kind == "macro_pin" and node.owner not in macros:
            raise InputError(
                f"{path}: line {node.line}: the pin {node.name!r} is on {node.owner!r}, and no "
                f"macro has that name{suggestion(node.owner, sorted(macros))}; correct "
                "macro_name, and check that the file is whole"
            )
    return {node.name: (i, indices[node.owner or node.name]) for i, node in enumerate(nodes)}


def _wires(
    path: Path, nodes: list[NetlistNode], owners: dict[str, tuple[int, int]], order: list[int]
) -> Wires:
    drivers = [node for node in nodes if node.inputs]
    ends = []
    for driver in drivers:
        for name in (driver.name, *driver.inputs):
            if name not in owners:
                raise InputError(
                    f"{path}: line {driver.line}: {driver.name!r} drives {name!r}, and no node has "
                    f"that name{suggestion(name, list(owners))}; correct the input, and check "
                    "that the file is whole"
                )
            ends.append(owners[name])
    pin, owner = np.array(ends, np.int64).reshape(-1, 2).T
    number = np.zeros(len(nodes), np.int64)
    number[order] = np.arange(len(order))
    hard = np.array([node.kind == "macro" for node in nodes])
    offsets = np.array([node.pair for node in nodes])
    return Wires(
        np.array([1 + len(driver.inputs) for driver in drivers], np.int64),
        number[owner],
        np.where((hard[owner] & (pin != owner))[:, None], offsets[pin], 0.0),
        np.array([driver.weight for driver in drivers], np.float64),
        [driver.full_name for driver in drivers],
    )
