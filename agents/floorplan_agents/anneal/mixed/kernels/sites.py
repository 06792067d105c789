"""Where a macro may stand, how far it can slide, and what a tidy floorplan pays for its site."""

from floorplan_agents.anneal.mixed.kernels.mixed_records import EVERY_ZONE, MixedProblem
from floorplan_env.kernels.bins import weigh
from floorplan_env.kernels.jit import kernel
from floorplan_env.kernels.records import Array, Record
from floorplan_env.kernels.simd import short_loops

ALMOST = 0.8  # of a contact, for edges that are not quite touching, or not quite flush


@kernel
def shared(a: Record, b: Record) -> tuple[float, float]:
    """How far two macros' halos reach into each other on each axis: negative for a gap."""
    across = min(a.east, b.east) - max(a.west, b.west)
    return across, min(a.north, b.north) - max(a.south, b.south)


@kernel
def shared_with_wall(a: Record, wall: Record) -> tuple[float, float]:
    across = min(a.right, wall.right) - max(a.left, wall.left)
    return across, min(a.top, wall.top) - max(a.bottom, wall.bottom)


@kernel
def overlap(a: Record, b: Record, gap: float) -> bool:
    across, up = shared(a, b)
    return min(across, up) > gap


@kernel
def is_clear(
    problem: MixedProblem, bodies: Array, solid: Array, body: Record, partner: int
) -> bool:
    """Whether a macro is in the window, and off its walls and the `solid` macros but `partner`."""
    short_loops()
    rules = problem.rules[0]
    zone = problem.forms[body.index, body.orientation].zone
    room_x = min(body.left - rules.left, rules.right - body.right)
    room_y = min(body.bottom - rules.bottom, rules.top - body.top)
    if min(room_x, room_y) < -rules.gap:
        return False
    for i in solid:
        if overlap(body, bodies[i], rules.gap) and i != body.index and i != partner:
            return False
    for i in range(len(problem.walls)):
        across, up = shared_with_wall(body, problem.walls[i])
        if min(across, up) > rules.gap and problem.walls[i].zone in (EVERY_ZONE, zone):
            return False
    return True


@kernel
def slide_room(
    problem: MixedProblem, bodies: Array, body: Record, upright: bool, sign: float
) -> float:
    """How far a macro can slide along one axis, in one direction."""
    short_loops()
    rules = problem.rules[0]
    zone = problem.forms[body.index, body.orientation].zone
    ahead = rules.top - body.top if upright else rules.right - body.right
    behind = body.bottom - rules.bottom if upright else body.left - rules.left
    room = ahead if sign > 0 else behind
    for i in problem.nearby:
        other = bodies[i]
        across, up = shared(body, other)
        lead = other.south - body.south if upright else other.west - body.west
        if (across if upright else up) > rules.gap and sign * lead > 0 and i != body.index:
            room = min(room, -up if upright else -across)
    for i in range(len(problem.walls)):
        wall = problem.walls[i]
        across, up = shared_with_wall(body, wall)
        lead = wall.bottom - body.bottom if upright else wall.left - body.left
        if (
            (across if upright else up) > rules.gap
            and sign * lead > 0
            and wall.zone in (EVERY_ZONE, zone)
        ):
            room = min(room, -up if upright else -across)
    return max(float(room), 0.0)


@kernel
def _exactness(rules: Record, distance: float) -> float:
    return 1.0 if distance <= rules.pitch + rules.gap else ALMOST


@kernel
def _nearness(rules: Record, distance: float) -> float:
    return max(0.0, 1 - distance / float(rules.contact_range)) * _exactness(rules, distance)


@kernel
def contact(rules: Record, a: Record, b: Record) -> float:
    """The length along which two macros face each other closely. Offset edges count for less."""
    across, up = shared(a, b)
    if max(across, up) <= 0 or min(across, up) <= -rules.contact_range:
        return 0.0
    wide, high = min(a.east - a.west, b.east - b.west), min(a.north - a.south, b.north - b.south)
    facing, side = (across, wide) if across > up else (up, high)
    flush = _exactness(rules, side - facing) * facing / float(side)
    return facing * flush * _nearness(rules, -min(across, up))


@kernel
def own_cost(problem: MixedProblem, body: Record) -> float:
    """The price of the bins under a macro, less its contact with the die's edges and blockages."""
    short_loops()
    rules = problem.rules[0]
    width = body.east - body.west
    height = body.north - body.south
    touch = height * _nearness(rules, min(body.left, rules.width - body.right))
    touch += width * _nearness(rules, min(body.bottom, rules.height - body.top))
    for i in range(len(problem.walls)):
        across, up = shared_with_wall(body, problem.walls[i])
        if problem.walls[i].zone == EVERY_ZONE and max(across, up) > 0:
            touch += max(across, up) * _nearness(rules, -min(across, up))
    price = weigh(problem.grid[0], problem.prices, body.left, body.bottom, body.right, body.top)
    return price - float(rules.contact * touch)


@kernel
def contacts(rules: Record, bodies: Array, body: Record, partner: int) -> float:
    """With all macros but its `partner`."""
    short_loops()
    total = 0.0
    for i in range(rules.macros):
        if i != body.index and i != partner:
            total += contact(rules, body, bodies[i])
    return total
