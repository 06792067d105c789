"""Bit-packed grids: footprints, occupancy and the legal mask."""

import math

import numpy as np

from floorplan_env.kernels.jit import kernel
from floorplan_env.kernels.layout import Array, Axis, Record, Rules, Scratch
from floorplan_env.kernels.simd import LANES, load, splat, store, store_bits

U = np.uint64
FULL = U(2**64 - 1)


@kernel
def oriented_size(macro: Record, code: int) -> tuple[float, float]:
    return (macro.height, macro.width) if code & 1 else (macro.width, macro.height)


@kernel
def footprint(rules: Rules, axis: Axis, size: float) -> tuple[int, int]:
    """How many cells a side covers, and the last cell at which it stays on the die, or -1."""
    slack = rules.tolerance / 4
    needed = size - slack
    if rules.pitch > 0:
        needed = np.ceil(needed / rules.pitch) * rules.pitch - slack / 1024
    cells = max(1, math.ceil(min(needed / rules.cell, axis.cells)))
    last = axis.cells - cells
    while last >= 0 and axis.edges[last] + size > axis.length + rules.tolerance:
        last -= 1
    return cells, last


@kernel
def bit_range(word: int, start: int, stop: int) -> np.uint64:
    """The bits of columns `start` to `stop - 1` that fall in a row's given word."""
    low, high = max(start - 64 * word, 0), min(stop - 64 * word, 64)
    return (FULL >> U(64 - (high - low))) << U(low) if high > low else U(0)


@kernel
def cover(rules: Rules, plane: Array, x: int, y: int, columns: int, rows: int) -> bool:
    """Set a rectangle's bits, and tell whether any was set before."""
    before = U(0)
    for word in range(x >> 6, ((x + columns - 1) >> 6) + 1):
        bits = bit_range(word, x, x + columns)
        for i in range(word * rules.stride + y, word * rules.stride + y + rows):
            before |= plane[U(i)] & bits
            plane[U(i)] |= bits
    return bool(before)


@kernel
def is_set(rules: Rules, plane: Array, x: int, y: int) -> bool:
    return bool((plane[(x >> 6) * rules.stride + y] >> U(x & 63)) & U(1))


@kernel
def unpack(rules: Rules, plane: Array, flip: np.uint64, out: Array, at: int) -> None:
    """Write a plane as a byte for each cell, after an exclusive or with `flip`."""
    pending, count = U(0), 0
    tail = rules.x.cells - 64 * (rules.words - 1)
    for y in range(rules.y.cells):
        for word in range(rules.words):
            width = tail if word == rules.words - 1 else 64
            bits = (plane[U(word * rules.stride + y)] ^ flip) & (FULL >> U(64 - width))
            pending |= bits << U(count)
            if count + width >= 64:
                store_bits(out, at, pending)
                at += 64
                pending = (bits >> U(63 - count)) >> U(1)
            count = (count + width) & 63
    for i in range(count):
        out[at + i] = (pending >> U(i)) & U(1)


@kernel
def find_legal(rules: Rules, macro: Record, taken: Array, scratch: Scratch) -> bool:
    """Fill `scratch.blocked` for a macro, and tell whether it is at a dead end."""
    offered = False
    for o in range(len(rules.orientations)):
        columns, last_x, rows, last_y = _reach(rules, macro, rules.orientations[o])
        offered |= _block(rules, taken, columns, last_x, rows, last_y, scratch.blocked[o])
    if not offered:
        _offer_least_overlap(rules, macro, taken, scratch)
    return not offered


@kernel
def _reach(rules: Rules, macro: Record, code: int) -> tuple[int, int, int, int]:
    """Both footprints. An orientation that is not allowed has no last row."""
    width, height = oriented_size(macro, code)
    columns, last_x = footprint(rules, rules.x, width)
    rows, last_y = footprint(rules, rules.y, height)
    return columns, last_x, rows, last_y if (macro.allowed >> code) & 1 else -1


@kernel
def _block(
    rules: Rules, taken: Array, columns: int, last_x: int, rows: int, last_y: int, blocked: Array
) -> bool:
    """Smear `taken` down and to the left by a footprint, and tell whether any cell stays free."""
    stride = rules.stride
    for y in range(0, last_y + 1, LANES):
        for word in range(rules.words):
            at = word * stride + y
            smeared = load(taken, at)
            for row in range(1, rows):
                smeared = smeared | load(taken, at + row)
            store(blocked, at, smeared)

    # Each pass doubles the reach. Past a row's last word stands one more, which stays 0.
    reach = 1
    while reach < columns:
        shift = min(reach, columns - reach, 32)
        for word in range(rules.words):
            for at in range(word * stride, word * stride + last_y + 1, LANES):
                here, beyond = load(blocked, at), load(blocked, at + stride)
                store(blocked, at, here | (here >> U(shift)) | (beyond << U(64 - shift)))
        reach += shift

    every = FULL
    for word in range(rules.words):
        off_die = ~bit_range(word, 0, last_x + 1)
        top = word * stride + last_y + 1
        for at in range(word * stride, top, LANES):
            store(blocked, at, load(blocked, at) | off_die)
        at = word * stride
        while every == FULL and at < top:
            every = blocked[U(at)]
            at += 1
        for at in range(top, word * stride + rules.y.cells, LANES):
            store(blocked, at, splat(FULL))
    return bool(every != FULL)


@kernel
def _offer_least_overlap(rules: Rules, macro: Record, taken: Array, scratch: Scratch) -> None:
    """Unblock the cells on the die where a footprint covers the fewest taken cells."""
    covered = scratch.covered
    for y in range(rules.y.cells):
        in_row = 0
        for x in range(rules.x.cells):
            in_row += is_set(rules, taken, x, y)
            covered[y + 1, x + 1] = covered[y, x + 1] + in_row

    least = rules.x.cells * rules.y.cells
    for sweep in range(2):
        for o in range(len(rules.orientations)):
            columns, last_x, rows, last_y = _reach(rules, macro, rules.orientations[o])
            for y in range(last_y + 1):
                low, high = covered[y], covered[y + rows]
                for x in range(last_x + 1):
                    overlap = high[x + columns] - high[x] - low[x + columns] + low[x]
                    if sweep == 0:
                        least = min(least, overlap)
                    elif overlap == least:
                        scratch.blocked[o, (x >> 6) * rules.stride + y] &= ~(U(1) << U(x & 63))
