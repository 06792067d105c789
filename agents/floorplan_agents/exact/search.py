"""Branch and bound over the box from the origin around the macros.

A cost is minus the score, the HPWL or the area. It never falls as area or wirelength grows, so
the least area and wirelength of a region of boxes bound every placement in that region.
Regions are split in the order of their bounds, and CP-SAT solves each narrow one.
"""

import heapq
import math
from bisect import bisect_left
from collections.abc import Callable
from typing import NamedTuple

from floorplan_agents.exact.model import SatModel
from floorplan_agents.exact.problem import IntegerProblem
from floorplan_agents.exact.solver import Solver, Tactic
from floorplan_agents.exact.symmetry import symmetry_of
from floorplan_agents.exact.wire_bounds import WireBounds
from floorplan_agents.exact.wiring import Pair
from floorplan_env import Placement
from floorplan_env.measures import METRICS, measure
from floorplan_env.model.placement import on_design
from floorplan_env.model.score import HPWL_WEIGHT, area_term, total_score

NARROW = 0.02  # a region is solved once its edges vary by less than this share
WIRE_BOUNDS_SHARE = 0.7  # of the time that is left
ROUNDING = 1e-12

# The time for a region's first attempt, and the factor by which it grows with each further one.
REGION_SECONDS = 0.5
PAIRS_PER_SECOND = 200  # of macros, which add to that
ATTEMPT_GROWTH = 3
MOST_GROWTHS = 20


class BoxRange(NamedTuple):
    """Placements whose right edge, top edge and area lie in these ranges."""

    right: Pair
    top: Pair
    area: Pair
    length: int  # none of them that beats the best so far has less
    attempts: int = 0


def _edge_range(problem: IntegerProblem, axis: int) -> Pair:
    """The least and the most that the macros' box can reach along an axis."""
    least = max(min(form.extent[axis] for form in own) for own in problem.forms)
    forms = (form for own in problem.forms for form in own)
    most = max(form.last[axis] * problem.extent_parts + form.extent[axis] for form in forms)
    return least, most


class BranchAndBound:
    """`best` and `bound` are valid at every moment, so the search can be interrupted anywhere."""

    def __init__(self, problem: IntegerProblem, objective: str) -> None:
        self.problem = problem
        self.objective = objective
        self.best: Placement | None = None
        self.best_cost = math.inf
        self._macro_area = math.fsum(macro.area for macro in problem.macros)
        self._everything = range(len(problem.macros))
        self._open: list[tuple[float, BoxRange]] = []
        self._floor = 0
        self._closed = math.inf  # the least bound of the regions that are solved
        self._active = -math.inf  # the bound of the region that is being solved
        self._transposes = (
            symmetry_of(problem, self._everything, problem.wires).transposes
            and not problem.is_obstructed
        )
        right = _edge_range(problem, axis=0)
        top = _edge_range(problem, axis=1)
        least = sum(math.prod(own[0].extent) for own in problem.forms)
        self._root = BoxRange(right, top, (least, right[1] * top[1]), 0)
        self._push(self._root)
        self._active = math.inf

    @property
    def bound(self) -> float:
        """No legal placement costs less. It is infinite if there is none."""
        waiting = min(self._active, self._open[0][0] if self._open else math.inf)
        if waiting < math.inf:
            waiting = max(waiting, self._cost(self._root.area[0], self._floor))
        return min(self.best_cost, self._closed, waiting)

    def offer(self, placement: Placement) -> None:
        measured = measure(on_design(placement, self.problem.design))
        cost = METRICS[self.objective].loss(measured[self.objective])
        if measured.grade.legal and cost < self.best_cost:
            self.best = placement
            self.best_cost = cost

    def find_incumbent(self, solver: Solver, seconds: float) -> None:
        """Look for a good placement, under a cost that is linear about the least area."""
        if not self._open:
            return
        _, root = self._open[0]
        problem = self.problem
        model = SatModel(
            problem, self._everything, problem.wires, {}, plane=False, deadline=solver.deadline
        )
        area = model.box(root.right, root.top, root.area)
        least = root.area[0]
        per_area = (self._cost(2 * least + 1, 0) - self._cost(least, 0)) / (least + 1)
        per_length = problem.wiring.unit * self._wire_rate() * bool(problem.wires)
        # The rates become whole numbers: the smaller 100, unless the goal could then pass 2^40.
        scale = 2**40 / (per_area * root.area[1] + per_length * problem.longest or 1)
        scale = min(scale, 100 / min(filter(None, (per_area, per_length)), default=1))
        goal = round(per_area * scale) * area + round(per_length * scale) * model.length
        tactic = Tactic.DESCENT if problem.is_coarse else Tactic.LINEAR
        if solution := solver.minimise(model.sat, goal, seconds, tactic).solution:
            self.offer(problem.placement(model.rows(solution)))

    def run(self, solver: Solver) -> None:
        wire_bounds = WireBounds(self.problem, solver)
        if self._open and self.problem.wires:
            wire_bounds.tighten(WIRE_BOUNDS_SHARE * solver.left, self._raise_floor)
        while self._open and solver.left:
            self._active = self._open[0][0]
            cost, region = heapq.heappop(self._open)
            if region.length < self._floor:
                self._push(region)
            elif self._improves(cost):
                wide = any(high - low > NARROW * high for low, high in (region.right, region.top))
                if wide and self.objective != "hpwl":
                    self._split(region)
                else:
                    self._solve(region, solver, wire_bounds)
            self._active = math.inf

    def _raise_floor(self, length: int) -> None:
        self._floor = length

    def _wire_rate(self) -> float:
        scale = self.problem.design.hpwl_scale
        return HPWL_WEIGHT / scale if scale and self.objective == "score" else 1.0

    def _cost(self, area_units: int, length: int) -> float:
        design = self.problem.design
        area = self.problem.area(max(1, area_units))
        hpwl = self.problem.hpwl(length)
        if self.objective != "score":
            return area if self.objective == "area" else hpwl
        r_area = area_term(1.0, self._macro_area, area, design.die.width * design.die.height)
        return -total_score(0, hpwl / design.hpwl_scale if design.hpwl_scale else 0.0, r_area)

    def _improves(self, cost: float) -> bool:
        return cost + ROUNDING * abs(cost) < self.best_cost

    def _last_improving(self, most: int, cost: Callable[[int], float]) -> int:
        return bisect_left(range(most + 1), True, key=lambda k: not self._improves(cost(k))) - 1

    def _reachable(self, limits: Pair, axis: int) -> Pair:
        """The range narrowed to where a macro on the pitch can end."""
        low, high = limits
        parts = self.problem.extent_parts
        extents = {form.extent[axis] for own in self.problem.forms for form in own}
        return (
            low + min((extent - low) % parts for extent in extents),
            high - min((high - extent) % parts for extent in extents),
        )

    def _push(self, region: BoxRange) -> None:
        least, most = region.area
        right = self._reachable(region.right, axis=0)
        top = self._reachable(region.top, axis=1)
        if right[0] > right[1] or top[0] > top[1]:
            return
        if self._transposes:  # of a box and its image, keep the one that lies as the die does
            die = self.problem.design.die
            if (right[1] < top[0]) if die.width >= die.height else (top[1] < right[0]):
                return
        area = max(least, right[0] * top[0]), min(most, right[1] * top[1])
        length = max(region.length, self._floor)
        if area[0] <= area[1] and self._improves(cost := self._cost(area[0], length)):
            heapq.heappush(self._open, (cost, BoxRange(right, top, area, length, region.attempts)))

    def _split(self, region: BoxRange) -> None:
        sides = {"right": region.right, "top": region.top}
        name, (low, high) = max(sides.items(), key=lambda s: (s[1][1] - s[1][0]) / (s[1][1] + 1))
        if low == high or self.objective == "hpwl":
            self._push(region)
            return
        middle = (low + high) // 2
        for half in ((low, middle), (middle + 1, high)):
            self._push(
                region._replace(right=half) if name == "right" else region._replace(top=half)
            )

    def _solve(self, region: BoxRange, solver: Solver, wire_bounds: WireBounds) -> None:
        """Minimise wirelength in a region or, where that no longer changes the cost, area."""
        problem = self.problem
        least = region.area[0]
        floor = region.length
        most = self._last_improving(region.area[1], lambda area: self._cost(area, floor))
        longest = self._last_improving(problem.longest, lambda length: self._cost(least, length))
        by_area = self._cost(least, floor) >= self._cost(least, problem.longest)
        nets = () if by_area else problem.wires
        model = SatModel(
            problem, self._everything, nets, wire_bounds.cuts, plane=False, deadline=solver.deadline
        )
        area = model.box(region.right, region.top, (least, most))
        if not by_area:
            model.sat.add_linear_constraint(model.length, floor, longest)
        goal = model.length
        if by_area:
            goal = 0 if self.objective == "hpwl" else area  # with 0, any legal placement will do
        seconds = REGION_SECONDS + len(problem.macros) ** 2 / PAIRS_PER_SECOND
        seconds *= ATTEMPT_GROWTH ** min(region.attempts, MOST_GROWTHS)
        tactic = Tactic.DESCENT if by_area or region.attempts % 3 == 2 else Tactic.CORES
        tactic = tactic if problem.is_coarse else Tactic.LINEAR
        finished, bound, solution = solver.minimise(model.sat, goal, seconds, tactic)

        if solution:
            self.offer(problem.placement(model.rows(solution)))
        if not by_area:
            floor = max(floor, bound)
        else:
            least = max(least, bound)
        if not finished:
            self._split(
                region._replace(area=(least, most), length=floor, attempts=region.attempts + 1)
            )
        elif solution and (by_area or self.objective == "hpwl"):
            self._closed = min(self._closed, self._cost(least, floor))
        elif solution:  # only a smaller area can make up for more wire
            found = solution.value(area)
            self._closed = min(self._closed, self._cost(found, floor))
            self._split(region._replace(area=(least, found - 1), length=floor))
