"""A Stable-Baselines3 `VecEnv` on the batched engine. It needs the `train` extra."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode

from floorplan_env.envs.options import Options
from floorplan_env.envs.vector import FloorplanVectorEnv
from floorplan_env.errors import InputError, needs_extra

with needs_extra("train"):
    from stable_baselines3.common.vec_env import VecEnv
    from stable_baselines3.common.vec_env.base_vec_env import (
        VecEnvIndices,
        VecEnvObs,
        VecEnvStepReturn,
    )

__all__ = ["FloorplanVecEnv"]

_PER_ENVIRONMENT = {"design": "designs", "placement": "placements"}


class FloorplanVecEnv(VecEnv):
    """`num_envs` environments of one id, with the options that `gym.make_vec` takes.

    Observations are always fresh arrays: SB3 stores one only after the next step, so a reused
    buffer would silently corrupt training.

    >>> envs = FloorplanVecEnv("Floorplan/Easy-v0", num_envs=8)
    >>> envs.reset()["action_mask"].shape
    (8, 800)
    """

    def __init__(self, env_id: str, num_envs: int = 1, **options: Any) -> None:
        for name in ("copy", "autoreset_mode"):
            if name in options:
                raise InputError(f"SB3 needs fresh arrays and same-step resets; leave out {name}")
        envs = gym.make_vec(env_id, num_envs, autoreset_mode=AutoresetMode.SAME_STEP, **options)
        assert isinstance(envs, FloorplanVectorEnv)
        self.vector_env = envs
        self._actions: Any = None
        super().__init__(num_envs, envs.single_observation_space, envs.single_action_space)
        self.metadata = {**envs.metadata}

    def reset(self) -> VecEnvObs:
        if any(self._options):
            self._reset_options()
            raise InputError("reset takes no options; pass them to FloorplanVecEnv")
        observation, info = self.vector_env.reset(seed=self._seeds)
        self._reset_seeds()
        self.reset_infos = _rows(info)
        return observation

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observation, rewards, done, _, info = self.vector_env.step(self._actions)
        infos = [
            {"clamped": clamped, "dead_end": dead_end, "TimeLimit.truncated": False}
            for clamped, dead_end in zip(
                info["clamped"].tolist(), info["dead_end"].tolist(), strict=True
            )
        ]
        for row, intent in zip(infos, info.get("intent", ()), strict=False):
            row["intent"] = intent
        if done.any():
            finals = _rows(info["final_info"])
            for e in np.flatnonzero(done):
                self.reset_infos[e] = {key: infos[e][key] for key in infos[e] if key in info}
                infos[e] |= finals[e]
                infos[e]["terminal_observation"] = info["final_obs"][e]
        return observation, rewards.astype(np.float32), done, infos

    def action_masks(self) -> np.ndarray:
        if not isinstance(self.action_space, gym.spaces.Discrete):
            raise InputError('MaskablePPO cannot mask coordinates; use action_mode="discrete"')
        return self.vector_env.action_masks()

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        """Call `action_masks`, `snapshot` or `render`, for the chosen environments."""
        if method_name not in ("action_masks", "snapshot", "render"):
            raise InputError(f"{method_name} acts on the whole batch; call it on .vector_env")
        owner = self if method_name == "action_masks" else self.vector_env
        results = getattr(owner, method_name)(*args, **kwargs)
        return [None if results is None else results[e] for e in self._get_indices(indices)]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        if attr_name in _PER_ENVIRONMENT:
            values = getattr(self.vector_env, _PER_ENVIRONMENT[attr_name])
            return [values[e] for e in self._get_indices(indices)]
        name = f"single_{attr_name}" if attr_name.endswith("_space") else attr_name
        return [getattr(self.vector_env, name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise InputError(f"{attr_name} cannot be set on a batch; pass options to FloorplanVecEnv")

    def env_is_wrapped(self, wrapper_class: Any, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def get_images(self) -> Sequence[np.ndarray | None]:
        return (
            self.env_method("render") if self.render_mode == "rgb_array" else [None] * self.num_envs
        )

    def close(self) -> None:
        self.vector_env.close()


def options_of(envs: VecEnv) -> Options | None:
    """The options of the floorplan environments in any `VecEnv`, or None if it cannot tell."""
    if getattr(envs.unwrapped, "closed", False) or not envs.unwrapped.has_attr("options"):
        return None
    options = envs.unwrapped.get_attr("options", 0)[0]
    return options if isinstance(options, Options) else None


def _rows(info: dict[str, Any]) -> list[dict[str, Any]]:
    keys = [key for key in info if not key.startswith("_")]
    columns = (info[key].tolist() for key in keys)
    return [dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)]
