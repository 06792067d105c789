"""From a slicing tree to its floorplan and its cost, working only where a move changed the tree."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from floorplan_agents.anneal.slicing.kernels.slicing_records import (
    BOTTOM,
    FILLS_WIDTH,
    LEFT,
    MOVED,
    PREPLACED,
    RIGHT,
    SOFT,
    STACK,
    STAMPS,
    TO_RIGHT,
    TO_TOP,
    TOP,
    TOUCHED,
    Slicing,
)
from floorplan_env.kernels.jit import kernel, signed, subroutine
from floorplan_env.kernels.records import Array, Record
from floorplan_env.kernels.simd import LANES, load, maximum, splat, total

F = cast(Callable[[Any], float], np.float32)  # else arithmetic would widen a length to float64
U = cast(Callable[[Any], int], np.uint64)


@kernel
def touch(status: Record, lists: Array, n: int) -> None:
    """Note that the move being tried changes a node."""
    if lists[STAMPS, U(n)] != status.stamp:
        lists[STAMPS, U(n)] = status.stamp
        lists[TOUCHED, U(status.touched)] = n
        status.touched += 1


@subroutine
def sum_upwards(status: Record, nodes: Array, lists: Array, start: int) -> None:
    """Bring the sums of a node and of all above it up to date."""
    outline = len(nodes) - 1
    n = start
    while n != outline:
        touch(status, lists, n)
        node = nodes[U(n)]
        if n >= status.blocks:
            _sum_children(node, nodes[node.first], nodes[node.second])
        n = signed(node.parent)
    touch(status, lists, outline)


@kernel
def _sum_children(node: Record, a: Record, b: Record) -> None:
    node.area = a.area + b.area
    node.padding = a.padding + b.padding
    if node.vertical:
        node.width = a.width + b.width
        node.height = max(a.height, b.height)
        node.most_left = min(a.most_left, b.most_left - a.width)
        node.least_right = max(b.least_right, a.least_right + b.width)
        node.most_bottom = min(a.most_bottom, b.most_bottom)
        node.least_top = max(a.least_top, b.least_top)
    else:
        node.width = max(a.width, b.width)
        node.height = a.height + b.height
        node.most_left = min(a.most_left, b.most_left)
        node.least_right = max(a.least_right, b.least_right)
        node.most_bottom = min(a.most_bottom, b.most_bottom - a.height)
        node.least_top = max(b.least_top, a.least_top + b.height)


@kernel
def lay_out(status: Record, state: Slicing) -> float:
    """Cut the cells that changed, and fit their blocks. Gives the rise in those blocks' costs."""
    nodes = state.nodes
    lists = state.lists
    outline = nodes[len(nodes) - 1]
    depth = _hand_down(
        status, state, outline.first, outline.left, outline.right, outline.bottom, outline.top, 0
    )
    while depth:
        depth -= 1
        node = nodes[U(lists[STACK, U(depth)])]
        a = nodes[node.first]
        b = nodes[node.second]
        share = _first_area(node, a, b)
        right = node.right
        top = node.top
        left = node.left
        bottom = node.bottom
        if node.vertical:
            low = max(left + a.width, a.least_right)
            high = min(right - b.width, b.most_left)
            right = left = _cut(left, right, share / (top - bottom), low, high)
        else:
            low = max(bottom + a.height, a.least_top)
            high = min(top - b.height, b.most_bottom)
            top = bottom = _cut(bottom, top, share / (right - left), low, high)
        depth = _hand_down(status, state, node.first, node.left, right, node.bottom, top, depth)
        depth = _hand_down(status, state, node.second, left, node.right, bottom, node.top, depth)
    rise = 0.0
    for k in range(status.moved):
        i = U(lists[MOVED, U(k)])
        _fit(status, nodes[i], state.blocks[i], outline)
        rise += nodes[i].cost - state.kept[i].cost
    return rise


@kernel
def _first_area(node: Record, a: Record, b: Record) -> float:
    """The area of the first child's cell. Spare area goes by padding, and a shortage by area."""
    spare = float(node.right - node.left) * float(node.top - node.bottom) - node.area
    share = a.padding / node.padding if spare > 0 else a.area / node.area
    return float(a.area + spare * share)


@kernel
def _cut(start: float, stop: float, length: float, low: float, high: float) -> float:
    """`length` from `start`, but from `low` to `high`, or midway between them if they cross."""
    wanted = min(max(start + F(length), low), high) if low <= high else (low + high) * F(0.5)
    return max(min(np.rint(wanted), stop - F(1)), start + F(1))


@kernel
def _hand_down(
    status: Record,
    state: Slicing,
    n: int,
    left: float,
    right: float,
    bottom: float,
    top: float,
    depth: int,
) -> int:
    """Give a node its cell, and list it if anything changed. Gives the stack's new depth."""
    node = state.nodes[n]
    is_same = (node.left == left) & (node.right == right)
    is_same &= (node.bottom == bottom) & (node.top == top)
    if is_same & (state.lists[STAMPS, n] != status.stamp) & (not status.relays_all):
        return depth
    touch(status, state.lists, n)
    node.left = left
    node.right = right
    node.bottom = bottom
    node.top = top
    is_block = signed(n) < status.blocks
    state.lists[MOVED, U(status.moved)] = n
    state.lists[STACK, U(depth)] = n
    status.moved += is_block
    return depth + (not is_block)


@kernel
def _fit(status: Record, node: Record, block: Record, outline: Record) -> None:
    """Put a block in its cell, and price what it lacks."""
    width = max(node.right - node.left, F(1))
    height = max(node.top - node.bottom, F(1))
    cost = 0.0
    if block.kind == PREPLACED:
        across = max(node.left - node.x0, F(0)) + max(node.x1 - node.right, F(0))
        up = max(node.bottom - node.y0, F(0)) + max(node.y1 - node.top, F(0))
        node.overflow = (across + up) * status.block_side
    else:
        if block.kind == SOFT:
            if float(width) * float(height) > block.most_area:
                if node.anchor & FILLS_WIDTH:
                    height = F(np.floor(block.most_area / width))
                else:
                    width = F(np.floor(block.most_area / height))
            node.overflow = max(node.area - float(width) * float(height), 0.0)
            excess = max(width, height) - status.most_aspect * min(width, height)
            cost = status.per_aspect * max(excess, 0.0)
        else:
            lack = max(node.width - width, F(0)) + max(node.height - height, F(0))
            node.overflow = lack * status.block_side
            width = min(width, node.width)
            height = min(height, node.height)
        node.x0 = node.right - width if node.anchor & TO_RIGHT else node.left
        node.y0 = node.top - height if node.anchor & TO_TOP else node.bottom
        node.x1 = node.x0 + width
        node.y1 = node.y0 + height
    if node.overflow > 0:
        charged = node.overflow + status.least_overflow * (block.kind != SOFT)
        cost += status.per_overflow * block.overflow_weight * charged
    if block.sides:
        node.miss = _miss(node, block.sides, outline)
        cost += block.miss_weight * (status.per_miss * (node.miss > 0) + status.per_gap * node.miss)
    node.cost = cost


@kernel
def _miss(node: Record, sides: int, outline: Record) -> float:
    miss = abs(node.x0 - outline.left) * F(sides & LEFT != 0)
    miss += abs(outline.right - node.x1) * F(sides & RIGHT != 0)
    miss += abs(node.y0 - outline.bottom) * F(sides & BOTTOM != 0)
    miss += abs(outline.top - node.y1) * F(sides & TOP != 0)
    return miss  # type: ignore[no-any-return]


@kernel
def regroup(status: Record, state: Slicing) -> float:
    """The rise in the costs of the abutting groups of the blocks that moved."""
    rise = 0.0
    for k in range(status.moved):
        g = state.blocks[U(state.lists[MOVED, U(k)])].group
        if g >= 0 and state.groups[g].stamp != status.stamp:
            group = state.groups[g]
            group.stamp = status.stamp
            _span(status, state, group)
            rise += group.trial_cost - group.cost
    return rise


@kernel
def _span(status: Record, state: Slicing, group: Record) -> None:
    """Price a group by the gaps in its minimum spanning tree, by Prim's algorithm."""
    members = state.members
    gaps = state.gaps
    for k in range(group.first, group.stop):
        gaps[U(k)] = np.inf
    length = 0.0
    breaks = 0
    for done in range(group.first, group.stop - 1):
        a = state.nodes[members[U(done)]]
        nearest = done + 1
        least = F(np.inf)
        for k in range(done + 1, group.stop):
            gap = min(gaps[U(k)], _gap(a, state.nodes[members[U(k)]]))
            gaps[U(k)] = gap
            nearest = k if gap < least else nearest
            least = min(least, gap)
        length += least
        breaks += least > 0
        gaps[U(nearest)] = gaps[U(done + 1)]
        members[U(nearest)], members[U(done + 1)] = members[U(done + 1)], members[U(nearest)]
    group.trial_breaks = breaks
    group.trial_cost = group.weight * (status.per_miss * breaks + status.per_gap * length)


@kernel
def _gap(a: Record, b: Record) -> float:
    """How far two blocks are from sharing a stretch of edge."""
    across = max(a.x0, b.x0) - min(a.x1, b.x1)
    up = max(a.y0, b.y0) - min(a.y1, b.y1)
    at_corner = F(min(across, up) >= 0)
    return max(across, F(0)) + max(up, F(0)) + at_corner


@kernel
def rewire(status: Record, state: Slicing) -> float:
    """Move the centres of the blocks that moved, and give the rise in the wirelength."""
    rise = 0.0
    for k in range(status.moved):
        i = U(state.lists[MOVED, U(k)])
        x, y = centre(state.nodes[i])
        old_x = state.xs[i]
        old_y = state.ys[i]
        if x != old_x or y != old_y:
            rise += _wire_rise(state, i, x, y)
            rise += _to_pins(status, state.pins, i, x, y)
            rise -= _to_pins(status, state.pins, i, old_x, old_y)
            state.xs[i] = x
            state.ys[i] = y
    return rise


@kernel
def centre(node: Record) -> tuple[float, float]:
    return (node.x0 + node.x1) * F(0.5), (node.y0 + node.y1) * F(0.5)


@kernel
def _wire_rise(state: Slicing, i: int, x: float, y: float) -> float:
    """By |a - x| = 2 max(a, x) - a - x, for each other block's coordinate a."""
    old_x = state.xs[i]
    old_y = state.ys[i]
    shift = (x - old_x + y - old_y) * F(0.5)
    rise = splat(F(0))
    row = signed(i) * len(state.xs)
    for j in range(0, len(state.xs), LANES):
        xs = load(state.xs, j)
        ys = load(state.ys, j)
        change = (maximum(xs, x) - maximum(xs, old_x)) + (maximum(ys, y) - maximum(ys, old_y))
        rise = rise + (change - shift) * load(state.weights, row + j)
    return 2.0 * total(rise)


@kernel
def _to_pins(status: Record, pins: Array, i: int, x: float, y: float) -> float:
    return _looked_up(status, pins, i, x, 0) + _looked_up(status, pins, i, y, 1)


@kernel
def _looked_up(status: Record, pins: Array, i: int, at: float, axis: int) -> float:
    steps = (at - status.table_start) / status.table_step
    entry = U(min(max(signed(steps), 0), pins.shape[1] - 2))
    before = pins[i, entry, axis]
    return float(before + (steps - entry) * (pins[i, entry + U(1), axis] - before))


@kernel
def outline_cost(status: Record, outline: Record) -> float:
    area = float(outline.right - outline.left) * float(outline.top - outline.bottom)
    return float(status.per_area * max(area - status.free_area, 0.0))
