"""Writing an environment's observation."""

import numpy as np

from floorplan_env.kernels.jit import kernel, signed, subroutine
from floorplan_env.kernels.planes import FULL, find_legal, is_set, unpack
from floorplan_env.kernels.prepare import design_row
from floorplan_env.kernels.records import (
    GAIN,
    PLACED_AREA,
    PROGRESS,
    RIGHT,
    SCALED_HPWL,
    SHARE_PLACED,
    TOP,
    VIOLATIONS,
    Array,
    Output,
    Record,
    Rules,
    Scratch,
    State,
)
from floorplan_env.kernels.simd import LANES, load, short_loops, store
from floorplan_env.kernels.transition import count_violations, outcome, wire_gain
from floorplan_env.kernels.wires import hint_terms, oriented_size, write_hint


@kernel
def observe(
    rules: Rules, state: State, scratch: Scratch, out: Output, start: int, stop: int
) -> None:
    """Write each observation that `out` has room for, for a block of environments.

    Writing key after key gives the processor long runs of stores, which it can fetch ahead of.
    """
    short_loops()
    designs = state.designs
    episodes = state.episodes
    count = state.moves.shape[1]
    cells = rules.x.cells * rules.y.cells
    actions = len(rules.orientations) * cells

    for e in range(start, stop):
        d = design_row(rules, e)
        _copy(state.rows[e], out.macros, e)
        _copy(designs.netlist[d], out.netlist, e)
        _copy(designs.terminal_pull[d], out.terminal_pull, e)
        _copy(designs.pin_offsets[d], out.pin_offsets, e)
        if out.progress.size:
            share = (signed(episodes[e].cursor) - rules.fixed) / (count - rules.fixed)
            die = rules.x.length, rules.y.length
            progress = out.progress[e * PROGRESS :]
            write_progress(episodes[e], share, die, rules.inverse_scale, progress)

    if out.occupancy.size:
        for e in range(start, stop):
            unpack(rules, state.taken[e], np.uint64(0), out.occupancy, e * cells)

    for e in range(start, stop):
        episode = episodes[e]
        d = design_row(rules, e)
        if episode.done:
            # Any action is ignored now, and a mask must never be empty.
            episode.dead_end = False
            _fill(out.action_mask, e, actions, 1)
            _fill(out.action_reward, e, actions, 0)
            continue
        episode.dead_end = find_legal(rules, state, e, d, scratch)
        for o in range(len(rules.orientations)):
            at = e * actions + o * cells
            if out.action_mask.size:
                unpack(rules, scratch.blocked[o], FULL, out.action_mask, at)
            if out.action_reward.size:
                hint_terms(rules, state, e, rules.orientations[o], scratch)
                _write_rewards(rules, state, e, d, o, scratch, out.action_reward[at:])

    if out.hint.size:
        for e in range(start, stop):
            if episodes[e].done:
                _fill(out.hint, e, actions, 0)
                continue
            for o in range(len(rules.orientations)):
                hint_terms(rules, state, e, rules.orientations[o], scratch)
                write_hint(rules, scratch, out.hint, e * actions + o * cells)


@kernel
def _copy(source: Array, out: Array, e: int) -> None:
    short_loops()
    if out.size:
        size = len(source)
        for i in range(0, size - LANES + 1, LANES):
            store(out, e * size + i, load(source, i))
        for i in range(size & -LANES, size):
            out[e * size + i] = source[i]


@kernel
def _fill(out: Array, e: int, size: int, value: int) -> None:
    if out.size:
        target = out[e * size :]
        for i in range(size):
            target[i] = value


@kernel
def write_progress(
    episode: Record, share: float, die: tuple[float, float], inverse_scale: float, out: Array
) -> None:
    width, height = die
    out[SHARE_PLACED] = share
    out[RIGHT] = episode.right / width
    out[TOP] = episode.top / height
    out[PLACED_AREA] = episode.placed_area / (width * height)
    out[SCALED_HPWL] = episode.hpwl * inverse_scale
    out[VIOLATIONS] = episode.violations
    out[GAIN] = episode.gain


@subroutine
def _write_rewards(
    rules: Rules, state: State, e: int, d: int, o: int, scratch: Scratch, out: Array
) -> None:
    short_loops()
    episode = state.episodes[e]
    code = rules.orientations[o]
    count = state.moves.shape[1]
    slot = state.designs.slots[d, episode.cursor]
    width, height = oriented_size(slot, code)
    blocked = scratch.blocked[o]
    across = scratch.terms[0]
    columns = rules.x.cells
    scores = rules.scores
    for cell_y in range(rules.y.cells):
        y = rules.y.edges[cell_y]
        up = scratch.terms[1, cell_y]
        row = out[cell_y * columns :]
        for cell_x in range(np.uint64(columns)):
            gain = 0.0
            if not is_set(rules, blocked, signed(cell_x), cell_y):
                x = rules.x.edges[cell_x]
                violations = 0
                if episode.dead_end:
                    violations = count_violations(rules, state, e, d, code, x, y, False)
                hint = np.float64(across[cell_x] + up)
                gain = wire_gain(hint, violations)
                if scores:
                    _, gain = outcome(
                        rules, episode, count, slot.area, x + width, y + height, hint, violations
                    )
            row[cell_x] = gain
