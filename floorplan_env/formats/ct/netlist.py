"""What each node of a netlist is, and what a design remembers of them."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from floorplan_env.errors import InputError, errors_prefixed
from floorplan_env.formats.ct.plc import Centre, to_orientation
from floorplan_env.formats.ct.protobuf import GraphNode, read_nodes
from floorplan_env.formats.lines import to_number
from floorplan_env.limits import SMALLEST, check_size, checked_float
from floorplan_env.model.checks import check_name
from floorplan_env.model.geometry import Floats
from floorplan_env.model.orientation import ORIENTATIONS, is_turned
from floorplan_env.model.parts import Die, Macro, Position
from floorplan_env.model.routing import Routing
from floorplan_env.model.staying import own_position

METADATA = "__metadata__"
CLUSTER_NAME = re.compile(r"Grp_?\d+", re.IGNORECASE)
# Attributes of our own: a name where other readers need a plainer one, and a macro's orientations.
FULL_NAME = "full_name"
ALLOWED = "allowed_orientations"
_TYPES = ("macro", "macro_pin", "port", "stdcell")


class NetlistNode(NamedTuple):
    """A node. Its `kind` is one of `_TYPES`, or `cluster`."""

    line: int
    name: str
    full_name: str
    kind: str
    inputs: list[str]  # the sinks that it drives, despite the format's name for them
    weight: float
    pair: tuple[float, float]  # a pin's offset, or the size of anything else
    owner: str  # a pin's macro
    centre: Centre | None
    orientation: str
    allowed: tuple[str, ...]  # orientations, if the file lists them


@dataclass(frozen=True, eq=False)
class OriginalNetlist:
    """How a netlist numbers its nodes, and where its files put them."""

    names: dict[int, str]  # all but pins and movable cells
    cells: dict[int, int]  # each one's place in `cell_areas`
    cell_areas: Floats
    ports: frozenset[int]
    centres: dict[int, Centre]
    counts: dict[str, int]
    die: Die
    routing: Routing
    plc: str  # its text


@own_position.register
def _position_in_netlist(original: OriginalNetlist, macro: Macro) -> Position | None:
    for index, name in original.names.items():
        if name == macro.name and (centre := original.centres.get(index)):
            return centre.corner(macro.width, macro.height, macro.orientations[0])
    return None


def flips_of(orientation: str) -> tuple[str, ...]:
    return tuple(other for other in ORIENTATIONS if is_turned(other) == is_turned(orientation))


def read_netlist(path: Path, text: str) -> list[NetlistNode]:
    """The nodes in the order that a `.plc` counts them."""
    items = []
    spellings = []
    pins = 0
    with errors_prefixed(path):
        for node in read_nodes(text):
            if node.name.lower() == METADATA:
                continue
            try:
                items.append(_netlist_node(node))
                pins += len(node.inputs)
                check_size(pins=pins)
            except InputError as error:
                raise InputError(f"line {node.line}: {error}") from None
            spellings.append(node.attrs["type"] if items[-1].kind == "macro" else "")
    # Clusters have the type of macros. Some files spell theirs in lower case, and in the others
    # only their names tell them apart.
    by_case = {"macro", "MACRO"} <= set(spellings) and all(i.kind != "stdcell" for i in items)
    for index, (item, spelling) in enumerate(zip(items, spellings, strict=True)):
        is_named_as_cluster = bool(spelling and CLUSTER_NAME.fullmatch(item.name))
        is_cluster = spelling == "macro" if by_case else is_named_as_cluster
        if is_cluster:
            items[index] = item._replace(kind="cluster")
    return items


def _netlist_node(node: GraphNode) -> NetlistNode:
    attrs = node.attrs
    if not node.name:
        raise InputError('a node has no name; add name: "NAME"')
    check_name(node.name)
    kind = _stated(node, "type").lower()
    if kind not in _TYPES:
        raise InputError(f"{node.name!r} has the type {kind!r:.40}; write {', '.join(_TYPES)}")
    pair = (0.0, 0.0)
    owner = ""
    centre = None
    if kind == "macro_pin":
        owner = _stated(node, "macro_name")
        pair = _number(node, "x_offset", "0"), _number(node, "y_offset", "0")
    else:
        if "x" in attrs or "y" in attrs:
            centre = Centre(_number(node, "x"), _number(node, "y"))
        if kind != "port":
            width, height = (
                checked_float(key, _number(node, key), 0.0) for key in ("width", "height")
            )
            pair = width, height
    if weight := _number(node, "weight", "1"):
        checked_float("weight", weight, SMALLEST)
    orientation = to_orientation(attrs.get("orientation", "-")) or "N"
    full_name = attrs.get(FULL_NAME, node.name)
    check_name(full_name)
    allowed = tuple(attrs.get(ALLOWED, "").upper().split())
    return NetlistNode(
        line=node.line,
        name=node.name,
        full_name=full_name,
        kind=kind,
        inputs=node.inputs,
        weight=weight,
        pair=pair,
        owner=owner,
        centre=centre,
        orientation=orientation,
        allowed=allowed,
    )


def _stated(node: GraphNode, key: str) -> str:
    if key not in node.attrs:
        raise InputError(f"{node.name!r} has no {key}; add an attr with that key")
    return node.attrs[key]


def _number(node: GraphNode, key: str, default: str | None = None) -> float:
    word = node.attrs.get(key, default) or _stated(node, key)
    return to_number(key, word.lower().removesuffix("f"))


def counts_of(kinds: Counter[str]) -> dict[str, int]:
    """The counts that a `.plc` states. `cluster_pin` is the kind of a cluster's pin."""
    return {
        "HARD_MACROs": kinds["macro"],
        "HARD_MACRO_PINs": kinds["macro_pin"],
        "MACROs": kinds["macro"] + kinds["cluster"],
        "MACRO_PINs": kinds["macro_pin"] + kinds["cluster_pin"],
        "PORTs": kinds["port"],
        "SOFT_MACROs": kinds["cluster"],
        "SOFT_MACRO_PINs": kinds["cluster_pin"],
        "STDCELLs": kinds["stdcell"],
    }
