"""The unit of a file's times, and where it came from."""

import re

from floorplan_env.errors import InputError
from floorplan_env.model.liberty import Library
from planner_wrapper.readers.arguments import Arguments, Word, numeric
from planner_wrapper.readers.notes import ReaderNotes
from planner_wrapper.readers.reading import UnitOrigin

NANOSECONDS = {"fs": 1e-6, "ps": 1e-3, "ns": 1.0, "us": 1e3, "ms": 1e6, "s": 1e9}
_PICOFARADS = {"ff": 1e-3, "pf": 1.0, "nf": 1e3}
_CAPACITANCE = re.compile(r"([\d.]*)\s*([fpn]f)")
_QUANTITIES = "time capacitance resistance voltage current power distance digits suffix"
_SUFFIX = re.compile(r"[fpnum]?s$")


def without_noise(value: float) -> float:
    """Round away the last bits that a change of unit leaves, so that 300 ps is 0.3 ns."""
    return float(f"{value:.15g}")


def _split(text: str) -> tuple[str, float | None]:
    text = text.strip().lower()
    found = _SUFFIX.search(text)
    return (text[: found.start()], NANOSECONDS[found[0]]) if found else (text, None)


def unit_ns(unit: str | float) -> float:
    """The nanoseconds in a unit that is given as `ps`, `10ps`, or a number of nanoseconds."""
    count, size = _split(str(unit))
    try:
        if 1e-6 <= (value := without_noise(float(count or bool(size)) * (size or 1))) <= 1e9:
            return value
    except ValueError:
        pass
    raise InputError(f"the time unit is {unit!r:.60}; give one such as ns, ps or 10ps")


def unit_name(ns: float) -> str:
    return next((name for name, size in NANOSECONDS.items() if size == ns), f"{ns:g}ns")


class Units:
    """A file's units. Its own declaration counts before the user's, and that before a library's."""

    def __init__(self, notes: ReaderNotes, given: float | None) -> None:
        self._notes = notes
        self.used = False  # whether any time has been read in the unit
        self.ns = given or 1.0
        self.origin: UnitOrigin = "user" if given else "default"
        self.pf: float | None = None  # the unit of capacitance, if the file declares one

    def follow(self, library: Library) -> None:
        if self.origin == "default":
            self.ns = library.time_unit_ns
            self.origin = "library"

    def is_assumed(self, text: str) -> bool:
        """Whether nothing says what unit this time is in."""
        return self.origin == "default" and _split(text)[1] is None

    def time(self, what: str, text: str) -> float:
        """Parse a time, in its own unit or else the file's, into nanoseconds."""
        count, size = _split(text)
        self.used |= size is None
        return without_noise(numeric(what, count if size and count else text) * (size or self.ns))

    def declare(self, words: list[Word]) -> None:
        """Declare the file's units of time and capacitance. A conflict of units is unchecked."""
        given = Arguments(words, _QUANTITIES, "picoseconds nanoseconds").report_unknown(self._notes)
        if found := _CAPACITANCE.fullmatch((given.get("capacitance") or "").strip().lower()):
            self.pf = numeric("the unit", found[1] or "1") * _PICOFARADS[found[2]]
        if not given.has("time", "picoseconds", "nanoseconds"):
            return
        named = "ps" if given.has("picoseconds") else "ns"
        ns = unit_ns(given.required("time") if given.has("time") else named)
        new = unit_name(ns)
        old = unit_name(self.ns)
        if ns != self.ns and self.origin in ("user", "library"):
            self._notes.guess(
                "time_unit",
                f"time unit conflict: the file declares {new}, and {old} was given; the file's "
                "counts, so change this line if it is wrong",
            )
        elif ns != self.ns and (self.used or self.origin == "file"):
            message = f"time unit conflict: times are in {old} up to here, and then {new}"
            self._notes.guess("time_unit", f"{message}; declare the unit first")
        self.ns = ns
        self.origin = "file"
