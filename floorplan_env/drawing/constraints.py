"""The shapes for named constraints. A macro that stays is drawn as a fixed one."""

from collections.abc import Iterator

import numpy as np

from floorplan_env.contest import contest_of
from floorplan_env.drawing import palette
from floorplan_env.drawing.layout import Layout
from floorplan_env.drawing.lettering import SMALLEST_LABEL, line_from, shortened, text_width
from floorplan_env.drawing.marks import hatched
from floorplan_env.drawing.shapes import Box, Rect, Region, Shape
from floorplan_env.model import breaches
from floorplan_env.model.constraints import (
    EDGES,
    Channel,
    Constraint,
    KeepOutArea,
    MacroArray,
    OnEdge,
    SameShape,
    Stay,
)
from floorplan_env.model.design import Design, constrained_macros
from floorplan_env.model.geometry import Floats, Geometry
from floorplan_env.model.keep_outs import area_corners
from floorplan_env.model.relations import facing_pairs, relations_of

NEAR_CHANNEL = 1.5  # times its least width, up to which a channel is tinted
MOST_TAGS = 32  # macros of one constraint, past which only the first bears its name
LONGEST_TAG = 14  # times the letters' size


def fills(design: Design, nodes: Geometry, layout: Layout) -> Iterator[Shape]:
    """What lies under the macros: keep-outs, and the channels that are near their least width."""
    for constraint in design.constraints:
        if isinstance(constraint, KeepOutArea):
            for rect in layout.visible_rects(*area_corners(design, constraint)):
                yield from hatched(rect, layout.unit, style=palette.CONSTRAINT)
    for channel in relations_of(design, breaches.CHANNEL):
        placed = nodes.placed
        rows = [row for row in channel.rows if placed[row.macro]]
        pairs = facing_pairs(rows, nodes, NEAR_CHANNEL * channel.rows[0].x)
        macros = np.array([(one.macro, two.macro) for one, two in pairs], np.int64).reshape(-1, 2)
        starts = nodes.low[macros].max(axis=1)
        ends = nodes.high[macros].min(axis=1)
        is_open = (starts - ends).max(axis=1) > design.tolerance
        corners = np.minimum(starts, ends)[is_open], np.maximum(starts, ends)[is_open]
        yield Region(layout.rects(*corners), palette.CONSTRAINT.fill)


def lines(design: Design, nodes: Geometry, layout: Layout) -> Iterator[Shape]:
    """What lies over them: frames around macros and arrays, bars at edges, and the names."""
    unit = layout.unit
    colour = palette.CONSTRAINT.edge
    if design.contest:
        yield from _contest_marks(design, nodes, layout)
    for constraint, members in constrained_macros(design):
        placed = np.array(members)[nodes.placed[members]]
        low, high = nodes.low[placed], nodes.high[placed]
        if isinstance(constraint, OnEdge):
            yield from _edge_bars(design, constraint, (low, high), layout)
        if isinstance(constraint, KeepOutArea):
            rects = list(layout.visible_rects(*area_corners(design, constraint)))
        elif isinstance(constraint, Channel) or not len(placed):
            continue
        elif isinstance(constraint, MacroArray):
            frame = layout.visible_rects(low.min(axis=0)[None], high.max(axis=0)[None])
            rects = [rect.grown(2 * unit) for rect in frame]
        else:
            rects = list(layout.visible_rects(low, high))
        if not isinstance(constraint, Stay):
            yield from (Box(rect, None, colour, 2 * unit) for rect in rects)
        for rect in rects[: 1 if len(rects) > MOST_TAGS else None]:
            yield _tag(constraint, rect, layout)


def _contest_marks(design: Design, nodes: Geometry, layout: Layout) -> Iterator[Shape]:
    """A bar on each side of a block that must be on the boundary, and `=` for a shared shape."""
    contest = contest_of(design)
    boxes = np.hstack([nodes.low, nodes.high])
    placed = {m.name: boxes[i] for i, m in enumerate(design.macros) if nodes.placed[i]}
    for name, sides in contest.boundary:
        for side in (EDGES[side][0][0] for side in sides if name in placed):
            bar = placed[name].copy()
            bar[side ^ 2] = bar[side]
            yield Box(layout.rect(bar[:2], bar[2:]).grown(2 * layout.unit), palette.CONSTRAINT.edge)
    size = max(SMALLEST_LABEL, 12 * layout.unit)
    for box in (placed[name] for group in contest.same_shape for name in group if name in placed):
        rect = layout.rect(box[:2], box[2:])
        words = line_from(rect.left + size / 4, rect.top + size / 2, "=", size, palette.INK, True)
        yield words._replace(halo=palette.PAPER)


def _tag(constraint: Constraint, rect: Rect, layout: Layout) -> Shape:
    size = max(SMALLEST_LABEL, 12 * layout.unit)
    name = f"= {constraint.name}" if isinstance(constraint, SameShape) else constraint.name
    text = shortened(name, size, max(rect.width, LONGEST_TAG * size))
    x = min(rect.left + size / 2, layout.width - text_width(text, size) - size)
    words = line_from(x, rect.top + size, text, size, palette.CONSTRAINT.label, bold=True)
    return words._replace(halo=palette.PAPER)


def _edge_bars(
    design: Design, edge: OnEdge, outlines: tuple[Floats, Floats], layout: Layout
) -> Iterator[Shape]:
    """On the die's edge: beside each placed macro, or with none, along the whole side."""
    die = np.array([0.0, 0.0, design.die.width, design.die.height])
    for sides in EDGES[edge.edge]:
        bars = [(side, die.copy()) for side in sides]
        if len(boxes := np.hstack(outlines)):
            bars = [(sides[abs(box - die)[list(sides)].argmin()], box) for box in boxes]
        for side, box in bars:
            box[side] = box[side ^ 2] = die[side]
            yield Box(layout.rect(box[:2], box[2:]).grown(3 * layout.unit), palette.CONSTRAINT.edge)
