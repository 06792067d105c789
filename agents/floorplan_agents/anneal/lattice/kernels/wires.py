"""The cost of wires, for one macro and for all."""

import numpy as np

from floorplan_agents.anneal.lattice.kernels.lattice_records import (
    LatticeProblem,
    LatticeScratch,
    LatticeState,
)
from floorplan_agents.anneal.lattice.kernels.vectors import load_four, reach_of, single, total
from floorplan_env.kernels.jit import kernel, signed
from floorplan_env.kernels.simd import Lanes, maximum, short_loops, store

FAR = single(1e30)


@kernel
def collect_wires(
    problem: LatticeProblem, state: LatticeState, scratch: LatticeScratch, m: int
) -> int:
    """Note where the other pins of a macro's nets are, and count the nets."""
    short_loops()
    macro = problem.macros[m]
    centres = state.centres
    pins = state.pins
    own = load_four(centres, 4 * m)
    store(centres, 4 * m, own * 0 - FAR)  # so that its own pins count for nothing
    count = signed(macro.stop_link) - signed(macro.first_link)
    for k in range(count):
        link = problem.links[macro.first_link + np.uint64(k)]
        pin = np.uint64(link.first)
        reach = load_four(centres, 4 * signed(problem.pin_body[pin])) + load_four(
            pins, 4 * signed(pin)
        )
        while (pin := pin + np.uint64(1)) < link.stop:
            at = load_four(centres, 4 * signed(problem.pin_body[pin]))
            reach = maximum(reach, at + load_four(pins, 4 * signed(pin)))
        store(scratch.reaches, 4 * k, reach - load_four(pins, 4 * signed(link.pin)))
        scratch.weights[k] = link.weight
    store(centres, 4 * m, own)
    return count


@kernel
def wire_cost(scratch: LatticeScratch, count: int, centre: Lanes) -> float:
    """The collected nets' length, less the macro's own span, with its centre here."""
    short_loops()
    cost = reach_of(0, 0)
    for k in range(count):
        beyond = maximum(load_four(scratch.reaches, 4 * k), centre)
        cost = cost + beyond * scratch.weights[k]
    return total(cost)


@kernel
def own_span(problem: LatticeProblem, state: LatticeState, m: int) -> float:
    """What `wire_cost` leaves out. It changes only with the macro's shape."""
    short_loops()
    macro = problem.macros[m]
    span = 0.0
    if macro.turns_pins:
        for k in range(macro.first_link, macro.stop_link):
            link = problem.links[k]
            span += link.weight * total(load_four(state.pins, 4 * signed(link.pin)))
    return span


@kernel
def turn_pins(problem: LatticeProblem, state: LatticeState, m: int, shape: int) -> None:
    short_loops()
    macro = problem.macros[m]
    if macro.turns_pins:
        row = shape - signed(macro.first_shape)
        for k in range(macro.first_link, macro.stop_link):
            link = problem.links[k]
            reach = load_four(problem.offsets, 4 * (signed(link.table) + row))
            store(state.pins, 4 * signed(link.pin), reach)


@kernel
def wire_length(problem: LatticeProblem, state: LatticeState) -> float:
    short_loops()
    length = 0.0
    for n in range(len(problem.nets)):
        net = problem.nets[n]
        reach = reach_of(0, 0) - FAR
        for pin in range(net.first, net.stop):
            at = load_four(state.centres, 4 * signed(problem.pin_body[pin]))
            reach = maximum(reach, at + load_four(state.pins, 4 * signed(pin)))
        length += np.float64(net.weight) * total(reach)
    return length
