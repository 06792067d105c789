"""Legal drafts: one, or the best of as many as the time allows. Numba is loaded on use."""

from collections.abc import Iterator
from functools import partial
from itertools import count, islice
from typing import TYPE_CHECKING

import numpy as np

from floorplan_agents.deadline import OVERTIME_SECONDS, Deadline, finishing_seconds
from floorplan_agents.protocols import Interrupted, Progress, check_request
from floorplan_agents.rough import LARGE
from floorplan_env import Design, Placement
from floorplan_env.errors import InputError
from floorplan_env.grader import count_violations
from floorplan_env.measures import for_kernels, rank
from floorplan_env.model.geometry import geometry, hpwl
from floorplan_env.model.relations import urgencies

if TYPE_CHECKING:
    from floorplan_agents.drafting.descent import Descent
    from floorplan_agents.drafting.tables import DraftTables

MAX_BODIES = 8_192  # as it looks for near pairs among all
ITERATIONS = 1_000
TRIES = 3
JAM_COST = 0.015  # the share of the HPWL that legalising may add, before it is worth another try
FIRST_SHARE = 0.7  # of a search's time, that its first draft may take. A rushed one is hard to mend
ANNEALING_START_SHARE = 0.4  # of the time, within which further drafts begin
FEW_OBSTACLES = 0.01  # for each macro
JAM_OVERLAP = 0.004  # as a share of the macros' area. A descent that ends with more is jammed
DESCENT_SHARE = 0.75  # of a draft's time, at most
LEGALISING_SHARE = 0.1  # of a search's time, that the legaliser has however late it begins
# With time to spare, each draft takes this much longer than the last, until so many would fill it.
GROWTH = 2.0
LONG_DRAFTS = 6
MOST_ITERATIONS_PER_MOVER = 100  # past which more drafts gain more than longer ones
PACKED_OBJECTIVES = ("score", "area")


def draft(
    design: Design, seed: int = 0, *, objective: str = "hpwl", seconds: float | None = None
) -> Placement:
    """Place all macros at once by gradient descent on their wires and overlaps, and legalise that.

    For the `score` and the `area` it packs the macros at the origin, and for any other objective it
    shortens the wires. Clusters of cells take up room beside the macros. If the descent ends in a
    jam that costs much to clear, it begins again, at most twice. It hurries to keep within
    `seconds`. The result is illegal only if the legaliser finds no way.

    It suits the option `draft` of `Design-v1`, and `start` of `Refine-v0`.

    >>> import floorplan_env as fe
    >>> design = fe.load_design("chip:7:50")
    >>> fe.grade(design, draft(design)).legal
    True
    """
    check_request(design, objective, seconds, seed)
    tried = []
    for placement, was_jammed in islice(_drafts(design, objective, seed, Deadline(seconds)), TRIES):
        tried.append(placement)
        if not was_jammed:
            break
    return min(tried, key=partial(rank, objective=objective)) if tried[1:] else tried[0]


def best_drafts(
    design: Design, objective: str, seed: int, deadline: Deadline, share: float
) -> Iterator[Placement]:
    """After each draft in this share of the time, the best so far. With no limit it is `draft`."""
    if not deadline.limited:
        yield draft(design, seed, objective=objective)
        return
    drafts = _drafts(design, objective, seed, deadline, share, GROWTH)
    best, _ = next(drafts)
    yield best
    best_rank = None
    for other, _ in drafts:
        best_rank = best_rank or rank(best, objective)
        if (other_rank := rank(other, objective)) < best_rank:
            best = other
            best_rank = other_rank
        yield best


def annealing_start(
    design: Design, objective: str, seed: int, deadline: Deadline, progress: Progress | None
) -> Placement:
    """A draft for the annealer, in part of the time. That of a large design may still overlap.

    The annealer clears overlaps sooner than the legaliser does, unless many obstacles jam it.
    """
    from floorplan_agents.drafting.tables import DraftTables
    from floorplan_agents.repair import legalise

    is_large = sum(not macro.fixed for macro in design.macros) >= LARGE
    if not deadline.limited or design.clusters or not is_large:
        drafter = DraftPlacer(progress, share=ANNEALING_START_SHARE)
        return drafter.place(design, objective=objective, seconds=deadline.budget, seed=seed)
    tables = DraftTables(design)
    descent = _descent(tables, objective, (seed, 0))
    descent.run(ITERATIONS, deadline.part(FIRST_SHARE * DESCENT_SHARE))
    if len(tables.obstacles) > FEW_OBSTACLES * tables.movers and descent.overlap > JAM_OVERLAP:
        return legalise(descent.placement(), seconds=LEGALISING_SHARE * deadline.seconds)
    return descent.placement()


def _descent(tables: "DraftTables", objective: str, seed: tuple[int, int]) -> "Descent":
    from floorplan_agents.drafting import schedule
    from floorplan_agents.drafting.descent import Descent

    packs = for_kernels(objective)[0] in PACKED_OBJECTIVES or not len(tables.netlist.nets)
    return Descent(tables, schedule.PACKING if packs else schedule.WIRES, seed)


def _drafts(
    design: Design,
    objective: str,
    seed: int,
    deadline: Deadline,
    share: float = 1.0,
    growth: float = 1.0,
) -> Iterator[tuple[Placement, bool]]:
    """Drafts while they can end in this share of the time, each with whether it was jammed."""
    from floorplan_agents.drafting.tables import DraftTables
    from floorplan_agents.repair import legalise
    from floorplan_env.cells.placer import place_clusters

    _check_size(design)
    if all(macro.fixed for macro in design.macros):
        yield place_clusters(Placement(design, {})), False
        return
    tables = DraftTables(design)
    first_end = deadline.at(max(share, FIRST_SHARE), -finishing_seconds(design))
    end = deadline.at(share, -finishing_seconds(design))
    iterations = float(ITERATIONS)
    most = max(ITERATIONS, MOST_ITERATIONS_PER_MOVER * tables.movers)
    for number in count():
        began = end.elapsed
        descent = _descent(tables, objective, (seed, number))
        descent.run(iterations, (end if number else first_end).part(DESCENT_SHARE))
        descended = end.elapsed - began
        rough = descent.placement()
        seconds = end.budget
        if seconds is not None:
            seconds = max(seconds, LEGALISING_SHARE * deadline.seconds)
        legal = legalise(rough, seconds=seconds)
        if deadline.limited and not number and count_violations(legal, 1):
            legal = legalise(rough, seconds=deadline.at(1.0, OVERTIME_SECONDS).budget)
        is_longer = not descent.packs and _hpwl(legal) > (1 + JAM_COST) * _hpwl(rough)
        yield place_clusters(legal), is_longer or count_violations(legal, 1) > 0
        if end.left < end.elapsed - began:
            return
        if descended * growth * LONG_DRAFTS < end.seconds:
            iterations = min(iterations * growth, most)


def _hpwl(placement: Placement) -> float:
    return hpwl(placement.design, geometry(placement))


def is_draftable(design: Design) -> bool:
    return len(design.macros) + len(design.clusters) <= MAX_BODIES


def _check_size(design: Design) -> None:
    if not is_draftable(design):
        raise InputError(
            f"the design has {len(design.macros) + len(design.clusters):,} macros and clusters, "
            f"and a draft takes {MAX_BODIES:,}; use anneal or greedy"
        )


def outward_order(placement: Placement) -> list[str]:
    """The movable macros from the middle of their packing outwards, where there is room to give.

    Those that constraints tie come first.
    """
    macros = placement.design.macros
    movable = [i for i, macro in enumerate(macros) if not macro.fixed]
    nodes = geometry(placement)
    centres = nodes.centres[movable]
    middle = np.average(centres, axis=0, weights=nodes.shape[movable].prod(axis=1))
    distances = np.abs(centres - middle).sum(axis=1)
    order = np.lexsort((distances, -urgencies(placement.design)[movable]))
    return [macros[movable[k]].name for k in order.tolist()]


class DraftPlacer:
    """Gives one `draft`, or with `seconds` the best of several. Nothing in it is a network.

    Before another search, it begins further drafts only within its `share` of the seconds.
    """

    def __init__(self, progress: Progress | None = None, *, share: float = 1.0) -> None:
        self._progress = progress
        self._share = share

    def place(
        self,
        design: Design,
        *,
        objective: str = "hpwl",
        seconds: float | None = None,
        seed: int = 0,
    ) -> Placement:
        """Ctrl-C raises `Interrupted`, which holds the best so far, once there is one."""
        check_request(design, objective, seconds, seed)
        deadline = Deadline(seconds)
        drafts = best_drafts(design, objective, seed, deadline, self._share)
        best = next(drafts)
        try:
            for number, best in enumerate(drafts, 2):  # noqa: B007 (the last one counts)
                if self._progress:
                    self._progress(min(deadline.used, 1.0), f"{number:,} drafts")
        except KeyboardInterrupt:
            raise Interrupted(best) from None
        return best
