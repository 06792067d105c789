"""The annealer as a placer: its checks, its threads, and the choice of its result."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event

import numpy as np

from floorplan_agents.anneal.budget import Budget
from floorplan_agents.anneal.model import Model
from floorplan_agents.anneal.opening import given_bodies, opening
from floorplan_agents.anneal.search import Search
from floorplan_agents.feasibility import check_fits
from floorplan_agents.protocols import Interrupted, Progress, check_request, loss_of
from floorplan_agents.repair import legalise
from floorplan_env import Design, Placement, grade
from floorplan_env.errors import InputError, suggestion
from floorplan_env.limits import whole
from floorplan_env.model.parts import tuple_of

DEFAULT_SECONDS = 10.0


class AnnealPlacer:
    """Anneals for `seconds`, or for `moves` in each chain, which gives the same result every time.

    `threads` chains run side by side, and the best result counts. `progress` is told the share of
    the budget that is used, and a note.

    >>> from floorplan_env import load_design
    >>> design = load_design("easy")
    >>> grade(design, AnnealPlacer(moves=300_000).place(design)).score
    0.945125
    """

    def __init__(
        self, *, moves: int | None = None, threads: int = 1, progress: Progress | None = None
    ) -> None:
        self._moves = None if moves is None else whole("moves", moves, 1, 10**15)
        self._threads, self._progress = whole("threads", threads, 1, 1_024), progress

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

        It refines `start` if there is one, and never gives anything worse. Only the macros named
        in `movable` move. Ctrl-C raises `Interrupted`, which holds the best so far.
        """
        check_request(design, objective, seconds, seed)
        if self._moves and seconds:
            raise InputError("the budget is both seconds and moves; give one of them")
        start = _start(design, start)
        moving = _moving(start, movable)
        check_fits(start, moving)
        candidates, stop = [start], Event()
        if moving:
            seconds = None if self._moves else seconds or DEFAULT_SECONDS
            candidates += self._search(Model(start, moving, objective), seconds, seed, stop)
        if missing := {cluster.name for cluster in design.clusters} - set(start.clusters):
            candidates = [legalise(placement, movable=missing) for placement in candidates]
        best = min(candidates, key=lambda placement: loss_of(grade(design, placement), objective))
        if stop.is_set():
            raise Interrupted(best)
        return best

    def _search(
        self, model: Model, seconds: float | None, seed: int, stop: Event
    ) -> list[Placement]:
        randoms = np.random.default_rng(seed).spawn(self._threads)
        searches = [Search(model, random, stop) for random in randoms]
        warm = any(macro.name in model.start.macros for macro in model.macros)

        def run(search: Search, random: np.random.Generator, budget: Budget) -> None:
            given = (
                given_bodies(model, model.start) if warm else opening(model, random, budget, stop)
            )
            search.run(budget, given, warm)

        with ThreadPoolExecutor(self._threads, "anneal") as pool:
            jobs = [
                pool.submit(run, search, random, Budget(seconds, self._moves))
                for search, random in zip(searches, randoms, strict=True)
            ]
            while not all(job.done() for job in jobs):
                try:
                    if wait(jobs, timeout=0.1).not_done and self._progress:
                        self._progress(*_standing(searches, model.objective, stop))
                except KeyboardInterrupt:  # a second one changes nothing, as the end is near
                    stop.set()
                except BaseException:
                    stop.set()
                    raise
        for job in jobs:
            job.result()

        found = [model.placement(search.best) for search in searches if search.best is not None]
        nearest = [search.nearest for search in searches if search.nearest is not None]
        if nearest and not (found and stop.is_set()):
            found.append(model.placement(nearest[0]))
            try:
                found.append(legalise(found[-1], movable=[macro.name for macro in model.macros]))
            except KeyboardInterrupt:
                stop.set()
        return found


def _start(design: Design, start: Placement | None) -> Placement:
    if start is None:
        return Placement(design, {})
    tuple_of(Placement, "start", [start])
    fixed = {macro.name for macro in design.macros if macro.fixed}
    macros = {name: at for name, at in start.macros.items() if name not in fixed}
    return Placement(design, macros, start.clusters)


def _moving(start: Placement, movable: Collection[str] | None) -> set[str]:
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


def _standing(searches: list[Search], objective: str, stop: Event) -> tuple[float, str]:
    if stop.is_set():
        return 1.0, "interrupted: clearing the overlaps"
    used = min(1.0, *(search.budget.used for search in searches))
    loss = min(search.loss for search in searches)
    if loss == np.inf:
        return used, "nothing legal yet"
    return (
        used,
        f"best score {-loss:.6f}" if objective == "score" else f"best {objective} {loss:,.0f}",
    )
