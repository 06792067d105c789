"""A placement as shapes, which any backend can draw."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from floorplan_env.drawing import caption, constraints, marks, palette
from floorplan_env.drawing.critical import arrows, tags, timing_notes_of
from floorplan_env.drawing.heat import Heat, bins
from floorplan_env.drawing.hues import hierarchy_styles
from floorplan_env.drawing.layout import Layout
from floorplan_env.drawing.lettering import label, line_from, shortened, text_width
from floorplan_env.drawing.palette import Style
from floorplan_env.drawing.shapes import Box, Lines, Rect, Region, Scene, Shape
from floorplan_env.drawing.status import Status, figure, overlap_regions, refining, status_of
from floorplan_env.model.design import Design
from floorplan_env.model.geometry import Geometry, geometry
from floorplan_env.model.orientation import ORIENTATIONS
from floorplan_env.model.placement import Placement
from floorplan_env.timing.defaults import is_combinational

if TYPE_CHECKING:
    from floorplan_env.envs.rendering import Refinement

MAX_GRID_LINES = 64
MAX_LABELS = 2_000
FEW_MACROS = 26  # past so many, macros get smaller names and clusters none


class _Block(NamedTuple):
    """A macro or cluster as it is drawn."""

    name: str
    rect: Rect
    style: Style
    title: str
    orientation: int | None  # None where it is not marked
    combinational: bool = False


def compose(
    placement: Placement,
    layout: Layout,
    *,
    nets: bool = True,
    heat: Heat | None = None,
    paths: int | None = None,
    next_macro: str | None = None,
    refinement: "Refinement | None" = None,
    styles: Mapping[str, Style] | None = None,
    hierarchy: bool = True,
) -> Scene:
    """The whole picture, from the die at the back to the caption. See `save_picture`.

    An environment's frame marks its `next_macro` in the tray, or the last step of its `refinement`.
    `styles` light up some macros, by name. With `hierarchy`, macros whose names have one are
    coloured by it, and their pins' edges are marked.
    """
    design = placement.design
    unit = layout.unit
    nodes = geometry(placement)
    status = status_of(placement, proxy=heat is not None)
    if refinement:
        status = refining(status, refinement)
    lifted = refinement.lifted.macros if refinement else {}
    timing = timing_notes_of(placement, status.finished, paths)
    styles = {**(styles or {}), **dict.fromkeys(lifted, palette.ACTIVE)}
    hues = hierarchy_styles(design) if hierarchy and not styles else {}
    blocks = list(_blocks(placement, nodes, status, layout, styles, hues))
    offenders = [block for block in blocks if block.name in status.offenders]
    overlaps = overlap_regions(design, nodes, status.offenders, layout.view)

    shapes = list(_die(design, layout))
    if heat:
        shapes += bins(placement, heat, layout)
    else:
        shapes += marks.fence_fills(design, layout)
        shapes += constraints.fills(design, nodes, layout)
        shapes += marks.halos(design, nodes, layout)
        shapes += marks.cells(placement, layout)
    if heat or placement.cells:
        blocks = [block for block in blocks if block.style is not palette.CLUSTER]
    shapes += marks.blockages(design, layout, filled=not heat)
    for block in blocks:
        shapes += _outline(block, unit) if heat else _body(block, unit)
    if hierarchy and not heat and any("/" in macro.name for macro in design.macros):
        shapes += marks.pin_edges(design, nodes, layout)
    if len(overlaps):
        shapes.append(Region(layout.rects(overlaps[:, :2], overlaps[:, 2:]), palette.RED))
    shapes += [Box(b.rect, None, palette.RED, 1.8 * _edge_width(b.rect, unit)) for b in offenders]
    if nets and design.nets:
        shapes += marks.wires(design, nodes, layout, faint=bool(timing.paths))
    shapes += _terminals(design, nodes, layout)
    shapes += arrows(timing.paths, layout)
    labels = [*(() if heat else _labels(blocks, design, unit)), *marks.fence_lines(design, layout)]
    labels += constraints.lines(design, nodes, layout)
    shapes += labels
    if refinement:
        moved = np.flatnonzero([macro.name in lifted for macro in design.macros])
        shapes += marks.moved_from(geometry(refinement.lifted), nodes, moved, layout)
    shapes += tags(timing.paths, labels, layout)
    shapes += _tray(placement, layout, next_macro)
    shapes += caption.header(design, status, timing, layout)
    distant = int(layout.beyond(nodes.low, nodes.high).sum())
    shapes += caption.legend(placement, status, layout, distant, heat, by_module=bool(hues))
    description = " · ".join(
        filter(None, (status.verdict, design.name, status.figures, timing.words))
    )
    return Scene(layout.width, layout.height, palette.PAPER, shapes, description)


def _die(design: Design, layout: Layout) -> Iterator[Shape]:
    size = design.die.width, design.die.height
    die = layout.rect((0, 0), size)
    line = 1.5 * layout.unit
    yield Box(die.grown(line), palette.DIE, palette.MUTED, line)
    if design.pitch and max(size) <= MAX_GRID_LINES * design.pitch:
        step = design.pitch * layout.scale
        ends = [(x, die.top, x, die.bottom) for x in np.arange(die.left, die.right - 1, step)[1:]]
        ends += [(die.left, y, die.right, y) for y in np.arange(die.bottom, die.top + 1, -step)[1:]]
        yield Lines(np.array(ends).reshape(-1, 4), palette.GRID, layout.unit)


def _blocks(
    placement: Placement,
    nodes: Geometry,
    status: Status,
    layout: Layout,
    styles: Mapping[str, Style],
    hues: Mapping[int, Style],
) -> Iterator[_Block]:
    """Placed macros and clusters, largest first so that none hides another."""
    design = placement.design
    macros = design.macros
    count = len(design.macros) + len(design.clusters)
    newest = None if status.finished else next(reversed(list(placement.macros)), None)
    rects = layout.rects(nodes.low[:count], nodes.high[:count]).tolist()
    distant = layout.beyond(nodes.low, nodes.high)
    corners = nodes.low.tolist()
    sizes = (nodes.high - nodes.low).tolist()
    placed = np.flatnonzero(nodes.placed[:count])
    areas = nodes.shape[placed].prod(axis=1)
    is_cluster = placed >= len(macros)
    for i in placed[np.lexsort((-areas, is_cluster))].tolist():
        rect = Rect(*rects[i]).grown(5 * layout.unit) if distant[i] else Rect(*rects[i])
        x, y = corners[i]
        width, height = sizes[i]
        where = f"{width:g} x {height:g} at ({x:g}, {y:g})"
        if i >= len(macros):
            name = design.clusters[i - len(macros)].name
            yield _Block(name, rect, palette.CLUSTER, f"{name}: cluster, {where}", None)
            continue
        name = macros[i].name
        orientation = int(nodes.orientation[i])
        title = f"{name}: {where}, {ORIENTATIONS[orientation]}"
        combinational = is_combinational(macros[i])
        if combinational:
            title += ", combinational"
        if macros[i].fixed is not None:
            style = palette.FIXED
            title = f"{title}, fixed"
        elif name in status.offenders:
            style = palette.OFFENDER
        elif name in styles:
            style = styles[name]
        elif i in hues:
            style = hues[i]
        elif name == newest:
            style = palette.NEWEST
        elif hues and design.contest:
            style = palette.UNGROUPED
        else:
            style = palette.MACRO if macros[i].aspect is None else palette.SOFT
        yield _Block(name, rect, style, title, orientation, combinational)


def _edge_width(rect: Rect, unit: float) -> float:
    return min(1.4 * unit, 0.06 * min(rect.width, rect.height) + 0.1)


def _body(block: _Block, unit: float) -> Iterator[Shape]:
    rect = block.rect
    style = block.style
    side = min(rect.width, rect.height)
    radius = 0.25 * side if style is palette.CLUSTER else 0.0
    yield Box(rect, style.fill, style.edge, _edge_width(rect, unit), radius, block.title)
    if block.combinational:
        yield marks.hollow(rect, unit)
    if block.orientation is not None and side >= 8:
        colour = palette.MACRO.fill if style is palette.FIXED else style.edge
        yield marks.wedge(rect.grown(-0.5 * unit), block.orientation, colour, unit)


def _outline(block: _Block, unit: float) -> Iterator[Shape]:
    """A macro's outline in dark and light, which shows on every shade of a heat map."""
    line = 0.7 * _edge_width(block.rect, unit)
    yield Box(
        block.rect, None, palette.PAPER, min(2 * line, block.rect.width / 2, block.rect.height / 2)
    )
    yield Box(block.rect, None, palette.INK, line, title=block.title)


def _labels(blocks: list[_Block], design: Design, unit: float) -> Iterator[Shape]:
    largest = max(8, (22 if len(design.macros) <= FEW_MACROS else 14) * unit)
    if len(design.clusters) > FEW_MACROS:
        blocks = [block for block in blocks if block.style is not palette.CLUSTER]
    texts = [label(block.name, block.rect, block.style, largest) for block in blocks[:MAX_LABELS]]
    uses = Counter(text.text for text in texts if text)
    for block, text in zip(blocks, texts, strict=False):
        if text and uses[text.text] == 1:  # an ending that several share names none of them
            if block.combinational:
                text = text._replace(colour=palette.INK, halo=palette.PAPER)
            yield text._replace(halo=None) if block.style is palette.CLUSTER else text


def _terminals(design: Design, nodes: Geometry, layout: Layout) -> Iterator[Shape]:
    points = layout.points(nodes.low[len(design.macros) + len(design.clusters) :])
    radius = (7 if len(points) <= 50 else 3.5) * layout.unit
    _, distinct = np.unique((points / radius).round(), axis=0, return_index=True)
    for x, y in points[distinct].tolist():
        yield marks.diamond(x, y, radius)


def _tray(placement: Placement, layout: Layout, next_macro: str | None) -> Iterator[Shape]:
    """Macros still to place, and the empty slots of the others."""
    if layout.tray is None:
        return
    unit = layout.unit
    blocks = []
    title = "to place" if layout.shrink == 1 else f"to place, at 1:{figure(layout.shrink)}"
    size = 15 * unit
    y = layout.tray.top - 17 * unit
    yield line_from(layout.tray.left, y, title, size, palette.MUTED)
    if next_macro is not None:
        x = layout.tray.left + text_width(title, size) + size
        room = layout.width - x - text_width("next: ", size) - size
        name = shortened(next_macro[::-1], size, room)[::-1]  # long names differ at their ends
        yield line_from(x, y, f"next: {name}", size, palette.ACTIVE.edge, bold=True)
    for macro in placement.design.macros:
        if (slot := layout.slots.get(macro.name)) is None:
            continue
        if macro.name in placement.macros:
            yield Box(slot, None, palette.GRID, _edge_width(slot, unit))
        else:
            title = f"{macro.name}: {macro.width:g} x {macro.height:g}, to place"
            style = palette.ACTIVE if macro.name == next_macro else palette.WAITING
            blocks.append(_Block(macro.name, slot, style, title, None, is_combinational(macro)))
            yield from _body(blocks[-1], unit)
    if next_macro is not None:  # a frame, by which even a speck is found
        yield Box(layout.slots[next_macro].grown(5 * unit), None, palette.ACTIVE.edge, 2.5 * unit)
    yield from _labels(blocks, placement.design, unit)
