"""Buttons. Each frame draws them anew, and records their rectangles to find what is clicked."""

from collections.abc import Sequence
from typing import NamedTuple

import pygame

from floorplan_env.drawing import palette
from floorplan_env.play import pen


class Button(NamedTuple):
    title: str
    command: str
    key: str = ""
    lit: bool = False
    enabled: bool = True


class Canvas:
    """One frame's surface, its `unit` of length in pixels, and the buttons on it."""

    def __init__(self, surface: pygame.Surface, unit: float, mouse: tuple[int, int] | None) -> None:
        self.surface = surface
        self.unit = unit
        self.mouse = mouse
        self.buttons: dict[str, pygame.Rect] = {}

    def command_at(self, pixel: tuple[int, int]) -> str | None:
        return next((name for name, rect in self.buttons.items() if rect.collidepoint(pixel)), None)

    def row(self, left: float, top: float, width: float, buttons: Sequence[Button]) -> None:
        """Buttons 30 units high, which share the width."""
        gap = 6 * self.unit
        step = (width + gap) / len(buttons)
        for index, button in enumerate(buttons):
            self.button(pygame.Rect(left + index * step, top, step - gap, 30 * self.unit), button)

    def button(self, rect: pygame.Rect, button: Button) -> None:
        unit = self.unit
        surface = self.surface
        fill = palette.DIE
        edge = pen.RULE
        ink = palette.INK
        faint = palette.MUTED
        if not button.enabled:
            fill = palette.PAPER
            ink = palette.BLOCKAGE.edge
            faint = pen.RULE
        elif button.lit:
            fill = palette.ACCENT
            edge = palette.ACCENT
            ink = palette.PAPER
            faint = palette.HALO.fill
        elif self.mouse and rect.collidepoint(self.mouse):
            fill, edge = palette.WAITING[:2]
        pen.card(surface, rect, 6 * unit, fill, edge)
        self.buttons[button.command] = rect
        key = pen.width_of(button.key, 11 * unit)
        title = pen.shortened(button.title, 14 * unit, rect.width - (key + 14 * unit if key else 4))
        if button.key:
            pen.write(surface, title, (rect.left + 9 * unit, rect.centery), 14 * unit, ink)
            at = rect.right - 8 * unit, rect.centery
            pen.write(surface, button.key, at, 11 * unit, faint, "midright")
        else:
            pen.write(surface, title, rect.center, 14 * unit, ink, "center")
