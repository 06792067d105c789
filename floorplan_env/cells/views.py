"""From a chip with its cells to a design: `clustered` groups the cells, and `macros` drops them."""

import math
from dataclasses import replace

import numpy as np

from floorplan_env.cells.partition import partition
from floorplan_env.errors import InputError, check_choice, warn
from floorplan_env.limits import MAX_GRID, MAX_MACROS, SMALLEST, checked_int
from floorplan_env.model.chip import Chip
from floorplan_env.model.design import MASKPLACE, VIEWS, Design, node_names, source_of
from floorplan_env.model.fences import seen_from
from floorplan_env.model.geometry import Flags, Ints, fixed_corners
from floorplan_env.model.parts import Cluster, Die, Net, Pin
from floorplan_env.model.source import ChipSource
from floorplan_env.model.standard_cells import FlatNetlist, Wires
from floorplan_env.model.staying import moved_stays
from floorplan_env.model.tiers import natural
from floorplan_env.model.unchecked import STANDARD_CELLS, Unchecked, some_of

MASKPLACE_GRID = 224
CELLS_PER_CLUSTER = 160
FEWEST_CLUSTERS = 16
MOST_CLUSTERS = 2_000
_DROPPED_NETS = Unchecked(
    "not_timed",
    "macros_view",
    "the macros view drops the nets that reach only one macro; use --view clustered",
)


def view_and_grid(view: str | None) -> tuple[str | None, int]:
    """Part `maskplace:448` into the view's name and its grid."""
    if isinstance(view, str) and view.startswith(f"{MASKPLACE}:"):
        word = view.partition(":")[2]
        grid = word if natural(word) < 0 else natural(word)
        return MASKPLACE, checked_int("the view's grid", grid, 1, MAX_GRID)
    if view is not None:
        check_choice("view", view, VIEWS)
    return view, MASKPLACE_GRID


def design_of(chip: Chip, view: str, clusters: int | None, keep_fixed: bool = False) -> Design:
    """The chip in a view. `clusters` is how many to make, or None for a count by its size."""
    frame = chip.frame
    cells = len(chip.cells.areas)
    if cells:
        frame = replace(frame, unchecked=(*frame.unchecked, *STANDARD_CELLS))
    if clusters is not None and (view == "macros" or not cells):
        warn(f"{frame.name}: has no cells to group in this view, so clusters has no effect")
    netlist = _flat_netlist(chip)
    if view == "macros":
        nets = _macro_nets(chip)
        source = ChipSource(chip.files, chip.notes, np.full(cells, -1), netlist)
        return macros_view(replace(frame, nets=nets, _source=source), keep_fixed)

    usual = min(max(cells // CELLS_PER_CLUSTER, FEWEST_CLUSTERS), MOST_CLUSTERS)
    count = usual if clusters is None else checked_int("clusters", clusters, 1, MAX_MACROS)
    group = _groups(chip, count)
    made = _clusters(frame, np.bincount(group, chip.cells.areas).tolist())
    names = [*node_names(frame), *(cluster.name for cluster in made)]
    first_made = len(names) - len(made)
    wires = _contracted(chip.wires, first_made, group) if cells else chip.wires
    nets = _nets(wires, names, first_made)
    merged = _merged(nets) if cells else nets
    return replace(
        frame,
        unchecked=frame.unchecked + _lost_pins(nets, merged),
        clusters=frame.clusters + made,
        nets=merged,
        view=view,
        _source=ChipSource(chip.files, chip.notes, len(frame.clusters) + group, netlist),
    )


def _flat_netlist(chip: Chip) -> FlatNetlist | None:
    if chip.frame.clusters or not chip.cells.areas.any():
        return None
    wires = chip.wires._replace(names=(), label=None, labels=())  # which placing does not need
    return FlatNetlist(chip.cells, wires, node_names(chip.frame))


def in_view(design: Design, view: str, keep_fixed: bool) -> Design:
    """A view of a design whose cells, if it ever had any, are already grouped or gone."""
    if view == "macros":
        return macros_view(design, keep_fixed)
    if design.view in ("macros", MASKPLACE):
        raise InputError(
            f"{design.name}: was saved in the {design.view} view, which has no cells to cluster; "
            "load the chip's own files"
        )
    return design


def on_grid(design: Design, grid: int, keep_fixed: bool) -> Design:
    """A design in the maskplace view, with the pitch of so many cells a side."""
    if keep_fixed:
        raise InputError(f"the {MASKPLACE} view frees every macro; leave out --keep-fixed")
    if design.view != MASKPLACE:
        raise not_a_placement_set(design.name)
    return replace(design, pitch=design.die.width / grid)


def not_a_placement_set(name: object) -> InputError:
    return InputError(
        f"{name}: the {MASKPLACE} view is of a Bookshelf placement set; give its .aux or .nodes "
        "file, or use --view macros"
    )


def macros_view(design: Design, keep_fixed: bool) -> Design:
    """The macros view: no clusters, only nets on two macros or more, and macros freed or kept."""
    macros = {macro.name for macro in design.macros}
    gone = {c.name for c in design.clusters}
    nets = [
        replace(net, pins=tuple(pin for pin in net.pins if pin.node not in gone))
        for net in design.nets
        if len(macros.intersection(pin.node for pin in net.pins)) > 1
    ]
    source = source_of(design)
    lost: tuple[Unchecked, ...] = STANDARD_CELLS if gone else ()
    if len(nets) < len(design.nets):
        lost += (_DROPPED_NETS,)
    return replace(
        design if keep_fixed else with_macros_freed(design),
        unchecked=tuple(dict.fromkeys((*design.unchecked, *lost))),
        nets=tuple(nets),
        clusters=(),
        view="macros",
        _source=source and replace(source, cluster_of=np.full_like(source.cluster_of, -1)),
    )


def with_macros_freed(design: Design) -> Design:
    """The design with every macro movable, and a die that holds those fixed outside it."""
    macros = tuple(replace(macro, fixed=None) for macro in design.macros)
    return replace(_with_die_around_fixed(design), macros=macros)


def _with_die_around_fixed(design: Design) -> Design:
    """Widen the die around the fixed macros. All else is shifted to match, but they are not."""
    lows, highs = fixed_corners(design)
    gap = design.tolerance
    low, high = lows.min(axis=0, initial=0.0), highs.max(axis=0, initial=0.0)
    low[low > -gap] = 0
    if design.pitch:
        low = np.floor((low + gap) / design.pitch) * design.pitch
    x, y = low.tolist()
    size = np.array([design.die.width, design.die.height])
    return replace(
        design,
        die=Die(*(np.where(high > size + gap, high, size) - low).tolist()),
        origin=(design.origin[0] + x, design.origin[1] + y),
        terminals=tuple(replace(t, x=t.x - x, y=t.y - y) for t in design.terminals),
        blockages=tuple(replace(b, x=b.x - x, y=b.y - y) for b in design.blockages),
        fences=tuple(seen_from(fence, x, y) for fence in design.fences),
        constraints=moved_stays(design.constraints, x, y),
    )


def _net_of(wires: Wires) -> Ints:
    return np.repeat(np.arange(len(wires.degrees)), wires.degrees)


def _macro_nets(chip: Chip) -> tuple[Net, ...]:
    names = node_names(chip.frame)
    wires = chip.wires
    return _nets(_keep_pins(wires, wires.node < len(names)), names, len(names))


def _groups(chip: Chip, count: int) -> Ints:
    wires = chip.wires
    first = len(node_names(chip.frame))
    on_cell = wires.node >= first
    net = _net_of(wires)[on_cell]
    cell = wires.node[on_cell] - first
    return partition(chip.cells.areas, net, cell, wires.weights, count)


def _clusters(frame: Design, areas: list[float]) -> tuple[Cluster, ...]:
    """Squares of the cells' own area."""
    stem = "cluster_"
    taken = node_names(frame)
    while any(name.startswith(stem) for name in taken):
        stem += "_"
    sides = (max(math.sqrt(area), SMALLEST) for area in areas)
    return tuple(Cluster(f"{stem}{i}", side, side) for i, side in enumerate(sides))


def _contracted(wires: Wires, first: int, group: Ints) -> Wires:
    """Replace the cells on each net by one pin at the centre of each of their clusters."""
    on_cell = np.flatnonzero(wires.node >= first)
    node = wires.node.copy()
    node[on_cell] = first + group[node[on_cell] - first]
    keys = _net_of(wires)[on_cell] * (first + len(group)) + node[on_cell]
    kept = wires.node < first
    offset = np.where(kept[:, None], wires.offset, 0.0)
    kept[on_cell[np.unique(keys, return_index=True)[1]]] = True
    return _keep_pins(wires._replace(node=node, offset=offset), kept)


def _keep_pins(wires: Wires, kept: Flags) -> Wires:
    """These pins, less any that is then alone on its net."""
    net = _net_of(wires)
    degrees = np.bincount(net[kept], minlength=len(wires.degrees))
    nets = np.flatnonzero(degrees > 1)
    kept = kept & (degrees > 1)[net]
    names = [wires.names[i] for i in nets.tolist()]
    label = None if wires.label is None else wires.label[kept]
    node = wires.node[kept]
    offset = wires.offset[kept]
    return Wires(degrees[nets], node, offset, wires.weights[nets], names, label, wires.labels)


def _nets(wires: Wires, names: list[str], first_cluster: int) -> tuple[Net, ...]:
    """The wires as `Net`s. Pins keep their names and roles, except on clusters."""
    centres = [Pin(name) for name in names]
    pins = [centres[node] for node in wires.node.tolist()]
    labelled = (wires.node < first_cluster) & (wires.label is not None)
    for i in np.flatnonzero(labelled | wires.offset.any(axis=1)).tolist():
        name, role = (None, None) if wires.label is None else wires.labels[wires.label[i]]
        dx, dy = wires.offset[i].tolist()
        pins[i] = Pin(pins[i].node, dx, dy, name=name, role=role)
    stops = np.cumsum(wires.degrees).tolist()
    rows = zip(stops, wires.degrees.tolist(), wires.weights.tolist(), wires.names, strict=True)
    return tuple(Net(tuple(pins[stop - n : stop]), weight, name) for stop, n, weight, name in rows)


def _lost_pins(nets: tuple[Net, ...], merged: tuple[Net, ...]) -> tuple[Unchecked, ...]:
    """Report the named pins that merging has dropped, because a LEF puts them at one point."""

    def named(some: tuple[Net, ...]) -> set[str]:
        return {f"{pin.node}/{pin.name}" for net in some for pin in net.pins if pin.name}

    if len(merged) == len(nets) or not (lost := sorted(named(nets) - named(merged))):
        return ()
    message = (
        f"{some_of(lost)} are not timed, as they lie on other pins; give them shapes in the LEF"
    )
    return (Unchecked("not_timed", "coincident_pins", message),)


def _merged(nets: tuple[Net, ...]) -> tuple[Net, ...]:
    """Nets with the same driver and sinks as one, of their total weight, under the first's name."""
    copies: dict[object, list[Net]] = {}
    for net in nets:
        copies.setdefault((net.pins[0], frozenset(net.pins)), []).append(net)
    return tuple(
        replace(same[0], weight=math.fsum(net.weight for net in same)) if same[1:] else same[0]
        for same in copies.values()
    )


def reduced_to_hard_macros(whole: Design | Chip, name: str) -> Design:
    """The hard macros in orientation `N`, on a square die, with the nets on two or more of them.

    Unlike the macros view, it drops soft blocks, terminals, blockages and the nets' weights.
    """
    if isinstance(whole, Chip):
        whole = design_of(whole, "macros", None, keep_fixed=False)
    macros = tuple(replace(m, orientations=("N",)) for m in whole.macros if m.soft_area is None)
    names = {macro.name for macro in macros}
    pin_lists = (tuple(pin for pin in net.pins if pin.node in names) for net in whole.nets)
    nets = tuple(Net(pins) for pins in pin_lists if len({pin.node for pin in pins}) > 1)
    side = max(whole.die.width, whole.die.height)
    return Design(name, Die(side, side), macros, nets)
