"""Scaling floating-point numbers to integers."""

import math
from fractions import Fraction

import numpy as np

from floorplan_env.model.geometry import Floats

Pair = tuple[int, int]

MAX_STEPS = 10**9  # of the pitch, or of a part of it, from the origin to anything
MAX_PARTS = 10**6
NOISE = 1e-13  # the share of a number that floating point may have changed


def rounded_down(value: float) -> int:
    """The floor, unless only noise keeps the value below a whole number."""
    return math.floor(value * (1 + NOISE))


def are_whole(values: Floats) -> bool:
    return bool((abs(values - np.round(values)) <= NOISE * np.maximum(1, abs(values))).all())


def parts_for(values: Floats, most: float) -> int:
    """The least factor up to `most` that makes the values whole, or else the largest."""
    limit, parts = max(1, int(min(most, MAX_PARTS))), 1
    for value in np.unique(values):
        parts = math.lcm(parts, Fraction(value).limit_denominator(limit).denominator)
        if parts > limit:
            return limit
    return parts if are_whole(values * parts) else limit
