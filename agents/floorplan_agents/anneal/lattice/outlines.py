"""Which rectangle from the origin to pack into next, where the objective counts area."""

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from floorplan_agents.anneal.lattice.chain import Outline
from floorplan_agents.anneal.lattice.kernels.lattice_records import NO_ZONE
from floorplan_agents.anneal.lattice.model import LatticeModel
from floorplan_env.model.feasibility import Cover

# An outline's *room* is its free area over the macros' area.
TIGHT = 1.02
ROOMY = 1.15
FRESH = 0.3  # the share of cycles that draw an outline, against those that go back to a good one
WILD = 0.03  # the share that draw one of any size and shape
FRESH_AT_FIRST = 3  # outlines, until which every cycle draws one
BEST_CHOSEN = 0.15  # the chance of the best outline so far, or else of the next, and so on
MORE_ROOM = 1.03  # a drawn outline has at most so many times the room of a good one
ASPECT_SPREAD = 0.5  # the deviation of the logarithm of its aspect ratio
DRAWS = 5  # to find one that was not tried before


class Outlines:
    """Chooses each cycle's outline, from the losses that earlier outlines gave."""

    def __init__(self, model: LatticeModel, random: np.random.Generator) -> None:
        self._model = model
        self._random = random
        scale = model.scale
        self.die: Outline = int(scale["outline_x"]), int(scale["outline_y"])
        self._area = float(scale["macro_area"])
        common = model.obstacles[model.zones[len(model.macros) :] == NO_ZONE]
        self._cover = Cover(common[:, :2], common[:, 2:])
        # Halos hang over an outline's edges, which so hold more than their own area.
        self._overhang = 2 * float(np.mean([max(m.halo) for m in model.macros]) / scale["step"])
        self._room = lru_cache(4_096)(self._measure_room)
        self._losses: dict[Outline, float] = {}

    def tight(self) -> Outline:
        """A start for an elastic outline."""
        return self._sized(1.0, TIGHT)

    def roomy(self) -> Outline:
        return self._sized(self.die[0] / self.die[1], ROOMY)

    def record(self, outline: Outline, loss: float) -> None:
        self._losses[outline] = min(loss, self._losses.get(outline, math.inf))

    def choose(self) -> Outline:
        """One of the best outlines so far, or a new one with at most a little more room."""
        random = self._random
        ranked = sorted(self._losses, key=self._losses.__getitem__)
        if random.random() < WILD + 1 / len(ranked) ** 2:
            room = max(1.0, self._room(self.die)) ** random.random() ** 2
            return self._sized(math.exp(random.normal(0, 1)), room)
        good = ranked[min(random.geometric(BEST_CHOSEN), len(ranked)) - 1]
        if random.random() > FRESH + FRESH_AT_FIRST / len(ranked) and math.isfinite(
            self._losses[good]
        ):
            return good
        if self._room(good) > 2 * ROOMY:  # far terminals have won: try keeping one side of it
            axis = random.integers(2)
            outline = list(good)
            outline[axis] = int(outline[axis] * random.random())
            return self._least(lambda n: (max(n, outline[0]), max(n, outline[1])), TIGHT)
        centre = good[0] / good[1] if random.random() < 0.5 else 1.0
        for _ in range(DRAWS):
            room = 1 + random.random() * max(0.0, MORE_ROOM * self._room(good) - 1)
            drawn = self._sized(centre * math.exp(random.normal(0, ASPECT_SPREAD)), room)
            if drawn not in self._losses:
                break
        return drawn

    def _sized(self, aspect: float, room: float) -> Outline:
        """The smallest outline near this aspect ratio that has this much room."""
        across, up = min(1.0, aspect), min(1.0, 1 / aspect)
        width, height = self._least(
            lambda n: (math.ceil(n * across), math.ceil(n * up)), room, min(across, up)
        )
        width = self._least(lambda n: (min(n, width), height), room)[0]
        return self._least(lambda n: (width, min(n, height)), room)

    def _least(self, grown: Callable[[int], Outline], room: float, pace: float = 1.0) -> Outline:
        """The first of ever larger outlines, cut to the die, with that room; or else the last."""

        def cut(n: int) -> Outline:
            width, height = grown(n)
            return min(width, self.die[0]), min(height, self.die[1])

        sizes = range(math.ceil(max(self.die) / pace) + 1)
        return cut(bisect_left(sizes, True, key=lambda n: self._room(cut(n)) >= room))

    def _measure_room(self, outline: Outline) -> float:
        """The free area against the macros', or -1 if some macro cannot be inside."""
        problem, scale = self._model.problem, self._model.scale
        fits = problem.shapes["first_x"] + problem.shapes["width"] <= outline[0]
        fits &= problem.shapes["first_y"] + problem.shapes["height"] <= outline[1]
        each = np.logical_or.reduceat(fits, problem.macros["first_shape"].astype(np.intp))
        if (
            not each.all()
            or outline[0] + 1 <= scale["floor_x"]
            or outline[1] + 1 <= scale["floor_y"]
        ):
            return -1.0
        whole = math.prod(side + self._overhang for side in outline)
        return (whole - self._cover.area_within(*outline)) / self._area
