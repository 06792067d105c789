"""Macros that belong together: subsystems by their nets, and arrays by where they stand."""

import heapq
from itertools import combinations

import numpy as np

from floorplan_env import Design, Placement
from floorplan_env.model.arrays import arrays_of
from floorplan_env.model.design import pin_table
from floorplan_env.model.geometry import Floats, geometry

Groups = tuple[list[int], ...]  # of places in `Design.macros`

SUBSYSTEM_MACROS = 8  # at most, in one that is drafted or moved as a piece
WIDEST_NET = 16  # macros; wider nets say little about which belong together
# Neighbours in an array, in shares of their shorter side.
WIDEST_CHANNEL = 0.5
MOST_OFFSET = 0.05


def macro_arrays(placement: Placement) -> Groups:
    """Each largest set of hard, movable macros of one outline that stand in rows and columns.

    Two are neighbours if they are flush with each other, with at most a channel between them.
    """
    design = placement.design
    nodes = geometry(placement)
    sizes = (nodes.high - nodes.low).tolist()
    alike: dict[tuple[float, ...], list[int]] = {}
    for i, macro in enumerate(design.macros):
        if not (macro.fixed or macro.aspect) and macro.name in placement.macros:
            outline = macro.width, macro.height, nodes.orientation[i] % 2
            alike.setdefault(outline, []).append(i)

    arrays = []
    for macros in alike.values():
        size = np.array(sizes[macros[0]])
        corners = nodes.low[macros]
        loose = np.ones(len(macros), np.bool_)
        while loose.any():
            members = [int(loose.argmax())]
            loose[members] = False
            for member in members:  # which grows
                apart = np.abs(corners - corners[member])
                is_flush = apart.min(axis=1) <= MOST_OFFSET * size.min()
                is_near = (apart - size).max(axis=1) <= WIDEST_CHANNEL * size.min()
                members += np.flatnonzero(loose & is_flush & is_near).tolist()
                loose[members] = False
            if len(members) > 1:
                arrays.append(sorted(macros[k] for k in members))
    return tuple(sorted(arrays))


def are_whole(arrays: Groups, placement: Placement) -> bool:
    """Whether the members of each of these arrays stand together in one array."""
    found = macro_arrays(placement) if arrays else ()
    return all(any(set(array) <= set(one) for one in found) for array in arrays)


def subsystems(design: Design, size: int, weights: Floats | None = None) -> Groups:
    """Group the movable macros by agglomerative clustering, with at most `size` in a group.

    The two groups with the most wiring between them for their sizes are joined first. Macros of
    different fences are never joined. `weights` stand in for those of the nets.
    """
    members = {i: [i] for i, macro in enumerate(design.macros) if not macro.fixed}
    links = _links(design, set(members), pin_table(design).weights if weights is None else weights)
    heap = [(-weight, a, b) for a in members for b, weight in links[a].items() if a < b]
    heapq.heapify(heap)
    next_id = len(design.macros)
    while heap:
        _, a, b = heapq.heappop(heap)
        if a not in members or b not in members or len(members[a]) + len(members[b]) > size:
            continue
        members[next_id] = members.pop(a) + members.pop(b)
        links[next_id] = {}
        for other in sorted((links[a].keys() | links[b].keys()) & members.keys()):
            weight = links[a].get(other, 0.0) + links[b].get(other, 0.0)
            links[next_id][other] = weight
            links[other][next_id] = weight
            pairs = len(members[next_id]) * len(members[other])
            heapq.heappush(heap, (-weight / pairs, other, next_id))
        next_id += 1
    return tuple(sorted(map(sorted, members.values())))


def _links(design: Design, movable: set[int], weights: Floats) -> dict[int, dict[int, float]]:
    """The weight between each two macros, from their nets and the cell clusters that both reach."""
    pins = pin_table(design)
    first = len(design.macros)
    cells = range(first, first + len(design.clusters))
    links: dict[int, dict[int, float]] = {i: {} for i in movable}
    reached: dict[int, dict[int, float]] = {}
    zones = [arrays_of(design).zone_of[macro.name] for macro in design.macros]

    def link(a: int, b: int, weight: float) -> None:
        if zones[a] == zones[b]:
            links[a][b] = links[a].get(b, 0.0) + weight
            links[b][a] = links[a][b]

    nodes = pins.node.tolist()
    ends = [*pins.starts.tolist(), len(pins.node)]
    for start, stop, weight in zip(ends, ends[1:], weights.tolist(), strict=False):
        net = nodes[start:stop]
        own = sorted(movable.intersection(net))
        if not weight or not 0 < len(own) <= WIDEST_NET:
            continue
        share = weight / max(1, len(net) - 1)
        for a, b in combinations(own, 2):
            link(a, b, share)
        for cell in filter(cells.__contains__, net):
            shares = reached.setdefault(cell, {})
            shares.update({i: shares.get(i, 0.0) + share for i in own})
    for shares in reached.values():
        total = sum(shares.values())
        strongest = heapq.nlargest(WIDEST_NET, shares, shares.__getitem__)
        for a, b in combinations(strongest, 2):
            link(a, b, shares[a] * shares[b] / total)
    return links
