"""The batch as the learner sees it: groups of episodes that share a design.

Designs differ in their scores far more than good and bad moves do. So rewards and values are both
measured from their group's mean, and a minibatch holds whole groups.
"""

from collections.abc import Generator
from typing import Any

import numpy as np
from gymnasium import spaces
from sb3_contrib.common.maskable.buffers import (
    MaskableDictRolloutBuffer,
    MaskableDictRolloutBufferSamples,
)
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from floorplan_agents.learned.episodes import Episodes
from floorplan_agents.learned.settings import GROUP
from floorplan_agents.protocols import Observation
from floorplan_agents.task import DRAWN_SEEDS
from floorplan_env.kernels.layout import Array

# A hundredth of a point is a reward of 1. A first violation costs a tenth: the score's own 0.6
# would drown all else.
REWARD_SCALE, VIOLATION = 100.0, 0.1
PROXY_WIRES = 0.4  # the proxy cost's wirelength over hpwl / scale


class Groups(VecEnv):
    def __init__(self, episodes: Episodes, objective: str) -> None:
        self._episodes, self._objective = episodes, objective
        self._random = np.random.default_rng(0)
        example = self.reset()
        boxes: dict[str, spaces.Space[Any]] = {
            key: spaces.Box(-np.inf, np.inf, array.shape[1:], array.dtype.type)
            for key, array in example.items()
        }
        choices = spaces.Discrete(example["allowed"].shape[1])
        super().__init__(episodes.count, spaces.Dict(boxes), choices)

    def seed(self, seed: int | None = None) -> list[int | None]:
        self._random = np.random.default_rng(seed)
        return [seed] * self.num_envs

    def reset(self) -> Observation:
        """Draw a design for each group, from seeds that no evaluation uses."""
        seeds = self._random.integers(*DRAWN_SEEDS, self._episodes.designs).tolist()
        inputs = self._episodes.reset(seeds)
        self._worth = self._measure()
        return self._observe(inputs)

    def step_async(self, actions: Array) -> None:
        self._choices = actions

    def step_wait(self) -> VecEnvStepReturn:
        inputs, before = self._episodes.step(self._choices), self._worth
        self._worth = self._measure()
        rewards = REWARD_SCALE * _centred(self._worth - before)
        ended = np.full(self.num_envs, bool(self._episodes.results))
        return self._observe(inputs), rewards, ended, [{}] * self.num_envs

    def _measure(self) -> Array:
        """The objective so far. Area counts only at the end: on the way it swings to no purpose."""
        _, right, top, placed, wires, violations, gain = self._episodes.observation["progress"].T
        worth: Array = -VIOLATION * np.sqrt(violations)
        if self._objective == "timing":
            worth += gain + violations
            return worth
        worth -= self._episodes.results.get("penalty", 0.0)
        if self._objective == "proxy":  # of which only the wirelength is known on the way
            worth -= self._episodes.results.get("proxy", PROXY_WIRES * wires)
            return worth
        if self._objective == "hpwl":
            worth -= wires
            return worth
        if self._episodes.results:
            area = right * top
            worth += 0.12 * np.minimum(1, placed / area) + 0.08 * np.maximum(0, 1 - area)
        worth -= 0.25 * np.minimum(1, wires)
        return worth

    def _observe(self, inputs: Observation) -> Observation:
        progress = self._episodes.observation["progress"]
        standing = (10 * _centred(progress)).clip(-4, 4)
        standing[:, 0], self._allowed = progress[:, 0], inputs["allowed"]
        return inputs | {"standing": standing}

    def env_method(self, method_name: str, *args: Any, **kwargs: Any) -> Any:
        assert method_name == "action_masks"
        return self._allowed

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [None] * self.num_envs

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        raise AttributeError(attr_name)

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs

    def close(self) -> None:
        self._episodes.close()


def _centred(rows: Array) -> Array:
    groups = rows.reshape(-1, GROUP, *rows.shape[1:])
    centred: Array = (groups - groups.mean(axis=1, keepdims=True)).reshape(rows.shape)
    return centred


class GroupBuffer(MaskableDictRolloutBuffer):
    """Shuffles whole groups at one step, where its parent shuffles single episodes."""

    def get(  # type: ignore[override]
        self, batch_size: int | None = None
    ) -> Generator[MaskableDictRolloutBufferSamples, None, None]:
        groups = self.buffer_size * self.n_envs // GROUP
        order = np.random.permutation(groups)  # noqa: NPY002 (the one that SB3 seeds)
        for chosen in np.array_split(order, -(-groups * GROUP // (batch_size or groups * GROUP))):
            yield self._samples(chosen)

    def _samples(self, chosen: Array) -> MaskableDictRolloutBufferSamples:
        def pick(array: Array) -> Any:
            rows = array.reshape(-1, GROUP, *array.shape[2:])[chosen]
            return self.to_torch(rows.reshape(-1, *array.shape[2:]), copy=False)

        return MaskableDictRolloutBufferSamples(
            observations={key: pick(array) for key, array in self.observations.items()},
            actions=pick(self.actions),
            old_values=pick(self.values),
            old_log_prob=pick(self.log_probs),
            advantages=pick(self.advantages),
            returns=pick(self.returns),
            action_masks=pick(self.action_masks),
        )
