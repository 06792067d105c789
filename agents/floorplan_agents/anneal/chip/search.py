"""One chain of the search: several global placements, and then rounds that improve the best."""

import math
from threading import Event
from typing import NamedTuple

import numpy as np

from floorplan_agents.anneal.budget import ChainBudget
from floorplan_agents.anneal.chip.arrays import arranged
from floorplan_agents.anneal.chip.assignment import Effort, Guide
from floorplan_agents.anneal.chip.dataflow import dataflow
from floorplan_agents.anneal.chip.global_placement import cell_inflation, global_placement
from floorplan_agents.anneal.chip.problem import Problem
from floorplan_agents.anneal.chip.sites import Layout
from floorplan_agents.anneal.chip.tidiness import untidiness
from floorplan_env import Placement
from floorplan_env.cells.estimate.coarsening import Nets
from floorplan_env.cells.estimate.model import CellEstimate
from floorplan_env.grader import is_legal
from floorplan_env.model.capacity import routing_of
from floorplan_env.model.geometry import Floats, geometry

STARTING_SHARE = 0.55  # of the budget, for global placements
FINALISTS = 3  # the best starts, which rounds then improve. In the end only the best goes on
# It gives up after so many starts, or this share of the budget, with nothing legal.
MOST_FAILURES = 3
GIVING_UP = 0.25
# The busiest bins are those over macros, where wires have the fewest tracks. A tenth more wire in
# them is as bad as this share of a tenth more in all.
CONGESTION = 0.25
IDLE = 0.005  # of a bin's routes: less wire than this makes no difference

# Each start and each round draws its settings from these ranges.
CELL_DENSITIES = 0.45, 0.7  # at which cells are given room, for buffers and routing
MODULE_PULLS = 0.05, 0.4  # as a share of the weight of a macro's nets
COVERINGS = 2.0, 20.0
HEATS = 0.1, 1.0
WIDENINGS = 0.0, 0.0, 0.05, 0.12
LEAST_FAMILIES = 1, 2, 2, 4
KEPT_AXIS = 0.5  # how often a round keeps the columns, or the rows, that it starts from

# Work is counted in moves of the assignment, and the rest by about how long it takes.
MOVES_PER_MACRO = 20_000
MOST_MOVES = 4_000_000
RUSHED_MOVES = 0.025  # of those
MOVES_PER_PIN_AND_STEP = 0.05
STEPS_PER_ESTIMATE = 500  # with the dataflow that follows it
STEPS_PER_CALL = 25
# From these shares of the budget, the first start hurries its descent, and its assignment.
RUSHED_DESCENT = 0.4
RUSHED_ASSIGNMENT = 0.6
LEGALISING_SHARE = 0.1  # of the time that is left, for each call of the legaliser
RUSHED_GROWTH = 1.15


class Candidate(NamedTuple):
    cost: float  # the logarithm of its wirelength, plus its congestion and untidiness
    placement: Placement
    estimate: CellEstimate
    guide: Guide  # that it was made from
    layout: Layout


class ChipSearch:
    """`finalists` are the best legal placements so far, each from another start, the best first."""

    def __init__(self, problem: Problem, random: np.random.Generator) -> None:
        self._problem = problem
        self._model = problem.model
        self._random = random
        self._moves_per_step = MOVES_PER_PIN_AND_STEP * (
            len(self._model.nets.node) + self._model.bins.counts.prod()
        )
        routing = routing_of(self._model.design)
        self._macro_blockage = max(
            routing.macro_horizontal / routing.horizontal, routing.macro_vertical / routing.vertical
        )
        self._max_hpwl = math.inf  # the wirelength that no result may exceed
        self.finalists: list[Candidate] = []

    def run(self, start: Placement | None, stop: Event, budget: ChainBudget) -> None:
        """Improve `start` if there is one. It has every macro, and may be illegal."""
        if start is not None:
            self._take_over(start, budget)
        starts = 0
        needed = 0.0  # the share of the budget that the next round is likely to take
        while not stop.is_set() and (used := budget.used) + needed < 1:
            if starts and not self.finalists and (starts >= MOST_FAILURES or used > GIVING_UP):
                return
            if not self.finalists or (start is None and used + needed < STARTING_SHARE):
                starts += 1
                self._keep(self._started(stop, budget))
                needed = (budget.used - used) / 2  # a round takes less than a start
            else:
                self._improve(budget)
                needed = budget.used - used

    def _keep(self, candidate: Candidate | None) -> None:
        if candidate is not None:
            self.finalists = sorted([*self.finalists, candidate], key=cost_of)[:FINALISTS]

    def _take_over(self, start: Placement, budget: ChainBudget) -> None:
        used = budget.used
        nodes = geometry(start)
        estimate = self._model(nodes)
        nets = self._model.oriented_nets(nodes.orientation)
        guide = self._guide(nets, estimate.centres, CELL_DENSITIES[1], MODULE_PULLS[0])
        layout = self._layout(guide)
        budget.spend(math.ceil(STEPS_PER_ESTIMATE * self._moves_per_step), used)
        if is_legal(self._problem.with_clusters(start)):
            self._max_hpwl = estimate.hpwl
            self._keep(self._judged(start, estimate, guide, layout))
        else:
            self._keep(self._assigned(guide, layout, HEATS[0], budget))

    def _started(self, stop: Event, budget: ChainBudget) -> Candidate | None:
        density = self._random.uniform(*CELL_DENSITIES)
        module_pull = self._log_uniform(*MODULE_PULLS)
        descent = global_placement(self._problem, density, module_pull, self._random)
        while not descent.is_done:
            used = budget.used
            if stop.is_set() or (used > RUSHED_DESCENT and not self.finalists):
                descent.plan.growth = RUSHED_GROWTH
            descent.run(STEPS_PER_CALL)
            budget.spend(math.ceil(STEPS_PER_CALL * self._moves_per_step), used)
        nets = self._model.nets
        centred = nets._replace(offset=nets.offset * (nets.node >= self._model.macros)[:, None])
        guide = self._guide(centred, descent.centres, density, module_pull)
        return self._assigned(guide, self._layout(guide), HEATS[1], budget)

    def _improve(self, budget: ChainBudget) -> None:
        """Assign a finalist's macros anew, by the wires as its own cells lie."""
        left = (1 - budget.used) / (1 - STARTING_SHARE)
        contenders = max(1, math.ceil(min(left, 1) * len(self.finalists)))
        place = int(self._random.integers(contenders))
        old = self.finalists[place]
        nodes = geometry(old.placement)
        nets = self._model.oriented_nets(nodes.orientation)
        guide = old.guide._replace(
            centres=nodes.centres[: self._model.macros],
            flow=dataflow(self._model, nets, old.estimate.centres),
        )
        layout = self._layout(guide)
        is_kept = self._random.random(2) < KEPT_AXIS
        layout = layout._replace(
            widening=np.where(is_kept, old.layout.widening, layout.widening),
            from_far_edge=np.where(is_kept, old.layout.from_far_edge, layout.from_far_edge),
        )
        new = self._assigned(guide, layout, self._log_uniform(*HEATS), budget)
        if new is not None and new.cost < old.cost and new.estimate.hpwl <= self._max_hpwl:
            del self.finalists[place]
            self._keep(new)

    def _guide(self, nets: Nets, centres: Floats, density: float, module_pull: float) -> Guide:
        model = self._model
        areas = model.areas * cell_inflation(self._problem, density)
        return Guide(
            centres=centres[: model.macros],
            flow=dataflow(model, nets, centres),
            logic=model.bins.fill(centres[model.bodies], areas).clip(max=1),
            hpwl=nets.hpwl(centres),
            module_pull=module_pull,
        )

    def _layout(self, guide: Guide) -> Layout:
        """The further the macros lean to one edge, the likelier their sites start from it."""
        leaning = guide.centres[self._problem.moving].mean(axis=0) / self._model.die
        return Layout(
            widening=self._random.choice(WIDENINGS, 2),
            from_far_edge=leaning > self._random.uniform(0.4, 0.6, 2),
            least_family=int(self._random.choice(LEAST_FAMILIES)),
        )

    def _assigned(
        self, guide: Guide, layout: Layout, heat: float, budget: ChainBudget
    ) -> Candidate | None:
        used = budget.used
        is_rushed = used > RUSHED_ASSIGNMENT and not self.finalists
        macros = int(np.count_nonzero(self._problem.moving))
        moves = min(MOVES_PER_MACRO, MOST_MOVES // macros)
        moves = math.ceil(RUSHED_MOVES * moves) if is_rushed else moves
        effort = Effort(moves, heat, self._log_uniform(*COVERINGS))
        deadline = budget.deadline.part(LEGALISING_SHARE)
        placement = arranged(self._problem, guide, layout, effort, self._random, deadline)
        candidate = None
        if is_legal(self._problem.with_clusters(placement)):
            candidate = self._judged(placement, self._model(geometry(placement)), guide, layout)
        work = moves * macros + STEPS_PER_ESTIMATE * self._moves_per_step
        budget.spend(math.ceil(work), used)
        return candidate

    def _judged(
        self, placement: Placement, estimate: CellEstimate, guide: Guide, layout: Layout
    ) -> Candidate:
        nodes = geometry(placement)
        cost = math.log(max(estimate.hpwl, 1e-300)) + untidiness(self._problem, nodes)
        over_macros = self._model.congestion(nodes, estimate) - self._macro_blockage
        cost += CONGESTION * math.log(max(over_macros, 0.0) + IDLE)
        return Candidate(cost, placement, estimate, guide, layout)

    def _log_uniform(self, low: float, high: float) -> float:
        return math.exp(self._random.uniform(math.log(low), math.log(high)))


def cost_of(candidate: Candidate) -> float:
    return candidate.cost
