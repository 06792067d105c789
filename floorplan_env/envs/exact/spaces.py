"""The observations and actions of `Design-v1` and `Refine-v0`, and the checks on actions."""

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from floorplan_env.envs.exact.options import ExactOptions
from floorplan_env.envs.options import GRID_MODES, ORIENTATION_SETS
from floorplan_env.envs.spaces import Actions, ObservationField
from floorplan_env.errors import InputError
from floorplan_env.kernels.candidates.columns import FEATURE_LIMIT, FEATURES, LENGTH
from floorplan_env.kernels.exact.moves import ROW_LIMIT
from floorplan_env.kernels.exact.observation import ACTION_COLUMNS, PULL_COLUMNS
from floorplan_env.kernels.exact.records import BY_RANK, CURRENT_MACRO, DRAFT_FEATURES
from floorplan_env.kernels.records import PROGRESS, ROW, Array
from floorplan_env.model.orientation import CODES

# Designs that are drawn later cannot be measured now, so figures of any size get this bound.
UNBOUNDED = float(np.finfo(np.float32).max) / 4
MIDDLE_ASPECT = 0.5
FAR = 1.0  # dies: a position further off the die is taken for this far


def grid_shape(options: ExactOptions) -> tuple[int, int, int]:
    return len(ORIENTATION_SETS[options.orientations]), options.rows, options.columns


def whole_number_actions(options: ExactOptions) -> int:
    """The length of `action_mask`: the cells or the short list, and then any macros to pick."""
    mode = options.action_mode
    places = math.prod(grid_shape(options)) if mode in GRID_MODES else LENGTH
    picks = options.order == "agent" and mode in ("discrete", "candidates")
    return places + options.max_macros * picks


def fields(options: ExactOptions) -> dict[str, ObservationField]:
    """Those of `obs_keys`."""
    shape = grid_shape(options)
    count = options.max_macros
    actions = (whole_number_actions(options),)
    flag = np.dtype(np.int8)
    real = np.dtype(np.float32)
    least_hint, most_reward = (-UNBOUNDED, UNBOUNDED) if options.has_draft else (0, 1)
    every = {
        "occupancy": ObservationField(shape[1:], flag, 0, 1),
        "action_mask": ObservationField(actions, flag, 0, 1),
        "hint": ObservationField(shape, real, least_hint, UNBOUNDED),
        "netlist": ObservationField((count, count), real, 0, 1),
        "macros": ObservationField((count, ROW), real, -ROW_LIMIT, ROW_LIMIT),
        "macro_mask": ObservationField((count,), flag, 0, 1),
        "action_reward": ObservationField(actions, real, -UNBOUNDED, most_reward),
        "progress": ObservationField((PROGRESS,), real, -UNBOUNDED, UNBOUNDED),
        "terminal_pull": ObservationField((count, PULL_COLUMNS), real, -ROW_LIMIT, ROW_LIMIT),
        "wirelength": ObservationField((count,), real, 0, UNBOUNDED),
        "candidates": ObservationField((LENGTH, FEATURES), real, -FEATURE_LIMIT, FEATURE_LIMIT),
        "candidate_actions": ObservationField(
            (LENGTH, ACTION_COLUMNS), np.dtype(np.float64), -1, len(CODES) - 1
        ),
        "draft_features": ObservationField(
            (LENGTH, DRAFT_FEATURES), real, -FEATURE_LIMIT, FEATURE_LIMIT
        ),
    }
    return {key: every[key] for key in options.obs_keys}


def design_actions(options: ExactOptions, table: Array) -> "Actions | TableActions":
    count = whole_number_actions(options)
    no_lists = np.zeros((0, 0), np.int64)
    if options.action_mode == "coordinates":
        return Actions("coordinates", grid_shape(options), no_lists)
    if options.action_mode in ("discrete", "candidates"):
        return Actions("discrete", (1, 1, count), no_lists)
    if options.action_mode == "continuous":
        return ContinuousActions(options, table, count)
    return ExactActions(options, table, count)


def refine_actions(options: ExactOptions, table: Array) -> "TableActions":
    if options.action_mode == "exact":
        return ExactActions(options, table, options.max_macros)
    if options.action_mode == "group":
        return GroupActions(options, table, options.max_group * (options.max_macros + 1))
    return NeighbourActions(options, table, options.max_macros + options.max_group)


class TableActions(ABC):
    """Actions that do not fit a command, and so are written to a table of `ACTION` records."""

    def __init__(self, options: ExactOptions, table: Array, count: int) -> None:
        self.count = count
        self._options = options
        self._table = table
        self._codes = np.array([CODES[one] for one in ORIENTATION_SETS[options.orientations]])
        self._no_commands = np.zeros(len(table), np.int64)

    @abstractmethod
    def space(self) -> spaces.Space[Any]: ...

    @abstractmethod
    def indices(self, actions: Any, batch: tuple[int, ...]) -> Array:
        """Check the actions, write them to the table, and give each environment's command."""

    @abstractmethod
    def _take(self, action: Any) -> int:
        """`index` for a well-formed action, in plain Python. Any other raises a built-in error."""

    def index(self, action: Any) -> int:
        """NumPy's checks would cost as much as a step, so they only explain a refusal."""
        try:
            return self._take(action)
        except (TypeError, ValueError, KeyError, AttributeError):
            return int(self.indices(action, ())[0])


def _listed(values: Any) -> Any:
    return values.tolist() if type(values) is np.ndarray else values


def _below(value: Any, stop: int) -> int:
    """A whole number from 0 up to before `stop`."""
    if type(value) is bool:
        raise TypeError
    return range(stop).index(operator.index(value))


def _array(what: str, value: Any, shape: tuple[int, ...], below: Any = None) -> Array:
    """Finite numbers in that shape, or with `below`, whole numbers from 0 up to before that."""
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError):
        array = np.asarray(None)
    is_shaped = array.squeeze().shape == tuple(length for length in shape if length != 1)
    if is_shaped:
        array = array.reshape(shape)
    if below is None:
        if is_shaped and array.dtype.kind in "fiu" and np.isfinite(array).all():
            return array
        kind = "finite numbers"
    else:
        if is_shaped and array.dtype.kind in "iu" and ((array >= 0) & (array < below)).all():
            return array
        kind = f"integers from 0 to {np.subtract(below, 1).tolist()}"
    raise InputError(f"{what} is {value!r:.80}; give {kind}, in the shape {shape}")


class ExactActions(TableActions):
    """A dict of `position`, `orientation`, `aspect`, and `macro` if the agent picks that.

    In `Refine-v0` each has a row for each macro of a group.
    """

    def __init__(self, options: ExactOptions, table: Array, count: int) -> None:
        super().__init__(options, table, count)
        self._code_of: dict[float, int] = dict(enumerate(self._codes.tolist()))
        self._is_group = options.designs.recipe.refines
        self._picks = self._is_group or options.order == "agent"
        self._keys = {"position", "orientation", "aspect"} | ({"macro"} if self._picks else set())

    def space(self) -> spaces.Space[Any]:
        options = self._options
        turns = len(self._codes)
        if self._is_group:
            group = options.max_group
            return spaces.Dict(
                macro=spaces.MultiDiscrete([options.max_macros + 1] * group),
                position=spaces.Box(0, 1, (group, 2), np.float64),
                orientation=spaces.MultiDiscrete([turns] * group),
                aspect=spaces.Box(0, 1, (group,), np.float64),
            )
        macro = {"macro": spaces.Discrete(options.max_macros)} if self._picks else {}
        return spaces.Dict(
            **macro,  # type: ignore[arg-type]
            position=spaces.Box(0, 1, (2,), np.float64),
            orientation=spaces.Discrete(turns),
            aspect=spaces.Box(0, 1, (1,), np.float64),
        )

    def _take(self, action: Any) -> int:
        row = self._table[0]
        most = self._options.max_macros
        if type(action) is np.ndarray and not self._is_group:  # a row of `candidate_actions`
            x, y, o, aspect = action.tolist()
            row[0] = self._record(CURRENT_MACRO, (x, y), o, aspect)
        elif not action.keys() <= self._keys:
            raise KeyError
        elif self._is_group:
            macros = [_below(macro, most + 1) for macro in _listed(action["macro"])]
            turns = [
                operator.index(o) for o in _listed(action.get("orientation", [0] * len(macros)))
            ]
            aspects = _listed(action.get("aspect", [MIDDLE_ASPECT] * len(macros)))
            parts = zip(macros, _listed(action["position"]), turns, aspects, strict=True)
            records = [self._record(*part) for part in parts]
            row["macro"] = CURRENT_MACRO
            for k, record in zip(range(len(row))[: len(records)], records, strict=True):
                row[k] = record
        else:
            macro = _below(action["macro"], most) if "macro" in action else CURRENT_MACRO
            o = operator.index(action.get("orientation", 0))
            aspect = _listed(action.get("aspect", MIDDLE_ASPECT))
            (aspect,) = aspect if type(aspect) is list else (aspect,)
            row[0] = self._record(macro, _listed(action["position"]), o, aspect)
        return 0

    def _record(self, macro: int, position: Any, o: float, aspect: float) -> tuple[Any, ...]:
        x, y = position
        if not (0 <= x <= 1 and 0 <= y <= 1 and 0 <= aspect <= 1):
            raise ValueError
        return x, y, aspect, 0.0, macro, self._code_of[o]

    def indices(self, actions: Any, batch: tuple[int, ...]) -> Array:
        if not isinstance(actions, Mapping) and not self._is_group:
            actions = self._of_rows(actions, batch)
        needed = {"position", "macro"} if self._is_group else {"position"}
        if not isinstance(actions, Mapping) or not needed <= actions.keys() <= self._keys:
            raise InputError(
                f"the action is {actions!r:.80}; give a dict of {', '.join(sorted(self._keys))}"
            )
        shape = batch
        most = self._options.max_macros
        if self._is_group:
            size = np.size(actions["macro"]) // math.prod(batch)
            shape = (*batch, min(max(size, 1), self._options.max_group))
        position = _array("the position", actions["position"], (*shape, 2)).clip(-FAR, 1 + FAR)
        o = _array(
            "the orientation",
            actions.get("orientation", np.zeros(shape, int)),
            shape,
            len(self._codes),
        )
        aspect = _array("the aspect", actions.get("aspect", np.full(shape, MIDDLE_ASPECT)), shape)
        macro: Any = CURRENT_MACRO
        if "macro" in actions:
            macro = _array("the macro", actions["macro"], shape, most + self._is_group)

        self._table["macro"] = CURRENT_MACRO
        table = self._table[:, : shape[-1]] if self._is_group else self._table[:, 0]
        table["x"] = position[..., 0]
        table["y"] = position[..., 1]
        table["orientation"] = self._codes[o]
        table["aspect"] = aspect.clip(0, 1)
        table["macro"] = macro
        return self._no_commands

    def _of_rows(self, actions: Any, batch: tuple[int, ...]) -> dict[str, Array]:
        """From rows of the `candidate_actions` observation."""
        what = f"an action that is no dict of {', '.join(sorted(self._keys))}"
        rows = _array(what, actions, (*batch, ACTION_COLUMNS))
        o = rows[..., 2] if (rows[..., 2] % 1).any() else rows[..., 2].astype(np.int64)
        return {"position": rows[..., :2], "orientation": o, "aspect": rows[..., 3]}


class ContinuousActions(TableActions):
    """An exact action as numbers from -1 to 1, for algorithms that want one `Box`."""

    def space(self) -> spaces.Space[Any]:
        # With float32, a macro would miss its place by enough to shut out a later one.
        return spaces.Box(-1, 1, (self._length,), np.float64)

    @property
    def _length(self) -> int:
        return ACTION_COLUMNS + (self._options.order == "agent")

    def _take(self, action: Any) -> int:
        numbers = _listed(action)
        if len(numbers) != self._length or not math.isfinite(sum(numbers)):
            raise ValueError
        x, y, turn, aspect, *rank = ((min(max(float(one), -1), 1) + 1) / 2 for one in numbers)
        code = self._codes[min(int(turn * len(self._codes)), len(self._codes) - 1)]
        self._table[0, 0] = x, y, aspect, sum(rank), BY_RANK, code
        return 0

    def indices(self, actions: Any, batch: tuple[int, ...]) -> Array:
        numbers = _array("the action", actions, (*batch, self._length)).astype(np.float64)
        x, y, turn, aspect, *rank = ((numbers.clip(-1, 1) + 1) / 2).T
        turns = len(self._codes)
        table = self._table[:, 0]
        table["x"] = x
        table["y"] = y
        table["orientation"] = self._codes[np.minimum(turn * turns, turns - 1).astype(np.int64)]
        table["aspect"] = aspect
        table["macro"] = BY_RANK
        table["rank"] = rank[0] if rank else 0.0
        return self._no_commands


class NeighbourActions(TableActions):
    """A macro, and how many of its nearest neighbours go with it. That count is the command."""

    def space(self) -> spaces.Space[Any]:
        return spaces.MultiDiscrete([self._options.max_macros, self._options.max_group])

    def _take(self, action: Any) -> int:
        macro, others = _listed(action)
        self._table[0, 0]["macro"] = _below(macro, self._options.max_macros)
        return _below(others, self._options.max_group)

    def indices(self, actions: Any, batch: tuple[int, ...]) -> Array:
        below = self._options.max_macros, self._options.max_group
        pairs = _array("the action", actions, (*batch, 2), below).reshape(-1, 2)
        self._table["macro"][:, 0] = pairs[:, 0]
        return pairs[:, 1]


class GroupActions(TableActions):
    """The macros to lift, in the order in which they are put back. `max_macros` names none."""

    def space(self) -> spaces.Space[Any]:
        return spaces.MultiDiscrete([self._options.max_macros + 1] * self._options.max_group)

    def _take(self, action: Any) -> int:
        """A single environment's group needs no padding."""
        none = self._options.max_macros
        macros = [_below(macro, none + 1) for macro in _listed(action)]
        self._table["macro"][0] = macros + [none] * (self._options.max_group - len(macros))
        return 0

    def indices(self, actions: Any, batch: tuple[int, ...]) -> Array:
        options = self._options
        shape = (*batch, options.max_group)
        self._table["macro"] = _array("the action", actions, shape, options.max_macros + 1)
        return self._no_commands
