"""Keeping room on a tight die: a look-ahead that filters the short list.

A *plan* reserves a legal pose for every macro that waits. A candidate keeps room if the plan can
make way for it, by packing anew either the few macros that it displaces or all that wait. The
current macro's own reserved pose always does, so an episode that has a plan has no dead end.

A plan is a `Canvas` whose moves include the reserved ones, and whose episode is a `PLAN`.
"""

import math
from typing import NamedTuple

from floorplan_env.kernels.candidates.columns import LENGTH
from floorplan_env.kernels.exact import moves, short_list, space, wiring
from floorplan_env.kernels.exact.construct import observe_list
from floorplan_env.kernels.exact.observation import fill, part
from floorplan_env.kernels.exact.records import (
    SPANS,
    AllDesigns,
    Canvas,
    ExactOutput,
    ExactRules,
    ExactScratch,
    ExactState,
    Pose,
    Rect,
)
from floorplan_env.kernels.exact.short_list import SOFT_SHAPES, Family
from floorplan_env.kernels.exact.space import NOWHERE, SLACK, U, box_of, set_box
from floorplan_env.kernels.generator import below, mix
from floorplan_env.kernels.jit import kernel, signed, subroutine
from floorplan_env.kernels.records import OBSERVE, REPLAY, Array, Record, Work, record
from floorplan_env.kernels.simd import low_zeros, short_loops
from floorplan_env.kernels.wires import oriented_size
from floorplan_env.model.breaches import NO_ROW
from floorplan_env.model.score import HPWL_WEIGHT

# `free` and `stale` are as in an EPISODE. The plan agrees with the first `followed` moves.
# `offers` counts the candidates that were last found to keep room, and `before` the free
# rectangles that the die then had.
PLAN = record(i8="free followed offers before", bool="stale found")
# A candidate that keeps room, and the attempt that showed it.
OFFER = record(f8="x y width height", i8="orientation attempt")

# Attempts from 0 on pack all that wait. These two pack only the macros that are in the way,
# without or with their neighbours.
DISPLACED = -2
NEARBY = -1
NEIGHBOUR_REACH = 0.25  # of the macro's shorter side
BY_AREA, BY_SIDE, SORTINGS = range(3)  # the rows of `Plans.sorted`
SHORT_SIDE, LOWEST, LEFTMOST, LEAST_AREA, FITS = range(5)  # how a packing chooses a free rectangle
PLAIN_ATTEMPTS = SORTINGS * FITS  # later ones shuffle the macros a little
SHUFFLE_REACH = 4  # places in the queue

# Packing n macros costs about n * (n + PACKING_OVERHEAD). These budgets are in that unit.
PACKING_OVERHEAD = 20
FIRST_PLAN_BUDGET = 20_000_000
STEP_BUDGET = 400_000
MOST_ATTEMPTS = 32  # for one candidate


class Plans(NamedTuple):
    """One row for each of a thread's environments, and a last one for trials."""

    headers: Array  # PLAN
    moves: Array  # MOVE, by slot
    padded: Array
    free: Array  # what the plan leaves
    before: Array  # what the placed macros left when the offers were made
    sorted: Array  # the movable macros' slots, hardest to fit first
    offers: Array  # OFFER


class Lookahead(NamedTuple):
    """One thread's plans and working memory. It stops at `wanted` candidates that keep room."""

    scratch: ExactScratch
    plans: Plans
    boxes: Array  # as in `ExactScratch`, and as long as `Plans.free`
    queue: Array  # slots to pack
    keys: Array  # for each slot, a number to sort by
    others: Array  # ENTRY: candidates beyond the short list
    wanted: int


@kernel
def keep_room(
    rules: ExactRules, state: ExactState, ahead: Lookahead, out: ExactOutput, work: Work
) -> None:
    """After `construct.advance`: bring each plan up to date, and write the list again."""
    short_loops()
    plans = ahead.plans
    for e in range(work.start, work.stop):
        episode = state.episodes[e]
        design = rules.designs.headers[episode.design]
        row = e - work.start
        arrays = moves.arrays_of_canvas(rules.designs, design, state, e)
        canvas = Canvas(design, episode, ahead.scratch.free[row], *arrays)
        arrays = _arrays_of_plan(rules.designs, design, state, plans, row)
        plan = Canvas(design, plans.headers[row], plans.free[row], *arrays)
        arrays = _arrays_of_plan(rules.designs, design, state, plans, -1)
        trial = Canvas(design, plans.headers[-1], plans.free[-1], *arrays)

        command = work.commands[e]
        if command == REPLAY or (command != OBSERVE and not episode.placed):
            _sort(canvas, ahead, row)
            plan.episode.found &= command == REPLAY
            plan.episode.stale = True
        elif plan.episode.found and plan.episode.followed < episode.placed:
            _follow(canvas, plan, trial, ahead, row, state.sequence[e, episode.placed - 1])
        plan.episode.followed = episode.placed
        if not episode.listed or episode.dead_end or _awaits_relations(canvas):
            continue

        plan.episode.before = episode.free
        _copy(canvas.free[: episode.free], plans.before[row])
        if not plan.episode.found:
            _find_plan(canvas, plan, trial, ahead, row)
        if plan.episode.found:
            if plan.episode.stale:
                space.rebuild(plan, ahead.boxes)
            _filter(canvas, plan, trial, ahead, row, state.lists[e])
            _observe(rules, state, canvas, ahead.scratch, out, e)


@kernel
def _awaits_relations(canvas: Canvas) -> bool:
    """Whether a macro that a relation binds still waits. A plan knows nothing of relations."""
    short_loops()
    for s in range(len(canvas.moves) if len(canvas.relations) else 0):
        if canvas.relations[s].next != NO_ROW and not canvas.moves[s].placed:
            return True
    return False


@kernel
def _arrays_of_plan(
    designs: AllDesigns, design: Record, state: ExactState, plans: Plans, row: int
) -> tuple[Array, ...]:
    slots, links, members, nets, zones, boxes, relations, _, _, rows, net_boxes = (
        moves.arrays_of_canvas(designs, design, state, 0)
    )
    planned = plans.moves[row, : design.macros]
    padded = plans.padded[row, : design.macros]
    return slots, links, members, nets, zones, boxes, relations, planned, padded, rows, net_boxes


@kernel
def _copy(source: Array, target: Array) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@subroutine
def _copy_plan(source: Canvas, target: Canvas) -> None:
    _copy(source.moves, target.moves)
    _copy(source.padded, target.padded)
    _copy(source.free[: source.episode.free], target.free)
    target.episode.free = source.episode.free
    target.episode.stale = source.episode.stale


@subroutine
def _sort(canvas: Canvas, ahead: Lookahead, row: int) -> None:
    """By the share that a macro takes of its largest room, so that fenced ones come early."""
    short_loops()
    first = canvas.design.fixed
    keys = ahead.keys
    for sorting in range(SORTINGS):
        slots = ahead.plans.sorted[row, sorting]
        for s in range(first, canvas.design.macros):
            slot = canvas.slots[s]
            orientation = moves.first_orientation(slot)
            box = moves.with_halo(slot, Pose(0.0, 0.0, orientation, slot.width, slot.height))
            largest = 0.0
            for room in space.rooms_of(canvas, slot, orientation):
                largest = max(largest, _area(box_of(room)))
            side = max(box.right - box.left, box.top - box.bottom)
            keys[s] = (_area(box) if sorting == BY_AREA else side * side) / largest
            at = s - first
            while at and keys[slots[at - 1]] < keys[s]:
                slots[at] = slots[at - 1]
                at -= 1
            slots[at] = s


@kernel
def _area(box: Rect) -> float:
    return (box.right - box.left) * (box.top - box.bottom)


@kernel
def _packings(canvas: Canvas, budget: int) -> int:
    """How many times this step may pack all that wait. Below once, only some steps do."""
    waiting = canvas.design.macros - canvas.design.fixed - canvas.episode.placed
    cost = waiting * (waiting + PACKING_OVERHEAD)
    if cost <= budget:
        return int(budget // cost)
    return int(canvas.episode.placed % (cost // budget) == 0)


@subroutine
def _find_plan(canvas: Canvas, plan: Canvas, trial: Canvas, ahead: Lookahead, row: int) -> None:
    short_loops()
    attempts = _packings(canvas, STEP_BUDGET)
    if not canvas.episode.placed:
        attempts = max(_packings(canvas, FIRST_PLAN_BUDGET), PLAIN_ATTEMPTS)
    for attempt in range(attempts):
        _clear(canvas, trial, ahead.plans.before[row, : plan.episode.before])
        if _pack_all(canvas, trial, ahead, row, attempt):
            _copy_plan(trial, plan)
            plan.episode.found = True
            return


@subroutine
def _follow(
    canvas: Canvas, plan: Canvas, trial: Canvas, ahead: Lookahead, row: int, s: int
) -> None:
    """Make way for the macro that was just placed, or else give the plan up."""
    short_loops()
    pose = moves.pose_of_move(canvas.moves[s])
    attempt = DISPLACED
    for offer in ahead.plans.offers[row, : plan.episode.offers]:
        shift = max(abs(offer.x - pose.x), abs(offer.y - pose.y), abs(offer.width - pose.width))
        if shift <= SLACK * canvas.design.tolerance and offer.orientation == pose.orientation:
            pose = moves.pose_of_entry(offer)  # to the last bit, so the attempt succeeds again
            attempt = offer.attempt
            break
    plan.episode.found = _make_way(canvas, plan, trial, ahead, row, s, pose, attempt)
    _copy_plan(trial, plan)


@subroutine
def _filter(
    canvas: Canvas, plan: Canvas, trial: Canvas, ahead: Lookahead, row: int, entries: Array
) -> None:
    """Keep the candidates that leave room. If there are none, look further, to the plan's own."""
    short_loops()
    episode = canvas.episode
    # Prices and features read the outlook, which is still that of the thread's last environment.
    ahead.scratch.outlook[0].side = math.sqrt(canvas.design.movable_area)
    wiring.find_pull(canvas, episode.current, ahead.scratch)
    plan.episode.offers = 0
    _offer(canvas, plan, trial, ahead, row, entries[: episode.listed], entries)
    if not plan.episode.offers:
        count = _list_others(canvas, plan, ahead.scratch, ahead.others, False)
        _offer(canvas, plan, trial, ahead, row, ahead.others[:count], entries)
    if not plan.episode.offers:
        _list_others(canvas, plan, ahead.scratch, ahead.others[:1], True)
        _offer(canvas, plan, trial, ahead, row, ahead.others[:1], entries)
    episode.listed = max(plan.episode.offers, 1)


@subroutine
def _offer(
    canvas: Canvas,
    plan: Canvas,
    trial: Canvas,
    ahead: Lookahead,
    row: int,
    candidates: Array,
    entries: Array,
) -> None:
    """Move the candidates that keep room to the front of `entries`. The best get most attempts."""
    short_loops()
    header = plan.episode
    s = canvas.episode.current
    left = _packings(canvas, STEP_BUDGET)
    for candidate in candidates:
        pose = moves.pose_of_entry(candidate)
        attempts = min(left, max(left // LENGTH, 1), MOST_ATTEMPTS)
        for attempt in range(DISPLACED, attempts):
            left -= attempt >= 0
            if _make_way(canvas, plan, trial, ahead, row, s, pose, attempt):
                offer = ahead.plans.offers[row, header.offers]
                offer.x, offer.y, offer.orientation, offer.width, offer.height = pose
                offer.attempt = attempt
                entries[header.offers] = candidate
                header.offers += 1
                break
        if header.offers == ahead.wanted:
            return


@subroutine
def _make_way(
    canvas: Canvas,
    plan: Canvas,
    trial: Canvas,
    ahead: Lookahead,
    row: int,
    s: int,
    pose: Pose,
    attempt: int,
) -> bool:
    """Try to write a plan into `trial` that has this macro in this pose."""
    short_loops()
    slot = canvas.slots[s]
    if attempt >= 0:
        _clear(canvas, trial, ahead.plans.before[row, : plan.episode.before])
        _reserve(trial, s, pose, ahead.boxes)
        return _pack_all(canvas, trial, ahead, row, attempt)

    _copy_plan(plan, trial)
    box = moves.with_halo(slot, pose)
    reach = -SLACK * canvas.design.tolerance
    if attempt == NEARBY:
        reach = NEIGHBOUR_REACH * space.depth(box, box)
    _release(trial, s, ahead.boxes)
    count = 0
    for other in ahead.plans.sorted[row, BY_AREA, : canvas.design.macros - canvas.design.fixed]:
        if other == s or canvas.moves[other].placed:
            continue
        is_near = attempt == NEARBY and space.depth(plan.padded[other], plan.padded[s]) > -reach
        if is_near or space.depth(plan.padded[other], box) > -reach:
            _release(trial, other, ahead.boxes)
            ahead.queue[count] = other
            count += 1
    _reserve(trial, s, pose, ahead.boxes)
    return _pack(trial, ahead.queue[:count], SHORT_SIDE, ahead.boxes)


@subroutine
def _clear(canvas: Canvas, trial: Canvas, free: Array) -> None:
    """Leave only the macros that are really placed, and this free space."""
    _copy(canvas.moves, trial.moves)
    _copy(canvas.padded, trial.padded)
    _copy(free, trial.free)
    trial.episode.free = len(free)
    trial.episode.stale = False


@kernel
def _reserve(trial: Canvas, s: int, pose: Pose, work: Array) -> None:
    move = trial.moves[s]
    set_box(move, moves.outline_of(pose))
    move.width = pose.width
    move.height = pose.height
    move.orientation = pose.orientation
    move.placed = True
    set_box(trial.padded[s], moves.with_halo(trial.slots[s], pose))
    space.occupy(trial, box_of(trial.padded[s]), work)


@kernel
def _release(trial: Canvas, s: int, work: Array) -> None:
    box = box_of(trial.padded[s])
    trial.moves[s].placed = False
    set_box(trial.padded[s], NOWHERE)
    space.vacate(trial, box, work)


@subroutine
def _pack_all(canvas: Canvas, trial: Canvas, ahead: Lookahead, row: int, attempt: int) -> bool:
    """Each attempt has its own order of the macros and way to fit them."""
    short_loops()
    queue = ahead.queue
    count = 0
    sorting = attempt // FITS % SORTINGS
    for s in ahead.plans.sorted[row, sorting, : canvas.design.macros - canvas.design.fixed]:
        queue[count] = s
        count += not trial.moves[s].placed
    stream = mix(U(attempt))
    for i in range(count - 1 if attempt >= PLAIN_ATTEMPTS else 0):
        stream, ahead_by = below(stream, min(SHUFFLE_REACH, count - i))
        queue[i], queue[i + ahead_by] = queue[i + ahead_by], queue[i]
    return _pack(trial, queue[:count], attempt % FITS, ahead.boxes)


@subroutine
def _pack(trial: Canvas, queue: Array, fit: int, work: Array) -> bool:
    short_loops()
    for s in queue:
        pose, fits = _best_fit(trial, trial.slots[s], fit)
        if not fits:
            return False
        _reserve(trial, s, pose, work)
    return True


@kernel
def _best_fit(trial: Canvas, slot: Record, fit: int) -> tuple[Pose, bool]:
    """A pose in the lower-left corner of a free rectangle, and whether there is one."""
    short_loops()
    design = trial.design
    slack = SLACK * design.tolerance
    tallest = moves.shape_at(slot, 0.0)
    widest = moves.shape_at(slot, 1.0)
    best = Pose(0.0, 0.0, 0, slot.width, slot.height)
    least = (math.inf, 0.0, 0.0, 0.0)
    remaining = signed(slot.distinct)
    while remaining:
        orientation = low_zeros(U(remaining))
        remaining &= ~short_list.alike_orientations(slot, remaining)
        halo = space.halo_of(slot, orientation)
        for room in space.rooms_of(trial, slot, orientation):
            for i in range(trial.episode.free):
                box = space.opening(trial.free[U(i)], room, halo)
                x = space.pitch_above(design, box.left)
                y = space.pitch_above(design, box.bottom)
                gap = Pose(x, y, 0, box.right - x, box.top - y)
                most_width, most_height = oriented_size(gap, orientation)
                if most_width + slack < tallest[0] or most_height + slack < widest[1]:
                    continue
                for fills_width in range(1 + (slot.most_aspect > slot.least_aspect)):
                    width, height = widest
                    if slot.most_aspect > slot.least_aspect:
                        width = most_width if fills_width else slot.area / most_height
                        width = moves.clamp(width, tallest[0], widest[0])
                        height = slot.area / width
                    if max(width - most_width, height - most_height) > slack:
                        continue
                    pose = Pose(x, y, orientation, width, height)
                    waste = _waste(pose, gap, fit)
                    if waste < least:
                        least = waste
                        best = pose
    return best, least[0] < math.inf


@kernel
def _waste(pose: Pose, gap: Pose, fit: int) -> tuple[float, float, float, float]:
    """What a way to fit minimises. Ties go to the lower, and then to the leftmost."""
    across, up = oriented_size(pose, pose.orientation)
    narrow = min(gap.width - across, gap.height - up)
    if fit == LOWEST:
        return pose.y + up, pose.x, pose.y, narrow
    if fit == LEFTMOST:
        return pose.x + across, pose.y, pose.x, narrow
    if fit == LEAST_AREA:
        return gap.width * gap.height, narrow, pose.y, pose.x
    return narrow, max(gap.width - across, gap.height - up), pose.y, pose.x


@subroutine
def _list_others(
    canvas: Canvas, plan: Canvas, scratch: ExactScratch, entries: Array, only_own: bool
) -> int:
    """The best poses in a corner of the free space, or at that of a reserved pose."""
    short_loops()
    s = canvas.episode.current
    slot = canvas.slots[s]
    own = moves.pose_of_move(plan.moves[s])
    outlook = scratch.outlook[0]
    count = 0
    is_soft = slot.most_aspect > slot.least_aspect
    for shape in range(1 + SOFT_SHAPES * (is_soft and not only_own)):  # the reserved one first
        width = own.width
        height = own.height
        if shape:
            width, height = moves.shape_at(slot, (shape - 1) / (SOFT_SHAPES - 1))
        remaining = signed(slot.distinct)
        while remaining:
            first = low_zeros(U(remaining))
            alike = short_list.alike_orientations(slot, remaining)
            remaining &= ~alike
            pose = Pose(0.0, 0.0, first, width, height)
            profiles = wiring.profiles_of(canvas, s, pose, outlook, scratch.terms)
            family = Family(pose, alike, alike != 1 << first, profiles)
            if not shape and (alike >> own.orientation) & 1:
                count = _list_corner(canvas, family, own.x, own.y, scratch, entries, count)
            if only_own:
                continue
            for room in space.rooms_of(canvas, slot, first):
                for span in space.spans_in(canvas, slot, room, pose, scratch.boxes[SPANS]):
                    for x in (span.left, span.right):
                        for y in (span.bottom, span.top):
                            count = _list_corner(canvas, family, x, y, scratch, entries, count)
                    for other in range(canvas.design.fixed, canvas.design.macros):
                        x = plan.moves[other].left
                        y = plan.moves[other].bottom
                        if not canvas.moves[other].placed and space.holds(span, Rect(x, x, y, y)):
                            count = _list_corner(canvas, family, x, y, scratch, entries, count)
    return count


@subroutine
def _list_corner(
    canvas: Canvas,
    family: Family,
    x: float,
    y: float,
    scratch: ExactScratch,
    entries: Array,
    count: int,
) -> int:
    column = scratch.stops[0, 0]
    row = scratch.stops[1, 0]
    short_list.price(family, wiring.X, x, column)
    short_list.price(family, wiring.Y, y, row)
    orientation, hint = short_list.best_mirroring(family, column, row)
    pose = Pose(x, y, orientation, family.first.width, family.first.height)
    outline = moves.outline_of(pose)
    area = canvas.slots[canvas.episode.current].area
    reward = moves.reward_for(canvas, area, outline.right, outline.top, hint, 0)
    pull = column.pull + row.pull
    merit = reward - (HPWL_WEIGHT if canvas.design.scores else 1.0) * pull
    return int(short_list.insert(entries, count, pose, (merit, reward, hint, pull)))


@kernel
def _observe(
    rules: ExactRules,
    state: ExactState,
    canvas: Canvas,
    scratch: ExactScratch,
    out: ExactOutput,
    e: int,
) -> None:
    short_loops()
    entries = state.lists[e, : canvas.episode.listed]
    observe_list(rules, canvas, scratch, entries, out, e)
    mask = part(out.action_mask, e, len(out.action_mask) // len(state.episodes))
    rewards = part(out.action_reward, e, len(out.action_reward) // len(state.episodes))
    fill(mask[len(entries) : LENGTH], 0)
    fill(mask[: len(entries)], 1)
    fill(rewards, 0)
    for k in range(min(len(rewards), len(entries))):
        rewards[k] = entries[k].reward
