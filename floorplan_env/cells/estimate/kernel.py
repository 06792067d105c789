"""Global placement by gradient descent on a smooth HPWL and a penalty for overfull bins.

The penalty is the square of what a bin holds past its capacity, summed over a pyramid of ever
coarser maps. So crowding is felt from afar, as ePlace's charges are, but bodies that fit feel
nothing and need no filler cells to keep them together. Each step divides a body's force by its
stiffness, so there is no step length to tune. Lengths are in bins' mean sides.
"""

from typing import NamedTuple

import numpy as np

from floorplan_env.kernels.jit import kernel, subroutine
from floorplan_env.kernels.records import Array, Record, record
from floorplan_env.kernels.simd import short_loops

# A body is spread over `width` x `height`, at least a bin, with `thickness`. Its centre stays
# within the four bounds.
BODY = record(
    f4="x y force_x force_y stiffness_x stiffness_y speed_x speed_y width height thickness "
    "least_x most_x least_y most_y"
)
# `dx` and `dy` are from its body's centre, as the body is oriented.
PIN = record(u4="body", f4="dx dy")
NET = record(u4="first stop", f4="weight")
# The first `movers` bodies move. `repulsion` is the penalty's weight, and `overflow` the share of
# the moving `area` that lies past capacity. The rest is as in `Schedule`.
PLAN = record(
    f8="bin_width bin_height area repulsion growth overflow enough_overflow momentum damping "
    "least_smoothing smoothing_per_overflow",
    i8="movers steps settled settling",
)
# One map of the pyramid, as a part of the flat arrays.
LEVEL = record(i8="first rows columns")

F32 = np.float32
Real = float | np.float32
MOST_STEP = 2.0
MOST_REPULSION = 1e6


class Netlist(NamedTuple):
    nets: Array
    pins: Array


class Pyramid(NamedTuple):
    levels: Array  # the finest first. Each has half the rows and columns of the one before
    fixed: Array  # the share of each of the finest bins that is taken, less 1
    excess: Array  # the fill of each bin, less its capacity
    potential: Array
    between: Array  # scratch, for a map that is halved on one axis


@kernel
def descend(plans: Array, bodies: Array, netlist: Netlist, pyramid: Pyramid, _: int) -> None:
    """Take `steps` steps, or fewer if the overflow has been low enough for `settling` of them."""
    plan = plans[0]
    for _step in range(plan.steps):
        if plan.settled >= plan.settling:
            break
        plan.overflow = _deposit(plan, bodies, pyramid)
        _find_potential(pyramid)
        smoothing = plan.least_smoothing + plan.smoothing_per_overflow * plan.overflow
        _add_wire_forces(bodies, netlist, F32(smoothing))
        _move(plan, bodies, pyramid)
        if plan.overflow > plan.enough_overflow and plan.repulsion < MOST_REPULSION:
            plan.repulsion *= plan.growth
        else:
            plan.settled += 1


@kernel
def _span(centre: float, size: float, per_side: float, count: int) -> tuple[float, float, int, int]:
    """A body's ends in bins, shifted onto the map, its first bin, and the one past its last."""
    length = min(size * per_side, count)
    low = min(max(centre * per_side - length / 2, 0.0), count - length)
    return low, low + length, int(low), min(int(low + length) + 1, count)


@subroutine
def _deposit(plan: Record, bodies: Array, pyramid: Pyramid) -> float:
    """Fill the finest map, and give the overflow."""
    short_loops()
    excess = pyramid.excess
    rows = pyramid.levels[0].rows
    columns = pyramid.levels[0].columns
    per_width = 1 / plan.bin_width
    per_height = 1 / plan.bin_height
    _copy(pyramid.fixed, excess)
    for i in range(plan.movers):
        body = bodies[i]
        left, right, first, stop = _span(body.x, body.width, per_width, columns)
        bottom, top, low, high = _span(body.y, body.height, per_height, rows)
        for row in range(low, high):
            share = body.thickness * (min(top, row + 1) - max(bottom, row))
            for column in range(first, stop):
                area = share * (min(right, column + 1) - max(left, column))
                excess[np.uint64(row * columns + column)] += area
    overflow = 0.0
    for at in range(rows * columns):
        overflow += float(max(excess[at], F32(0)))
    return overflow / float(plan.area)


@subroutine
def _copy(source: Array, target: Array) -> None:
    for at in range(len(source)):
        target[at] = source[at]


@subroutine
def _find_potential(pyramid: Pyramid) -> None:
    """The penalty's slope by each fine bin's fill. A map counts four times as much as a finer."""
    levels = pyramid.levels
    for depth in range(1, len(levels)):
        _halve(levels[depth - 1], levels[depth], pyramid.excess, pyramid.between)
    for at in range(len(pyramid.excess)):
        pyramid.potential[at] = max(pyramid.excess[at], F32(0))
    for depth in range(len(levels) - 1, 0, -1):
        _add_doubled(levels[depth], levels[depth - 1], pyramid.potential, pyramid.between)


@subroutine
def _halve(fine: Record, coarse: Record, maps: Array, line: Array) -> None:
    """Each coarse bin is the mean of four by four fine ones, weighted 1, 3, 3, 1 on each axis."""
    last = fine.columns - 1
    for row in range(coarse.rows):
        a = fine.first + max(2 * row - 1, 0) * fine.columns
        b = fine.first + 2 * row * fine.columns
        c = b + fine.columns
        d = fine.first + min(2 * row + 2, fine.rows - 1) * fine.columns
        for k in range(fine.columns):
            inner = maps[np.uint64(b + k)] + maps[np.uint64(c + k)]
            line[k + 1] = maps[np.uint64(a + k)] + F32(3) * inner + maps[np.uint64(d + k)]
        line[0] = line[1]
        line[last + 2] = line[last + 1]
        first = coarse.first + row * coarse.columns
        for k in range(coarse.columns):
            inner = line[2 * k + 1] + line[2 * k + 2]
            total = line[2 * k] + F32(3) * inner + line[2 * k + 3]
            maps[np.uint64(first + k)] = total * F32(1 / 64)


@subroutine
def _add_doubled(coarse: Record, fine: Record, maps: Array, line: Array) -> None:
    """Add four times the coarse map, interpolated, to the fine one."""
    for row in range(fine.rows):
        near = coarse.first + row // 2 * coarse.columns
        other = min(max(row // 2 + 2 * (row & 1) - 1, 0), coarse.rows - 1)
        far = coarse.first + other * coarse.columns
        for k in range(coarse.columns):
            line[k + 1] = (
                F32(0.75) * maps[np.uint64(near + k)] + F32(0.25) * maps[np.uint64(far + k)]
            )
        line[0] = line[1]
        line[coarse.columns + 1] = line[coarse.columns]
        first = fine.first + row * fine.columns
        for k in range(coarse.columns):
            middle = F32(3) * line[k + 1]
            maps[np.uint64(first + 2 * k)] += middle + line[k]
            maps[np.uint64(first + 2 * k + 1)] += middle + line[k + 2]


@subroutine
def _add_wire_forces(bodies: Array, netlist: Netlist, smoothing: np.float32) -> None:
    short_loops()
    pins = netlist.pins
    for n in range(len(netlist.nets)):
        net = netlist.nets[n]
        if net.stop - net.first == 2:
            _pull_pair(
                bodies, pins[net.first], pins[net.first + np.uint32(1)], net.weight, smoothing
            )
        else:
            _pull_box(bodies, netlist, net, smoothing)


@kernel
def _pull_pair(
    bodies: Array, a: Record, b: Record, weight: np.float32, smoothing: np.float32
) -> None:
    """A wire pulls with its weight, but for the last `smoothing` of its length."""
    one = bodies[a.body]
    other = bodies[b.body]
    dx = one.x + a.dx - other.x - b.dx
    dy = one.y + a.dy - other.y - b.dy
    along_x = weight / max(abs(dx), smoothing)
    along_y = weight / max(abs(dy), smoothing)
    _add_force(one, -along_x * dx, -along_y * dy, along_x, along_y)
    _add_force(other, along_x * dx, along_y * dy, along_x, along_y)


@kernel
def _pull_box(bodies: Array, netlist: Netlist, net: Record, smoothing: np.float32) -> None:
    """Each side of the net's box pulls with its weight, shared by the pins near that side."""
    short_loops()
    left = bottom = F32(np.inf)
    right = top = F32(-np.inf)
    for p in range(net.first, net.stop):
        x, y = _position(bodies, netlist.pins[p])
        left, right = min(left, x), max(right, x)
        bottom, top = min(bottom, y), max(top, y)
    west = east = south = north = F32(0)
    for p in range(net.first, net.stop):
        x, y = _position(bodies, netlist.pins[p])
        west += _nearness(x - left, smoothing)
        east += _nearness(right - x, smoothing)
        south += _nearness(y - bottom, smoothing)
        north += _nearness(top - y, smoothing)
    west, east = net.weight / west, net.weight / east
    south, north = net.weight / south, net.weight / north
    per_width = F32(1) / max(right - left, smoothing)
    per_height = F32(1) / max(top - bottom, smoothing)
    for p in range(net.first, net.stop):
        pin = netlist.pins[p]
        x, y = _position(bodies, pin)
        rightward = west * _nearness(x - left, smoothing)
        leftward = east * _nearness(right - x, smoothing)
        upward = south * _nearness(y - bottom, smoothing)
        downward = north * _nearness(top - y, smoothing)
        _add_force(
            bodies[pin.body],
            rightward - leftward,
            upward - downward,
            (rightward + leftward) * per_width,
            (upward + downward) * per_height,
        )


@kernel
def _position(bodies: Array, pin: Record) -> tuple[np.float32, np.float32]:
    return bodies[pin.body].x + pin.dx, bodies[pin.body].y + pin.dy


@kernel
def _nearness(distance: np.float32, smoothing: np.float32) -> np.float32:
    return max(smoothing - distance, F32(0))


@kernel
def _add_force(body: Record, x: Real, y: Real, stiffness_x: Real, stiffness_y: Real) -> None:
    body.force_x += x
    body.force_y += y
    body.stiffness_x += stiffness_x
    body.stiffness_y += stiffness_y


@subroutine
def _move(plan: Record, bodies: Array, pyramid: Pyramid) -> None:
    short_loops()
    for i in range(plan.movers):
        body = bodies[i]
        _add_density_force(plan, body, pyramid)
        x = body.x + _speed(plan, body.speed_x, body.force_x, body.stiffness_x)
        y = body.y + _speed(plan, body.speed_y, body.force_y, body.stiffness_y)
        x = min(max(x, body.least_x), body.most_x)
        y = min(max(y, body.least_y), body.most_y)
        body.speed_x = x - body.x
        body.speed_y = y - body.y
        body.x = x
        body.y = y
        body.force_x = body.force_y = body.stiffness_x = body.stiffness_y = 0


@kernel
def _add_density_force(plan: Record, body: Record, pyramid: Pyramid) -> None:
    short_loops()
    potential = pyramid.potential
    rows = pyramid.levels[0].rows
    columns = pyramid.levels[0].columns
    left, right, first, stop = _span(body.x, body.width, 1 / plan.bin_width, columns)
    bottom, top, low, high = _span(body.y, body.height, 1 / plan.bin_height, rows)
    x = y = crowding = 0.0
    for row in range(low, high):
        share = min(top, row + 1) - max(bottom, row)
        here = row * columns
        below = max(row - 1, 0) * columns
        above = min(row + 1, rows - 1) * columns
        for column in range(first, stop):
            area = share * (min(right, column + 1) - max(left, column))
            before = np.uint64(here + max(column - 1, 0))
            after = np.uint64(here + min(column + 1, columns - 1))
            x += area * (potential[before] - potential[after])
            y += area * (
                potential[np.uint64(below + column)] - potential[np.uint64(above + column)]
            )
            crowding += area * (1 + max(pyramid.excess[np.uint64(here + column)], 0))
    strength = plan.repulsion * body.thickness
    x *= strength / (2 * plan.bin_width)
    y *= strength / (2 * plan.bin_height)
    _add_force(body, x, y, strength * crowding, strength * crowding)


@kernel
def _speed(plan: Record, speed: float, force: float, stiffness: float) -> float:
    wanted = plan.momentum * speed + plan.damping * force / (stiffness + 1e-20)
    return float(min(max(wanted, -MOST_STEP), MOST_STEP))
