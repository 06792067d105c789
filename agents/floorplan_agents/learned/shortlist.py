"""A short list of promising actions, each described by numbers that mean the same on any design.

An action is a candidate if, along both axes, it rests against something or its reward peaks there.
The list holds the candidates of best reward, so its first entry is the greedy action.

Checkpoints depend on the meaning and order of these features: a change needs a new policy name.
The kernels call each other, so they share this file, which Numba's cache watches.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from floorplan_agents.protocols import Observation, require_keys
from floorplan_env.errors import InputError
from floorplan_env.kernels.jit import compile_cached, kernel
from floorplan_env.kernels.layout import Array

OBS_KEYS = (
    "action_mask",
    "action_reward",
    "hint",
    "occupancy",
    "macros",
    "netlist",
    "terminal_pull",
    "progress",
)
LENGTH = 24
FEATURES = 32


class Shortlist(NamedTuple):
    actions: Array  # (batch, LENGTH), with -1 past the last candidate
    features: Array  # (batch, LENGTH, FEATURES)


class _Sight(NamedTuple):
    """One observation, or a batch, with the keys of `OBS_KEYS`. The first three are (O, H, W)."""

    mask: Array
    reward: Array
    hint: Array
    occupancy: Array
    macros: Array
    netlist: Array
    terminal_pull: Array
    progress: Array


def shortlist(observations: Observation) -> Shortlist:
    """The lists for a batch of observations."""
    require_keys(observations, OBS_KEYS)
    sight = _checked(observations)
    batch = len(sight.hint)
    result = Shortlist(
        np.full((batch, LENGTH), -1, np.int64), np.zeros((batch, LENGTH, FEATURES), np.float32)
    )
    _compiled()(sight, result)
    return result


_RANKS = _Sight(4, 4, 4, 3, 3, 3, 3, 2)  # type: ignore[arg-type]
_DTYPES = [np.int8 if key in ("action_mask", "occupancy") else np.float32 for key in OBS_KEYS]


def _checked(observations: Observation) -> _Sight:
    grid, rows = np.shape(observations["hint"]), np.shape(observations["macros"])[:2]
    flat = (*grid[:1], math.prod(grid[1:]))
    found = [np.shape(observations[key]) for key in OBS_KEYS]
    square = rows + rows[1:]
    wanted = [flat, flat, grid, grid[:1] + grid[2:], (*rows, 6), square, (*rows, 3), (*flat[:1], 7)]
    if len(grid) != 4 or found != wanted or rows[:1] != grid[:1] or 0 in grid + rows:
        raise InputError(
            "the observation's shapes do not agree; pass it as the environment gave it"
        )
    arrays = [
        np.require(observations[k], d, ["C", "A", "W"])
        for k, d in zip(OBS_KEYS, _DTYPES, strict=True)
    ]
    return _Sight(arrays[0].reshape(grid), arrays[1].reshape(grid), *arrays[2:])


@cache
def _compiled() -> Callable[..., None]:
    sight = _Sight(*(np.zeros((1,) * r, d) for r, d in zip(_RANKS, _DTYPES, strict=True)))
    result = Shortlist(np.zeros((1, 1), np.int64), np.zeros((1, 1, 1), np.float32))
    return compile_cached(_fill, (sight, result), error_model="numpy")


def _fill(batch: _Sight, result: Shortlist) -> None:
    rewards = np.empty(LENGTH, np.float32)
    anchors = np.empty((batch.macros.shape[1], 3))
    for e in range(len(batch.hint)):
        sight = _Sight(
            batch.mask[e],
            batch.reward[e],
            batch.hint[e],
            batch.occupancy[e],
            batch.macros[e],
            batch.netlist[e],
            batch.terminal_pull[e],
            batch.progress[e],
        )
        count = _select(sight, result.actions[e], rewards)
        if count:
            _describe(sight, result.actions[e, :count], rewards, anchors, result.features[e])


@kernel
def _select(sight: _Sight, actions: Array, rewards: Array) -> int:
    """Keep the candidates of best reward in falling order, and count them."""
    turns, rows, columns = sight.mask.shape
    count, least = 0, np.float32(-np.inf)
    for o in range(turns):
        for y in range(rows):
            mask, reward = sight.mask[o, y], sight.reward[o, y]
            better = False
            for x in range(columns):
                better |= (mask[x] != 0) & (reward[x] > least)
            for x in range(columns if better else 0):
                if not (mask[x] and reward[x] > least and _rests(mask, reward, x)):
                    continue
                if not _rests(sight.mask[o, :, x], sight.reward[o, :, x], y):
                    continue
                count = min(count + 1, LENGTH)
                at = count - 1
                while at > 0 and rewards[at - 1] < reward[x]:
                    rewards[at], actions[at] = rewards[at - 1], actions[at - 1]
                    at -= 1
                rewards[at], actions[at] = reward[x], (o * rows + y) * columns + x
                if count == LENGTH:
                    least = rewards[LENGTH - 1]
    return count


@kernel
def _rests(mask: Array, reward: Array, i: int) -> bool:
    """Whether a cell ends a run of allowed ones along a line, or ends a peak of their rewards."""
    if i == 0 or i == len(mask) - 1 or not (mask[i - 1] and mask[i + 1]):
        return True
    before, after = reward[i - 1], reward[i + 1]
    return bool(reward[i] >= max(before, after) and reward[i] > min(before, after))


@kernel
def _describe(sight: _Sight, actions: Array, rewards: Array, anchors: Array, out: Array) -> None:
    """Lengths are in cells, and then divided by the side of a mean macro or of all together."""
    turns, rows, columns = sight.mask.shape
    macros, total = sight.macros, len(sight.macros)
    current, area, largest = 0, 0.0, 0.0
    for m in range(total):
        own = macros[m, 0] * macros[m, 1] * rows * columns
        area += own
        if macros[m, 5]:
            current = m
        elif not macros[m, 4]:
            largest = max(largest, own)
    unit, side = math.sqrt(area / total) + 1e-9, math.sqrt(area) + 1e-9
    right, top = sight.progress[1] * columns, sight.progress[2] * rows
    placed_area = sight.progress[3] * rows * columns
    pulls, waiting, wired = _find_anchors(sight, current, anchors)

    spread = rewards[0] - rewards[len(actions) - 1] + 1e-9
    for k in range(len(actions)):
        line, x = divmod(actions[k], columns)
        o, y = divmod(line, rows)
        width, height = macros[current, 0] * columns, macros[current, 1] * rows
        if turns in (2, 8) and o % 2:
            width, height = height, width
        middle_x, middle_y = x + width / 2, y + height / 2
        new_right, new_top = max(right, x + width), max(top, y + height)
        pull = 0.0
        for j in range(pulls):
            pull += anchors[j, 0] * (abs(anchors[j, 1] - middle_x) + abs(anchors[j, 2] - middle_y))

        f = out[k]
        f[0] = (rewards[0] - rewards[k]) / spread
        f[1] = (rewards[0] - rewards[k]) * total * 10
        f[2] = sight.hint[o, y, x] * total * 5
        f[3] = pull / unit
        f[4], f[5] = middle_x / columns, middle_y / rows
        f[6], f[7] = (x + width - right) / unit, (y + height - top) / unit
        f[8], f[9] = (new_right - right) / unit, (new_top - top) / unit
        f[10], f[11] = new_right / side, new_top / side
        f[12] = new_right * new_top / side**2
        f[13] = (new_right * new_top - placed_area - width * height) / (side * unit)
        f[14], f[15] = width / unit, height / unit
        _feel(sight.occupancy, x, y, width, height, unit, f[16:24])
        f[24], f[25] = sight.progress[0], placed_area / side**2
        f[26], f[27] = waiting, wired
        f[28] = math.sqrt(largest) / unit
        f[29] = side / math.sqrt(rows * columns)
        f[30] = waiting * middle_x / side
        f[31] = waiting * middle_y / side

    # Only differences within a list tell candidates apart, and no input may be huge.
    for k in range(len(actions) - 1, -1, -1):
        for i in (2, 3, 30, 31):
            out[k, i] -= out[0, i]
        for i in range(FEATURES):
            out[k, i] = min(4.0, max(-4.0, out[k, i]))


@kernel
def _find_anchors(sight: _Sight, current: int, anchors: Array) -> tuple[int, float, float]:
    """For each neighbour still to come, a weight and where terminals and placed macros draw it.

    It gives their count, and the current macro's net weight to macros still to come and to the
    rest, both against the weight of a mean macro.
    """
    rows, columns = sight.occupancy.shape
    macros, netlist, terminals = sight.macros, sight.netlist, sight.terminal_pull
    count, waiting, wired = 0, 0.0, float(terminals[current, 0])
    for j in range(len(macros)):
        if macros[j, 4] or netlist[current, j] == 0:
            wired += netlist[current, j]
            continue
        waiting += netlist[current, j]
        held, loose = float(terminals[j, 0]), 0.0
        x, y = held * terminals[j, 1], held * terminals[j, 2]
        for m in range(len(macros)):
            weight = netlist[j, m] * macros[m, 4]
            held, loose = held + weight, loose + netlist[j, m] - weight
            x += weight * (macros[m, 2] + macros[m, 0] / 2)
            y += weight * (macros[m, 3] + macros[m, 1] / 2)
        if held > 0:
            anchors[count, 0] = netlist[current, j] * held / (held + loose)
            anchors[count, 1], anchors[count, 2] = x / held * columns, y / held * rows
            count += 1
    whole = waiting + wired + 1e-9
    for j in range(count):
        anchors[j, 0] *= 2 / whole
    return count, waiting / whole, min(whole, 4.0) / 2


@kernel
def _feel(
    occupancy: Array, x: int, y: int, width: float, height: float, unit: float, out: Array
) -> None:
    """For the left, right, lower and upper side: the share in contact, then the mean clearance."""
    rows, columns = occupancy.shape
    right = min(columns, x + max(1, math.ceil(width - 1e-3)))
    top = min(rows, y + max(1, math.ceil(height - 1e-3)))
    reach = max(1, int(unit))
    out[0], out[4] = _clearance(occupancy, y, top, x - 1, -1, reach, False)
    out[1], out[5] = _clearance(occupancy, y, top, right, 1, reach, False)
    out[2], out[6] = _clearance(occupancy, x, right, y - 1, -1, reach, True)
    out[3], out[7] = _clearance(occupancy, x, right, top, 1, reach, True)


@kernel
def _clearance(
    occupancy: Array, first: int, stop: int, start: int, step: int, reach: int, upright: bool
) -> tuple[float, float]:
    length = occupancy.shape[0 if upright else 1]
    reach_here = min(reach, length - start if step > 0 else start + 1)
    touching, free, lines = 0, 0, 0
    for line in range(first, stop, 1 + (stop - first) // 8):
        gap = 0
        while gap < reach_here:
            at = start + step * gap
            if occupancy[at, line] if upright else occupancy[line, at]:
                break
            gap += 1
        touching, free, lines = touching + (gap == 0), free + gap, lines + 1
    return touching / lines, free / (lines * reach)
