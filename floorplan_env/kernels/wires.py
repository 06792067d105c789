"""Incremental HPWL, and the hint: its growth at every cell, as an x term plus a y term."""

from floorplan_env.kernels.jit import kernel
from floorplan_env.kernels.layout import Array, Axis, Record, Rules, Scratch, State
from floorplan_env.kernels.planes import footprint, oriented_size
from floorplan_env.kernels.simd import LANES, load, maximum, minimum, splat, store
from floorplan_env.model.orientation import X_SIGNS, Y_SIGNS

# Bit `code` is set where that orientation negates the axis.
_X_NEGATED = sum(1 << code for code, sign in enumerate(X_SIGNS) if sign < 0)
_Y_NEGATED = sum(1 << code for code, sign in enumerate(Y_SIGNS) if sign < 0)


@kernel
def _pin_range(link: Record, code: int, vertical: bool) -> tuple[float, float]:
    """The least and greatest offset of a link's pins along one axis, once oriented."""
    low, high = (link.bottom, link.top) if (code & 1) != vertical else (link.left, link.right)
    negated = ((_Y_NEGATED if vertical else _X_NEGATED) >> code) & 1
    return (-high, -low) if negated else (low, high)


@kernel
def connect(state: State, e: int, d: int, macro: Record, code: int, x: float, y: float) -> float:
    """Add the pins of a macro centred on (x, y) to their nets' boxes; return the HPWL's growth."""
    designs = state.designs
    growth = 0.0
    for i in range(macro.first_link, macro.stop_link):
        link = designs.links[d, designs.macro_links[d, i]]
        box = state.boxes[e, link.net]
        before = max(0.0, box.right - box.left) + max(0.0, box.top - box.bottom)
        left, right = _pin_range(link, code, False)
        bottom, top = _pin_range(link, code, True)
        box.left, box.right = min(box.left, x + left), max(box.right, x + right)
        box.bottom, box.top = min(box.bottom, y + bottom), max(box.top, y + top)
        after = (box.right - box.left) + (box.top - box.bottom)
        growth += designs.nets[d, link.net].weight * (after - before)
    return growth


@kernel
def hint_terms(
    rules: Rules, state: State, e: int, d: int, macro: Record, code: int, scratch: Scratch
) -> None:
    """Fill `scratch.hint_x` and `hint_y`, and `scratch.sums` with the same in float64."""
    width, height = oriented_size(macro, code)
    _term(rules, rules.x, False, width, state, e, d, macro, code, scratch.sums[0], scratch.hint_x)
    _term(rules, rules.y, True, height, state, e, d, macro, code, scratch.sums[1], scratch.hint_y)


@kernel
def _term(
    rules: Rules,
    axis: Axis,
    vertical: bool,
    size: float,
    state: State,
    e: int,
    d: int,
    macro: Record,
    code: int,
    sums: Array,
    term: Array,
) -> None:
    designs = state.designs
    furthest = axis.edges[max(0, footprint(rules, axis, size)[1])]
    for at in range(0, axis.cells, LANES):
        store(sums, at, splat(0.0))
    for i in range(macro.first_link, macro.stop_link):
        link = designs.links[d, designs.macro_links[d, i]]
        box = state.boxes[e, link.net]
        low, high = (box.bottom, box.top) if vertical else (box.left, box.right)
        before = max(0.0, high - low)
        near, far = _pin_range(link, code, vertical)
        weight = designs.nets[d, link.net].weight * rules.inverse_scale
        for at in range(0, axis.cells, LANES):
            centre = minimum(load(axis.edges, at), furthest) + size / 2
            span = maximum(centre + far, high) - minimum(centre + near, low)
            store(sums, at, load(sums, at) + (span - before) * weight)
    for at in range(0, axis.cells, LANES):
        store(term, at, load(sums, at))


@kernel
def write_hint(rules: Rules, scratch: Scratch, out: Array, at: int) -> None:
    """Write one orientation's hint from the two terms."""
    columns, hint_x = rules.x.cells, scratch.hint_x
    for y in range(rules.y.cells):
        rise = scratch.hint_y[y]
        if columns < LANES:
            for x in range(columns):
                out[at + x] = hint_x[x] + rise
        else:
            last = columns - LANES
            for x in range(0, last, LANES):
                store(out, at + x, load(hint_x, x) + rise)
            store(out, at + last, load(hint_x, last) + rise)
        at += columns
