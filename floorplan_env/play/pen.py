"""Draws text, buttons and the shapes of `drawing` on pygame's surfaces."""

import io
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import pygame
from PIL import ImageFont

from floorplan_env.drawing import lettering, palette
from floorplan_env.drawing.shapes import Box, Colour, Lines, Polygon, Rect, Region, Shape, Text
from floorplan_env.model.geometry import Floats

GREEN = Colour(16, 138, 74)
RULE = Colour(214, 221, 231)
LONGEST = 400  # characters of any one line


def load_fonts() -> None:
    """Those of an earlier window are dead if anybody has since called `pygame.quit`."""
    pygame.font.init()
    _font.cache_clear()


@lru_cache(maxsize=128)
def _font(size: int, plain: bool) -> pygame.Font:
    """The pictures' font for `plain` text, which is all that it covers, or else pygame's own."""
    if not plain:
        return pygame.Font(None, round(1.35 * size))
    usual = lettering.font(size)
    assert isinstance(usual, ImageFont.FreeTypeFont)
    return pygame.Font(io.BytesIO(usual.font_bytes), size)


def _printable_with_font(text: str, size: float) -> tuple[str, pygame.Font]:
    text = "".join(c if c.isprintable() else " " for c in text[:LONGEST])
    return text, _font(max(1, round(size)), all(c.isascii() or c in "…·" for c in text))


@lru_cache(maxsize=8_192)
def text_image(
    text: str, size: int, colour: Colour, bold: bool = False, turned: bool = False
) -> pygame.Surface:
    text, font = _printable_with_font(text, size)
    image = font.render(text, True, colour)
    if bold:
        wider = pygame.Surface((image.width + 1 + size // 30, image.height), pygame.SRCALPHA)
        wider.blits([(image, (x, 0)) for x in (0, 0, *range(1, size // 18 + 1))])
        image = wider
    return pygame.transform.rotate(image, 90) if turned else image


@lru_cache(maxsize=2_048)
def width_of(text: str, size: float) -> int:
    text, font = _printable_with_font(text, size)
    return font.size(text)[0]


def shortened(text: str, size: float, room: float, keep_end: bool = False) -> str:
    shown = text
    kept = min(len(text), LONGEST)
    while kept and (width := width_of(shown, size)) > room:
        kept = max(0, min(kept - 1, int(kept * room / width)))
        shown = "…" + text[len(text) - kept :] if keep_end else text[:kept] + "…"
    return shown


def wrapped(text: str, size: float, room: float, most: int) -> list[str]:
    lines = [""]
    for word in text[: 2 * LONGEST].split():
        longer = f"{lines[-1]} {word}".lstrip()
        if lines[-1] and len(lines) < most and width_of(longer, size) > room:
            lines.append(word)
        else:
            lines[-1] = longer
    return [shortened(line, size, room) for line in lines]


@lru_cache(maxsize=128)
def _rounded(size: tuple[int, int], radius: int, fill: Colour, edge: Colour) -> pygame.Surface:
    """A rounded rectangle, drawn larger and scaled down, since pygame's corners are jagged."""
    large = pygame.Surface((3 * size[0], 3 * size[1]), pygame.SRCALPHA)
    large.fill(edge._replace(alpha=0))
    pygame.draw.rect(large, edge, large.get_rect(), 0, 3 * radius)
    pygame.draw.rect(large, fill, large.get_rect().inflate(-6, -6), 0, 3 * radius - 3)
    return pygame.transform.smoothscale(large, size)


def card(
    surface: pygame.Surface,
    rect: pygame.Rect,
    radius: float,
    fill: Colour,
    edge: Colour | None = None,
) -> None:
    if rect.width > 0 and rect.height > 0:
        surface.blit(_rounded(rect.size, max(1, round(radius)), fill, edge or fill), rect)


def pixel_rect(rect: Rect) -> pygame.Rect:
    """Round to whole pixels, so that rectangles that touch share none."""
    left, top, right, bottom = map(round, rect)
    return pygame.Rect(left, top, max(1, right - left), max(1, bottom - top))


def tint(surface: pygame.Surface, rect: pygame.Rect, colour: Colour) -> None:
    """Fill, with the colour's transparency."""
    rect = rect.clip(surface.get_rect())
    if colour.alpha == 255:
        surface.fill(colour, rect)
    else:
        veil = pygame.Surface(rect.size, pygame.SRCALPHA)
        veil.fill(colour)
        surface.blit(veil, rect)


def draw_lines(surface: pygame.Surface, lines: Floats, colour: Colour, smooth: bool = True) -> None:
    """Lines one pixel wide, given as (lines, 2, 2)."""
    draw = pygame.draw.aaline if smooth else pygame.draw.line
    for x, y, to_x, to_y in zip(*lines.reshape(-1, 4).T.tolist(), strict=True):
        draw(surface, colour, (x, y), (to_x, to_y))


def paint(surface: pygame.Surface, shapes: Iterable[Shape]) -> None:
    """Draw the shapes in order. Only fills can be translucent."""
    for shape in shapes:
        match shape:
            case Box(rect, fill, edge, line):
                if fill:
                    tint(surface, pixel_rect(rect), fill)
                if edge:
                    pygame.draw.rect(surface, edge, pixel_rect(rect), max(1, round(line)))
            case Region(rects, fill):
                for sides in rects.tolist():
                    tint(surface, pixel_rect(Rect(*sides)), fill)
            case Lines(ends, colour, line):
                for x, y, to_x, to_y in ends.tolist():
                    pygame.draw.line(surface, colour, (x, y), (to_x, to_y), max(1, round(line)))
            case Polygon(points, fill):
                pygame.draw.polygon(surface, fill, points)
            case Text(text, x, y, size, colour, halo, turned, bold):
                image = text_image(text, round(size), colour, bold, turned)
                place = image.get_rect(center=(round(x), round(y)))
                if halo:
                    tint(surface, place.inflate(4, 0), halo._replace(alpha=210))
                surface.blit(image, place)


class Button(NamedTuple):
    title: str
    command: str
    key: str = ""
    lit: bool = False
    enabled: bool = True


class Canvas:
    """One frame's surface, its `unit` of length in pixels, and where its buttons were drawn."""

    def __init__(self, surface: pygame.Surface, unit: float, mouse: tuple[int, int] | None) -> None:
        self.surface = surface
        self.unit = unit
        self.mouse = mouse
        self.buttons: dict[str, pygame.Rect] = {}

    def command_at(self, pixel: tuple[int, int]) -> str | None:
        return next((name for name, rect in self.buttons.items() if rect.collidepoint(pixel)), None)

    def write(
        self,
        text: str,
        at: tuple[float, float],
        size: float,
        colour: Colour = palette.MUTED,
        anchor: str = "midleft",
        bold: bool = False,
    ) -> pygame.Rect:
        """Write a line at a pixel, and return where it lies. `size` is in units."""
        image = text_image(text, round(size * self.unit), colour, bold)
        x, y = at
        place = image.get_rect(**{anchor: (round(x), round(y))})
        self.surface.blit(image, place)
        return place

    def row(self, left: float, top: float, width: float, buttons: Sequence[Button]) -> None:
        """Buttons 30 units high, which share the width."""
        gap = 6 * self.unit
        step = (width + gap) / len(buttons)
        for index, button in enumerate(buttons):
            self._button(pygame.Rect(left + index * step, top, step - gap, 30 * self.unit), button)

    def _button(self, rect: pygame.Rect, button: Button) -> None:
        unit = self.unit
        fill = palette.DIE
        edge = RULE
        ink = palette.INK
        faint = palette.MUTED
        if not button.enabled:
            fill = palette.PAPER
            ink = palette.BLOCKAGE.edge
            faint = RULE
        elif button.lit:
            fill = palette.ACCENT
            edge = palette.ACCENT
            ink = palette.PAPER
            faint = palette.HALO.fill
        elif self.mouse and rect.collidepoint(self.mouse):
            fill = palette.WAITING.fill
            edge = palette.WAITING.edge
        card(self.surface, rect, 6 * unit, fill, edge)
        self.buttons[button.command] = rect
        key = width_of(button.key, 11 * unit)
        title = shortened(button.title, 14 * unit, rect.width - (key + 14 * unit if key else 4))
        if button.key:
            self.write(title, (rect.left + 9 * unit, rect.centery), 14, ink)
            at = rect.right - 8 * unit, rect.centery
            self.write(button.key, at, 11, faint, "midright")
        else:
            self.write(title, rect.center, 14, ink, "center")
