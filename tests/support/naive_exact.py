"""Exact episodes as plain loops over the leaderboard's checker, apart from the kernels."""

import math
from itertools import product

import gymnasium as gym
import numpy as np

import floorplan_env as fe
from floorplan_bench.leaderboard.plain.score import figures, is_astray
from floorplan_bench.leaderboard.plain.shapes import bodies_of, body_of, overlap
from support.designs import bounded_design, random_design
from support.naive import At, Standing, blockages, scale


def playable_design(rng):
    """A random design with any features, which the environments do not refuse."""
    while True:
        design = (bounded_design if rng.random() < 0.5 else random_design)(rng)
        try:
            gym.make("Floorplan/Design-v1", design=design, obs_keys=["macros"])
        except fe.FloorplanError:
            continue
        return design


def shape_of(macro, aspect):
    if not macro.aspect:
        return macro.width, macro.height
    low, high = macro.aspect
    ratio = math.exp(math.log(low) + aspect * math.log(high / low))
    return math.sqrt(macro.area * ratio), math.sqrt(macro.area / ratio)


def wanted_at(design, macro, position, orientation, aspect):
    """Where an exact action asks for a macro."""
    shape = shape_of(macro, aspect)
    _, _, across, up = body_of(macro, At(0, 0, orientation, *shape)).box
    x = position[0] * design.die.width - across / 2
    y = position[1] * design.die.height - up / 2
    return At(x, y, orientation, *shape)


class Obstacles:
    """What one macro must keep off, among those that stand in `placed` and the fixed ones."""

    def __init__(self, design, placed, macro):
        self.design = design
        self.macro = macro
        bodies = bodies_of(Standing(design, placed, {}))
        self.padded = [bodies[m.name].padded(m.halo) for m in design.macros if m.name in bodies]
        self.gap = 1e-9 * max(design.die.width, design.die.height)

    def allows(self, at):
        design, gap = self.design, self.gap
        body = body_of(self.macro, at)
        box = body.box
        own = body.padded(self.macro.halo)
        return not (
            at.orientation not in self.macro.orientations
            or min(box[0], box[1], design.die.width - box[2], design.die.height - box[3]) < -gap
            or any(overlap(own, other, gap) for other in self.padded)
            or any(overlap(box, other, gap) for other in blockages(design))
            or is_astray(design, self.macro, box, gap)
        )

    def lines(self, at, axis):
        """Where the nearest legal corner can lie: where it is wanted, or against some edge."""
        design = self.design
        body = body_of(self.macro, at._replace(x=0, y=0))
        fences = [
            (x, y, x + w, y + h) for fence in design.fences for x, y, w, h in fence.rectangles
        ]
        walls = [(0, 0, design.die.width, design.die.height), *blockages(design), *fences]
        found = {at[axis]}
        for own, boxes in ((body.box, walls), (body.padded(self.macro.halo), self.padded)):
            for box, side, own_side in product(boxes, (axis, axis + 2), (axis, axis + 2)):
                found.add(box[side] - own[own_side])
        if pitch := design.pitch:
            found = {(math.floor(one / pitch) + up) * pitch for one in found for up in (0, 1)}
        return found

    def nearest(self, at):
        """The distance to the nearest legal corner in that orientation and shape."""
        corners = product(self.lines(at, 0), self.lines(at, 1))
        for x, y in sorted(corners, key=lambda corner: math.dist(corner, at[:2])):
            if self.allows(at._replace(x=x, y=y)):
                return math.dist((x, y), at[:2])
        return math.inf


def value(design, placed, objective):
    """What a return is the change of, for macros that stand in `placed`."""
    totals = figures(Standing(design, placed, {}), running=True)
    if objective == "score":
        return totals["score"]
    return -totals["hpwl"] / (scale(design) or math.inf) - totals["violations"]


def check_landing(design, placed, macro, wanted, landed):
    """Hold one landing to the rule. It is true if the macro had room as it was named."""
    obstacles = Obstacles(design, placed, macro)
    landed = At(landed.x, landed.y, landed.orientation, landed.width, landed.height)
    distance = obstacles.nearest(wanted)
    if distance < math.inf:
        assert obstacles.allows(landed)
        assert landed.orientation == wanted.orientation
        np.testing.assert_allclose(landed.width or macro.width, wanted.width)
        np.testing.assert_allclose(math.dist(landed[:2], wanted[:2]), distance, atol=1e-7)
    elif not obstacles.allows(landed):
        shapes = {shape_of(macro, aspect) for aspect in (0, 0.25, 0.5, 0.75, 1)}
        for orientation, shape in product(macro.orientations, shapes):
            assert obstacles.nearest(At(0, 0, orientation, *shape)) == math.inf
    return distance < math.inf
