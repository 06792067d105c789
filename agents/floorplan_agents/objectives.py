"""The objective that suits a design, for when the user names none."""

from floorplan_env import Design
from floorplan_env.model.binding import without_intent


def usual_objective(design: Design) -> str:
    """What the field ranks the design by. The score says little on one that is not generated."""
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
    return "proxy" if usual == "tidy" else usual
