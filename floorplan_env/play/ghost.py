"""Draws the ghost of the current macro: green where it fits, and red where it does not."""

import numpy as np
import pygame

from floorplan_env.drawing import palette
from floorplan_env.drawing.lettering import label
from floorplan_env.drawing.marks import wedge
from floorplan_env.drawing.shapes import Box, Rect
from floorplan_env.game.game import Game, Move
from floorplan_env.model.geometry import oriented_offsets
from floorplan_env.model.orientation import CODES
from floorplan_env.play import aim, pen
from floorplan_env.play.board import BoardView
from floorplan_env.play.camera import Camera
from floorplan_env.play.wiring import draw_lines, on_board

FEW_GHOST_LINES = 24  # up to so many, they are drawn thick


def draw_hint(surface: pygame.Surface, game: Game, move: Move, camera: Camera, unit: float) -> None:
    low, high = aim.corners_of(game, move)
    rect = Rect(*camera.layout(unit).rects(low[None], high[None])[0].tolist())
    pen.paint(surface, [Box(rect.grown(3 * unit), None, palette.FENCE.edge, 3 * unit)])


def draw_ghost(
    surface: pygame.Surface, game: Game, move: Move, board: BoardView, camera: Camera, unit: float
) -> None:
    assert game.current
    layout = camera.layout(unit)
    fits = game.allows(move)
    colour = pen.GREEN if fits else palette.RED
    low, high = aim.corners_of(game, move)
    code = CODES[game.orientations[move.turn]]
    corners = np.array([low, (0, 0)]), np.array([high, np.fmax(high, board.extent)])
    rect, extent = (Rect(*sides) for sides in layout.rects(*corners).tolist())

    # The rectangle whose area is scored, as this move would leave it.
    pen.paint(surface, [Box(extent, None, palette.HALO.edge, unit)])
    pen.paint(surface, [Box(rect, colour._replace(alpha=125), colour, 2 * unit)])
    if min(rect.width, rect.height) >= 14:
        pen.paint(surface, [wedge(rect.grown(-1), code, colour, 0.8 * unit)])
    if not fits:
        (left, bottom), (right, top) = low, high
        cross = np.array([[low, high], [(left, top), (right, bottom)]])
        draw_lines(surface, on_board(cross, camera), colour, smooth=True)

    anchors = board.wiring.anchors
    pins = (low + high) / 2 + oriented_offsets(board.wiring.offsets, np.full(len(anchors), code))
    few = len(anchors) <= FEW_GHOST_LINES
    lines = np.stack([pins, anchors], axis=1)
    if board.wiring.pins_are_centred:  # stop short of the names
        lengths = np.hypot(*(anchors - pins).T).clip(1e-12)[:, None]
        clear = min(12 * unit, 0.4 * min(rect.width, rect.height)) / camera.scale
        lines += np.fmin(clear / lengths, 0.5)[:, None] * (lines[:, ::-1] - lines)
    tips = camera.pixels(lines[:, 1])
    lines = on_board(lines, camera)
    for shift in np.arange(0, 1.2 * unit, 0.7) if few else [0.0]:
        across = np.eye(2)[abs(lines[:, 0] - lines[:, 1]).argmin(axis=1)]
        draw_lines(surface, lines + shift * across[:, None], palette.WORST_PATH, smooth=True)
    for x, y in tips.tolist():
        if surface.get_rect().collidepoint(x, y):
            pygame.draw.circle(surface, palette.WORST_PATH, (x, y), (3 if few else 2) * unit)
    if text := label(game.current.name, rect, palette.MACRO, 20 * unit):
        pen.paint(surface, [text._replace(halo=None, bold=True)])
