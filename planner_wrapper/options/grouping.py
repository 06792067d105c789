"""Groups of connected macros."""

import heapq
from itertools import combinations

import floorplan_env as fe
from floorplan_env.model.design import pin_table

WIDEST_NET = 16  # macros; wider nets say little about which belong together


def groups_of(design: fe.Design, size: int) -> list[list[str]]:
    """Groups of at most `size`. Those with the most wiring for their sizes are joined first."""
    members = {i: [i] for i, macro in enumerate(design.macros) if not macro.fixed}
    links = _links(design, set(members))
    heap = [(-weight, a, b) for a in members for b, weight in links[a].items() if a < b]
    heapq.heapify(heap)
    fresh = len(design.macros)
    while heap:
        _, a, b = heapq.heappop(heap)
        if a not in members or b not in members or len(members[a]) + len(members[b]) > size:
            continue
        members[fresh], links[fresh] = members.pop(a) + members.pop(b), {}
        for other in sorted((links[a].keys() | links[b].keys()) & members.keys()):
            weight = links[a].get(other, 0.0) + links[b].get(other, 0.0)
            links[fresh][other] = links[other][fresh] = weight
            pairs = len(members[fresh]) * len(members[other])
            heapq.heappush(heap, (-weight / pairs, other, fresh))
        fresh += 1
    return [
        [design.macros[i].name for i in group] for group in sorted(map(sorted, members.values()))
    ]


def _links(design: fe.Design, movable: set[int]) -> dict[int, dict[int, float]]:
    """Macros are linked by their common nets, and by the clusters of cells that both reach."""
    pins, first = pin_table(design), len(design.macros)
    cells = range(first, first + len(design.clusters))
    links: dict[int, dict[int, float]] = {i: {} for i in movable}
    reached: dict[int, dict[int, float]] = {}

    def link(a: int, b: int, weight: float) -> None:
        links[a][b] = links[b][a] = links[a].get(b, 0.0) + weight

    nodes, ends = pins.node.tolist(), [*pins.starts.tolist(), len(pins.node)]
    for start, stop, weight in zip(ends, ends[1:], pins.weights.tolist(), strict=False):
        own = sorted(movable.intersection(net := nodes[start:stop]))
        if not weight or not 0 < len(own) <= WIDEST_NET:
            continue
        share = weight / max(1, len(net) - 1)
        for a, b in combinations(own, 2):
            link(a, b, share)
        for cell in filter(cells.__contains__, net):
            shares = reached.setdefault(cell, {})
            shares.update({i: shares.get(i, 0.0) + share for i in own})
    for shares in reached.values():
        total, strongest = (
            sum(shares.values()),
            heapq.nlargest(WIDEST_NET, shares, shares.__getitem__),
        )
        for a, b in combinations(strongest, 2):
            link(a, b, shares[a] * shares[b] / total)
    return links
