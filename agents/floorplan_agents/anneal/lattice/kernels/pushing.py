"""Pushing a macro together with all that it would run into.

Single moves only hand an overlap on in a tight packing. A push carries it to the free space.
"""

import numpy as np

from floorplan_agents.anneal.lattice.kernels.lattice_records import (
    LatticeProblem,
    LatticeScratch,
    LatticeState,
)
from floorplan_agents.anneal.lattice.kernels.space import (
    ZERO,
    box_of,
    find,
    inflated,
    last_position,
    overlap_cost,
    put,
)
from floorplan_agents.anneal.lattice.kernels.ties import is_in_array, tie_cost
from floorplan_agents.anneal.lattice.kernels.vectors import load_four, single
from floorplan_agents.anneal.lattice.kernels.wires import collect_wires, wire_cost
from floorplan_agents.anneal.rng import allowance, below, uniform
from floorplan_env.kernels.jit import kernel, signed
from floorplan_env.kernels.simd import short_loops

U = np.uint64
UNPROVOKED = 0.2  # the chance that a macro with no overlap pushes a little anyway
NUDGE = 0.1  # how far it then goes at most, in mean sides


@kernel
def push(problem: LatticeProblem, state: LatticeState, scratch: LatticeScratch, m: int) -> None:
    """Push a macro out of one of its overlaps, wholly or in part."""
    status, body = state.status[0], state.bodies[U(m)]
    count = find(state, scratch, m, box_of(body))
    if count:
        other = state.bodies[scratch.found[U(below(status, count))]]
        left, bottom, right, top = inflated(status, body, other)
        to_right = body.left + body.right > left + right
        upwards = body.bottom + body.top > bottom + top
        across = right - body.left if to_right else body.right - left
        up = top - body.bottom if upwards else body.top - bottom
        vertical = uniform(status) * (across + up) > up
        forwards, distance = (upwards, up) if vertical else (to_right, across)
        if below(status, 2):
            distance = single(np.ceil(uniform(status) * distance))
    elif uniform(status) < UNPROVOKED:
        vertical, forwards = below(status, 2) == 1, below(status, 2) == 1
        longest = NUDGE * problem.scale[0].side
        distance = single(np.ceil(longest * uniform(status) * uniform(status)))
    else:
        return
    sign = single(1 if forwards else -1)
    dx, dy = (ZERO, sign) if vertical else (sign, ZERO)

    moved, free = _spread(problem, state, scratch, m, dx, dy, distance)
    if free and _carry_out(problem, state, scratch, moved, dx, dy) > allowance(status):
        for k in range(moved):
            _move(problem, state, signed(scratch.moved[k]), -dx, -dy)
    for k in range(moved):
        state.bodies[scratch.moved[k]].pushed = 0


@kernel
def _spread(
    problem: LatticeProblem,
    state: LatticeState,
    scratch: LatticeScratch,
    m: int,
    dx: float,
    dy: float,
    distance: float,
) -> tuple[int, bool]:
    """Find how far each body must go so that no overlap deepens, and whether all can."""
    short_loops()
    status = state.status[0]
    bodies = state.bodies
    queue = scratch.queue
    bodies[U(m)].pushed = distance
    scratch.moved[0] = queue[0] = m
    moved = 1
    head = 0
    tail = 1
    while head < tail:
        b = queue[U(head)]
        head += 1
        if signed(b) >= len(problem.macros) or is_in_array(problem, signed(b)):
            return moved, False
        body = bodies[b]
        shape = problem.shapes[body.form]
        last_x, last_y = last_position(status, shape)
        x, y = body.left + dx * body.pushed, body.bottom + dy * body.pushed
        if x < shape.first_x or y < shape.first_y or x > last_x or y > last_y:
            return moved, False
        right, top = body.right + dx * body.pushed, body.top + dy * body.pushed
        swept = min(x, body.left), min(y, body.bottom), max(right, body.right), max(top, body.top)
        for k in range(find(state, scratch, signed(b), swept)):
            other = bodies[scratch.found[k]]
            left, bottom, right, top = inflated(status, body, other)
            lead_x = (left + right) - (body.left + body.right)
            lead_y = (bottom + top) - (body.bottom + body.top)
            if dx:
                gap = left - body.right if dx > 0 else body.left - right
            else:
                gap = bottom - body.top if dy > 0 else body.bottom - top
            rest = body.pushed - max(ZERO, gap)
            if dx * lead_x + dy * lead_y <= 0 or rest <= other.pushed:
                continue
            if tail == len(queue):
                return moved, False
            if other.pushed == 0:
                scratch.moved[U(moved)] = scratch.found[k]
                moved += 1
            other.pushed = rest
            queue[U(tail)] = scratch.found[k]
            tail += 1
    return moved, True


@kernel
def _carry_out(
    problem: LatticeProblem,
    state: LatticeState,
    scratch: LatticeScratch,
    moved: int,
    dx: float,
    dy: float,
) -> float:
    """Move the bodies one by one, and give the change in cost."""
    short_loops()
    change = 0.0
    for k in range(moved):
        m = signed(scratch.moved[k])
        wires = collect_wires(problem, state, scratch, m)
        for after in range(2):
            if after:
                _move(problem, state, m, dx, dy)
            cost = wire_cost(scratch, wires, load_four(state.centres, 4 * m))
            cost += overlap_cost(state, scratch, m)
            if len(problem.relations):
                cost += single(tie_cost(problem, state, m))
            change += cost if after else -cost
    return change


@kernel
def _move(problem: LatticeProblem, state: LatticeState, m: int, dx: float, dy: float) -> None:
    body = state.bodies[U(m)]
    x, y = body.left + dx * body.pushed, body.bottom + dy * body.pushed
    put(problem, state, m, x, y, signed(body.form))
