"""What lies around a footprint. The die's edge counts as a neighbour."""

from typing import NamedTuple

import numpy as np

from floorplan_env.kernels.jit import kernel
from floorplan_env.kernels.planes import FULL, U, bit_range
from floorplan_env.kernels.records import Array, Rules
from floorplan_env.kernels.simd import high_zeros, low_zeros, ones, short_loops

FARTHEST = 63  # cells: a gap is read from one word


class Side(NamedTuple):
    """The cells along one side of a footprint."""

    touching: int  # in contact with a neighbour
    clear: int  # free, within reach
    wasted: int  # in gaps that are too narrow for any macro to come


@kernel
def wall_in(rules: Rules, taken: Array, walled: Array) -> None:
    short_loops()
    for word in range(rules.words):
        off_die = ~bit_range(word, 0, rules.x.cells)
        for y in range(rules.y.cells):
            walled[U(y + 1), U(word + 1)] = taken[U(word * rules.stride + y)] | off_die


@kernel
def _window(walled: Array, x: int, y: int) -> np.uint64:
    """The 64 cells of row y from column x on. Both may lie just off the die."""
    row = U(y + 1)
    word = (x + 64) >> 6
    shift = U(x & 63)
    above = (walled[row, U(word + 1)] << U(1)) << (U(63) - shift)
    return U((walled[row, U(word)] >> shift) | above)


@kernel
def beside(
    walled: Array, x: int, y: int, rows: int, leftward: bool, reach: int, narrow: int
) -> Side:
    """A left or right side at edge x. A gap counts up to `reach`, and is wasted under `narrow`."""
    short_loops()
    touching = clear = wasted = 0
    for row in range(y, y + rows):
        if leftward:
            gap = high_zeros(_window(walled, x - 64, row))
        else:
            gap = low_zeros(_window(walled, x, row))
        touching += gap == 0
        clear += min(gap, reach)
        wasted += gap * (gap < narrow)
    return Side(touching, clear, wasted)


@kernel
def beyond(walled: Array, x: int, columns: int, y: int, step: int, reach: int, narrow: int) -> Side:
    """The same along a lower or upper side, from the row y just outside it."""
    short_loops()
    touching = clear = wasted = 0
    for start in range(x, x + columns, 64):
        still_open = FULL >> U(64 - min(64, x + columns - start))
        for gap in range(reach):
            met = still_open & _window(walled, start, y + step * gap)
            if met:
                still_open ^= met
                touching += ones(met) * (gap == 0)
                wasted += ones(met) * gap * (gap < narrow)
                clear += ones(met) * gap
                if not still_open:
                    break
        clear += ones(still_open) * reach
    return Side(touching, clear, wasted)
