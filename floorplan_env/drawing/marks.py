"""Small figures: the terminal's diamond, the blockage's hatching, a hollow and a wedge."""

from collections.abc import Iterator

import numpy as np

from floorplan_env.drawing import palette
from floorplan_env.drawing.shapes import Box, Colour, Lines, Polygon, Rect, Shape
from floorplan_env.model.orientation import X_SIGNS, Y_SIGNS


def diamond(x: float, y: float, radius: float) -> Polygon:
    points = (x - radius, y), (x, y - radius), (x + radius, y), (x, y + radius)
    return Polygon(points, palette.INK)


def hatched(rect: Rect, unit: float, filled: bool = True) -> Iterator[Shape]:
    yield Box(rect, palette.BLOCKAGE.fill if filled else None, palette.BLOCKAGE.edge, unit)
    sums = np.arange(rect.left + rect.top, rect.right + rect.bottom, 10 * unit)[1:]  # x + y
    start, stop = np.fmax(rect.left, sums - rect.bottom), np.fmin(rect.right, sums - rect.top)
    ends = np.column_stack([start, sums - start, stop, sums - stop])
    yield Lines(ends, palette.BLOCKAGE.edge, unit)


def hollow(rect: Rect, unit: float) -> Box:
    """The white middle of a combinational macro."""
    return Box(rect.grown(-min(6 * unit, 0.22 * min(rect.width, rect.height))), palette.PAPER)


def wedge(rect: Rect, orientation: int, colour: Colour, unit: float) -> Polygon:
    """Marks the corner that is lower left in orientation N, and points along that bottom edge."""
    length = min(20 * unit, 0.36 * min(rect.width, rect.height))
    across, up = (length / 2, length) if orientation % 2 else (length, length / 2)
    sign_x, sign_y = X_SIGNS[orientation], Y_SIGNS[orientation]
    x, y = rect.left if sign_x > 0 else rect.right, rect.bottom if sign_y > 0 else rect.top
    return Polygon(((x, y), (x + sign_x * across, y), (x, y - sign_y * up)), colour)
