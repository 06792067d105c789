"""What is measured of a placement, what agents optimise, and which of two placements is better.

`METRICS` and `OBJECTIVES` are the only lists of their kind: commands, environments and agents
read them, and the planner's goals name metrics.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

from floorplan_env.contest import FloorSetCost, contest_of, episode_cost, floorset_cost
from floorplan_env.errors import check_choice
from floorplan_env.grader import Grade, grade
from floorplan_env.loading import is_chip
from floorplan_env.model.binding import without_intent
from floorplan_env.model.design import Design
from floorplan_env.model.geometry import Floats, Geometry, geometry, hpwl
from floorplan_env.model.placement import Placement
from floorplan_env.model.terms import Term, cost_of
from floorplan_env.proxy.cost import ProxyCost, evaluator_of, proxy_cost
from floorplan_env.timing.defaults import is_clocked
from floorplan_env.timing.report import longest_wire, timing_loss
from floorplan_env.verdict import Check, Verdict, verify

Values = TypeVar("Values", float, Floats)

UNTIMED_PS = 1e9  # the slack of a design with no timed path, as JSON has no infinity


@dataclass(frozen=True, eq=False)
class Measurement:
    """A placement's figures. Each is worked out when it is first asked for, and only once.

    >>> from floorplan_env import Placement, load_design
    >>> measure(Placement(load_design("easy"), {}))["violations"]
    4
    """

    placement: Placement

    @cached_property
    def grade(self) -> Grade:
        if "verdict" in vars(self):  # already worked out, and it holds the grade
            return self.verdict.grade
        return grade(self.placement.design, self.placement)

    @cached_property
    def proxy(self) -> ProxyCost:
        return proxy_cost(self.placement)

    @cached_property
    def floorset(self) -> FloorSetCost:
        return floorset_cost(self.placement)

    @cached_property
    def verdict(self) -> Verdict:
        return verify(self.placement)

    def __getitem__(self, metric: str) -> float:
        check_choice("the metric", metric, METRICS)
        return METRICS[metric].read(self)


def measure(placement: Placement) -> Measurement:
    """The placement's `grade`, `proxy` cost and `verdict`, and by name any of `METRICS`."""
    return Measurement(placement)


class Metric(NamedTuple):
    """One figure of a placement."""

    label: str  # as people read it
    read: Callable[[Measurement], float]
    unit: str = ""
    higher_is_better: bool = False

    def loss(self, value: Values) -> Values:
        """The value with its sign chosen so that lower is better."""
        return -value if self.higher_is_better else value


def _worst_slack_ps(measured: Measurement) -> float:
    return min(measured.verdict.timing.wns_ps, UNTIMED_PS)


def _worst_transition_ns(measured: Measurement) -> float:
    from floorplan_env.timing.timer import timer_of  # Numba is slow to load

    timer = timer_of(measured.placement.design)
    return longest_wire(measured.verdict.timing) * timer.transition_per_length


def _cell_hpwl(design: Design, nodes: Geometry) -> float:
    """The model's estimate. Without cells, or without every macro, it is the plain HPWL."""
    if not design.clusters or not nodes.placed[: len(design.macros)].all():
        return hpwl(design, nodes)
    from floorplan_env.cells.estimate.model import cell_model  # Numba is slow to load

    return cell_model(design)(nodes).hpwl


def _proxy_total(design: Design, nodes: Geometry) -> float:
    return evaluator_of(design)(nodes).total


METRICS = {
    "score": Metric("score", lambda m: m.grade.score, higher_is_better=True),
    "hpwl": Metric("wirelength", lambda m: m.grade.hpwl),
    "area": Metric("area", lambda m: m.grade.area),
    "violations": Metric("violations", lambda m: m.grade.violations),
    "proxy": Metric("proxy cost", lambda m: m.proxy.total),
    "congestion": Metric("congestion", lambda m: m.proxy.congestion),
    "cells": Metric(
        "wirelength with cells", lambda m: _cell_hpwl(m.placement.design, geometry(m.placement))
    ),
    "floorset": Metric("FloorSet cost", lambda m: m.floorset.cost),
    "timing": Metric("timing cost", lambda m: timing_loss(m.placement)),
    "timing_slack_ps": Metric("worst slack", _worst_slack_ps, "ps", higher_is_better=True),
    "tns_ps": Metric(
        "total negative slack", lambda m: m.verdict.timing.tns_ps, "ps", higher_is_better=True
    ),
    "transition_ns": Metric("transition", _worst_transition_ns, "ns"),
    "power_mw": Metric("power", lambda m: m.verdict.power_mw, "mW"),
}


class FinalCost(NamedTuple):
    """A metric that an episode pays for once it ends, in place of the wirelength of its steps."""

    metric: str  # which is also its key in the last `info`
    read: Callable[[Design, Geometry], float]
    is_length: bool = False  # if so, it is scaled as the HPWL is

    def loss(self, design: Design, value: float) -> float:
        return value / (design.hpwl_scale or 1.0) if self.is_length else value


class Objective(NamedTuple):
    """What an agent is asked to optimise.

    The kernels know the objectives that have no `base`. Any other is its `base` plus its `terms`,
    which the annealer, the environments and training then optimise with no code of their own.
    """

    metric: str | None  # None if only the annealer's own cost can tell
    has_reward: bool = True  # whether an environment can pay for it
    needs_nets: bool = True
    takes_terms: bool = True
    reports_proxy: bool = False  # whether results have the proxy cost on any design
    reports_timing: bool = False
    final_cost: FinalCost | None = None
    check: Callable[[Design], object] | None = None  # which refuses a design that it does not suit
    base: str | None = None
    terms: tuple[Term, ...] = ()

    @property
    def higher_is_better(self) -> bool:
        return self.metric is not None and METRICS[self.metric].higher_is_better


OBJECTIVES = {
    "score": Objective("score", needs_nets=False, takes_terms=False),
    "hpwl": Objective("hpwl"),
    "area": Objective("area", has_reward=False, needs_nets=False, takes_terms=False),
    "proxy": Objective("proxy", reports_proxy=True, final_cost=FinalCost("proxy", _proxy_total)),
    "tidy": Objective(None, has_reward=False, reports_proxy=True),
    "timing": Objective("timing", reports_timing=True),
    "cells": Objective(
        "cells", takes_terms=False, final_cost=FinalCost("cells", _cell_hpwl, is_length=True)
    ),
    "floorset": Objective(
        "floorset",
        takes_terms=False,
        final_cost=FinalCost("floorset", episode_cost),
        check=contest_of,
    ),
}


def extended(base: str, *terms: Term) -> Objective:
    """A row for `OBJECTIVES`: a built-in objective, plus costs of the finished placement."""
    return OBJECTIVES[base]._replace(base=base, terms=terms)


def objective_named(name: str) -> Objective:
    check_choice("objective", name, OBJECTIVES)
    return OBJECTIVES[name]


def check_objective(name: str, design: Design) -> None:
    if check := objective_named(name).check:
        check(design)


def rewarded_objectives() -> tuple[str, ...]:
    """Those that an environment takes."""
    return tuple(name for name, objective in OBJECTIVES.items() if objective.has_reward)


def for_kernels(name: str, terms: tuple[Term, ...] = ()) -> tuple[str, tuple[Term, ...]]:
    """The same goal as an objective that the kernels know, and the cost terms to add to it."""
    objective = objective_named(name)
    return objective.base or name, objective.terms + terms


def usual_objective(design: Design) -> str:
    """What the field ranks the design by. The score says little on one that is not generated."""
    if design.contest:
        return "floorset"
    if design.view == "clustered" and design.clusters:
        return "tidy"
    if design.view == "clustered" and design.routing:  # no cells need the room that tidy leaves
        return "proxy"
    if design.view:
        return "hpwl"
    own = without_intent(design).timing
    if own and own.period_ns:
        return "timing"
    return "score" if design.generated or not design.hpwl_scale else "hpwl"


def episode_objective(design: Design) -> str:
    """`usual_objective` as an environment can pay for it."""
    usual = usual_objective(design)
    if OBJECTIVES[usual].has_reward:
        return usual
    return "proxy" if OBJECTIVES[usual].reports_proxy else "score"


def has_proxy_cost(design: Design, objective: str | None = None) -> bool:
    """Whether its results are reported with the proxy cost."""
    return is_chip(design) or (objective is not None and OBJECTIVES[objective].reports_proxy)


def has_timing(design: Design, objective: str | None = None) -> bool:
    """Whether its results are reported with slacks."""
    asked = objective is not None and OBJECTIVES[objective].reports_timing
    return asked or design.intent is not None or is_clocked(design)


class Rank(NamedTuple):
    """Placements compare as these tuples do, and the lower is the better.

    `constraints` and `goals` are the shares by which those of the intent are missed, summed.
    """

    violations: int
    constraints: float
    goals: float
    loss: float

    @property
    def legal(self) -> bool:
        return self.violations == 0

    @property
    def met(self) -> bool:
        return self.legal and not (self.constraints or self.goals)


def rank(placement: Placement, objective: str, terms: tuple[Term, ...] = ()) -> Rank:
    """Legality counts first, then the intent's constraints, then its goals, then the objective."""
    measured = measure(placement)
    checks = measured.verdict.checks if placement.design.intent else ()
    loss = 0.0
    if metric := objective_named(objective).metric:
        _, terms = for_kernels(objective, terms)
        loss = METRICS[metric].loss(measured[metric]) + cost_of(terms, placement)
    return rank_from(measured.grade.violations, checks, loss)


def rank_from(violations: int, checks: Sequence[Check], loss: float) -> Rank:
    """The rank of these figures. The planner gives the checks and the loss of its own goal."""
    constraints = math.fsum(check.shortfall for check in checks if check.kind == "constraint")
    goals = math.fsum(check.shortfall for check in checks if check.kind == "goal")
    return Rank(violations, constraints, goals, loss)
