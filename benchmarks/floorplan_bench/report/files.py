"""Writing a report as Markdown, CSV or HTML. The file's extension chooses the format."""

import csv
import io
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from html import escape
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from floorplan_bench.report import plots
from floorplan_bench.report.figures import gap_to
from floorplan_bench.report.pictures import MOST_PICTURES, galleries
from floorplan_bench.report.standings import Report, SuiteBoard
from floorplan_bench.report.tables import (
    PREFACE,
    TITLE,
    Table,
    about,
    rejections,
    shows_values,
    tables_of,
)
from floorplan_bench.text import printable
from floorplan_env.errors import InputError
from floorplan_env.files import kind_of, write_atomically
from floorplan_env.outputs import FileKind, check_output

# Inline markup, what makes a bare address a link, and what opens a block at a line's start.
_MARKUP = re.compile(r"[\\`*_\[\]|~$@]|:(?=//)|(?<=www)\.", re.IGNORECASE)
_OPENING = re.compile(r"^\d*(?=[-+#=.)])")


def markdown(report: Report) -> str:
    blocks = [f"# {TITLE}", PREFACE]
    if report.rejected:
        blocks += _markdown_table(rejections(report.rejected), "##")
    for board in report.boards:
        blocks += [f"## {board.suite.title}", about(board.suite)]
        blocks += [block for table in tables_of(board) for block in _markdown_table(table, "###")]
    return "\n\n".join(blocks) + "\n"


def _markdown_text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", escape(text, quote=False))


def _markdown_table(table: Table, heading: str) -> Iterator[str]:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(map(_markdown_text, cells))} |"

    rule = ["---" if i < table.words else "---:" for i in range(len(table.header))]
    yield f"{heading} {table.title}"
    if table.rows:
        yield "\n".join(map(line, [table.header, rule, *table.rows]))
    yield from (_OPENING.sub(r"\g<0>\\", _markdown_text(note)) for note in table.notes)


_CSV_COLUMNS = (
    *("suite", "status", "rank", "agent", "cases", "legal", "legal_rate", "goals_met", "iqm"),
    *("iqm_low", "iqm_high", "gap", "gap_to", "self_reported_seconds", "notes", "file", "own"),
)


def spreadsheet(report: Report) -> str:
    """CSV with a row for each result."""
    rows = [row for board in report.boards for row in _ranked_rows(board)]
    rows += [row for board in report.boards for row in _published_rows(board)]
    rows += [
        {"status": "rejected", "notes": f"{len(faults):,} fault(s): {faults[0]}", "file": file}
        for file, faults in report.rejected
    ]
    columns = dict.fromkeys([*_CSV_COLUMNS, *(column for row in rows for column in row)])
    stream = io.StringIO()
    writer = csv.DictWriter(stream, list(columns), quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    writer.writerows({column: _csv_cell(value) for column, value in row.items()} for row in rows)
    return stream.getvalue()


def _csv_cell(value: str | float | None) -> str | float | None:
    """Numbers stay plain, and no text can be taken for a formula."""
    if not isinstance(value, str):
        return value
    text = printable(value)  # which leaves no tab or carriage return
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _ranked_rows(board: SuiteBoard) -> Iterator[dict[str, Any]]:
    suite = board.suite
    key = board.overall.key
    for standing in board.standings:
        figures = standing.figures
        low, high = figures.interval or (None, None)
        if shows_values(suite):
            parts = {f"{suite.objective} {k}": own.median for k, own in standing.parts.items()}
        else:
            parts = {f"{key} {k}": own.overall for k, own in standing.parts.items()}
        yield {
            "suite": suite.title,
            "status": "ranked",
            "rank": standing.rank,
            "agent": standing.label,
            "cases": figures.cases,
            "legal": figures.legal,
            "legal_rate": figures.legal_rate,
            "goals_met": figures.met,
            key: figures.overall,
            f"{key}_low": low,
            f"{key}_high": high,
            "gap": figures.gap,
            "gap_to": gap_to(suite),
            "self_reported_seconds": figures.median_seconds,
            "notes": "; ".join(standing.marks),
            "file": standing.source.file,
            "own": "yes" if standing.source.own else "no",
            **parts,
        }


def _published_rows(board: SuiteBoard) -> Iterator[dict[str, Any]]:
    for one in board.published:
        yield {
            "suite": board.suite.title,
            "status": "published",
            "agent": one.name,
            board.overall.key: one.overall,
            "notes": one.credit,
            **{f"{board.suite.objective} {name}": value for name, value in one.values.items()},
        }


def page(report: Report) -> str:
    """One HTML page, which needs no other file and runs no script."""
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


def _section(board: SuiteBoard, most_pictures: int) -> dict[str, Any]:
    """What `page.html.jinja` shows of one suite."""
    ranking, *details = tables_of(board)
    section = {
        "title": board.suite.title,
        "about": about(board.suite),
        "ranking": ranking,
        "details": details,
    }
    if not board.standings:
        return section | {"galleries": []}
    return section | {
        "overall": board.overall.label,
        "has_intervals": board.standings[0].figures.interval is not None,
        "interval_plot": plots.interval_plot(board),
        "time_plot": plots.time_plot(board),
        "kinds": {plots.kind_of(standing) for standing in board.standings},
        "galleries": list(galleries(board, most_pictures)),
    }


_FORMATS = {".md": markdown, ".csv": spreadsheet, ".html": page}
_KINDS = {
    ".md": FileKind("a leaderboard", rf"\A# {re.escape(TITLE)}\s"),
    ".csv": FileKind("a leaderboard", r'\A"suite","status","rank",'),
    ".html": FileKind("a leaderboard", rf"<title>{re.escape(TITLE)}</title>"),
}


def check_report_path(path: Path) -> None:
    if kind_of(path) not in _FORMATS:
        raise InputError(f"{path}: not a report's format; end the name in .md, .csv or .html")
    check_output(path, _KINDS[kind_of(path)])


def save_report(report: Report, path: Path) -> None:
    check_report_path(path)
    write_atomically(path, _FORMATS[kind_of(path)](report).encode())
