"""Which nodes are macros, which are pads, and which are standard cells. No file says."""

from typing import NamedTuple

import numpy as np

from floorplan_env.errors import InputError, warn
from floorplan_env.formats.ispd.nodes import FREE, NOT_IN_IMAGE, NodesFile
from floorplan_env.formats.ispd.rows import RowArea, commonest
from floorplan_env.limits import MAX_MACROS, SMALLEST
from floorplan_env.model.geometry import Ints

TALLEST_CELL = 4  # rows, in a library with cells of several heights


class Roles(NamedTuple):
    """Each node is in one of these."""

    macros: Ints
    terminals: Ints
    cells: Ints


def roles_of(nodes: NodesFile, fixing: Ints, core: RowArea | None) -> Roles:
    free = fixing == FREE
    width, height = nodes.size.T
    solid = (np.minimum(width, height) >= SMALLEST) & (fixing != NOT_IN_IMAGE)
    row = 1.001 * (core.row_height if core else _row_height(nodes, fixing))
    extent = np.where(free, height, np.maximum(width, height)) * solid
    macro = extent > row
    tall = extent > TALLEST_CELL * row
    if 0 < tall.sum() <= MAX_MACROS < macro.sum():
        warn(
            f"{nodes.path}: {macro.sum():,} nodes are larger than a row, which is too many macros; "
            f"the {tall.sum():,} that are larger than {TALLEST_CELL} rows count as macros"
        )
        macro = tall
    # A set of blocks has a few small ones, and no standard cells.
    small = height[free & solid & ~macro]
    if len(small) < macro.sum() <= MAX_MACROS - len(small) and (abs(small / row - 1) > 0.01).all():
        macro |= free & solid
    if not macro.any():
        macro = free & solid
        if not 0 < macro.sum() <= MAX_MACROS:
            raise InputError(
                f"{nodes.path}: holds no macros, as no node is taller than a row; "
                "give a design that has some"
            )
    for node in np.flatnonzero(macro)[MAX_MACROS:][:1]:
        raise InputError(
            f"{nodes.path}: line {nodes.lines[node]}: more than {MAX_MACROS:,} macros, the limit; "
            "split or cluster the design"
        )
    return Roles(
        macros=np.flatnonzero(macro),
        terminals=np.flatnonzero(~macro & ~free),
        cells=np.flatnonzero(~macro & free),
    )


def _row_height(nodes: NodesFile, fixing: Ints) -> float:
    """Guess the row height: that of most movable nodes, or else less than that of any."""
    heights = nodes.size[fixing == FREE, 1]
    if not len(heights):
        return 0.0
    height, count = commonest(heights)
    return height if 2 * count > len(heights) else float(heights.min()) / 2
