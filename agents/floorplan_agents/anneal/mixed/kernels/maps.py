"""The maps of density and congestion, as a trial would leave them."""

import numpy as np

from floorplan_agents.anneal.mixed.kernels.mixed_records import (
    MixedProblem,
    MixedScratch,
    MixedState,
)
from floorplan_env.kernels.bins import fill, obstruct
from floorplan_env.kernels.jit import kernel
from floorplan_env.kernels.records import Array, Record
from floorplan_env.kernels.simd import LANES, Lanes, load, maximum, short_loops, splat, store

ZERO = np.float32(0)


@kernel
def lay(
    status: Record, problem: MixedProblem, scratch: MixedScratch, body: Record, sign: float
) -> None:
    bins, thickness = problem.grid[0], problem.traits[body.index].thickness
    left, bottom, right, top = body.left, body.bottom, body.right, body.top
    padded = problem.rules[0].padded
    box = (body.west, body.south, body.east, body.north) if padded else (left, bottom, right, top)
    fill(bins, scratch.more_fill, box[0], box[1], box[2], box[3], sign * thickness)
    if body.index < problem.rules[0].macros and problem.rules[0].routed:
        obstruct(bins, scratch.more_demand, left, bottom, right, top, sign)
        status.rerouted = True


@kernel
def _total(lanes: Lanes, spare: Array) -> float:
    """`spare` is borrowed, and left zero."""
    store(spare, 0, lanes)
    total = 0.0
    for lane in range(LANES):
        total += spare[lane]
    store(spare, 0, splat(ZERO))
    return total


@kernel
def try_fill(status: Record, state: MixedState, scratch: MixedScratch) -> None:
    short_loops()
    now, after = state.fill[status.fill_side], state.fill[1 - status.fill_side]
    level, excess = np.float32(status.fill_level), splat(ZERO)
    for at in range(0, len(now), LANES):
        value = load(now, at) + load(scratch.more_fill, at)
        store(after, at, value)
        store(scratch.more_fill, at, splat(ZERO))
        excess = excess + maximum(value - level, ZERO)
    status.next_fill_excess = _total(excess, scratch.more_fill)


@kernel
def try_demand(
    status: Record, problem: MixedProblem, state: MixedState, scratch: MixedScratch
) -> None:
    short_loops()
    bins = problem.grid[0]
    reach = bins.smoothing
    stride = bins.stride
    middle = bins.columns * bins.stride
    now, after = state.demand[status.demand_side], state.demand[1 - status.demand_side]
    for first, stop in ((0, middle), (middle, len(now))):
        for lane in range(0, stride, LANES):
            running, share = splat(ZERO), load(problem.shares, first + lane)
            for at in range(first + lane, stop, stride):
                running = running + load(scratch.steps, at)
                store(scratch.steps, at, splat(ZERO))
                store(scratch.routes, reach + at, running * share)

    level, excess = np.float32(status.demand_level), splat(ZERO)
    for at in range(0, len(now), LANES):
        value = load(scratch.routes, at)
        for other in range(at + 1, at + 2 * reach + 1):
            value = value + load(scratch.routes, other)
        value = value * load(problem.inside, at) + load(scratch.more_demand, at) + load(now, at)
        store(after, at, value)
        store(scratch.more_demand, at, splat(ZERO))
        excess = excess + maximum(value - level, ZERO)
    status.next_demand_excess = _total(excess, scratch.more_demand)
