"""A goal's bounds as absolute limits on one design, and placements judged against them."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from types import MappingProxyType

import floorplan_env as fe
from floorplan_env.measures import METRICS, Rank, rank_from
from floorplan_env.model.placement import on_design
from floorplan_env.timing.limits import GRACE
from floorplan_env.timing.report import PICO
from floorplan_env.timing.unchecked import open_items
from floorplan_env.verdict import Check
from planner_wrapper.goals.keys import KEYS, SLACK, Basis, plain_name
from planner_wrapper.goals.metrics import (
    GOAL_METRICS,
    GOAL_SUBJECTS,
    SLACKS,
    Bound,
    goal_metrics,
    higher_is_better,
    verdict_of,
)
from planner_wrapper.goals.thresholds import absolute, check_thresholds, period_ps

TNS_WEIGHT = 0.01  # beside the worst slack, so that work on other paths counts
LOSS_WEIGHT = 0.1  # beside the shortfalls, in `cost_of`
LEGALITY = Bound("legality", "violations", 0, hard=True)
_METRIC_OF_CHECK = {
    "clock_period": "timing_slack_ps",
    "frequency": "timing_slack_ps",
    "max_transition": "transition_ns",
    "area": "area",
    "power": "power_mw",
}


@dataclass(frozen=True, eq=False)
class EvaluatedPlacement:
    """A placement with its metrics, judged against a goal's bounds.

    The `loss` of its `rank` sums the goal's subjects: each is about 1 at the start, except timing,
    which is the slack in clock periods, negated.
    """

    placement: fe.Placement
    metrics: Mapping[str, float]
    margins: Mapping[str, float]  # by bound: the share of it that is left, negative on a miss
    broken: tuple[str, ...]  # the hard bounds that it misses
    unmet: tuple[str, ...]  # the other bounds that it misses
    rank: Rank

    @property
    def met(self) -> bool:
        return not self.missed

    @property
    def missed(self) -> tuple[str, ...]:
        return self.broken + self.unmet

    def newly_broken(self, before: "EvaluatedPlacement") -> list[str]:
        """The hard bounds that it misses, and that `before` kept."""
        return [name for name in self.broken if name not in before.broken]


@dataclass(frozen=True, eq=False)
class ResolvedGoal:
    """A goal resolved for one start and one frozen intent, so that each bound is a plain limit.

    `design` carries that intent. No bound is relative, and their names are distinct.
    """

    design: fe.Design
    objectives: tuple[str, ...]
    bounds: tuple[Bound, ...]
    baseline: Mapping[str, float]  # the metrics of the starting placement

    @classmethod
    def of(
        cls, start: fe.Placement, objectives: Iterable[str], bounds: Iterable[Bound]
    ) -> "ResolvedGoal":
        """Make the goal of a goal's objectives and bounds, counting changes from `start`.

        Legality is always a hard bound, and so is each check of the intent. A bound that cannot be
        checked on the start's design is refused.
        """
        bounds = tuple(bounds)
        baseline = goal_metrics(start)
        check_thresholds(start.design, bounds, baseline)
        own = [absolute(b, start.design, baseline) for b in bounds if b.metric in baseline]
        named = {bound.name: bound for bound in (*own, LEGALITY, *intent_bounds(start, baseline))}
        return cls(start.design, tuple(objectives), tuple(named.values()), baseline)

    @cached_property
    def period_ps(self) -> float:
        return period_ps(self.design)

    @cached_property
    def open_ended(self) -> frozenset[str]:
        """The objectives with no threshold to reach."""
        aimed = {bound.metric for bound in self.bounds if not bound.hard} | {"violations"}
        return frozenset(name for name in self.objectives if GOAL_SUBJECTS[name] not in aimed)

    @cached_property
    def wants_speed(self) -> bool:
        """Whether it asks for a frequency or a gain in timing, which a slower clock cannot give."""
        keys = (KEYS.get(plain_name(bound)) for bound in self.bounds if not bound.hard)
        return any(key and key.metric == SLACK and key.basis is not Basis.VALUE for key in keys)

    def limit(self, metric: str, hard: bool | None = None) -> float | None:
        """The strictest bound on a metric: of the hard ones, of the others, or of all."""
        limits = [b.limit for b in self.bounds if b.metric == metric and hard in (None, b.hard)]
        return (max if higher_is_better(metric) else min)(limits, default=None)

    def limits(self, hard: bool) -> dict[str, float]:
        """By metric, the strictest of the hard bounds, or of the others."""
        found = {metric: self.limit(metric, hard) for metric in GOAL_METRICS}
        return {metric: limit for metric, limit in found.items() if limit is not None}

    def margin(self, bound: Bound, value: float) -> float:
        """The share of the bound that this value leaves, or for a slack the share of a period."""
        if bound.metric in SLACKS:
            return (value - bound.limit) / self.period_ps
        return (bound.limit - value) / (abs(bound.limit) or 1.0)

    def loss(self, objective: str, metrics: Mapping[str, float]) -> float:
        """One objective's loss: its metric over the start's, or the negated slack in periods."""
        value = metrics[metric := GOAL_SUBJECTS[objective]]
        if objective == "timing":
            return -(value + TNS_WEIGHT * metrics["tns_ps"]) / self.period_ps
        return value / (self.baseline[metric] or 1.0)

    def evaluate(self, placement: fe.Placement) -> EvaluatedPlacement:
        """Judge a placement on this goal's design, whichever design it came with."""
        placement = on_design(placement, self.design)
        metrics = goal_metrics(placement)
        checks = [self._check(bound, metrics[bound.metric]) for bound in self.bounds]
        missed = [check for check in checks if not check.met]
        return EvaluatedPlacement(
            placement=placement,
            metrics=metrics,
            margins=MappingProxyType({check.name: check.margin for check in checks}),
            broken=tuple(check.name for check in missed if check.kind == "constraint"),
            unmet=tuple(check.name for check in missed if check.kind == "goal"),
            rank=self.rank_of(metrics),
        )

    def rank_of(self, metrics: Mapping[str, float]) -> Rank:
        """The rank that `evaluate` gives a placement with these metrics, of those that count."""
        checks = [
            self._check(bound, metrics[bound.metric])
            for bound in self.bounds
            if bound.metric != "violations"
        ]
        loss = math.fsum(self.loss(objective, metrics) for objective in self.objectives)
        return rank_from(int(metrics["violations"]), checks, loss)

    def _check(self, bound: Bound, value: float) -> Check:
        margin = self.margin(bound, value)
        return Check(
            name=bound.name,
            kind="constraint" if bound.hard else "goal",
            value=value,
            limit=bound.limit,
            unit=METRICS[bound.metric].unit,
            margin=margin,
            status="missed" if margin < -GRACE else "met",
        )


def cost_of(rank: Rank) -> float:
    """A rank as one number, whose fall is the reward at both levels."""
    return min(rank.violations + rank.constraints, 1.0) + rank.goals + LOSS_WEIGHT * rank.loss


def intent_bounds(start: fe.Placement, baseline: Mapping[str, float]) -> list[Bound]:
    """A hard bound for each check of the intent. One that the start misses must not worsen."""
    if start.design.intent is None:
        return []
    verdict = verdict_of(start)
    bounds = []
    for check in verdict.checks:
        metric = _METRIC_OF_CHECK[check.name]
        limit = check.limit
        if check.name == "frequency":
            limit = PICO * verdict.timing.period_ns - PICO * PICO / check.limit
        limit = baseline[metric] if check.shortfall else limit
        bounds.append(Bound(f"intent.{check.name}", metric, limit, hard=True))
    return bounds


def drafting_goal(
    packed: fe.Placement, objectives: Iterable[str], bounds: Iterable[Bound]
) -> tuple[ResolvedGoal, list[str]]:
    """The goal of a first placement: to close timing, within the limits that need no start.

    None of them is hard. Also the names of those that only the intent's goals set.
    """
    own = ResolvedGoal.of(packed, objectives, [bound for bound in bounds if not bound.relative])
    aims = [replace(b, hard=b is LEGALITY) for b in own.bounds if not b.name.startswith("intent.")]
    if not any(b.metric == SLACK and b.limit >= 0 for b in aims):
        aims = [b for b in aims if b.metric != SLACK] + [Bound("closure", SLACK, 0.0)]
    budgets = [
        Bound(f"intent.{check.name}", metric, check.limit)
        for check in verdict_of(packed).checks
        if (metric := _METRIC_OF_CHECK[check.name]) in ("area", "power_mw")
        and not any(b.metric == metric and b.limit <= check.limit for b in aims)
    ]
    return replace(own, bounds=(*aims, *budgets)), [bound.name for bound in budgets]


def is_unverifiable(design: fe.Design) -> bool:
    """Whether the design's intent has something unchecked, whatever the placement."""
    return design.intent is not None and bool(open_items(design))


def with_missed_constraints(goal: ResolvedGoal, start: fe.Placement) -> ResolvedGoal:
    """Add each constraint of the intent that the start misses, as a threshold to reach.

    That includes one too close to call. None is added if no move could make the verdict pass.
    """
    if goal.design.intent is None or is_unverifiable(goal.design):
        return goal
    bounds = {bound.name: bound for bound in goal.bounds}
    required = [
        replace(
            bounds[f"intent.{check.name}"],
            name=f"intent.{check.name}.required",
            limit=check.limit,
            hard=False,
        )
        for check in verdict_of(start).checks
        if check.kind == "constraint" and check.shortfall
    ]
    return replace(goal, bounds=(*goal.bounds, *required))


def unwaived_unchecked(verdict: fe.Verdict) -> tuple[str, ...]:
    """What keeps the intent's constraints from being checked, and what to supply."""
    if verdict.intent is None:
        return ()
    return tuple(line for line in verdict.unchecked if line not in verdict.waived)
