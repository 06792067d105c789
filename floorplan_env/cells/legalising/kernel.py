"""Putting each cell in turn on the free sites that are nearest to it."""

import math

from floorplan_env.kernels.jit import kernel
from floorplan_env.kernels.records import Array, Record, record
from floorplan_env.kernels.simd import short_loops

# `x` and `y` are its wanted corner, in sites and rows. It gets a `site` and a `row`, or `NOWHERE`.
CELL = record(f8="x y", i8="width height site row")
NOWHERE = -1


@kernel
def legalise(cells: Array, free: Array, upright: Array, row_height: float, _: int) -> None:
    """`free` is by row and site, and `row_height` is in sites.

    A cell of an even number of rows has the same supply at its top and bottom, so it starts only in
    a row that is `upright`.
    """
    short_loops()
    rows = len(free)
    for i in range(len(cells)):
        cell = cells[i]
        cell.row = NOWHERE
        middle = min(max(round(cell.y), 0), rows - 1)
        least = math.inf
        for turn in range(2 * rows):
            row = middle + (turn + 1) // 2 * (1 if turn & 1 else -1)
            if (turn // 2 - 1) * row_height > least:
                break
            if 0 <= row <= rows - cell.height and (cell.height & 1 or upright[row]):
                rise = abs(row - cell.y) * row_height
                site = _nearest_gap(free, cell, row, least - rise)
                if site != NOWHERE and rise + abs(site - cell.x) < least:
                    least = rise + abs(site - cell.x)
                    cell.site = site
                    cell.row = row
        if cell.row == NOWHERE:
            return
        for row in range(cell.row, cell.row + cell.height):
            for site in range(cell.site, cell.site + cell.width):
                free[row, site] = False


@kernel
def _nearest_gap(free: Array, cell: Record, row: int, reach: float) -> int:
    """The first site of the nearest place in this row that holds the cell, if one is in reach."""
    short_loops()
    wanted = min(max(round(cell.x), 0), free.shape[1] - cell.width)
    found = NOWHERE
    for step in (1, -1):
        site = wanted if step > 0 else wanted + cell.width - 1
        run = 0
        while 0 <= site < free.shape[1] and abs(site - wanted) < reach + cell.width:
            run += 1
            for level in range(row, row + cell.height):
                run *= free[level, site]
            if run == cell.width:
                first = site - run + 1 if step > 0 else site
                if found == NOWHERE or abs(first - wanted) < reach:
                    found = first
                    reach = abs(first - wanted)
                break
            site += step
    return found
