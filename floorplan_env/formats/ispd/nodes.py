"""The `.nodes` file, which gives every node's size, and the `.pl`, which gives its position."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from floorplan_env.errors import InputError, suggestion
from floorplan_env.formats.ispd.table import Rows, indices, read_table, repeated
from floorplan_env.formats.lines import Counts, check_counts
from floorplan_env.formats.names import first_unprintable
from floorplan_env.limits import MAX_PINS
from floorplan_env.model.geometry import Flags, Floats, Ints, swapped
from floorplan_env.model.orientation import CODES, ORIENTATIONS, SYMMETRIES, allowed_by

# Whether and how a node is fixed. One that is "not in the image" (NI) is a pin above the cells,
# and takes no room.
FREE = 0
FIXED = 1
NOT_IN_IMAGE = 2
MARKS = ("", "/FIXED", "/FIXED_NI")
_TERMINALS = {"TERMINAL": FIXED, "TERMINAL_NI": NOT_IN_IMAGE}
_SYMMETRY_BITS = {word: 1 << place for place, word in enumerate(SYMMETRIES)}
_MARKS = {mark: fixing for fixing, mark in enumerate(MARKS)}


@dataclass(frozen=True, eq=False)
class NodesFile:
    path: Path
    index: dict[str, int]  # in the file's order
    size: Floats  # (nodes, 2)
    fixing: Ints  # `FREE`, `FIXED` or `NOT_IN_IMAGE`
    lines: Ints
    symmetry: Ints  # a bit for each of `SYMMETRIES` that the node states

    def orientations(self, node: int) -> tuple[str, ...]:
        stated = [word for word, bit in _SYMMETRY_BITS.items() if self.symmetry[node] & bit]
        return allowed_by(stated) if stated else ORIENTATIONS

    def indices_of(self, rows: Rows, which: Ints, names: list[str]) -> Ints:
        """The nodes with these names, which stand in the rows `which`."""
        found = indices(names, self.index)
        for i in np.flatnonzero(found < 0)[:1]:
            rows.fail(
                which[i],
                f"{self.path.name} has no node named {names[i]!r:.80}"
                f"{suggestion(names[i], list(self.index))}; correct the name, and check that "
                "both files are whole and belong together",
            )
        return found


class Positions(NamedTuple):
    """What a `.pl` says, by node. One that the file leaves out has line 0."""

    corner: Floats
    orientation: Ints
    fixing: Ints
    lines: Ints

    @classmethod
    def none(cls, count: int) -> "Positions":
        return cls(np.zeros((count, 2)), *np.zeros((3, count), np.int64))

    @property
    def placed(self) -> Flags:
        return self.lines > 0

    def outline(self, size: Floats) -> Floats:
        """Widths and heights as placed."""
        return swapped(size, self.orientation)


def read_nodes(path: Path) -> NodesFile:
    index: dict[str, int] = {}
    counts = Counts()
    sizes = []
    fixings = []
    lines = []
    symmetries = []
    for rows in read_table(path, "NAME WIDTH HEIGHT [terminal]", counts):
        symmetries.append(_take_symmetry(rows))
        rows.refuse(rows.all[(rows.lengths < 2) | (rows.lengths > 4)])
        marked = rows.all[rows.lengths != 3]
        sized = rows.all[rows.lengths > 2]
        fixing = np.zeros(len(rows.all), np.int64)
        size = np.zeros((len(rows.all), 2))
        fixing[marked] = rows.codes(marked, rows.lengths[marked] - 1, _TERMINALS)
        rows.refuse(rows.all[fixing < 0])
        size[sized] = rows.pairs(("width", "height"), sized, 1)
        for row in np.flatnonzero((size < 0).any(axis=1))[:1]:
            rows.fail(row, "the size is negative; give a width and a height of 0 or more")
        _add_names(rows, index)
        sizes.append(size)
        fixings.append(fixing)
        lines.append(rows.lines)
    if not index:
        raise InputError(f"{path}: holds no nodes; check that the file is whole")
    fixing = np.concatenate(fixings)
    check_counts(path, counts, NumNodes=len(index), NumTerminals=int(np.count_nonzero(fixing)))
    symmetry = np.concatenate(symmetries)
    return NodesFile(path, index, np.concatenate(sizes), fixing, np.concatenate(lines), symmetry)


def _take_symmetry(rows: Rows) -> Ints:
    """Shorten each row by any X, Y and R90 at its end, and give their bits."""
    symmetry = np.zeros(len(rows.all), np.int64)
    long = rows.all[rows.lengths > 3]
    while len(long):
        bits = rows.codes(long, rows.lengths[long] - 1, _SYMMETRY_BITS)
        long = long[bits > 0]
        symmetry[long] |= bits[bits > 0]
        rows.lengths[long] -= 1
        long = long[rows.lengths[long] > 3]
    return symmetry


def _add_names(rows: Rows, index: dict[str, int]) -> None:
    names = rows.words(rows.all, 0)
    first = len(index)
    numbers = range(first, first + len(names))
    entered = np.fromiter(map(index.setdefault, names, numbers), np.int64, len(names))
    for row in np.flatnonzero(entered != first + rows.all)[:1]:
        rows.fail(row, f"the name {names[row]!r:.80} is used twice; rename one")
    if (odd := first_unprintable(names)) is not None:
        rows.fail(odd, f"the name {names[odd]!r:.80} cannot be printed; rename it")
    if len(index) > MAX_PINS:
        rows.fail(MAX_PINS - first, f"more than {MAX_PINS:,} nodes, the limit; split the design")


def read_positions(path: Path, nodes: NodesFile, counts: Counts) -> Positions:
    positions = Positions.none(len(nodes.index))
    for rows in read_table(path, "NAME X Y [: ORIENTATION] [/FIXED]", counts):
        rows.refuse(rows.all[(rows.lengths < 3) | (rows.lengths > 5)])
        fixing, orientation = np.zeros((2, len(rows.all)), np.int64)
        long = rows.all[rows.lengths > 3]
        fixing[long] = rows.codes(long, rows.lengths[long] - 1, _MARKS).clip(min=FREE)
        rows.refuse(rows.all[(rows.lengths == 5) & (fixing == FREE)])
        turned = rows.all[rows.lengths - (fixing != FREE) == 4]
        orientation[turned] = rows.codes(turned, 3, CODES)
        rows.refuse(rows.all[orientation < 0])

        names = rows.words(rows.all, 0)
        node = nodes.indices_of(rows, rows.all, names)
        for row in np.flatnonzero(repeated(node, positions.lines))[:1]:
            rows.fail(row, f"{names[row]!r} is placed twice; remove one row")
        positions.corner[node] = rows.pairs(("x", "y"), rows.all, 1)
        positions.orientation[node] = orientation
        positions.fixing[node] = fixing
        positions.lines[node] = rows.lines
    return positions
