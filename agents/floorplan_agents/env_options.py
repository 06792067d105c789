"""The environment that a policy states for itself, in `env_options` and `obs_keys`."""

from collections.abc import Mapping
from typing import Any

from floorplan_agents.protocols import EnvOptions, Policy, Trained
from floorplan_env import Design
from floorplan_env.envs.options import CHOICES, ORDERS, without_none
from floorplan_env.errors import InputError, suggestion, warn
from floorplan_env.measures import OBJECTIVES

# The other options of Design-v0 change the problem, which is not the policy's to choose.
ALLOWED = ("action_mode", "obs_keys", "order", "grid", "orientations", "objective", "reward_mode")


def env_options_of(policy: Policy, design: Design) -> EnvOptions:
    """The options of `Design-v0` that the policy asks for on this design."""
    if isinstance(policy, Trained):
        return policy.env_options_for(design)
    return declared_options(policy)


def declared_options(policy: Policy) -> EnvOptions:
    """Its `env_options`, checked, with its `obs_keys` among them."""
    declared: Any = getattr(policy, "env_options", None)
    if declared is None:
        declared = {}
    if not isinstance(declared, Mapping):
        raise InputError(
            f"the policy's env_options is {declared!r:.60}; "
            'give a dict such as {"action_mode": "candidates"}'
        )
    for name in declared:
        if name not in ALLOWED:
            raise InputError(
                f"the policy's env_options has {name!r}{suggestion(str(name), list(ALLOWED))}; "
                f"it takes {', '.join(ALLOWED)}"
            )
    attributes = without_none({"obs_keys": getattr(policy, "obs_keys", None)})
    return attributes | without_none(dict(declared))


def check_attributes(policy: Policy) -> None:
    """Point out an option that is set as an attribute of the policy, where it has no effect."""
    declared = declared_options(policy)
    for name, values in {**CHOICES, "order": tuple(ORDERS), "objective": tuple(OBJECTIVES)}.items():
        value = getattr(policy, name, None)
        if name in declared or not isinstance(value, str) or value not in values:
            continue
        message = (
            f"the policy's attribute {name} does not set its environment; "
            f'state it as env_options = {{"{name}": "{value}"}}'
        )
        if name == "action_mode" and value != "discrete":  # its actions would be misread
            raise InputError(message)
        warn(message)
