"""Clocks, SDC constraints, and the modes and corners in which a design is timed."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from floorplan_env.errors import InputError, suggestion
from floorplan_env.limits import LARGEST, SMALLEST, checked_float, checked_int
from floorplan_env.model.checks import (
    check_distinct,
    check_name,
    check_numbers,
    check_optional,
    check_tuples,
    check_type,
    set_frozen,
)
from floorplan_env.model.liberty import ZERO, Library, Range
from floorplan_env.model.unchecked import Unchecked

MAX_CLOCKS = 256
MAX_CYCLES = 1_000_000  # of a multicycle path
DEFAULT_CLOCK = "clk"


def _origin() -> Any:
    """A field for the file and line that state something, which messages name."""
    return field(default="", compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Latency:
    """The time that a clock's edge takes to arrive.

    A path between two registers on one source gets `shared_ns` of the spread back, as that
    source cannot be both early and late.
    """

    early_ns: float
    late_ns: float
    shared_ns: float = 0.0


@dataclass(frozen=True, slots=True)
class Clock:
    """An ideal clock. `sources` are patterns of the ports or pins that carry it: none if virtual.

    It falls at `fall_ns`, or else half a period after it rises. Where its latency is not one
    number, `latencies` has that of its rising and of its falling edge.

    It passes through fixed cells and pads, and is inverted where a library says so. A path has the
    least time from an edge of its launching clock to a later edge of its capturing clock. It gains
    the capturing clock's early latency, and loses the launching clock's late latency and the
    uncertainty. If both clocks share a source, the spread of that source's latency is given back.
    The ratio of two periods is rounded to a fraction with a denominator of at most 1,000, so 3.333
    ns counts as a third of 10 ns.
    """

    name: str
    period_ns: float
    sources: tuple[str, ...] = ()
    rise_ns: float = 0.0
    latency_ns: float = 0.0
    uncertainty_ns: float = 0.0
    fall_ns: float | None = None
    latencies: tuple[Latency, ...] = ()
    transition_ns: Range = ZERO
    propagated: bool = False
    shifted: bool = False  # whether fixed times were added to its master's edges
    where: str = _origin()
    propagated_where: str = _origin()

    def __post_init__(self) -> None:
        check_name(self.name)
        check_numbers(self, ("rise_ns", "latency_ns", "uncertainty_ns"), ("period_ns",))
        check_optional(self, -LARGEST, "fall_ns")
        check_tuples(self, sources=str, latencies=Latency)
        if len(self.latencies) not in (0, 2):
            raise InputError("latencies is not a pair; give the rising and the falling edge's")

    def edge_ns(self, falling: bool) -> float:
        if not falling:
            return self.rise_ns
        return self.rise_ns + self.period_ns / 2 if self.fall_ns is None else self.fall_ns

    def latency(self, falling: bool) -> Latency:
        if self.latencies:
            return self.latencies[falling]
        return Latency(self.latency_ns, self.latency_ns)


@dataclass(frozen=True, slots=True)
class PortDelay:
    """The time spent outside the design, at the `ports` that are not `excluded`.

    It replaces earlier delays at those ports, unless it is `added`. With no `clock`, it refers to
    the mode's main one, unless it is `clockless` and so counts only towards a maximum delay. It may
    be for one `edge` of the data.
    """

    ports: tuple[str, ...]
    delay_ns: float
    clock: str | None = None
    excluded: tuple[str, ...] = ()
    added: bool = False
    clock_fall: bool = False
    clockless: bool = False
    edge: Literal["rise", "fall"] | None = None
    where: str = _origin()

    def __post_init__(self) -> None:
        check_tuples(self, ports=str, excluded=str)
        check_numbers(self, ("delay_ns",))


@dataclass(frozen=True, slots=True)
class Selection:
    """Objects of a design: those that match `pattern`, and none of `excluded`.

    `kind` is `clock`, `port`, `input`, `output`, `cell` or `pin`. It is empty for a bare name,
    which may be any but a clock.
    """

    kind: str
    pattern: str
    excluded: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class PortLoad:
    """A capacitance outside the design, of pins or of a `wire`, which counts with Liberty tables.

    It is in `unit_pf`, or else in the first library's unit. It replaces an earlier one of its kind,
    unless it is `partial`: for one edge alone.
    """

    ports: tuple[Selection, ...]
    capacitance: float
    unit_pf: float | None = None
    wire: bool = False
    partial: bool = False
    where: str = _origin()


@dataclass(frozen=True, slots=True)
class PortDrive:
    """What drives an input, which counts with Liberty tables.

    That is a `cell` with `transition_ns` at its own input, or a `resistance` in the first library's
    unit, or else a signal of that transition. It replaces an earlier one of its form, unless it is
    `partial`.
    """

    ports: tuple[Selection, ...]
    transition_ns: Range = ZERO
    resistance: float | None = None
    cell: str | None = None
    pin: str | None = None
    partial: bool = False
    where: str = _origin()

    @property
    def form(self) -> str:
        if self.cell:
            return "cell"
        return "transition" if self.resistance is None else "resistance"


@dataclass(frozen=True, slots=True)
class Uncertainty:
    """Setup uncertainty from an edge of one clock to an edge of another, in place of its own."""

    launch: str
    launch_falling: bool
    capture: str
    capture_falling: bool
    value_ns: float


@dataclass(frozen=True, slots=True)
class PathException:
    """A false path, a multicycle path or a maximum delay. No `starts`, or no `ends`, means all.

    A multicycle path takes `cycles` of the capturing clock, or of the launching one if it is
    `of_launch`. One that is not `exact` covers only some of these paths, so it never loosens any.
    """

    kind: Literal["false", "multicycle", "max_delay"]
    starts: tuple[Selection, ...] = ()
    ends: tuple[Selection, ...] = ()
    cycles: int = 1
    of_launch: bool = False
    setup_only: bool = False
    delay_ns: float = 0.0
    ignores_latency: bool = False
    exact: bool = True
    where: str = _origin()


@dataclass(frozen=True, slots=True)
class Crossing:
    """Paths from one clock to another take so many `cycles` of the second, or 0 if never timed.

    None stands for every clock.
    """

    launch: str | None
    capture: str | None
    cycles: int = 0

    def __post_init__(self) -> None:
        set_frozen(self, "cycles", checked_int("cycles", self.cycles, 0, MAX_CYCLES))


@dataclass(frozen=True, slots=True)
class Mode:
    """The constraints that one set of SDC files states.

    A port with no delay is timed only by a maximum delay, or as the start of a path straight to an
    output. No path is timed that starts at a pattern of `untimed_from`, or ends at one of
    `untimed_to`.

    Among `exceptions`, a false path wins over a maximum delay, which wins over a multicycle path.
    Within each kind, one that names the start wins, then one that names the end, the launching
    clock and the capturing clock. Of two alike, the later counts.

    `unit_assumed` says that its files named no unit of time, and were read in nanoseconds.
    `unchecked_with_tables` is what it drops that matters only to Liberty tables, and `ignored` what
    it drops that only loosens.
    """

    name: str
    clocks: tuple[Clock, ...] = ()
    input_delays: tuple[PortDelay, ...] = ()
    output_delays: tuple[PortDelay, ...] = ()
    crossings: tuple[Crossing, ...] = ()
    untimed_from: tuple[str, ...] = ()
    untimed_to: tuple[str, ...] = ()
    max_transition_ns: float | None = None
    exceptions: tuple[PathException, ...] = ()
    uncertainties: tuple[Uncertainty, ...] = ()
    loads: tuple[PortLoad, ...] = ()
    drives: tuple[PortDrive, ...] = ()
    unit_assumed: bool = False
    unchecked_with_tables: tuple[Unchecked, ...] = ()
    ignored: tuple[str, ...] = field(default=(), compare=False, repr=False)

    def __post_init__(self) -> None:
        check_name(self.name)
        check_tuples(self, clocks=Clock, input_delays=PortDelay, output_delays=PortDelay)
        check_tuples(self, crossings=Crossing, untimed_from=str, untimed_to=str)
        check_tuples(self, exceptions=PathException, uncertainties=Uncertainty)
        check_tuples(self, loads=PortLoad, drives=PortDrive)
        check_optional(self, SMALLEST, "max_transition_ns")
        names = [clock.name for clock in self.clocks]
        check_distinct("clocks", names)
        checked_int("the number of clocks", len(names), 0, MAX_CLOCKS)
        used = [delay.clock for delay in self.input_delays + self.output_delays]
        used += [name for one in self.crossings for name in (one.launch, one.capture)]
        for name in used:
            if name is not None and name not in names:
                raise InputError(
                    f"the mode {self.name!r} has no clock {name!r}{suggestion(str(name), names)}; "
                    "add it or correct the name"
                )

    @classmethod
    def single(cls, period_ns: float, name: str = "default") -> "Mode":
        """One clock, `clk`, and no time spent outside the design."""
        everywhere = (PortDelay(("*",), 0.0),)
        return cls(name, (Clock(DEFAULT_CLOCK, period_ns),), everywhere, everywhere)

    @property
    def has_edge_pairs(self) -> bool:
        """Whether inputs and outputs both have delays for one edge, which a path may not join."""
        return all(
            any(delay.edge for delay in side) for side in (self.input_delays, self.output_delays)
        )

    @property
    def main_clock(self) -> Clock:
        """The fastest that is not virtual, or else the fastest."""
        return min(self.clocks, key=lambda clock: (not clock.sources, clock.period_ns))


def with_sole_clock(mode: Mode, name: str, period_ns: float) -> Mode:
    """Give a clock to a mode that has none. Port delays that it does not state are 0."""
    usual = Mode.single(period_ns)
    return replace(
        mode,
        clocks=(Clock(name, period_ns),),
        input_delays=mode.input_delays or usual.input_delays,
        output_delays=mode.output_delays or usual.output_delays,
    )


@dataclass(frozen=True, slots=True)
class Corner:
    """A mode, with every delay multiplied by `scale`, and those of wires by `wire_scale` too.

    Setup times are multiplied by `setup_scale`, or else by `scale`. A macro takes its delays from
    `libraries` before the design's own. `rc_scale` multiplies wires' resistance and capacitance.
    Periods, latencies and port delays are not scaled.
    """

    name: str
    mode: Mode
    scale: float = 1.0
    wire_scale: float = 1.0
    priority: float = 1.0  # in scenario reduction
    setup_scale: float | None = None
    libraries: tuple[Library, ...] = ()
    rc_scale: tuple[float, float] = (1.0, 1.0)

    def __post_init__(self) -> None:
        check_name(self.name)
        check_type(Mode, "mode", self.mode)
        check_numbers(self, positive=("scale", "wire_scale"))
        check_optional(self, SMALLEST, "setup_scale")
        check_tuples(self, libraries=Library)
        set_frozen(self, "priority", checked_float("priority", self.priority, 0.0))
