"""The exact placer: what it accepts, where it starts, and what it reports."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from floorplan_agents.deadline import Deadline, OutOfTimeError
from floorplan_agents.exact.problem import default_pitch, problem_of
from floorplan_agents.protocols import Interrupted, Progress, check_request
from floorplan_agents.repair import compact, legalise
from floorplan_env import Design, Placement, grade
from floorplan_env.errors import InputError, needs_extra, warn
from floorplan_env.limits import checked_int
from floorplan_env.model.arrays import arrays_of
from floorplan_env.model.constraints import titles
from floorplan_env.model.relations import relations_of
from floorplan_env.timing.limits import is_limited

if TYPE_CHECKING:
    from floorplan_agents.exact.search import BranchAndBound

OBJECTIVES = ("score", "hpwl", "area")
DEFAULT_SECONDS = 60.0
MAX_THREADS = 256
MAX_MOVABLE = 64
MAX_OBSTACLES = 256
MAX_PINS = 10_000
REPAIR_SHARE = 0.25  # of the time that is left, for each use of the legaliser
FIRST_REPAIR = 0.3  # seconds more for the first, so that a tiny budget gives something legal
START_SHARE = 0.1  # of the budget, at most, for a first placement
START_SECONDS_PER_PAIR = 0.01  # of macros, at most
PROOF_GAP = 1e-9  # as a share of the value


class ExactPlacer:
    """Finds an optimal placement and proves it, or bounds the optimum when time ends.

    `start(design, objective, seconds, seed)` gives a first placement, in at most a tenth of the
    budget. `progress` hears the share of the budget that is used, and a short note.

    After `place`, `report` holds `proven` and `bound`: no legal placement with positions on
    `pitch` has a higher score, or a lower HPWL or area. Ctrl-C raises `Interrupted`, which holds
    the best so far, and `report` is filled all the same.

    `report` also has the `objective`, and the placement's `value`, or None if it is illegal. The
    `pitch` is the design's, or else the coarsest of 1, 0.1, 0.01, ... that divides every size and
    halo, down to about a millionth of the die. `proven` means equal to nine digits.

    >>> from floorplan_env import load_design
    >>> placer = ExactPlacer()
    >>> placement = placer.place(load_design("easy"))
    >>> placer.report["proven"], round(placer.report["bound"], 6)
    (True, 0.945125)
    """

    only_objectives = OBJECTIVES
    proves_bounds = True

    def __init__(
        self,
        *,
        threads: int = 1,
        start: Callable[[Design, str, float, int], Placement] | None = None,
        progress: Progress | None = None,
    ) -> None:
        with needs_extra("exact"):
            import ortools.sat.python.cp_model  # noqa: F401
        self.threads = checked_int("threads", threads, 1, MAX_THREADS)
        self.start = start
        self.progress = progress
        self.report: dict[str, Any] = {}

    def place(
        self,
        design: Design,
        *,
        objective: str = "score",
        seconds: float | None = None,
        seed: int = 0,
    ) -> Placement:
        """The best placement found. It is illegal only if the search ended before a legal one."""
        from floorplan_agents.exact.search import BranchAndBound

        self.report = {}
        if objective not in OBJECTIVES:
            raise InputError(
                f"the exact solver cannot bound the objective {objective!r:.60}; "
                f"choose from {', '.join(OBJECTIVES)}, or use the agent anneal"
            )
        check_request(design, objective, seconds, seed)
        deadline = Deadline(seconds or DEFAULT_SECONDS)
        _check(design)
        if is_limited(design):
            warn("the exact solver keeps the intent's fences, but not its clocks and budgets")
        pitched = design if design.pitch else replace(design, pitch=default_pitch(design))
        placement = Placement(pitched, {})
        interrupted = False
        if all(macro.fixed for macro in design.macros):
            bound = float(getattr(grade(pitched, placement), objective))
        else:
            search = BranchAndBound(problem_of(pitched, wired=objective != "area"), objective)
            try:
                if search.bound < math.inf:
                    repairing = deadline.part(REPAIR_SHARE).at(1.0, FIRST_REPAIR)
                    placement = legalise(placement, seconds=repairing.budget)
                    search.offer(placement)
                    if search.best:
                        search.offer(compact(search.best, seconds=deadline.budget))
                    interrupted = self._search(search, deadline, seed)
            except KeyboardInterrupt as interruption:
                interrupted = True
                if isinstance(interruption, Interrupted):  # from `start`
                    search.offer(Placement(pitched, interruption.placement.macros))
            if search.bound == math.inf:
                hint = "" if design.pitch else "; that pitch is the solver's own, so try anneal too"
                raise InputError(
                    f"no legal placement exists on a pitch of {pitched.pitch:g}: the macros are "
                    "proven not to fit; enlarge the die, or allow more orientations or positions"
                    + hint
                )
            placement = search.best or placement
            bound = -search.bound if objective == "score" else search.bound

        result = grade(pitched, placement)
        value = float(getattr(result, objective)) if result.legal else None
        scale = design.hpwl_scale / 1e3 if objective == "hpwl" else 0.0  # an HPWL may be 0
        self.report = {
            "objective": objective,
            "proven": value is not None and abs(value - bound) <= PROOF_GAP * max(value, scale),
            "bound": bound,
            "value": value,
            "pitch": pitched.pitch,
        }
        if interrupted:
            raise Interrupted(Placement(design, placement.macros))
        return Placement(design, placement.macros)

    def _search(self, search: "BranchAndBound", deadline: Deadline, seed: int) -> bool:
        """Spend the budget, and say whether Ctrl-C cut it short."""
        from floorplan_agents.exact.solver import Solver

        design = search.problem.design
        pairs = len(search.problem.macros) ** 2
        share = min(START_SHARE * deadline.seconds, START_SECONDS_PER_PAIR * pairs)
        if self.start:
            first = self.start(design, search.objective, share, seed)
            if not isinstance(first, Placement):
                raise InputError(f"start gave {first!r:.60}; return a Placement")
            repairing = deadline.part(REPAIR_SHARE)
            search.offer(legalise(Placement(design, first.macros), seconds=repairing.budget))

        def on_progress(used: float) -> None:
            if self.progress:
                self.progress(used, _note(search))

        solver = Solver(deadline, self.threads, seed, on_progress)
        with suppress(OutOfTimeError):
            if not self.start or search.best is None:
                search.find_incumbent(solver, share)
            search.run(solver)
        return solver.interrupted


def _note(search: "BranchAndBound") -> str:
    best = f"{search.objective} {abs(search.best_cost):.6g}" if search.best else "nothing legal yet"
    return f"{best}, bound {abs(search.bound):.6g}"


def _check(design: Design) -> None:
    if relations := relations_of(design):
        raise InputError(
            f"the exact solver cannot keep {titles(one.constraint for one in relations)}; "
            "use the agent anneal"
        )
    movable = [macro for macro in design.macros if macro.fixed is None]
    obstacles = len(design.macros) - len(movable) + len(design.blockages)
    walls = [len(zone.walls[0]) for zone in arrays_of(design).zones]
    for count, limit, what in (
        (len(movable), MAX_MOVABLE, "movable macros"),
        (obstacles, MAX_OBSTACLES, "fixed macros and blockages"),
        (max(walls, default=0), MAX_OBSTACLES, "rectangles to keep off for one fence"),
        (design.pin_count, MAX_PINS, "pins"),
    ):
        if count > limit:
            raise InputError(
                f"the design has {count:,} {what}, and the exact solver takes at most {limit:,}; "
                "use the agent anneal"
            )
    if design.clusters or any(macro.aspect for macro in movable):
        kind = "clusters" if design.clusters else "soft blocks"
        raise InputError(
            f"the design has {kind}, and the exact solver places only hard macros; "
            "use the agent anneal"
        )
