"""The CP-SAT model of some macros and nets: on the die, or on an open plane."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations, permutations
from typing import Any, NamedTuple

from ortools.sat.python import cp_model

from floorplan_agents.deadline import NEVER, Deadline
from floorplan_agents.exact.problem import IntegerProblem
from floorplan_agents.exact.symmetry import Symmetry, symmetry_of
from floorplan_agents.exact.wiring import Pair

Expression = Any  # an integer, or a linear expression of the solver's
Cuts = Mapping[frozenset[int], int]  # the least weighted length of sets of nets

MAX_PAIRED = 6  # a net on more macros gets a box, not a constraint for each pair


class MacroVariables(NamedTuple):
    """A macro's variables, by axis."""

    low: list[Expression]
    span: list[Expression]
    high: list[Expression]
    taken: list[Expression]  # for each form, whether the macro has it


class SatModel:
    """Placements of `macros` with no overlap, and the weighted `length` of `nets`.

    On the open plane there are no edges and no obstacles, and the largest macro stands still.
    If the deadline passes while it is built, it raises `OutOfTimeError`.
    """

    def __init__(
        self,
        problem: IntegerProblem,
        macros: Iterable[int],
        nets: Iterable[int],
        cuts: Cuts,
        plane: bool,
        deadline: Deadline = NEVER,
    ) -> None:
        self._deadline = deadline
        self.problem = problem
        self.sat = cp_model.CpModel()
        self._nets = sorted(nets)
        self._steps = max(
            f.last[a] + f.span[a] for own in problem.forms for f in own for a in (0, 1)
        )
        largest_first = sorted(macros, key=lambda i: (-problem.macros[i].area, i))
        self.bodies = {i: self._body(i, plane) for i in largest_first}
        self._channels: dict[tuple[int, int, int], Expression] = {}
        self._before = self._keep_apart()
        self.symmetry = symmetry_of(problem, self.bodies, self._nets)
        if plane:
            self._hold_still()
        elif problem.is_obstructed:
            self.symmetry = Symmetry()
            self._keep_off_obstacles()
        lengths = {net: self._length(net) * problem.wires[net].weight for net in self._nets}
        for members, least in cuts.items():
            if members <= lengths.keys():
                self.sat.add(sum(lengths[net] for net in sorted(members)) >= least)
        self.length: Expression = sum(lengths.values())

    def box(self, right: Pair, top: Pair, area: Pair) -> Expression:
        """Hold the farthest edges, and their product, within these ranges. Gives the product."""
        sat = self.sat
        forms = self.problem.forms
        parts = self.problem.extent_parts
        edges = [sat.new_int_var(*limits, "") for limits in (right, top)]
        largest = next(iter(self.bodies.values()))
        for axis, (edge, (_, most)) in enumerate(zip(edges, (right, top), strict=True)):
            ends = [
                body.low[axis] * parts + self._chosen(i, [f.extent[axis] for f in forms[i]])
                for i, body in self.bodies.items()
            ]
            sat.add_max_equality(edge, ends)
            if self.symmetry.shifts:
                sat.add_min_equality(0, [body.low[axis] for body in self.bodies.values()])
            if self.symmetry.mirrors[axis]:
                sat.add((largest.low[axis] + largest.high[axis]) * parts <= edge)
            room = max((most - f.extent[axis]) // parts + f.span[axis] for o in forms for f in o)
            sat.add_cumulative(
                [
                    sat.new_interval_var(b.low[1 - axis], b.span[1 - axis], b.high[1 - axis], "")
                    for b in self.bodies.values()
                ],
                [body.span[axis] for body in self.bodies.values()],
                room,
            )
        product = sat.new_int_var(*area, "")
        sat.add_multiplication_equality(product, edges)
        return product

    def rows(self, solver: cp_model.CpSolver) -> list[tuple[int, int, int]]:
        """Each macro's x, y and index of form in the solver's solution."""
        value = solver.value
        return [
            (value(body.low[0]), value(body.low[1]), list(map(value, body.taken)).index(1))
            for _, body in sorted(self.bodies.items())
        ]

    def _body(self, i: int, plane: bool) -> MacroVariables:
        sat = self.sat
        forms = self.problem.forms[i]
        taken: list[Expression] = [sat.new_bool_var("") for _ in forms]
        sat.add_exactly_one(taken)
        body = MacroVariables([], [], [], taken)
        for axis in (0, 1):
            spans = [f.span[axis] for f in forms]
            lasts = [f.last[axis] for f in forms]
            most = 2 * self._steps if plane else max(lasts)
            low = sat.new_int_var(0, most, "")
            high = sat.new_int_var(0, most + max(spans), "")
            span = sat.new_int_var_from_domain(cp_model.Domain.from_values(spans), "")
            sat.add(span == _chosen(taken, spans))
            sat.add(high == low + span)
            if not plane:
                sat.add(low <= _chosen(taken, lasts))
            body.low.append(low)
            body.span.append(span)
            body.high.append(high)
        return body

    def _chosen(self, i: int, values: Sequence[int]) -> Expression:
        return _chosen(self.bodies[i].taken, values)

    def _keep_apart(self) -> dict[tuple[int, int, int], Expression]:
        """For each axis and ordered pair, whether the first ends before the second starts."""
        sat = self.sat
        before = {}
        for i, j in combinations(self.bodies, 2):
            self._deadline.check()
            keys = [(axis, *pair) for axis in (0, 1) for pair in ((i, j), (j, i))]
            for axis, first, second in keys:
                holds = before[axis, first, second] = sat.new_bool_var("")
                end, start = self.bodies[first].high[axis], self.bodies[second].low[axis]
                self._channels[axis, first, second] = channel = self._channel(axis, first, second)
                sat.add(end + channel <= start).only_enforce_if(holds)
                sat.add(end + channel > start).only_enforce_if(~holds)
            sat.add_bool_or([before[key] for key in keys])
        return before

    def _channel(self, axis: int, first: int, second: int) -> Expression:
        """What the halos need between two macros, in the forms that they take."""
        problem = self.problem
        forms = problem.forms
        if not any(problem.macros[first].halo + problem.macros[second].halo):
            return 0
        table = [[problem.channel(a, b, axis) for b in forms[second]] for a in forms[first]]
        widths = sorted({width for row in table for width in row})
        if len(widths) == 1:
            return widths[0]
        channel = self.sat.new_int_var_from_domain(cp_model.Domain.from_values(widths), "")
        for taken, row in zip(self.bodies[first].taken, table, strict=True):
            self.sat.add(channel == self._chosen(second, row)).only_enforce_if(taken)
        return channel

    def _keep_off_obstacles(self) -> None:
        for i, body in self.bodies.items():
            self._deadline.check()
            for ranges in zip(*(form.barred for form in self.problem.forms[i]), strict=True):
                sides = [self.sat.new_bool_var("") for _ in range(4)]
                for axis, low in enumerate(body.low):
                    start, end = (self._chosen(i, [r[axis][k] for r in ranges]) for k in (0, 1))
                    self.sat.add(low <= start).only_enforce_if(sides[2 * axis])
                    self.sat.add(low >= end).only_enforce_if(sides[2 * axis + 1])
                self.sat.add_bool_or(sides)

    def _hold_still(self) -> None:
        """Keep one of each set of placements that are shifts and mirror images of each other."""
        first, *others = self.bodies.values()
        for axis in (0, 1):
            self.sat.add(first.low[axis] == self._steps)
            if others and self.symmetry.mirrors[axis]:
                centres = [body.low[axis] + body.high[axis] for body in (first, others[0])]
                self.sat.add(centres[0] <= centres[1])
        oblong = [b for i, b in self.bodies.items() if len(set(self.problem.forms[i][0].span)) > 1]
        if oblong and self.symmetry.transposes:
            self.sat.add(oblong[0].span[0] >= oblong[0].span[1])

    def _length(self, net: int) -> Expression:
        self._deadline.check()
        problem = self.problem
        sat = self.sat
        wire = problem.wires[net]
        parts = problem.wiring.parts
        most = 4 * problem.wiring.reach
        sides = [sat.new_int_var(0, most, "") for _ in (0, 1)]
        for axis, side in enumerate(sides):
            offsets = {
                i: [
                    self._chosen(i, [f.pins[net][axis][k] for f in problem.forms[i]])
                    for k in (0, 1)
                ]
                for i in wire.macros
            }
            ranges: list[Sequence[Expression]] = [
                [self.bodies[i].low[axis] * parts + offset for offset in ends]
                for i, ends in offsets.items()
            ]
            ranges += [wire.anchor[axis]] if wire.anchor else []
            if len(wire.macros) > MAX_PAIRED:
                least, greatest = (sat.new_int_var(-most, most, "") for _ in (0, 1))
                sat.add(side >= greatest - least)
                for start, end in ranges:
                    sat.add(least <= start)
                    sat.add(greatest >= end)
                continue
            for start, _ in ranges:
                for _, end in ranges:
                    sat.add(side >= end - start)
            # Implied by the above, but it holds before any position is known.
            for i, j in permutations(wire.macros, 2):
                apart = self.bodies[i].span[axis] + self._channels[axis, i, j]
                least = apart * parts - offsets[i][0] + offsets[j][1]
                sat.add(side >= least).only_enforce_if(self._before[axis, i, j])
        length = sat.new_int_var(0, 2 * most, "")
        sat.add(length == sum(sides))
        return length


def _chosen(taken: Sequence[Expression], values: Sequence[int]) -> Expression:
    """The value that belongs to the form that is taken."""
    least = min(values)
    return least + sum((v - least) * t for t, v in zip(taken, values, strict=True) if v != least)
