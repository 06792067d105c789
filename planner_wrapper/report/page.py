"""A whole run on one HTML page, which needs no other file and runs no script."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from html import escape

import floorplan_env as fe
from floorplan_env.drawing.svg import svg_document
from planner_wrapper.execution.result import PlanResult
from planner_wrapper.report.picture import scene_of
from planner_wrapper.report.words import HEADER, NOTHING, figures, outcome, remarks

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #182234; max-width: 90em; margin: 2em auto;
  padding: 0 1em }
.pair { display: flex; flex-wrap: wrap; gap: 1em } .pair > * { flex: 1 1 24em } img { width: 100% }
table { border-collapse: collapse } th { color: #5e6a7c }
th, td { padding: .3em .8em; border-bottom: 1px solid #e2e7ef; text-align: left;
  vertical-align: top }
.figures td + td, .figures th { text-align: right; font-variant-numeric: tabular-nums }
.outcome { font-size: 1.2em; color: #0062a8 } .failed { color: #d62028 }
"""
_STEPS = ("step", "option", "tool", "seconds", "result", "critic", "evidence")
_RECOVERIES = ("step", "failure", "strategy", "alternative", "outcome", "reason")


def page(goal: str, result: PlanResult) -> bytes:
    steps = [
        (e.step, e.option, e.tool, f"{e.seconds:.2f}", e.result, e.verdict, "; ".join(e.evidence))
        for e in result.execution_trace
    ]
    recoveries = [
        (e.step, e.failure, e.strategy, e.description, e.outcome, e.reason)
        for e in result.recovery_log
    ]
    intent = f", under the intent {result.intent[:12]}" if result.intent else ""
    notes = [*remarks(result), f"{result.runtime_sec:.1f} s{intent}"]
    parts = [
        '<!DOCTYPE html><html lang="en"><meta charset="utf-8">',
        f"<title>{escape(goal)}</title><style>{_STYLE}</style><h1>{escape(goal)}</h1>",
        f'<p class="outcome {result.status}">{escape(outcome(result))}</p>',
        *(f"<p>{escape(note)}</p>" for note in notes),
        '<div class="pair">',
        _panel("Before", result.start, "Not placed."),
        _panel("After", result.placement, NOTHING),
        "</div>",
        _table("Figures", HEADER, figures(result)),
        _table("Trace", _STEPS, steps),
        _table("Recovery", _RECOVERIES, recoveries),
        "</html>\n",
    ]
    return "\n".join(parts).encode(errors="backslashreplace")


def _panel(title: str, placement: fe.Placement | None, otherwise: str) -> str:
    if placement is None:
        return f"<div><h2>{title}</h2><p>{otherwise}</p></div>"
    picture = b64encode(svg_document(scene_of(placement))).decode()
    source = f"data:image/svg+xml;base64,{picture}"
    return f'<div><h2>{title}</h2><img alt="{title}" src="{source}"></div>'


def _table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    def row(tag: str, cells: Iterable[str]) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    lines = "\n".join([row("th", header), *(row("td", cells) for cells in rows)])
    table = f'<table class="{title.lower()}">{lines}</table>' if rows else "<p>None.</p>"
    return f"<h2>{title}</h2>{table}"
