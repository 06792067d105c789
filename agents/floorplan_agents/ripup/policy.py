"""The rip-up policy as an agent of `Refine-v0`, a step at a time."""

from collections.abc import Collection
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from floorplan_agents.protocols import EnvOptions, Observation
from floorplan_agents.ripup.kernels.records import MOST_MEMBERS, Weights
from floorplan_agents.ripup.search import RandomGroups, RipUpChain
from floorplan_agents.ripup.weights import load_weights, shipped_weights
from floorplan_env.envs.exact.refine_env import EpisodeArrays, RefineEnv, arrays_in
from floorplan_env.envs.options import ORIENTATION_SETS
from floorplan_env.errors import InputError
from floorplan_env.files import StrPath
from floorplan_env.kernels.exact.moves import share_of_shape
from floorplan_env.kernels.records import Array
from floorplan_env.limits import MAX_SEED, checked_int
from floorplan_env.model.orientation import ORIENTATIONS

TRIES = 16  # groups that are drawn for one action, at most
_REMEDY = 'gym.make("Floorplan/Refine-v0", **policy.env_options)'


class RipUpPolicy:
    """Chooses which macros to rip up in `Floorplan/Refine-v0`, and their order of putting back.

    `source` is `"pretrained"`, `"random"`, or a file of `floorplan train-ripup`. Each macro of the
    group goes to the free place where its wires are shortest, and the action names those places.
    A group that finds no room or would change nothing is drawn again, up to 16 times.

    It reads the netlist and the exact positions from the environment, so `attach` that first.
    Only the macros named in `movable` are ripped up, by default all that are not fixed.

    >>> import gymnasium as gym
    >>> policy = RipUpPolicy()
    >>> env = gym.make("Floorplan/Refine-v0", design="chip:1:50", **policy.env_options)
    >>> policy.attach(env)
    >>> observation, first = env.reset(seed=0)
    >>> for _ in range(1_000):
    ...     observation, reward, terminated, truncated, info = env.step(policy.act(observation))
    >>> info["best_hpwl"] < 0.9 * first["hpwl"]
    True
    """

    env_options: ClassVar[EnvOptions] = {
        "action_mode": "exact",
        "max_group": MOST_MEMBERS,
        "accept": "better",
    }

    def __init__(self, source: StrPath | RandomGroups = "pretrained") -> None:
        self.chooser = _chooser_of(source)
        self._env: RefineEnv | None = None
        self._movable: Collection[str] | None = None
        self._search: RipUpChain | None = None
        self._seed = 0

    def attach(self, env: gym.Env[Any, Any], movable: Collection[str] | None = None) -> None:
        """Play in this environment, in all its episodes from now on."""
        inner = getattr(env, "unwrapped", env)
        if not isinstance(inner, RefineEnv):
            raise InputError(f"the policy plays a single Refine-v0; attach {_REMEDY}")
        if inner.options.action_mode != "exact" or inner.options.max_group < MOST_MEMBERS:
            raise InputError(
                f"the policy needs exact actions for groups of {MOST_MEMBERS}; attach {_REMEDY}"
            )
        self._env = inner
        self._movable = movable
        self._search = None

    def reset(self, seed: int) -> None:
        """Forget what was tried, and draw from this seed."""
        self._seed = checked_int("seed", seed, 0, MAX_SEED)
        self._search = None

    def act(self, observation: Observation) -> dict[str, Array]:
        if self._env is None:
            raise InputError("the policy has no environment; call policy.attach(env) first")
        arrays = arrays_in(self._env)
        if self._search is None or self._search.loaded is not arrays.loaded:
            self._search = RipUpChain(arrays, self.chooser, self._seed, self._movable)
        moves = self._search.propose(arrays.moves, TRIES)
        return _exact_action(moves, arrays, self._env)


def _chooser_of(source: StrPath | RandomGroups) -> Weights | RandomGroups:
    if isinstance(source, RandomGroups):
        return source.checked()
    if source == "random":
        return RandomGroups()
    return shipped_weights() if source == "pretrained" else load_weights(source)


def _exact_action(moves: Array, arrays: EpisodeArrays, env: RefineEnv) -> dict[str, Array]:
    """The member of the action space that makes these moves."""
    options = env.options
    offered = ORIENTATION_SETS[options.orientations]
    die = arrays.header
    macros = np.full(options.max_group, options.max_macros)
    positions = np.zeros((options.max_group, 2))
    orientations = np.zeros(options.max_group, np.int64)
    aspects = np.zeros(options.max_group)
    for k, move in enumerate(moves):
        macros[k] = move.slot
        positions[k, 0] = (move.left + move.right) / 2 / die.width
        positions[k, 1] = (move.bottom + move.top) / 2 / die.height
        orientation = ORIENTATIONS[move.orientation]
        orientations[k] = offered.index(orientation) if orientation in offered else 0
        aspects[k] = share_of_shape(arrays.loaded.slots[move.slot], move.width, move.height)
    return {
        "macro": macros,
        "position": positions.clip(0, 1),
        "orientation": orientations,
        "aspect": aspects,
    }
