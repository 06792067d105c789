"""Exact positions on the grid, for the macros that edges and relations bind.

Those seldom may stand at a cell's own corner. So the mask allows each cell that holds a legal
corner, and the macro lands on the lowest and leftmost such corner of the cell.
"""

import math

from floorplan_env.kernels import spans as spanning
from floorplan_env.kernels.halos import cells_below, padded
from floorplan_env.kernels.jit import kernel, linked, signed, subroutine
from floorplan_env.kernels.records import Array, Axis, Record, Rules, State
from floorplan_env.kernels.simd import short_loops
from floorplan_env.kernels.wires import oriented_size
from floorplan_env.model import breaches
from floorplan_env.model.breaches import NO_ROW, Outline, Window


@linked(0)
def find_corners(rules: Rules, state: State, e: int, d: int, code: int, spans: Array) -> int:
    """Write the spans of the current macro's legal corners in one orientation, and count them."""
    short_loops()
    s = signed(state.episodes[e].cursor)
    slots = state.designs.slots[d]
    macro = signed(slots[s].macro)
    width, height = oriented_size(slots[s], code)
    own = Outline(0.0, 0.0, width, height, code)
    slack = spanning.SLACK * rules.tolerance
    on_die = Window(0.0, max(rules.x.length - width, 0.0), 0.0, max(rules.y.length - height, 0.0))
    spanning.set_span(spans[0], on_die)
    count = _bar_walls(rules, macro, own, spans, 1)
    for i in range(s):
        left, right, bottom, top = padded(
            rules, slots[i], state.moves[e, i], rules.bounds[macro, code]
        )
        count = spanning.bar(spans, count, Window(left - width, right, bottom - height, top), slack)
    table = rules.relations
    if len(table):
        count = spanning.restrict(table, state.outlines[e], macro, own, spans, count)
        at = spanning.opening_row(table, state.outlines[e], macro)
        for k in range(table[at].first, table[at].stop if at != NO_ROW else 0):
            site = breaches.site_of(table[k], table[at], own)
            count = _bar_walls(rules, table[k].macro, site, spans, count)
    return spanning.keep_on_pitch(spans, count, rules.pitch, slack)


@subroutine
def _bar_walls(rules: Rules, macro: int, own: Outline, spans: Array, count: int) -> int:
    short_loops()
    slack = spanning.SLACK * rules.tolerance
    bound = rules.bounds[macro, own.orientation]
    for i in range(len(rules.blockages)):
        count = spanning.bar(spans, count, spanning.reaching(own, rules.blockages[i]), slack)
    for i in range(signed(bound.first), signed(bound.stop)):
        count = spanning.bar(spans, count, spanning.reaching(own, rules.keep_outs[i]), slack)
    return count


@kernel
def _cell_of(rules: Rules, axis: Axis, at: float, last: int) -> int:
    return max(0, min(cells_below(rules, axis, at + spanning.SLACK * rules.tolerance) - 1, last))


@subroutine
def cells_of(rules: Rules, span: Record, footprint: Record) -> tuple[int, int, int, int]:
    """The first and last columns, and then rows, that hold some of a span."""
    return (
        _cell_of(rules, rules.x, span.left, signed(footprint.last_x)),
        _cell_of(rules, rules.x, span.right, signed(footprint.last_x)),
        _cell_of(rules, rules.y, span.bottom, signed(footprint.last_y)),
        _cell_of(rules, rules.y, span.top, signed(footprint.last_y)),
    )


@linked((0.0, 0.0))
def landing(rules: Rules, spans: Array, footprint: Record, x: int, y: int) -> tuple[float, float]:
    """The corner for a cell. It is the cell's own if none of the spans reaches into the cell."""
    short_loops()
    corner = rules.x.edges[x], rules.y.edges[y]
    best = corner
    least = math.inf
    for i in range(len(spans)):
        span = spans[i]
        left, right, bottom, top = cells_of(rules, span, footprint)
        at_x = min(max(corner[0], span.left), span.right)
        at_y = min(max(corner[1], span.bottom), span.top)
        if left <= x <= right and bottom <= y <= top and at_x + at_y < least:
            least = at_x + at_y
            best = at_x, at_y
    return best
