"""The batch as the learner sees it: short lists to choose from, and groups that share a design.

Designs differ in their scores far more than good and bad moves do. So several episodes play each
design, and both the rewards and the critic's input are measured from their group's mean.
"""

from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from floorplan_agents.learned.shortlist import FEATURES, LENGTH, shortlist
from floorplan_agents.protocols import Observation
from floorplan_env.kernels.layout import PROGRESS, Array
from floorplan_env.sb3 import FloorplanVecEnv

GROUP = 8
CRITIC_INPUTS = 2 * FEATURES + PROGRESS + 1
FIRST_TRAINING_SEED = 2**32

# A hundredth of a point becomes a reward of 1, and a violation no more than 20.
REWARD_SCALE, REWARD_LIMIT = 100.0, 20.0


class Groups(VecEnvWrapper):
    def __init__(self, envs: FloorplanVecEnv, one_design: bool) -> None:
        shapes = {"candidates": (LENGTH, FEATURES), "standing": (CRITIC_INPUTS,)}
        boxes = [(key, spaces.Box(-np.inf, np.inf, shape)) for key, shape in shapes.items()]
        super().__init__(envs, spaces.Dict(boxes), spaces.Discrete(LENGTH))
        self._envs = envs
        groups = 1 if one_design else max(1, self.num_envs // GROUP)
        self._group = np.arange(self.num_envs) * groups // self.num_envs
        self._starts = np.searchsorted(self._group, np.arange(groups))
        self._sizes = np.bincount(self._group).astype(np.float32)
        self._random = np.random.default_rng(0)
        self.results: list[dict[str, Any]] = []

    def seed(self, seed: int | None = None) -> list[int | None]:
        self._random = np.random.default_rng(seed)
        return [seed] * self.num_envs

    def reset(self) -> Observation:
        """Draw a design for each group, from seeds that no evaluation uses."""
        seeds = self._random.integers(FIRST_TRAINING_SEED, 2**62, len(self._starts))
        return self._observe(self._envs.vector_env.reset(seed=seeds[self._group].tolist())[0])

    def step_async(self, actions: Array) -> None:
        self.venv.step_async(self._actions[np.arange(self.num_envs), actions])

    def step_wait(self) -> VecEnvStepReturn:
        observation, rewards, done, infos = self.venv.step_wait()
        assert isinstance(observation, dict)
        if done.all():  # every episode has the same length
            self.results = [{k: v for k, v in info.items() if np.isscalar(v)} for info in infos]
        rewards = (REWARD_SCALE * self._centred(rewards[:, None])[:, 0]).clip(
            -REWARD_LIMIT, REWARD_LIMIT
        )
        return self._observe(observation), rewards, done, [{}] * self.num_envs

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        assert method_name == "action_masks"
        return list(self._actions >= 0)

    def _observe(self, observation: Observation) -> Observation:
        self._actions, features = shortlist(observation)
        mean = np.einsum("ekf->ef", features) / (self._actions >= 0).sum(axis=1, keepdims=True)
        state = self._centred(np.hstack([features[:, 0], mean, observation["progress"]]))
        standing = np.hstack([state / (state.std(axis=0) + 1e-4), observation["progress"][:, :1]])
        return {"candidates": features, "standing": standing.astype(np.float32)}

    def _centred(self, rows: Array) -> Array:
        means = np.add.reduceat(rows, self._starts) / self._sizes[:, None]
        centred: Array = rows - means[self._group]
        return centred
