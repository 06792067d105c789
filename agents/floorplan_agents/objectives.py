"""What agents minimise, and how two results compare by it."""

from typing import Any

from floorplan_env import Design, Grade, Placement, grade, proxy_cost, verify
from floorplan_env.model.binding import bare
from floorplan_env.timing.report import timing_loss

OBJECTIVES = ("score", "hpwl", "area", "proxy", "tidy", "timing")
PROXIED = ("proxy", "tidy")  # those whose results have the proxy cost on any design


def usual_objective(design: Design) -> str:
    """What the field ranks the design by. The score says little on one that is not generated."""
    if design.view:
        has_cells_or_routes = design.clusters or design.routing
        return "tidy" if design.view == "clustered" and has_cells_or_routes else "hpwl"
    own = bare(design).timing
    if own and own.period_ns:
        return "timing"
    return "score" if design.generated or not design.hpwl_scale else "hpwl"


def episode_objective(design: Design) -> str:
    """`usual_objective` as an environment can pay for it."""
    usual = usual_objective(design)
    return "proxy" if usual == "tidy" else usual


def placement_loss(placement: Placement, objective: str) -> tuple[float, float]:
    """`faults_of`, and then `objective_loss`."""
    verdict = verify(placement) if placement.design.intent else None
    result = verdict.grade if verdict else grade(placement.design, placement)
    faults = faults_of(result.violations, verdict.shortfall if verdict else 0.0)
    return faults, objective_loss(placement, result, objective)


def objective_loss(placement: Placement, result: Grade, objective: str) -> float:
    """Lower is better. Only the annealer can weigh `tidy`."""
    if objective == "proxy":
        return proxy_cost(placement).total
    return timing_loss(placement) if objective == "timing" else loss_of(result, objective)[1]


def faults_of(violations: Any, shortfall: Any) -> Any:
    """The violations, and less than one more for all that is missed of an intent."""
    return violations + shortfall / (1 + shortfall)


def loss_of(result: Grade, objective: str) -> tuple[int, float]:
    """Lower is better, and violations come first."""
    return result.violations, -result.score if objective == "score" else getattr(result, objective)
