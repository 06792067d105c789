"""Proposals. Each writes one or two bodies into `wanted`, and gives their number, or 0."""

import math

from floorplan_agents.anneal.kernels.chance import below, triangular, uniform
from floorplan_agents.anneal.mixed.kernels.layout import Problem, State
from floorplan_agents.anneal.mixed.kernels.sites import is_clear, leeway, overlap
from floorplan_env.kernels.jit import kernel, signed
from floorplan_env.kernels.layout import Array, Record
from floorplan_env.kernels.simd import short_loops

# Running totals of each kind of move's share.
CLUSTER_SHIFT, CLUSTER_JUMP = 0.85, 0.9
SLIDE, SHIFT, TURN, SWAP, LEAP = 0.35, 0.45, 0.5, 0.65, 0.7


@kernel
def propose(status: Record, problem: Problem, state: State, wanted: Array) -> int:
    if uniform(status) >= status.macro_share:
        index = state.clusters[below(status, len(state.clusters))]
        return _move_cluster(status, problem, state, state.bodies[index], wanted)
    body = state.bodies[state.macros[below(status, len(state.macros))]]
    count = _move_macro(status, problem, state.bodies, body, wanted)
    for i in range(count):
        if not is_clear(problem, state.bodies, wanted[i], wanted[count - 1 - i].index):
            return 0
    return 0 if count == 2 and overlap(wanted[0], wanted[1], problem.rules[0].gap) else count


@kernel
def _put(problem: Problem, body: Record, index: int, code: int, left: float, bottom: float) -> None:
    form = problem.forms[index, code]
    body.index, body.orientation, body.left, body.bottom = index, code, left, bottom
    body.right, body.top = left + form.width, bottom + form.height
    body.west, body.south = left - form.west, bottom - form.south
    body.east, body.north = body.right + form.east, body.top + form.north


@kernel
def _stride(status: Record, shortest: float, longest: float) -> float:
    """Every scale is as likely, so no range needs adapting."""
    return shortest * math.exp(uniform(status) * math.log(longest / shortest))


@kernel
def _middle(body: Record) -> tuple[float, float]:
    return (body.left + body.right) / 2, (body.bottom + body.top) / 2


@kernel
def _put_cluster(problem: Problem, wanted: Record, body: Record, x: float, y: float) -> None:
    """Wholly on the die, where it fits: area off the die would escape the density."""
    rules, form = problem.rules[0], problem.forms[body.index, body.orientation]
    room_x, room_y = rules.width - form.width, rules.height - form.height
    left = min(max(x - form.width / 2, 0.0), room_x) if room_x > 0 else room_x / 2
    bottom = min(max(y - form.height / 2, 0.0), room_y) if room_y > 0 else room_y / 2
    _put(problem, wanted, body.index, body.orientation, left, bottom)


@kernel
def _move_cluster(
    status: Record, problem: Problem, state: State, body: Record, wanted: Array
) -> int:
    bins, traits, kind = problem.grid[0], problem.traits[body.index], uniform(status)
    (x, y), reach, count = _middle(body), _stride(status, 0.3, 4.0), 1
    if kind > CLUSTER_SHIFT and traits.stop > traits.first:
        offset = problem.offsets[traits.first + below(status, traits.stop - traits.first)]
        net = state.nets[offset.net]
        pin = net.first + below(status, net.stop - net.first)
        other = signed(problem.pin_body[pin])
        is_peer = other >= problem.rules[0].macros and other != body.index
        if kind > CLUSTER_JUMP and is_peer and problem.traits[other].moves:
            _put_cluster(problem, wanted[1], state.bodies[other], x, y)
            reach, count = 0.0, 2
        x, y = state.pins[pin].x, state.pins[pin].y
    x += reach * bins.width * triangular(status)
    _put_cluster(problem, wanted[0], body, x, y + reach * bins.height * triangular(status))
    return count


@kernel
def _snap(rules: Record, at: float, direction: float) -> float:
    """Onto the pitch: upwards, downwards, or for 0 to the nearest."""
    if not rules.pitch:
        return at
    steps: int = math.floor((at - direction * rules.gap / 2) / rules.pitch + (1 + direction) / 2)
    return steps * float(rules.pitch)


@kernel
def _any_orientation(status: Record, problem: Problem, body: Record) -> int:
    code = below(status, 8)
    return code if problem.forms[body.index, code].allowed else signed(body.orientation)


@kernel
def _put_near(problem: Problem, wanted: Record, index: int, code: int, x: float, y: float) -> None:
    """Centred there, or as near as the die and the pitch let it be."""
    rules, form = problem.rules[0], problem.forms[index, code]
    last_x = _snap(rules, rules.width - form.width, -1.0)
    last_y = _snap(rules, rules.height - form.height, -1.0)
    left = min(max(_snap(rules, x - form.width / 2, 0.0), 0.0), last_x)
    bottom = min(max(_snap(rules, y - form.height / 2, 0.0), 0.0), last_y)
    _put(problem, wanted, index, code, left, bottom)


@kernel
def _move_macro(
    status: Record, problem: Problem, bodies: Array, body: Record, wanted: Array
) -> int:
    short_loops()
    rules, kind, (x, y), count = problem.rules[0], uniform(status), _middle(body), 1
    side = max(body.right - body.left, body.top - body.bottom)
    if kind < SLIDE:
        return _slide(
            status, problem, bodies, body, wanted[0], _stride(status, side / 50, 2 * side)
        )
    code = body.orientation if kind < SHIFT else _any_orientation(status, problem, body)
    if kind < SHIFT:
        reach = _stride(status, side / 20, 2 * side)
        x, y = x + reach * triangular(status), y + reach * triangular(status)
    elif kind < TURN:
        count = int(code != body.orientation)
    elif kind < SWAP:
        other = bodies[_partner(status, problem, body.index)]
        if other.index == body.index or not problem.traits[other.index].moves:
            return 0
        # Trading orientations keeps pins facing the way that suited each place.
        trade = problem.forms[body.index, other.orientation].allowed and below(status, 4) > 0
        trade = trade and problem.forms[other.index, body.orientation].allowed
        _put_near(problem, wanted[1], other.index, (body if trade else other).orientation, x, y)
        (x, y), code, count = _middle(other), other.orientation if trade else code, 2
    elif kind < LEAP:
        x, y = uniform(status) * rules.width, uniform(status) * rules.height
    else:
        _abut(status, problem, bodies[below(status, rules.macros)], wanted[0], body.index, code)
        return 1
    _put_near(problem, wanted[0], body.index, code, x, y)
    return count


@kernel
def _partner(status: Record, problem: Problem, index: int) -> int:
    traits = problem.traits[index]
    if traits.twins > 1 and below(status, 8):
        return signed(problem.twins[traits.first_twin + below(status, traits.twins)])
    return below(status, problem.rules[0].macros)


@kernel
def _slide(
    status: Record, problem: Problem, bodies: Array, body: Record, wanted: Record, reach: float
) -> int:
    """Along one axis, as far as the first thing in the way."""
    upright, sign = below(status, 2) == 1, 2.0 * below(status, 2) - 1
    rules, start = problem.rules[0], body.bottom if upright else body.left
    end = _snap(
        rules, start + sign * min(reach, leeway(problem, bodies, body, upright, sign)), -sign
    )
    left, bottom = (body.left, end) if upright else (end, body.bottom)
    _put(problem, wanted, body.index, body.orientation, left, bottom)
    return int(abs(end - start) > rules.gap)


@kernel
def _abut(
    status: Record, problem: Problem, other: Record, wanted: Record, index: int, code: int
) -> None:
    """Against a side of another macro, and flush with an end of that side."""
    rules, form, way = problem.rules[0], problem.forms[index, code], below(status, 8)
    left = _snap(rules, other.right - form.width if way & 1 else other.left, 0.0)
    bottom = _snap(rules, other.top - form.height if way & 1 else other.bottom, 0.0)
    if way >> 1 == 0:
        left = _snap(rules, other.east + form.west, 1.0)
    elif way >> 1 == 1:
        left = _snap(rules, other.west - form.east - form.width, -1.0)
    elif way >> 1 == 2:
        bottom = _snap(rules, other.north + form.south, 1.0)
    else:
        bottom = _snap(rules, other.south - form.north - form.height, -1.0)
    _put(problem, wanted, index, code, left, bottom)
