"""From SDC commands to a mode."""

from functools import cache, partial
from itertools import groupby
from typing import NamedTuple

from floorplan_env import Mode, PortDelay
from floorplan_env.limits import SMALLEST, number
from planner_wrapper.readers.arguments import Arguments, Word, positive
from planner_wrapper.readers.clocks import HOLD_ONLY, Clocks
from planner_wrapper.readers.exceptions import Exceptions
from planner_wrapper.readers.notes import Notes
from planner_wrapper.readers.objects import Objects, merged, parsed
from planner_wrapper.readers.queries import PortNames, Queries
from planner_wrapper.readers.reading import NEEDS, ModeReading
from planner_wrapper.readers.session import Command, Session
from planner_wrapper.readers.units import Units, tidy

UNIT_COMMANDS = (
    "set_units",
    "set_cmd_units",
    "set_time_unit",
    "setLibraryUnit",
    "set_library_unit",
)
_DELAY_FLAGS = """min max rise fall add_delay clock_fall level_sensitive source_latency_included
    network_latency_included"""
DERATE_FLAGS = """early late min max rise fall clock data cell_delay net_delay cell_check static
    dynamic"""


class _Delay(NamedTuple):
    ports: list[Objects]
    value: float
    clock: str | None
    given: Arguments
    where: str


def derates(given: Arguments, notes: Notes) -> dict[str, float]:
    """What a `set_timing_derate` sets, of `cell_delay` and `net_delay`."""
    if given.strange:
        notes.unknown(notes.command, f"the option {given.strange[0]}")
        return {}
    value = positive("the derate", given.first("the derate"))
    kinds = [kind for kind in ("cell_delay", "net_delay") if given.has(kind)]
    if given.only("early", "late") or given.only("min", "max") or given.only("clock", "data"):
        notes.skip("only late data paths are scaled")
    elif any(one.kind != "design" for one in parsed(given.objects())):
        notes.skip("a corner has one scale for all its cells", loosens=value > 1)
    elif given.has("dynamic", "cell_check") and not kinds:
        notes.skip("only delays are scaled", loosens=value > 1)
    else:
        return dict.fromkeys(kinds or ("cell_delay", "net_delay"), value)
    return {}


class Sdc:
    def __init__(self, session: Session, units: Units, ports: PortNames) -> None:
        self._notes, self._units = session.notes, units
        self._clocks = Clocks(self._notes, units)
        self._exceptions = Exceptions(self._notes, self._clocks, ports)
        self._delays: dict[str, list[_Delay]] = {"input": [], "output": []}
        self._stated: set[str] = set()
        self._derates: dict[str, float] = {}
        self._transitions: dict[str, float] = {}
        drives = ("set_driving_cell", "set_drive", "set_input_transition")
        self.commands: dict[str, Command] = {
            **Queries(session, units, self._clocks, ports).commands,
            **self._clocks.commands,
            **self._exceptions.commands,
            **dict.fromkeys(UNIT_COMMANDS, units.declare),
            **dict.fromkeys(drives, partial(self._state, "drive")),
            "set_load": partial(self._state, "load"),
            "set_input_delay": partial(self._delay, "input"),
            "set_output_delay": partial(self._delay, "output"),
            "set_max_transition": self._max_transition,
            "set_timing_derate": self._derate,
            "set_hierarchy_separator": self._separator,
            "current_instance": self._instance,
        }

    def _state(self, need: str, words: list[Word]) -> None:
        self._stated.add(need)
        self._notes.skip("it counts towards completeness only")

    def _separator(self, words: list[Word]) -> None:
        if words != ["/"]:
            self._notes.unknown(self._notes.command, "levels are always separated by /")

    def _instance(self, words: list[Word]) -> None:
        if any(word not in ("", ".") for word in words):
            self._notes.unknown(self._notes.command, "names always start at the top")

    def _derate(self, words: list[Word]) -> None:
        given = Arguments(words, flags=DERATE_FLAGS)
        for kind, value in derates(given, self._notes).items():
            one_edge = given.has("rise", "fall")
            self._derates[kind] = max(value, self._derates.get(kind, 1.0)) if one_edge else value

    def _max_transition(self, words: list[Word]) -> None:
        given = Arguments(words, flags="clock_path data_path rise fall").checked()
        value = self._units.time("the transition", given.first("the transition"))
        objects = parsed(given.objects())
        clocks = self._clocks.among(objects)
        if given.only("clock_path", "data_path"):
            self._notes.skip("clocks are ideal")
        elif clocks and len(clocks) == len(self._clocks.defined):
            self._transitions["clocks"] = number("the transition", value, SMALLEST)
        elif not clocks and all(one.kind == "design" for one in objects):
            self._transitions["design"] = number("the transition", value, SMALLEST)
        else:
            self._notes.skip("only a limit on [current_design] counts", loosens=True)

    def _delay(self, side: str, words: list[Word]) -> None:
        given = Arguments(words, "clock reference_pin", _DELAY_FLAGS).checked()
        value = self._units.time("the delay", given.first("the delay"))
        objects = merged(parsed([*given.first("the list of ports").words, *given.objects()]))
        clock = None if (word := given.get("clock")) is None else self._clocks.one(word)
        ports = [one for one in objects if one.kind in ("", "port", side)]
        if given.only("min", "max"):
            self._notes.skip(HOLD_ONLY)
            return
        if not ports or len(ports) < len(objects):
            self._notes.skip(f"it names no {side} port that is known without the netlist", True)
        if ports:
            self._stated.add(f"{side}_delay")
            self._delays[side].append(_Delay(ports, value, clock, given, self._notes.where()))

    def _port_delays(self, side: str) -> tuple[PortDelay, ...]:
        rows, shape_of = [], cache(self._clocks.shape)
        for ports, value, clock, given, where in self._delays[side]:
            shape = shape_of(clock)
            if given.has("clock") and not shape:
                self._notes.warn(
                    f"delays refer to the clock {clock or '?'!r}, whose period is not known; they "
                    "are timed against the fastest clock",
                    where,
                )
            if shape and clock:
                high = (shape.fall - shape.rise) % shape.period
                if given.has("clock_fall"):
                    value += high if side == "input" else shape.period - high
                for at_source, part in ((True, "source"), (False, "network")):
                    if given.has(f"{part}_latency_included"):
                        latency = self._clocks.latency.get((clock, at_source), 0.0)
                        value += -latency if side == "input" else latency
            # A delay for one edge must not replace that for the other.
            added = given.has("add_delay") or given.has("rise") != given.has("fall")
            name = clock if shape else None
            rows += [(one.pattern, (tidy(value), name, one.excluded, added)) for one in ports]
        # Tools write a line for each bit of a bus.
        runs = groupby(rows, lambda row: row[1])
        return tuple(PortDelay(tuple(row[0] for row in run), *same) for same, run in runs)

    def finished(self, name: str, files: tuple[str, ...] = ()) -> ModeReading:
        clocks, generated = self._clocks.finished()
        inputs, outputs = self._port_delays("input"), self._port_delays("output")
        limit = min(self._transitions.values(), default=None)
        mode = self._exceptions.applied(
            Mode(name, clocks, inputs, outputs, max_transition_ns=limit)
        )
        stated = self._stated | ({"clock"} if clocks else set())
        missing = tuple(need for need in NEEDS if need not in stated)
        cells, nets = (self._derates.get(kind, 1.0) for kind in ("cell_delay", "net_delay"))
        unit = (self._units.ns, self._units.origin)
        return ModeReading(mode, missing, generated, cells, nets, files, True, *unit)
