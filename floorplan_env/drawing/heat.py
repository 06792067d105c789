"""The proxy cost's maps as colours over the die, with a colour bar."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from floorplan_env.drawing import palette
from floorplan_env.drawing.layout import Layout
from floorplan_env.drawing.lettering import line_from, text_width
from floorplan_env.drawing.shapes import Box, Colour, Lines, Rect, Region, Shape, Text
from floorplan_env.drawing.status import figure
from floorplan_env.model.geometry import Floats
from floorplan_env.model.placement import Placement
from floorplan_env.proxy.cost import proxy_cost

TITLES = {"density": "density: a bin's fill", "congestion": "congestion: demand / capacity"}
LEVELS = 48
BAR_LENGTH = 15  # in font sizes

_STOPS = np.array(palette.HEAT).T
SHADES = [
    Colour(*(round(np.interp(at, np.linspace(0, 1, len(channel)), channel)) for channel in _STOPS))
    for at in np.linspace(0, 1, LEVELS)
]


class Heat(NamedTuple):
    """Which map is drawn, and the value of the darkest shade."""

    kind: str
    top: float


def heat_of(placement: Placement, kind: str) -> Heat:
    """Choose the colour scale: up to 1, so that pictures compare, or just past the peak."""
    peak = max(float(_values(placement, kind).max()) - 1e-9, 1.0)
    step = 10 ** math.floor(math.log10(peak)) / 5
    return Heat(kind, math.ceil(peak / step) * step)


def _values(placement: Placement, kind: str) -> Floats:
    """Each bin's value, with any placed cells. Congestion is that of the busier direction."""
    cost = placement.cells or proxy_cost(placement)
    return cost.density_map if kind == "density" else np.max(cost.congestion_map, axis=0)


def bins(placement: Placement, heat: Heat, layout: Layout) -> Iterator[Shape]:
    values = _values(placement, heat.kind)
    die = placement.design.die
    levels = (values.ravel() / heat.top * LEVELS).astype(int).clip(0, LEVELS - 1)
    size = np.array([die.width, die.height]) / values.shape[::-1]
    places = np.column_stack(np.divmod(np.arange(values.size), values.shape[1])[::-1])
    rects = layout.rects(places * size, (places + 1) * size)
    for level in np.unique(levels).tolist():
        yield Region(rects[levels == level], SHADES[level])


def bar_length(heat: Heat) -> float:
    """The length of the colour bar with its title, in font sizes."""
    return text_width(TITLES[heat.kind], 1.0) + BAR_LENGTH + 4


def colour_bar(heat: Heat, x: float, y: float, size: float) -> Iterator[Shape]:
    title = TITLES[heat.kind]
    yield line_from(x, y, title, size, palette.MUTED)
    x += text_width(title, size) + size
    bar = Rect(x, y - size, x + BAR_LENGTH * size, y)
    edges = np.linspace(bar.left, bar.right, LEVELS + 1)
    for shade, left, right in zip(SHADES, edges, edges[1:], strict=False):
        yield Region(np.array([[left, bar.top, right, bar.bottom]]), shade)
    yield Box(bar, None, palette.MUTED, size / 15)
    for share in np.linspace(0, 1, 5).tolist():
        at = bar.left + share * bar.width
        yield Lines(np.array([[at, y, at, y + 0.3 * size]]), palette.MUTED, size / 15)
        yield Text(figure(share * heat.top), at, y + 0.9 * size, 0.9 * size, palette.MUTED)
