"""Bit-packed grids: occupancy and the legal mask."""

import numpy as np

from floorplan_env.kernels.halos import Box, barred_cells, padded
from floorplan_env.kernels.jit import kernel, linked, signed
from floorplan_env.kernels.landing import cells_of, find_corners
from floorplan_env.kernels.records import Array, Record, Rules, Scratch, State
from floorplan_env.kernels.simd import LANES, load, short_loops, splat, store, store_bits

U = np.uint64
FULL = U(2**64 - 1)
SMALL = 8  # cells: three doublings reach this far


@kernel
def bit_range(word: int, start: int, stop: int) -> np.uint64:
    """The bits of columns `start` to `stop - 1` that fall in a row's given word."""
    low, high = max(start - 64 * word, 0), min(stop - 64 * word, 64)
    return (FULL >> U(64 - (high - low))) << U(low) if high > low else U(0)


@kernel
def cover(rules: Rules, plane: Array, x: int, y: int, columns: int, rows: int) -> bool:
    """Set a rectangle's bits, and tell whether any was set before."""
    short_loops()
    before = U(0)
    for word in range(x >> 6, ((x + columns - 1) >> 6) + 1):
        bits = bit_range(word, x, x + columns)
        for i in range(word * rules.stride + y, word * rules.stride + y + rows):
            before |= plane[U(i)] & bits
            plane[U(i)] |= bits
    return bool(before)


@kernel
def is_set(rules: Rules, plane: Array, x: int, y: int) -> bool:
    return bool((plane[U((x >> 6) * rules.stride + y)] >> U(x & 63)) & U(1))


@kernel
def unpack(rules: Rules, plane: Array, flip: np.uint64, out: Array, start: int) -> None:
    """Write a plane as a byte for each cell, after an exclusive or with `flip`.

    Each word becomes 64 bytes, and the next row overwrites those that spill past a row's end.
    The last 64 cells are gathered and written by themselves, so that nothing spills past the plane.
    """
    short_loops()
    columns = rules.x.cells
    rows = rules.y.cells
    words = rules.words
    stop = start + columns * rows
    at = start
    y = 0
    if words == 1:
        while at + 64 <= stop:
            store_bits(out, at, plane[U(y)] ^ flip)
            at = at + columns
            y = y + 1
    else:
        for y in range(rows):
            for word in range(words - (y == rows - 1)):
                store_bits(out, at + 64 * word, plane[U(word * rules.stride + y)] ^ flip)
            at += columns

    last = U(0)
    missing = 64
    word = words - 1
    y = rows - 1
    while missing > 0 and y >= 0:
        width = min(64, columns - 64 * word)
        last |= ((plane[U(word * rules.stride + y)] ^ flip) << U(64 - width)) >> U(64 - missing)
        missing -= width
        word, y = (word - 1, y) if word else (words - 1, y - 1)
    if missing <= 0:
        store_bits(out, stop - 64, last)
    else:
        for i in range(missing, 64):
            out[stop - 64 + i] = (last >> U(i)) & U(1)


@kernel
def find_legal(rules: Rules, state: State, e: int, d: int, scratch: Scratch) -> bool:
    """Fill `scratch.blocked` for the current macro, and tell whether it is at a dead end."""
    short_loops()
    s = state.episodes[e].cursor
    taken = state.taken[e]
    allowed = state.designs.slots[d, s].allowed
    footprints = state.designs.footprints[d, s]
    offered = False
    for o in range(len(rules.orientations)):
        code = rules.orientations[o]
        footprint = footprints[code & 1]
        last_y = footprint.last_y if (allowed >> code) & 1 else -1
        free = block(rules, taken, footprint, signed(last_y), scratch.blocked[o])
        if len(rules.bounds) and rules.bounds[state.designs.slots[d, s].macro, code].lands:
            count = 0
            if min(last_y, footprint.last_x) >= 0:
                count = find_corners(rules, state, e, d, signed(code), scratch.spans)
            _open_only(rules, scratch.spans[:count], footprint, scratch.blocked[o])
            free = count > 0
        elif len(rules.bounds) and free:
            free = bar(rules, state, e, d, s, code, scratch.blocked[o])
        offered |= free
    if not offered:
        _offer_least_overlap(rules, allowed, footprints, taken, scratch)
    return not offered


@kernel
def block(rules: Rules, taken: Array, footprint: Record, last_y: int, blocked: Array) -> bool:
    """Smear `taken` down and to the left by a footprint, and tell whether any cell stays free."""
    short_loops()
    stride = rules.stride
    columns = signed(footprint.columns)
    rows = signed(footprint.rows)
    if rules.words == 1 and max(columns, rows) <= SMALL:
        _smear_small(taken, columns, rows, last_y, ~bit_range(0, 0, footprint.last_x + 1), blocked)
    else:
        _smear(rules, taken, columns, rows, footprint.last_x, last_y, blocked)

    every = FULL
    for word in range(rules.words):
        at = word * stride
        top = word * stride + last_y + 1
        for above in range(top, at + rules.y.cells, LANES):
            store(blocked, above, splat(FULL))
        while every == FULL and at < top:
            every = blocked[U(at)]
            at += 1
    return bool(every != FULL)


@kernel
def bar(rules: Rules, state: State, e: int, d: int, s: int, code: int, blocked: Array) -> bool:
    """Block the cells that halos and fences deny a slot, and tell whether any stays free."""
    short_loops()
    slots = state.designs.slots[d]
    bound = rules.bounds[slots[s].macro, code]
    for i in range(bound.first, bound.stop):
        box = rules.keep_outs[i]
        _bar_box(rules, (box.left, box.right, box.bottom, box.top), slots[s], code, blocked)
    for i in range(state.episodes[e].cursor):
        _bar_box(rules, padded(rules, slots[i], state.moves[e, i], bound), slots[s], code, blocked)
    every = FULL
    for word in range(rules.words):
        for y in range(rules.y.cells):
            every &= blocked[U(word * rules.stride + y)]
    return bool(every != FULL)


@linked(None)
def _open_only(rules: Rules, spans: Array, footprint: Record, blocked: Array) -> None:
    """Block every cell but those that hold some of the spans."""
    short_loops()
    for word in range(rules.words):
        for y in range(rules.y.cells):
            blocked[word * rules.stride + y] = FULL
    for i in range(len(spans)):
        left, right, bottom, top = cells_of(rules, spans[i], footprint)
        for word in range(left >> 6, (right >> 6) + 1):
            for y in range(bottom, top + 1):
                blocked[word * rules.stride + y] &= ~bit_range(word, left, right + 1)


@kernel
def _bar_box(rules: Rules, box: Box, slot: Record, code: int, blocked: Array) -> None:
    left, right, bottom, top = barred_cells(rules, box, slot, code)
    cover(rules, blocked, left, bottom, right - left, top - bottom)


@kernel
def _smear(
    rules: Rules, taken: Array, columns: int, rows: int, last_x: int, last_y: int, blocked: Array
) -> None:
    short_loops()
    stride = rules.stride
    for word in range(rules.words):
        for at in range(word * stride, word * stride + last_y + 1, LANES):
            smeared = load(taken, at)
            for row in range(at + 1, at + rows):
                smeared = smeared | load(taken, row)
            store(blocked, at, smeared)

    # Each pass doubles the reach. Past a row's last word stands one more, which stays 0.
    reach = 1
    while reach < columns:
        shift = min(reach, columns - reach, 32)
        for word in range(rules.words):
            for at in range(word * stride, word * stride + last_y + 1, LANES):
                here = load(blocked, at)
                beyond = load(blocked, at + stride)
                store(blocked, at, here | (here >> U(shift)) | (beyond << U(64 - shift)))
        reach += shift

    for word in range(rules.words):
        off_die = ~bit_range(word, 0, last_x + 1)
        for at in range(word * stride, word * stride + last_y + 1, LANES):
            store(blocked, at, load(blocked, at) | off_die)


@kernel
def _smear_small(
    taken: Array, columns: int, rows: int, last_y: int, off_die: np.uint64, blocked: Array
) -> None:
    """The same for a small footprint and a row of one word, with no branch on the size."""
    short_loops()
    first = U(min(columns - 1, 1))
    second = U(min(max(columns - 2, 0), 2))
    third = U(max(columns - 4, 0))
    for y in range(0, last_y + 1, LANES):
        smeared = load(taken, y)
        for row in range(1, SMALL):
            smeared = smeared | load(taken, y + min(row, rows - 1))
        smeared = smeared | (smeared >> first)
        smeared = smeared | (smeared >> second)
        store(blocked, y, smeared | (smeared >> third) | off_die)


@kernel
def _offer_least_overlap(
    rules: Rules, allowed: int, footprints: Array, taken: Array, scratch: Scratch
) -> None:
    """Unblock the cells on the die where a footprint covers the fewest taken cells."""
    short_loops()
    covered = scratch.covered
    for y in range(rules.y.cells):
        in_row = 0
        for x in range(rules.x.cells):
            in_row += is_set(rules, taken, x, y)
            covered[y + 1, x + 1] = covered[y, x + 1] + in_row

    least = rules.x.cells * rules.y.cells
    for sweep in range(2):
        for o in range(len(rules.orientations)):
            code = rules.orientations[o]
            footprint = footprints[code & 1]
            columns = footprint.columns
            for y in range(footprint.last_y + 1 if (allowed >> code) & 1 else 0):
                low, high = covered[y], covered[y + footprint.rows]
                for x in range(footprint.last_x + 1):
                    overlap = high[x + columns] - high[x] - low[x + columns] + low[x]
                    if sweep == 0:
                        least = min(least, overlap)
                    elif overlap == least:
                        scratch.blocked[o, (x >> 6) * rules.stride + y] &= ~(U(1) << U(x & 63))
