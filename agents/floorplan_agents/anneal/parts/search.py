"""A search that improves a legal placement in steps, each of which anneals a few bodies."""

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from floorplan_agents.anneal.mixed.chain import MixedChain
from floorplan_agents.anneal.mixed.first_legal import die_coverage
from floorplan_agents.anneal.mixed.tables import bodies_of
from floorplan_agents.anneal.mixed.weights import weights_for
from floorplan_agents.anneal.parts import steps
from floorplan_agents.anneal.parts.prices import Prices
from floorplan_agents.anneal.parts.pulls import PULL, find_pulls
from floorplan_agents.anneal.parts.steps import StepKind
from floorplan_agents.anneal.request import Limits
from floorplan_agents.criticality import Criticality
from floorplan_agents.groups import SUBSYSTEM_MACROS, Groups, subsystems
from floorplan_env import Design, Placement
from floorplan_env.kernels.records import Array
from floorplan_env.measures import UNTIMED_PS
from floorplan_env.model.arrays import arrays_of
from floorplan_env.model.design import as_loaded, cached_on
from floorplan_env.model.geometry import Flags, Floats, Ints, geometry
from floorplan_env.proxy.cost import evaluator_of
from floorplan_env.timing.power import power_terms
from floorplan_env.timing.report import PICO
from floorplan_env.timing.timer import node_table

MARGIN = 0.7  # of a side: the room around a step's bodies
SAME_PATH = 0.5  # times its distance, for a body on the same late path, when the nearest are sought
LEAST_GAIN = 1e-3  # that is no failure, in what it costs to move a macro by its own side
JITTER = 1.3  # the most factor on a distance, so that a step that is repeated has other bodies

STEPS_PER_PRICING = 24

# A step's cooling. These were fitted by an evolution strategy, on designs of training's seeds.
ROUNDS = 8
TEMPERATURE_FALL = 25.0  # or more, to end at `LAST_HEAT`
LAST_HEAT = 0.05
QUENCH = 3.5  # the further factor by which the temperature falls once the overlaps are gone
RAMP = 4.0  # the factor by which the price of lateness rises, in the first share of the rounds
RAMP_END = 0.6
OVERLAP = 0.11  # that the first round aims at, as a share of the bodies' area for each unit of heat
PRICE = 4.2  # at first, of covering a body, in what it costs to move one by its own side
HOT_PRICE = 0.6  # the share by which that grows for each unit of heat
PRICE_RATE = 7.0  # by how many powers of e it can change in a step
MOST_PRICE = 1e4  # times the first
OVERFILL = 3.0  # times the flat annealer's, as only wires stand against it here

# The work of a step, in units of about a microsecond.
STEP_WORK = 450
WORK_PER_BODY = 0.35
MOVE_WORK = 0.2
WORK_PER_PIN = 0.016
WORK_PER_NEIGHBOUR = 0.005
WORK_PER_BIN = 0.00035


class PartSearch:
    """Holds a whole placement, and the exact `figures` of it, by the names of `measures.METRICS`.

    It pursues the `limits`, and the metrics named in `objectives`. The macros of each of the
    `arrays` move only as one piece. Cell clusters stand still unless `moves_clusters`.
    """

    def __init__(
        self,
        start: Placement,
        limits: Limits,
        objectives: Collection[str],
        arrays: Groups = (),
        moves_clusters: bool = True,
    ) -> None:
        design = start.design
        netlist = as_loaded(design)
        self.design = netlist
        self.coverage = die_coverage(design)
        self.macros = len(design.macros)
        is_fixed = arrays_of(design).is_fixed
        self.movable = np.append(~is_fixed, np.full(len(design.clusters), moves_clusters))
        self._unfixed = np.flatnonzero(~is_fixed)
        self._everyone = np.arange(len(self.movable))

        is_routed = limits.bounds_congestion or "congestion" in objectives
        self.evaluator = evaluator_of(netlist)
        weights = weights_for(netlist, "hpwl", bool(design.clusters))
        overfill = OVERFILL * weights.overfill * self.evaluator.per_length
        weights = replace(weights, overfill=overfill, congestion=float(is_routed), timed=True)
        self.chain = MixedChain(start, self.movable, weights, 0, arrays)
        self.chain.status["softness"] = 0.0
        self.bodies = self.chain.state.bodies.view(np.ndarray)
        self._walls = self.chain.problem.walls
        self.halo = float(arrays_of(design).halos.max(initial=0.0))
        self._pitch = float(self.chain.problem.rules[0]["pitch"])
        traits = self.chain.problem.traits
        self.in_array: Flags = traits["in_array"]
        self._pins = traits["stop"] - traits["first"]
        self._bins = self.chain.state.demand.shape[1] * is_routed + self.chain.state.fill.shape[
            1
        ] * bool(overfill)
        self.clusters = _clusters(netlist, arrays)

        self.criticality = Criticality(netlist)
        self._power = cached_on(netlist, power_terms)
        self._nodes = node_table(self.chain.nodes)
        self.pulls = np.zeros(len(self.bodies), PULL)
        self._find_pulls(self._everyone)
        self.sides: Floats = np.sqrt(self.bodies["width"] * self.bodies["height"])
        self.side = float(self.sides[self._unfixed].mean())
        self.force = float(self.pulls["force"][self._unfixed].mean()) or 1.0
        timer = self.criticality.timer
        self.prices = Prices(self.chain, timer, limits, objectives, self.force, self.side)

        self.failures = np.zeros(len(self.bodies))  # the work that each has cost since it gained
        self.work = 0.0
        self._steps = 0
        self.gain = 0.0  # of the last step, in the costs of the figures that are wanted
        self.moved = self._everyone[:0]  # by the last step
        self._undo: list[Array] = []
        self.random = np.random.default_rng(0)
        self._placement: Placement | None = start  # of the bodies as they stand, once it is built
        self.figures: dict[str, float] = {}
        self.reprice()

    def seed(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.chain.status["random"] = seed

    def load(self, placement: Placement) -> None:
        """Go on from another legal placement. What was tried where nothing has moved is kept."""
        if placement is not self._placement:
            self.restore(bodies_of(self.chain.start.design, geometry(placement)))
            self._placement = placement

    def restore(self, bodies: Array) -> None:
        """Go on from a copy of `bodies`."""
        has_moved = bodies != self.bodies
        if has_moved.any():
            self.failures[has_moved] *= 0.5
            self.bodies[:] = bodies
            self._placement = None
            self.chain.anneal(0)
            self.reprice()

    @property
    def placement(self) -> Placement:
        """On the design that it began with, margins and all."""
        if self._placement is None:
            self._placement = self.chain.placement(self.chain.state.bodies)
        return self._placement

    def inside(self, region: Floats) -> Flags:
        """For each body, whether it can move and lies between these two corners."""
        bodies = self.bodies
        (left, bottom), (right, top) = region
        across = (bodies["left"] >= left) & (bodies["right"] <= right)
        up = (bodies["bottom"] >= bottom) & (bodies["top"] <= top)
        is_inside: Flags = across & up & self.movable
        return is_inside

    def reprice(self) -> None:
        """Measure from scratch, and set the prices that suit the placement as it now is."""
        self._measure(self._everyone)
        self.prices.update(self.figures, self._extent())
        self.work += (
            STEP_WORK + WORK_PER_BODY * len(self.bodies) + 0.05 * len(self.chain.state.pins)
        )

    def reprice_if_due(self) -> None:
        """Every few steps, and whenever a figure has come within its limit or has left it."""
        is_stale = self.prices.wanted_by(self.figures) != self.prices.wanted
        if is_stale or self._steps % STEPS_PER_PRICING == 0:
            self.reprice()

    def _find_pulls(self, bodies: Ints) -> None:
        find_pulls(self.chain.problem, self.chain.state, bodies, self.pulls, None)

    def _extent(self) -> Floats:
        return np.array([self.bodies[side][self._unfixed].max() for side in ("right", "top")])

    def _measure(self, moved: Ints) -> None:
        bodies = self.bodies[moved]
        self._nodes["x"][moved] = (bodies["left"] + bodies["right"]) / 2
        self._nodes["y"][moved] = (bodies["bottom"] + bodies["top"]) / 2
        for field in ("width", "height", "orientation"):
            self._nodes[field][moved] = bodies[field]
        self.criticality.time(self._nodes)
        self._find_pulls(moved)
        times = self.criticality.times
        hpwl = float(self.chain.status["length"])
        own_power, power_per_length = self._power
        longest = float(times.lengths.max(initial=0.0))
        self.figures = {
            "timing_slack_ps": min(PICO * float(times.totals["worst"].min()), UNTIMED_PS),
            "tns_ps": PICO * float(times.totals["total"].min()),
            "transition_ns": longest * self.criticality.timer.transition_per_length,
            "hpwl": hpwl,
            "power_mw": own_power + power_per_length * hpwl,
            "area": float(self._extent().prod()),
            "violations": 0,
        }
        if self.chain.weights.congestion:
            self.figures["congestion"] = self.chain.congestion()

    @property
    def centres(self) -> tuple[Floats, Floats]:
        count = len(self.bodies)
        return self._nodes["x"][:count], self._nodes["y"][:count]

    def step(self, body: int, kind: StepKind, part: Flags, region: Floats | None = None) -> bool:
        """Anneal around a body, and keep the result if it is legal and cheaper. Say if it is kept.

        Only the bodies of the `part` move. Its macros stay inside the `region`'s two corners.
        """
        began = self.work
        self._steps += 1
        self.work += STEP_WORK + WORK_PER_BODY * len(self.bodies)
        low, high = np.zeros(2), self.prices.bounds
        if region is not None:
            low, high = np.maximum(low, region[0]), np.minimum(high, region[1])
        pieces = self._rigid_move(body, kind, part, low, high)
        members = self._members(body, kind, part, pieces)
        before = self.bodies[members]
        macros = members[members < self.macros]
        costs = self.prices.costs(self.bodies[macros])
        is_legal = pieces is not None and self._focus(members, pieces, low, high)
        if is_legal:
            is_legal = self._cool(members, kind)
        gains = (costs - self.prices.costs(self.bodies[macros])) * is_legal
        self._undo = [members, before]
        if gains.sum() <= 1e-6 * self.force * self.side:
            self.gain = 0.0
            self.moved = members[:0]
            self.chain.put(before[before != self.bodies[members]])
            self.failures[members] += (self.work - began) / len(members)
            return False
        self.moved = members
        self._placement = None
        self.gain = max(0.0, float(gains[:-1] @ self.prices.wanted))
        if self.gain > LEAST_GAIN * self.force * self.side:
            self.failures[members] *= 0.5
        else:
            self.failures[members] += (self.work - began) / len(members)
        self._measure(members)
        return True

    def undo(self) -> None:
        """Take back the step that was just kept."""
        members, before = self._undo
        self.chain.put(before)
        self._measure(members)
        self.failures[members] += STEP_WORK
        self.gain = 0.0
        self.moved = members[:0]

    def _rigid_move(
        self, body: int, kind: StepKind, part: Flags, low: Floats, high: Floats
    ) -> list[Array] | None:
        """The bodies as the step's rigid move leaves them, piece by piece. None if it has none."""
        if kind.move is None:
            return []
        if kind.move == steps.JUMP:
            own = np.array([body])
            if self.in_array[body]:
                return None
        elif body >= self.macros or not part[own := self.clusters[body]].all():
            return None
        piece = self.bodies[own]
        if kind.move == steps.MIRROR:
            for axis in ((0,), (1,), (0, 1))[self.random.integers(3)]:
                piece = steps.mirrored(piece, axis, self._pitch)
            return [piece]

        pulls = self.pulls[own]
        shares = pulls["force"] / (pulls["force"].sum() or 1.0)
        pull = np.array([pulls["x"] @ shares, pulls["y"] @ shares]) * math.sqrt(len(own))
        step = pull + self.random.normal(0, self.sides[body] * len(own) ** 0.25 / 2, 2)
        if kind.move != steps.SWAP:
            return [steps.shifted(piece, step, low, high, self._pitch)]

        middle = steps.middle_of(piece)
        distances = np.where(part, self._distances(*(middle + step)), np.inf)[: self.macros]
        distances[own] = np.inf
        others = self.clusters[int(distances.argmin())]
        if distances.min() == np.inf or not part[others].all():
            return None
        step = steps.middle_of(self.bodies[others]) - middle
        return [
            steps.shifted(piece, step, low, high, self._pitch),
            steps.shifted(self.bodies[others], -step, low, high, self._pitch),
        ]

    def _distances(self, x: float, y: float) -> Floats:
        across, up = self.centres
        distances: Floats = np.hypot(across - x, up - y)
        return distances

    def _members(self, body: int, kind: StepKind, part: Flags, pieces: list[Array] | None) -> Ints:
        """The bodies of the pieces, and then those of the part that are nearest to them."""
        middles = [steps.middle_of(piece) for piece in pieces or [self.bodies[[body]]]]
        distances = np.minimum.reduce([self._distances(*middle) for middle in middles])
        distances *= self.random.uniform(1, JITTER, len(distances))
        slacks = self.criticality.slacks.by_node[: len(distances)]
        if slacks[body] < self.prices.wanted_slack:
            distances[np.abs(slacks - slacks[body]) < 1e-9] *= SAME_PATH
        distances[~part] = np.inf
        count = kind.bodies
        for piece in pieces or ():
            distances[piece["index"]] = -1.0
            count = max(count, int((distances < 0).sum()) + 2)
        count = min(count, len(distances))
        nearest = np.argpartition(distances, count - 1)[:count]
        return np.sort(nearest[distances[nearest] < np.inf])

    def _focus(self, members: Ints, pieces: list[Array], low: Floats, high: Floats) -> bool:
        """Open a window around the members, and make the rigid move. False if that is illegal."""
        bodies = self.bodies
        own_low, own_high = steps.box_of(np.concatenate([bodies[members], *pieces]))
        margin = MARGIN * self.side
        low = np.minimum(own_low, np.maximum(own_low - margin, low))
        high = np.maximum(own_high, np.minimum(own_high + margin, high))
        if self._pitch:
            low = np.ceil(low / self._pitch - 1e-6) * self._pitch
        left, bottom = (low - self.halo).tolist()
        right, top = (high + self.halo).tolist()
        macros = bodies[: self.macros]
        is_near = (macros["east"] > left) & (macros["west"] < right)
        is_near &= (macros["north"] > bottom) & (macros["south"] < top)
        is_macro = members < self.macros
        is_near[members[is_macro]] = True
        walls = self._walls
        is_in = (walls["right"] > left) & (walls["left"] < right)
        is_in &= (walls["top"] > bottom) & (walls["bottom"] < top)
        nearby = np.flatnonzero(is_near).astype(np.uint32)
        window = *low.tolist(), *high.tolist()
        self.chain.focus(members[is_macro], members[~is_macro], window, nearby, walls[is_in])
        legal = [self.chain.put(piece) for piece in pieces]  # every one, whatever the first gives
        return all(legal)

    def _cool(self, members: Ints, kind: StepKind) -> bool:
        """Anneal the members, with overlaps at a price until late. False if some are left."""
        chain = self.chain
        status = chain.status
        sides = self.sides[members]
        unit = float(sides @ self.pulls["force"][members]) / len(members) or self.force * self.side
        unit *= math.sqrt(self.prices.stiffness)
        area = float(sides @ sides)
        moves = kind.moves * len(members) // ROUNDS
        sweeps = ROUNDS * moves / chain.problem.rules[0]["sweep"]
        chain.state.penalty_weights[chain.problem.nearby] = 0
        status["heat"] = 1.0
        status["allows_overlap"] = True
        status["price"] = price = PRICE * (1 + HOT_PRICE * kind.heat) * unit * len(members) / area
        status["max_price"] = MOST_PRICE * price
        status["penalty_growth"] = math.exp(PRICE_RATE / sweeps)
        per_lateness = status["per_lateness"]
        fall = max(TEMPERATURE_FALL, kind.heat / LAST_HEAT)
        for number in range(ROUNDS):
            status["target_overlap"] = 0.0 if number else OVERLAP * kind.heat * area
            done = number / (ROUNDS - 1)
            status["per_lateness"] = per_lateness / RAMP ** max(0.0, 1 - done / RAMP_END)
            temperature = kind.heat * unit / fall**done
            status["temperature"] = (
                temperature if status["allows_overlap"] else temperature / QUENCH
            )
            chain.go_on(moves)
        each = MOVE_WORK + WORK_PER_PIN * self._pins[members].mean() + WORK_PER_BIN * self._bins
        self.work += ROUNDS * moves * (each + WORK_PER_NEIGHBOUR * len(chain.problem.nearby))
        return not status["allows_overlap"]


def _subsystems(design: Design) -> Groups:
    return subsystems(design, SUBSYSTEM_MACROS)


def _clusters(design: Design, arrays: Groups) -> list[Ints]:
    """For each macro, those that move with it as one piece: its array, or else its subsystem."""
    clusters = [np.array([i]) for i in range(len(design.macros))]
    in_arrays = {i for array in arrays for i in array}
    loose = ([i for i in group if i not in in_arrays] for group in cached_on(design, _subsystems))
    for group in (*loose, *arrays):
        for i in group:
            clusters[i] = np.array(group)
    return clusters
