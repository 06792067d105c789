"""Where the caption, the die and the tray of macros still to place stand in a picture."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from floorplan_env.drawing.shapes import Rect
from floorplan_env.model.design import Design
from floorplan_env.model.geometry import Flags, Floats, geometry
from floorplan_env.model.parts import Macro
from floorplan_env.model.placement import Placement

# Lengths in units, which `Layout.unit` turns into pixels.
LONGER_SIDE = 1_000
MARGIN = 32
HEADER = 104
FOOTER = 64
GAP = 32
TRAY_TITLE = 26
MIN_WIDTH = 720
MIN_SIDE = 120
FRAME_HEIGHT = 780  # it holds a square die and its tray

REACH = 1.5  # how far the view follows things off the die, in its longer sides
WIDE_ASPECT = 1.4  # a wider die has the tray under it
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

    def rect(self, low: ArrayLike, high: ArrayLike) -> Rect:
        return Rect(*self.rects(np.array([low]), np.array([high]))[0].tolist())

    def visible_rects(self, low: Floats, high: Floats) -> list[Rect]:
        return [Rect(*sides) for sides in self.rects(low, high)[~self.beyond(low, high)].tolist()]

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
    view = view_of(placement)
    macros = [macro for macro in placement.design.macros if macro.fixed is None]
    if not (with_tray and macros):
        return _layout(view, size, 0.0)
    if share:
        layout = _layout(view, size, share)
    else:
        layouts = (_layout(view, size, candidate) for candidate in TRAY_SHARES)
        roomy = (layout for layout in layouts if _tray_holds(layout, macros))
        layout = next(roomy, None) or _layout(view, size, 1.0)
    return _with_slots(layout, macros)


def lay_out_frame(design: Design, size: int, tray_share: float) -> Layout:
    """A layout that is `size` wide, and as high whatever the design. A share of 0 gives no tray."""
    height = FRAME_HEIGHT if tray_share else LONGER_SIDE
    layout = _layout(view_of(Placement(design, {})), size, tray_share, height)
    macros = [macro for macro in design.macros if macro.fixed is None]
    return _with_slots(layout, macros) if tray_share else layout


def view_of(placement: Placement) -> Floats:
    """The corners around the die and all within `REACH`, with a rim on sides where more lies."""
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


class _Axis(NamedTuple):
    """How the view and the tray share the picture's width, or its height."""

    view: float  # its length, in the design's units
    margins: float
    longest: float = LONGER_SIDE
    tray_share: float = 0.0
    gap: float = 0.0

    @property
    def largest_scale(self) -> float:
        room = self.longest - self.margins - self.gap
        if not self.tray_share:
            return room / self.view
        return min(room / (self.view * (1 + self.tray_share)), (room - MIN_SIDE) / self.view)

    def tray(self, scale: float) -> float:
        return max(self.tray_share * self.view * scale, MIN_SIDE) if self.tray_share else 0.0

    def content(self, scale: float) -> float:
        return self.view * scale + self.gap + self.tray(scale)


def _layout(view: Floats, size: int, share: float, frame_height: float | None = None) -> Layout:
    """The picture is cut to its content, unless it has a `frame_height`."""
    unit = size // 2 * 2 / LONGER_SIDE
    view_width, view_height = (view[2:] - view[:2]).tolist()
    x = _Axis(view_width, margins=2 * MARGIN)
    y = _Axis(view_height, margins=HEADER + FOOTER, longest=frame_height or LONGER_SIDE)
    if share and view_width > WIDE_ASPECT * view_height:
        y = y._replace(tray_share=share, gap=GAP + TRAY_TITLE)
    elif share:
        x = x._replace(tray_share=share, gap=GAP)
    scale = min(x.largest_scale, y.largest_scale)
    width = max(x.content(scale) + x.margins, MIN_WIDTH)
    height = y.content(scale) + y.margins
    top: float = HEADER
    if frame_height:
        width = LONGER_SIDE
        top += (frame_height - height) / 2
        height = frame_height

    def in_pixels(*sides: float) -> Rect:
        return Rect(*(unit * side for side in sides))

    left = (width - x.content(scale)) / 2
    right = left + view_width * scale
    bottom = top + view_height * scale
    tray = None
    if y.tray_share:
        tray = in_pixels(left, bottom + y.gap, right, top + y.content(scale))
    elif x.tray_share:
        tray = in_pixels(right + x.gap, top + TRAY_TITLE, left + x.content(scale), bottom)
    panel = in_pixels(left, top, right, bottom)
    return Layout(_even(unit * width), _even(unit * height), unit, view, panel, scale * unit, tray)


def _even(pixels: float) -> int:
    return 2 * round(pixels / 2)


def _pack_in_rows(macros: Sequence[Macro], width: float) -> tuple[dict[str, Rect], float]:
    """Slots in rows of that width, tallest first, and their whole height, in the design's units."""
    gap = 0.16 * sum(min(macro.width, macro.height) for macro in macros) / len(macros)
    slots = {}
    x = y = bottom = 0.0
    for macro in sorted(macros, key=lambda macro: -macro.height):
        if x and x + macro.width > width:
            x = 0.0
            y = bottom + gap
        slots[macro.name] = Rect(x, y, x + macro.width, y + macro.height)
        x += macro.width + gap
        bottom = max(bottom, y + macro.height)
    return slots, bottom


def _tray_holds(layout: Layout, macros: Sequence[Macro], shrink: float = 1.0) -> bool:
    assert layout.tray
    width = layout.tray.width * shrink / layout.scale
    height = layout.tray.height * shrink / layout.scale
    if any(macro.width > width or macro.height > height for macro in macros):
        return False
    _, needed_height = _pack_in_rows(macros, width)
    return needed_height <= height


def _with_slots(layout: Layout, macros: Sequence[Macro]) -> Layout:
    """Give each macro a slot in the tray, shrinking them all until they fit."""
    assert layout.tray
    shrink = 1.0
    while not _tray_holds(layout, macros, shrink):
        shrink += 0.5 if shrink < 4 else shrink // 4
    scale = layout.scale / shrink
    packed, _ = _pack_in_rows(macros, layout.tray.width / scale)
    x, y = layout.tray.left, layout.tray.top
    slots = {
        name: Rect(x + left * scale, y + top * scale, x + right * scale, y + bottom * scale)
        for name, (left, top, right, bottom) in packed.items()
    }
    return replace(layout, slots=slots, shrink=shrink)
