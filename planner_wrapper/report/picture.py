"""Draws a run's report as one PNG, with the placements before and after."""

import io
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from unicodedata import normalize

from PIL import Image, ImageDraw

import floorplan_env as fe
from floorplan_env.drawing.layout import lay_out
from floorplan_env.drawing.lettering import font, shortened
from floorplan_env.drawing.palette import ACCENT, GRID, INK, MUTED, PAPER, RED
from floorplan_env.drawing.raster import rasterise
from floorplan_env.drawing.scene import compose
from floorplan_env.drawing.shapes import Colour, Scene
from floorplan_env.drawing.status import waiting
from planner_wrapper.execution.result import FAILED, PlanResult
from planner_wrapper.goals.metrics import estimated_metrics
from planner_wrapper.report import tables
from planner_wrapper.report.text import NOTHING, outcome, remarks

# Sizes in pixels.
PANEL = 800
MARGIN = 24
LINE = 30
WIDTH = 2 * PANEL
TEXT_SIZE = 20
LETTER = 10.5  # a letter's width at that size, with some to spare
# The left edge of each column of a table, and then the table's right edge.
REQUIREMENT_COLUMNS = (MARGIN, 460, 780, 1130, 1460, WIDTH)
FIGURE_COLUMNS = (MARGIN, 620, 810, 1000, 1190)
_STATUS_COLOURS = {"met": ACCENT, "missed": RED}


class PlacementPanel(NamedTuple):
    """One of the two placements, or the `note` that says why there is none."""

    title: str
    placement: fe.Placement | None
    note: str


class _Text(NamedTuple):
    x: float
    y: float
    text: str
    colour: Colour
    size: int = TEXT_SIZE


def panels(result: PlanResult) -> tuple[PlacementPanel, PlacementPanel]:
    after = f"After, {tables.RELAXED}" if result.relaxed else "After"
    return _panel("Before", result.start, "Not placed."), _panel(after, result.placement, NOTHING)


def _panel(title: str, placement: fe.Placement | None, otherwise: str) -> PlacementPanel:
    if placement is None:
        return PlacementPanel(title, None, otherwise)
    estimated = "timing_slack_ps" in estimated_metrics(placement.design)
    return PlacementPanel(
        title, placement, "The slacks in this picture are estimates." if estimated else ""
    )


def scene_of(placement: fe.Placement, size: int = PANEL, paths: int = 3) -> Scene:
    """The scene of a placement, with its critical paths if every macro is placed."""
    unplaced = bool(waiting(placement))
    layout = lay_out(placement, size, with_tray=unplaced)
    return compose(placement, layout, nets=True, heat=None, paths=0 if unplaced else paths)


def png_of(image: Image.Image) -> bytes:
    stream = io.BytesIO()
    image.save(stream, "PNG")
    return stream.getvalue()


def comparison(goal: str, result: PlanResult) -> bytes:
    """A PNG: the goal and how it ended, its requirements, both placements, and their figures."""
    parts = [
        _heading(goal, result),
        _table(tables.REQUIREMENTS_HEADER, tables.requirements(result), REQUIREMENT_COLUMNS),
        _side_by_side(panels(result)),
    ]
    if rows := tables.figures(result):
        parts.append(_table(tables.FIGURES_HEADER, rows, FIGURE_COLUMNS))
    image = Image.new("RGB", (WIDTH, sum(part.height for part in parts) + MARGIN), PAPER[:3])
    top = 0
    for part in parts:
        image.paste(part, (0, top))
        top += part.height
    return png_of(image)


def _heading(goal: str, result: PlanResult) -> Image.Image:
    said = [(outcome(result), RED if result.status == FAILED else ACCENT)]
    said += [(remark, MUTED) for remark in remarks(result)]
    texts = [_Text(MARGIN, MARGIN, goal, INK, 28)]
    y = MARGIN + 1.5 * LINE
    for text, colour in said:
        for line in _wrapped(text, WIDTH - 2 * MARGIN):
            texts.append(_Text(MARGIN, y, line, colour))
            y += LINE
    return _written(texts, y)


def _table(
    header: Sequence[str], rows: Sequence[Sequence[str]], edges: Sequence[int]
) -> Image.Image:
    texts: list[_Text] = []
    y = LINE / 2
    for row in (header, *rows):
        cells = list(_cells(row, edges, y, MUTED if row is header else INK))
        texts += cells
        y = max(cell.y for cell in cells) + LINE
    image = _written(texts, y)
    rule = 1.5 * LINE - 3
    ImageDraw.Draw(image).line((MARGIN, rule, WIDTH - MARGIN, rule), GRID[:3], 2)
    return image


def _cells(row: Sequence[str], edges: Sequence[int], y: float, colour: Colour) -> Iterator[_Text]:
    """Lay out one row. A cell's text also takes the room of the empty cells after it."""
    filled = [(cell, left) for cell, left in zip(row, edges, strict=False) if cell]
    rights = [*(left for _, left in filled[1:]), edges[-1]]
    for (cell, left), right in zip(filled, rights, strict=True):
        for number, line in enumerate(_wrapped(cell, right - left - MARGIN)):
            yield _Text(left, y + number * LINE, line, _STATUS_COLOURS.get(cell, colour))


def _side_by_side(pair: Sequence[PlacementPanel]) -> Image.Image:
    pictures = [rasterise(scene_of(one.placement), 2) if one.placement else None for one in pair]
    top = (2.7 if any(one.note for one in pair) else 1.7) * LINE
    texts = []
    for left, panel in zip((0, PANEL), pair, strict=True):
        texts.append(_Text(left + MARGIN, 0.7 * LINE, panel.title, INK, 24))
        texts.append(_Text(left + MARGIN, 1.8 * LINE, panel.note, MUTED))
    image = _written(texts, top + max(picture.height if picture else 0 for picture in pictures))
    for left, picture in zip((0, PANEL), pictures, strict=True):
        if picture:
            image.paste(picture, (left, round(top)))
    return image


def _wrapped(text: str, width: float) -> list[str]:
    return textwrap.wrap(text, int(width / LETTER))


def _written(texts: Sequence[_Text], height: float) -> Image.Image:
    """A strip of the picture, with these texts on it."""
    image = Image.new("RGB", (WIDTH, round(height)), PAPER[:3])
    draw = ImageDraw.Draw(image)
    for x, y, text, colour, size in texts:
        plain = " ".join(normalize("NFKC", text).split())  # the font has no full-width forms
        draw.text((x, y), shortened(plain, size, WIDTH - MARGIN - x), colour[:3], font(size))
    return image
