"""What the exact kernels cannot price: clusters, the proxy cost, timing, intents and terms."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from floorplan_env.cells.placer import cluster_positions
from floorplan_env.envs.exact.problems import Problem
from floorplan_env.envs.tables import with_moves
from floorplan_env.kernels.exact.records import ExactState
from floorplan_env.kernels.jit import LazyKernel
from floorplan_env.kernels.records import Array
from floorplan_env.measures import OBJECTIVES
from floorplan_env.model.geometry import Geometry, geometry
from floorplan_env.model.orientation import ORIENTATIONS
from floorplan_env.model.parts import Position
from floorplan_env.model.placement import Placement
from floorplan_env.model.terms import cost_of
from floorplan_env.timing.costs import WIRE_WEIGHT
from floorplan_env.timing.episodes import RESULT, EpisodeTiming, episode_timing, time_moves
from floorplan_env.timing.timer import node_table
from floorplan_env.timing.unchecked import is_estimate

TIMING_KEYS = ("wns_ps", "tns_ps", "power_mw", "timing", "timing_estimated", "power_estimated")
INTENT_KEYS = ("met", "shortfall", "penalty", "complete")

_time_moves = LazyKernel(time_moves)


class LoadedProblem:
    """A problem in a row of the engine's tables. `indices` has each slot's place in its design."""

    def __init__(self, problem: Problem, slots: Array) -> None:
        self.problem = problem
        self.slots = slots
        self.timings: dict[int, EpisodeTiming] = {}  # by each thread's first environment

    @cached_property
    def indices(self) -> Array:
        return self.slots["index"].astype(np.int64)

    @cached_property
    def _start(self) -> Geometry:
        return geometry(self.problem.start)

    def nodes(self, moves: Array) -> Geometry:
        """Where everything stands after these moves, by slot. Clusters are as they began."""
        moves = moves[: len(self.slots)]
        macros = self.indices[moves["placed"]]
        moves = moves[moves["placed"]]
        nodes = with_moves(self._start, macros, moves)
        nodes.shape[macros, 0] = moves["width"]
        nodes.shape[macros, 1] = moves["height"]
        return nodes

    def placement(self, moves: Array, nodes: Geometry | None = None) -> Placement:
        """Of the movable macros among these moves, with the clusters of `nodes` or of the start."""
        design = self.problem.design
        positions = {}
        columns = ["slot", "left", "bottom", "orientation", "width", "height"]
        for slot, x, y, code, width, height in moves[columns].tolist():
            macro = design.macros[self.indices[slot]]
            shape = (width, height) if macro.aspect else ()
            if not macro.fixed:
                positions[macro.name] = Position(x, y, ORIENTATIONS[code], *shape)
        clusters = (
            self.problem.start.clusters if nodes is None else cluster_positions(design, nodes)
        )
        return Placement(design, positions, clusters)


class Price(NamedTuple):
    """What the kernel's own objective leaves out of a placement's worth."""

    loss: float | None  # of a `FinalCost` or of timing, which replaces the wirelength
    terms: float
    penalty: float


def info_keys(problem: Problem) -> tuple[str, ...]:
    """Those that `Pricer` adds to the last `info` of an episode."""
    keys: list[str] = []
    if cost := problem.rewarded.final_cost:
        keys.append(cost.metric)
    if problem.terms:
        keys.append("terms")
    if problem.is_timed:
        keys += TIMING_KEYS
    if problem.intent_hash:
        keys += INTENT_KEYS
    return tuple(keys)


class Pricer:
    """Prices the episodes of one engine. `info` has an array for each of `info_keys`."""

    def __init__(self, count: int) -> None:
        self.results = np.zeros(count, RESULT)
        costs = [objective.final_cost for objective in OBJECTIVES.values()]
        keys = [cost.metric for cost in costs if cost]
        self.info = {key: np.zeros(count) for key in (*keys, "terms")}
        for key in (*TIMING_KEYS, *INTENT_KEYS):
            is_result = key in (RESULT.names or ())
            self.info[key] = self.results[key] if is_result else np.zeros(count, np.bool_)

    def price(
        self,
        state: ExactState,
        e: int,
        loaded: LoadedProblem,
        thread: int,
        nodes: Geometry | None = None,
    ) -> Price:
        """Of a whole placement, and it updates `info`. `nodes` are given if the clusters moved."""
        problem = loaded.problem
        loss = self.time(state, e, loaded, thread, nodes) if problem.is_timed else None
        if cost := problem.rewarded.final_cost:
            value = cost.read(problem.design, nodes or loaded.nodes(state.moves[e]))
            self.info[cost.metric][e] = value
            loss = cost.loss(problem.design, value)
        terms = 0.0
        if problem.terms:
            terms = cost_of(
                problem.terms, loaded.placement(state.moves[e, : len(loaded.slots)], nodes)
            )
            self.info["terms"][e] = terms
        return Price(loss, terms, self.results[e].penalty if problem.is_timed else 0.0)

    def time(
        self,
        state: ExactState,
        e: int,
        loaded: LoadedProblem,
        thread: int,
        nodes: Geometry | None = None,
    ) -> float | None:
        """Time any placement, and give its timing cost if that is the objective."""
        problem = loaded.problem
        if thread not in loaded.timings:
            loaded.timings[thread] = episode_timing(problem.start, self.results, rewards=False)
        timing = loaded.timings[thread]
        if nodes is not None:
            timing = timing._replace(nodes=node_table(nodes))
        _time_moves(timing, state.episodes, state.moves, loaded.indices, e)
        result = self.results[e]
        result.timing += WIRE_WEIGHT * state.episodes[e].hpwl / (problem.design.hpwl_scale or 1.0)
        return float(result.timing) if problem.rewarded.metric == "timing" else None

    def label(self, e: int, problem: Problem) -> None:
        """As an episode ends, write the keys of `info` that depend only on its design."""
        if problem.is_timed:
            design = problem.design
            self.info["timing_estimated"][e] = is_estimate(design, "timing")
            self.info["power_estimated"][e] = is_estimate(design, "power")
            self.info["complete"][e] = bool(design.intent and design.intent.complete)
