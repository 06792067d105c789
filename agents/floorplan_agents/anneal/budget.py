"""The budget of one chain, in seconds or in moves, and the pool that runs chains side by side."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from threading import Event

import numpy as np

from floorplan_agents.deadline import NEVER, OVERTIME_SECONDS, OVERTIME_SHARE, Deadline
from floorplan_agents.protocols import Progress

FIRST_GUESS = 3e5  # moves a second
CALL_SECONDS = 0.15  # between two looks at the clock
FIRST_BATCH = 500.0  # moves
LEAST_BATCH = 100.0
BATCH_GROWTH = 4.0  # at most, from one call to the next
PROGRESS_SECONDS = 0.1


class ChainBudget:
    """What one chain may spend: until the deadline, or `moves`. `used` is the share spent.

    With no deadline, no clock has any effect.
    `moves` is how many moves the whole budget holds; if none was given, at the recent pace.
    `batch` is the most that a kernel should make in one call, so that the deadline is not missed.
    """

    def __init__(self, deadline: Deadline = NEVER, moves: int | None = None) -> None:
        self.deadline = deadline
        self._counted = moves is not None
        self.moves = float(moves or deadline.seconds * FIRST_GUESS)
        self.moves_made = 0
        self.batch = FIRST_BATCH if deadline.limited else math.inf

    @property
    def used(self) -> float:
        return max(self.deadline.used, self.moves_made / self.moves if self._counted else 0.0)

    def spend(self, moves: int, since: float) -> None:
        """Count moves that began when the share `since` was used."""
        self.moves_made += moves
        if not self.deadline.limited:
            return
        whole = moves / max(self.used - since, 1e-12)
        if not self._counted:
            self.moves += (whole - self.moves) / 2
        in_a_call = whole * CALL_SECONDS / self.deadline.seconds
        self.batch = max(LEAST_BATCH, min(in_a_call, BATCH_GROWTH * self.batch))


@dataclass(frozen=True)
class ChainPool:
    """Runs a chain in each thread within one budget, reports progress, and stops at Ctrl-C."""

    threads: int
    end: Deadline | None  # of the whole budget
    moves: int | None  # for each chain
    seed: int
    progress: Progress | None = None
    stop: Event = field(default_factory=Event)
    span: tuple[float, float] = (0.0, 1.0)  # the part of the whole budget that is this pool's

    def split(self, share: float) -> tuple["ChainPool", "ChainPool"]:
        """Pools for the first `share` of the budget, and for the rest."""
        first, last = self.span
        middle = first + share * (last - first)
        return replace(self, span=(first, middle)), replace(self, span=(middle, last))

    def randoms(self) -> list[np.random.Generator]:
        return np.random.default_rng(self.seed).spawn(self.threads)

    @property
    def deadline(self) -> Deadline:
        """The end of this pool's part of the budget. A part that ends late shortens the next."""
        return (self.end or NEVER).at(self.span[1])

    def overtime(self) -> Deadline:
        """By when the legaliser must have done what this pool's chains could not."""
        first, last = self.span
        share = OVERTIME_SHARE * (last - first)
        return (self.end or NEVER).at(last + share, OVERTIME_SECONDS)

    def chain_budget(self) -> ChainBudget:
        share = self.span[1] - self.span[0]
        return ChainBudget(self.deadline, self.moves and max(1, round(self.moves * share)))

    def run(self, chains: Sequence[Callable[[ChainBudget], None]], note: Callable[[], str]) -> None:
        """Call each of `chains` with its budget, and wait. `note` says how the search stands."""
        budgets = [self.chain_budget() for _ in chains]
        first, last = self.span
        with ThreadPoolExecutor(self.threads, "anneal") as executor:
            jobs = [executor.submit(*call) for call in zip(chains, budgets, strict=True)]
            while not all(job.done() for job in jobs):
                try:
                    if wait(jobs, timeout=PROGRESS_SECONDS).not_done and self.progress:
                        used = min(1.0, *(budget.used for budget in budgets))
                        reached = 1.0 if self.stop.is_set() else first + used * (last - first)
                        self.progress(reached, note())
                except KeyboardInterrupt:  # a second one changes nothing, as the end is near
                    self.stop.set()
                except BaseException:
                    self.stop.set()
                    raise
        for job in jobs:
            job.result()
