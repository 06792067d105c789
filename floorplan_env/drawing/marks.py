"""The shapes for nets, pins, terminals, blockages, orientations, halos and fences."""

from collections.abc import Iterator

import numpy as np

from floorplan_env.drawing import palette
from floorplan_env.drawing.layout import Layout
from floorplan_env.drawing.lettering import SMALLEST_LABEL, line_from, shortened
from floorplan_env.drawing.shapes import Box, Colour, Lines, Polygon, Rect, Region, Shape
from floorplan_env.model.design import Design, pin_table
from floorplan_env.model.fences import corners_of, rectangles_of
from floorplan_env.model.geometry import (
    Flags,
    Floats,
    Geometry,
    Ints,
    blockage_corners,
    halo_corners,
    pin_positions,
)
from floorplan_env.model.orientation import X_SIGNS, Y_SIGNS
from floorplan_env.model.parts import Fence
from floorplan_env.model.placement import Placement

MAX_LINES = 12_000
MAX_DOTS = 300
CELL_PIXELS = 2.0  # the least height at which cells are drawn one by one
HUGE_NET = 100  # pins
PIN_DEPTH = 0.15  # of a macro's shorter side: a pin further inside is on no edge
GOLDEN_RATIO = (5**0.5 - 1) / 2


def diamond(x: float, y: float, radius: float) -> Polygon:
    points = (x - radius, y), (x, y - radius), (x + radius, y), (x, y + radius)
    return Polygon(points, palette.INK)


def hatched(
    rect: Rect, unit: float, filled: bool = True, style: palette.Style = palette.BLOCKAGE
) -> Iterator[Shape]:
    yield Box(rect, style.fill if filled else None, style.edge, unit)
    sums = np.arange(rect.left + rect.top, rect.right + rect.bottom, 10 * unit)[1:]  # x + y
    start = np.fmax(rect.left, sums - rect.bottom)
    stop = np.fmin(rect.right, sums - rect.top)
    ends = np.column_stack([start, sums - start, stop, sums - stop])
    yield Lines(ends, style.edge, unit)


def hollow(rect: Rect, unit: float) -> Box:
    """The white middle of a combinational macro."""
    return Box(rect.grown(-min(6 * unit, 0.22 * min(rect.width, rect.height))), palette.PAPER)


def wedge(rect: Rect, orientation: int, colour: Colour, unit: float) -> Polygon:
    """Marks the corner that is lower left in orientation N, and points along that bottom edge."""
    length = min(20 * unit, 0.36 * min(rect.width, rect.height))
    across, up = (length / 2, length) if orientation % 2 else (length, length / 2)
    sign_x = X_SIGNS[orientation]
    sign_y = Y_SIGNS[orientation]
    x = rect.left if sign_x > 0 else rect.right
    y = rect.bottom if sign_y > 0 else rect.top
    return Polygon(((x, y), (x + sign_x * across, y), (x, y - sign_y * up)), colour)


def arrow(start: Floats, end: Floats, colour: Colour, line: float) -> Iterator[Shape]:
    """Between two pixels, unless they are too close for its head."""
    length = float(np.hypot(*(end - start)))
    if length > 4 * line:
        along = line * (end - start) / length
        across = along[::-1] * (1, -1)
        base = end - 4 * along
        yield Lines(np.hstack([start, base])[None], colour, line)
        corners = np.array([end, base + 2 * across, base - 2 * across])
        yield Polygon(tuple(map(tuple, corners.tolist())), colour)


def moved_from(earlier: Geometry, nodes: Geometry, moved: Ints, layout: Layout) -> Iterator[Shape]:
    """The outlines that these macros had, each with an arrow to where the macro is now."""
    line = 2 * layout.unit
    for sides in layout.rects(earlier.low[moved], earlier.high[moved]).tolist():
        yield Box(Rect(*sides), None, palette.ACTIVE.edge, line)
    starts = layout.points((earlier.low[moved] + earlier.high[moved]) / 2)
    ends = layout.points((nodes.low[moved] + nodes.high[moved]) / 2)
    for start, end in zip(starts, ends, strict=True):
        yield from arrow(start, end, palette.INK, line)


def blockages(design: Design, layout: Layout, filled: bool = True) -> Iterator[Shape]:
    for rect in layout.visible_rects(*blockage_corners(design)):
        yield from hatched(rect, layout.unit, filled)


def halos(design: Design, nodes: Geometry, layout: Layout) -> Iterator[Shape]:
    low, high = halo_corners(design, nodes)
    shown = nodes.placed[: len(low)] & [any(macro.halo) for macro in design.macros]
    for rect in layout.visible_rects(low[shown], high[shown]):
        yield Box(rect, palette.HALO.fill, palette.HALO.edge, 0.5 * layout.unit)


def pin_edges(design: Design, nodes: Geometry, layout: Layout) -> Iterator[Shape]:
    """A bar inside each edge of a macro that has pins, from the first of them to the last."""
    node = pin_table(design).node
    on_macro = (node < len(design.macros)) & nodes.placed[node]
    macro = node[on_macro]
    points = pin_positions(design, nodes)[on_macro]
    sides = (nodes.high - nodes.low).min(axis=1)
    depths = np.hstack([points - nodes.low[macro], nodes.high[macro] - points])
    on_edge = depths.min(axis=1) <= PIN_DEPTH * sides[macro]
    keys = 4 * macro[on_edge] + depths[on_edge].argmin(axis=1)
    edges, edge_of = np.unique(keys, return_inverse=True)
    if not len(edges):
        return
    bars = np.tile([np.inf, np.inf, -np.inf, -np.inf], (len(edges), 1))
    np.minimum.at(bars[:, :2], edge_of, points[on_edge])
    np.maximum.at(bars[:, 2:], edge_of, points[on_edge])

    owner, side = np.divmod(edges, 4)
    outlines = np.hstack([nodes.low, nodes.high])[owner]
    thickness = np.minimum(3.5 * layout.unit / layout.scale, PIN_DEPTH * sides[owner])
    bars += thickness[:, None] * [-1, -1, 1, 1]
    rows = np.arange(len(edges))
    bars[rows, side] = outlines[rows, side]
    bars[rows, side ^ 2] = outlines[rows, side] + np.where(side < 2, thickness, -thickness)
    low = np.maximum(bars[:, :2], outlines[:, :2])
    high = np.minimum(bars[:, 2:], outlines[:, 2:])
    yield Region(layout.rects(low, high), palette.INK)


def is_domain(design: Design, fence: Fence) -> bool:
    """Whether it is a power domain: one of the intent's, or named as UPF files name them."""
    stated = design.intent.constraints.domains if design.intent else ()
    named = fence.name.startswith("PD_") or any(fence.name == domain.name for domain in stated)
    return fence.exclusive and named


def fence_fills(design: Design, layout: Layout) -> Iterator[Shape]:
    """The tint that lies under the macros."""
    for fence in design.fences:
        style = palette.DOMAIN if is_domain(design, fence) else palette.FENCE
        yield from (Box(Rect(*r), style.fill) for r in layout.rects(*corners_of(fence)).tolist())


def fence_lines(design: Design, layout: Layout) -> Iterator[Shape]:
    """Outlines, and each fence's name in a corner of its largest rectangle."""
    unit = layout.unit
    size = max(SMALLEST_LABEL, 13 * unit)
    for fence in design.fences:
        domain = is_domain(design, fence)
        style = palette.DOMAIN if domain else palette.FENCE
        rects = [Rect(*rect) for rect in layout.rects(*corners_of(fence)).tolist()]
        yield from (Box(rect, None, style.edge, 2 * unit) for rect in rects)
        room = max(rects, key=lambda rect: rect.width * rect.height).grown(-0.5 * size)
        name = fence.name + (" (power domain)" if domain else " (exclusive)" * fence.exclusive)
        if room.height >= size and (text := shortened(name, size, room.width)):
            words = line_from(room.left, room.top + size / 2, text, size, style.label)
            yield words._replace(halo=palette.PAPER)


def wires(design: Design, nodes: Geometry, layout: Layout, faint: bool = False) -> Iterator[Shape]:
    """The nets' lines and pins, thinner and fainter the more of them there are."""
    pins = pin_table(design)
    points = layout.points(pin_positions(design, nodes))
    # The sample is the same for every placement. It takes whole nets, and part of a huge one.
    is_huge = np.bincount(pins.net)[pins.net] > HUGE_NET
    keys = np.where(is_huge, np.arange(len(pins.net)), pins.net)
    shown, centres = net_stars(design, nodes, points, even_sample(keys, MAX_LINES))
    if not len(shown):
        return
    ends = np.hstack([points[shown], centres])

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


def net_stars(
    design: Design, nodes: Geometry, points: Floats, sample: Flags
) -> tuple[Ints, Floats]:
    """A net is drawn as a star: a line from each placed pin to the centre of its placed pins.

    Return the pins of `sample` that get a line, and each one's centre. `points` has every pin's.
    """
    pins = pin_table(design)
    placed = nodes.placed[pins.node]
    counts = np.bincount(pins.net[placed], minlength=len(design.nets))
    shown = np.flatnonzero(placed & (counts[pins.net] > 1) & sample)
    sums = np.add.reduceat(np.nan_to_num(points), pins.starts)
    nets = pins.net[shown]
    return shown, sums[nets] / counts[nets, None]


def even_sample(keys: Ints, count: int) -> Flags:
    """Choose about `count` of the keys, evenly spread. Equal keys are chosen together."""
    return np.asarray(keys * GOLDEN_RATIO % 1 * len(keys) < count)


def cells(placement: Placement, layout: Layout) -> Iterator[Shape]:
    """Any placed cells. Where they are too small to see, the squares of a grid that hold some."""
    if placement.cells is None:
        return
    sizes = placement.cells.sizes
    side = CELL_PIXELS * layout.unit / layout.scale
    if np.median(sizes[:, 1]) > side:
        corners = placement.cells.corners
        yield Region(layout.rects(corners, corners + sizes), palette.CELL.fill)
        return
    squares = ((placement.cells.corners + sizes / 2) // side).astype(np.int64).clip(min=0)
    held = np.zeros(squares.max(axis=0)[::-1] + 1, np.bool_)
    held[squares[:, 1], squares[:, 0]] = True
    boxes = side * rectangles_of(held).astype(np.float64)
    yield Region(layout.rects(boxes[:, :2], boxes[:, 2:]), palette.CELL.fill)
