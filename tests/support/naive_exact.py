"""Exact episodes as plain loops over the leaderboard's checker, apart from the kernels."""

import math
from itertools import product

import gymnasium as gym
import numpy as np

import floorplan_env as fe
from floorplan_bench.leaderboard.plain.score import figures, is_astray
from floorplan_bench.leaderboard.plain.shapes import bodies_of, body_of, overlap
from support.designs import bounded_design, random_design
from support.naive import TURNS, At, Standing, blockages, scale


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
    ratio = np.exp(math.log(low) + aspect * math.log(high / low))
    return np.sqrt(macro.area * ratio), np.sqrt(macro.area / ratio)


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


class BatchTwin:
    """The landing rule and the HPWL in NumPy, for many episodes on one design without fences.

    Boxes are (left, bottom, right, top), each an array with a value for each episode.
    """

    MATRICES = np.array([[turn(1, 0), turn(0, 1)] for turn in TURNS.values()], float)

    def __init__(self, design, count):
        self.design = design
        self.gap = 1e-9 * max(design.die.width, design.die.height)
        self.ones = np.ones(count)
        self.padded = []
        # For each node that stands: its centre, its orientation's code, and its shape in N.
        self.poses = {
            t.name: (np.outer(self.ones, (t.x, t.y)), 0, np.zeros(2)) for t in design.terminals
        }
        for macro in design.macros:
            if at := macro.fixed:
                codes = np.full(count, list(TURNS).index(at.orientation))
                shape = np.outer(self.ones, (macro.width, macro.height))
                self.put(macro, np.outer(self.ones, (at.x, at.y)), codes, shape)

    def turned(self, offsets, codes):
        return (np.asarray(offsets)[..., None] * self.MATRICES[codes]).sum(axis=-2)

    def extents(self, macro, codes, shape):
        """The size of its outline, and the corners of its halo from the outline's corner."""
        size = abs(self.turned(shape, codes))
        halo = np.array(macro.halo)
        corners = [
            self.turned(side, codes) for side in (-shape / 2 - halo[:2], shape / 2 + halo[2:])
        ]
        return size, np.minimum(*corners) + size / 2, np.maximum(*corners) + size / 2

    def put(self, macro, corner, codes, shape):
        size, low, high = self.extents(macro, codes, shape)
        self.padded.append((corner + low, corner + high))
        self.poses[macro.name] = corner + size / 2, codes, shape

    def distances(self, macro, wanted, codes, shape):
        """From each wanted corner to the nearest legal one, or infinity."""
        design = self.design
        size, low, high = self.extents(macro, codes, shape)
        walls = [
            (np.array(box[:2]) - size, np.outer(self.ones, box[2:])) for box in blockages(design)
        ]
        walls += [(lows - high, highs - low) for lows, highs in self.padded]
        walls = np.array(walls).reshape(-1, 2, len(size), 2)  # wall, its end, episode, axis
        lines = []
        for axis, length in enumerate((design.die.width, design.die.height)):
            last = length - size[:, axis, None]
            edges = walls[..., axis].reshape(-1, len(size)).T
            at = np.hstack([wanted[:, axis, None], 0 * last, last, edges])
            if design.pitch:
                at = np.hstack([np.floor(at / design.pitch) + up for up in (0, 1)]) * design.pitch
            starts, ends = (walls[:, end, :, axis].T[:, None] for end in (0, 1))
            inside = (at[..., None] > starts + self.gap) & (at[..., None] < ends - self.gap)
            is_on_die = (at >= -self.gap) & (at <= last + self.gap)
            lines.append(
                (
                    inside.astype(np.float32),
                    np.where(is_on_die, (at - wanted[:, axis, None]) ** 2, np.inf),
                )
            )
        (in_x, across), (in_y, up) = lines
        squares = np.where(in_x @ in_y.swapaxes(1, 2), np.inf, across[..., None] + up[:, None])
        is_allowed = np.isin(list(TURNS), macro.orientations)[codes]
        return np.where(is_allowed, np.sqrt(squares.min(axis=(1, 2))), np.inf)

    def hpwl(self):
        total = 0 * self.ones
        for net in self.design.nets:
            points = []
            for pin in net.pins:
                if pin.node in self.poses:
                    centre, codes, shape = self.poses[pin.node]
                    offset = np.array([pin.dx, pin.dy]) * (shape if pin.relative else 1)
                    points.append(centre + self.turned(offset, codes))
            if points:
                total += net.weight * np.ptp(points, axis=0).sum(axis=1)
        return total
