"""What mixed annealing minimises for each objective. `docs/anneal.md` gives the reasons."""

import math
from dataclasses import dataclass

import numpy as np

from floorplan_agents.bounds import padded_area
from floorplan_env import Design
from floorplan_env.model.geometry import Floats
from floorplan_env.proxy.cost import meter_of
from floorplan_env.timing.costs import WIRE_WEIGHT

CELL_DENSITY = 0.7  # the share of their room that a tidy floorplan's cells fill, if it can
CONTACT, INLAND, PORTS, OVERFILL = 0.3, 0.5, 0.2, 0.3
PROXY_HEAT, TIDY_HEAT = 0.03, 0.04  # a macro's first temperature, times the number of macros
PORT_REACH = 0.05  # of the die's mean side


@dataclass(frozen=True)
class CostWeights:
    """The cost of a unit of HPWL, and the weights of the other terms."""

    per_length: float
    prices: Floats  # of a macro's covering each bin
    density: float = 0.0
    congestion: float = 0.0
    overfill: float = 0.0  # for each bin's worth past full
    thickness: Floats | float = 1.0  # with which each body fills the bins
    padded: bool = False  # whether halos fill them too
    contact: float = 0.0  # for each unit of length
    contact_range: float = 1.0
    push: float = 0.0  # of the first placement's macros, towards the edges
    macro_turns: float = 2.0  # for each turn of the clusters
    macro_temperature: float = 0.0  # at first, if above the clusters'
    timed: bool = False  # whether timing, area and limits can be priced


def aim_of(design: Design, objective: str, clusters_move: bool) -> CostWeights:
    meter = meter_of(design)
    free = np.zeros(meter.routing.rows * meter.routing.columns)
    if objective == "proxy":
        hot = PROXY_HEAT / len(design.macros)
        return CostWeights(
            meter.per_length, free, density=0.5, congestion=0.5, macro_temperature=hot
        )

    die, area = design.die.width * design.die.height, design.macro_area
    cells = math.fsum(cluster.width * cluster.height for cluster in design.clusters)
    overfill = OVERFILL * die / len(free) / cells if clusters_move else 0.0
    if objective == "hpwl":
        return CostWeights(1.0, free, overfill=overfill / (meter.per_length or 1.0))

    if objective != "tidy":
        weight = {"timing": WIRE_WEIGHT, "score": 0.25, "area": 0.0}[objective]
        return CostWeights(weight / (design.hpwl_scale or 1.0), free, overfill=overfill)

    room = die - sum(map(padded_area, design.macros))
    thickness = min(max(0.9 * room / (cells or die), 1.0), 1 / CELL_DENSITY)
    sides = np.array([(macro.width, macro.height) for macro in design.macros])
    return CostWeights(
        meter.per_length,
        (INLAND * _inland(design) * die / area / len(free) + PORTS * _before_ports(design)).ravel(),
        congestion=0.25,
        overfill=overfill / thickness,
        thickness=np.repeat([1.0, thickness], [len(design.macros), len(design.clusters)]),
        padded=True,
        contact=CONTACT / sides.sum(),
        contact_range=float(np.median(sides.min(axis=1))) / 2,
        push=1.0,
        macro_turns=4.0,
        macro_temperature=TIDY_HEAT / len(sides),
    )


def _centres(design: Design) -> tuple[Floats, Floats]:
    bins = meter_of(design).grid[0]
    return (np.arange(bins.columns) + 0.5) * bins.width, (np.arange(bins.rows) + 0.5) * bins.height


def _inland(design: Design) -> Floats:
    """Each bin's distance from the nearest edge, in the die's shorter sides."""
    (x, y), die = _centres(design), design.die
    distance = np.minimum.outer(np.minimum(y, die.height - y), np.minimum(x, die.width - x))
    return distance / min(die.width, die.height)


def _before_ports(design: Design) -> Floats:
    """Each bin's share of the room that terminals need. Ports all round the die price no spot."""
    (x, y), die = _centres(design), design.die
    points = np.array([(t.x, t.y) for t in design.terminals]).reshape(-1, 2)
    points = points.clip(0, [die.width, die.height])
    reach = max(PORT_REACH * math.sqrt(die.width * die.height), x[0], y[0])
    across, up = (
        np.exp(-(((at - points[:, i, None]) / reach) ** 2) / 2) for i, at in enumerate((x, y))
    )
    room: Floats = np.einsum("ij,ik->jk", up, across)
    return room / (room.sum() or 1.0)
