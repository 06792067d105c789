"""The delays of macros and wires that a design states itself, without a Liberty library."""

from dataclasses import dataclass

from floorplan_env.errors import InputError
from floorplan_env.limits import SMALLEST, checked_float
from floorplan_env.model.checks import check_name, check_optional, set_frozen


@dataclass(frozen=True, slots=True)
class MacroTiming:
    """A macro's delays, which do not depend on its load.

    `delay_ns` runs to the outputs: from the clock if it is `registered`, and else from the latest
    input. A loop of macros that are not registered is refused. Inputs are due `setup_ns` before the
    clock. `clock` names that clock, which must exist in every mode that has several.
    """

    delay_ns: float = 0.0
    setup_ns: float = 0.0
    registered: bool = True
    clock: str | None = None

    def __post_init__(self) -> None:
        set_frozen(self, "delay_ns", checked_float("delay_ns", self.delay_ns, 0.0))
        set_frozen(self, "setup_ns", checked_float("setup_ns", self.setup_ns))
        if not isinstance(self.registered, bool):
            raise InputError(f"registered is {self.registered!r:.60}; give true or false")
        if self.clock is not None:
            check_name(self.clock)
        if not self.registered and (self.setup_ns or self.clock):
            raise InputError("a combinational macro has no setup time and no clock; remove them")


@dataclass(frozen=True, slots=True)
class DesignTiming:
    """A design's own clock, and the delay, transition and energy of a unit length of wire.

    `period_ns` is that of a clock `clk`, for any mode that has none. Its port delays default to 0.
    With no clock at all, slack is shown for 1 ns and not checked. A corner scales the wires'
    transition as it does their delay.
    """

    period_ns: float | None = None
    wire_delay_ns: float | None = None
    wire_transition_ns: float | None = None
    wire_energy_pj: float | None = None  # in a cycle, on average

    def __post_init__(self) -> None:
        check_optional(self, SMALLEST, "period_ns")
        check_optional(self, 0.0, "wire_delay_ns", "wire_transition_ns", "wire_energy_pj")


@dataclass(frozen=True, slots=True)
class WireRC:
    """The resistance and capacitance of a unit's length of wire. Their product is in ns."""

    resistance_kohm: float
    capacitance_pf: float

    def __post_init__(self) -> None:
        check_optional(self, 0.0, "resistance_kohm", "capacitance_pf")
