"""What a reader has to say besides its result."""

from collections import Counter
from collections.abc import Callable

from floorplan_env.errors import InputError
from planner_wrapper.readers.reading import Skipped

MAX_WARNINGS = 50
MAX_LISTED = 1_000


class Tally:
    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str]] = Counter()
        self._first: dict[tuple[str, str], str] = {}

    def add(self, command: str, reason: str, where: str) -> None:
        key = (command[:100], reason)
        self._counts[key] += 1
        self._first.setdefault(key, where)
        if len(self._first) > MAX_LISTED:
            raise InputError(f"over {MAX_LISTED:,} different commands are unknown; check the file")

    def listed(self) -> tuple[Skipped, ...]:
        return tuple(Skipped(*key, self._counts[key], at) for key, at in self._first.items())


class Notes:
    def __init__(self, where: Callable[[], str]) -> None:
        self.where, self.command = where, ""
        self.no_effect, self.not_understood = Tally(), Tally()
        self._warnings: dict[str, str] = {}

    def warn(self, message: str, where: str | None = None) -> None:
        """Once for each message, at its first place."""
        self._warnings.setdefault(message, where or self.where())

    def skip(self, reason: str, loosens: bool = False) -> None:
        """The command in hand has no effect. If timing is the looser for that, it is a warning."""
        self.no_effect.add(self.command, reason, self.where())
        if loosens:
            self.warn(f"{self.command} is not enforced: {reason}")

    def unknown(self, command: str, reason: str = "unknown command") -> None:
        self.not_understood.add(command, reason, self.where())
        self.warn(f"{command:.100} is not understood, and is left out: {reason}")

    def warnings(self) -> tuple[str, ...]:
        every = [f"{where}: {message}" for message, where in self._warnings.items()]
        more = [f"and {len(every) - MAX_WARNINGS:,} more warnings"] * (len(every) > MAX_WARNINGS)
        return tuple(every[:MAX_WARNINGS] + more)
