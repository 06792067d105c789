"""The Gymnasium environment."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym

from floorplan_env.envs import rendering, spaces
from floorplan_env.envs.engine import Engine, Observation, fresh
from floorplan_env.envs.options import resolve
from floorplan_env.envs.snapshot import Snapshot
from floorplan_env.errors import EpisodeError, InputError
from floorplan_env.kernels.layout import Array
from floorplan_env.limits import MAX_SEED, whole
from floorplan_env.model.design import Design
from floorplan_env.model.intent import Intent
from floorplan_env.model.placement import Placement


class FloorplanEnv(gym.Env[Observation, Any]):
    """Place a design's movable macros on its die, one a step.

    **Action.** A cell for the lower-left corner of the current macro, and an orientation:
    `(o * H + y) * W + x`, or `[x, y, o]` with `action_mode="coordinates"`. The origin is the die's
    lower-left corner, and y points up. An action that overlaps is carried out and graded; one that
    reaches off the die is pulled back onto it, and `info["clamped"]` says so. With
    `action_mode="candidates"`, an action is a place on a list of 32 promising ones.

    **Observation.** A dict of fresh arrays: `occupancy`, `action_mask`, `hint`, `netlist` and
    `macros`, or those in `obs_keys`. The mask is never empty. With no legal cell left it offers
    those of least overlap, and `info["dead_end"]` says so.

    **Reward.** The change in running score, so that the return is the final score. With
    `objective="hpwl"`, minus the action's hint, and minus 1 for each new violation. With
    `objective="proxy"` likewise, and the last reward brings the return to minus the proxy cost
    and the violations. It also pays for placing any clusters anew, and for the user's `terms`.

    **Ending.** After the last macro the episode terminates, and `info` gains `legal`,
    `violations`, `hpwl`, `area` and `score`, in the design's own units. `Expert-v0` adds `gap`,
    the optimal score minus `score`.

    **Intent.** With `intent=`, every `info` has its hash as `intent`. Its fences, halos and fixed
    macros enter the mask and the violations. The last `info` says whether all of it is `met`, and
    the last reward is cut if not. `objective="timing"` pays for slack.

    `docs/environments.md` lists every option and key.

    >>> env = gym.make("floorplan_env:Floorplan/Easy-v0", reference=True)
    >>> _ = env.reset()
    >>> for x, y in [(0, 0), (4, 0), (0, 3), (3, 3)]:
    ...     observation, reward, terminated, truncated, info = env.step(y * 20 + x)
    >>> terminated, info["hpwl"], info["area"], round(info["score"], 6)
    (True, 8.0, 63.0, 0.88109)
    """

    metadata = rendering.METADATA

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        self.render_mode = render_mode
        self._viewer = rendering.make_viewer(render_mode)
        self._engine = Engine(resolve(**options))
        self._plan = self._engine.plan(())
        self.observation_space = spaces.observation_space(self._engine.fields)
        self.action_space = self._engine.actions.space()
        self._playing = False
        self._intents: Callable[[], Intent] | None = None

    def _follow(self, intents: Callable[[], Intent]) -> None:
        """Ask for the intent at each reset. `planner_wrapper.PinIntent` calls this."""
        self._intents = intents

    @property
    def design(self) -> Design:
        """The design of the current episode."""
        return self._engine.design(0)

    @property
    def placement(self) -> Placement:
        """The macros placed so far, in the order of placing."""
        return self._engine.placement(0)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Begin an episode. In a tier, `seed=7` gives the design `hard:7`, `easy:7` and so on."""
        if options:
            raise InputError(f"reset takes no options, not {options!r:.60}; pass them to gym.make")
        seeds = None
        if seed is not None:
            seeds = [whole("seed", seed, 0, MAX_SEED)]
            super().reset(seed=seeds[0])
        if self._intents:
            self._engine = self._engine.under(self._intents())
        observation, output = fresh(self._plan)
        self._engine.reset(seeds, lambda: self.np_random, output)
        return observation, self._info()

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        engine = self._engine
        if not self._playing:
            engine.require_started()
            raise EpisodeError("the episode has ended; call reset() before the next step")
        engine.commands[0] = engine.actions.index(action)
        observation, output = fresh(self._plan)
        engine.run(output)
        info = self._info()
        return observation, engine.episodes["reward"].item(), not self._playing, False, info

    def _info(self) -> dict[str, Any]:
        episode = self._engine.episodes
        info = {"clamped": episode["clamped"].item(), "dead_end": episode["dead_end"].item()}
        if "intent" in episode:
            info["intent"] = episode["intent"].item()
        self._playing = not episode["done"].item()
        if not self._playing:
            info |= {key: episode[key].item() for key in self._engine.final_keys}
        if self.render_mode == "human":
            self.render()
        return info

    def action_masks(self) -> Array:
        """The `action_mask` observation, whether or not it is among `obs_keys`."""
        mask: Array = self._engine.action_masks()[0]
        return mask

    def snapshot(self) -> Snapshot:
        """An immutable value that `restore` returns to, here or in a like environment."""
        return self._engine.snapshot(0)

    def restore(self, snapshot: Snapshot) -> Observation:
        """Return to a snapshot, later resets included, and give the observation there."""
        observation, output = fresh(self._plan)
        self._engine.restore([snapshot], output)
        self._info()
        return observation

    def render(self) -> Any:
        self._engine.require_started()
        return self._viewer and self._viewer.render(self.placement)

    def close(self) -> None:
        if self._viewer:
            self._viewer.close()
