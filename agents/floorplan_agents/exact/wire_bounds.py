"""Lower bounds on wirelength, from ever larger sets of nets solved apart from the rest.

The optimum of each set is a cut in every later model that holds those nets. A set is solved
on an open plane, unless one of its pins is fixed.
"""

from collections.abc import Callable

from ortools.sat.python import cp_model

from floorplan_agents.exact.model import SatModel
from floorplan_agents.exact.problem import IntegerProblem
from floorplan_agents.exact.solver import Solver, Tactic

Nets = frozenset[int]

BEAM = 12  # sets solved for each number of macros, or one for each macro if that is more
GIVE_UP_SHARE = 0.05  # the share of the time after which a set is given up, and all larger ones
COMBINING_SECONDS = 0.5


class WireBounds:
    """`cuts` holds the least weighted length of each set of nets that was solved."""

    def __init__(self, problem: IntegerProblem, solver: Solver) -> None:
        self.cuts: dict[Nets, int] = {}
        self.floor = 0  # no placement has a lower weighted length
        self._problem = problem
        self._solver = solver
        self._stop = 0.0  # the solver's seconds left at which tightening ends
        self._gains: dict[Nets, int] = {}  # of a set's optimum over its nets' own

    def tighten(self, seconds: float, raised: Callable[[int], None]) -> None:
        """Solve each net, then sets of them, then all. `raised` is called with each new floor."""
        wires = self._problem.wires
        count = len(self._problem.macros)
        self._stop = max(0.0, self._solver.left - seconds)
        for net in sorted(wires, key=lambda net: len(wires[net].macros)):
            if self._left() > 0:
                self._solve(frozenset([net]), seconds * GIVE_UP_SHARE)
        self.floor = sum(self.cuts.values())
        raised(self.floor)

        waiting = {self._nets_within(set(macros)) for macros in {w.macros for w in wires.values()}}
        for size in range(1, count):
            self._solver.deadline.check()
            same_size = [nets for nets in waiting if len(self._macros(nets)) == size]
            same_size.sort(key=lambda nets: (-self._expected_gain(nets), sorted(nets)))
            same_size = same_size[: max(BEAM, count)]
            finished = all(
                nets in self.cuts or self._solve(nets, seconds * GIVE_UP_SHARE)
                for nets in same_size
            )
            if same_size:
                raised(self._combine())
            if not finished:
                break
            for own in map(self._macros, same_size):
                if self._left() <= 0:
                    return
                touching = {w.macros for w in wires.values() if not own.isdisjoint(w.macros)}
                waiting.update(self._nets_within(own.union(macros)) for macros in touching)

        # With a pin that does not move, this is the whole problem, which the search solves.
        everything = frozenset(wires)
        if not (everything in self.cuts or self._is_anchored(everything)):
            self._solve(everything, seconds)
            raised(self._combine())

    def _left(self) -> float:
        return self._solver.left - self._stop

    def _macros(self, nets: Nets) -> set[int]:
        return {i for net in nets for i in self._problem.wires[net].macros}

    def _nets_within(self, macros: set[int]) -> Nets:
        self._solver.deadline.check()
        wires = self._problem.wires
        return frozenset(net for net in wires if macros.issuperset(wires[net].macros))

    def _is_anchored(self, nets: Nets) -> bool:
        return any(self._problem.wires[net].anchor for net in nets)

    def _sum_of_single_nets(self, nets: Nets) -> int:
        return sum(self.cuts.get(frozenset([net]), 0) for net in nets)

    def _expected_gain(self, nets: Nets) -> float:
        """Sets gain most if they hold a set that gained, and much wire."""
        known = max((gain for part, gain in self._gains.items() if part <= nets), default=0)
        return known + self._sum_of_single_nets(nets) / 4

    def _solve(self, nets: Nets, seconds: float) -> bool:
        if self._left() <= 0:
            return False
        plane = not self._is_anchored(nets)
        model = SatModel(
            self._problem, self._macros(nets), nets, self.cuts, plane, self._solver.deadline
        )
        tactic = Tactic.CORES if self._problem.is_coarse else Tactic.LINEAR
        outcome = self._solver.minimise(model.sat, model.length, min(seconds, self._left()), tactic)
        if len(nets) == 1 or outcome.bound > self._sum_of_single_nets(nets):
            self.cuts[nets] = outcome.bound
            self._gains[nets] = outcome.bound - self._sum_of_single_nets(nets)
        return outcome.finished

    def _combine(self) -> int:
        """Raise the floor to the least total length that meets every cut."""
        sat = cp_model.CpModel()
        most = max(self.cuts.values(), default=0)
        lengths = {net: sat.new_int_var(0, most, "") for net in self._problem.wires}
        for nets, least in self.cuts.items():
            sat.add(sum(lengths[net] for net in sorted(nets)) >= least)
        outcome = self._solver.minimise(
            sat, sum(lengths.values()), COMBINING_SECONDS, Tactic.LINEAR
        )
        self.floor = max(self.floor, most, outcome.bound)
        return self.floor
