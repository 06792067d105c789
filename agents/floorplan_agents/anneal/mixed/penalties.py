"""Measures a chain's placement against its limits, and sets the penalties for missing them."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from floorplan_agents.anneal.mixed.chain import MixedChain
from floorplan_agents.anneal.mixed.weights import objective_unit
from floorplan_agents.anneal.objectives import COSTS, AreaCost
from floorplan_agents.anneal.request import Limits
from floorplan_env import Design
from floorplan_env.kernels.records import Record
from floorplan_env.measures import Rank
from floorplan_env.model import score
from floorplan_env.model.arrays import arrays_of
from floorplan_env.model.design import cached_on
from floorplan_env.timing.costs import excesses, shortfall_of, timing_cost, worst_slack
from floorplan_env.timing.limits import GRACE, LIMITS, Thresholds, is_limited, limits_of
from floorplan_env.timing.power import power_terms
from floorplan_env.timing.report import PICO
from floorplan_env.timing.timer import node_table, timer_of

MARGIN = 1e-5  # the share of a limit that the kernel, in single precision, leaves unused
# The range of a limit's penalty weight, where the objective's is 1.
LEAST_WEIGHT = 0.03
MOST_WEIGHT = 30.0
YIELDING = 0.1  # of the most weight, which goals may have while a constraint is missed


class _Figures(NamedTuple):
    """What limits bound, in the order in which `excesses` and `shortfall_of` take it."""

    worst_slack: float
    longest_wire: float
    area: float
    hpwl: float


class _Bounds(NamedTuple):
    """The constraints of some `Limits`, or their goals, in the kernels' units."""

    thresholds: Record
    congestion: float  # which counts in the rank, but has no penalty

    def shortfall(self, figures: _Figures, congestion: float) -> float:
        return shortfall_of(self.thresholds, *figures) + max(0.0, congestion / self.congestion - 1)


class PenaltyController:
    """Adjusts each limit's penalty weight between annealing rounds.

    The limits are those of the design's intent, unless `limits` replaces them. `cost_scale` is the
    size of the chain's costs, and `die_delay` is the delay of a wire across the die.
    """

    def __init__(self, chain: MixedChain, objective: str, limits: Limits | None = None) -> None:
        design = chain.start.design
        self._chain = chain
        self._costs = COSTS[objective]
        self._unit = objective_unit(design, objective)
        self._timer = timer_of(design)
        self._nodes = node_table(chain.nodes)
        self._unfixed = np.flatnonzero(~arrays_of(design).is_fixed)
        self._macro_area = math.fsum(design.macros[i].area for i in self._unfixed)
        self._die_area = design.die.width * design.die.height
        delay = float(chain.timing.groups["wire_delay"].max(initial=0.0))
        self.die_delay = delay * (design.die.width + design.die.height) or self._timer.period
        self.cost_scale = 1.0

        self.is_limited = limits is not None or is_limited(design)
        self._bounds: tuple[_Bounds, _Bounds] | None = None
        if limits is None:
            self._thresholds = cached_on(design, limits_of)[0]
            self._constraints = {name for name in LIMITS if LIMITS[name].kind == "constraint"}
        else:
            self._bounds = _bounds(design, limits.constraints), _bounds(design, limits.goals)
            self._thresholds, self._constraints = _stricter(*self._bounds)

        self._weights = dict.fromkeys(LIMITS, LEAST_WEIGHT if chain.weights.congestion else 1.0)
        self._missed: set[str] = set()
        self._cushion = 0.0
        self._endpoints = 1
        self._slack_bias = 0.0  # by how much the corners that the kernel does not time are worse

    def extent(self) -> tuple[float, float]:
        """The width and height of the rectangle from the origin whose area counts."""
        bodies = self._chain.state.bodies
        right = bodies["right"][self._unfixed].max(initial=0.0)
        top = bodies["top"][self._unfixed].max(initial=0.0)
        return float(right), float(top)

    def measure(self) -> Rank:
        """Time the placement in all corners, and note the limits that it misses or nearly misses.

        Overlaps are not counted, so the rank holds only while the chain allows none.
        """
        chain = self._chain
        bodies = chain.state.bodies.view(np.ndarray)
        nodes = self._nodes[: len(bodies)]
        nodes["x"] = (bodies["left"] + bodies["right"]) / 2
        nodes["y"] = (bodies["bottom"] + bodies["top"]) / 2
        for field in ("width", "height", "orientation"):
            nodes[field] = bodies[field]
        times = self._timer(self._nodes)
        self._endpoints = int(times.totals["endpoints"].max(initial=1))

        area = math.prod(self.extent())
        loss = chain.cost()
        if self._costs.timing:
            loss += timing_cost(times.totals, self._timer.period)
        if self._costs.area is AreaCost.LINEAR:
            loss += area / self._die_area
        elif self._costs.area is AreaCost.SCORE:
            area_term = score.area_term(1.0, self._macro_area, area, self._die_area)
            loss = min(loss, score.HPWL_WEIGHT) - score.AREA_WEIGHT * area_term
        if not self.is_limited:
            return Rank(violations=0, constraints=0.0, goals=0.0, loss=loss)

        figures = _Figures(
            worst_slack=worst_slack(times.totals),
            longest_wire=times.lengths.max(initial=0),
            area=area,
            hpwl=chain.status.length * (1 + MARGIN / 10),
        )
        kernel_slack = chain.timing.arcs["slack"].min(initial=math.inf)
        self._slack_bias = kernel_slack - figures.worst_slack if kernel_slack < math.inf else 0.0
        excess = excesses(self._thresholds, *figures)._asdict()
        self._missed = {name for name in LIMITS if excess[name] > -self._near(name)}
        if self._bounds:
            congestion = chain.congestion() if chain.weights.congestion else 0.0
            constraints, goals = (bounds.shortfall(figures, congestion) for bounds in self._bounds)
        else:
            passed = [name for name in LIMITS if excess[name] > GRACE]
            constraints = sum(excess[name] for name in passed if name in self._constraints)
            goals = sum(excess[name] for name in passed if name not in self._constraints)
        return Rank(violations=0, constraints=constraints, goals=goals, loss=loss)

    def _near(self, limit: str) -> float:
        """The share of a limit within which it counts as missed."""
        if limit != "power":
            return self._cushion / 2
        wires_share = max(0.0, 1 - self._thresholds.own_power / self._thresholds.power)
        return self._cushion / 2 * float(wires_share)

    def update_weights(self, step: float) -> None:
        """The weights of missed limits gain `step` powers of e. The others lose half as many."""
        gain, decay = np.exp([step, -step / 2]).tolist()
        goals_yield = not self._missed.isdisjoint(self._constraints)
        for name, weight in self._weights.items():
            weight *= gain if name in self._missed else decay
            yields = goals_yield and name not in self._constraints
            most = YIELDING * MOST_WEIGHT if yields else MOST_WEIGHT
            self._weights[name] = max(LEAST_WEIGHT, min(weight, most))

    def set_prices(self, cushion: float) -> None:
        """Give the kernel its prices, and thresholds that leave this share of each limit unused."""
        self._cushion = cushion + MARGIN
        status, rules = self._chain.status, self._chain.problem.rules[0]
        area = status.outline_x * status.outline_y
        if self._costs.timing:
            status.per_lateness = rules.per_slack / self._endpoints
        if self._costs.area is AreaCost.LINEAR:
            status.per_area = 1 / self._die_area
        elif self._costs.area is AreaCost.SCORE:  # the slope of the score's area term
            packing = score.PACKING_WEIGHT * self._macro_area / area**2
            compactness = score.COMPACTNESS_WEIGHT / self._die_area
            status.per_area = score.AREA_WEIGHT * (packing + compactness)
        self.cost_scale = rules.per_length * status.length + status.per_area * area
        self.cost_scale += rules.per_slack * self.die_delay / 3
        if not self.is_limited:
            return

        self._price_limits()
        self.cost_scale += max(
            max(status.per_late, status.per_slow) * self.die_delay / 3,
            status.per_overlong * (rules.width + rules.height) / 3,
            status.per_oversize * area / 3,
            status.per_excess_hpwl * status.length,
        )

    def _price_limits(self) -> None:
        status, rules = self._chain.status, self._chain.problem.rules[0]
        limits, period = self._thresholds, self._timer.period
        price = {name: self._unit * weight for name, weight in self._weights.items()}
        spare_slack = self._slack_bias + self._cushion * period
        usable = 1 - self._cushion
        if limits.slack > -math.inf:
            status.min_slack = limits.slack + spare_slack
            status.per_late = price["clock_period"] / period
        if limits.goal_slack > -math.inf:
            status.goal_slack = limits.goal_slack + spare_slack
            status.per_slow = price["frequency"] / period
        if limits.length < math.inf:
            status.max_wire = limits.length * usable
            status.per_overlong = price["max_transition"] / (rules.width + rules.height)
        if limits.area < math.inf:
            status.max_area = limits.area * usable
            status.per_oversize = price["area"] / limits.area
        if limits.power < math.inf and limits.power_per_length:
            status.max_hpwl = (limits.power - limits.own_power) / limits.power_per_length * usable
            status.per_excess_hpwl = price["power"] * limits.power_per_length / limits.power


def _bounds(design: Design, by_metric: Mapping[str, float]) -> _Bounds:
    """Power is linear in the HPWL, so the bounds on both become one, with the HPWL as the power."""
    timer = timer_of(design)
    own_power, power_per_length = cached_on(design, power_terms)
    hpwl = by_metric.get("hpwl", math.inf)
    if power_per_length:
        hpwl = min(hpwl, (by_metric.get("power_mw", math.inf) - own_power) / power_per_length)
    longest_wire = math.inf
    if timer.transition_per_length:
        longest_wire = by_metric.get("transition_ns", math.inf) / timer.transition_per_length
    thresholds = Thresholds(
        period=timer.period,
        slack=by_metric.get("timing_slack_ps", -math.inf) / PICO,
        length=max(design.tolerance, longest_wire),
        area=max(design.tolerance, by_metric.get("area", math.inf)),
        power=max(design.tolerance, hpwl),
        power_per_length=1.0,
    )
    return _Bounds(thresholds.as_array()[0], by_metric.get("congestion", math.inf))


def _stricter(constraints: _Bounds, goals: _Bounds) -> tuple[Record, set[str]]:
    """The stricter of each pair of thresholds, and the names of those that are constraints.

    The goal for the slack is kept beside the constraint, as the frequency.
    """
    hard, soft = constraints.thresholds, goals.thresholds
    thresholds = Thresholds(
        period=hard.period,
        slack=hard.slack,
        goal_slack=soft.slack if soft.slack > hard.slack else -math.inf,
        length=min(hard.length, soft.length),
        area=min(hard.area, soft.area),
        power=min(hard.power, soft.power),
        power_per_length=hard.power_per_length,
    )
    is_constraint = {
        "clock_period": True,
        "max_transition": hard.length <= soft.length,
        "area": hard.area <= soft.area,
        "power": hard.power <= soft.power,
    }
    return thresholds.as_array()[0], {name for name, holds in is_constraint.items() if holds}
