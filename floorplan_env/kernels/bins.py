"""What nets and outlines add to the proxy cost's bins. The annealer and the evaluator share it.

Maps are flat. Density goes row after row. Demand goes in lines, `stride` apart, that cross its
routes: a line for each column of horizontal demand, and then one for each row of vertical demand.
So sums along routes, and smoothing across them, both suit vectors. A net's bin is the one number
`row << 16 | column`.
"""

import math

import numpy as np

from floorplan_env.kernels.jit import kernel
from floorplan_env.kernels.records import Array, Record, record
from floorplan_env.kernels.simd import short_loops

# `width` and `height` are a bin's. The others turn routes, or a macro's side, into ratios.
BINS = record(
    f8="width height per_horizontal per_vertical macro_horizontal macro_vertical",
    i8="columns rows smoothing stride",
)
PARTLY = 1e-5  # a row or column with more than this uncovered is covered only partly
SLIVER = 1e-9  # of a bin: rounding noise, which covers nothing
COLUMN = 0xFFFF


@kernel
def bin_at(bins: Record, x: float, y: float) -> int:
    """A point off the die belongs to the nearest bin."""
    column = int(min(max(x / bins.width, 0.0), bins.columns - 1))
    return int(min(max(y / bins.height, 0.0), bins.rows - 1)) << 16 | column


@kernel
def _across(bins: Record, steps: Array, row: int, a: int, b: int, weight: float) -> None:
    steps[np.uint64(min(a, b) * bins.stride + row)] += weight
    steps[np.uint64(max(a, b) * bins.stride + row)] -= weight


@kernel
def _up(bins: Record, steps: Array, column: int, a: int, b: int, weight: float) -> None:
    steps[np.uint64((bins.columns + min(a, b)) * bins.stride + column)] += weight
    steps[np.uint64((bins.columns + max(a, b)) * bins.stride + column)] -= weight


@kernel
def elbow(bins: Record, steps: Array, p: int, q: int, weight: float) -> None:
    _across(bins, steps, p >> 16, p & COLUMN, q & COLUMN, weight)
    _up(bins, steps, q & COLUMN, p >> 16, q >> 16, weight)


@kernel
def route(bins: Record, steps: Array, reached: Array, count: int, weight: float) -> None:
    """Add a net on `count` distinct bins, the driver's first, to the differences of the demand."""
    short_loops()
    if count == 3:
        _route_three(bins, steps, reached[0], reached[1], reached[2], weight)
    else:
        for i in range(1, count):
            elbow(bins, steps, reached[0], reached[i], weight)


@kernel
def _sorted(p: int, q: int, r: int) -> tuple[int, int, int]:
    least = min(p, q, r)
    most = max(p, q, r)
    return least, p + q + r - least - most, most


@kernel
def _transposed(p: int) -> int:
    return (p & COLUMN) << 16 | p >> 16


@kernel
def _route_three(bins: Record, steps: Array, p: int, q: int, r: int, weight: float) -> None:
    a, b, c = _sorted(_transposed(p), _transposed(q), _transposed(r))
    ax = a >> 16
    bx = b >> 16
    cx = c >> 16
    ay = a & COLUMN
    by = b & COLUMN
    cy = c & COLUMN
    stairs = ax < bx < cx and min(ay, cy) < by < max(ay, cy)
    if stairs or (ax < bx == cx and ay < by) or by == cy:
        elbow(bins, steps, _transposed(a), _transposed(b), weight)
        elbow(bins, steps, _transposed(b), _transposed(c), weight)
    else:
        a, b, c = _sorted(p, q, r)
        _across(bins, steps, b >> 16, ax, cx, weight)
        _up(bins, steps, a & COLUMN, a >> 16, b >> 16, weight)
        _up(bins, steps, c & COLUMN, c >> 16, b >> 16, weight)


@kernel
def _span(low: float, high: float, size: float, count: int) -> tuple[int, int]:
    """The first line of bins that an interval covers, and the one past its last."""
    first = math.floor(min(max(low / size + SLIVER, 0.0), count))
    return first, math.ceil(min(max(high / size - SLIVER, 0.0), count))


@kernel
def _covered(low: float, high: float, size: float, line: int) -> float:
    return min(high, (line + 1) * size) - max(low, line * size)


@kernel
def _ragged(low: float, high: float, size: float, first: int, stop: int) -> bool:
    least = min(_covered(low, high, size, first), _covered(low, high, size, stop - 1))
    return stop - first > 1 and size - least > PARTLY


@kernel
def fill(
    bins: Record, density: Array, left: float, bottom: float, right: float, top: float, sign: float
) -> None:
    """Add the share of each bin that an outline covers."""
    short_loops()
    first, stop = _span(left, right, bins.width, bins.columns)
    low, high = _span(bottom, top, bins.height, bins.rows)
    for row in range(low, high):
        share = sign * _covered(bottom, top, bins.height, row) / (bins.width * bins.height)
        for column in range(first, stop):
            density[row * bins.columns + column] += share * _covered(
                left, right, bins.width, column
            )


@kernel
def weigh(
    bins: Record, values: Array, left: float, bottom: float, right: float, top: float
) -> float:
    """The sum of each bin's value times the share of it that an outline covers."""
    short_loops()
    first, stop = _span(left, right, bins.width, bins.columns)
    low, high = _span(bottom, top, bins.height, bins.rows)
    total = 0.0
    for row in range(low, high):
        share = _covered(bottom, top, bins.height, row) / (bins.width * bins.height)
        for column in range(first, stop):
            covered = share * _covered(left, right, bins.width, column)
            total += values[row * bins.columns + column] * covered
    return total


@kernel
def obstruct(
    bins: Record, ratios: Array, left: float, bottom: float, right: float, top: float, sign: float
) -> None:
    """Add the routes that a macro takes."""
    short_loops()
    first, stop = _span(left, right, bins.width, bins.columns)
    low, high = _span(bottom, top, bins.height, bins.rows)
    across_stop = stop - _ragged(left, right, bins.width, first, stop)
    up_stop = high - _ragged(bottom, top, bins.height, low, high)
    for row in range(low, high):
        taken = sign * bins.macro_horizontal * _covered(bottom, top, bins.height, row)
        for column in range(first, across_stop):
            ratios[column * bins.stride + row] += taken
    for row in range(low, up_stop):
        for column in range(first, stop):
            taken = sign * bins.macro_vertical * _covered(left, right, bins.width, column)
            ratios[(bins.columns + row) * bins.stride + column] += taken


@kernel
def add_demand(bins: Record, steps: Array, ratios: Array) -> None:
    """Sum the differences in place, and add the smoothed ratios that they stand for."""
    short_loops()
    reach = bins.smoothing
    stride = bins.stride
    for line in range(bins.columns + bins.rows):
        across = line < bins.columns
        length = bins.rows if across else bins.columns
        per_route = bins.per_horizontal if across else bins.per_vertical
        for i in range(length):
            at = line * stride + i
            steps[at] += steps[at - stride] if line not in (0, bins.columns) else 0.0
            first, stop = max(0, i - reach), min(length, i + reach + 1)
            for other in range(first, stop):
                ratios[line * stride + other] += steps[at] * per_route / (stop - first)
