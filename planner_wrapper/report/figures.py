"""A run's metrics before and after, each labelled with what it rests on."""

from floorplan_env.measures import METRICS, UNTIMED_PS
from planner_wrapper.execution.result import PlanResult
from planner_wrapper.goals.metrics import (
    GOAL_METRICS,
    SLACKS,
    estimate_label,
    formatted,
    goal_metrics,
)

HEADER = ("", "before", "after", "change")
RELAXED = "under the relaxed intent"


def figures(result: PlanResult) -> list[tuple[str, str, str, str]]:
    """Rows under `HEADER`, by the original intent. A relaxed one adds those that it changes."""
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
        return "+" * (after > before) + formatted(after - before)
    return f"{after / before - 1:+.1%}"
