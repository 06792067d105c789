"""One chain's search for timing, or within limits: cycles of cooling, clearing and polishing."""

import math
from threading import Event

import numpy as np

from floorplan_agents.anneal.budget import Budget
from floorplan_agents.anneal.lattice.search import QUENCH_SECONDS
from floorplan_agents.anneal.mixed.chain import Chain
from floorplan_agents.anneal.mixed.penalties import Limits, PenaltyController
from floorplan_agents.anneal.mixed.search import breadth_at
from floorplan_agents.anneal.mixed.user_terms import UserTerms
from floorplan_agents.deadline import NEVER, Deadline
from floorplan_env import Placement
from floorplan_env.model.terms import Term

SWEEPS, FEWEST_MOVES, FEWEST_ROUNDS = 2, 2_000, 25  # in a round, and in a cycle
CYCLE, SHORTEST = 2, 20_000  # its moves: times the cube of the bodies, and at least
# Each pair is a first value, and the factor by which it changes in a cycle.
HOT, COOLING = 0.4, 80.0  # temperature, as a share of the costs for each body
SOFT, HARDENING = 0.04, 50.0  # softness, as a share of the delay across the die
PRICE, DEARER = 0.3, 35.0  # the least of covering a mean macro, in the costs for each body
OVERLAP, THINNING = 0.3, 45.0  # what is wished, as a share of the moving macros' area
CUSHION = 0.03  # the share of a limit that is left unused at first, for the clearing to take
# From one share of the cooling no overlap is wished, and at another it is given up as a jam.
CLEARING, JAMMED, FREEZING = 0.8, 0.96, 10.0
PRICE_RATE, WEIGHT_RATE = 50.0, 40.0  # powers of e in a cycle, at most
FEW = 100  # bodies, which soon find their way back from a high temperature
# The shares of the cooling that are skipped from a start of many bodies, and from the best so far.
WARM, REHEATS = 0.5, (0.15, 0.55)
EXPLORING = 0.5  # the share of the budget in which cycles skip nothing
MOST_WORK = 10**7  # a round's moves times the macros, so that it ends soon
HASTY = 300  # moves for each body in a cycle, below which overlaps could not be cleared


class ConstrainedSearch:
    """Unless congestion counts, macros overlap at a price until late in each cycle."""

    def __init__(
        self,
        chain: Chain,
        objective: str,
        terms: tuple[Term, ...],
        random: np.random.Generator,
        caps: Limits | None = None,
        deadline: Deadline = NEVER,
    ) -> None:
        self._chain, self._random, self._allows_overlap = (
            chain,
            random,
            not chain.weights.congestion,
        )
        self._controller, self._bodies = (
            PenaltyController(chain, objective, caps),
            chain.state.bodies.copy(),
        )
        rules, bodies = chain.problem.rules[0], self._bodies[: chain.problem.rules[0].macros]
        self._count = max(1, len(chain.state.macros) + len(chain.state.clusters))
        self._macro_weight = max(
            1.0,
            chain.weights.macro_turns * len(chain.state.clusters) / (len(chain.state.macros) or 1),
        )
        areas = bodies["width"] * bodies["height"]
        self._area, self._mean_area = areas[chain.state.macros].sum(), areas.mean()
        rules.overlap_margin = math.sqrt(self._mean_area) / 4
        held = ~chain.problem.traits["moves"][: len(bodies)]
        held &= [macro.fixed is None for macro in chain.start.design.macros]
        rules.floor_x, rules.floor_y = (
            bodies[side][held].max(initial=rules.overlap_margin) for side in ("right", "top")
        )
        self._user_terms = UserTerms(chain, terms, random, deadline) if terms else None
        self.rank = (math.inf,) * 3
        self._read()

    @property
    def best(self) -> Placement:
        return self._chain.placement(self._bodies)

    def run(self, warm: bool, stop: Event, budget: Budget) -> None:
        ideal, cycles = max(SHORTEST, CYCLE * self._count**3), 0
        few = self._count <= FEW
        skipped = WARM * (warm and not few)
        while (used := budget.used) < 1 and not stop.is_set():
            planned = max(
                1 + (warm and few and not cycles), round((1 - used) * budget.moves / ideal)
            )
            if cycles:
                skipped = (
                    self._random.uniform(*REHEATS) if planned == 1 or used > EXPLORING else 0.0
                )
            self._cycle(skipped, used + (1 - used) / planned, stop, budget)
            cycles += 1

    def reheat(self, skipped: float, stop: Event, budget: Budget) -> None:
        """One cycle for the whole budget, which skips this share of the cooling."""
        self._cycle(skipped, 1.0, stop, budget)

    def _cycle(self, skipped: float, end: float, stop: Event, budget: Budget) -> None:
        status, rules = self._chain.status, self._chain.problem.rules[0]
        most = int(min(max(FEWEST_MOVES, SWEEPS * rules.sweep), MOST_WORK / rules.macros))
        start, self._price = budget.used, 0.0
        ample = (end - start) * budget.moves > HASTY * self._count and most >= self._count
        self._resume(self._allows_overlap and ample, tight=skipped > 0)
        while (used := budget.used) < end and not stop.is_set():
            moves = max(1.0, (end - start) * budget.moves)
            count = max(1, int(min(most, moves / FEWEST_ROUNDS, budget.batch)))
            share = (used - start) / (end - start)
            if share > JAMMED and status.allows_overlap:
                self._resume(allows_overlap=False, tight=True)
            self._round(skipped + (1 - skipped) * share, count, moves)
            budget.spend(count, used)
        grace = Deadline(QUENCH_SECONDS)
        while stop.is_set() and status.allows_overlap and not grace.passed:
            self._round(1.0, most, 1.0)

    def _resume(self, allows_overlap: bool, tight: bool) -> None:
        """From the best placement, in an outline that is `tight` around it or else the die."""
        chain, status, rules = self._chain, self._chain.status, self._chain.problem.rules[0]
        chain.state.bodies[:], chain.problem.traits["penalty_weight"] = self._bodies, 0
        chain.anneal(0)
        if self._user_terms:
            self._user_terms.recount()
        self._controller.set_prices(0.0)
        tight = tight and bool(rules.per_area or rules.per_oversize)
        outline = self._controller.extent() if tight else (rules.width, rules.height)
        status.outline_x, status.outline_y = np.maximum(outline, rules.overlap_margin)
        status.allows_overlap = allows_overlap

    def _round(self, done: float, count: int, moves: float) -> None:
        """`count` of the cycle's `moves`, when the share `done` of the cooling is."""
        chain, controller, status = self._chain, self._controller, self._chain.status
        rules = chain.problem.rules[0]
        controller.set_prices(CUSHION * (1 - done))
        scale = controller.scale or 1e-9
        hot = HOT * scale / len(self._bodies)
        status.temperature = (
            hot / COOLING**done / FREEZING ** max(0.0, (done - CLEARING) / (1 - CLEARING))
        )
        status.heat = max(1.0, chain.weights.macro_temperature / hot)
        status.softness = SOFT * controller.reach / HARDENING**done
        wishes = done < CLEARING and self._allows_overlap
        status.target_overlap = wishes * OVERLAP * self._area / THINNING ** (done / CLEARING)
        status.penalty_growth = math.exp(min(PRICE_RATE * min(rules.sweep, count) / moves, 0.5))
        self._price = max(self._price, PRICE * DEARER**done / len(self._bodies) / self._mean_area)
        status.price, rules.max_price = self._price * scale, 1e4 * scale / self._mean_area
        if rules.filled:
            chain.set_levels(breadth_at(done))
        (self._user_terms or chain).anneal(count, self._macro_weight)
        self._price = status.price / scale
        if controller.limited or not status.allows_overlap:
            self._read()
        if controller.limited:
            controller.reweigh(min(WEIGHT_RATE * count / moves, 0.5))

    def _read(self) -> None:
        constraints, goals, loss = self._controller.read()
        rank = constraints, goals, loss + (self._user_terms.cost if self._user_terms else 0.0)
        if rank < self.rank and not self._chain.status.allows_overlap:
            self._bodies[:], self.rank = self._chain.state.bodies, rank
