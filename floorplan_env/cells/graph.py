"""Nets as a weighted graph, by which cells are grouped."""

import numpy as np

from floorplan_env.model.geometry import Floats, Ints


def net_edges(
    net: Ints, node: Ints, weights: Floats, largest_clique: int, largest_net: int
) -> tuple[Ints, Ints, Floats]:
    """Two nodes and a strength for each edge. `net` and `node` list the pins, net after net.

    A net on k pins has edges of 1 / (k - 1): a clique if it is small, and else a star from its
    first pin. One of more than `largest_net` pins has none.
    """
    degree = np.bincount(net, minlength=len(weights))
    first = (np.cumsum(degree) - degree)[net]
    size = degree[net]
    rank = np.arange(len(net)) - first
    ends = [np.flatnonzero((rank > 0) & (size <= largest_net))]
    others = [first[ends[0]]]
    for step in range(1, largest_clique - 1):
        ends.append(np.flatnonzero((rank > step) & (size <= largest_clique)))
        others.append(ends[-1] - step)
    pin = np.concatenate(ends)
    a = node[pin]
    b = node[np.concatenate(others)]
    strength = weights[net[pin]] / (size[pin] - 1)
    kept = (a != b) & (strength > 0)
    return a[kept], b[kept], strength[kept]


def merged_edges(a: Ints, b: Ints, strength: Floats, count: int) -> tuple[Ints, Ints, Floats]:
    """One edge for each pair of the `count` nodes, with their total strength, lower node first."""
    keys, edge = np.unique(np.minimum(a, b) * count + np.maximum(a, b), return_inverse=True)
    return keys // count, keys % count, sums_by(edge, strength, len(keys))


def sums_by(group: Ints, values: Floats, groups: int = 0) -> Floats:
    """The sum of each group's values, for at least so many groups."""
    return np.bincount(group, values, groups).astype(np.float64, copy=False)
