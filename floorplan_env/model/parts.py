"""What a design is made of. Each part checks itself when it is built."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from floorplan_env.errors import InputError, check_choice
from floorplan_env.limits import MAX_FENCE_RECTANGLES, SMALLEST, checked_float
from floorplan_env.model.checks import check_name, check_numbers, check_type, set_frozen, tuple_of
from floorplan_env.model.delays import MacroTiming
from floorplan_env.model.orientation import ORIENTATIONS

Halo = tuple[float, float, float, float]
NO_HALO: Halo = (0.0, 0.0, 0.0, 0.0)
ROLES = ("driver", "sink", "bidirectional", "clock")


@dataclass(frozen=True, slots=True)
class Die:
    """The area to place in. Its lower-left corner is the origin, and y points up."""

    width: float
    height: float

    def __post_init__(self) -> None:
        check_numbers(self, positive=("width", "height"))


@dataclass(frozen=True, slots=True)
class Position:
    """The lower-left corner of an oriented outline.

    `width` and `height` choose a soft block's shape, as it is in orientation `N`.
    """

    x: float
    y: float
    orientation: str = "N"
    width: float | None = None
    height: float | None = None

    def __post_init__(self) -> None:
        check_numbers(self, ("x", "y"))
        check_choice("orientation", self.orientation, ORIENTATIONS)
        if (self.width is None) != (self.height is None):
            raise InputError("has half a shape; give both width and height, or neither")
        if self.width is not None:
            check_numbers(self, positive=("width", "height"))


def _aspect(aspect: Any) -> tuple[float, float]:
    bounds = tuple(aspect) if isinstance(aspect, Iterable) else ()
    if len(bounds) != 2:
        raise InputError(f"aspect is {aspect!r}; give two numbers, [low, high]")
    low, high = sorted(checked_float("aspect", bound, SMALLEST) for bound in bounds)
    return low, high


def checked_halo(halo: Any) -> Halo:
    sides = tuple(halo) if isinstance(halo, Iterable) else (halo,) * 4
    if len(sides) != 4:
        raise InputError(f"halo is {halo!r:.60}; give one width, or [left, bottom, right, top]")
    left, bottom, right, top = (checked_float("halo", side, 0.0) for side in sides)
    return left, bottom, right, top


@dataclass(frozen=True, slots=True)
class Macro:
    """A rectangle to place. `Macro.soft` makes one whose shape the placement may choose.

    Its `halo` is a margin that other macros and their halos must keep off: one width, or those on
    the left, bottom, right and top in orientation `N`. `fence` names the one it must stay inside,
    and `master` its cell in the LEF and Liberty files.
    """

    name: str
    width: float
    height: float
    orientations: tuple[str, ...] = ORIENTATIONS
    fixed: Position | None = None
    soft_area: float | None = None
    aspect: tuple[float, float] | None = None
    halo: Halo = NO_HALO
    fence: str | None = None
    timing: MacroTiming | None = None
    power_mw: float = 0.0
    master: str | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        check_name(self.name)
        if self.master is not None:
            check_name(self.master)
        check_numbers(self, positive=("width", "height"))
        allowed = tuple_of(str, "orientations", self.orientations)
        for orientation in allowed:
            check_choice("an orientation", orientation, ORIENTATIONS)
        if not allowed:
            raise InputError("orientations is empty; list at least one, or leave it out for all")
        set_frozen(self, "orientations", tuple(o for o in ORIENTATIONS if o in allowed))
        if (self.soft_area is None) != (self.aspect is None):
            raise InputError("a soft block needs both an area and an aspect; use Macro.soft")
        if self.aspect is not None:
            check_numbers(self, positive=("soft_area",))
            set_frozen(self, "aspect", _aspect(self.aspect))
        if not isinstance(self.fixed, Position | None):
            raise InputError(f"fixed is {self.fixed!r:.60}; give a Position, or None")
        if self.fixed is not None and self.fixed.width is not None:
            raise InputError("a fixed position has no shape; give the macro that width and height")
        if self.halo is not NO_HALO:
            set_frozen(self, "halo", checked_halo(self.halo))
        if self.aspect is not None and any(self.halo):
            raise InputError("a soft block has no halo; add the margin to its area")
        if self.fence is not None:
            check_name(self.fence)
        if self.timing is not None:
            check_type(MacroTiming, "timing", self.timing)
        set_frozen(self, "power_mw", checked_float("power_mw", self.power_mw, 0.0))

    @classmethod
    def soft(
        cls,
        name: str,
        area: float,
        aspect: tuple[float, float],
        orientations: tuple[str, ...] = ORIENTATIONS,
        fixed: Position | None = None,
    ) -> "Macro":
        """A block of at least `area`, with width / height between the two `aspect` bounds.

        Its `width` and `height` are those of the allowed shape nearest a square.
        """
        area = checked_float("area", area, SMALLEST)
        low, high = _aspect(aspect)
        ratio = min(max(1.0, low), high)
        width, height = math.sqrt(area * ratio), math.sqrt(area / ratio)
        return cls(name, width, height, orientations, fixed, area, (low, high))

    @property
    def area(self) -> float:
        """The required area."""
        return self.width * self.height if self.soft_area is None else self.soft_area


@dataclass(frozen=True, slots=True)
class Terminal:
    """A fixed point that nets reach, inside the die or not.

    It is a port of the design, or if it has a `master`, a fixed cell or a pad.
    """

    name: str
    x: float
    y: float
    master: str | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        check_name(self.name)
        if self.master is not None:
            check_name(self.master)
        check_numbers(self, ("x", "y"))


@dataclass(frozen=True, slots=True)
class Blockage:
    """A rectangle that movable macros must keep off."""

    x: float
    y: float
    width: float
    height: float

    def __post_init__(self) -> None:
        check_numbers(self, ("x", "y"), ("width", "height"))


@dataclass(frozen=True, slots=True)
class Fence:
    """A union of rectangles, each (x, y, width, height), which holds the macros that name it.

    Movable macros that name no fence must keep off an `exclusive` one.
    """

    name: str
    rectangles: tuple[tuple[float, float, float, float], ...]
    exclusive: bool = False

    def __post_init__(self) -> None:
        check_name(self.name)
        try:
            boxes = [Blockage(*rectangle) for rectangle in self.rectangles]
        except TypeError:
            boxes = []
        if not 0 < len(boxes) <= MAX_FENCE_RECTANGLES:
            raise InputError(
                f"rectangles is {self.rectangles!r:.60}; "
                f"give a list of 1 to {MAX_FENCE_RECTANGLES}, each (x, y, width, height)"
            )
        set_frozen(self, "rectangles", tuple((b.x, b.y, b.width, b.height) for b in boxes))
        set_frozen(self, "exclusive", bool(self.exclusive))


@dataclass(frozen=True, slots=True)
class Cluster:
    """A group of standard cells, which may overlap anything."""

    name: str
    width: float
    height: float

    def __post_init__(self) -> None:
        check_name(self.name)
        check_numbers(self, positive=("width", "height"))


@dataclass(frozen=True, slots=True)
class Pin:
    """A point on a node, as an offset from its centre in orientation `N`.

    A `relative` offset is a share of the node's width and height, so it follows a soft block's
    shape: 0.5 is the edge. For timing, `name` is the master's name for it, and `role` says what it
    is to its net: a `driver`, a `sink`, `bidirectional`, or a sink that takes a `clock`.
    """

    node: str
    dx: float = 0.0
    dy: float = 0.0
    relative: bool = False
    name: str | None = field(default=None, compare=False)
    role: str | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        check_name(self.node)
        check_numbers(self, ("dx", "dy"))
        set_frozen(self, "relative", bool(self.relative))
        if self.role is not None:
            check_choice("role", self.role, ROLES)


@dataclass(frozen=True, slots=True)
class Net:
    """Pins to be wired together. The first one drives, unless it has another role."""

    pins: tuple[Pin, ...]
    weight: float = 1.0
    name: str | None = None

    def __post_init__(self) -> None:
        set_frozen(self, "pins", tuple_of(Pin, "pins", self.pins))
        set_frozen(self, "weight", checked_float("weight", self.weight, 0.0))
        if self.weight:
            checked_float("weight", self.weight, SMALLEST)
        if self.name is not None:
            check_name(self.name)
        if not self.pins:
            raise InputError("the net has no pins; add some or remove it")
