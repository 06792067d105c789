"""Which of two placements is better: legality, then constraints, then goals, then the objective."""

import math

from floorplan_agents.protocols import placement_loss
from floorplan_env import Design, Placement, verify
from floorplan_env.timing.limits import has_limits


def is_limited(design: Design) -> bool:
    return design.intent is not None and has_limits(design)


def shortfalls(placement: Placement) -> tuple[float, float]:
    """Of the intent's constraints and of its goals, in all corners."""
    checks = verify(placement).checks if is_limited(placement.design) else ()
    constraints, goals = (
        math.fsum(-check.margin for check in checks if check.kind == kind and not check.met)
        for kind in ("constraint", "goal")
    )
    return constraints, goals


def rank(placement: Placement, objective: str) -> tuple[float, ...]:
    violations, loss = placement_loss(placement, objective)
    return violations, *shortfalls(placement), loss
