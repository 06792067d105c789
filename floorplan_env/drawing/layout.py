"""Where the caption, the die and the tray of macros still to place stand in a picture."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from floorplan_env.drawing.shapes import Rect
from floorplan_env.model.geometry import Flags, Floats, geometry
from floorplan_env.model.parts import Macro
from floorplan_env.model.placement import Placement

# In units, of which the picture's longer side has a thousand.
MARGIN = 32
HEADER = 104
FOOTER = 64
GAP = 32
TRAY_TITLE = 26
MIN_WIDTH = 720
MIN_SIDE = 120

REACH = 1.5  # how far the view follows things off the die, in its longer sides
TRAY_SHARES = (0.3, 0.4, 0.5, 0.6, 0.8, 1.0, 1.2, 1.5, 2.0, 3.0)


@dataclass(frozen=True)
class Layout:
    """A picture's size, always even, and the map from the design's units to its pixels."""

    width: int
    height: int
    unit: float
    view: Floats  # the low and high corners of what is shown, in the design's units
    panel: Rect  # the same in pixels
    scale: float
    tray: Rect | None = None
    slots: dict[str, Rect] = field(default_factory=dict)
    shrink: float = 1.0  # how many times smaller than on the die the tray draws macros

    def points(self, points: Floats) -> Floats:
        """Points in pixels. Those beyond the view stand at its edge."""
        x, y = (points.clip(self.view[:2], self.view[2:]) - self.view[:2]).T * self.scale
        return np.column_stack([self.panel.left + x, self.panel.bottom - y])

    def rects(self, low: Floats, high: Floats) -> Floats:
        """Rows of left, top, right and bottom, each at least a pixel across."""
        (left, bottom), (right, top) = self.points(low).T, self.points(high).T
        return np.column_stack([left, top, np.fmax(right, left + 1), np.fmax(bottom, top + 1)])

    def beyond(self, low: Floats, high: Floats) -> Flags:
        """Which rectangles lie wholly outside the view."""
        return np.asarray(((high < self.view[:2]) | (low > self.view[2:])).any(axis=1))


def lay_out(
    placement: Placement, size: int, *, with_tray: bool, share: float | None = None
) -> Layout:
    """A layout whose longer side is `size`.

    The tray stands beside the die, or under a wide one, and is `share` times as large. Without a
    share it is as large as holds the movable macros to scale, within reason.
    """
    view = _view(placement)
    macros = [macro for macro in placement.design.macros if macro.fixed is None]
    if not (with_tray and macros):
        return _layout(view, size, 0.0)
    for candidate in [share] if share else TRAY_SHARES:
        layout = _layout(view, size, candidate)
        assert layout.tray
        if _fits_in_tray(
            macros, layout.tray.width / layout.scale, layout.tray.height / layout.scale
        ):
            break
    else:
        layout = _layout(view, size, share or 1.0)
    assert layout.tray
    slots, shrink = _arrange_tray(macros, layout.tray, layout.scale)
    return replace(layout, slots=slots, shrink=shrink)


def _view(placement: Placement) -> Floats:
    """The die and whatever is within reach of it, with a rim on each side where more lies."""
    nodes = geometry(placement)
    die = np.array([placement.design.die.width, placement.design.die.height])
    corners = np.vstack([nodes.low[nodes.placed], nodes.high[nodes.placed]])
    under = corners < -REACH * die.max()
    over = corners > die + REACH * die.max()
    near = np.vstack([corners[~(under | over).any(axis=1)], [0.0, 0.0], die])
    rim = 0.06 * die.max()
    low = near.min(axis=0) - rim * under.any(axis=0)
    high = near.max(axis=0) + rim * over.any(axis=0)
    return np.concatenate([low, high])


def _layout(view: Floats, size: int, share: float) -> Layout:
    unit = size // 2 * 2 / 1000
    across, up = (view[2:] - view[:2]).tolist()
    below = across > 1.4 * up
    beside, under = (0.0, share) if below else (share, 0.0)
    gap_x, gap_y = GAP * bool(beside), (GAP + TRAY_TITLE) * bool(under)
    room_x, room_y = 1000 - 2 * MARGIN - gap_x, 1000 - HEADER - FOOTER - gap_y
    scale = min(
        room_x / (across * (1 + beside)),
        room_y / (up * (1 + under)),
        (room_x - MIN_SIDE * bool(beside)) / across,
        (room_y - MIN_SIDE * bool(under)) / up,
    )
    width, height = across * scale, up * scale
    tray_x = beside and max(beside * width, MIN_SIDE)
    tray_y = under and max(under * height, MIN_SIDE)
    full_x = max(width + gap_x + tray_x + 2 * MARGIN, MIN_WIDTH)
    full_y = height + gap_y + tray_y + HEADER + FOOTER

    left = (full_x - width - gap_x - tray_x) / 2
    right, bottom = left + width, HEADER + height
    panel = Rect(*(unit * side for side in (left, HEADER, right, bottom)))
    if below:
        sides = left, bottom + gap_y, right, bottom + gap_y + tray_y
    else:
        sides = right + gap_x, HEADER + TRAY_TITLE, right + gap_x + tray_x, bottom
    shelf = Rect(*(unit * side for side in sides)) if share else None
    pixels_x, pixels_y = (2 * round(unit * side / 2) for side in (full_x, full_y))
    return Layout(pixels_x, pixels_y, unit, view, panel, scale * unit, shelf)


def _pack_in_rows(macros: Sequence[Macro], width: float) -> tuple[dict[str, Rect], float]:
    """Slots in rows of that width, and the height of all the rows, in the design's units."""
    gap = 0.16 * sum(min(macro.width, macro.height) for macro in macros) / len(macros)
    slots = {}
    x = y = bottom = 0.0
    for macro in macros:
        if x and x + macro.width > width:
            x, y = 0.0, bottom + gap
        slots[macro.name] = Rect(x, y, x + macro.width, y + macro.height)
        x, bottom = x + macro.width + gap, max(bottom, y + macro.height)
    return slots, bottom


def _tallest_first(macros: Sequence[Macro]) -> list[Macro]:
    return sorted(macros, key=lambda macro: -macro.height)


def _fits_in_tray(macros: Sequence[Macro], width: float, height: float) -> bool:
    widest = max(macro.width for macro in macros)
    return widest <= width and _pack_in_rows(_tallest_first(macros), width)[1] <= height


def _arrange_tray(
    macros: Sequence[Macro], tray: Rect, scale: float
) -> tuple[dict[str, Rect], float]:
    """Each macro's slot in pixels, and how many times smaller than `scale` it had to be drawn."""
    widest = max(m.width for m in macros)
    tallest = max(m.height for m in macros)
    least = scale * max(widest / tray.width, tallest / tray.height)
    shrink = 1.0
    while shrink < least or not _fits_in_tray(
        macros, tray.width * shrink / scale, tray.height * shrink / scale
    ):
        shrink += 0.5 if shrink < 4 else shrink // 4
    scale /= shrink
    slots, _ = _pack_in_rows(_tallest_first(macros), tray.width / scale)
    x, y = tray.left, tray.top
    return {
        name: Rect(x + left * scale, y + top * scale, x + right * scale, y + bottom * scale)
        for name, (left, top, right, bottom) in slots.items()
    }, shrink
