"""The kernel that draws a design's nets, pins and terminals.

A module is a run of the macros as they are listed, and nets never look at the known placement.
Each choice is made with the odds of what is still owed, so that totals come out as planned.
"""

import math

from floorplan_env.chips.chip_records import MOST_TICKETS, ChipScratch
from floorplan_env.chips.packing import TYPICAL_AREA
from floorplan_env.chips.rng import below, geometric, nearest, uniform
from floorplan_env.kernels.exact.records import TERMINAL, Blueprint
from floorplan_env.kernels.jit import kernel, signed, subroutine
from floorplan_env.kernels.records import Array, Record
from floorplan_env.kernels.simd import short_loops

TYPICAL_TICKETS = 8
GLOBAL_SHARE = 0.4  # of the pins beyond two to a net, in a design that has nets such as a clock
WIDEST_BUS = 64
LARGEST_NET = 128
LAST_NETS = 8


@kernel
def wire(plan: Record, blueprint: Blueprint, sites: Array, scratch: ChipScratch) -> None:
    """Fill in the pins and the weights. `sites` has a row beyond the macros'."""
    short_loops()
    pins = blueprint.pins
    tickets = scratch.tickets
    _deal_tickets(plan, blueprint.macros, sites, tickets)
    spare = plan.pins - 2 * plan.nets
    global_pins = int(spare * GLOBAL_SHARE) if plan.has_global_nets else 0
    terminals = plan.terminals
    local = nearest(plan.locality * (plan.nets - plan.terminals))
    copies = min(nearest(plan.buses * plan.nets), plan.nets - plan.macros)
    corner = uniform(plan)
    largest = min(plan.macros, LARGEST_NET)
    net = 0
    p = 0
    driver = 0  # the macros before this one drive a net
    while net < plan.nets:
        left = plan.nets - net
        has_terminal = uniform(plan) * left < terminals
        is_local = not has_terminal and uniform(plan) * (left - terminals) < local
        kin = terminals if has_terminal else local if is_local else left - terminals - local
        most = min(min(copies, kin - 1), WIDEST_BUS - 1)
        width = 1 + geometric(plan, copies / (left - copies), most)
        # Those that the nets to come are unlikely to use go to the ordinary nets.
        global_pins = min(global_pins, 2 * (left - local) if left >= LAST_NETS else 0)
        mean = (spare - global_pins) / left
        extra = geometric(plan, mean, LARGEST_NET - 2)
        if LAST_NETS * width > left:  # too few nets follow to make up for a stray draw
            extra = int(mean + uniform(plan))
        if not is_local and uniform(plan) * (left - local) * largest < 2 * global_pins:
            width = 1
            extra = min(global_pins, below(plan, largest - 1))
            global_pins -= extra
        if width == left:  # the last net takes the pins that are left
            width = max(width - 1, 1)
        extra = spare if left == 1 else min(extra, spare // width)
        spare -= extra * width
        global_pins = min(global_pins, spare // 2)
        copies = min(copies - (width - 1), left - width - 1)
        terminals -= width if has_terminal else 0
        local -= width if is_local else 0

        if driver < plan.macros:
            pins[p].macro = driver
            driver += 1
        else:
            pins[p].macro = tickets[below(plan, sites[plan.macros].ticket)]
        degree = 2 + extra
        on_macros = degree - 1 if has_terminal else degree
        _choose_sinks(plan, pins[p : p + on_macros], sites, tickets, net, is_local, has_terminal)
        along = corner + pins[p].macro / plan.macros + (1 - plan.locality) * uniform(plan)
        first = p
        for _ in range(width):
            blueprint.weights[net] = 1.0
            for i in range(degree):
                pin = pins[p]
                pin.net = net
                if i < on_macros:
                    pin.macro = pins[first + i].macro
                    _place_pin(plan, pin, blueprint.macros[pin.macro], sites[pin.macro].repeated)
                else:
                    _place_terminal(plan, pin, scratch.pads, along - int(along))
                p += 1
            net += 1


@kernel
def _deal_tickets(plan: Record, macros: Array, sites: Array, tickets: Array) -> None:
    """At full `area_bias`, a macro's tickets grow as its area to the power of 3/4."""
    short_loops()
    dealt = 0
    for m in range(plan.macros):
        side = math.sqrt(macros[m].area / TYPICAL_AREA)
        weight = 1 + plan.area_bias * (side * math.sqrt(side) - 1)
        sites[m].ticket = dealt
        sites[m].net = -1
        for _ in range(min(1 + int(TYPICAL_TICKETS * weight), MOST_TICKETS)):
            tickets[dealt] = m
            dealt += 1
    sites[plan.macros].ticket = dealt


@subroutine
def _module(macro: int, modules: int, macros: int) -> tuple[int, int]:
    """The first macro of its module, on a level with so many, and the first of the next."""
    module = macro * modules // macros
    first = (module * macros + modules - 1) // modules
    stop = ((module + 1) * macros + modules - 1) // modules
    return first, stop


@kernel
def _choose_sinks(
    plan: Record,
    pins: Array,
    sites: Array,
    tickets: Array,
    net: int,
    is_local: bool,
    has_terminal: bool,
) -> None:
    """Choose the macros after the first, from a module around it.

    A net that is not local leaves its innermost module, and then each next one with the odds of
    1 - `locality`. A net with more pins than its module has macros has several on some of them.
    """
    short_loops()
    driver = signed(pins[0].macro)
    modules = 1
    for _ in range(plan.levels):
        modules *= plan.fanout
    first, stop = _module(driver, modules, plan.macros)
    inner_first = driver
    inner_stop = driver + 1
    climbs = not is_local and (not has_terminal or uniform(plan) >= plan.locality)
    while climbs and modules > 1:
        inner_first = first
        inner_stop = stop
        modules //= plan.fanout
        first, stop = _module(driver, modules, plan.macros)
        climbs = stop - first < len(pins) or uniform(plan) >= plan.locality

    sites[driver].net = net
    for i in range(1, len(pins)):
        # The first sink lies outside the module that the net has left.
        skipped = sites[inner_stop].ticket - sites[inner_first].ticket if i == 1 else 0
        ticket = sites[first].ticket
        ticket += below(plan, sites[stop].ticket - ticket - skipped)
        macro = signed(tickets[ticket + skipped if ticket >= sites[inner_first].ticket else ticket])
        while sites[macro].net == net and i < stop - first:
            macro = macro + 1 if macro + 1 < stop else first
        sites[macro].net = net
        pins[i].macro = macro


@kernel
def _place_pin(plan: Record, pin: Record, macro: Record, is_memory: bool) -> None:
    """A memory has its pins along its left side, and any other macro all around."""
    if plan.pin_offsets == 0:
        return
    drawn = 4 * uniform(plan)
    side = int(drawn)
    along = drawn - side - 0.5
    if is_memory:
        side = 0
    edge = -0.5 if side < 2 else 0.5
    dx = plan.pin_offsets * (along if side & 1 else edge)
    dy = plan.pin_offsets * (edge if side & 1 else along)
    pin.relative = macro.most_aspect > 0
    # Offsets are kept short to write: thousandths of a soft block, or halves of a unit.
    pin.dx = int(1000 * dx) / 1000 if pin.relative else int(2 * dx * macro.width) / 2
    pin.dy = int(1000 * dy) / 1000 if pin.relative else int(2 * dy * macro.height) / 2


@kernel
def _place_terminal(plan: Record, pin: Record, pads: Array, along: float) -> None:
    """Take the next free pad from that share of the way around the ring. They are evenly spaced."""
    short_loops()
    pad = int(along * len(pads))
    while pads[pad] != pad:
        pads[pad] = pads[pads[pad]]  # which shortens later searches
        pad = pads[pad]
    pads[pad] = (pad + 1) % len(pads)
    width = float(int(plan.width * plan.pad_ring))
    height = float(int(plan.height * plan.pad_ring))
    distance = float(int((pad + 0.5) / len(pads) * 2 * (width + height)))
    is_far = distance >= width + height
    if is_far:
        distance -= width + height
    x = min(distance, width)
    y = distance - x
    pin.macro = TERMINAL
    pin.dx = width - x if is_far else x
    pin.dy = height - y if is_far else y
