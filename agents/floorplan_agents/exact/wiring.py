"""Scaling to integers, and a design's nets so scaled.

Weights are rounded down, and pins to the nearest part.
"""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from floorplan_env import Design, Placement, Position
from floorplan_env.model.design import pin_table
from floorplan_env.model.geometry import Floats, geometry, pin_positions
from floorplan_env.model.orientation import ORIENTATIONS

Pair = tuple[int, int]
Sites = dict[int, tuple[Pair, Pair]]  # by net and axis, the range of offsets from the corner

STILL = -1  # in place of a movable macro's number
MAX_STEPS = 10**9  # of the pitch, or of a part of it, from the origin to anything
MAX_PARTS = 10**6
MAX_TOTAL = 2**48  # of the weighted length of all nets
NOISE = 1e-13  # the share of a number that floating point may have changed


def rounded_down(value: float) -> int:
    """The floor, unless only noise keeps the value below a whole number."""
    return math.floor(value * (1 + NOISE))


def are_whole(values: Floats) -> bool:
    return bool((abs(values - np.round(values)) <= NOISE * np.maximum(1, abs(values))).all())


def parts_for(values: Floats, most: float) -> int:
    """The least factor up to `most` that makes the values whole, or else the largest."""
    limit = max(1, int(min(most, MAX_PARTS)))
    parts = 1
    for value in np.unique(values):
        parts = math.lcm(parts, Fraction(value).limit_denominator(limit).denominator)
        if parts > limit:
            return limit
    return parts if are_whole(values * parts) else limit


class IntegerNet(NamedTuple):
    """A net with a pin on a movable macro."""

    weight: int
    macros: tuple[int, ...]  # numbered among the movable ones
    anchor: tuple[Pair, Pair] | None  # by axis, the range of its pins that do not move


class IntegerWiring(NamedTuple):
    wires: dict[int, IntegerNet]
    sites: list[dict[str, Sites]]  # by movable macro and orientation
    parts: int  # lengths count this many to a pitch
    reach: int  # no pin is further from the origin on either axis
    unit: float  # the HPWL of one unit of weighted length
    offset: float  # the HPWL of the nets that never change, less all that rounding may add


def wiring_of(design: Design, pitch: float, steps: float) -> IntegerWiring:
    """The wiring on a die whose longer side is `steps` pitches."""
    movable = {i: macro for i, macro in enumerate(design.macros) if macro.fixed is None}
    pins = pin_table(design)
    weights = _merged_weights(design)
    moves = np.isin(pins.node, list(movable))
    nets = np.unique(pins.net[moves & (weights[pins.net] > 0)])
    live = np.isin(pins.net, nets)

    # With every macro at the origin, a movable pin's position is its offset from the corner.
    spots = {}
    for turn in ORIENTATIONS:
        heap = Placement(design, {macro.name: Position(0, 0, turn) for macro in movable.values()})
        spots[turn] = pin_positions(design, geometry(heap)) / pitch
    offsets = np.concatenate([spot[live].ravel() for spot in spots.values()])
    reach = steps + abs(offsets).max(initial=0.0) + 1
    parts = parts_for(offsets, MAX_STEPS / reach)
    error = abs(offsets - np.round(offsets * parts) / parts).max(initial=0.0)
    heaviest = weights[nets].max(initial=0.0) or 1.0
    grain = parts_for(weights[nets] / heaviest, MAX_TOTAL / (reach * parts * (len(nets) + 1)))

    # By orientation, the pins' x and their y. Lists are quicker than arrays for a few at a time.
    rounded = {
        turn: np.round(spot * parts * live[:, None]).astype(np.int64).T.tolist()
        for turn, spot in spots.items()
    }

    def ranges(turn: str, chosen: list[int]) -> tuple[Pair, Pair]:
        xs, ys = rounded[turn]
        x, y = [xs[pin] for pin in chosen], [ys[pin] for pin in chosen]
        return (min(x), max(x)), (min(y), max(y))

    numbers = {node: k for k, node in enumerate(movable)}
    sites: list[dict[str, Sites]] = [
        {turn: {} for turn in m.orientations} for m in movable.values()
    ]
    wires = {}
    offset = 0.0
    for net in map(int, np.flatnonzero(weights)):
        own = pins.starts[net] + np.arange(len(design.nets[net].pins))
        if not live[own[0]]:
            offset += weights[net] * np.ptp(spots["N"][own], axis=0).sum() * pitch
            continue
        by_node: dict[int, list[int]] = {}
        for pin, node in zip(own.tolist(), pins.node[own].tolist(), strict=True):
            by_node.setdefault(numbers.get(node, STILL), []).append(pin)
        still = by_node.pop(STILL, None)
        for number, chosen in by_node.items():
            for turn, found in sites[number].items():
                found[net] = ranges(turn, chosen)
        wires[net] = IntegerNet(
            weight=rounded_down(weights[net] / heaviest * grain),
            macros=tuple(sorted(by_node)),
            anchor=ranges("N", still) if still else None,
        )
        offset -= weights[net] * 4 * error * pitch  # each of a box's four sides may be off
    unit = float(heaviest / grain * pitch / parts)
    return IntegerWiring(wires, sites, parts, math.ceil(reach * parts), unit, float(offset))


def _merged_weights(design: Design) -> Floats:
    """Of nets with the same pins, the first takes the weight of all."""
    weights = np.zeros(len(design.nets))
    firsts: dict[object, int] = {}
    for index, net in enumerate(design.nets):
        weights[firsts.setdefault(frozenset(net.pins), index)] += net.weight
    return weights
