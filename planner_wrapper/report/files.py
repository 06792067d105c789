"""Report files. The extension chooses the kind."""

from floorplan_env.errors import InputError
from floorplan_env.files import StrPath, as_path, check_writable, write_atomically
from planner_wrapper.execution.result import PlanResult
from planner_wrapper.report.page import page
from planner_wrapper.report.picture import comparison

_KINDS = {".png": comparison, ".html": page}


def check_report_path(path: StrPath) -> None:
    if as_path(path).suffix.lower() not in _KINDS:
        raise InputError(f"{path}: not a report's format; end the name in .png or .html")
    check_writable(as_path(path))


def save_report(goal: str, result: PlanResult, path: StrPath) -> None:
    check_report_path(path)
    write_atomically(as_path(path), _KINDS[as_path(path).suffix.lower()](goal, result))
