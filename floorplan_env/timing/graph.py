"""The timing graph and its results, as the arrays that kernels take. Times are in nanoseconds.

A *node* is a macro, a cluster or a terminal. A *vertex* is a node, or one of its pins.
An *arc* joins two vertices: it is a wire from a net's driver to one of its sinks, or else it is
internal to a node. It is an *endpoint* unless its end passes the signal on.
A *launch group* holds the paths that one clock edge launches in one corner, and to which the same
timing exceptions apply. Arrival times are propagated once for each group.
"""

from typing import NamedTuple

from floorplan_env.kernels.records import Array, record

# The centre, which is NaN if it is not placed, and the shape in orientation N.
NODE = record(f8="x y width height", i8="orientation")
# `source` and `sink` are nodes, which give its length. `start` and `end` are vertices.
ARC = record(
    f8="source_dx source_dy sink_dx sink_dy",
    u4="source sink start end net",
    bool="source_relative sink_relative is_endpoint internal",
)
# A launch group: the delay of a unit of wire, and the number of its corner.
LAUNCH_GROUP = record(f8="wire_delay", u4="corner")
# An arc's delay: a constant, and terms in its length, its square and its driver's whole length.
DELAY = record(f8="fixed per_length per_square per_net_length")
# One vertex in one group: when it launches, the delay through it, and its inputs' required time.
STAGE = record(f8="launch through required")
# The worst and the total negative slack, and the number of endpoints that are timed.
TOTAL = record(f8="worst total", i8="endpoints")


class TimingGraph(NamedTuple):
    """All that does not depend on the placement."""

    arcs: Array  # in topological order
    groups: Array  # the launch groups
    stages: Array  # by group, then vertex
    delays: Array  # by corner, then arc; empty if each group's `wire_delay` says it all


class Times(NamedTuple):
    """The result of timing one placement."""

    lengths: Array  # by arc
    net_lengths: Array  # by driver; this and the next are empty if the graph has no `delays`
    delays: Array  # by corner, then arc
    arrivals: Array  # by group, then vertex
    slacks: Array  # by corner, then arc; infinite where nothing is timed
    totals: Array  # by corner
