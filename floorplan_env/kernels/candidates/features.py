"""The numbers that describe each candidate, which `columns.COLUMNS` explains."""

import math
from typing import NamedTuple

import numpy as np

from floorplan_env.kernels.candidates.columns import (
    FEATURE_LIMIT,
    FEATURES,
    LENGTH,
    CandidateScratch,
)
from floorplan_env.kernels.candidates.outlook import spare_cells
from floorplan_env.kernels.candidates.surroundings import FARTHEST, beside, beyond
from floorplan_env.kernels.jit import kernel, signed
from floorplan_env.kernels.planes import U
from floorplan_env.kernels.records import Array, Record, Rules, State
from floorplan_env.kernels.simd import LANES, load, maximum, minimum, short_loops, splat, store
from floorplan_env.kernels.transition import hpwl_scale
from floorplan_env.kernels.wires import oriented_size

MOST_SPARE = 2.0  # the range of `spare_room`


class Scales(NamedTuple):
    """What is the same for all candidates of one list."""

    length: int  # of the list
    macros: int  # movable ones
    share_placed: float
    area: float  # of the current macro
    per_unit: float
    per_side: float
    per_x: float
    per_y: float
    per_weight: float  # times this, a net weight over the scale is in net weights for each macro
    inverse_scale: float
    best_reward: float
    per_spread: float  # of the rewards
    least_hint: float
    least_pull: float


@kernel
def scales_of(
    entries: Array,
    outlook: Record,
    die: tuple[float, float],
    inverse_scale: float,
    macros: int,
    placed: int,
    area: float,
) -> Scales:
    short_loops()
    best = -math.inf
    worst = math.inf
    least_hint = math.inf
    least_pull = math.inf
    for k in range(len(entries)):
        entry = entries[U(k)]
        best = max(best, entry.reward)
        worst = min(worst, entry.reward)
        least_hint = min(least_hint, entry.hint)
        least_pull = min(least_pull, entry.pull)
    return Scales(
        length=len(entries),
        macros=macros,
        share_placed=placed / macros,
        area=area,
        per_unit=1 / outlook.unit,
        per_side=1 / outlook.side,
        per_x=1 / die[0],
        per_y=1 / die[1],
        per_weight=hpwl_scale(die[0], die[1], macros),
        inverse_scale=inverse_scale,
        best_reward=best,
        per_spread=1 / (best - worst + 1e-7),
        least_hint=least_hint,
        least_pull=least_pull,
    )


@kernel
def describe_position(
    row: Record,
    scales: Scales,
    outlook: Record,
    episode: Record,
    entry: Record,
    outline: tuple[float, float, float, float],
) -> None:
    """Write the columns that do not depend on the surroundings of the macro's `outline`."""
    x, y, width, height = outline
    per_unit = scales.per_unit
    per_side = scales.per_side
    row.centre_x = (x + width / 2) * scales.per_x
    row.centre_y = (y + height / 2) * scales.per_y
    row.width = width * per_unit
    row.height = height * per_unit

    regret = scales.best_reward - entry.reward
    row.regret_share = regret * scales.per_spread
    row.regret = regret * scales.macros * 10
    row.root_regret = math.sqrt(regret * scales.macros * 4)
    row.added_hpwl = (entry.hint - scales.least_hint) * scales.per_weight * per_unit / 2
    row.pull_cost = (entry.pull - scales.least_pull) * scales.per_weight * per_unit
    pulled = per_unit * (outlook.pull > 0)
    row.from_pull_x = (x + width / 2 - outlook.x) * pulled / 2
    row.from_pull_y = (y + height / 2 - outlook.y) * pulled / 2

    right = max(episode.right, x + width)
    top = max(episode.top, y + height)
    row.past_right = (x + width - episode.right) * per_unit
    row.past_top = (y + height - episode.top) * per_unit
    row.growth_x = (right - episode.right) * per_unit
    row.growth_y = (top - episode.top) * per_unit
    row.box_width = right * per_side
    row.box_height = top * per_side
    row.box_area = right * top * per_side * per_side
    row.box_empty = (right * top - episode.placed_area - scales.area) * per_side * per_unit
    row.box_growth = (right * top - episode.right * episode.top) * per_side * per_unit

    row.share_placed = scales.share_placed
    row.area_placed = episode.placed_area * per_side * per_side
    row.weight_waiting = outlook.waiting / outlook.weight if outlook.weight else 0.0
    row.weight = outlook.weight * scales.inverse_scale * scales.per_weight / 2
    row.largest_to_come = outlook.largest * per_unit
    row.narrowest_to_come = outlook.narrowest * per_unit
    row.unit_x = outlook.unit * scales.per_x
    row.unit_y = outlook.unit * scales.per_y
    row.list_length = scales.length / LENGTH
    row.listed = 1.0


@kernel
def clip_and_pad(features: Array, count: int) -> None:
    """Finish a flat list of `count` candidates."""
    short_loops()
    limit = np.float32(FEATURE_LIMIT)
    for at in range(0, count * FEATURES, LANES):
        store(features, at, minimum(maximum(load(features, at), -limit), limit))
    for at in range(count * FEATURES, LENGTH * FEATURES, LANES):
        store(features, at, splat(0.0))


@kernel
def describe(
    rules: Rules, state: State, e: int, d: int, buffers: CandidateScratch, count: int, rows: Array
) -> None:
    """Write a row for each candidate on the grid."""
    short_loops()
    episode = state.episodes[e]
    outlook = buffers.outlook[0]
    slot = state.designs.slots[d, episode.cursor]
    scales = scales_of(
        buffers.entries[:count],
        outlook,
        (rules.x.length, rules.y.length),
        rules.inverse_scale,
        state.moves.shape[1] - rules.fixed,
        signed(episode.cursor) - rules.fixed,
        slot.area,
    )
    cell = rules.cell * scales.per_unit
    reach = max(1, min(FARTHEST, int(1 / cell + 0.5)))
    narrow = min(reach, math.ceil(min(outlook.narrowest / rules.cell - 1e-6, FARTHEST)))

    for k in range(count):
        entry = buffers.entries[U(k)]
        row = rows[U(k)]
        code = rules.orientations[U(entry.o)]
        width, height = oriented_size(slot, code)
        outline = rules.x.edges[U(entry.x)], rules.y.edges[U(entry.y)], width, height
        describe_position(row, scales, outlook, episode, entry, outline)

        footprint = state.designs.footprints[d, episode.cursor, code & 1]
        cells = entry.x, entry.y, signed(footprint.columns), signed(footprint.rows)
        row.wasted = 4 * _surround(row, buffers.walled, cells, reach, narrow) * cell * cell
        row.spare_room = MOST_SPARE
        if outlook.largest_slot >= 0:
            spare = spare_cells(buffers.rooms, *cells)
            row.spare_room = min(MOST_SPARE, spare * cell / 2) if spare > 0 else -MOST_SPARE


@kernel
def _surround(
    row: Record, walled: Array, cells: tuple[int, int, int, int], reach: int, narrow: int
) -> int:
    """Write each side's contact and clearance, and count the cells that all four waste."""
    x, y, columns, rows = cells
    left = beside(walled, x, y, rows, True, reach, narrow)
    right = beside(walled, x + columns, y, rows, False, reach, narrow)
    below = beyond(walled, x, columns, y - 1, -1, reach, narrow)
    above = beyond(walled, x, columns, y + rows, 1, reach, narrow)
    per_row = 1 / rows
    per_column = 1 / columns
    per_reach = 1 / reach
    row.contact_left = left.touching * per_row
    row.contact_right = right.touching * per_row
    row.contact_below = below.touching * per_column
    row.contact_above = above.touching * per_column
    row.clear_left = left.clear * per_row * per_reach
    row.clear_right = right.clear * per_row * per_reach
    row.clear_below = below.clear * per_column * per_reach
    row.clear_above = above.clear * per_column * per_reach
    return left.wasted + right.wasted + below.wasted + above.wasted
