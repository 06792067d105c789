"""One chain's budget, in seconds or in moves, as a share from 0 to 1."""

import time

FIRST_GUESS = 3e5  # moves a second


class Budget:
    """With `moves`, no clock is read, so the search is the same every time."""

    def __init__(self, seconds: float | None = None, moves: int | None = None) -> None:
        self._seconds, self.moves_made = seconds, 0
        self._start = time.perf_counter()
        # How many moves the whole budget holds: for seconds, at the recent pace.
        self.moves = float(moves or (seconds or 0) * FIRST_GUESS)

    @property
    def used(self) -> float:
        if self._seconds is None:
            return self.moves_made / self.moves
        return (time.perf_counter() - self._start) / self._seconds

    def spend(self, moves: int, since: float) -> None:
        """Count moves that began when the share `since` was used."""
        self.moves_made += moves
        if self._seconds is not None:
            self.moves += (moves / max(self.used - since, 1e-12) - self.moves) / 2
