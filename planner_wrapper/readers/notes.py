"""The warnings, skipped commands and unchecked items that reading a file gives rise to."""

from collections import Counter
from collections.abc import Callable

from floorplan_env.errors import InputError
from floorplan_env.model.unchecked import KINDS, Unchecked
from planner_wrapper.readers.reading import SkippedCommand

MAX_WARNINGS = 50
MAX_LISTED = 1_000


class SkipCounter:
    """Counts each command that is skipped for one reason, and keeps its first place."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str]] = Counter()
        self._first: dict[tuple[str, str], str] = {}

    def add(self, command: str, reason: str, where: str) -> None:
        key = (command[:100], reason)
        self._counts[key] += 1
        self._first.setdefault(key, where)
        if len(self._first) > MAX_LISTED:
            raise InputError(f"over {MAX_LISTED:,} different commands are unknown; check the file")

    def listed(self) -> tuple[SkippedCommand, ...]:
        return tuple(SkippedCommand(*key, self._counts[key], at) for key, at in self._first.items())


class ReaderNotes:
    """Collects a reader's notes. `command` is the command that is being evaluated."""

    def __init__(self, where: Callable[[], str]) -> None:
        self.where = where
        self.command = ""
        self.no_effect = SkipCounter()
        self.not_understood = SkipCounter()
        self._warnings: dict[str, str] = {}
        self._unchecked: dict[tuple[str, str, str], str] = {}  # where each is first
        self._ignored: dict[str, str] = {}
        self._lost_clocks: list[tuple[str, str]] = []  # since the last constraint

    def warn(self, message: str, where: str | None = None) -> None:
        """Warn once for each message, at its first place."""
        self._warnings.setdefault(message, where or self.where())

    def note(self, kind: str, subject: str, message: str, where: str | None = None) -> None:
        """Record something that every verdict must list as unchecked."""
        self._unchecked.setdefault((kind, subject[:100], message), where or self.where())
        if len(self._unchecked) > MAX_LISTED:
            raise InputError(
                f"over {MAX_LISTED:,} different things cannot be checked; split the file"
            )

    def skip(self, reason: str) -> None:
        """Record that the command has no effect, and that no check is the looser for it."""
        self.no_effect.add(self.command, reason, self.where())

    def ignore(self, reason: str) -> None:
        """Record that the command has no effect, and that timing may be the tighter for it."""
        self.skip(reason)
        self._ignored.setdefault(self.command, self.where())

    def take_ignored(self) -> tuple[str, ...]:
        """Return and forget the first place of each ignored command."""
        ignored = self._ignored
        self._ignored = {}
        return tuple(f"{where}: {command}" for command, where in ignored.items())

    def drop(self, kind: str, reason: str, remedy: str) -> None:
        """Record that the command has no effect, and leaves something of this kind unchecked."""
        self.skip(reason)
        message = f"{self.command} is not enforced: {reason}"
        self.note(kind, self.command, f"{message}; {remedy}")
        if "timing" in KINDS[kind].figures:
            self.warn(message)

    def drop_hold(self) -> None:
        self.drop("hold", "only setup times are checked", "check it in your flow, and waive it")

    def guess(self, subject: str, message: str, where: str | None = None) -> None:
        """Record an assumption that may make timing look better or worse."""
        self.warn(message, where)
        self.note("guessed", subject, message, where)

    def unknown(self, command: str, reason: str = "unknown command") -> None:
        self.not_understood.add(command, reason, self.where())
        message = f"{command:.100} is not understood, and is left out: {reason}"
        self.warn(message)
        self.note("not_understood", command, f"{message}; correct or waive it")

    def unknown_option(self, option: str) -> None:
        """Record an unknown option of the command. A suggestion may follow its name."""
        self.unknown(f"{self.command} {option.split()[0]}", f"the option {option}")

    def lose_clock(self, pattern: str) -> None:
        """Record that `get_clocks` finds nothing, so some command covers less than was meant."""
        self.warn(f"get_clocks finds no clock {pattern!r:.100}")
        self._lost_clocks.append((pattern, self.where()))

    def excuse_queries(self) -> None:
        """Forget this line's empty queries: its command only loosens, so it may cover less."""
        self._lost_clocks = [lost for lost in self._lost_clocks if lost[1] != self.where()]

    def end_constraint(self) -> None:
        """List as unchecked the empty queries that no command has excused."""
        for pattern, where in self._lost_clocks:
            message = f"get_clocks finds no clock {pattern!r:.100}; correct the name"
            self.note("no_match", pattern, message, where)
        self._lost_clocks = []

    def take_unchecked(self) -> tuple[Unchecked, ...]:
        """Return and forget the unchecked items so far."""
        self.end_constraint()
        items = tuple(
            Unchecked(kind, subject, f"{where}: {message}")
            for (kind, subject, message), where in self._unchecked.items()
        )
        self._unchecked = {}
        return items

    def warnings(self) -> tuple[str, ...]:
        every = [f"{where}: {message}" for message, where in self._warnings.items()]
        if len(every) > MAX_WARNINGS:
            every[MAX_WARNINGS:] = [f"and {len(every) - MAX_WARNINGS:,} more warnings"]
        return tuple(every)
