"""Writing an environment's observation."""

import numpy as np

from floorplan_env.kernels.jit import kernel
from floorplan_env.kernels.layout import PROGRESS, Array, Output, Record, Rules, Scratch, State
from floorplan_env.kernels.planes import FULL, find_legal, is_set, oriented_size, unpack
from floorplan_env.kernels.transition import count_violations, outcome
from floorplan_env.kernels.wires import hint_terms, write_hint


@kernel
def observe(
    rules: Rules, state: State, e: int, d: int, scratch: Scratch, out: Output
) -> None:
    """Write each observation that `out` has room for."""
    designs, episode = state.designs, state.episodes[e]
    cells = rules.x.cells * rules.y.cells
    actions = len(rules.orientations) * cells
    if out.occupancy.size:
        unpack(rules, state.taken[e], np.uint64(0), out.occupancy, e * cells)
    _copy(state.rows[e], out.macros, e)
    _copy(designs.netlist[d], out.netlist, e)
    _copy(designs.terminal_pull[d], out.terminal_pull, e)
    _copy(designs.pin_offsets[d], out.pin_offsets, e)
    if out.progress.size:
        _write_progress(rules, episode, state.actions.shape[1], out.progress[e * PROGRESS :])

    if episode.done:
        # Any action is ignored now, and a mask must never be empty.
        episode.dead_end = False
        _fill(out.action_mask, e, actions, 1)
        _fill(out.hint, e, actions, 0)
        _fill(out.action_reward, e, actions, 0)
        return

    macro = designs.macros[d, designs.order[d, episode.cursor]]
    episode.dead_end = find_legal(rules, macro, state.taken[e], scratch)
    for o in range(len(rules.orientations)):
        at = e * actions + o * cells
        if out.action_mask.size:
            unpack(rules, scratch.blocked[o], FULL, out.action_mask, at)
        if out.hint.size or out.action_reward.size:
            hint_terms(rules, state, e, d, macro, rules.orientations[o], scratch)
        if out.hint.size:
            write_hint(rules, scratch, out.hint, at)
        if out.action_reward.size:
            _write_rewards(rules, state, e, macro, o, scratch, out.action_reward[at:])


@kernel
def _copy(source: Array, out: Array, e: int) -> None:
    if out.size:
        target = out[e * len(source) :]
        for i in range(len(source)):
            target[i] = source[i]


@kernel
def _fill(out: Array, e: int, size: int, value: int) -> None:
    if out.size:
        target = out[e * size :]
        for i in range(size):
            target[i] = value


@kernel
def _write_progress(rules: Rules, episode: Record, count: int, out: Array) -> None:
    out[0] = (episode.cursor - rules.fixed) / (count - rules.fixed)
    out[1] = episode.right / rules.x.length
    out[2] = episode.top / rules.y.length
    out[3] = episode.placed_area / (rules.x.length * rules.y.length)
    out[4] = episode.hpwl * rules.inverse_scale
    out[5] = episode.violations
    out[6] = episode.gain


@kernel
def _write_rewards(
    rules: Rules, state: State, e: int, macro: Record, o: int, scratch: Scratch, out: Array
) -> None:
    episode, count = state.episodes[e], state.actions.shape[1]
    width, height = oriented_size(macro, rules.orientations[o])
    for cell_y in range(rules.y.cells):
        for cell_x in range(rules.x.cells):
            gain = 0.0
            if not is_set(rules, scratch.blocked[o], cell_x, cell_y):
                x, y = rules.x.edges[cell_x], rules.y.edges[cell_y]
                violations = 0
                if episode.dead_end:
                    violations = count_violations(rules, state, e, x, y, width, height, False)
                hint = scratch.sums[0, cell_x] + scratch.sums[1, cell_y]
                _, gain = outcome(
                    rules, episode, count, macro.area, x + width, y + height, hint, violations
                )
            out[cell_y * rules.x.cells + cell_x] = gain
