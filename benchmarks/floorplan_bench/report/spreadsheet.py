"""A report as CSV: a row for each result, with plain numbers and no text that is a formula."""

import csv
import io
from collections.abc import Iterator
from typing import Any

from floorplan_bench.report.figures import gap_to
from floorplan_bench.report.standings import Board, Report
from floorplan_bench.report.tables import shows_values
from floorplan_bench.text import printable

_COLUMNS = (
    *("suite", "status", "rank", "agent", "cases", "legal", "legal_rate", "goals_met", "iqm"),
    *("iqm_low", "iqm_high", "gap", "gap_to", "self_reported_seconds", "notes", "file"),
)


def spreadsheet(report: Report) -> str:
    rows = [row for board in report.boards for row in _ranked(board)]
    rows += [row for board in report.boards for row in _published(board)]
    rows += [
        {"status": "rejected", "notes": f"{len(faults):,} fault(s): {faults[0]}", "file": file}
        for file, faults in report.rejected
    ]
    columns = dict.fromkeys([*_COLUMNS, *(column for row in rows for column in row)])
    stream = io.StringIO()
    writer = csv.DictWriter(stream, list(columns), quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    writer.writerows({column: _cell(value) for column, value in row.items()} for row in rows)
    return stream.getvalue()


def _cell(value: str | float | None) -> str | float | None:
    if not isinstance(value, str):
        return value
    text = printable(value)  # which leaves no tab or carriage return
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _ranked(board: Board) -> Iterator[dict[str, Any]]:
    suite = board.suite
    for standing in board.standings:
        figures = standing.figures
        low, high = figures.interval or (None, None)
        if shows_values(suite):
            parts = {f"{suite.objective} {k}": own.median for k, own in standing.parts.items()}
        else:
            parts = {f"iqm {k}": own.iqm for k, own in standing.parts.items()}
        yield {
            "suite": suite.title,
            "status": "ranked",
            "rank": standing.rank,
            "agent": standing.label,
            "cases": figures.cases,
            "legal": figures.legal,
            "legal_rate": figures.legal_rate,
            "goals_met": figures.met,
            "iqm": figures.iqm,
            "iqm_low": low,
            "iqm_high": high,
            "gap": figures.gap,
            "gap_to": gap_to(suite),
            "self_reported_seconds": figures.median_seconds,
            "notes": "; ".join(standing.marks),
            "file": standing.source.file,
            **parts,
        }


def _published(board: Board) -> Iterator[dict[str, Any]]:
    for one in board.published:
        yield {
            "suite": board.suite.title,
            "status": "published",
            "agent": one.name,
            "notes": one.credit,
            **{f"{board.suite.objective} {name}": value for name, value in one.values.items()},
        }
