"""The annealer as a placer: the checks of its arguments, and its default budget."""

from collections.abc import Collection, Iterable

from floorplan_agents.anneal.budget import ChainPool
from floorplan_agents.anneal.methods import anneal
from floorplan_agents.anneal.objectives import COSTS
from floorplan_agents.anneal.request import AnnealRequest
from floorplan_agents.deadline import Deadline, finishing_seconds
from floorplan_agents.drafting import annealing_start, is_draftable
from floorplan_agents.protocols import Interrupted, Progress, check_request
from floorplan_env import Design, Placement
from floorplan_env.errors import InputError, suggestion
from floorplan_env.grader import count_violations
from floorplan_env.limits import checked_int
from floorplan_env.measures import OBJECTIVES, for_kernels
from floorplan_env.model.checks import check_type, tuple_of
from floorplan_env.model.terms import Term, checked_terms

DEFAULT_SECONDS = 10.0
# The proxy and tidy objectives by default take so long for each macro and cluster, up to a limit.
SECONDS_PER_BODY = 0.1
CHIP_SECONDS_PER_BODY = 0.15  # for the objective `cells`
MOST_SECONDS = 120.0


class AnnealPlacer:
    """Anneals for `seconds`, or for `moves` in each chain, which gives the same result every time.

    `threads` chains run side by side, and the best result counts. `progress` is told the share of
    the budget that is used, and a note. Each of `terms` is a function from a `Placement` to a
    cost, which is added to the objective. With `drafts` and no start, it begins with a
    `floorplan_agents.draft`, which takes part of the seconds. It takes none for `proxy`, `tidy`
    and `cells`, as its own start sees the cells better.

    >>> from floorplan_env import grade, load_design
    >>> design = load_design("easy")
    >>> grade(design, AnnealPlacer(moves=300_000).place(design)).score
    0.945125
    """

    takes_start = True

    def __init__(
        self,
        *,
        moves: int | None = None,
        threads: int = 1,
        progress: Progress | None = None,
        terms: Iterable[Term] | None = None,
        drafts: bool = False,
    ) -> None:
        self._drafts = drafts
        self._moves = None if moves is None else checked_int("moves", moves, 1, 10**15)
        self._threads = checked_int("threads", threads, 1, 1_024)
        self._progress = progress
        self._terms = checked_terms(terms)
        self.models_cells = not self._terms

    def place(
        self,
        design: Design,
        *,
        objective: str = "score",
        seconds: float | None = None,
        seed: int = 0,
        start: Placement | None = None,
        movable: Collection[str] | None = None,
    ) -> Placement:
        """The best placement found, which is illegal only if no legal one was.

        The limits of the design's intent come before the objective, and its constraints before its
        goals. It refines `start` if there is one, and never gives anything worse. Only the macros
        named in `movable` move. Ctrl-C raises `Interrupted`, which holds the best so far.

        By default it takes 10 s. For `proxy` and `tidy` it takes 0.1 s for each macro or cluster,
        and for `cells` 0.15 s, from 10 to 120 s. For those and `timing`, clusters move too unless
        `movable` is given. Otherwise the clusters of `start` stay where they are.
        """
        check_request(design, objective, seconds, seed)
        if self._moves and seconds:
            raise InputError("the budget is both seconds and moves; give one of them")
        if self._terms and not OBJECTIVES[objective].takes_terms:
            others = [name for name, other in OBJECTIVES.items() if other.takes_terms]
            raise InputError(
                f"cost terms cannot be added to the {objective}; choose from {', '.join(others)}"
            )
        objective, terms = for_kernels(objective, self._terms)
        deadline = Deadline(None if self._moves else seconds or _usual_seconds(design, objective))
        is_rough = False
        is_afresh = start is None and movable is None
        if self._drafts and is_afresh and not COSTS[objective].bins and is_draftable(design):
            start = annealing_start(design, objective, seed, deadline, self._progress)
            is_rough = count_violations(start, 1) > 0
        start = checked_start(design, start)
        bodies = movable_macros(start, movable) | _movable_clusters(start, movable, objective)
        end = deadline.at(1.0, -finishing_seconds(design))
        pool = ChainPool(self._threads, end, self._moves, seed, self._progress)
        request = AnnealRequest(start, frozenset(bodies), objective, terms, is_rough=is_rough)
        best = anneal(request, pool)
        if pool.stop.is_set():
            raise Interrupted(best)
        return best


def _usual_seconds(design: Design, objective: str) -> float:
    costs = COSTS[objective]
    bodies = len(design.macros) + len(design.clusters) if costs.bins else 0
    per_body = CHIP_SECONDS_PER_BODY if costs.places_chips else SECONDS_PER_BODY
    return min(max(per_body * bodies, DEFAULT_SECONDS), MOST_SECONDS)


def checked_start(design: Design, start: Placement | None) -> Placement:
    if start is None:
        return Placement(design, {})
    check_type(Placement, "start", start)
    fixed = {macro.name for macro in design.macros if macro.fixed}
    macros = {name: at for name, at in start.macros.items() if name not in fixed}
    return Placement(design, macros, start.clusters)


def _movable_clusters(
    start: Placement, movable: Collection[str] | None, objective: str
) -> set[str]:
    """All, if the objective places cells and no subset is named. Else those that `start` lacks."""
    names = {cluster.name for cluster in start.design.clusters}
    places_cells = COSTS[objective].places_cells
    return names if places_cells and movable is None else names - start.clusters.keys()


def movable_macros(start: Placement, movable: Collection[str] | None) -> set[str]:
    macros = {macro.name: macro for macro in start.design.macros}
    if movable is None:
        return {name for name, macro in macros.items() if macro.fixed is None}
    if isinstance(movable, str):
        raise InputError(f"movable is {movable!r}; give a list of macros' names")
    moving = set(tuple_of(str, "movable", movable))
    for name in sorted(moving):
        if name not in macros:
            raise InputError(f"no macro is named {name!r}{suggestion(name, list(macros))}")
        if macros[name].fixed:
            raise InputError(f"the macro {name!r} is fixed; leave it out of those that move")
    for name, macro in macros.items():
        if not (macro.fixed or name in moving or name in start.macros):
            raise InputError(f"{name!r} may not move, and has no position; start from one with it")
    return moving
