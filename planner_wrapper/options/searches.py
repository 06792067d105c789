"""The searches that an episode's options keep from one call to the next."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

import floorplan_env as fe
from floorplan_env.formats.lefdef.margins import with_margins
from floorplan_env.measures import usual_objective
from planner_wrapper.goals.metrics import GOAL_SUBJECTS
from planner_wrapper.goals.resolved import ResolvedGoal
from planner_wrapper.options.read_back import is_from_def

if TYPE_CHECKING:
    from floorplan_agents.anneal.parts import PartSearch
    from floorplan_agents.groups import Groups
    from floorplan_agents.protocols import Observation

MAX_THREADS = 256


class StepResult(NamedTuple):
    """What came of one step in a part."""

    reward: float
    gain: float  # in a smoother cost of the figures that the goal still lacks
    work: float


class InnerPolicy(Protocol):
    """It may also have `note(observation, action, result)`, to be told of each step."""

    def draw(self, observation: Observation, random: np.random.Generator) -> int:
        """An action of `Part-v0` that the mask allows."""


class Searches:
    """One search for each thread, and the settings that all options search with.

    `inner` is the policy inside `refine-part` and `move-cluster`, by default the shipped one.
    A copy that goes to another process starts with no search.
    """

    def __init__(
        self, inner: InnerPolicy | None = None, threads: int = 1, keeps_arrays: bool = True
    ) -> None:
        self.inner = inner
        self.threads = threads
        self.keeps_arrays = keeps_arrays
        self._idle: dict[int, tuple[PartSearch, fe.Placement]] = {}  # each with its start

    def __reduce__(self) -> tuple[Any, ...]:
        return Searches, (self.inner, self.threads, self.keeps_arrays)

    def renewed(self) -> Searches:
        """With the same settings, for another goal."""
        return Searches(self.inner, self.threads, self.keeps_arrays)

    def arrays_in(self, placement: fe.Placement) -> Groups:
        """The arrays to keep whole. Only on a chip with cells do they stand so on purpose."""
        from floorplan_agents.groups import macro_arrays  # Numba is slow to load

        is_tidy = self.keeps_arrays and usual_objective(placement.design) == "tidy"
        return macro_arrays(placement) if is_tidy else ()

    def new_search(
        self, goal: ResolvedGoal, placement: fe.Placement, macros_only: bool
    ) -> PartSearch:
        from floorplan_agents.anneal.parts import PartSearch  # Numba is slow to load
        from floorplan_agents.anneal.request import Limits

        limits = Limits(goal.limits(hard=True), goal.limits(hard=False))
        objectives = [GOAL_SUBJECTS[name] for name in goal.objectives]
        arrays = self.arrays_in(placement)
        return PartSearch(with_margins(placement), limits, objectives, arrays, not macros_only)

    @contextmanager
    def lent(
        self, goal: ResolvedGoal, placement: fe.Placement, macros_only: bool, thread: int = 0
    ) -> Iterator[PartSearch]:
        """A search that holds this legal placement, and that no other call is using."""
        search, first = self._idle.pop(thread, (None, None))
        if search and placement is first:
            search.load(search.chain.start)
        elif search and not is_from_def(placement.design):
            search.load(placement)
        else:  # a DEF's margins are narrowed to suit each placement
            first = placement
            search = self.new_search(goal, placement, macros_only)
        yield search
        self._idle[thread] = search, first or placement
