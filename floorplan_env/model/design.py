"""A whole design: an immutable die, macros and nets, with a content hash."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from floorplan_env.errors import InputError, check_choice, suggestion, warn
from floorplan_env.limits import MAX_GRID, SMALLEST, check_size, checked_float
from floorplan_env.model.checks import (
    T,
    check_distinct,
    check_name,
    check_type,
    content_hash,
    set_frozen,
    tuple_of,
)
from floorplan_env.model.constraints import Constraint, members_of
from floorplan_env.model.contest import TOUCH_TOLERANCE, Contest
from floorplan_env.model.delays import DesignTiming, WireRC
from floorplan_env.model.intent import Intent
from floorplan_env.model.liberty import Library
from floorplan_env.model.parts import Blockage, Cluster, Die, Fence, Macro, Net, Terminal
from floorplan_env.model.patterns import NameMatcher
from floorplan_env.model.routing import Routing
from floorplan_env.model.score import TOLERANCE, hpwl_scale
from floorplan_env.model.source import ChipSource
from floorplan_env.model.staying import with_stays
from floorplan_env.model.unchecked import Unchecked

MASKPLACE = "maskplace"  # the view that the RL papers place
VIEWS = ("clustered", "macros", MASKPLACE)


class PinTable(NamedTuple):
    """Every pin, net after net. Nodes are numbered macros first, then clusters, then terminals."""

    starts: NDArray[np.int64]  # each net's first pin
    net: NDArray[np.int64]
    node: NDArray[np.int64]
    offset: NDArray[np.float64]  # (pins, 2)
    relative: NDArray[np.bool_]
    weights: NDArray[np.float64]  # one for each net


class Binding(NamedTuple):
    """The fields that an intent has changed, by name."""

    intent: Intent
    before: dict[str, Any]
    after: dict[str, Any]


class Deferral(NamedTuple):
    """What a `deferred` design has in place of its parts."""

    blueprint: Any  # the arrays that the exact environments play
    build: "Callable[[], Design]"


@dataclass(frozen=True, repr=False)
class Design:
    """A placement problem. With a `pitch`, positions must be multiples of it.

    `origin` is where the die's lower-left corner lies in the coordinates of the chip's own files,
    and `view` says what became of its standard cells. `intent` is set by `load_design`. A
    `generated` design owns its timing model, so what it leaves out is no placeholder. Any other
    takes its delays from `libraries` and `wire_rc`. `unchecked` is what its files left open or its
    reader left out, of all that timing and power depend on. `constraints` are named rules on
    where macros stand, such as `OnEdge` and `MacroArray`. A `contest` makes it a FloorSet case.
    """

    name: str
    die: Die
    macros: tuple[Macro, ...]
    nets: tuple[Net, ...] = ()
    terminals: tuple[Terminal, ...] = ()
    blockages: tuple[Blockage, ...] = ()
    clusters: tuple[Cluster, ...] = ()
    pitch: float | None = None
    fences: tuple[Fence, ...] = ()
    routing: Routing | None = None
    origin: tuple[float, float] = (0.0, 0.0)
    view: str | None = None
    timing: DesignTiming | None = None
    intent: Intent | None = None
    libraries: tuple[Library, ...] = ()
    wire_rc: WireRC | None = field(default=None, compare=False)
    unchecked: tuple[Unchecked, ...] = field(default=(), compare=False)
    generated: bool = field(default=False, compare=False)
    constraints: tuple[Constraint, ...] = ()
    contest: Contest | None = None
    _source: ChipSource | None = field(default=None, compare=False)
    _binding: Binding | None = field(default=None, compare=False)
    _without_intent: "Design | None" = field(init=False, compare=False, default=None)
    _loose: "Design | None" = field(init=False, compare=False, default=None)
    _deferral: Deferral | None = field(init=False, compare=False, default=None)
    _nodes: dict[str, int] = field(init=False, compare=False)
    _derived: dict[Any, Any] = field(init=False, compare=False, default_factory=dict)

    def __post_init__(self) -> None:
        check_name(self.name)
        check_type(Die, "die", self.die)
        for what, kind in _PARTS.items():
            set_frozen(self, what, tuple_of(kind, what, getattr(self, what)))
        if self.pitch is not None:
            set_frozen(self, "pitch", checked_float("pitch", self.pitch, SMALLEST))
        if not self.macros:
            raise InputError("the design has no macros; add at least one")
        check_size(len(self.macros), self.pin_count)
        set_frozen(self, "_nodes", self._number_nodes())
        self._check_pins()
        self._check_fences()
        if self.timing == DesignTiming():
            set_frozen(self, "timing", None)
        for what, kind in (("routing", Routing), ("timing", DesignTiming), ("intent", Intent)):
            if getattr(self, what) is not None:
                check_type(kind, what, getattr(self, what))
        if not isinstance(self.origin, tuple | list) or len(self.origin) != 2:
            raise InputError(f"origin is {self.origin!r:.60}; give two numbers, (x, y)")
        set_frozen(self, "origin", tuple(checked_float("origin", value) for value in self.origin))
        if self.view is not None:
            check_choice("view", self.view, VIEWS)
        if self.constraints:
            self._apply_constraints()
        if self.contest is not None:
            self._check_contest(self.contest)
        self._check_binding()

    def _number_nodes(self) -> dict[str, int]:
        nodes: dict[str, int] = {}
        for part in (self.macros, self.clusters, self.terminals):
            for node in part:
                if node.name in nodes:
                    raise InputError(f"the name {node.name!r} is used twice; rename one")
                nodes[node.name] = len(nodes)
        return nodes

    def _check_pins(self) -> None:
        for index, net in enumerate(self.nets):
            for pin in net.pins:
                if pin.node not in self._nodes:
                    raise InputError(
                        f"nets[{index}]: no macro, cluster or terminal is named {pin.node!r}"
                        f"{suggestion(pin.node, list(self._nodes))}; add it or correct the pin"
                    )

    def _check_fences(self) -> None:
        check_distinct("fences", [fence.name for fence in self.fences])
        names = {fence.name: fence for fence in self.fences}
        for macro in self.macros:
            if macro.fence is not None and macro.fence not in names:
                raise InputError(
                    f"the macro {macro.name!r} names the fence {macro.fence!r}, and there is none"
                    f"{suggestion(macro.fence, list(names))}; add it or correct the name"
                )

    def _check_contest(self, contest: Contest) -> None:
        check_type(Contest, "contest", contest)
        names = [macro.name for macro in self.macros]
        for name in sorted(contest.names.difference(names)):
            raise InputError(
                f"contest: no macro is named {name!r}{suggestion(name, names)}; correct the name"
            )

    def _apply_constraints(self) -> None:
        """Check their names and patterns, and fix the macros that stay."""
        check_distinct("constraints", [constraint.name for constraint in self.constraints])
        macros, constraints = with_stays(self.macros, self.constraints, self._source, self.origin)
        set_frozen(self, "macros", macros)
        set_frozen(self, "constraints", constraints)
        constrained_macros(self)

    def _check_binding(self) -> None:
        """No design may carry an intent's hash without keeping to it."""
        if self.intent is None:
            set_frozen(self, "_binding", None)
        elif self._binding is None or self._binding.intent is not self.intent:
            raise InputError("the intent has not been applied; use load_design(design, intent=...)")
        elif any(getattr(self, key) != value for key, value in self._binding.after.items()):
            raise InputError(
                "the macros, fences, constraints and timing of a design under an intent cannot be "
                "changed; change the design first, and then apply the intent"
            )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_derived": {}}

    def __repr__(self) -> str:
        return (
            f"<Design {self.name!r}: {len(self.macros)} macros and {len(self.nets)} nets "
            f"on {self.die.width:g} x {self.die.height:g}>"
        )

    @property
    def pin_count(self) -> int:
        return sum(len(net.pins) for net in self.nets)

    @property
    def macro_area(self) -> float:
        return math.fsum(macro.area for macro in self.macros)

    @property
    def tolerance(self) -> float:
        """Lengths closer than this are equal."""
        if self.contest:
            return TOUCH_TOLERANCE
        return TOLERANCE * max(self.die.width, self.die.height)

    @cached_property
    def hpwl_scale(self) -> float:
        """The HPWL at which R_hpwl reaches 0."""
        total = math.fsum(net.weight for net in self.nets)
        return hpwl_scale(self.die.width, self.die.height, total)

    @cached_property
    def hash(self) -> str:
        """SHA-256 of everything but the design's own name, the same in every release."""
        parts = {what: getattr(self, what) for what in ("die", "pitch", "routing", "view", *_PARTS)}
        parts["origin"] = any(self.origin) and self.origin
        parts |= {"timing": self.timing, "intent": self.intent and self.intent.hash}
        parts["contest"] = self.contest
        content = {what: value for what, value in parts.items() if value}
        return content_hash(content)

    @cached_property
    def _pins(self) -> PinTable:
        pins = [pin for net in self.nets for pin in net.pins]
        degrees = np.array([len(net.pins) for net in self.nets], np.int64)
        return PinTable(
            starts=np.cumsum(degrees) - degrees,
            net=np.repeat(np.arange(len(degrees)), degrees),
            node=np.array([self._nodes[pin.node] for pin in pins], np.int64),
            offset=np.column_stack([[pin.dx for pin in pins], [pin.dy for pin in pins]]),
            relative=np.array([pin.relative for pin in pins], np.bool_),
            weights=np.array([net.weight for net in self.nets], np.float64),
        )


_PARTS: dict[str, type] = {
    "macros": Macro,
    "nets": Net,
    "terminals": Terminal,
    "blockages": Blockage,
    "clusters": Cluster,
    "fences": Fence,
    "libraries": Library,
    "constraints": Constraint,
}


class _BuiltOnFirstUse:
    """A field of `Design`. Python asks this only if an instance lacks it, as deferred ones do."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, design: Design | None, owner: type) -> Any:
        if design is None or design._deferral is None:
            raise AttributeError(self._name)
        built = vars(design._deferral.build())
        vars(design).update({name: built[name] for name in _DEFERRED_FIELDS})
        return built[self._name]


_DEFERRED_FIELDS = ("macros", "nets", "terminals", "_nodes")
for _name in _DEFERRED_FIELDS:
    setattr(Design, _name, _BuiltOnFirstUse(_name))


def deferred(name: str, die: Die, deferral: Deferral) -> Design:
    """A design of macros, nets and terminals alone, which are built when they are first read.

    Building them takes longer than an episode, and an environment needs only the blueprint.
    """
    design = object.__new__(Design)
    vars(design).update(name=name, die=die, _deferral=deferral, _derived={})
    return design


def deferral_of(design: Design) -> Deferral | None:
    return design._deferral


def node_names(design: Design) -> list[str]:
    """In the order in which `PinTable` numbers them."""
    return list(design._nodes)


def masters_of(design: Design) -> list[str | None]:
    """For each node. A port and a cluster have none."""
    macros = [macro.master for macro in design.macros]
    return macros + [None] * len(design.clusters) + [one.master for one in design.terminals]


def pin_table(design: Design) -> PinTable:
    return design._pins


def cached_on(design: Design, make: Callable[[Design], T]) -> T:
    """`make(design)`, which is called once and then lives as long as the design."""
    if make not in design._derived:
        design._derived[make] = make(design)
    made: T = design._derived[make]
    return made


def constrained_macros(design: Design) -> list[tuple[Constraint, list[int]]]:
    """Each of its constraints, with the places of the macros that it binds."""
    return cached_on(design, _constrained_macros) if design.constraints else []


def _constrained_macros(design: Design) -> list[tuple[Constraint, list[int]]]:
    names = NameMatcher([macro.name for macro in design.macros])
    return [(constraint, members_of(constraint, names)) for constraint in design.constraints]


def own_grid(design: Design) -> int | None:
    """The cells along the die, if its view is of a grid and its pitch is one cell."""
    if design.view != MASKPLACE or not design.pitch:
        return None
    cells = design.die.width / design.pitch
    return round(cells) if math.isclose(cells, round(cells)) and cells < MAX_GRID + 1 else None


def source_of(design: Design) -> ChipSource | None:
    return design._source


def as_loaded(design: Design) -> Design:
    """The user's design, if this one is a placer's copy of it with margins."""
    return design._loose or design


def square_side(macros: tuple[Macro, ...], dead_space: float) -> float:
    """The side of the square that holds the macros' area and that share of it more.

    It is rounded down if every macro's stated size is a whole number.
    """
    dead_space = checked_float("dead space", dead_space, 0.0)
    side = math.sqrt(math.fsum(macro.area for macro in macros) * (1 + dead_space))
    sizes = [(m.width, m.height) if m.soft_area is None else (m.soft_area,) for m in macros]
    if all(value.is_integer() for size in sizes for value in size):
        return math.floor(side * (1 + 1e-12))
    return side


def with_dead_space(design: Design, dead_space: float) -> Design:
    side = square_side(design.macros, dead_space)
    return replace(design, die=Die(side, side))


def with_halo(design: Design, halo: float | Sequence[float]) -> Design:
    """Every hard macro with a halo at least this wide. A pair is for x and y in orientation N."""
    widths = halo if isinstance(halo, tuple | list) else (halo, halo)
    if len(widths) != 2:
        raise InputError(f"halo is {halo!r:.60}; give one width, or two for x and y")
    x, y = (checked_float("halo", width, 0.0) for width in widths)
    sides = x, y, x, y
    if any(sides) and (soft := sum(macro.aspect is not None for macro in design.macros)):
        warn(f"{design.name}: {soft:,} soft blocks get no halo; add the margin to their areas")
    macros = [
        macro if macro.aspect else replace(macro, halo=np.maximum(macro.halo, sides).tolist())
        for macro in design.macros
    ]
    source = design._source and replace(design._source, halo_given=True)
    return replace(design, macros=tuple(macros), _source=source)
