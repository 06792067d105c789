"""Ways to loosen a goal that a run cannot meet. Each is a proposal to the intent store."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import floorplan_env as fe
from floorplan_env.errors import InputError
from floorplan_env.timing.report import PICO
from planner_wrapper.execution.critic import why_impossible
from planner_wrapper.execution.episode import OptionsEpisode
from planner_wrapper.goals.metrics import SLACKS, Bound, formatted, goal_metrics
from planner_wrapper.goals.resolved import (
    ResolvedGoal,
    intent_bounds,
    is_unverifiable,
    with_missed_constraints,
)
from planner_wrapper.intent.view import IntentView
from planner_wrapper.readers.units import without_noise

RELAXATION_STEP = 0.05  # by which a budget grows, and the least by which a clock slows
BINDING_SHARE = 0.05  # a budget with more than this share left is not what holds a run back
_BUDGETS = {"area": "set_area_budget", "power_mw": "set_power_budget"}


@dataclass(frozen=True)
class Relaxation:
    """A larger budget or a slower clock, as the `constraint` and `value` to propose."""

    constraint: str
    value: float
    description: str
    metric: str | None = None  # whose bounds become `value`
    clock: str | None = None
    futile: str | None = None  # why it would not help


def relaxations(episode: OptionsEpisode) -> Iterator[Relaxation]:
    """Every relaxation that applies, including those that are marked as futile."""
    unknown = is_unverifiable(episode.design)
    why = "the intent's constraints are unknown, and no looser goal changes that"
    for relaxation in _candidates(episode):
        yield replace(relaxation, futile=why) if unknown else relaxation


def _candidates(episode: OptionsEpisode) -> Iterator[Relaxation]:
    goal = episode.goal
    best = episode.best
    for metric, constraint in _BUDGETS.items():
        if (limit := goal.limit(metric, hard=True)) is not None:
            value = limit * (1 + RELAXATION_STEP)
            text = f"raise the budget for {metric} by {RELAXATION_STEP:.0%}, to {formatted(value)}"
            yield Relaxation(
                constraint, value, text, metric, futile=_why_futile(episode, metric, value)
            )
    wanted = goal.limit("timing_slack_ps", hard=False)
    if wanted is not None and (gap := wanted - best.metrics["timing_slack_ps"]) > 0:
        from floorplan_env.timing.timer import timer_of

        paths = fe.analyse_timing(best.placement).paths(1)
        clocks = {clock.name: clock for clock in timer_of(goal.design).clocks if clock}
        if (clock := clocks.get(paths[0].clock)) is None:
            return  # no clock launches the worst path
        period = (
            math.ceil(PICO * clock.period_ns + max(gap, RELAXATION_STEP * goal.period_ps)) / PICO
        )
        text = f"slow the clock {clock.name} from {clock.period_ns:g} to {period:g} ns"
        others = tuple(b for b in goal.bounds if b.metric not in SLACKS)
        futile = _why_forbidden(goal, (*SLACKS, "power_mw"), math.inf)
        if goal.wants_speed:
            futile = futile or "the goal asks for speed, which a slower clock cannot give"
        futile = futile or why_impossible(replace(goal, bounds=others))
        yield Relaxation("set_clock_period", period, text, clock=clock.name, futile=futile)


def _why_futile(episode: OptionsEpisode, metric: str, value: float) -> str | None:
    """Why a budget of this value is not worth proposing, if it is not."""
    goal = episode.goal
    intent = goal.design.intent
    left = 1 - episode.best.metrics[metric] * (1 + RELAXATION_STEP) / (value or 1.0)
    if why := _why_forbidden(goal, (metric,), value):
        return why
    if why := why_impossible(replace(goal, bounds=_with_raised_limit(goal, metric, value))):
        return why
    if intent and (getattr(intent.goals, metric) or 0) >= value:
        return (
            "the intent already allows that, and the limit is the goal's own; state a looser goal"
        )
    return f"{left:.0%} of that budget is unused" if left > BINDING_SHARE else None


def _why_forbidden(goal: ResolvedGoal, metrics: tuple[str, ...], value: float) -> str | None:
    for bound in goal.bounds:
        if bound.name.startswith("stop.") and bound.metric in metrics and bound.limit < value:
            return f"the hard stop {bound.name.removeprefix('stop.')} forbids it"
    return None


def _with_raised_limit(goal: ResolvedGoal, metric: str | None, value: float) -> tuple[Bound, ...]:
    return tuple(
        replace(bound, limit=max(bound.limit, value))
        if bound.hard and bound.metric == metric
        else bound
        for bound in goal.bounds
    )


def propose(
    store: IntentView, one: Relaxation, episode: OptionsEpisode, why: str
) -> dict[str, Any]:
    """Propose it, unless it is already pending. Gives the proposal's id, or the refusal."""
    for waiting in store.proposals("pending"):
        if (waiting.constraint, waiting.new_value) == (one.constraint, without_noise(one.value)):
            return {"proposal_id": waiting.proposal_id}
    impact = {"metrics": dict(episode.best.metrics), "missed": episode.best.unmet}
    try:
        proposal = store.propose(
            one.constraint,
            one.value,
            why,
            impact_analysis=impact,
            clock=one.clock,
            placement=episode.best.placement,
        )
    except InputError as error:
        return {"refusal": str(error)}
    return {"proposal_id": proposal.proposal_id}


def relaxed_goal(episode: OptionsEpisode, one: Relaxation, intent: fe.Intent) -> ResolvedGoal:
    """The same goal under the approved version, with its budget in place of the goal's."""
    old = episode.goal
    start = replace(episode.best.placement, design=fe.load_design(old.design, intent=intent))
    own = [
        b
        for b in _with_raised_limit(old, one.metric, one.value)
        if not b.name.startswith("intent.")
    ]
    bounds = (*own, *intent_bounds(start, goal_metrics(start)))
    goal = ResolvedGoal(start.design, old.objectives, bounds, old.baseline)
    return with_missed_constraints(goal, start)
