"""The numbers that describe each candidate. `docs/candidates.md` lists them.

Users' policies depend on their meaning and order, so a change needs a new observation key.
"""

import math

import numpy as np

from floorplan_env.kernels.candidates.layout import (
    FEATURE_LIMIT,
    FEATURES,
    LENGTH,
    CandidateScratch,
)
from floorplan_env.kernels.candidates.outlook import spare_cells
from floorplan_env.kernels.candidates.surroundings import FARTHEST, beside, beyond
from floorplan_env.kernels.jit import kernel, signed
from floorplan_env.kernels.layout import Array, Rules, State
from floorplan_env.kernels.planes import U
from floorplan_env.kernels.simd import LANES, load, maximum, minimum, short_loops, store
from floorplan_env.kernels.transition import hpwl_scale
from floorplan_env.kernels.wires import oriented_size


@kernel
def describe(
    rules: Rules, state: State, e: int, d: int, buffers: CandidateScratch, count: int, out: Array
) -> None:
    short_loops()
    episode = state.episodes[e]
    outlook = buffers.outlook[0]
    entries = buffers.entries
    slot = state.designs.slots[d, episode.cursor]
    macros = state.moves.shape[1] - rules.fixed
    per_unit = 1 / outlook.unit
    per_side = 1 / outlook.side
    per_x = 1 / rules.x.length
    per_y = 1 / rules.y.length
    cell = rules.cell * per_unit
    # Times this, a net weight over the scale is in net weights for each macro.
    per_weight = hpwl_scale(rules.x.length, rules.y.length, macros)
    reach = max(1, min(FARTHEST, int(1 / cell + 0.5)))
    narrow = min(reach, math.ceil(min(outlook.narrowest / rules.cell - 1e-6, FARTHEST)))
    pulled = per_unit * (outlook.pull > 0)

    best = -math.inf
    worst = math.inf
    least_hint = math.inf
    least_pull = math.inf
    for k in range(count):
        entry = entries[U(k)]
        best = max(best, entry.reward)
        worst = min(worst, entry.reward)
        least_hint = min(least_hint, entry.hint)
        least_pull = min(least_pull, entry.pull)
    per_spread = 1 / (best - worst + 1e-7)

    for k in range(count):
        entry = entries[U(k)]
        f = out[k * FEATURES :]
        code = rules.orientations[U(entry.o)]
        width, height = oriented_size(slot, code)
        x, y = rules.x.edges[U(entry.x)], rules.y.edges[U(entry.y)]
        right, top = max(episode.right, x + width), max(episode.top, y + height)
        regret = best - entry.reward
        f[0], f[1] = (x + width / 2) * per_x, (y + height / 2) * per_y
        f[2], f[3], f[4] = regret * per_spread, regret * macros * 10, math.sqrt(regret * macros * 4)
        f[5] = (entry.hint - least_hint) * per_weight * per_unit / 2
        f[6] = (entry.pull - least_pull) * per_weight * per_unit
        f[7] = (x + width / 2 - outlook.x) * pulled / 2
        f[8] = (y + height / 2 - outlook.y) * pulled / 2
        f[9], f[10] = (x + width - episode.right) * per_unit, (y + height - episode.top) * per_unit
        f[11], f[12] = (right - episode.right) * per_unit, (top - episode.top) * per_unit
        f[13], f[14], f[15] = right * per_side, top * per_side, right * top * per_side * per_side
        f[16] = (right * top - episode.placed_area - slot.area) * per_side * per_unit
        f[17] = (right * top - episode.right * episode.top) * per_side * per_unit
        f[18], f[19] = width * per_unit, height * per_unit

        footprint = state.designs.footprints[d, episode.cursor, code & 1]
        columns, rows = signed(footprint.columns), signed(footprint.rows)
        wasted = _surround(buffers.walled, entry.x, entry.y, columns, rows, reach, narrow, f)
        f[28] = 4 * wasted * cell * cell
        f[29] = 2.0
        if outlook.largest_slot >= 0:
            spare = spare_cells(buffers.rooms, entry.x, entry.y, columns, rows)
            f[29] = min(2.0, spare * cell / 2) if spare > 0 else -2.0

        f[30] = (signed(episode.cursor) - rules.fixed) / macros
        f[31] = episode.placed_area * per_side * per_side
        f[32] = outlook.waiting / outlook.weight if outlook.weight else 0.0
        f[33] = outlook.weight * rules.inverse_scale * per_weight / 2
        f[34], f[35] = outlook.largest * per_unit, outlook.narrowest * per_unit
        f[36], f[37] = outlook.unit * per_x, outlook.unit * per_y
        f[38], f[39] = count / LENGTH, 1.0

    limit = np.float32(FEATURE_LIMIT)
    for at in range(0, count * FEATURES, LANES):
        store(out, at, minimum(maximum(load(out, at), -limit), limit))


@kernel
def _surround(
    walled: Array, x: int, y: int, columns: int, rows: int, reach: int, narrow: int, f: Array
) -> int:
    """Write each side's contact and clearance, and count the cells that all four waste."""
    left = beside(walled, x, y, rows, True, reach, narrow)
    right = beside(walled, x + columns, y, rows, False, reach, narrow)
    lower = beyond(walled, x, columns, y - 1, -1, reach, narrow)
    upper = beyond(walled, x, columns, y + rows, 1, reach, narrow)
    per_row = 1 / rows
    per_column = 1 / columns
    per_reach = 1 / reach
    f[20], f[21] = left[0] * per_row, right[0] * per_row
    f[22], f[23] = lower[0] * per_column, upper[0] * per_column
    f[24], f[25] = left[1] * per_row * per_reach, right[1] * per_row * per_reach
    f[26], f[27] = lower[1] * per_column * per_reach, upper[1] * per_column * per_reach
    return left[2] + right[2] + lower[2] + upper[2]
