"""Before and after in one picture."""

import io
import textwrap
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
from planner_wrapper.report.words import HEADER, NOTHING, figures, outcome, remarks

PANEL, MARGIN, LINE = 800, 24, 30  # pixels
LETTERS = 150  # in a line


def scene_of(placement: fe.Placement, size: int = PANEL, paths: int = 3) -> Scene:
    """With its critical paths, if no macro is waiting."""
    unplaced = bool(waiting(placement))
    layout = lay_out(placement, size, with_tray=unplaced)
    return compose(placement, layout, nets=True, heat=None, paths=0 if unplaced else paths)


def png_of(image: Image.Image) -> bytes:
    stream = io.BytesIO()
    image.save(stream, "PNG")
    return stream.getvalue()


def comparison(goal: str, result: PlanResult) -> bytes:
    """A PNG: the goal and how it ended, both placements, and their figures."""
    panels = [rasterise(scene_of(p), 2) if p else None for p in (result.start, result.placement)]
    said = [(outcome(result), RED if result.status == FAILED else ACCENT)]
    said += [(remark, MUTED) for remark in remarks(result)]
    lines = [(line, colour) for text, colour in said for line in textwrap.wrap(text, LETTERS)]
    rows = figures(result)
    top = MARGIN + LINE * (len(lines) + 3)
    bottom = top + max((panel.height for panel in panels if panel), default=2 * LINE)
    image = Image.new("RGB", (2 * PANEL, bottom + LINE * len(HEADER) + 2 * MARGIN), PAPER[:3])
    draw = ImageDraw.Draw(image)

    def write(x: float, y: float, text: str, size: int, colour: Colour, anchor: str = "la") -> None:
        plain = normalize("NFKC", text)  # the font has no full-width forms
        text = shortened(" ".join(plain.split()), size, image.width - 2 * MARGIN)
        draw.text((x, y), text, colour[:3], font(size), anchor)

    write(MARGIN, MARGIN, goal, 28, INK)
    for number, (line, colour) in enumerate(lines):
        write(MARGIN, MARGIN + LINE * (number + 1.5), line, 20, colour)
    for left, title, panel in zip((0, PANEL), ("Before", "After"), panels, strict=True):
        write(left + MARGIN, top - LINE, title, 24, INK)
        if panel:
            image.paste(panel, (left, top))
        else:
            write(left + MARGIN, top + LINE / 2, NOTHING if left else "Not placed.", 20, MUTED)
    draw.line((MARGIN, bottom, image.width - MARGIN, bottom), GRID[:3], 2)
    for column, cells in enumerate([HEADER, *rows] if rows else []):
        right = MARGIN + 80 + column * (image.width - 2 * MARGIN - 80) / len(rows)
        for number, cell in enumerate(cells):
            colour = INK if column and number else MUTED
            write(right, bottom + MARGIN + LINE * number, cell, 20, colour, "ra")
    return png_of(image)
