"""What a scene is made of. Lengths are pixels from the top-left corner, and y points down."""

from typing import NamedTuple

from floorplan_env.model.geometry import Floats


class Colour(NamedTuple):
    red: int
    green: int
    blue: int
    alpha: int = 255


class Rect(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    def grown(self, by: float) -> "Rect":
        return Rect(self.left - by, self.top - by, self.right + by, self.bottom + by)

    def overlaps(self, other: "Rect") -> bool:
        across = self.left < other.right and other.left < self.right
        return across and self.top < other.bottom and other.top < self.bottom


class Box(NamedTuple):
    """A rectangle. Its edge, `line` thick, lies inside it; its `title` is a tooltip."""

    rect: Rect
    fill: Colour | None
    edge: Colour | None = None
    line: float = 0.0
    radius: float = 0.0
    title: str = ""


class Region(NamedTuple):
    """Rectangles filled as one, with no seams between them."""

    rects: Floats  # (n, 4): left, top, right, bottom
    fill: Colour


class Lines(NamedTuple):
    """Segments, which darken where translucent ones cross."""

    ends: Floats  # (n, 4): x and y of one end, then of the other
    colour: Colour
    line: float


class Polygon(NamedTuple):
    points: tuple[tuple[float, float], ...]
    fill: Colour


class Text(NamedTuple):
    """One line centred on (x, y). Turned text reads upwards; a halo clears what lies behind."""

    text: str
    x: float
    y: float
    size: float
    colour: Colour
    halo: Colour | None = None
    turned: bool = False
    bold: bool = False


Shape = Box | Region | Lines | Polygon | Text


class Scene(NamedTuple):
    """Shapes from back to front, with the caption in words."""

    width: int
    height: int
    background: Colour
    shapes: list[Shape]
    description: str
