"""One Markov chain of the mixed annealer: its state, and the calls of its kernel."""

import numpy as np

from floorplan_agents.anneal import rng
from floorplan_agents.anneal.mixed import tables
from floorplan_agents.anneal.mixed.kernels import mixed_records as records
from floorplan_agents.anneal.mixed.kernels import rounds
from floorplan_agents.anneal.mixed.kernels.mixed_records import MixedState
from floorplan_agents.anneal.mixed.piece_moves import PieceMoves
from floorplan_agents.anneal.mixed.weights import CostWeights
from floorplan_agents.groups import Groups
from floorplan_env import Placement, Position
from floorplan_env.kernels.jit import LazyKernel
from floorplan_env.kernels.records import Array
from floorplan_env.model.geometry import Flags, geometry
from floorplan_env.model.orientation import ORIENTATIONS
from floorplan_env.proxy.cost import BUSIEST, FULLEST, highest
from floorplan_env.timing import kernel as timing_kernel

Box = tuple[float, float, float, float]  # left, bottom, right and top

MOVES_PER_PIECE_MOVE = 300

_run_rounds = LazyKernel(rounds.run, also=[rng, timing_kernel])


class MixedChain:
    """It starts from a whole, legal placement, and only the bodies in `moving` ever move."""

    def __init__(
        self, start: Placement, moving: Flags, weights: CostWeights, seed: int, arrays: Groups = ()
    ) -> None:
        self.start = start
        self.weights = weights
        self.nodes = geometry(start)
        made = tables.make_problem(start.design, self.nodes, moving, weights, arrays)
        self.problem, self.state, self.timing = made
        self._scratch = tables.make_scratch(self.problem, self.state)
        self._statuses = np.zeros(1, records.STATUS)
        self.status = self._statuses[0]
        self.status.random = seed
        self.status.softness = 1.0
        self.status.outline_x = start.design.die.width
        self.status.outline_y = start.design.die.height
        # The last placement that was built, so that the next need only mend it.
        self._built_bodies = self.state.bodies.copy()
        self._built_macros = dict(start.macros)
        self._built_clusters = dict(start.clusters)
        self._random = np.random.default_rng(seed)
        self._piece_moves = PieceMoves(start.design, moving, self._random)
        self.anneal(0)

    def _call(self, task: int, moves: int, state: MixedState) -> None:
        self.status["task"] = task
        self.status["moves"] = moves
        _run_rounds(self._statuses, self.problem, state, self._scratch, self.timing)

    def macro_weight(self) -> float:
        """How many times as often as a cluster a macro should be chosen."""
        macros, clusters = len(self.state.macros), len(self.state.clusters)
        return max(1.0, self.weights.macro_turns * clusters / (macros or 1))

    def anneal(self, moves: int, macro_weight: float = 1.0) -> None:
        """Measure `state.bodies` from scratch, and then make so many moves."""
        macros = macro_weight * len(self.state.macros)
        clusters = len(self.state.clusters)
        self.status.macro_share = macros / (macros + clusters or 1)
        self._call(records.ANNEAL, moves if macros + clusters else 0, self.state)
        if self._piece_moves.pieces:
            for _ in range(-(-moves // MOVES_PER_PIECE_MOVE)):
                self._move_piece()

    def _move_piece(self) -> None:
        status = self.status
        moving = self.problem.traits["moves"]
        moved = self._piece_moves.propose(self.state.bodies, moving, status["allows_overlap"])
        if moved is not None:
            before = self.state.bodies[moved["index"]]
            allowed = status["temperature"] * status["heat"] * self._random.exponential()
            if not (self.put(moved) and status["total_rise"] < allowed):
                self.put(before)

    def go_on(self, moves: int) -> None:
        """Make so many more moves, without measuring anew."""
        self._call(records.CONTINUE, moves, self.state)

    def focus(
        self, macros: Array, clusters: Array, window: Box, nearby: Array, walls: Array
    ) -> None:
        """From now on move only these bodies, in a window that only `nearby` and `walls` reach."""
        moves = self.problem.traits["moves"]
        moves[:] = False
        moves[macros] = moves[clusters] = True
        rules = self.problem.rules[0]
        rules["left"], rules["bottom"], rules["right"], rules["top"] = window
        rules["sweep"] = tables.SWEEP * (1 + len(macros) + len(clusters))
        self.status["macro_share"] = len(macros) / (len(macros) + len(clusters))
        self.problem = self.problem._replace(nearby=nearby, walls=walls)
        self.state = self.state._replace(macros=macros, clusters=clusters)

    def put(self, bodies: Array) -> bool:
        """Move these bodies, even onto others. False if a macro may not stand where it now does."""
        self.status["has_strayed"] = False
        self.status["total_rise"] = 0.0
        self._scratch = self._scratch._replace(forced=bodies)
        self._call(records.PUT, len(bodies), self.state)
        return not self.status["has_strayed"]

    def propose(self, macros: Array, tries: int) -> Array | None:
        """The bodies after a legal move of one of these macros, or None if no try was legal.

        The move stays on trial until `settle` accepts or rejects it.
        """
        self.status.macro_share = 1.0
        self._call(records.PROPOSE, tries, self.state._replace(macros=macros))
        if not self.status.moved:
            return None
        bodies = self.state.bodies.copy()
        wanted = self._scratch.wanted[: self.status.moved]
        bodies[wanted["index"]] = wanted
        return bodies

    def settle(self, accepted: bool) -> None:
        self._call(records.ACCEPT if accepted else records.REJECT, 1, self.state)

    def maps(self) -> tuple[Array, Array]:
        """The density of each bin, and the congestion of each bin in each direction."""
        fill = self.state.fill[self.status.fill_side]
        demand = self.state.demand[self.status.demand_side]
        return fill[: len(self.problem.prices)], demand[self.problem.inside > 0]

    def set_levels(self, breadth: float) -> None:
        """Price `breadth` times as many bins as the proxy cost does, from the next round on.

        Excess over a fixed level is quick to update, and bounds the sum of the highest values.
        """
        status, weights = self.status, self.weights
        fill, ratios = self.maps()
        fullest = highest(fill, FULLEST / breadth)
        busiest = highest(ratios, BUSIEST / breadth)
        status.fill_level = max(fullest[0], 0.0) if weights.density else 1.0
        status.demand_level = max(busiest[0], 0.0)
        status.per_fill = weights.overfill or weights.density / 2 / len(fullest)
        status.per_demand = weights.congestion / len(busiest)

    def congestion(self) -> float:
        return float(highest(self.maps()[1], BUSIEST).mean(dtype=np.float64))

    def cost(self) -> float:
        """The cost of the wires, the bins and the sites: not of timing, area, overlap or limits."""
        if not self.problem.rules[0].filled:
            return float(self.weights.per_length * self.status.length)
        weights = self.weights
        fill, ratios = self.maps()
        return float(
            weights.per_length * self.status.length
            + weights.density * highest(fill, FULLEST).mean(dtype=np.float64) / 2
            + weights.congestion * highest(ratios, BUSIEST).mean(dtype=np.float64)
            + weights.overfill * (fill - 1).clip(min=0).sum(dtype=np.float64)
            + self.status.sites
        )

    def placement(self, bodies: Array) -> Placement:
        """Positions are built only for the bodies that differ from those of the last call."""
        design = self.start.design
        parts = design.macros + design.clusters
        changed = bodies[bodies != self._built_bodies]
        fields = ["index", "left", "bottom", "orientation", "width", "height"]
        for index, x, y, code, width, height in changed[fields].tolist():
            name = parts[index].name
            positions = self._built_macros if index < len(design.macros) else self._built_clusters
            shape = (width, height) if positions[name].width else (None, None)
            positions[name] = Position(x, y, ORIENTATIONS[code], *shape)
        self._built_bodies[:] = bodies
        return Placement(design, self._built_macros, self._built_clusters)
