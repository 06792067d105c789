"""Finds the policy over options that a name or a file stands for."""

import os
from typing import TYPE_CHECKING, Any, cast

from floorplan_env.errors import check_choice

if TYPE_CHECKING:
    from floorplan_agents import Policy

NAMES = ("plan", "learned", "random")


def checked_policy(policy: Any) -> "str | Policy":
    """Check that it is a `Policy`, one of `NAMES` or a file's name, without reading the file."""
    if callable(getattr(policy, "act", None)):
        return cast("Policy", policy)
    if not (isinstance(policy, os.PathLike) or str(policy).endswith(".safetensors")):
        check_choice("policy", policy, NAMES)
    return str(policy)


def policy_for(given: Any, seed: int) -> "Policy | None":
    """Load the policy. It is None for `plan`, which takes the plan's steps as written."""
    if not isinstance(policy := checked_policy(given), str):
        return policy
    if policy == "plan":
        return None
    if policy == "random":
        from floorplan_agents.baselines import RandomPolicy  # Numba is slow to load

        (chooser := RandomPolicy()).reset(seed)
        return chooser
    from planner_wrapper.learned.policy import OptionsPolicy, shipped

    return shipped() if policy == "learned" else OptionsPolicy.load(policy)


def is_built_in_policy(policy: "Policy") -> bool:
    """Whether the policy runs only this package's code. A subclass may not."""
    from floorplan_agents.baselines import RandomPolicy  # Numba is slow to load
    from planner_wrapper.learned.policy import OptionsPolicy

    return type(policy) in (RandomPolicy, OptionsPolicy)
