"""A Stable-Baselines3 model as a policy. SB3 and torch are imported only once one is made."""

import inspect
from collections.abc import Iterable
from typing import Any

import numpy as np
from gymnasium import spaces

from floorplan_agents.protocols import Observation, require_keys
from floorplan_env.envs.grid import default_cells
from floorplan_env.envs.options import ORIENTATION_SETS, Options, without_none
from floorplan_env.errors import InputError, needs_extra
from floorplan_env.kernels.candidates.columns import LENGTH
from floorplan_env.kernels.records import Output
from floorplan_env.loading import is_of_a_tier

Shape = tuple[int, ...]

_ORIENTATIONS_BY_COUNT = {len(members): name for name, members in ORIENTATION_SETS.items()}
_TIER_DEFAULTS = {"order": "given", "objective": "score"}


class SB3Policy:
    """Plays a trained Stable-Baselines3 model, such as MaskablePPO, PPO, A2C or DQN.

    It needs a `MultiInputPolicy`, in any action mode. `env_options` holds the options of the
    environment that the model was trained in. They are read from the model's environment if it has
    one, but for a tier's default order and objective, and are otherwise inferred from its spaces.
    `Discrete(32)` is taken for the short list. The spaces never show `order` or `objective`, and
    show `orientations` and `grid` only through coordinates, the `hint` or the `occupancy`. So give
    those as keywords if they were not the defaults. A keyword always wins.

    A model of the short list's default observations plays any design. One that sees the grid needs
    a die of the same proportions, and one that sees `macros` or `netlist` needs as many macros.
    Other designs are refused, and lost in a benchmark.

    The model takes its likeliest action, or with `deterministic=False` draws one. Only a maskable
    model is held to the action mask. A `VecNormalize` around its environment is applied, and not
    updated. Load such a model with `env=VecNormalize.load("statistics.pkl", envs)`.
    """

    def __init__(
        self,
        model: Any,
        *,
        deterministic: bool = True,
        action_mode: str | None = None,
        order: str | None = None,
        orientations: str | None = None,
        grid: int | None = None,
        objective: str | None = None,
    ) -> None:
        _check_model(model)
        self.model = model
        self._deterministic = deterministic
        self._maskable = "action_masks" in inspect.signature(model.policy.predict).parameters
        self._shapes = {key: space.shape for key, space in model.observation_space.items()}
        self._expected = _shapes_of_actions(model.action_space) | self._shapes
        self.obs_keys = tuple(key for key in Output._fields if key in self._expected)
        keywords = {
            "action_mode": action_mode,
            "order": order,
            "orientations": orientations,
            "grid": grid,
            "objective": objective,
        }
        self.env_options: dict[str, Any] = {
            **_options_of_spaces(model.action_space, self._expected),
            **_options_of_env(model, self._expected),
            **without_none(keywords),
            "obs_keys": self.obs_keys,
        }
        self.reset(0)

    def reset(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)
        self._state = None  # of a recurrent model

    def act(self, observation: Observation) -> Any:
        import torch

        self._check_fit(observation)
        seen = {key: observation[key] for key in self._shapes}
        if (normaliser := self.model.get_vec_normalize_env()) is not None:
            seen = normaliser.normalize_obs(seen)
        masks = {"action_masks": observation["action_mask"]} if self._maskable else {}
        # SB3 draws from torch's global generator, which the caller may be training with.
        with torch.random.fork_rng(enabled=not self._deterministic):
            if not self._deterministic:
                torch.manual_seed(int(self._random.integers(2**63)))
            action, self._state = self.model.policy.predict(
                seen, self._state, deterministic=self._deterministic, **masks
            )
        return action if action.ndim else int(action)

    def _check_fit(self, observation: Observation) -> None:
        require_keys(observation, self.obs_keys)
        for key, shape in self._expected.items():
            if observation[key].shape != shape:
                raise InputError(
                    f"the model needs {key!r} of shape {shape}, and here it has shape "
                    f"{observation[key].shape}; give SB3Policy the grid and orientations that it "
                    "was trained with and play a design of the same size, or train with "
                    'action_mode="candidates", whose default observations fit every design'
                )


def _check_model(model: Any) -> None:
    with needs_extra("train"):
        from stable_baselines3.common.base_class import BaseAlgorithm

    if not isinstance(model, BaseAlgorithm):
        raise InputError(
            f"{model!r:.60} is not a Stable-Baselines3 model; load one with its own class, as in "
            'SB3Policy(MaskablePPO.load("model.zip"))'
        )
    seen = model.observation_space
    actions = model.action_space
    if not (isinstance(seen, spaces.Dict) and set(seen) <= set(Output._fields)):
        raise InputError(
            f"the model observes {seen!s:.80}, which no floorplan environment gives; train a "
            "MultiInputPolicy on the environment's own keys, or write a policy whose act() does "
            "what your wrapper did"
        )
    coordinates = isinstance(actions, spaces.MultiDiscrete) and actions.shape == (3,)
    if not (coordinates or isinstance(actions, spaces.Discrete)):
        raise InputError(
            f"the model's actions are {actions!s:.80}, which no floorplan environment takes; "
            "write a policy whose act() does what your wrapper did"
        )
    if model.get_env() is None and _was_normalised(model):
        raise InputError(
            "the model was trained under VecNormalize, whose statistics its file does not hold; "
            'load it with env=VecNormalize.load("statistics.pkl", envs)'
        )


def _was_normalised(model: Any) -> bool:
    """Whether a saved model shows signs of `VecNormalize`, in its last observations."""
    from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm

    if isinstance(model, OnPolicyAlgorithm):
        return model._last_original_obs is not None  # the others keep this in any case
    last = model._last_obs or {}
    return not all(model.observation_space[key].contains(last[key][0]) for key in last)


def _shapes_of_actions(actions: Any) -> dict[str, Shape]:
    """Observations whose shapes show that an environment has this action space."""
    if isinstance(actions, spaces.Discrete):
        return {"action_mask": (int(actions.n),)}
    columns, rows, orientations = actions.nvec.tolist()
    return {"action_mask": (orientations * rows * columns,), "occupancy": (rows, columns)}


def _options_of_spaces(actions: Any, shapes: dict[str, Shape]) -> dict[str, Any]:
    if isinstance(actions, spaces.MultiDiscrete):
        mode = "coordinates"
    else:
        mode = "candidates" if actions.n == LENGTH else "discrete"
    options: dict[str, Any] = {"action_mode": mode}
    if plane := shapes.get("hint") or shapes.get("occupancy"):
        rows, columns = plane[-2:]
        options["grid"] = max(rows, columns)
        for key in _keys_of_every_action(shapes, mode):
            count = int(np.prod(shapes[key])) // (rows * columns)
            options["orientations"] = _ORIENTATIONS_BY_COUNT.get(count)
    return without_none(options)


def _keys_of_every_action(keys: Iterable[str], mode: str) -> set[str]:
    """Those of these observations that have an entry for each cell in each orientation."""
    masks = () if mode == "candidates" else ("action_mask",)
    return {"hint", "action_reward", *masks}.intersection(keys)


def _options_of_env(model: Any, shapes: dict[str, Shape]) -> dict[str, Any]:
    from floorplan_env.sb3 import options_of

    envs = model.get_env()
    if envs is None or (options := options_of(envs)) is None:
        return {}
    names = ["action_mode", "order", "orientations", "objective"]
    if _needs_its_grid(options, shapes):
        names.append("grid")
    read = {name: getattr(options, name) for name in names}
    if is_of_a_tier(options.design):  # its own order and measure are poor ones for a real design
        return {name: value for name, value in read.items() if _TIER_DEFAULTS.get(name) != value}
    return read


def _needs_its_grid(options: Options, shapes: dict[str, Shape]) -> bool:
    """A model that sees only the short list plays each design on that design's usual grid."""
    sees_cells = "occupancy" in shapes or _keys_of_every_action(shapes, options.action_mode)
    return bool(sees_cells) or options.grid != default_cells(options.design)
