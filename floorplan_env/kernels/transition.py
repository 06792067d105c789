"""The rules of an episode: how it begins, and what an action does."""

from floorplan_env.kernels.jit import kernel
from floorplan_env.kernels.layout import ROW, Array, Record, Rules, State
from floorplan_env.kernels.planes import cover, footprint, oriented_size
from floorplan_env.kernels.wires import connect
from floorplan_env.model import score

area_term = kernel(score.area_term)
total_score = kernel(score.total_score)


@kernel
def begin(rules: Rules, state: State, e: int, d: int) -> None:
    designs, episode, rows = state.designs, state.episodes[e], state.rows[e]
    episode.cursor, episode.violations = rules.fixed, 0
    episode.hpwl = rules.start_hpwl
    episode.right = episode.top = episode.area = episode.placed_area = 0.0
    episode.score = episode.gain = episode.reward = 0.0
    episode.done = episode.clamped = False
    episode.legal = True

    taken = state.taken[e]
    for i in range(len(taken)):
        taken[i] = rules.start_plane[i]
    for n in range(state.boxes.shape[1]):
        box, net = state.boxes[e, n], designs.nets[d, n]
        box.left, box.right, box.bottom, box.top = net.left, net.right, net.bottom, net.top
    for slot in range(designs.order.shape[1]):
        macro = designs.macros[d, designs.order[d, slot]]
        _record(rules, state, e, slot, macro, macro.orientation, macro.x, macro.y)
        rows[ROW * slot + 4] = macro.fixed
        rows[ROW * slot + 5] = slot == rules.fixed


@kernel
def _record(
    rules: Rules, state: State, e: int, slot: int, macro: Record, code: int, x: float, y: float
) -> None:
    width, height = oriented_size(macro, code)
    outline, rows = state.outlines[e, slot], state.rows[e]
    outline.left, outline.right, outline.bottom, outline.top = x, x + width, y, y + height
    state.turns[e, slot] = code
    rows[ROW * slot], rows[ROW * slot + 2] = width / rules.x.length, x / rules.x.length
    rows[ROW * slot + 1], rows[ROW * slot + 3] = height / rules.y.length, y / rules.y.length


@kernel
def place(rules: Rules, state: State, e: int, d: int) -> None:
    """Carry out the action that is stored at the episode's cursor."""
    episode, count = state.episodes[e], state.actions.shape[1]
    slot = episode.cursor
    macro = state.designs.macros[d, state.designs.order[d, slot]]
    line, wanted_x = divmod(state.actions[e, slot], rules.x.cells)
    o, wanted_y = divmod(line, rules.y.cells)
    code = rules.orientations[o]

    width, height = oriented_size(macro, code)
    columns, last_x = footprint(rules, rules.x, width)
    rows, last_y = footprint(rules, rules.y, height)
    cell_x, cell_y = max(0, min(wanted_x, last_x)), max(0, min(wanted_y, last_y))
    x, y = rules.x.edges[cell_x], rules.y.edges[cell_y]

    # Footprints contain outlines that are on the die, so most steps need no exact test.
    crowded = cover(rules, state.taken[e], cell_x, cell_y, columns, rows)
    faulty = min(last_x, last_y) < 0 or not (macro.allowed >> code) & 1
    violations = 0
    if crowded or faulty or not episode.legal:
        violations = count_violations(rules, state, e, x, y, width, height, faulty)
    growth = connect(state, e, d, macro, code, x + width / 2, y + height / 2)

    running, gain = outcome(
        rules, episode, count, macro.area, x + width, y + height, growth * rules.inverse_scale, violations
    )
    episode.cursor += 1
    episode.violations += violations
    episode.hpwl += growth
    episode.placed_area += macro.area
    episode.right, episode.top = max(episode.right, x + width), max(episode.top, y + height)
    episode.area = episode.right * episode.top
    episode.score = running
    episode.gain = running if rules.scores else episode.gain + gain
    episode.legal = episode.violations == 0
    episode.clamped = cell_x != wanted_x or cell_y != wanted_y
    episode.done = episode.cursor == count
    episode.reward = gain
    if rules.pays_at_end:
        episode.reward = episode.gain if episode.done else 0.0

    _record(rules, state, e, slot, macro, code, x, y)
    state.rows[e, ROW * slot + 4], state.rows[e, ROW * slot + 5] = 1, 0
    if not episode.done:
        state.rows[e, ROW * slot + ROW + 5] = 1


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
        (episode.cursor + 1 - rules.fixed) / (count - rules.fixed),
        episode.placed_area + area,
        max(episode.right, right) * max(episode.top, top),
        rules.x.length * rules.y.length,
    )
    scaled_hpwl = episode.hpwl * rules.inverse_scale + hint
    running = total_score(episode.violations + violations, scaled_hpwl, r_area)
    return running, running - episode.score if rules.scores else 0.0 - hint - violations


@kernel
def count_violations(
    rules: Rules, state: State, e: int, x: float, y: float, width: float, height: float, faulty: bool
) -> int:
    """One for each macro that an outline overlaps, and one if it is faulty or on a blockage."""
    right, top = x + width, y + height
    blockages = _crossed(rules, rules.blockages, len(rules.blockages), x, right, y, top)
    macros = _crossed(rules, state.outlines[e], state.episodes[e].cursor, x, right, y, top)
    return macros + int(faulty or blockages > 0)


@kernel
def _crossed(
    rules: Rules, boxes: Array, count: int, left: float, right: float, bottom: float, top: float
) -> int:
    crossed = 0
    for i in range(count):
        across = min(right, boxes[i].right) - max(left, boxes[i].left)
        up = min(top, boxes[i].top) - max(bottom, boxes[i].bottom)
        crossed += int(min(across, up) > rules.tolerance)
    return crossed
