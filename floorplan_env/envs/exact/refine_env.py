"""`Floorplan/Refine-v0`: improve a finished placement, by lifting macros and putting them back."""

from collections.abc import Iterable
from typing import Any, ClassVar, NamedTuple, Unpack

import numpy as np

from floorplan_env.cells.placer import place_clusters
from floorplan_env.envs.exact import spaces
from floorplan_env.envs.exact.base import ExactEnv, ExactVectorEnv
from floorplan_env.envs.exact.costs import LoadedProblem
from floorplan_env.envs.exact.design_env import DesignEnv
from floorplan_env.envs.exact.engine import NO_OUTPUT, ExactEngine, ExactSnapshot
from floorplan_env.envs.exact.memory import ThreadMemory
from floorplan_env.envs.exact.options import (
    DEFAULT_GROUP,
    DEFAULT_STEPS,
    ExactOptions,
    keywords_among,
    resolve,
)
from floorplan_env.envs.exact.problems import DesignSet, Problem, Start
from floorplan_env.envs.options import RESULT_KEYS
from floorplan_env.envs.rendering import Refinement
from floorplan_env.errors import InputError
from floorplan_env.grader import count_violations
from floorplan_env.kernels.candidates import columns
from floorplan_env.kernels.exact import refine
from floorplan_env.kernels.exact.records import (
    EXACT,
    GROUP,
    NEIGHBOURS,
    SKIP,
    AllDesigns,
    ExactOutput,
    ExactRules,
    ExactScratch,
    ExactState,
)
from floorplan_env.kernels.jit import LazyKernel
from floorplan_env.kernels.records import OBSERVE, REPLAY, RESTART, Array, Record, Work
from floorplan_env.loading import Shaping
from floorplan_env.model.placement import Placement
from floorplan_env.model.terms import Term

_MODES = {"neighbours": NEIGHBOURS, "group": GROUP, "exact": EXACT}
_BEST_KEYS = {f"best_{key}": key for key in ("gain", "legal", "hpwl")}
_STEP_KEYS = ("clamped", "dead_end", "undone", "improved", "hpwl", "design")
_FINAL_KEYS = tuple(key for key in (*RESULT_KEYS, *_BEST_KEYS) if key not in _STEP_KEYS)


class EpisodeArrays(NamedTuple):
    """The arrays of a single environment, for agents with kernels. They are not to be written."""

    loaded: LoadedProblem
    designs: AllDesigns
    state: ExactState
    scratch: ExactScratch

    @property
    def header(self) -> Record:
        return self.designs.headers[self.state.episodes[0].design]

    @property
    def moves(self) -> Array:
        """Where the macros stand, by row."""
        return self.state.moves[0, : len(self.loaded.slots)]


class RefineEngine(ExactEngine):
    kernel = LazyKernel(refine.advance, also=(columns,))
    reset_options: ClassVar[tuple[str, ...]] = ("design", "start")

    def __init__(self, options: ExactOptions, count: int = 1, threads: int = 1) -> None:
        super().__init__(options, count, threads)
        self._set(
            mode=_MODES[options.action_mode],
            budget=options.steps,
            only_better=options.accept == "better",
            moves=True,
            settles=True,
        )
        self.actions = spaces.refine_actions(options, self._state.actions)
        best = self._state.earlier[:, refine.BEST]
        self.episodes |= {key: best[field] for key, field in _BEST_KEYS.items()}

    @property
    def step_keys(self) -> tuple[str, ...]:
        return self._keys_of_steps(_STEP_KEYS)

    @property
    def final_keys(self) -> tuple[str, ...]:
        return self._keys_of_ends(_FINAL_KEYS)

    def _choose_designs(self, options: dict[str, Any]) -> None:
        if "start" in options:
            starts = options["start"]
            listed = starts if isinstance(starts, list | tuple) else [starts]
            if "design" in options or not all(isinstance(one, Placement | None) for one in listed):
                raise InputError("at a reset, start is a Placement, which brings its own design")
            options = {"design": starts}
        super()._choose_designs(options)

    def run(self, output: ExactOutput) -> None:
        """Where the rule's own start will not do, mend it and begin the episode again."""
        super().run(output)
        if np.count_nonzero(self.episodes["steps"]) == self.count:
            return
        has_begun = (self.episodes["steps"] == 0) & ~np.isin(self.commands, (OBSERVE, REPLAY))
        mended: dict[int, Problem] = {}
        for e in np.flatnonzero(has_begun).tolist():
            problem = self.loaded(e).problem
            if problem in mended.values() or self._mend_start(e, problem):
                mended[e] = problem
        if mended:
            self._lay_out(self._playing())
            self.commands[:] = SKIP
            self.commands[list(mended)] = RESTART
            super().run(output)

    def _mend_start(self, e: int, problem: Problem) -> bool:
        """The rule may meet a dead end, and it places no clusters. True if the start changed."""
        macros = problem.blueprint.macros
        is_stuck = not self.episodes["legal"][e] and (macros["placed"] == macros["fixed"]).all()
        if not (is_stuck or problem.lacks_clusters):
            return False
        start = self.loaded(e).placement(self._state.moves[e, : len(macros)])
        if is_stuck:
            start = min(start, self._keeping_room(problem), key=count_violations)
        problem.start_from(place_clusters(start))
        self._netlists.pop(problem, None)  # whose terminals are the clusters
        return True

    def _keeping_room(self, problem: Problem) -> Placement:
        """Greedy's placement in `Design-v1`, which looks ahead."""
        objective = "score" if problem.objective == "score" else "hpwl"
        env = DesignEnv(
            design=problem.design,
            action_mode="candidates",
            keep_room="first",
            obs_keys=["action_mask"],
            orientations=self.options.orientations,
            objective=objective,
        )
        env.reset()
        while not env.step(0)[2]:
            pass
        return env.placement

    def _advance(
        self,
        rules: ExactRules,
        state: ExactState,
        thread: ThreadMemory,
        output: ExactOutput,
        work: Work,
    ) -> None:
        if not self._has_costs:
            self._call(rules, thread, output, work)
            return
        share = slice(work.start, work.stop)
        self._call(self._half(rules, moves=True), thread, NO_OUTPUT, work)
        is_due = self._costly[self._rows[share]] & ~np.isin(work.commands[share], (OBSERVE, SKIP))
        due = (np.flatnonzero(is_due) + work.start).tolist()
        for e in due:
            self._price(e, work.start)
        self._call(self._half(rules, moves=False), thread, output, work)
        for e in due:
            if state.episodes[e].done and state.episodes[e].undone:  # for the last `info`
                self._price(e, work.start)

    @staticmethod
    def _half(rules: ExactRules, moves: bool) -> ExactRules:
        """The rules for one half of a step: moving the macros, or else settling the move."""
        settings = rules.settings.copy()
        settings["moves"] = moves
        settings["settles"] = not moves
        return rules._replace(settings=settings)

    def _price(self, e: int, thread: int) -> None:
        episode = self._state.episodes[e]
        loaded = self._loaded[episode.design]
        price = self._pricer.price(self._state, e, loaded, thread)
        episode.extra = -price.terms
        if price.loss is not None:
            inverse_scale = self._rules.designs.headers[episode.design].inverse_scale
            episode.extra += episode.hpwl * inverse_scale - price.loss
        episode.penalty = price.penalty
        if loaded.problem.intent_hash:
            episode.constraints = self._pricer.results[e].constraints
            episode.goals = self._pricer.results[e].goals

    def action_masks(self) -> Array:
        """For each part of a `MultiDiscrete` action in turn, or for an exact one `macro_mask`."""
        self.require_started()
        options = self.options
        macros = np.empty((self.count, options.max_macros), np.int8)
        self.commands[:] = OBSERVE
        self.run(NO_OUTPUT._replace(macro_mask=macros.ravel()))
        if options.action_mode == "neighbours":
            return np.pad(macros, ((0, 0), (0, options.max_group)), constant_values=1)
        if options.action_mode == "group":
            return np.tile(np.pad(macros, ((0, 0), (0, 1)), constant_values=1), options.max_group)
        return macros

    def placement(self, e: int) -> Placement:
        self.require_started()
        loaded = self.loaded(e)
        return loaded.placement(self._state.moves[e, : len(loaded.slots)])

    def best(self, e: int) -> Placement:
        self.require_started()
        loaded = self.loaded(e)
        return loaded.placement(self._state.best[e, : len(loaded.slots)])

    def arrays(self) -> EpisodeArrays:
        self.require_started()
        thread, _ = self._shares[0]
        return EpisodeArrays(self.loaded(0), self._rules.designs, self._state, thread.scratch)

    def refinement(self, e: int) -> Refinement:
        episode = self._state.episodes[e]
        best = self._state.earlier[e, refine.BEST]
        loaded = self.loaded(e)
        return Refinement(
            lifted=loaded.placement(self._state.lifted[e, : episode.lifted]),
            undone=bool(episode.undone),
            steps=int(episode.steps),
            budget=self.options.steps,
            objective=loaded.problem.objective,
            gain=float(episode.gain),
            best_gain=float(best.gain),
            best_hpwl=float(best.hpwl),
        )

    def snapshot(self, e: int) -> ExactSnapshot:
        self.require_started()
        state = self._state
        own = slice(len(self.loaded(e).slots))
        arrays = {
            "moves": state.moves[e, own],
            "best": state.best[e, own],
            "earlier": state.earlier[e],
        }
        return self._snapshot(e, int(state.episodes[e].steps), **arrays)

    def _load_snapshot(self, e: int, arrays: dict[str, Array]) -> None:
        state = self._state
        own = slice(len(arrays["moves"]))
        state.lifted[e, own] = arrays["moves"]
        state.best[e, own] = arrays["best"]
        state.episodes[e].lifted = 0  # the snapshot's moves have taken the last group's place
        state.earlier[e] = arrays["earlier"]
        state.earlier[e, refine.BEFORE] = state.episodes[e]


class RefineEnv(ExactEnv[RefineEngine]):
    """Improve a placement in a budget of steps. Each lifts a group of macros and puts it back.

    **Action.** Macros are named by their rows. By `action_mode`:

    - `"neighbours"`: `[macro, k]` lifts that macro and the k nearest to it. The built-in rule puts
      them back in a seeded random order, each at the first place of its short list.
    - `"group"`: up to `max_group` macros, which the rule puts back in that order. The number
      `max_macros` names none.
    - `"exact"`: a dict of `macro`, `position`, `orientation` and `aspect`, as in `DesignEnv` but
      with a row for each macro. All are lifted, and then each lands at the nearest legal place.

    A fixed macro, a padding row and a repeat are passed over. A move that adds violations is a
    `dead_end`, and is `undone`. With `accept="better"`, so is any that makes the placement worse.

    **Observation.** `macros`, `macro_mask` for the movable ones, `wirelength` for each one's scaled
    HPWL, and `progress`, which begins with the share of the steps that are used.

    **Reward.** The change in the whole design's objective: in the score, or in minus the scaled
    HPWL, the proxy cost or the timing cost, less 1 for each violation. An intent's penalty and the
    user's `terms` count at every step. Clusters of cells stay where the start has them.

    **Ending.** After `steps` steps. Every `info` has the `hpwl`, and whether the step `improved` on
    the best so far, which `best` holds. The last has the figures of `DesignEnv` for the final
    placement, and `best_gain`, `best_legal` and `best_hpwl`.

    >>> import gymnasium as gym
    >>> env = gym.make("floorplan_env:Floorplan/Refine-v0", design="expert:7", objective="hpwl")
    >>> _, start = env.reset(seed=0)
    >>> for step in range(1_000):
    ...     observation, reward, terminated, truncated, info = env.step([step % 32, 4])
    >>> terminated, info["best_hpwl"] < 0.9 * start["hpwl"]
    (True, True)
    """

    def __init__(
        self,
        render_mode: str | None = None,
        *,
        design: DesignSet | None = None,
        start: Start | None = None,
        steps: int = DEFAULT_STEPS,
        action_mode: str = "neighbours",
        max_group: int = DEFAULT_GROUP,
        accept: str = "always",
        max_macros: int | None = None,
        orientations: str = "all",
        grid: int | None = None,
        obs_keys: Iterable[str] | None = None,
        objective: str | None = None,
        terms: Iterable[Term] | None = None,
        reward_mode: str = "dense",
        **shaping: Unpack[Shaping],
    ) -> None:
        """`gym.make` passes its keyword arguments here. None stands for an option's default.

        - `start` is a `Placement`, its file, or a function from a design and a seed to one, such as
          `lambda design, seed: load_agent("anneal").place(design, seed=seed)`. It may be illegal,
          and the rule places any macros that it lacks. With no start it places all, and
          if it runs into a dead end, again with `keep_room`.
          `reset(options={"start": placement})` starts from that once.
        - `design` is as in `DesignEnv`, and a `Placement` may stand for a design and its start.
        - `obs_keys` may also choose `occupancy`, `netlist` and `terminal_pull`.
        - The other options are those of `DesignEnv`.
        """
        given = keywords_among(locals())
        super().__init__(RefineEngine(resolve("Refine-v0", given)), render_mode)

    @property
    def best(self) -> Placement:
        """The best placement of this episode so far, as `measures.rank` orders them."""
        return self._engine.best(0)

    @property
    def refinement(self) -> Refinement:
        """Where the last step's macros were, and the gains of this placement and of the best."""
        self._engine.require_started()
        return self._engine.refinement(0)


def arrays_in(env: RefineEnv) -> EpisodeArrays:
    """The current episode as the kernels hold it. The layout is for this release only."""
    return env._engine.arrays()


class RefineVectorEnv(ExactVectorEnv[RefineEngine]):
    """Many `RefineEnv` episodes, advanced by one kernel call.

    Its own arguments are those of `FloorplanVectorEnv`, and `options` are those of `RefineEnv`.
    """

    _name = "Refine-v0"
    _engine_class = RefineEngine

    @property
    def bests(self) -> tuple[Placement, ...]:
        """The best placement of each current episode."""
        return tuple(self._engine.best(e) for e in range(self.num_envs))
