"""The Gymnasium environments: what all share, and the one on a grid."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import gymnasium as gym

from floorplan_env.envs import rendering, spaces
from floorplan_env.envs.engine import Engine, Observation
from floorplan_env.envs.grid import Grid
from floorplan_env.envs.grid_engine import GridEngine
from floorplan_env.envs.options import Options, options_among, resolve
from floorplan_env.errors import EpisodeError
from floorplan_env.files import StrPath
from floorplan_env.kernels.records import Array
from floorplan_env.limits import MAX_SEED, checked_int
from floorplan_env.loading import DesignSource
from floorplan_env.model.design import Design
from floorplan_env.model.intent import Intent
from floorplan_env.model.parts import Macro
from floorplan_env.model.placement import Placement
from floorplan_env.model.terms import Term


class RunningTotals(NamedTuple):
    """The figures of the macros placed so far, in the design's units."""

    score: float
    violations: int
    hpwl: float
    area: float  # of the rectangle from the origin around them
    placed_area: float  # the sum of their own areas


EngineT = TypeVar("EngineT", bound=Engine[Any])


class PlacementEnv(gym.Env[Observation, Any], Generic[EngineT]):
    """One episode at a time on an engine. Each environment class adds only its options."""

    metadata = rendering.METADATA

    def __init__(self, engine: EngineT, render_mode: str | None) -> None:
        self.render_mode = render_mode
        self._viewer = rendering.make_viewer(render_mode, engine.reset_options)
        self._engine = engine
        self._specs = engine.observation_specs(())
        self.observation_space = spaces.observation_space(engine.fields)
        self.action_space = engine.actions.space()
        self._playing = False
        self._intents: Callable[[], Intent] | None = None

    def follow_intent(self, current_intent: Callable[[], Intent]) -> None:
        """Call this function at each reset, and play that episode under the intent that it gives.

        The spaces stay as they are. `planner_wrapper.PinIntent` follows a store in this way.
        """
        self._intents = current_intent

    @property
    def totals(self) -> RunningTotals:
        episode = self._engine.episodes
        return RunningTotals(*[episode[key].item() for key in RunningTotals._fields])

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
            self._engine.check_reset_options(options)
        seeds = None
        if seed is not None:
            seeds = [checked_int("seed", seed, 0, MAX_SEED)]
            super().reset(seed=seeds[0])
        if self._intents:
            self._engine = self._engine.with_intent(self._intents())
        observation, output = self._engine.new_observation(self._specs)
        self._engine.reset(seeds, lambda: self.np_random, output, None, options)
        if self.render_mode == "human":
            self.render()
        return observation, self.current_info()

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        engine = self._engine
        if not self._playing:
            engine.require_started()
            raise EpisodeError("the episode has ended; call reset() before the next step")
        engine.commands[0] = engine.actions.index(action)
        observation, output = engine.new_observation(self._specs)
        engine.run(output)
        if self.render_mode == "human":
            self.render()
        info = self.current_info()
        return observation, engine.episodes["reward"].item(), not self._playing, False, info

    def current_info(self) -> dict[str, Any]:
        """The `info` of the episode as it stands, which `restore` does not return."""
        engine = self._engine
        episode = engine.episodes
        info = {}
        for key in engine.step_keys:
            info[key] = episode[key].item()
        self._playing = engine.started and not episode["done"].item()
        if not self._playing:
            engine.require_started()
            for key in engine.final_keys:
                info[key] = episode[key].item()
        return info

    def action_masks(self) -> Array:
        """The `action_mask` observation, whether or not it is among `obs_keys`."""
        mask: Array = self._engine.action_masks()[0]
        return mask

    def snapshot(self) -> Any:
        """An immutable value that `restore` returns to.

        It fits any environment with the same design or tier, grid, order, orientations and intent.
        """
        return self._engine.snapshot(0)

    def restore(self, snapshot: Any) -> Observation:
        """Return to a snapshot, later resets included, and give the observation there."""
        observation, output = self._engine.new_observation(self._specs)
        self._engine.restore([snapshot], output)
        self._playing = not self._engine.episodes["done"].item()
        if self.render_mode == "human":
            self.render()
        return observation

    def render(self) -> Any:
        engine = self._engine
        engine.require_started()
        if self._viewer is None:
            return None
        return self._viewer.render(self.placement, engine.next_macro(0), engine.refinement(0))

    def close(self) -> None:
        if self._viewer:
            self._viewer.close()


class FloorplanEnv(PlacementEnv[GridEngine]):
    """Place a design's movable macros on its die, one a step.

    **Action.** A cell for the lower-left corner of the current macro, and an orientation:
    `(o * H + y) * W + x`, or `[x, y, o]` with `action_mode="coordinates"`. The origin is the die's
    lower-left corner, and y points up. An action that overlaps is carried out and graded; one that
    reaches off the die is pulled back onto it, and `info["clamped"]` says so. With
    `action_mode="candidates"`, an action is a place on a list of 32 promising ones, and a place
    past its end takes the first. An action of the wrong type or range, or a step outside an
    episode, raises `FloorplanError` and changes nothing.

    **Observation.** A dict of fresh arrays: `occupancy`, `action_mask`, `hint`, `netlist` and
    `macros`, or those in `obs_keys`. The mask is never empty. With no legal cell left it offers
    those of least overlap, and `info["dead_end"]` says so.

    **Reward.** The change in running score, so that the return is the final score. With
    `objective="hpwl"`, minus the action's hint, and minus 1 for each new violation. With
    `objective="proxy"` likewise, and the last reward brings the return to minus the proxy cost
    and the violations. With `objective="cells"` the cost is instead the estimated wirelength after
    cell placement, over `hpwl_scale`. The last reward also pays for placing any clusters anew, and
    for the user's `terms`.

    **Ending.** After the last macro the episode terminates, and `info` gains `legal`,
    `violations`, `hpwl`, `area` and `score`, in the design's own units. A planted tier, such as
    `Expert-v0`, adds `gap`: the optimal score minus `score`.

    **Intent.** With `intent=`, every `info` has its hash as `intent`. Its fences, halos, fixed
    macros and named constraints enter the mask and the violations. The last `info` has the
    verdict's `met`, `shortfall` and `complete`, and the `penalty` that the last reward paid. With
    an intent or `objective="timing"`, it also has `timing`, `wns_ps`, `tns_ps` and `power_mw`, with
    `timing_estimated` and `power_estimated`. A planted tier's `gap` ignores the intent.

    >>> env = gym.make("floorplan_env:Floorplan/Easy-v0", reference=True)
    >>> _ = env.reset()
    >>> for x, y in [(0, 0), (4, 0), (0, 3), (3, 3)]:
    ...     observation, reward, terminated, truncated, info = env.step(y * 20 + x)
    >>> terminated, info["hpwl"], info["area"], round(info["score"], 6)
    (True, 8.0, 63.0, 0.88109)
    """

    def __init__(
        self,
        render_mode: str | None = None,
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
        """`gym.make` passes its keyword arguments here. None stands for an option's default.

        - `render_mode` is `"rgb_array"`, `"human"` or `"ansi"`. In `ansi` text, letters are
          macros, `#` is a blockage, `!` an overlap and `*` a terminal. With no display, `human`
          only warns.
        - `tier` comes from the id. With `reference=True`, each episode plays the tier's reference
          task instead of a new design. New designs share that task's die and net degrees.
        - `design`, for `Design-v0`, is a `Design` or anything that `load_design` takes. `grid` is
          the number of cells along the die's longer side, chosen for the design by default. Cell
          edges snap down to the design's pitch.
        - `order` is that of placing: `"given"` (a tier's default), `"area"` (largest first; the
          default of `Design-v0`) or `"connected"` (most wired to the placed macros first).
        - `orientations` are those that actions offer: `"rotate"` (N and W; the default),
          `"fixed"` (N), `"flip"` (N, FN, FS and S) or `"all"` (N, W, S, E, FN, FW, FS and FE).
        - `action_mode` is `"discrete"`, `"coordinates"` (which MaskablePPO cannot mask) or
          `"candidates"`, whose default keys are `action_mask`, `progress` and `candidates`.
        - `obs_keys` chooses among `occupancy`, `action_mask`, `hint`, `netlist`, `macros`,
          `action_reward`, `progress`, `terminal_pull`, `pin_offsets`, `candidates`,
          `candidate_actions`, `density` and `congestion`.
        - `objective` is what rewards pay for: `"score"` (the default), `"hpwl"`, `"proxy"`,
          `"cells"`, `"timing"`, or `"floorset"`, a FloorSet case's default. Each of `terms`
          is a function from the finished `Placement` to a further cost, and the last `info` has
          their sum as `terms`.
        - A design in the `maskplace` view has other defaults: the objective `"hpwl"`, the
          orientations `"fixed"`, the order `"given"` and its own grid.
        - `reward_mode` is `"dense"`, or `"terminal"` to pay the whole return at the last step.
        - `intent` holds the constraints and goals that the placement must meet.
        - `dead_space`, `lef`, `lib`, `plc`, `view`, `move_fixed`, `halo` and `clusters` go to
          `load_design`, for `Design-v0`.

        Any other name is refused, with the nearest known one.
        """
        given = options_among(locals())
        super().__init__(GridEngine(resolve(**given, **unknown)), render_mode)

    @property
    def options(self) -> Options:
        """The constructor's options, with their defaults filled in."""
        return self._engine.options

    @property
    def grid(self) -> Grid:
        """The side of a cell, and along each axis the number of cells and where each begins."""
        return self._engine.grid

    @property
    def queue(self) -> tuple[Macro, ...]:
        """The movable macros of the current episode, placed or not, in the order of placing."""
        macros = self.design.macros
        return tuple(macros[m] for m in self._engine.slots(0)["macro"].tolist())

    @property
    def footprints(self) -> Array:
        """A copy of the cells that each macro of `queue` covers, upright and then turned.

        Each record has `columns` and `rows`, and as `last_x` and `last_y` the last cell at which
        the macro stays on the die.
        """
        self._engine.require_started()
        return self._engine.footprints(0).copy()
