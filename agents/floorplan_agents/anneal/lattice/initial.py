"""Where the macros stand when a search from nothing begins.

Annealing orders a neighbourhood quickly and a whole die slowly. So a large design starts from a
rough global placement: macros are drawn to the means of their nets and spread out again, in turn.
"""

import math
from threading import Event

import numpy as np

from floorplan_agents.anneal.budget import Budget
from floorplan_agents.anneal.lattice.model import LatticeModel
from floorplan_agents.anneal.lattice.outlines import Outlines
from floorplan_agents.anneal.lattice.search import LatticeSearch
from floorplan_env import Placement
from floorplan_env.kernels.layout import Array
from floorplan_env.model.geometry import Floats

GIANT = 30  # times the median area
MOVES_PER_GIANT = 3_000
LARGE = 200  # macros
TURNS, PULLS, MOMENTUM = 40, 20, 0.9
PINS_PER_MOVE = 30  # a pull on so many pins takes about as long as a move
SHARE = 0.1  # of the budget, at most


def initial_bodies(
    model: LatticeModel, random: np.random.Generator, budget: Budget, stop: Event
) -> Array:
    bodies = model.bodies(_giants_first(model, random, budget, stop))
    if len(bodies) >= LARGE and len(model.problem.nets):
        macros, rest = model.problem.macros, bodies["left"] < 0
        forms = macros["first_shape"] + macros["shapes"] // 2
        centres = rough_centres(model, random, budget, stop, SHARE)
        shapes = model.problem.shapes[forms]
        corners = np.rint(centres - np.column_stack([shapes["middle_x"], shapes["middle_y"]]))
        bodies["left"][rest], bodies["bottom"][rest] = corners[rest].clip(min=0).T
        bodies["form"][rest] = forms[rest]
    return bodies


def _giants_first(
    model: LatticeModel, random: np.random.Generator, budget: Budget, stop: Event
) -> Placement:
    """A legal start for macros so large that they could never get past each other in the crowd."""
    least = GIANT * np.median([macro.area for macro in model.macros])
    giants = {macro.name for macro in model.macros if macro.area > least}
    if len(giants) + len(model.obstacles) < 2 or not giants:
        return model.start
    alone = LatticeModel(model.start, giants, "area")
    search, moves = LatticeSearch(alone, random, stop), MOVES_PER_GIANT * len(giants)
    moves = min(moves, math.ceil(SHARE * budget.moves))
    search.run(Budget(budget.deadline.part(2 * SHARE), moves))
    budget.moves_made += moves
    return model.start if search.best is None else alone.placement(search.best)


def rough_centres(
    model: LatticeModel, random: np.random.Generator, budget: Budget, stop: Event, share: float
) -> Floats:
    """A global placement, which ends early once this share of the budget is used."""
    problem, count = model.problem, len(model.macros)
    body, firsts = problem.pin_body.astype(np.intp), problem.nets["first"].astype(np.intp)
    sizes = problem.nets["stop"].astype(np.intp) - firsts
    net = np.repeat(np.arange(len(sizes)), sizes)
    weights = (problem.nets["weight"] / (sizes - 1))[net]
    totals = np.bincount(body, weights, count + 1)[:count]
    reaches = model.pins.reshape(-1, 4)
    anchors = np.where((body == count)[:, None], (reaches[:, :2] - reaches[:, 2:]) / 2, 0.0).T

    outlines = Outlines(model, random)
    room = outlines.roomy() if model.objective == "hpwl" else outlines.tight()
    corner = np.subtract(outlines.die, room) / 2 * (model.objective == "hpwl")
    areas = np.square(problem.macros["side"], dtype=np.float64)
    centres = corner + random.random((count, 2)) * room
    for _ in range(TURNS if len(sizes) else 0):
        if budget.used > share or stop.is_set():
            break
        for axis in (0, 1):
            line, speed = np.append(centres[:, axis], 0.0), np.zeros(count)
            for _ in range(PULLS):
                if budget.deadline.passed:
                    break
                at = line[body] + anchors[axis]
                slack = (np.add.reduceat(at, firsts) / sizes)[net] - at
                force = np.bincount(body, weights * slack, count + 1)[:count]
                speed = MOMENTUM * speed + force / np.where(totals, totals, 1)
                line[:count] += speed
            centres[:, axis] = line[:count]
        centres = corner + spread_evenly(centres, areas, room)
        budget.moves_made += PULLS * len(body) // PINS_PER_MOVE
    return centres


def spread_evenly(points: Floats, areas: Floats, room: tuple[float, float]) -> Floats:
    """Halve every cell across its longer side, and its macros by area, until each has its own."""
    count = len(points)
    rows, cell = np.arange(count), np.zeros(count, np.int64)
    low, size = np.zeros((count, 2)), np.tile(np.array(room, np.float64), (count, 1))
    ranks = points.argsort(axis=0, kind="stable").argsort(axis=0)
    for _ in range(math.ceil(math.log2(count)) + 1):
        axis = size.argmax(axis=1)
        order = np.argsort(cell * count + ranks[rows, axis])
        totals = np.bincount(cell, areas)
        before = np.empty(count)
        before[order] = np.cumsum(areas[order]) - areas[order] / 2
        upper = before - (np.cumsum(totals) - totals)[cell] > totals[cell] / 2
        share = np.bincount(cell, areas * ~upper)[cell] / totals[cell]
        low[rows, axis] += upper * share * size[rows, axis]
        size[rows, axis] *= np.where(upper, 1 - share, share)
        cell = 2 * cell + upper
    return low + size / 2
