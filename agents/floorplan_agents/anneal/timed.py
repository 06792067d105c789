"""Annealing for timing, and for any objective within an intent's limits."""

from dataclasses import replace
from functools import partial

import numpy as np

from floorplan_agents.anneal.budget import ChainPool
from floorplan_agents.anneal.lattice.initial import is_short_of_time
from floorplan_agents.anneal.lattice.packing import pack
from floorplan_agents.anneal.mixed.aims import CostWeights
from floorplan_agents.anneal.mixed.chain import Chain
from floorplan_agents.anneal.mixed.constrained import FEW, ConstrainedSearch
from floorplan_agents.anneal.mixed.stages import (
    CROWDED,
    PACKING_SHARE,
    RUSHED_PACKING_SHARE,
    fill_of,
    first_legal,
    generators,
    is_late,
    task_of,
)
from floorplan_env import Placement
from floorplan_env.measures import rank
from floorplan_env.model.terms import Term

FEW_PACKING_SHARE, TRIAL = (
    0.1,
    0.25,
)  # of the budget: to pack a few macros, and to see if limits bind


def anneal_constrained(
    start: Placement,
    moving: set[str],
    clusters_move: bool,
    objective: str,
    terms: tuple[Term, ...],
    pool: ChainPool,
) -> Placement:
    """As `anneal_mixed`, with the timer in the loop."""
    flags, weights = _task(start, moving, clusters_move, objective)
    share = FEW_PACKING_SHARE if len(moving) <= FEW else TRIAL
    share = share if fill_of(start.design) <= CROWDED else PACKING_SHARE
    sketches = any(flags[len(start.design.macros) :])
    first, legal, packed, pool = first_legal(start, moving, sketches, weights.push, share, pool)
    if pool.stop.is_set() or not any(flags):
        return first
    if not legal and not is_late(first.design, pool):
        return pack(first, moving, "hpwl", pool)
    if not legal or is_late(first.design, pool):
        return first
    warm = moving <= start.macros.keys() or (packed and len(moving) > FEW)
    return _anneal(first, flags, weights, warm, objective, terms, pool)


def pack_within(start: Placement, moving: set[str], objective: str, pool: ChainPool) -> Placement:
    """Packing is the stronger method, so it goes on if its first result is within the limits."""
    rank_of = partial(rank, objective=objective)
    short_of_time = is_short_of_time(len(moving), pool.deadline)
    packers, pool = pool.split(RUSHED_PACKING_SHARE if short_of_time else TRIAL)
    first = pack(start, moving, objective, packers)
    if moving <= start.macros.keys() or not short_of_time:
        first = min(first, start, key=rank_of)
    if pool.stop.is_set() or not moving or is_late(start.design, pool):
        return first
    standing = rank_of(first)
    if standing.violations or (standing.met and first is not start):
        return min(first, pack(start, moving, objective, pool), key=rank_of)
    warm = moving <= start.macros.keys() or len(moving) > FEW
    return _anneal(first, *_task(start, moving, False, objective), warm, objective, (), pool)


def _task(
    start: Placement, moving: set[str], clusters_move: bool, objective: str
) -> tuple[list[bool], CostWeights]:
    flags, weights = task_of(start, moving, clusters_move, objective)
    return flags, replace(weights, timed=True)


def _anneal(
    first: Placement,
    flags: list[bool],
    weights: CostWeights,
    warm: bool,
    objective: str,
    terms: tuple[Term, ...],
    pool: ChainPool,
) -> Placement:
    searches = []
    for random in generators(pool):
        chain = Chain(first, np.array(flags), weights, int(random.integers(2**63)))
        searches.append(ConstrainedSearch(chain, objective, terms, random, deadline=pool.deadline))

    def note() -> str:
        constraints, goals, loss = min(constrained.rank for constrained in searches)
        missed = constraints + goals
        return f"limits missed by {missed:.2%}" if missed else f"best loss {loss:.6g}"

    pool.run([partial(constrained.run, warm, pool.stop) for constrained in searches], note)
    best = min(searches, key=lambda constrained: constrained.rank).best
    return min(best, first, key=partial(rank, objective=objective, terms=terms))
