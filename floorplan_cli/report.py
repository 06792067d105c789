"""`bench report`, and the report as a terminal shows it."""

import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from floorplan_cli.options import Json
from floorplan_cli.output import ILLEGAL, print_json, print_table, tell
from floorplan_env.files import as_path

if TYPE_CHECKING:
    from floorplan_bench.report.standings import Report
    from floorplan_bench.report.tables import Table

PROSE_WIDTH = 80


def report(
    results: Annotated[
        list[Path] | None,
        Argument(metavar="RESULT...", help="Files from bench run or enter, or folders of them."),
    ] = None,
    baselines: Annotated[
        bool,
        Option(
            "--baselines",
            help="Add the built-in agents: on the results' suites, or with no result, on all "
            "that need no download.",
        ),
    ] = False,
    out: Annotated[
        list[Path] | None, Option(help="A .md, .csv or .html file to write. May be repeated.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Regrade results and rank them, legal ones first."""
    from floorplan_bench.report.files import check_report_path, save_report
    from floorplan_bench.report.standings import report_of, summary_of

    paths = [as_path(path) for path in out or ()]
    for path in paths:
        check_report_path(path)
    made = report_of([as_path(path) for path in results or ()], baselines)
    for board in made.boards:
        if baselines and not any(standing.source.baseline for standing in board.standings):
            tell(f"warning: {board.suite.title} has no baselines")
    for path in paths:
        save_report(made, path)
    if as_json:
        print_json(summary_of(made))
    else:
        _print_report(made)
    if made.rejected:
        raise typer.Exit(ILLEGAL)


def _print_report(made: "Report") -> None:
    from floorplan_bench.report.tables import PREFACE, about, rejections, tables_of

    print(textwrap.fill(PREFACE, PROSE_WIDTH))
    for board in made.boards:
        ranking, *others = tables_of(board)
        title = textwrap.fill(f"{board.suite.title}  {about(board.suite)}", PROSE_WIDTH)
        for table in ranking._replace(title=title), *others:
            _print_table(table)
    if made.rejected:
        _print_table(rejections(made.rejected))


def _print_table(table: "Table") -> None:
    print(f"\n{table.title}")
    header = table.header
    if sys.stdout.isatty():  # titles give way, so that no figure is folded
        widths = [max(8, *map(len, column)) for column in zip(*table.rows, strict=True)]
        pairs = zip(header, widths, strict=True)
        header = [textwrap.fill(title, width, break_long_words=False) for title, width in pairs]
    print_table(header, table.rows, table.words)
    for note in table.notes:
        print(textwrap.fill(note, PROSE_WIDTH, break_on_hyphens=False))
