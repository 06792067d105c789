"""An intent's timing constraints and goals, as the record that `costs` takes."""

import math

import numpy as np

from floorplan_env.kernels.layout import Array
from floorplan_env.model.design import Design, derived
from floorplan_env.model.intent import Goals
from floorplan_env.timing.costs import LIMITS
from floorplan_env.timing.defaults import is_clocked
from floorplan_env.timing.power import power_terms
from floorplan_env.timing.timer import timer_of

MEGAHERTZ = 1_000.0  # of a period of 1 ns


def limits_of(design: Design) -> Array:
    timer, goals = timer_of(design), design.intent.goals if design.intent else Goals()
    limit, per_length = timer.max_transition, timer.transition_per_length
    row = (
        timer.period,
        0.0 if is_clocked(design) else -math.inf,
        timer.period - MEGAHERTZ / goals.frequency_mhz if goals.frequency_mhz else -math.inf,
        limit / per_length if limit and per_length else math.inf,
        goals.area or math.inf,
        goals.power_mw or math.inf,
        *power_terms(design),
    )
    return np.array([row], LIMITS)


def is_limited(design: Design) -> bool:
    """Whether an intent sets any limit. A design's own clock binds only under one."""
    if design.intent is None:
        return False
    limits = derived(design, limits_of)[0]
    return any(
        math.isfinite(limits[key]) for key in ("slack", "goal_slack", "length", "area", "power")
    )
