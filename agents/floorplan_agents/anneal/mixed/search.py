"""One chain's cooling where there are no limits, from one legal placement to the next."""

from threading import Event

import numpy as np

from floorplan_agents.anneal.budget import ChainBudget
from floorplan_agents.anneal.mixed.chain import MixedChain
from floorplan_agents.anneal.mixed.user_terms import UserTerms
from floorplan_env import Placement
from floorplan_env.model.terms import Term

ROUND_MOVES_PER_BODY = 8
FEWEST_ROUND_MOVES = 2_000
FEWEST_ROUNDS = 50

FIRST_TEMPERATURE = 0.3  # a cluster's, as a share of the wirelength's cost for each body
TEMPERATURE_FALL = 50.0
WARM_SKIP = 0.5  # the share of the cooling that is skipped from a start worth keeping

# At first more bins are priced than the proxy cost counts. Else nothing would pay for relieving
# the first of many equally full bins.
FIRST_BREADTH = 2.0
NARROWED = 0.8  # the share of the cooling from which they are as many


def breadth_at(done: float) -> float:
    """How many times as many bins as the proxy cost counts are priced, at this share of cooling."""
    return 1 + (FIRST_BREADTH - 1) * max(0.0, 1 - done / NARROWED)


class MixedSearch:
    """Cools once over the budget. `best` is the best placement so far, and `loss` its cost."""

    def __init__(
        self, chain: MixedChain, terms: tuple[Term, ...], random: np.random.Generator
    ) -> None:
        self._chain = chain
        self._terms = terms
        self._random = random
        self._best_bodies = chain.state.bodies.copy()
        self.loss = np.inf

    @property
    def best(self) -> Placement:
        return self._chain.placement(self._best_bodies)

    def run(self, warm: bool, stop: Event, budget: ChainBudget) -> None:
        chain = self._chain
        weights = self._chain.weights
        status = self._chain.status
        moving_bodies = len(chain.state.macros) + len(chain.state.clusters)
        round_moves = max(FEWEST_ROUND_MOVES, ROUND_MOVES_PER_BODY * moving_bodies)
        macro_weight = chain.macro_weight()
        wire_cost = weights.per_length * status.length or 1e-3 * chain.cost() or 1e-9
        hottest = FIRST_TEMPERATURE * wire_cost / len(chain.state.bodies)
        status.heat = max(1.0, weights.macro_temperature / hottest)
        skipped = WARM_SKIP if warm else 0.0
        user_terms = None
        if self._terms:
            user_terms = UserTerms(chain, self._terms, self._random, budget.deadline)
        while True:
            loss = chain.cost() + (user_terms.cost if user_terms else 0.0)
            if loss < self.loss:
                self._best_bodies[:] = chain.state.bodies
                self.loss = loss
            if (used := budget.used) >= 1 or stop.is_set():
                return
            done = used + skipped * (1 - used)
            status.temperature = hottest / TEMPERATURE_FALL**done
            chain.set_levels(breadth_at(done))
            moves = max(1, int(min(round_moves, budget.moves / FEWEST_ROUNDS, budget.batch)))
            (user_terms or chain).anneal(moves, macro_weight)
            budget.spend(moves, used)
