"""A macro's wires: joining and leaving its nets, and what it would add to them at any position."""

import math
from typing import NamedTuple

from floorplan_env.kernels.exact.records import Canvas, ExactScratch, Pose, Rect
from floorplan_env.kernels.exact.space import U, around, box_of, set_box
from floorplan_env.kernels.jit import kernel, signed, subroutine
from floorplan_env.kernels.records import Array, Record
from floorplan_env.kernels.simd import (
    LANES,
    load,
    maximum,
    minimum,
    short_loops,
    splat,
    store,
    total,
)
from floorplan_env.kernels.wires import oriented_box, oriented_size
from floorplan_env.model.score import hpwl_scale

# A profile is a cost along one axis: x or y, for the macro as it is or mirrored along that axis.
X, MIRRORED_X, Y, MIRRORED_Y = range(4)
# The rows of `ExactScratch.terms`: the weights, and for each profile where a term begins and ends.
WEIGHTS = 0
LOWS = 1
HIGHS = 5
TERM_ROWS = 9
# Term 0 is the pull of the macros to come, and the rest are nets.
WITH_PULL = 0
NETS_ONLY = 1
# The pull on a drafted macro, as shares of its own nets' weight and of a mean macro's.
DRAFT_PULL = 0.5
LEAST_DRAFT_PULL = 0.5


class Profiles(NamedTuple):
    """The scaled HPWL that a macro adds at a corner (x, y): `own`, plus a convex cost of each.

    A term costs nothing between its low and its high, and its weight for each unit beyond them.
    """

    terms: Array
    length: int
    own: float  # of the nets that only its own pins reach so far, less what it added in a draft


@kernel
def pins_of(link: Record, orientation: int, width: float, height: float) -> Rect:
    """The box around a link's pins, from the centre of a macro of that shape."""
    shares = Rect(
        link.share_left * width,
        link.share_right * width,
        link.share_bottom * height,
        link.share_top * height,
    )
    return Rect(*oriented_box(around(link, shares), orientation))


@kernel
def _placed_pins(link: Record, move: Record) -> Rect:
    pins = pins_of(link, move.orientation, move.width, move.height)
    x = (move.left + move.right) / 2
    y = (move.bottom + move.top) / 2
    return Rect(x + pins.left, x + pins.right, y + pins.bottom, y + pins.top)


@kernel
def half_perimeter(box: Rect) -> float:
    return max(0.0, box.right - box.left) + max(0.0, box.top - box.bottom)


@kernel
def connect(canvas: Canvas, s: int) -> float:
    """Add a placed macro's pins to their nets' boxes, and return the HPWL's growth."""
    short_loops()
    slot = canvas.slots[s]
    growth = 0.0
    for i in range(slot.first, slot.stop):
        link = canvas.links[i]
        box = canvas.net_boxes[link.net]
        before = half_perimeter(box)
        set_box(box, around(box, _placed_pins(link, canvas.moves[s])))
        growth += link.weight * (half_perimeter(box) - before)
    return growth


@subroutine
def _box_without(canvas: Canvas, net: Record, s: int) -> Rect:
    """The box around a net's terminals, and its pins on the other placed or drafted macros."""
    short_loops()
    box = box_of(net)
    for member in canvas.members[net.first : net.stop]:
        move = canvas.moves[member.macro]
        if (move.placed | move.drafted) and member.macro != s:
            box = around(box, _placed_pins(member, move))
    return box


@kernel
def disconnect(canvas: Canvas, s: int) -> float:
    """Take a macro's pins off its nets, and return the HPWL's growth."""
    short_loops()
    slot = canvas.slots[s]
    growth = 0.0
    for i in range(slot.first, slot.stop):
        net = canvas.nets[canvas.links[i].net]
        shrunk = _box_without(canvas, net, s)
        box = canvas.net_boxes[canvas.links[i].net]
        growth += net.weight * (half_perimeter(shrunk) - half_perimeter(box))
        set_box(box, shrunk)
    return growth


@subroutine
def growth(canvas: Canvas, s: int, t: int, scratch: ExactScratch) -> float:
    """The HPWL's, if the nets followed a macro that has moved, and a second unless that is -1."""
    short_loops()
    grown = 0.0
    for is_counting in (True, False):  # and then clearing the marks on the nets that are counted
        for macro in (s, t):
            for link in canvas.links[canvas.slots[macro].first : canvas.slots[macro].stop]:
                if is_counting and macro >= 0 and not scratch.waiting[link.net]:
                    after = half_perimeter(_box_without(canvas, canvas.nets[link.net], -1))
                    grown += link.weight * (after - half_perimeter(canvas.net_boxes[link.net]))
                scratch.waiting[link.net] = is_counting
    return grown


@subroutine
def find_pull(canvas: Canvas, s: int, scratch: ExactScratch) -> None:
    """Each neighbour to come is a spring from this macro to its other nets' placed pins.

    A drafted macro is instead pulled to its place in the draft, with a share of its nets' weight.
    """
    short_loops()
    outlook = scratch.outlook[0]
    slot = canvas.slots[s]
    outlook.weight = 0.0
    outlook.waiting = 0.0
    tied = 0
    for i in range(slot.first, slot.stop):
        net = canvas.nets[canvas.links[i].net]
        others = -1
        for j in range(net.first, net.stop):
            others += not canvas.moves[canvas.members[j].macro].placed
        scratch.waiting[canvas.links[i].net] = 1
        outlook.weight += net.weight
        outlook.waiting += net.weight * (others > 0)
        for j in range(net.first, net.stop if others > 0 and net.weight else net.first):
            other = signed(canvas.members[j].macro)
            if other != s and not canvas.moves[other].placed:
                scratch.tied[tied] = other
                tied += not scratch.ties[other]
                scratch.ties[other] += net.weight / others

    pull = 0.0
    x = 0.0
    y = 0.0
    for k in range(tied):
        other = scratch.tied[k]
        weight = held = held_x = held_y = 0.0
        for i in range(canvas.slots[other].first, canvas.slots[other].stop):
            link = canvas.links[i]
            box = canvas.net_boxes[link.net]
            weight += link.weight
            if box.left <= box.right and not scratch.waiting[link.net]:
                held += link.weight
                held_x += link.weight * (box.left + box.right) / 2
                held_y += link.weight * (box.bottom + box.top) / 2
        share = scratch.ties[other] / weight
        scratch.ties[other] = 0.0
        pull += share * held
        x += share * held_x
        y += share * held_y
    for i in range(slot.first, slot.stop):
        scratch.waiting[canvas.links[i].net] = 0
    move = canvas.moves[s]
    if move.drafted:
        outlook.pull = DRAFT_PULL * outlook.weight + LEAST_DRAFT_PULL * _mean_weight(canvas)
        outlook.x = (move.left + move.right) / 2
        outlook.y = (move.bottom + move.top) / 2
        return
    outlook.pull = pull
    outlook.x = x / pull if pull > 0 else canvas.design.width / 2
    outlook.y = y / pull if pull > 0 else canvas.design.height / 2


@kernel
def _mean_weight(canvas: Canvas) -> float:
    """The nets' total weight over the macros, or 0 with no nets."""
    design = canvas.design
    if not design.inverse_scale:
        return 0.0
    return float(1 / design.inverse_scale / hpwl_scale(design.width, design.height, design.macros))


@subroutine
def profiles_of(canvas: Canvas, s: int, pose: Pose, outlook: Record, terms: Array) -> Profiles:
    """For a macro in the orientation and shape of `pose`."""
    short_loops()
    slot = canvas.slots[s]
    width, height = oriented_size(pose, pose.orientation)
    inverse_scale = canvas.design.inverse_scale
    centre = Rect(outlook.x, outlook.x, outlook.y, outlook.y)
    _set_term(
        terms, 0, outlook.pull * inverse_scale, centre, Rect(0.0, 0.0, 0.0, 0.0), width, height
    )
    count = 1
    own = 0.0
    for i in range(slot.first, slot.stop):
        link = canvas.links[i]
        box = box_of(canvas.net_boxes[link.net])
        if canvas.moves[s].drafted:  # its own pins are in that box
            own -= link.weight * inverse_scale * half_perimeter(box)
            box = _box_without(canvas, canvas.nets[link.net], s)
            own += link.weight * inverse_scale * half_perimeter(box)
        pins = pins_of(link, pose.orientation, pose.width, pose.height)
        if box.left <= box.right:
            _set_term(terms, count, link.weight * inverse_scale, box, pins, width, height)
            count += 1
        else:
            own += link.weight * inverse_scale * half_perimeter(pins)
    store(terms[WEIGHTS], count, splat(0.0))
    return Profiles(terms, count, own)


@kernel
def _set_term(
    terms: Array, k: int, weight: float, box: Rect, pins: Rect, width: float, height: float
) -> None:
    at = U(k)
    terms[WEIGHTS, at] = weight
    terms[LOWS + X, at] = box.left - (width / 2 + pins.left)
    terms[HIGHS + X, at] = box.right - (width / 2 + pins.right)
    terms[LOWS + MIRRORED_X, at] = box.left - (width / 2 - pins.right)
    terms[HIGHS + MIRRORED_X, at] = box.right - (width / 2 - pins.left)
    terms[LOWS + Y, at] = box.bottom - (height / 2 + pins.bottom)
    terms[HIGHS + Y, at] = box.top - (height / 2 + pins.top)
    terms[LOWS + MIRRORED_Y, at] = box.bottom - (height / 2 - pins.top)
    terms[HIGHS + MIRRORED_Y, at] = box.top - (height / 2 - pins.bottom)


@kernel
def cost_at(profiles: Profiles, profile: int, first: int, at: float) -> float:
    """The sum of the terms from `first` on."""
    short_loops()
    terms = profiles.terms
    cost = splat(0.0)
    for k in range(first, profiles.length, LANES):
        short = maximum(load(terms[LOWS + profile], k) - at, 0.0)
        past = minimum(load(terms[HIGHS + profile], k) - at, 0.0)
        cost = cost + (short - past) * load(terms[WEIGHTS], k)
    return total(cost)


@subroutine
def cheapest(profiles: Profiles, profile: int, first: int, is_last: bool) -> float:
    """The first position at which the terms cost least, or the last. It is infinite if all do."""
    short_loops()
    terms = profiles.terms
    below = -math.inf
    found = math.inf
    for row in (LOWS + profile, HIGHS + profile):
        for k in range(first, profiles.length):
            at = terms[row, U(k)]
            if not below < at < found or not terms[WEIGHTS, U(k)]:
                continue
            rising = 0.0
            falling = 0.0
            for j in range(first, profiles.length):
                rising += terms[WEIGHTS, U(j)] * (terms[HIGHS + profile, U(j)] <= at)
                falling += terms[WEIGHTS, U(j)] * (terms[LOWS + profile, U(j)] > at)
            if rising > falling * (1 + 1e-9 if is_last else 1 - 1e-9):
                found = at
            else:
                below = at
    return found
