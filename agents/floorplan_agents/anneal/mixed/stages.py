"""From any start to a legal placement, and from there to the best of the chains."""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from floorplan_agents.anneal.budget import ChainPool
from floorplan_agents.anneal.lattice.initial import is_short_of_time
from floorplan_agents.anneal.lattice.packing import pack
from floorplan_agents.anneal.mixed.aims import CostWeights, aim_of
from floorplan_agents.anneal.mixed.chain import Chain
from floorplan_agents.anneal.mixed.search import MixedSearch
from floorplan_agents.bounds import padded_area
from floorplan_agents.deadline import OVERTIME_SECONDS
from floorplan_agents.feasibility import check_fits
from floorplan_agents.repair import legalise
from floorplan_env import Design, Placement, Position
from floorplan_env.cells.placer import Spreader, with_missing_clusters
from floorplan_env.grader import count_violations
from floorplan_env.model.design import derived
from floorplan_env.model.geometry import geometry, hpwl
from floorplan_env.model.orientation import CODES
from floorplan_env.model.terms import Term

ANALYTIC_TRIES = 8
PREPARING_SHARE = 0.25  # of the budget, after which no further sketch or chain is begun
SET_UP = 60e-6, 3e-6  # seconds for each macro and each pin, about, to make a chain's tables
RUSHED_PACKING_SHARE = 0.9  # of the budget, where a move among all the macros is too slow
# Past this share of the die, legal moves are too rare to arrange macros, so they are packed first.
# Packing leaves no room for cells in the middle, so a chip starts analytically until it is `FULL`.
CROWDED, FULL, PACKING_SHARE = 0.75, 0.95, 0.5


def anneal_mixed(
    start: Placement,
    moving: set[str],
    clusters_move: bool,
    objective: str,
    terms: tuple[Term, ...],
    pool: ChainPool,
) -> Placement:
    """The macros in `moving` move, with the clusters that `start` lacks, or with all."""
    flags, weights = task_of(start, moving, clusters_move, objective)
    sketches = any(flags[len(start.design.macros) :]) or objective != "hpwl"
    first, legal, packed, pool = first_legal(
        start, moving, sketches, weights.push, PACKING_SHARE, pool
    )
    warm = packed or moving <= start.macros.keys()
    if pool.stop.is_set() or not legal or is_late(first.design, pool):
        return first

    searches = [
        MixedSearch(
            Chain(first, np.array(flags), weights, int(random.integers(2**63))), terms, random
        )
        for random in generators(pool)
    ]
    pool.run(
        [partial(search.run, warm, pool.stop) for search in searches],
        lambda: f"best {objective} {min(search.loss for search in searches):.6g}",
    )
    return min(searches, key=lambda search: search.loss).best


def is_late(design: Design, pool: ChainPool) -> bool:
    """Whether the deadline would pass before the chains could make a move."""
    per_macro, per_pin = SET_UP
    needed = per_macro * len(design.macros) + per_pin * design.pin_count
    return pool.deadline.at(1.0, OVERTIME_SECONDS).left < needed


def generators(pool: ChainPool) -> Iterator[np.random.Generator]:
    """One for each chain to set up, or for fewer if that takes a large share of the time."""
    setting_up = pool.deadline.part(PREPARING_SHARE)
    for random in pool.randoms():
        yield random
        if setting_up.passed:
            return


def task_of(
    start: Placement, moving: set[str], clusters_move: bool, objective: str
) -> tuple[list[bool], CostWeights]:
    """Whether each body moves, and the costs."""
    design = start.design
    clusters = [clusters_move or c.name not in start.clusters for c in design.clusters]
    flags = [macro.name in moving for macro in design.macros] + clusters
    return flags, aim_of(design, objective, any(clusters))


class FirstLegal(NamedTuple):
    placement: Placement
    legal: bool
    packed: bool
    pool: ChainPool  # with what is left of the budget


def fill_of(design: Design) -> float:
    return math.fsum(map(padded_area, design.macros)) / (design.die.width * design.die.height)


def first_legal(
    start: Placement, moving: set[str], sketches: bool, push: float, share: float, pool: ChainPool
) -> FirstLegal:
    """The start if it is legal, or else a sketch, or else a packing for `share` of the budget."""
    design = start.design
    if moving <= start.macros.keys():
        first = with_missing_clusters(start)
        if not count_violations(first, 1):
            return FirstLegal(first, True, False, pool)
    check_fits(start, moving)
    roomy = fill_of(design) <= (FULL if design.clusters or push else CROWDED)
    hard = not any(macro.aspect for macro in design.macros)
    short_of_time = is_short_of_time(len(moving), pool.deadline)
    if sketches and roomy and hard and not short_of_time:
        first = _analytic_placement(start, moving, push, pool)
        if not count_violations(first, 1):
            return FirstLegal(first, True, False, pool)
    packers, pool = pool.split(RUSHED_PACKING_SHARE if short_of_time else share)
    first = pack(start, moving, "hpwl", packers)
    return FirstLegal(first, not count_violations(first, 1), True, pool)


def _analytic_placement(
    start: Placement, moving: set[str], push: float, pool: ChainPool
) -> Placement:
    """The shortest of some analytic placements of what `start` lacks, legalised."""
    design, nodes, macros = start.design, geometry(start), dict(start.macros)
    missing = [
        i for i, macro in enumerate(design.macros) if not nodes.placed[i] and not macro.fixed
    ]
    nodes.orientation[missing] = [CODES[design.macros[i].orientations[0]] for i in missing]
    spreader, sketching = derived(design, Spreader), pool.deadline.part(PREPARING_SHARE)
    sketches = (
        spreader(nodes, ~nodes.placed, pool.seed * ANALYTIC_TRIES + k, push)
        for k in range(ANALYTIC_TRIES)
        if k == 0 or not sketching.passed
    )
    corners = min(sketches, key=partial(hpwl, design)).low
    for i in missing:
        macro, (x, y) = design.macros[i], corners[i]
        macros[macro.name] = Position(x, y, macro.orientations[0])
    sketch = with_missing_clusters(Placement(design, macros, start.clusters))
    legal = legalise(sketch, movable=moving, seconds=pool.deadline.part(0.5).budget)
    return with_missing_clusters(Placement(design, legal.macros, start.clusters))
