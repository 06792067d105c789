"""A mixed-size global placement: macros and cells spread together, from a random start."""

import numpy as np

from floorplan_agents.anneal.chip.problem import Problem
from floorplan_env.cells.estimate.coarsening import Nets
from floorplan_env.cells.estimate.descent import Descent, Schedule
from floorplan_env.cells.estimate.quadratic import quadratic_placement
from floorplan_env.model.arrays import arrays_of
from floorplan_env.model.bounds import FreeSpace
from floorplan_env.model.geometry import Floats, halo_corners, swapped

MOST_FILL = 0.9  # of what the macros leave: the most room that cells are given, if they need less
PORT_WEIGHT = 1.5  # times their own, on the nets of terminals, so that macros do not wall them in
TIED_PULL = 1.0  # the share of the weight of a macro's nets with which its array or group holds it
START_SPREAD = 0.1  # of the die
JITTER = 0.01  # of the die, which parts cells that start at one point
SCHEDULE = Schedule(
    first_repulsion=0.05,
    growth=1.02,
    enough_overflow=0.04,
    least_smoothing=0.3,
    smoothing_per_overflow=3.0,
)


def cell_inflation(problem: Problem, density: float) -> float:
    """The room that a cell is given, as a multiple of its area, to stand so densely if it can."""
    model = problem.model
    taken = model.bins.cover(*arrays_of(problem.design).blockages).mean()
    room = (1 - taken) * model.die.prod() - problem.padded_sizes().prod(axis=1).sum()
    return float(np.clip(MOST_FILL * room / (model.areas.sum() or 1.0), 1, 1 / density))


def global_placement(
    problem: Problem, density: float, module_pull: float, random: np.random.Generator
) -> Descent:
    """Ready to run. Its nodes are those of the coarse netlist, and it sees no macro's flip."""
    model = problem.model
    design = problem.design
    nodes = problem.nodes()
    macros = np.flatnonzero(problem.moving)
    sizes = model.sizes * np.sqrt(cell_inflation(problem, density))
    sizes[macros] = problem.padded_sizes()[macros]
    sizes = sizes.clip(max=model.die)
    bounds = np.stack([sizes / 2, model.die - sizes / 2], axis=1)
    bounds[macros] = _macro_bounds(problem)[macros]
    moving = sizes.any(axis=1)

    middle = model.die * random.uniform(0.3, 0.7, 2)
    centres = middle + START_SPREAD * model.die * random.uniform(-1, 1, sizes.shape)
    centres = centres.clip(bounds[:, 0], bounds[:, 1])
    held = np.flatnonzero(~problem.moving)
    centres[held] = nodes.centres[held]
    centres[-1] = 0

    low, high = halo_corners(design, nodes)
    taken = model.bins.cover(low[held], high[held]) + model.bins.cover(*arrays_of(design).blockages)
    nets = _with_groups(problem, _steering_nets(problem), module_pull)
    is_cell = moving & (np.arange(len(moving)) >= model.macros)
    centres = quadratic_placement(nets, centres, is_cell)
    centres[moving] += JITTER * model.die * random.uniform(-1, 1, (moving.sum(), 2))
    centres[moving] = centres.clip(bounds[:, 0], bounds[:, 1])[moving]
    return Descent(model.bins, nets, centres, sizes, bounds, moving, taken.clip(max=1), SCHEDULE)


def _macro_bounds(problem: Problem) -> Floats:
    """(macros, 2, 2): the least and the greatest centre that each one's keep-outs allow."""
    design = problem.design
    arrays = arrays_of(design)
    sizes = swapped(arrays.sizes, problem.nodes().orientation[: len(arrays.sizes)])
    zones = np.array([arrays.zone_of[macro.name] for macro in design.macros])
    least, most = FreeSpace(design).ranges(zones, sizes)
    fits = np.isfinite(least) & (least <= most)  # else the legaliser turns it
    ranges = np.where(fits, [least, most], [np.zeros_like(sizes), problem.model.die - sizes])
    bounds: Floats = (ranges + sizes / 2).transpose(1, 0, 2)
    return bounds


def _steering_nets(problem: Problem) -> Nets:
    """With the pins of moving macros at their centres, as flips are chosen later."""
    model = problem.model
    nets = model.oriented_nets(problem.nodes().orientation)
    centred = np.isin(nets.node, np.flatnonzero(problem.moving))
    weights = nets.weights.copy()
    weights[nets.net[nets.node == model.bodies.stop]] *= PORT_WEIGHT
    return nets._replace(offset=nets.offset * ~centred[:, None], weights=weights)


def _with_groups(problem: Problem, nets: Nets, module_pull: float) -> Nets:
    """With one more net on the macros of each module, and of each array or group."""
    modules = [np.flatnonzero(problem.groups == k) for k in range(problem.groups.max() + 1)]
    groups = [*modules, *problem.tied]
    shares = [module_pull] * len(modules) + [TIED_PULL] * len(problem.tied)
    # About the root of their number stand on each side of the net's box, and share its pull.
    pulls = [problem.pulls[macros].sum() / np.sqrt(len(macros)) for macros in groups]
    members = np.concatenate([np.zeros(0, np.int64), *groups])
    numbers = np.repeat(np.arange(len(groups)), [len(macros) for macros in groups])
    return Nets(
        net=np.append(nets.net, len(nets.weights) + numbers),
        node=np.append(nets.node, members),
        offset=np.vstack([nets.offset, np.zeros((len(members), 2))]),
        weights=np.append(nets.weights, np.multiply(shares, pulls)),
    )
