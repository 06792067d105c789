"""The environment ids. Registering them loads neither Numba nor the environments."""

import gymnasium as gym

from floorplan_env.model.tiers import TIERS


def env_id(tier: str | None) -> str:
    return f"Floorplan/{(tier or 'design').capitalize()}-v0"


def register() -> None:
    for tier in (*TIERS, None):
        gym.register(
            env_id(tier),
            entry_point="floorplan_env.envs.single:FloorplanEnv",
            vector_entry_point="floorplan_env.envs.vector:FloorplanVectorEnv",
            kwargs={"tier": tier} if tier else {},
            # The environment checks its own call order and actions, with clearer errors, and
            # without these wrappers `action_masks` and `snapshot` are in direct reach.
            order_enforce=False,
            disable_env_checker=True,
        )
