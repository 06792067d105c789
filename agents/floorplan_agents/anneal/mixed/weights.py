"""What mixed annealing minimises for each objective."""

import math
from dataclasses import dataclass, replace

import numpy as np

from floorplan_agents.anneal.objectives import COSTS, BinCost
from floorplan_agents.anneal.request import AnnealRequest
from floorplan_env import Design
from floorplan_env.model.arrays import arrays_of
from floorplan_env.model.bounds import padded_area
from floorplan_env.model.geometry import Floats
from floorplan_env.proxy.cost import evaluator_of
from floorplan_env.timing.timer import timer_of

OVERFILL = 0.3  # the weight of the share of the cells' area that lies in bins past full
# A macro's first temperature, times the number of macros.
PROXY_HEAT = 0.03
TIDY_HEAT = 0.04

# The weights of a tidy floorplan's terms.
CONTACT = 0.3  # macros that abut each other or an edge
INLAND = 0.5  # macros far from the die's edges
PORTS = 0.2  # macros in front of terminals
TIDY_CONGESTION = 0.25
PORT_REACH = 0.05  # of the die's mean side
CELL_DENSITY = 0.7  # the share of their room that a tidy floorplan's cells fill, if it can
MOST_CELL_DENSITY = 0.9  # if it cannot

# The weights of what a refinement must not spoil, beside its objective.
WIRES_BESIDE_CONGESTION = 0.3
WIRES_BESIDE_AREA = 0.03
CONGESTION_BESIDE_OTHERS = 0.3


@dataclass(frozen=True)
class CostWeights:
    """The weights of the terms of the mixed annealer's cost."""

    per_length: float  # for each unit of HPWL
    prices: Floats  # of a macro's covering each bin
    per_slack: float = 0.0  # the gain for each ns of worst slack
    density: float = 0.0
    congestion: float = 0.0
    overfill: float = 0.0  # for each bin's worth past full
    thickness: Floats | float = 1.0  # with which each body fills the bins
    padded: bool = False  # whether halos fill them too
    contact: float = 0.0  # for each unit of length
    contact_range: float = 1.0
    edge_push: float = 0.0  # of the first placement's macros, towards the die's edges
    macro_turns: float = 2.0  # moves of macros, for each move of a cluster
    macro_temperature: float = 0.0  # at first, if above the clusters'
    timed: bool = False  # whether timing, area and limits can be priced


def weights_for(design: Design, objective: str, clusters_move: bool) -> CostWeights:
    """The weights that stand for an objective."""
    costs = COSTS[objective]
    evaluator = evaluator_of(design)
    bins = evaluator.routing.rows * evaluator.routing.columns
    no_prices = np.zeros(bins)
    if costs.bins is BinCost.PROXY:
        return CostWeights(
            costs.wires * evaluator.per_length,
            no_prices,
            density=0.5,
            congestion=0.5,
            macro_temperature=PROXY_HEAT / len(design.macros),
        )

    die_area = design.die.width * design.die.height
    cell_area = math.fsum(cluster.width * cluster.height for cluster in design.clusters)
    overfill = OVERFILL * die_area / bins / cell_area if clusters_move else 0.0
    if costs.bins is BinCost.TIDY:
        return _tidy_weights(design, costs.wires, cell_area, overfill)
    if costs.is_wirelength:
        return CostWeights(
            costs.wires, no_prices, overfill=overfill / (evaluator.per_length or 1.0)
        )
    return CostWeights(
        costs.wires / (design.hpwl_scale or 1.0),
        no_prices,
        per_slack=1 / timer_of(design).period if costs.timing else 0.0,
        overfill=overfill,
    )


def refinement_weights(request: AnnealRequest) -> CostWeights:
    """The weights for a refinement within given limits, where `proxy` stands for congestion."""
    design, objective = request.design, request.objective
    weights = replace(weights_for(design, objective, request.moves_clusters), timed=True)
    if request.costs.bins is BinCost.PROXY:
        return replace(
            weights,
            per_length=WIRES_BESIDE_CONGESTION * weights.per_length,
            density=weights.density if request.moves_clusters else 0.0,
            congestion=1.0,
        )
    if not request.costs.wires:
        weights = replace(weights, per_length=WIRES_BESIDE_AREA / (design.hpwl_scale or 1.0))
    if request.limits is not None and request.limits.bounds_congestion:
        congestion = CONGESTION_BESIDE_OTHERS * objective_unit(design, objective)
        weights = replace(weights, congestion=congestion)
    return weights


def objective_unit(design: Design, objective: str) -> float:
    """The size of the objective's cost. All but the HPWL are of the order of 1."""
    return (design.hpwl_scale or 1.0) if COSTS[objective].is_wirelength else 1.0


def _tidy_weights(design: Design, wires: float, cell_area: float, overfill: float) -> CostWeights:
    """The proxy cost is least with macros scattered among the cells, which no engineer accepts.

    So this keeps its wirelength and half of its congestion, and charges for overfull bins, halos
    included. Macros gain by abutting, and pay for standing inland or in front of ports.
    """
    die_area = design.die.width * design.die.height
    cell_room = die_area - sum(map(padded_area, design.macros))
    thickness = min(
        max(MOST_CELL_DENSITY * cell_room / (cell_area or die_area), 1.0), 1 / CELL_DENSITY
    )
    sizes = arrays_of(design).sizes
    inland = _inland(design)
    prices = INLAND * inland * die_area / design.macro_area / inland.size
    prices += PORTS * _before_ports(design)
    return CostWeights(
        wires * evaluator_of(design).per_length,
        prices.ravel(),
        congestion=TIDY_CONGESTION,
        overfill=overfill / thickness,
        thickness=np.repeat([1.0, thickness], [len(design.macros), len(design.clusters)]),
        padded=True,
        contact=CONTACT / sizes.sum(),
        contact_range=float(np.median(sizes.min(axis=1))) / 2,
        edge_push=1.0,
        macro_turns=4.0,
        macro_temperature=TIDY_HEAT / len(sizes),
    )


def _bin_centres(design: Design) -> tuple[Floats, Floats]:
    bins = evaluator_of(design).grid[0]
    return (np.arange(bins.columns) + 0.5) * bins.width, (np.arange(bins.rows) + 0.5) * bins.height


def _inland(design: Design) -> Floats:
    """Each bin's distance from the nearest edge, in the die's shorter sides."""
    x, y = _bin_centres(design)
    die = design.die
    distance = np.minimum.outer(np.minimum(y, die.height - y), np.minimum(x, die.width - x))
    return distance / min(die.width, die.height)


def _before_ports(design: Design) -> Floats:
    """Each bin's share of the room that terminals need. The shares add up to 1."""
    x, y = _bin_centres(design)
    die = design.die
    points = np.array([(t.x, t.y) for t in design.terminals]).reshape(-1, 2)
    points = points.clip(0, [die.width, die.height])
    reach = max(PORT_REACH * math.sqrt(die.width * die.height), x[0], y[0])
    across, up = (
        np.exp(-(((at - points[:, i, None]) / reach) ** 2) / 2) for i, at in enumerate((x, y))
    )
    room: Floats = np.einsum("ij,ik->jk", up, across)
    return room / (room.sum() or 1.0)
