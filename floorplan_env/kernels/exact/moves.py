"""Where a macro lands, and what placing or lifting it does to an episode."""

import math

from floorplan_env.kernels.exact import space
from floorplan_env.kernels.exact.records import (
    SPANS,
    AllDesigns,
    Canvas,
    ExactScratch,
    ExactState,
    Pose,
    Rect,
)
from floorplan_env.kernels.exact.space import NOWHERE, SLACK, U, box_of, set_box
from floorplan_env.kernels.exact.wiring import connect, disconnect, half_perimeter
from floorplan_env.kernels.jit import kernel, linked, signed, subroutine
from floorplan_env.kernels.records import BOTTOM, HEIGHT, LEFT, PLACED, ROW, WIDTH, Array, Record
from floorplan_env.kernels.simd import short_loops
from floorplan_env.kernels.spans import tied_size
from floorplan_env.kernels.transition import area_term, total_score
from floorplan_env.kernels.wires import oriented_size
from floorplan_env.model.breaches import Breach, Outline, breach_of

ORIENTATION_CODES = 8
ROW_LIMIT = 1_000.0  # dies: a fixed macro further off is observed here, as spaces need bounds


@kernel
def arrays_of_canvas(
    designs: AllDesigns, design: Record, state: ExactState, e: int
) -> tuple[Array, ...]:
    """The fields of a `Canvas` from `slots` on. Numba cannot return its records in a tuple."""
    return (
        designs.slots[design.first_slot : design.first_slot + design.macros],
        designs.links[design.first_link :],
        designs.members[design.first_link :],
        designs.nets[design.first_net : design.first_net + design.nets],
        designs.zones[design.first_zone :],
        designs.boxes[design.first_box :],
        designs.relations[design.first_relation : design.first_relation + design.relations],
        state.moves[e, : design.macros],
        state.padded[e, : design.macros],
        state.rows[e],
        state.net_boxes[e],
    )


@kernel
def clamp(value: float, least: float, most: float) -> float:
    """If the two cross, `least` wins."""
    return max(least, min(value, most))


@kernel
def shape_at(slot: Record, share: float) -> tuple[float, float]:
    """A soft block's width and height, from its tallest shape at 0 to its widest at 1."""
    if not slot.most_aspect:
        return slot.width, slot.height
    aspect = slot.least_aspect * (slot.most_aspect / slot.least_aspect) ** share
    width = math.sqrt(slot.area * aspect)
    return width, slot.area / width


@kernel
def share_of_shape(slot: Record, width: float, height: float) -> float:
    """The inverse of `shape_at`."""
    if slot.most_aspect <= slot.least_aspect:
        return 0.5
    whole = math.log(slot.most_aspect / slot.least_aspect)
    return clamp(math.log(width / height / slot.least_aspect) / whole, 0.0, 1.0)


@kernel
def pose_of_action(canvas: Canvas, s: int, action: Record) -> Pose:
    width, height = shape_at(canvas.slots[s], action.aspect)
    across, up = oriented_size(Pose(0.0, 0.0, 0, width, height), action.orientation)
    x = action.x * canvas.design.width - across / 2
    y = action.y * canvas.design.height - up / 2
    return Pose(x, y, action.orientation, width, height)


@kernel
def pose_of_move(move: Record) -> Pose:
    return Pose(move.left, move.bottom, signed(move.orientation), move.width, move.height)


@kernel
def pose_of_entry(entry: Record) -> Pose:
    return Pose(entry.x, entry.y, entry.orientation, entry.width, entry.height)


@kernel
def is_moved(design: Record, wanted: Pose, landed: Pose) -> bool:
    """Whether it did more than snap to the pitch."""
    shift = max(
        abs(landed.x - wanted.x), abs(landed.y - wanted.y), abs(landed.width - wanted.width)
    )
    return bool(
        shift > design.pitch / 2 + design.tolerance or landed.orientation != wanted.orientation
    )


@subroutine
def land(canvas: Canvas, s: int, wanted: Pose, work: Array) -> Pose:
    """The nearest legal pose. It keeps the orientation and the shape, if those fit anywhere.

    Of equally near ones it is the lowest, and then the leftmost.
    """
    pose, distance = _nearest(canvas, s, wanted, work)
    return squeeze(canvas, s, wanted, work)[0] if distance == math.inf else pose


@subroutine
def _nearest(canvas: Canvas, s: int, wanted: Pose, work: Array) -> tuple[Pose, float]:
    """In that very orientation and shape, and its squared distance, which is infinite for none."""
    short_loops()
    slot = canvas.slots[s]
    x = space.nearest_pitch(canvas.design, wanted.x)
    y = space.nearest_pitch(canvas.design, wanted.y)
    across, up = oriented_size(wanted, wanted.orientation)
    nearest = (math.inf, 0.0, 0.0)  # the squared distance, y and x
    if (slot.offered >> wanted.orientation) & 1:
        for room in space.rooms_of(canvas, slot, wanted.orientation):
            off_x = wanted.x - clamp(wanted.x, room.left, room.right - across)
            off_y = wanted.y - clamp(wanted.y, room.bottom, room.top - up)
            if max(abs(off_x), abs(off_y)) > math.sqrt(nearest[0]) + canvas.design.tolerance:
                continue
            for span in space.spans_in(canvas, slot, room, wanted, work[SPANS]):
                at_x = clamp(x, span.left, span.right)
                at_y = clamp(y, span.bottom, span.top)
                distance = (at_x - wanted.x) ** 2 + (at_y - wanted.y) ** 2
                if (distance, at_y, at_x) < nearest:
                    nearest = distance, at_y, at_x
    distance, y, x = nearest
    return Pose(x, y, wanted.orientation, wanted.width, wanted.height), distance


@linked((Pose(0.0, 0.0, 0, 0.0, 0.0), 0.0))
def _nearest_related(canvas: Canvas, s: int, wanted: Pose, work: Array) -> tuple[Pose, float]:
    """`_nearest` in any orientation: in the wanted or tied shape, or else in an extreme one."""
    short_loops()
    slot = canvas.slots[s]
    best = wanted
    least = math.inf
    for shape in range(3 if slot.most_aspect else 1):
        for orientation in range(ORIENTATION_CODES):
            usual = tied_shape(canvas, s, orientation, (wanted.width, wanted.height))
            width, height = shape_at(slot, shape - 1.0) if shape else usual
            tried = Pose(wanted.x, wanted.y, orientation, width, height)
            pose, distance = _nearest(canvas, s, tried, work)
            if distance < least or (distance == least and orientation == wanted.orientation):
                best = pose
                least = distance
        if least < math.inf:
            break
    return best, least


@subroutine
def tied_shape(
    canvas: Canvas, s: int, orientation: int, usual: tuple[float, float]
) -> tuple[float, float]:
    """The shape that gives a soft block the outline that a relation asks of it, or else `usual`."""
    slot = canvas.slots[s]
    if not (len(canvas.relations) and slot.most_aspect):
        return usual
    across, up = tied_size(canvas.relations, canvas.moves, signed(s))
    width, height = (up, across) if orientation & 1 else (across, up)
    return usual if _is_misshapen(slot, width, height, canvas.design.tolerance) else (width, height)


@subroutine
def squeeze(canvas: Canvas, s: int, wanted: Pose, work: Array) -> tuple[Pose, bool]:
    """The nearest legal pose in any orientation and shape, and whether there is one.

    If there is none, it is the pose on the die that has the most of the macro in one free space.
    """
    short_loops()
    if len(canvas.relations):
        related, distance = _nearest_related(canvas, s, wanted, work)
        if distance < math.inf:
            return related, True
    design = canvas.design
    slot = canvas.slots[s]
    across, up = oriented_size(wanted, wanted.orientation)
    centre = wanted.x + across / 2, wanted.y + up / 2
    die = Rect(0.0, design.width, 0.0, design.height)
    best = wanted
    least = (math.inf, 0.0, 0.0, 0.0, 0.0)  # the area left out, the squared distance, and the pose
    for orientation in range(ORIENTATION_CODES):
        if not (slot.offered >> orientation) & 1:
            continue
        turned = Pose(0.0, 0.0, orientation, wanted.width, wanted.height)
        halo = space.halo_of(slot, orientation)
        free = canvas.free[: canvas.episode.free]
        for room in space.rooms_of(canvas, slot, orientation):
            for i in range(-1, len(free)):  # the room alone stands in for no free space at all
                box = box_of(room) if i < 0 else space.opening(free[i], room, halo)
                pose, missing = _fitted(design, slot, turned, centre, box, die)
                if i < 0:
                    missing += 2 * slot.area
                across, up = oriented_size(pose, orientation)
                off_x = pose.x + across / 2 - centre[0]
                off_y = pose.y + up / 2 - centre[1]
                distance = off_x**2 + off_y**2
                if (missing, distance, pose.y, pose.x, pose.width) < least:
                    least = missing, distance, pose.y, pose.x, pose.width
                    best = pose
    breach = breach_at(canvas, s, best)
    return best, least[0] == 0 and not (breach.violations or breach.is_faulty)


@kernel
def _fitted(
    design: Record, slot: Record, pose: Pose, centre: tuple[float, float], box: Rect, die: Rect
) -> tuple[Pose, float]:
    """The pose that best fits a box, nearest a centre, and the area of it that is left outside."""
    left = space.pitch_above(design, box.left)
    bottom = space.pitch_above(design, box.bottom)
    room = Pose(0.0, 0.0, 0, max(box.right - left, 0.0), max(box.top - bottom, 0.0))
    widest, tallest = oriented_size(room, pose.orientation)
    width = pose.width
    height = pose.height
    if slot.most_aspect and tallest > 0:
        width = min(max(width, slot.area / tallest), widest)
        width = clamp(width, shape_at(slot, 0.0)[0], shape_at(slot, 1.0)[0])
        height = slot.area / width
    missing = 0.0
    if max(width - widest, height - tallest) > SLACK * design.tolerance:
        missing = width * height - min(width, widest) * min(height, tallest)
        missing = max(missing, design.tolerance**2)

    across, up = oriented_size(Pose(0.0, 0.0, 0, width, height), pose.orientation)
    x = _within(design, centre[0] - across / 2, left, box.right - across, die.right - across)
    y = _within(design, centre[1] - up / 2, bottom, box.top - up, die.top - up)
    return Pose(x, y, pose.orientation, width, height), missing


@kernel
def _within(design: Record, at: float, first: float, last: float, last_on_die: float) -> float:
    """On the pitch, between two corners in either order, and above all on the die."""
    last = space.pitch_below(design, last)
    at = clamp(space.nearest_pitch(design, at), min(first, last), max(first, last))
    return clamp(at, 0.0, space.pitch_below(design, last_on_die))


@subroutine
def has_room(canvas: Canvas, s: int, work: Array) -> bool:
    """Whether the macro has any legal pose."""
    short_loops()
    slot = canvas.slots[s]
    pose = Pose(0.0, 0.0, first_orientation(slot), slot.width, slot.height)
    for room in space.rooms_of(canvas, slot, pose.orientation):
        if len(space.spans_in(canvas, slot, room, pose, work[SPANS])):
            return True
    return squeeze(canvas, s, pose, work)[1]


@kernel
def first_orientation(slot: Record) -> int:
    orientation = 0
    while not (slot.offered >> orientation) & 1:
        orientation += 1
    return orientation


@kernel
def outline_of(pose: Pose) -> Rect:
    across, up = oriented_size(pose, pose.orientation)
    return Rect(pose.x, pose.x + across, pose.y, pose.y + up)


@kernel
def with_halo(slot: Record, pose: Pose) -> Rect:
    box = outline_of(pose)
    halo = space.halo_of(slot, pose.orientation)
    return Rect(
        box.left + halo.left, box.right + halo.right, box.bottom + halo.bottom, box.top + halo.top
    )


@subroutine
def count_overlaps(padded: Array, box: Rect, tolerance: float) -> int:
    overlaps = 0
    for i in range(len(padded)):
        overlaps += space.depth(padded[i], box) > tolerance
    return overlaps


@kernel
def is_faulty(canvas: Canvas, slot: Record, pose: Pose) -> bool:
    """Whether a movable macro breaks a rule by itself: of its room, pitch, orientation or shape."""
    short_loops()
    gap = canvas.design.tolerance
    inner = space.widened(outline_of(pose), -gap)
    is_inside = False
    for room in space.rooms_of(canvas, slot, pose.orientation):
        is_inside |= space.holds(room, inner)
    off_x = abs(pose.x - space.nearest_pitch(canvas.design, pose.x))
    off_y = abs(pose.y - space.nearest_pitch(canvas.design, pose.y))
    is_misshapen = slot.most_aspect > 0 and _is_misshapen(slot, pose.width, pose.height, gap)
    is_allowed = (slot.allowed >> pose.orientation) & 1
    return not is_inside or max(off_x, off_y) > gap or is_misshapen or not is_allowed


@kernel
def _is_misshapen(slot: Record, width: float, height: float, gap: float) -> bool:
    return bool(
        (width + gap) * (height + gap) < slot.area
        or width + gap < slot.least_aspect * (height - gap)
        or width - gap > slot.most_aspect * (height + gap)
    )


@kernel
def breach_at(canvas: Canvas, s: int, pose: Pose) -> Breach:
    """Of the macro's relations with the others that are placed."""
    if not len(canvas.relations):
        return Breach(0, False, 0.0, 0.0, 0.0)
    box = outline_of(pose)
    own = Outline(box.left, box.bottom, box.right, box.top, signed(pose.orientation))
    return breach_of(canvas.relations, canvas.moves, signed(s), own)


@subroutine
def violations_at(canvas: Canvas, s: int, pose: Pose) -> tuple[int, bool]:
    """Those of a lifted macro with others, and whether it has a fault of its own."""
    slot = canvas.slots[s]
    breach = breach_at(canvas, s, pose)
    overlaps = count_overlaps(canvas.padded, with_halo(slot, pose), canvas.design.tolerance)
    return overlaps + breach.violations, breach.is_faulty or is_faulty(canvas, slot, pose)


@subroutine
def put(canvas: Canvas, s: int, pose: Pose, work: Array) -> None:
    """Place a macro exactly there, legal or not."""
    episode = canvas.episode
    slot = canvas.slots[s]
    move = canvas.moves[s]
    padded = with_halo(slot, pose)
    if move.drafted:
        episode.hpwl += disconnect(canvas, s)
    set_pose(move, pose)
    move.placed = True
    move.drafted = False
    move.faulty = False
    if not slot.fixed:
        with_others, move.faulty = violations_at(canvas, s, pose)
        episode.violations += with_others + move.faulty
        episode.placed += 1
        episode.placed_area += slot.area
        episode.right = max(episode.right, move.right)
        episode.top = max(episode.top, move.top)
    episode.hpwl += connect(canvas, s)
    set_box(canvas.padded[s], padded)
    space.occupy(canvas, padded, work)
    _write_row(canvas, s, move)


@kernel
def set_pose(move: Record, pose: Pose) -> None:
    set_box(move, outline_of(pose))
    move.width = pose.width
    move.height = pose.height
    move.orientation = pose.orientation


@subroutine
def redraft(canvas: Canvas, s: int, pose: Pose) -> None:
    """Have a drafted macro wait elsewhere."""
    canvas.episode.hpwl += disconnect(canvas, s)
    set_pose(canvas.moves[s], pose)
    canvas.episode.hpwl += connect(canvas, s)
    _write_row(canvas, s, canvas.moves[s])


@subroutine
def lift(canvas: Canvas, s: int, work: Array) -> None:
    """Take a movable macro off the die."""
    short_loops()
    episode = canvas.episode
    move = canvas.moves[s]
    padded = box_of(canvas.padded[s])
    move.placed = False
    set_box(canvas.padded[s], NOWHERE)
    if episode.violations:
        episode.violations -= violations_at(canvas, s, pose_of_move(move))[0] + move.faulty
    episode.placed -= 1
    episode.placed_area -= canvas.slots[s].area
    episode.hpwl += disconnect(canvas, s)
    space.vacate(canvas, padded, work)
    if move.right == episode.right or move.top == episode.top:
        episode.right = 0.0
        episode.top = 0.0
        for other in canvas.moves[canvas.design.fixed :]:
            if other.placed:
                episode.right = max(episode.right, other.right)
                episode.top = max(episode.top, other.top)


@kernel
def _write_row(canvas: Canvas, s: int, move: Record) -> None:
    row = canvas.rows[ROW * s :]
    design = canvas.design
    row[WIDTH] = min((move.right - move.left) / design.width, ROW_LIMIT)
    row[HEIGHT] = min((move.top - move.bottom) / design.height, ROW_LIMIT)
    row[LEFT] = clamp(move.left / design.width, -ROW_LIMIT, ROW_LIMIT)
    row[BOTTOM] = clamp(move.bottom / design.height, -ROW_LIMIT, ROW_LIMIT)
    row[PLACED] = move.placed


@subroutine
def begin(canvas: Canvas, scratch: ExactScratch) -> None:
    """Empty the die of all but the fixed macros."""
    short_loops()
    episode = canvas.episode
    episode.violations = episode.placed = episode.steps = episode.lifted = 0
    episode.right = episode.top = episode.area = episode.placed_area = 0.0
    episode.score = episode.gain = episode.reward = episode.hpwl = 0.0
    episode.extra = episode.penalty = episode.constraints = episode.goals = 0.0
    episode.done = episode.clamped = episode.dead_end = episode.undone = episode.improved = False
    episode.legal = True
    for n in range(len(canvas.nets)):
        set_box(canvas.net_boxes[n], canvas.nets[n])
        episode.hpwl += canvas.nets[n].weight * half_perimeter(canvas.nets[n])
    for i in range(len(canvas.rows)):
        canvas.rows[i] = 0
    for s in range(len(canvas.slots)):
        move = canvas.moves[s]
        move.slot = s
        slot = canvas.slots[s]
        move.placed = False
        move.drafted = canvas.design.drafted and slot.placed and not slot.fixed
        set_box(move, Rect(0.0, slot.width, 0.0, slot.height))
        if move.drafted:
            set_pose(move, starting_pose(slot))
            episode.hpwl += connect(canvas, s)
        set_box(canvas.padded[s], NOWHERE)
        _write_row(canvas, s, move)
    space.clear(canvas)
    for s in range(canvas.design.fixed):
        put(canvas, s, starting_pose(canvas.slots[U(s)]), scratch.boxes)


@kernel
def starting_pose(slot: Record) -> Pose:
    return Pose(slot.x, slot.y, signed(slot.orientation), slot.start_width, slot.start_height)


@kernel
def score_with(
    canvas: Canvas, area: float, right: float, top: float, hint: float, faults: int
) -> float:
    """The running score with one more macro of that area, which reaches so far and adds so much."""
    episode = canvas.episode
    design = canvas.design
    r_area = area_term(
        (episode.placed + (area > 0)) / (design.macros - design.fixed),
        episode.placed_area + area,
        max(episode.right, right) * max(episode.top, top),
        design.width * design.height,
    )
    scaled_hpwl = episode.hpwl * design.inverse_scale + hint
    return total_score(episode.violations + faults, scaled_hpwl, r_area)


@kernel
def reward_for(
    canvas: Canvas, area: float, right: float, top: float, hint: float, faults: int
) -> float:
    """What the objective pays for that macro."""
    if canvas.design.scores:
        return float(score_with(canvas, area, right, top, hint, faults) - canvas.episode.score)
    return 0.0 - hint - faults


@kernel
def update_totals(canvas: Canvas) -> None:
    episode = canvas.episode
    episode.area = episode.right * episode.top
    episode.legal = episode.violations == 0
    episode.score = score_with(canvas, 0.0, 0.0, 0.0, 0.0, 0)
