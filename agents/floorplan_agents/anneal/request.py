"""What the annealer is asked to do, and the rule that chooses its method."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from floorplan_agents.anneal.objectives import COSTS, AreaCost, Costs
from floorplan_agents.groups import Groups
from floorplan_env import Design, Placement
from floorplan_env.model.terms import Term
from floorplan_env.timing.limits import is_limited


class Limits(NamedTuple):
    """Bounds to keep in place of the intent's, by the names of `measures.METRICS`.

    Those on `timing_slack_ps`, `transition_ns`, `area`, `hpwl`, `power_mw` and `congestion` count.
    """

    constraints: Mapping[str, float]
    goals: Mapping[str, float]

    @property
    def is_empty(self) -> bool:
        return not (self.constraints or self.goals)

    @property
    def bounds_congestion(self) -> bool:
        return any(math.isfinite(bounds.get("congestion", math.inf)) for bounds in self)


class Method(Enum):
    PACK = auto()  # the lattice annealer
    PACK_WITHIN_LIMITS = auto()  # the same, and then CONSTRAINED if it misses a limit
    MIXED = auto()  # the mixed annealer, from one legal placement to the next
    CONSTRAINED = auto()  # the mixed annealer, with the timer and with penalties for limits
    CHIP = auto()  # the placer of chips, and then one of the others for what it does not see
    SLICE = auto()  # the slicing annealer
    REFINE = auto()  # one cooling cycle of CONSTRAINED, from a legal start


@dataclass(frozen=True)
class AnnealRequest:
    """Move the macros and clusters named in `movable`, from `start`, to improve the objective.

    `objective` and `terms` are as `measures.for_kernels` gives them. Without `limits`, those of
    the design's intent bind, and `start` may be partial or illegal. With them, `start` must be
    legal, and it is refined in one cycle that skips the share `skipped` of the cooling.
    A start that `is_rough` is a draft that still overlaps, and only its overall arrangement counts.
    The macros of each of the `arrays` of a refinement keep the sites that they have between them.
    """

    start: Placement
    movable: frozenset[str]
    objective: str
    terms: tuple[Term, ...] = ()
    limits: Limits | None = None
    skipped: float = 0.0
    is_rough: bool = False
    arrays: Groups = ()

    @property
    def design(self) -> Design:
        return self.start.design

    @property
    def costs(self) -> Costs:
        return COSTS[self.objective]

    @property
    def method(self) -> Method:
        """The lattice annealer is the stronger, so it is chosen wherever it knows every cost."""
        costs = self.costs
        if self.limits is not None:
            has_one_part = costs.is_wirelength or costs.area is AreaCost.LINEAR
            packable = has_one_part and not self.design.clusters
            is_plain = self.limits.is_empty and not (self.terms or self.arrays)
            return Method.PACK if packable and is_plain else Method.REFINE
        if costs.slices:
            return Method.SLICE
        if costs.places_chips:
            return Method.CHIP
        if costs.timing:
            return Method.CONSTRAINED
        if self._needs_mixed_costs:
            return Method.CONSTRAINED if is_limited(self.design) else Method.MIXED
        return Method.PACK_WITHIN_LIMITS if is_limited(self.design) else Method.PACK

    @property
    def _needs_mixed_costs(self) -> bool:
        """Whether the cost has bins, users' terms, or wires to clusters that move."""
        costs = self.costs
        return bool(costs.bins or self.terms or (costs.is_wirelength and self.moves_clusters))

    @property
    def movable_macros(self) -> set[str]:
        return {macro.name for macro in self.design.macros if macro.name in self.movable}

    @property
    def moves_clusters(self) -> bool:
        return any(cluster.name in self.movable for cluster in self.design.clusters)

    @property
    def starts_complete(self) -> bool:
        """Whether `start` places every macro that may move."""
        return self.movable_macros <= self.start.macros.keys()

    @property
    def routes_nets(self) -> bool:
        """Whether each move updates the congestion map, which makes it slower."""
        bounded = self.limits is not None and self.limits.bounds_congestion
        return bool(self.costs.bins) or bounded
