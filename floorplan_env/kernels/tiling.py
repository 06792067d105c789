"""A random rectangle at the origin, cut into a given number of pieces with no dead space.

Some cuts are pinwheels of five pieces, so nearly every tiling is non-slicing.

A piece is a row of left, bottom, right and top, so `piece[axis + 2 * end]` is any of its edges.
"""

from floorplan_env.kernels.generator import below
from floorplan_env.kernels.jit import kernel, signed
from floorplan_env.kernels.records import Array, Tiling
from floorplan_env.kernels.simd import short_loops

LEAST_SIDE = 3
LEAST_PINWHEEL_SIDE = 14


@kernel
def draw(tiling: Tiling, low: int, high: int) -> int:
    """A whole number from `low` to `high`, both included."""
    tiling.stream[0], step = below(tiling.stream[0], high - low + 1)
    return low + step


@kernel
def swap(rows: Array, i: int, j: int) -> None:
    short_loops()
    for column in range(rows.shape[1]):
        rows[i, column], rows[j, column] = rows[j, column], rows[i, column]


@kernel
def shuffle(tiling: Tiling, rows: Array, count: int) -> None:
    """Put the first `count` rows in random order."""
    short_loops()
    for i in range(1, count):
        swap(rows, i, draw(tiling, 0, i))


@kernel
def size(piece: Array, axis: int) -> int:
    return signed(piece[axis + 2] - piece[axis])


@kernel
def tile(tiling: Tiling) -> tuple[int, int]:
    """Fill `pieces`, in random order, and `owner`. Return the rectangle's width and height."""
    short_loops()
    pieces = tiling.pieces
    side = len(tiling.owner)
    width = draw(tiling, side * 3 // 4, side * 15 // 16)
    height = -(-draw(tiling, 60, 70) * side * side // (100 * width))
    if draw(tiling, 0, 1):
        width, height = height, width
    _set(tiling, 0, 0, 0, width, height)

    # A piece splits once the limit falls to its area times its mark, so that sizes differ.
    count = 1
    limit = width * height
    while count < len(pieces):
        for m in range(count):
            across, up = size(pieces[m], 0), size(pieces[m], 1)
            short = min(across, up)
            long = max(across, up)
            if count == len(pieces) or across * up * tiling.marks[m] < limit:
                continue
            roomy = short >= LEAST_PINWHEEL_SIDE and 2 * long <= 3 * short
            if count == 1 or (roomy and count + 4 <= len(pieces) and draw(tiling, 0, 1) == 1):
                _pinwheel(tiling, m, count)
                count += 4
            elif long >= 2 * LEAST_SIDE:
                _slice(tiling, m, count)
                count += 1
        limit = limit * 3 // 4

    shuffle(tiling, pieces, count)
    for m in range(count):
        tiling.owner[pieces[m, 0] : pieces[m, 2], pieces[m, 1] : pieces[m, 3]] = m
    return width, height


@kernel
def _set(tiling: Tiling, m: int, x: int, y: int, other_x: int, other_y: int) -> None:
    """Make a piece from two opposite corners."""
    piece = tiling.pieces[m]
    piece[0], piece[2] = min(x, other_x), max(x, other_x)
    piece[1], piece[3] = min(y, other_y), max(y, other_y)
    tiling.marks[m] = draw(tiling, 2, 5)


@kernel
def _margin(low: int, high: int) -> int:
    return max(LEAST_SIDE, (high - low + 3) // 4)


@kernel
def _slice(tiling: Tiling, m: int, new: int) -> None:
    """Cut a piece in two, across its longer side."""
    piece = tiling.pieces[m]
    left = piece[0]
    bottom = piece[1]
    right = piece[2]
    top = piece[3]
    wide = right - left >= top - bottom
    low, high = (left, right) if wide else (bottom, top)
    cut = draw(tiling, low + _margin(low, high), high - _margin(low, high))
    _set(tiling, m, left, bottom, cut if wide else right, top if wide else cut)
    _set(tiling, new, cut if wide else left, bottom if wide else cut, right, top)


@kernel
def _two_cuts(tiling: Tiling, low: int, high: int) -> tuple[int, int]:
    margin = _margin(low, high)
    slack = high - low - 3 * margin
    a, b = draw(tiling, 0, slack), draw(tiling, 0, slack)
    return low + margin + min(a, b), low + 2 * margin + max(a, b)


@kernel
def _pinwheel(tiling: Tiling, m: int, new: int) -> None:
    """Cut a piece into a centre and four arms, which no straight cut separates."""
    piece = tiling.pieces[m]
    x0 = piece[0]
    y0 = piece[1]
    x3 = piece[2]
    y3 = piece[3]
    x1, x2 = _two_cuts(tiling, x0, x3)
    y1, y2 = _two_cuts(tiling, y0, y3)
    if draw(tiling, 0, 1):
        x0, x1, x2, x3 = x3, x2, x1, x0
    _set(tiling, m, x1, y1, x2, y2)
    _set(tiling, new, x0, y0, x2, y1)
    _set(tiling, new + 1, x2, y0, x3, y2)
    _set(tiling, new + 2, x1, y2, x3, y3)
    _set(tiling, new + 3, x0, y1, x1, y3)
