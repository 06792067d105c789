"""Relations between macros. No move may break one, and one that nearly keeps them is mended."""

from floorplan_env.kernels.jit import kernel, subroutine
from floorplan_env.kernels.records import Array, Record
from floorplan_env.kernels.simd import short_loops
from floorplan_env.model.breaches import breach_of, outline_of

MENDS = 2  # one for each axis, at best


@kernel
def note_outline(outlines: Array, body: Record) -> None:
    """Of a macro, if the design has relations."""
    if body.index < len(outlines):
        outline = outlines[body.index]
        outline.left, outline.right = body.left, body.right
        outline.bottom, outline.top = body.bottom, body.top
        outline.orientation = body.orientation


@subroutine
def mend(table: Array, outlines: Array, body: Record) -> None:
    short_loops()
    for _ in range(MENDS):
        breach = breach_of(table, outlines, body.index, outline_of(body))
        if not breach.distance:
            return
        body.left += breach.dx
        body.right += breach.dx
        body.west += breach.dx
        body.east += breach.dx
        body.bottom += breach.dy
        body.top += breach.dy
        body.south += breach.dy
        body.north += breach.dy


@subroutine
def keeps_relations(table: Array, outlines: Array, bodies: Array, moved: Array) -> bool:
    """Whether no relation is broken with these bodies in place of their namesakes."""
    short_loops()
    for i in range(len(moved)):
        note_outline(outlines, moved[i])
    is_kept = True
    for i in range(len(moved)):
        if is_kept and moved[i].index < len(outlines):
            is_kept = not breach_of(table, outlines, moved[i].index, outline_of(moved[i])).distance
    for i in range(len(moved)):
        note_outline(outlines, bodies[moved[i].index])
    return is_kept
