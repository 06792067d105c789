"""One chain's search for timing, or within limits: cycles of cooling, clearing and polishing."""

import math
from threading import Event

import numpy as np

from floorplan_agents.anneal.budget import ChainBudget
from floorplan_agents.anneal.lattice.search import QUENCH_SECONDS
from floorplan_agents.anneal.mixed.chain import MixedChain
from floorplan_agents.anneal.mixed.penalties import PenaltyController
from floorplan_agents.anneal.mixed.search import breadth_at
from floorplan_agents.anneal.mixed.user_terms import UserTerms
from floorplan_agents.anneal.request import Limits
from floorplan_agents.deadline import NEVER, Deadline
from floorplan_env import Placement
from floorplan_env.measures import Rank
from floorplan_env.model.terms import Term

FEW_BODIES = 100  # so few soon find their way back from a high temperature

# The length of a round, in moves.
SWEEPS_PER_ROUND = 2
FEWEST_ROUND_MOVES = 2_000
MOST_ROUND_WORK = 10**7  # its moves times the macros, so that it ends soon

# The length of a cycle.
FEWEST_ROUNDS = 25
FEWEST_CYCLE_MOVES = 20_000
MOVES_PER_CUBED_BODY = 2
MOVES_TO_CLEAR = 300  # for each body. A shorter cycle allows no overlap, as it could not clear it

# Four values start at `FIRST_`, and fall or rise by a factor in each cycle.
FIRST_TEMPERATURE = 0.4  # as a share of the costs for each body
TEMPERATURE_FALL = 80.0
FIRST_SOFTNESS = 0.04  # of the soft minimum of slacks, as a share of the delay across the die
SOFTNESS_FALL = 50.0
FIRST_PRICE = 0.3  # the least for covering a mean macro, in the costs for each body
PRICE_RISE = 35.0
FIRST_OVERLAP = 0.3  # the target, as a share of the moving macros' area
OVERLAP_FALL = 45.0

MOST_PRICE = 1e4  # for covering a mean macro, in the costs of the whole placement
CUSHION = 0.03  # the share of a limit that is left unused at first, for the clearing to take
CLEARING = 0.8  # the share of the cooling from which the target overlap is 0
CLEARING_FALL = 10.0  # the further factor by which the temperature falls from then on
JAMMED = 0.96  # the share of a cycle at which one that still has overlaps is given up

# By how many powers of e the price of overlap, and a limit's weight, can change in a cycle.
PRICE_RATE = 50.0
WEIGHT_RATE = 40.0
LONGEST_STEP = 0.5  # and at once

# Shares of the cooling that a cycle skips.
WARM_SKIP = 0.5  # from a start of many bodies
REHEAT_SKIPS = 0.15, 0.55  # the range, from the best placement so far
EXPLORING = 0.5  # the share of the budget in which cycles skip nothing


class ConstrainedSearch:
    """Anneals with the timer in the loop, and with a penalty for each limit that is missed.

    Unless congestion counts, macros may overlap at a price until late in each cycle. `best` is the
    best legal placement so far, and `rank` is its rank.
    """

    def __init__(
        self,
        chain: MixedChain,
        objective: str,
        terms: tuple[Term, ...],
        random: np.random.Generator,
        limits: Limits | None = None,
        deadline: Deadline = NEVER,
    ) -> None:
        state = chain.state
        self._chain = chain
        self._random = random
        self._controller = PenaltyController(chain, objective, limits)
        self._may_overlap = not chain.weights.congestion
        self._best_bodies = state.bodies.copy()
        self._moving_bodies = max(1, len(state.macros) + len(state.clusters))
        self._macro_weight = chain.macro_weight()
        macros = state.bodies[: len(chain.start.design.macros)]
        areas = macros["width"] * macros["height"]
        self._moving_area = areas[state.macros].sum()
        self._mean_area = areas.mean()
        self._relative_price = 0.0  # of overlap, as a share of the controller's `cost_scale`
        self._user_terms = UserTerms(chain, terms, random, deadline) if terms else None
        self.rank = Rank(violations=0, constraints=math.inf, goals=math.inf, loss=math.inf)
        self._keep_if_best()

    @property
    def best(self) -> Placement:
        return self._chain.placement(self._best_bodies)

    def run(self, warm: bool, stop: Event, budget: ChainBudget) -> None:
        """Run cycles until the budget is spent. If `warm`, the start is worth keeping."""
        cycle_moves = max(FEWEST_CYCLE_MOVES, MOVES_PER_CUBED_BODY * self._moving_bodies**3)
        few = self._moving_bodies <= FEW_BODIES
        cycles = 0
        while (used := budget.used) < 1 and not stop.is_set():
            # A few bodies forget their start in the first cycle, so a second goes back to the best.
            fewest = 2 if warm and few and not cycles else 1
            planned = max(fewest, round((1 - used) * budget.moves / cycle_moves))
            if not cycles:
                skipped = WARM_SKIP if warm and not few else 0.0
            elif planned == 1 or used > EXPLORING:
                skipped = self._random.uniform(*REHEAT_SKIPS)
            else:
                skipped = 0.0
            self._cycle(skipped, used + (1 - used) / planned, stop, budget)
            cycles += 1

    def run_one_cycle(self, skipped: float, stop: Event, budget: ChainBudget) -> None:
        """Spend the whole budget on a cycle that skips this share of the cooling."""
        self._cycle(skipped, 1.0, stop, budget)

    def _cycle(self, skipped: float, end: float, stop: Event, budget: ChainBudget) -> None:
        """Cool from the best placement, until the share `end` of the budget is used."""
        status, rules = self._chain.status, self._chain.problem.rules[0]
        round_moves = max(FEWEST_ROUND_MOVES, SWEEPS_PER_ROUND * rules.sweep)
        round_moves = int(min(round_moves, MOST_ROUND_WORK / rules.macros))
        start = budget.used
        can_clear = (
            (end - start) * budget.moves > MOVES_TO_CLEAR * self._moving_bodies
            and round_moves >= self._moving_bodies
        )
        self._relative_price = 0.0
        self._restore_best(allows_overlap=self._may_overlap and can_clear, tight=skipped > 0)
        while (used := budget.used) < end and not stop.is_set():
            cycle_moves = max(1.0, (end - start) * budget.moves)
            moves = max(1, int(min(round_moves, cycle_moves / FEWEST_ROUNDS, budget.batch)))
            share = (used - start) / (end - start)
            if share > JAMMED and status.allows_overlap:
                self._restore_best(allows_overlap=False, tight=True)
            self._round(skipped + (1 - skipped) * share, moves, cycle_moves)
            budget.spend(moves, used)
        quench = Deadline(QUENCH_SECONDS)
        while stop.is_set() and status.allows_overlap and not quench.passed:
            self._round(1.0, round_moves, 1.0)

    def _restore_best(self, allows_overlap: bool, tight: bool) -> None:
        """Go back to the best placement. The outline is `tight` around it, or else the die."""
        chain = self._chain
        status = self._chain.status
        rules = self._chain.problem.rules[0]
        chain.state.bodies[:] = self._best_bodies
        chain.state.penalty_weights[:] = 0
        chain.anneal(0)
        if self._user_terms:
            self._user_terms.recount()
        self._controller.set_prices(0.0)
        outline = rules.width, rules.height
        if tight and (status.per_area or status.per_oversize):
            outline = self._controller.extent()
        status.outline_x, status.outline_y = np.maximum(outline, rules.overlap_margin)
        status.allows_overlap = allows_overlap

    def _round(self, done: float, moves: int, cycle_moves: float) -> None:
        """Make some of the cycle's moves, with the share `done` of the cooling behind."""
        chain = self._chain
        controller = self._controller
        status = self._chain.status
        rules = chain.problem.rules[0]
        controller.set_prices(CUSHION * (1 - done))
        scale = controller.cost_scale or 1e-9
        bodies = len(self._best_bodies)

        hottest = FIRST_TEMPERATURE * scale / bodies
        cleared = max(0.0, (done - CLEARING) / (1 - CLEARING))
        status.temperature = hottest / TEMPERATURE_FALL**done / CLEARING_FALL**cleared
        status.heat = max(1.0, chain.weights.macro_temperature / hottest)
        status.softness = FIRST_SOFTNESS * controller.die_delay / SOFTNESS_FALL**done

        target = FIRST_OVERLAP * self._moving_area / OVERLAP_FALL ** (done / CLEARING)
        status.target_overlap = target if self._may_overlap and done < CLEARING else 0.0
        price_step = PRICE_RATE * min(rules.sweep, moves) / cycle_moves
        status.penalty_growth = math.exp(min(price_step, LONGEST_STEP))
        least_price = FIRST_PRICE * PRICE_RISE**done / bodies / self._mean_area
        status.price = max(self._relative_price, least_price) * scale
        status.max_price = MOST_PRICE * scale / self._mean_area
        if rules.filled:
            chain.set_levels(breadth_at(done))

        (self._user_terms or chain).anneal(moves, self._macro_weight)
        self._relative_price = status.price / scale
        if controller.is_limited or not status.allows_overlap:
            self._keep_if_best()
        if controller.is_limited:
            controller.update_weights(min(WEIGHT_RATE * moves / cycle_moves, LONGEST_STEP))

    def _keep_if_best(self) -> None:
        rank = self._controller.measure()
        if self._user_terms:
            rank = rank._replace(loss=rank.loss + self._user_terms.cost)
        if rank < self.rank and not self._chain.status.allows_overlap:
            self._best_bodies[:] = self._chain.state.bodies
            self.rank = rank
