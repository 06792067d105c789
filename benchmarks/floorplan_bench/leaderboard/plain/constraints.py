"""What a placement breaks of its design's named constraints."""

import math
import re
from collections.abc import Iterator
from itertools import combinations

from floorplan_bench.leaderboard.plain.shapes import Body, Box, overlap
from floorplan_env.model.constraints import (
    Abutting,
    Channel,
    Constraint,
    KeepOutArea,
    MacroArray,
    OnEdge,
    SameShape,
    Together,
)
from floorplan_env.model.design import Design
from floorplan_env.model.parts import Macro

SIDES = ("left", "bottom", "right", "top")
QUARTER_TURNS = ("W", "E", "FW", "FE")


class ConstraintChecker:
    """Of the macros that stand somewhere. `Stay` has already made its own macros fixed."""

    def __init__(self, design: Design, bodies: dict[str, Body], gap: float) -> None:
        self._design = design
        self._bodies = bodies
        self._gap = gap
        self._members = [(one, members(design, one)) for one in design.constraints]

    def faulty(self) -> set[str]:
        """The macros that break one by themselves."""
        return {
            macro.name
            for constraint, macros in self._members
            for macro in macros
            if macro.name in self._bodies and self._is_faulty(constraint, macro)
        }

    def violations(self) -> int:
        """One for each pair that breaks one, and for each extra piece of an abutting group."""
        return sum(self._violations(constraint, macros) for constraint, macros in self._members)

    def _is_closed(self, distance: float) -> bool:
        """Whether a gap is none, or too small for a step of the pitch."""
        return distance <= max(self._gap, (self._design.pitch or 0) - self._gap)

    def _to_sides(self, box: Box) -> Box:
        die = self._design.die
        return box[0], box[1], die.width - box[2], die.height - box[3]

    def _is_faulty(self, constraint: Constraint, macro: Macro) -> bool:
        body = self._bodies[macro.name]
        distances = self._to_sides(body.box)
        if isinstance(constraint, KeepOutArea):
            x0, y0 = self._design.origin
            areas = (
                (x - x0, y - y0, x - x0 + w, y - y0 + h) for x, y, w, h in constraint.rectangles
            )
            return any(overlap(body.box, area, self._gap) for area in areas)
        if isinstance(constraint, OnEdge):
            on = {
                side
                for side, distance in zip(SIDES, distances, strict=True)
                if distance <= constraint.within + self._gap or self._is_closed(distance)
            }
            if constraint.edge == "any_corner":
                return not (on & {"left", "right"} and on & {"bottom", "top"})
            return not (on if constraint.edge == "any" else on >= set(constraint.edge.split("_")))
        if isinstance(constraint, Channel):
            return any(
                distance < constraint.width - self._gap and not self._is_closed(from_halo)
                for distance, from_halo in zip(
                    distances, self._to_sides(body.padded(macro.halo)), strict=True
                )
            )
        return False

    def _violations(self, constraint: Constraint, macros: list[Macro]) -> int:
        placed = [(site, m) for site, m in enumerate(macros) if m.name in self._bodies]
        if isinstance(constraint, Abutting):
            is_judged = len(placed) == len(macros) and not all(macro.fixed for macro in macros)
            return self._pieces(constraint, macros) - 1 if is_judged else 0
        if not isinstance(constraint, Together | SameShape | MacroArray | Channel):
            return 0
        spacing = _spacing(constraint, macros) if isinstance(constraint, MacroArray) else []
        count = 0
        for (i, one), (j, two) in combinations(placed, 2):
            a, b = self._bodies[one.name].box, self._bodies[two.name].box
            if isinstance(constraint, Together):
                is_broken = max(_gaps(a, b)) > constraint.within + self._gap
            elif isinstance(constraint, Channel):
                is_broken = any(
                    shared > self._gap
                    and apart < constraint.width - self._gap
                    and not self._is_closed(from_halos)
                    for _, shared, apart, from_halos in self._facing(one, two)
                )
            else:
                is_broken = any(abs(_length(a, k) - _length(b, k)) > self._gap for k in (0, 1))
            if isinstance(constraint, MacroArray):
                columns = constraint.columns
                steps = j % columns - i % columns, j // columns - i // columns
                for k in (0, 1):
                    due = steps[k] * self._rounded_up(_length(a, k) + spacing[k])
                    is_broken |= abs(b[k] - a[k] - due) > self._gap
            count += is_broken and not (one.fixed and two.fixed)
        return count

    def _rounded_up(self, length: float) -> float:
        pitch = self._design.pitch
        return math.ceil((length - self._gap / 2) / pitch) * pitch if pitch else length

    def _facing(self, one: Macro, two: Macro) -> Iterator[tuple[float, float, float, float]]:
        """On each axis: the shorter facing side, what they share, and the bare and padded gaps."""
        a, b = self._bodies[one.name], self._bodies[two.name]
        bare = _gaps(a.box, b.box)
        padded = _gaps(a.padded(one.halo), b.padded(two.halo))
        for axis in (0, 1):
            shorter = min(_length(a.box, 1 - axis), _length(b.box, 1 - axis))
            yield shorter, -bare[1 - axis], bare[axis], padded[axis]

    def _pieces(self, group: Abutting, macros: list[Macro]) -> int:
        piece = {macro.name: macro.name for macro in macros}
        for one, two in combinations(macros, 2):
            if any(
                shared >= max(group.share * shorter - self._gap, 2 * self._gap)
                and from_halos >= -self._gap
                and self._is_closed(from_halos)
                for shorter, shared, _, from_halos in self._facing(one, two)
            ):
                old, new = piece[one.name], piece[two.name]
                piece = {name: new if own == old else own for name, own in piece.items()}
        return len(set(piece.values()))


def _length(box: Box, axis: int) -> float:
    return box[axis + 2] - box[axis]


def _gaps(a: Box, b: Box) -> list[float]:
    """In x and in y; negative where they overlap."""
    return [max(a[k], b[k]) - min(a[k + 2], b[k + 2]) for k in (0, 1)]


def _spacing(array: MacroArray, macros: list[Macro]) -> list[float]:
    gaps = list(array.spacing)
    for macro in macros:
        for orientation in macro.orientations:
            for side, width in enumerate(macro.halo):
                axis = (side + (orientation in QUARTER_TURNS)) % 2
                gaps[axis] = max(gaps[axis], 2 * width)
    return gaps


def members(design: Design, constraint: Constraint) -> list[Macro]:
    """In the order of the patterns, and then of the names, whose numbers count by value."""
    by_name = {macro.name.replace("\\", ""): macro for macro in design.macros}
    found: dict[str, Macro] = {}
    for pattern in (pattern.replace("\\", "") for pattern in constraint.macros):
        names = [pattern]
        if pattern not in by_name:
            wild = re.escape(pattern).replace(r"\*", ".*").replace(r"\?", ".")
            names = [name for name in by_name if re.fullmatch(rf"{wild}([/\[].*)?", name)]
        for name in sorted(names, key=lambda name: _by_value(by_name[name].name)):
            found.setdefault(name, by_name[name])
    return list(found.values())


def _by_value(name: str) -> list[tuple[str, int]]:
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d{0,100})", name)]
