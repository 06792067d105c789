"""CP-SAT runs that share one budget, show progress and stop at Ctrl-C."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from enum import Enum, auto
from typing import NamedTuple

from ortools.sat.python import cp_model

from floorplan_agents.deadline import Deadline
from floorplan_agents.exact.model import Expression

PROGRESS_SECONDS = 0.2


class Tactic(Enum):
    CORES = auto()  # raise the bound until it meets a solution
    DESCENT = auto()  # go from one solution to a better one
    LINEAR = auto()  # descend with a linear relaxation


class SolveResult(NamedTuple):
    finished: bool  # with an optimum, or with the proof that there is no solution
    bound: int  # no solution has a lower objective
    solution: cp_model.CpSolver | None


class Solver:
    def __init__(
        self, deadline: Deadline, threads: int, seed: int, on_progress: Callable[[float], None]
    ) -> None:
        self.deadline = deadline
        self.interrupted = False
        self._threads = threads
        self._seed = seed % 2**31
        self._on_progress = on_progress

    @property
    def left(self) -> float:
        return 0.0 if self.interrupted else self.deadline.left

    def minimise(
        self, sat: cp_model.CpModel, objective: Expression, seconds: float, tactic: Tactic
    ) -> SolveResult:
        """Minimise what is never negative."""
        sat.minimize(objective)
        solver = cp_model.CpSolver()
        settings = solver.parameters
        settings.max_time_in_seconds = max(0.0, min(seconds, self.left))
        settings.num_workers = self._threads
        settings.random_seed = self._seed
        settings.optimize_with_core = tactic is Tactic.CORES
        settings.linearization_level = int(tactic is Tactic.LINEAR)
        settings.absolute_gap_limit = 0
        settings.catch_sigint_signal = False
        # Python hears of Ctrl-C only in its main thread, and only outside native code.
        with ThreadPoolExecutor(1) as pool:
            run = pool.submit(solver.solve, sat)
            try:
                self._on_progress(min(1.0, self.deadline.used))
                while not wait([run], PROGRESS_SECONDS).done and self.left:
                    self._on_progress(min(1.0, self.deadline.used))
            except KeyboardInterrupt:
                self.interrupted = True
            finally:
                while not run.done():
                    solver.stop_search()
                    wait([run], 0.01)
        status = run.result()
        if status == cp_model.MODEL_INVALID:
            raise RuntimeError(f"the solver refused its model: {sat.validate()}")
        if status == cp_model.OPTIMAL:
            return SolveResult(True, solver.value(objective), solver)
        bound = solver.best_objective_bound
        bound = math.floor(bound * (1 - 1e-15) + 1e-6) if 0 < bound < math.inf else 0
        return SolveResult(
            status == cp_model.INFEASIBLE, bound, solver if status == cp_model.FEASIBLE else None
        )
