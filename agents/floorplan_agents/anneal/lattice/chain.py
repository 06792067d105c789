"""One Markov chain of the lattice annealer: its state, and the calls of its kernel."""

import math
from collections.abc import Callable

import numpy as np

from floorplan_agents.anneal import rng
from floorplan_agents.anneal.lattice.kernels import lattice_records as records
from floorplan_agents.anneal.lattice.kernels.lattice_records import (
    BODY_PRICE,
    TILE,
    LatticeScratch,
    LatticeState,
    Span,
)
from floorplan_agents.anneal.lattice.kernels.rounds import MOVES_PER_MACRO, run_rounds
from floorplan_agents.anneal.lattice.kernels.space import UNSORTED_TILES
from floorplan_agents.anneal.lattice.kernels.vectors import WIDE
from floorplan_agents.anneal.lattice.kernels.wires import FAR
from floorplan_agents.anneal.lattice.model import LatticeModel
from floorplan_env.kernels.jit import compile_entry
from floorplan_env.kernels.records import Array

Outline = tuple[int, int]

LONGEST_PUSH = 60  # macros, unless the design is large
PAIRS_PER_BODY = 128  # entries in the hash table of pairs' penalty weights, at least
CACHE_LINE = 64  # bytes

_kernel: Callable[..., None] | None = None


class LatticeChain:
    """`begin` puts the macros somewhere, and `run` anneals them. `count` macros move."""

    def __init__(self, model: LatticeModel, random: np.random.Generator) -> None:
        global _kernel
        self.model = model
        self.random = random
        self.count = len(model.macros)
        self.moves_per_round = MOVES_PER_MACRO * self.count
        self.state = _make_state(model, random)
        self.status = self.state.status[0]
        self.scratch = _make_scratch(model, len(self.state.bodies))
        stage, span = np.zeros(1, records.STAGE), Span(0.0, 0.0, 0)
        examples = model.problem, self.state, self.scratch, stage, span
        self._run_rounds = _kernel = _kernel or compile_entry(run_rounds, examples, also=[rng])

    def begin(self, outline: Outline, price: float, given: Array | None = None) -> None:
        """Start from the `given` bodies. Those not given, or with a negative `left`, are random.

        Every macro must have a shape that fits the outline.
        """
        problem, bodies = self.model.problem, self.state.bodies[: self.count]
        shapes = problem.shapes
        firsts = problem.macros["first_shape"].astype(np.intp)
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
            x = np.where(kept, given["left"], x)
            y = np.where(kept, given["bottom"], y)
        bodies["left"] = x.clip(first_x[shape], last_x[shape])
        bodies["bottom"] = y.clip(first_y[shape], last_y[shape])
        bodies["form"] = shape
        bodies["price"] = BODY_PRICE
        if len(problem.relations):
            owner = self.model.shapes.owner
            self.model.relations.form_pieces(bodies, shapes, owner, np.array(outline, np.float64))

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
        """Give bodies that are near each other slots in one tile: by columns, and then upwards."""
        bodies = self.state.bodies
        tiles = len(self.state.tiles)
        column = np.empty(len(bodies), np.int64)
        in_column = TILE * math.ceil(math.sqrt(tiles))
        column[np.argsort(bodies["left"], kind="stable")] = np.arange(len(bodies)) // in_column
        order = np.lexsort((bodies["bottom"], column))
        self.state.occupant[: len(bodies)] = order
        bodies["slot"][order] = np.arange(len(bodies))


def _make_state(model: LatticeModel, random: np.random.Generator) -> LatticeState:
    problem = model.problem
    count = len(model.macros)
    bodies = np.zeros(count + len(model.obstacles), records.BODY)
    obstacles = bodies[count:]
    fields = f"left bottom right top {records.HALO}".split()
    columns = np.hstack([model.obstacles, model.obstacle_halos]).T
    for field, column in zip(fields, columns, strict=True):
        obstacles[field] = column
    obstacles["wall"] = model.walls
    bodies["slot"] = np.arange(len(bodies))
    bodies["price"] = BODY_PRICE
    bodies["zone"] = model.zones
    bodies["code"] = random.integers(2**32, size=len(bodies))
    bodies["form"][:count] = problem.macros["first_shape"]

    status = np.zeros(1, records.STATUS)
    widest_halo = math.ceil(max(problem.shapes[side].max() for side in records.HALO.split()))
    status["widest_halo"] = widest_halo
    status["bounded"] = widest_halo or model.zones.any() or len(problem.relations)
    status["random"] = random.integers(2**64, dtype=np.uint64)

    tiles = math.ceil(len(bodies) / TILE)
    pairs = 2 ** math.ceil(math.log2(PAIRS_PER_BODY * len(bodies)))
    edges = _aligned(4 * TILE * tiles)
    edges[:] = -FAR  # an empty slot is a far point, which reaches into nothing
    return LatticeState(
        status=status,
        bodies=bodies,
        centres=np.zeros(4 * (count + 1), np.float32),
        pins=model.pins.copy(),
        occupant=np.arange(tiles * TILE, dtype=np.uint32),
        edges=edges,
        tiles=np.zeros(tiles, records.NEAR),
        penalty_weight=np.zeros(pairs, np.float32),
        penalised=np.zeros(pairs, np.uint32),
        best=bodies.copy(),
        outlines=model.relations.outlines.copy(),
    )


def _make_scratch(model: LatticeModel, bodies: int) -> LatticeScratch:
    macros = model.problem.macros
    most_links = int((macros["stop_link"] - macros["first_link"]).max())
    longest_push = max(LONGEST_PUSH, 4 * math.isqrt(len(macros)))
    return LatticeScratch(
        reaches=_aligned(4 * most_links),
        weights=np.zeros(most_links, np.float32),
        found=np.zeros(bodies + 1, np.uint32),
        near=np.zeros(bodies, records.NEAR),
        crossed=np.zeros(bodies + 1, records.NEAR),
        candidates=_aligned(WIDE),
        moved=np.zeros(longest_push, np.uint32),
        queue=np.zeros(longest_push, np.uint32),
        spots=np.zeros(len(model.relations.outlines), records.SPOT),
    )


def _aligned(count: int) -> Array:
    """Zeros of float32 that start on a cache line."""
    block = np.zeros(count + WIDE, np.float32)
    return block[-block.ctypes.data % CACHE_LINE // block.itemsize :][:count]
