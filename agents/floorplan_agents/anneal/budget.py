"""One chain's budget, in seconds or in moves, as a share from 0 to 1."""

import math

from floorplan_agents.deadline import NEVER, Deadline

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
