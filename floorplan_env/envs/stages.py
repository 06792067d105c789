"""The stages of a step, in the order in which they run.

`Transition` is the compiled step that every environment takes. Each other stage adds one feature,
and runs only if the options ask for it, so environments without that feature lose no speed. To add
a feature, subclass `Stage` and list the class in `STAGES`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from floorplan_env.cells.placer import Spreader, cluster_positions
from floorplan_env.envs.options import RESULT_KEYS, Options
from floorplan_env.envs.tables import NO_OUTPUT, placed_macros, placed_moves, with_moves
from floorplan_env.grader import grade
from floorplan_env.kernels.advance import advance
from floorplan_env.kernels.candidates.columns import (
    FEATURE_ROW,
    LENGTH,
    CandidateScratch,
    ShortLists,
    make_candidate_scratch,
)
from floorplan_env.kernels.candidates.selection import propose
from floorplan_env.kernels.jit import LazyKernel
from floorplan_env.kernels.planted import make_tiling, renew
from floorplan_env.kernels.records import (
    GAIN,
    OBSERVE,
    PROGRESS,
    SCALED_HPWL,
    Array,
    Output,
    Record,
    Rules,
    Scratch,
    State,
    Tiling,
    Work,
)
from floorplan_env.model.binding import without_intent
from floorplan_env.model.design import Design, cached_on
from floorplan_env.model.geometry import Geometry, geometry, hpwl
from floorplan_env.model.placement import Placement
from floorplan_env.model.score import area_term, total_score
from floorplan_env.model.terms import cost_of
from floorplan_env.planted import planted_placement
from floorplan_env.proxy.cost import evaluator_of
from floorplan_env.timing.episodes import RESULT, EpisodeTiming, adjust_rewards, episode_timing
from floorplan_env.timing.timer import node_table
from floorplan_env.timing.unchecked import is_estimate

MAP_LIMIT = 1_000.0  # the density and congestion maps are clipped, as spaces need finite bounds

Kernel = Callable[..., None]

_renew = LazyKernel(renew)
_advance = LazyKernel(advance)
_propose = LazyKernel(propose)
_adjust_rewards = LazyKernel(adjust_rewards)


class Batch(NamedTuple):
    """What the stages of one engine share. Each array has a row for each environment."""

    options: Options
    size: int
    rules: Rules
    state: State
    scratch: Scratch  # the first thread's
    design_of: Callable[[int], Design]
    short_lists: Array  # `ShortList` writes the candidates' actions
    optimal_scores: Array  # `PlantedDesigns` writes them
    finished: dict[int, Geometry]  # `FinalCosts` writes each environment's last ended episode


class Stage(ABC):
    """One part of a step.

    `step_info` holds the keys that it adds to every `info`, and `final_info` those that it adds to
    an episode's last. Each key has an array with a value for each environment, which `run` keeps
    up to date.
    """

    def __init__(self, batch: Batch) -> None:
        self.step_info: dict[str, Array] = {}
        self.final_info: dict[str, Array] = {}

    @staticmethod
    @abstractmethod
    def is_needed(options: Options) -> bool: ...

    @abstractmethod
    def run(self, rules: Rules, state: State, scratch: Scratch, output: Output, work: Work) -> None:
        """Handle one thread's environments. Other threads handle theirs at the same time."""

    @property
    def entry(self) -> Kernel:
        """What the engine calls, with the arguments of `run`."""
        return self.run


class PlantedDesigns(Stage):
    """Generates the design of each episode that is about to begin in a planted tier."""

    def __init__(self, batch: Batch) -> None:
        super().__init__(batch)
        self._optimal_scores = batch.optimal_scores
        self._tilings: dict[int, Tiling] = {}  # by each thread's first environment

    @staticmethod
    def is_needed(options: Options) -> bool:
        return options.planted and options.generates is not None

    def run(self, rules: Rules, state: State, scratch: Scratch, output: Output, work: Work) -> None:
        if work.start not in self._tilings:
            self._tilings[work.start] = make_tiling(len(scratch.source.macros), rules.x.cells)
        _renew(rules, state, scratch, (self._tilings[work.start], self._optimal_scores), work)


class Transition(Stage):
    """Places the macro or resets the episode, and writes the reward and the observation."""

    def __init__(self, batch: Batch) -> None:
        super().__init__(batch)
        episodes = batch.state.episodes
        self.step_info = {key: episodes[key] for key in ("clamped", "dead_end")}
        self.final_info = {key: episodes[key] for key in RESULT_KEYS}
        work = Work(np.zeros(0, np.int64), 0, 0)
        _advance(batch.rules, batch.state, batch.scratch, NO_OUTPUT, work)  # which compiles it
        self._advance = _advance.compiled or advance  # a step saves a call
        self._masks_candidates = batch.options.action_mode == "candidates"

    @staticmethod
    def is_needed(options: Options) -> bool:
        return True

    @property
    def entry(self) -> Kernel:
        return self.run if self._masks_candidates else self._advance

    def run(self, rules: Rules, state: State, scratch: Scratch, output: Output, work: Work) -> None:
        """The step without its mask of cells, for when `ShortList` writes the mask."""
        unmasked = output._replace(action_mask=NO_OUTPUT.action_mask)
        self._advance(rules, state, scratch, unmasked, work)


class OptimalityGap(Stage):
    """Says how far each score in a planted tier is below the optimum."""

    def __init__(self, batch: Batch) -> None:
        super().__init__(batch)
        solution = planted_placement(without_intent(batch.options.design))
        assert solution is not None
        self._optimal_scores = batch.optimal_scores
        self._optimal_scores[:] = grade(solution.design, solution).score  # the reference task's
        self._gaps = np.zeros(batch.size)
        self.final_info = {"gap": self._gaps}

    @staticmethod
    def is_needed(options: Options) -> bool:
        return options.planted

    def run(self, rules: Rules, state: State, scratch: Scratch, output: Output, work: Work) -> None:
        share = slice(work.start, work.stop)
        gaps = self._optimal_scores[share] - state.episodes["score"][share]
        # The two scores are summed in different orders, so an optimal one may differ by a bit.
        np.maximum(gaps, 0.0, out=self._gaps[share])


class ShortList(Stage):
    """Lists the most promising actions for the next macro, and writes their observations."""

    def __init__(self, batch: Batch) -> None:
        super().__init__(batch)
        self._lists = batch.short_lists
        self._actions_are_places = batch.options.action_mode == "candidates"
        self._buffers: dict[int, CandidateScratch] = {}  # by each thread's first environment

    @staticmethod
    def is_needed(options: Options) -> bool:
        return any(
            name.startswith("candidate") for name in (options.action_mode, *options.obs_keys)
        )

    def run(self, rules: Rules, state: State, scratch: Scratch, output: Output, work: Work) -> None:
        if work.start not in self._buffers:
            self._buffers[work.start] = make_candidate_scratch(rules)
        rows = np.frombuffer(output.candidates, FEATURE_ROW)
        lists = ShortLists(self._buffers[work.start], self._lists, output.candidates, rows)
        _propose(rules, state, scratch, lists, work)

        share = slice(work.start, work.stop)
        actions = self._lists[share]
        if self._actions_are_places:
            actions = np.where(actions < 0, -1, np.arange(LENGTH))
            if output.action_mask.size:
                output.action_mask.reshape(-1, LENGTH)[share] = actions >= 0
        if output.candidate_actions.size:
            output.candidate_actions.reshape(-1, LENGTH)[share] = actions


class FinalCosts(Stage):
    """As an episode ends, places its clusters and charges any `FinalCost` and the user's terms.

    It also writes the proxy cost's density and congestion maps, at every step.
    """

    def __init__(self, batch: Batch) -> None:
        super().__init__(batch)
        self._terms = batch.options.terms
        self._final_cost = batch.options.rewarded.final_cost
        self._design_of = batch.design_of
        self._finished = batch.finished
        self._start = geometry(batch.options.start)
        self._final_values = np.zeros(batch.size)
        self._term_costs = np.zeros(batch.size)
        if self._final_cost:
            self.final_info[self._final_cost.metric] = self._final_values
        if self._terms:
            self.final_info["terms"] = self._term_costs

    @staticmethod
    def is_needed(options: Options) -> bool:
        has_maps = "density" in options.obs_keys or "congestion" in options.obs_keys
        has_costs = bool(options.terms or options.rewarded.final_cost)
        return has_maps or has_costs or bool(options.design.clusters)

    def run(self, rules: Rules, state: State, scratch: Scratch, output: Output, work: Work) -> None:
        share = slice(work.start, work.stop)
        done = state.episodes["done"]
        for i in np.flatnonzero(done[share] & (work.commands[share] != OBSERVE)).tolist():
            self._finish(rules, state, output, work.start + i)
        if output.density.size or output.congestion.size:
            for e in range(work.start, work.stop):
                nodes = self._finished[e] if done[e] else self._nodes(rules, state, e)
                cost = evaluator_of(self._design_of(e))(nodes)
                _write_map(cost.density_map, output.density, e)
                _write_map(cost.congestion_map, output.congestion, e)

    def _nodes(self, rules: Rules, state: State, e: int) -> Geometry:
        """Where everything stands in environment `e`, with the clusters as they began."""
        start = geometry(Placement(self._design_of(e), {})) if rules.varies else self._start
        return with_moves(start, *placed_moves(rules, state, e))

    def _finish(self, rules: Rules, state: State, output: Output, e: int) -> None:
        """Correct the last reward, so that the return includes every cost."""
        design = self._design_of(e)
        episode = state.episodes[e]
        nodes = self._nodes(rules, state, e)
        gain = episode.gain
        if design.clusters:
            nodes, growth = spread_clusters(design, nodes, episode, rules.inverse_scale)
            gain = episode.score if rules.scores else gain - growth * rules.inverse_scale
        self._finished[e] = nodes
        if cost := self._final_cost:
            self._final_values[e] = cost.read(design, nodes)
            gain = -cost.loss(design, self._final_values[e]) - episode.violations
        if self._terms:
            macros = placed_macros(design, rules, state, e)
            placement = Placement(design, macros, cluster_positions(design, nodes))
            self._term_costs[e] = cost_of(self._terms, placement)
            gain -= self._term_costs[e]
        episode.reward += gain - episode.gain
        episode.gain = gain
        if output.progress.size:
            progress = output.progress[e * PROGRESS :]
            progress[SCALED_HPWL] = episode.hpwl * rules.inverse_scale
            progress[GAIN] = gain


def spread_clusters(
    design: Design, nodes: Geometry, episode: Record, inverse_scale: float
) -> tuple[Geometry, float]:
    """Place the clusters around the macros, and correct an ended episode's HPWL and score.

    It gives the new nodes, and the HPWL's growth.
    """
    nodes = cached_on(design, Spreader).around(nodes)
    growth = hpwl(design, nodes) - episode.hpwl
    episode.hpwl += growth
    die_area = design.die.width * design.die.height
    r_area = area_term(1.0, episode.placed_area, episode.area, die_area)
    episode.score = total_score(episode.violations, episode.hpwl * inverse_scale, r_area)
    return nodes, growth


def _write_map(values: Array, out: Array, e: int) -> None:
    if out.size:
        out.reshape(-1, values.size)[e] = values.ravel().clip(0, MAP_LIMIT)


class TimingAndIntent(Stage):
    """Times the placement, rewards its slack if that is the objective, and checks the intent."""

    def __init__(self, batch: Batch) -> None:
        super().__init__(batch)
        design = batch.options.design
        self._options = batch.options
        self._finished = batch.finished
        self._start = node_table(geometry(batch.options.start))
        self._done = batch.state.episodes["done"]
        self._results = np.zeros(batch.size, RESULT)
        self._timings: dict[int, EpisodeTiming] = {}  # by each thread's first environment
        self.final_info = {
            **{key: self._results[key] for key in ("wns_ps", "tns_ps", "power_mw", "timing")},
            "timing_estimated": np.full(batch.size, is_estimate(design, "timing")),
            "power_estimated": np.full(batch.size, is_estimate(design, "power")),
        }
        if design.intent:
            self.step_info = {"intent": np.full(batch.size, design.intent.hash, object)}
            self.final_info |= {key: self._results[key] for key in ("met", "shortfall", "penalty")}
            self.final_info["complete"] = np.full(batch.size, design.intent.complete)

    @staticmethod
    def is_needed(options: Options) -> bool:
        return options.design.intent is not None or options.rewarded.reports_timing

    def run(self, rules: Rules, state: State, scratch: Scratch, output: Output, work: Work) -> None:
        if work.start not in self._timings:
            rewards = self._options.rewarded.metric == "timing"
            self._timings[work.start] = episode_timing(self._options.start, self._results, rewards)
        timing = self._timings[work.start]
        if not (timing.rewards or np.count_nonzero(self._done[work.start : work.stop])):
            return
        if not self._options.design.clusters:
            _adjust_rewards(rules, state, timing, output, work)
            return
        for e in range(work.start, work.stop):
            timing.nodes[:] = node_table(self._finished[e]) if self._done[e] else self._start
            _adjust_rewards(rules, state, timing, output, Work(work.commands, e, e + 1))


STAGES: tuple[type[Stage], ...] = (
    PlantedDesigns,  # first, as a reset in the transition needs its design
    Transition,
    OptimalityGap,
    ShortList,
    FinalCosts,
    TimingAndIntent,  # last, as it times the clusters where `FinalCosts` has placed them
)
