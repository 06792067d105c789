"""A legal placement without annealing, for a design that is too large for its seconds.

A rough global placement is packed on a skyline. Annealing then only polishes it.
"""

from threading import Event

import numpy as np

from floorplan_agents.anneal.budget import FIRST_GUESS, Budget
from floorplan_agents.anneal.lattice.initial import rough_centres, spread_evenly
from floorplan_agents.anneal.lattice.kernels import lattice_records as records
from floorplan_agents.anneal.lattice.model import LatticeModel
from floorplan_agents.anneal.lattice.outlines import Outlines
from floorplan_agents.deadline import Deadline, finishing_seconds
from floorplan_agents.repair.board import UNFENCED, Board
from floorplan_agents.repair.skyline import Movers, pack_skyline
from floorplan_env.kernels.layout import Array
from floorplan_env.model.geometry import Floats

MANY = 500  # macros. With fewer, a short anneal and the legaliser do better
FEWEST_MOVES = 250  # for each macro, at the guessed pace, below which annealing does worse
ROUGH_SHARE = 0.65  # of the budget, at most


def is_short_of_time(macros: int, deadline: Deadline) -> bool:
    """Whether so many macros move that annealing would hardly stir them in the time."""
    return macros >= MANY and deadline.left * FIRST_GUESS < FEWEST_MOVES * macros


def constructed(
    model: LatticeModel, random: np.random.Generator, budget: Budget, stop: Event
) -> Array:
    """The moving macros' bodies. They overlap only if some found no room."""
    # A random arrangement is worth nothing, so the first turns may run a little late.
    rough = Budget(budget.deadline.at(ROUGH_SHARE, finishing_seconds(model.design)))
    centres = _spread_in_zones(model, rough_centres(model, random, rough, stop, 1.0))
    problem, board = model.problem, _board(model)
    first = np.append(problem.macros["first_shape"], len(problem.shapes)).astype(np.int64)
    fields = f"width height {records.HALO}".split()
    outlines = np.column_stack([problem.shapes[field] for field in fields]).astype(np.float64)
    movers = Movers(centres.T.copy(), outlines.clip(min=0), first, (first[:-1] + first[1:]) // 2)

    stranded = True
    if model.objective != "hpwl" and not model.zones.any():
        width = min(board.die[0], Outlines(model, random).tight()[0])
        narrowed = board._replace(die=np.array([width, board.die[1]], np.float64))
        stranded = len(pack_skyline(narrowed, movers, budget.deadline, tight=True)) > 0
    if stranded:
        pack_skyline(board, movers, budget.deadline)

    bodies = np.zeros(board.movers, records.BODY)
    bodies["left"], bodies["bottom"] = board.low[:, : board.movers]
    bodies["form"] = movers.row
    return bodies


def _spread_in_zones(model: LatticeModel, centres: Floats) -> Floats:
    """With each zone's macros, in the same order, spread over the box in which they may stand."""
    macros, zones = model.problem.macros, model.zones[: len(centres)]
    for zone in np.unique(zones[zones != records.NO_ZONE]):
        own = zones == zone
        shapes = model.problem.shapes[macros["first_shape"][own]]
        low = np.array([shapes["first_x"].min(), shapes["first_y"].min()])
        right = (shapes["last_x"] + shapes["width"]).max()
        top = (shapes["last_y"] + shapes["height"]).max()
        areas = np.square(macros["side"][own], dtype=np.float64)
        centres[own] = low + spread_evenly(centres[own], areas, (right - low[0], top - low[1]))
    return centres


def _board(model: LatticeModel) -> Board:
    """On the lattice, and with no place yet for the movers."""
    count = len(model.macros)
    order = np.argsort(model.walls, kind="stable")
    edges = np.vstack([np.zeros((count, 4)), model.obstacles[order]]).T
    zones = np.append(model.zones[:count], model.zones[count:][order]).astype(np.int64)
    return Board(
        low=edges[:2].copy(),
        size=np.ascontiguousarray(edges[2:] - edges[:2]),
        movers=count,
        die=model.lattice.below(np.array([model.design.die.width, model.design.die.height])),
        pitch=1.0,
        gap=1e-3,
        macros=count + int(np.count_nonzero(~model.walls)),
        halo=np.zeros(edges.shape),
        fence=np.where(zones == records.NO_ZONE, UNFENCED, zones),
        bounded=True,
    )
