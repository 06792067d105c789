"""Writes a run's report, as a picture or a page by the file's extension."""

from floorplan_env.errors import InputError
from floorplan_env.files import StrPath, as_path, write_atomically
from floorplan_env.outputs import PICTURE_KINDS, FileKind, check_output
from planner_wrapper.execution.result import PlanResult
from planner_wrapper.report.page import page
from planner_wrapper.report.picture import comparison

_WRITERS = {".png": comparison, ".html": page}
_KINDS = {
    ".png": PICTURE_KINDS[".png"],
    ".html": FileKind("a plan's report", r"<title>(running|completed|recovered|failed): "),
}


def check_report_path(path: StrPath) -> None:
    check_output(path, _KINDS[_suffix(path)])


def save_report(goal: str, result: PlanResult, path: StrPath) -> None:
    write_atomically(as_path(path), _WRITERS[_suffix(path)](goal, result))


def _suffix(path: StrPath) -> str:
    suffix = as_path(path).suffix.lower()
    if suffix not in _WRITERS:
        raise InputError(f"{path}: not a report's format; end the name in .png or .html")
    return suffix
