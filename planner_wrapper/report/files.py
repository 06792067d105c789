"""Writes a run's report: a picture, or an HTML page that needs no other file and runs no script."""

from base64 import b64encode
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import floorplan_env as fe
from floorplan_env.drawing.svg import svg_document
from floorplan_env.errors import InputError
from floorplan_env.files import StrPath, as_path, write_atomically
from floorplan_env.outputs import PICTURE_KINDS, FileKind, check_output
from planner_wrapper.execution.result import PlanResult, RecoveryEntry, TraceEntry
from planner_wrapper.report import tables
from planner_wrapper.report.picture import comparison, panels, scene_of
from planner_wrapper.report.text import remarks

if TYPE_CHECKING:
    from jinja2 import Template


class FailureResponse(NamedTuple):
    """The answer to one failure: what was applied or proposed, and the other alternatives."""

    failure: str
    taken: list[RecoveryEntry]
    others: list[RecoveryEntry]


class NumberedStep(NamedTuple):
    number: int
    entry: TraceEntry
    relaxed: bool  # whether it ran under a relaxed intent
    recoveries: list[FailureResponse]


def page(goal: str, result: PlanResult) -> bytes:
    text = _template().render(
        goal=goal,
        result=result,
        design=result.start.design.name if result.start else None,
        remarks=remarks(result),
        requirements_header=tables.REQUIREMENTS_HEADER,
        requirements=tables.requirements(result),
        panels=panels(result),
        data_url=_data_url,
        figures_header=tables.FIGURES_HEADER,
        figures=tables.figures(result),
        steps=numbered_steps(result),
        relaxed_label=tables.RELAXED,
    )
    return text.encode(errors="backslashreplace")


@cache
def _template() -> "Template":
    from jinja2 import Environment, PackageLoader, StrictUndefined  # only a page needs it

    environment = Environment(
        loader=PackageLoader("planner_wrapper.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template("page.html.jinja")


def numbered_steps(result: PlanResult) -> list[NumberedStep]:
    """Each call of the trace, with the recoveries that answer it."""
    trace = result.execution_trace
    steps = []
    for number, entry in enumerate(trace, 1):
        log = [one for one in result.recovery_log if one.call == number]
        relaxed = entry.intent != trace[0].intent
        steps.append(NumberedStep(number, entry, relaxed, _recoveries(log)))
    return steps


def _recoveries(log: list[RecoveryEntry]) -> list[FailureResponse]:
    by_failure: dict[str, FailureResponse] = {}
    for entry in log:
        recovery = by_failure.setdefault(entry.failure, FailureResponse(entry.failure, [], []))
        taken = entry.outcome in ("applied", "pending")
        (recovery.taken if taken else recovery.others).append(entry)
    return list(by_failure.values())


def _data_url(placement: fe.Placement) -> str:
    picture = b64encode(svg_document(scene_of(placement))).decode()
    return f"data:image/svg+xml;base64,{picture}"


_WRITERS = {".png": comparison, ".html": page}
_KINDS = {
    ".png": PICTURE_KINDS[".png"],
    ".gif": PICTURE_KINDS[".gif"],  # which an `Animation` writes
    ".html": FileKind("a plan's report", r"<title>(running|completed|recovered|failed): "),
}


def check_report_path(path: StrPath) -> None:
    check_output(path, _KINDS[_suffix(path)])


def save_report(goal: str, result: PlanResult, path: StrPath) -> None:
    write_atomically(as_path(path), _WRITERS[_suffix(path)](goal, result))


def _suffix(path: StrPath) -> str:
    suffix = as_path(path).suffix.lower()
    if suffix not in _KINDS:
        raise InputError(f"{path}: not a report's format; end the name in .png, .html or .gif")
    return suffix
