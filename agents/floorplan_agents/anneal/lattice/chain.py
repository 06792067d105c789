"""One chain's arrays, and the calls that change them."""

import math
from collections.abc import Callable

import numpy as np

from floorplan_agents.anneal import rng
from floorplan_agents.anneal.lattice.kernels import lattice_records as records
from floorplan_agents.anneal.lattice.kernels.lattice_records import TILE, Scratch, Span, State
from floorplan_agents.anneal.lattice.kernels.rounds import MOVES_PER_MACRO, run_rounds
from floorplan_agents.anneal.lattice.kernels.space import UNSORTED_TILES
from floorplan_agents.anneal.lattice.kernels.vectors import WIDE
from floorplan_agents.anneal.lattice.model import LatticeModel
from floorplan_env.kernels.jit import compile_entry
from floorplan_env.kernels.layout import Array

Outline = tuple[int, int]

LONGEST_PUSH = 60
_kernel: Callable[..., None] | None = None


class LatticeChain:
    def __init__(self, model: LatticeModel, random: np.random.Generator) -> None:
        global _kernel
        self.model, self.random, problem = model, random, model.problem
        self.count = len(problem.macros)
        self.moves_per_round = MOVES_PER_MACRO * self.count

        bodies = np.zeros(self.count + len(model.obstacles), records.BODY)
        columns = np.hstack([model.obstacles, model.obstacle_halos]).T
        for field, column in zip(
            f"left bottom right top {records.HALO}".split(), columns, strict=True
        ):
            bodies[field][self.count :] = column
        bodies["slot"], bodies["price"] = np.arange(len(bodies)), 0.5
        bodies["wall"][self.count :], bodies["zone"] = model.walls, model.zones
        bodies["code"] = random.integers(2**32, size=len(bodies))
        bodies["form"][: self.count] = problem.macros["first_shape"]
        tiles, pairs = -(-len(bodies) // TILE), 2 ** math.ceil(math.log2(128 * len(bodies)))
        self.state = State(
            status=np.zeros(1, records.STATUS),
            bodies=bodies,
            centres=np.zeros(4 * (self.count + 1), np.float32),
            pins=model.pins.copy(),
            occupant=np.arange(tiles * TILE, dtype=np.uint32),
            edges=_aligned(
                4 * TILE * tiles
            ),  # an empty slot is a point, which reaches into nothing
            tiles=np.zeros(tiles, records.NEAR),
            penalty_weight=np.zeros(pairs, np.float32),
            penalised=np.zeros(pairs, np.uint32),
            best=bodies.copy(),
        )
        self.state.edges[:] = -1e30
        self.status = self.state.status[0]
        widest = math.ceil(max(problem.shapes[side].max() for side in records.HALO.split()))
        self.status["widest_halo"], self.status["bounded"] = widest, widest or model.zones.any()
        self.status["random"] = random.integers(2**64, dtype=np.uint64)

        links = int((problem.macros["stop_link"] - problem.macros["first_link"]).max())
        push = max(LONGEST_PUSH, 4 * math.isqrt(self.count))
        self.scratch = Scratch(
            reaches=_aligned(4 * links),
            weights=np.zeros(links, np.float32),
            found=np.zeros(len(bodies) + 1, np.uint32),
            near=np.zeros(len(bodies), records.NEAR),
            crossed=np.zeros(len(bodies) + 1, records.NEAR),
            candidates=_aligned(WIDE),
            moved=np.zeros(push, np.uint32),
            queue=np.zeros(push, np.uint32),
        )
        examples = problem, self.state, self.scratch, np.zeros(1, records.STAGE), Span(0.0, 0.0, 0)
        self._run_rounds = _kernel = _kernel or compile_entry(run_rounds, examples, also=[rng])

    def begin(self, outline: Outline, price: float, given: Array | None = None) -> None:
        """Start afresh, from some bodies or at random. Those with a negative `left` are drawn too.

        Every macro must have a shape that fits the outline.
        """
        problem, bodies = self.model.problem, self.state.bodies[: self.count]
        shapes, firsts = problem.shapes, problem.macros["first_shape"].astype(np.intp)
        first_x, first_y = shapes["first_x"], shapes["first_y"]
        last_x = np.minimum(shapes["last_x"], outline[0] - shapes["width"])
        last_y = np.minimum(shapes["last_y"], outline[1] - shapes["height"])
        fits = (last_x >= first_x) & (last_y >= first_y)
        # The largest key of a macro's shapes is that of one which fits, and holds its number.
        keys = self.random.integers(1, 2**20, len(shapes)) * fits * len(shapes)
        shape = np.maximum.reduceat(keys + np.arange(len(shapes)), firsts) % len(shapes)
        assert fits[shape].all()
        x, y = (
            first[shape] + np.floor(self.random.random(self.count) * ((last - first)[shape] + 1))
            for first, last in ((first_x, last_x), (first_y, last_y))
        )
        if given is not None:
            given = given[: self.count]
            kept = (given["left"] >= 0) & fits[given["form"]]
            shape = np.where(kept, given["form"], shape)
            x, y = np.where(kept, given["left"], x), np.where(kept, given["bottom"], y)
        bodies["left"] = x.clip(first_x[shape], last_x[shape])
        bodies["bottom"] = y.clip(first_y[shape], last_y[shape])
        bodies["form"], bodies["price"] = shape, 0.5

        status = self.status
        self.state.penalty_weight[self.state.penalised[: status["penalised_count"]]] = 0
        status["penalised_count"] = status["growth"] = 0
        status["best_loss"] = status["least_overlap"] = np.inf
        status["outline_x"], status["outline_y"] = outline
        status["price"] = price

    def run(self, stage: Array, span: Span) -> None:
        if len(self.state.tiles) > UNSORTED_TILES:
            self._sort_slots()
        self._run_rounds(self.model.problem, self.state, self.scratch, stage, span)

    def _sort_slots(self) -> None:
        """Cut the bodies into columns, and those into tiles."""
        bodies, tiles = self.state.bodies, len(self.state.tiles)
        column = np.empty(len(bodies), np.int64)
        in_column = TILE * math.ceil(math.sqrt(tiles))
        column[np.argsort(bodies["left"], kind="stable")] = np.arange(len(bodies)) // in_column
        order = np.lexsort((bodies["bottom"], column))
        self.state.occupant[: len(bodies)] = order
        bodies["slot"][order] = np.arange(len(bodies))


def _aligned(count: int) -> Array:
    block = np.zeros(count + WIDE, np.float32)
    return block[-block.ctypes.data % 64 // 4 :][:count]
