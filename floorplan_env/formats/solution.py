"""Solutions of course floorplanners: `.floorplan`, `.rpt` and `.out`, which are only read.

Courses use these extensions for one another's forms, so the count of numbers in a row decides:
`NAME X Y TURNED`, `NAME LEFT BOTTOM RIGHT TOP` or `NAME X Y WIDTH HEIGHT TURNED`. `TURNED` is 1
for the orientation `W`. An HPWL stated above the rows is checked against them.
"""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from floorplan_env.errors import InputError, suggestion, warn
from floorplan_env.formats.lines import NUMBER, check_counts, read_rows, to_number, unreadable
from floorplan_env.formats.pl import is_size
from floorplan_env.model.design import Design, pin_table
from floorplan_env.model.geometry import geometry, net_boxes
from floorplan_env.model.parts import Macro, Position
from floorplan_env.model.placement import Placement

# The forms of a row, by the count of numbers in it.
_CORNER = 3
_OUTLINE = 4
_SIZED = 5
_FORMS = {
    _CORNER: "NAME X Y TURNED",
    _OUTLINE: "NAME LEFT BOTTOM RIGHT TOP",
    _SIZED: "NAME X Y WIDTH HEIGHT TURNED",
}
_FIGURE = re.compile(
    r"(Wirelength|Area|Blocks|Num[a-z]*Blocks|[a-z]+(?=\s*:))(?:\s*:\s*|\s+|$)(\S*)", re.IGNORECASE
)
_BARE = re.compile(rf"{NUMBER}(?:\s+{NUMBER})?")
# The numbers on each line above a report's rows: cost, HPWL, area, width and height, run time.
_REPORT = [1, 1, 1, 2, 1]
_HPWL_LINE = 1


@dataclass
class _Rows:
    macros: dict[str, Macro]
    placed: dict[str, Position] = field(default_factory=dict)
    figures: dict[str, float] = field(default_factory=dict)
    bare: list[list[float]] = field(default_factory=list)  # lines of numbers with no label
    contradicted: list[tuple[int, str]] = field(default_factory=list)
    form: int | None = None  # a key of `_FORMS`, which the first row sets

    def take(self, row: str, line: int) -> None:
        name, *words = row.split()
        if not self.placed and _BARE.fullmatch(row):
            self.bare.append([to_number("a figure", word) for word in row.split()])
        elif name not in self.macros and (figure := _FIGURE.fullmatch(row)):
            if figure[2]:
                self.figures[figure[1].lower()] = to_number(figure[1], figure[2])
        elif self.form and len(words) != self.form:
            raise unreadable(row, f"{_FORMS[self.form]}, like the rows above it")
        elif len(words) not in _FORMS:
            raise unreadable(row, " or ".join(_FORMS.values()))
        elif name not in self.macros:
            raise InputError(
                f"the design has no block named {name!r}{suggestion(name, list(self.macros))}; "
                "check that the file belongs to this design"
            )
        elif name in self.placed:
            raise InputError(f"{name!r} is placed twice; remove one row")
        else:
            self.form = len(words)
            at = _position(self.macros[name], words)
            self.placed[name] = at
            if self.form == _SIZED and at.orientation == "W" and not _is_turned(words[-1]):
                self.contradicted.append((line, name))

    @property
    def stated_hpwl(self) -> float | None:
        if [len(numbers) for numbers in self.bare] == _REPORT:
            return self.bare[_HPWL_LINE][0]
        return self.figures.get("wirelength")


def read_placement(path: Path, design: Design) -> Placement:
    rows = _Rows({macro.name: macro for macro in design.macros})
    counts = read_rows(path, rows.take)
    if not rows.placed:
        raise InputError(f"{path}: places no blocks; check that the file is whole")
    counts.stated |= {key: int(value) for key, value in rows.figures.items()}
    soft = sum(rows.macros[name].aspect is not None for name in rows.placed)
    total = len(rows.placed)
    check_counts(
        path, counts, Blocks=total, NumBlocks=total, NumHardBlocks=total - soft, NumSoftBlocks=soft
    )
    if rows.contradicted:
        line, name = rows.contradicted[0]
        warn(
            f"{path}: line {line}: the size contradicts TURNED for {len(rows.contradicted)} "
            f"blocks, first {name!r}; each was turned by a quarter to match its size"
        )
    placement = Placement(design, rows.placed)
    if rows.stated_hpwl is not None:
        _check_hpwl(path, rows.stated_hpwl, placement)
    return placement


def _position(macro: Macro, words: list[str]) -> Position:
    x, y = to_number("x", words[0]), to_number("y", words[1])
    orientation = "W" if len(words) != _OUTLINE and _is_turned(words[-1]) else "N"
    if len(words) == _CORNER:
        if macro.aspect is not None:
            raise InputError(f"the soft block {macro.name!r} has no shape; write {_FORMS[_SIZED]}")
        return Position(x, y, orientation)

    if len(words) == _OUTLINE:
        width, height = to_number("right", words[2]) - x, to_number("top", words[3]) - y
        if min(width, height) <= 0:
            raise InputError(
                f"the second corner of {macro.name!r} is not above and right of its first; "
                f"write {_FORMS[_OUTLINE]} or {_FORMS[_SIZED]}"
            )
    else:
        width, height = to_number("width", words[2]), to_number("height", words[3])
    if macro.aspect is not None:
        return Position(x, y, orientation, width, height)
    if is_size(macro, width, height):
        return Position(x, y, orientation)
    if is_size(macro, height, width):
        return Position(x, y, "W")
    raise InputError(
        f"{macro.name!r} is {macro.width:g} x {macro.height:g} and not soft, but its row, read as "
        f"{_FORMS[len(words)]}, makes it {width:g} x {height:g}; correct the row, or check that "
        "the file belongs to this design"
    )


def _is_turned(word: str) -> bool:
    if (flag := to_number("TURNED", word)) not in (0, 1):
        raise InputError(f"TURNED is {word}; write 1 for a block turned by a quarter, else 0")
    return flag == 1


def _check_hpwl(path: Path, stated: float, placement: Placement) -> None:
    """Warn unless the stated HPWL is ours, with centres exact, rounded down or rounded."""
    design = placement.design
    boxes = np.array(net_boxes(design, geometry(placement)))
    weights = pin_table(design).weights
    lengths = [
        float(np.nansum(weights * (high - low).sum(axis=1)))
        for low, high in (boxes, np.floor(boxes), np.floor(boxes + 0.5))
    ]
    if not any(math.isclose(stated, length, rel_tol=1e-5, abs_tol=0.5) for length in lengths):
        warn(
            f"{path}: states an HPWL of {stated:,.10g}, but its rows give {lengths[0]:,.10g}; "
            "check that it is whole, and was made for these nets and terminals"
        )
