"""The changes that the slicing annealer tries. Each says whether it changed anything."""

import math

import numpy as np

from floorplan_agents.anneal.rng import below, triangular, uniform
from floorplan_agents.anneal.slicing.kernels.layout import centre, sum_upwards, touch
from floorplan_agents.anneal.slicing.kernels.slicing_records import (
    ANCHORS,
    BOTTOM,
    LEFT,
    PREPLACED,
    RIGHT,
    TO_RIGHT,
    TO_TOP,
    TOP,
    Slicing,
)
from floorplan_env.kernels.jit import kernel, signed, subroutine
from floorplan_env.kernels.records import Array, Record

# Running totals of the shares of the moves. The rest move the outline.
SWAP = 0.34
REGRAFT = 0.76
RECUT = 0.86
REPAD = 0.92
REANCHOR = 0.96
RESHAPE = 0.99

# The chances of taking the subtree above instead, at each level.
MOVER_CLIMBS = 0.15
HOST_CLIMBS = 0.35
CUT_CLIMBS = 0.5

FOLLOW = 0.3  # the share of the targets that are near a partner
FAR_PADDING = 0.2  # the share of the padding that is taken from anywhere
PADDING_REACH = 3.0  # in sides of a mean block, for the rest
STRIDE = 0.5  # in those sides: how far a target is from the boundary, or the outline moves
STRETCH = 0.5  # the most that a shape's width changes, as a logarithm


@kernel
def propose(status: Record, state: Slicing) -> bool:
    i = below(status, status.blocks)
    choice = uniform(status)
    if choice < REGRAFT:
        return _relocate(status, state, i, choice < SWAP)
    if choice < RECUT:
        return _recut(status, state, i)
    if choice < REPAD:
        return _repad(status, state, i)
    if choice < REANCHOR:
        return _reanchor(status, state, i)
    if choice < RESHAPE:
        return _reshape(status, state, i)
    return _reframe(status, state, i)


@kernel
def _relocate(status: Record, state: Slicing, i: int, swaps: bool) -> bool:
    """Swap a block or a subtree with what stands at a point, or put it beside that."""
    nodes = state.nodes
    a = _ancestor(status, nodes, i, MOVER_CLIMBS)
    x, y = _target(status, state, i, a)
    b = _leaf_at(status, nodes, x, y)
    if swaps:
        # Up to the subtree that is nearest in area.
        while nodes[nodes[b].parent].area * nodes[b].area < nodes[a].area ** 2:
            b = signed(nodes[b].parent)
    else:
        b = _ancestor(status, nodes, b, HOST_CLIMBS)
    if _holds(nodes, a, b) or _holds(nodes, b, a):
        return False
    if swaps:
        _swap(status, state, a, b)
    else:
        cell = nodes[b]
        across = (x - cell.left) / (cell.right - cell.left) - 0.5
        up = (y - cell.bottom) / (cell.top - cell.bottom) - 0.5
        vertical = abs(across) > abs(up)
        _regraft(status, state, a, b, vertical, (across if vertical else up) < 0)
    return True


@subroutine
def _ancestor(status: Record, nodes: Array, n: int, chance: float) -> int:
    while nodes[n].parent != len(nodes) - 1 and uniform(status) < chance:
        n = signed(nodes[n].parent)
    return n


@kernel
def _target(status: Record, state: Slicing, i: int, a: int) -> tuple[float, float]:
    """A point near node `a`, or near a block that `i` is wired to, on any side that `i` needs."""
    block = state.blocks[i]
    near = state.nodes[a]
    if block.kind != PREPLACED and block.stop > block.first and uniform(status) < FOLLOW:
        near = state.nodes[state.partners[block.first + below(status, block.stop - block.first)]]
    x = (near.left + near.right) / 2
    y = (near.bottom + near.top) / 2
    x += (2 * uniform(status) - 1) * (status.reach + near.right - x)
    y += (2 * uniform(status) - 1) * (status.reach + near.top - y)
    outline = state.nodes[len(state.nodes) - 1]
    if block.sides:
        inset = uniform(status) * status.block_side * STRIDE
        x = outline.left + inset if block.sides & LEFT else x
        x = outline.right - inset if block.sides & RIGHT else x
        y = outline.bottom + inset if block.sides & BOTTOM else y
        y = outline.top - inset if block.sides & TOP else y
    return x, y


@kernel
def _leaf_at(status: Record, nodes: Array, x: float, y: float) -> int:
    n = signed(nodes[len(nodes) - 1].first)
    while n >= status.blocks:
        node = nodes[n]
        first = nodes[node.first]
        is_first = x < first.right if node.vertical else y < first.top
        n = signed(node.first if is_first else node.second)
    return n


@subroutine
def _holds(nodes: Array, above: int, n: int) -> bool:
    """Whether `n` is in the subtree of `above`. Areas grow on the way up."""
    while nodes[n].area < nodes[above].area:
        n = signed(nodes[n].parent)
    return n == above


@subroutine
def _replace(status: Record, nodes: Array, lists: Array, parent: int, old: int, new: int) -> None:
    touch(status, lists, parent)
    touch(status, lists, new)
    if nodes[parent].first == old:
        nodes[parent].first = new
    else:
        nodes[parent].second = new
    nodes[new].parent = parent


@kernel
def _swap(status: Record, state: Slicing, a: int, b: int) -> None:
    nodes = state.nodes
    over_a = signed(nodes[a].parent)
    over_b = signed(nodes[b].parent)
    if over_a == over_b:
        touch(status, state.lists, over_a)
        cut = nodes[over_a]
        cut.first, cut.second = cut.second, cut.first
    else:
        _replace(status, nodes, state.lists, over_a, a, b)
        _replace(status, nodes, state.lists, over_b, b, a)
        sum_upwards(status, nodes, state.lists, over_b)
    sum_upwards(status, nodes, state.lists, over_a)


@kernel
def _regraft(status: Record, state: Slicing, a: int, b: int, vertical: bool, leads: bool) -> None:
    """Take `a` out with its cut, and with that cut put it beside `b`, first if it `leads`."""
    nodes = state.nodes
    c = signed(nodes[a].parent)
    cut = nodes[c]
    over = signed(cut.parent)
    _replace(status, nodes, state.lists, over, c, signed(cut.first) + signed(cut.second) - a)
    _replace(status, nodes, state.lists, signed(nodes[b].parent), b, c)
    touch(status, state.lists, b)
    nodes[b].parent = c
    cut.first = a if leads else b
    cut.second = b if leads else a
    cut.vertical = vertical
    sum_upwards(status, nodes, state.lists, over)
    sum_upwards(status, nodes, state.lists, c)


@kernel
def _recut(status: Record, state: Slicing, i: int) -> bool:
    """Make another cut the first of a cell, keeping its parts roughly where they are."""
    nodes = state.nodes
    if status.blocks == 1:
        return False
    c = _ancestor(status, nodes, signed(nodes[i].parent), CUT_CLIMBS)
    cut = nodes[c]
    a = signed(cut.first)
    b = signed(cut.second)
    touch(status, state.lists, c)
    a_is_cut = a >= status.blocks
    b_is_cut = b >= status.blocks
    if a_is_cut and nodes[a].vertical == cut.vertical and (below(status, 2) or not b_is_cut):
        _regraft(status, state, signed(nodes[a].second), b, cut.vertical != 0, True)
    elif b_is_cut and nodes[b].vertical == cut.vertical:
        _regraft(status, state, signed(nodes[b].first), a, cut.vertical != 0, False)
    elif a_is_cut and b_is_cut and nodes[a].vertical != cut.vertical:
        touch(status, state.lists, a)
        touch(status, state.lists, b)
        nodes[a].vertical = nodes[b].vertical = cut.vertical
        cut.vertical = not cut.vertical
        _swap(status, state, signed(nodes[a].second), signed(nodes[b].first))
    else:
        cut.vertical = not cut.vertical
        if below(status, 2):
            cut.first = b
            cut.second = a
        sum_upwards(status, nodes, state.lists, c)
    return True


@kernel
def _repad(status: Record, state: Slicing, i: int) -> bool:
    """Change a block's claim on spare area. Another block makes up the difference."""
    nodes = state.nodes
    x, y = centre(nodes[i])
    reach = PADDING_REACH * status.block_side
    j = _leaf_at(status, nodes, x + reach * triangular(status), y + reach * triangular(status))
    if uniform(status) < FAR_PADDING:
        j = below(status, status.blocks)
    amount = np.floor((nodes[j].padding - status.least_padding) * uniform(status))
    if i == j or amount <= 0:
        return False
    nodes[i].padding += amount
    nodes[j].padding -= amount
    sum_upwards(status, nodes, state.lists, i)
    sum_upwards(status, nodes, state.lists, j)
    return True


@kernel
def _reanchor(status: Record, state: Slicing, i: int) -> bool:
    block = state.blocks[i]
    node = state.nodes[i]
    anchor = anchored(below(status, ANCHORS), block.sides)
    if block.kind == PREPLACED or anchor == node.anchor:
        return False
    node.anchor = anchor
    sum_upwards(status, state.nodes, state.lists, i)
    return True


@kernel
def anchored(anchor: int, sides: int) -> int:
    """The anchor, turned towards the sides that its block must touch."""
    anchor &= ~(TO_RIGHT * (sides & LEFT != 0) | TO_TOP * (sides & BOTTOM != 0))
    return anchor | TO_RIGHT * (sides & RIGHT != 0) | TO_TOP * (sides & TOP != 0)


@kernel
def _reshape(status: Record, state: Slicing, i: int) -> bool:
    """Give another shape to blocks that must share one."""
    if state.blocks[i].twins < 0:
        return False
    group = state.groups[state.blocks[i].twins]
    stretch = math.exp(triangular(status) * uniform(status) * STRETCH)
    width = np.ceil(state.nodes[i].width * stretch)
    height = np.ceil(state.nodes[i].area / width)
    aspect = max(width / height, height / width)
    if width * height > state.blocks[i].most_area or aspect > status.most_aspect:
        return False
    for k in range(group.first, group.stop):
        twin = signed(state.members[k])
        state.nodes[twin].width = width
        state.nodes[twin].height = height
        sum_upwards(status, state.nodes, state.lists, twin)
    return True


@kernel
def _reframe(status: Record, state: Slicing, i: int) -> bool:
    """Move one side of the outline, and perhaps another so that its area stays."""
    nodes = state.nodes
    outline = nodes[len(nodes) - 1]
    touch(status, state.lists, len(nodes) - 1)
    status.relays_all = True
    area = float(outline.right - outline.left) * float(outline.top - outline.bottom)
    side = 1 << below(status, 4)
    if state.blocks[i].kind == PREPLACED and state.blocks[i].sides & side:
        _move_side(outline, side, -_slack(nodes[i], outline, side))
    else:
        stride = STRIDE * status.block_side * uniform(status) ** 2
        _move_side(outline, side, stride * triangular(status))
    if below(status, 2):
        other = 1 << below(status, 4)
        width = outline.right - outline.left
        height = outline.top - outline.bottom
        lack = area - float(width) * float(height)
        _move_side(outline, other, lack / (height if other & (LEFT | RIGHT) else width))
    return bool(min(outline.right - outline.left, outline.top - outline.bottom) > status.blocks)


@kernel
def _slack(node: Record, outline: Record, side: int) -> float:
    if side & (LEFT | RIGHT):
        return float(node.x0 - outline.left if side == LEFT else outline.right - node.x1)
    return float(node.y0 - outline.bottom if side == BOTTOM else outline.top - node.y1)


@subroutine
def _move_side(outline: Record, side: int, outwards: float) -> None:
    outwards = np.rint(outwards)
    if side == LEFT:
        outline.left = max(outline.left - outwards, 0.0)
    elif side == RIGHT:
        outline.right += outwards
    elif side == BOTTOM:
        outline.bottom = max(outline.bottom - outwards, 0.0)
    else:
        outline.top += outwards
