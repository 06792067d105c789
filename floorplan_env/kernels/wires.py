"""Incremental HPWL, and the hint: its growth at every cell, as an x term plus a y term."""

from floorplan_env.kernels.jit import kernel
from floorplan_env.kernels.prepare import design_row
from floorplan_env.kernels.records import Array, Record, Rules, Scratch, State
from floorplan_env.kernels.simd import LANES, load, maximum, minimum, short_loops, splat, store
from floorplan_env.model.orientation import X_SIGNS, Y_SIGNS

# Bit `code` is set where that orientation negates the axis.
X_NEGATED = sum(1 << code for code, sign in enumerate(X_SIGNS) if sign < 0)
Y_NEGATED = sum(1 << code for code, sign in enumerate(Y_SIGNS) if sign < 0)


@kernel
def oriented_size(slot: Record, code: int) -> tuple[float, float]:
    return (slot.height, slot.width) if code & 1 else (slot.width, slot.height)


@kernel
def oriented_box(box: Record, code: int) -> tuple[float, float, float, float]:
    """The left, right, bottom and top of a box that is measured from its macro's centre."""
    left = box.left
    right = box.right
    bottom = box.bottom
    top = box.top
    if code & 1:
        left, right, bottom, top = bottom, top, left, right
    if (X_NEGATED >> code) & 1:
        left, right = -right, -left
    if (Y_NEGATED >> code) & 1:
        bottom, top = -top, -bottom
    return left, right, bottom, top


@kernel
def connect(slot: Record, links: Array, boxes: Array, code: int, x: float, y: float) -> float:
    """Add the pins of a macro centred on (x, y) to their nets' boxes; return the HPWL's growth."""
    short_loops()
    growth = 0.0
    for i in range(slot.first, slot.stop):
        box = boxes[links[i].net]
        before = max(0.0, box.right - box.left) + max(0.0, box.top - box.bottom)
        left, right, bottom, top = oriented_box(links[i], code)
        box.left, box.right = min(box.left, x + left), max(box.right, x + right)
        box.bottom, box.top = min(box.bottom, y + bottom), max(box.top, y + top)
        growth += links[i].weight * ((box.right - box.left) + (box.top - box.bottom) - before)
    return growth


@kernel
def hint_terms(rules: Rules, state: State, e: int, code: int, scratch: Scratch) -> None:
    """Fill `scratch.terms` for the current macro in one orientation, summing in float64."""
    short_loops()
    designs = state.designs
    d = design_row(rules, e)
    cursor = state.episodes[e].cursor
    slot = designs.slots[d, cursor]
    footprint = designs.footprints[d, cursor, code & 1]
    width, height = oriented_size(slot, code)

    # For each net with a placed pin, the positions between which its box does not grow.
    # Any other net grows by the span of this macro's own pins, wherever the macro goes.
    count = 0
    own = 0.0
    for i in range(slot.first, slot.stop):
        link = designs.links[d, i]
        free = scratch.free[count]
        box = state.boxes[e, link.net]
        left, right, bottom, top = oriented_box(link, code)
        free.weight = link.weight * rules.inverse_scale
        free.left, free.right = box.left - (width / 2 + left), box.right - (width / 2 + right)
        free.bottom, free.top = box.bottom - (height / 2 + bottom), box.top - (height / 2 + top)
        reached = box.left <= box.right
        own += free.weight * ((right - left) + (top - bottom)) * (not reached)
        count += reached

    last_x = rules.x.edges[max(0, footprint.last_x)]
    last_y = rules.y.edges[max(0, footprint.last_y)]
    for at in range(0, scratch.terms.shape[1], LANES):
        x, y = minimum(load(rules.x.edges, at), last_x), minimum(load(rules.y.edges, at), last_y)
        across, up = splat(own), splat(0.0)
        for i in range(count):
            free = scratch.free[i]
            across = across + _excess(x, free.left, free.right) * free.weight
            up = up + _excess(y, free.bottom, free.top) * free.weight
        store(scratch.terms[0], at, across)
        store(scratch.terms[1], at, up)


@kernel
def _excess(positions: Array, low: float, high: float) -> Array:
    """How far past `high`, plus how far short of `low`. With pins spread wide, it may be both."""
    return maximum(positions - high, 0.0) - minimum(positions - low, 0.0)


@kernel
def write_hint(rules: Rules, scratch: Scratch, out: Array, at: int) -> None:
    """Write one orientation's hint. A row's last vector overlaps the one before it."""
    short_loops()
    columns = rules.x.cells
    across = scratch.terms[0]
    up = scratch.terms[1]
    last = columns - LANES
    if last < 0:
        for y in range(rules.y.cells):
            for x in range(columns):
                out[at + y * columns + x] = across[x] + up[y]
    elif last <= 4 * LANES:
        # A row of up to five vectors stays in registers.
        b = min(LANES, last)
        c = min(2 * LANES, last)
        d = min(3 * LANES, last)
        row = load(across, 0), load(across, b), load(across, c), load(across, d), load(across, last)
        for y in range(rules.y.cells):
            rise = up[y]
            store(out, at, row[0] + rise)
            store(out, at + b, row[1] + rise)
            store(out, at + c, row[2] + rise)
            store(out, at + d, row[3] + rise)
            store(out, at + last, row[4] + rise)
            at += columns
    else:
        for y in range(rules.y.cells):
            rise = up[y]
            for x in range(0, last, LANES):
                store(out, at + x, load(across, x) + rise)
            store(out, at + last, load(across, last) + rise)
            at += columns
