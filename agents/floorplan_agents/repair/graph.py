"""The constraint graph along one axis, and the positions that it allows."""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from floorplan_agents.repair.board import NO_ZONE, Board, run_kernel
from floorplan_env.kernels.jit import kernel
from floorplan_env.model.geometry import Floats, Ints

LANE = 200  # rectangles


class ConstraintGraph(NamedTuple):
    """Mover `after` starts at least `length` past mover `before`. Edges are in path order."""

    before: Ints
    after: Ints
    length: Floats
    least: Floats  # each mover's range, between the die's edges and the obstacles
    most: Floats


class Line(NamedTuple):
    """Rectangles in the order of their centres along an axis."""

    sides: Floats  # start and end along the axis, then across it; then the same with halos
    moves: NDArray[np.bool_]
    walls: NDArray[np.bool_]
    zone: Ints
    bounded: bool
    gap: float
    shallow_only: bool


def graph_of(board: Board, axis: int, *, shallow_only: bool = False) -> ConstraintGraph:
    """Keep in order the rectangles that would meet if they slid along the axis.

    `shallow_only` leaves out the overlapping pairs that part sooner along the other axis.
    """
    low, size, movers = board.low[axis], board.size[axis], board.movers
    order = np.argsort(low + size / 2, kind="stable")
    corners = np.vstack([board.low, board.low + board.size])
    padded, rows = (
        corners + board.halo * [[-1], [-1], [1], [1]],
        [axis, axis + 2, 1 - axis, 3 - axis],
    )
    sides = np.vstack([corners[rows], padded[rows]]).take(order, axis=1)
    kinds = order < movers, order >= board.macros, board.zone[order]
    line = Line(sides, *kinds, board.bounded, board.gap, shallow_only)
    pairs, count = np.empty((0, 2), np.int64), np.array([4 * len(order)])
    while count[0] > len(pairs):
        pairs = np.empty((2 * count[0], 2), np.int64)
        run_kernel(_link, line, pairs, count, allocates=True)
    before, after = order[pairs[: count[0]]].T
    halos = board.halo[axis + 2, before] + board.halo[axis, after]
    length = size[before] + halos * (np.maximum(before, after) < board.macros)

    least, most = np.zeros(movers), board.down(board.die[axis] - size[:movers])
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


def slide(board: Board, axis: int, centres: Floats, *, shallow_only: bool = False) -> bool:
    """Part the movers along an axis, near the least total distance from `centres`.

    If some path is too long for the die, nothing moves and the result is False.
    """
    graph = graph_of(board, axis, shallow_only=shallow_only)
    first, last = earliest(graph, graph.least), latest(graph, graph.most)
    if (first > last + board.gap / 2).any():
        return False
    now = board.low[axis, : board.movers]
    target = centres[axis] - board.size[axis, : board.movers] / 2
    wanted = now.clip(first, last)
    run_kernel(_relax, graph._replace(least=first, most=last), target, wanted, allocates=True)
    wanted = board.nearest(wanted).clip(first, last)
    options = earliest(graph, wanted), latest(graph, wanted), earliest(graph, now.clip(first, last))
    now[:] = min(options, key=lambda positions: float(abs(positions - target).sum()))
    return True


@kernel
def _meet(line: Line, i: int, j: int) -> bool:
    sides, r = line.sides, 4
    if line.bounded and (line.walls[i] or line.walls[j]):
        if line.zone[i] != line.zone[j] and line.zone[i if line.walls[i] else j] != NO_ZONE:
            return False
        r = 0
    if min(sides[r + 3, i], sides[r + 3, j]) - max(sides[r + 2, i], sides[r + 2, j]) <= line.gap:
        return False
    across = min(sides[r + 3, i] - sides[r + 2, j], sides[r + 3, j] - sides[r + 2, i])
    return bool(not line.shallow_only or across >= sides[r + 1, i] - sides[r, j])


@kernel
def _parts(line: Line, i: int, k: int, j: int) -> bool:
    """Whether one rectangle between two others keeps their halos apart. A thin wall does not."""
    sides = line.sides
    halos = (sides[5, i] - sides[1, i]) + (sides[0, j] - sides[4, j])
    return bool(not line.walls[k] or sides[1, k] - sides[0, k] >= halos)


@register_jitable  # type: ignore[untyped-decorator]
def _lanes(starts: Floats, ends: Floats) -> tuple[Ints, Ints, Ints]:
    """Cut the die into lanes along the axis, and give each rectangle to the one that it starts in.

    A lane lists, in order, all that one of its own can meet. The result is those lists end to end,
    where each begins, and each rectangle's lane.
    """
    lanes = 1 + len(starts) // LANE
    lane_of = np.argsort(np.argsort(starts)) // LANE
    low, high = np.full(lanes, np.inf), np.full(lanes, -np.inf)
    for i in range(len(starts)):
        low[lane_of[i]] = min(low[lane_of[i]], starts[i])
        high[lane_of[i]] = max(high[lane_of[i]], ends[i])
    listed, firsts = np.empty(lanes * len(starts), np.int64), np.zeros(lanes + 1, np.int64)
    for lane in range(lanes):
        count = firsts[lane]
        for j in range(len(starts)):
            listed[count] = j
            count += (starts[j] < high[lane]) & (ends[j] > low[lane])
        firsts[lane + 1] = count
    return listed, firsts, lane_of


def _link(line: Line, pairs: Ints, total: Ints) -> None:
    """List the pairs that meet, but for those that a path of two edges already orders."""
    moves, starts, ends = line.moves, line.sides[6], line.sides[7]
    count, nearest = 0, np.empty(len(moves), np.int64)
    listed, firsts, lane_of = _lanes(starts, ends)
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
                found, count = found + 1, count + 1
    total[0] = count


def _push(before: Ints, after: Ints, length: Floats, positions: Floats) -> None:
    for edge in range(len(before)):
        reach = positions[before[edge]] + length[edge]
        positions[after[edge]] = max(positions[after[edge]], reach)


def _relax(graph: ConstraintGraph, target: Floats, positions: Floats) -> None:
    """Minimise the sum of |position - target| by primal-dual steps. Edges hold only nearly."""
    count, edges = len(target), len(graph.before)
    force, pull, ahead = np.zeros(edges), np.zeros(count), positions.copy()
    degree, scale = np.ones(count), 1e-300
    for edge in range(edges):
        i, j = graph.before[edge], graph.after[edge]
        degree[i] += 1
        degree[j] += 1
        scale += max(0.0, target[i] + graph.length[edge] - target[j]) / edges
    for step in range(600):
        stride = scale * 0.995**step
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
            ahead[i], positions[i] = 2 * new - positions[i], new
