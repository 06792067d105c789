"""The features of the exact short list. They mean what they do on the grid."""

import math

import numpy as np

from floorplan_env.kernels.candidates.features import MOST_SPARE, describe_position, scales_of
from floorplan_env.kernels.exact import moves, space
from floorplan_env.kernels.exact.records import PIECES, SPANS, Canvas, ExactScratch, Pose, Rect
from floorplan_env.kernels.exact.short_list import UPRIGHT
from floorplan_env.kernels.exact.space import NOWHERE, U, set_box
from floorplan_env.kernels.jit import kernel, signed, subroutine
from floorplan_env.kernels.records import Array, Record
from floorplan_env.kernels.simd import (
    LANES,
    Lanes,
    load,
    low_zeros,
    maximum,
    minimum,
    short_loops,
    splat,
    total,
)
from floorplan_env.kernels.wires import oriented_size

# A side's gap is measured at these shares of its length.
SAMPLES = (np.arange(LANES) + 0.5) / LANES
STEEP = 1e30  # times this, any positive length is past every other
LEAST_SPARE = 0.05  # units: so that a macro that just fits differs from one that does not


@subroutine
def describe(canvas: Canvas, s: int, scratch: ExactScratch, entries: Array, rows: Array) -> None:
    """Write a `FEATURE_ROW` for each of the entries that `select` has just listed."""
    short_loops()
    design = canvas.design
    slot = canvas.slots[s]
    outlook = scratch.outlook[0]
    _look_ahead(canvas, s, outlook)
    scales = scales_of(
        entries,
        outlook,
        (design.width, design.height),
        design.inverse_scale,
        design.macros - design.fixed,
        canvas.episode.placed,
        slot.area,
    )
    upright = _positions_of_largest(canvas, outlook.largest_slot, 0, scratch)
    turned = _positions_of_largest(canvas, outlook.largest_slot, 1, scratch)
    near = _obstacles_near(canvas, slot, entries, outlook.unit, scratch.boxes[PIECES])
    for k in range(len(entries)):
        row = rows[k]
        pose = moves.pose_of_entry(entries[k])
        across, up = oriented_size(pose, pose.orientation)
        describe_position(
            row, scales, outlook, canvas.episode, entries[k], (pose.x, pose.y, across, up)
        )
        padded = moves.with_halo(slot, pose)
        _describe_sides(row, design, moves.outline_of(pose), padded, near, outlook)
        row.spare_room = MOST_SPARE
        if outlook.largest_slot >= 0:
            spare = max(_apart(upright, padded), _apart(turned, padded))
            row.spare_room = min(MOST_SPARE, (spare * scales.per_unit + LEAST_SPARE) / 2)
            if spare < -design.tolerance:
                row.spare_room = -MOST_SPARE


@kernel
def _look_ahead(canvas: Canvas, s: int, outlook: Record) -> None:
    short_loops()
    design = canvas.design
    largest = 0.0
    narrowest = math.inf
    outlook.largest_slot = -1
    for j in range(design.fixed, design.macros):
        slot = canvas.slots[U(j)]
        if j != s and not canvas.moves[U(j)].placed:
            narrowest = min(narrowest, slot.width, slot.height)
            if slot.area > largest:
                largest = slot.area
                outlook.largest_slot = j
    outlook.unit = math.sqrt(design.movable_area / (design.macros - design.fixed))
    outlook.largest = math.sqrt(largest)
    outlook.narrowest = narrowest if largest else 0.0


@subroutine
def _positions_of_largest(canvas: Canvas, s: int, turn: int, scratch: ExactScratch) -> Rect:
    """The least that its right and top edges can be, and the most that its left and bottom can."""
    short_loops()
    orientations = signed(canvas.slots[s].offered) & (UPRIGHT << turn)
    if s < 0 or not orientations:
        return NOWHERE
    slot = canvas.slots[s]
    pose = Pose(0.0, 0.0, low_zeros(U(orientations)), slot.width, slot.height)
    corners = NOWHERE
    for room in space.rooms_of(canvas, slot, pose.orientation):
        for span in space.spans_in(canvas, slot, room, pose, scratch.boxes[SPANS]):
            corners = space.around(corners, span)
    own = moves.with_halo(slot, pose)
    return Rect(
        corners.left + own.right,
        corners.right + own.left,
        corners.bottom + own.top,
        corners.top + own.bottom,
    )


@kernel
def _apart(edges: Rect, box: Rect) -> float:
    """How far a macro with these `_positions_of_largest` can stay from a box."""
    return max(
        box.left - edges.left,
        edges.right - box.right,
        box.bottom - edges.bottom,
        edges.top - box.top,
    )


@kernel
def _obstacles_near(
    canvas: Canvas, slot: Record, entries: Array, reach: float, out: Array
) -> Array:
    short_loops()
    window = NOWHERE
    for entry in entries:
        window = space.around(window, moves.with_halo(slot, moves.pose_of_entry(entry)))
    window = space.widened(window, reach)
    count = 0
    for obstacles in (canvas.padded, canvas.boxes[: canvas.design.blockages]):
        for box in obstacles:
            set_box(out[U(count)], box)
            count += space.depth(box, window) > 0
    return out[:count]


@kernel
def _describe_sides(
    row: Record, design: Record, outline: Rect, box: Rect, near: Array, outlook: Record
) -> None:
    """The gaps around a macro's `box`, which has its halo. The die's edge is a neighbour too."""
    short_loops()
    reach = outlook.unit
    slack = design.tolerance
    width = box.right - box.left
    height = box.top - box.bottom
    xs = load(SAMPLES, 0) * width + box.left
    ys = load(SAMPLES, 0) * height + box.bottom
    left = splat(min(reach, outline.left))
    right = splat(min(reach, design.width - outline.right))
    below = splat(min(reach, outline.bottom))
    above = splat(min(reach, design.height - outline.top))
    for other in near:
        across = max(box.left - other.right, other.left - box.right)
        up = max(box.bottom - other.top, other.bottom - box.top)
        if (max(across, up) >= reach) | (min(across, up) >= -slack):
            continue
        if across > up:
            gaps = _gaps(ys, other.bottom, other.top, across)
            if other.left < box.left:
                left = minimum(left, gaps)
            else:
                right = minimum(right, gaps)
        else:
            gaps = _gaps(xs, other.left, other.right, up)
            if other.bottom < box.bottom:
                below = minimum(below, gaps)
            else:
                above = minimum(above, gaps)

    narrow = min(reach, outlook.narrowest) - slack
    row.contact_left, row.clear_left, wasted_left = _side(left, reach, narrow, slack)
    row.contact_right, row.clear_right, wasted_right = _side(right, reach, narrow, slack)
    row.contact_below, row.clear_below, wasted_below = _side(below, reach, narrow, slack)
    row.contact_above, row.clear_above, wasted_above = _side(above, reach, narrow, slack)
    wasted = (wasted_left + wasted_right) * height + (wasted_below + wasted_above) * width
    row.wasted = 4 * wasted / (reach * reach)


@kernel
def _gaps(samples: Lanes, low: float, high: float, gap: float) -> Lanes:
    """`gap` for the samples between low and high, and a far larger one for the others."""
    outside = maximum(maximum(samples - high, splat(low) - samples), 0.0)
    return outside * STEEP + gap


@kernel
def _side(gaps: Lanes, reach: float, narrow: float, slack: float) -> tuple[float, float, float]:
    """The share in contact, the mean gap as a share of `reach`, and the mean gap that is wasted."""
    gaps = maximum(gaps - slack, 0.0)
    is_open = minimum(gaps * STEEP, 1.0)
    is_narrow = minimum(maximum((splat(narrow - slack) - gaps) * STEEP, 0.0), 1.0)
    return 1 - total(is_open) / LANES, total(gaps) / LANES / reach, total(gaps * is_narrow) / LANES
