"""Halos and fences. A halo may hang over blockages and the die's edge, so no plane can hold them.

They are tested in exact geometry, and so waste no cell by rounding.
"""

from floorplan_env.kernels.jit import kernel
from floorplan_env.kernels.records import Array, Axis, Record, Rules
from floorplan_env.kernels.simd import short_loops
from floorplan_env.kernels.wires import oriented_size

Box = tuple[float, float, float, float]  # left, right, bottom and top


@kernel
def padded(rules: Rules, slot: Record, move: Record, halo: Record) -> Box:
    """What the outline of a macro with this halo must keep off, around a placed one."""
    own = rules.bounds[slot.macro, move.orientation]
    return (
        move.left - own.left - halo.right,
        move.right + own.right + halo.left,
        move.bottom - own.bottom - halo.top,
        move.top + own.top + halo.bottom,
    )


@kernel
def barred_cells(rules: Rules, box: Box, slot: Record, code: int) -> tuple[int, int, int, int]:
    """The columns, then the rows, from which a macro reaches into a box: starts and stops."""
    width, height = oriented_size(slot, code)
    slack = rules.tolerance / 2
    return (
        cells_below(rules, rules.x, box[0] - width + slack),
        cells_below(rules, rules.x, box[1] - slack),
        cells_below(rules, rules.y, box[2] - height + slack),
        cells_below(rules, rules.y, box[3] - slack),
    )


@kernel
def cells_below(rules: Rules, axis: Axis, at: float) -> int:
    """How many cells begin below a coordinate. Edges only ever snap down to the pitch."""
    short_loops()
    count = int(min(max(at / rules.cell, 0.0), axis.cells))
    while count < axis.cells and axis.edges[count] < at:
        count += 1
    return count


@kernel
def crossed_halos(rules: Rules, slots: Array, placed: Array, halo: Record, box: Box) -> int:
    short_loops()
    crossed = 0
    for s in range(len(placed)):
        left, right, bottom, top = padded(rules, slots[s], placed[s], halo)
        depth = min(box[1] - left, right - box[0], box[3] - bottom, top - box[2])
        crossed += int(depth > rules.tolerance)
    return crossed
