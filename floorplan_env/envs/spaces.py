"""The shapes, types and bounds of observations and actions, and the checks on actions."""

import math
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from floorplan_env.envs.options import Options
from floorplan_env.envs.stages import MAP_LIMIT
from floorplan_env.errors import InputError
from floorplan_env.kernels.candidates.columns import FEATURE_LIMIT, FEATURES, LENGTH
from floorplan_env.kernels.exact.records import DRAFT_FEATURES
from floorplan_env.kernels.records import PROGRESS, ROW, Array
from floorplan_env.model.arrays import arrays_of
from floorplan_env.model.capacity import routing_of
from floorplan_env.model.geometry import geometry, pin_offsets
from floorplan_env.model.placement import Placement
from floorplan_env.model.score import hpwl_scale

HEADROOM = 1.01  # on each bound, for the rounding to float32

# Each observation key's shape and meaning, for the manual's reference.
OBSERVATIONS = {
    "occupancy": ("H, W", "1 where a macro or a blockage reaches into the cell"),
    "action_mask": ("O H W", "1 for each allowed action, and all ones once the episode has ended"),
    "hint": ("O, H, W", "the scaled HPWL that each action adds, after any clamping"),
    "netlist": (
        "N, N",
        "weight / (k - 1) for each pair on a net of k macros, scaled to a maximum of 1. "
        "It is left out by default past 128 macros",
    ),
    "macros": (
        "N, 6",
        "width, height, x and y as shares of the die; whether placed; whether current",
    ),
    "action_reward": (
        "O H W",
        "each allowed action's dense reward, and 0 for the others. It leaves out the proxy cost, "
        "timing, an intent's penalty, `terms` and the final placing of clusters",
    ),
    "progress": (
        "7",
        "the share of macros placed; the right extent, top extent and placed area as shares of the "
        "die; the scaled HPWL; the violations; and the dense return so far",
    ),
    "terminal_pull": (
        "N, 3",
        "the share of a macro's net weight that reaches terminals, and their mean x and y as "
        "shares of the die",
    ),
    "pin_offsets": (
        "N, N, 2",
        "the mean offset of macro i's pins on its nets to macro j, in orientation N, as shares of "
        "its size",
    ),
    "candidates": ("32, 40", "the features of each position on the short list, padded with zeros"),
    "candidate_actions": (
        "32",
        "the short list's actions, padded with -1. "
        "In `Design-v1` each is a row of x, y, orientation and aspect",
    ),
    "macro_mask": (
        "N",
        "in `Design-v1`, 1 for each macro that waits; in `Refine-v0`, for each that may move",
    ),
    "wirelength": ("N", "in those two, the scaled HPWL of each macro's nets"),
    "draft_features": (
        f"32, {DRAFT_FEATURES}",
        "in `Design-v1` with a draft, what each position on the short list does to the draft",
    ),
    "density": ("rows, columns", "the fill of each of the proxy cost's bins so far, up to 1,000"),
    "congestion": (
        "2, rows, columns",
        "each bin's horizontal and vertical demand over its capacity, up to 1,000",
    ),
}

# Orientations, rows and columns of the action grid.
Shape = tuple[int, int, int]


class ObservationField(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    low: float
    high: float


def fields(options: Options, shape: Shape) -> dict[str, ObservationField]:
    """Every observation key. Bounds are finite, and hold even for the worst of actions."""
    design = options.design
    count = len(design.macros)
    actions = math.prod(shape)
    pins = arrays_of(design).pins
    die = np.array([design.die.width, design.die.height])
    nodes = geometry(Placement(design, {}))
    offsets = abs(pin_offsets(design, nodes))
    on_macro = pins.node < count
    stretch = (offsets[on_macro] / nodes.shape[pins.node[on_macro]]).max(initial=0.5)

    # Every outline and pin lies between these two, on either axis.
    margin = offsets.max(initial=0.0)
    corners = np.concatenate([nodes.low[nodes.placed], nodes.high[nodes.placed], nodes.shape])
    low = corners.min(initial=0.0) - margin
    high = corners.max(initial=die.max()) + margin
    least = HEADROOM * low / die.min()
    most = HEADROOM * max(high, nodes.shape.max()) / die.min()
    wire = HEADROOM * 2 * (high - low) / hpwl_scale(design.die.width, design.die.height, 1.0)
    worst = wire + count * (count + 1) / 2 + design.macro_area / die.prod() + most
    if options.terms or options.rewarded.final_cost:
        worst = max(worst, float(np.finfo(np.float32).max) / 4)
    routing = routing_of(design)

    flag = np.dtype(np.int8)
    real = np.dtype(np.float32)
    choices = LENGTH if options.action_mode == "candidates" else actions
    return {
        "occupancy": ObservationField(shape[1:], flag, 0, 1),
        "action_mask": ObservationField((choices,), flag, 0, 1),
        "hint": ObservationField(shape, real, 0, wire),
        "netlist": ObservationField((count, count), real, 0, 1),
        "macros": ObservationField((count, ROW), real, least, most),
        "action_reward": ObservationField((actions,), real, -wire - count, 1),
        "progress": ObservationField((PROGRESS,), real, -worst, worst),
        "terminal_pull": ObservationField((count, 3), real, least, most),
        "pin_offsets": ObservationField(
            (count, count, 2), real, -HEADROOM * stretch, HEADROOM * stretch
        ),
        "candidates": ObservationField((LENGTH, FEATURES), real, -FEATURE_LIMIT, FEATURE_LIMIT),
        "candidate_actions": ObservationField((LENGTH,), np.dtype(np.int64), -1, choices - 1),
        "density": ObservationField((routing.rows, routing.columns), real, 0, MAP_LIMIT),
        "congestion": ObservationField((2, routing.rows, routing.columns), real, 0, MAP_LIMIT),
    }


def observation_space(chosen: dict[str, ObservationField]) -> spaces.Space[Any]:
    return spaces.Dict(
        {
            key: spaces.Box(
                field.dtype.type(field.low),
                field.dtype.type(field.high),
                field.shape,
                field.dtype.type,
            )
            for key, field in chosen.items()
        }
    )


class Actions:
    """The action space of any mode, and the way from its members to cell indices."""

    def __init__(self, mode: str, shape: Shape, short_lists: Array) -> None:
        self.shape = shape
        self._short_lists = short_lists
        self.coordinates = mode == "coordinates"
        self.candidates = mode == "candidates"
        self.cells = math.prod(shape)
        self.count = LENGTH if self.candidates else self.cells
        self._discrete = mode == "discrete"

    def space(self) -> spaces.Space[Any]:
        if self.coordinates:
            return spaces.MultiDiscrete(list(self.shape[::-1]))
        return spaces.Discrete(self.count)

    def index(self, action: Any) -> int:
        if self._discrete and type(action) in (int, np.int64) and 0 <= action < self.count:
            return int(action)
        return int(self.indices(action, ()))

    def indices(self, actions: Any, batch: tuple[int, ...]) -> Array:
        expected = (*batch, 3) if self.coordinates else batch
        try:
            array = np.asarray(actions)
        except (ValueError, TypeError, RuntimeError):
            array = np.asarray(None)
        if array.dtype.kind not in "iu" or array.shape != expected:
            whole_batch = f", in an array of shape {expected}" if batch else ""
            raise InputError(f"the action {actions!r:.80} is not {self._form()}{whole_batch}")

        # As unsigned numbers, negative ones are too large, so one comparison finds both.
        array = array.astype(np.int64, copy=False)
        unsigned = array.view(np.uint64)
        if not self.coordinates and unsigned.item(unsigned.argmax()) < self.count:
            return self._look_up(array) if self.candidates else array
        outside = np.argwhere(unsigned >= (self.shape[::-1] if self.coordinates else self.count))
        if len(outside):
            where = tuple(outside[0][: len(batch)])
            owner = f" of environment {where[0]}" if batch else ""
            raise InputError(f"the action {array[where].tolist()}{owner} is not {self._form()}")
        return np.asarray(np.ravel_multi_index(tuple(array.T[::-1]), self.shape))

    def _look_up(self, places: Array) -> Array:
        """A place past the end of a list takes its first candidate."""
        cells = self._short_lists[np.arange(places.size), places.ravel()]
        return np.where(cells < 0, self._short_lists[:, 0], cells).reshape(places.shape)

    def _form(self) -> str:
        turns, rows, columns = self.shape
        if self.coordinates:
            return (
                f"three integers [x, y, o] from [0, 0, 0] to {[columns - 1, rows - 1, turns - 1]}"
            )
        return f"an integer from 0 to {self.count - 1}"
