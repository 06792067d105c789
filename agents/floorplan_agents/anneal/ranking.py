"""Which of two placements is better: legality, then constraints, then goals, then the objective."""

import math
from typing import NamedTuple

from floorplan_agents.protocols import loss_of
from floorplan_env import Placement, grade, proxy_cost, verify
from floorplan_env.model.terms import Term, cost_of
from floorplan_env.timing.limits import is_limited
from floorplan_env.timing.report import timing_loss


class Rank(NamedTuple):
    """Lower is better. `constraints` and `goals` are shortfalls, in all corners."""

    violations: int
    constraints: float
    goals: float
    loss: float

    @property
    def met(self) -> bool:
        return not any(self[:-1])


def rank_of(placement: Placement, objective: str, terms: tuple[Term, ...] = ()) -> Rank:
    """Only a chain can weigh `tidy`, so here it has no loss."""
    verdict = verify(placement) if is_limited(placement.design) else None
    result = verdict.grade if verdict else grade(placement.design, placement)
    missed = [check for check in verdict.checks if not check.met] if verdict else []
    constraints, goals = (
        math.fsum(-check.margin for check in missed if check.kind == kind)
        for kind in ("constraint", "goal")
    )
    if objective == "tidy":
        return Rank(result.violations, constraints, goals, 0.0)
    if objective == "timing":
        loss = timing_loss(placement)
    else:
        loss = (
            proxy_cost(placement).total if objective == "proxy" else loss_of(result, objective)[1]
        )
    return Rank(result.violations, constraints, goals, loss + cost_of(terms, placement))
