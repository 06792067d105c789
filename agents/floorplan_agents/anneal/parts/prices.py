"""The cost that a window is annealed for, in units of weighted wire.

A goal's own shortfall feels only the worst path and the outermost macro. This cost feels every late
path, every busy bin and every macro past the outline, so that a step anywhere can gain.
"""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from floorplan_agents.anneal.mixed.chain import MixedChain
from floorplan_agents.anneal.request import Limits
from floorplan_agents.outline import outline_within
from floorplan_env.kernels.records import Array
from floorplan_env.model.geometry import Floats
from floorplan_env.timing.report import PICO
from floorplan_env.timing.timer import Timer

WIRE_METRICS = ("hpwl", "power_mw")
TIMING_METRICS = ("timing_slack_ps", "tns_ps")

# A length of late wire, or of overhang, costs so many times the weight of a mean body's nets.
LATE_PRICE = 11.0
OVERHANG_PRICE = 30.0
CONGESTION_PRICE = 3.0  # a share of the congestion, in shares of the wirelength
FREE_WIRES = 3.0  # the factor on all these, while the wirelength has room to grow
AMPLE = 0.02  # the share of a limit that is room
CUSHION = 0.04  # of a side: the wire that a path is asked to spare
REACH = 0.1  # of a side: the wire to cut from the worst path, where there is no slack to stop at
SHRINKING = 0.98  # of the area, where there is none to stop at
CONGESTION_BREADTH = 1.5


class Wanted(NamedTuple):
    """Which figures are still to be improved, in the order of `Prices.costs`."""

    wires: bool = False
    timing: bool = False
    congestion: bool = False
    area: bool = False


class Prices:
    """Sets a chain's prices for some `limits`, and for the metrics named in `objectives`.

    `force` is the weight of a mean body's nets, and `side` its size. After `update`, `wanted` says
    which figures are still to be improved.
    """

    def __init__(
        self,
        chain: MixedChain,
        timer: Timer,
        limits: Limits,
        objectives: Collection[str],
        force: float,
        side: float,
    ) -> None:
        self._chain = chain
        self._timer = timer
        self._limits = limits
        self._objectives = objectives
        self._force = force
        self._side = side
        die = chain.start.design.die
        self._die = np.array([die.width, die.height])
        self.side_delay = side * float(timer.graph.groups["wire_delay"].max(initial=0.0))
        self.outline = self._die  # that no macro should reach past
        self.bounds = self._die  # that none may newly reach past
        self.wanted_slack = -math.inf
        self.stiffness = 1.0  # the factor on the prices of all but the wires
        self.wanted = Wanted()

    def _limit(self, metric: str) -> float:
        """The strictest, of one that is better low."""
        return min(bounds.get(metric, math.inf) for bounds in self._limits)

    def _wants(self, metric: str, figures: Mapping[str, float], room: float = 0.0) -> bool:
        limit = self._limit(metric)
        if metric in self._objectives and metric not in self._limits.goals:
            return True
        return limit < math.inf and figures[metric] > (1 - room) * limit

    def _least_slack(self, figures: Mapping[str, float]) -> float:
        """In nanoseconds."""
        least = max(bounds.get("timing_slack_ps", -math.inf) for bounds in self._limits) / PICO
        if any("tns_ps" in bounds for bounds in self._limits):
            least = max(least, 0.0)
        has_threshold = any(metric in self._limits.goals for metric in TIMING_METRICS)
        if "timing_slack_ps" in self._objectives and not has_threshold:
            least = max(least, 0.0, figures["timing_slack_ps"] / PICO + REACH * self.side_delay)
        return least

    def wanted_by(self, figures: Mapping[str, float]) -> Wanted:
        is_late = figures["timing_slack_ps"] / PICO < self._least_slack(figures)
        return Wanted(
            wires=any(self._wants(metric, figures) for metric in WIRE_METRICS),
            timing=bool(self.side_delay) and is_late,
            congestion=self._wants("congestion", figures),
            area=self._wants("area", figures),
        )

    def update(self, figures: Mapping[str, float], extent: Floats) -> None:
        """Price the placement that has these figures, and measure its cost anew."""
        chain = self._chain
        status = chain.status
        self.wanted = self.wanted_by(figures)
        is_tight = any(self._wants(metric, figures, AMPLE) for metric in WIRE_METRICS)
        self.stiffness = 1.0 if is_tight else FREE_WIRES
        self._price_timing(figures)
        self._draw_outline(figures["area"], extent)
        if chain.problem.rules[0]["filled"]:
            chain.set_levels(CONGESTION_BREADTH)
            status["per_fill"] *= figures["hpwl"]
            if chain.weights.congestion:
                is_near = self._wants("congestion", figures, AMPLE)
                share = figures["hpwl"] / (figures["congestion"] or 1.0)
                status["per_demand"] *= (
                    CONGESTION_PRICE * share * (self.stiffness if is_near else 1)
                )
        chain.anneal(0)

    def _price_timing(self, figures: Mapping[str, float]) -> None:
        status = self._chain.status
        if not self.side_delay:
            return
        worst = figures["timing_slack_ps"] / PICO
        wanted = self._least_slack(figures)
        self.wanted_slack = wanted + CUSHION * self.side_delay
        price = self.stiffness * LATE_PRICE * self._force
        if wanted > -math.inf:
            status["wanted_slack"] = self.wanted_slack
            status["steepness"] = 1 / max(self.wanted_slack - worst, CUSHION * self.side_delay)
            status["per_lateness"] = price * self._side / self.side_delay
        if self._timer.transition_per_length and self._limit("transition_ns") < math.inf:
            longest = self._limit("transition_ns") / self._timer.transition_per_length
            status["max_wire"] = longest - CUSHION * min(self._side, longest)
            status["per_overlong"] = price

    def _draw_outline(self, area: float, extent: Floats) -> None:
        limit = self._limit("area")
        if self.wanted.area:
            wanted = min(limit, area) if limit < area else SHRINKING * area
            self.outline = outline_within(self._chain.start.design, wanted)
            self.bounds = np.maximum(extent, self.outline)
        elif limit < math.inf:
            growth = math.sqrt(limit / area)
            width = min(self._die[0], max(extent[0] * growth, limit / self._die[1]))
            self.outline = self.bounds = np.minimum([width, limit / width], self._die)
        self._chain.status["outline_x"], self._chain.status["outline_y"] = self.outline

    def overhangs(self, bodies: Array) -> Floats:
        """How far each reaches past the outline."""
        across = np.maximum(bodies["right"] - self.outline[0], 0.0)
        lengths: Floats = across + np.maximum(bodies["top"] - self.outline[1], 0.0)
        return lengths

    def costs(self, macros: Array) -> Floats:
        """Of the wires, the timing, the congestion, these macros' overhangs, and the rest."""
        status = self._chain.status
        overhang = self.overhangs(macros).sum() if self.wanted.area else 0.0
        timing = status["per_lateness"] * status["lateness"]
        return np.array(
            [
                status["length"],
                timing + status["per_overlong"] * status["overlong"],
                status["per_demand"] * status["demand_excess"],
                self.stiffness * OVERHANG_PRICE * self._force * overhang,
                status["per_fill"] * status["fill_excess"],
            ],
            np.float64,
        )
