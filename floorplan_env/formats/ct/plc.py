"""A `.plc` file. Each row gives the centre of a node, by its index in the netlist.

The canvas, grid, routing resources and blockages stand in comments, as they may in a netlist.
"""

import io
import math
import re
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from floorplan_env.errors import InputError, check_choice, errors_prefixed, warn
from floorplan_env.formats.document import plain
from floorplan_env.formats.lines import to_number, unreadable
from floorplan_env.limits import MAX_GRID, checked_float, checked_int
from floorplan_env.model.orientation import ORIENTATIONS, oriented
from floorplan_env.model.parts import Blockage, Die, Position
from floorplan_env.model.routing import SMOOTHING, Routing, default_bins

_ROW = re.compile(r"([0-9]{1,18})\s+(\S+)\s+(\S+)\s+(\S+)\s+([01])")
# Circuit Training's default routes per micron, horizontal and vertical.
ROUTES = (70.33, 74.51)
MACRO_ROUTES = (51.79, 51.79)

FORMS = {
    "grid": "Columns : {}  Rows : {}",
    "canvas": "Width : {}  Height : {}",
    "routes": "Routes per micron, hor : {}  ver : {}",
    "macro_routes": "Routes used by macros, hor : {}  ver : {}",
    "smoothing": "Smoothing factor : {}",
    "blockage": "Blockage : {} {} {} {} {}",
    "box": "FP bbox: {{{} {}}} {{{} {}}}",
}
_COMMENT = re.compile(r"^[^\S\n]*+#++(.*)", re.MULTILINE)
_COUNT = re.compile(r"(\w+s) : (\d{1,18})", re.IGNORECASE)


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
    centres: dict[int, Centre] = {}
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
            if index in centres:
                raise InputError(f"node {index} is placed twice; remove one row")
            x, y = to_number("x", match[2]), to_number("y", match[3])
            centres[index] = Centre(x, y, to_orientation(match[4]), match[5] == "1", line)
        except InputError as error:
            raise InputError(f"{path}: line {line}: {error}") from None
    return centres


def _words(text: str) -> list[str]:
    return re.findall(r"[:{}]|[^\s:{},]+", text.lower())


_PATTERNS = {key: _words(form.format(*"NNNNN")) for key, form in FORMS.items()}
_BY_LABEL = {tuple(words[: words.index(":")]): key for key, words in _PATTERNS.items()}


@dataclass
class Header:
    die: Die | None = None
    stated: dict[str, list[float]] = field(default_factory=dict)
    blockages: dict[Blockage, None] = field(default_factory=dict)  # in order, each once
    counts: dict[str, int] = field(default_factory=dict)

    def read(self, path: Path, text: str) -> None:
        """Take in a file's comments, which override those of earlier files."""
        line = 1
        counted = 0
        for comment in _COMMENT.finditer(text):
            line += text.count("\n", counted, comment.start())
            counted = comment.start()
            words = _words(comment[1].partition("#")[0])
            label = tuple(words[: words.index(":")]) if ":" in words else ()
            if label in _BY_LABEL:
                with errors_prefixed(where := f"{path}: line {line}"):
                    key = _BY_LABEL[label]
                    self._take(key, _numbers(key, words, comment[0]), where)
            elif count := _COUNT.fullmatch(" ".join(words)):
                self.counts[count[1]] = int(count[2])

    def _take(self, key: str, values: list[float], where: str) -> None:
        if key == "blockage":
            left, bottom, right, top, rate = values
            if left != right and bottom != top and checked_float("the rate", rate, 0.0):
                self.blockages[Blockage(left, bottom, right - left, top - bottom)] = None
            else:
                warn(f"{where}: left out a blockage whose area or rate is 0")
        elif key in ("canvas", "box"):
            self.die = Die(*values[-2:])
        elif key == "routes" and not all(values):
            warn(f"{where}: has no routes, so Circuit Training's usual ones count")
        else:
            for value in values:
                if key in ("grid", "smoothing"):
                    checked_int(f"the {key}", plain(value), int(key == "grid"), MAX_GRID)
                checked_float("the count of routes", value, 0.0)
            self.stated[key] = values

    def check_counts(self, path: Path, counts: dict[str, int]) -> None:
        for key, count in counts.items():
            if (stated := self.counts.get(key.lower(), count)) != count:
                warn(f"{path}: {key} says {stated}, but the netlist holds {count}")

    def agrees(self, die: Die, routing: Routing) -> bool:
        """Whether these match all that it states, to the three decimals that are printed."""
        stated = self.stated | ({"canvas": [self.die.width, self.die.height]} if self.die else {})
        figures = _figures(die, routing)
        pairs = (pair for key in stated for pair in zip(stated[key], figures[key], strict=True))
        return all(math.isclose(*pair, abs_tol=1e-3) for pair in pairs)

    def routing(self, die: Die) -> Routing:
        columns, rows = map(int, self.stated.get("grid", default_bins(die)))
        across, up = self.stated.get("routes", ROUTES)
        taken_across, taken_up = self.stated.get("macro_routes", MACRO_ROUTES)
        (smoothing,) = self.stated.get("smoothing", [SMOOTHING])
        return Routing(columns, rows, across, up, taken_across, taken_up, int(smoothing))


def _numbers(key: str, words: list[str], comment: str) -> list[float]:
    pattern = _PATTERNS[key]
    if key == "box":  # its corners may each have braces, or share a pair
        pattern = [word for word in pattern if word not in ("{", "}")]
        words = [word for word in words if word not in ("{", "}")]
    if key == "blockage" and len(words) == len(pattern) - 1:
        words = [*words, "1"]
    pairs = list(zip(pattern, words, strict=False))
    if len(words) != len(pattern) or any(wanted not in ("n", word) for wanted, word in pairs):
        raise unreadable(comment.strip(), "# " + FORMS[key].format(*["NUMBER"] * 5))
    return [to_number("a figure", word) for wanted, word in pairs if wanted == "n"]


def _figures(die: Die, routing: Routing) -> dict[str, tuple[float, ...]]:
    return {
        "grid": (routing.columns, routing.rows),
        "canvas": (die.width, die.height),
        "routes": (routing.horizontal, routing.vertical),
        "macro_routes": (routing.macro_horizontal, routing.macro_vertical),
        "smoothing": (routing.smoothing,),
    }


def header_text(
    die: Die, routing: Routing, blockages: Iterable[Blockage], counts: dict[str, int]
) -> str:
    figures = [*_figures(die, routing).items()]
    figures += [("blockage", (b.x, b.y, b.x + b.width, b.y + b.height, 1)) for b in blockages]
    lines = ["Placement file for Circuit Training"]
    lines += [FORMS[key].format(*map(decimal_text, values)) for key, values in figures]
    lines += ["Counts of node types:", *(f"{key:<15} : {count:9}" for key, count in counts.items())]
    return "".join(f"# {line}\n" for line in [*lines, "node_index x y orientation fixed"])
