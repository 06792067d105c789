"""The rows of a `.plc`: each gives the centre of a node, by its index in the netlist."""

import io
import re
from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

import numpy as np

from floorplan_env.errors import InputError, check_choice
from floorplan_env.formats.lines import to_number, unreadable
from floorplan_env.model.orientation import ORIENTATIONS, oriented
from floorplan_env.model.parts import Position

_ROW = re.compile(r"([0-9]{1,18})\s+(\S+)\s+(\S+)\s+(\S+)\s+([01])")


class Centre(NamedTuple):
    """A node's centre. If it has no orientation, that in the netlist applies."""

    x: float
    y: float
    orientation: str | None = None
    fixed: bool = False
    line: int = 0

    def corner(self, width: float, height: float, usual: str = "N") -> Position:
        orientation = self.orientation or usual
        width, height = oriented(width, height, orientation)
        return Position(self.x - width / 2, self.y - height / 2, orientation)


def decimal_text(value: float) -> str:
    """A number that reads back the same, without the exponent that other readers trip on."""
    return np.format_float_positional(value + 0.0, trim="-")


def row_text(index: int, at: Centre) -> str:
    # Fifteen digits hide the rounding error of going from a corner to a centre.
    x, y = (decimal_text(float(f"{value:.15g}")) for value in (at.x, at.y))
    return f"{index} {x} {y} {at.orientation or '-'} {at.fixed:d}"


def to_orientation(word: str) -> str | None:
    if word == "-":
        return None
    check_choice("the orientation", word.upper(), ORIENTATIONS)
    return word.upper()


def read_centres(path: Path, text: str, known: Container[int], netlist: str) -> dict[int, Centre]:
    spots: dict[int, Centre] = {}
    for line, whole_line in enumerate(io.StringIO(text), 1):
        if not (row := whole_line.partition("#")[0].strip()):
            continue
        try:
            if not (match := _ROW.fullmatch(row)):
                raise unreadable(
                    row, "INDEX X Y ORIENTATION FIXED, and check that the file is whole"
                )
            if (index := int(match[1])) not in known:
                raise InputError(
                    f"node {index} is no port, macro or cell of {netlist}; "
                    "check that both files are whole and belong together"
                )
            if index in spots:
                raise InputError(f"node {index} is placed twice; remove one row")
            x, y = to_number("x", match[2]), to_number("y", match[3])
            spots[index] = Centre(x, y, to_orientation(match[4]), match[5] == "1", line)
        except InputError as error:
            raise InputError(f"{path}: line {line}: {error}") from None
    return spots
