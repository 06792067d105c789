"""Which rectangle from the origin to pack into next, where the objective counts area."""

import math

import numpy as np

from floorplan_agents.anneal.chain import Outline
from floorplan_agents.anneal.model import Model

TIGHTEST_START, ROOMY = 1.02, 1.15  # free area, against the macros'
FRESH = 0.3  # the share of cycles that draw an outline, against those that go back to a good one
WILD = 0.03  # the share that draw any at all


class Outlines:
    def __init__(self, model: Model, random: np.random.Generator) -> None:
        self._model, self._random, scale = model, random, model.scale
        self.die: Outline = int(scale["outline_x"]), int(scale["outline_y"])
        self._least = np.ceil([scale["floor_x"], scale["floor_y"]]).clip(1, self.die)
        self._losses: dict[Outline, float] = {}

    def tight(self) -> Outline:
        """A start for an elastic outline: as the die is shaped, and with next to no room."""
        return self._sized(self.die[0] / self.die[1], TIGHTEST_START)

    def roomy(self) -> Outline:
        return self._sized(self.die[0] / self.die[1], ROOMY)

    def record(self, outline: Outline, loss: float) -> None:
        self._losses[outline] = min(loss, self._losses.get(outline, math.inf))

    def choose(self) -> Outline:
        """One of the best so far, or a new one from no dead space to a little more than theirs."""
        ranked, random = sorted(self._losses, key=self._losses.__getitem__), self._random
        if random.random() < WILD + 1 / len(ranked) ** 2:  # terminals may pull far from the origin
            aspect = math.exp(random.normal(0, 1))
            return self._sized(aspect, 1 + random.exponential(0.3))
        good = ranked[min(random.geometric(0.15), len(ranked)) - 1]
        if random.random() > FRESH + 3 / len(ranked) and math.isfinite(self._losses[good]):
            return good
        roomiest = 1.03 * self._free(good) / self._model.scale["macro_area"]
        centre = good[0] / good[1] if random.random() < 0.5 else 1.0
        for _ in range(5):
            room = 1 + random.random() * max(0.0, roomiest - 1)
            outline = self._sized(centre * math.exp(random.normal(0, 0.5)), room)
            if outline not in self._losses:
                break
        return outline

    def _sized(self, aspect: float, room: float) -> Outline:
        """The smallest outline near this aspect with that much room, in which every macro fits."""
        area = room * self._model.scale["macro_area"]
        width = int(np.clip(round(math.sqrt(area * aspect)), self._least[0], self.die[0]))
        while True:
            height = int(np.clip(math.ceil(area / width), self._least[1], self.die[1]))
            while not self._holds((width, height), area) and height < self.die[1]:
                height = min(self.die[1], height + 1 + height // 64)
                if len(self._model.obstacles) and height > width / aspect:
                    width = min(self.die[0], width + 1 + width // 64)
            if self._holds((width, height), area) or width == self.die[0]:
                return width, height
            width = min(self.die[0], width + 1 + width // 16)

    def _holds(self, outline: Outline, area: float) -> bool:
        problem = self._model.problem
        fits = (problem.shapes["width"] <= outline[0]) & (problem.shapes["height"] <= outline[1])
        each = np.logical_or.reduceat(fits, problem.macros["first_shape"].astype(np.intp))
        return bool(each.all()) and self._free(outline) >= area

    def _free(self, outline: Outline) -> float:
        inside = np.minimum(self._model.obstacles, outline * 2)
        return float(math.prod(outline) - (inside[:, 2:] - inside[:, :2]).prod(axis=1).sum())
