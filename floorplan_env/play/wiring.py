"""Nets as lines: those among the placed macros, and those from the ghost to its neighbours."""

import numpy as np
import pygame
from numpy.typing import NDArray

from floorplan_env.drawing.shapes import Colour
from floorplan_env.model.design import Design, pin_table
from floorplan_env.model.geometry import Floats, Geometry, pin_offsets, pin_positions
from floorplan_env.play.camera import Camera

MOST_LINES = 1_500
MOST_GHOST_LINES = 120


def _subsample(chosen: NDArray[np.int64], most: int) -> NDArray[np.int64]:
    return chosen[:: len(chosen) // most + 1]


class WiringOverlay:
    """The lines of one position of a game. `current` is the node that is to be placed, or -1."""

    def __init__(self, design: Design, nodes: Geometry, current: int) -> None:
        pins = pin_table(design)
        points = pin_positions(design, nodes)
        placed = nodes.placed[pins.node]
        counts = np.bincount(pins.net[placed], minlength=len(design.nets))
        sums = np.add.reduceat(np.nan_to_num(points), pins.starts)
        # A sample of whole nets, the same at every move, so that no line comes and goes.
        sample = pins.net * (5**0.5 - 1) / 2 % 1 * len(points) < MOST_LINES
        shown = _subsample(np.flatnonzero(placed & (counts[pins.net] > 1) & sample), 2 * MOST_LINES)
        nets = pins.net[shown]
        # (lines, 2, 2): from each pin to the centre of its net's placed pins
        self.stars = np.stack([points[shown], sums[nets] / counts[nets, None]], axis=1)

        own_pin = np.full(len(design.nets), -1)
        own = np.flatnonzero(pins.node == current)
        own_pin[pins.net[own]] = own
        wired = (own_pin[pins.net] >= 0) & (pins.node != current)
        self.neighbours = set(pins.node[wired].tolist())
        pulling = _subsample(np.flatnonzero(wired & placed), MOST_GHOST_LINES)
        self.anchors = points[pulling]
        self.pins_are_centred = not pins.offset.any()  # so every line ends at a macro's name
        self.offsets = pin_offsets(design, nodes)[own_pin[pins.net[pulling]]]  # of the ghost's pins


def on_board(lines: Floats, camera: Camera) -> Floats:
    """In pixels, the parts of these lines that are in view: (lines, 2, 2)."""
    start, stop = camera.pixels(lines).transpose(1, 0, 2)
    step = np.where(stop == start, 1e-9, stop - start)
    near, far = -start / step, (camera.size - start) / step
    enters = np.fmin(near, far).max(axis=1, initial=0.0)
    leaves = np.fmax(near, far).min(axis=1, initial=1.0)
    cut = [start + share[:, None] * step for share in (enters, leaves)]
    seen: Floats = np.stack(cut, axis=1)[enters < leaves]
    return seen


def length_of(lines: Floats) -> float:
    return float(np.hypot(*(lines[:, 0] - lines[:, 1]).T).sum())


def draw_lines(surface: pygame.Surface, lines: Floats, colour: Colour, smooth: bool) -> None:
    draw = pygame.draw.aaline if smooth else pygame.draw.line
    for x, y, to_x, to_y in zip(*lines.reshape(-1, 4).T.tolist(), strict=True):
        draw(surface, colour, (x, y), (to_x, to_y))
