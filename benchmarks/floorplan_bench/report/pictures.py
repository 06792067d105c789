"""Placements of one design side by side, as few and as small as keeps a page light."""

import io
from collections.abc import Iterator
from typing import NamedTuple

from PIL import Image

from floorplan_bench.leaderboard.verification import Regraded
from floorplan_bench.report.figures import SCORINGS, parts_of, value_of
from floorplan_bench.report.standings import SuiteBoard
from floorplan_bench.report.tables import name_of, value_text
from floorplan_bench.text import printable
from floorplan_env import Placement
from floorplan_env.drawing.layout import lay_out
from floorplan_env.drawing.raster import rasterise
from floorplan_env.drawing.scene import compose

MOST_PICTURES = 64  # on a page
MOST_RESULTS = 8  # in a gallery
MOST_DESIGNS = 3  # on a board
SIZE_PIXELS = 560
MARGIN_PIXELS = 6
COLOURS = 96


class Picture(NamedTuple):
    name: str
    caption: str
    legal: bool
    png: bytes | None


class Gallery(NamedTuple):
    """Several results' placements of one case."""

    title: str
    pictures: list[Picture]


def galleries(board: SuiteBoard, most_pictures: int) -> Iterator[Gallery]:
    """A gallery for the first case of each of the suite's last parts.

    Where there are too many results, baselines are left out first, except for the best of them.
    """
    lesser_baselines = [one.label for one in board.standings if one.source.baseline][1:]
    preferred = sorted(board.standings, key=lambda one: one.label in lesser_baselines)
    shown = sorted(preferred[: min(most_pictures, MOST_RESULTS)], key=lambda one: one.rank)
    parts = [parts_of(standing.cases) for standing in shown]
    count = min(MOST_DESIGNS, most_pictures // len(shown))
    for part in list(parts[0])[-count:]:
        first_cases = [own[part][0] for own in parts]
        problem, seed = first_cases[0].case
        title = problem.name
        if len(board.suite.seeds) > 1:
            title += f", seed {seed}"
        if len(shown) < len(board.standings):
            title += f": {len(shown)} of {len(board.standings):,} results"
        pictures = [
            _picture(name_of(standing), case, board.suite.objective)
            for standing, case in zip(shown, first_cases, strict=True)
        ]
        yield Gallery(title, pictures)


def _picture(name: str, regraded: Regraded, objective: str) -> Picture:
    entry = regraded.entry
    if regraded.placement is None:
        caption = printable(f"lost: {entry.lost or 'no placement':.120}")
        return Picture(name, caption, legal=False, png=None)
    if entry.legal:
        value = value_text(value_of(regraded, objective), objective)
        caption = f"{SCORINGS[objective].label} {value}"
        caption += {None: "", True: ", goals met", False: ", goals missed"}[entry.met]
    else:
        caption = f"illegal: {entry.violations:,} violation(s)"
    return Picture(name, caption, bool(entry.legal), _png(regraded.placement))


def _png(placement: Placement) -> bytes:
    """The die without the drawing's own caption, whose figures are not the checker's."""
    layout = lay_out(placement, SIZE_PIXELS, with_tray=False)
    left, top, right, bottom = (round(side) for side in layout.panel.grown(MARGIN_PIXELS))
    image = rasterise(compose(placement, layout)).crop((left, top, right, bottom))
    stream = io.BytesIO()
    image.quantize(COLOURS, Image.Quantize.FASTOCTREE).save(stream, "PNG")
    return stream.getvalue()
