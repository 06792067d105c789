"""What timing and an intent's limits cost. Python calls these, and kernels compile them."""

import math

from floorplan_env.kernels.jit import kernel
from floorplan_env.kernels.records import Array, Record
from floorplan_env.kernels.simd import short_loops
from floorplan_env.timing.limits import GRACE, Excesses

WIRE_WEIGHT = 0.1  # of hpwl / scale, in the timing objective
# The penalty for missing a limit rises from the least to the most, and is halfway at a shortfall.
LEAST_PENALTY = 0.1
MOST_PENALTY = 0.5
HALFWAY_SHORTFALL = 0.25


@kernel
def worst_slack(totals: Array) -> float:
    short_loops()
    worst = math.inf
    for c in range(len(totals)):
        worst = min(worst, totals[c].worst)
    return worst


@kernel
def timing_cost(totals: Array, period: float) -> float:
    """Minus the worst slack and the worst corner's mean negative slack, in periods."""
    short_loops()
    worst = worst_slack(totals)
    mean = 0.0
    for c in range(len(totals)):
        mean = min(mean, totals[c].total / max(totals[c].endpoints, 1))
    return -(worst + mean) / period if worst < math.inf else 0.0


@kernel
def excesses(limits: Record, worst: float, longest: float, area: float, hpwl: float) -> Excesses:
    """How far a placement with this worst slack and longest wire passes some `THRESHOLDS`."""
    return Excesses(
        clock_period=(limits.slack - worst) / limits.period,
        max_transition=longest / limits.length - 1,
        frequency=(limits.goal_slack - worst) / limits.period,
        area=area / limits.area - 1,
        power=(limits.own_power + limits.power_per_length * hpwl) / limits.power - 1,
    )


@kernel
def missed_by(excess: float) -> float:
    """An excess over a limit, or 0 if only rounding could have made it."""
    return excess if excess > GRACE else 0.0


@kernel
def shortfall_of(limits: Record, worst: float, longest: float, area: float, hpwl: float) -> float:
    """The sum of the excesses over the limits that are missed."""
    total = 0.0
    for excess in excesses(limits, worst, longest, area, hpwl):
        total += missed_by(excess)
    return total


@kernel
def penalty_of(shortfall: float, legal: bool) -> float:
    """An illegal placement pays the most, or overlapping would be a way to close timing."""
    if not legal:
        return MOST_PENALTY
    rising = (MOST_PENALTY - LEAST_PENALTY) * shortfall / (shortfall + HALFWAY_SHORTFALL)
    return LEAST_PENALTY + rising if shortfall else 0.0
