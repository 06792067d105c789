"""Where the macros stand when a search from nothing begins.

Annealing orders a neighbourhood quickly and a whole die slowly. So a large design starts from a
rough global placement: macros are drawn to the means of their nets and spread out again, in turn.
Where there is no time to anneal, that is packed on a skyline, and annealing only polishes it.
"""

import math
from threading import Event

import numpy as np

from floorplan_agents.anneal.budget import FIRST_GUESS, ChainBudget
from floorplan_agents.anneal.lattice.kernels import lattice_records as records
from floorplan_agents.anneal.lattice.model import LatticeModel
from floorplan_agents.anneal.lattice.outlines import Outlines
from floorplan_agents.anneal.lattice.search import LatticeSearch
from floorplan_agents.deadline import Deadline, finishing_seconds
from floorplan_agents.repair import board as repair_board
from floorplan_agents.repair.board import Board, Movers
from floorplan_agents.repair.skyline import pack_skyline
from floorplan_agents.rough import LARGE, Springs, spread_evenly
from floorplan_env import Placement
from floorplan_env.kernels.records import Array
from floorplan_env.model.geometry import Floats

GIANT = 30  # times the median area
MOVES_PER_GIANT = 3_000

# The rough global placement.
TURNS = 40  # of pulling and spreading
PULLS = 20  # gradient steps on each axis in a turn
PINS_PER_MOVE = 30  # a pull on so many pins takes about as long as a move
SHARE = 0.1  # of the budget, at most

# Skyline packing in place of annealing.
MANY = 500  # macros. With fewer, a short anneal and the legaliser do better
FEWEST_MOVES = 250  # for each macro, at the guessed pace, below which annealing does worse
FEWEST_MOVES_FROM_DRAFT = 125
ROUGH_SHARE = 0.65  # of the budget, at most, for the rough global placement


def initial_bodies(
    model: LatticeModel, random: np.random.Generator, budget: ChainBudget, stop: Event
) -> Array:
    """Where annealing starts. Bodies with a negative `left` are yet to be drawn at random."""
    bodies = model.bodies(_giants_first(model, random, budget, stop))
    if len(bodies) >= LARGE and len(model.problem.nets):
        macros = model.problem.macros
        rest = bodies["left"] < 0
        forms = macros["first_shape"] + macros["shapes"] // 2
        centres = rough_centres(model, random, budget, stop, SHARE)
        shapes = model.problem.shapes[forms]
        corners = np.rint(centres - np.column_stack([shapes["middle_x"], shapes["middle_y"]]))
        bodies["left"][rest], bodies["bottom"][rest] = corners[rest].clip(min=0).T
        bodies["form"][rest] = forms[rest]
    return bodies


def _giants_first(
    model: LatticeModel, random: np.random.Generator, budget: ChainBudget, stop: Event
) -> Placement:
    """A legal start for macros so large that they could never get past each other in the crowd."""
    least = GIANT * np.median([macro.area for macro in model.macros])
    giants = {macro.name for macro in model.macros if macro.area > least}
    if len(giants) + len(model.obstacles) < 2 or not giants:
        return model.start
    alone = LatticeModel(model.start, giants, "area")
    search = LatticeSearch(alone, random, stop)
    moves = min(MOVES_PER_GIANT * len(giants), math.ceil(SHARE * budget.moves))
    search.run(ChainBudget(budget.deadline.part(2 * SHARE), moves))
    budget.moves_made += moves
    return model.start if search.best is None else alone.placement(search.best)


def rough_centres(
    model: LatticeModel, random: np.random.Generator, budget: ChainBudget, stop: Event, share: float
) -> Floats:
    """A global placement, which ends early once this share of the budget is used."""
    problem = model.problem
    count = len(model.macros)
    body = problem.pin_body.astype(np.intp)
    sizes = problem.nets["stop"].astype(np.intp) - problem.nets["first"]
    reaches = model.pins.reshape(-1, 4)
    anchors = np.where((body == count)[:, None], (reaches[:, :2] - reaches[:, 2:]) / 2, 0.0).T
    springs = Springs(count, body, sizes, problem.nets["weight"], anchors)

    outlines = Outlines(model, random)
    room = outlines.tight() if model.costs.area else outlines.roomy()
    corner = np.zeros(2) if model.costs.area else np.subtract(outlines.die, room) / 2
    areas = np.square(problem.macros["side"], dtype=np.float64)
    centres = corner + random.random((count, 2)) * room
    for _ in range(TURNS if len(sizes) else 0):
        if budget.used > share or stop.is_set():
            break
        springs.pull(centres, PULLS, budget.deadline)
        centres = corner + spread_evenly(centres, areas, room)
        budget.moves_made += PULLS * len(body) // PINS_PER_MOVE
    return centres


def is_short_of_time(macros: int, deadline: Deadline, is_rough: bool = False) -> bool:
    """Whether so many macros move that annealing would hardly stir them in the time."""
    fewest = FEWEST_MOVES_FROM_DRAFT if is_rough else FEWEST_MOVES
    return macros >= MANY and deadline.left * FIRST_GUESS < fewest * macros


def skyline_bodies(
    model: LatticeModel, random: np.random.Generator, budget: ChainBudget, stop: Event
) -> Array:
    """A rough global placement, packed on a skyline. Macros overlap only if some found no room."""
    # A random arrangement is worth nothing, so the first turns may run a little late.
    rough = ChainBudget(budget.deadline.at(ROUGH_SHARE, finishing_seconds(model.design)))
    centres = _spread_in_zones(model, rough_centres(model, random, rough, stop, 1.0))
    problem = model.problem
    board = _board(model)
    first = np.append(problem.macros["first_shape"], len(problem.shapes)).astype(np.int64)
    forms = np.zeros(len(problem.shapes), repair_board.FORM)
    for field in f"width height {records.HALO}".split():
        forms[field] = problem.shapes[field].clip(min=0)
    forms["zone"] = _board_zones(problem.shapes["zone"])
    movers = Movers(centres.T.copy(), forms, first, (first[:-1] + first[1:]) // 2)

    stranded = True
    if model.costs.area and not model.zones.any():
        width = min(board.die[0], Outlines(model, random).tight()[0])
        narrowed = board._replace(die=np.array([width, board.die[1]], np.float64))
        stranded = len(pack_skyline(narrowed, movers, budget.deadline, tight=True)) > 0
    if stranded:
        pack_skyline(board, movers, budget.deadline)

    bodies = np.zeros(board.movers, records.BODY)
    bodies["left"], bodies["bottom"] = board.low[:, : board.movers]
    bodies["form"] = movers.taken
    return bodies


def _spread_in_zones(model: LatticeModel, centres: Floats) -> Floats:
    """Spread each zone's macros, in their order, over the box in which they may stand."""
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


def _board_zones(zones: Array) -> Array:
    return np.where(zones == records.NO_ZONE, repair_board.NO_ZONE, zones.astype(np.int64))


def _board(model: LatticeModel) -> Board:
    """The model as the legaliser's `Board`, in lattice steps, with the movers not yet placed."""
    count = len(model.macros)
    order = np.argsort(model.walls, kind="stable")
    edges = np.vstack([np.zeros((count, 4)), model.obstacles[order]]).T
    zones = np.append(model.zones[:count], model.zones[count:][order])
    return Board(
        low=edges[:2].copy(),
        size=np.ascontiguousarray(edges[2:] - edges[:2]),
        movers=count,
        die=model.lattice.below(np.array([model.design.die.width, model.design.die.height])),
        pitch=1.0,
        gap=1e-3,
        macros=count + int(np.count_nonzero(~model.walls)),
        halo=np.zeros(edges.shape),
        zone=_board_zones(zones),
        bounded=True,
    )
