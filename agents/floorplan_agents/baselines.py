"""The policies that any other should beat."""

import numpy as np

from floorplan_agents.protocols import Observation, require_keys


class RandomPolicy:
    """Any action that the mask allows, each as likely as the next."""

    obs_keys = ("action_mask",)

    def __init__(self) -> None:
        self.reset(0)

    def reset(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)

    def act(self, observation: Observation) -> int:
        require_keys(observation, self.obs_keys)
        return int(self._random.choice(np.flatnonzero(observation["action_mask"])))


class GreedyPolicy:
    """The allowed action of best immediate reward; of several, the one of lowest index."""

    obs_keys = ("action_mask", "action_reward")
    plays_any_grid = True

    def __init__(self, is_tuned: bool = False) -> None:
        """If `is_tuned`, its order and orientations are searched on generated designs too."""
        self.is_tuned = is_tuned

    def act(self, observation: Observation) -> int:
        require_keys(observation, self.obs_keys)
        rewards = observation["action_reward"]
        return int(np.where(observation["action_mask"], rewards, -np.inf).argmax())
