"""The `.scl` file: the rows that standard cells stand in."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from floorplan_env.errors import InputError, warn
from floorplan_env.formats.lines import check_counts, read_rows, to_number, unreadable
from floorplan_env.limits import SMALLEST, checked_float
from floorplan_env.model.geometry import Floats
from floorplan_env.model.standard_cells import CellRows

_FIGURES = ("coordinate", "height", "sitewidth", "sitespacing", "subroworigin", "numsites")
_FORM = "CoreRow Horizontal, then lines of KEY : VALUE such as Height : 12, then End"


class RowArea(NamedTuple):
    """The rows, the box around them, and their commonest height."""

    low: Floats
    high: Floats
    row_height: float
    rows: CellRows


class _Row:
    def __init__(self, line: int) -> None:
        self.line = line
        self.figures: dict[str, list[float]] = {key: [] for key in _FIGURES}

    def take(self, text: str) -> None:
        words = re.findall(r"[^\s:]+", text)
        if len(words) % 2:
            raise unreadable(text, _FORM)
        for key, value in zip(words[::2], words[1::2], strict=True):
            if key.lower() in self.figures:
                self.figures[key.lower()].append(to_number(key, value))
            elif key.lower() not in ("siteorient", "sitesymmetry"):
                raise unreadable(text, _FORM)

    def boxes(self) -> list[tuple[float, ...]]:
        """Each subrow's x, y, width, height and site width."""
        bottom, height, width, spacing, lefts, sites = self.figures.values()
        spacing = spacing or width
        if not len(bottom) == len(height) == len(spacing) == 1 or not 0 < len(lefts) == len(sites):
            raise InputError(
                f"the row from line {self.line} is incomplete; give it one Coordinate, Height and "
                "Sitespacing, and NumSites for each SubrowOrigin"
            )
        row_height = checked_float("Height", height[0], SMALLEST)
        site_width = checked_float("Sitespacing", spacing[0], SMALLEST)
        widths = [checked_float("NumSites", count, 0.0) * site_width for count in sites]
        return [
            (left, bottom[0], width, row_height, site_width)
            for left, width in zip(lefts, widths, strict=True)
        ]


def read_row_area(path: Path) -> RowArea:
    boxes: list[tuple[float, ...]] = []
    row: _Row | None = None
    count = 0

    def take(text: str, line: int) -> None:
        nonlocal row, count
        if row is None:
            if text.lower().replace(":", " ").split() != ["corerow", "horizontal"]:
                raise unreadable(text, _FORM)
            row = _Row(line)
        elif text.lower() == "end":
            boxes.extend(row.boxes())
            row = None
            count += 1
        else:
            row.take(text)

    counts = read_rows(path, take)
    if row is not None:
        raise InputError(
            f"{path}: line {row.line}: the row has no End; check that the file is whole"
        )
    table = np.array([box for box in boxes if box[2]]).reshape(-1, 5)
    if not len(table):
        raise InputError(f"{path}: holds no rows of sites; check that the file is whole")
    check_counts(path, counts, NumRows=count)
    corners = np.hstack([table[:, :2], table[:, :2] + table[:, 2:4]])
    low, high = corners[:, :2].min(axis=0), corners[:, 2:].max(axis=0)
    if (covered := table[:, 2] @ table[:, 3]) < 0.99 * (area := (high - low).prod()):
        warn(f"{path}: the rows fill {covered / area:.0%} of their box, and all of it is the die")
    rows = CellRows(corners, table[:, 4], np.zeros(len(table), np.int64))
    return RowArea(low, high, commonest(table[:, 3])[0], rows)


def commonest(values: Floats) -> tuple[float, int]:
    """The value, and how often it occurs."""
    distinct, counts = np.unique(values, return_counts=True)
    return float(distinct[counts.argmax()]), int(counts.max())
