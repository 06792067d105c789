"""One chain of the slicing annealer: cycles of cooling, each from a new tree."""

import math
from threading import Event
from typing import NamedTuple

import numpy as np

from floorplan_agents.anneal import rng
from floorplan_agents.anneal.budget import ChainBudget
from floorplan_agents.anneal.slicing.kernels.rounds import run_round
from floorplan_agents.anneal.slicing.kernels.slicing_records import (
    PREPLACED,
    STAMPS,
    STATUS,
    Slicing,
)
from floorplan_agents.anneal.slicing.problem import SlicingProblem
from floorplan_agents.anneal.slicing.trees import first_tree
from floorplan_env.contest import GAP_WEIGHT, VIOLATION_WEIGHT
from floorplan_env.kernels.jit import LazyKernel
from floorplan_env.kernels.records import Array
from floorplan_env.model.geometry import Flags, Floats

ROUNDS = 100  # in a cycle
CYCLE_MOVES = 15  # times the blocks squared. A budget of k * k times as many has k cycles.
SPARED = 0.06  # of a cycle: for going on if nothing is legal yet
WARM = 0.3  # the share of the cooling that is skipped for a start

# Each moves geometrically between these values, at the shares `KNOTS` of a cycle.
KNOTS = (0.0, 0.9, 1.0)
TEMPERATURE = (0.35, 0.012, 0.004)  # times the number of blocks
PER_OVERFLOW = (0.8, 15.0, 150.0)  # for all the blocks' area
PER_MISS = (0.02, 0.6, 0.6)  # in violations
PER_GAP = (0.15, 0.3, 0.3)  # in violations, for the side of a mean block
PER_ASPECT = (0.03, 0.06, 0.2)  # for that side's length past `MOST_ASPECT`, times the blocks
REACH = (1.5, 0.6, 0.6)  # in sides of a mean block

# A good floorplan's mean wire, in its own sides, and its area over that of its blocks.
USUAL_WIRE = 0.29
USUAL_AREA = 1.03
# Wires usually end shorter than the reference's, which earns nothing. Violations always cost.
VIOLATION_PREMIUM = 2.0
MOST_ASPECT = 4.0  # beyond which a block pays a little, although the contest has no bound
LEAST_PADDING = 0.05  # these two in mean blocks' areas
LEAST_OVERFLOW = 0.02

# A penalty's weight grows in each round that ends with it paid, and otherwise decays.
OVERFLOW_WEIGHTS = (1.0, 2.0, 4.0)  # the least, by a block's kind
OVERFLOW_GROWTH = (1.1, 1.3, 1.4)
MOST_OVERFLOW_WEIGHT = 1e4  # times the least
PREPLACED_MISS_WEIGHT = 3.0  # as only the outline can come to it
MISS_GROWTH = 1.15
MOST_MISS_WEIGHT = 10.0
DECAY = 0.93

_run_round = LazyKernel(run_round, also=[rng])


class SlicingRank(NamedTuple):
    overflowing: float  # blocks that do not fit
    cost: float
    violations: int = 0


class SlicingSearch:
    """`best` has each block's x0, y0, x1 and y1, or NaN for one that does not fit."""

    def __init__(self, problem: SlicingProblem, random: np.random.Generator) -> None:
        self._problem = problem
        self._random = random
        self._is_warm = not np.isnan(problem.centres).any()
        self.rank = SlicingRank(math.inf, math.inf)
        self.best = _rectangles(problem.leaves)
        self.best[problem.blocks["kind"] != PREPLACED] = np.nan

    def run(self, stop: Event, budget: ChainBudget) -> None:
        cycles = max(1, math.isqrt(int(budget.moves / (CYCLE_MOVES * self._problem.count**2))))
        for cycle in range(1, cycles + 1):
            if stop.is_set() or budget.used >= 1:
                return
            self._cool(cycle / cycles, stop, budget)

    def _cool(self, end: float, stop: Event, budget: ChainBudget) -> None:
        """One cycle, until the share `end` of the budget."""
        chain = _Chain(self._problem, self._random)
        began = budget.used
        span = max((end - began) * (1 - SPARED), 1e-9)
        skipped = WARM if self._is_warm else 0.0
        while not stop.is_set() and (since := budget.used) < end:
            share = (since - began) / span
            if share >= 1 and chain.has_best:
                break
            moves = budget.moves * span / ROUNDS / (1 if share < 1 else ROUNDS * SPARED)
            moves = math.ceil(min(moves, budget.batch))
            chain.run_round(skipped + (1 - skipped) * share, moves)
            budget.spend(moves, since)
            if chain.rank < self.rank:
                self.rank = chain.rank
                self.best = chain.best


class _Chain:
    """A tree and its prices. A cost of 1 is about that of doubling the contest's cost."""

    def __init__(self, problem: SlicingProblem, random: np.random.Generator) -> None:
        self._problem = problem
        count = problem.count
        nodes = first_tree(problem, random)
        self._state = Slicing(
            nodes=nodes,
            kept=nodes.copy(),
            blocks=problem.blocks.copy(),
            groups=problem.groups.copy(),
            members=problem.members.copy(),
            partners=problem.partners,
            weights=problem.weights.ravel(),
            xs=np.zeros(problem.weights.shape[1], np.float32),
            ys=np.zeros(problem.weights.shape[1], np.float32),
            pins=problem.pins,
            lists=np.zeros((STAMPS + 1, len(nodes) + 1), np.int64),
            gaps=np.zeros(len(problem.members), np.float32),
            best=np.zeros((count, 4)),
        )
        self._side = math.sqrt(problem.area / count)
        self._per_violation = VIOLATION_WEIGHT / max(problem.violations, 1)
        self._statuses = np.zeros(1, STATUS)
        self._status = self._statuses[0]
        self._set_constants()
        self._status["random"] = random.integers(2**63)
        self._reweigh()

    def _set_constants(self) -> None:
        problem = self._problem
        status = self._status
        status["blocks"] = problem.count
        status["stamp"] = 1
        status["block_side"] = self._side
        status["table_start"] = -problem.table_step
        status["table_step"] = problem.table_step
        status["least_padding"] = LEAST_PADDING * self._side**2
        status["least_overflow"] = LEAST_OVERFLOW * self._side**2
        status["most_aspect"] = MOST_ASPECT
        status["free_area"] = USUAL_AREA * problem.area
        status["per_area"] = GAP_WEIGHT / problem.area
        status["per_violation"] = VIOLATION_PREMIUM * self._per_violation
        # A pin is on the edge, near its block, so its wire counts half.
        weight = problem.block_weight + problem.pin_weight / 2
        status["per_wire"] = weight and GAP_WEIGHT / (USUAL_WIRE * weight * math.sqrt(problem.area))
        status["wire"] = problem.pins[:, 1].sum()  # with every centre at the origin
        status["best_cost"] = math.inf

    def run_round(self, share: float, moves: int) -> None:
        """At the prices for that share of the cycle."""

        def now(values: tuple[float, ...]) -> float:
            return math.exp(np.interp(share, KNOTS, np.log(values)))

        status = self._status
        status["temperature"] = now(TEMPERATURE) / self._problem.count
        status["per_overflow"] = now(PER_OVERFLOW) / self._problem.area
        status["per_miss"] = now(PER_MISS) * self._per_violation
        status["per_gap"] = now(PER_GAP) * self._per_violation / self._side
        status["per_aspect"] = now(PER_ASPECT) / self._problem.count / self._side
        status["reach"] = now(REACH) * self._side
        status["moves"] = moves
        _run_round(self._statuses, self._state, 0, 0, 0)
        self._reweigh()

    def _reweigh(self) -> None:
        blocks = self._state.blocks
        groups = self._state.groups
        leaves = self._state.nodes[: len(blocks)]
        kinds = blocks["kind"]
        least = np.take(OVERFLOW_WEIGHTS, kinds)
        growth = np.take(OVERFLOW_GROWTH, kinds)
        _adapt(
            blocks["overflow_weight"], leaves["overflow"] > 0, growth, least, MOST_OVERFLOW_WEIGHT
        )
        least = np.where(kinds == PREPLACED, PREPLACED_MISS_WEIGHT, 1.0)
        _adapt(blocks["miss_weight"], leaves["miss"] > 0, MISS_GROWTH, least, MOST_MISS_WEIGHT)
        _adapt(groups["weight"], groups["breaks"] > 0, MISS_GROWTH, 1.0, MOST_MISS_WEIGHT)

    @property
    def has_best(self) -> bool:
        return math.isfinite(self._status["best_cost"])

    @property
    def rank(self) -> SlicingRank:
        status = self._status
        overflowing = 0 if self.has_best else int(status["overflowing"])
        return SlicingRank(overflowing, float(status["best_cost"]), int(status["best_violations"]))

    @property
    def best(self) -> Floats:
        """The best legal floorplan, or else those blocks of the present one that fit."""
        if self.has_best:
            return self._state.best.copy()
        leaves = self._state.nodes[: self._problem.count]
        corners = _rectangles(leaves)
        stays = self._state.blocks["kind"] == PREPLACED
        depth = np.minimum(corners[:, None, 2:], corners[stays, 2:])
        depth -= np.maximum(corners[:, None, :2], corners[stays, :2])
        is_lost = (leaves["overflow"] > 0) | (depth.min(axis=2) > 0).any(axis=1)
        corners[is_lost & ~stays] = np.nan
        return corners


def _rectangles(leaves: Array) -> Floats:
    return np.column_stack([leaves[key] for key in ("x0", "y0", "x1", "y1")]).astype(np.float64)


def _adapt(
    weights: Floats, is_paid: Flags, growth: Floats | float, least: Floats | float, most: float
) -> None:
    weights[:] = np.clip(weights * np.where(is_paid, growth, DECAY), least, most * least)
