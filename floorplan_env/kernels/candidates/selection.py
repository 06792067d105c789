"""Which actions make the short list, and the compiled entry that writes the lists.

An allowed action is a candidate if, on each axis, it can go no further in one direction or stands
on one of a few lines. The list keeps those of best reward, less the cost of the pull on them.
"""

import numpy as np

from floorplan_env.kernels.candidates.columns import (
    FEATURES,
    FRAME,
    LENGTH,
    LINES,
    CandidateScratch,
    ShortLists,
)
from floorplan_env.kernels.candidates.features import clip_and_pad, describe
from floorplan_env.kernels.candidates.outlook import find_pull, find_rooms, measure
from floorplan_env.kernels.candidates.surroundings import wall_in
from floorplan_env.kernels.jit import kernel, signed
from floorplan_env.kernels.planes import FULL, U, find_legal
from floorplan_env.kernels.prepare import design_row
from floorplan_env.kernels.records import Array, Rules, Scratch, State, Work
from floorplan_env.kernels.simd import low_zeros, short_loops
from floorplan_env.kernels.transition import count_violations, outcome
from floorplan_env.kernels.wires import hint_terms, oriented_size
from floorplan_env.model.score import HPWL_WEIGHT


@kernel
def propose(rules: Rules, state: State, scratch: Scratch, lists: ShortLists, work: Work) -> None:
    """The entry: a list for each environment, from the state that `advance` left."""
    short_loops()
    buffers = lists.buffers
    designs = state.designs
    for e in range(work.start, work.stop):
        episode = state.episodes[e]
        d = design_row(rules, e)
        count = 0
        if not episode.done:
            slots = designs.slots[d]
            s = signed(episode.cursor)
            measure(rules, slots, episode, buffers.outlook[0])
            find_pull(rules, slots, designs.links[d], state.boxes[e], s, buffers)
            count = select(rules, state, e, d, scratch, buffers)

        actions = lists.actions[e]
        actions[0] = 0  # once the episode has ended any action serves, and no list is empty
        for k in range(count):
            entry = buffers.entries[k]
            actions[k] = (entry.o * rules.y.cells + entry.y) * rules.x.cells + entry.x
        for k in range(max(1, count), LENGTH):
            actions[k] = -1

        if lists.features.size:
            if count:
                find_rooms(rules, state, e, d, scratch, buffers)
                wall_in(rules, state.taken[e], buffers.walled)
                describe(rules, state, e, d, buffers, count, lists.rows[e * LENGTH :])
            clip_and_pad(lists.features[e * LENGTH * FEATURES :], count)


@kernel
def select(
    rules: Rules, state: State, e: int, d: int, scratch: Scratch, buffers: CandidateScratch
) -> int:
    """Fill `buffers.entries`, and count them."""
    short_loops()
    episode = state.episodes[e]
    outlook = buffers.outlook[0]
    entries = buffers.entries
    slot = state.designs.slots[d, episode.cursor]
    footprints = state.designs.footprints[d, episode.cursor]
    slots = state.moves.shape[1]
    find_legal(rules, state, e, d, scratch)
    spring = outlook.pull * rules.inverse_scale
    hpwl_weight = HPWL_WEIGHT if rules.scores else 1.0

    count = 0
    for o in range(len(rules.orientations)):
        code = rules.orientations[o]
        blocked = scratch.blocked[o]
        last_x, last_y = signed(footprints[code & 1].last_x), signed(footprints[code & 1].last_y)
        if not (slot.allowed >> code) & 1 or min(last_x, last_y) < 0:
            continue
        width, height = oriented_size(slot, code)
        hint_terms(rules, state, e, code, scratch)
        _lines(rules, scratch.terms[0], last_x, width, outlook.x, episode.right, buffers, 0)
        _lines(rules, scratch.terms[1], last_y, height, outlook.y, episode.top, buffers, 1)
        for word in range(rules.words):
            columns, rows = _bits(buffers.lines[0], word), U(0)
            for cell_y in range(last_y + 1):
                rows = rows >> U(1) if cell_y & 63 else _bits(buffers.lines[1], cell_y >> 6)
                lined = (rows & U(1) != 0) | (cell_y == 0) | (cell_y == last_y)
                found = _resting(rules, blocked, word, cell_y, columns, lined)
                while found:
                    cell_x = 64 * word + low_zeros(found)
                    found &= found - U(1)
                    x, y = rules.x.edges[U(cell_x)], rules.y.edges[U(cell_y)]
                    violations = 0
                    if episode.dead_end:
                        violations = count_violations(rules, state, e, d, code, x, y, False)
                    hint = np.float64(scratch.terms[0, U(cell_x)] + scratch.terms[1, U(cell_y)])
                    _, reward = outcome(
                        rules, episode, slots, slot.area, x + width, y + height, hint, violations
                    )
                    away = abs(x + width / 2 - outlook.x) + abs(y + height / 2 - outlook.y)
                    merit = reward - hpwl_weight * spring * away
                    if count == LENGTH and merit <= entries[LENGTH - 1].merit:
                        continue
                    count = min(count + 1, LENGTH)
                    at = count - 1
                    while at > 0 and entries[U(at - 1)].merit < merit:
                        entries[U(at)] = entries[U(at - 1)]
                        at -= 1
                    entry = entries[U(at)]
                    entry.merit = merit
                    entry.reward = reward
                    entry.hint = hint
                    entry.pull = spring * away
                    entry.o = o
                    entry.x = cell_x
                    entry.y = cell_y
    return count


@kernel
def _lines(
    rules: Rules,
    terms: Array,
    last: int,
    size: float,
    anchor: float,
    extent: float,
    buffers: CandidateScratch,
    axis: int,
) -> None:
    """Both ends of the hint's minimum, and the pull's centre, or with no pull the die's.

    The score wants a packing at the origin. So there it is the origin with no pull, and three more:
    flush with the placed macros' end, and the end and the middle of the frame that all will fill.
    """
    short_loops()
    least = terms[0]
    for i in range(last + 1):
        least = min(least, terms[U(i)])
    low = 0
    high = last
    level = least * np.float32(1 + 1e-6)
    while terms[U(low)] > level:
        low += 1
    while terms[U(high)] > level:
        high -= 1
    centred = (anchor - size / 2) / rules.cell + 0.5
    flush = (extent - size + rules.tolerance) / rules.cell
    lines = buffers.lines[axis]
    lines[0], lines[1] = low, high
    lines[2] = int(min(max(centred, 0), last)) if buffers.outlook[0].pull or not rules.scores else 0
    spare = (FRAME * buffers.outlook[0].side - size) / rules.cell
    for i, cell in enumerate((flush, spare + 0.5, spare / 2 + 0.5)):
        lines[3 + i] = int(min(max(cell, 0), last)) if rules.scores else 0


@kernel
def _bits(lines: Array, word: int) -> np.uint64:
    bits = U(0)
    for i in range(LINES):
        if lines[i] >> 6 == word:
            bits |= U(1) << U(lines[i] & 63)
    return bits


@kernel
def _resting(
    rules: Rules, blocked: Array, word: int, y: int, columns: np.uint64, lined: bool
) -> np.uint64:
    """The candidates among one word of a row."""
    at = word * rules.stride + y
    here = blocked[U(at)]
    free = ~here if lined else ~here & (blocked[U(at - 1)] | blocked[U(at + 1)])
    if not free:
        return U(0)
    before = blocked[U(at - rules.stride)] if word else FULL
    after = blocked[U(at + rules.stride)] if word + 1 < rules.words else FULL
    across = (here << U(1)) | (before >> U(63)) | (here >> U(1)) | (after << U(63)) | columns
    return U(free & across)
