"""Laying a design's blueprint out for play, and finding its rooms."""

import math
from typing import NamedTuple

from floorplan_env.kernels.exact import moves, space
from floorplan_env.kernels.exact.records import TERMINAL, AllDesigns, Blueprint, Rect
from floorplan_env.kernels.exact.short_list import UPRIGHT
from floorplan_env.kernels.exact.space import NOWHERE, around, set_box
from floorplan_env.kernels.jit import kernel, signed
from floorplan_env.kernels.order import Ordering, choose_order
from floorplan_env.kernels.records import Array, Record, Source
from floorplan_env.kernels.simd import short_loops
from floorplan_env.kernels.transition import hpwl_scale
from floorplan_env.model.score import TOLERANCE


class Destination(NamedTuple):
    """Where a design goes in the tables, and how it is played. `HEADER` explains the fields."""

    row: int
    first_slot: int
    first_link: int
    first_net: int
    first_zone: int
    first_box: int
    order: int
    offered: int
    scores: int


@kernel
def prepare(
    blueprint: Blueprint, designs: AllDesigns, to: Destination, ranks: Array, pull: Array
) -> None:
    """Fill a design's rows of the tables, which have room for a link for each pin.

    `ranks` has two numbers for each macro, and `pull` one.
    """
    short_loops()
    designs.headers[to.row] = blueprint.header[0]
    design = designs.headers[to.row]
    design.macros = len(blueprint.macros)
    design.nets = len(blueprint.weights)
    design.first_slot = to.first_slot
    design.first_link = to.first_link
    design.first_net = to.first_net
    design.first_zone = to.first_zone
    design.first_box = to.first_box
    design.order = to.order
    design.offered = to.offered
    design.scores = to.scores
    macros = blueprint.macros
    slots = designs.slots[design.first_slot : design.first_slot + design.macros]
    nets = designs.nets[design.first_net : design.first_net + design.nets]
    members = designs.members[design.first_link :]
    members = members[: _link(blueprint, nets, members, ranks)]
    links = designs.links[design.first_link : design.first_link + len(members)]
    _measure(design, blueprint)
    choose_order(design, slots, links, Ordering(Source(macros, nets, members), ranks, pull))

    for member in members:
        member.macro = macros[member.macro].slot
    for s in range(len(slots)):
        first = slots[s].first
        stop = slots[s].stop
        slots[s] = macros[slots[s].macro]
        slots[s].first = first
        slots[s].stop = stop
    for i in range(len(blueprint.zones)):
        designs.zones[design.first_zone + i] = blueprint.zones[i]
    for i in range(len(blueprint.boxes)):
        designs.boxes[design.first_box + i] = blueprint.boxes[i]
    for slot in slots:
        _choose_orientations(slot, design.offered, links, blueprint.zones)


@kernel
def _link(blueprint: Blueprint, nets: Array, links: Array, latest: Array) -> int:
    """Merge the pins that one macro has on one net, and count those links."""
    short_loops()
    macros = blueprint.macros
    pins = blueprint.pins
    for m in range(len(macros)):
        macros[m].links = 0
        latest[m] = -1  # its last link so far
    count = 0
    p = 0
    for n in range(len(nets)):
        net = nets[n]
        set_box(net, NOWHERE)
        net.weight = blueprint.weights[n]
        net.first = count
        terminals = 0
        x = y = 0.0
        while p < len(pins) and pins[p].net == n:
            pin = pins[p]
            p += 1
            if pin.macro == TERMINAL:
                set_box(net, around(net, Rect(pin.dx, pin.dx, pin.dy, pin.dy)))
                terminals += 1
                x += pin.dx
                y += pin.dy
                continue
            if latest[pin.macro] < net.first:
                latest[pin.macro] = count
                macros[pin.macro].links += 1
                _begin_link(links[count], n, pin.macro, net.weight)
                count += 1
            _add_pin(links[latest[pin.macro]], pin)
        net.stop = count
        net.has_terminal = terminals > 0
        net.terminal_x = x / max(terminals, 1)
        net.terminal_y = y / max(terminals, 1)
    return count


@kernel
def _begin_link(link: Record, net: int, macro: int, weight: float) -> None:
    set_box(link, NOWHERE)
    link.share_left, link.share_right, link.share_bottom, link.share_top = NOWHERE
    link.net = net
    link.macro = macro
    link.weight = weight


@kernel
def _add_pin(link: Record, pin: Record) -> None:
    point = Rect(pin.dx, pin.dx, pin.dy, pin.dy)
    if pin.relative:
        shares = Rect(link.share_left, link.share_right, link.share_bottom, link.share_top)
        link.share_left, link.share_right, link.share_bottom, link.share_top = around(shares, point)
    else:
        set_box(link, around(link, point))


@kernel
def _measure(design: Record, blueprint: Blueprint) -> None:
    short_loops()
    weight = 0.0
    for n in range(len(blueprint.weights)):
        weight += blueprint.weights[n]
    design.inverse_scale = 1 / hpwl_scale(design.width, design.height, weight) if weight else 0.0
    design.tolerance = TOLERANCE * max(design.width, design.height)
    design.fixed = 0
    design.movable_area = design.margin = 0.0
    design.narrowest = math.inf
    for macro in blueprint.macros:
        design.fixed += macro.fixed
        if macro.fixed:
            continue
        width = moves.shape_at(macro, 0.0)[0] + macro.halo_left + macro.halo_right
        height = moves.shape_at(macro, 1.0)[1] + macro.halo_bottom + macro.halo_top
        design.narrowest = min(design.narrowest, width, height)
        design.movable_area += macro.area
        halo = max(macro.halo_left, macro.halo_right, macro.halo_bottom, macro.halo_top)
        design.margin = max(design.margin, halo)


@kernel
def _choose_orientations(slot: Record, offered: int, links: Array, zones: Array) -> None:
    """The short list need not try orientations that differ in nothing from one that it does."""
    short_loops()
    slot.offered = signed(slot.allowed) & offered
    own = zones[slot.zone : slot.zone + moves.ORIENTATION_CODES]
    mirrors_alike = slot.halo_left == slot.halo_right and slot.halo_bottom == slot.halo_top
    for orientation in range(moves.ORIENTATION_CODES):
        mirrors_alike &= own[orientation].first == own[orientation & 1].first
        mirrors_alike &= own[orientation].stop == own[orientation & 1].stop
    slot.mirrors_alike = mirrors_alike
    slot.distinct = slot.offered

    are_pins_central = True
    for link in links[slot.first : slot.stop]:
        furthest = max(-link.left, link.right, -link.bottom, link.top)
        furthest_share = max(-link.share_left, link.share_right, -link.share_bottom, link.share_top)
        are_pins_central &= max(furthest, furthest_share) == 0
    if not (mirrors_alike and are_pins_central):
        return
    upright = signed(slot.offered) & UPRIGHT
    turned = signed(slot.offered) & ~UPRIGHT
    is_square = slot.width == slot.height and slot.halo_left == slot.halo_bottom
    if slot.most_aspect:
        is_square = abs(slot.least_aspect * slot.most_aspect - 1) < TOLERANCE
    if upright and is_square and own[0].first == own[1].first and own[0].stop == own[1].stop:
        turned = 0
    slot.distinct = (upright & -upright) | (turned & -turned)  # the lowest bit of each


@kernel
def carve(header: Array, walls: Array, rooms: Array, work: Array, count: Array) -> None:
    """Write the maximal rectangles that some walls leave of a die, and their count or OVERFLOW."""
    short_loops()
    design = header[0]
    die = Rect(0.0, design.width, 0.0, design.height)
    set_box(rooms[0], die)
    count[0] = 1
    for wall in walls:
        if count[0] != space.OVERFLOW:
            count[0] = space.cut(rooms, count[0], space.box_of(wall), die, design, work)
