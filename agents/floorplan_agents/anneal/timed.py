"""Annealing for timing, and for any objective within an intent's limits."""

from dataclasses import replace
from functools import partial

import numpy as np

from floorplan_agents.anneal.construction import is_hurried
from floorplan_agents.anneal.crew import Crew
from floorplan_agents.anneal.mixed.aims import Aim
from floorplan_agents.anneal.mixed.chain import Chain
from floorplan_agents.anneal.mixed.pursuit import FEW, Pursuit
from floorplan_agents.anneal.mixed.stages import (
    CROWDED,
    HURRIED_SHARE,
    PACKING_SHARE,
    fill_of,
    generators,
    is_late,
    opening_of,
    task_of,
)
from floorplan_agents.anneal.packing import pack
from floorplan_env import Placement
from floorplan_env.measures import rank
from floorplan_env.model.terms import Term

OPENING, TRIAL = 0.1, 0.25  # of the budget: to pack a few macros, and to see if limits bind


def pursue(
    start: Placement,
    moving: set[str],
    clusters_move: bool,
    objective: str,
    terms: tuple[Term, ...],
    crew: Crew,
) -> Placement:
    """As `mix`, with the timer in the loop."""
    flags, aim = _task(start, moving, clusters_move, objective)
    share = OPENING if len(moving) <= FEW else TRIAL
    share = share if fill_of(start.design) <= CROWDED else PACKING_SHARE
    sketches = any(flags[len(start.design.macros) :])
    first, legal, packed, crew = opening_of(start, moving, sketches, aim.push, share, crew)
    if crew.stop.is_set() or not any(flags):
        return first
    if not legal and not is_late(first.design, crew):
        return pack(first, moving, "hpwl", crew)
    if not legal or is_late(first.design, crew):
        return first
    warm = moving <= start.macros.keys() or (packed and len(moving) > FEW)
    return _anneal(first, flags, aim, warm, objective, terms, crew)


def pack_within(start: Placement, moving: set[str], objective: str, crew: Crew) -> Placement:
    """Packing is the stronger method, so it goes on if its first result is within the limits."""
    rank_of = partial(rank, objective=objective)
    hurried = is_hurried(len(moving), crew.deadline)
    packers, crew = crew.split(HURRIED_SHARE if hurried else TRIAL)
    first = pack(start, moving, objective, packers)
    if moving <= start.macros.keys() or not hurried:
        first = min(first, start, key=rank_of)
    if crew.stop.is_set() or not moving or is_late(start.design, crew):
        return first
    standing = rank_of(first)
    if standing.violations or (standing.met and first is not start):
        return min(first, pack(start, moving, objective, crew), key=rank_of)
    warm = moving <= start.macros.keys() or len(moving) > FEW
    return _anneal(first, *_task(start, moving, False, objective), warm, objective, (), crew)


def _task(
    start: Placement, moving: set[str], clusters_move: bool, objective: str
) -> tuple[list[bool], Aim]:
    flags, aim = task_of(start, moving, clusters_move, objective)
    return flags, replace(aim, timed=True)


def _anneal(
    first: Placement,
    flags: list[bool],
    aim: Aim,
    warm: bool,
    objective: str,
    terms: tuple[Term, ...],
    crew: Crew,
) -> Placement:
    pursuits = []
    for random in generators(crew):
        chain = Chain(first, np.array(flags), aim, int(random.integers(2**63)))
        pursuits.append(Pursuit(chain, objective, terms, random, deadline=crew.deadline))

    def note() -> str:
        constraints, goals, loss = min(pursuit.rank for pursuit in pursuits)
        missed = constraints + goals
        return f"limits missed by {missed:.2%}" if missed else f"best loss {loss:.6g}"

    crew.run([partial(pursuit.run, warm, crew.stop) for pursuit in pursuits], note)
    best = min(pursuits, key=lambda pursuit: pursuit.rank).best
    return min(best, first, key=partial(rank, objective=objective, terms=terms))
