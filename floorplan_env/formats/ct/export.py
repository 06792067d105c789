"""Any design as the nodes of a netlist: ports, macros and clusters, and then their pins."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from floorplan_env.formats.ct.netlist import CLUSTER_NAME, METADATA, OriginalNetlist, counts_of
from floorplan_env.formats.ct.plc import Centre, header_text, row_text
from floorplan_env.model.capacity import routing_of
from floorplan_env.model.design import Design, pin_table
from floorplan_env.model.geometry import geometry, pin_offsets
from floorplan_env.model.placement import Placement


@dataclass(slots=True)
class ExportedNode:
    """A node to write. Its `kind` is one that `counts_of` knows."""

    kind: str
    name: str
    full_name: str | None
    pair: tuple[float, float]  # a port's position, a pin's offset, or a size
    owner: "ExportedNode | None" = None
    inputs: list[str] = field(default_factory=list)
    weight: float = 1.0


class _Exporter:
    """Makes the nodes to write, each with a name of its own."""

    def __init__(self, design: Design) -> None:
        self.taken = {METADATA}
        self.clashes: Counter[str] = Counter()
        self.pins_on: Counter[str] = Counter()
        self.sinks: dict[tuple[str, tuple[float, float]], ExportedNode] = {}
        clusters = [
            ExportedNode("cluster", self.unique_name(f"Grp_{i}"), c.name, (c.width, c.height))
            for i, c in enumerate(design.clusters)
        ]
        macros = [
            ExportedNode("macro", self.plain_name(m.name), m.name, (m.width, m.height))
            for m in design.macros
        ]
        ports = [
            ExportedNode("port", self.plain_name(t.name), t.name, (t.x, t.y))
            for t in design.terminals
        ]
        self.bodies = macros + clusters + ports
        self.parts = ports + macros + clusters

    def plain_name(self, name: str) -> str:
        """A name that the TILOS evaluator reads whole, and that no reader takes for a cluster's."""
        name = re.sub(r'^\W|[\s:\\{}"]', "_", name)
        odd = CLUSTER_NAME.fullmatch(name) or name.lower() == METADATA
        return self.unique_name(f"_{name}" if odd else name)

    def unique_name(self, wanted: str) -> str:
        name = wanted
        while name in self.taken:
            self.clashes[wanted] += 1
            name = f"{wanted}_{self.clashes[wanted] + 1}"
        self.taken.add(name)
        return name

    def net_end(
        self, body: ExportedNode, offset: tuple[float, float], drives: bool
    ) -> ExportedNode:
        """The node for one end of a net. A node drives at most one, and sinks are shared."""
        if body.kind == "cluster":
            offset = (0.0, 0.0)
        if body.kind == "port" and not any(offset) and not (drives and body.inputs):
            return body
        if not drives and (body.name, offset) in self.sinks:
            return self.sinks[body.name, offset]
        if body.kind == "port":
            at = body.pair[0] + offset[0], body.pair[1] + offset[1]
            part = ExportedNode("port", self.unique_name(body.name), None, at)
        else:
            self.pins_on[body.name] += 1
            name = f"{body.name}/P{'output' if drives else 'input'}"
            if drives or body.kind == "macro":
                name += f"_{self.pins_on[body.name]}"
            part = ExportedNode(f"{body.kind}_pin", self.unique_name(name), None, offset, body)
        if not drives:
            self.sinks[body.name, offset] = part
        self.parts.append(part)
        return part


def exported_nodes(design: Design) -> list[ExportedNode]:
    exporter = _Exporter(design)
    table = pin_table(design)
    offsets = pin_offsets(design, geometry(Placement(design, {}))).tolist()
    ends = [
        (exporter.bodies[node], (dx, dy))
        for node, (dx, dy) in zip(table.node.tolist(), offsets, strict=True)
    ]
    for net, start in zip(design.nets, table.starts.tolist(), strict=True):
        (body, offset), *others = ends[start : start + len(net.pins)]
        driver = exporter.net_end(body, offset, drives=True)
        sinks = [exporter.net_end(*end, drives=False) for end in others]
        # A net of one pin has no length, but its weight counts.
        driver.inputs = [sink.name for sink in sinks or [driver]]
        driver.weight = net.weight
        if driver.owner:
            driver.full_name = net.name
    return exporter.parts


def original_for(design: Design, parts: list[ExportedNode]) -> OriginalNetlist:
    """As if these parts had been read with a `.plc` that places the ports alone."""
    routing = routing_of(design)
    counts = counts_of(Counter(part.kind for part in parts))
    header = header_text(design.die, routing, design.blockages, counts)
    ports = (i for i, part in enumerate(parts) if part.kind == "port")
    centres = {
        i: Centre(*parts[i].pair, None, True, line)
        for line, i in enumerate(ports, header.count("\n") + 1)
    }
    return OriginalNetlist(
        names={i: part.full_name or part.name for i, part in enumerate(parts) if not part.owner},
        cells={},
        cell_areas=np.zeros(0),
        ports=frozenset(centres),
        centres=centres,
        counts=counts,
        die=design.die,
        routing=routing,
        plc=header + "".join(f"{row_text(i, centre)}\n" for i, centre in centres.items()),
    )
