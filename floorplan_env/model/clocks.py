"""Clocks, and the modes and corners in which a design is timed.

A *pattern* is a name in which `*` and `?` are wildcards. It also matches the bits of a bus of that
name, and all that lies below that name in the hierarchy.
"""

from dataclasses import dataclass

from floorplan_env.errors import InputError, suggestion
from floorplan_env.limits import SMALLEST, number, whole
from floorplan_env.model.checks import (
    assign,
    check_distinct,
    check_name,
    check_numbers,
    check_optional,
    check_tuples,
    tuple_of,
)

MAX_CLOCKS = 256


@dataclass(frozen=True, slots=True)
class Clock:
    """An ideal clock. `sources` are patterns of the terminals that carry it: none if virtual."""

    name: str
    period_ns: float
    sources: tuple[str, ...] = ()
    rise_ns: float = 0.0
    latency_ns: float = 0.0
    uncertainty_ns: float = 0.0

    def __post_init__(self) -> None:
        check_name(self.name)
        check_numbers(self, ("rise_ns", "latency_ns", "uncertainty_ns"), ("period_ns",))
        check_tuples(self, sources=str)


@dataclass(frozen=True, slots=True)
class PortDelay:
    """The time spent outside the design, at the `ports` that are not `excluded`.

    It replaces earlier delays at those ports, unless it is `added`. With no `clock`, it refers to
    the mode's main one.
    """

    ports: tuple[str, ...]
    delay_ns: float
    clock: str | None = None
    excluded: tuple[str, ...] = ()
    added: bool = False

    def __post_init__(self) -> None:
        check_tuples(self, ports=str, excluded=str)
        check_numbers(self, ("delay_ns",))


@dataclass(frozen=True, slots=True)
class Crossing:
    """Paths from one clock to another take so many `cycles` of the second, or 0 if never timed.

    None stands for every clock.
    """

    launch: str | None
    capture: str | None
    cycles: int = 0

    def __post_init__(self) -> None:
        assign(self, "cycles", whole("cycles", self.cycles, 0, 1_000_000))


@dataclass(frozen=True, slots=True)
class Mode:
    """What one set of SDC files asks. A port with no delay is not timed.

    Nor is a path that starts at a pattern of `untimed_from`, or ends at one of `untimed_to`.
    """

    name: str
    clocks: tuple[Clock, ...] = ()
    input_delays: tuple[PortDelay, ...] = ()
    output_delays: tuple[PortDelay, ...] = ()
    crossings: tuple[Crossing, ...] = ()
    untimed_from: tuple[str, ...] = ()
    untimed_to: tuple[str, ...] = ()
    max_transition_ns: float | None = None

    def __post_init__(self) -> None:
        check_name(self.name)
        check_tuples(self, clocks=Clock, input_delays=PortDelay, output_delays=PortDelay)
        check_tuples(self, crossings=Crossing, untimed_from=str, untimed_to=str)
        check_optional(self, SMALLEST, "max_transition_ns")
        names = [clock.name for clock in self.clocks]
        check_distinct("clocks", names)
        whole("the number of clocks", len(names), 0, MAX_CLOCKS)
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
        return cls(name, (Clock("clk", period_ns),), everywhere, everywhere)

    @property
    def main_clock(self) -> Clock:
        """The fastest that is not virtual, or else the fastest."""
        return min(self.clocks, key=lambda clock: (not clock.sources, clock.period_ns))


@dataclass(frozen=True, slots=True)
class Corner:
    """A mode, with every delay multiplied by `scale`, and those of wires by `wire_scale` too."""

    name: str
    mode: Mode
    scale: float = 1.0
    wire_scale: float = 1.0
    priority: float = 1.0  # in scenario reduction

    def __post_init__(self) -> None:
        check_name(self.name)
        tuple_of(Mode, "mode", [self.mode])
        check_numbers(self, positive=("scale", "wire_scale"))
        assign(self, "priority", number("priority", self.priority, 0.0))
