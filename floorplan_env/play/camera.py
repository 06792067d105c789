"""The map between the design's units and the pixels of the board."""

from typing import Any

import numpy as np

from floorplan_env.drawing.layout import Layout, view_of
from floorplan_env.drawing.shapes import Rect
from floorplan_env.game.game import BaseGame
from floorplan_env.model.geometry import Floats
from floorplan_env.model.placement import Placement

FILL = 0.93  # of the board, when all is in view
LEAST_ZOOM = 0.5
FEWEST_CELLS = 5  # in view, at the closest
_FLIP = np.array([1.0, -1.0])


class Camera:
    """At `zoom` 1 the die and the terminals near it fill the board, whatever its size."""

    def __init__(self, game: BaseGame[Any]) -> None:
        view = view_of(Placement(game.design, {}))
        self._low = view[:2]
        self._high = view[2:]
        self.cell = game.cell
        self._most_zoom = max(2.0, (self._high - self._low).max() / self.cell / FEWEST_CELLS)
        self.size = 1, 1
        self.fit()

    def fit(self) -> None:
        self.zoom = 1.0
        self.centre = (self._low + self._high) / 2

    @property
    def scale(self) -> float:
        """Pixels for each of the design's units."""
        return float(self.zoom * FILL * (self.size / (self._high - self._low)).min())

    @property
    def state(self) -> tuple[object, ...]:
        return self.size, self.zoom, *self.centre.tolist()

    def pixels(self, points: Floats) -> Floats:
        pixels: Floats = (points - self.centre) * (self.scale * _FLIP) + np.divide(self.size, 2)
        return pixels

    def point(self, pixel: tuple[float, float]) -> Floats:
        point: Floats = (pixel - np.divide(self.size, 2)) * _FLIP / self.scale + self.centre
        return point

    def visible_lines(self, lines: Floats) -> Floats:
        """In pixels, the parts of these lines that are in view: (lines, 2, 2)."""
        start, stop = self.pixels(lines).transpose(1, 0, 2)
        step = np.where(stop == start, 1e-9, stop - start)
        near = -start / step
        far = (self.size - start) / step
        enters = np.fmin(near, far).max(axis=1, initial=0.0)
        leaves = np.fmax(near, far).min(axis=1, initial=1.0)
        ends = [start + share[:, None] * step for share in (enters, leaves)]
        visible: Floats = np.stack(ends, axis=1)[enters < leaves]
        return visible

    def pan(self, right: float, down: float) -> None:
        """Move the picture, but never out of sight."""
        self.centre = (self.centre - _FLIP * (right, down) / self.scale).clip(self._low, self._high)

    def zoom_by(self, factor: float, pixel: tuple[float, float]) -> None:
        """What lies under the pixel stays there."""
        held = self.point(pixel)
        self.zoom = min(max(self.zoom * factor, LEAST_ZOOM), self._most_zoom)
        self.pan(*(pixel - self.pixels(held)))

    def reveal(self, point: Floats) -> None:
        """Pan as little as brings a point well into view."""
        if self.zoom > 1:
            pixel = self.pixels(point)
            size = np.array(self.size)
            self.pan(*(pixel.clip(0.15 * size, 0.85 * size) - pixel))

    def layout(self, unit: float) -> Layout:
        """For the shapes of `drawing`, which it cuts off a little outside the board."""
        panel = Rect(0, 0, *self.size).grown(4 * unit)
        corners = self.point((panel.left, panel.bottom)), self.point((panel.right, panel.top))
        return Layout(*self.size, unit, np.concatenate(corners), panel, self.scale)
