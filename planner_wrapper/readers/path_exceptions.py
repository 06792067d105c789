"""False paths, multicycle paths, maximum delays and clock groups.

What cannot be followed exactly never loosens timing: such a false path is left out, and such a
multicycle path counts only where it is the tighter.
"""

from dataclasses import replace
from itertools import product

from floorplan_env import Crossing, Mode
from floorplan_env.errors import InputError
from floorplan_env.model.clocks import MAX_CYCLES, PathException, Selection
from floorplan_env.model.patterns import is_wild
from planner_wrapper.readers.arguments import Arguments, Word, numeric
from planner_wrapper.readers.clocks import ClockCommands
from planner_wrapper.readers.notes import ReaderNotes
from planner_wrapper.readers.objects import ObjectPattern, merged, parse_objects
from planner_wrapper.readers.queries import PortNames
from planner_wrapper.readers.session import Command
from planner_wrapper.readers.units import Units

_NARROWER = "through rise_through fall_through rise_from fall_from rise_to fall_to"
_VALUED = f"from to comment {_NARROWER}"
_FLAGS = "setup hold rise fall start end reset_path ignore_clock_latency"
_FOLLOWED = ("", "port", "input", "output", "cell", "pin")
MAX_EXCEPTIONS = 100_000
INEXACT = "its paths cannot be told apart from others, so they stay timed"
HOLD_ONLY = "it only loosens hold timing"


class PathExceptionCommands:
    """SDC's timing exceptions, which `applied` adds to a mode."""

    def __init__(
        self, notes: ReaderNotes, units: Units, clocks: ClockCommands, ports: PortNames
    ) -> None:
        self._notes = notes
        self._units = units
        self._clocks = clocks
        self._ports = ports
        self._exceptions: list[PathException] = []
        self._one_sided = ""  # where a false path is for setup or hold alone
        self._groups: dict[tuple[frozenset[str], ...], None] = {}
        self.commands: dict[str, Command] = {
            "set_false_path": self._false_path,
            "set_multicycle_path": self._multicycle,
            "set_max_delay": self._max_delay,
            "set_clock_groups": self._clock_groups,
            **dict.fromkeys(("reset_path", "unset_path_exceptions"), self._reset),
        }

    def has_max_delay(self) -> bool:
        return any(one.kind == "max_delay" for one in self._exceptions)

    def _reset(self, words: list[Word]) -> None:
        """Stop every earlier false and multicycle path from loosening timing."""
        self._notes.warn("the paths that are reset are not known, so no earlier exception loosens")
        if self.has_max_delay():
            self._notes.guess("reset_path", "it may reset a maximum delay, which still counts")
        self._exceptions = [
            replace(one, exact=one.kind == "max_delay")
            for one in self._exceptions
            if one.kind != "false"
        ]

    def _arguments(self, words: list[Word], needed: int) -> Arguments:
        given = Arguments(words, _VALUED, _FLAGS).report_unknown(self._notes, needed)
        if given.has("reset_path"):
            self._reset(words)
        return given

    def _selections(self, one: ObjectPattern) -> list[Selection]:
        """What an object selects. A bare name is first a clock's, and an unknown one is nothing."""
        if names := self._clocks.among([one]):
            return [Selection("clock", name) for name in names]
        # A file that tested the name of "all other ports" may have meant only some of them.
        is_vague = self._ports.guessed and one.kind not in ("cell", "pin") and is_wild(one.pattern)
        return [Selection(*one)] if one.kind in _FOLLOWED and not is_vague else []

    def _end(self, given: Arguments, end: str) -> tuple[tuple[Selection, ...], bool]:
        """What is known at one end of the paths, and whether that is all that the file names."""
        options = end, f"rise_{end}", f"fall_{end}"
        found = [self._selections(one) for one in merged(parse_objects(given.words(*options)))]
        is_whole = all(found) and (bool(found) or not given.has(*options))
        return tuple(selection for some in found for selection in some), is_whole

    def _is_plain(self, given: Arguments) -> bool:
        """Whether it names whole paths by their ends alone."""
        one_edge = given.has("rise") != given.has("fall")
        narrowed = one_edge or given.has(*_NARROWER.split())
        repeated = any(len(given.every(end)) > 1 for end in ("from", "to"))
        return not (narrowed or repeated or given.unknown_options or given.positional)

    def _add(self, exception: PathException) -> None:
        self._exceptions.append(replace(exception, where=self._notes.where()))
        if len(self._exceptions) > MAX_EXCEPTIONS:
            raise InputError(f"more than {MAX_EXCEPTIONS:,} exceptions, the limit; use patterns")

    def _add_where_known(self, given: Arguments, exception: PathException) -> bool:
        """Add the exception for the paths that it is sure to cover, and say if those are all."""
        starts, all_starts = self._end(given, "from")
        ends, all_ends = self._end(given, "to")
        is_plain = self._is_plain(given)
        if is_plain and (starts or all_starts) and (ends or all_ends):
            self._add(replace(exception, starts=starts, ends=ends))
        return is_plain and all_starts and all_ends

    def _false_path(self, words: list[Word]) -> None:
        """Stop timing paths from and to clocks, ports, cells and registers' clock and data pins.

        With `-through`, or for one edge, the paths stay timed.
        """
        given = self._arguments(words, 0)
        self._notes.excuse_queries()
        if given.has("hold") != given.has("setup"):
            self._one_sided = self._notes.where()
        if given.only("hold", "setup"):
            self._notes.skip(HOLD_ONLY)
        elif not (given.has("from", "to") and self._add_where_known(given, PathException("false"))):
            self._notes.ignore(INEXACT)

    def _multicycle(self, words: list[Word]) -> None:
        """Give paths a number of cycles. They are named as false paths are.

        With `-through`, for one edge, or with an unknown option, it counts only where it tightens.
        """
        given = self._arguments(words, 1)
        cycles = numeric("the number of cycles", given.first("the number of cycles"))
        hold_only = given.only("hold", "setup")
        if cycles > 1 or hold_only:
            self._notes.excuse_queries()
        if hold_only:
            self._notes.skip(HOLD_ONLY)
            return
        if not cycles.is_integer() or abs(cycles) > MAX_CYCLES:
            raise InputError(f"the number of cycles is {cycles:g}; give a small whole number")
        exception = PathException(
            "multicycle",
            cycles=int(cycles),
            of_launch=given.has("start"),
            setup_only=given.only("setup", "hold"),
        )
        if not self._add_where_known(given, exception):
            self._notes.ignore("its paths cannot be told apart from others, so it loosens none")
            starts, all_starts = self._end(given, "from")
            ends, all_ends = self._end(given, "to")
            starts = starts if all_starts else ()  # which stands for every start
            ends = ends if all_ends else ()
            self._add(replace(exception, starts=starts, ends=ends, exact=False))

    def _max_delay(self, words: list[Word]) -> None:
        """Limit the delay of paths. They are named as false paths are.

        With `-through`, or for one edge, it is unchecked. So is one whose wildcard might mean
        names below its own level of the hierarchy.
        """
        given = self._arguments(words, 1)
        delay = self._units.time("the delay", given.first("the delay"))
        ignores = given.has("ignore_clock_latency")
        exception = PathException("max_delay", delay_ns=delay, ignores_latency=ignores)
        if not self._add_where_known(given, exception):
            reason = "only whole paths between named clocks, ports, cells and pins are followed"
            self._notes.drop("not_timed", reason, "name them with -from and -to alone")

    def _clock_groups(self, words: list[Word]) -> None:
        """Stop timing the paths between groups of clocks."""
        flags = "asynchronous logically_exclusive physically_exclusive exclusive allow_paths"
        given = Arguments(words, "name group comment", flags).report_unknown(self._notes)
        given.required("group")
        self._notes.excuse_queries()
        groups = [parse_objects(group.words) for group in given.every("group")]
        lost = [one for group in groups for one in group if not self._clocks.among([one])]
        for one in lost:
            self._notes.warn(f"set_clock_groups finds no clock {one.pattern or '?'!r:.100}")
        if given.has("allow_paths"):
            self._notes.skip("-allow_paths keeps them timed")
        elif given.unknown_options or (lost and len(groups) == 1):
            self._notes.ignore(INEXACT)
        else:
            self._groups[tuple(frozenset(self._clocks.among(group)) for group in groups)] = None

    def applied(self, mode: Mode) -> Mode:
        names = [clock.name for clock in mode.clocks]
        cut: dict[str, set[str]] = {name: set() for name in names}
        for groups in self._groups:
            sides = groups if len(groups) > 1 else (groups[0], frozenset(names) - groups[0])
            every = set().union(*sides)
            for name in every & cut.keys():
                cut[name] |= every.difference(*(side for side in sides if name in side))
        crossings = [Crossing(a, b) for a, b in product(names, names) if b in cut[a]]
        for one in self._exceptions:
            clocks = {end.pattern for end in one.starts + one.ends if end.kind == "clock"}
            if one.kind == "max_delay" and (lost := sorted(clocks.difference(names))):
                message = f"set_max_delay names the clock {lost[0]}, which is not timed"
                self._notes.note("no_match", lost[0], f"{message}; correct it", one.where)
        self._note_opensta_differences(mode)
        return replace(mode, crossings=tuple(crossings), exceptions=tuple(self._exceptions))

    def _note_opensta_differences(self, mode: Mode) -> None:
        """Two combinations in which OpenSTA 2.0 finds less slack than SDC's rules give."""
        spreads = (edge.shared_ns for clock in mode.clocks for edge in clock.latencies)
        if self._one_sided and any(spreads):
            message = (
                "beside a false path for setup or hold alone, OpenSTA may not credit a clock's "
                "source latency to its own paths, as is done here; make it for both"
            )
            self._notes.note("guessed", "set_false_path", message, self._one_sided)
        counted: dict[object, bool] = {}
        for one in self._exceptions if len({c.period_ns for c in mode.clocks}) > 1 else ():
            if one.kind != "multicycle" or one.cycles == 1:
                continue
            for end in (("from", one.starts), ("to", one.ends)):
                if counted.setdefault((one.cycles, end), one.of_launch) != one.of_launch:
                    message = (
                        "OpenSTA may merge multicycle paths that differ in -start and -end and "
                        "have one end in common, which are kept apart here; waive it"
                    )
                    self._notes.note("guessed", "set_multicycle_path", message, one.where)
