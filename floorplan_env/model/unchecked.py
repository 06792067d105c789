"""What a verdict could not check, and which of those things the owner may waive."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from floorplan_env.errors import check_choice

LISTED = 3  # names in a message


class UncheckedKind(NamedTuple):
    """A kind of unchecked thing. `figures` are those that cannot pass a check while one is open."""

    meaning: str
    figures: tuple[str, ...] = ()
    waivable: bool = True


_TIMING = ("timing",)
_POWER = ("power",)
KINDS = {
    "timing_model": UncheckedKind("macros or wires with no stated delay", _TIMING, waivable=False),
    "power_model": UncheckedKind("macros or wires with no stated power", _POWER, waivable=False),
    "clock_limit": UncheckedKind(
        "a clock that is faster than a library allows", _TIMING, waivable=False
    ),
    "cell_paths": UncheckedKind("paths through standard cells", _TIMING),
    "cell_power": UncheckedKind("the power of standard cells", _POWER),
    "libraries": UncheckedKind(
        "a corner's Liberty or RC files that were not read", _TIMING + _POWER
    ),
    "guessed": UncheckedKind(
        "a clock, driver, unit or delay that the timer had to assume", _TIMING
    ),
    "no_match": UncheckedKind("a constraint on something that the design lacks", _TIMING),
    "not_understood": UncheckedKind("an unknown or misspelt command or option", _TIMING),
    "not_timed": UncheckedKind(
        "a constraint on setup timing that the timer does not model", _TIMING
    ),
    "hold": UncheckedKind("a constraint on hold timing"),
    "not_modelled": UncheckedKind("any other limit that is not modelled, such as fan-out"),
    "domain_area": UncheckedKind("a power domain below the top with no area, or one with no macro"),
}


@dataclass(frozen=True, slots=True)
class Unchecked:
    """One thing that was not checked. The `message` says what, and what to supply."""

    kind: str
    subject: str
    message: str

    def __post_init__(self) -> None:
        check_choice("kind", self.kind, KINDS)

    def __str__(self) -> str:
        return f"{self.message} [{self.key}]"

    @property
    def key(self) -> str:
        """The name by which it is waived."""
        return f"{self.kind}:{self.subject}"

    def is_waived(self, waivers: Collection[str]) -> bool:
        """Whether these waivers, each a kind or a key, cover it."""
        return KINDS[self.kind].waivable and (self.kind in waivers or self.key in waivers)


STANDARD_CELLS = (
    Unchecked(
        "cell_paths",
        "all",
        "paths through standard cells are not modelled; time them in your flow, and waive this",
    ),
    Unchecked(
        "cell_power",
        "all",
        "the power of standard cells is not modelled; take it off the budget, and waive this",
    ),
)


def some_of(names: Iterable[str]) -> str:
    """The first few names, for a message."""
    every = list(dict.fromkeys(names))
    more = f" and {len(every) - LISTED:,} more" if len(every) > LISTED else ""
    return ", ".join(name[:80] for name in every[:LISTED]) + more
