"""The natively batched Gymnasium environments: what all share, and the one on a grid."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import Any, Generic

import numpy as np
from gymnasium import Space
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from floorplan_env.envs import rendering, spaces
from floorplan_env.envs.engine import Observation, Output
from floorplan_env.envs.grid_engine import GridEngine
from floorplan_env.envs.memory import allocate_together
from floorplan_env.envs.options import Options, options_among, resolve
from floorplan_env.envs.single import EngineT
from floorplan_env.errors import EpisodeError, InputError
from floorplan_env.files import StrPath
from floorplan_env.kernels.records import RESET, Array
from floorplan_env.limits import MAX_SEED, checked_int
from floorplan_env.loading import DesignSource
from floorplan_env.model.design import Design
from floorplan_env.model.intent import Intent
from floorplan_env.model.placement import Placement
from floorplan_env.model.terms import Term

Info = dict[str, Any]

MAX_THREADS = 1_024


class PlacementVectorEnv(VectorEnv[Observation, Any, Array], Generic[EngineT]):
    """A batch of episodes on an engine. `FloorplanVectorEnv` explains its arguments."""

    metadata = {**rendering.METADATA, "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        make_engine: Callable[[int, int], EngineT],
        num_envs: int,
        autoreset_mode: AutoresetMode | str,
        copy: bool,
        threads: int,
        render_mode: str | None,
        max_episode_steps: int | None,
    ) -> None:
        try:
            self.autoreset_mode = AutoresetMode(autoreset_mode)
        except ValueError:
            modes = ", ".join(mode.value for mode in AutoresetMode)
            raise InputError(f"autoreset_mode is {autoreset_mode!r}; choose from {modes}") from None
        self.metadata = {**self.metadata, "autoreset_mode": self.autoreset_mode}
        self.num_envs = checked_int("num_envs", num_envs, 1, 2**31)
        self.copy = copy
        self.render_mode = render_mode
        threads = checked_int("threads", threads, 1, MAX_THREADS)
        self._engine = make_engine(self.num_envs, threads)
        self._viewer = rendering.make_viewer(render_mode, self._engine.reset_options)
        self.max_episode_steps = None
        if max_episode_steps not in (None, -1):  # to `gym.make`, -1 is no limit too
            self.max_episode_steps = checked_int("max_episode_steps", max_episode_steps, 1, 2**62)
        self._steps = np.zeros(self.num_envs, np.int64)  # counted only under a limit
        self._everyone = np.ones(self.num_envs, np.bool_)
        self._specs = self._engine.observation_specs((self.num_envs,))
        self.single_observation_space = spaces.observation_space(self._engine.fields)
        self.single_action_space = self._engine.actions.space()
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._intents: Callable[[], Intent] | None = None

    def follow_intent(self, current_intent: Callable[[], Intent]) -> None:
        """Call this function whenever all episodes begin together, and play under its intent.

        A batch has one intent at a time, so from then on its episodes must stay in step.
        """
        self._intents = current_intent

    def _update_intent(self, beginning: Array | None) -> bool:
        """If all episodes are `beginning`, take the followed intent. True if it has changed."""
        engine = self._engine
        if self._intents and (beginning is None or beginning.all()):
            self._engine = engine.with_intent(self._intents())
        return self._engine is not engine

    def _check_in_step(self, together: Any) -> None:
        if self._intents and not together:
            raise InputError(
                "a pinned batch has one intent at a time, so its episodes must stay in step; "
                "reset or restore all alike, or pin each environment of a SyncVectorEnv"
            )

    @cached_property
    def observation_space(self) -> Space[Any]:  # type: ignore[override]
        # Built on demand, as its bounds take several times the memory of a batch.
        return batch_space(self.single_observation_space, self.num_envs)

    @cached_property
    def _buffers(self) -> tuple[Observation, Output]:
        observation = allocate_together(self._specs)
        return observation, self._engine.output_of(observation)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_buffers"}

    def _allocate(self) -> tuple[Observation, Output]:
        if self.copy:
            return self._engine.new_observation(self._specs)
        return dict(self._buffers[0]), self._buffers[1]

    @property
    def designs(self) -> tuple[Design, ...]:
        return tuple(self._engine.design(e) for e in range(self.num_envs))

    @property
    def placements(self) -> tuple[Placement, ...]:
        return tuple(self._engine.placement(e) for e in range(self.num_envs))

    def placement(self, index: int) -> Placement:
        """One of `placements`, without the cost of the others."""
        return self._engine.placement(checked_int("index", index, 0, self.num_envs - 1))

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        """Seed s gives environment i the seed s + i. `options["reset_mask"]` picks some."""
        chosen = self._reset_mask(options or {})
        self._check_in_step(chosen is None or chosen.all() or not chosen.any())
        seeds: list[int | None] | None = None
        if isinstance(seed, list | tuple) or (isinstance(seed, np.ndarray) and seed.ndim):
            if len(seed) != self.num_envs:
                raise InputError(
                    f"{len(seed)} seeds for {self.num_envs} environments; give one each"
                )
            seeds = [None if one is None else checked_int("seed", one, 0, MAX_SEED) for one in seed]
        elif seed is not None:
            first = checked_int("seed", seed, 0, MAX_SEED - self.num_envs + 1)
            super().reset(seed=first)
            seeds = list(range(first, first + self.num_envs))
        observation, output = self._allocate()
        self._update_intent(chosen)
        self._engine.reset(seeds, lambda: self.np_random, output, chosen, options)
        self._steps[self._everyone if chosen is None else chosen] = 0
        self._show()
        return observation, self._info(self._engine.step_keys, chosen)

    def _reset_mask(self, options: Info) -> Array | None:
        self._engine.check_reset_options(options, "reset_mask")
        if "reset_mask" not in options:
            return None
        mask = np.asarray(options["reset_mask"])
        if mask.dtype != np.bool_ or mask.shape != (self.num_envs,):
            raise InputError(f"reset_mask must be a bool array of shape ({self.num_envs},)")
        return mask

    def step(self, actions: Any) -> tuple[Observation, Array, Array, Array, Info]:
        engine = self._engine
        episodes = engine.episodes
        engine.require_started()
        limit = self.max_episode_steps
        over = episodes["done"] | (self._steps >= limit) if limit else episodes["done"]
        if self.autoreset_mode is not AutoresetMode.NEXT_STEP and over.any():
            raise EpisodeError(
                f"the episode of environment {over.argmax()} has ended; "
                'call reset(options={"reset_mask": terminated | truncated}) before the next step'
            )
        engine.commands[:] = engine.actions.indices(actions, (self.num_envs,))
        if limit:
            engine.commands[over] = RESET
        observation, output = self._allocate()
        if self._intents and self._update_intent(over):
            engine = self._engine
            episodes = engine.episodes
            engine.reset(None, lambda: self.np_random, output)
        else:
            engine.run(output)
        if self._viewer:
            self._show()

        rewards = episodes["reward"].copy()
        terminated = episodes["done"].copy()
        ended = terminated
        if limit:
            self._steps = np.where(over, 0, self._steps + 1)
            truncated = self._steps >= limit
            ended = terminated | truncated
        else:
            truncated = np.zeros(self.num_envs, np.bool_)
        if not np.count_nonzero(ended):
            info = self._info(engine.step_keys)
        elif self.autoreset_mode is AutoresetMode.SAME_STEP:
            info = self._restart(ended, terminated, observation, output)
        else:
            info = self._info(engine.step_keys) | self._final_info(terminated)
        return observation, rewards, terminated, truncated, info

    def _final_info(self, terminated: Array) -> Info:
        """An episode that is only truncated has no grade."""
        engine = self._engine
        if not terminated.any():
            return {}
        info = self._info(engine.final_keys, terminated)
        for key, chosen in engine.has_key.items():
            info |= self._info((key,), chosen)
        return info

    def _restart(
        self, ended: Array, terminated: Array, observation: Observation, output: Output
    ) -> Info:
        """Set aside how some episodes ended, and begin their next ones."""
        final_info = self._info(self._engine.step_keys, ended) | self._final_info(terminated)
        final = np.full(self.num_envs, None, object)
        rows = zip(*(array[ended] for array in observation.values()), strict=True)
        final[ended] = [dict(zip(observation, row, strict=True)) for row in rows]
        self._update_intent(ended)
        self._engine.reset(None, lambda: self.np_random, output, ended)
        self._steps[ended] = 0
        return self._info(self._engine.step_keys) | {
            "final_obs": final,
            "_final_obs": ended.copy(),
            "final_info": final_info,
            "_final_info": ended.copy(),
        }

    def _info(self, keys: tuple[str, ...], chosen: Array | None = None) -> Info:
        info = {}
        for key in keys:
            values = self._engine.episodes[key]
            if chosen is None:
                info[key] = values.copy()
            else:
                blank = values.dtype.type(None if values.dtype.hasobject else 0)
                info[key] = np.where(chosen, values, blank)
            info["_" + key] = (self._everyone if chosen is None else chosen).copy()
        return info

    def action_masks(self) -> Array:
        """The `action_mask` observation, whether or not it is among `obs_keys`."""
        return self._engine.action_masks()

    def snapshot(self) -> tuple[Any, ...]:
        """One snapshot for each environment, the same kind that a single one takes."""
        return tuple(self._engine.snapshot(e) for e in range(self.num_envs))

    def restore(self, snapshots: Sequence[Any]) -> Observation:
        listed = snapshots if isinstance(snapshots, list | tuple) else ()
        steps = {getattr(one, "steps", 0) for one in listed if self._intents}
        self._check_in_step(len(steps) <= 1)
        observation, output = self._allocate()
        self._engine.restore(snapshots, output)
        self._steps[:] = [snapshot.steps for snapshot in snapshots]
        return observation

    def render(self) -> Any:
        """A frame for each environment. In `human` mode, a window shows the first."""
        self._engine.require_started()
        if self._viewer is None or self.render_mode == "human":
            return self._show()
        return tuple(self._frame(self._viewer, e) for e in range(self.num_envs))

    def _frame(self, viewer: rendering.Viewer, e: int) -> Any:
        engine = self._engine
        return viewer.render(engine.placement(e), engine.next_macro(e), engine.refinement(e))

    def _show(self) -> None:
        if self._viewer and self.render_mode == "human":
            self._frame(self._viewer, 0)

    def close_extras(self, **kwargs: Any) -> None:
        self._engine.close()
        if self._viewer:
            self._viewer.close()


class FloorplanVectorEnv(PlacementVectorEnv[GridEngine]):
    """Many `FloorplanEnv` episodes, advanced by one kernel call.

    It gives, step for step, what `SyncVectorEnv` gives around single environments, and takes
    their options. With `copy=False`, each call overwrites the last one's observation arrays.
    `threads` splits the batch, and changes no result; it pays from about a thousand environments.
    `autoreset_mode` is `"NextStep"`, `"SameStep"` or `"Disabled"`. `max_episode_steps` truncates
    episodes, as Gymnasium's `TimeLimit` does, and an unfinished episode has no grade.

    >>> import gymnasium as gym
    >>> envs = gym.make_vec("floorplan_env:Floorplan/Hard-v0", num_envs=3)
    >>> observation, info = envs.reset(seed=7)
    >>> observation["hint"].shape, [design.name for design in envs.designs]
    ((3, 2, 40, 40), ['hard:7', 'hard:8', 'hard:9'])
    """

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        copy: bool = True,
        threads: int = 1,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        *,
        tier: str | None = None,
        reference: bool | None = None,
        design: DesignSource | None = None,
        grid: int | None = None,
        order: str | None = None,
        orientations: str | None = None,
        action_mode: str = "discrete",
        obs_keys: Iterable[str] | None = None,
        objective: str | None = None,
        terms: Iterable[Term] | None = None,
        reward_mode: str = "dense",
        intent: Intent | None = None,
        dead_space: float | None = None,
        lef: StrPath | Iterable[StrPath] | None = None,
        lib: StrPath | Iterable[StrPath] | None = None,
        plc: StrPath | None = None,
        view: str | None = None,
        move_fixed: bool | None = None,
        halo: float | Sequence[float] | None = None,
        clusters: int | None = None,
        **unknown: Any,
    ) -> None:
        """The options from `tier` on are those of `FloorplanEnv`, which explains them."""
        given = options_among(locals())
        engine = partial(GridEngine, resolve(**given, **unknown))
        super().__init__(
            engine, num_envs, autoreset_mode, copy, threads, render_mode, max_episode_steps
        )

    @property
    def options(self) -> Options:
        """The options that it shares with `FloorplanEnv`, with their defaults filled in."""
        return self._engine.options
