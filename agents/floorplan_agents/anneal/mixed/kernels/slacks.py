"""Slacks, as a trial would leave them. Only what lies downstream of the moved pins is timed again.

The worst slack alone would not feel the second worst path, so the cost has a soft minimum:
`reference` - `softness` x log(`exp_sum`), where each endpoint adds a `term` to that sum.
"""

import math

from floorplan_agents.anneal.mixed.kernels.mixed_records import Timing
from floorplan_env.kernels.jit import kernel
from floorplan_env.kernels.records import Array, Record
from floorplan_env.kernels.simd import short_loops
from floorplan_env.timing.kernel import delay_of

NEGLIGIBLE = -16.0  # the logarithm of a term
DRIFT = 1e3  # by this factor `exp_sum` may grow or shrink before the reference follows


@kernel
def try_slacks(status: Record, timing: Timing, pins: Array, moved: Array) -> None:
    """With nothing `moved`, all is timed anew."""
    short_loops()
    status.touched = status.queued = 0
    status.timings += 1
    for i in range(max(len(moved), 1)):
        first = 0
        stop = len(timing.links)
        if len(moved):
            first, stop = timing.spans[moved[i].index].first, timing.spans[moved[i].index].stop
        for link in range(first, stop):
            _touch(status, timing, pins, timing.span_links[link])
    head = 0
    while head < status.queued:
        vertex = timing.vertices[timing.queue[head]]
        if _arrive(timing, timing.queue[head]):
            for link in range(vertex.middle, vertex.stop):
                _touch(status, timing, pins, timing.links[link])
        head += 1

    exp_sum = status.exp_sum
    lateness = status.lateness
    overlong = status.overlong
    for i in range(status.touched):
        a = timing.touched[i]
        arc = timing.arcs[a]
        was_overlong = max(arc.was_length - status.max_wire, 0.0)
        overlong += max(arc.length - status.max_wire, 0.0) - was_overlong
        if arc.is_endpoint:
            slack = math.inf
            for group in range(len(timing.groups)):
                arrival = _arrival(timing, a, group)
                slack = min(slack, timing.stages[arc.end, group].required - arrival)
            arc.slack = slack
            arc.term = _term(status, slack)
            exp_sum += arc.term - arc.was_term
            lateness += arc.count * (_lateness(status, slack) - _lateness(status, arc.was_slack))
    status.next_exp_sum = exp_sum
    status.next_lateness = lateness
    status.next_overlong = overlong


@kernel
def _arrival(timing: Timing, a: int, group: int) -> float:
    """The arrival time at an arc's far end."""
    arc = timing.arcs[a]
    delay = timing.groups[group].wire_delay * arc.length
    if len(timing.delays):
        delay = delay_of(timing.delays[a, timing.groups[group].corner], arc.length, arc.length)
    return float(timing.arrivals[arc.start, group] + delay)


@kernel
def _lateness(status: Record, slack: float) -> float:
    """By how much an endpoint misses `wanted_slack`. With a `steepness`, the square counts too."""
    late = max(status.wanted_slack - slack, 0.0)
    return float(late * (1 + status.steepness * late))


@kernel
def _term(status: Record, slack: float) -> float:
    if not status.softness:
        return 0.0
    power = (status.reference - slack) / status.softness
    return math.exp(power) if power > NEGLIGIBLE else 0.0


@kernel
def _touch(status: Record, timing: Timing, pins: Array, a: int) -> None:
    """Note an arc's state, measure it, and queue the combinational vertex that it enters."""
    short_loops()
    arc = timing.arcs[a]
    if arc.seen == status.timings:
        return
    arc.seen = status.timings
    timing.touched[status.touched] = a
    status.touched += 1
    arc.was_length = arc.length
    arc.was_slack = arc.slack
    arc.was_term = arc.term
    start, end = pins[arc.source_pin], pins[arc.sink_pin]
    arc.length = abs(end.x - start.x) + abs(end.y - start.y)
    vertex, at = timing.vertices[arc.end], status.queued
    if not arc.is_endpoint and vertex.seen != status.timings:
        while at and timing.vertices[timing.queue[at - 1]].rank > vertex.rank:
            timing.queue[at] = timing.queue[at - 1]
            at -= 1
        timing.queue[at] = arc.end
        vertex.seen = status.timings
        status.queued += 1


@kernel
def _arrive(timing: Timing, index: int) -> bool:
    """Whether the times at a combinational vertex change."""
    short_loops()
    vertex = timing.vertices[index]
    changed = False
    for group in range(len(timing.groups)):
        latest = -math.inf
        stage = timing.stages[index, group]
        for link in range(vertex.first, vertex.middle):
            latest = max(latest, _arrival(timing, timing.links[link], group))
        timing.old_arrivals[index, group] = timing.arrivals[index, group]
        timing.arrivals[index, group] = max(stage.launch, latest + stage.through)
        changed |= timing.arrivals[index, group] != timing.old_arrivals[index, group]
    return changed


@kernel
def undo_slacks(status: Record, timing: Timing) -> None:
    short_loops()
    for i in range(status.touched):
        arc = timing.arcs[timing.touched[i]]
        arc.length = arc.was_length
        arc.slack = arc.was_slack
        arc.term = arc.was_term
    for i in range(status.queued):
        for group in range(len(timing.groups)):
            timing.arrivals[timing.queue[i], group] = timing.old_arrivals[timing.queue[i], group]


@kernel
def keep_slacks(status: Record, arcs: Array) -> None:
    short_loops()
    if status.moved and 1 / DRIFT < status.next_exp_sum < DRIFT:
        status.exp_sum, status.lateness = status.next_exp_sum, status.next_lateness
        status.overlong = status.next_overlong
        return
    worst = math.inf
    for a in range(len(arcs)):
        worst = min(worst, arcs[a].slack)
    is_soft = worst < math.inf and status.softness > 0
    status.reference, status.exp_sum = (worst, 0.0) if is_soft else (0.0, 1.0)
    status.lateness = status.overlong = 0.0
    for a in range(len(arcs)):
        arc = arcs[a]
        arc.term = _term(status, arc.slack)
        status.exp_sum += arc.term
        status.lateness += arc.count * _lateness(status, arc.slack)
        status.overlong += max(arc.length - status.max_wire, 0.0)


@kernel
def slack_cost(status: Record, rules: Record, exp_sum: float) -> float:
    if not status.softness:
        return 0.0
    worst = status.reference - status.softness * math.log(max(exp_sum, 1e-7))
    late = status.per_late * max(status.min_slack - worst, 0.0)
    slow = status.per_slow * max(status.goal_slack - worst, 0.0)
    return float(late + slow - rules.per_slack * worst)
