"""The kernel that draws a design's macros, together with a legal placement of them.

Areas are drawn first. The die is then cut in two again and again, until each bank of memories and
each other macro has a cell, with its share of the dead space. A macro takes a random shape that
fits its cell with room to spare on both axes, so its sides match neither the cell's nor those of
its neighbours.
"""

import math

from floorplan_env.chips.chip_records import ChipScratch
from floorplan_env.chips.rng import below, between, exp, nearest, shuffle, uniform
from floorplan_env.kernels.jit import kernel, subroutine
from floorplan_env.kernels.records import Array, Record
from floorplan_env.kernels.simd import short_loops
from floorplan_env.model.orientation import CODES

TYPICAL_AREA = 1e6
LEAST_LOG_AREA = -4.5  # from the mean
LARGEST_SHARE = 0.6  # about the most that one macro's area is of all the others'
SPREAD_ROUNDS = 40
OUTLIERS = 0.02  # the share of single macros that are far larger than the rest
MOST_LEEWAY = 0.3
SOFT_ASPECT = 3.0  # or more, if a soft block's known shape needs that
TURNED = CODES["W"]


@kernel
def pack(plan: Record, macros: Array, sites: Array, scratch: ChipScratch) -> None:
    """Fill in the die's size, the `macros`, and their `sites`."""
    short_loops()
    groups = scratch.groups[: plan.banks + plan.macros - plan.repeated]
    _draw_groups(plan, groups)
    _spread_areas(plan, groups)

    # The macros are listed in an order that has nothing to do with their places.
    shuffle(plan, scratch.order, len(groups))
    first = 0
    for i in range(len(groups)):
        group = groups[scratch.order[i]]
        group.first = first
        first += group.count

    _sort_by_area(groups, scratch.order)
    _cut_die(plan, groups, scratch.order)
    for group in groups:
        _fill_cell(plan, group, sites, scratch.order)
    _write_macros(plan, macros, sites, scratch.order)


@kernel
def _draw_groups(plan: Record, groups: Array) -> None:
    """Banks come first. Their sizes are far apart, as those of different memories are."""
    short_loops()
    spare = plan.repeated - 2 * plan.banks
    for g in range(len(groups)):
        group = groups[g]
        if g < plan.banks:
            later = plan.banks - g
            extra = spare if later == 1 else int(spare * between(plan, 0.5, 1.5) / later)
            spare -= extra
            group.count = 2 + extra
            group.log_area = 3 * ((g + between(plan, 0.25, 0.75)) / plan.banks - 0.5)
        else:
            group.count = 1
            group.log_area = 2.4 * (uniform(plan) + uniform(plan) - 1)
            if uniform(plan) < OUTLIERS:
                group.log_area = between(plan, 2.0, 5.0)


@kernel
def _spread_areas(plan: Record, groups: Array) -> None:
    """Scale the log areas until their standard deviation is `size_spread`, within their limits."""
    short_loops()
    most = 0.0
    while exp(most) < LARGEST_SHARE * plan.macros:
        most += 0.125
    most += plan.size_spread * plan.size_spread / 2  # by which the log of the mean area is higher
    for _ in range(SPREAD_ROUNDS):
        total = 0.0
        squares = 0.0
        for group in groups:
            total += group.count * group.log_area
            squares += group.count * group.log_area * group.log_area
        mean = total / plan.macros
        variance = squares / plan.macros - mean * mean
        scale = plan.size_spread / math.sqrt(variance) if variance > 1e-12 else 0.0
        clipped = 0.0
        for group in groups:
            wanted = (group.log_area - mean) * scale
            group.log_area = min(max(wanted, LEAST_LOG_AREA), most)
            clipped += group.count * abs(wanted - group.log_area)
        if clipped < 1e-3 * plan.macros:
            break
    for group in groups:
        group.area = TYPICAL_AREA * exp(group.log_area)


@kernel
def _total_area(group: Record) -> float:
    area: float = group.count * group.area
    return area


@kernel
def _sort_by_area(groups: Array, order: Array) -> None:
    """Shell's sort, largest first. Cells of like area then share cuts, and so stay stout."""
    short_loops()
    gap = len(groups)
    while gap > 1:
        gap = (gap + 1) // 3
        for i in range(gap, len(groups)):
            moved = order[i]
            area = _total_area(groups[moved])
            j = i
            while j >= gap and _total_area(groups[order[j - gap]]) < area:
                order[j] = order[j - gap]
                j -= gap
            order[j] = moved


@kernel
def _cut_die(plan: Record, groups: Array, order: Array) -> None:
    short_loops()
    total = 0.0
    for i in range(len(groups)):
        groups[order[i]].before = total
        total += _total_area(groups[order[i]])
    plan.height = int(math.sqrt(total / plan.utilisation / plan.die_aspect)) + 1
    plan.width = math.ceil(plan.height * plan.die_aspect)
    whole = groups[order[0]]
    whole.x = 0.0
    whole.y = 0.0
    whole.width = plan.width
    whole.height = plan.height
    whole.stop = len(groups)
    for i in range(len(groups)):
        while groups[order[i]].stop > i + 1:
            _cut_cell(plan, groups, order, i)


@kernel
def _cut_cell(plan: Record, groups: Array, order: Array, first: int) -> None:
    """Share a cell between its larger groups, from `order[first]` on, and its smaller ones."""
    short_loops()
    large = groups[order[first]]
    last = groups[order[large.stop - 1]]
    area = last.before + _total_area(last) - large.before
    wanted = large.before + area * between(plan, 0.3, 0.6)
    middle = first + 1
    while middle + 1 < large.stop and groups[order[middle + 1]].before <= wanted:
        middle += 1
    small = groups[order[middle]]
    small_area = area - (small.before - large.before)
    small.stop = large.stop
    large.stop = middle

    stretch = max(plan.elongation, 1.0)
    if uniform(plan) < 0.5:
        stretch = 1 / stretch
    cuts_width = large.width > large.height * stretch
    length = large.width if cuts_width else large.height
    across = large.height if cuts_width else large.width
    # A thin strip may take up to half of the dead space, so that its macros are no slivers.
    thickest = (small_area + (length * across - area) / 2) / across
    fair = length * small_area / area
    part = float(nearest(max(fair, min(0.7 * math.sqrt(small.area), thickest))))
    is_small_first = uniform(plan) < 0.5
    small.x = large.x
    small.y = large.y
    small.width = part if cuts_width else across
    small.height = across if cuts_width else part
    moved = large if is_small_first else small
    shift = part if is_small_first else length - part
    if cuts_width:
        large.width -= part
        moved.x += shift
    else:
        large.height -= part
        moved.y += shift


@kernel
def _columns(group: Record, aspect: float) -> int:
    """The columns of the array that holds a bank, and whose places are nearest to `aspect`."""
    short_loops()
    most_places = 0.99 * group.width * group.height / group.area
    best = 1
    least_error = math.inf
    for columns in range(1, group.count + 1):
        rows = (group.count + columns - 1) // columns
        ratio = (group.width * rows) / (group.height * columns * aspect)
        error = max(ratio, 1 / ratio)
        if rows * columns <= max(most_places, group.count) and error < least_error:
            least_error = error
            best = columns
    return best


@subroutine
def _fill_cell(plan: Record, group: Record, sites: Array, order: Array) -> None:
    """Shape a group's macros, and stand them in its cell in a random order."""
    short_loops()
    aspect = 1 + plan.elongation * between(plan, 0.0, 1.0)
    if group.width < group.height:
        aspect = 1 / aspect
    columns = _columns(group, aspect)
    rows = (group.count + columns - 1) // columns
    room_x = float(int(group.width / columns))
    room_y = float(int(group.height / rows))

    narrowest = group.area / room_y
    wanted = math.sqrt(group.area * aspect)
    # If that does not fit, take a shape near it that leaves a gap on both axes.
    leeway = 1 + min(room_x / narrowest - 1, MOST_LEEWAY) * between(plan, 0.05, 0.7)
    if wanted > room_x:
        wanted = room_x / leeway
    elif wanted < narrowest:
        wanted = narrowest * leeway
    width = min(float(nearest(wanted)), room_x)
    height = min(float(int(group.area / width)), room_y)

    is_turned = plan.turns and uniform(plan) < 0.5
    x = group.x + below(plan, int(group.width - columns * width) + 1)
    y = group.y + below(plan, int(group.height - rows * height) + 1)
    shuffle(plan, order, group.count)
    for i in range(group.count):
        site = sites[group.first + order[i]]
        site.x = x + (i % columns) * width
        site.y = y + (i // columns) * height
        site.width = height if is_turned else width
        site.height = width if is_turned else height
        site.orientation = TURNED if is_turned else 0
        site.repeated = group.count > 1


@kernel
def _write_macros(plan: Record, macros: Array, sites: Array, order: Array) -> None:
    """Choose the soft and the fixed macros. Only the fixed ones show where they stand."""
    short_loops()
    shuffle(plan, order, plan.macros)
    soft = plan.soft
    most_aspect = SOFT_ASPECT
    for i in range(plan.macros):
        site = sites[order[i]]
        macro = macros[order[i]]
        macro.index = order[i]
        macro.allowed = plan.allowed
        macro.area = site.width * site.height
        macro.width = site.width
        macro.height = site.height
        if soft > 0 and not site.repeated:
            soft -= 1
            macro.width = math.sqrt(macro.area)
            macro.height = macro.width
            macro.most_aspect = SOFT_ASPECT
            aspect = max(site.width / site.height, site.height / site.width)
            most_aspect = max(most_aspect, int(aspect) + 1.0)
        macro.start_width = macro.width
        macro.start_height = macro.height

    shuffle(plan, order, plan.macros)
    fixed = plan.fixed
    for i in range(plan.macros):
        site = sites[order[i]]
        macro = macros[order[i]]
        if macro.most_aspect > 0:
            macro.most_aspect = most_aspect
            macro.least_aspect = 1 / most_aspect
        elif fixed > 0:
            fixed -= 1
            macro.fixed = True
            macro.placed = True
            macro.x = site.x
            macro.y = site.y
            macro.orientation = site.orientation
