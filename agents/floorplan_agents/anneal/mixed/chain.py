"""One chain's state, and the calls that advance it."""

from collections.abc import Callable

import numpy as np

from floorplan_agents.anneal import rng
from floorplan_agents.anneal.mixed import tables
from floorplan_agents.anneal.mixed.aims import CostWeights
from floorplan_agents.anneal.mixed.kernels import mixed_records as records
from floorplan_agents.anneal.mixed.kernels import rounds
from floorplan_agents.anneal.mixed.kernels.mixed_records import State
from floorplan_env import Placement, Position
from floorplan_env.kernels.jit import compile_entry
from floorplan_env.kernels.layout import Array
from floorplan_env.model.geometry import geometry
from floorplan_env.model.orientation import ORIENTATIONS
from floorplan_env.proxy.meter import BUSIEST, FULLEST, highest
from floorplan_env.timing import kernel as timing_kernel

SWEEP = 4  # moves for each body, between changes to the price of overlap

_kernel: Callable[..., None] | None = None


class Chain:
    """It starts from a whole, legal placement, and only the bodies in `moving` ever move."""

    def __init__(
        self, start: Placement, moving: tables.Flags, weights: CostWeights, seed: int
    ) -> None:
        self.start, self.weights = start, weights
        self.nodes = geometry(start)
        made = tables.make_problem(start.design, self.nodes, moving, weights)
        self.problem, self.state, self.timing = made
        self._scratch = tables.make_scratch(self.problem, self.state)
        self._statuses = np.zeros(1, records.STATUS)
        self.status = self._statuses[0]
        self.status.random, self.status.softness = seed, 1.0
        self.status.outline_x = start.design.die.width
        self.status.outline_y = start.design.die.height
        self.problem.rules["sweep"] = SWEEP * (
            1 + len(self.state.macros) + len(self.state.clusters)
        )
        self._known = self.state.bodies.copy(), dict(start.macros), dict(start.clusters)
        self.anneal(0)

    def _call(self, task: int, moves: int, state: State) -> None:
        global _kernel
        self.status.task, self.status.moves = task, moves
        arguments = self._statuses, self.problem, state, self._scratch, self.timing
        _kernel = _kernel or compile_entry(rounds.run, arguments, also=[rng, timing_kernel])
        _kernel(*arguments)

    def anneal(self, moves: int, macro_weight: float = 1.0) -> None:
        """Measure `state.bodies` anew, and move: a macro `macro_weight` times as often."""
        macros, clusters = macro_weight * len(self.state.macros), len(self.state.clusters)
        self.status.macro_share = macros / (macros + clusters or 1)
        self._call(records.ANNEAL, moves if macros + clusters else 0, self.state)

    def propose(self, macros: Array, tries: int) -> Array | None:
        """The bodies after a legal move of one of these, which `settle` must follow, or None."""
        self.status.macro_share = 1.0
        self._call(records.PROPOSE, tries, self.state._replace(macros=macros))
        if not self.status.moved:
            return None
        bodies, wanted = self.state.bodies.copy(), self._scratch.wanted[: self.status.moved]
        bodies[wanted["index"]] = wanted
        return bodies

    def settle(self, accepted: bool) -> None:
        self._call(records.ACCEPT if accepted else records.REJECT, 1, self.state)

    def _maps(self) -> tuple[Array, Array]:
        fill, demand = self.state.fill[self.status.fill_side], self.state.demand
        ratios = demand[self.status.demand_side][self.problem.inside > 0]
        return fill[: len(self.problem.prices)], ratios

    def set_levels(self, breadth: float) -> None:
        """Price `breadth` times as many bins as the proxy cost does, from the next round on.

        Excess over a fixed level is quick to update, and bounds the sum of the highest values.
        """
        rules, weights, (fill, ratios) = self.problem.rules[0], self.weights, self._maps()
        fullest, busiest = highest(fill, FULLEST / breadth), highest(ratios, BUSIEST / breadth)
        self.status.fill_level = max(fullest[0], 0.0) if weights.density else 1.0
        self.status.demand_level = max(busiest[0], 0.0)
        rules.per_fill = weights.overfill or weights.density / 2 / len(fullest)
        rules.per_demand = weights.congestion / len(busiest)

    def congestion(self) -> float:
        return float(highest(self._maps()[1], BUSIEST).mean(dtype=np.float64))

    def cost(self) -> float:
        """Without timing, area, overlap and limits."""
        if not self.problem.rules[0].filled:
            return float(self.weights.per_length * self.status.length)
        weights, (fill, ratios) = self.weights, self._maps()
        return float(
            weights.per_length * self.status.length
            + weights.density * highest(fill, FULLEST).mean(dtype=np.float64) / 2
            + weights.congestion * highest(ratios, BUSIEST).mean(dtype=np.float64)
            + weights.overfill * (fill - 1).clip(min=0).sum(dtype=np.float64)
            + self.status.sites
        )

    def placement(self, bodies: Array) -> Placement:
        """Positions are built only for the bodies that differ from those of the last call."""
        design, (known, macros, clusters) = self.start.design, self._known
        parts, count = design.macros + design.clusters, len(design.macros)
        changed = bodies[bodies != known][
            ["index", "left", "bottom", "orientation", "width", "height"]
        ]
        for index, x, y, code, width, height in changed.tolist():
            positions, name = macros if index < count else clusters, parts[index].name
            shape = (width, height) if positions[name].width else (None, None)
            positions[name] = Position(x, y, ORIENTATIONS[code], *shape)
        known[:] = bodies
        return Placement(design, macros, clusters)
