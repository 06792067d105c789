"""The time that a path has between two clock edges, and the exceptions that change it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import groupby, product
from typing import NamedTuple

import numpy as np

from floorplan_env.model.clocks import Clock, Latency, Mode, PathException, Selection
from floorplan_env.model.geometry import Flags, Floats
from floorplan_env.model.patterns import NameMatcher
from floorplan_env.model.unchecked import Unchecked
from floorplan_env.timing.netlist import TimingNetlist
from floorplan_env.timing.selections import Selector

# Two clocks are taken to repeat within so many cycles of the slower, or a period that was
# rounded, as 3.333333 beside 10, would bring their edges ever closer.
MAX_COMMON_CYCLES = 1_000
EDGE_TOLERANCE = 1e-6
# Where several exceptions apply to a path, the one of the highest rank counts.
_RANKS = {"multicycle": 0, "max_delay": 2, "false": 3}
_INEXACT_RANK = 1  # of a multicycle path that may apply, and so can only tighten


class ClockEdge(NamedTuple):
    """An edge of a clock. A port with no delay on any clock has no `clock`."""

    clock: Clock | None
    falling: bool = False

    @property
    def name(self) -> str | None:
        return self.clock.name if self.clock else None

    @property
    def latency(self) -> Latency:
        return self.clock.latency(self.falling) if self.clock else Latency(0.0, 0.0)


class PathEnds(NamedTuple):
    """One end of some paths: `clocks`, `vertices`, or with neither, everything.

    `form` says how they were named. Of two exceptions of one form the later counts, and of two
    others of the same priority, the tighter.
    """

    form: str = "any"
    clocks: frozenset[str] | None = None
    vertices: frozenset[int] | None = None

    @property
    def indices(self) -> slice | list[int]:
        """Into an array by vertex."""
        return slice(None) if self.vertices is None else list(self.vertices)

    def has_clock(self, edge: ClockEdge) -> bool:
        return self.clocks is None or edge.name in self.clocks


class BoundException(NamedTuple):
    """A timing exception with its patterns resolved. Unless `exact`, it only may apply."""

    exception: PathException
    start: PathEnds
    end: PathEnds
    exact: bool = True

    @property
    def priority(self) -> tuple[int, ...]:
        """False paths, maximum delays and then multicycles; of each, the most particular first."""
        ends = self.start, self.end
        return (
            _RANKS[self.exception.kind] if self.exact else _INEXACT_RANK,
            *(end.vertices is not None for end in ends),
            *(end.clocks is not None for end in ends),
            self.exception.setup_only,
        )


def setup_relationship(launch: ClockEdge, capture: ClockEdge) -> float:
    """The least time from a launching edge to a later capturing one."""
    assert capture.clock is not None
    period = capture.clock.period_ns
    arrival = capture.clock.edge_ns(capture.falling)
    if launch.clock is None:
        return arrival if arrival > period else arrival + period
    fast, slow = sorted((launch.clock.period_ns, period))
    # All distances between their edges differ by multiples of this.
    step = fast / Fraction(slow / fast).limit_denominator(MAX_COMMON_CYCLES).denominator
    offset = arrival - launch.clock.edge_ns(launch.falling)
    return offset - step * (math.ceil(offset / step - EDGE_TOLERANCE) - 1)


class SetupWindows:
    """The time that each path is allowed in one mode, given its clocks and exceptions.

    `starts` and `ends` mark the ports and pins that may be named as the ends of paths.
    `relationships` collects the times between clock edges that any path is given, with 0 for a
    maximum delay.
    """

    def __init__(
        self,
        netlist: TimingNetlist,
        selector: Selector,
        mode: Mode,
        starts: Flags,
        ends: Flags,
        optimistic: bool,
    ) -> None:
        self._netlist = netlist
        self._selector = selector
        self._mode = mode
        self.unchecked: list[Unchecked] = []
        self.relationships: set[float] = set()
        self._unrelated_clocks = {
            (one.launch, one.capture) for one in mode.crossings if not one.cycles
        }
        self._uncertainties = {
            (one.launch, one.launch_falling, one.capture, one.capture_falling): one.value_ns
            for one in mode.uncertainties
        }
        self._most_cycles = max([1, *(one.cycles for one in mode.exceptions)])
        rules = [*self._plain_rules()]
        for exception in mode.exceptions:
            rules += self._rules_of(exception, starts, ends)
        rules = [rule for rule in rules if rule.exact or not optimistic]
        self.rules = sorted(rules, key=lambda rule: rule.priority)
        # The numbers of the rules that start at each vertex.
        self.rules_from: dict[int, list[int]] = defaultdict(list)
        for number, rule in enumerate(self.rules):
            for vertex in rule.start.vertices or ():
                self.rules_from[vertex].append(number)
        self._rules_from_anywhere = [
            n for n, rule in enumerate(self.rules) if rule.start.vertices is None
        ]

    def _plain_rules(self) -> Iterator[BoundException]:
        """The exceptions implied by a mode's `crossings`, `untimed_from` and `untimed_to`."""
        mode = self._mode
        netlist = self._netlist
        for one in mode.crossings:
            if one.cycles:
                start, end = (
                    PathEnds("clock", frozenset([name])) if name else PathEnds()
                    for name in (one.launch, one.capture)
                )
                yield BoundException(PathException("multicycle", cycles=one.cycles), start, end)
        if mode.untimed_from or mode.untimed_to:
            names = NameMatcher([netlist.names[node] for node in netlist.node])
            start, end = (
                PathEnds("cell", vertices=frozenset(names.indices(patterns)))
                for patterns in (mode.untimed_from, mode.untimed_to)
            )
            yield BoundException(PathException("false"), start, PathEnds())
            yield BoundException(PathException("false"), PathEnds(), end)

    def _rules_of(
        self, exception: PathException, starts: Flags, ends: Flags
    ) -> Iterator[BoundException]:
        sure = [self._sure_ends(exception.starts, starts), self._sure_ends(exception.ends, ends)]
        if exception.exact:
            yield from (BoundException(exception, start, end) for start, end in product(*sure))
        if exception.kind == "max_delay":
            self._check_matches(exception, exception.starts, starts, "start")
            self._check_matches(exception, exception.ends, ends, "end")
        elif exception.kind == "multicycle":
            self._check_tightening(exception)
            possible = [self._possible_ends(side) for side in (exception.starts, exception.ends)]
            if not exception.exact or self._names(possible) != self._names(sure):
                for start, end in product(*possible):
                    yield BoundException(exception, start, end, exact=False)

    def _sure_ends(self, selections: tuple[Selection, ...], valid: Flags) -> list[PathEnds]:
        forms: dict[str, set[int]] = defaultdict(set)
        for selection in _objects(selections):
            found = self._selector.sure(selection)
            forms["cell"] |= found["cell"]
            forms["pin"].update(vertex for vertex in found["pin"] if valid[vertex])
        points = [PathEnds(form, vertices=frozenset(own)) for form, own in forms.items() if own]
        return points + _clocks(selections)

    def _possible_ends(self, selections: tuple[Selection, ...]) -> list[PathEnds]:
        vertices = frozenset[int]().union(*map(self._selector.possible, _objects(selections)))
        return [PathEnds("possible", vertices=vertices), *_clocks(selections)]

    def _names(self, ends: list[list[PathEnds]]) -> list[set[str]]:
        """The names of the pins and nodes at each end."""
        name_of = self._netlist.name_of
        return [{name_of(v) for points in end for v in points.vertices or ()} for end in ends]

    def _check_tightening(self, exception: PathException) -> None:
        """A multicycle path with fewer cycles than others have must name something."""
        if exception.cycles >= self._most_cycles:
            return
        for selection in _objects(exception.starts + exception.ends):
            if not self._selector.possible(selection):
                message = f"{exception.where}: set_multicycle_path names {selection.pattern}"
                message += ", which the design lacks; correct it"
                self.unchecked.append(Unchecked("no_match", selection.pattern, message))

    def _check_matches(
        self, exception: PathException, selections: Iterable[Selection], valid: Flags, side: str
    ) -> None:
        """A maximum delay must name just what it is applied to."""
        netlist = self._netlist
        for selection in _objects(selections):
            found = self._selector.sure(selection)
            sure = found["cell"] | found["pin"]
            nodes = {netlist.node[vertex] for vertex in found["cell"]}
            pins = {netlist.name_of(v) for v in found["pin"] if not netlist.is_port[v]}
            nodes -= {netlist.node[vertex] for vertex in sure if valid[vertex]}
            pins -= {netlist.name_of(vertex) for vertex in sure if valid[vertex]}
            named = f"{exception.where}: set_max_delay names {selection.pattern}"
            if sure != self._selector.possible(selection):
                message = f"{named}, which may reach into a block; name the macros or their pins"
                self.unchecked.append(Unchecked("guessed", selection.pattern, message))
            elif nodes or pins:
                message = f"{named}, where no path has its {side}; name a register or a port"
                self.unchecked.append(Unchecked("guessed", selection.pattern, message))
            elif not valid[list(sure)].any() and selection.pattern != "*":
                message = f"{named}, which matches no path's {side}; correct it"
                self.unchecked.append(Unchecked("no_match", selection.pattern, message))

    def starting(self, launch: ClockEdge, rule_numbers: Iterable[int]) -> list[BoundException]:
        """The rules that may apply to paths from this edge and a start that these rules name."""
        numbers = sorted({*self._rules_from_anywhere, *rule_numbers})
        return [self.rules[n] for n in numbers if self.rules[n].start.has_clock(launch)]

    def between(
        self, launch: ClockEdge, capture: ClockEdge, rules: list[BoundException], from_port: bool
    ) -> Floats:
        """For each vertex, the time that a path to it has. It is infinite if that is not timed."""
        is_port = self._netlist.is_port
        pairs = product((launch.name, None), (capture.name, None))
        unrelated = not self._unrelated_clocks.isdisjoint(pairs)
        # To a register, and to a port. Only a maximum delay times an unclocked path to a register.
        to_port = capture.clock is not None and not unrelated
        timed = np.array([to_port and launch.clock is not None, to_port])
        skew = self._skew(launch, capture, from_port)
        base = setup_relationship(launch, capture) if capture.clock else math.inf
        kinds = is_port.astype(np.intp)  # for each vertex, its index into such a pair
        windows: Floats = np.where(timed, base + skew, math.inf)[kinds]
        if timed.any():
            self.relationships.add(base)

        def window_of(exception: PathException) -> Floats:
            if exception.kind == "false":
                return np.full(2, math.inf)
            if exception.kind == "max_delay":
                self.relationships.add(0.0)
                if exception.ignores_latency and from_port and launch.clock:
                    self._check_origin(exception, launch)
                # Clock groups do not cut a maximum delay to a port.
                late = launch.latency.late_ns * (not exception.ignores_latency)
                to_register = exception.delay_ns + (0.0 if exception.ignores_latency else skew[0])
                return np.array([math.inf if unrelated else to_register, exception.delay_ns - late])
            counted = (launch.clock if exception.of_launch else None) or capture.clock
            longer = base + (exception.cycles - 1) * (counted.period_ns if counted else 0.0)
            if timed.any():
                self.relationships.add(longer)
            return np.where(timed, longer + skew, math.inf)

        applying = (rule for rule in rules if rule.end.has_clock(capture))
        for (rank, *_), group in groupby(applying, lambda rule: rule.priority):
            forms: dict[tuple[str, str], Floats] = defaultdict(lambda: np.full(len(kinds), np.nan))
            for rule in group:
                ends = rule.end.indices
                own = forms[rule.start.form, rule.end.form]
                allowed = window_of(rule.exception)[kinds[ends]]
                own[ends] = allowed if rule.exact else np.fmin(own[ends], allowed)
            tightest = np.fmin.reduce(list(forms.values()))
            if rank == _INEXACT_RANK:
                tightest = np.fmin(tightest, windows)
            windows = np.where(np.isnan(tightest), windows, tightest)
        return windows

    def _check_origin(self, exception: PathException, launch: ClockEdge) -> None:
        """Tools differ on whether a port's clock edge counts in a delay that ignores latency."""
        if launch.clock and (launch.clock.edge_ns(launch.falling) or launch.latency.late_ns):
            message = (
                f"{exception.where}: -ignore_clock_latency is read from the edge of a port's clock"
            )
            self.unchecked.append(Unchecked("guessed", "set_max_delay", f"{message}; waive it"))

    def _skew(self, launch: ClockEdge, capture: ClockEdge, from_port: bool) -> Floats:
        """What latencies and uncertainty add to a path to a register, and to one to a port."""
        uncertainty = capture.clock.uncertainty_ns if capture.clock else 0.0
        key = launch.name or "", launch.falling, capture.name or "", capture.falling
        uncertainty = self._uncertainties.get(key, uncertainty)
        skew = capture.latency.early_ns - launch.latency.late_ns - uncertainty
        shared = 0.0
        sources = [set(edge.clock.sources if edge.clock else ()) for edge in (launch, capture)]
        if sources[0] & sources[1] and not from_port:
            shared = min(launch.latency.shared_ns, capture.latency.shared_ns)
        return np.array([skew + shared, skew])


def _objects(selections: Iterable[Selection]) -> list[Selection]:
    return [selection for selection in selections if selection.kind != "clock"]


def _clocks(selections: tuple[Selection, ...]) -> list[PathEnds]:
    """The clocks among some selections, or everything if there is no selection at all."""
    if not selections:
        return [PathEnds()]
    names = frozenset(selection.pattern for selection in selections if selection.kind == "clock")
    return [PathEnds("clock", names)] if names else []
