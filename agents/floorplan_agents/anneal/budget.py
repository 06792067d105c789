"""One chain's budget, in seconds or in moves, as a share from 0 to 1."""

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
FIRST_BATCH, LEAST_BATCH, BATCH_GROWTH = 500.0, 100.0, 4.0


class Budget:
    """It is spent at the deadline, or after `moves`. With no deadline, no clock has any effect.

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
    threads: int
    end: Deadline | None  # of the whole budget
    moves: int | None
    seed: int
    progress: Progress | None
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
        """That of this pool's part, so a part that ends late shortens the next."""
        return (self.end or NEVER).at(self.span[1])

    def overtime(self) -> Deadline:
        """By when the legaliser must have done what this pool's chains could not."""
        first, last = self.span
        share = OVERTIME_SHARE * (last - first)
        return (self.end or NEVER).at(last + share, OVERTIME_SECONDS)

    def _budget(self) -> Budget:
        share = self.span[1] - self.span[0]
        return Budget(self.deadline, self.moves and max(1, round(self.moves * share)))

    def run(self, chains: Sequence[Callable[[Budget], None]], note: Callable[[], str]) -> None:
        budgets, (first, last) = [self._budget() for _ in chains], self.span
        with ThreadPoolExecutor(self.threads, "anneal") as pool:
            jobs = [pool.submit(*call) for call in zip(chains, budgets, strict=True)]
            while not all(job.done() for job in jobs):
                try:
                    if wait(jobs, timeout=0.1).not_done and self.progress:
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
