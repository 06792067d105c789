"""Which of `floorplan_env.measures`' metrics a goal can be about, and bounds on them."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType

import floorplan_env as fe
from floorplan_env import measures
from floorplan_env.timing.defaults import is_clocked
from floorplan_env.timing.unchecked import is_estimate

# What a goal can ask to improve, and the metric that judges each. `Goal.objectives` and
# `Option.improves` hold these names, which are not those of the agents' objectives.
GOAL_SUBJECTS = {
    "timing": "timing_slack_ps",
    "wirelength": "hpwl",
    "area": "area",
    "power": "power_mw",
    "congestion": "congestion",
    "legality": "violations",
}
# In the order of a result's JSON and of the observation, on which trained policies rely.
GOAL_METRICS = (*GOAL_SUBJECTS.values(), "tns_ps", "transition_ns")
SLACKS = ("timing_slack_ps", "tns_ps")


@dataclass(frozen=True, slots=True)
class Bound:
    """The worst value that a metric may have. `name` is the user's, such as `area_budget_pct`.

    In a goal, `limit` is in the unit of the key that it is named for, and a `relative` one counts
    from the starting placement. A percentage is growth, so it is negative for a reduction. Once the
    goal is resolved, every limit is in its metric's unit. A `hard` bound is a constraint, and any
    other a quality to reach.
    """

    name: str
    metric: str
    limit: float
    relative: bool = False
    hard: bool = False
    slack_ps: float = 0.0  # to have at the frequency or period that the bound names


def higher_is_better(name: str) -> bool:
    """Whether it names a metric that improves as it rises. Other names, such as keys, do not."""
    return name in measures.METRICS and measures.METRICS[name].higher_is_better


def formatted(value: float) -> str:
    """A metric's value as people read it."""
    value = round(value, 9) + 0.0  # so that rounding noise reads as 0
    return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:,.5g}"


def estimated_metrics(design: fe.Design) -> tuple[str, ...]:
    """The metrics that rest on placeholders, or on a clock that nobody stated."""
    timing = is_estimate(design, "timing") or not is_clocked(design)
    slacks = SLACKS if timing else ()
    return (*slacks, "power_mw") if is_estimate(design, "power") else slacks


def estimate_label(design: fe.Design, metric: str) -> str:
    """The suffix that marks an estimated metric's value in messages and reports, or nothing."""
    return " (estimate)" if metric in estimated_metrics(design) else ""


# An option, the critic and the result all ask about the same few placements.
_recent: deque[tuple[measures.Measurement, dict[str, float]]] = deque(maxlen=8)


def _measured(placement: fe.Placement) -> tuple[measures.Measurement, dict[str, float]]:
    found = next((pair for pair in _recent.copy() if pair[0].placement is placement), None)
    if found is None:
        measured = measures.measure(placement)
        found = measured, {name: measured[name] for name in GOAL_METRICS}
        _recent.append(found)
    return found


def goal_metrics(placement: fe.Placement) -> Mapping[str, float]:
    """The placement's value of each of `GOAL_METRICS`, read-only. Slacks are over all corners."""
    return MappingProxyType(_measured(placement)[1])


def verdict_of(placement: fe.Placement) -> fe.Verdict:
    """`fe.verify`, from the measurement that `goal_metrics` makes."""
    return _measured(placement)[0].verdict
