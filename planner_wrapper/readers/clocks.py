"""SDC's commands that define clocks, and those that shift their edges."""

from dataclasses import dataclass
from typing import NamedTuple

from floorplan_env import Clock
from floorplan_env.errors import InputError, suggestion
from floorplan_env.limits import SMALLEST, number
from floorplan_env.model.checks import check_name
from floorplan_env.model.clocks import MAX_CLOCKS
from planner_wrapper.readers.arguments import Arguments, Word, numeric, positive
from planner_wrapper.readers.notes import Notes
from planner_wrapper.readers.objects import Objects, is_wild, matches, parsed
from planner_wrapper.readers.reading import Generated
from planner_wrapper.readers.session import Command
from planner_wrapper.readers.units import Units, tidy, unit_name

PLAUSIBLE_NS = (0.05, 200.0)
HOLD_ONLY = "only setup times are checked"


class Shape(NamedTuple):
    period: float
    rise: float
    fall: float


@dataclass
class _Definition:
    sources: tuple[str, ...]
    where: str
    shape: Shape | None = None  # None for a generated clock, which has the fields below
    master: str | None = None
    taken_from: tuple[str, ...] = ()
    ratio: float = 1.0
    edges: tuple[tuple[int, float], ...] = ()  # the master's, counted from 0, each with a shift
    duty: float | None = None
    inverted: bool = False


class Clocks:
    def __init__(self, notes: Notes, units: Units) -> None:
        self._notes, self._units = notes, units
        self.defined: dict[str, _Definition] = {}
        self.latency: dict[tuple[str, bool], float] = {}  # by clock, and whether at its source
        self._uncertainty: dict[tuple[Objects, tuple[str, ...]], tuple[float, str]] = {}
        self.commands: dict[str, Command] = {
            "create_clock": self._create,
            "create_generated_clock": self._generate,
            "set_clock_latency": self._set_latency,
            "set_clock_uncertainty": self._set_uncertainty,
        }

    def matching(self, pattern: str) -> list[str]:
        if is_wild(pattern):
            return [name for name in self.defined if matches(name, pattern)]
        return [pattern] if pattern in self.defined else []

    def among(self, objects: list[Objects]) -> list[str]:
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
        objects = parsed(word.words)
        if any(one.kind == "unknown" for one in objects):
            return None
        names = self.among(objects) or self._at(objects)
        if len(names) != 1:
            text = " ".join(one.pattern for one in objects)[:100]
            raise InputError(
                f"{text!r} names {len(names) or 'no'} clocks{suggestion(text, [*self.defined])}; "
                "name one that is created above this line"
            )
        return names[0]

    def _at(self, objects: list[Objects]) -> list[str]:
        places = {one.pattern for one in objects if one.kind != "clock"}
        return [name for name, one in self.defined.items() if places & set(one.sources)]

    def _define(self, given: Arguments) -> _Definition:
        objects = parsed(given.objects())
        sources = tuple(one.pattern for one in objects if one.kind != "unknown")
        if not (name := (given.get("name") or "".join(sources[:1])).strip()):
            raise InputError("the clock has no name; give -name, or a port")
        name = parsed([name])[0].pattern
        check_name(name)
        if len(sources) < len(objects):
            self._notes.warn(f"only the netlist has the source of {name!r}; name its port or pin")
        for other in [] if given.has("add") else self._at(objects):
            if other != name:
                self._notes.warn(f"the clock {name!r} replaces {other!r}; give -add to keep both")
                old = self.defined[other]
                old.sources = tuple(one for one in old.sources if one not in sources)
                if not old.sources:
                    del self.defined[other]
        self.defined[name] = _Definition(sources, self._notes.where())
        if len(self.defined) > MAX_CLOCKS:
            raise InputError(f"more than {MAX_CLOCKS} clocks, the limit; keep the top level's")
        return self.defined[name]

    def _create(self, words: list[Word]) -> None:
        given = Arguments(words, "name period waveform comment domain", "add").checked()
        period = number("-period", self._units.time("-period", given.required("period")), SMALLEST)
        edges = [self._units.time("an edge", edge) for edge in given.words("waveform")]
        if len(edges) % 2:
            raise InputError("-waveform has an odd number of edges; give {RISE FALL}")
        if len(edges) > 2:
            self._notes.warn("only the first pulse of a -waveform counts")
        self._define(given).shape = Shape(period, *(edges[:2] or (0.0, period / 2)))
        if not PLAUSIBLE_NS[0] <= period <= PLAUSIBLE_NS[1]:
            remedy = "set_units" if self._units.origin == "file" else "it with --time-unit"
            self._notes.warn(
                f"a clock period of {period:g} ns is implausible; if the time unit is not "
                f"{unit_name(self._units.ns)}, correct {remedy}"
            )

    def _generate(self, words: list[Word]) -> None:
        valued = (
            "name source master_clock divide_by multiply_by duty_cycle edges edge_shift comment"
        )
        given = Arguments(words, valued, "add invert preinvert combinational").checked()
        master = self.one(word) if (word := given.get("master_clock")) else None
        clock = self._define(given)
        clock.master, clock.inverted = master, given.has("invert", "preinvert")
        clock.taken_from = tuple(one.pattern for one in parsed(given.required("source").words))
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

    def _master(self, name: str) -> str | None:
        clock = self.defined[name]
        found = self._at([Objects("", place) for place in clock.taken_from])
        found = [other for other in found if other != name]
        return clock.master or (found[0] if len(found) == 1 else None)

    def shape(self, name: str | None, depth: int = 0) -> Shape | None:
        if name is None or name not in self.defined or depth > len(self.defined):
            return None
        if (clock := self.defined[name]).shape:
            return clock.shape
        if not (master := self.shape(self._master(name), depth + 1)):
            return None
        period, rise = master.period * clock.ratio, master.rise
        high = (master.fall - rise) / master.period if clock.ratio <= 1 else 0.5
        fall = rise + period * (clock.duty or high)
        if clock.edges:
            rise, fall, again = (
                master[1 + edge % 2] + edge // 2 * master.period + shift
                for edge, shift in clock.edges
            )
            period = again - rise
        if period < SMALLEST:
            return None
        return Shape(tidy(period), *((fall, rise + period) if clock.inverted else (rise, fall)))

    def _set_latency(self, words: list[Word]) -> None:
        given = Arguments(words, "clock", "source min max early late rise fall quiet").checked()
        value, objects = (
            self._units.time("the latency", given.first("the latency")),
            given.objects(),
        )
        names = self.among(parsed(objects)) or self._at(parsed(objects))
        if given.has("clock"):
            names = [name for name in names if name in self.among(parsed(given.words("clock")))]
        if given.only("min", "max") or given.only("early", "late") or given.only("fall", "rise"):
            self._notes.skip("only the late, rising edge counts")
        elif not names:
            self._notes.skip("it names no clock, nor the source of one", loosens=True)
        else:
            self.latency |= {(name, given.has("source")): value for name in names}

    def _set_uncertainty(self, words: list[Word]) -> None:
        ends = "from rise_from fall_from to rise_to fall_to"
        given = Arguments(words, ends, "setup hold rise fall").checked()
        value = self._units.time("the uncertainty", given.first("the uncertainty"))
        if given.only("hold", "setup"):
            self._notes.skip(HOLD_ONLY)
            return
        # One between two clocks, or for one edge, is kept apart. The largest at a clock counts.
        apart = (
            *given.words(*ends.split()[:3]),
            *filter(given.has, (*ends.split(), "rise", "fall")),
        )
        for one in parsed(given.objects() + given.words(*ends.split()[3:])) or parsed(["unknown:"]):
            for each in [Objects("clock", name) for name in self.among([one])] or [one]:
                self._uncertainty[each, apart] = (value, self._notes.where())

    def finished(self) -> tuple[tuple[Clock, ...], tuple[Generated, ...]]:
        margins: dict[str, list[float]] = {}
        for (one, _), (value, where) in self._uncertainty.items():
            if not (names := self.among([one]) or self._at([one])):
                reason = "it names no clock, nor the source of one"
                self._notes.no_effect.add("set_clock_uncertainty", reason, where)
                self._notes.warn(f"set_clock_uncertainty is not enforced: {reason}", where)
            for name in names:
                margins.setdefault(name, []).append(value)
        clocks, generated = [], []
        for name, clock in self.defined.items():
            if not clock.shape:
                generated.append(Generated(name, self._master(name), clock.ratio, clock.sources))
            if shape := self.shape(name):
                latency = tidy(sum(self.latency.get((name, at), 0.0) for at in (True, False)))
                margin = max(margins.get(name, [0.0]))
                clocks.append(Clock(name, shape.period, clock.sources, shape.rise, latency, margin))
            else:
                self._notes.warn(
                    f"the period of the generated clock {name!r} is not known without the netlist, "
                    "so it is left out; give it a -master_clock",
                    clock.where,
                )
        return tuple(clocks), tuple(generated)
