"""A round of the slicing annealer: so many moves, at one set of prices."""

import math

from floorplan_agents.anneal.rng import allowance
from floorplan_agents.anneal.slicing.kernels.layout import (
    U,
    centre,
    lay_out,
    outline_cost,
    regroup,
    rewire,
    sum_upwards,
)
from floorplan_agents.anneal.slicing.kernels.moves import propose
from floorplan_agents.anneal.slicing.kernels.slicing_records import MOVED, TOUCHED, Slicing
from floorplan_env.kernels.jit import kernel, signed
from floorplan_env.kernels.records import Array, Record

WIRE_HOPE = 5.0  # in temperatures: the most that shorter wires are expected to pay for


@kernel
def run_round(statuses: Array, state: Slicing, _a: int, _b: int, _c: int) -> None:
    """The first step moves nothing, and prices the whole floorplan anew."""
    status = statuses[0]
    for i in range(status.blocks):
        sum_upwards(status, state.nodes, state.lists, i)
    status.relays_all = True
    for move in range(status.moves + 1):
        if move == 0 or propose(status, state):
            _judge(status, state, allowance(status) if move else math.inf)
        else:
            _undo(status, state)
        status.stamp += 1
        status.touched = 0
        status.moved = 0
        status.relays_all = False


@kernel
def _judge(status: Record, state: Slicing, allowed: float) -> None:
    """Keep the move if it costs at most `allowed`. The dearer sums wait until it has a chance."""
    framing = outline_cost(status, state.nodes[len(state.nodes) - 1])
    rise = lay_out(status, state) + framing - status.outline_cost
    hopeless = allowed + WIRE_HOPE * status.temperature
    if rise < hopeless + status.per_miss:
        rise += regroup(status, state)
        if rise < hopeless:
            wire = rewire(status, state)
            if rise + status.per_wire * wire <= allowed:
                status.wire += wire
                status.outline_cost = framing
                _keep(status, state)
                return
            for k in range(status.moved):
                i = U(state.lists[MOVED, U(k)])
                state.xs[i], state.ys[i] = centre(state.kept[i])
    _undo(status, state)


@kernel
def _keep(status: Record, state: Slicing) -> None:
    for k in range(status.moved):
        i = U(state.lists[MOVED, U(k)])
        new = state.nodes[i]
        old = state.kept[i]
        status.overflowing += signed(new.overflow > 0) - signed(old.overflow > 0)
        status.violations += signed(new.miss > 0) - signed(old.miss > 0)
    for g in range(len(state.groups)):
        group = state.groups[g]
        if group.stamp == status.stamp:
            status.violations += group.trial_breaks - group.breaks
            group.breaks = group.trial_breaks
            group.cost = group.trial_cost
    for k in range(status.touched):
        n = U(state.lists[TOUCHED, U(k)])
        state.kept[n] = state.nodes[n]
    cost = status.per_wire * status.wire + status.outline_cost
    cost += status.per_violation * status.violations
    if status.overflowing == 0 and cost < status.best_cost:
        status.best_cost = cost
        status.best_violations = status.violations
        for i in range(status.blocks):
            state.best[i, 0] = state.nodes[i].x0
            state.best[i, 1] = state.nodes[i].y0
            state.best[i, 2] = state.nodes[i].x1
            state.best[i, 3] = state.nodes[i].y1


@kernel
def _undo(status: Record, state: Slicing) -> None:
    for k in range(status.touched):
        n = U(state.lists[TOUCHED, U(k)])
        state.nodes[n] = state.kept[n]
