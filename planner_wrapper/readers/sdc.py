"""Reads SDC commands into a mode."""

from typing import NamedTuple

from floorplan_env import Mode
from floorplan_env.limits import SMALLEST, checked_float
from planner_wrapper.readers.arguments import Arguments, Word, positive
from planner_wrapper.readers.clocks import ClockCommands
from planner_wrapper.readers.latencies import LatencyCommands
from planner_wrapper.readers.notes import ReaderNotes
from planner_wrapper.readers.objects import parse_objects
from planner_wrapper.readers.path_exceptions import PathExceptionCommands
from planner_wrapper.readers.ports import PortCommands
from planner_wrapper.readers.queries import PortNames, QueryCommands
from planner_wrapper.readers.reading import NEEDS, ModeReading
from planner_wrapper.readers.session import Command, TclSession
from planner_wrapper.readers.units import Units

UNIT_COMMANDS = (
    "set_units",
    "set_cmd_units",
    "set_time_unit",
    "setLibraryUnit",
    "set_library_unit",
)
DERATE_FLAGS = """early late min max rise fall clock data cell_delay net_delay cell_check static
    dynamic"""
_DERATE_KINDS = ("cell_delay", "net_delay", "cell_check")
_EDGES = ("rise", "fall")
StatedDerates = dict[tuple[str, str], float]  # by kind and edge


class SdcReader:
    """Gathers every SDC command, and builds the mode from what they have collected."""

    def __init__(self, session: TclSession, units: Units, names: PortNames) -> None:
        notes = session.notes
        self._notes = notes
        self._units = units
        self._clocks = ClockCommands(notes, units)
        self._latencies = LatencyCommands(notes, units, self._clocks)
        self._ports = PortCommands(notes, units, self._clocks, self._latencies)
        self._exceptions = PathExceptionCommands(notes, units, self._clocks, names)
        self._derates: StatedDerates = {}
        self._last_derate = ""
        self._transitions: dict[tuple[str, bool, bool], float] = {}
        self.commands: dict[str, Command] = {
            **QueryCommands(session, units, self._clocks, names).commands,
            **self._clocks.commands,
            **self._latencies.commands,
            **self._ports.commands,
            **self._exceptions.commands,
            **dict.fromkeys(UNIT_COMMANDS, units.declare),
            "set_max_transition": self._max_transition,
            "set_timing_derate": self._derate,
            "set_hierarchy_separator": self._separator,
            "current_instance": self._instance,
        }

    def _separator(self, words: list[Word]) -> None:
        """Accept `/`. Any other separator is unchecked."""
        if words != ["/"]:
            self._notes.unknown(self._notes.command, "levels are always separated by /")

    def _instance(self, words: list[Word]) -> None:
        """Accept the top. Any other instance is unchecked."""
        if any(word not in ("", ".") for word in words):
            self._notes.unknown(self._notes.command, "names always start at the top")

    def _derate(self, words: list[Word]) -> None:
        """Scale the corner's late delays: of all cells, all nets or all setup checks."""
        self._derates |= stated_derates(Arguments(words, flags=DERATE_FLAGS), self._notes)
        self._last_derate = self._notes.where()

    def _max_transition(self, words: list[Word]) -> None:
        """Limit the transition on the design, or on all clocks.

        With an unknown option, the lower of it and an earlier one counts.
        """
        given = Arguments(words, flags="clock_path data_path rise fall")
        given.report_unknown(self._notes, 2)
        value = self._units.time("the transition", given.first("the transition"))
        objects = parse_objects(given.objects())
        clocks = self._clocks.among(objects)
        on_design = not clocks and all(one.kind == "design" for one in objects)
        if given.only("clock_path", "data_path"):
            self._notes.drop("not_modelled", "there is no clock tree", "waive it")
        elif on_design or (clocks and len(clocks) == len(self._clocks.defined)):
            key = "design" if on_design else "clocks", given.has("rise"), given.has("fall")
            if given.unknown_options:
                value = min(value, self._transitions.get(key, value))
            self._transitions[key] = checked_float("the transition", value, SMALLEST)
        else:
            self._notes.drop("not_modelled", "it covers part of the design", "put it on all")

    def finish(self, name: str, files: tuple[str, ...] = ()) -> ModeReading:
        clocks, generated = self._clocks.finish()
        ports = self._ports
        units = self._units
        has_max_delay = self._exceptions.has_max_delay()
        mode = Mode(
            name,
            self._latencies.applied(clocks),
            ports.delays("input", has_max_delay),
            ports.delays("output", has_max_delay),
            max_transition_ns=min(self._transitions.values(), default=None),
            uncertainties=self._latencies.uncertainties(),
            loads=tuple(ports.loads),
            drives=tuple(ports.drives),
            unit_assumed=units.origin == "default" and units.used,
            unchecked_with_tables=tuple(ports.unchecked_with_tables.values()),
            ignored=self._notes.take_ignored(),
        )
        mode = self._exceptions.applied(mode)
        stated = ports.stated | ({"clock"} if clocks else set())
        scales = derates_of(self._derates, self._notes, self._last_derate)
        return ModeReading(
            mode,
            missing=tuple(need for need in NEEDS if need not in stated),
            generated=generated,
            cell_derate=scales.cell_delay or 1.0,
            net_derate=scales.net_delay or 1.0,
            check_derate=scales.cell_check or 1.0,
            sdc_files=files,
            time_unit_ns=units.ns,
            time_unit_from=units.origin,
            unchecked=self._notes.take_unchecked(),
        )


class Derates(NamedTuple):
    """The derates of late data paths. Each is None if it is not stated."""

    cell_delay: float | None
    net_delay: float | None
    cell_check: float | None


def stated_derates(given: Arguments, notes: ReaderNotes) -> StatedDerates:
    """The derates that one command sets. One that is left out goes into the notes."""
    if given.unknown_options:
        notes.unknown(notes.command, f"the option {given.unknown_options[0]}")
        return {}
    value = positive("the derate", given.first("the derate"))
    if given.only("early", "late") or given.only("min", "max") or given.only("clock", "data"):
        notes.skip("clocks are ideal, and data paths are late")
        return {}
    if given.only("dynamic", "static"):
        reason = "crosstalk is not modelled"
    elif given.positional and {one.kind for one in parse_objects(given.objects())} != {"design"}:
        reason = "a corner has one scale for all its cells"
    else:
        kinds = [kind for kind in _DERATE_KINDS if given.has(kind)] or _DERATE_KINDS[:2]
        edges = [edge for edge in _EDGES if given.has(edge)] or _EDGES
        return {(kind, edge): value for kind in kinds for edge in edges}
    notes.drop("guessed", reason, "state it for the whole design")
    return {}


def derates_of(stated: StatedDerates, notes: ReaderNotes, where: str) -> Derates:
    """Merge the derates of rises and falls, which are not told apart: the larger counts."""
    found = []
    for kind in _DERATE_KINDS:
        values = {stated.get((kind, edge), 1.0) for edge in _EDGES}
        if len(values) > 1:
            message = "rises and falls have different derates, and the larger counts for both"
            notes.guess("set_timing_derate", f"{message}; state one", where)
        found.append(max(values) if any((kind, edge) in stated for edge in _EDGES) else None)
    return Derates._make(found)
