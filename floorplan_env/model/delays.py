"""What a design says of its own timing. `docs/timing.md` states the model."""

from dataclasses import dataclass

from floorplan_env.errors import InputError
from floorplan_env.limits import SMALLEST, checked_float
from floorplan_env.model.checks import check_name, check_optional, set_frozen


@dataclass(frozen=True, slots=True)
class MacroTiming:
    """`delay_ns` runs to the outputs: from the clock if `registered`, and else from any input."""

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
    """The clock that counts if no intent has one, and the cost of a unit's length of wire."""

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
