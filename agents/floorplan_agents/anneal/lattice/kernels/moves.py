"""Moves of one or two macros. Each settles where it lands before Metropolis' rule judges it."""

import numpy as np

from floorplan_agents.anneal.lattice.kernels.lattice_records import (
    LatticeProblem,
    LatticeScratch,
    LatticeState,
)
from floorplan_agents.anneal.lattice.kernels.settling import settle
from floorplan_agents.anneal.lattice.kernels.space import (
    ZERO,
    find,
    last_position,
    overlap_cost,
    pair_cost,
    put,
)
from floorplan_agents.anneal.lattice.kernels.vectors import load_four, single
from floorplan_agents.anneal.lattice.kernels.wires import (
    collect_wires,
    own_span,
    turn_pins,
    wire_cost,
)
from floorplan_agents.anneal.rng import allowance, below, triangular, uniform
from floorplan_env.kernels.jit import kernel, signed
from floorplan_env.kernels.records import Record
from floorplan_env.kernels.simd import short_loops

U = np.uint64
NONE = -1
TURN, JUMP, SWAP = range(3)

# Settling seldom wins back more wire than this, in mean sides times the mean pull.
SETTLING_GAIN = 0.05

# Distances, in the sides of a macro.
SHIFT_REACH = 0.3  # of settling, in a shift
LANDING_REACH = 0.4  # and after any other move
TURN_REACH = 0.3
PARTNER_REACH = 0.8  # around the point that a swap aims at
NEIGHBOUR_GAP = 0.15  # within which two macros may swap inside their common box

FAR_ODDS = 8  # one jump or swap in so many goes further
FAR_FACTOR = 4
RESHAPE_ODDS = 6  # one swapped macro in so many also takes another shape
# Of more than `MANY_SHAPES`, all but one choice in `ANY_SHAPE_ODDS` is within `SHAPE_STEP` rows.
MANY_SHAPES = 8
ANY_SHAPE_ODDS = 4
SHAPE_STEP = 4

# A macro's lower-left corner and shape.
Spot = tuple[float, float, int]


@kernel
def shift(
    problem: LatticeProblem, state: LatticeState, scratch: LatticeScratch, m: int, noise: float
) -> None:
    body = state.bodies[U(m)]
    shape = signed(body.form)
    reach = _reach(problem, m, SHIFT_REACH)
    wires = collect_wires(problem, state, scratch, m)
    form = problem.shapes[body.form]
    x, y, _ = settle(problem, state, scratch, m, wires, form, body.left, body.bottom, reach, noise)
    put(problem, state, m, x, y, shape)


@kernel
def _reach(problem: LatticeProblem, m: int, share: float) -> float:
    return single(np.ceil(share * max(problem.scale[0].side, problem.macros[U(m)].side)))


@kernel
def propose(
    problem: LatticeProblem,
    state: LatticeState,
    scratch: LatticeScratch,
    m: int,
    kind: int,
    spread: float,
) -> tuple[int, Spot, Spot]:
    """A partner or NONE, and a spot for each. `kind` is TURN, JUMP or SWAP."""
    status = state.status[0]
    macro = problem.macros[U(m)]
    body = state.bodies[U(m)]
    side = problem.scale[0].side
    x, y = _centre(state, m)
    own_x, own_y = x, y
    distance = TURN_REACH * macro.side if kind == TURN else spread * side + macro.side
    if kind != TURN and below(status, FAR_ODDS) == 0:
        distance *= FAR_FACTOR
        if macro.stop_link > macro.first_link and below(status, 2):
            x, y = _wired_point(problem, state, m)
            distance = side + macro.side
    x, y = x + distance * triangular(status), y + distance * triangular(status)

    other = NONE
    if kind == SWAP:
        x, y = min(max(x, 0.0), status.outline_x), min(max(y, 0.0), status.outline_y)
        other = _partner(problem, state, scratch, m, x, y)
    shape = signed(body.form)
    if other == NONE:
        if kind == TURN or below(status, 2):
            shape = other_shape(status, macro, shape)
        spot = _spot(problem, status, shape, signed(body.form), x, y)
        return other, spot, spot

    partner = state.bodies[U(other)]
    x, y = _centre(state, other)
    back_x, back_y = own_x, own_y
    left, right = min(body.left, partner.left), max(body.right, partner.right)
    bottom, top = min(body.bottom, partner.bottom), max(body.top, partner.top)
    across = min(body.right, partner.right) - max(body.left, partner.left)
    up = min(body.top, partner.top) - max(body.bottom, partner.bottom)
    back = signed(partner.form)
    if min(across, up) > -NEIGHBOUR_GAP * side and below(status, 2):
        # Neighbours change order within the room that they take together.
        if across > up:
            back_x, back_y = x, bottom + top - y
            x, y = own_x, bottom + top - own_y
        else:
            back_x, back_y = left + right - x, y
            x, y = left + right - own_x, own_y
    else:
        shape = _like_shape(problem, status, macro, problem.shapes[partner.form].aspect)
        back = _like_shape(
            problem, status, problem.macros[U(other)], problem.shapes[body.form].aspect
        )
    if below(status, RESHAPE_ODDS) == 0:
        shape = other_shape(status, macro, shape)
    if below(status, RESHAPE_ODDS) == 0:
        back = other_shape(status, problem.macros[U(other)], back)
    return (
        other,
        _spot(problem, status, shape, signed(body.form), x, y),
        _spot(problem, status, back, signed(partner.form), back_x, back_y),
    )


@kernel
def _centre(state: LatticeState, m: int) -> tuple[float, float]:
    return np.float64(state.centres[U(4 * m)]), np.float64(state.centres[U(4 * m + 1)])


@kernel
def _wired_point(problem: LatticeProblem, state: LatticeState, m: int) -> tuple[float, float]:
    """A pin of one of the macro's nets."""
    status, macro = state.status[0], problem.macros[U(m)]
    nets = signed(macro.stop_link) - signed(macro.first_link)
    link = problem.links[U(signed(macro.first_link) + below(status, nets))]
    pin = signed(link.first) + below(status, signed(link.stop) - signed(link.first))
    x, y = _centre(state, signed(problem.pin_body[U(pin)]))
    return x + state.pins[U(4 * pin)], y + state.pins[U(4 * pin + 1)]


@kernel
def _partner(
    problem: LatticeProblem,
    state: LatticeState,
    scratch: LatticeScratch,
    m: int,
    x: float,
    y: float,
) -> int:
    """The macro around a point that is nearest in size to this one, give or take."""
    short_loops()
    status, side = state.status[0], problem.macros[U(m)].side
    half = PARTNER_REACH * side * uniform(status)
    box = single(x - half), single(y - half), single(x + half), single(y + half)
    body = state.bodies[U(m)]
    width, height = body.right - body.left, body.top - body.bottom
    partner = NONE
    least = single(np.inf)
    for k in range(find(state, scratch, m, box)):
        other = state.bodies[scratch.found[k]]
        across, up = other.right - other.left, other.top - other.bottom
        difference = abs(max(across, up) - max(width, height)) + abs(
            min(across, up) - min(width, height)
        )
        if (difference < least) & (signed(scratch.found[k]) < len(problem.macros)):
            partner = signed(scratch.found[k])
            least = difference
    return partner


@kernel
def other_shape(status: Record, macro: Record, shape: int) -> int:
    """Any other shape, but of many, mostly a similar one."""
    first, count = signed(macro.first_shape), signed(macro.shapes)
    step = 1 + below(status, max(1, count - 1))
    if count > MANY_SHAPES and below(status, ANY_SHAPE_ODDS):
        similar = shape + below(status, 2 * SHAPE_STEP + 1) - SHAPE_STEP
        return min(max(similar, first), first + count - 1)
    row = shape - first + step
    return first + (row - count if row >= count else row)


@kernel
def _like_shape(problem: LatticeProblem, status: Record, macro: Record, aspect: float) -> int:
    short_loops()
    first, count = signed(macro.first_shape), signed(macro.shapes)
    row = below(status, count)  # a start at random chooses among flips
    best = row
    least = single(np.inf)
    for _ in range(count):
        difference = abs(problem.shapes[U(first + row)].aspect - aspect)
        if difference < least:
            best = row
            least = difference
        row = row + 1 if row + 1 < count else 0
    return first + best


@kernel
def _spot(
    problem: LatticeProblem, status: Record, shape: int, current: int, x: float, y: float
) -> Spot:
    """As near to this centre as the outline allows, in the current shape if the new cannot fit."""
    last_x, last_y = last_position(status, problem.shapes[U(shape)])
    if last_x < problem.shapes[U(shape)].first_x or last_y < problem.shapes[U(shape)].first_y:
        shape = current
        last_x, last_y = last_position(status, problem.shapes[U(shape)])
    form = problem.shapes[U(shape)]
    left, bottom = single(np.rint(x - form.middle_x)), single(np.rint(y - form.middle_y))
    return max(form.first_x, min(left, last_x)), max(form.first_y, min(bottom, last_y)), shape


@kernel
def attempt(
    problem: LatticeProblem,
    state: LatticeState,
    scratch: LatticeScratch,
    m: int,
    other: int,
    there: Spot,
    back: Spot,
) -> None:
    """Move a macro, and its partner if it has one, and undo that unless it is accepted."""
    short_loops()
    status, scale = state.status[0], problem.scale[0]
    count = 1 if other == NONE else 2
    settling_gain = SETTLING_GAIN * scale.side * scale.pull
    one, two = state.bodies[U(m)], state.bodies[U(max(other, 0))]
    before = (one.left, one.bottom, signed(one.form)), (two.left, two.bottom, signed(two.form))

    limit = allowance(status)
    for k in range(count):
        limit += overlap_cost(state, scratch, other if k else m)
    if other != NONE:
        limit -= pair_cost(state, m, other)

    # The wires alone rule out most moves.
    change = 0.0
    wires = 0
    for k in range(count):
        macro, (x, y, shape) = (other, back) if k else (m, there)
        turns = problem.macros[U(macro)].turns_pins and shape != state.bodies[U(macro)].form
        for again in range(1 + turns):
            if again:
                change -= own_span(problem, state, macro)
                turn_pins(problem, state, macro, shape)
                change += own_span(problem, state, macro)
            wires = collect_wires(problem, state, scratch, macro)
            if not again:
                change -= wire_cost(scratch, wires, load_four(state.centres, 4 * macro))
        put(problem, state, macro, x, y, shape)
        change += wire_cost(scratch, wires, load_four(state.centres, 4 * macro))

    # The last macro's wires are still collected, so it settles first.
    for k in range(count - 1, -1, -1):
        if change > limit + settling_gain:
            change = np.inf
            break
        macro, (x, y, shape) = (other, back) if k else (m, there)
        if k < count - 1:
            wires = collect_wires(problem, state, scratch, macro)
        change -= wire_cost(scratch, wires, load_four(state.centres, 4 * macro))
        form = problem.shapes[U(shape)]
        reach = _reach(problem, macro, LANDING_REACH)
        x, y, cost = settle(problem, state, scratch, macro, wires, form, x, y, reach, ZERO)
        put(problem, state, macro, x, y, shape)
        change += cost - (pair_cost(state, m, other) if k else 0.0)

    if change > limit:
        for k in range(count):
            macro, (x, y, shape) = (other, before[1]) if k else (m, before[0])
            if shape != state.bodies[U(macro)].form:
                turn_pins(problem, state, macro, shape)
            put(problem, state, macro, x, y, shape)
