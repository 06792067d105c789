"""Builds a design's timing graph: its vertices, and its arcs in topological order.

Every node is a vertex. If its pins have names, each pin also has vertices of its own, which the
arcs of the node's model join.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np

from floorplan_env.errors import InputError
from floorplan_env.kernels.records import Array
from floorplan_env.model.clocks import Corner
from floorplan_env.model.delays import MacroTiming
from floorplan_env.model.design import Design, masters_of, node_names, pin_table
from floorplan_env.model.geometry import Flags, Ints
from floorplan_env.model.liberty import Cell, Library, LookupTable, TimingArc, find_cell
from floorplan_env.model.unchecked import Unchecked, some_of
from floorplan_env.timing.defaults import is_combinational, stated_times
from floorplan_env.timing.graph import ARC

# A pin's vertices: where its signal leaves, where it is checked, and before that where it arrives
# if it also passes on or has several drivers.
DRIVER = "driver"
SINK = "sink"
JOIN = "join"
_STATED_AS = {"launch": "delay_ns", "through": "delay_ns", "setup": "setup_ns"}
_LIBERTY_ROLES = {"output": "driver", "inout": "bidirectional", "input": "sink"}


class ModelArc(NamedTuple):
    """A timing arc of a node's model, between two vertices."""

    start: int
    end: int
    arc: TimingArc


class CellModels(NamedTuple):
    """The timing models, under one set of libraries, of the nodes that have named pins."""

    cells: dict[int, Cell]  # by node, for those that take their delays from a library
    links: list[ModelArc]


class TimingNetlist:
    """The vertices and arcs, which all corners share.

    By vertex: `node`, `pin`, `is_port`, `is_cluster`, `drives` and `receives`. By node: `names`,
    `masters`, `stated` and `stated_times`. By arc: `arcs`, and `rows`, which holds the rows of its
    two pins in the design's pin table. `models` is by set of libraries.
    """

    def __init__(self, design: Design, corners: Sequence[Corner]) -> None:
        self.design = design
        self.names = node_names(design)
        self.node = list(range(len(self.names)))
        self.pin: list[str | None] = [None] * len(self.names)
        self.unchecked: list[Unchecked] = []
        self._table = pin_table(design)
        self._pins = [pin for net in design.nets for pin in net.pins]
        self._vertices: dict[tuple[int, str | int, str], int] = {}
        self.masters = masters_of(design)
        self.stated = [macro.timing for macro in design.macros]
        self.stated += [None] * (len(self.names) - len(self.stated))
        self.stated_times = stated_times(design)
        self.stated_times += [{}] * (len(self.names) - len(self.stated_times))

        self.named = self._named_pins()
        library_sets = dict.fromkeys(corner.libraries for corner in corners)
        cells = {libraries: self._cells(libraries + design.libraries) for libraries in library_sets}
        self._roles = self._roles_of([*cells.values()])
        self.models = {key: CellModels(own, [*self._links(own)]) for key, own in cells.items()}
        self.arcs, self.rows = self._sorted(*self._arcs())

        count = len(self.node)
        self.is_cluster = np.zeros(count, np.bool_)
        self.is_cluster[len(design.macros) : len(design.macros) + len(design.clusters)] = True
        self.is_port = np.zeros(count, np.bool_)
        first = len(self.names) - len(design.terminals)
        self.is_port[first : len(self.names)] = [not one.master for one in design.terminals]
        self.drives = np.bincount(self.arcs["start"], minlength=count) > 0
        self.receives = np.bincount(self.arcs["end"], minlength=count) > 0

    def name_of(self, vertex: int) -> str:
        node = self.names[self.node[vertex]]
        pin = self.pin[vertex]
        return f"{node}/{pin}" if pin else node

    def pin_vertices(self) -> Iterator[tuple[int, str]]:
        """The vertices of named pins, each with its side."""
        return ((v, side) for (_, _, side), v in self._vertices.items() if self.pin[v])

    def has_library_cells(self) -> bool:
        """Whether any node takes its delays from a library, in any corner."""
        return any(models.cells for models in self.models.values())

    def combinational(self) -> Flags:
        """For each node: whether it is one vertex that passes signals on."""
        macros = len(self.design.macros)
        flags = np.array([master is not None for master in self.masters])
        flags[:macros] = [is_combinational(macro) for macro in self.design.macros]
        flags[list(self.named)] = False
        return flags

    def leading_to(self, goals: Flags) -> Flags:
        """For each vertex: whether a path from it has an arc into one of the goals."""
        arcs = self.arcs
        leads = np.zeros(len(self.node), np.bool_)
        leads[arcs["start"][goals[arcs["end"]]]] = True
        for start, end in arcs[~arcs["is_endpoint"]][["start", "end"]].tolist()[::-1]:
            leads[start] |= leads[end]
        return leads

    def open_nodes(self, models: CellModels) -> Flags:
        """For each node: whether it is a macro or cell with an output that drives nothing."""
        wires = self.arcs[~self.arcs["internal"]]
        is_open: Flags = np.bincount(wires["source"], minlength=len(self.names)) == 0
        driving = {self.name_of(vertex) for vertex in wires["start"].tolist()}
        for node, cell in models.cells.items():
            outputs = (pin for pin, pins in cell.by_pin.items() if pins.direction == "output")
            is_open[node] = any(f"{self.names[node]}/{pin}" not in driving for pin in outputs)
        is_open[(self.is_port | self.is_cluster)[: len(self.names)]] = False
        return is_open

    def _vertex(self, node: int, pin: str | int, side: str) -> int:
        """The vertex of one side of a pin, added if it is new. An unnamed pin goes by its row."""
        if (node, pin, side) not in self._vertices:
            self._vertices[node, pin, side] = len(self.node)
            self.node.append(node)
            self.pin.append(pin if isinstance(pin, str) else None)
        return self._vertices[node, pin, side]

    def _named_pins(self) -> dict[int, dict[str, int]]:
        """For the macros and fixed cells whose pins all have names: the row of each."""
        named: dict[int, dict[str, int]] = defaultdict(dict)
        unnamed = set()
        macros = len(self.design.macros)
        for row, (node, pin) in enumerate(zip(self._table.node.tolist(), self._pins, strict=True)):
            if pin.name and (node < macros or self.masters[node]):
                named[node][pin.name] = row
            else:
                unnamed.add(node)
        return {node: pins for node, pins in named.items() if node not in unnamed}

    def _cells(self, libraries: tuple[Library, ...]) -> dict[int, Cell]:
        """The library cell of each node, unless its timing is stated in full."""
        found = {
            node: find_cell(libraries, self.masters[node])
            for node in self.named
            if not self._is_stated_in_full(node)
        }
        return {
            node: cell
            for node, cell in found.items()
            if cell and self.named[node].keys() <= cell.by_pin.keys()
        }

    def _is_stated_in_full(self, node: int) -> bool:
        timing = self.stated[node]
        times = self.stated_times[node]
        return "delay_ns" in times and ("setup_ns" in times or not (timing and timing.registered))

    def _roles_of(self, corners: list[dict[int, Cell]]) -> list[str]:
        """Each pin's role, by row. A library's direction overrides the pin's own."""
        roles = [pin.role for pin in self._pins]
        for cells in corners:
            for node, cell in cells.items():
                for name, row in self.named[node].items():
                    roles[row] = _LIBERTY_ROLES.get(cell.by_pin[name].direction, roles[row])
        rows = (row for pins in self.named.values() for row in pins.values())
        if vague := [self._pins[row] for row in rows if roles[row] is None]:
            pins = some_of(f"{pin.node}/{pin.name}" for pin in vague)
            message = f"{pins} have no DIRECTION, so a net's first pin drives it; give --lib"
            self.unchecked.append(Unchecked("guessed", "drivers", message))
        for first in self._table.starts.tolist():
            roles[first] = roles[first] or "driver"
        return [role or "sink" for role in roles]

    def _links(self, cells: dict[int, Cell]) -> Iterator[ModelArc]:
        for node, pins in self.named.items():
            roles = {name: self._roles[row] for name, row in pins.items()}
            if node in cells:
                yield from self._library_links(node, roles, cells[node])
            else:
                yield from self._block_links(node, roles)

    def _library_links(self, node: int, roles: dict[str, str], cell: Cell) -> Iterator[ModelArc]:
        for name in roles:
            pins = cell.by_pin[name]
            for arc in pins.arcs:
                if (time := self.stated_times[node].get(_STATED_AS[arc.kind])) is not None:
                    arc = replace(arc, delays=(LookupTable.constant(time),))
                end = self._vertex(node, name, SINK if arc.kind == "setup" else DRIVER)
                sources = [arc.related[pins.names.index(name)]] if arc.bitwise else arc.related
                for related in sources:
                    if related not in roles and arc.kind == "through":
                        continue
                    side = JOIN if arc.kind == "through" else SINK
                    side = DRIVER if roles.get(related) == "driver" else side
                    yield ModelArc(self._vertex(node, related, side), end, arc)

    def _block_links(self, node: int, roles: dict[str, str]) -> Iterator[ModelArc]:
        """The arcs of a node with no library cell, which has one delay for all its pins.

        A fixed cell with no clock pin is taken to be combinational.
        """
        is_macro = node < len(self.design.macros)
        clocks = [self._vertex(node, name, SINK) for name in roles if roles[name] == "clock"]
        inputs = [name for name in roles if roles[name] in ("sink", "bidirectional")]
        outputs = [name for name in roles if roles[name] in ("driver", "bidirectional")]
        timing = self.stated[node] or MacroTiming(registered=is_macro or bool(clocks))
        delay = (LookupTable.constant(timing.delay_ns),)
        if timing.registered:
            launch = TimingArc("launch", (), delay)
            setup = TimingArc("setup", (), (LookupTable.constant(timing.setup_ns),))
            for clock in clocks or [node]:
                for pin in outputs:
                    yield ModelArc(clock, self._vertex(node, pin, DRIVER), launch)
                for pin in inputs:
                    yield ModelArc(clock, self._vertex(node, pin, SINK), setup)
            return
        through = TimingArc("through", (), delay)
        if is_macro:  # by way of the node's own vertex, as it may have thousands of pins
            onward = TimingArc("through", (), (LookupTable.constant(0.0),))
            yield from (ModelArc(self._vertex(node, pin, JOIN), node, through) for pin in inputs)
            yield from (ModelArc(node, self._vertex(node, pin, DRIVER), onward) for pin in outputs)
            return
        for start in inputs:
            for end in outputs:
                if start != end:
                    ends = self._vertex(node, start, JOIN), self._vertex(node, end, DRIVER)
                    yield ModelArc(*ends, through)

    def _wires(self) -> Ints:
        """The rows of each driver and each sink that it reaches, in the order of the sinks."""
        roles = np.array(self._roles)
        net = self._table.net
        drivers = np.flatnonzero((roles == "driver") | (roles == "bidirectional"))
        sinks = np.flatnonzero(roles != "driver")
        drivers_on_net = np.bincount(net[drivers], minlength=len(self._table.starts))
        first_driver = np.cumsum(drivers_on_net) - drivers_on_net
        # Each sink is repeated once for each driver of its net.
        repeats = drivers_on_net[net[sinks]]
        first_wire = np.cumsum(repeats) - repeats
        within_sink = np.arange(repeats.sum()) - first_wire.repeat(repeats)
        chosen = first_driver[net[sinks]].repeat(repeats) + within_sink
        pairs = np.column_stack([drivers[chosen], sinks.repeat(repeats)])
        wires: Ints = pairs[pairs[:, 0] != pairs[:, 1]]
        return wires

    def _arcs(self) -> tuple[Array, Ints]:
        """The wires, and then the arcs inside nodes."""
        table = self._table
        wires = self._wires()
        leaves = table.node.copy()
        arrives = table.node.copy()
        inner: dict[tuple[int, int], int] = {}  # a row of the node that each is in
        shared = np.bincount(wires[:, 1], minlength=len(leaves)) > 1
        for row in np.flatnonzero(shared | np.isin(table.node, list(self.named))).tolist():
            node = int(table.node[row])
            pin = (self._pins[row].name or row) if node in self.named else row
            if node in self.named:
                if self._roles[row] in ("driver", "bidirectional"):
                    leaves[row] = self._vertex(node, pin, DRIVER)
                if self._roles[row] != "driver":
                    arrives[row] = self._vertex(node, pin, SINK)
            if shared[row] or (node, pin, JOIN) in self._vertices:
                join = self._vertex(node, pin, JOIN)
                inner[join, int(arrives[row])] = row
                arrives[row] = join
        for models in self.models.values():
            for start, end, arc in models.links:
                if arc.kind == "through":
                    inner[start, end] = next(iter(self.named[self.node[start]].values()))

        inner_ends = np.array(list(inner), np.int64).reshape(-1, 2)
        inner_rows = np.array(list(inner.values()), np.int64).repeat(2).reshape(-1, 2)
        rows = np.vstack([wires, inner_rows])
        arcs = np.zeros(len(rows), ARC)
        arcs["start"] = np.append(leaves[wires[:, 0]], inner_ends[:, 0])
        arcs["end"] = np.append(arrives[wires[:, 1]], inner_ends[:, 1])
        arcs["internal"][len(wires) :] = True
        arcs["net"] = table.net[rows[:, 1]]
        for side, pins in zip(("source", "sink"), rows.T, strict=True):
            arcs[side] = table.node[pins]
            arcs[f"{side}_relative"] = table.relative[pins]
            arcs[f"{side}_dx"], arcs[f"{side}_dy"] = table.offset[pins].T
        passes = np.zeros(len(self.node), np.bool_)
        passes[: len(self.names)] = self.combinational()
        passes[inner_ends[:, 0]] = True
        passes[[vertex for vertex, side in self.pin_vertices() if side == DRIVER]] = True
        arcs["is_endpoint"] = ~passes[arcs["end"]]
        return arcs, rows

    def _sorted(self, arcs: Array, rows: Ints) -> tuple[Array, Ints]:
        """The arcs and their rows in topological order, with combinational loops cut."""
        while True:
            onward = arcs[~arcs["is_endpoint"]]
            sorter: TopologicalSorter[int] = TopologicalSorter()
            for start, end in onward[["start", "end"]].tolist():
                sorter.add(end, start)
            try:
                order = np.array(list(sorter.static_order()), np.int64)
                break
            except CycleError as error:
                loop = error.args[1]
                self._note_loop(loop)
                kept = (arcs["start"] != loop[0]) | (arcs["end"] != loop[1])
                arcs = arcs[kept]
                rows = rows[kept]
        order = order[np.isin(order, onward["end"])]
        rank = np.zeros(len(self.node), np.int64)
        rank[order] = 1 + np.arange(len(order))
        order = np.argsort(rank[arcs["start"]], kind="stable")
        return arcs[order], rows[order]

    def _note_loop(self, loop: list[int]) -> None:
        """Refuse a loop of macros that are stated to be combinational, and list any other."""
        nodes = [self.node[vertex] for vertex in loop]
        if all(self.stated[node] for node in nodes):
            names = [self.names[node] for node in (*dict.fromkeys(nodes), nodes[0])]
            raise InputError(
                f"{self.design.name}: the combinational macros {' -> '.join(names):.300} form a "
                "loop; make one of them registered, or check that each net lists its driver first"
            ) from None
        first = self.names[nodes[0]]
        message = f"a combinational loop through {first} is cut there; give --lib for its cells"
        self.unchecked.append(Unchecked("guessed", "loops", message))
