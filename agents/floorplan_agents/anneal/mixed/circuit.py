"""A timer's graph, laid out to be timed a move at a time."""

import numpy as np

from floorplan_agents.anneal.mixed.kernels import layout
from floorplan_agents.anneal.mixed.kernels.layout import Timing
from floorplan_env.kernels.layout import Array
from floorplan_env.timing import kernel
from floorplan_env.timing.kernel import Graph

UNTIMED = Graph(np.zeros(0, kernel.ARC), np.zeros(0, kernel.LANE), np.zeros((0, 0), kernel.STAGE))


def make_timing(graph: Graph, ends: Array) -> Timing:
    """`ends` holds each arc's two pins. Arcs between the same pins are merged."""
    count = graph.stages.shape[1]
    keys = ends[:, 0] << 32 | ends[:, 1]
    _, kept, counts = np.unique(keys, return_index=True, return_counts=True)
    arcs = np.zeros(len(kept), layout.ARC)
    for field in ("source", "sink", "ends"):
        arcs[field] = graph.arcs[field][kept]
    arcs["source_pin"], arcs["sink_pin"] = ends[kept].T
    arcs["count"], arcs["slack"] = counts, np.inf

    nodes = np.zeros(count, layout.NODE)
    inward, outward = (np.bincount(arcs[end], minlength=count) for end in ("sink", "source"))
    nodes["stop"] = np.cumsum(inward + outward)
    nodes["middle"] = nodes["stop"] - outward
    nodes["first"], nodes["rank"] = nodes["middle"] - inward, len(graph.arcs)
    nodes["rank"][arcs["source"]] = kept  # a node's arcs come after all that lead to it
    links = np.argsort(np.append(arcs["sink"], arcs["source"]), kind="stable") % max(len(arcs), 1)

    stages = graph.stages.T.copy()
    arrivals, delays = stages["launch"].copy(), graph.lanes["wire_delay"].copy()
    touched, queue = np.zeros(len(arcs), np.uint32), np.zeros(count, np.uint32)
    return Timing(
        *(arcs, nodes, links.astype(np.uint32), stages, delays),
        *(arrivals, arrivals.copy(), touched, queue),
    )
