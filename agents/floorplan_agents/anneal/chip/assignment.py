"""Assigning one family of like macros to the sites of its grid, by annealing."""

from typing import NamedTuple

import numpy as np

from floorplan_agents.anneal import rng
from floorplan_agents.anneal.chip import tidiness
from floorplan_agents.anneal.chip.dataflow import Dataflow
from floorplan_agents.anneal.chip.kernels import assignment as kernel
from floorplan_agents.anneal.chip.problem import Problem
from floorplan_agents.anneal.chip.sites import SiteGrid
from floorplan_env import Position
from floorplan_env.kernels.jit import LazyKernel
from floorplan_env.kernels.records import Array
from floorplan_env.model.geometry import Floats, Ints, oriented_offsets
from floorplan_env.model.orientation import CODES

BREAK = 0.2  # the cost of a side between two macros whose pins are not in line, in bare sides
KINSHIP = 5.0  # the gain of a side between two macros of a module, in bare sides for a pull of 1
# Their unit is the cost of a bare side, plus that of moving a macro by its size against its wires.
FIRST_TEMPERATURE = 0.5
LAST_TEMPERATURE = 0.01
PORT_REACH = 0.75  # of a site's size, from its centre: a nearer terminal is covered
PORT_DETOUR = 1.0  # of a site's side, for each terminal that is covered
MOST_LINKS = 32  # of a macro, besides those that others keep to it

_anneal = LazyKernel(kernel.anneal, also=[rng])


class Guide(NamedTuple):
    """What is known from a placement of the macros and the cells."""

    centres: Floats  # of the macros
    flow: Dataflow
    logic: Floats  # the share of each of the model's bins that is kept for cells
    hpwl: float
    module_pull: float  # the share of the weight of a macro's nets with which its module holds it


class Effort(NamedTuple):
    moves: int  # for each macro
    heat: float  # the share of the first temperature to begin at
    covering: float  # the cost of a site full of cells, in the temperatures' unit


def assigned(
    problem: Problem, guide: Guide, family: Ints, grid: SiteGrid, effort: Effort, seed: int
) -> list[Position]:
    """A position for each of the family's macros. The grid must have enough sites."""
    side = np.sqrt(grid.size.prod())
    share = side / np.sqrt(problem.padded_sizes().prod(axis=1).mean())
    bare = share * guide.hpwl / tidiness.square_sides(problem)
    unit = side * problem.pulls[family].mean() + tidiness.EDGE * bare or 1.0
    state = _state(problem, guide, family, grid, effort.covering * unit)

    status = np.zeros(1, kernel.STATUS)
    status["random"] = seed
    status["macros"] = len(family)
    status["columns"] = len(grid.xs) + 2
    status["moves"] = effort.moves * len(family)
    status["temperature"] = effort.heat * FIRST_TEMPERATURE * unit
    status["cooling"] = (LAST_TEMPERATURE / effort.heat / FIRST_TEMPERATURE) ** (
        1 / status["moves"]
    )
    status["up"], status["across"] = grid.size / side
    status["per_edge"] = tidiness.EDGE * bare
    status["per_corner"] = tidiness.CORNER * bare
    status["per_kinship"] = KINSHIP * guide.module_pull * status["per_edge"]
    status["per_break"] = BREAK * status["per_edge"]
    _anneal(status, state, 0, 0, 0)

    sites = state.sites[state.nodes["site"][: len(family)]]
    rows, columns = np.divmod(state.nodes["site"][: len(family)], len(grid.xs) + 2)
    corners = (
        np.column_stack([grid.xs[columns - 1], grid.ys[rows - 1]]) + grid.insets[sites["flip"]]
    )
    return [
        Position(x, y, grid.orientations[flip])
        for (x, y), flip in zip(corners.tolist(), sites["flip"].tolist(), strict=True)
    ]


def _state(
    problem: Problem, guide: Guide, family: Ints, grid: SiteGrid, covering: float
) -> kernel.Assignment:
    """With each macro on the free site that is nearest to where the guide has it."""
    sites = _sites(problem, guide, grid, covering)
    order = np.append(family, np.setdiff1d(np.arange(guide.flow.weights.shape[1]), family))
    nodes = np.zeros(len(order), kernel.NODE)
    nodes["x"], nodes["y"] = np.vstack([guide.centres, guide.flow.anchors])[order].T
    own = nodes[: len(family)]
    own["group"] = problem.groups[family]
    links, own["first"], own["stop"] = _links(problem, guide, family, order)

    centroids = problem.centroids[family]
    codes = [np.full(len(family), CODES[orientation]) for orientation in grid.orientations]
    offsets = np.stack([oriented_offsets(centroids, code) for code in codes], axis=1)
    offsets = np.ascontiguousarray(offsets + grid.insets + (grid.outline - grid.size) / 2)
    state = kernel.Assignment(sites, nodes, links, offsets)
    for i, (x, y) in enumerate(guide.centres[family].tolist()):
        away = abs(sites["x"] - x) + abs(sites["y"] - y)
        site = int(np.where(sites["holder"] == kernel.EMPTY, away, np.inf).argmin())
        kernel.assign(state, i, site, int(sites["flips"][site]).bit_length() - 1)
    return state


def _sites(problem: Problem, guide: Guide, grid: SiteGrid, covering: float) -> Array:
    sites = np.zeros((len(grid.ys) + 2, len(grid.xs) + 2), kernel.SITE)
    inner = sites[1:-1, 1:-1]
    inner["x"] = grid.xs + grid.size[0] / 2
    inner["y"] = grid.ys[:, None] + grid.size[1] / 2
    inner["flips"] = np.tensordot(1 << np.arange(len(grid.allowed)), grid.allowed, 1)
    sites["holder"] = np.where(sites["flips"], kernel.EMPTY, kernel.WALL)

    lines = list(enumerate((grid.xs, grid.ys)))
    bins = problem.model.bins
    x, y = (bins.shares(k, line, line + grid.size[k]) for k, line in lines)
    logic = y @ guide.logic @ x.T * bins.size.prod() / grid.size.prod()
    ports = np.array([(t.x, t.y) for t in problem.design.terminals]).reshape(-1, 2)
    ports = ports.clip(0, problem.model.die) - grid.size / 2
    x, y = (
        1.0 * (abs(line[:, None] - ports[:, k]) < PORT_REACH * grid.size[k]) for k, line in lines
    )
    inner["price"] = covering * logic**2 + PORT_DETOUR * np.sqrt(grid.size.prod()) * (y @ x.T)
    return sites.ravel()


def _links(problem: Problem, guide: Guide, family: Ints, order: Ints) -> tuple[Array, Ints, Ints]:
    """Each macro's heaviest links, and where they begin and stop, to the nodes in this order."""
    weights = guide.flow.weights[family][:, order]
    count = len(family)
    groups = problem.groups[family]
    together = (groups[:, None] == groups) & (groups >= 0) & ~np.eye(count, dtype=np.bool_)
    pull = guide.module_pull * problem.pulls[family].mean()
    weights[:, :count] += together * pull / together.sum(axis=1).clip(min=1)
    weights[:, :count] = (weights[:, :count] + weights[:, :count].T) / 2
    kept = (-weights).argsort(axis=1).argsort(axis=1) < MOST_LINKS
    kept[:, :count] |= kept[:, :count].T
    macro, other = np.nonzero(kept & (weights > 0))
    links = np.zeros(len(macro), kernel.LINK)
    links["other"] = other
    links["weight"] = weights[macro, other]
    degrees = np.bincount(macro, minlength=count)
    return links, np.cumsum(degrees) - degrees, np.cumsum(degrees)
