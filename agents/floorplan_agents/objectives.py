"""The objective that suits an agent on a design, for when the user names none."""

from floorplan_agents.env_options import env_options_of
from floorplan_agents.protocols import Agent, Placer, Policy, abilities_of
from floorplan_env import Design
from floorplan_env.measures import episode_objective, usual_objective


def policy_objective(policy: Policy, design: Design) -> str:
    """The policy's own objective, or else the one that suits the design."""
    usual = "score" if design.generated else episode_objective(design)
    objective: str = env_options_of(policy, design).get("objective", usual)
    return objective


def objective_for(agent: Agent, design: Design) -> str:
    """If the user names none: a policy's own, or else what suits the design."""
    if not isinstance(agent, Placer):
        return policy_objective(agent, design)
    if abilities_of(agent).models_cells and usual_objective(design) == "tidy":
        return "cells"
    only = abilities_of(agent).only_objectives
    for name in (usual_objective(design), episode_objective(design)):
        if only is None or name in only:
            return name
    return "hpwl"
