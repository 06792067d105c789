"""What halos and keep-outs ask of macros."""

from collections.abc import Iterator

import numpy as np

from floorplan_env.model.arrays import arrays_of
from floorplan_env.model.design import Design, cached_on
from floorplan_env.model.fences import Corners
from floorplan_env.model.geometry import Flags, Floats, Ints
from floorplan_env.model.orientation import CODES, X_SIGNS, Y_SIGNS, oriented
from floorplan_env.model.parts import Halo, Macro

BATCH = 500_000  # outlines times free rectangles, in one array


def turned_halo(halo: Halo, orientation: str) -> Halo:
    """Left, bottom, right and top."""
    left, bottom = oriented(*halo[:2], orientation)
    right, top = oriented(*halo[2:], orientation)
    if X_SIGNS[CODES[orientation]] < 0:
        left, right = right, left
    if Y_SIGNS[CODES[orientation]] < 0:
        bottom, top = top, bottom
    return left, bottom, right, top


def padded_area(macro: Macro) -> float:
    left, bottom, right, top = macro.halo
    across, up = left + right, bottom + top
    return macro.area + across * macro.height + up * macro.width + across * up


def pitch_of(design: Design) -> float:
    """The pitch, or 0 if every position is within the tolerance of it."""
    return design.pitch if design.pitch and design.pitch > design.tolerance else 0.0


def up_to_pitch(values: Floats, pitch: float, gap: float) -> Floats:
    """The nearest positions on the pitch, if there is one, that are no lower."""
    return np.ceil((values - gap / 2) / pitch) * pitch if pitch else values


def solid_edges(design: Design, corners: Corners, margin: float = 0.0) -> Floats:
    """The parts of some rectangles within a margin of the die: left, bottom, right and top."""
    die = np.array([design.die.width, design.die.height])
    low, high = (points.clip(-margin, die + margin) for points in corners)
    solid: Floats = np.hstack([low, high])[(high - low > design.tolerance).all(axis=1)]
    return solid


class FreeSpace:
    """Where outlines may stand as far as the die, the pitch and the keep-outs go.

    Each method takes many outlines at once: their `zones`, and `sizes` of width and height.
    """

    def __init__(self, design: Design) -> None:
        self.walls = _walls(design)  # by zone, of those that have any
        self._free = cached_on(design, _free_rectangles)
        self._die = np.array([design.die.width, design.die.height])
        self._pitch = pitch_of(design)
        self._gap = design.tolerance / 2

    def ranges(self, zones: Ints, sizes: Floats) -> Corners:
        """The least and the greatest x and y of each outline's lower-left corner.

        They are infinite where its zone has no room for it.
        """
        if not self._free:
            return np.zeros_like(sizes), self._die - sizes
        size_number = np.unique(sizes[:, 0] + 1j * sizes[:, 1], return_inverse=True)[1]
        keys = zones * len(sizes) + size_number
        _, distinct, copy_of = np.unique(keys, return_index=True, return_inverse=True)
        sizes = sizes[distinct]
        least = np.zeros_like(sizes)
        most = self._die - sizes
        for rows, first, last, fits in self._rooms(zones[distinct], sizes):
            least[rows] = np.where(fits[..., None], first, np.inf).min(axis=1, initial=np.inf)
            most[rows] = np.where(fits[..., None], last, -np.inf).max(axis=1, initial=-np.inf)
        return least[copy_of], most[copy_of]

    def admitted(self, zones: Ints, sizes: Floats, owner: Ints) -> tuple[Flags, Flags]:
        """The outlines that fit their zone, and the macros with none that does, which keep all.

        `owner` numbers each outline's macro.
        """
        fits = np.isfinite(self.ranges(zones, sizes)[0][:, 0])
        fits_nowhere = np.bincount(owner, fits) == 0
        return fits | fits_nowhere[owner], fits_nowhere

    def nearest(self, zones: Ints, sizes: Floats, corners: Floats) -> Floats:
        """The allowed corner nearest to each of these on the die, or that one if none is."""
        found = corners.copy()
        for rows, first, last, fits in self._rooms(zones, sizes):
            wanted = corners[rows, None]
            low, high = self.walls[zones[rows[0]]]
            crosses = (wanted + sizes[rows, None] > low + self._gap) & (wanted < high - self._gap)
            astray = (crosses[..., 0] & crosses[..., 1]).any(axis=1) & fits.any(axis=1)
            if astray.any():
                spots = self._up(wanted).clip(first, last) + 0.0
                away = np.where(fits, abs(spots - wanted).sum(axis=2), np.inf)
                best = np.lexsort((spots[..., 1], spots[..., 0], away))[:, 0]
                found[rows[astray]] = spots[astray, best[astray]]
        return found

    def _rooms(self, zones: Ints, sizes: Floats) -> Iterator[tuple[Ints, Floats, Floats, Flags]]:
        """Batches of the outlines of one zone.

        With them come their first and last corner in each free rectangle, and whether they fit it.
        """
        for zone, (low, high) in self._free.items():
            own = np.flatnonzero(zones == zone)
            batch = 1 + BATCH // (1 + len(low))
            for rows in (own[at : at + batch] for at in range(0, len(own), batch)):
                first = self._up(low)
                last = -self._up(sizes[rows, None] - high)
                roomy = first <= last + self._gap
                yield rows, first, np.maximum(first, last), roomy[..., 0] & roomy[..., 1]

    def _up(self, values: Floats) -> Floats:
        return up_to_pitch(values, self._pitch, self._gap)


def _walls(design: Design) -> dict[int, Corners]:
    zones = enumerate(arrays_of(design).zones)
    return {number: zone.walls for number, zone in zones if not zone.is_free}


def _free_rectangles(design: Design) -> dict[int, Corners]:
    die = np.array([design.die.width, design.die.height])
    return {zone: _maximal(*walls, die) for zone, walls in _walls(design).items()}


def _maximal(low: Floats, high: Floats, die: Floats) -> Corners:
    """The rectangles of the die that are clear of these, and would not be if they were larger."""
    points = np.vstack([low, high, [0, 0], die]).clip(0, die)
    (xs, columns), (ys, rows) = (np.unique(axis, return_inverse=True) for axis in points.T)
    free = np.ones((len(xs) - 1, len(ys) - 1), np.bool_)
    for k in range(len(low)):
        free[columns[k] : columns[len(low) + k], rows[k] : rows[len(low) + k]] = False
    # For each column, and the die's edge on either side, the walls' cells below each row.
    walls = np.pad(np.pad(~free, ((1, 1), (0, 0)), constant_values=True), ((0, 0), (1, 0)))
    walls = walls.cumsum(axis=1)
    found = []
    for left in range(len(free)):
        clear = np.logical_and.accumulate(free[left:])
        spans, ends = np.nonzero(np.diff(clear, axis=1, prepend=False, append=False))
        right = left + spans[::2] + 1
        bottom, top = ends[::2], ends[1::2]
        stopped = walls[left, top] > walls[left, bottom]
        stopped &= walls[right + 1, top] > walls[right + 1, bottom]
        corners = np.full(len(right), xs[left]), ys[bottom], xs[right], ys[top]
        found.append(np.column_stack(corners)[stopped])
    table = np.vstack(found)
    return table[:, :2], table[:, 2:]
