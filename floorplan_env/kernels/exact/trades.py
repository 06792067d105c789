"""Placing against a draft: trading places with a macro that waits, and listing such trades.

A macro that lands on a drafted one *displaces* it to its own place in the draft. So an episode
can reorder a full packing, in which no macro could move alone.
"""

import math

from floorplan_env.kernels.candidates.columns import FEATURE_LIMIT, LENGTH
from floorplan_env.kernels.exact import moves, short_list, space, wiring
from floorplan_env.kernels.exact.records import PIECES, Canvas, ExactScratch, Pose, Rect
from floorplan_env.kernels.exact.short_list import UPRIGHT, Family
from floorplan_env.kernels.exact.space import U, box_of, set_box
from floorplan_env.kernels.exact.wiring import WITH_PULL, X, Y, cost_at
from floorplan_env.kernels.jit import kernel, signed, subroutine
from floorplan_env.kernels.records import Array, Record
from floorplan_env.kernels.simd import low_zeros, short_loops
from floorplan_env.kernels.wires import oriented_size
from floorplan_env.model.score import (
    AREA_WEIGHT,
    COMPACTNESS_WEIGHT,
    HPWL_WEIGHT,
    PACKING_WEIGHT,
    hpwl_scale,
)

NOBODY = -1
NEAR_DRAFT = 12  # places on the list that `short_list.select` fills
AREA_RATIO = 2.0  # of two macros that the list lets trade, at most
# What the list's order charges, in the wire of moving a mean macro by one unit: for any clash, for
# each unit of its area, and for each unit that two outlines differ by.
CLASH_COST = 1e6
CLASH_AREA_COST = 4.0
MISMATCH_COST = 4.0
TIE_BREAK = 1e-3  # of the pull, so that a macro leaves its place only for a gain
FINE = 4.0  # the scale of the features of wire, whose changes are small


@kernel
def _centre(box: Rect) -> tuple[float, float]:
    return (box.left + box.right) / 2, (box.bottom + box.top) / 2


@kernel
def _distance(a: Rect, b: Rect) -> float:
    """Between their centres."""
    return abs(_centre(a)[0] - _centre(b)[0]) + abs(_centre(a)[1] - _centre(b)[1])


@kernel
def _has_centre(box: Rect, other: Rect) -> bool:
    x, y = _centre(other)
    return (box.left < x) & (x < box.right) & (box.bottom < y) & (y < box.top)


@kernel
def _displaces(canvas: Canvas, s: int, outline: Rect, t: int) -> bool:
    """Each holds the other's centre, and the outline is nearer to it than to its own draft."""
    other = canvas.moves[t]
    if not (_has_centre(other, outline) and other.drafted and t != s):
        return False
    is_nearer = _distance(outline, other) < _distance(outline, canvas.moves[s])
    return is_nearer and _has_centre(outline, other)


@subroutine
def _pose_over(canvas: Canvas, s: int, box: Rect) -> Pose:
    """A drafted macro centred on a box, and turned or shaped to be as like it as it can."""
    short_loops()
    slot = canvas.slots[s]
    pose = moves.pose_of_move(canvas.moves[s])
    across, up = oriented_size(pose, pose.orientation)
    wanted = Pose(0.0, 0.0, 0, box.right - box.left, box.top - box.bottom)
    orientation = pose.orientation
    width = pose.width
    height = pose.height
    turned = signed(slot.offered) & (UPRIGHT << (1 - (orientation & 1)))
    if slot.most_aspect:
        share = moves.share_of_shape(slot, *oriented_size(wanted, orientation))
        width, height = moves.shape_at(slot, share)
    elif turned and (across - up) * (wanted.width - wanted.height) < -canvas.design.tolerance:
        orientation = low_zeros(U(turned))
    across, up = oriented_size(Pose(0.0, 0.0, 0, width, height), orientation)
    x = space.nearest_pitch(canvas.design, _centre(box)[0] - across / 2)
    y = space.nearest_pitch(canvas.design, _centre(box)[1] - up / 2)
    return Pose(x, y, orientation, width, height)


@subroutine
def make_way(canvas: Canvas, s: int, pose: Pose) -> None:
    """Before a drafted macro is put there, move the first one that it displaces."""
    short_loops()
    outline = moves.outline_of(pose)
    for t in range(canvas.design.fixed, canvas.design.macros):
        if _displaces(canvas, s, outline, t):
            moves.redraft(canvas, t, _pose_over(canvas, t, box_of(canvas.moves[s])))
            return


@subroutine
def select(canvas: Canvas, s: int, scratch: ExactScratch, entries: Array) -> int:
    """List the draft's place, others near it, and trades. `scratch.trades` explains each.

    The best come first, and any that make macros overlap come last.
    """
    short_loops()
    outlook = scratch.outlook[0]
    count = short_list.select(canvas, s, scratch, entries[:NEAR_DRAFT])
    outlook.unit = math.sqrt(canvas.design.movable_area / _movable(canvas))
    if not canvas.episode.dead_end:
        count = _add(canvas, s, moves.pose_of_move(canvas.moves[s]), scratch, entries, count)
        trades = entries[count:]
        for trade in trades[: _list_trades(canvas, s, scratch, trades)]:
            count = _add(canvas, s, moves.pose_of_entry(trade), scratch, entries, count)
    near, extent = _surroundings(canvas, s, entries[:count], scratch)
    for k in range(count):
        _price(canvas, s, scratch, near, extent, entries[k], scratch.trades[k])
    _sort(entries[:count], scratch)
    return count


@kernel
def _movable(canvas: Canvas) -> int:
    return int(canvas.design.macros - canvas.design.fixed)


@kernel
def _unit_wire(canvas: Canvas, outlook: Record) -> float:
    """The scaled HPWL of a unit of length, on nets of a mean macro's share of the weight."""
    design = canvas.design
    return float(outlook.unit / hpwl_scale(design.width, design.height, _movable(canvas)))


@subroutine
def _list_trades(canvas: Canvas, s: int, scratch: ExactScratch, entries: Array) -> int:
    """Poses over the waiting macros of like size whose places the wires and the pull like best."""
    short_loops()
    own = canvas.moves[s]
    area = canvas.slots[s].area
    outlook = scratch.outlook[0]
    profiles = wiring.profiles_of(canvas, s, moves.pose_of_move(own), outlook, scratch.terms)
    per_length = MISMATCH_COST * _unit_wire(canvas, outlook) / outlook.unit
    count = 0
    for t in range(canvas.design.fixed, canvas.design.macros):
        other = canvas.moves[t]
        is_alike = area / AREA_RATIO < canvas.slots[t].area < area * AREA_RATIO
        if not (other.drafted and is_alike) or t == s:
            continue
        x = own.left + _centre(other)[0] - _centre(own)[0]
        y = own.bottom + _centre(other)[1] - _centre(own)[1]
        cost = cost_at(profiles, X, WITH_PULL, x) + cost_at(profiles, Y, WITH_PULL, y)
        if count == len(entries) and -cost < entries[count - 1].merit:
            continue
        pose = _pose_over(canvas, s, box_of(other))
        across, up = oriented_size(pose, pose.orientation)
        mismatch = abs(other.right - other.left - across) + abs(other.top - other.bottom - up)
        merit = -cost - per_length * mismatch
        count = short_list.insert(entries, count, pose, (merit, 0.0, 0.0, 0.0))
    return count


@subroutine
def _add(
    canvas: Canvas, s: int, wanted: Pose, scratch: ExactScratch, entries: Array, count: int
) -> int:
    """List where a pose lands, unless that is listed, and count the entries again."""
    short_loops()
    pose = _landed(canvas, s, wanted, scratch)
    for listed in entries[:count]:
        if moves.pose_of_entry(listed) == pose:
            return count
    entry = entries[count]
    entry.x, entry.y, entry.orientation, entry.width, entry.height = pose
    return count + 1


@kernel
def _landed(canvas: Canvas, s: int, wanted: Pose, scratch: ExactScratch) -> Pose:
    """The nearest legal pose, mirrored for the least wire."""
    short_loops()
    slot = canvas.slots[s]
    pose = moves.land(canvas, s, wanted, scratch.boxes)
    alike = signed(slot.distinct) & (UPRIGHT << (pose.orientation & 1))
    if not (slot.mirrors_alike and alike & (alike - 1)):
        return pose
    first = Pose(pose.x, pose.y, low_zeros(U(alike)), pose.width, pose.height)
    profiles = wiring.profiles_of(canvas, s, first, scratch.outlook[0], scratch.terms)
    family = Family(first, alike, True, profiles)
    column = scratch.stops[0, 0]
    row = scratch.stops[1, 0]
    short_list.price(family, X, pose.x, column)
    short_list.price(family, Y, pose.y, row)
    orientation, _ = short_list.best_mirroring(family, column, row)
    return Pose(pose.x, pose.y, orientation, pose.width, pose.height)


@subroutine
def _surroundings(
    canvas: Canvas, s: int, entries: Array, scratch: ExactScratch
) -> tuple[int, Rect]:
    """Gather the other macros around the candidates and the draft's place, and count them.

    Their slots go into `scratch.tied`, and their boxes with halos into the row PIECES. It also
    gives the box from the origin around all other movable macros.
    """
    short_loops()
    window = box_of(canvas.moves[s])
    window = space.widened(window, max(window.right - window.left, window.top - window.bottom))
    for entry in entries:
        window = space.around(window, moves.outline_of(moves.pose_of_entry(entry)))
    window = space.widened(window, 2 * canvas.design.margin)
    count = 0
    right = top = 0.0
    for t in range(canvas.design.macros):
        move = canvas.moves[t]
        if t == s or not (move.placed or move.drafted):
            continue
        if t >= canvas.design.fixed:
            right = max(right, move.right)
            top = max(top, move.top)
        if space.depth(move, window) > 0:
            padded = moves.with_halo(canvas.slots[t], moves.pose_of_move(move))
            set_box(scratch.boxes[PIECES, count], padded)
            scratch.tied[count] = t
            count += 1
    return count, Rect(0.0, right, 0.0, top)


@subroutine
def _clash(canvas: Canvas, scratch: ExactScratch, near: int, box: Rect, but: int) -> float:
    """The area that a box shares with the gathered macros, but for one."""
    area = 0.0
    for k in range(near):
        area += _shared_area(canvas, scratch.boxes[PIECES, k], box) * (scratch.tied[k] != but)
    return area


@subroutine
def _price(
    canvas: Canvas,
    s: int,
    scratch: ExactScratch,
    near: int,
    extent: Rect,
    entry: Record,
    trade: Record,
) -> None:
    """Work out what a candidate does to the draft, and from that its reward and its merit."""
    short_loops()
    design = canvas.design
    slot = canvas.slots[s]
    own = canvas.moves[s]
    outlook = scratch.outlook[0]
    pose = moves.pose_of_entry(entry)
    outline = moves.outline_of(pose)
    padded = moves.with_halo(slot, pose)
    t = NOBODY
    for k in range(near - 1, -1, -1):
        t = scratch.tied[k] if _displaces(canvas, s, outline, scratch.tied[k]) else t
    trade.displaced = t
    trade.covered = _clash(canvas, scratch, near, padded, t)
    trade.misfit = 0.0
    before = space.around(extent, own)
    after = space.around(extent, outline)

    drafted = moves.pose_of_move(own)
    home = box_of(own)
    moves.set_pose(own, pose)
    trade.alone = entry.hint = wiring.growth(canvas, s, NOBODY, scratch) * design.inverse_scale
    if t != NOBODY:
        waiting = moves.pose_of_move(canvas.moves[t])
        displaced = _pose_over(canvas, t, home)
        moves.set_pose(canvas.moves[t], displaced)
        entry.hint = wiring.growth(canvas, s, t, scratch) * design.inverse_scale
        moves.set_pose(canvas.moves[t], waiting)
        box = moves.with_halo(canvas.slots[t], displaced)
        trade.misfit = _clash(canvas, scratch, near, box, t) + _shared_area(canvas, box, padded)
        trade.misfit += canvas.slots[t].area * moves.is_faulty(canvas, canvas.slots[t], displaced)
        after = space.around(after, moves.outline_of(displaced))
    moves.set_pose(own, drafted)
    trade.growth = (after.right * after.top - before.right * before.top) * design.scores

    faults = 0
    if canvas.episode.dead_end:
        with_others, is_faulty = moves.violations_at(canvas, s, pose)
        faults = with_others + is_faulty
    entry.reward = moves.reward_for(
        canvas, slot.area, outline.right, outline.top, entry.hint, faults
    )
    entry.pull = outlook.pull * design.inverse_scale * _distance(outline, home)
    clash = (trade.covered + trade.misfit) / outlook.unit**2
    cost = CLASH_COST * (clash > 0) + CLASH_AREA_COST * clash
    cost += TIE_BREAK * _distance(outline, home) / outlook.unit
    per_area = PACKING_WEIGHT * design.movable_area / (before.right * before.top) ** 2
    per_area += COMPACTNESS_WEIGHT / (design.width * design.height)
    trade.growth *= per_area * AREA_WEIGHT / HPWL_WEIGHT
    entry.merit = -entry.hint - trade.growth - cost * _unit_wire(canvas, outlook)


@kernel
def _shared_area(canvas: Canvas, a: Rect, b: Rect) -> float:
    across = min(a.right, b.right) - max(a.left, b.left)
    up = min(a.top, b.top) - max(a.bottom, b.bottom)
    return float(across * up * (min(across, up) > canvas.design.tolerance))


@kernel
def _sort(entries: Array, scratch: ExactScratch) -> None:
    """By merit, with `scratch.trades` in step."""
    short_loops()
    trades = scratch.trades
    for k in range(len(entries)):
        best = k
        for j in range(k + 1, len(entries)):
            best = j if entries[j].merit > entries[best].merit else best
        scratch.spare[0] = entries[k]
        entries[k] = entries[best]
        entries[best] = scratch.spare[0]
        trades[LENGTH] = trades[k]
        trades[k] = trades[best]
        trades[best] = trades[LENGTH]


@subroutine
def describe(canvas: Canvas, s: int, scratch: ExactScratch, entries: Array, rows: Array) -> None:
    """Write a `DRAFT_ROW` for each of the entries that `select` has just listed."""
    short_loops()
    own = canvas.moves[s]
    slot = canvas.slots[s]
    unit = scratch.outlook[0].unit
    per_wire = FINE / _unit_wire(canvas, scratch.outlook[0])
    drafted = moves.with_halo(slot, moves.pose_of_move(own))
    is_taken = moves.count_overlaps(canvas.padded, drafted, canvas.design.tolerance) > 0
    for k in range(len(entries)):
        row = rows[k]
        trade = scratch.trades[k]
        distance = _distance(moves.outline_of(moves.pose_of_entry(entries[k])), own) / unit
        cost = (entries[k].hint + trade.growth) * per_wire
        row.drafted = 1
        row.taken = is_taken
        row.first = k == 0
        row.shortfall = _root((entries[0].merit - entries[k].merit) * per_wire)
        row.stays = distance * unit <= canvas.design.tolerance
        row.distance = _root(distance)
        row.cost = _clipped(cost)
        row.root_cost = _root(cost)
        row.cost_alone = _root(trade.alone * per_wire)
        row.outline_cost = _root(trade.growth * per_wire)
        row.covers = trade.covered > 0
        row.covered = _root(trade.covered / slot.area)
        row.displaces = trade.displaced != NOBODY
        row.misfits = trade.misfit > 0
        row.misfit = _root(trade.misfit / slot.area)
        if trade.displaced != NOBODY:
            row.size_ratio = _clipped(math.log(canvas.slots[trade.displaced].area / slot.area))


@kernel
def _clipped(value: float) -> float:
    return moves.clamp(value, -FEATURE_LIMIT, FEATURE_LIMIT)


@kernel
def _root(value: float) -> float:
    return _clipped(math.copysign(math.sqrt(abs(value)), value))
