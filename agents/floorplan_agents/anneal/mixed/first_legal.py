"""From any start to the whole, legal placement that the mixed annealer needs."""

import math
from functools import partial
from typing import NamedTuple

from floorplan_agents.anneal.budget import ChainPool
from floorplan_agents.anneal.lattice.initial import is_short_of_time
from floorplan_agents.anneal.lattice.packing import pack
from floorplan_agents.anneal.request import AnnealRequest
from floorplan_agents.repair import legalise
from floorplan_env import Design, Placement, Position
from floorplan_env.cells.placer import Spreader, with_missing_clusters
from floorplan_env.grader import is_legal
from floorplan_env.model.bounds import padded_area
from floorplan_env.model.design import cached_on
from floorplan_env.model.feasibility import check_fits
from floorplan_env.model.geometry import geometry, hpwl
from floorplan_env.model.orientation import CODES

ANALYTIC_TRIES = 8
PREPARING_SHARE = 0.25  # of the time left, after which no further try or chain is begun
LEGALISING_SHARE = 0.5  # of the time left, for legalising the best try
RUSHED_PACKING_SHARE = 0.9  # of the budget, where a move among all the macros is too slow

# Past this utilisation, legal moves are too rare to arrange macros, so they are packed first.
CROWDED = 0.75
# Packing leaves no room for cells in the middle, so a chip is packed only past this one.
FULL = 0.95


class FirstLegal(NamedTuple):
    placement: Placement
    legal: bool  # false if even packing failed
    packed: bool
    pool: ChainPool  # with what is left of the budget


def die_coverage(design: Design) -> float:
    """The share of the die that the macros and their halos cover."""
    return math.fsum(map(padded_area, design.macros)) / (design.die.width * design.die.height)


def first_legal(
    request: AnnealRequest, try_analytic: bool, edge_push: float, share: float, pool: ChainPool
) -> FirstLegal:
    """The first that is legal of the start, an analytic placement, and a packing.

    The packing takes `share` of the budget.
    """
    start = request.start
    design = request.design
    macros = request.movable_macros
    if request.starts_complete:
        placement = with_missing_clusters(start)
        if is_legal(placement):
            return FirstLegal(placement, legal=True, packed=False, pool=pool)
    check_fits(start, macros)
    has_room = die_coverage(design) <= (FULL if design.clusters or edge_push else CROWDED)
    all_hard = not any(macro.aspect for macro in design.macros)
    short_of_time = is_short_of_time(len(macros), pool.deadline)
    if try_analytic and has_room and all_hard and not short_of_time:
        placement = _analytic_placement(start, macros, edge_push, pool)
        if is_legal(placement):
            return FirstLegal(placement, legal=True, packed=False, pool=pool)
    packers, pool = pool.split(RUSHED_PACKING_SHARE if short_of_time else share)
    placement = pack(start, macros, "hpwl", packers)
    return FirstLegal(placement, legal=is_legal(placement), packed=True, pool=pool)


def _analytic_placement(
    start: Placement, moving: set[str], edge_push: float, pool: ChainPool
) -> Placement:
    """Place what `start` lacks analytically a few times, and legalise the try of least HPWL."""
    design = start.design
    nodes = geometry(start)
    missing = [
        i for i, macro in enumerate(design.macros) if not nodes.placed[i] and not macro.fixed
    ]
    nodes.orientation[missing] = [CODES[design.macros[i].orientations[0]] for i in missing]
    spreader = cached_on(design, Spreader)
    trying = pool.deadline.part(PREPARING_SHARE)
    tries = (
        spreader(nodes, ~nodes.placed, pool.seed * ANALYTIC_TRIES + k, edge_push)
        for k in range(ANALYTIC_TRIES)
        if k == 0 or not trying.passed
    )
    corners = min(tries, key=partial(hpwl, design)).low
    positions = dict(start.macros)
    for i in missing:
        macro = design.macros[i]
        x, y = corners[i]
        positions[macro.name] = Position(x, y, macro.orientations[0])
    rough = with_missing_clusters(Placement(design, positions, start.clusters))
    legal = legalise(rough, movable=moving, seconds=pool.deadline.part(LEGALISING_SHARE).budget)
    return with_missing_clusters(Placement(design, legal.macros, start.clusters))
