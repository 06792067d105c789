"""Users' cost terms, which are Python, beside a chain whose moves are compiled.

A term is a black box, and slow. So `UserTerms` finds out which macros the terms depend on, and
accepts or rejects each of their moves in Python. All other bodies anneal in the kernel.
"""

import math

import numpy as np

from floorplan_agents.anneal.mixed.chain import MixedChain
from floorplan_agents.deadline import Deadline
from floorplan_env.kernels.records import Array
from floorplan_env.model.terms import Term, cost_of

PYTHON_MOVES = 50  # in each round
TRIES = 200  # proposals to find one legal move
PROBES = 2  # random placements that are tried at first, to find the macros that matter
PROBING_SHARE = 0.2  # of the time that is left, for one search for the macros that matter


class UserTerms:
    """Anneals a chain with cost terms added. `cost` is their sum for its present bodies."""

    def __init__(
        self,
        chain: MixedChain,
        terms: tuple[Term, ...],
        random: np.random.Generator,
        deadline: Deadline,
    ) -> None:
        self._chain = chain
        self._terms = terms
        self._random = random
        self._deadline = deadline
        self._macros = chain.state.macros[:0]  # those that the terms depend on
        bodies = chain.state.bodies
        self.cost = self._cost(bodies)
        die = chain.start.design.die
        for _ in range(PROBES):
            scattered = bodies.copy()
            scattered["left"] = random.uniform(0, die.width, len(bodies))
            scattered["bottom"] = random.uniform(0, die.height, len(bodies))
            self._take_over(bodies, scattered)

    def recount(self) -> None:
        self.cost = self._cost(self._chain.state.bodies)

    def _cost(self, bodies: Array) -> float:
        return cost_of(self._terms, self._chain.placement(bodies))

    def _take_over(self, before: Array, after: Array) -> None:
        """Find by bisection the macros whose move changes the cost, and take them from the kernel.

        Those that there is no time to rule out count as found.
        """
        chain = self._chain
        deadline = self._deadline.part(PROBING_SHARE)
        groups = [chain.state.macros]
        found: list[int] = []
        while groups and not deadline.passed:
            group = groups.pop()
            mixed = before.copy()
            mixed[group] = after[group]
            if len(group) and self._cost(mixed) != self.cost:
                if len(group) == 1:
                    found += group.tolist()
                else:
                    groups += np.array_split(group, 2)
        found += [macro for group in groups for macro in group.tolist()]
        self._macros = np.union1d(self._macros, found).astype(np.int64)
        chain.state = chain.state._replace(macros=np.setdiff1d(chain.state.macros, self._macros))

    def _accepts(self, rise: float) -> bool:
        """Metropolis' rule, at the macros' temperature."""
        status = self._chain.status
        return bool(rise < -status.temperature * status.heat * math.log1p(-self._random.random()))

    def anneal(self, moves: int, macro_weight: float) -> None:
        """Run a round in the kernel, undo it if the terms reject it, and then one in Python."""
        chain = self._chain
        before = self._chain.state.bodies.copy()
        chain.anneal(moves, macro_weight)
        cost = self._cost(chain.state.bodies)
        if cost != self.cost:
            self._take_over(before, chain.state.bodies)
            if self._accepts(cost - self.cost):
                self.cost = cost
            else:
                chain.state.bodies[:] = before
                chain.anneal(0)
        for _ in range(PYTHON_MOVES if len(self._macros) else 0):
            if self._deadline.passed:
                break
            if (bodies := chain.propose(self._macros, TRIES)) is not None:
                cost = self._cost(bodies)
                accepted = self._accepts(chain.status.rise + cost - self.cost)
                chain.settle(accepted)
                self.cost = cost if accepted else self.cost
