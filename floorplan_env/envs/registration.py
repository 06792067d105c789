"""The environment ids. Registering them loads neither Numba nor the environments."""

import warnings

import gymnasium as gym

from floorplan_env.model.tiers import TIERS

DESIGN_V1 = "Floorplan/Design-v1"
REFINE_V0 = "Floorplan/Refine-v0"


def env_id(tier: str | None) -> str:
    return f"Floorplan/{(tier or 'design').capitalize()}-v0"


def register() -> None:
    # Gymnasium takes any lower version for out of date, but ours have other uses, and stay.
    warnings.filterwarnings("ignore", r".*Floorplan/\w+-v0 is out of date", DeprecationWarning)
    grid = "single:FloorplanEnv", "vector:FloorplanVectorEnv"
    rows = [
        *((env_id(tier), *grid, {"tier": tier}) for tier in TIERS),
        (env_id(None), *grid, {}),
        (DESIGN_V1, "exact.design_env:DesignEnv", "exact.design_env:DesignVectorEnv", {}),
        (REFINE_V0, "exact.refine_env:RefineEnv", "exact.refine_env:RefineVectorEnv", {}),
    ]
    for name, single, vector, kwargs in rows:
        gym.register(
            name,
            entry_point=f"floorplan_env.envs.{single}",
            vector_entry_point=f"floorplan_env.envs.{vector}",
            kwargs=kwargs,
            # The environment checks its own call order and actions, with clearer errors, and
            # without these wrappers `action_masks` and `snapshot` are in direct reach.
            order_enforce=False,
            disable_env_checker=True,
        )
