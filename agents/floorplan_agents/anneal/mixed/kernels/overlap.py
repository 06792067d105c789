"""Overlap at a price, and the outline from the origin that stands for the area.

The area itself depends only on the outermost macros, so it would not draw the others in. The
outline's area costs instead, the outline anneals too, and what reaches over it counts as overlap.
"""

import math

from floorplan_agents.anneal.mixed.kernels.mixed_records import MixedProblem, MixedState
from floorplan_agents.anneal.mixed.kernels.sites import shared
from floorplan_agents.anneal.rng import allowance, below, triangular
from floorplan_env.kernels.jit import kernel
from floorplan_env.kernels.records import Record
from floorplan_env.kernels.simd import short_loops

OUTLINE_MOVES = 6
OUTLINE_STEP = 0.1  # the longest, as a share of a side
OUTLINE_SCALES = 8  # of steps, each half of the one before
PENALTY_GAIN = 0.1  # what a macro's penalty weight gains in each sweep that it ends overlapping
PENALTY_KEPT = 0.98  # the share of the weight that is left after each sweep


@kernel
def _overlap(rules: Record, a: Record, b: Record) -> float:
    """The area of an overlap, with a term for its depth so that corners move apart too."""
    across, up = shared(a, b)
    depth = min(across, up)
    return across * up + depth * float(rules.overlap_margin) if depth > rules.gap else 0.0


@kernel
def _overhang(rules: Record, body: Record, width: float, height: float) -> float:
    """As `_overlap`, for what reaches over the outline."""
    across, up = body.right - width, body.top - height
    right = across * (body.top - body.bottom + rules.overlap_margin) if across > rules.gap else 0.0
    above = up * (body.right - body.left + rules.overlap_margin) if up > rules.gap else 0.0
    return float(right + above)


@kernel
def overlap_cost(
    status: Record, problem: MixedProblem, state: MixedState, body: Record, partner: Record
) -> float:
    """What a macro's overlaps cost. If its `partner` is on trial too, they share theirs."""
    short_loops()
    rules = problem.rules[0]
    bodies = state.bodies
    weights = state.penalty_weights
    total = 0.0
    for i in problem.nearby[: len(problem.nearby) * status.allows_overlap]:
        overlap = _overlap(rules, body, bodies[i])
        if overlap and i != body.index and i != partner.index:
            total += overlap * (1 + weights[i])
    if partner.index != body.index:
        total += _overlap(rules, body, partner) * (1 + weights[partner.index]) / 2
    total += _overhang(rules, body, status.outline_x, status.outline_y)
    return float(total * (1 + weights[body.index]) * status.price)


@kernel
def steer(status: Record, problem: MixedProblem, state: MixedState) -> None:
    """Move the outline, and change the price so that the overlap nears its target.

    With a target of 0, overlap is no longer allowed once it is gone.
    """
    short_loops()
    rules = problem.rules[0]
    bodies, weights = state.bodies, state.penalty_weights
    if status.per_area or status.per_oversize:
        _move_outline(status, problem, state)
    overlap = overhang = 0.0
    for i in state.macros:
        own = 0.0
        for j in problem.nearby[: len(problem.nearby) * status.allows_overlap]:
            own += _overlap(rules, bodies[i], bodies[j]) if j != i else 0.0
        over = _overhang(rules, bodies[i], status.outline_x, status.outline_y)
        overlap += own / 2
        overhang += over
        weights[i] = PENALTY_KEPT * weights[i] + (PENALTY_GAIN if own + over else 0.0)
    if overlap + overhang > status.target_overlap:
        status.price = min(status.price * status.penalty_growth, status.max_price)
    elif status.target_overlap:
        status.price /= status.penalty_growth
    status.overlap = overlap
    status.allows_overlap &= overlap > 0 or status.target_overlap > 0


@kernel
def _outline_cost(
    status: Record, problem: MixedProblem, state: MixedState, width: float, height: float
) -> float:
    short_loops()
    rules = problem.rules[0]
    total = 0.0
    for i in state.macros:
        overhang = _overhang(rules, state.bodies[i], width, height)
        total += overhang * (1 + state.penalty_weights[i])
    oversize = status.per_oversize * max(width * height - status.max_area, 0.0)
    return float(status.price * total + status.per_area * width * height + oversize)


@kernel
def _move_outline(status: Record, problem: MixedProblem, state: MixedState) -> None:
    short_loops()
    rules = problem.rules[0]
    cost = math.inf
    for move in range(OUTLINE_MOVES + 1):
        step = 1.0
        if move:
            step = math.exp(
                triangular(status) * OUTLINE_STEP / (1 << below(status, OUTLINE_SCALES))
            )
        kind = below(status, 3)
        width = min(max(status.outline_x * (step if kind else 1.0), rules.floor_x), rules.width)
        height = status.outline_y / (1.0 if kind == 1 else step)
        height = min(max(height, rules.floor_y), rules.height)
        tried = _outline_cost(status, problem, state, width, height)
        if tried - cost < allowance(status):
            status.outline_x = width
            status.outline_y = height
            cost = tried
