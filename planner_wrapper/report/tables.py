"""The report's two tables: every requirement with its result, and the metrics before and after."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import floorplan_env as fe
from floorplan_env.measures import METRICS, UNTIMED_PS
from floorplan_env.model.placement import on_design
from floorplan_env.timing.limits import GRACE
from floorplan_env.timing.report import PICO
from floorplan_env.verdict import Check
from planner_wrapper.execution.result import PlanResult
from planner_wrapper.goals.keys import UTILIZATION, Basis, describe_bound, key_for
from planner_wrapper.goals.metrics import (
    GOAL_METRICS,
    SLACKS,
    Bound,
    estimate_label,
    formatted,
    goal_metrics,
    higher_is_better,
)
from planner_wrapper.goals.resolved import LEGALITY, ResolvedGoal
from planner_wrapper.goals.thresholds import absolute, utilization_pct

FIGURES_HEADER = ("", "before", "after", "change")
RELAXED = "under the relaxed intent"


def figures(result: PlanResult) -> list[tuple[str, str, str, str]]:
    """Each metric before and after, under the original intent.

    A metric that differs under a relaxed intent gets a second row.
    """
    if result.start is None:
        return []
    relaxed = (
        goal_metrics(result.placement) if result.relaxed and result.placement else result.metrics
    )
    rows = []
    for metric, before in _shown(result).items():
        after = result.metrics[metric]
        label = ", ".join(filter(None, (METRICS[metric].label, METRICS[metric].unit)))
        label += estimate_label(result.start.design, metric)
        rows.append((label, formatted(before), formatted(after), _change(metric, before, after)))
        if relaxed[metric] != after:
            rows.append((f"{label}, {RELAXED}", "", formatted(relaxed[metric]), ""))
    return rows


def _shown(result: PlanResult) -> dict[str, float]:
    """The start's metrics, slacks first, without those that the design does not have."""
    baseline = result.baseline
    absent: set[str] = set()
    if baseline["timing_slack_ps"] == UNTIMED_PS:
        absent.update(SLACKS)
    if not baseline["transition_ns"]:
        absent.add("transition_ns")
    return {name: baseline[name] for name in (*SLACKS, *GOAL_METRICS) if name not in absent}


def _change(metric: str, before: float, after: float) -> str:
    if before == after:
        return "none"
    if metric in (*SLACKS, "violations") or not before:
        sign = "+" if after > before else ""
        return sign + formatted(after - before)
    return f"{after / before - 1:+.1%}"


REQUIREMENTS_HEADER = ("requirement", "kind", "result", "limit", "status")
NO_RESULT = "no result"
_AT_LEAST = ("clock_period", "frequency")  # the checks whose limit is a floor


class Requirement(NamedTuple):
    """A row of the table. `status` is `met`, `missed`, `unknown`, `waived` or `no result`."""

    name: str
    kind: str
    value: str
    limit: str
    status: str


def requirements(result: PlanResult) -> list[Requirement]:
    """A row for each bound of the goal and the stops, and for each check of the intent.

    The intent is the one that the run began with. A relaxed one adds rows of its own.
    """
    plan = result.plan
    own = [bound for bound in plan.goal.bounds if bound != LEGALITY]
    rows = [_of_bound(bound, result) for bound in (*own, LEGALITY, *plan.stop.bounds)]
    rows += _of_budgets(result)
    if result.start and result.start.design.intent:
        judged = on_design(result.placement or result.start, result.start.design)
        rows += _of_intent(fe.verify(judged), "intent", delivered=result.placement is not None)
    if result.relaxed and result.placement:
        rows += _of_intent(fe.verify(result.placement), "relaxed intent", delivered=True)
    return rows


def _of_bound(bound: Bound, result: PlanResult) -> Requirement:
    name = "legal placement" if bound.metric == "violations" else describe_bound(bound)
    kind = "constraint" if bound.hard else "quality"
    if bound.name.startswith("stop."):
        kind = "hard stop"
    name = name.removeprefix("stop.").removeprefix("constraints.")
    if result.start is None:
        return Requirement(name, kind, "", "", NO_RESULT)

    design = result.start.design
    goal = ResolvedGoal(design, (), (), result.baseline)
    limited = absolute(bound, design, result.baseline)
    if bound.metric == UTILIZATION:  # a property of the design, and so no metric of a placement
        value = utilization_pct(design)
        label = "utilisation"
        unit = "%"
    else:
        value = result.metrics[bound.metric]
        label = METRICS[bound.metric].label
        unit = METRICS[bound.metric].unit
    limit = _limit(limited.limit, unit, floor=higher_is_better(bound.metric))
    if key_for(bound).basis in (Basis.CLOCK, Basis.FMAX_CHANGE):
        limit += f" on the {formatted(goal.period_ps / PICO)} ns clock"
    if goal.margin(limited, value) < -GRACE:
        status = "missed"
    else:
        status = "met" if result.placement else NO_RESULT
    return Requirement(name, kind, f"{label} {_amount(value, unit)}", limit, status)


def _of_budgets(result: PlanResult) -> Iterator[Requirement]:
    """The limits on time, calls and work that the user has set."""
    calls = sum(entry.result != "skipped" for entry in result.execution_trace)
    used = {
        "runtime_sec": (round(result.runtime_sec, 2), "s"),
        "tool_calls": (calls, "calls"),
        "work": (result.work, "units"),
    }
    for condition in result.plan.stop.hard:
        if condition.name in used:
            value, unit = used[condition.name]
            limit = getattr(result.plan.stop, condition.name)
            status = "met" if value <= limit else "missed"
            most = _limit(limit, unit, floor=False)
            yield Requirement(str(condition), "hard stop", _amount(value, unit), most, status)


def _of_intent(verdict: fe.Verdict, whose: str, delivered: bool) -> Iterator[Requirement]:
    for check in verdict.checks:
        yield Requirement(
            check.name.replace("_", " "),
            f"{whose}'s {check.kind}",
            _value_of(check) if delivered else "",
            _limit(check.limit, check.unit, floor=check.name in _AT_LEAST),
            check.status if delivered else NO_RESULT,
        )
    for line in verdict.unchecked:
        status = "waived" if line in verdict.waived else "unknown"
        yield Requirement("not checked", whose, line, "", status)


def _value_of(check: Check) -> str:
    if not math.isfinite(check.value):
        return "no path is timed"
    return _amount(check.value, check.unit) + (" (estimate)" if check.estimated else "")


def _amount(value: float, unit: str) -> str:
    return f"{formatted(value)} {unit}".strip().replace(" %", "%")


def _limit(value: float, unit: str, floor: bool) -> str:
    return f"at {'least' if floor else 'most'} {_amount(value, unit)}"
