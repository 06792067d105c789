"""One chain's cooling, and the best that it passes."""

from threading import Event

import numpy as np

from floorplan_agents.anneal.budget import Budget
from floorplan_agents.anneal.mixed.chain import Chain
from floorplan_agents.anneal.mixed.user_terms import UserTerms
from floorplan_env import Placement
from floorplan_env.model.terms import Term

MOVES_PER_BODY, FEWEST_MOVES, FEWEST_ROUNDS = 8, 2_000, 50  # in a round
# A cluster's first temperature, as a share of the wirelength's cost for each body.
HOT, COOLING = 0.3, 50.0
# The priced share of the bins shrinks from so many times the proxy's own, until `NARROWED`. Else
# nothing would pay for relieving the first of many equally full bins.
BREADTH, NARROWED = 2.0, 0.8
WARM = 0.5  # the share of the cooling that a user's start skips


def breadth_at(done: float) -> float:
    return 1 + (BREADTH - 1) * max(0.0, 1 - done / NARROWED)


class MixedSearch:
    def __init__(self, chain: Chain, terms: tuple[Term, ...], random: np.random.Generator) -> None:
        self._chain, self._terms, self._random = chain, terms, random
        self._bodies, self.loss = chain.state.bodies.copy(), np.inf

    @property
    def best(self) -> Placement:
        return self._chain.placement(self._bodies)

    def run(self, warm: bool, stop: Event, budget: Budget) -> None:
        chain, weights, status = self._chain, self._chain.weights, self._chain.status
        macros, clusters = len(chain.state.macros), len(chain.state.clusters)
        moves = max(FEWEST_MOVES, MOVES_PER_BODY * (macros + clusters))
        macro_weight = max(1.0, weights.macro_turns * clusters / (macros or 1))
        wires = weights.per_length * status.length or 1e-3 * chain.cost() or 1e-9
        hot = HOT * wires / len(chain.state.bodies)
        status.heat = max(1.0, weights.macro_temperature / hot)
        user_terms = (
            UserTerms(chain, self._terms, self._random, budget.deadline) if self._terms else None
        )
        while True:
            loss = chain.cost() + (user_terms.cost if user_terms else 0.0)
            if loss < self.loss:
                self._bodies[:], self.loss = chain.state.bodies, loss
            if (used := budget.used) >= 1 or stop.is_set():
                return
            done = used + WARM * warm * (1 - used)
            status.temperature = hot / COOLING**done
            chain.set_levels(breadth_at(done))
            count = max(1, min(moves, int(min(budget.moves / FEWEST_ROUNDS, budget.batch))))
            (user_terms or chain).anneal(count, macro_weight)
            budget.spend(count, used)
