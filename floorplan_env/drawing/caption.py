"""The words around the die: the verdict above it and the legend below."""

from collections.abc import Iterator

from floorplan_env.drawing import palette
from floorplan_env.drawing.critical import TimingNotes
from floorplan_env.drawing.heat import Heat, bar_length, colour_bar
from floorplan_env.drawing.hues import module_keys
from floorplan_env.drawing.layout import MARGIN, Layout
from floorplan_env.drawing.lettering import line_from, shortened, text_width
from floorplan_env.drawing.marks import diamond, hatched, hollow, is_domain
from floorplan_env.drawing.shapes import Box, Rect, Shape
from floorplan_env.drawing.status import Status, counted, figure
from floorplan_env.model.capacity import routing_of
from floorplan_env.model.constraints import Channel
from floorplan_env.model.design import Design
from floorplan_env.model.placement import Placement
from floorplan_env.timing.defaults import is_combinational

LONGEST_KEY = 32  # letters of a module's name
_BAR = palette.CONSTRAINT._replace(fill=palette.CONSTRAINT.edge)
_HOLLOW = palette.Style(*palette.MACRO)


def header(design: Design, status: Status, timing: TimingNotes, layout: Layout) -> Iterator[Shape]:
    unit = layout.unit
    title_y = (30 if timing.words else 38) * unit
    figures_y = (60 if timing.words else 72) * unit
    left = MARGIN * unit
    right = layout.width - left
    size = min(26 * unit, 0.7 * (right - left) / text_width(status.verdict, 1.0))
    colour = palette.RED if status.violations else palette.ACCENT
    yield line_from(left, title_y, status.verdict, size, colour, bold=True)
    x = left + text_width(status.verdict, size) + 0.7 * size
    view = f"{design.view} view" if design.view else ""
    end = right - text_width(view, 0.7 * size) - 0.7 * size * bool(view)
    yield line_from(x, title_y, shortened(design.name, size, end - x), size, palette.INK)
    if view:
        yield line_from(end + 0.7 * size, title_y, view, 0.7 * size, palette.MUTED)
    size = min(19 * unit, (right - left) / text_width(status.figures, 1.0))
    yield line_from(left, figures_y, status.figures, size, palette.MUTED)
    if timing.words:
        size = min(19 * unit, (right - left) / text_width(timing.words, 1.0))
        colour = palette.WORST_PATH if timing.missed else palette.MUTED
        yield line_from(left, 85 * unit, timing.words, size, colour)


def legend(
    placement: Placement,
    status: Status,
    layout: Layout,
    distant: int,
    heat: Heat | None,
    by_module: bool,
) -> Iterator[Shape]:
    """The die's size, and a key to the kinds of thing that this design has, or to the heat."""
    design = placement.design
    cells = len(placement.cells.sizes) if placement.cells else 0
    movable = [macro for macro in design.macros if macro.fixed is None]
    soft = sum(macro.aspect is not None for macro in movable)
    domains = sum(is_domain(design, fence) for fence in design.fences)
    kinds = {
        "macro": (len(movable) - soft, palette.MACRO),
        "soft block": (soft, palette.SOFT),
        "fixed macro": (len(design.macros) - len(movable), palette.FIXED),
        "combinational macro": (sum(map(is_combinational, design.macros)), _HOLLOW),
        "cluster": (0 if cells else len(design.clusters), palette.CLUSTER),
        "cell": (cells, palette.CELL),
        "halo": (sum(any(macro.halo) for macro in design.macros), palette.HALO),
        "fence": (len(design.fences) - domains, palette.FENCE),
        "power domain": (domains, palette.DOMAIN),
        "constraint": (len(design.constraints), palette.CONSTRAINT),
        "boundary rule": (len(design.contest.boundary) if design.contest else 0, _BAR),
        "blockage": (len(design.blockages), palette.BLOCKAGE),
        "terminal": (len(design.terminals), None),
        "violation": (status.violations, palette.OFFENDER),
    }
    facts = f"die {figure(design.die.width)} x {figure(design.die.height)}"
    keys: list[tuple[str, palette.Style | None]] = []
    if by_module and not heat:
        del kinds["macro"], kinds["soft block"]
        keys += [(name[-LONGEST_KEY:], style) for name, style in module_keys(design)]
        facts += f" · {counted(len(movable), 'macro')}"
    keys += [(counted(n, kind), style) for kind, (n, style) in kinds.items() if n and not heat]
    facts += f" · {counted(len(design.nets), 'net')}"
    for channel in design.constraints:
        if isinstance(channel, Channel):
            facts += f" · channels from {figure(channel.width)}"
    if heat:
        routing = routing_of(design)
        facts += f" · {routing.columns} x {routing.rows} bins"
    if distant:
        facts += f" · {distant:,} far away, drawn at the edge"

    x = MARGIN * layout.unit
    y = layout.height - 30 * layout.unit
    length = text_width(facts, 1.0) + sum(text_width(text, 1.0) + 2.6 for text, _ in keys)
    length += bar_length(heat) if heat else 0
    size = min(15 * layout.unit, (layout.width - 2 * x) / length)
    yield line_from(layout.width - x - text_width(facts, size), y, facts, size, palette.MUTED)
    if heat:
        yield from colour_bar(heat, x, y, size)
    for text, style in keys:
        swatch = Rect(x, y - size / 2, x + size, y + size / 2)
        if style is None:
            yield diamond(x + size / 2, y, 0.4 * size)
        elif style is palette.BLOCKAGE:
            yield from hatched(swatch, layout.unit)
        else:
            yield Box(swatch, style.fill, style.edge, layout.unit)
        if style is _HOLLOW:
            yield hollow(swatch, layout.unit)
        yield line_from(x + 1.4 * size, y, text, size, palette.MUTED)
        x += text_width(text, size) + 2.6 * size
