"""Estimates of the units of work that options take, from a design's size alone."""

import math

import floorplan_env as fe
from floorplan_env.measures import OBJECTIVES, for_kernels, usual_objective
from floorplan_env.model.design import cached_on, pin_table

USUAL_BODIES = 45  # of a `soc` design, for which options state their work
LEAST_SCALE = 0.2  # of that work, on a smaller design
LEAST_PACKING_MOVE = 0.6
WORK_OF_A_SECOND = 1_000_000
SLOWEST_WORK_SEC = 8e-6  # for a unit, on a large design and a busy machine
RIPUP_MOVE = 20  # the work of one group, which is the longest move that an agent counts
PAIR_WORK = 1_000  # of a first placement, for each pair of bodies
LEAST_PLACING = 300_000  # the least work of a first placement
# A refinement gets at most LONGEST_ROUND, or one of so many parts of a first placement if more.
LONGEST_ROUND = 2_500_000
ROUNDS_PER_PLACING = 8


def pins(design: fe.Design) -> int:
    return len(pin_table(design).node)


def bodies(design: fe.Design) -> int:
    """The number of macros and clusters."""
    return len(design.macros) + len(design.clusters)


def reading(design: fe.Design) -> int:
    """The work to grade and time one placement."""
    return 1_000 + 12 * bodies(design) + pins(design) // 3


def setting_up(design: fe.Design) -> int:
    """The work to build a search's tables, and to judge its result."""
    return 3 * reading(design) + pins(design)


def episode(design: fe.Design, steps: int) -> int:
    """The work to make a sub-environment and play it."""
    return 8 * reading(design) + 3 * pins(design) + 400 * steps


def move(design: fe.Design, routed: bool = False) -> float:
    """The work of one move of the timed annealer, which looks at a body's pins and every macro."""
    degree = pins(design) / bodies(design)
    return (0.4 + 0.1 * degree + 0.004 * len(design.macros)) * (2 if routed else 1)


def packing_move(design: fe.Design) -> float:
    """The work of one move of the macro-only annealer, which looks at pins and nearby macros."""
    degree = pins(design) / bodies(design)
    return max(LEAST_PACKING_MOVE, 0.1 + 0.015 * degree + 0.03 * math.sqrt(len(design.macros)))


def placing_move(design: fe.Design, objective: str) -> float:
    """One move of the annealer that `floorplan place` uses for this objective."""
    base, terms = for_kernels(objective)
    only_packs = not (OBJECTIVES[base].reports_proxy or base == "timing" or terms)
    return packing_move(design) if only_packs and not design.clusters else move(design)


def placing(design: fe.Design) -> int:
    """The work of a first placement: the default time of `floorplan place`, or less if small."""
    from floorplan_agents.anneal import placer  # Numba is slow to load

    seconds = placer.DEFAULT_SECONDS
    base, _ = for_kernels(usual_objective(design))
    if OBJECTIVES[base].reports_proxy:
        seconds = min(max(seconds, placer.SECONDS_PER_BODY * bodies(design)), placer.MOST_SECONDS)
    useful = max(LEAST_PLACING, PAIR_WORK * bodies(design) ** 2)
    return round(min(WORK_OF_A_SECOND * seconds, useful))


def scaled(work: int, design: fe.Design) -> int:
    """The work that gives each body as many moves as `work` does on a `soc` design.

    On a large design it is less, so that the rounds which find no more to gain are soon over.
    """
    most = max(LONGEST_ROUND, cached_on(design, placing) // ROUNDS_PER_PLACING)
    scale = max(LEAST_SCALE, cached_on(design, _scale))
    return cached_on(design, setting_up) + min(most, round(work * scale))


def _scale(design: fe.Design) -> float:
    return move(design) * bodies(design) / USUAL_BODIES
