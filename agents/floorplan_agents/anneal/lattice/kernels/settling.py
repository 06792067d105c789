"""Letting a macro slide to a cheap spot nearby: sixteen positions at once, on each axis in turn."""

import numpy as np

from floorplan_agents.anneal.lattice.kernels.lattice_records import (
    TABLE,
    LatticeProblem,
    LatticeScratch,
    LatticeState,
)
from floorplan_agents.anneal.lattice.kernels.space import (
    box_of,
    find,
    inflated,
    last_position,
    pair_price,
    penalty,
)
from floorplan_agents.anneal.lattice.kernels.vectors import (
    WIDE,
    floor,
    load_wide,
    lowest_lane,
    reach_of,
    spread,
)
from floorplan_agents.anneal.lattice.kernels.wires import wire_cost
from floorplan_agents.anneal.rng import below
from floorplan_env.kernels.jit import kernel, signed
from floorplan_env.kernels.records import Record
from floorplan_env.kernels.simd import maximum, minimum, short_loops, store

U = np.uint64
ABUTTING = 11  # candidates that touch a neighbour, at most; one stays, and the rest are random


@kernel
def settle(
    problem: LatticeProblem,
    state: LatticeState,
    scratch: LatticeScratch,
    m: int,
    wires: int,
    shape: Record,
    x: float,
    y: float,
    reach: float,
    noise: float,
) -> tuple[float, float, float]:
    """A position within `reach` of (x, y) for a macro whose wires are collected, and its cost.

    With `noise`, the choice follows Boltzmann's law at that temperature.
    """
    short_loops()
    status, body = state.status[0], state.bodies[U(m)]
    last_x, last_y = last_position(status, shape)
    low_x, high_x = max(shape.first_x, x - reach), min(last_x, x + reach)
    low_y, high_y = max(shape.first_y, y - reach), min(last_y, y + reach)
    count = find(state, scratch, m, (low_x, low_y, high_x + shape.width, high_y + shape.height))
    for k in range(count):
        other, near = state.bodies[scratch.found[k]], scratch.near[k]
        near.left, near.bottom, near.right, near.top = inflated(status, body, other)
        near.price = pair_price(state, body, other)

    first = below(status, 2)
    for turn in range(2):
        axis = first ^ turn
        if axis:
            crossed = _cross(scratch, count, 1, x, x + shape.width)
            line = y, shape.height, shape.middle_y, low_y, high_y
        else:
            crossed = _cross(scratch, count, 0, y, y + shape.height)
            line = x, shape.width, shape.middle_x, low_x, high_x
        at = _slide(problem, status, scratch, axis, wires, crossed, line, reach, noise)
        x, y = (x, at) if axis else (at, y)

    cost = wire_cost(scratch, wires, reach_of(x + shape.middle_x, y + shape.middle_y))
    box = x, y, x + shape.width, y + shape.height
    for k in range(count):
        cost += scratch.near[k].price * penalty(status, box, box_of(scratch.near[k]))
    return x, y, cost


@kernel
def _cross(scratch: LatticeScratch, count: int, axis: int, low: float, high: float) -> int:
    """List the neighbours in the band that a macro slides along.

    Each has its extent along the band in `left` and `right`, and how far it reaches in in `top`.
    """
    short_loops()
    crossed = U(0)
    for k in range(count):
        near, row = scratch.near[k], scratch.crossed[crossed]
        if axis:
            row.left, row.right = near.bottom, near.top
            inside = min(high, near.right) - max(low, near.left)
        else:
            row.left, row.right = near.left, near.right
            inside = min(high, near.top) - max(low, near.bottom)
        row.top, row.price = inside, near.price
        crossed += U(inside > 0)
    return signed(crossed)


@kernel
def _slide(
    problem: LatticeProblem,
    status: Record,
    scratch: LatticeScratch,
    axis: int,
    wires: int,
    crossed: int,
    line: tuple[float, float, float, float, float],
    reach: float,
    noise: float,
) -> float:
    short_loops()
    at, length, middle, low, high = line
    candidates = scratch.candidates
    store(candidates, 0, floor(load_wide(problem.jitter, below(status, TABLE)) * reach + 0.5) + at)
    candidates[WIDE - 1] = at
    for k in range(min(crossed, ABUTTING)):
        row = scratch.crossed[k]
        before = row.left + row.right < at + at + length
        candidates[k] = row.right if before else row.left - length
    starts = maximum(minimum(load_wide(candidates, 0), high), low)
    store(candidates, 0, starts)

    centres, ends = starts + middle, starts + length
    mirrored = spread(0) - centres
    costs = load_wide(problem.gumbel, below(status, TABLE)) * noise
    for k in range(wires):
        upper, lower = scratch.reaches[U(4 * k + axis)], scratch.reaches[U(4 * k + axis + 2)]
        costs = costs + (maximum(centres, upper) + maximum(mirrored, lower)) * scratch.weights[k]
    for k in range(crossed):
        row = scratch.crossed[k]
        along = maximum(minimum(ends, row.right) - maximum(starts, row.left), 0)
        depth = minimum(along, row.top)
        cost = along * row.top * (depth * status.by_volume + status.by_area)
        cost = cost + depth * status.by_depth + minimum(depth, 1) * status.by_contact
        costs = costs + cost * row.price
    return candidates[U(lowest_lane(costs))]  # type: ignore[no-any-return]
