"""A chain's exact standing in all corners, and the prices that steer it within the limits."""

import math
from typing import NamedTuple

import numpy as np

from floorplan_agents.anneal.mixed.chain import Chain
from floorplan_env.kernels.layout import Array
from floorplan_env.model.design import derived
from floorplan_env.model.score import area_term
from floorplan_env.timing.costs import excesses, shortfall_of, timing_cost, worst_slack
from floorplan_env.timing.limits import is_limited, limits_of
from floorplan_env.timing.report import GRACE
from floorplan_env.timing.timer import node_table, timer_of

CONSTRAINTS = 2  # the first of the five `excesses`
MARGIN = 1e-5  # the share of a limit that the kernel, in single precision, leaves unused
LIGHTEST, HEAVIEST = 0.03, 30.0  # a limit's weight, beside the objective's
YIELDING = 0.1  # of the heaviest weight, for goals while a constraint is missed


class Limits(NamedTuple):
    """Limits in place of an intent's: a record of `LIMITS` for constraints, and one for goals.

    Neither has a `goal_slack`, and both count power alike. Congestion is ranked but not steered.
    """

    hard: Array
    soft: Array
    congestion: tuple[float, float] = (math.inf, math.inf)

    def steering(self) -> tuple[Array, Array]:
        """The stricter of each pair, and which of the five `excesses` are constraints."""
        (hard,), (soft,), both = self.hard, self.soft, self.hard.copy()
        both["goal_slack"] = soft.slack if soft.slack > hard.slack else -math.inf
        for key in ("length", "area", "power"):
            both[key] = min(hard[key], soft[key])
        length, area, power = (hard[key] <= soft[key] for key in ("length", "area", "power"))
        return both, np.array([True, length, False, area, power])


class PenaltyController:
    """`scale` is the size of the costs, and `reach` the delay of a wire across the die."""

    def __init__(self, chain: Chain, objective: str, caps: Limits | None = None) -> None:
        design, self._chain, self._objective = chain.start.design, chain, objective
        self._design, self._timer, self._nodes = design, timer_of(design), node_table(chain.nodes)
        self._limits, self.limited = derived(design, limits_of)[0], is_limited(design)
        self._caps, self._firm = caps, np.arange(5) < CONSTRAINTS
        if caps:
            (self._limits,), self._firm = caps.steering()
            self.limited = True
        self._counted = np.flatnonzero([macro.fixed is None for macro in design.macros])
        self._macro_area = math.fsum(design.macros[i].area for i in self._counted)
        self._die = design.die.width * design.die.height
        self._unit = design.hpwl_scale or 1.0 if objective == "hpwl" else 1.0  # of the objective
        delay = float(chain.timing.lanes["wire_delay"].max(initial=0.0))
        self.reach = delay * (design.die.width + design.die.height) or self._timer.period
        self._weights = np.full(5, LIGHTEST if chain.weights.congestion else 1.0)
        self._missed = np.zeros(5, np.bool_)
        self._wire_share = max(0.0, 1 - self._limits.own_power / self._limits.power)
        self._bias, self._endpoints, self.scale, self._cushion = 0.0, 1, 1.0, 0.0

    def extent(self) -> tuple[float, float]:
        bodies = self._chain.state.bodies
        right, top = (bodies[side][self._counted].max(initial=0.0) for side in ("right", "top"))
        return float(right), float(top)

    def read(self) -> tuple[float, float, float]:
        """The shortfall of the constraints, that of the goals, and the loss."""
        chain, bodies = self._chain, self._chain.state.bodies.view(np.ndarray)
        nodes, area = self._nodes[: len(bodies)], math.prod(self.extent())
        nodes["x"] = (bodies["left"] + bodies["right"]) / 2
        nodes["y"] = (bodies["bottom"] + bodies["top"]) / 2
        for field in ("width", "height", "orientation"):
            nodes[field] = bodies[field]
        times, loss = self._timer(self._nodes), chain.cost()
        self._endpoints = int(times.totals["endpoints"].max(initial=1))
        if self._objective == "timing":
            loss += timing_cost(times.totals, self._timer.period)
        elif self._objective == "area":
            loss += area / self._die
        elif self._objective == "score":
            loss = min(loss, 0.25) - 0.25 * area_term(1.0, self._macro_area, area, self._die)
        if not self.limited:
            return 0.0, 0.0, loss

        worst, length = worst_slack(times.totals), chain.status.length * (1 + MARGIN / 10)
        # The search aims higher by what the corners that it does not time are worse.
        seen = chain.timing.arcs["slack"].min(initial=math.inf)
        self._bias = seen - worst if seen < math.inf else 0.0
        shares = np.array(excesses(self._limits, worst, times.lengths.max(initial=0), area, length))
        self._missed = shares > -self._cushion / 2 * np.array([1, 1, 1, 1, self._wire_share])
        if self._caps:
            figures = worst, times.lengths.max(initial=0), area, length
            busy = chain.congestion() if chain.weights.congestion else 0.0
            hard, soft = (
                shortfall_of(limits[0], *figures) + max(0.0, busy / most - 1)
                for limits, most in zip(self._caps[:2], self._caps.congestion, strict=True)
            )
            return hard, soft, loss
        shares[shares <= GRACE] = 0
        return shares[:CONSTRAINTS].sum(), shares[CONSTRAINTS:].sum(), loss

    def reweigh(self, step: float) -> None:
        """What the last reading missed gains weight, by `step` powers of e. The rest loses."""
        weights = self._weights * np.exp(np.where(self._missed, step, -step / 2))
        if self._missed[self._firm].any():
            weights[~self._firm] = weights[~self._firm].clip(max=YIELDING * HEAVIEST)
        self._weights = weights.clip(LIGHTEST, HEAVIEST)

    def set_prices(self, cushion: float) -> None:
        """The kernel aims to leave this share of each limit unused."""
        self._cushion = cushion = cushion + MARGIN
        chain, limits, period = self._chain, self._limits, self._timer.period
        rules, status, objective = chain.problem.rules[0], chain.status, self._objective
        area = status.outline_x * status.outline_y
        if objective == "timing":
            rules.per_slack, rules.per_lateness = 1 / period, 1 / period / self._endpoints
        elif objective == "area":
            rules.per_area = 1 / self._die
        elif objective == "score":
            rules.per_area = 0.25 * (0.48 * self._macro_area / area**2 + 0.32 / self._die)
        self.scale = rules.per_length * status.length + rules.per_area * area
        self.scale += rules.per_slack * self.reach / 3
        if not self.limited:
            return

        late, overlong, slow, oversize, excess = (self._unit * self._weights).tolist()
        lead = self._bias + cushion * period
        if limits.slack > -math.inf:
            rules.slack, rules.per_late = limits.slack + lead, late / period
        if limits.goal_slack > -math.inf:
            rules.goal, rules.per_slow = limits.goal_slack + lead, slow / period
        if limits.length < math.inf:
            rules.longest = limits.length * (1 - cushion)
            rules.per_overlong = overlong / (rules.width + rules.height)
        if limits.area < math.inf:
            rules.area, rules.per_oversize = limits.area * (1 - cushion), oversize / limits.area
        if limits.power < math.inf and limits.power_per_length:
            rules.length = (limits.power - limits.own_power) / limits.power_per_length
            rules.length *= 1 - cushion
            rules.per_excess = excess * limits.power_per_length / limits.power
        self.scale += max(
            max(rules.per_late, rules.per_slow) * self.reach / 3,
            rules.per_overlong * (rules.width + rules.height) / 3,
            rules.per_oversize * area / 3,
            rules.per_excess * status.length,
        )
