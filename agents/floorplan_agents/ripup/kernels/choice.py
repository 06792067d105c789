"""Choosing an ordered group of macros to rip up, by the network or at random.

Both draw its members from the same places: around the first, which is the *seed*, around a *target*
on the seed's way to where its wires are shortest, and among its *twins*, which have about its size.
"""

import math

from floorplan_agents.ripup.kernels.rebuild import centre_of, longer_side, saving_at, scan, study
from floorplan_agents.ripup.kernels.records import (
    AT_HOME,
    AT_TARGET,
    DISPLACING,
    FIRST_MACRO,
    FREELY,
    HIDDEN,
    IN_CORNERS,
    MOST_MEMBERS,
    NO_MACRO,
    OPTIONS,
    ROOM,
    SEEDS,
    TWINS,
    Tables,
    Trace,
    Weights,
    below,
    idleness,
    uniform,
)
from floorplan_env.kernels.exact.moves import clamp
from floorplan_env.kernels.exact.records import Canvas, ExactScratch, Rect
from floorplan_env.kernels.exact.space import U, box_of, depth, widened
from floorplan_env.kernels.exact.wiring import half_perimeter
from floorplan_env.kernels.jit import kernel, subroutine
from floorplan_env.kernels.records import Array, Record
from floorplan_env.kernels.simd import LANES, load, maximum, short_loops, store, total

# A seed's twin is drawn from so many ranks on either side, in the order of area, and such a part
# of all macros beyond those. A difference in shape counts so many times as much as a distance.
TWIN_RANKS = 6
TWIN_PARTS = 16
TWIN_DRAWS = 8
SHAPE_WEIGHT = 10.0
SEED_ROW = OPTIONS  # of `Tables.hidden`: what the seed adds to every option
GROUP_ROW = OPTIONS + 1  # and what the group so far adds to that


@kernel
def _point(x: float, y: float) -> Rect:
    return Rect(x, x, y, y)


@kernel
def _distance(a: Rect, b: Rect) -> float:
    """Between the outlines, along both axes."""
    across = max(a.left - b.right, b.left - a.right, 0.0)
    return across + max(a.bottom - b.top, b.bottom - a.top, 0.0)


@kernel
def _home(chain: Record, move: Record) -> Rect:
    """A point on the macro, so that a large one does not always have the same neighbours."""
    x = move.left + uniform(chain) * (move.right - move.left)
    return _point(x, move.bottom + uniform(chain) * (move.top - move.bottom))


@kernel
def _draw_target(canvas: Canvas, tables: Tables, s: int) -> Rect:
    chain = tables.chain[0]
    group = tables.group[0]
    note = tables.notes[s]
    x, y = centre_of(canvas.moves[s])
    share = 0.4 + 0.8 * uniform(chain)
    spread = note.side + chain.side
    x += share * (note.wish_x - x) + spread * (uniform(chain) - uniform(chain))
    y += share * (note.wish_y - y) + spread * (uniform(chain) - uniform(chain))
    group.target_x = clamp(x, 0.0, canvas.design.width)
    group.target_y = clamp(y, 0.0, canvas.design.height)
    return _point(group.target_x, group.target_y)


@subroutine
def _twin(canvas: Canvas, tables: Tables, s: int, point: Rect) -> int:
    """Of a few macros of about the same area, one of like shape near a point. It may be `s`."""
    short_loops()
    seed = canvas.moves[U(s)]
    reach = TWIN_RANKS + len(tables.movable) // TWIN_PARTS
    twin = s
    least = math.inf
    for _ in range(TWIN_DRAWS):
        rank = tables.notes[U(s)].by_size + below(tables.chain[0], 2 * reach + 1) - reach
        other = tables.movable[rank] if 0 <= rank < len(tables.movable) else s
        longer, shorter = _excess(canvas.moves[U(other)], seed)
        misfit = _distance(canvas.moves[U(other)], point)
        misfit += SHAPE_WEIGHT * (abs(longer) + abs(shorter))
        if other != s and misfit < least:
            least = misfit
            twin = other
    return twin


@kernel
def _excess(a: Rect, b: Rect) -> tuple[float, float]:
    """By how much one box's longer and shorter sides exceed another's."""
    longer = longer_side(a) - longer_side(b)
    return longer, half_perimeter(a) - half_perimeter(b) - longer


@kernel
def _is_among(s: int, slots: Array, count: int) -> bool:
    is_among = False
    for i in range(count):
        is_among |= slots[i] == s
    return is_among


@subroutine
def _add_nearest(
    canvas: Canvas, tables: Tables, s: int, point: Rect, slots: Array, first: int, stop: int
) -> int:
    """Fill `slots` from `first` with other macros near a point, and say where that ended."""
    short_loops()
    distances = tables.values
    reach = longer_side(canvas.moves[s]) + tables.chain[0].side + 2 * canvas.design.margin
    end = first
    for i in range(scan(tables.edges, widened(point, reach), tables.nearby) * (stop > first)):
        other = tables.nearby[U(i)]
        distance = _distance(canvas.moves[U(other)], point)
        if end == stop and distance >= distances[U(end - 1)]:
            continue
        if other == s or not tables.notes[U(other)].is_movable or _is_among(other, slots, first):
            continue
        end = min(end + 1, stop)
        at = end - 1
        while at > first and distances[U(at - 1)] > distance:
            distances[U(at)] = distances[U(at - 1)]
            slots[U(at)] = slots[U(at - 1)]
            at -= 1
        distances[U(at)] = distance
        slots[U(at)] = other
    return end


@subroutine
def choose_at_random(canvas: Canvas, scratch: ExactScratch, tables: Tables) -> None:
    """A macro and its neighbours in any order, or else it first and some from its target next."""
    short_loops()
    chain = tables.chain[0]
    group = tables.group[0]
    members = tables.members
    s = members[0] = tables.movable[below(chain, len(tables.movable))]
    size = chain.fewest + below(chain, chain.most - chain.fewest + 1)
    count = 1
    kind = uniform(chain)
    is_far = kind < chain.far_share + chain.twin_share
    group.has_room = kind < chain.far_share
    if group.has_room:
        study(canvas, scratch, tables, s)
        target = _draw_target(canvas, tables, s)
        count = _add_nearest(canvas, tables, s, target, members, 1, 1 + below(chain, size + 1))
        count = min(count, size)
    elif is_far:
        members[1] = _twin(canvas, tables, s, _home(chain, canvas.moves[s]))
        count += members[1] != s
    if count < size:
        count = _add_nearest(canvas, tables, s, _home(chain, canvas.moves[s]), members, count, size)
    group.count = count
    for i in range(0 if is_far else count - 1, 0, -1):
        j = below(chain, i + 1)
        members[i], members[j] = members[j], members[i]
    style = uniform(chain)
    group.style = IN_CORNERS if style < chain.corner_share else FREELY
    if 1 - style < chain.displace_share and (count > 1 or group.has_room):
        group.style = DISPLACING


@kernel
def _squashed(value: float) -> float:
    """From -1 to 1."""
    return value / (1 + abs(value))


@kernel
def _layer(inputs: Array, weights: Array, bias: Array, out: Array) -> None:
    for h in range(0, HIDDEN, LANES):
        sums = load(bias, h)
        for i in range(len(inputs)):
            sums = sums + load(weights[i], h) * inputs[i]
        store(out, h, sums)


@kernel
def _output(hidden: Array, weights: Array) -> float:
    sums = maximum(load(hidden, 0), 0.0) * load(weights, 0)
    for h in range(LANES, HIDDEN, LANES):
        sums = sums + maximum(load(hidden, h), 0.0) * load(weights, h)
    return total(sums)


@kernel
def _sample(chain: Record, logits: Array, count: int) -> int:
    """Draw from their softmax. It overwrites them."""
    most = -math.inf
    for i in range(count):
        most = max(most, logits[i])
    whole = 0.0
    for i in range(count):
        if logits[i] > -math.inf:
            whole += math.exp(logits[i] - most)
        logits[i] = whole
    drawn = uniform(chain) * whole
    picked = 0
    for i in range(count - 1):
        picked += logits[i] <= drawn
    return picked


@kernel
def _describe_seed(chain: Record, slot: Record, note: Record, move: Record, out: Array) -> None:
    x, y = centre_of(move)
    way = abs(note.wish_x - x) + abs(note.wish_y - y)
    saving = note.cost - note.least
    out[0] = _squashed(saving / chain.unit)
    out[1] = _squashed(saving / (note.weight * note.side))
    out[2] = _squashed(way / (2 * note.side))
    out[3] = note.log_side
    out[4] = note.log_weight
    out[5] = note.log_aspect
    out[6] = _squashed(note.tries / 4)
    out[7] = _squashed(note.joins / 8)
    out[8] = note.success
    out[9] = note.room
    out[10] = slot.most_aspect > slot.least_aspect
    out[11] = _squashed(8 * chain.temperature / chain.unit)
    out[12] = _squashed(idleness(chain, note) / 3)


@kernel
def _describe_option(canvas: Canvas, tables: Tables, s: int, other: int, out: Array) -> None:
    """A macro that might join the seed `s`."""
    chain = tables.chain[0]
    group = tables.group[0]
    seed = canvas.moves[U(s)]
    move = canvas.moves[U(other)]
    seed_note = tables.notes[U(s)]
    note = tables.notes[U(other)]
    going = saving_at(tables.terms, seed_note, box_of(move)) / chain.unit
    coming = saving_at(tables.terms, note, box_of(seed)) / chain.unit
    wider = (move.right - move.left) - (seed.right - seed.left)
    taller = (move.top - move.bottom) - (seed.top - seed.bottom)
    longer, shorter = _excess(move, seed)
    scale = 1 / seed_note.side
    out[0] = _squashed(going)
    out[1] = _squashed(coming)
    out[2] = _squashed(2 * (going + coming))
    out[3] = _squashed((note.cost - note.least) / chain.unit)
    out[4] = note.log_side - seed_note.log_side
    out[5] = note.log_weight - seed_note.log_weight
    out[6] = _squashed(4 * longer * scale)
    out[7] = _squashed(4 * shorter * scale)
    out[8] = _squashed(8 * (abs(wider) + abs(taller)) * scale)
    out[9] = _squashed(4 * _distance(seed, move) * scale)
    out[10] = _squashed(2 * _facing(seed, move) * scale)
    out[11] = _squashed(_distance(move, _point(group.target_x, group.target_y)) * scale)
    out[12] = _squashed(note.tries / 4)
    out[13] = _squashed(note.joins / 8)
    out[14] = note.room
    out[15] = canvas.slots[U(other)].most_aspect > canvas.slots[U(other)].least_aspect
    out[16] = _squashed(idleness(chain, note) / 3)


@kernel
def _facing(a: Rect, b: Rect) -> float:
    """The length over which two boxes face each other. It is negative if they lie diagonally."""
    across = min(a.right, b.right) - max(a.left, b.left)
    return max(across, min(a.top, b.top) - max(a.bottom, b.bottom))


@kernel
def _pick_seed(canvas: Canvas, tables: Tables, weights: Weights, trace: Trace, row: int) -> int:
    chain = tables.chain[0]
    hidden = tables.hidden[SEED_ROW]
    for i in range(SEEDS):
        s = tables.options[i] = tables.movable[below(chain, len(tables.movable))]
        inputs = trace.seeds[row, i]
        _describe_seed(chain, canvas.slots[U(s)], tables.notes[U(s)], canvas.moves[U(s)], inputs)
        _layer(inputs, weights.seed, weights.seed_bias, hidden)
        tables.values[i] = _output(hidden, weights.seed_out)
    picked = trace.steps[row].seed = _sample(chain, tables.values, SEEDS)
    _layer(trace.seeds[row, picked], weights.option_seed, weights.option_kind[FIRST_MACRO], hidden)
    return int(tables.options[picked])


@kernel
def _list_options(
    canvas: Canvas, tables: Tables, weights: Weights, s: int, described: Array
) -> None:
    """The macros that may join the seed, and the part of each hidden layer that will not change."""
    options = tables.options
    for i in range(OPTIONS):
        options[i] = NO_MACRO
    target = _draw_target(canvas, tables, s)
    end = _add_nearest(canvas, tables, s, target, options, FIRST_MACRO, FIRST_MACRO + AT_TARGET)
    home = _home(tables.chain[0], canvas.moves[s])
    end = _add_nearest(canvas, tables, s, home, options, end, end + AT_HOME)
    for _ in range(TWINS):
        twin = _twin(canvas, tables, s, target)
        if twin != s and not _is_among(twin, options, end):
            options[end] = twin
            end += 1
    for i in range(OPTIONS):
        if options[i] != NO_MACRO:
            _describe_option(canvas, tables, s, options[i], described[i])
            _layer(described[i], weights.option, tables.hidden[SEED_ROW], tables.hidden[i])
        elif i < FIRST_MACRO:
            for h in range(0, HIDDEN, LANES):
                kind = load(weights.option_kind[i], h)
                store(tables.hidden[i], h, kind + load(tables.hidden[SEED_ROW], h))


@subroutine
def choose_by_network(
    canvas: Canvas, scratch: ExactScratch, tables: Tables, weights: Weights, trace: Trace, row: int
) -> None:
    """Pick a seed, and then one option after another until one ends the group."""
    chain = tables.chain[0]
    group = tables.group[0]
    members = tables.members
    options = tables.options
    step = trace.steps[row]
    s = members[0] = _pick_seed(canvas, tables, weights, trace, row)
    described = trace.options[row]
    _list_options(canvas, tables, weights, s, described)
    group.count = 1
    group.has_room = False

    seed = canvas.moves[s]
    note = tables.notes[s]
    target = _point(group.target_x, group.target_y)
    at_target = _squashed(saving_at(tables.terms, note, target) / chain.unit)
    to_target = _squashed(_distance(seed, target) / note.side)
    area = 0.0  # of the other members, over the seed's
    first = ROOM  # the option that was the second member
    step.picks = 0
    while True:
        inputs = trace.groups[row, step.picks]
        inputs[0] = (group.count - 1) / 3
        inputs[1] = group.count == 1
        inputs[2] = group.has_room
        inputs[3] = _squashed(area)
        inputs[4] = at_target
        inputs[5] = to_target
        inputs[6] = described[first, 2]
        inputs[7] = described[first, 9]
        shared = tables.hidden[GROUP_ROW]
        _layer(inputs, weights.option_group, weights.option_kind[FIRST_MACRO], shared)

        is_last = step.picks == MOST_MEMBERS - 1
        latest = canvas.moves[members[group.count - 1]]
        latest_note = tables.notes[members[group.count - 1]]
        for i in range(OPTIONS):
            is_allowed = options[i] != NO_MACRO or (i == ROOM and not group.has_room)
            is_allowed = i < ROOM or (is_allowed and not is_last)
            trace.allowed[row, step.picks, i] = is_allowed
            tables.values[i] = -math.inf
            if not is_allowed:
                continue
            pair = trace.pairs[row, step.picks, i]
            if i >= FIRST_MACRO:
                move = canvas.moves[U(options[i])]
                scale = 1 / latest_note.side
                gap = _squashed(-4 * depth(latest, move) * scale)
                pair[0] = gap
                pair[1] = _squashed(2 * _facing(latest, move) * scale)
                pair[2] = (
                    min(gap, trace.pairs[row, step.picks - 1, i, 2]) if group.count > 2 else gap
                )
                pair[3] = tables.notes[U(options[i])].log_side - latest_note.log_side
            tables.values[i] = _logit(tables.hidden[i], shared, pair, weights)
        picked = trace.picked[row, step.picks] = _sample(chain, tables.values, OPTIONS)
        step.picks += 1
        if picked < ROOM:
            group.style = picked
            group.has_room |= picked == DISPLACING and group.count == 1
            return
        if picked == ROOM:
            group.has_room = True
            continue
        members[group.count] = options[picked]
        area += (tables.notes[options[picked]].side / note.side) ** 2
        first = picked if group.count == 1 else first
        options[picked] = NO_MACRO
        group.count += 1


@kernel
def _logit(own: Array, shared: Array, pair: Array, weights: Weights) -> float:
    logit = load(own, 0) * 0.0
    for h in range(0, HIDDEN, LANES):
        sums = load(own, h) + load(shared, h)
        for i in range(len(pair)):
            sums = sums + load(weights.option_pair[i], h) * pair[i]
        logit = logit + maximum(sums, 0.0) * load(weights.option_out, h)
    return total(logit)
