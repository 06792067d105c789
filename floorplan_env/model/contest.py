"""What a case of the ICCAD 2026 FloorSet contest adds to a design."""

from dataclasses import dataclass

from floorplan_env.errors import InputError, check_choice
from floorplan_env.model.checks import check_distinct, check_numbers, set_frozen, tuple_of

SIDES = ("left", "right", "top", "bottom")  # in the order of FloorSet's bits

# The contest's tolerances.
TOUCH_TOLERANCE = 1e-6  # of an overlap, and of a block on the boundary
SIZE_TOLERANCE = 1e-4  # of a fixed shape, and of a preplaced block's position
AREA_TOLERANCE = 0.01  # as a share of a soft block's area


@dataclass(frozen=True)
class Contest:
    """The rules of a [FloorSet](../floorset.md) case, which replace the die and aspect bounds.

    The cost's gaps are against `reference_hpwl` and `reference_area`. The rest are soft
    constraints, by the macros' names: the sides of the blocks' bounding box that a macro must
    touch, groups that must form one piece, and groups that must have one shape.
    """

    reference_hpwl: float
    reference_area: float
    boundary: tuple[tuple[str, tuple[str, ...]], ...] = ()
    abutting: tuple[tuple[str, ...], ...] = ()
    same_shape: tuple[tuple[str, ...], ...] = ()

    def __post_init__(self) -> None:
        check_numbers(self, positive=("reference_hpwl", "reference_area"))
        set_frozen(self, "boundary", tuple(map(_checked_sides, self.boundary)))
        check_distinct("macros of the boundary", [name for name, _ in self.boundary])
        for what in ("abutting", "same_shape"):
            groups = tuple(tuple_of(str, what, group) for group in getattr(self, what))
            names = [name for group in groups for name in group]
            if not all(groups) or len(set(names)) < len(names):
                raise InputError(f"{what} has an empty group, or a macro twice; correct it")
            set_frozen(self, what, groups)

    @property
    def names(self) -> set[str]:
        """Of every macro that a soft constraint binds."""
        grouped = (name for group in self.abutting + self.same_shape for name in group)
        return {*dict(self.boundary), *grouped}

    @property
    def most_violations(self) -> int:
        groups = self.abutting + self.same_shape
        return len(self.boundary) + sum(len(group) - 1 for group in groups)


def _checked_sides(row: tuple[str, tuple[str, ...]]) -> tuple[str, tuple[str, ...]]:
    if not isinstance(row, tuple | list) or len(row) != 2:
        raise InputError(f"boundary holds {row!r:.60}; give pairs of a macro's name and its sides")
    name, sides = row
    sides = tuple_of(str, f"the boundary of {name!r}", sides)
    if not sides:
        raise InputError(f"the boundary of {name!r} has no side; name one, or leave it out")
    for side in sides:
        check_choice("a side", side, SIDES)
    return name, tuple(side for side in SIDES if side in sides)
