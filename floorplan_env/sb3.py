"""A Stable-Baselines3 `VecEnv` on the batched engine. It needs the `train` extra."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode

from floorplan_env.envs.exact.base import ExactVectorEnv
from floorplan_env.envs.exact.netlist import SparseNetlist
from floorplan_env.envs.exact.options import ExactOptions
from floorplan_env.envs.exact.problems import DesignSet
from floorplan_env.envs.exact.spaces import UNBOUNDED
from floorplan_env.envs.options import Options
from floorplan_env.envs.vector import Info, PlacementVectorEnv
from floorplan_env.errors import InputError, needs_extra
from floorplan_env.kernels.exact.moves import ROW_LIMIT

with needs_extra("train"):
    from stable_baselines3.common.vec_env import VecEnv
    from stable_baselines3.common.vec_env.base_vec_env import (
        VecEnvIndices,
        VecEnvObs,
        VecEnvStepReturn,
    )

__all__ = ["FloorplanVecEnv"]

# A single environment's attributes, and those of a batch that hold one for each environment.
_PER_ENVIRONMENT = {
    "design": "designs",
    "placement": "placements",
    "netlist": "netlists",
    "best": "bests",
}
_EXACT_BOUNDS = {
    **dict.fromkeys(("hint", "action_reward", "progress"), UNBOUNDED),
    **dict.fromkeys(("macros", "terminal_pull"), ROW_LIMIT),
}


class FloorplanVecEnv(VecEnv):
    """`num_envs` environments of one id, with the options that `gym.make_vec` takes.

    Observations are always fresh arrays: SB3 stores one only after the next step, so a reused
    buffer would silently corrupt training.

    It takes every action mode but `"exact"`, whose actions are dicts. MaskablePPO can mask
    `"discrete"` and `"candidates"`, and `"neighbours"` and `"group"` in `Refine-v0`.
    `set_options({"design": ...})` chooses the designs of the next `reset`, and `get_attr` gives
    each environment's `design`, `placement`, `netlist` or `best`.

    >>> envs = FloorplanVecEnv("Floorplan/Easy-v0", num_envs=8)
    >>> envs.reset()["action_mask"].shape
    (8, 800)
    """

    def __init__(self, env_id: str, num_envs: int = 1, **options: Any) -> None:
        for name in ("copy", "autoreset_mode"):
            if name in options:
                raise InputError(f"SB3 needs fresh arrays and same-step resets; leave out {name}")
        envs = gym.make_vec(env_id, num_envs, autoreset_mode=AutoresetMode.SAME_STEP, **options)
        assert isinstance(envs, PlacementVectorEnv)
        if isinstance(envs.single_action_space, gym.spaces.Dict):
            envs.close()
            raise InputError(
                'SB3 cannot train on the dicts of action_mode="exact"; use "continuous" in '
                'Design-v1, which is the same action as one Box, or "group" in Refine-v0'
            )
        self.vector_env = envs
        self._actions: Any = None
        super().__init__(num_envs, envs.single_observation_space, envs.single_action_space)
        self.metadata = {**envs.metadata}

    def reset(self) -> VecEnvObs:
        observation, info = self.vector_env.reset(seed=self._seeds, options=self._take_options())
        self._reset_seeds()
        self.reset_infos = _rows(info)
        return observation

    def _take_options(self) -> dict[str, list[Any]]:
        """Those of `set_options`, which count once, each as a list over the environments."""
        given = [options or {} for options in self._options]
        self._reset_options()
        names = {name for options in given for name in options}
        if names and not isinstance(self.vector_env, ExactVectorEnv):
            raise InputError("reset takes no options; pass them to FloorplanVecEnv")
        if "reset_mask" in names:
            raise InputError("SB3 resets all environments together; leave out reset_mask")
        return {name: [options.get(name) for options in given] for name in sorted(names)}

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observation, rewards, terminated, truncated, info = self.vector_env.step(self._actions)
        done = terminated | truncated
        finals = _rows(info.pop("final_info", {}))
        final_observations = info.pop("final_obs", ())
        infos = _rows(info)
        for e in np.flatnonzero(done).tolist():
            self.reset_infos[e] = infos[e]
            infos[e] = finals[e] | {"terminal_observation": final_observations[e]}
        for row, is_cut_short in zip(infos, (truncated & ~terminated).tolist(), strict=True):
            row["TimeLimit.truncated"] = is_cut_short
        return observation, rewards.astype(np.float32), done, infos

    def action_masks(self) -> np.ndarray:
        """A row for each environment. The parts of a `MultiDiscrete` action follow each other."""
        mode = self.get_attr("options", 0)[0].action_mode
        if mode in ("coordinates", "continuous"):
            raise InputError(
                f'MaskablePPO cannot mask {mode} actions; use action_mode="discrete", or plain PPO'
            )
        return self.vector_env.action_masks()

    @property
    def netlist(self) -> SparseNetlist:
        """Those of all current episodes as one graph, in `Design-v1` and `Refine-v0`."""
        netlist: SparseNetlist = self.vector_env.netlist  # type: ignore[attr-defined]
        return netlist

    def draw_from(self, designs: DesignSet) -> None:
        """Episodes that begin from now on play these designs: for a curriculum.

        `env_method("draw_from", designs)` does the same, and also works on SB3's own `VecEnv`s.
        """
        if not isinstance(self.vector_env, ExactVectorEnv):
            raise InputError("this environment has no set of designs; use Floorplan/Design-v1")
        self.vector_env.draw_from(designs)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        """Call `action_masks`, `snapshot` or `render` for some environments, or `draw_from`."""
        if method_name == "draw_from":
            if set(self._get_indices(indices)) != set(range(self.num_envs)):
                raise InputError("a batch draws from one set of designs; leave out indices")
            self.draw_from(*args, **kwargs)
            return [None] * self.num_envs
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


def options_of(envs: VecEnv) -> Options | ExactOptions | None:
    """The options of the floorplan environments in any `VecEnv`, or None if it cannot tell."""
    if getattr(envs.unwrapped, "closed", False) or not envs.unwrapped.has_attr("options"):
        return None
    options = envs.unwrapped.get_attr("options", 0)[0]
    return options if isinstance(options, Options | ExactOptions) else None


def has_exact_bounds(observations: gym.spaces.Dict) -> bool:
    """Whether these are bounded for any design, as in `Design-v1`. The grid's fit one design."""
    return any(
        key in _EXACT_BOUNDS and np.maximum(-box.low, box.high).max() == _EXACT_BOUNDS[key]
        for key, box in observations.items()
        if isinstance(box, gym.spaces.Box)
    )


def _rows(info: Info) -> list[Info]:
    """Each environment's own `info`, without the keys that Gymnasium's masks say it lacks."""
    keys = [key for key in info if not key.startswith("_")]
    columns = (info[key].tolist() for key in keys)
    rows = [dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)]
    for key in keys:
        for e in np.flatnonzero(~info[f"_{key}"]).tolist():
            del rows[e][key]
    return rows
