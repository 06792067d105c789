"""Named constraints on where macros stand, the same in a design and in an intent.

What binds one macro becomes a keep-out (`keep_outs.py`) or a fixed position (`staying.py`). What
binds several becomes rows of one table (`relations.py`).
"""

from collections.abc import Iterable, Mapping
from dataclasses import MISSING, asdict, dataclass, field, fields
from typing import Any, ClassVar

from floorplan_env.errors import InputError, check_choice, errors_prefixed, suggestion
from floorplan_env.limits import MAX_MACROS, SMALLEST, checked_float, checked_int
from floorplan_env.model.checks import check_name, check_type, set_frozen, stated_fields, tuple_of
from floorplan_env.model.parts import Fence, Position
from floorplan_env.model.patterns import NameMatcher, natural_key

EVERY_MACRO = ("*",)
MAX_ABUTTING = 62  # macros in a group, as the kernels keep a bit for each

LEFT, BOTTOM, RIGHT, TOP = range(4)
# For each `edge`, sets of the die's sides. A macro must be on one side of every set.
EDGES: dict[str, tuple[tuple[int, ...], ...]] = {
    "left": ((LEFT,),),
    "right": ((RIGHT,),),
    "bottom": ((BOTTOM,),),
    "top": ((TOP,),),
    "bottom_left": ((BOTTOM,), (LEFT,)),
    "bottom_right": ((BOTTOM,), (RIGHT,)),
    "top_left": ((TOP,), (LEFT,)),
    "top_right": ((TOP,), (RIGHT,)),
    "any": ((LEFT, BOTTOM, RIGHT, TOP),),
    "any_corner": ((LEFT, RIGHT), (BOTTOM, TOP)),
}


@dataclass(frozen=True)
class Constraint:
    """What every placement constraint has: a `name`, and one pattern of `macros` or several.

    In a pattern, `*` and `?` are wildcards. One that is not a macro's whole name also matches the
    bits of that bus, and all below it in a `/` hierarchy.
    """

    KIND: ClassVar[str]  # as files spell it
    NOUN: ClassVar[str]  # as messages do
    FEWEST: ClassVar[int] = 1  # macros that it must match
    MOST: ClassVar[int] = MAX_MACROS
    BINDS_ALL: ClassVar[bool] = False  # whether a file may leave out `macros`

    name: str
    macros: tuple[str, ...]
    kind: str = field(init=False, repr=False)  # so that hashes tell the kinds apart

    def __post_init__(self) -> None:
        if type(self) is Constraint:
            raise InputError("Constraint is only a base; make one of its kinds, such as OnEdge")
        check_name(self.name)
        set_frozen(self, "kind", self.KIND)
        with errors_prefixed(self.title):
            given: Any = self.macros
            patterns = tuple_of(str, "macros", (given,) if isinstance(given, str) else given)
            if not patterns:
                raise InputError("macros is empty; name at least one")
            set_frozen(self, "macros", patterns)
            self._check()

    def _check(self) -> None:
        """Check the fields of one kind, and store them in their usual form."""

    def _check_length(self, name: str, least: float = 0.0) -> None:
        set_frozen(self, name, checked_float(name, getattr(self, name), least))

    @property
    def title(self) -> str:
        """Such as `the array 'banks'`."""
        return f"the {self.NOUN} {self.name!r}"


@dataclass(frozen=True)
class KeepOutArea(Constraint):
    """The macros' outlines stay off some `rectangles`, each (x, y, width, height).

    Those are in the coordinates of the chip's own files. Halos and standard cells may cover them.
    """

    KIND = "keep_out"
    NOUN = "keep-out"
    BINDS_ALL = True

    rectangles: tuple[tuple[float, float, float, float], ...]

    def _check(self) -> None:
        set_frozen(self, "rectangles", Fence(self.name, self.rectangles).rectangles)


@dataclass(frozen=True)
class OnEdge(Constraint):
    """Each macro's outline is on an `edge` of the die, or `within` a distance of it.

    The edge is `left`, `right`, `bottom`, `top` or `any`, or a corner: `bottom_left`,
    `bottom_right`, `top_left`, `top_right` or `any_corner`.
    """

    KIND = "edge"
    NOUN = "edge constraint"

    edge: str
    within: float = 0.0

    def _check(self) -> None:
        if isinstance(self.edge, str):
            set_frozen(self, "edge", "_".join(self.edge.lower().replace("-", " ").split()))
        check_choice("edge", self.edge, EDGES)
        self._check_length("within")


@dataclass(frozen=True)
class Together(Constraint):
    """No two of the macros' outlines are further apart than `within`, in x or in y."""

    KIND = "together"
    NOUN = "group"
    FEWEST = 2

    within: float

    def _check(self) -> None:
        self._check_length("within")


@dataclass(frozen=True)
class Abutting(Constraint):
    """The macros form one piece, in which neighbours touch, halos included.

    Two touch if they have at least the `share` of the shorter of their facing sides in common. With
    a share of 0 any length counts, but a corner alone never does.
    """

    KIND = "abutting"
    NOUN = "abutting group"
    FEWEST = 2
    MOST = MAX_ABUTTING

    share: float = 0.25

    def _check(self) -> None:
        self._check_length("share")
        if self.share > 1:
            raise InputError(f"share is {self.share:g}; give a number from 0 to 1")


@dataclass(frozen=True)
class MacroArray(Constraint):
    """Macros of one outline, in rows of so many `columns`, filled from the lower left.

    They go in the order of the patterns, and within a pattern by name, with `ram2` before `ram10`.
    `spacing` is the gap between outlines: one length, or one for x and one for y. It widens to what
    the halos and the pitch need. Each macro may be mirrored, and all may turn together.
    """

    KIND = "array"
    NOUN = "array"
    FEWEST = 2

    columns: int
    spacing: tuple[float, float] = (0.0, 0.0)

    def _check(self) -> None:
        columns: Any = self.columns
        if isinstance(columns, float) and columns.is_integer():
            columns = int(columns)
        set_frozen(self, "columns", checked_int("columns", columns, 1, MAX_MACROS))
        given: Any = self.spacing
        gaps = given if isinstance(given, list | tuple) else (given, given)
        if len(gaps) != 2:
            raise InputError(f"spacing is {given!r:.60}; give one length, or two for x and y")
        set_frozen(self, "spacing", tuple(checked_float("spacing", gap, 0.0) for gap in gaps))


@dataclass(frozen=True)
class SameShape(Constraint):
    """The macros' outlines all have one width and one height, as they stand."""

    KIND = "same_shape"
    NOUN = "same-shape group"
    FEWEST = 2


@dataclass(frozen=True)
class Channel(Constraint):
    """Two of the macros that face each other either touch, halos included, or leave `width`.

    So do each of them and the die's edge. The width is measured between outlines.
    """

    KIND = "channel"
    NOUN = "channel constraint"
    BINDS_ALL = True

    width: float

    def _check(self) -> None:
        self._check_length("width", SMALLEST)


@dataclass(frozen=True)
class Stay(Constraint):
    """The macros are fixed where the design's own files have them, or else at these `positions`.

    Those are by name, as a placement's `macros` are, which may be given whole.
    """

    KIND = "stay"
    NOUN = "stay constraint"

    positions: tuple[tuple[str, Position], ...] | None = None

    def _check(self) -> None:
        if self.positions is None:
            return
        try:
            positions = dict(self.positions)
        except (TypeError, ValueError):
            raise InputError(
                f"positions is {self.positions!r:.60}; give a placement's macros"
            ) from None
        for name, position in positions.items():
            check_name(name)
            check_type(Position, "positions", position)
        set_frozen(self, "positions", tuple(sorted(positions.items())))


KINDS: dict[str, type[Constraint]] = {
    one.KIND: one
    for one in (KeepOutArea, OnEdge, Together, Abutting, MacroArray, SameShape, Channel, Stay)
}


def members_of(constraint: Constraint, names: NameMatcher) -> list[int]:
    """The indices of its macros, in order. A pattern that matches none is taken for a typo."""
    members: dict[int, None] = {}
    for pattern in constraint.macros:
        if not (found := names.exactly(pattern) or names.indices([pattern])):
            raise InputError(
                f"{constraint.title} names {pattern!r}, which matches no macro"
                f"{suggestion(pattern, names.names)}; correct it, and check that it is for this "
                "design"
            )
        members |= dict.fromkeys(sorted(found, key=lambda i: natural_key(names.names[i])))
    if not constraint.FEWEST <= len(members) <= constraint.MOST:
        raise InputError(
            f"{constraint.title} matches {len(members):,} of the macros, and needs from "
            f"{constraint.FEWEST} to {constraint.MOST:,}; correct its patterns"
        )
    return list(members)


def titles(constraints: Iterable[Constraint]) -> str:
    """Such as `the array 'a' and the keep-out 'b'`."""
    *most, last = dict.fromkeys(constraint.title for constraint in constraints)
    return f"{', '.join(most)} and {last}" if most else last


def fields_of(constraint: Constraint) -> dict[str, Any]:
    """As files hold it, without what is left at its default."""
    stated: dict[str, Any] = {"kind": constraint.kind} | stated_fields(constraint)
    if "positions" in stated:
        stated["positions"] = [
            {"name": name} | {key: value for key, value in asdict(at).items() if value is not None}
            for name, at in stated["positions"]
        ]
    return stated


def constraint_from(given: Mapping[str, Any]) -> Constraint:
    """The inverse of `fields_of`, for what a user has written."""
    stated = dict(given)
    kind = stated.pop("kind", None)
    if isinstance(kind, str):
        kind = kind.lower().replace("-", "_")
    check_choice("kind", kind, KINDS)
    made = KINDS[kind]
    if made.BINDS_ALL:
        stated.setdefault("macros", EVERY_MACRO)
    known = {one.name: one.default is MISSING for one in fields(made) if one.init}
    if unknown := stated.keys() - known.keys():
        key = min(unknown)
        raise InputError(
            f"the kind {kind} has no field {key!r}{suggestion(key, list(known))}; "
            f"its fields are {', '.join(known)}"
        )
    for key, is_required in known.items():
        if is_required and key not in stated:
            raise InputError(f"the kind {kind} needs the field {key!r}; add it")
    if stated.get("positions") is not None:
        stated["positions"] = positions_from(stated["positions"])
    return made(**stated)


def positions_from(rows: Any) -> dict[str, Position]:
    """From rows as a placement's JSON has them."""
    try:
        return {
            row["name"]: Position(**{key: row[key] for key in row if key != "name"}) for row in rows
        }
    except (TypeError, KeyError):
        raise InputError(
            f"positions is {rows!r:.60}; give a list of objects, each with name, x and y, and "
            "perhaps orientation, width and height"
        ) from None
