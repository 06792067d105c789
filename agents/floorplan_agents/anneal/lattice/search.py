"""One chain's search: cycles of cooling, clearing and polishing, until its budget is spent."""

import math
from threading import Event

import numpy as np

from floorplan_agents.anneal.budget import ChainBudget
from floorplan_agents.anneal.lattice import schedule
from floorplan_agents.anneal.lattice.chain import LatticeChain, Outline
from floorplan_agents.anneal.lattice.drafts import DraftMaker
from floorplan_agents.anneal.lattice.kernels.lattice_records import Span
from floorplan_agents.anneal.lattice.model import LatticeModel
from floorplan_agents.anneal.lattice.outlines import Outlines
from floorplan_agents.anneal.lattice.schedule import Schedule
from floorplan_agents.deadline import Deadline
from floorplan_env.kernels.records import Array

MOVES_PER_CALL = 20_000
QUENCH_SECONDS = 0.7  # for clearing the overlaps after Ctrl-C

# The length of a cycle. Past the length that these give, more cycles gain more than longer ones.
FEWEST_CYCLE_MOVES = 4_000
MOVES_PER_CUBED_MACRO = 30
FIRST_CYCLE = 0.04  # of the budget, so that there is soon a legal placement to fall back on
FIRST_CYCLE_MOVES = 300  # for each macro, below which there is no such short cycle
DRAFTED_CYCLE_MOVES = 30_000  # for each macro
FEW_CYCLES = 5  # below which outlines are not explored

# Shares of the cooling that are skipped from a start worth keeping, and from the best so far.
WARM_SKIP = 0.7
REHEAT_SKIP = 0.4
STRUGGLING = 0.7  # the cooling is shortened by this factor while no cycle has ended legal

WARM_CYCLES = 0.5  # the share of the later cycles that go on from a start worth keeping
ELASTIC_CYCLES = 0.1  # the share that take an elastic outline while outlines are explored
FEWEST_ROUNDS = 3  # that are worth another cycle
SPARE_DIE = 2  # times the macros' area, past which they may do better spread out
LONG_CYCLE = 0.5  # the share of the budget past which an illegal end is worth legalising
QUENCH_SHARE = 0.9  # of the time after Ctrl-C. The rest polishes
QUENCH_MOVES = 10 * MOVES_PER_CALL  # a shorter cycle is dropped at Ctrl-C, if another ended legal


class LatticeSearch:
    """Runs cycles of one chain, and keeps their results.

    `best` holds the best legal bodies, and `loss` their objective. `nearest` holds the bodies of
    least overlap from a cycle that ended illegal, if that was a long one or none ended legal.
    """

    def __init__(self, model: LatticeModel, random: np.random.Generator, stop: Event) -> None:
        self._chain = LatticeChain(model, random)
        self._random = random
        self._stop = stop
        self._outlines = Outlines(model, random)
        self._least_overlap = math.inf
        self.loss = math.inf
        self.best: Array | None = None
        self.nearest: Array | None = None
        self.budget = ChainBudget(moves=1)
        # Far terminals can outweigh the area. The second cycle, on the whole die, finds that out.
        anchored = (model.problem.pin_body == self._chain.count).any()
        spare = math.prod(self._outlines.die) > SPARE_DIE * model.scale["macro_area"]
        self._may_spread = bool(model.costs.area and model.costs.wires and anchored and spare)
        self._spreads = False
        self._first_skip = WARM_SKIP

    def run(
        self,
        budget: ChainBudget,
        given: Array | None = None,
        warm: bool = False,
        is_rough: bool = False,
    ) -> None:
        """Cycles begin with the `given` bodies. If `warm`, their arrangement is worth keeping.

        If it `is_rough`, the first cycle heats it as much as later ones do.
        """
        self._first_skip = REHEAT_SKIP if is_rough else WARM_SKIP
        self.budget = budget
        count = self._chain.count
        cycle_moves = max(FEWEST_CYCLE_MOVES, MOVES_PER_CUBED_MACRO * count**3)
        cycles = 0
        while not cycles or (budget.used < 1 and not self._stop.is_set()):
            left = 1 - budget.used
            planned = max(1, round(left * budget.moves / cycle_moves))
            share = left / planned
            is_early = cycles < (2 if self._may_spread else 1)
            if is_early and FIRST_CYCLE * budget.moves > FIRST_CYCLE_MOVES * count:
                share = min(share, FIRST_CYCLE)
            elif cycles and left * budget.moves < FEWEST_ROUNDS * self._chain.moves_per_round:
                break
            self._next_cycle(share, planned, cycles, given, warm)
            cycles += 1

    def run_from_drafts(self, budget: ChainBudget, drafts: DraftMaker) -> None:
        """Each cycle begins with a new draft. If the first ends illegal, the rest is not spent."""
        self.budget = budget
        if drafts.fits(budget, FIRST_CYCLE):
            self._drafted_cycle(drafts, FIRST_CYCLE)
            if self.best is None:
                return
        cycle_moves = DRAFTED_CYCLE_MOVES * self._chain.count
        while self.best is None or not self._stop.is_set():
            left = 1 - budget.used
            self._drafted_cycle(drafts, left / max(1, round(left * budget.moves / cycle_moves)))
            if self.best is None or not drafts.fits(budget, 1 - budget.used):
                return

    def _drafted_cycle(self, drafts: DraftMaker, share: float) -> None:
        end = self.budget.used + share
        given = drafts.bodies(self._random, self.budget, share, self._stop)
        self._chain.begin(self._outlines.die, schedule.DRAFTED.price, given)
        self._cycle(schedule.DRAFTED, max(0.0, end - self.budget.used), 0.0, False)
        self._keep(share)

    def polish(self, budget: ChainBudget, bodies: Array) -> None:
        """Spend the budget on moves that keep legal bodies so, or else on clearing the overlaps."""
        chain = self._chain
        self.budget = budget
        chain.begin(self._extent(bodies, die=True), schedule.POLISH_PRICE, bodies)
        chain.run(schedule.FIXED.polish, Span(0.0, 0.0, 0))
        if not budget.deadline.passed:
            stage = schedule.QUENCH if chain.status["overlap"] else schedule.FIXED.polish
            self._stage(stage, budget, 1.0, 0.0, self._stop)
        self._keep(1.0)

    def _next_cycle(
        self, share: float, planned: int, cycles: int, given: Array | None, warm: bool
    ) -> None:
        """Choose a start, an outline and a schedule, and run a cycle for a share of the budget."""
        chain, random = self._chain, self._random
        few = cycles + planned < FEW_CYCLES
        skipped = 0.0
        if warm and (planned == 1 or not cycles or random.random() < WARM_CYCLES):
            skipped = REHEAT_SKIP if cycles else self._first_skip
            given = given if self.best is None else self.best
        outline = self._outlines.die
        stages = schedule.FIXED
        if chain.model.costs.area:
            if skipped and given is not None and (given["left"] >= 0).all():
                outline = self._extent(given)
                stages = schedule.ELASTIC
            elif (self._may_spread and cycles == 1) or (self._spreads and few):
                outline = self._outlines.die
            elif self.best is None or few or random.random() < ELASTIC_CYCLES:
                outline = self._outlines.tight()
                stages = schedule.ELASTIC
                if cycles and self.best is None:  # even the whole die may be tight
                    outline = self._outlines.die
            else:
                outline = self._outlines.choose()
                stages = schedule.PACKING

        chain.begin(outline, schedule.WARM_PRICE if skipped else stages.price, given)
        if skipped:
            chain.run(stages.cool, Span(skipped, skipped, 0))  # the start itself may be the best
            self._keep(0.0)
            chain.begin(outline, schedule.WARM_PRICE, given)
        struggling = cycles > 0 and self.best is None
        self._cycle(stages, share, skipped, struggling)
        loss = float(chain.status["best_loss"])
        self._outlines.record(outline if stages is schedule.PACKING else self._extent(), loss)
        if self._may_spread and cycles == 1:
            self._spreads = loss < self.loss
        self._keep(share)

    def _cycle(self, stages: Schedule, share: float, skipped: float, struggling: bool) -> None:
        chain, budget = self._chain, self.budget
        cooling = stages.cooling * (STRUGGLING if struggling else 1.0)
        start, stop = budget.used, self._stop
        self._stage(stages.cool, budget, start + share * cooling, skipped, stop)
        self._stage(stages.clear, budget, start + share * (1 - schedule.POLISHING), 0.0, stop)
        end = start + share
        if stop.is_set():
            budget = ChainBudget(Deadline(QUENCH_SECONDS))
            stop = Event()
            end = 1.0
            if share * self.budget.moves < QUENCH_MOVES and self.best is not None:
                return
            self._stage(schedule.QUENCH, budget, QUENCH_SHARE, 0.0, stop)
        if math.isfinite(chain.status["best_loss"]):
            chain.begin(self._extent(die=True), schedule.POLISH_PRICE, chain.state.best.copy())
            self._stage(stages.polish, budget, end, 0.0, stop)
        else:
            self._stage(schedule.QUENCH, budget, end, 0.0, stop)

    def _stage(
        self, stage: Array, budget: ChainBudget, end: float, done: float, stop: Event
    ) -> None:
        """Run a stage from the share `done` of it on, until the budget's share `end` is used."""
        chain = self._chain
        start = budget.used
        first = done
        per_share = (1 - first) / max(end - start, 1e-12)
        while done < 1:
            moves = int(min(chain.moves_per_round, budget.batch))
            now = budget.used
            per_round = per_share * moves / budget.moves
            most = min(MOVES_PER_CALL, budget.batch)
            rounds = max(1, round(min((1 - done) / per_round, most / moves)))
            reached = done + rounds * per_round
            reached = 1.0 if reached + per_round / 2 > 1 else reached
            chain.run(stage, Span(done, reached, rounds, moves))
            budget.spend(rounds * moves, now)
            done = max(reached, first + (budget.used - start) * per_share)
            if stop.is_set():
                return

    def _extent(self, bodies: Array | None = None, die: bool = False) -> Outline:
        """The smallest outline around some bodies, by default the cycle's best."""
        model = self._chain.model
        if die and not model.costs.area:
            return self._outlines.die
        bodies = (self._chain.state.best if bodies is None else bodies)[: self._chain.count]
        shapes = model.problem.shapes[bodies["form"]]
        right = max((bodies["left"] + shapes["width"]).max(), model.scale["floor_x"])
        top = max((bodies["bottom"] + shapes["height"]).max(), model.scale["floor_y"])
        width, height = self._outlines.die
        return min(math.ceil(right), width), min(math.ceil(top), height)

    def _keep(self, share: float) -> None:
        """Update `best` and `nearest` after a cycle that took this share of the budget."""
        status, bodies = self._chain.status, self._chain.state.best
        if status["best_loss"] < self.loss:
            self.loss = float(status["best_loss"])
            self.best = bodies.copy()
            self.nearest = None
        elif status["least_overlap"] > 0 and (
            share > LONG_CYCLE
            or (self.best is None and status["least_overlap"] < self._least_overlap)
        ):
            self._least_overlap = float(status["least_overlap"])
            self.nearest = bodies.copy()
