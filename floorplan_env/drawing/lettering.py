"""The built-in font, and text fitted to the room it has."""

from functools import lru_cache
from string import digits

from PIL import ImageFont

from floorplan_env.drawing.palette import Style
from floorplan_env.drawing.shapes import Colour, Rect, Text

SMALLEST_LABEL = 7.0  # pixels
BASELINE = 0.35  # how far the baseline lies below the middle of a capital, in font sizes
HALO = 0.14  # its thickness, in font sizes


@lru_cache(maxsize=256)
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


@lru_cache(maxsize=1024)
def _advance(character: str) -> float:
    return font(200).getlength(character) / 200


def text_width(text: str, size: float) -> float:
    return size * sum(map(_advance, text))


def line_from(
    x: float, y: float, text: str, size: float, colour: Colour, bold: bool = False
) -> Text:
    """Text that starts at `x`."""
    return Text(text, x + text_width(text, size) / 2, y, size, colour, bold=bold)


def shortened(text: str, size: float, room: float) -> str:
    """As much of the text as fits, with an ellipsis for the rest."""
    if text_width(text, size) <= room:
        return text
    kept = text[:200]
    while kept and text_width(kept + "…", size) > room:
        kept = kept[:-1]
    return kept and kept + "…"


def label(name: str, rect: Rect, style: Style, largest: float) -> Text | None:
    """A name inside a rectangle, turned if that is much larger, or None if it is unreadable.

    A name that does not fit gives way to its part after the last slash, then to its end number.
    """
    if min(rect.width, rect.height) < SMALLEST_LABEL:
        return None
    tails = name.rpartition("/")[2], name[len(name.rstrip(digits)) :]
    for text in (name, *(f"…{tail}" for tail in tails if tail)):
        length = text_width(text, 1.0) + 0.5
        level = min(largest, 0.9 * rect.width / length, 0.62 * rect.height)
        upright = min(largest, 0.9 * rect.height / length, 0.62 * rect.width)
        turned = upright > 1.35 * level or level < SMALLEST_LABEL
        size = upright if turned else level
        if size >= SMALLEST_LABEL:
            x, y = (rect.left + rect.right) / 2, (rect.top + rect.bottom) / 2
            return Text(text, x, y, size, style.label, style.fill, turned)
    return None
