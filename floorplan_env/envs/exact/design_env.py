"""`Floorplan/Design-v1`: place the macros of any designs, one a step, in exact coordinates."""

from collections.abc import Iterable, Sequence
from typing import Unpack

import numpy as np

from floorplan_env.envs.exact import spaces
from floorplan_env.envs.exact.base import ExactEnv, ExactVectorEnv
from floorplan_env.envs.exact.engine import ExactEngine, ExactSnapshot
from floorplan_env.envs.exact.memory import ThreadMemory
from floorplan_env.envs.exact.options import ExactOptions, keywords_among, resolve
from floorplan_env.envs.exact.problems import DesignSet, Problem, Start
from floorplan_env.envs.exact.room import RoomKeeper
from floorplan_env.envs.options import GRID_MODES, RESULT_KEYS
from floorplan_env.envs.stages import spread_clusters
from floorplan_env.kernels.candidates import columns, features
from floorplan_env.kernels.exact import construct
from floorplan_env.kernels.exact.observation import corner_of, raster_of
from floorplan_env.kernels.exact.records import (
    CELL,
    EXACT,
    LISTED,
    ExactOutput,
    ExactRules,
    ExactState,
)
from floorplan_env.kernels.jit import LazyKernel
from floorplan_env.kernels.records import GAIN, OBSERVE, PROGRESS, SCALED_HPWL, Array, Work
from floorplan_env.loading import Shaping
from floorplan_env.model.geometry import Geometry
from floorplan_env.model.placement import Placement
from floorplan_env.model.terms import Term


def _needs_short_list(options: ExactOptions) -> bool:
    readers = {"candidates", "candidate_actions", "draft_features"}
    if options.action_mode not in GRID_MODES:
        readers |= {"action_mask", "action_reward"}
    is_chosen_from = options.action_mode == "candidates" or options.keep_room != "none"
    return is_chosen_from or not readers.isdisjoint(options.obs_keys)


class DesignEngine(ExactEngine):
    kernel = LazyKernel(construct.advance, also=(columns, features))

    def __init__(self, options: ExactOptions, count: int = 1, threads: int = 1) -> None:
        super().__init__(options, count, threads)
        mode = options.action_mode
        self._set(
            mode=CELL if mode in GRID_MODES else LISTED if mode == "candidates" else EXACT,
            agent_orders=options.order == "agent",
            keeps_list=_needs_short_list(options),
        )
        self.actions = spaces.design_actions(options, self._state.actions)
        self._keepers = {  # by each thread's first environment
            work.start: RoomKeeper(
                options.keep_room, work, options.max_macros, self.observation_specs((count,))
            )
            for _, work in self._shares
            if options.keep_room != "none"
        }
        self.grid_shape = spaces.grid_shape(options)
        self._spread: dict[int, Geometry] = {}  # the nodes of ended episodes that have clusters

    @property
    def step_keys(self) -> tuple[str, ...]:
        return self._keys_of_steps(("clamped", "dead_end", "design"))

    @property
    def final_keys(self) -> tuple[str, ...]:
        return self._keys_of_ends(RESULT_KEYS)

    def _is_costly(self, problem: Problem) -> bool:
        return problem.has_clusters or super()._is_costly(problem)

    def _advance(
        self,
        rules: ExactRules,
        state: ExactState,
        thread: ThreadMemory,
        output: ExactOutput,
        work: Work,
    ) -> None:
        self._call(rules, thread, output, work)
        if self._keepers:
            self._keepers[work.start].run(rules, self._state, thread.scratch, output, work)
        if not self._has_costs:
            return
        share = slice(work.start, work.stop)
        is_due = self._costly[self._rows[share]] & (work.commands[share] != OBSERVE)
        for e in (np.flatnonzero(is_due) + work.start).tolist():
            self._charge(e, work.start, output)

    def _charge(self, e: int, thread: int, output: ExactOutput) -> None:
        """Correct the reward, so that the return so far is what the whole objective gives."""
        state = self._state
        episode = state.episodes[e]
        loaded = self._loaded[episode.design]
        problem = loaded.problem
        inverse_scale = self._rules.designs.headers[episode.design].inverse_scale
        if episode.done:
            nodes = None
            growth = 0.0
            if problem.has_clusters:
                before = loaded.nodes(state.moves[e])
                nodes, growth = spread_clusters(problem.design, before, episode, inverse_scale)
                self._spread[e] = nodes
            price = self._pricer.price(state, e, loaded, thread, nodes)
            gain = episode.gain - growth * inverse_scale
            if problem.objective == "score":
                gain = episode.score
            elif price.loss is not None:
                gain = -price.loss - episode.violations
            gain -= price.terms + price.penalty
        elif episode.placed and problem.objective == "timing":
            gain = -(self._pricer.time(state, e, loaded, thread) or 0.0) - episode.violations
        else:
            return
        if episode.done or self.options.reward_mode == "dense":
            episode.reward += gain - episode.gain
        episode.gain = gain
        if output.progress.size:
            output.progress[e * PROGRESS + SCALED_HPWL] = episode.hpwl * inverse_scale
            output.progress[e * PROGRESS + GAIN] = gain

    def moves_of(self, e: int) -> Array:
        """Those of the movable macros, as they were placed."""
        state = self._state
        moves: Array = state.moves[e, state.sequence[e, : state.episodes[e].placed]]
        return moves

    def movable_rows(self, e: int) -> dict[int, int]:
        """For each movable macro's row of the observations, its place in the design."""
        slots = self.loaded(e).slots
        return {row: int(slots[row].index) for row in np.flatnonzero(~slots["fixed"]).tolist()}

    def cell_edges(self, e: int) -> Array:
        """Where each column, or each row, begins."""
        design = self._rules.designs.headers[self._rows[e]]
        raster = raster_of(self._settings[0], design)
        return np.array([corner_of(design, raster, i) for i in range(max(self.grid_shape[1:]))])

    def next_macro(self, e: int) -> str | None:
        episode = self._state.episodes[e]
        if episode.done:
            return None
        return self.design(e).macros[int(self.loaded(e).indices[episode.current])].name

    def short_list(self, e: int, row: int) -> Array:
        """The `ENTRY` records that a waiting macro would have if it were the current one."""
        episode = self._state.episodes[e]
        before = episode.current, episode.picking
        episode.current = row
        episode.picking = False
        self.commands[:] = OBSERVE
        self.run(self.no_output)
        episode.current, episode.picking = before
        listed: Array = self._state.lists[e, : episode.listed].copy()
        return listed

    def placement(self, e: int) -> Placement:
        loaded = self.loaded(e)
        is_spread = loaded.problem.has_clusters and self.episodes["done"][e]
        return loaded.placement(self.moves_of(e), self._spread[e] if is_spread else None)

    def snapshot(self, e: int) -> ExactSnapshot:
        episode = self._state.episodes[e]
        steps = int(episode.placed)
        if self.options.order == "agent" and self._settings["mode"] != EXACT:
            steps = 2 * steps + (not (episode.picking or episode.done))
        arrays = {"moves": self.moves_of(e)}
        for keeper in self._keepers.values():
            arrays |= keeper.saved(e)
        return self._snapshot(e, steps, **arrays)

    def _load_snapshot(self, e: int, arrays: dict[str, Array]) -> None:
        self._state.lifted[e, : len(arrays["moves"])] = arrays["moves"]
        for keeper in self._keepers.values():
            keeper.load(e, arrays)


class DesignEnv(ExactEnv[DesignEngine]):
    """Place a design's movable macros, one a step. Each lands at the nearest legal place.

    **Action.** By `action_mode`:

    - `"discrete"` and `"coordinates"`: a cell and an orientation, as in `FloorplanEnv`. The macro's
      corner is wanted at the cell's, and the mask allows the cells where that is legal.
    - `"candidates"`: a place on the short list, whose positions are exact and abut.
    - `"exact"`: a dict. `position` is the macro's centre, as shares of the die. `orientation` is a
      place among those offered. `aspect` shapes a soft block, from its tallest at 0 to its widest
      at 1. Only `position` is needed. A row of `candidate_actions` is such an action too.
    - `"continuous"`: the same as one `Box` from -1 to 1: x, y, the orientation and the aspect.

    If the macro fits nowhere as it is named, it is turned or reshaped. `info["clamped"]` says that
    it did not land as named. If no legal place is left, `info["dead_end"]` says so beforehand, and
    it lands where the most of it is free.

    With `order="agent"`, the agent also picks each macro, among those of `macro_mask`. An exact
    action gains the row as `macro`, and a continuous one a fifth number, which runs over the macros
    that wait. A discrete or listed action is taken in two steps: with P cells or places on the
    list, the action P + row picks a macro, and the next one places it. `action_mask` covers both.
    Picking a macro that does not wait takes the next of the usual order, which is marked current.

    **Observation.** A dict of fresh arrays, with the keys of `FloorplanEnv` except `pin_offsets`,
    `density` and `congestion`. It has `max_macros` rows, and those past a design's own are 0. What
    does not change in an episode is in `netlist`, a property of the environment.

    **Reward, ending and intent** are those of `FloorplanEnv`. Every `info` names its `design`.

    >>> import gymnasium as gym
    >>> env = gym.make("floorplan_env:Floorplan/Design-v1", design="easy", action_mode="exact")
    >>> _ = env.reset()
    >>> for _ in range(4):
    ...     observation, reward, terminated, truncated, info = env.step({"position": (0, 0)})
    >>> terminated, info["legal"], info["clamped"]
    (True, True, True)
    """

    def __init__(
        self,
        render_mode: str | None = None,
        *,
        design: DesignSet | None = None,
        max_macros: int | None = None,
        action_mode: str = "discrete",
        order: str | Sequence[str] | None = None,
        keep_room: str = "none",
        draft: Start | None = None,
        orientations: str | None = None,
        grid: int | tuple[int, int] | None = None,
        obs_keys: Iterable[str] | None = None,
        objective: str | None = None,
        terms: Iterable[Term] | None = None,
        reward_mode: str = "dense",
        **shaping: Unpack[Shaping],
    ) -> None:
        """`gym.make` passes its keyword arguments here. None stands for an option's default.

        - `design` is one that `load_design` takes, a list of them, or a function from a seed to
          one. `reset(seed=s)` plays the list's design s modulo its length, or the function's design
          of s, and later resets draw seeds of 2^31 and above. A tier's name alone is its reference
          task, and `lambda seed: f"hard:{seed}"` gives its designs.
          `reset(options={"design": d})` plays d once: a place on the list, or any design. By
          default, generated chips of 32 macros are played.
        - `max_macros` is the number of rows in the spaces, which no design may pass. It is that of
          the largest design. For a function other than a `ChipGenerator`, it is twice that of its
          design of seed 0, and at least 256.
        - `order` is `"given"`, `"area"`, `"connected"`, `"agent"`, or a list of names, after which
          any other macros come largest first. By default it is what suits each design.
        - `keep_room` looks ahead, for tight dies. With `"all"`, the short list has only places
          after which the other macros can still be packed. `"first"` lists just the best of those,
          which is quicker. An agent that keeps to the list then meets no dead end, once a packing
          is found. Until then the list is the usual one. On a tight die of a thousand macros or
          more, an episode then takes seconds.
        - `draft` is a rough `Placement`, its file, or a function from a design and a seed to one,
          such as `floorplan_agents.draft`. A macro that waits then stands where the draft has it:
          in `macros`, and in the HPWL that the short list and the rewards count. So the return for
          `hpwl` is the gain over the draft. If a macro lands so that it and a waiting one each hold
          the other's centre, that one goes to wait at the first one's place. The short list offers
          such trades, and `draft_features` says what each candidate does to the draft. From a
          legal draft, the list's first place never overlaps another macro, or lengthens the wires.
        - `orientations` is as in `FloorplanEnv`: `"rotate"` by default on the grid, else `"all"`.
        - `grid` is the number of cells along a die's longer side. A set of designs shares a square
          grid, 128 wide by default, whose cells past a die are masked and occupied. `(n, n)` gives
          one design that square grid too, for a policy that learnt on a set.
        - `objective` is by default what the commands choose for each design.
        - `obs_keys`, `terms`, `reward_mode` and `render_mode` are as in `FloorplanEnv`.
        - `intent`, `dead_space`, `halo` and the other keywords of `load_design` shape every design.
        """
        given = keywords_among(locals())
        super().__init__(DesignEngine(resolve("Design-v1", given)), render_mode)


class DesignVectorEnv(ExactVectorEnv[DesignEngine]):
    """Many `DesignEnv` episodes, on designs of any sizes, advanced by one kernel call.

    Its own arguments are those of `FloorplanVectorEnv`, and `options` are those of `DesignEnv`.
    `reset(options={"design": ...})` takes one design for all, or a list with one for each.
    """

    _name = "Design-v1"
    _engine_class = DesignEngine
