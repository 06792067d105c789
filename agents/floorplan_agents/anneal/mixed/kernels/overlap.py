"""Overlap at a price, and the outline from the origin that stands for the area.

The area would feel only the outermost macros. So it is the outline's that costs, the outline
anneals too, and what reaches over it counts as overlap.
"""

import math

from floorplan_agents.anneal.mixed.kernels.mixed_records import Problem
from floorplan_agents.anneal.mixed.kernels.sites import shared
from floorplan_agents.anneal.rng import allowance, below, triangular
from floorplan_env.kernels.jit import kernel
from floorplan_env.kernels.layout import Array, Record
from floorplan_env.kernels.simd import short_loops

OUTLINE_MOVES = 6
PENALTY_GAIN, PENALTY_KEPT = (
    0.1,
    0.98,
)  # in each sweep: a macro's gain while it overlaps, and what it keeps


@kernel
def _overlap(rules: Record, a: Record, b: Record) -> float:
    """The area, and a share for the depth, so that corners part too."""
    across, up = shared(a, b)
    depth = min(across, up)
    return across * up + depth * float(rules.overlap_margin) if depth > rules.gap else 0.0


@kernel
def _overhang(rules: Record, body: Record, width: float, height: float) -> float:
    across, up = body.right - width, body.top - height
    over = across * (body.top - body.bottom + rules.overlap_margin) if across > rules.gap else 0.0
    return float(
        over + (up * (body.right - body.left + rules.overlap_margin) if up > rules.gap else 0.0)
    )


@kernel
def overlap_cost(
    status: Record, problem: Problem, bodies: Array, body: Record, partner: Record
) -> float:
    """What a macro pays. If its `partner` is on trial too, they share their own overlap."""
    short_loops()
    rules, traits, total = problem.rules[0], problem.traits, 0.0
    for i in range(rules.macros if status.allows_overlap else 0):
        overlap = _overlap(rules, body, bodies[i])
        if overlap and i != body.index and i != partner.index:
            total += overlap * (1 + traits[i].penalty_weight)
    if partner.index != body.index:
        total += _overlap(rules, body, partner) * (1 + traits[partner.index].penalty_weight) / 2
    total += _overhang(rules, body, status.outline_x, status.outline_y)
    return float(total * (1 + traits[body.index].penalty_weight) * status.price)


@kernel
def steer(status: Record, problem: Problem, bodies: Array) -> None:
    """Move the outline, and the price towards the target overlap. At 0, none returns."""
    short_loops()
    rules, traits = problem.rules[0], problem.traits
    if rules.per_area or rules.per_oversize:
        _move_outline(status, problem, bodies)
    overlap = overhang = 0.0
    for i in range(rules.macros):
        if traits[i].moves:
            own = 0.0
            for j in range(rules.macros if status.allows_overlap else 0):
                own += _overlap(rules, bodies[i], bodies[j]) if j != i else 0.0
            over = _overhang(rules, bodies[i], status.outline_x, status.outline_y)
            overlap, overhang = overlap + own / 2, overhang + over
            traits[i].penalty_weight = PENALTY_KEPT * traits[i].penalty_weight + (
                PENALTY_GAIN if own + over else 0.0
            )
    if overlap + overhang > status.target_overlap:
        status.price = min(status.price * status.penalty_growth, rules.max_price)
    elif status.target_overlap:
        status.price /= status.penalty_growth
    status.overlap = overlap
    status.allows_overlap &= overlap > 0 or status.target_overlap > 0


@kernel
def _outline_cost(
    status: Record, problem: Problem, bodies: Array, width: float, height: float
) -> float:
    short_loops()
    rules, total = problem.rules[0], 0.0
    for i in range(rules.macros):
        if problem.traits[i].moves:
            total += _overhang(rules, bodies[i], width, height) * (
                1 + problem.traits[i].penalty_weight
            )
    oversize = rules.per_oversize * max(width * height - rules.area, 0.0)
    return float(status.price * total + rules.per_area * width * height + oversize)


@kernel
def _move_outline(status: Record, problem: Problem, bodies: Array) -> None:
    short_loops()
    rules, cost = problem.rules[0], math.inf
    for move in range(OUTLINE_MOVES + 1):
        step = math.exp(triangular(status) * 0.1 / (1 << below(status, 8))) if move else 1.0
        kind = below(status, 3)
        width = min(max(status.outline_x * (step if kind else 1.0), rules.floor_x), rules.width)
        height = status.outline_y / (1.0 if kind == 1 else step)
        height = min(max(height, rules.floor_y), rules.height)
        tried = _outline_cost(status, problem, bodies, width, height)
        if tried - cost < allowance(status):
            status.outline_x, status.outline_y, cost = width, height, tried
