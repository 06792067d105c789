"""Report files. The extension chooses the format."""

from pathlib import Path

from floorplan_bench.report.markdown import markdown
from floorplan_bench.report.page import page
from floorplan_bench.report.spreadsheet import spreadsheet
from floorplan_bench.report.standings import Report
from floorplan_env.errors import InputError
from floorplan_env.files import check_writable, kind_of, write_atomically

_FORMATS = {".md": markdown, ".csv": spreadsheet, ".html": page}


def check_report_path(path: Path) -> None:
    if kind_of(path) not in _FORMATS:
        raise InputError(f"{path}: not a report's format; end the name in .md, .csv or .html")
    check_writable(path)


def save_report(report: Report, path: Path) -> None:
    check_report_path(path)
    write_atomically(path, _FORMATS[kind_of(path)](report).encode())
