"""`Stay` constraints as fixed positions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import singledispatch

from floorplan_env.errors import InputError
from floorplan_env.model.constraints import Constraint, Stay, members_of, titles
from floorplan_env.model.parts import Macro, Position
from floorplan_env.model.patterns import NameMatcher
from floorplan_env.model.source import ChipSource


@singledispatch
def own_position(notes: object, macro: Macro) -> Position | None:
    """Where a chip's own files have a macro, in their coordinates, if they place it.

    Each reader registers the type of its `ChipSource.notes`.
    """
    return None


def with_stays(
    macros: Sequence[Macro],
    constraints: Sequence[Constraint],
    source: ChipSource | None,
    origin: tuple[float, float],
) -> tuple[tuple[Macro, ...], tuple[Constraint, ...]]:
    """Fix the macros of each `Stay`, and write their positions into it.

    A design that is then saved, or whose macros are freed, no longer needs its own files.
    """
    held = list(macros)
    stated = list(constraints)
    names = NameMatcher([macro.name for macro in macros])
    holders: dict[int, tuple[Stay, Position]] = {}
    for number, stay in enumerate(constraints):
        if not isinstance(stay, Stay):
            continue
        given = {name.replace("\\", ""): at for name, at in stay.positions or ()}
        positions = []
        for i in members_of(stay, names):
            if stay.positions is None:
                at = _position_in_files(stay, macros[i], source, origin)
            else:
                at = _given_position(stay, macros[i], given)
            first, there = holders.setdefault(i, (stay, at))
            if there != at:
                raise InputError(
                    f"{titles([first, stay])} hold {macros[i].name!r} at two positions; "
                    "take it out of one"
                )
            held[i] = _fixed_at(macros[i], at)
            positions.append((macros[i].name, at))
        stated[number] = replace(stay, positions=tuple(positions))
    return tuple(held), tuple(stated)


def _position_in_files(
    stay: Stay, macro: Macro, source: ChipSource | None, origin: tuple[float, float]
) -> Position:
    if macro.fixed:
        return macro.fixed
    if source is None or (at := own_position(source.notes, macro)) is None:
        raise InputError(
            f"{stay.title} holds {macro.name!r} where it is, and the design's own files give it no "
            "position; name a placement that has it"
        )
    return replace(at, x=round(at.x - origin[0], 10), y=round(at.y - origin[1], 10))


def _given_position(stay: Stay, macro: Macro, positions: Mapping[str, Position]) -> Position:
    """A placement may leave out the macros that the design fixes."""
    if (at := positions.get(macro.name.replace("\\", ""), macro.fixed)) is None:
        raise InputError(
            f"{stay.title} holds {macro.name!r} where it is, and its placement does not place it; "
            "name one that does, or narrow the patterns"
        )
    return at


def _fixed_at(macro: Macro, at: Position) -> Macro:
    """A soft block keeps the shape that it has there."""
    if macro.aspect and at.width and at.height:
        macro = replace(macro, width=at.width, height=at.height)
    return replace(macro, fixed=replace(at, width=None, height=None))


def moved_stays(constraints: Sequence[Constraint], x: float, y: float) -> tuple[Constraint, ...]:
    """For a die whose corner has moved to that point."""

    def moved(stay: Stay) -> Stay:
        rows = ((name, replace(at, x=at.x - x, y=at.y - y)) for name, at in stay.positions or ())
        return replace(stay, positions=tuple(rows))

    return tuple(moved(one) if isinstance(one, Stay) else one for one in constraints)
