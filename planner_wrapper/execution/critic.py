"""The critic, which judges each call of an option. Its functions change nothing."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import floorplan_env as fe
from floorplan_env.model.design import cached_on
from floorplan_env.timing.limits import GRACE
from planner_wrapper.execution.attempts import ToolAttempt
from planner_wrapper.goals.conditions import Condition
from planner_wrapper.goals.metrics import (
    GOAL_SUBJECTS,
    Bound,
    estimate_label,
    formatted,
    higher_is_better,
)
from planner_wrapper.goals.resolved import EvaluatedPlacement, ResolvedGoal, unwaived_unchecked
from planner_wrapper.plans.plan import VERDICTS

ON_TRACK, DEVIATION, VIOLATED = VERDICTS
BROKE = "broke a constraint"
SHORT = "fell short"
# The metric behind each other name that a step's expectation may have.
_METRIC_OF = {
    "wns_ps": "timing_slack_ps",
    **{f"delta_{name}_pct": metric for name, metric in GOAL_SUBJECTS.items()},
}


class Review(NamedTuple):
    """The critic's verdict and its reasons. `fault` is set if the step itself went wrong."""

    verdict: str
    evidence: tuple[str, ...]
    fault: str | None = None


def gains(
    goal: ResolvedGoal, before: EvaluatedPlacement, after: EvaluatedPlacement
) -> dict[str, float]:
    """Each subject's gain, in percent of its value at the start, or for timing of the period."""
    return {
        f"delta_{name}_pct": 100
        * (goal.loss(name, before.metrics) - goal.loss(name, after.metrics))
        for name in GOAL_SUBJECTS
    }


def review(
    goal: ResolvedGoal,
    before: EvaluatedPlacement,
    after: EvaluatedPlacement,
    attempt: ToolAttempt,
    expects: Iterable[Condition],
    final: bool,
) -> Review:
    """Judge one call by its faults, the constraints, its expectations and its gain, in that order.

    A `final` step is also held to the whole goal, and deviates if the intent cannot be checked.
    """
    if attempt.fault:
        kept = "; its best so far is kept" if after.rank < before.rank else ""
        return Review(DEVIATION, (f"{attempt.fault}: {attempt.error}{kept}",), attempt.fault)
    if newly_broken := after.newly_broken(before):
        return Review(VIOLATED, misses(goal, after, newly_broken), BROKE)

    values = {**attempt.outcome.outputs, **after.metrics, **gains(goal, before, after)}
    if failed := _failed_expectations(goal, expects, values):
        return Review(DEVIATION, failed, SHORT)

    if final and after.missed:
        return Review(VIOLATED, misses(goal, after, after.missed))
    if final and goal.design.intent:
        unchecked = unwaived_unchecked(fe.verify(after.placement))
        if unchecked:
            return Review(DEVIATION, tuple(f"not checked: {line}" for line in unchecked))

    changes = tuple(_change(GOAL_SUBJECTS[name], before, after) for name in goal.objectives)
    if after.rank > before.rank:
        return Review(DEVIATION, ("the placement is worse for the goal", *changes), SHORT)
    remaining = (_still_wanted(bound) for bound in goal.bounds if bound.name in after.missed)
    return Review(ON_TRACK, (*changes, *remaining))


def _failed_expectations(
    goal: ResolvedGoal, expects: Iterable[Condition], values: Mapping[str, Any]
) -> tuple[str, ...]:
    return tuple(
        f"expected {condition}, and it is {formatted(values[condition.name])}"
        + estimate_label(goal.design, _METRIC_OF.get(condition.name, condition.name))
        for condition in expects
        if not condition.holds(values)
    )


def _still_wanted(bound: Bound) -> str:
    if bound.name == bound.metric:
        return f"{bound.name} wants {_wanted(bound)}"
    return f"{bound.name} wants {bound.metric} to be {_wanted(bound)}"


def _change(metric: str, before: EvaluatedPlacement, after: EvaluatedPlacement) -> str:
    if after.metrics[metric] == before.metrics[metric]:
        return f"{metric} is {_figure(metric, after)}"
    return f"{metric} went from {formatted(before.metrics[metric])} to {_figure(metric, after)}"


def _figure(metric: str, evaluated: EvaluatedPlacement) -> str:
    return formatted(evaluated.metrics[metric]) + estimate_label(evaluated.placement.design, metric)


def misses(
    goal: ResolvedGoal, evaluated: EvaluatedPlacement, names: Iterable[str]
) -> tuple[str, ...]:
    """For each of these bounds, a sentence on how the placement misses it."""
    bounds = {bound.name: bound for bound in goal.bounds}
    return tuple(_miss(bounds[name], evaluated) for name in names)


def _miss(bound: Bound, evaluated: EvaluatedPlacement) -> str:
    value = evaluated.metrics[bound.metric]
    if bound.metric == "violations":
        first = fe.grade(evaluated.placement.design, evaluated.placement).reasons[0]
        return f"{bound.name}: {value:,.0f} violations, of which the first is that {first}"
    name = "" if bound.name == bound.metric else f"{bound.name}: "
    return (
        f"{name}{bound.metric} is {_figure(bound.metric, evaluated)}, and must be {_wanted(bound)}"
    )


def _wanted(bound: Bound) -> str:
    return f"at {'least' if higher_is_better(bound.metric) else 'most'} {formatted(bound.limit)}"


def why_impossible(goal: ResolvedGoal) -> str | None:
    """Why no placement can meet the bounds, if even an ideal one would miss them."""
    design = goal.design
    reasons = {"area": "with no dead space"}
    ideal = cached_on(design, _ideal_metrics)
    for bound in goal.bounds:
        if (best := ideal.get(bound.metric)) is not None and goal.margin(bound, best) < -GRACE:
            why = reasons.get(bound.metric, "if the wires to movable macros had no length")
            return (
                f"{bound.name} cannot be met: {bound.metric} must be {_wanted(bound)}, "
                f"and even {why} it would be {formatted(best)}"
                + estimate_label(design, bound.metric)
            )
    return None


def _ideal_metrics(design: fe.Design) -> dict[str, float]:
    timing = fe.analyse_timing(fe.Placement(design, {}))
    return {
        "timing_slack_ps": timing.wns_ps,
        "tns_ps": timing.tns_ps,
        "area": sum(macro.area for macro in design.macros if not macro.fixed),
        "power_mw": sum(macro.power_mw for macro in design.macros),
    }
