"""A report as one HTML page, which needs no other file and runs no script.

The markup is in `page.html.jinja` and `plots.html.jinja`. This module gathers what they show.
"""

from base64 import b64encode
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from floorplan_bench.report import plots
from floorplan_bench.report.pictures import MOST_PICTURES, Gallery, galleries
from floorplan_bench.report.standings import Report, SuiteBoard
from floorplan_bench.report.tables import PREFACE, TITLE, Table, about, rejections, tables_of


class _Section(NamedTuple):
    """What the page shows of one suite."""

    title: str
    about: str
    ranking: Table
    details: list[Table]
    has_intervals: bool
    interval_plot: plots.IntervalPlot
    time_plot: plots.TimePlot | None
    kinds: set[str]  # of the plots' markers, for their key
    galleries: list[Gallery]


def page(report: Report) -> str:
    environment = Environment(
        loader=PackageLoader("floorplan_bench.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["base64"] = lambda content: b64encode(content).decode()
    return environment.get_template("page.html.jinja").render(
        title=TITLE,
        preface=PREFACE,
        rejected=rejections(report.rejected) if report.rejected else None,
        sections=[
            _section(board, max(1, MOST_PICTURES // len(report.boards))) for board in report.boards
        ],
    )


def _section(board: SuiteBoard, most_pictures: int) -> _Section:
    ranking, *details = tables_of(board)
    return _Section(
        title=board.suite.title,
        about=about(board.suite),
        ranking=ranking,
        details=details,
        has_intervals=board.standings[0].figures.interval is not None,
        interval_plot=plots.interval_plot(board),
        time_plot=plots.time_plot(board),
        kinds={plots.kind_of(standing) for standing in board.standings},
        galleries=list(galleries(board, most_pictures)),
    )
