"""A design's connections from driver to sink, in an order in which delays can be added up."""

from graphlib import CycleError, TopologicalSorter

import numpy as np

from floorplan_env.errors import InputError
from floorplan_env.kernels.layout import Array
from floorplan_env.model.design import Design, pin_table
from floorplan_env.model.geometry import Flags
from floorplan_env.timing.defaults import is_combinational
from floorplan_env.timing.kernel import ARC


def combinational(design: Design) -> Flags:
    """For each node."""
    flags = [is_combinational(macro) for macro in design.macros]
    return np.array(flags + [False] * (len(design.clusters) + len(design.terminals)))


def arcs_of(design: Design) -> Array:
    pins, through = pin_table(design), combinational(design)
    sink = np.flatnonzero(np.arange(len(pins.node)) != pins.starts[pins.net])
    arcs = np.zeros(len(sink), ARC)
    for end, pin in (("source", pins.starts[pins.net[sink]]), ("sink", sink)):
        arcs[end], arcs[f"{end}_relative"] = pins.node[pin], pins.relative[pin]
        arcs[f"{end}_dx"], arcs[f"{end}_dy"] = pins.offset[pin].T
    arcs["net"], arcs["ends"] = pins.net[sink], ~through[arcs["sink"]]

    sorter: TopologicalSorter[int] = TopologicalSorter()
    for source, target in arcs[~arcs["ends"]][["source", "sink"]].tolist():
        sorter.add(target, source)
    try:
        order = [node for node in sorter.static_order() if through[node]]
    except CycleError as error:
        loop = [design.macros[node].name for node in error.args[1]]
        raise InputError(
            f"{design.name}: the combinational macros {' -> '.join(loop):.300} form a loop; "
            "make one of them registered, or check that each net lists its driver first"
        ) from None
    rank = np.zeros(len(through), np.int64)
    rank[order] = 1 + np.arange(len(order))
    return arcs[np.argsort(rank[arcs["source"]], kind="stable")]
