"""What binds macros besides the die: their halos and fences."""

from collections.abc import Iterator

from floorplan_env.drawing import palette
from floorplan_env.drawing.layout import Layout
from floorplan_env.drawing.lettering import SMALLEST_LABEL, line_from, shortened
from floorplan_env.drawing.shapes import Box, Rect, Shape
from floorplan_env.model.design import Design
from floorplan_env.model.fences import corners_of
from floorplan_env.model.geometry import Geometry, halo_corners
from floorplan_env.model.parts import Fence


def halos(design: Design, nodes: Geometry, layout: Layout) -> Iterator[Shape]:
    low, high = halo_corners(design, nodes)
    shown = nodes.placed[: len(low)] & ~layout.beyond(low, high)
    shown &= [any(macro.halo) for macro in design.macros]
    for rect in layout.rects(low[shown], high[shown]).tolist():
        yield Box(Rect(*rect), palette.HALO.fill, palette.HALO.edge, 0.5 * layout.unit)


def is_domain(design: Design, fence: Fence) -> bool:
    """Whether it is a power domain: one of the intent's, or named as UPF files name them."""
    stated = design.intent.constraints.domains if design.intent else ()
    named = fence.name.startswith("PD_") or any(fence.name == domain.name for domain in stated)
    return fence.exclusive and named


def fence_floors(design: Design, layout: Layout) -> Iterator[Shape]:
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
