"""Which vertices of a netlist an SDC's patterns name."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from floorplan_env.model.clocks import Selection
from floorplan_env.model.patterns import NameMatcher, is_wild
from floorplan_env.timing.netlist import TimingNetlist

_PORT_KINDS = ("", "port", "input", "output")


class _HierarchyMatcher:
    """Names to match as timing analysers do: a wildcard stays within one level of hierarchy."""

    def __init__(self, named: Iterable[tuple[str, int]], buses: bool) -> None:
        self._found: dict[str, list[int]] = defaultdict(list)
        for name, vertex in named:
            # An escaped slash is part of a name, which a wildcard may cross.
            for key in {name.replace("\\", ""), name.replace("\\/", "\0").replace("\\", "")}:
                self._found[key].append(vertex)
                if buses and key.endswith("]"):
                    self._found[key.rpartition("[")[0]].append(vertex)

    def indices(self, patterns: Iterable[str]) -> list[int]:
        chosen = []
        for pattern in patterns:
            keys: Iterable[str] = [pattern]
            if is_wild(pattern):
                parts = re.escape(re.sub(r"\*+", "*", pattern)).replace(r"\?", "[^/]").split(r"\*")
                # Atomic groups, as in fnmatch, keep many wildcards from taking exponential time.
                middle = "".join(f"(?>[^/]*?{part})" for part in parts[1:-1])
                last = f"[^/]*{parts[-1]}" if parts[1:] else ""
                keys = filter(re.compile(parts[0] + middle + last).fullmatch, self._found)
            chosen += [vertex for key in keys for vertex in self._found.get(key, ())]
        return chosen


class Selector:
    """Finds vertices by name.

    A flat netlist does not say whether a `/` is a level of hierarchy or part of a name. So a
    selection has *sure* matches, and *possible* ones that reach below the level that it names.
    """

    def __init__(self, netlist: TimingNetlist) -> None:
        self._netlist = netlist
        self._ports: list[int] = netlist.is_port.nonzero()[0].tolist()
        self._port_names = NameMatcher([netlist.names[port] for port in self._ports])

    def ports(self, patterns: Iterable[str], excluded: Iterable[str] = ()) -> list[int]:
        chosen = set(self._port_names.indices(patterns)) - set(self._port_names.indices(excluded))
        return [self._ports[index] for index in sorted(chosen)]

    def ports_of(self, selections: Iterable[Selection]) -> list[int]:
        return sorted({port for one in selections for port in self.sure(one)["pin"]})

    def pins(self, patterns: Iterable[str]) -> list[int]:
        return self._pin_levels.indices(patterns)

    def sure(self, selection: Selection) -> dict[str, set[int]]:
        """Under `cell`, the vertices of the cells that it names; under `pin`, pins and ports."""
        netlist = self._netlist
        kind = selection.kind
        pattern = [selection.pattern]
        excluded = selection.excluded
        found: dict[str, set[int]] = {"cell": set(), "pin": set()}
        if kind in _PORT_KINDS:
            sides = {"input": netlist.drives, "output": netlist.receives}.get(kind, netlist.is_port)
            found["pin"].update(port for port in self.ports(pattern, excluded) if sides[port])
        if kind in ("", "pin"):
            found["pin"] |= set(self.pins(pattern)) - set(self.pins(excluded))
        if kind in ("", "cell") and not found["pin"]:
            cells = self._cell_levels
            found["cell"] = set(cells.indices(pattern)) - set(cells.indices(excluded))
        return found

    def possible(self, selection: Selection) -> set[int]:
        """All that it may name: a pin of a node whose pins have no names counts as that node."""
        kind = selection.kind
        found = set().union(*self.sure(selection).values())
        if kind in ("", "cell", "pin"):
            vertices, names = self._inner_names
            found.update(vertices[index] for index in names.indices([selection.pattern]))
            if kind != "cell" and "/" in selection.pattern:
                owners = names.indices([selection.pattern.rpartition("/")[0]])
                nodes = (vertices[index] for index in owners)
                found.update(v for v in nodes if self._netlist.node[v] not in self._netlist.named)
        return found

    @cached_property
    def _inner(self) -> list[int]:
        """The vertices of macros and fixed cells."""
        netlist = self._netlist
        outer = (netlist.is_port | netlist.is_cluster)[netlist.node]
        return [int(vertex) for vertex in (~outer).nonzero()[0]]

    @cached_property
    def _inner_names(self) -> tuple[list[int], NameMatcher]:
        return self._inner, NameMatcher([self._netlist.name_of(vertex) for vertex in self._inner])

    @cached_property
    def _cell_levels(self) -> _HierarchyMatcher:
        netlist = self._netlist
        named = ((netlist.names[netlist.node[vertex]], vertex) for vertex in self._inner)
        return _HierarchyMatcher(named, buses=False)

    @cached_property
    def _pin_levels(self) -> _HierarchyMatcher:
        netlist = self._netlist
        named = ((netlist.name_of(vertex), vertex) for vertex, _ in netlist.pin_vertices())
        return _HierarchyMatcher(named, buses=True)
