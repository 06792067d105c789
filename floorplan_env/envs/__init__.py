"""The Gymnasium environments, and the engine that checks their input and drives the kernels."""

from typing import Any

import gymnasium as gym

from floorplan_env.model.placement import Placement


def actions_for(
    env: gym.Env[Any, Any], placement: Placement, *, nearest: bool = False
) -> list[Any]:
    """The actions that play a placement in an environment that has just been reset to its design.

    The environment is left as it was. An orientation that moves no pin may stand in for another.
    With `order="agent"` and the short list, it searches for an order that lists every position.

    If no action gives some macro its position, it raises `FloorplanError`. With `nearest`, it takes
    the nearest allowed one instead, which on a tight die may end illegal. `Design-v1` plays any
    legal placement with `action_mode="exact"` or `"continuous"`.
    """
    from floorplan_env.envs import replay  # Numba is slow to load

    return replay.actions_for(env, placement, nearest)
