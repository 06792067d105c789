"""Design intent as one frozen value: what must hold, and what is aimed at.

Lengths are in the coordinates of the chip's own files. Macros are named by the patterns of
`patterns.py`.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from floorplan_env.errors import InputError, check_choice
from floorplan_env.limits import SMALLEST, checked_int
from floorplan_env.model.checks import (
    check_distinct,
    check_name,
    check_optional,
    check_tuples,
    check_type,
    content_hash,
    set_frozen,
    tuple_of,
)
from floorplan_env.model.clocks import Corner
from floorplan_env.model.constraints import Constraint
from floorplan_env.model.delays import DesignTiming, MacroTiming
from floorplan_env.model.parts import Fence, Halo, Position, checked_halo
from floorplan_env.model.unchecked import Unchecked

MAX_CORNERS = 256


@dataclass(frozen=True, slots=True)
class Region:
    """A fence, and patterns of the macros that must stay inside it.

    It replaces a design's fence of the same name. A macro in several must stay inside them all.
    """

    fence: Fence
    macros: tuple[str, ...]

    def __post_init__(self) -> None:
        check_type(Fence, "fence", self.fence)
        check_tuples(self, macros=str)


@dataclass(frozen=True, slots=True)
class Domain:
    """A power domain. If it has `rectangles`, they hold its macros and no others.

    A macro belongs to the domain that has the longest pattern for it, and `.` means the top.
    """

    name: str
    elements: tuple[str, ...]
    rectangles: tuple[tuple[float, float, float, float], ...] = ()

    def __post_init__(self) -> None:
        check_name(self.name)
        check_tuples(self, elements=str)
        area = Fence(self.name, self.rectangles).rectangles if self.rectangles else ()
        set_frozen(self, "rectangles", area)


@dataclass(frozen=True, slots=True)
class Margin:
    """The least halo of some macros: one width, or (left, bottom, right, top).

    A macro keeps the wider of this and its own. Soft blocks have none.
    """

    macros: tuple[str, ...]
    halo: Halo

    def __post_init__(self) -> None:
        check_tuples(self, macros=str)
        set_frozen(self, "halo", checked_halo(self.halo))


@dataclass(frozen=True, slots=True)
class Anchor:
    """Fixes one macro, in place of any position at which the design fixes it.

    The macro is then written as fixed in a DEF, a `.pl` or a `.plc`.
    """

    macro: str
    position: Position

    def __post_init__(self) -> None:
        check_name(self.macro)
        check_type(Position, "position", self.position)


@dataclass(frozen=True, slots=True)
class MacroModel:
    """Timing and power for some macros, in place of the design's own.

    The fields of `timing` that a file leaves `unstated` come from an earlier model or a library.
    """

    macros: tuple[str, ...]
    timing: MacroTiming | None = None
    power_mw: float | None = None
    unstated: tuple[str, ...] = field(default=(), compare=False)

    def __post_init__(self) -> None:
        check_tuples(self, macros=str)
        if self.timing is not None:
            check_type(MacroTiming, "timing", self.timing)
        check_optional(self, 0.0, "power_mw")
        check_tuples(self, unstated=str)

    def over(self, earlier: MacroTiming | None) -> MacroTiming | None:
        """This model's timing, with what it leaves unstated taken from the `earlier` one."""
        if self.timing is None or earlier is None:
            return self.timing or earlier
        if not earlier.registered and {"delay_ns", "registered"}.issubset(self.unstated):
            return earlier  # a combinational macro stays so
        keys = ("delay_ns", "setup_ns", "clock") if self.timing.registered else ("delay_ns",)
        kept = {key: getattr(earlier, key) for key in keys if key in self.unstated}
        return replace(self.timing, **kept)


@dataclass(frozen=True, slots=True)
class Constraints:
    """What must hold. With no corners, the design's own clock counts, if it has one.

    `placement` holds named constraints, such as `OnEdge` and `MacroArray`, which join the design's.

    They are refused on a design that could never meet them, unless it already had that fault:

    - A macro that they fix must be on the die and the pitch, off blockages, in an allowed
      orientation, and fixed only once.
    - A fixed macro must not overlap another, halos included. It must lie inside its own fence, and
      outside other exclusive fences and domains.
    - A fence or a domain must reach onto the die, and have room for each of its macros.
    - The macros with their halos must not need more area than their fence or the die has.
    """

    corners: tuple[Corner, ...] = ()
    regions: tuple[Region, ...] = ()
    domains: tuple[Domain, ...] = ()
    margins: tuple[Margin, ...] = ()
    anchors: tuple[Anchor, ...] = ()
    placement: tuple[Constraint, ...] = ()

    def __post_init__(self) -> None:
        check_tuples(self, corners=Corner, regions=Region, domains=Domain)
        check_tuples(self, margins=Margin, anchors=Anchor, placement=Constraint)
        check_distinct("constraints", [constraint.name for constraint in self.placement])
        checked_int("the number of corners", len(self.corners), 0, MAX_CORNERS)
        check_distinct("corners", [corner.name for corner in self.corners])
        areas = [region.fence.name for region in self.regions] + [d.name for d in self.domains]
        check_distinct("fences or domains", areas)
        check_distinct("fixed macros", [anchor.macro for anchor in self.anchors])


@dataclass(frozen=True, slots=True)
class Goals:
    """What is aimed at: a least frequency, and budgets for the grader's area and for power."""

    frequency_mhz: float | None = None
    area: float | None = None
    power_mw: float | None = None

    def __post_init__(self) -> None:
        check_optional(self, SMALLEST, "frequency_mhz", "area", "power_mw")


@dataclass(frozen=True, repr=False)
class Intent:
    """Constraints and goals, with any timing data that the design's files lack.

    `hash` names the version of the store that it came from. One that is built or altered in Python
    has a hash of its content instead, so it cannot pass for a stored version. `unchecked` is what
    its files state and it could not keep. `waivers` are the kinds and keys of unchecked things that
    the owner accepts.

    A design is saved without its intent. While it has one, `dataclasses.replace` is refused for its
    macros, fences, constraints and timing.
    """

    constraints: Constraints = field(default_factory=Constraints)
    goals: Goals = field(default_factory=Goals)
    timing: DesignTiming = field(default_factory=DesignTiming)
    models: tuple[MacroModel, ...] = ()
    complete: bool = True
    unchecked: tuple[Unchecked, ...] = ()
    waivers: tuple[str, ...] = ()
    focus: tuple[str, ...] = field(init=False, default=())
    _version: str | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        check_type(Constraints, "constraints", self.constraints)
        check_type(Goals, "goals", self.goals)
        check_type(DesignTiming, "timing", self.timing)
        check_tuples(self, models=MacroModel, unchecked=Unchecked, waivers=str)
        set_frozen(self, "complete", bool(self.complete))

    def __repr__(self) -> str:
        return f"<Intent {self.hash[:12]}{'' if self.complete else ', incomplete'}>"

    @cached_property
    def hash(self) -> str:
        if self._version:
            return self._version
        content = [self.constraints, self.goals, self.timing, self.models, self.complete]
        return content_hash([*content, *self.unchecked, *self.waivers])

    def focused(self, corners: Iterable[str]) -> "Intent":
        """The same version, for searches that time only these corners. A verdict times all."""
        names = tuple_of(str, "corners", corners)
        if not names:
            raise InputError("no corner is named; name at least one")
        for name in names:
            check_choice("a corner", name, [corner.name for corner in self.constraints.corners])
        same = sealed(self, self._version)
        set_frozen(same, "focus", names)
        return same


def sealed(intent: Intent, version: str | None) -> Intent:
    """For the store, which alone gives an intent the hash of a version."""
    copy = replace(intent)
    set_frozen(copy, "_version", version)
    return copy
