"""Proposals. Each writes one or two bodies into `wanted`, and gives their number, or 0."""

import math

from floorplan_agents.anneal.mixed.kernels.mixed_records import EVERY_ZONE, MixedProblem, MixedState
from floorplan_agents.anneal.mixed.kernels.sites import (
    is_clear,
    overlap,
    shared,
    shared_with_wall,
    slide_room,
)
from floorplan_agents.anneal.mixed.kernels.ties import keeps_relations, mend
from floorplan_agents.anneal.rng import below, triangular, uniform
from floorplan_env.kernels.jit import kernel, signed
from floorplan_env.kernels.records import Array, Record
from floorplan_env.kernels.simd import short_loops

# A uniform draw chooses the kind of move, so each of these is the running total of their shares.
CLUSTER_SHIFT = 0.85
CLUSTER_JUMP = 0.9  # to a pin of one of its nets. The rest swap with such a pin's cluster
SLIDE = 0.35
SHIFT = 0.45
TURN = 0.5
SWAP = 0.65
LEAP = 0.7  # to anywhere. The rest abut another macro

RESHAPE = 0.3  # the share of a soft block's moves that begin with a new shape
DODGE = 0.7  # the share of moves that end by stepping out of the worst overlap

# The ranges of a step's length: in bins for a cluster, and in its longer side for a macro.
SHORTEST_CLUSTER_STEP = 0.3
LONGEST_CLUSTER_STEP = 4.0
SHORTEST_SLIDE = 50  # these two divide the side
SHORTEST_SHIFT = 20
LONGEST_STEP = 2
LEAST_RESHAPE = 0.02  # these two are of the logarithm of a soft block's width
MOST_RESHAPE = 1.0

# All but one move in so many does this.
TRADE_ODDS = 4  # a swap trades orientations too
TWIN_ODDS = 8  # a swap is with a macro of the same size
NEIGHBOUR_ODDS = 4  # under the timer, a macro abuts one that it is wired to


@kernel
def propose(status: Record, problem: MixedProblem, state: MixedState, wanted: Array) -> int:
    if uniform(status) >= status.macro_share:
        index = state.clusters[below(status, len(state.clusters))]
        return _move_cluster(status, problem, state, state.bodies[index], wanted)
    short_loops()
    body, rules = state.bodies[state.macros[below(status, len(state.macros))]], problem.rules[0]
    in_array = problem.traits[body.index].in_array
    if in_array:
        count = _move_in_array(status, problem, state.bodies, body, wanted)
    else:
        count = _move_macro(status, problem, state, body, wanted)
    solid = problem.nearby[: 0 if status.allows_overlap else len(problem.nearby)]
    for i in range(count):
        partner = wanted[count - 1 - i].index
        if rules.timed and not in_array and uniform(status) < DODGE:
            _dodge(status, problem, state.bodies, wanted[i], partner)
        if len(problem.relations) and count == 1 and not in_array:
            mend(problem.relations, state.outlines, wanted[i])
        if not is_clear(problem, state.bodies, solid, wanted[i], partner):
            return 0
    if len(problem.relations) and not keeps_relations(
        problem.relations, state.outlines, state.bodies, wanted[:count]
    ):
        return 0
    clash = count == 2 and not status.allows_overlap and overlap(wanted[0], wanted[1], rules.gap)
    return 0 if clash else count


@kernel
def _take(wanted: Record, body: Record) -> None:
    wanted.index = body.index
    wanted.width = body.width
    wanted.height = body.height


@kernel
def _size(body: Record, code: int) -> tuple[float, float]:
    return (body.height, body.width) if code & 1 else (body.width, body.height)


@kernel
def _put(problem: MixedProblem, body: Record, code: int, left: float, bottom: float) -> None:
    form = problem.forms[body.index, code]
    width, height = _size(body, code)
    body.orientation = code
    body.left = left
    body.bottom = bottom
    body.right, body.top = left + width, bottom + height
    body.west, body.south = left - form.west, bottom - form.south
    body.east, body.north = body.right + form.east, body.top + form.north


@kernel
def _stride(status: Record, shortest: float, longest: float) -> float:
    """A log-uniform step length. Every scale is as likely, so no range needs adapting."""
    return shortest * math.exp(uniform(status) * math.log(longest / shortest))


@kernel
def _middle(body: Record) -> tuple[float, float]:
    return (body.left + body.right) / 2, (body.bottom + body.top) / 2


@kernel
def _put_cluster(problem: MixedProblem, wanted: Record, body: Record, x: float, y: float) -> None:
    """Wholly on the die, where it fits: area off the die would escape the density."""
    rules = problem.rules[0]
    width, height = _size(body, body.orientation)
    room_x, room_y = rules.width - width, rules.height - height
    left = min(max(x - width / 2, 0.0), room_x) if room_x > 0 else room_x / 2
    bottom = min(max(y - height / 2, 0.0), room_y) if room_y > 0 else room_y / 2
    _take(wanted, body)
    _put(problem, wanted, body.orientation, left, bottom)


@kernel
def _move_cluster(
    status: Record, problem: MixedProblem, state: MixedState, body: Record, wanted: Array
) -> int:
    bins, traits = problem.grid[0], problem.traits[body.index]
    kind = uniform(status)
    x, y = _middle(body)
    reach = _stride(status, SHORTEST_CLUSTER_STEP, LONGEST_CLUSTER_STEP)
    count = 1
    if kind > CLUSTER_SHIFT and traits.stop > traits.first:
        offset = problem.offsets[traits.first + below(status, traits.stop - traits.first)]
        net = state.nets[offset.net]
        pin = net.first + below(status, net.stop - net.first)
        other = signed(problem.pin_body[pin])
        is_peer = other >= problem.rules[0].macros and other != body.index
        if kind > CLUSTER_JUMP and is_peer and problem.traits[other].moves:
            _put_cluster(problem, wanted[1], state.bodies[other], x, y)
            reach = 0.0
            count = 2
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
def _any_orientation(status: Record, problem: MixedProblem, body: Record) -> int:
    code = below(status, 8)
    return code if problem.forms[body.index, code].allowed else signed(body.orientation)


@kernel
def _put_near(problem: MixedProblem, wanted: Record, code: int, x: float, y: float) -> None:
    """Centred there, or as near as the window and the pitch let it be."""
    rules = problem.rules[0]
    width, height = _size(wanted, code)
    last_x = _snap(rules, rules.right - width, -1.0)
    last_y = _snap(rules, rules.top - height, -1.0)
    left = min(max(_snap(rules, x - width / 2, 0.0), rules.left), last_x)
    bottom = min(max(_snap(rules, y - height / 2, 0.0), rules.bottom), last_y)
    _put(problem, wanted, code, left, bottom)


@kernel
def _move_in_array(
    status: Record, problem: MixedProblem, bodies: Array, body: Record, wanted: Array
) -> int:
    """Flip, or trade sites with another member, so that the array keeps its shape."""
    traits = problem.traits[body.index]
    other = body
    if below(status, 2):
        other = bodies[problem.twins[traits.first_twin + below(status, traits.twins)]]
    if not problem.traits[other.index].moves:
        return 0
    count = 1 + int(other.index != body.index)
    for i in range(count):
        mover, site = (other, body) if i else (body, other)
        code = signed(site.orientation)
        if count == 1 or not below(status, TRADE_ODDS):
            code ^= 2 * below(status, 4)  # the lowest bit, for a quarter turn, stays
        if not problem.forms[mover.index, code].allowed:
            return 0
        _take(wanted[i], mover)
        _put(problem, wanted[i], code, site.left, site.bottom)
    return count


@kernel
def _move_macro(
    status: Record, problem: MixedProblem, state: MixedState, body: Record, wanted: Array
) -> int:
    short_loops()
    bodies = state.bodies
    rules = problem.rules[0]
    kind = uniform(status)
    x, y = _middle(body)
    count = 1
    side = max(body.right - body.left, body.top - body.bottom)
    traits = problem.traits[body.index]
    _take(wanted[0], body)
    if traits.area and uniform(status) < RESHAPE:
        change = triangular(status) * _stride(status, LEAST_RESHAPE, MOST_RESHAPE)
        width = body.width * math.exp(change)
        wanted[0].width = min(max(width, traits.narrowest), traits.widest)
        wanted[0].height = traits.area / wanted[0].width
        if kind < SLIDE:  # about a corner, the middle of a side, or the centre
            width, height = _size(wanted[0], body.orientation)
            x += (below(status, 3) - 1) * (body.right - body.left - width) / 2
            y += (below(status, 3) - 1) * (body.top - body.bottom - height) / 2
            _put_near(problem, wanted[0], body.orientation, x, y)
            return 1
    if kind < SLIDE:
        reach = _stride(status, side / SHORTEST_SLIDE, LONGEST_STEP * side)
        return _slide(status, problem, bodies, body, wanted[0], reach)
    code = body.orientation if kind < SHIFT else _any_orientation(status, problem, body)
    if kind < SHIFT:
        reach = _stride(status, side / SHORTEST_SHIFT, LONGEST_STEP * side)
        x, y = x + reach * triangular(status), y + reach * triangular(status)
    elif kind < TURN:
        count = int(code != body.orientation)
    elif kind < SWAP:
        other = bodies[_partner(status, problem, body.index)]
        if rules.timed and below(status, 2):
            other = bodies[_neighbour(status, problem, state, body.index)]
        other_traits = problem.traits[other.index]
        if other.index == body.index or other_traits.in_array or not other_traits.moves:
            return 0
        # Trading orientations keeps pins facing the way that suited each place.
        trade = (
            problem.forms[body.index, other.orientation].allowed and below(status, TRADE_ODDS) > 0
        )
        trade = trade and problem.forms[other.index, body.orientation].allowed
        _take(wanted[1], other)
        _put_near(problem, wanted[1], (body if trade else other).orientation, x, y)
        x, y = _middle(other)
        code = other.orientation if trade else code
        count = 2
    elif kind < LEAP:
        x = rules.left + uniform(status) * (rules.right - rules.left)
        y = rules.bottom + uniform(status) * (rules.top - rules.bottom)
    else:
        other = bodies[_any_nearby(status, problem)]
        if rules.timed and below(status, NEIGHBOUR_ODDS):
            other = bodies[_neighbour(status, problem, state, body.index)]
        _abut(status, problem, other, wanted[0], code)
        return 1
    _put_near(problem, wanted[0], code, x, y)
    return count


@kernel
def _any_nearby(status: Record, problem: MixedProblem) -> int:
    return signed(problem.nearby[below(status, len(problem.nearby))])


@kernel
def _partner(status: Record, problem: MixedProblem, index: int) -> int:
    traits = problem.traits[index]
    if traits.twins > 1 and below(status, TWIN_ODDS):
        twin = signed(problem.twins[traits.first_twin + below(status, traits.twins)])
        if problem.traits[twin].moves:
            return twin
    return _any_nearby(status, problem)


@kernel
def _neighbour(status: Record, problem: MixedProblem, state: MixedState, index: int) -> int:
    """A macro that shares a net with this one, or failing that any."""
    traits, macros = problem.traits[index], problem.rules[0].macros
    if traits.stop > traits.first:
        offset = problem.offsets[traits.first + below(status, traits.stop - traits.first)]
        net = state.nets[offset.net]
        pin = net.first + below(status, net.stop - net.first - 1)
        other = signed(problem.pin_body[net.stop - 1 if pin == offset.pin else pin])
        if 0 <= other < macros and other != index:
            return other
    return _any_nearby(status, problem)


@kernel
def _slide(
    status: Record, problem: MixedProblem, bodies: Array, body: Record, wanted: Record, reach: float
) -> int:
    """Along one axis, as far as the first thing in the way."""
    upright = below(status, 2) == 1
    sign = 2.0 * below(status, 2) - 1
    rules = problem.rules[0]
    start = body.bottom if upright else body.left
    end = _snap(
        rules, start + sign * min(reach, slide_room(problem, bodies, body, upright, sign)), -sign
    )
    left, bottom = (body.left, end) if upright else (end, body.bottom)
    _put(problem, wanted, body.orientation, left, bottom)
    return int(abs(end - start) > rules.gap)


@kernel
def _abut(status: Record, problem: MixedProblem, other: Record, wanted: Record, code: int) -> None:
    """Against a side of another macro, and flush with an end of that side."""
    rules, form = problem.rules[0], problem.forms[wanted.index, code]
    way = below(status, 8)  # the upper bits choose the side, and the lowest bit its end
    width, height = _size(wanted, code)
    left = _snap(rules, other.right - width if way & 1 else other.left, 0.0)
    bottom = _snap(rules, other.top - height if way & 1 else other.bottom, 0.0)
    if way >> 1 == 0:
        left = _snap(rules, other.east + form.west, 1.0)
    elif way >> 1 == 1:
        left = _snap(rules, other.west - form.east - width, -1.0)
    elif way >> 1 == 2:
        bottom = _snap(rules, other.north + form.south, 1.0)
    else:
        bottom = _snap(rules, other.south - form.north - height, -1.0)
    _put(problem, wanted, code, left, bottom)


@kernel
def _dodge(
    status: Record, problem: MixedProblem, bodies: Array, body: Record, partner: int
) -> None:
    """Into the outline, and by the shorter way out of what it overlaps most."""
    short_loops()
    rules = problem.rules[0]
    zone = problem.forms[body.index, body.orientation].zone
    most = dx = dy = 0.0
    nearby = len(problem.nearby)
    for k in range(nearby + len(problem.walls)):
        if k < nearby:
            i = problem.nearby[k]
            other = bodies[i]
            counts = i != body.index and i != partner
            across, up = shared(body, other)
            ways = other.west - body.east, other.east - body.west
            rises = other.south - body.north, other.north - body.south
        else:
            wall = problem.walls[k - nearby]
            across, up = shared_with_wall(body, wall)
            counts = wall.zone in (EVERY_ZONE, zone)
            ways = wall.left - body.right, wall.right - body.left
            rises = wall.bottom - body.top, wall.top - body.bottom
        if min(across, up) > rules.gap and counts and across * up > most:
            most = across * up
            dx = _shorter(ways)
            dy = _shorter(rises)
    dx, dy = (dx, 0.0) if abs(dx) < abs(dy) else (0.0, dy)
    dx, dy = min(dx, status.outline_x - body.right), min(dy, status.outline_y - body.top)
    left = _snap(rules, body.left + dx, math.copysign(1.0, dx))
    bottom = _snap(rules, body.bottom + dy, math.copysign(1.0, dy))
    _put(problem, body, body.orientation, max(left, rules.left), max(bottom, rules.bottom))


@kernel
def _shorter(ways: tuple[float, float]) -> float:
    return ways[0] if -ways[0] < ways[1] else ways[1]
