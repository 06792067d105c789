"""The constraints and goals that a placement is checked against.

`LIMITS` is the only list of them. `Thresholds` holds their values on one design, and `Excesses`
says how far one placement passes each.
"""

import math
from typing import Literal, NamedTuple

import numpy as np

from floorplan_env.kernels.records import Array, record
from floorplan_env.model.design import Design, cached_on
from floorplan_env.timing.corner import GUESSED_CLOCKS
from floorplan_env.timing.defaults import MEGAHERTZ, goals_of, has_cell_paths, is_clocked
from floorplan_env.timing.power import power_terms
from floorplan_env.timing.timer import timer_of
from floorplan_env.timing.unchecked import FREQUENCY, open_items

GRACE = 1e-9  # the share by which rounding may pass a limit


class Limit(NamedTuple):
    """Something that an intent can require of a placement."""

    name: str
    kind: Literal["constraint", "goal"]  # constraints come before goals
    unit: str
    figure: Literal["timing", "power"] | None  # the estimate that it rests on, if any


LIMITS = {
    limit.name: limit
    for limit in (
        Limit("clock_period", "constraint", "ps of slack", "timing"),
        Limit("max_transition", "constraint", "ns", None),
        Limit("frequency", "goal", "MHz", "timing"),
        Limit("area", "goal", "", None),
        Limit("power", "goal", "mW", "power"),
    )
}


class Excesses(NamedTuple):
    """The share by which a placement passes each of `LIMITS`, in that order.

    It is negative for a limit that is kept. For the clock period and the frequency it is a share
    of the period.
    """

    clock_period: float
    max_transition: float
    frequency: float
    area: float
    power: float


class Thresholds(NamedTuple):
    """The limits' values on one design, in ns and mW. One that is not set is infinite."""

    period: float
    slack: float = -math.inf  # the least worst slack that the clocks allow
    goal_slack: float = -math.inf  # the least at which the target frequency is reached
    length: float = math.inf  # of the longest wire that keeps the maximum transition
    area: float = math.inf
    power: float = math.inf
    own_power: float = 0.0  # power is `own_power + power_per_length * hpwl`
    power_per_length: float = 0.0

    def as_array(self) -> Array:
        """An array of one `THRESHOLDS` record, which is how kernels take it."""
        return np.array([tuple(self)], THRESHOLDS)


THRESHOLDS = record(f8=" ".join(Thresholds._fields))


def limits_of(design: Design) -> Array:
    """The thresholds that the design and its intent set, as an array of one record."""
    timer = timer_of(design)
    goals = goals_of(design)
    goal_slack = -math.inf
    if goals.frequency_mhz:
        goal_slack = timer.period - MEGAHERTZ / goals.frequency_mhz
    length = math.inf
    if timer.max_transition and timer.transition_per_length:
        length = timer.max_transition / timer.transition_per_length
    own_power, power_per_length = cached_on(design, power_terms)
    return Thresholds(
        period=timer.period,
        slack=0.0 if is_clocked(design) else -math.inf,
        goal_slack=goal_slack,
        length=length,
        area=goals.area or math.inf,
        power=goals.power_mw or math.inf,
        own_power=own_power,
        power_per_length=power_per_length,
    ).as_array()


def provable_limits_of(design: Design) -> Array:
    """`limits_of`, without those that even the optimistic timer cannot show to be missed."""
    limits = cached_on(design, limits_of).copy()
    guesses = {item.key for item in open_items(design, "timing") if item.kind == "guessed"}
    if guesses - {GUESSED_CLOCKS}:
        limits["slack"] = -math.inf
        limits["goal_slack"] = -math.inf
    if any(item.key == FREQUENCY for item in open_items(design)):
        limits["goal_slack"] = -math.inf
    if has_cell_paths(design):
        limits["length"] = math.inf
    unchecked_power = {item.key for item in open_items(design, "power")}
    if unchecked_power:
        limits["power_per_length"] = 0.0
    if "power_model:clock" in unchecked_power:
        limits["power"] = math.inf
    return limits


def is_limited(design: Design) -> bool:
    """Whether an intent sets any limit. A design's own clock binds only under an intent."""
    if design.intent is None:
        return False
    limits = cached_on(design, limits_of)[0]
    return any(
        math.isfinite(limits[key]) for key in ("slack", "goal_slack", "length", "area", "power")
    )
