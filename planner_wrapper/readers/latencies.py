"""SDC's commands for the latency, uncertainty and transition of clocks."""

from dataclasses import replace
from itertools import product

from floorplan_env import Clock
from floorplan_env.model.clocks import Latency, Uncertainty
from planner_wrapper.readers.arguments import Arguments, Word
from planner_wrapper.readers.clocks import ClockCommands
from planner_wrapper.readers.notes import ReaderNotes
from planner_wrapper.readers.objects import ObjectPattern, parse_objects
from planner_wrapper.readers.session import Command
from planner_wrapper.readers.units import Units, without_noise

_NO_CLOCK = "it names no clock, nor the source of one"
BOTH = (False, True)
_ENDS = "from rise_from fall_from to rise_to fall_to"


def _chosen(given: Arguments, first: str, second: str) -> tuple[bool, ...]:
    """Which of two options a command is for: False for the first, True for the second, or both."""
    return (False,) * given.has(first) + (True,) * given.has(second) or BOTH


class LatencyCommands:
    """Collects what is set on each clock, which `applied` then writes into the clocks."""

    def __init__(self, notes: ReaderNotes, units: Units, clocks: ClockCommands) -> None:
        self._notes = notes
        self._units = units
        self._clocks = clocks
        # By clock, and whether it is at the source, of the falling edge, and late.
        self._latency: dict[tuple[str, bool, bool, bool], float] = {}
        self._propagated: dict[str, str] = {}  # and where
        self._transitions: dict[tuple[str, bool, bool], float] = {}  # falling, and the maximum
        self._uncertainty: dict[str, float] = {}
        self._at_pins: dict[ObjectPattern, tuple[float, str]] = {}
        self._between: dict[tuple[str, bool, str, bool], float] = {}
        self.commands: dict[str, Command] = {
            "set_clock_latency": self._set_latency,
            "set_clock_uncertainty": self._set_uncertainty,
            "set_clock_transition": self._set_transition,
            "set_propagated_clock": self._propagate,
            **dict.fromkeys(("unset_propagated_clock", "remove_propagated_clock"), self._idealise),
        }

    def _named(self, words: list[str]) -> list[str]:
        """The clocks that a command is on. What is on a clock's source counts for that clock."""
        objects = parse_objects(words)
        names = []
        for one in objects:
            if not (found := self._clocks.among([one])):
                if found := self._clocks.at([one]):
                    message = f"{self._notes.command} on {one.pattern} counts for its whole clock"
                    self._notes.guess(self._notes.command, f"{message}; name the clock")
                else:
                    self._notes.drop("guessed", _NO_CLOCK, "state it for a clock")
            names += found
        if not objects:
            self._notes.drop("no_match", _NO_CLOCK, "correct the name")
        return names

    def _set_latency(self, words: list[Word]) -> None:
        """Set the source or network latency, early and late, for each edge."""
        given = Arguments(words, "clock", "source min max early late rise fall quiet")
        given.report_unknown(self._notes, 2)
        value = self._units.time("the latency", given.first("the latency"))
        if given.unknown_options:  # a latency loosens some paths as it tightens others
            return
        names = self._named(given.objects())
        at_source = given.has("source")
        if given.has("clock") and not self._clocks.among(parse_objects(given.objects())):
            chosen = self._clocks.among(parse_objects(given.words("clock")))
            names = [name for name in names if name in chosen]
        # A launching edge takes the late maximum, and a capturing one the early minimum.
        lates = set(_chosen(given, "min", "max")) & set(_chosen(given, "early", "late"))
        if not lates:
            self._notes.skip("launching edges take the late maximum, and others the early minimum")
        for name, falling, late in product(names, _chosen(given, "rise", "fall"), lates):
            self._latency[name, at_source, falling, late] = value
        if not at_source:
            self._make_ideal(names)

    def _propagate(self, words: list[Word]) -> None:
        """Mark clocks as propagated, which takes away their network latency."""
        given = Arguments(words, flags="").report_unknown(self._notes, 1)
        names = [] if given.unknown_options else self._named(given.objects())
        self._propagated |= dict.fromkeys(names, self._notes.where())
        for key in product(names, [False], BOTH, BOTH):
            self._latency.pop(key, None)

    def _idealise(self, words: list[Word]) -> None:
        """Mark clocks as ideal again."""
        given = Arguments(words, flags="").report_unknown(self._notes, 1)
        self._make_ideal([] if given.unknown_options else self._named(given.objects()))

    def _make_ideal(self, names: list[str]) -> None:
        for name in names:
            self._propagated.pop(name, None)

    def _set_transition(self, words: list[Word]) -> None:
        """Set the transition at which Liberty tables are read for a clock's pins."""
        given = Arguments(words, flags="rise fall min max").report_unknown(self._notes, 2)
        value = self._units.time("the transition", given.first("the transition"))
        if given.unknown_options:
            return
        edges = _chosen(given, "rise", "fall")
        bounds = _chosen(given, "min", "max")
        for name, falling, is_max in product(self._named(given.objects()), edges, bounds):
            self._transitions[name, falling, is_max] = value

    def _set_uncertainty(self, words: list[Word]) -> None:
        """Set the setup uncertainty of a clock, or between two.

        With an unknown option, it counts only if no earlier one is larger.
        """
        given = Arguments(words, _ENDS, "setup hold rise fall")
        given.report_unknown(self._notes, 1 if given.has(*_ENDS.split()) else 2)
        value = self._units.time("the uncertainty", given.first("the uncertainty"))
        if given.unknown_options and value < self._largest_uncertainty():
            return  # it could replace that one
        if given.only("hold", "setup"):
            self._notes.drop_hold()
        elif given.has(*_ENDS.split()):
            launches = self._edges(given, "from")
            captures = self._edges(given, "to")
            if not launches or not captures:
                self._notes.drop("no_match", _NO_CLOCK, "give clocks for both -from and -to")
            captures = [edge for edge in captures if edge[1] in _chosen(given, "rise", "fall")]
            self._between |= {(*a, *b): value for a, b in product(launches, captures)}
        else:
            objects = parse_objects(given.objects())
            self._uncertainty |= dict.fromkeys(self._clocks.among(objects), value)
            for one in objects or parse_objects(["unknown:"]):
                if not self._clocks.among([one]):
                    self._at_pins[one] = value, self._notes.where()

    def _largest_uncertainty(self) -> float:
        at_pins = (value for value, _ in self._at_pins.values())
        return max([0.0, *self._uncertainty.values(), *self._between.values(), *at_pins])

    def _edges(self, given: Arguments, end: str) -> list[tuple[str, bool]]:
        options = {end: (False, True), f"rise_{end}": (False,), f"fall_{end}": (True,)}
        return [
            (name, falling)
            for option, edges in options.items()
            if given.words(option)
            for name in self._named(given.words(option))
            for falling in edges
        ]

    def part(self, clock: str, at_source: bool, falling: bool, late: bool) -> float:
        """The latency of a clock's source, or of its network."""
        return self._latency.get((clock, at_source, falling, late), 0.0)

    def _latency_of(self, clock: str, falling: bool) -> Latency:
        source_early = self.part(clock, at_source=True, falling=falling, late=False)
        source_late = self.part(clock, at_source=True, falling=falling, late=True)
        network_early = self.part(clock, at_source=False, falling=falling, late=False)
        network_late = self.part(clock, at_source=False, falling=falling, late=True)
        return Latency(
            early_ns=without_noise(source_early + network_early),
            late_ns=without_noise(source_late + network_late),
            shared_ns=without_noise(max(source_late - source_early, 0.0)),
        )

    def applied(self, clocks: tuple[Clock, ...]) -> tuple[Clock, ...]:
        """The clocks with their latencies, uncertainties and transitions.

        Uncertainty at a clock's source counts for the whole clock, if it is the larger.
        """
        uncertainty = dict(self._uncertainty)
        for one, (value, where) in self._at_pins.items():
            names = self._clocks.among([one]) or self._clocks.at([one])
            for name in names:
                uncertainty[name] = max(value, uncertainty.get(name, 0.0))
            effect = "counts for its whole clock" if names else f"is left out: {_NO_CLOCK}"
            message = f"set_clock_uncertainty on {one.pattern or '?'} {effect}; name the clock"
            self._notes.guess("set_clock_uncertainty", message, where)
        return tuple(self._applied(clock, uncertainty.get(clock.name, 0.0)) for clock in clocks)

    def _applied(self, clock: Clock, uncertainty: float) -> Clock:
        name = clock.name
        rise = self._latency_of(name, False)
        fall = self._latency_of(name, True)
        is_simple = rise == fall == Latency(rise.late_ns, rise.late_ns)
        transitions = [self._transitions.get(key, 0.0) for key in product([name], BOTH, BOTH)]
        propagated = name in self._propagated
        family = {name, *self._clocks.masters_of(name)}
        if len(family) > 1 and family & self._propagated.keys():
            message = f"the generated clock {name} takes no latency from its propagated master"
            self._notes.guess("set_propagated_clock", f"{message}; state its latency", clock.where)
        return replace(
            clock,
            latency_ns=rise.late_ns,
            latencies=() if is_simple else (rise, fall),
            uncertainty_ns=uncertainty,
            transition_ns=(0.0, 0.0) if propagated else (min(transitions), max(transitions)),
            propagated=propagated,
            propagated_where=self._propagated.get(name, ""),
        )

    def uncertainties(self) -> tuple[Uncertainty, ...]:
        return tuple(Uncertainty(*key, value) for key, value in self._between.items())
