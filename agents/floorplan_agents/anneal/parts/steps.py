"""The kinds of step, and the rigid moves with which some of them begin."""

from typing import NamedTuple

import numpy as np

from floorplan_env.kernels.records import Array
from floorplan_env.model.geometry import Floats
from floorplan_env.model.orientation import X_SIGNS, Y_SIGNS

JUMP = "jump"
SHIFT = "shift"
MIRROR = "mirror"
SWAP = "swap"


class StepKind(NamedTuple):
    """After any rigid `move`, so many `bodies` are annealed, each for so many `moves`."""

    name: str
    bodies: int
    moves: int
    heat: float  # the first temperature, in what it costs to move a body by its own side
    move: str | None = None

    @property
    def moves_cluster(self) -> bool:
        return self.move in (SHIFT, MIRROR, SWAP)


# The order is that of the actions, which trained policies rely on.
STEPS = (
    StepKind("polish-10", 10, 150, 0.03),
    StepKind("anneal-10", 10, 500, 0.16),
    StepKind("anneal-18", 18, 1_000, 0.2),
    StepKind("anneal-30", 30, 600, 0.08),
    StepKind("melt-7", 7, 1_300, 1.7),
    StepKind("melt-13", 13, 1_300, 2.0),
    StepKind("jump", 8, 250, 0.06, JUMP),
    StepKind("shift-cluster", 18, 300, 0.06, SHIFT),
    StepKind("mirror-cluster", 14, 300, 0.06, MIRROR),
    StepKind("swap-clusters", 24, 300, 0.06, SWAP),
)

_ACROSS = ("left", "right", "west", "east")
_UP = ("bottom", "top", "south", "north")
_SIGNS = [(code & 1, X_SIGNS[code], Y_SIGNS[code]) for code in range(len(X_SIGNS))]
# By axis, and then by an orientation's code: the code of its mirror image.
_MIRRORED = np.array(
    [
        [_SIGNS.index((turn, -x, y)) for turn, x, y in _SIGNS],
        [_SIGNS.index((turn, x, -y)) for turn, x, y in _SIGNS],
    ]
)


def box_of(bodies: Array) -> tuple[Floats, Floats]:
    """The low and high corners around their outlines."""
    low = np.array([bodies["left"].min(), bodies["bottom"].min()])
    return low, np.array([bodies["right"].max(), bodies["top"].max()])


def middle_of(bodies: Array) -> Floats:
    low, high = box_of(bodies)
    return (low + high) / 2


def shifted(bodies: Array, step: Floats, low: Floats, high: Floats, pitch: float) -> Array:
    """The bodies moved by as much of `step` as keeps them between those corners."""
    own_low, own_high = box_of(bodies)
    step = np.maximum(np.minimum(step, high - own_high), low - own_low)
    if pitch:
        step = np.trunc(step / pitch) * pitch
    moved = bodies.copy()
    for fields, length in zip((_ACROSS, _UP), step, strict=True):
        for field in fields:
            moved[field] += length
    return moved


def mirrored(bodies: Array, axis: int, pitch: float) -> Array:
    """The bodies' mirror image within their own box: left for right if `axis` is 0."""
    first, last, before, after = (_ACROSS, _UP)[axis]
    starts = bodies[first].min() + bodies[last].max() - bodies[last]
    if pitch:
        starts = np.round(starts / pitch) * pitch
    moved = bodies.copy()
    moved["orientation"] = _MIRRORED[axis, bodies["orientation"]]
    moved[first] = starts
    moved[last] = starts + (bodies[last] - bodies[first])
    moved[before] = starts - (bodies[after] - bodies[last])
    moved[after] = moved[last] + (bodies[first] - bodies[before])
    return moved
