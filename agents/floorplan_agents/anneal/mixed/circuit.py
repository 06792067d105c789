"""A timer's graph, laid out to be timed a move at a time."""

import numpy as np

from floorplan_agents.anneal.mixed.kernels import mixed_records as records
from floorplan_agents.anneal.mixed.kernels.mixed_records import Timing
from floorplan_env.kernels.layout import Array
from floorplan_env.timing import kernel
from floorplan_env.timing.kernel import Graph

UNTIMED = Graph(
    np.zeros(0, kernel.ARC),
    np.zeros(0, kernel.LANE),
    np.zeros((0, 0), kernel.STAGE),
    np.zeros((0, 0), kernel.DELAY),
)


def make_timing(graph: Graph, ends: Array) -> Timing:
    """`ends` holds each arc's two pins. Arcs between the same pins and vertices are merged."""
    count = graph.stages.shape[1]
    keys = np.column_stack([ends, graph.arcs["start"], graph.arcs["end"]])
    _, kept, counts = np.unique(keys, axis=0, return_index=True, return_counts=True)
    timed = graph.arcs[kept]
    arcs = np.zeros(len(kept), records.ARC)
    for field in ("start", "end", "is_endpoint"):
        arcs[field] = timed[field]
    arcs["source_pin"], arcs["sink_pin"] = ends[kept].T
    arcs["count"], arcs["slack"] = counts, np.inf

    vertices = np.zeros(count, records.VERTEX)
    links, vertices["first"], vertices["stop"] = _linked(timed["end"], timed["start"], count)
    vertices["middle"] = vertices["first"] + np.bincount(timed["end"], minlength=count)
    vertices["rank"] = len(graph.arcs)
    vertices["rank"][arcs["start"]] = kept  # a vertex's arcs come after all that lead to it
    spans = np.zeros(count, records.SPAN)
    span_links, spans["first"], spans["stop"] = _linked(timed["sink"], timed["source"], count)

    # A move times each wire alone, so a driver's other wires are taken to be as long.
    delays = graph.delays.T[kept] if len(graph.delays) else graph.delays.copy()
    if len(delays):
        delays["per_net_length"] *= np.bincount(graph.arcs["start"])[timed["start"], None]
    stages = graph.stages.T.copy()
    return Timing(
        arcs=arcs,
        vertices=vertices,
        links=links,
        spans=spans,
        span_links=span_links,
        stages=stages,
        lanes=graph.lanes,
        delays=np.ascontiguousarray(delays),
        arrivals=stages["launch"].copy(),
        were=stages["launch"].copy(),
        touched=np.zeros(len(arcs), np.uint32),
        queue=np.zeros(count, np.uint32),
    )


def _linked(inward: Array, outward: Array, count: int) -> tuple[Array, Array, Array]:
    """The arcs into and then out of each owner, and where each owner's begin and stop."""
    owners = np.append(inward, outward)
    degrees = np.bincount(owners, minlength=count)
    links = np.argsort(owners, kind="stable") % max(len(inward), 1)
    return links.astype(np.uint32), np.cumsum(degrees) - degrees, np.cumsum(degrees)
