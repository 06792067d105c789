"""Macros in rows, tallest first, as they wait to be placed."""

from collections.abc import Sequence

from floorplan_env.drawing.shapes import Rect
from floorplan_env.model.parts import Macro


def _shelve(macros: Sequence[Macro], width: float) -> tuple[dict[str, Rect], float]:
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


def fits(macros: Sequence[Macro], width: float, height: float) -> bool:
    widest = max(macro.width for macro in macros)
    return widest <= width and _shelve(_tallest_first(macros), width)[1] <= height


def arrange(macros: Sequence[Macro], tray: Rect, scale: float) -> tuple[dict[str, Rect], float]:
    """Each macro's slot in pixels, and how many times smaller than `scale` it had to be drawn."""
    widest, tallest = max(m.width for m in macros), max(m.height for m in macros)
    least = scale * max(widest / tray.width, tallest / tray.height)
    shrink = 1.0
    while shrink < least or not fits(
        macros, tray.width * shrink / scale, tray.height * shrink / scale
    ):
        shrink += 0.5 if shrink < 4 else shrink // 4
    scale /= shrink
    slots, _ = _shelve(_tallest_first(macros), tray.width / scale)
    x, y = tray.left, tray.top
    return {
        name: Rect(x + left * scale, y + top * scale, x + right * scale, y + bottom * scale)
        for name, (left, top, right, bottom) in slots.items()
    }, shrink
