"""Users' cost terms, which are Python, beside a chain whose moves are compiled.

A term is a black box, and slow. So the judge finds out which macros it depends on, takes those
from the kernel, and weighs each of their moves itself. All else anneals at full speed.
"""

import math

import numpy as np

from floorplan_agents.anneal.mixed.chain import Chain
from floorplan_agents.deadline import Deadline
from floorplan_env.kernels.layout import Array
from floorplan_env.model.terms import Term, cost_of

HEARINGS, TRIES = 50, 200  # moves weighed in a round, and proposals to find a legal one
PROBES = 2
PROBING_SHARE = 0.2  # of the time that is left, for one search for the macros that matter


class UserTerms:
    def __init__(
        self, chain: Chain, terms: tuple[Term, ...], random: np.random.Generator, deadline: Deadline
    ) -> None:
        self._chain, self._terms, self._random = chain, terms, random
        self._deadline = deadline
        self._macros, bodies = chain.state.macros[:0], chain.state.bodies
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
        """Find by halving the kernel's macros whose change of place changes the cost.

        Those that there is no time to clear of suspicion count as found.
        """
        chain, deadline = self._chain, self._deadline.part(PROBING_SHARE)
        groups = [chain.state.macros]
        found: list[int] = []
        while groups and not deadline.passed:
            group, mixed = groups.pop(), before.copy()
            mixed[group] = after[group]
            if len(group) and self._cost(mixed) != self.cost:
                found += group.tolist() if len(group) == 1 else []
                groups += np.array_split(group, 2) if len(group) > 1 else []
        found += [macro for group in groups for macro in group.tolist()]
        self._macros = np.union1d(self._macros, found).astype(np.int64)
        chain.state = chain.state._replace(macros=np.setdiff1d(chain.state.macros, self._macros))

    def _allows(self, rise: float) -> bool:
        status = self._chain.status
        return bool(rise < -status.temperature * status.heat * math.log1p(-self._random.random()))

    def anneal(self, moves: int, macro_weight: float) -> None:
        """The kernel's round, which is undone if the terms dislike it, and then the judge's."""
        chain, before = self._chain, self._chain.state.bodies.copy()
        chain.anneal(moves, macro_weight)
        cost = self._cost(chain.state.bodies)
        if cost != self.cost:
            self._take_over(before, chain.state.bodies)
            if self._allows(cost - self.cost):
                self.cost = cost
            else:
                chain.state.bodies[:] = before
                chain.anneal(0)
        for _ in range(HEARINGS * bool(len(self._macros))):
            if self._deadline.passed:
                break
            if (bodies := chain.propose(self._macros, TRIES)) is not None:
                cost = self._cost(bodies)
                accepted = self._allows(chain.status.rise + cost - self.cost)
                chain.settle(accepted)
                self.cost = cost if accepted else self.cost
