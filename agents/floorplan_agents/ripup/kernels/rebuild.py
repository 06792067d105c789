"""Lifting a group, and putting it back one macro after another.

Two things set this apart from the environment's own rule. A lifted macro's pins stay where they
were until it is put back, so each macro's wires are priced exactly. And the free space is worked
out only near the group, so a step takes about as long on any design.
"""

import math
from typing import NamedTuple

from floorplan_agents.ripup.kernels.records import (
    DISPLACING,
    IN_CORNERS,
    Tables,
    below,
    uniform,
)
from floorplan_env.kernels.exact import moves, short_list, space, wiring
from floorplan_env.kernels.exact.moves import clamp
from floorplan_env.kernels.exact.records import SPANS, Canvas, ExactScratch, Pose, Rect
from floorplan_env.kernels.exact.short_list import Family
from floorplan_env.kernels.exact.space import NOWHERE, OVERFLOW, SLACK, U, around, box_of, set_box
from floorplan_env.kernels.exact.wiring import HIGHS, LOWS, NETS_ONLY, WEIGHTS, Profiles, X, Y
from floorplan_env.kernels.jit import kernel, signed, subroutine
from floorplan_env.kernels.records import Array, Record
from floorplan_env.kernels.simd import (
    LANES,
    load,
    low_zeros,
    maximum,
    minimum,
    short_loops,
    store,
    total,
)
from floorplan_env.kernels.transition import area_term
from floorplan_env.kernels.wires import oriented_size
from floorplan_env.model.score import AREA_WEIGHT, HPWL_WEIGHT

LEFTS, RIGHTS, BOTTOMS, TOPS, DEPTHS = range(5)  # the rows of `Tables.edges`
MARGIN = 0.75  # how far a window reaches past a lifted macro, in the group's longest sides
DISPLACING_PULL = 2.0  # in the seed's own weight of wires, which it thus outweighs
ROOM_MEMORY = 0.5  # the weight of the newest sight in a macro's `room`


@kernel
def centre_of(box: Rect) -> tuple[float, float]:
    return (box.left + box.right) / 2, (box.bottom + box.top) / 2


@kernel
def longer_side(box: Rect) -> float:
    return max(box.right - box.left, box.top - box.bottom)


@kernel
def _area(box: Rect) -> float:
    return max(box.right - box.left, 0.0) * max(box.top - box.bottom, 0.0)


@kernel
def _shared(a: Rect, b: Rect) -> Rect:
    return Rect(
        max(a.left, b.left), min(a.right, b.right), max(a.bottom, b.bottom), min(a.top, b.top)
    )


@subroutine
def scan(edges: Array, window: Rect, found: Array) -> int:
    """Write the slots of the macros that reach into a window, and count them."""
    short_loops()
    count = 0
    for first in range(0, edges.shape[1], LANES):
        across = minimum(load(edges[RIGHTS], first), window.right)
        across = across - maximum(load(edges[LEFTS], first), window.left)
        up = minimum(load(edges[TOPS], first), window.top)
        up = up - maximum(load(edges[BOTTOMS], first), window.bottom)
        depths = maximum(minimum(across, up), 0.0)
        if total(depths) > 0:
            store(edges[DEPTHS], 0, depths)
            for lane in range(LANES):
                found[U(count)] = first + lane
                count += edges[DEPTHS, lane] > 0
    return count


@kernel
def _set_padded(canvas: Canvas, tables: Tables, s: int, box: Rect) -> None:
    set_box(canvas.padded[U(s)], box)
    tables.edges[LEFTS, U(s)] = box.left
    tables.edges[RIGHTS, U(s)] = box.right
    tables.edges[BOTTOMS, U(s)] = box.bottom
    tables.edges[TOPS, U(s)] = box.top


@subroutine
def set_pose(canvas: Canvas, tables: Tables, s: int, pose: Pose) -> None:
    """Stand a macro there, with its pins."""
    short_loops()
    slot = canvas.slots[U(s)]
    move = canvas.moves[U(s)]
    moves.set_pose(move, pose)
    _set_padded(canvas, tables, s, moves.with_halo(slot, pose))
    x, y = centre_of(move)
    for i in range(slot.first, slot.stop):
        pins = wiring.pins_of(canvas.links[i], pose.orientation, pose.width, pose.height)
        placed = Rect(x + pins.left, x + pins.right, y + pins.bottom, y + pins.top)
        set_box(tables.pins[tables.member_of[i]], placed)


@subroutine
def study(canvas: Canvas, scratch: ExactScratch, tables: Tables, s: int) -> Profiles:
    """Bring a macro's note up to date, and leave in `net_boxes` its nets without its own pins."""
    short_loops()
    slot = canvas.slots[U(s)]
    move = canvas.moves[U(s)]
    note = tables.notes[U(s)]
    for i in range(slot.first, slot.stop):
        n = canvas.links[i].net
        own = tables.pins[tables.member_of[i]]
        kept = box_of(own)
        set_box(own, NOWHERE)
        others = box_of(canvas.nets[n])
        for j in range(canvas.nets[n].first, canvas.nets[n].stop):
            others = around(others, tables.pins[j])
        set_box(own, kept)
        set_box(canvas.net_boxes[n], others)

    pose = moves.pose_of_move(move)
    profiles = wiring.profiles_of(canvas, s, pose, scratch.outlook[0], scratch.terms)
    for k in range(NETS_ONLY, profiles.length, LANES):
        for row in (WEIGHTS, LOWS + X, HIGHS + X, LOWS + Y, HIGHS + Y):
            store(tables.terms[row], note.first + k - NETS_ONLY, load(profiles.terms[row], k))
    note.stop = note.first + profiles.length - NETS_ONLY
    note.cost = _cost_of(profiles, NETS_ONLY, pose.x, pose.y)

    # Where the wires cost the same over a stretch, either end of it will do.
    x = wiring.cheapest(profiles, X, NETS_ONLY, uniform(tables.chain[0]) < 0.5)
    y = wiring.cheapest(profiles, Y, NETS_ONLY, uniform(tables.chain[0]) < 0.5)
    if max(x, y) == math.inf:
        x = pose.x
        y = pose.y
    note.least = _cost_of(profiles, NETS_ONLY, x, y)
    note.half_width = (move.right - move.left) / 2
    note.half_height = (move.top - move.bottom) / 2
    note.wish_x = x + note.half_width
    note.wish_y = y + note.half_height
    return profiles


@kernel
def _cost_of(profiles: Profiles, first: int, x: float, y: float) -> float:
    return wiring.cost_at(profiles, X, first, x) + wiring.cost_at(profiles, Y, first, y)


@kernel
def saving_at(terms: Array, note: Record, place: Rect) -> float:
    """What a macro would save, by its note, if it alone moved to the centre of a box."""
    x, y = centre_of(place)
    x -= note.half_width
    y -= note.half_height
    return float(note.cost - _cost_of(Profiles(terms, note.stop, 0.0), note.first, x, y))


@subroutine
def rebuild(canvas: Canvas, scratch: ExactScratch, tables: Tables, step: Record) -> None:
    """Rip up the group and put it back, as far as a dead end. `step` says what came of it."""
    short_loops()
    group = tables.group[0]
    episode = canvas.episode
    step.change = 0.0
    step.handled = 0
    step.has_moved = False
    if canvas.design.scores:
        step.change -= _measure_extent(canvas)
    for k in range(group.count):
        tables.before[k] = canvas.moves[tables.members[k]]
        _set_padded(canvas, tables, tables.members[k], NOWHERE)
    if canvas.design.scores:
        _measure_extent(canvas)
    _find_free_space(canvas, scratch, tables)

    for k in range(group.count):
        s = tables.members[k]
        step.handled += 1
        pose, change = _best_pose(canvas, scratch, tables, k)
        step.change += change
        if change == math.inf:
            return
        old = moves.pose_of_move(tables.before[k])
        if _differs(canvas.design, old, pose):
            step.has_moved = True
            set_pose(canvas, tables, s, pose)
        else:
            _set_padded(canvas, tables, s, moves.with_halo(canvas.slots[s], old))
        tables.after[k] = canvas.moves[s]
        episode.right = max(episode.right, canvas.moves[s].right)
        episode.top = max(episode.top, canvas.moves[s].top)
        if k + 1 < group.count:
            space.occupy(canvas, box_of(canvas.padded[s]), scratch.boxes)
    if canvas.design.scores:
        step.change += _area_cost(canvas.design, episode.right, episode.top)


@kernel
def _differs(design: Record, a: Pose, b: Pose) -> bool:
    """By more than rounding. What is less must not add up to an overlap with a neighbour."""
    shift = max(abs(a.x - b.x), abs(a.y - b.y), abs(a.width - b.width), abs(a.height - b.height))
    return bool(shift > SLACK * design.tolerance or a.orientation != b.orientation)


@subroutine
def undo(canvas: Canvas, tables: Tables) -> None:
    short_loops()
    for k in range(tables.group[0].count):
        s = tables.members[k]
        pose = moves.pose_of_move(tables.before[k])
        if pose == moves.pose_of_move(canvas.moves[s]):
            _set_padded(canvas, tables, s, moves.with_halo(canvas.slots[s], pose))
        else:
            set_pose(canvas, tables, s, pose)


@kernel
def _area_cost(design: Record, right: float, top: float) -> float:
    """What the score loses by the rectangle around the macros, as a scaled HPWL."""
    r_area = area_term(1.0, design.movable_area, right * top, design.width * design.height)
    return float(-r_area * AREA_WEIGHT / HPWL_WEIGHT)


@kernel
def _measure_extent(canvas: Canvas) -> float:
    """Note in the episode how far the macros on the die reach, and give what that costs."""
    episode = canvas.episode
    episode.right = 0.0
    episode.top = 0.0
    for s in range(canvas.design.fixed, canvas.design.macros):
        if canvas.padded[s].left < math.inf:
            episode.right = max(episode.right, canvas.moves[s].right)
            episode.top = max(episode.top, canvas.moves[s].top)
    return _area_cost(canvas.design, episode.right, episode.top)


@kernel
def _find_free_space(canvas: Canvas, scratch: ExactScratch, tables: Tables) -> None:
    """The maximal rectangles in a window around each cluster of lifted macros, as `canvas.free`."""
    short_loops()
    group = tables.group[0]
    design = canvas.design
    longest = 0.0
    for k in range(group.count):
        longest = max(longest, longer_side(tables.before[k]))
    margin = MARGIN * longest + 2 * design.margin + design.pitch

    windows = tables.windows
    clusters = 0
    for k in range(group.count + group.has_room):
        if k < group.count:
            box = box_of(tables.before[k])
        else:
            target = Rect(group.target_x, group.target_x, group.target_y, group.target_y)
            box = space.widened(target, longer_side(tables.before[0]) / 2)
        c = 0
        while c < clusters and space.depth(windows[c], box) < -margin:
            c += 1
        set_box(windows[c], around(windows[c], box) if c < clusters else box)
        clusters = max(clusters, c + 1)

    found = 0
    for c in range(clusters):
        window = _shared(space.widened(windows[c], margin), space.whole_plane(design))
        focus = space.widened(windows[c], design.tolerance)
        free = canvas.free[found:]
        if not len(free):
            break
        set_box(free[0], window)
        count = 1
        taken = 0.0
        obstacles = scan(tables.edges, window, tables.nearby)
        for is_near in (True, False):  # cutting out the nearest first keeps the rectangles few
            for i in range(obstacles):
                box = box_of(canvas.padded[U(tables.nearby[i])])
                if (space.depth(box, focus) > -margin / 4) == is_near and count != OVERFLOW:
                    count = space.cut(free, count, box, focus, design, scratch.boxes)
                    taken += _area(_shared(box, window))
        found += max(count, 0)
        if c == 0:
            note = tables.notes[tables.members[0]]
            for k in range(group.count):
                taken += _area(_shared(tables.before[k], window))
            note.room += ROOM_MEMORY * (1 - taken / max(_area(window), taken) - note.room)
    canvas.episode.free = found


class Aim(NamedTuple):
    """Where a member's centre should be, as near as its style of putting back allows."""

    x: float
    y: float
    pull: float  # what each unit of distance from there counts for, beside the wires
    in_corner: bool


class Spot(NamedTuple):
    """A pose, the cost of the wires there, and that cost with all else that decides."""

    pose: Pose
    cost: float
    merit: float


@kernel
def _aim_of(tables: Tables, k: int) -> Aim:
    group = tables.group[0]
    note = tables.notes[tables.members[k]]
    if group.style == DISPLACING and k == 0:
        x, y = centre_of(tables.before[1]) if group.count > 1 else (group.target_x, group.target_y)
        return Aim(x, y, DISPLACING_PULL * note.weight, False)
    in_corner = group.style == IN_CORNERS and (k + 1 < group.count or group.count == 1)
    return Aim(note.wish_x, note.wish_y, 0.0, in_corner)


@kernel
def _best_pose(canvas: Canvas, scratch: ExactScratch, tables: Tables, k: int) -> tuple[Pose, float]:
    """The k-th member's cheapest legal pose, and the change of its wires' cost there."""
    short_loops()
    s = tables.members[k]
    slot = canvas.slots[s]
    old = moves.pose_of_move(canvas.moves[s])
    profiles = study(canvas, scratch, tables, s)
    priced = Pose(0.0, 0.0, old.orientation, old.width, old.height)
    old_cost = tables.notes[s].cost + profiles.own
    aim = _aim_of(tables, k)
    best = Spot(old, math.inf, math.inf)
    for is_reshaped in range(1 + (slot.most_aspect > slot.least_aspect)):
        remaining = signed(slot.distinct)
        while remaining:
            first = low_zeros(U(remaining))
            alike = short_list.alike_orientations(slot, remaining)
            remaining &= ~alike
            pose = Pose(0.0, 0.0, first, old.width, old.height)
            if is_reshaped:
                pose = _reshaped(canvas, tables.chain[0], slot, first)
            for room in space.rooms_of(canvas, slot, first):
                spans = space.spans_in(canvas, slot, room, pose, scratch.boxes[SPANS])
                if len(spans) and pose != priced:
                    priced = pose
                    outlook = scratch.outlook[0]
                    profiles = wiring.profiles_of(canvas, s, pose, outlook, scratch.terms)
                family = Family(pose, alike, alike != 1 << first, profiles)
                for span in spans:
                    best = _best_in(canvas, scratch, tables.chain[0], family, aim, span, best)
    return best.pose, best.cost - old_cost


@kernel
def _best_in(
    canvas: Canvas,
    scratch: ExactScratch,
    chain: Record,
    family: Family,
    aim: Aim,
    span: Record,
    best: Spot,
) -> Spot:
    """The better of `best` and the spots in one span, each with some noise."""
    short_loops()
    episode = canvas.episode
    pose = family.first
    across, up = oriented_size(pose, pose.orientation)
    x = aim.x - across / 2
    y = aim.y - up / 2
    columns = span.left, span.right
    rows = span.bottom, span.top
    if not aim.in_corner:
        columns = _stops(canvas.design, x, episode.right - across, span.left, span.right)
        rows = _stops(canvas.design, y, episode.top - up, span.bottom, span.top)
    column = scratch.stops[0, 0]
    row = scratch.stops[1, 0]
    for i in range(1 + (columns[0] != columns[1])):
        short_list.price(family, X, columns[i], column)
        for j in range(1 + (rows[0] != rows[1])):
            short_list.price(family, Y, rows[j], row)
            orientation, cost = short_list.best_mirroring(family, column, row)
            merit = cost + aim.pull * (abs(column.at - x) + abs(row.at - y))
            merit += chain.noise * uniform(chain)
            if canvas.design.scores:
                right = max(episode.right, column.at + across)
                merit += _area_cost(canvas.design, right, max(episode.top, row.at + up))
            if merit < best.merit:
                found = Pose(column.at, row.at, orientation, pose.width, pose.height)
                best = Spot(found, cost, merit)
    return best


@kernel
def _stops(
    design: Record, wanted: float, flush: float, first: float, last: float
) -> tuple[float, float]:
    """The nearest corner along one axis, and for the score the nearest that adds no area."""
    nearest = clamp(space.nearest_pitch(design, wanted), first, last)
    if not design.scores:
        return nearest, nearest
    return nearest, clamp(space.pitch_below(design, flush), first, nearest)


@kernel
def _reshaped(canvas: Canvas, chain: Record, slot: Record, orientation: int) -> Pose:
    """A soft block as wide or as tall as one of the free rectangles, if its aspects allow that."""
    free = canvas.free[below(chain, canvas.episode.free)]
    halo = space.halo_of(slot, orientation)
    box = space.opening(free, space.whole_plane(canvas.design), halo)
    room = Pose(0.0, 0.0, 0, box.right - box.left, box.top - box.bottom)
    widest, tallest = oriented_size(room, orientation)
    width = widest if uniform(chain) < 0.5 else slot.area / max(tallest, canvas.design.tolerance)
    width = clamp(width, moves.shape_at(slot, 0.0)[0], moves.shape_at(slot, 1.0)[0])
    return Pose(0.0, 0.0, orientation, width, slot.area / width)
