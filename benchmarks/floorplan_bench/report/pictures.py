"""Placements of one design side by side, as few and as small as keeps a page light."""

import io
from collections.abc import Iterator
from typing import NamedTuple

from PIL import Image

from floorplan_bench.leaderboard.verification import Regraded
from floorplan_bench.report.figures import parts_of, value_of
from floorplan_bench.report.standings import Board
from floorplan_bench.report.tables import VALUES, name_of, value_text
from floorplan_env import Placement
from floorplan_env.drawing.layout import lay_out
from floorplan_env.drawing.raster import rasterise
from floorplan_env.drawing.scene import compose

MOST_PICTURES = 64  # on a page
MOST_RESULTS, MOST_DESIGNS = 8, 3  # on a board
SIZE, RIM, COLOURS = 560, 6, 96


class Picture(NamedTuple):
    name: str
    caption: str
    legal: bool
    png: bytes | None


def galleries(board: Board, most: int) -> Iterator[tuple[str, list[Picture]]]:
    """The first case of each of the last parts, whoever does well on it.

    Where there are too many results, baselines give way, except for the best of them.
    """
    yielding = [one.label for one in board.standings if one.source.baseline][1:]
    chosen = sorted(board.standings, key=lambda one: one.label in yielding)
    chosen = sorted(chosen[: min(most, MOST_RESULTS)], key=lambda one: one.rank)
    parts = [parts_of(standing.cases) for standing in chosen]
    for part in list(parts[0])[-min(MOST_DESIGNS, most // len(chosen)) :]:
        problem, seed = parts[0][part][0].case
        title = problem.name + f", seed {seed}" * (len(board.suite.seeds) > 1)
        if len(chosen) < len(board.standings):
            title += f": {len(chosen)} of {len(board.standings):,} results"
        firsts = zip(map(name_of, chosen), (own[part][0] for own in parts), strict=True)
        yield title, [_picture(name, case, board.suite.objective) for name, case in firsts]


def _picture(name: str, regraded: Regraded, objective: str) -> Picture:
    entry = regraded.entry
    if regraded.placement is None:
        return Picture(name, f"lost: {entry.lost or 'no placement':.120}", False, None)
    if entry.legal:
        caption = f"{VALUES[objective]} {value_text(value_of(regraded, objective), objective)}"
        caption += {None: "", True: ", goals met", False: ", goals missed"}[entry.met]
    else:
        caption = f"illegal: {entry.violations:,} violation(s)"
    return Picture(name, caption, bool(entry.legal), _png(regraded.placement))


def _png(placement: Placement) -> bytes:
    """The die without the drawing's own caption, whose figures are not the checker's."""
    layout = lay_out(placement, SIZE, with_tray=False)
    left, top, right, bottom = (round(side) for side in layout.panel.grown(RIM))
    image = rasterise(compose(placement, layout)).crop((left, top, right, bottom))
    stream = io.BytesIO()
    image.quantize(COLOURS, Image.Quantize.FASTOCTREE).save(stream, "PNG")
    return stream.getvalue()
