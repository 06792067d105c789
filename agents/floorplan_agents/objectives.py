"""The objective that suits a design and an agent, for when the user names none."""

from floorplan_agents.env_options import env_options_of
from floorplan_agents.protocols import Agent, Placer, Policy, abilities_of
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


def policy_objective(policy: Policy, design: Design) -> str:
    """The policy's own objective, or else the one that suits the design."""
    usual = "score" if design.generated else episode_objective(design)
    objective: str = env_options_of(policy, design).get("objective", usual)
    return objective


def objective_for(agent: Agent, design: Design) -> str:
    """If the user names none: a policy's own, or else what suits the design."""
    if not isinstance(agent, Placer):
        return policy_objective(agent, design)
    usual, only = usual_objective(design), abilities_of(agent).only_objectives
    return usual if only is None or usual in only else "hpwl"
