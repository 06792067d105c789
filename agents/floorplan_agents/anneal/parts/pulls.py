"""The kernel that finds where each body's wires pull it."""

import math

from floorplan_agents.anneal.mixed.kernels import mixed_records
from floorplan_agents.anneal.mixed.kernels.mixed_records import MixedProblem, MixedState
from floorplan_env.kernels.jit import LazyKernel, kernel
from floorplan_env.kernels.records import Array, record
from floorplan_env.kernels.simd import short_loops

# `force` is the weight of a body's nets. From each of its pins to the box around that net's others,
# `x` and `y` are the weighted mean step, and `length` is the weighted mean distance.
PULL = record(f8="force x y length")
WIDEST_NET = 32  # pins. One body seldom decides the length of a wider net


@kernel
def _find_pulls(
    problem: MixedProblem, state: MixedState, bodies: Array, pulls: Array, _: None
) -> None:
    short_loops()
    for index in bodies:
        traits = problem.traits[index]
        force = step_x = step_y = length = 0.0
        for offset in problem.offsets[traits.first : traits.stop]:
            net = state.nets[offset.net]
            left = bottom = math.inf
            right = top = -math.inf
            for p in range(net.first, net.stop if net.stop - net.first <= WIDEST_NET else 0):
                if problem.pin_body[p] != index:
                    left, right = min(left, state.pins[p].x), max(right, state.pins[p].x)
                    bottom, top = min(bottom, state.pins[p].y), max(top, state.pins[p].y)
            if left <= right:
                pin = state.pins[offset.pin]
                across = min(max(pin.x, left), right) - pin.x
                up = min(max(pin.y, bottom), top) - pin.y
                force += net.weight
                step_x += net.weight * across
                step_y += net.weight * up
                length += net.weight * (abs(across) + abs(up))
        pull = pulls[index]
        pull.force = force
        share = 1 / force if force else 0.0
        pull.x, pull.y, pull.length = share * step_x, share * step_y, share * length


find_pulls = LazyKernel(_find_pulls, also=[mixed_records])
