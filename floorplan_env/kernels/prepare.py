"""Laying a design out for play: its order, footprints, links and fixed observations."""

import math

import numpy as np

from floorplan_env.kernels.jit import kernel, signed
from floorplan_env.kernels.order import Ordering, choose_order
from floorplan_env.kernels.records import Array, Axis, Designs, Rules, Scratch, Source
from floorplan_env.kernels.simd import LANES, load, short_loops, store


@kernel
def design_row(rules: Rules, e: int) -> int:
    return e if rules.varies else 0


@kernel
def prepare(rules: Rules, designs: Designs, d: int, scratch: Scratch) -> None:
    source = scratch.source
    slots = designs.slots[d]
    links = designs.links[d]
    choose_order(rules, slots, links, Ordering(source, scratch.ranks, scratch.pull))
    _measure(rules, slots, designs.footprints[d])
    if designs.netlist.size:
        _netlist(source, designs.netlist[d])
    if designs.terminal_pull.size:
        _terminal_pull(rules, source.nets, slots, links, designs.terminal_pull[d])
    if designs.pin_offsets.size:
        _pin_offsets(source, slots, links, designs.pin_offsets[d], scratch.pull)


@kernel
def _measure(rules: Rules, slots: Array, footprints: Array) -> None:
    short_loops()
    for s in range(len(slots)):
        across, up = _cells(rules, slots[s].width), _cells(rules, slots[s].height)
        upright = footprints[s, 0]
        turned = footprints[s, 1]
        upright.columns, upright.last_x = _fit(rules, rules.x, across, slots[s].width)
        upright.rows, upright.last_y = _fit(rules, rules.y, up, slots[s].height)
        turned.columns, turned.last_x = _fit(rules, rules.x, up, slots[s].height)
        turned.rows, turned.last_y = _fit(rules, rules.y, across, slots[s].width)


@kernel
def _cells(rules: Rules, size: float) -> int:
    """A side in whole cells. Edges snap down to the pitch, so it first rounds up to that."""
    slack = rules.tolerance / 4
    needed = size - slack
    if rules.pitch > 0:
        needed = np.ceil(needed * (1 / rules.pitch)) * rules.pitch - slack / 1024
    return max(1, math.ceil(min(needed * (1 / rules.cell), 1e9)))


@kernel
def _fit(rules: Rules, axis: Axis, cells: int, size: float) -> tuple[int, int]:
    short_loops()
    cells = min(cells, axis.cells)
    last = axis.cells - cells
    while last >= 0 and axis.edges[last] + size > axis.length + rules.tolerance:
        last -= 1
    return cells, last


@kernel
def _netlist(source: Source, matrix: Array) -> None:
    short_loops()
    macros, nets, links = source
    count = np.uint32(len(macros))
    for i in range(len(matrix)):
        matrix[i] = 0
    largest = np.float32(0)
    for n in range(len(nets)):
        first, stop = nets[n].first, nets[n].stop
        share = np.float32(nets[n].weight / max(1, signed(stop) - first - 1))
        for i in range(first, stop):
            a = macros[links[i].macro].slot
            for j in range(i + 1, stop):
                b = macros[links[j].macro].slot
                total = matrix[a * count + b] + share
                matrix[a * count + b] = matrix[b * count + a] = total
                largest = max(largest, total)
    if largest > 0:
        whole = len(matrix) - len(matrix) % LANES
        for i in range(0, whole, LANES):
            store(matrix, i, load(matrix, i) / largest)
        for i in range(whole, len(matrix)):
            matrix[i] /= largest


@kernel
def _terminal_pull(rules: Rules, nets: Array, slots: Array, links: Array, table: Array) -> None:
    short_loops()
    for s in range(len(slots)):
        total = pulled = x = y = 0.0
        for i in range(slots[s].first, slots[s].stop):
            net = nets[links[i].net]
            total += net.weight
            if net.has_terminal:
                pulled += net.weight
                x += net.weight * net.terminal_x
                y += net.weight * net.terminal_y
        table[3 * s] = pulled / total if pulled else 0.0
        table[3 * s + 1] = x / pulled / rules.x.length if pulled else 0.0
        table[3 * s + 2] = y / pulled / rules.y.length if pulled else 0.0


@kernel
def _pin_offsets(source: Source, slots: Array, links: Array, table: Array, weights: Array) -> None:
    """Running means, weighted as in the netlist."""
    short_loops()
    table[:] = 0
    for s in range(len(slots)):
        weights[:] = 0
        for i in range(slots[s].first, slots[s].stop):
            link = links[i]
            net = source.nets[link.net]
            share = net.weight / max(1, signed(net.stop) - net.first - 1)
            dx = (link.left + link.right) / 2 / slots[s].width
            dy = (link.bottom + link.top) / 2 / slots[s].height
            for j in range(net.first, net.stop):
                other = source.macros[source.links[j].macro].slot
                if other != s and share > 0:
                    weights[other] += share
                    at = 2 * (s * len(slots) + other)
                    table[at] += (dx - table[at]) * share / weights[other]
                    table[at + 1] += (dy - table[at + 1]) * share / weights[other]
