"""SDC's commands for what lies outside the ports: delays, drivers and loads."""

from functools import partial
from itertools import compress, groupby
from typing import Literal, NamedTuple

from floorplan_env import PortDelay
from floorplan_env.model.clocks import PortDrive, PortLoad, Selection
from floorplan_env.model.liberty import Range
from floorplan_env.model.unchecked import Unchecked
from planner_wrapper.readers.arguments import Arguments, Word, numeric
from planner_wrapper.readers.clocks import ClockCommands
from planner_wrapper.readers.latencies import LatencyCommands
from planner_wrapper.readers.notes import ReaderNotes
from planner_wrapper.readers.objects import PORTS, UNKNOWN, ObjectPattern, merged, parse_objects
from planner_wrapper.readers.session import Command
from planner_wrapper.readers.units import Units, without_noise

_DELAY_FLAGS = """min max rise fall add_delay clock_fall level_sensitive source_latency_included
    network_latency_included"""
_CELL_OPTIONS = "lib_cell cell library pin from_pin input_transition_rise input_transition_fall"
_EDGE_FLAGS = "min max rise fall"


class _StatedDelay(NamedTuple):
    ports: list[ObjectPattern]
    value: float
    clock: str | None
    given: Arguments
    where: str

    @property
    def edge(self) -> Literal["rise", "fall"] | None:
        if self.given.only("rise", "fall"):
            return "rise"
        return "fall" if self.given.only("fall", "rise") else None

    @property
    def added(self) -> bool:
        """Whether it replaces nothing. With an unknown option it may be for another mode."""
        return self.given.has("add_delay") or bool(self.given.unknown_options)

    @property
    def included(self) -> tuple[bool, ...]:
        """Whether it includes the latency of the clock's source, and that of its network."""
        return tuple(self.given.has(f"{part}_latency_included") for part in ("source", "network"))


def _runs(ports: list[ObjectPattern]) -> list[tuple[tuple[str, ...], tuple[str, ...]]]:
    """Patterns that exclude the same ports, and those ports."""
    runs = groupby(ports, lambda one: one.excluded)
    return [(tuple(one.pattern for one in run), excluded) for excluded, run in runs]


def _is_partial(given: Arguments) -> bool:
    return given.has("rise") != given.has("fall")


class PortCommands:
    """Collects port delays, drivers and loads. `stated` has what counts towards completeness."""

    def __init__(
        self, notes: ReaderNotes, units: Units, clocks: ClockCommands, latencies: LatencyCommands
    ) -> None:
        self._notes = notes
        self._units = units
        self._clocks = clocks
        self._latencies = latencies
        self._delays: dict[str, list[_StatedDelay]] = {"input": [], "output": []}
        self.stated: set[str] = set()
        self.loads: list[PortLoad] = []
        self.drives: list[PortDrive] = []
        self.unchecked_with_tables: dict[str, Unchecked] = {}
        self.commands: dict[str, Command] = {
            "set_input_delay": partial(self._delay, "input"),
            "set_output_delay": partial(self._delay, "output"),
            "set_load": self._load,
            "set_driving_cell": self._driving_cell,
            "set_drive": self._resistance,
            "set_input_transition": self._transition,
            "load_of": self._load_of,
        }

    def _delay(self, side: str, words: list[Word]) -> None:
        """Set the maximum delay on ports, with `-add_delay`, `-clock_fall` and included latencies.

        With an unknown option, it is added, as with `-add_delay`.
        """
        given = Arguments(words, "clock reference_pin", _DELAY_FLAGS).report_unknown(self._notes, 2)
        value = self._units.time("the delay", given.first("the delay"))
        objects = merged(parse_objects([*given.first("the list of ports").words, *given.objects()]))
        clock = None if (word := given.get("clock")) is None else self._clocks.one(word)
        ports = [one for one in objects if one.kind in ("", "port", side)]
        if given.only("min", "max"):
            self._notes.drop_hold()
            return
        if not ports or len(ports) < len(objects):
            reason = f"it names something other than {side} ports that the file itself lists"
            self._notes.drop("not_timed", reason, "name them with get_ports")
        if given.has("reference_pin", "level_sensitive"):
            message = "-reference_pin and -level_sensitive are left out; refer to the clock alone"
            self._notes.guess(self._notes.command, message)
        if ports:
            self.stated.add(f"{side}_delay")
            self._delays[side].append(_StatedDelay(ports, value, clock, given, self._notes.where()))

    def delays(self, side: str, has_max_delay: bool) -> tuple[PortDelay, ...]:
        found = []
        first: dict[str | None, _StatedDelay] = {}
        for delay in self._delays[side]:
            given = delay.given
            clock = delay.clock if self._clocks.waveform(delay.clock) else None
            if given.has("clock") and clock is None:
                message = (
                    f"delays refer to the clock {delay.clock or '?'!r}, whose period is not known; "
                    "they are timed against the fastest clock"
                )
                self._notes.guess(f"set_{side}_delay", message, delay.where)
            is_merged = delay.added or delay.edge
            if first.setdefault(clock, delay).included != delay.included and is_merged:
                message = "only some delays on its clock include the latency; make them alike"
                self._notes.guess(f"set_{side}_delay", message, delay.where)
            value = delay.value
            if clock:
                value = self._without_latency(side, delay, clock, has_max_delay)
            found += [
                PortDelay(
                    patterns,
                    without_noise(value),
                    clock,
                    excluded,
                    added=delay.added,
                    clock_fall=given.has("clock_fall"),
                    clockless=not given.has("clock"),
                    edge=delay.edge,
                    where=delay.where,
                )
                for patterns, excluded in _runs(delay.ports)
            ]
        return tuple(found)

    def _without_latency(
        self, side: str, delay: _StatedDelay, clock: str, has_max_delay: bool
    ) -> float:
        """A delay less the latency of its clock that it includes, which the timer adds again."""
        value = delay.value
        falling = delay.given.has("clock_fall")
        for at_source in compress((True, False), delay.included):
            latency = self._latencies.part(clock, at_source, falling, late=side == "input")
            value += -latency if side == "input" else latency
            if latency and has_max_delay:
                message = "a delay that includes latency may meet a maximum delay; take it out"
                self._notes.guess(f"set_{side}_delay", message, delay.where)
        return value

    def _leave_out(self, reason: str) -> None:
        """Leave out a load or a driver, which is unchecked only where Liberty tables use it."""
        command = self._notes.command
        message = f"{self._notes.where()}: {command} is left out, as {reason}; give plain values"
        self.unchecked_with_tables.setdefault(command, Unchecked("guessed", command, message))

    def _load_of(self, words: list[Word]) -> str:
        """Answer 0, which is unchecked where Liberty tables are used."""
        self._leave_out("the file is read without its libraries' pins")
        return "0"

    def _ports(self, need: str, given: Arguments) -> tuple[Selection, ...]:
        """The ports that a load or a driver is on. A minimum counts only for hold timing."""
        self.stated.add(need)
        objects = merged(parse_objects(given.objects()))
        ports = [one for one in objects if one.kind in ("", *PORTS)]
        if given.unknown_options:
            self._leave_out(f"the option {given.unknown_options[0]} is not known")
            return ()
        if len(ports) < len(objects):
            self._leave_out("it names something other than ports")
        if given.only("min", "max"):
            return ()
        return tuple(Selection(one.kind or "port", one.pattern, one.excluded) for one in ports)

    def _value(self, what: str, given: Arguments) -> str:
        if (word := given.first(what)) != UNKNOWN:
            return word
        self._leave_out("its value is not known")
        return "0"

    def _load(self, words: list[Word]) -> None:
        """Set the load on ports, at which Liberty tables are read."""
        given = Arguments(words, flags=f"{_EDGE_FLAGS} pin_load wire_load")
        given.report_unknown(self._notes, 2)
        value = numeric("the load", self._value("the load", given))
        unit = self._units.pf
        wire = given.only("wire_load", "pin_load")
        where = self._notes.where()
        if ports := self._ports("load", given):
            self.loads.append(PortLoad(ports, value, unit, wire, _is_partial(given), where))

    def _add_drive(
        self,
        given: Arguments,
        transition: Range = (0.0, 0.0),
        resistance: float | None = None,
        cell: str | None = None,
    ) -> None:
        pin = str(given.get("pin") or "") or None
        if ports := self._ports("drive", given):
            where = self._notes.where()
            drive = PortDrive(ports, transition, resistance, cell, pin, _is_partial(given), where)
            self.drives.append(drive)

    def _driving_cell(self, words: list[Word]) -> None:
        """Drive inputs with a cell of a Liberty library."""
        given = Arguments(words, _CELL_OPTIONS, f"{_EDGE_FLAGS} no_design_rule dont_scale")
        given.report_unknown(self._notes, 1)
        slews = [
            self._units.time("a transition", given.get(f"input_transition_{edge}") or "0")
            for edge in ("rise", "fall")
        ]
        cell = str(given.get("lib_cell", "cell") or "?").strip()
        self._add_drive(given, (min(slews), max(slews)), cell=cell)

    def _resistance(self, words: list[Word]) -> None:
        """Drive inputs through a resistance, which counts with Liberty tables."""
        given = Arguments(words, flags=_EDGE_FLAGS).report_unknown(self._notes, 2)
        self._add_drive(given, resistance=numeric("the drive", self._value("the drive", given)))

    def _transition(self, words: list[Word]) -> None:
        """Set the transition at inputs, at which Liberty tables are read."""
        given = Arguments(words, "clock", f"{_EDGE_FLAGS} clock_fall")
        given.report_unknown(self._notes, 2)
        value = self._units.time("the transition", self._value("the transition", given))
        self._add_drive(given, (value, value))
