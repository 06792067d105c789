"""The entry: a round of moves, or one move for Python to accept or reject."""

from floorplan_agents.anneal.mixed.kernels.maps import lay, try_demand, try_fill
from floorplan_agents.anneal.mixed.kernels.mixed_records import (
    ACCEPT,
    ANNEAL,
    CONTINUE,
    PROPOSE,
    PUT,
    MixedProblem,
    MixedScratch,
    MixedState,
    Timing,
)
from floorplan_agents.anneal.mixed.kernels.moves import propose
from floorplan_agents.anneal.mixed.kernels.overlap import overlap_cost, steer
from floorplan_agents.anneal.mixed.kernels.sites import contact, contacts, is_clear, own_cost
from floorplan_agents.anneal.mixed.kernels.slacks import (
    keep_slacks,
    slack_cost,
    try_slacks,
    undo_slacks,
)
from floorplan_agents.anneal.mixed.kernels.ties import keeps_relations, note_outline
from floorplan_agents.anneal.mixed.kernels.wires import (
    keep_pins,
    list_nets,
    set_pins,
    try_lengths,
    try_routes,
)
from floorplan_agents.anneal.rng import allowance
from floorplan_env.kernels.jit import kernel
from floorplan_env.kernels.records import Array, Record
from floorplan_env.kernels.simd import short_loops


@kernel
def run(
    statuses: Array, problem: MixedProblem, state: MixedState, scratch: MixedScratch, timing: Timing
) -> None:
    """Do the status's `task`.

    Measuring from scratch is trial -1, which adds every body to an empty die. That way the code of
    a trial is compiled only once.
    """
    short_loops()
    status, rules = statuses[0], problem.rules[0]
    steering = (status.moves - 1) % rules.sweep  # so that it comes before the last move too
    for move in range(-int(status.task == ANNEAL), status.moves):
        accepted = status.task == ACCEPT
        if rules.timed and status.task <= CONTINUE and move == steering:
            steering += rules.sweep
            steer(status, problem, state)
        if status.task <= PROPOSE:
            if status.task == PUT:
                _force(status, problem, state, scratch, scratch.forced[move])
            else:
                status.moved = 0 if move < 0 else propose(status, problem, state, scratch.wanted)
            if move >= 0 and not status.moved:
                continue
            _try(status, problem, state, scratch)
            if rules.timed:
                _try_timed(status, problem, state, scratch.wanted[: status.moved], timing)
            if status.task == PROPOSE:
                return
            status.total_rise += status.rise
            heat = status.heat if scratch.wanted[0].index < problem.rules[0].macros else 1.0
            accepted = move < 0 or status.task == PUT or status.rise < heat * allowance(status)
        _settle(status, problem, state, scratch, accepted)
        if rules.timed and accepted:
            keep_slacks(status, timing.arcs)
        elif rules.timed:
            undo_slacks(status, timing)
    if status.task == PUT and len(problem.relations):
        table = problem.relations
        status.has_strayed |= not keeps_relations(
            table, state.outlines, state.bodies, scratch.forced
        )


@kernel
def _force(
    status: Record, problem: MixedProblem, state: MixedState, scratch: MixedScratch, body: Record
) -> None:
    scratch.wanted[0] = body
    status.moved = 1
    if body.index < problem.rules[0].macros:
        is_allowed = problem.forms[body.index, body.orientation].allowed
        is_free = is_clear(problem, state.bodies, problem.nearby[:0], body, body.index)
        status.has_strayed |= not (is_allowed and is_free)


@kernel
def _try_timed(
    status: Record, problem: MixedProblem, state: MixedState, moved: Array, timing: Timing
) -> None:
    short_loops()
    rules, bodies = problem.rules[0], state.bodies
    for i in range(len(moved) if status.moved and moved[0].index < rules.macros else 0):
        body, partner = moved[i], moved[len(moved) - 1 - i]
        status.rise += overlap_cost(status, problem, state, body, partner)
        old_body, old_partner = bodies[body.index], bodies[partner.index]
        status.rise -= overlap_cost(status, problem, state, old_body, old_partner)
    try_slacks(status, timing, state.pins, moved)
    was_excess = max(status.length - status.max_hpwl, 0.0)
    excess = max(status.next_length - status.max_hpwl, 0.0) - was_excess
    status.rise += (
        slack_cost(status, rules, status.next_exp_sum)
        - slack_cost(status, rules, status.exp_sum)
        + status.per_lateness * (status.next_lateness - status.lateness)
        + status.per_overlong * (status.next_overlong - status.overlong)
        + status.per_excess_hpwl * excess
    )


@kernel
def _try(status: Record, problem: MixedProblem, state: MixedState, scratch: MixedScratch) -> None:
    short_loops()
    rules = problem.rules[0]
    anew = status.moved == 0
    status.trials = 0 if anew else status.trials + 1
    status.changes = 0
    status.rerouted = anew and rules.routed
    if anew:
        _empty(status, rules, state, scratch.changes)
    status.next_sites = status.sites

    moved = state.bodies if anew else scratch.wanted[: status.moved]
    for i in range(len(moved)):
        set_pins(problem, state, moved[i])
        list_nets(status, problem, state, scratch.changes, moved[i].index)
        for after in range(int(anew), 2 * rules.filled):
            body = moved[i] if after else state.bodies[moved[i].index]
            sign = 2.0 * after - 1
            lay(status, problem, scratch, body, sign)
            if rules.contact and body.index < rules.macros:
                other = moved[len(moved) - 1 - i]
                other = body if anew else other if after else state.bodies[other.index]
                status.next_sites += sign * _site(problem, state.bodies, body, other, anew)

    try_lengths(status, state, scratch.changes)
    if rules.routed:
        try_routes(status, problem, state, scratch)
    if rules.filled:
        try_fill(status, state, scratch)
    status.next_demand_excess = status.demand_excess
    if status.rerouted:
        try_demand(status, problem, state, scratch)
    status.rise = (
        rules.per_length * (status.next_length - status.length)
        + status.per_fill * (status.next_fill_excess - status.fill_excess)
        + status.per_demand * (status.next_demand_excess - status.demand_excess)
        + (status.next_sites - status.sites)
    )


@kernel
def _empty(status: Record, rules: Record, state: MixedState, changes: Array) -> None:
    short_loops()
    status.length = status.sites = 0.0
    status.changes = len(state.nets)
    for n in range(len(state.nets)):
        changes[n].net = n
        net = state.nets[n]
        net.length = net.bins = net.seen = 0
    for at in range(state.fill.shape[1] * rules.filled):
        state.fill[status.fill_side, at] = 0
    for at in range(state.demand.shape[1] * rules.routed):
        state.demand[status.demand_side, at] = 0


@kernel
def _site(problem: MixedProblem, bodies: Array, body: Record, partner: Record, anew: bool) -> float:
    """The tidy cost of a macro's site. Two macros that are both on trial share their contact."""
    rules = problem.rules[0]
    touch = contacts(rules, bodies, body, partner.index) * (0.5 if anew else 1.0)
    if partner.index != body.index:
        touch += contact(rules, body, partner) / 2
    return own_cost(problem, body) - float(rules.contact * touch)


@kernel
def _settle(
    status: Record, problem: MixedProblem, state: MixedState, scratch: MixedScratch, accepted: bool
) -> None:
    short_loops()
    if not accepted:
        for i in range(status.moved):
            set_pins(problem, state, state.bodies[scratch.wanted[i].index])
        return
    moved = scratch.wanted[: status.moved] if status.moved else state.bodies
    for i in range(len(moved)):
        state.bodies[moved[i].index] = moved[i]
        keep_pins(problem, state, moved[i].index)
        note_outline(state.outlines, moved[i])
    for c in range(status.changes):
        change = scratch.changes[c]
        state.nets[change.net].length, state.nets[change.net].bins = change.length, change.bins
    status.length, status.sites = status.next_length, status.next_sites
    status.fill_excess, status.demand_excess = status.next_fill_excess, status.next_demand_excess
    status.fill_side ^= 1
    status.demand_side ^= status.rerouted
