"""Points, boxes and polygons, as LEF and DEF write them."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from floorplan_env.errors import InputError
from floorplan_env.formats.lines import to_number
from floorplan_env.model.orientation import CODES, X_SIGNS, Y_SIGNS, oriented

Point = tuple[float, float]

MAX_CORNERS = 1_024
TOLERANCE = 1e-6  # microns: less than any database unit, and more than a rounding error


class Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.top - self.bottom

    @property
    def area(self) -> float:
        return max(self.width, 0.0) * max(self.height, 0.0)

    @property
    def centre(self) -> Point:
        return (self.left + self.right) / 2, (self.bottom + self.top) / 2

    @property
    def corners(self) -> list[Point]:
        left, bottom, right, top = self
        return [(left, bottom), (right, bottom), (right, top), (left, top)]

    def moved(self, x: float, y: float) -> "Box":
        return Box(self.left + x, self.bottom + y, self.right + x, self.top + y)

    def within(self, other: "Box") -> "Box":
        """The part that both cover, which has no area if there is none."""
        return Box(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))

    def without(self, hole: "Box") -> list["Box"]:
        """Up to four boxes over all that the hole leaves of this one."""
        if not (cut := self.within(hole)).area:
            return [self]
        pieces = (
            self._replace(right=cut.left),
            self._replace(left=cut.right),
            cut._replace(bottom=self.bottom, top=cut.bottom),
            cut._replace(bottom=cut.top, top=self.top),
        )
        return [piece for piece in pieces if piece.area]


def bounding_box(points: Iterable[Point]) -> Box:
    xs, ys = zip(*points, strict=True)
    return Box(min(xs), min(ys), max(xs), max(ys))


def points_of(words: Sequence[str], least: int = 1) -> list[Point]:
    """Pairs of numbers, in parentheses or not. A `*` repeats the point before."""
    numbers: list[float] = []
    for word in words:
        if word not in ("(", ")"):
            repeats = word == "*" and len(numbers) >= 2
            numbers.append(numbers[-2] if repeats else to_number("a coordinate", word))
    if len(numbers) % 2 or len(numbers) < 2 * least:
        raise InputError(
            f"{' '.join(words)!r:.80} has {len(numbers)} coordinates; "
            f"give an x and a y for each point, and at least {least}"
        )
    return list(zip(numbers[::2], numbers[1::2], strict=True))


def turned(point: Point, orientation: str) -> Point:
    x, y = oriented(*point, orientation)
    return x * X_SIGNS[CODES[orientation]], y * Y_SIGNS[CODES[orientation]]


def polygon_area(corners: list[Point]) -> float:
    return abs(sum(x * v - u * y for (x, y), (u, v) in pairwise([*corners, corners[0]]))) / 2


def boxes_of(*polygons: list[Point]) -> list[Box]:
    """Boxes over all that lies in an odd number of the polygons. Slanted edges round outwards."""
    if max(map(len, polygons)) > MAX_CORNERS:
        raise InputError(f"a polygon has more than {MAX_CORNERS:,} corners, the limit; split it")
    edges = [edge for corners in polygons for edge in pairwise([*corners, corners[0]])]
    levels = sorted({y for (_, y), _ in edges})
    found: list[Box] = []
    growing: dict[Point, float] = {}  # the bottom of each run from left to right
    for bottom, top in pairwise([*levels, levels[-1] + 1]):
        sides = [
            [x + (u - x) * (level - y) / (v - y) for level in (bottom, top)]
            for (x, y), (u, v) in edges
            if min(y, v) <= bottom < max(y, v)
        ]
        sides.sort(key=sum)
        runs = [(min(a), max(b)) for a, b in zip(sides[::2], sides[1::2], strict=True)]
        found += [Box(a, growing[a, b], b, bottom) for a, b in sorted(growing.keys() - runs)]
        growing = {run: growing.get(run, bottom) for run in runs}
    return [box for box in found if box.area]


def covers(boxes: Sequence[Box], whole: Box) -> bool:
    """Whether the boxes, which may overlap, leave nothing of `whole` bare."""
    parts = [part for box in boxes if (part := box.within(whole)).area]
    levels = sorted({whole.bottom, whole.top, *(y for part in parts for y in part[1::2])})
    for bottom, top in pairwise(levels):
        reached = whole.left
        for part in sorted(part for part in parts if part.bottom <= bottom < part.top):
            if part.left <= reached + TOLERANCE:
                reached = max(reached, part.right)
        if top - bottom > TOLERANCE and reached < whole.right - TOLERANCE:
            return False
    return True
