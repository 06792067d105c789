"""The slicing annealer's arrays. Lengths are whole numbers of a small unit, so they add exactly.

Nodes are numbered blocks first, then cuts. The last is the *outline*, whose `first` is the root.
"""

from typing import NamedTuple

from floorplan_env.kernels.records import Array, record

# A cut has two children, side by side if it is `vertical`: `first` is the left or the lower.
#
# Summed from the blocks upwards: their least `area`, and the `padding` in proportion to which
# spare area is shared out. Hard blocks need a cell of `width` by `height`. For preplaced ones, it
# must reach from `most_left` to `least_right`, and from `most_bottom` to `least_top`.
#
# Handed down from the outline: the cell, from `left` to `right` and `bottom` to `top`.
#
# A block's own rectangle runs from `x0` to `x1` and `y0` to `y1`, where its `anchor` puts it in
# the cell. `overflow` is the area that the cell lacks, and `miss` its distance from the boundary.
NODE = record(
    f8="area padding",
    f4="width height most_left least_right most_bottom least_top left right bottom top "
    "x0 x1 y0 y1 overflow miss cost",
    u2="parent first second",
    u1="vertical anchor",
)
# `sides` has the contest's bits. `group` is the abutting group, and `twins` the group that shares a
# free shape, or -1. Its partners in `Slicing.partners` run from `first` to `stop`.
# Each weight here and in `GROUP` multiplies a price, and grows while that is being paid.
BLOCK = record(f8="most_area overflow_weight miss_weight", i4="kind sides group twins first stop")
# Its `Slicing.members` run from `first` to `stop`. `breaks` counts its pieces beyond one.
GROUP = record(f8="weight cost trial_cost", i8="first stop breaks trial_breaks stamp")
# Each `per_` field is a cost. `reach` is how far a move looks, and `table_step` the length between
# two entries of the tables of pins. `touched`, `moved` and `stamp` belong to the move being tried.
# A hard block that does not fit is charged for `least_overflow` more than it lacks.
STATUS = record(
    f8="temperature cooling per_wire per_overflow per_violation per_miss per_gap per_area "
    "per_aspect most_aspect free_area reach block_side table_start table_step least_padding "
    "least_overflow wire outline_cost best_cost",
    i8="blocks moves touched moved stamp overflowing violations best_violations",
    u8="random",
    bool="relays_all",
)

SOFT, HARD, PREPLACED = range(3)
LEFT, RIGHT, TOP, BOTTOM = 1, 2, 4, 8
# Bits of an anchor. A soft block with room to spare gives up width, unless it `FILLS_WIDTH`.
TO_RIGHT, TO_TOP, FILLS_WIDTH = 1, 2, 4
ANCHORS = 8
# Rows of `Slicing.lists`.
TOUCHED, MOVED, STACK, STAMPS = range(4)


class Slicing(NamedTuple):
    nodes: Array
    kept: Array  # the nodes as they were before the move being tried
    blocks: Array
    groups: Array  # those that abut, and then those of twins
    members: Array
    partners: Array  # for each block, a sample of others, in proportion to their wires' weights
    weights: Array  # a row for each block, as long as `xs`
    xs: Array  # the blocks' centres, padded to whole vectors
    ys: Array
    pins: Array  # (blocks, entries, 2): the length of a block's wires to pins, by its x and y
    lists: Array
    gaps: Array  # scratch, for the members of a group
    best: Array  # (blocks, 4): x0, y0, x1 and y1 in the best legal floorplan so far
