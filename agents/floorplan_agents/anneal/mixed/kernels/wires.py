"""Pins and nets, as a trial would leave them."""

import math

import numpy as np

from floorplan_agents.anneal.mixed.kernels.mixed_records import (
    MixedProblem,
    MixedScratch,
    MixedState,
)
from floorplan_env.kernels.bins import COLUMN, bin_at, elbow, route
from floorplan_env.kernels.jit import kernel, signed
from floorplan_env.kernels.records import Array, Record
from floorplan_env.kernels.simd import short_loops
from floorplan_env.model.orientation import X_SIGNS, Y_SIGNS

U = np.uint64
STAR = 5  # from so many bins on, a net is a star before and after one sink moves


@kernel
def set_pins(problem: MixedProblem, state: MixedState, body: Record) -> None:
    short_loops()
    bins = problem.grid[0]
    traits = problem.traits[body.index]
    code = body.orientation
    middle_x, middle_y = (body.left + body.right) / 2, (body.bottom + body.top) / 2
    sign_x = X_SIGNS[code]
    sign_y = Y_SIGNS[code]
    middle = bin_at(bins, middle_x, middle_y)
    for i in range(U(traits.first), U(traits.stop)):
        offset = problem.offsets[i]
        pin = state.pins[offset.pin]
        dx, dy = offset.dx, offset.dy
        if offset.relative:
            dx, dy = dx * body.width, dy * body.height
        dx, dy = (dy, dx) if code & 1 else (dx, dy)
        x, y = middle_x + sign_x * dx, middle_y + sign_y * dy
        pin.x, pin.y = x, y
        if problem.rules[0].routed:
            pin.bin = bin_at(bins, x, y) if dx or dy else middle


@kernel
def keep_pins(problem: MixedProblem, state: MixedState, index: int) -> None:
    short_loops()
    for i in range(U(problem.traits[index].first), U(problem.traits[index].stop)):
        pin = state.pins[problem.offsets[i].pin]
        pin.was = pin.bin


@kernel
def list_nets(
    status: Record, problem: MixedProblem, state: MixedState, changes: Array, index: int
) -> None:
    """Add a body's nets to those that the trial changes."""
    short_loops()
    count, trial = status.changes, status.trials
    for i in range(U(problem.traits[index].first), U(problem.traits[index].stop)):
        n = problem.offsets[i].net
        changes[U(count)].net = n
        count += state.nets[n].seen != trial
        state.nets[n].seen = trial
    status.changes = count


@kernel
def try_lengths(status: Record, state: MixedState, changes: Array) -> None:
    short_loops()
    growth = 0.0
    for c in range(U(status.changes)):
        net = state.nets[U(changes[c].net)]
        left = bottom = np.float32(math.inf)
        right = top = np.float32(-math.inf)
        for p in range(U(net.first), U(net.stop)):
            x, y = state.pins[p].x, state.pins[p].y
            left, right = x if x < left else left, x if x > right else right
            bottom, top = y if y < bottom else bottom, y if y > top else top
        changes[c].length = length = (right - left) + (top - bottom)
        growth += net.weight * (length - net.length)
    status.next_length = status.length + growth


@kernel
def try_routes(
    status: Record, problem: MixedProblem, state: MixedState, scratch: MixedScratch
) -> None:
    short_loops()
    bins, pins = problem.grid[0], state.pins
    for c in range(U(status.changes)):
        change = scratch.changes[c]
        net = state.nets[U(change.net)]
        change.bins = net.bins
        strays = 0
        stray = U(0)
        for p in range(U(net.first), U(net.stop)):
            strayed = pins[p].bin != pins[p].was
            strays = strays + strayed
            stray = U(p) if strayed else stray
        if strays == 1 and net.bins >= STAR and stray != U(net.first):
            change.bins += _move_sink(bins, scratch.steps, net, pins, pins[stray])
        elif strays or not net.bins:
            for after in range(int(not net.bins), 2):
                change.bins = _reach(status, bins, scratch, net, pins, after)
                route(
                    bins, scratch.steps, scratch.reached, change.bins, (2 * after - 1) * net.weight
                )
        status.rerouted |= strays > 0


@kernel
def _move_sink(bins: Record, steps: Array, net: Record, pins: Array, sink: Record) -> int:
    """How many more bins the net reaches."""
    short_loops()
    left_behind = arrived = 0
    for p in range(U(net.first), U(net.stop)):
        left_behind += pins[p].bin == sink.was
        arrived += pins[p].bin == sink.bin
    driver = signed(pins[U(net.first)].bin)
    if not left_behind:
        elbow(bins, steps, driver, signed(sink.was), -net.weight)
    if arrived == 1:
        elbow(bins, steps, driver, signed(sink.bin), net.weight)
    return int(arrived == 1) - int(not left_behind)


@kernel
def _reach(
    status: Record, bins: Record, scratch: MixedScratch, net: Record, pins: Array, after: int
) -> int:
    short_loops()
    status.stamp = stamp = status.stamp + 1
    count = 0
    for p in range(U(net.first), U(net.stop)):
        scratch.reached[U(count)] = at = signed(pins[p].bin if after else pins[p].was)
        flat = U((at >> 16) * bins.columns + (at & COLUMN))
        count += scratch.stamps[flat] != stamp
        scratch.stamps[flat] = stamp
    return count
