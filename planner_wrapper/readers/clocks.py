"""SDC's commands that define clocks."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from floorplan_env import Clock
from floorplan_env.errors import InputError, suggestion
from floorplan_env.limits import SMALLEST, checked_float
from floorplan_env.model.checks import check_name
from floorplan_env.model.clocks import MAX_CLOCKS
from floorplan_env.model.patterns import is_wild, matches
from planner_wrapper.readers.arguments import Arguments, Word, numeric, positive
from planner_wrapper.readers.notes import ReaderNotes
from planner_wrapper.readers.objects import ObjectPattern, parse_objects
from planner_wrapper.readers.reading import GeneratedClock
from planner_wrapper.readers.session import Command
from planner_wrapper.readers.units import Units, unit_name, without_noise

PLAUSIBLE_NS = (0.05, 200.0)


class Waveform(NamedTuple):
    """A clock's period, and the times of its first rising and falling edges, in ns."""

    period: float
    rise: float
    fall: float

    def inverse(self) -> "Waveform":
        offset = self.period if self.rise >= self.period else 0.0
        return Waveform(self.period, self.fall - offset, self.rise + self.period - offset)


@dataclass
class ClockDefinition:
    sources: tuple[str, ...]
    where: str
    waveform: Waveform | None = None  # None for a generated clock, which has the fields below
    master: str | None = None
    taken_from: tuple[str, ...] = ()
    ratio: float = 1.0
    edges: tuple[tuple[int, float], ...] = ()  # the master's, counted from 0, each with a shift
    duty: float | None = None
    multiplied: bool = False
    preinverted: bool = False  # the master, before it is divided
    inverted: bool = False


class ClockCommands:
    """`create_clock` and `create_generated_clock`, and the clocks that they have defined."""

    def __init__(self, notes: ReaderNotes, units: Units) -> None:
        self._notes = notes
        self._units = units
        self.defined: dict[str, ClockDefinition] = {}
        self._replaced: set[str] = set()
        self.commands: dict[str, Command] = {
            "create_clock": self._create,
            "create_generated_clock": self._generate,
        }

    def matching(self, pattern: str) -> list[str]:
        if is_wild(pattern):
            return [name for name in self.defined if matches(name, pattern)]
        return [pattern] if pattern in self.defined else []

    def among(self, objects: list[ObjectPattern]) -> list[str]:
        """The names of the clocks that these objects name."""
        patterns = [one.pattern for one in objects if one.kind in ("", "clock")]
        return list(dict.fromkeys(name for one in patterns for name in self.matching(one)))

    def sources(self, names: list[str] | None = None) -> list[str]:
        chosen = [one for name, one in self.defined.items() if names is None or name in names]
        return [source for one in chosen for source in one.sources]

    def with_generated(self, names: list[str]) -> list[str]:
        found = list(names)
        for name in found:
            found += [n for n in self.defined if n not in found and self._master(n) == name]
        return found

    def one(self, word: Word) -> str | None:
        """The clock that an option names, or None if only the netlist could tell."""
        objects = parse_objects(word.words)
        if any(one.kind == "unknown" for one in objects):
            return None
        names = self.among(objects) or self.at(objects)
        if len(names) != 1:
            text = " ".join(one.pattern for one in objects)[:100]
            raise InputError(
                f"{text!r} names {len(names) or 'no'} clocks{suggestion(text, [*self.defined])}; "
                "name one that is created above this line"
            )
        return names[0]

    def at(self, objects: list[ObjectPattern]) -> list[str]:
        """The names of the clocks whose source is one of these ports or pins."""
        places = {one.pattern for one in objects if one.kind != "clock"}
        return [name for name, one in self.defined.items() if places & set(one.sources)]

    def _define(self, given: Arguments, period: float = math.inf) -> ClockDefinition:
        """Add a clock. With an unknown option, it replaces none but a slower one of its name."""
        objects = parse_objects(given.objects())
        sources = tuple(one.pattern for one in objects if one.kind != "unknown")
        if not (name := (given.get("name") or "".join(sources[:1])).strip()):
            raise InputError("the clock has no name; give -name, or a port")
        name = parse_objects([name])[0].pattern
        check_name(name)
        if given.unknown_options and (old := self.waveform(name)) and old.period <= period:
            return ClockDefinition(sources, self._notes.where())
        if len(sources) < len(objects):
            message = f"only the netlist has the source of {name!r}; name its port or pin"
            self._notes.guess(name, message)
        if name in self._replaced or (name in self.defined and given.has("add")):
            message = f"the clock {name!r} is created again, and keeps what was set on the first"
            self._notes.guess(name, f"{message}; give it another name")
        if not given.has("add") and not given.unknown_options:
            self._replace(name, sources)
        self.defined[name] = ClockDefinition(sources, self._notes.where())
        if len(self.defined) > MAX_CLOCKS:
            raise InputError(f"more than {MAX_CLOCKS} clocks, the limit; keep the top level's")
        return self.defined[name]

    def _replace(self, name: str, sources: tuple[str, ...]) -> None:
        """Take a new clock's sources from the clocks that were on them."""
        for other, old in list(self.defined.items()):
            if other == name:
                continue
            kept = tuple(
                one for one in old.sources if not any(matches(one, new) for new in sources)
            )
            if any(matches(new, one) for one in kept for new in sources):
                message = f"the clock {name!r} is on a port of {other!r}, and both are kept"
                self._notes.guess(name, f"{message}; name their ports apart")
            if kept != old.sources:
                self._notes.warn(f"the clock {name!r} replaces {other!r}; give -add to keep both")
                old.sources = kept
                if not kept:
                    del self.defined[other]
                    self._replaced.add(other)

    def _create(self, words: list[Word]) -> None:
        """Define a clock by its period, waveform and sources. With no source it is virtual.

        With an unknown option, it is added, and replaces only a slower clock of its own name.
        """
        given = Arguments(words, "name period waveform comment domain", "add")
        given.report_unknown(self._notes, 0 if given.has("name") else 1)
        stated = given.required("period")
        period = checked_float("-period", self._units.time("-period", stated), SMALLEST)
        edges = [self._units.time("an edge", edge) for edge in given.words("waveform")]
        if len(edges) % 2:
            raise InputError("-waveform has an odd number of edges; give {RISE FALL}")
        if len(edges) > 2:
            self._notes.guess("-waveform", "only the first pulse of a -waveform counts; give one")
        self._define(given, period).waveform = Waveform(period, *(edges[:2] or (0.0, period / 2)))
        if not PLAUSIBLE_NS[0] <= period <= PLAUSIBLE_NS[1]:
            if self._units.is_assumed(stated):
                raise InputError(
                    f"the file states no unit of time, and a period of {period:g} ns is "
                    "implausible; give its unit with --time-unit, as in --time-unit ps"
                )
            remedy = "set_units" if self._units.origin == "file" else "it with --time-unit"
            self._notes.warn(
                f"a clock period of {period:g} ns is implausible; if the time unit is not "
                f"{unit_name(self._units.ns)}, correct {remedy}"
            )

    def _generate(self, words: list[Word]) -> None:
        """Define a clock by its ratio, edges, duty cycle and inversion.

        Its master is `-master_clock`, or else the clock at `-source`. With an unknown option, it
        replaces no clock.
        """
        valued = (
            "name source master_clock divide_by multiply_by duty_cycle edges edge_shift comment"
        )
        given = Arguments(words, valued, "add invert preinvert combinational")
        given.report_unknown(self._notes, 1)
        master = self.one(word) if (word := given.get("master_clock")) else None
        clock = self._define(given)
        clock.master = master
        clock.multiplied = given.has("multiply_by")
        clock.preinverted = given.has("preinvert")
        clock.inverted = given.has("invert")
        sources = parse_objects(given.required("source").words)
        clock.taken_from = tuple(one.pattern for one in sources)
        clock.ratio = positive("-divide_by", given.get("divide_by") or "1")
        clock.ratio /= positive("-multiply_by", given.get("multiply_by") or "1")
        if duty := given.get("duty_cycle"):
            clock.duty = positive("-duty_cycle", duty) / 100
        if edges := [int(numeric("an edge", edge)) - 1 for edge in given.words("edges")]:
            shifts = [self._units.time("a shift", shift) for shift in given.words("edge_shift")]
            if len(edges) < 3 or len(shifts) not in (0, len(edges)) or edges[2] <= edges[0]:
                raise InputError("give three -edges in order, and any -edge_shift for each")
            clock.edges = tuple(zip(edges, shifts or [0.0] * len(edges), strict=True))[:3]
            clock.ratio = (edges[2] - edges[0]) / 2

    def _at_source_of(self, name: str) -> list[str]:
        found = self.at([ObjectPattern("", place) for place in self.defined[name].taken_from])
        return [other for other in found if other != name]

    def _master(self, name: str) -> str | None:
        """A generated clock's master: the one named, at its `-source`, or the only candidate."""
        primary = [other for other, one in self.defined.items() if one.waveform and one.sources]
        found = self._at_source_of(name) or primary
        return self.defined[name].master or (found[0] if len(found) == 1 else None)

    def masters_of(self, name: str) -> list[str]:
        """A generated clock's master, that one's, and so on."""
        chain = [name]
        while chain[-1] in self.defined and not self.defined[chain[-1]].waveform:
            if (master := self._master(chain[-1])) is None or master in chain:
                break
            chain.append(master)
        return chain[1:]

    def waveform(self, name: str | None, depth: int = 0) -> Waveform | None:
        if name is None or name not in self.defined or depth > len(self.defined):
            return None
        if (clock := self.defined[name]).waveform:
            return clock.waveform
        if not (master := self.waveform(self._master(name), depth + 1)):
            return None
        waveform = _derived(clock, master.inverse() if clock.preinverted else master)
        if waveform.period < SMALLEST:
            return None
        if clock.inverted:
            waveform = waveform.inverse()
        return Waveform._make(map(without_noise, waveform))

    def finish(self) -> tuple[tuple[Clock, ...], tuple[GeneratedClock, ...]]:
        """The clocks whose waveform is known, and all generated clocks."""
        clocks = []
        generated = []
        for name, clock in self.defined.items():
            waveform = self.waveform(name)
            if waveform:
                clocks.append(_as_clock(name, clock, waveform))
            if clock.waveform:
                continue
            master = self._master(name)
            generated.append(GeneratedClock(name, master, clock.ratio, clock.sources))
            if not waveform or not (clock.master or self._at_source_of(name)):
                effect = f"is taken to be {master!r}" if waveform else "is not known"
                message = f"the master of the generated clock {name!r} {effect}"
                self._notes.guess(name, f"{message}; give it a -master_clock", clock.where)
        return tuple(clocks), tuple(generated)


def _as_clock(name: str, clock: ClockDefinition, waveform: Waveform) -> Clock:
    is_even = without_noise(waveform.fall - waveform.rise) == without_noise(waveform.period / 2)
    return Clock(
        name,
        waveform.period,
        clock.sources,
        waveform.rise,
        fall_ns=None if is_even else waveform.fall,
        shifted=any(shift for _, shift in clock.edges),
        where=clock.where,
    )


def _derived(clock: ClockDefinition, master: Waveform) -> Waveform:
    """A generated clock's waveform, from its master's.

    A counter divides by a power of two. Any other ratio scales the master's whole waveform.
    """
    if clock.edges:
        rise, fall, again = (
            (master.fall if edge % 2 else master.rise) + edge // 2 * master.period + shift
            for edge, shift in clock.edges
        )
        return Waveform(again - rise, rise, fall)
    period = master.period * clock.ratio
    if clock.ratio == 1 and not clock.multiplied:
        return master
    if clock.ratio > 1 and math.log2(clock.ratio).is_integer():
        return Waveform(period, master.rise, master.rise + period / 2)
    scaled = clock.ratio if not clock.preinverted else 1.0
    high = clock.duty or (master.fall - master.rise) / master.period
    return Waveform(period, master.rise * scaled, master.rise * scaled + period * high)
