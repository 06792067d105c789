"""From any start to a legal placement, and from there to the best of the chains."""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from floorplan_agents.anneal.construction import is_hurried
from floorplan_agents.anneal.crew import Crew
from floorplan_agents.anneal.mixed.aims import Aim, aim_of
from floorplan_agents.anneal.mixed.chain import Chain
from floorplan_agents.anneal.mixed.search import Search
from floorplan_agents.anneal.packing import pack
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

SKETCHES = 8
PREPARING_SHARE = 0.25  # of the budget, after which no further sketch or chain is begun
SET_UP = 60e-6, 3e-6  # seconds for each macro and each pin, about, to make a chain's tables
HURRIED_SHARE = 0.9  # of the budget, for packing, where a move among all the macros is too slow
# Past this share of the die, legal moves are too rare to arrange macros, so they are packed first.
# Packing leaves no room for cells in the middle, so a chip is sketched until it is `FULL`.
CROWDED, FULL, PACKING_SHARE = 0.75, 0.95, 0.5


def mix(
    start: Placement,
    moving: set[str],
    clusters_move: bool,
    objective: str,
    terms: tuple[Term, ...],
    crew: Crew,
) -> Placement:
    """The macros in `moving` move, with the clusters that `start` lacks, or with all."""
    flags, aim = task_of(start, moving, clusters_move, objective)
    sketches = any(flags[len(start.design.macros) :]) or objective != "hpwl"
    first, legal, packed, crew = opening_of(start, moving, sketches, aim.push, PACKING_SHARE, crew)
    warm = packed or moving <= start.macros.keys()
    if crew.stop.is_set() or not legal or is_late(first.design, crew):
        return first

    searches = [
        Search(Chain(first, np.array(flags), aim, int(random.integers(2**63))), terms, random)
        for random in generators(crew)
    ]
    crew.run(
        [partial(search.run, warm, crew.stop) for search in searches],
        lambda: f"best {objective} {min(search.loss for search in searches):.6g}",
    )
    return min(searches, key=lambda search: search.loss).best


def is_late(design: Design, crew: Crew) -> bool:
    """Whether the deadline would pass before the chains could make a move."""
    per_macro, per_pin = SET_UP
    needed = per_macro * len(design.macros) + per_pin * design.pin_count
    return crew.deadline.at(1.0, OVERTIME_SECONDS).left < needed


def generators(crew: Crew) -> Iterator[np.random.Generator]:
    """One for each chain to set up, or for fewer if that takes a large share of the time."""
    setting_up = crew.deadline.part(PREPARING_SHARE)
    for random in crew.randoms():
        yield random
        if setting_up.passed:
            return


def task_of(
    start: Placement, moving: set[str], clusters_move: bool, objective: str
) -> tuple[list[bool], Aim]:
    """Whether each body moves, and the costs."""
    design = start.design
    clusters = [clusters_move or c.name not in start.clusters for c in design.clusters]
    flags = [macro.name in moving for macro in design.macros] + clusters
    return flags, aim_of(design, objective, any(clusters))


class Opening(NamedTuple):
    placement: Placement
    legal: bool
    packed: bool
    crew: Crew  # with what is left of the budget


def fill_of(design: Design) -> float:
    return math.fsum(map(padded_area, design.macros)) / (design.die.width * design.die.height)


def opening_of(
    start: Placement, moving: set[str], sketches: bool, push: float, share: float, crew: Crew
) -> Opening:
    """The start if it is legal, or else a sketch, or else a packing for `share` of the budget."""
    design = start.design
    if moving <= start.macros.keys():
        first = with_missing_clusters(start)
        if not count_violations(first, 1):
            return Opening(first, True, False, crew)
    check_fits(start, moving)
    roomy = fill_of(design) <= (FULL if design.clusters or push else CROWDED)
    hard = not any(macro.aspect for macro in design.macros)
    hurried = is_hurried(len(moving), crew.deadline)
    if sketches and roomy and hard and not hurried:
        first = _sketched(start, moving, push, crew)
        if not count_violations(first, 1):
            return Opening(first, True, False, crew)
    packers, crew = crew.split(HURRIED_SHARE if hurried else share)
    first = pack(start, moving, "hpwl", packers)
    return Opening(first, not count_violations(first, 1), True, crew)


def _sketched(start: Placement, moving: set[str], push: float, crew: Crew) -> Placement:
    """The shortest of some analytic placements of what `start` lacks, legalised."""
    design, nodes, macros = start.design, geometry(start), dict(start.macros)
    missing = [
        i for i, macro in enumerate(design.macros) if not nodes.placed[i] and not macro.fixed
    ]
    nodes.orientation[missing] = [CODES[design.macros[i].orientations[0]] for i in missing]
    spreader, sketching = derived(design, Spreader), crew.deadline.part(PREPARING_SHARE)
    sketches = (
        spreader(nodes, ~nodes.placed, crew.seed * SKETCHES + k, push)
        for k in range(SKETCHES)
        if k == 0 or not sketching.passed
    )
    corners = min(sketches, key=partial(hpwl, design)).low
    for i in missing:
        macro, (x, y) = design.macros[i], corners[i]
        macros[macro.name] = Position(x, y, macro.orientations[0])
    sketch = with_missing_clusters(Placement(design, macros, start.clusters))
    legal = legalise(sketch, movable=moving, seconds=crew.deadline.part(0.5).budget)
    return with_missing_clusters(Placement(design, legal.macros, start.clusters))
