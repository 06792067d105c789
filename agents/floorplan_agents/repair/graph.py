"""The constraint graph along one axis, and the positions that it allows."""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from floorplan_agents.repair.board import NO_ZONE, Board, run_kernel
from floorplan_env.kernels.jit import kernel
from floorplan_env.kernels.records import Array, record
from floorplan_env.model.geometry import Flags, Floats, Ints

LANE = 200  # rectangles
RELAXING_STEPS = 600
STRIDE_KEPT = 0.995  # the share of the stride that is left after each

# A rectangle, from `start` to `end` along an axis and from `low` to `high` across it.
EXTENT = record(f8="start end low high")


class ConstraintGraph(NamedTuple):
    """Mover `after` starts at least `length` past mover `before`. Edges are in path order."""

    before: Ints
    after: Ints
    length: Floats
    least: Floats  # each mover's range, between the die's edges and the obstacles
    most: Floats


class Line(NamedTuple):
    """Rectangles in the order of their centres along an axis."""

    bare: Array
    padded: Array  # with their halos
    moves: Flags
    walls: Flags
    zone: Ints
    bounded: bool
    gap: float
    shallow_only: bool


def graph_of(board: Board, axis: int, *, shallow_only: bool = False) -> ConstraintGraph:
    """Keep in order the rectangles that would meet if they slid along the axis.

    `shallow_only` leaves out the overlapping pairs that part sooner along the other axis.
    """
    low = board.low[axis]
    size = board.size[axis]
    movers = board.movers
    order = np.argsort(low + size / 2, kind="stable")
    corners = np.vstack([board.low, board.low + board.size])

    def extents(edges: Floats) -> Array:
        along_then_across = edges[[axis, axis + 2, 1 - axis, 3 - axis]]
        return along_then_across.T.take(order, axis=0).ravel().view(EXTENT)

    line = Line(
        bare=extents(corners),
        padded=extents(corners + board.halo * [[-1], [-1], [1], [1]]),
        moves=order < movers,
        walls=order >= board.macros,
        zone=board.zone[order],
        bounded=board.bounded,
        gap=board.gap,
        shallow_only=shallow_only,
    )
    lane_of = line.padded["low"].argsort().argsort() // LANE  # a sort is slow to compile
    pairs = np.empty((0, 2), np.int64)
    count = np.array([4 * len(order)])  # a guess, which `_link` corrects
    while count[0] > len(pairs):
        pairs = np.empty((2 * count[0], 2), np.int64)
        run_kernel(_link, line, lane_of, pairs, count, allocates=True)
    before, after = order[pairs[: count[0]]].T
    halos = board.halo[axis + 2, before] + board.halo[axis, after]
    length = size[before] + halos * (np.maximum(before, after) < board.macros)

    least = np.zeros(movers)
    most = board.down(board.die[axis] - size[:movers])
    held = before >= movers
    np.maximum.at(least, after[held], board.up(low[before[held]] + length[held]))
    held = after >= movers
    np.minimum.at(most, before[held], board.down(low[after[held]] - length[held]))
    free = (before < movers) & (after < movers)
    return ConstraintGraph(before[free], after[free], board.up(length[free]), least, most)


def earliest(graph: ConstraintGraph, start: Floats) -> Floats:
    """The lowest positions, from `start` on, that keep every edge."""
    positions = np.maximum(start, graph.least)
    run_kernel(_push, graph.before, graph.after, graph.length, positions)
    return positions


def latest(graph: ConstraintGraph, start: Floats) -> Floats:
    """The highest positions, up to `start`, that keep every edge."""
    positions = -np.minimum(start, graph.most)
    edges = (part[::-1].copy() for part in (graph.after, graph.before, graph.length))
    run_kernel(_push, *edges, positions)
    return -positions


def slide(
    board: Board, axis: int, centres: Floats, pinned: Flags, *, shallow_only: bool = False
) -> bool:
    """Part the movers along an axis, near the least total distance from `centres`.

    The `pinned` ones stay. If some path is too long, nothing moves and the result is False.
    """
    graph = graph_of(board, axis, shallow_only=shallow_only)
    now = board.low[axis, : board.movers]
    np.maximum(graph.least, now, out=graph.least, where=pinned)
    np.minimum(graph.most, now, out=graph.most, where=pinned)
    first = earliest(graph, graph.least)
    last = latest(graph, graph.most)
    if (first > last + board.gap / 2).any():
        return False
    target = centres[axis] - board.size[axis, : board.movers] / 2
    wanted = now.clip(first, last)
    run_kernel(_relax, graph._replace(least=first, most=last), target, wanted, allocates=True)
    wanted = board.nearest(wanted).clip(first, last)
    options = earliest(graph, wanted), latest(graph, wanted), earliest(graph, now.clip(first, last))
    now[:] = min(options, key=lambda positions: float(abs(positions - target).sum()))
    return True


@kernel
def _meet(line: Line, i: int, j: int) -> bool:
    """Whether two rectangles would meet if they slid along the axis."""
    one, other = line.padded[i], line.padded[j]
    if line.bounded and (line.walls[i] or line.walls[j]):
        if line.zone[i] != line.zone[j] and line.zone[i if line.walls[i] else j] != NO_ZONE:
            return False
        one, other = line.bare[i], line.bare[j]
    if min(one.high, other.high) - max(one.low, other.low) <= line.gap:
        return False
    across = min(one.high - other.low, other.high - one.low)
    return bool(not line.shallow_only or across >= one.end - other.start)


@kernel
def _parts(line: Line, i: int, k: int, j: int) -> bool:
    """Whether one rectangle between two others keeps their halos apart. A thin wall does not."""
    bare, padded = line.bare, line.padded
    halos = (padded[i].end - bare[i].end) + (bare[j].start - padded[j].start)
    return bool(not line.walls[k] or bare[k].end - bare[k].start >= halos)


@register_jitable  # type: ignore[untyped-decorator]
def _lanes(starts: Floats, ends: Floats, lane_of: Ints) -> tuple[Ints, Ints]:
    """The die is cut into lanes along the axis, and a rectangle belongs to the one it starts in.

    A lane lists, in order, all that one of its own can meet. The result is those lists end to end,
    and where each begins.
    """
    lanes = 1 + len(starts) // LANE
    low = np.full(lanes, np.inf)
    high = np.full(lanes, -np.inf)
    for i in range(len(starts)):
        low[lane_of[i]] = min(low[lane_of[i]], starts[i])
        high[lane_of[i]] = max(high[lane_of[i]], ends[i])
    listed = np.empty(lanes * len(starts), np.int64)
    firsts = np.zeros(lanes + 1, np.int64)
    for lane in range(lanes):
        count = firsts[lane]
        for j in range(len(starts)):
            listed[count] = j
            count += (starts[j] < high[lane]) & (ends[j] > low[lane])
        firsts[lane + 1] = count
    return listed, firsts


def _link(line: Line, lane_of: Ints, pairs: Ints, total: Ints) -> None:
    """List the pairs that meet, but for those that a path of two edges already orders."""
    moves = line.moves
    count = 0
    nearest = np.empty(len(moves), np.int64)
    listed, firsts = _lanes(line.padded["low"].copy(), line.padded["high"].copy(), lane_of)
    for i in range(len(moves)):
        found = 0
        lane = listed[firsts[lane_of[i]] : firsts[lane_of[i] + 1]]
        for j in lane[np.searchsorted(lane, i + 1) :]:
            if not (_meet(line, i, j) and (moves[i] or moves[j])):
                continue
            for k in nearest[:found]:
                if (moves[k] or moves[j]) and _meet(line, k, j) and _parts(line, i, k, j):
                    break
            else:
                nearest[found] = j
                if count < len(pairs):
                    pairs[count, 0], pairs[count, 1] = i, j
                found += 1
                count += 1
    total[0] = count


def _push(before: Ints, after: Ints, length: Floats, positions: Floats) -> None:
    for edge in range(len(before)):
        reach = positions[before[edge]] + length[edge]
        positions[after[edge]] = max(positions[after[edge]], reach)


def _relax(graph: ConstraintGraph, target: Floats, positions: Floats) -> None:
    """Minimise the sum of |position - target| by primal-dual steps. Edges hold only nearly."""
    count = len(target)
    edges = len(graph.before)
    force = np.zeros(edges)  # the dual variables
    pull = np.zeros(count)  # their sum on each mover
    ahead = positions.copy()  # the positions, extrapolated by a step
    degree = np.ones(count)
    scale = 1e-300  # the targets' mean overlap, but never 0
    for edge in range(edges):
        i, j = graph.before[edge], graph.after[edge]
        degree[i] += 1
        degree[j] += 1
        scale += max(0.0, target[i] + graph.length[edge] - target[j]) / edges
    for step in range(RELAXING_STEPS):
        stride = scale * STRIDE_KEPT**step
        for edge in range(edges):
            i, j = graph.before[edge], graph.after[edge]
            excess = ahead[i] + graph.length[edge] - ahead[j]
            change = max(-force[edge], excess / (2 * stride))
            force[edge] += change
            pull[i] -= change
            pull[j] += change
        for i in range(count):
            reach = stride / degree[i]
            offset = positions[i] + reach * pull[i] - target[i]
            offset -= min(max(offset, -reach), reach)
            new = min(max(target[i] + offset, graph.least[i]), graph.most[i])
            ahead[i] = 2 * new - positions[i]
            positions[i] = new
