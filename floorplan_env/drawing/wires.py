"""Nets as stars: a line from each placed pin to the centre of its net's placed pins."""

from collections.abc import Iterator

import numpy as np

from floorplan_env.drawing import palette
from floorplan_env.drawing.layout import Layout
from floorplan_env.drawing.shapes import Box, Lines, Rect, Shape
from floorplan_env.model.design import Design, pin_table
from floorplan_env.model.geometry import Flags, Geometry, pin_positions

MAX_LINES = 12_000
MAX_DOTS = 300


def wires(design: Design, nodes: Geometry, layout: Layout, faint: bool = False) -> Iterator[Shape]:
    """The nets' lines and pins, thinner and fainter the more of them there are."""
    pins = pin_table(design)
    points = layout.points(pin_positions(design, nodes))
    placed = nodes.placed[pins.node]
    counts = np.bincount(pins.net[placed], minlength=len(design.nets))
    shown = np.flatnonzero(placed & (counts[pins.net] > 1) & _sample(design))
    if not len(shown):
        return
    sums = np.add.reduceat(np.nan_to_num(points), pins.starts)
    nets = pins.net[shown]
    ends = np.hstack([points[shown], sums[nets] / counts[nets, None]])

    few = len(points) <= MAX_DOTS
    line = max(0.5, (1.6 if few else 0.8) * layout.unit)
    ink = line * np.hypot(*(ends[:, :2] - ends[:, 2:]).T).sum()
    cover = max(ink / max(layout.panel.width * layout.panel.height, 1.0), 1e-6)
    cover = 2 ** np.round(np.log2(cover))  # in steps, so that most frames of a film agree
    opacity = np.clip(0.075 / cover**0.75, 0.02, 0.6 if few else 0.3) * (0.45 if faint else 1)
    yield Lines(ends, palette.NET._replace(alpha=round(255 * opacity)), line)
    if few:
        radius = (1.8 if faint else 2.8) * layout.unit
        for x, y in points[shown[pins.offset[shown].any(axis=1)]].tolist():
            yield Box(Rect(x, y, x, y).grown(radius), palette.NET, radius=radius)


def _sample(design: Design) -> Flags:
    """About `MAX_LINES` pins, the same for every placement: whole nets, and part of huge ones."""
    pins = pin_table(design)
    golden = (5**0.5 - 1) / 2
    huge = np.bincount(pins.net)[pins.net] > 100
    key = np.where(huge, np.arange(len(pins.net)), pins.net)
    return np.asarray(key * golden % 1 * len(key) < MAX_LINES)
