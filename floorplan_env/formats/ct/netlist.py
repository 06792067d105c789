"""What each node of a netlist is, and what a design remembers of them."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from floorplan_env.errors import InputError, located
from floorplan_env.formats.ct.graph import Node, read_nodes
from floorplan_env.formats.ct.plc import Spot, to_orientation
from floorplan_env.formats.lines import to_number
from floorplan_env.limits import check_size, number
from floorplan_env.model.geometry import Floats
from floorplan_env.model.parts import check_name

CLUSTER_PREFIX = "Grp"
# The attribute that holds a node's name where other readers need a plainer one.
FULL_NAME = "full_name"
_TYPES = ("macro", "macro_pin", "port", "stdcell")


class Item(NamedTuple):
    """A node. Its `kind` is one of `_TYPES`, or `cluster`."""

    line: int
    name: str
    full_name: str
    kind: str
    inputs: list[str]
    weight: float
    pair: tuple[float, float]  # a pin's offset, or the size of anything else
    owner: str  # a pin's macro
    centre: Spot | None
    orientation: str


@dataclass(frozen=True, eq=False)
class Notes:
    """How a netlist numbers its nodes, and where its files put them."""

    names: dict[int, str]  # all but pins and movable cells
    cells: dict[int, int]  # each one's place in `cell_areas`
    cell_areas: Floats
    spots: dict[int, Spot]
    counts: dict[str, int]
    rates: list[float]  # of the blockages


def read_items(path: Path, text: str) -> list[Item]:
    """The nodes in the order that a `.plc` counts them."""
    items, spellings, pins = [], [], 0
    with located(path):
        for node in read_nodes(text):
            if node.name.lower() == "__metadata__":
                continue
            try:
                items.append(_item(node))
                check_size(pins=(pins := pins + len(node.inputs)))
            except InputError as error:
                raise InputError(f"line {node.line}: {error}") from None
            spellings.append(node.attrs["type"] if items[-1].kind == "macro" else "")
    by_case = {"macro", "MACRO"} <= set(spellings) and all(i.kind != "stdcell" for i in items)
    for index, (item, spelling) in enumerate(zip(items, spellings, strict=True)):
        named = item.name.lower().startswith(CLUSTER_PREFIX.lower())
        if spelling == "macro" if by_case else spelling and named:
            items[index] = item._replace(kind="cluster")
    return items


def _item(node: Node) -> Item:
    attrs = node.attrs
    if not node.name:
        raise InputError('a node has no name; add name: "NAME"')
    check_name(node.name)
    kind = _stated(node, "type").lower()
    if kind not in _TYPES:
        raise InputError(f"{node.name!r} has the type {kind!r:.40}; write {', '.join(_TYPES)}")
    pair, owner, centre = (0.0, 0.0), "", None
    if kind == "macro_pin":
        owner = _stated(node, "macro_name")
        pair = _number(node, "x_offset", "0"), _number(node, "y_offset", "0")
    else:
        if "x" in attrs or "y" in attrs:
            centre = Spot(_number(node, "x"), _number(node, "y"))
        if kind != "port":
            width, height = (number(key, _number(node, key), 0.0) for key in ("width", "height"))
            pair = width, height
    weight = number("weight", _number(node, "weight"), 0.0) if "weight" in attrs else 1.0
    orientation = to_orientation(attrs.get("orientation", "-")) or "N"
    names = node.name, attrs.get(FULL_NAME, node.name)
    return Item(node.line, *names, kind, node.inputs, weight, pair, owner, centre, orientation)


def _stated(node: Node, key: str) -> str:
    if key not in node.attrs:
        raise InputError(f"{node.name!r} has no {key}; add an attr with that key")
    return node.attrs[key]


def _number(node: Node, key: str, default: str | None = None) -> float:
    word = node.attrs.get(key, default) or _stated(node, key)
    return to_number(key, word.removesuffix("f"))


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
