"""`floorplan plan --execute`: progress, files and the report."""

import os
import shlex
import sys
from contextlib import suppress
from dataclasses import replace
from itertools import dropwhile
from pathlib import Path
from tempfile import gettempdir
from typing import NamedTuple
from uuid import uuid4

from typer import Exit

import floorplan_env as fe
from floorplan_cli.delivery import Delivery
from floorplan_cli.output import (
    FAILED,
    INTERRUPTED,
    print_fields,
    print_json,
    print_table,
    running_agent,
    tell,
)
from floorplan_cli.results import print_unchecked, verdict_lines
from floorplan_env.errors import InputError
from floorplan_env.files import as_path, cache_folder
from floorplan_env.loading import Shaping
from planner_wrapper.execution.journal import lock_path
from planner_wrapper.execution.result import FAILED as FAILED_STATUS
from planner_wrapper.execution.result import PlanResult
from planner_wrapper.planner import Planner
from planner_wrapper.plans.plan import TypedPlan
from planner_wrapper.report import tables, text
from planner_wrapper.report.animation import Animation
from planner_wrapper.report.files import check_report_path, save_report
from planner_wrapper.workspace import STORE, Workspace

# With more macros and clusters for each second of its limit, a report would make a run late.
REPORTED_BODIES_PER_SECOND = 400


class PlanInput(NamedTuple):
    """The design or workspace that the command names, and any placement to start from."""

    source: str
    design: fe.Design
    start: fe.Placement | None
    workspace: Workspace | None
    start_file: str | None


def open_input(source: str, placement: str | None, shaping: Shaping) -> PlanInput:
    workspace = Workspace.open(source) if os.path.isdir(as_path(source)) else None  # noqa: PTH112
    if workspace and shaping:
        raise InputError(
            f"{source}: a workspace has its design and store; give those options to floorplan "
            "workspace create, or add Liberty files with floorplan intent store SDC --lib FILE "
            f"--store {Path(source, STORE)}"
        )
    design = workspace.design if workspace else fe.load_design(source, **shaping)
    start = None if placement is None else fe.load_placement(placement, design)
    return PlanInput(source, design, start, workspace, placement)


def run(
    planner: Planner,
    plan: TypedPlan,
    inputs: PlanInput,
    out: list[Path],
    reports: list[Path],
    as_json: bool,
    seed: int,
    trace: Path | None,
    resume: bool,
) -> None:
    """Execute the plan, write its files, print the result, and exit with 1 if it failed."""
    from floorplan_agents.placing import check_has_nets, check_movable

    source, design, start, workspace, start_file = inputs
    if plan.goal.objectives:  # a goal that only analyses moves nothing
        check_movable(design)
    if "wirelength" in plan.goal.objectives:
        check_has_nets(design, 'the goal "minimise area"')
    reports = [*reports, *(path for path in out if path.suffix.lower() == ".html")]
    out = [path for path in out if path.suffix.lower() != ".html"]
    delivery = Delivery(out, source, design, [start_file])
    for path in reports:
        check_report_path(path)
    films = [path for path in reports if path.suffix.lower() == ".gif"]
    names = [path.resolve() for path in (*set(out), *set(reports), *filter(None, [trace]))]
    if len(set(names)) < len(names):
        raise InputError("--out, --report and --trace share a file; give each its own")
    temporary_trace = None  # a trace that is left only if the run is cut off
    if not (trace or workspace or resume):
        temporary_trace = Path(gettempdir()) / f"floorplan-{uuid4().hex[:12]}.jsonl"
    reporter = text.ProgressReporter(tell)
    animation = Animation()

    def progress(result: PlanResult) -> None:
        reporter(result)
        if films:
            animation(result)

    try:
        with running_agent("planner"):
            result = planner.execute(
                plan,
                workspace or design,
                placement=start,
                seed=seed,
                trace=trace or temporary_trace,
                resume=resume,
                progress=progress,
                deliver_to=out,
            )
    except KeyboardInterrupt:
        advice = _how_to_resume(trace or temporary_trace, temporary_trace is not None, resume)
        tell(f"Interrupted. {advice}")
        raise Exit(INTERRUPTED) from None
    except InputError:
        if temporary_trace:
            _remove_trace(temporary_trace)
        raise
    progress(result)
    if temporary_trace:
        _remove_trace(temporary_trace)
        result = replace(result, trace_path=None)
    if result.placement:
        delivery.write(result.placement)
    elif out or films:
        tell(f"{text.NOTHING} Not written: {', '.join(map(str, [*out, *films]))}")
    for path in reports:
        if path not in films:
            save_report(plan.goal.target, result, path)
        elif result.placement:
            animation.save(path)
        else:
            continue
        tell(f"Wrote {path}")
    if as_json:
        print_json({**result.summary(), "plan": plan.to_dict()})
    else:
        _print(result, None if reports else _cached_report(plan, design, result))
    if result.status == FAILED_STATUS:
        sys.stdout.flush()
        tell(text.outcome(result))
        raise Exit(FAILED)


def _remove_trace(trace: Path) -> None:
    trace.unlink(missing_ok=True)
    lock_path(trace).unlink(missing_ok=True)


def _how_to_resume(trace: Path | None, unnamed: bool, resumed: bool) -> str:
    if trace and not trace.exists():
        return "The run had not begun."
    more = ["--trace", str(trace)] if unnamed else []
    if not resumed:
        more.append("--resume")
    return f"To go on: {shlex.join(['floorplan', *sys.argv[1:], *more])}"


def _cached_report(plan: TypedPlan, design: fe.Design, result: PlanResult) -> Path | None:
    """Write the report to the cache. No one asked for it, so a failure is no error."""
    bodies = len(design.macros) + len(design.clusters)
    if bodies > REPORTED_BODIES_PER_SECOND * max(plan.stop.runtime_sec, 1):
        return None
    with suppress(InputError):
        save_report(plan.goal.target, result, path := cache_folder() / "last-plan.html")
        return path
    return None


def _print(result: PlanResult, report: Path | None) -> None:
    count = len(result.execution_trace)
    verdict = result.verdict
    # Its figures are in the table, which also has the start's.
    lines = verdict_lines(verdict) if verdict else {}
    checks = dict(dropwhile(lambda line: line[0] != "intent", lines.items()))
    fields: dict[str, object] = {
        "status": text.outcome(result),
        "notes": "; ".join(text.remarks(result)),
        "time": f"{result.runtime_sec:.1f} s, {count} step{'s' * (count != 1)}",
        **checks,
        "checkpoint": result.checkpoint,
        "trace": result.trace_path,
        "report": report,
    }
    print_fields({name: value for name, value in fields.items() if value})
    if rows := tables.figures(result):
        print()
        print_table(tables.FIGURES_HEADER, rows)
    if verdict and verdict.intent:
        print_unchecked(verdict.unchecked, verdict.waived)
    else:
        print_unchecked(result.unchecked, ())
