"""Policies over options, by name."""

from floorplan_agents import Policy
from floorplan_agents.baselines import RandomPolicy


def policy_for(policy: str | Policy, seed: int) -> Policy | None:
    """None for the plan's own steps."""
    if policy == "random":
        (chooser := RandomPolicy()).reset(seed)
        return chooser
    if policy == "learned":
        from planner_wrapper.learned.policy import shipped

        return shipped()
    if isinstance(policy, Policy):
        return policy
    if policy == "plan":
        return None
    from planner_wrapper.learned.policy import OptionsPolicy

    return OptionsPolicy.load(policy)
