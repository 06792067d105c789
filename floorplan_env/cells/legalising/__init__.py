"""From a global placement of standard cells to one in which they stand on the sites of rows.

Coloquinte's own legaliser does not serve: cells of several rows cut its rows into pieces, and it
then takes minutes, and throws other cells across the die.
"""

import numpy as np

from floorplan_env.cells.legalising import kernel
from floorplan_env.cells.rows import ROUNDING
from floorplan_env.errors import InputError
from floorplan_env.kernels.jit import LazyKernel
from floorplan_env.model.geometry import Floats, Ints
from floorplan_env.model.orientation import Y_SIGNS
from floorplan_env.model.standard_cells import CellRows

MOST_SITES_PER_HEIGHT = 16  # finer sites are taken several at a time

_legalise = LazyKernel(kernel.legalise)


def legalised(corners: Floats, sizes: Floats, rows: CellRows) -> tuple[Floats, Ints]:
    """The cells' corners and orientations. The tallest and widest choose first.

    Rows that are off the grid of the longest one's sites and levels stay empty.
    """
    longest = int(np.argmax(rows.boxes[:, 2] - rows.boxes[:, 0]))
    height = rows.boxes[longest, 3] - rows.boxes[longest, 1]
    site = rows.site_widths[longest]
    step = np.array([site * np.ceil(height / site / MOST_SITES_PER_HEIGHT - ROUNDING), height])
    anchor = rows.boxes[longest, :2]
    shifts = (rows.boxes[:, :2] - anchor) / [site, height]
    on_grid = (abs(shifts - np.rint(shifts)) < 1e3 * ROUNDING).all(axis=1)
    origin = anchor - step * np.ceil((anchor - rows.boxes[:, :2].min(axis=0)) / step - ROUNDING)
    firsts = np.ceil((rows.boxes[on_grid, :2] - origin) / step - ROUNDING).astype(np.int64)
    stops = np.floor((rows.boxes[on_grid, 2:] - origin) / step + ROUNDING).astype(np.int64)
    free = np.zeros(stops.max(axis=0)[::-1], np.bool_)
    orientations = np.zeros(len(free), np.int64)
    orientations[firsts[:, 1]] = rows.orientations[on_grid]
    for (first, row), (stop, _) in zip(firsts.tolist(), stops.tolist(), strict=True):
        free[row, first:stop] = True
    upright = np.take(Y_SIGNS, orientations) > 0

    spans = np.ceil(sizes / step - ROUNDING).clip(min=1).astype(np.int64)
    order = np.lexsort((corners[:, 0], -spans[:, 0], -spans[:, 1]))
    cells = np.zeros(len(order), kernel.CELL)
    cells["x"], cells["y"] = ((corners - origin) / step)[order].T
    cells["width"], cells["height"] = spans[order].T
    _legalise(cells, free, upright | ~upright.any(), float(height / step[0]), 0)
    for i in order[cells["row"] == kernel.NOWHERE][:1]:
        raise InputError(
            f"the rows have no room left for a cell of {sizes[i, 0]:g} x {sizes[i, 1]:g}; "
            "leave wider channels between the macros, or enlarge the die"
        )
    places = np.column_stack([cells["site"], cells["row"]])[np.argsort(order)]
    return origin + places * step, orientations[places[:, 1]]
