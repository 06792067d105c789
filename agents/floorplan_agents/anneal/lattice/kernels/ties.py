"""Relations between macros: what breaking one costs, and moves that keep or mend them.

An ordinary move is judged again for what it breaks. Arrays move only as a whole, and groups
sometimes do.
"""

import math

import numpy as np

from floorplan_agents.anneal import rng
from floorplan_agents.anneal.lattice.kernels.lattice_records import (
    LatticeProblem,
    LatticeScratch,
    LatticeState,
)
from floorplan_agents.anneal.lattice.kernels.moves import NONE, other_shape
from floorplan_agents.anneal.lattice.kernels.space import last_position, overlap_cost, put
from floorplan_agents.anneal.lattice.kernels.vectors import load_four, single
from floorplan_agents.anneal.lattice.kernels.wires import (
    collect_wires,
    own_span,
    turn_pins,
    wire_cost,
)
from floorplan_agents.anneal.rng import allowance, below, triangular, uniform
from floorplan_env.kernels.jit import kernel, linked, signed, subroutine
from floorplan_env.kernels.records import Array, Record
from floorplan_env.kernels.simd import short_loops
from floorplan_env.model.breaches import (
    ABUTTING,
    ARRAY,
    NO_ROW,
    SAME_SHAPE,
    TOGETHER,
    Breach,
    Outline,
    breach_of,
    outline_of,
    row_of,
    site_of,
)

U = np.uint64

TIED_MOVES = 0.3  # the share of a macro's moves that mend its relations, or move its group
PIECE_MOVES = 8  # members of a group, about, that move it when they are chosen. The rest pass
TURN_ODDS = 8  # one move of an array in so many gives it another outline
LEAP_ODDS = 8  # one move of a group in so many goes anywhere
# The range of any other step, in the sides of a mean macro.
SHORTEST_STEP = 0.01
LONGEST_STEP = 3.0


@subroutine
def breach(table: Array, outlines: Array, m: int) -> Breach:
    return breach_of(table, outlines, m, outline_of(outlines[m]))


@kernel
def tie_hash(state: LatticeState, body: Record) -> np.uint64:
    """Its place among the pairs' penalty weights."""
    return U(body.code) & U(len(state.penalty_weight) - 1)


@kernel
def tie_cost(problem: LatticeProblem, state: LatticeState, m: int) -> float:
    """That of an overlap as deep as the breach, along a side of the macro."""
    if problem.relations[m].next == NO_ROW:
        return 0.0
    distance = breach(problem.relations, state.outlines, m).distance
    status = state.status[0]
    body = state.bodies[m]
    cost = distance * (status.by_area * problem.macros[m].side + status.by_depth)
    cost += status.by_contact * (distance > 0)
    return float(cost * (2 * body.price + state.penalty_weight[tie_hash(state, body)]))


@kernel
def is_in_array(problem: LatticeProblem, m: int) -> bool:
    return len(problem.relations) > 0 and row_of(problem.relations, m, ARRAY) != NO_ROW


@kernel
def _set_spot(spot: Record, m: int, x: float, y: float, shape: int) -> None:
    spot.macro = m
    spot.x = x
    spot.y = y
    spot.shape = shape


@subroutine
def _tie_costs(problem: LatticeProblem, state: LatticeState, spots: Array) -> float:
    short_loops()
    cost = 0.0
    for k in range(len(spots)):
        cost += tie_cost(problem, state, spots[k].macro)
    return cost


@linked(0.0)
def note(
    problem: LatticeProblem, state: LatticeState, scratch: LatticeScratch, m: int, other: int
) -> float:
    """Before an ordinary move: note where its macros stand, and give their relations' cost."""
    short_loops()
    count = 1 if other == NONE else 2
    for k in range(count):
        body = state.bodies[other if k else m]
        _set_spot(scratch.spots[k], other if k else m, body.left, body.bottom, signed(body.form))
    return _tie_costs(problem, state, scratch.spots[:count])


@linked(None, also=[rng])
def review(
    problem: LatticeProblem, state: LatticeState, scratch: LatticeScratch, other: int, before: float
) -> None:
    """After it: undo it for what it breaks, or if it has changed an outline that is shared."""
    short_loops()
    spots = scratch.spots[: 1 if other == NONE else 2]
    has_moved = False
    is_reshaped = False
    for k in range(len(spots)):
        spot = spots[k]
        body = state.bodies[spot.macro]
        has_moved |= body.left != spot.x or body.bottom != spot.y or body.form != spot.shape
        if not _are_alike(problem.shapes[spot.shape], problem.shapes[body.form]):
            is_reshaped |= row_of(problem.relations, spot.macro, SAME_SHAPE) != NO_ROW
    if is_reshaped or (
        has_moved and _tie_costs(problem, state, spots) - before > allowance(state.status[0])
    ):
        _exchange(problem, state, scratch, spots, False)


@kernel
def _are_alike(one: Record, other: Record) -> bool:
    return bool(one.width == other.width and one.height == other.height)


@subroutine
def _exchange(
    problem: LatticeProblem,
    state: LatticeState,
    scratch: LatticeScratch,
    spots: Array,
    priced: bool,
) -> float:
    """Put macros on their spots, which then hold where they were.

    If `priced`, it gives the change in the cost of wires and overlaps.
    """
    short_loops()
    change = 0.0
    for k in range(len(spots)):
        spot = spots[k]
        m = spot.macro
        body = state.bodies[m]
        for after in range(2):
            if after:
                x, y, shape = spot.x, spot.y, spot.shape
                _set_spot(spot, m, body.left, body.bottom, signed(body.form))
                turn_pins(problem, state, m, shape)
                put(problem, state, m, x, y, shape)
            if priced:
                wires = collect_wires(problem, state, scratch, m)
                cost = own_span(problem, state, m) + overlap_cost(state, scratch, m)
                cost += wire_cost(scratch, wires, load_four(state.centres, 4 * m))
                change += cost if after else -cost
    return change


@linked(False, also=[rng])
def move_tied(
    problem: LatticeProblem, state: LatticeState, scratch: LatticeScratch, m: int
) -> bool:
    """Mend a macro's relations, mirror it in its array, or move its array or one of its groups.

    False leaves the macro to an ordinary move.
    """
    table = problem.relations
    status = state.status[0]
    body = state.bodies[m]
    at = row_of(table, m, ARRAY)
    if at == NO_ROW and (table[m].next == NO_ROW or uniform(status) > TIED_MOVES):
        return False
    found = breach(table, state.outlines, m)
    dx, dy = found.dx, found.dy
    mends = (dx != 0 or dy != 0) and below(status, 2) == 0
    count = 1
    if at != NO_ROW and not mends and below(status, 3) == 0:
        shape = _shape_like(problem, status, m, problem.shapes[body.form], NONE)
        _set_spot(scratch.spots[0], m, body.left, body.bottom, shape)
        dx = dy = 0.0
    elif at == NO_ROW and mends:
        _set_spot(scratch.spots[0], m, body.left, body.bottom, signed(body.form))
    else:
        at = _any_group(table, status, m) if at == NO_ROW else at
        if at == NO_ROW:
            return False
        if below(status, table[at].stop - table[at].first) >= PIECE_MOVES:
            return True
        count = _list_members(problem, state, scratch.spots, at)
        if not mends:
            dx, dy = (
                _any_step(problem, status, body) if table[at].kind != SAME_SHAPE else (0.0, 0.0)
            )

    spots = scratch.spots[:count]
    if count and _shift_within_outline(problem, status, spots, dx, dy):
        change = -_tie_costs(problem, state, spots)
        change += _exchange(problem, state, scratch, spots, True)
        if change + _tie_costs(problem, state, spots) > allowance(status):
            _exchange(problem, state, scratch, spots, False)
    return True


@kernel
def _any_group(table: Array, status: Record, m: int) -> int:
    short_loops()
    chosen = NO_ROW
    seen = 0
    at = table[m].next
    while at != NO_ROW:
        if table[at].kind in (ABUTTING, TOGETHER, SAME_SHAPE):
            seen += 1
            chosen = at if below(status, seen) == 0 else chosen
        at = table[at].next
    return chosen


@subroutine
def _shape_like(problem: LatticeProblem, status: Record, m: int, like: Record, usual: int) -> int:
    """A shape of the macro with that footprint: the `usual` one if it has, or any, or NONE."""
    short_loops()
    if usual != NONE and _are_alike(problem.shapes[usual], like):
        return usual
    first = signed(problem.macros[m].first_shape)
    count = signed(problem.macros[m].shapes)
    start = below(status, count)
    for k in range(count):
        shape = first + (start + k) % count
        if _are_alike(problem.shapes[shape], like):
            return shape
    return NONE


@subroutine
def _list_members(problem: LatticeProblem, state: LatticeState, spots: Array, at: int) -> int:
    """Write a relation's macros in their new shapes, and an array's on its sites, and count them.

    It is 0 if one is held, or bound by another relation.
    """
    short_loops()
    table = problem.relations
    status = state.status[0]
    row = table[at]
    body = state.bodies[row.macro]
    shape = signed(body.form)
    reshapes = row.kind == SAME_SHAPE or (row.kind == ARRAY and below(status, TURN_ODDS) == 0)
    if reshapes:
        shape = other_shape(status, problem.macros[row.macro], shape)
    form = problem.shapes[shape]
    left, bottom = np.float64(body.left), np.float64(body.bottom)
    anchor = Outline(left, bottom, left + form.width, bottom + form.height, 0)
    for k in range(row.first, row.stop):
        m = table[k].macro
        if m >= len(problem.macros) or _is_bound_elsewhere(table, m, row.first, reshapes):
            return 0
        member = state.bodies[m]
        own = signed(member.form)
        x: float = np.float64(member.left)
        y: float = np.float64(member.bottom)
        if row.kind in (ARRAY, SAME_SHAPE):
            own = _shape_like(problem, status, m, form, own)
            x += np.rint((member.right - member.left - form.width) / 2)
            y += np.rint((member.top - member.bottom - form.height) / 2)
        if row.kind == ARRAY:
            site = site_of(table[k], row, anchor)
            x, y = site.left, site.bottom
        if own == NONE:
            return 0
        if row.kind == SAME_SHAPE:
            last_x, last_y = last_position(status, problem.shapes[own])
            x = max(problem.shapes[own].first_x, min(x, last_x))
            y = max(problem.shapes[own].first_y, min(y, last_y))
        _set_spot(spots[k - row.first], m, x, y, own)
    return int(row.stop - row.first)


@kernel
def _is_bound_elsewhere(table: Array, m: int, first: int, reshapes: bool) -> bool:
    short_loops()
    at = table[m].next
    while at != NO_ROW:
        kind = table[at].kind
        if table[at].first != first and (kind == ARRAY or (reshapes and kind == SAME_SHAPE)):
            return True
        at = table[at].next
    return False


@kernel
def _any_step(problem: LatticeProblem, status: Record, body: Record) -> tuple[float, float]:
    if below(status, LEAP_ODDS) == 0:
        x = uniform(status) * status.outline_x
        return np.rint(x - body.left), np.rint(uniform(status) * status.outline_y - body.bottom)
    scale = SHORTEST_STEP * math.exp(uniform(status) * math.log(LONGEST_STEP / SHORTEST_STEP))
    reach = 1 + scale * problem.scale[0].side
    axes = 1 + below(status, 3)  # a bit for x, and one for y
    dx = np.rint(reach * triangular(status)) * (axes & 1)
    return dx, np.rint(reach * triangular(status)) * (axes >> 1)


@subroutine
def _shift_within_outline(
    problem: LatticeProblem, status: Record, spots: Array, dx: float, dy: float
) -> bool:
    """Shift the spots together, as nearly so as lets each stay in its range. False if none does."""
    short_loops()
    least_x = least_y = -math.inf
    most_x = most_y = math.inf
    for k in range(len(spots)):
        shape = problem.shapes[spots[k].shape]
        last_x, last_y = last_position(status, shape)
        least_x = max(least_x, shape.first_x - spots[k].x)
        least_y = max(least_y, shape.first_y - spots[k].y)
        most_x = min(most_x, last_x - spots[k].x)
        most_y = min(most_y, last_y - spots[k].y)
    for k in range(len(spots)):
        spots[k].x += single(min(max(dx, least_x), most_x))
        spots[k].y += single(min(max(dy, least_y), most_y))
    return least_x <= most_x and least_y <= most_y
