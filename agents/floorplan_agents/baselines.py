"""The policies that any other should beat. Both play every action mode."""

from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from floorplan_agents.env_options import EXACT_ENV, POSITION_MODES, env_of
from floorplan_agents.protocols import EnvOptions, Observation, has_draft, require_keys
from floorplan_env.envs.options import ORIENTATION_SETS

FIRST_IN_ORDER = -1.0  # the continuous action's number for the first macro that waits


class BaselinePolicy:
    """Chooses a place in the action mask. Until `attach`, that is taken to be the action."""

    obs_keys: tuple[str, ...]
    _mode = "discrete"

    def attach(self, env: gym.Env[Any, Any]) -> None:
        """Act in this environment's mode from now on."""
        options = env.get_wrapper_attr("options")
        self._mode = options.action_mode
        self._picks_macros = options.order == "agent"
        self._orientations = len(ORIENTATION_SETS[options.orientations])
        self._space: Any = env.action_space

    def _action_of(self, index: int) -> Any:
        if self._mode == "coordinates":
            return np.array(np.unravel_index(index, self._space.nvec[::-1])[::-1])
        return index


class RandomPolicy(BaselinePolicy):
    """Any action that the mask allows, each as likely as the next; or any position on the die."""

    obs_keys = ("action_mask",)

    def __init__(self) -> None:
        self.reset(0)

    def options_under(self, options: EnvOptions) -> EnvOptions:
        if options.get("action_mode") in POSITION_MODES:
            return options | {"obs_keys": ("macro_mask",)}
        return options

    def reset(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)
        if self._mode in POSITION_MODES:
            self._space = deepcopy(self._space)
            self._space.seed(seed)

    def act(self, observation: Observation) -> Any:
        if self._mode not in POSITION_MODES:
            return self._action_of(self._any_of(observation, "action_mask"))
        action = self._space.sample()
        if self._mode == "exact" and self._picks_macros:
            action["macro"] = self._any_of(observation, "macro_mask")
        return action

    def _any_of(self, observation: Observation, mask: str) -> int:
        require_keys(observation, (mask,))
        return int(self._random.choice(np.flatnonzero(observation[mask])))


class GreedyPolicy(BaselinePolicy):
    """The allowed action of best immediate reward; of several, the one of lowest index.

    In `Design-v1` it plays from the short list, unless it is given a grid or its actions. It asks
    for `keep_room="first"`, and so takes the first place after which the other macros still fit.
    Against a draft it takes the list's first place, which is the best that overlaps nothing.
    """

    obs_keys = ("action_mask", "action_reward")
    plays_any_grid = True

    def __init__(self, is_tuned: bool = False) -> None:
        """If `is_tuned`, its order and orientations are searched on generated designs too."""
        self.is_tuned = is_tuned

    def options_under(self, options: EnvOptions) -> EnvOptions:
        if env_of(options) == EXACT_ENV and "grid" not in options:
            options = {"action_mode": "candidates"} | options
        mode = options.get("action_mode")
        if mode in POSITION_MODES:
            options = options | {"obs_keys": (*self.obs_keys, "candidate_actions")}
        if "draft" in options:
            keys = options.get("obs_keys", self.obs_keys)
            return options | {"obs_keys": (*keys, "draft_features")}
        if mode in ("candidates", *POSITION_MODES) and env_of(options) == EXACT_ENV:
            options = {"keep_room": "first"} | options
        return options

    def act(self, observation: Observation) -> Any:
        require_keys(observation, self.obs_keys)
        rewards = observation["action_reward"]
        best = int(np.where(observation["action_mask"], rewards, -np.inf).argmax())
        if has_draft(observation):
            best = 0
        if self._mode not in POSITION_MODES:
            return self._action_of(best)
        require_keys(observation, ("candidate_actions",))
        row = observation["candidate_actions"][best]
        return row if self._mode == "exact" else self._continuous(row)

    def _continuous(self, row: NDArray[Any]) -> NDArray[Any]:
        """In double precision, as a rounded position would no longer abut."""
        x, y, orientation, aspect = row
        shares = np.array([x, y, (orientation + 0.5) / self._orientations, aspect])
        return np.append(2 * shares - 1, [FIRST_IN_ORDER] * self._picks_macros)
