"""A round: a few moves for each macro, a count of the overlaps, and new prices for them.

Macros may overlap, at a price. While a stage has a target for the overlap, prices follow it. With
none, they rise until the placement is legal. A pair that stays overlapped gains a penalty
weight, which makes its overlap dearer than a new one elsewhere, and so breaks up jams.
A broken relation counts as an overlap.
"""

import math

import numpy as np

from floorplan_agents.anneal.lattice.kernels import ties
from floorplan_agents.anneal.lattice.kernels.lattice_records import (
    AREA,
    BODY_PRICE,
    HPWL,
    LatticeProblem,
    LatticeScratch,
    LatticeState,
    Span,
)
from floorplan_agents.anneal.lattice.kernels.moves import (
    JUMP,
    NONE,
    SWAP,
    TURN,
    attempt,
    propose,
    shift,
)
from floorplan_agents.anneal.lattice.kernels.pushing import push
from floorplan_agents.anneal.lattice.kernels.space import (
    box_of,
    find,
    inflated,
    last_position,
    pair_hash,
    put,
    reindex,
)
from floorplan_agents.anneal.lattice.kernels.vectors import single
from floorplan_agents.anneal.lattice.kernels.wires import turn_pins, wire_length
from floorplan_agents.anneal.rng import below, uniform
from floorplan_env.kernels.jit import kernel, signed
from floorplan_env.kernels.records import Array, Record
from floorplan_env.kernels.simd import short_loops
from floorplan_env.kernels.transition import area_term, total_score

U = np.uint64

MOVES_PER_MACRO = 4
# The chance of each kind of move. All other moves are shifts.
SWAPS = 0.5
JUMPS = 0.1
TURNS = 0.1
PUSHES = 0.1
LEAST_PRICE = 0.01
LEAST_PENALTY_WEIGHT = 0.01  # below which it becomes 0
MOST_PENALTY_WEIGHT = 1e4
PRICE_SPREAD = 4.0  # how far a macro's own price may stray from the common one
MOST_EXCESS = 10.0  # times its target: more overlap raises a macro's price no faster
# An overlap costs its area, and these times its area times its depth and its depth, in mean sides.
BY_VOLUME = 2
BY_DEPTH = 0.3


@kernel
def run_rounds(
    problem: LatticeProblem, state: LatticeState, scratch: LatticeScratch, stages: Array, span: Span
) -> None:
    short_loops()
    status = state.status[0]
    stage = stages[0]
    scale = problem.scale[0]
    count = len(problem.macros)
    stride = (span.stop - span.start) / max(1, span.rounds)
    for m in range(count):
        body = state.bodies[m]
        turn_pins(problem, state, m, signed(body.form))
        put(problem, state, m, body.left, body.bottom, signed(body.form))

    for done in range(span.rounds + 1):
        share = span.start + done * stride
        if done:
            for _ in range(span.moves or MOVES_PER_MACRO * count):
                _move(problem, state, scratch, stage, below(status, count))
        reindex(state)
        _update_prices(problem, state, scratch, stage, share, stride if done else 0.0)

        status.temperature = (
            scale.pull * scale.side * _interpolate(stage.heat_from, stage.heat_to, share)
        )
        price = status.price * scale.pull / scale.side
        status.by_area = price
        status.by_volume = price * BY_VOLUME / scale.side
        status.by_depth = price * BY_DEPTH * scale.side
        status.by_contact = (
            price * scale.side**2 * _interpolate(stage.contact_from, stage.contact_to, share)
        )


@kernel
def _interpolate(first: float, last: float, share: float) -> float:
    return float(first * (last / first) ** share) if first else 0.0


@kernel
def _move(
    problem: LatticeProblem, state: LatticeState, scratch: LatticeScratch, stage: Record, m: int
) -> None:
    status = state.status[0]
    is_tied = len(problem.relations) > 0
    if is_tied and ties.move_tied(problem, state, scratch, m):
        return
    draw = uniform(status)
    other = NONE
    before = 0.0
    if draw > 1 - PUSHES:
        push(problem, state, scratch, m)
        return
    if draw < SWAPS + JUMPS + (TURNS if problem.macros[U(m)].shapes > 1 else 0.0):
        kind = SWAP if draw < SWAPS else JUMP if draw < SWAPS + JUMPS else TURN
        other, there, back = propose(problem, state, scratch, m, kind, stage.range)
        if is_tied:
            if other != NONE and ties.is_in_array(problem, other):
                return
            before = ties.note(problem, state, scratch, m, other)
        attempt(problem, state, scratch, m, other, there, back)
    else:
        if is_tied:
            before = ties.note(problem, state, scratch, m, other)
        shift(problem, state, scratch, m, single(stage.noise * status.temperature))
    if is_tied:
        ties.review(problem, state, scratch, other, before)


@kernel
def _update_prices(
    problem: LatticeProblem,
    state: LatticeState,
    scratch: LatticeScratch,
    stage: Record,
    share: float,
    stride: float,
) -> None:
    """Measure the overlap, and adapt the penalty weights, the prices and the outline to it."""
    short_loops()
    status = state.status[0]
    count = len(problem.macros)
    target = _interpolate(stage.overlap_from, stage.overlap_to, share)
    gain = _interpolate(stage.penalty_gain_from, stage.penalty_gain_to, share) if stride else 0.0
    if stride:
        _decay_penalties(state, stage.penalty_decay)

    overlap = 0.0
    for m in range(count):
        body = state.bodies[m]
        own = 0.0
        for k in range(find(state, scratch, m, box_of(body))):
            other = state.bodies[scratch.found[k]]
            left, bottom, right, top = inflated(status, body, other)
            across = min(body.right, right) - max(body.left, left)
            own += np.float64(across) * (min(body.top, top) - max(body.bottom, bottom))
            if gain and signed(scratch.found[k]) > m:
                _raise_penalty(state, pair_hash(state, body, other), gain)
        if len(problem.relations):
            distance = ties.breach(problem.relations, state.outlines, m).distance
            own += min(distance, problem.macros[m].side) * problem.macros[m].side
            if gain and distance:
                _raise_penalty(state, ties.tie_hash(state, body), gain)
        overlap += own / 2
        if target:
            excess = own / (2 * target * problem.macros[m].side ** 2) - 1
            price = body.price * math.exp(stage.macro_rate * stride * min(MOST_EXCESS, excess))
            body.price = min(max(price, BODY_PRICE / PRICE_SPREAD), BODY_PRICE * PRICE_SPREAD)

    status.overlap = overlap / problem.scale[0].macro_area
    _keep_if_best(problem, state)
    excess = min(1.0, status.overlap / target - 1) if target else 1.0 if overlap else -1.0
    price = status.price * math.exp(min(1.0, stage.price_rate * stride) * excess)
    status.price = min(max(price, LEAST_PRICE), stage.top_price)
    elastic = stage.stretch > 0 and problem.scale[0].objective != HPWL
    if elastic and (excess < 0 or price > stage.top_price or not target):
        _stretch(problem, state, stage.stretch * stride * excess)


@kernel
def _raise_penalty(state: LatticeState, pair: np.uint64, gain: float) -> None:
    status, weights = state.status[0], state.penalty_weight
    if weights[pair] == 0:
        state.penalised[status.penalised_count] = pair
        status.penalised_count += 1
    weights[pair] = min(MOST_PENALTY_WEIGHT, weights[pair] + gain * (1 + weights[pair]))


@kernel
def _decay_penalties(state: LatticeState, rate: float) -> None:
    short_loops()
    status = state.status[0]
    kept = 0
    for k in range(status.penalised_count):
        pair = state.penalised[k]
        weight = state.penalty_weight[pair] * (1 - rate)
        state.penalty_weight[pair] = weight if weight > LEAST_PENALTY_WEIGHT else 0.0
        state.penalised[kept] = pair
        kept += weight > LEAST_PENALTY_WEIGHT
    status.penalised_count = kept


@kernel
def _keep_if_best(problem: LatticeProblem, state: LatticeState) -> None:
    """Keep the best legal moment or, until there is one, that of least overlap."""
    short_loops()
    status = state.status[0]
    if status.overlap == 0:
        status.loss = _loss(problem, state)
        if status.loss >= status.best_loss:
            return
        status.best_loss = status.loss
    elif status.overlap >= status.least_overlap:
        return
    status.least_overlap = status.overlap
    for b in range(len(state.bodies)):
        state.best[b] = state.bodies[b]


@kernel
def _loss(problem: LatticeProblem, state: LatticeState) -> float:
    """The objective of a legal placement, in the design's units."""
    short_loops()
    scale = problem.scale[0]
    right, top = scale.floor_x, scale.floor_y
    for m in range(len(problem.macros)):
        body = state.bodies[m]
        shape = problem.shapes[body.form]
        right = max(right, np.float64(body.left) + 2 * shape.middle_x)
        top = max(top, np.float64(body.bottom) + 2 * shape.middle_y)
    area = right * top * scale.step**2
    if scale.objective == AREA:
        return float(area)
    hpwl = scale.base_hpwl + wire_length(problem, state) * scale.step
    if scale.objective == HPWL:
        return float(hpwl)
    r_area = area_term(1.0, scale.placed_area, area, scale.die_area)
    return -total_score(0, hpwl * scale.inverse_scale, r_area)


@kernel
def _stretch(problem: LatticeProblem, state: LatticeState, amount: float) -> None:
    """Widen or narrow the outline by a share of its size, once that has come to a whole step."""
    short_loops()
    status, scale = state.status[0], problem.scale[0]
    status.growth += amount * (status.outline_x + status.outline_y) / 2
    steps = np.trunc(status.growth)
    if steps == 0:
        return
    status.growth -= steps
    least_x, least_y = np.ceil(scale.floor_x), np.ceil(scale.floor_y)
    for m in range(len(problem.macros)):
        shape = problem.shapes[state.bodies[m].form]
        least_x = max(least_x, shape.first_x + shape.width)
        least_y = max(least_y, shape.first_y + shape.height)
    wider = min(max(status.outline_x + steps, least_x), scale.outline_x)
    higher = min(max(status.outline_y + steps, least_y), scale.outline_y)
    if wider != status.outline_x and (higher == status.outline_y or below(status, 2)):
        status.outline_x = wider
    else:
        status.outline_y = higher
    for m in range(len(problem.macros)):
        body = state.bodies[m]
        last_x, last_y = last_position(status, problem.shapes[body.form])
        put(problem, state, m, min(body.left, last_x), min(body.bottom, last_y), signed(body.form))
