"""A placement set as MaskPlace (Lai, Mu and Luo, 2022) reduces it, which later RL papers follow.

- The macros are the nodes marked `terminal`, pads among them. All are free, and none may turn.
- A net keeps the first pin that the file lists on each macro, and needs two macros to stay.
- There are no ports, blockages or weights.
- The die is the square from (0, 0) that holds the terminals where the `.pl` has them.

MaskPlace has no rule for a set whose terminals are all pads, as ICCAD 2004's are. There the macros
are those of the other views.
"""

from pathlib import Path

import numpy as np

from floorplan_env.errors import InputError, errors_prefixed
from floorplan_env.files import name_of
from floorplan_env.formats.ispd.aux_file import member_files
from floorplan_env.formats.ispd.nets import no_wires, read_wires
from floorplan_env.formats.ispd.nodes import FIXED, FREE, NodesFile, Positions, read_nodes
from floorplan_env.formats.ispd.reader import (
    OriginalSet,
    Roles,
    implied_core,
    initial_positions,
    roles_of,
    row_limit,
)
from floorplan_env.formats.ispd.rows import RowArea, read_row_area
from floorplan_env.limits import MAX_MACROS, SMALLEST
from floorplan_env.model.design import MASKPLACE, Design
from floorplan_env.model.geometry import Floats, Ints
from floorplan_env.model.parts import Die, Macro, Net, Pin
from floorplan_env.model.source import ChipSource
from floorplan_env.model.standard_cells import Wires
from floorplan_env.model.unchecked import STANDARD_CELLS

# In the order of placing, the area that one net is worth. MaskPlace has another for one design.
AREA_PER_NET = 1_000
AREA_PER_NET_BY_DESIGN = {"bigblue3": 100_000}


def read_design(path: Path) -> Design:
    """The reduced design, with its macros in MaskPlace's order of placing. It has no pitch yet."""
    files = member_files(path)
    nodes = read_nodes(files[".nodes"])
    positions = initial_positions(files.get(".pl"), nodes)
    core = read_row_area(files[".scl"]) if ".scl" in files else None
    original = OriginalSet(nodes, positions, _roles(nodes, positions, core))
    macros = original.roles.macros
    wires = no_wires()
    if ".nets" in files:
        wires = read_wires(files[".nets"], nodes, drivers_first=False)
    members, offsets = _first_pins(wires, macros, len(nodes.index))

    name = name_of(path)
    names = np.array(list(nodes.index), object)[macros].tolist()
    sizes = nodes.size[macros]
    order = _placing_order(
        sizes.prod(axis=1), members, AREA_PER_NET_BY_DESIGN.get(name, AREA_PER_NET)
    )
    side = _side(original, core)
    read = tuple(dict.fromkeys((path, *files.values())))
    with errors_prefixed(path):
        return Design(
            name,
            Die(side, side),
            tuple(Macro(names[i], sizes[i, 0], sizes[i, 1], ("N",)) for i in order),
            tuple(
                Net(tuple(Pin(names[i], dx, dy) for i, (dx, dy) in zip(*pins, strict=True)))
                for pins in zip(members, offsets, strict=True)
            ),
            view=MASKPLACE,
            unchecked=STANDARD_CELLS,
            _source=ChipSource(read, original, np.full(len(original.roles.cells), -1)),
        )


def _roles(nodes: NodesFile, positions: Positions, core: RowArea | None) -> Roles:
    is_macro = (nodes.fixing == FIXED) & (nodes.size >= SMALLEST).all(axis=1)
    if not (nodes.size[is_macro] > row_limit(nodes, positions.fixing, core)).any():
        return roles_of(nodes, positions.fixing, core)
    if is_macro.sum() > MAX_MACROS:
        raise InputError(
            f"{nodes.path}: its {is_macro.sum():,} terminals would all be macros in the "
            f"{MASKPLACE} view, and the limit is {MAX_MACROS:,}; unmark the smaller ones"
        )
    is_free = positions.fixing == FREE
    return Roles(*map(np.flatnonzero, (is_macro, ~is_macro & ~is_free, ~is_macro & is_free)))


def _side(original: OriginalSet, core: RowArea | None) -> float:
    """With no terminal to go by, the die holds that of the other views."""
    nodes = original.nodes
    if (terminals := nodes.fixing == FIXED).any():
        return float((original.positions.corner + nodes.size)[terminals].max())
    high = core.high if core else implied_core(original, nodes.size)[1]
    return float(high.max())


def _first_pins(wires: Wires, macros: Ints, node_count: int) -> tuple[list[Ints], list[Floats]]:
    """For each net on two macros or more: their places in `macros`, and an offset for each."""
    place = np.full(node_count, -1)
    place[macros] = np.arange(len(macros))
    macro = place[wires.node]
    net = np.repeat(np.arange(len(wires.degrees)), wires.degrees)
    pins = np.flatnonzero(macro >= 0)
    pins = pins[np.sort(np.unique(net[pins] * len(macros) + macro[pins], return_index=True)[1])]
    pins = pins[np.bincount(net[pins])[net[pins]] > 1]
    by_net = np.split(pins, np.flatnonzero(np.diff(net[pins])) + 1) if len(pins) else []
    return [macro[own] for own in by_net], [wires.offset[own] for own in by_net]


def _placing_order(areas: Floats, members: list[Ints], area_per_net: float) -> list[int]:
    """The macro on most nets, and then always the one with most area, nets and placed neighbours.

    MaskPlace breaks ties at random, and this by the order in the file.
    """
    nets_on: list[list[Ints]] = [[] for _ in areas]
    for net in members:
        for macro in net.tolist():
            nets_on[macro].append(net)
    degrees = np.array([len(nets) for nets in nets_on])
    priority = areas + area_per_net * degrees
    order = [int(degrees.argmax())]
    while len(order) < len(areas):
        priority[order[-1]] = -np.inf
        if nets := nets_on[order[-1]]:
            priority[np.unique(np.concatenate(nets))] += 1
        order.append(int(priority.argmax()))
    return order
