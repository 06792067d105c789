"""A Stable-Baselines3 model as a policy. SB3 and torch are imported only once one is made."""

import inspect
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from floorplan_agents.env_options import EXACT_ENV, EXACT_KEYS, GRID_ENV
from floorplan_agents.protocols import Observation, require_keys
from floorplan_env.envs.grid import default_cells
from floorplan_env.envs.options import ORIENTATION_SETS, Options, without_none
from floorplan_env.errors import InputError, check_choice, needs_extra
from floorplan_env.kernels.candidates.columns import LENGTH
from floorplan_env.kernels.records import Output
from floorplan_env.loading import is_of_a_tier

Shape = tuple[int, ...]

_ORIENTATIONS_BY_COUNT = {len(members): name for name, members in ORIENTATION_SETS.items()}
_TIER_DEFAULTS = {"order": "given", "objective": "score"}
_KEYS = (*Output._fields, *EXACT_KEYS)
_KEYS_OF_MACROS = ("macros", "netlist", "terminal_pull", *EXACT_KEYS)  # with a row for each
_POSITION = (4,)  # the shape of a continuous action
_POSITION_AND_MACRO = (5,)


class SB3Policy:
    """Plays a trained Stable-Baselines3 model, such as MaskablePPO, PPO, A2C or DQN.

    It needs a `MultiInputPolicy`, in any action mode. `env_options` holds the options of the
    environment that the model was trained in. They are read from the model's environment if it has
    one, but for a tier's default order and objective, and are otherwise inferred from its spaces.
    `Discrete(32)` is taken for the short list. The spaces never show `objective`, `keep_room` or an
    `order` other than `"agent"`, and show `orientations` and `grid` only through coordinates, the
    `hint` or the `occupancy`. So give those as keywords if they were not the defaults. A keyword
    always wins. The bounds of the default observations tell `Design-v1` from the grid. If yours do
    not, give `env="Design-v1"`.

    A model of the short list's default observations plays any design. One that sees the grid needs
    a die of the same proportions, unless it learnt on the square grid of `Design-v1`. One that sees
    `macros` or `netlist` needs as many macros, or in `Design-v1` at most its `max_macros`. Other
    designs are refused, and lost in a benchmark. A model of `Refine-v0` is no agent.

    The model takes its likeliest action, or with `deterministic=False` draws one. Only a maskable
    model is held to the action mask. A `VecNormalize` around its environment is applied, and not
    updated. Load such a model with `env=VecNormalize.load("statistics.pkl", envs)`.
    """

    def __init__(
        self,
        model: Any,
        *,
        deterministic: bool = True,
        env: str | None = None,
        action_mode: str | None = None,
        order: str | Sequence[str] | None = None,
        orientations: str | None = None,
        grid: int | tuple[int, int] | None = None,
        objective: str | None = None,
        keep_room: str | None = None,
    ) -> None:
        _check_model(model)
        self.model = model
        self._deterministic = deterministic
        self._maskable = "action_masks" in inspect.signature(model.policy.predict).parameters
        self._shapes = {key: space.shape for key, space in model.observation_space.items()}
        self._expected = _shapes_of_actions(model.action_space) | self._shapes
        self.obs_keys = tuple(key for key in _KEYS if key in self._expected)
        keywords = {
            "env": env,
            "action_mode": action_mode,
            "order": order,
            "orientations": orientations,
            "grid": grid,
            "objective": objective,
            "keep_room": keep_room,
        }
        env = env or _env_of(model)
        check_choice("env", env, (GRID_ENV, EXACT_ENV))
        infer = _exact_options if env == EXACT_ENV else _grid_options
        self.env_options: dict[str, Any] = {
            **infer(model, self._expected),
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
    if not (isinstance(seen, spaces.Dict) and set(seen) <= set(_KEYS)):
        raise InputError(
            f"the model observes {seen!s:.80}, which no floorplan environment gives; train a "
            "MultiInputPolicy on the environment's own keys, or write a policy whose act() does "
            "what your wrapper did"
        )
    if _refines(model):
        raise InputError(
            "the model learnt on Refine-v0, and cannot place a design from nothing; step it in "
            "that environment with model.predict, and take env.unwrapped.best"
        )
    coordinates = isinstance(actions, spaces.MultiDiscrete) and actions.shape == (3,)
    position = isinstance(actions, spaces.Box) and actions.shape in (_POSITION, _POSITION_AND_MACRO)
    if not (coordinates or position or isinstance(actions, spaces.Discrete)):
        raise InputError(
            f"the model's actions are {actions!s:.80}, which no floorplan environment takes; "
            "write a policy whose act() does what your wrapper did"
        )
    if model.get_env() is None and _was_normalised(model):
        raise InputError(
            "the model was trained under VecNormalize, whose statistics its file does not hold; "
            'load it with env=VecNormalize.load("statistics.pkl", envs)'
        )


def _macro_rows(shapes: dict[str, Shape]) -> int | None:
    return next((shapes[key][0] for key in _KEYS_OF_MACROS if key in shapes), None)


def _refines(model: Any) -> bool:
    """Whether its actions name a macro and its neighbours, or a group of macros."""
    actions = model.action_space
    rows = _macro_rows({key: space.shape for key, space in model.observation_space.items()})
    if rows is None or not isinstance(actions, spaces.MultiDiscrete):
        return False
    sizes = actions.nvec.tolist()
    return (len(sizes) == 2 and sizes[0] == rows) or set(sizes) == {rows + 1}


def _was_normalised(model: Any) -> bool:
    """Whether a saved model shows signs of `VecNormalize`, in its last observations."""
    from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm

    if isinstance(model, OnPolicyAlgorithm):
        return model._last_original_obs is not None  # the others keep this in any case
    last = model._last_obs or {}
    return not all(model.observation_space[key].contains(last[key][0]) for key in last)


def _shapes_of_actions(actions: Any) -> dict[str, Shape]:
    """Observations whose shapes show that an environment has this action space."""
    if isinstance(actions, spaces.Box):
        return {}
    if isinstance(actions, spaces.Discrete):
        return {"action_mask": (int(actions.n),)}
    columns, rows, orientations = actions.nvec.tolist()
    return {"action_mask": (orientations * rows * columns,), "occupancy": (rows, columns)}


def _training_options(model: Any) -> Any:
    """Those of its environment, or None."""
    from floorplan_env.sb3 import options_of

    envs = model.get_env()
    return None if envs is None else options_of(envs)


def _env_of(model: Any) -> str:
    from floorplan_env.sb3 import has_exact_bounds

    if (options := _training_options(model)) is not None:
        return GRID_ENV if isinstance(options, Options) else EXACT_ENV
    seen = model.observation_space
    is_exact = isinstance(model.action_space, spaces.Box) or has_exact_bounds(seen)
    return EXACT_ENV if is_exact or set(seen).intersection(EXACT_KEYS) else GRID_ENV


def _grid_options(model: Any, shapes: dict[str, Shape]) -> dict[str, Any]:
    """Those of `Design-v0`."""
    return _options_of_spaces(model.action_space, shapes) | _options_of_grid_env(model, shapes)


def _exact_options(model: Any, shapes: dict[str, Shape]) -> dict[str, Any]:
    """Those of `Design-v1`. They limit the macros and fix the grid only where the spaces do."""
    actions = model.action_space
    rows = _macro_rows(shapes)
    picks = _picks_macros(actions, shapes)
    options = _options_of_spaces(actions, shapes, (rows or 0) if picks else 0)
    options |= {"env": EXACT_ENV, "max_macros": rows, "order": "agent" if picks else None}
    plane = _plane(shapes)
    if (trained := _training_options(model)) is not None:
        for name in ("action_mode", "order", "orientations", "objective"):
            options[name] = getattr(trained, name)
        if trained.keep_room != "none":
            options["keep_room"] = trained.keep_room
        if trained.order == "agent" and isinstance(actions, spaces.Discrete):
            options["max_macros"] = trained.max_macros
        if trained.action_mode == "discrete":
            plane = trained.rows, trained.columns
    if plane:
        options["grid"] = plane if plane[0] == plane[1] else max(plane)  # a pair is padded
    return without_none(options)


def _picks_macros(actions: Any, shapes: dict[str, Shape]) -> bool:
    """Whether the spaces are those of `order="agent"`."""
    if not isinstance(actions, spaces.Discrete):
        return bool(actions.shape == _POSITION_AND_MACRO)
    rows = _macro_rows(shapes)
    if rows is None or actions.n == LENGTH:
        return False
    places = {LENGTH}
    if "hint" in shapes:
        places.add(math.prod(shapes["hint"]))
    elif "occupancy" in shapes:
        places |= {count * math.prod(shapes["occupancy"]) for count in _ORIENTATIONS_BY_COUNT}
    return int(actions.n) - rows in places and int(actions.n) not in places


def _plane(shapes: dict[str, Shape]) -> Shape:
    """The grid's rows and columns, if an observation shows them."""
    return (shapes.get("hint") or shapes.get("occupancy", ()))[-2:]


def _options_of_spaces(actions: Any, shapes: dict[str, Shape], picks: int = 0) -> dict[str, Any]:
    """`picks` is the number of whole-number actions that pick a macro, and not a place."""
    if isinstance(actions, spaces.Box):
        mode = "continuous"
    elif isinstance(actions, spaces.MultiDiscrete):
        mode = "coordinates"
    else:
        mode = "candidates" if actions.n - picks == LENGTH else "discrete"
    options: dict[str, Any] = {"action_mode": mode}
    if plane := _plane(shapes):
        options["grid"] = max(plane)
        for key in _keys_of_every_action(shapes, mode):
            count = math.prod(shapes[key]) - (0 if key == "hint" else picks)
            if key == "action_reward" and count == LENGTH and mode != "discrete":
                continue  # in `Design-v1` it may be of the short list
            if name := _ORIENTATIONS_BY_COUNT.get(count // math.prod(plane)):
                options["orientations"] = name
    return options


def _keys_of_every_action(keys: Iterable[str], mode: str) -> set[str]:
    """Those of these observations that have an entry for each cell in each orientation."""
    masks = () if mode in ("candidates", "continuous") else ("action_mask",)
    return {"hint", "action_reward", *masks}.intersection(keys)


def _options_of_grid_env(model: Any, shapes: dict[str, Shape]) -> dict[str, Any]:
    options = _training_options(model)
    if not isinstance(options, Options):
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
