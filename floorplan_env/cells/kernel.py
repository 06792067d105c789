"""Analytic placement: wires pull bodies together, and their charges push them apart.

It follows ePlace in treating area as charge, and solving Poisson's equation with cosines. Each step
divides a body's force by a bound on its stiffness, so there is no step length to tune.
"""

import math
from typing import NamedTuple

import numpy as np

from floorplan_env.kernels.jit import kernel
from floorplan_env.kernels.records import Array, Record, record
from floorplan_env.kernels.simd import LANES, load, short_loops, splat, store

# Lengths are in bins' mean sides. A body is spread over `width` x `height`, at least a bin, with
# `thickness`. Its centre stays within the four bounds, and `push` is a steady force on it.
BODY = record(
    f4="x y speed_x speed_y force_x force_y stiffness_x stiffness_y width height thickness "
    "least_x most_x least_y most_y push"
)
# It is at rest when body a is (dx, dy) from body b.
SPRING = record(u4="a b", f4="dx dy weight")
# An emptier bin counts as `filled` so far, which does what ePlace's filler cells do.
PLAN = record(f8="bin_width bin_height capacity filled charge repulsion", i8="movers")

MOMENTUM = 0.85
DAMPING = 0.6
GROWTH = 1.1  # of the repulsion in each step, until the overflow is low enough
OVERFLOW = 0.08  # the share of the charge that may lie past the bins' capacity
MOST_REPULSION = 1e4
MOST_STEPS = 240
SETTLING = 20  # steps with a low overflow, after which it stops


class Field(NamedTuple):
    """Maps of float32, whose sides are multiples of `LANES`."""

    fixed: Array  # the charge of what does not move
    charge: Array
    potential: Array
    between: Array  # scratch for the cosine transforms
    response: Array  # the potential that each pair of frequencies makes


class Cosines(NamedTuple):
    x: Array  # orthonormal, a frequency in each row
    x_back: Array
    y: Array
    y_back: Array


@kernel
def spread(plans: Array, bodies: Array, springs: Array, field: Field, cosines: Cosines) -> None:
    """Move the first `movers` bodies until they no longer crowd one another."""
    short_loops()
    plan = plans[0]
    settled = 0
    for _ in range(MOST_STEPS):
        overflow = _deposit_charge(plan, bodies, field)
        _solve_poisson(field, cosines)
        _add_wire_forces(bodies, springs, np.float32(0.3 + 3 * overflow))
        for i in range(plan.movers):
            _add_density_force(plan, bodies[i], field)
            _advance(bodies[i])
        if overflow > OVERFLOW:
            plan.repulsion *= GROWTH if plan.repulsion < MOST_REPULSION else 1.0
        else:
            settled += 1
        if settled > SETTLING:
            break


@kernel
def _bin_span(centre: float, size: float, side: float, count: int) -> tuple[float, float, int, int]:
    """A body's ends in bins, shifted onto the map, its first bin, and the one past its last."""
    length = min(size / side, count)
    low = min(max(centre / side - length / 2, 0.0), count - length)
    return low, low + length, int(low), min(int(low + length) + 1, count)


@kernel
def _deposit_charge(plan: Record, bodies: Array, field: Field) -> float:
    """Fill the map of charge, and give the share of the moving charge that is past capacity."""
    short_loops()
    charge = field.charge
    rows, columns = field.charge.shape
    for row in range(rows):
        for column in range(0, columns, LANES):
            store(charge[row], column, load(field.fixed[row], column))
    for i in range(plan.movers):
        body = bodies[i]
        left, right, first, stop = _bin_span(body.x, body.width, plan.bin_width, columns)
        bottom, top, low, high = _bin_span(body.y, body.height, plan.bin_height, rows)
        for row in range(low, high):
            share = body.thickness * (min(top, row + 1) - max(bottom, row))
            for column in range(first, stop):
                charge[row, column] += share * (min(right, column + 1) - max(left, column))
    excess = 0.0
    for row in range(rows):
        for column in range(columns):
            excess += max(charge[row, column] - plan.capacity, 0.0)
            charge[row, column] = max(charge[row, column], plan.filled)
    return excess / float(plan.charge)


@kernel
def _multiply(left: Array, right: Array, product: Array) -> None:
    for row in range(len(product)):
        for column in range(0, product.shape[1], LANES):
            even = odd = splat(np.float32(0))
            for k in range(0, len(right), 2):
                even = even + load(right[k], column) * left[row, k]
                odd = odd + load(right[k + 1], column) * left[row, k + 1]
            store(product[row], column, even + odd)


@kernel
def _solve_poisson(field: Field, cosines: Cosines) -> None:
    potential = field.potential
    _multiply(cosines.y, field.charge, field.between)
    _multiply(field.between, cosines.x_back, potential)
    for row in range(len(potential)):
        for at in range(0, potential.shape[1], LANES):
            store(potential[row], at, load(potential[row], at) * load(field.response[row], at))
    _multiply(cosines.y_back, potential, field.between)
    _multiply(field.between, cosines.x, potential)


@kernel
def _add_wire_forces(bodies: Array, springs: Array, softness: np.float32) -> None:
    """A wire pulls with its weight, but for the last `softness` of its length."""
    short_loops()
    for i in range(len(springs)):
        spring = springs[i]
        a, b = bodies[spring.a], bodies[spring.b]
        dx, dy = a.x - b.x - spring.dx, a.y - b.y - spring.dy
        along_x = spring.weight / (abs(dx) + softness)
        along_y = spring.weight / (abs(dy) + softness)
        _add_force(a, -along_x * dx, -along_y * dy, along_x, along_y)
        _add_force(b, along_x * dx, along_y * dy, along_x, along_y)


@kernel
def _add_force(body: Record, x: float, y: float, stiffness_x: float, stiffness_y: float) -> None:
    body.force_x += x
    body.force_y += y
    body.stiffness_x += stiffness_x
    body.stiffness_y += stiffness_y


@kernel
def _add_density_force(plan: Record, body: Record, field: Field) -> None:
    short_loops()
    potential = field.potential
    rows, columns = field.charge.shape
    left, right, first, stop = _bin_span(body.x, body.width, plan.bin_width, columns)
    bottom, top, low, high = _bin_span(body.y, body.height, plan.bin_height, rows)
    x = y = crowding = 0.0
    for row in range(low, high):
        share = min(top, row + 1) - max(bottom, row)
        below = max(row - 1, 0)
        above = min(row + 1, rows - 1)
        for column in range(first, stop):
            area = share * (min(right, column + 1) - max(left, column))
            before = max(column - 1, 0)
            after = min(column + 1, columns - 1)
            x += area * (potential[row, before] - potential[row, after])
            y += area * (potential[below, column] - potential[above, column])
            crowding += area * max(field.charge[row, column], plan.capacity)
    strength = plan.repulsion * body.thickness
    x, y = x / (2 * plan.bin_width), y / (2 * plan.bin_height)
    _add_force(body, strength * x, strength * y, strength * crowding, strength * crowding)

    # The push is towards the nearest edge of the die.
    off_x, off_y = (left + right - columns) / 2, (bottom + top - rows) / 2
    room_x = (columns / 2 - abs(off_x)) * plan.bin_width
    sideways = room_x < (rows / 2 - abs(off_y)) * plan.bin_height
    body.force_x += math.copysign(body.push, off_x) * sideways
    body.force_y += math.copysign(body.push, off_y) * (not sideways)


@kernel
def _advance(body: Record) -> None:
    x = body.x + _speed(body.speed_x, body.force_x, body.stiffness_x)
    y = body.y + _speed(body.speed_y, body.force_y, body.stiffness_y)
    x, y = min(max(x, body.least_x), body.most_x), min(max(y, body.least_y), body.most_y)
    body.speed_x = x - body.x
    body.speed_y = y - body.y
    body.x = x
    body.y = y
    body.force_x = body.force_y = body.stiffness_x = body.stiffness_y = 0


@kernel
def _speed(speed: float, force: float, stiffness: float) -> float:
    return min(max(MOMENTUM * speed + DAMPING * force / (stiffness + 1e-20), -2.0), 2.0)
