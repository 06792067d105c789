"""The kernel: gradient descent with momentum and noise, on wirelength plus a price for overlap.

At first overlap is cheap, so movers pass through each other and the wires order the whole die.
As its price rises they swell into a packing. Quarter turns and mirrors are continuous too, until
they snap to the nearest allowed orientation.
"""

import math

import numpy as np

from floorplan_agents.drafting.draft_records import (
    BOTTOMS,
    ENTRIES,
    EVERY_ZONE,
    LEFTS,
    OVERLAP,
    PRICE,
    RIGHT,
    RIGHT_LOAD,
    RIGHTS,
    TOP,
    TOP_LOAD,
    TOPS,
    TURNED,
    UPRIGHT,
    WIRELENGTH,
    XX,
    XY,
    YX,
    YY,
    Drafts,
    Forces,
    Netlist,
)
from floorplan_env.kernels.generator import below
from floorplan_env.kernels.jit import kernel, signed, subroutine
from floorplan_env.kernels.records import Array, Record
from floorplan_env.kernels.simd import (
    LANES,
    Lanes,
    less,
    load,
    low_zeros,
    maximum,
    minimum,
    short_loops,
    splat,
    store,
    total,
)
from floorplan_env.model.orientation import X_SIGNS, Y_SIGNS

# Bodies are near within a margin of this length, and what a mover travels in so many iterations.
NEAR_LENGTH = 0.1
NEAR_ITERATIONS = 4.0
LEAST_SMOOTHING = 1e-3  # which single precision still tells from nothing
FASTEST_RISE = 0.5  # of a price or a stiffness, in one iteration
LEAST_PRICE = 1e-3
MOST_PRICE = 1e5
LEAST_STIFFNESS = 0.3
MOST_STIFFNESS = 30.0
MOST_OVERLAP_RATIO = 3.0  # a mover's stiffness grows no faster past so many times the mean overlap
MOST_INSET_OVERLAP = 0.1
TURN_FIRST = 8.0  # at the snap, the turn counts this much more than a mirror


@kernel
def relax(runs: Array, schedules: Array, netlist: Netlist, drafts: Drafts, forces: Forces) -> None:
    """Iterate until the run's `stop`, or until `forces.near` overflows."""
    short_loops()
    run = runs[0]
    schedule = schedules[0]
    while run.progress < run.stop:
        step = _between(schedule.first_step, schedule.last_step, run.progress**schedule.step_bend)
        speed = max(run.speed, step)
        if run.travel <= 0:
            margin = NEAR_ITERATIONS * speed + NEAR_LENGTH
            _list_near(run, netlist.bodies, drafts, forces, margin)
            if run.has_overflowed:
                return
            run.travel = margin
        run.travel -= speed
        if run.progress + run.pace >= schedule.snap_at and not run.has_snapped:
            _snap(run, netlist.bodies, drafts)
        _pull(netlist, drafts, forces, max(schedule.smoothing * step, LEAST_SMOOTHING))
        _push(run, schedule, netlist.bodies, drafts, forces, step)
        _steer(run, schedule, drafts.totals, step)
        _move(run, schedule, netlist.bodies, drafts, forces, step)
        run.progress += run.pace


@kernel
def _between(first: float, last: float, share: float) -> float:
    return float(first * (last / first) ** share)


@kernel
def _row(table: Array, row: int) -> Lanes:
    return load(table, row * LANES)


@kernel
def _set(table: Array, row: int, lanes: Lanes) -> None:
    store(table, row * LANES, lanes)


@kernel
def _add(table: Array, row: int, lanes: Lanes) -> None:
    _set(table, row, _row(table, row) + lanes)


@kernel
def _all(value: float) -> Lanes:
    return splat(np.float32(value))


@kernel
def _clamp(lanes: Lanes, least: float, most: float) -> Lanes:
    return maximum(minimum(lanes, most), least)


@kernel
def _positive(lanes: Lanes) -> Lanes:
    return maximum(lanes, 0.0)


@kernel
def _magnitude(lanes: Lanes) -> Lanes:
    return maximum(lanes, lanes * -1.0)


@subroutine
def _list_near(run: Record, bodies: Array, drafts: Drafts, forces: Forces, margin: float) -> None:
    """It compares `hulls` first, those of `LANES` bodies at a time."""
    short_loops()
    hulls = forces.hulls
    _find_hulls(len(bodies), drafts, hulls, margin / 2)
    count = 0
    for i in range(run.movers):
        run.has_overflowed = count + len(bodies) > len(forces.near)
        if run.has_overflowed:
            return
        left = hulls[LEFTS, i]
        bottom = hulls[BOTTOMS, i]
        right = hulls[RIGHTS, i]
        top = hulls[TOPS, i]
        for first in range((i + 1) // LANES * LANES, len(bodies), LANES):
            across = minimum(load(hulls[RIGHTS], first), right)
            across = across - maximum(load(hulls[LEFTS], first), left)
            up = minimum(load(hulls[TOPS], first), top)
            up = up - maximum(load(hulls[BOTTOMS], first), bottom)
            touching = less(_all(0), minimum(across, up))
            while touching:
                j = first + low_zeros(touching)
                touching &= touching - np.uint64(1)
                if i < j < len(bodies):
                    zone = signed(bodies[j].zone)
                    binds = j < run.movers or zone in (signed(bodies[i].zone), EVERY_ZONE)
                    forces.near[np.uint64(count)] = j
                    count += binds and _is_near(drafts, i, j, margin)
        forces.near_stops[i] = count


@kernel
def _find_hulls(count: int, drafts: Drafts, hulls: Array, margin: float) -> None:
    for i in range(count):
        hulls[LEFTS, i] = hulls[BOTTOMS, i] = math.inf
        hulls[RIGHTS, i] = hulls[TOPS, i] = -math.inf
        for at in range(i * LANES, (i + 1) * LANES):
            hulls[LEFTS, i] = min(hulls[LEFTS, i], drafts.x[at] - drafts.half_width[at] - margin)
            hulls[BOTTOMS, i] = min(
                hulls[BOTTOMS, i], drafts.y[at] - drafts.half_height[at] - margin
            )
            hulls[RIGHTS, i] = max(hulls[RIGHTS, i], drafts.x[at] + drafts.half_width[at] + margin)
            hulls[TOPS, i] = max(hulls[TOPS, i], drafts.y[at] + drafts.half_height[at] + margin)


@kernel
def _is_near(drafts: Drafts, i: int, j: int, margin: float) -> bool:
    """In any lane."""
    across = _row(drafts.half_width, i) + margin + _row(drafts.half_width, j)
    up = _row(drafts.half_height, i) + margin + _row(drafts.half_height, j)
    across = across - _magnitude(_row(drafts.x, j) - _row(drafts.x, i))
    up = up - _magnitude(_row(drafts.y, j) - _row(drafts.y, i))
    return bool(less(_all(0), minimum(across, up)))


@subroutine
def _pull(netlist: Netlist, drafts: Drafts, forces: Forces, smoothing: float) -> None:
    """Begin the forces with the wires'.

    Each edge of a net's box draws the pins within `smoothing` of it, the nearest ones hardest.
    """
    short_loops()
    for i in range(len(netlist.bodies)):
        for table in (forces.x, forces.y, forces.stress_x, forces.stress_y, forces.overlap):
            _set(table, i, _all(0))
        for entry in range(ENTRIES):
            _set(forces.torque, ENTRIES * i + entry, _all(0))
    wirelength = _all(0)
    for net in netlist.nets:
        pins = netlist.pins[net.first : net.stop]
        left, right, bottom, top = _locate_pins(net, pins, drafts, forces)
        wirelength = wirelength + (right - left + top - bottom) * net.weight
        left = left + smoothing
        right = right - smoothing
        bottom = bottom + smoothing
        top = top - smoothing
        at_left = _positive(left - net.left)
        at_right = _positive(_all(net.right) - right)
        at_bottom = _positive(bottom - net.bottom)
        at_top = _positive(_all(net.top) - top)
        for k in range(len(pins)):
            at_left = at_left + _positive(left - _row(forces.pin_x, k))
            at_right = at_right + _positive(_row(forces.pin_x, k) - right)
            at_bottom = at_bottom + _positive(bottom - _row(forces.pin_y, k))
            at_top = at_top + _positive(_row(forces.pin_y, k) - top)
        weight = _all(net.weight)
        at_left = weight / maximum(at_left, smoothing)
        at_right = weight / maximum(at_right, smoothing)
        at_bottom = weight / maximum(at_bottom, smoothing)
        at_top = weight / maximum(at_top, smoothing)
        for k in range(len(pins)):
            x = _row(forces.pin_x, k)
            y = _row(forces.pin_y, k)
            across = _positive(left - x) * at_left - _positive(x - right) * at_right
            up = _positive(bottom - y) * at_bottom - _positive(y - top) * at_top
            _pull_pin(pins[k], across, up, forces)
    _set(drafts.totals, WIRELENGTH, wirelength)


@kernel
def _locate_pins(
    net: Record, pins: Array, drafts: Drafts, forces: Forces
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Write where a net's pins are, and give the left, right, bottom and top of its box."""
    short_loops()
    left = _all(net.left)
    right = _all(net.right)
    bottom = _all(net.bottom)
    top = _all(net.top)
    for k in range(len(pins)):
        pin = pins[k]
        i = signed(pin.mover)
        x = _row(drafts.x, i) + _row(drafts.matrix, ENTRIES * i + XX) * pin.dx
        x = x + _row(drafts.matrix, ENTRIES * i + XY) * pin.dy
        y = _row(drafts.y, i) + _row(drafts.matrix, ENTRIES * i + YX) * pin.dx
        y = y + _row(drafts.matrix, ENTRIES * i + YY) * pin.dy
        _set(forces.pin_x, k, x)
        _set(forces.pin_y, k, y)
        left = minimum(left, x)
        right = maximum(right, x)
        bottom = minimum(bottom, y)
        top = maximum(top, y)
    return left, right, bottom, top


@kernel
def _pull_pin(pin: Record, across: Lanes, up: Lanes, forces: Forces) -> None:
    i = signed(pin.mover)
    _add(forces.x, i, across)
    _add(forces.y, i, up)
    if pin.dx or pin.dy:
        _add(forces.torque, ENTRIES * i + XX, across * pin.dx)
        _add(forces.torque, ENTRIES * i + XY, across * pin.dy)
        _add(forces.torque, ENTRIES * i + YX, up * pin.dx)
        _add(forces.torque, ENTRIES * i + YY, up * pin.dy)


@subroutine
def _push(
    run: Record, schedule: Record, bodies: Array, drafts: Drafts, forces: Forces, step: float
) -> None:
    """Add the gradient of the overlaps' area. It fades at first touch, and where centres meet."""
    short_loops()
    per_depth = np.float32(1 / (schedule.softness * step))
    per_offset = np.float32(1 / schedule.core)
    inset = minimum(_row(drafts.totals, OVERLAP), MOST_INSET_OVERLAP) * schedule.inset
    for row in (OVERLAP, RIGHT_LOAD, TOP_LOAD):
        _set(drafts.totals, row, _all(0))
    first = 0
    for i in range(run.movers):
        x = _row(drafts.x, i)
        y = _row(drafts.y, i)
        half_width = _row(drafts.half_width, i)
        half_height = _row(drafts.half_height, i)
        price = _row(drafts.stiffness, i) * _row(drafts.totals, PRICE)
        force_x = force_y = stress_x = stress_y = overlap = _all(0)
        for other in forces.near[first : forces.near_stops[i]]:
            j = signed(other)
            dx = _row(drafts.x, j) - x
            dy = _row(drafts.y, j) - y
            depth_x = _positive(half_width + _row(drafts.half_width, j) - _magnitude(dx))
            depth_y = _positive(half_height + _row(drafts.half_height, j) - _magnitude(dy))
            width = minimum(depth_x, minimum(half_width, _row(drafts.half_width, j)) * 2.0)
            height = minimum(depth_y, minimum(half_height, _row(drafts.half_height, j)) * 2.0)
            pair_price = price * _row(drafts.stiffness, j)
            push_x = minimum(depth_x * per_depth, 1.0) * height * pair_price
            push_y = minimum(depth_y * per_depth, 1.0) * width * pair_price
            rightward = _clamp(dx * per_offset, -1.0, 1.0) * push_x
            upward = _clamp(dy * per_offset, -1.0, 1.0) * push_y
            _receive(forces, j, (rightward, upward), (push_x, push_y), width * height)
            force_x = force_x - rightward
            force_y = force_y - upward
            stress_x = stress_x + push_x
            stress_y = stress_y + push_y
            overlap = overlap + width * height
        first = forces.near_stops[i]
        _receive(forces, i, (force_x, force_y), (stress_x, stress_y), overlap)
        _push_off_walls(
            bodies[i], i, price * schedule.wall_stiffness, per_depth, inset, drafts, forces
        )
        side = 2 * math.sqrt(bodies[i].quarter)
        _add(drafts.totals, OVERLAP, _row(forces.overlap, i) / (2 * side * run.movers))


@kernel
def _receive(
    forces: Forces, i: int, force: tuple[Lanes, Lanes], stress: tuple[Lanes, Lanes], overlap: Lanes
) -> None:
    _add(forces.x, i, force[0])
    _add(forces.y, i, force[1])
    _add(forces.stress_x, i, stress[0])
    _add(forces.stress_y, i, stress[1])
    _add(forces.overlap, i, overlap)


@kernel
def _push_off_walls(
    body: Record,
    i: int,
    price: Lanes,
    per_depth: np.float32,
    inset: Lanes,
    drafts: Drafts,
    forces: Forces,
) -> None:
    """Push a mover into its box and the outline.

    While movers overlap, the box is drawn in by the share `inset`. Otherwise they would set in rows
    that are too long for it, and that no small move could mend.
    """
    x = _row(drafts.x, i)
    y = _row(drafts.y, i)
    half_width = _row(drafts.half_width, i)
    half_height = _row(drafts.half_height, i)
    reach_x = half_width + inset * (body.right - body.left)
    reach_y = half_height + inset * (body.top - body.bottom)
    past_left = _positive(reach_x - x + body.left)
    past_right = _positive(x + reach_x - minimum(_row(drafts.totals, RIGHT), body.right))
    past_bottom = _positive(reach_y - y + body.bottom)
    past_top = _positive(y + reach_y - minimum(_row(drafts.totals, TOP), body.top))
    from_left = minimum(past_left * per_depth, 1.0) * half_height * price
    from_right = minimum(past_right * per_depth, 1.0) * half_height * price
    from_bottom = minimum(past_bottom * per_depth, 1.0) * half_width * price
    from_top = minimum(past_top * per_depth, 1.0) * half_width * price
    outside = ((past_left + past_right) * half_height + (past_bottom + past_top) * half_width) * 2.0
    force = from_left - from_right, from_bottom - from_top
    _receive(forces, i, force, (from_left + from_right, from_bottom + from_top), outside)
    _add(drafts.totals, RIGHT_LOAD, from_right)
    _add(drafts.totals, TOP_LOAD, from_top)


@kernel
def _steer(run: Record, schedule: Record, totals: Array, step: float) -> None:
    """Raise the price while there is too much overlap, and let the outline yield to its loads."""
    short_loops()
    allowed = schedule.overlap + schedule.jitter * step
    for lane in range(LANES):
        excess = math.log(totals[OVERLAP * LANES + lane] / allowed / 2 + 0.5)
        rise = min(schedule.price_rate * run.pace * excess, FASTEST_RISE)
        price = totals[PRICE * LANES + lane] * math.exp(rise)
        totals[PRICE * LANES + lane] = min(max(price, LEAST_PRICE), MOST_PRICE)
    if run.pressure:
        right = _row(totals, RIGHT)
        top = _row(totals, TOP)
        right_yield = _balance(_row(totals, RIGHT_LOAD), top * run.pressure)
        top_yield = _balance(_row(totals, TOP_LOAD), right * run.pressure)
        _set(totals, RIGHT, _clamp(right + right_yield * step, NEAR_LENGTH, run.die_width))
        _set(totals, TOP, _clamp(top + top_yield * step, NEAR_LENGTH, run.die_height))


@kernel
def _balance(outward: Lanes, inward: Lanes) -> Lanes:
    balance: Lanes = (outward - inward) / (outward + inward)
    return balance


@subroutine
def _move(
    run: Record, schedule: Record, bodies: Array, drafts: Drafts, forces: Forces, step: float
) -> None:
    """A mover's inertia grows with the forces that it may meet, so that none throws it far."""
    short_loops()
    noise = _between(schedule.first_noise, schedule.last_noise, run.progress) * step
    usual_overlap = maximum(_row(drafts.totals, OVERLAP), schedule.overlap) * 2.0
    stiffening = min(schedule.stiffness_rate * run.pace, FASTEST_RISE)
    bounce = _row(drafts.totals, PRICE) * schedule.bounce
    momentum = np.float32(schedule.momentum / (1 + schedule.cooling * (run.speed / step) ** 2))
    speeds = _all(0)
    for i in range(run.movers):
        body = bodies[i]
        stress = _row(forces.stress_x, i) + _row(forces.stress_y, i)
        stiffness = _row(drafts.stiffness, i)
        side = _row(drafts.half_width, i) + _row(drafts.half_height, i)
        inertia = stress * schedule.damping + stiffness * side * bounce + body.weight
        rate = _all(step * body.stride) / inertia
        jolt = np.float32(noise * body.stride / math.sqrt(body.weight))
        run.random, at = below(run.random, len(forces.noise) - 2 * LANES)
        speed_x = _row(drafts.speed_x, i) * momentum + _row(forces.x, i) * rate
        speed_y = _row(drafts.speed_y, i) * momentum + _row(forces.y, i) * rate
        speed_x = speed_x + load(forces.noise, at) * jolt
        speed_y = speed_y + load(forces.noise, at + LANES) * jolt
        speeds = speeds + maximum(_magnitude(speed_x), _magnitude(speed_y))
        _set(drafts.speed_x, i, speed_x)
        _set(drafts.speed_y, i, speed_y)
        _set(drafts.x, i, _clamp(_row(drafts.x, i) + speed_x, body.left, body.right))
        _set(drafts.y, i, _clamp(_row(drafts.y, i) + speed_y, body.bottom, body.top))

        ratio = _row(forces.overlap, i) / (usual_overlap * (4 * body.quarter))
        growth = (minimum(ratio, MOST_OVERLAP_RATIO) - 1.0) * stiffening + 1.0
        _set(drafts.stiffness, i, _clamp(stiffness * growth, LEAST_STIFFNESS, MOST_STIFFNESS))

        if body.is_soft or not run.has_snapped:
            _turn(run, schedule, body, i, inertia, drafts, forces)
            _shape(body, i, drafts)
    run.speed = total(speeds) / (LANES * run.movers)


@kernel
def _turn(
    run: Record,
    schedule: Record,
    body: Record,
    i: int,
    inertia: Lanes,
    drafts: Drafts,
    forces: Forces,
) -> None:
    """Follow the stress and the wires, and more and more each choice that is already half made."""
    short_loops()
    haste = run.pace * run.progress
    span = body.last_half - body.first_half
    slenderness = _row(drafts.half_height, i) / _row(drafts.half_width, i)
    twist = (_row(forces.stress_y, i) * slenderness - _row(forces.stress_x, i)) * span
    if body.leverage and body.allowed & (body.allowed - 1) and not run.has_snapped:
        for entry in range(ENTRIES):
            torque = _row(forces.torque, ENTRIES * i + entry)
            mirror = _row(drafts.mirrors, ENTRIES * i + entry)
            if not body.is_soft:
                twist = twist + torque * mirror * (1.0 if entry in (XY, YX) else -1.0)
            mirror = mirror * (1 + schedule.mirror_push * haste)
            mirror = mirror + torque * (schedule.mirror_rate * run.pace / body.leverage)
            _set(drafts.mirrors, ENTRIES * i + entry, _clamp(mirror, -1.0, 1.0))
    if body.is_soft or (body.allowed & UPRIGHT and body.allowed & TURNED):
        turn = _row(drafts.turn, i)
        if not body.is_soft:
            turn = turn + (turn - 0.5) * (schedule.turn_push * haste)
        turn = turn + twist / inertia * (schedule.turn_rate * run.pace / (abs(span) + NEAR_LENGTH))
        _set(drafts.turn, i, _clamp(turn, 0.0, 1.0))


@kernel
def _shape(body: Record, i: int, drafts: Drafts) -> None:
    """Bring a mover's size and matrix up to date with its turn and mirrors."""
    turn = _row(drafts.turn, i)
    half_width = turn * (body.last_half - body.first_half) + body.first_half
    half_height = _all(body.quarter) / half_width
    _set(drafts.half_width, i, half_width)
    _set(drafts.half_height, i, half_height)
    along_x = along_y = _all(1) - turn
    if body.is_soft:
        along_x = half_width / body.half_width
        along_y = half_height / body.half_height
        turn = _all(0)
    at = ENTRIES * i
    _set(drafts.matrix, at + XX, _row(drafts.mirrors, at + XX) * along_x)
    _set(drafts.matrix, at + XY, _row(drafts.mirrors, at + XY) * turn)
    _set(drafts.matrix, at + YX, _row(drafts.mirrors, at + YX) * turn)
    _set(drafts.matrix, at + YY, _row(drafts.mirrors, at + YY) * along_y)


@subroutine
def _snap(run: Record, bodies: Array, drafts: Drafts) -> None:
    """Give each mover the allowed orientation that is nearest to its turn and mirrors."""
    short_loops()
    for i in range(run.movers):
        body = bodies[i]
        for lane in range(LANES):
            mirrors = drafts.mirrors[ENTRIES * i * LANES + lane :]
            turn = 0.0 if body.is_soft else drafts.turn[i * LANES + lane]
            best = (-math.inf, 0)
            for code in range(len(X_SIGNS)):
                x, y, share = (XY, YX, turn) if code & 1 else (XX, YY, 1 - turn)
                fit = X_SIGNS[code] * mirrors[x * LANES] + Y_SIGNS[code] * mirrors[y * LANES]
                if (body.allowed >> code) & 1 and fit + TURN_FIRST * share > best[0]:
                    best = fit + TURN_FIRST * share, code
            code = best[1]
            mirrors[XX * LANES] = mirrors[XY * LANES] = X_SIGNS[code]
            mirrors[YX * LANES] = mirrors[YY * LANES] = Y_SIGNS[code]
            if not body.is_soft:
                drafts.turn[i * LANES + lane] = code & 1
        _shape(body, i, drafts)
    run.has_snapped = True
    run.travel = 0.0
