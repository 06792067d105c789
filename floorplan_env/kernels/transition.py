"""The rules of an episode: how it begins, and what an action does."""

import numpy as np

from floorplan_env.kernels.halos import crossed_halos
from floorplan_env.kernels.jit import kernel, signed
from floorplan_env.kernels.landing import find_corners, landing
from floorplan_env.kernels.planes import cover
from floorplan_env.kernels.records import (
    BOTTOM,
    CURRENT,
    HEIGHT,
    LEFT,
    PLACED,
    ROW,
    WIDTH,
    Array,
    Record,
    Rules,
    State,
)
from floorplan_env.kernels.simd import LANES, load, short_loops, store
from floorplan_env.kernels.wires import connect, oriented_size
from floorplan_env.model import score
from floorplan_env.model.breaches import Outline, breach_of

area_term = kernel(score.area_term)
hpwl_scale = kernel(score.hpwl_scale)
kernel(score.score_terms)
total_score = kernel(score.total_score)


@kernel
def begin(rules: Rules, state: State, e: int, d: int, macros: Array) -> None:
    short_loops()
    episode = state.episodes[e]
    slots = state.designs.slots[d]
    rows = state.rows[e]
    episode.cursor = rules.fixed
    episode.link = slots[rules.fixed].first
    episode.violations = 0
    episode.hpwl = rules.start_hpwl
    episode.right = episode.top = episode.area = episode.placed_area = 0.0
    episode.score = episode.gain = episode.reward = 0.0
    episode.done = episode.clamped = False
    episode.legal = True

    for at in range(0, len(rules.start_plane), LANES):
        store(state.taken[e], at, load(rules.start_plane, at))
    for n in range(len(rules.start_boxes)):
        state.boxes[e, n] = rules.start_boxes[n]
    for s in range(len(slots)):
        macro = macros[slots[s].macro]
        width, height = oriented_size(slots[s], macro.orientation)
        _write_row(rules, rows, s, macro.x, macro.y, width, height)
        rows[ROW * s + PLACED] = macro.fixed
        rows[ROW * s + CURRENT] = s == rules.fixed
        if macro.fixed:
            state.moves[e, s].orientation = macro.orientation
            _write_outline(state.moves[e, s], macro.x, macro.y, width, height)
        if len(rules.relations):
            _note_outline(state.outlines[e, slots[s].macro], state.moves[e, s], macro.fixed)


@kernel
def _note_outline(outline: Record, move: Record, placed: bool) -> None:
    outline.left, outline.right = move.left, move.right
    outline.bottom, outline.top = move.bottom, move.top
    outline.orientation = move.orientation
    outline.placed = placed


@kernel
def _write_row(
    rules: Rules, rows: Array, s: int, x: float, y: float, width: float, height: float
) -> None:
    per_x = 1 / rules.x.length
    per_y = 1 / rules.y.length
    rows[ROW * s + WIDTH] = width * per_x
    rows[ROW * s + HEIGHT] = height * per_y
    rows[ROW * s + LEFT] = x * per_x
    rows[ROW * s + BOTTOM] = y * per_y


@kernel
def _write_outline(move: Record, x: float, y: float, width: float, height: float) -> None:
    move.left, move.right, move.bottom, move.top = x, x + width, y, y + height


@kernel
def place(rules: Rules, state: State, e: int, d: int, action: int, spans: Array) -> None:
    """Place the macro at the episode's cursor. `spans` is working memory."""
    designs = state.designs
    episode = state.episodes[e]
    rows = state.rows[e]
    s = signed(episode.cursor)
    count = designs.slots.shape[1]
    line = np.uint32(action) // np.uint32(rules.x.cells)
    o = np.uint32(line) // np.uint32(rules.y.cells)
    wanted_x = action - signed(line) * rules.x.cells
    wanted_y = signed(line) - signed(o) * rules.y.cells

    slot = designs.slots[d, s]
    code = rules.orientations[o]
    footprint = designs.footprints[d, s, code & 1]
    cell_x = max(0, min(wanted_x, signed(footprint.last_x)))
    cell_y = max(0, min(wanted_y, signed(footprint.last_y)))
    x, y = rules.x.edges[cell_x], rules.y.edges[cell_y]
    if len(rules.bounds) and rules.bounds[slot.macro, code].lands:
        found = find_corners(rules, state, e, d, signed(code), spans)
        x, y = landing(rules, spans[:found], footprint, cell_x, cell_y)
    width, height = oriented_size(slot, code)

    # Footprints contain outlines that are on the die, so most steps need no exact test.
    crowded = cover(rules, state.taken[e], cell_x, cell_y, footprint.columns, footprint.rows)
    faulty = min(footprint.last_x, footprint.last_y) < 0 or not (slot.allowed >> code) & 1
    violations = 0
    if crowded or faulty or not episode.legal or len(rules.bounds):
        violations = count_violations(rules, state, e, d, code, x, y, faulty)
    growth = connect(slot, designs.links[d], state.boxes[e], code, x + width / 2, y + height / 2)

    hint = growth * rules.inverse_scale
    running, gain = outcome(
        rules, episode, count, slot.area, x + width, y + height, hint, violations
    )
    episode.cursor = s + 1
    episode.link = slot.stop
    episode.violations += violations
    episode.hpwl += growth
    episode.placed_area += slot.area
    episode.right = max(episode.right, x + width)
    episode.top = max(episode.top, y + height)
    episode.area = episode.right * episode.top
    episode.score = running
    episode.gain = running if rules.scores else episode.gain + gain
    episode.legal = episode.violations == 0
    episode.clamped = (cell_x != wanted_x) | (cell_y != wanted_y)
    episode.done = s + 1 == count
    episode.reward = gain
    if rules.pays_at_end:
        episode.reward = episode.gain if episode.done else 0.0

    move = state.moves[e, s]
    move.action = action
    move.orientation = code
    _write_outline(move, x, y, width, height)
    if len(rules.relations):
        _note_outline(state.outlines[e, slot.macro], move, True)
    _write_row(rules, rows, s, x, y, width, height)
    rows[ROW * s + PLACED] = 1
    rows[ROW * s + CURRENT] = 0
    if not episode.done:
        rows[ROW * (s + 1) + CURRENT] = 1


@kernel
def outcome(
    rules: Rules,
    episode: Record,
    count: int,
    area: float,
    right: float,
    top: float,
    hint: float,
    violations: int,
) -> tuple[float, float]:
    """The running score after placing the next macro, and what the objective pays for that."""
    r_area = area_term(
        (signed(episode.cursor) + 1 - rules.fixed) / (count - rules.fixed),
        episode.placed_area + area,
        max(episode.right, right) * max(episode.top, top),
        rules.x.length * rules.y.length,
    )
    scaled_hpwl = episode.hpwl * rules.inverse_scale + hint
    running = total_score(episode.violations + violations, scaled_hpwl, r_area)
    return running, running - episode.score if rules.scores else wire_gain(hint, violations)


@kernel
def wire_gain(hint: float, violations: int) -> float:
    """What every objective but the score pays for a step."""
    return 0.0 - hint - violations


@kernel
def count_violations(
    rules: Rules, state: State, e: int, d: int, code: int, x: float, y: float, faulty: bool
) -> int:
    """One for each macro that the current one would overlap or break a relation with, and one for
    any other fault.
    """
    s = state.episodes[e].cursor
    slots = state.designs.slots[d]
    width, height = oriented_size(slots[s], code)
    placed = state.moves[e, :s]
    right = x + width
    top = y + height
    walls = _crossed(rules, rules.blockages, x, right, y, top)
    if len(rules.bounds):
        bound = rules.bounds[slots[s].macro, code]
        walls += _crossed(rules, rules.keep_outs[bound.first : bound.stop], x, right, y, top)
        overlaps = crossed_halos(rules, slots, placed, bound, (x, right, y, top))
        if len(rules.relations):
            own = Outline(x, y, right, top, signed(code))
            breach = breach_of(rules.relations, state.outlines[e], signed(slots[s].macro), own)
            overlaps += breach.violations
            walls += breach.is_faulty
    else:
        overlaps = _crossed(rules, placed, x, right, y, top)
    return overlaps + int(faulty or walls > 0)


@kernel
def _crossed(
    rules: Rules, boxes: Array, left: float, right: float, bottom: float, top: float
) -> int:
    short_loops()
    crossed = 0
    for i in range(len(boxes)):
        across = min(right, boxes[i].right) - max(left, boxes[i].left)
        up = min(top, boxes[i].top) - max(bottom, boxes[i].bottom)
        crossed += int(min(across, up) > rules.tolerance)
    return crossed
