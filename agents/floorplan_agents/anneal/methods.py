"""The annealer's entry, and the steps of each of its methods."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from floorplan_agents.anneal.budget import ChainPool
from floorplan_agents.anneal.chip import can_place, place_chip
from floorplan_agents.anneal.lattice.initial import is_short_of_time
from floorplan_agents.anneal.lattice.packing import pack
from floorplan_agents.anneal.mixed.chain import MixedChain
from floorplan_agents.anneal.mixed.constrained import FEW_BODIES, ConstrainedSearch
from floorplan_agents.anneal.mixed.first_legal import (
    CROWDED,
    PREPARING_SHARE,
    RUSHED_PACKING_SHARE,
    die_coverage,
    first_legal,
)
from floorplan_agents.anneal.mixed.search import MixedSearch
from floorplan_agents.anneal.mixed.weights import CostWeights, refinement_weights, weights_for
from floorplan_agents.anneal.request import AnnealRequest, Method
from floorplan_agents.anneal.slicing import slice_floorplan
from floorplan_agents.deadline import OVERTIME_SECONDS
from floorplan_env import Design, Placement
from floorplan_env.cells.placer import with_missing_clusters
from floorplan_env.measures import rank
from floorplan_env.model.feasibility import check_fits
from floorplan_env.model.geometry import Flags
from floorplan_env.timing.limits import is_limited

# The share of the budget in which macros are packed before the mixed annealer takes over.
PACKING_SHARE = 0.5
LIMITED_PACKING_SHARE = 0.25  # under limits, which packing does not see
FEW_PACKING_SHARE = 0.1  # under limits, for a few macros with room to spare
LIMITED_CHIP_SHARE = 0.6  # for the placer of chips, under limits, which it does not see

# About how long it takes to make a mixed chain's tables.
SET_UP_SECONDS_PER_MACRO = 60e-6
SET_UP_SECONDS_PER_PIN = 3e-6


def anneal(request: AnnealRequest, pool: ChainPool) -> Placement:
    """The best placement that the request's method finds within the pool's budget."""
    return _METHODS[request.method](request, pool)


def _pack(request: AnnealRequest, pool: ChainPool) -> Placement:
    if request.limits is None:  # else the start is legal, which shows that the macros fit
        check_fits(request.start, request.movable_macros)
    return pack(request.start, request.movable_macros, request.objective, pool, request.is_rough)


def _pack_within_limits(request: AnnealRequest, pool: ChainPool) -> Placement:
    """Pack for a while. Go on packing if that keeps the limits, and else search under them."""
    start = request.start
    macros = request.movable_macros
    objective = request.objective
    check_fits(start, macros)
    rank_of = partial(rank, objective=objective)
    short_of_time = is_short_of_time(len(macros), pool.deadline)
    packers, pool = pool.split(RUSHED_PACKING_SHARE if short_of_time else LIMITED_PACKING_SHARE)
    first = pack(start, macros, objective, packers)
    if request.starts_complete or not short_of_time:
        first = min(first, start, key=rank_of)
    if pool.stop.is_set() or not macros or _is_too_late(request.design, pool):
        return first
    first_rank = rank_of(first)
    if not first_rank.legal or (first_rank.met and first is not start):
        return min(first, pack(start, macros, objective, pool), key=rank_of)
    warm = request.starts_complete or len(macros) > FEW_BODIES
    return _search_under_limits(request, first, warm, pool)


def _mixed(request: AnnealRequest, pool: ChainPool) -> Placement:
    weights = _weights(request)
    try_analytic = request.moves_clusters or not request.costs.is_wirelength
    first = first_legal(request, try_analytic, weights.edge_push, PACKING_SHARE, pool)
    pool = first.pool
    if pool.stop.is_set() or not first.legal or _is_too_late(request.design, pool):
        return first.placement

    warm = first.packed or request.starts_complete
    searches = [
        MixedSearch(chain, request.terms, random)
        for chain, random in _chains(request, first.placement, weights, pool)
    ]

    def note() -> str:
        name = "cost" if request.terms else request.objective
        return f"best {name} {min(search.loss for search in searches):.6g}"

    pool.run([partial(search.run, warm, pool.stop) for search in searches], note)
    return min(searches, key=lambda search: search.loss).best


def _constrained(request: AnnealRequest, pool: ChainPool) -> Placement:
    macros = request.movable_macros
    if die_coverage(request.design) > CROWDED:
        share = PACKING_SHARE
    else:
        share = FEW_PACKING_SHARE if len(macros) <= FEW_BODIES else LIMITED_PACKING_SHARE
    first = first_legal(request, request.moves_clusters, _weights(request).edge_push, share, pool)
    pool = first.pool
    if pool.stop.is_set() or not request.movable or _is_too_late(request.design, pool):
        return first.placement
    if not first.legal:
        return pack(first.placement, macros, "hpwl", pool)
    warm = request.starts_complete or (first.packed and len(macros) > FEW_BODIES)
    return _search_under_limits(request, first.placement, warm, pool)


def _chip(request: AnnealRequest, pool: ChainPool) -> Placement:
    """Where it cannot place the design, or misses a limit of the intent, `tidy` takes over."""
    design = request.design
    if not design.clusters:
        return anneal(replace(request, objective="hpwl"), pool)
    check_fits(request.start, request.movable_macros)
    first, rest = pool.split(LIMITED_CHIP_SHARE) if is_limited(design) else (pool, pool)
    found = _placed_chip(request, first)
    if found is None:
        return _best_chip([anneal(replace(request, objective="tidy"), pool)], request, pool)
    if not is_limited(design):
        return found  # which is no worse than the start
    results = [found]
    if not (pool.stop.is_set() or rank(found, "hpwl").met):
        results.append(anneal(replace(request, start=found, objective="tidy"), rest))
    return _best_chip(results, request, pool)


def _placed_chip(request: AnnealRequest, pool: ChainPool) -> Placement | None:
    """What the placer of chips finds, with the clusters that may not move left where they were."""
    macros = request.movable_macros
    if not (macros and can_place(request.design, pool)):
        return None
    found = place_chip(request.start, macros, pool)
    if found is None:
        return None
    held = {name: at for name, at in request.start.clusters.items() if name not in request.movable}
    return Placement(request.design, found.macros, {**found.clusters, **held})


def _best_chip(results: list[Placement], request: AnnealRequest, pool: ChainPool) -> Placement:
    """Of these and a complete start, by the estimate of the wirelength after cell placement."""
    if request.starts_complete:
        results.append(with_missing_clusters(request.start))
    try:
        return min(results, key=partial(rank, objective="cells")) if results[1:] else results[0]
    except KeyboardInterrupt:  # in an estimate, which takes a second
        pool.stop.set()
        return min(results, key=partial(rank, objective="hpwl"))


def _slice(request: AnnealRequest, pool: ChainPool) -> Placement:
    found = slice_floorplan(request.start, request.movable_macros, pool)
    if not request.starts_complete:
        return found
    return min(request.start, found, key=partial(rank, objective=request.objective))


def _refine(request: AnnealRequest, pool: ChainPool) -> Placement:
    """One chain runs, in the caller's thread."""
    start = with_missing_clusters(request.start)
    weights = refinement_weights(request)
    chain = MixedChain(start, _movable_flags(request), weights, pool.seed, request.arrays)
    random = np.random.default_rng(pool.seed)
    search = ConstrainedSearch(chain, request.objective, request.terms, random, request.limits)
    search.run_one_cycle(request.skipped, pool.stop, pool.chain_budget())
    return search.best


_METHODS: dict[Method, Callable[[AnnealRequest, ChainPool], Placement]] = {
    Method.PACK: _pack,
    Method.PACK_WITHIN_LIMITS: _pack_within_limits,
    Method.MIXED: _mixed,
    Method.CONSTRAINED: _constrained,
    Method.CHIP: _chip,
    Method.SLICE: _slice,
    Method.REFINE: _refine,
}


def _search_under_limits(
    request: AnnealRequest, first: Placement, warm: bool, pool: ChainPool
) -> Placement:
    """From the legal placement `first`, whose arrangement is worth keeping if `warm`."""
    weights = replace(_weights(request), timed=True)
    searches = [
        ConstrainedSearch(chain, request.objective, request.terms, random, deadline=pool.deadline)
        for chain, random in _chains(request, first, weights, pool)
    ]

    def note() -> str:
        best = min(search.rank for search in searches)
        missed = best.constraints + best.goals
        return f"limits missed by {missed:.2%}" if missed else f"best loss {best.loss:.6g}"

    pool.run([partial(search.run, warm, pool.stop) for search in searches], note)
    best = min(searches, key=lambda search: search.rank).best
    return min(best, first, key=partial(rank, objective=request.objective, terms=request.terms))


def _weights(request: AnnealRequest) -> CostWeights:
    return weights_for(request.design, request.objective, request.moves_clusters)


def _movable_flags(request: AnnealRequest) -> Flags:
    bodies = request.design.macros + request.design.clusters
    return np.array([body.name in request.movable for body in bodies])


def _chains(
    request: AnnealRequest, first: Placement, weights: CostWeights, pool: ChainPool
) -> Iterator[tuple[MixedChain, np.random.Generator]]:
    """A chain and its generator for each thread, or for fewer if setting up takes too long."""
    setting_up = pool.deadline.part(PREPARING_SHARE)
    for random in pool.randoms():
        yield (
            MixedChain(first, _movable_flags(request), weights, int(random.integers(2**63))),
            random,
        )
        if setting_up.passed:
            return


def _is_too_late(design: Design, pool: ChainPool) -> bool:
    """Whether the deadline would pass before a mixed chain could make a move."""
    needed = SET_UP_SECONDS_PER_MACRO * len(design.macros)
    needed += SET_UP_SECONDS_PER_PIN * design.pin_count
    return pool.deadline.at(1.0, OVERTIME_SECONDS).left < needed
