"""The canvas, grid, routing resources and blockages, which stand in comments."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from floorplan_env.errors import InputError, errors_prefixed, warn
from floorplan_env.formats.ct.plc import decimal_text
from floorplan_env.formats.document import plain
from floorplan_env.formats.lines import to_number, unreadable
from floorplan_env.limits import MAX_GRID, checked_float, checked_int
from floorplan_env.model.parts import Blockage, Die
from floorplan_env.model.routing import SMOOTHING, Routing, default_bins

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
            line = line + text.count("\n", counted, comment.start())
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


def canvas(header: Header, path: Path) -> Die:
    if header.die is None:
        raise InputError(f"{path}: states no canvas; add a line # Width : W  Height : H at its top")
    return header.die
