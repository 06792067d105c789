"""The names that bounds go by in `constraints`, `quality` and hard stops."""

from collections.abc import Iterable, Mapping
from typing import Any

from floorplan_env.errors import InputError, suggestion
from floorplan_env.limits import number
from planner_wrapper.goals.metrics import HIGHER_IS_BETTER, METRICS, OBJECTIVES, Bound

OBJECTIVE_OF = {metric: name for name, metric in OBJECTIVES.items()} | dict.fromkeys(
    ("tns_ps", "transition_ns"), "timing"
)
# What stands before `_budget_pct` and `_reduction_pct`.
STEMS = {
    "area": "area",
    "power_mw": "power",
    "hpwl": "wirelength",
    "congestion": "congestion",
    "tns_ps": "tns",
    "transition_ns": "transition",
    "timing_slack_ps": "timing",
}
BUDGETS = {f"{stem}_budget_pct": metric for metric, stem in STEMS.items()}
REDUCTIONS = {f"{stem}_reduction_pct": m for m, stem in STEMS.items() if stem != "timing"}
KEYS = (*BUDGETS, *REDUCTIONS, *METRICS)
SYNONYMS = {
    "wns_ps": "timing_slack_ps",
    "wirelength": "hpwl",
    "hpwl_budget_pct": "wirelength_budget_pct",
    "hpwl_reduction_pct": "wirelength_reduction_pct",
}
NO_SHARE_OF_SLACK = "a percentage of a slack says little; give a slack, as in 'WNS >= -50 ps'"


def key_of(name: Any, others: Iterable[str] = ()) -> str:
    """Its usual spelling. `others` are names that the caller takes too."""
    key, known = str(name).strip().lower(), [*others, *KEYS]
    if (key := SYNONYMS.get(key, key)) not in known:
        raise InputError(
            f"unknown name {name!r:.60}{suggestion(key, [*known, *SYNONYMS])}; "
            f"choose from {', '.join(known)}"
        )
    return key


def is_floor(key: str) -> bool:
    """Whether its value is the least that is allowed, and not the most."""
    return key in REDUCTIONS or key in HIGHER_IS_BETTER


def bound_of(key: str, value: Any, hard: bool) -> Bound:
    value = number(key, value) if key in HIGHER_IS_BETTER else number(key, value, 0.0)
    if key == "violations":
        if value:
            raise InputError(f"violations is {value:g}, but a result is always legal; give 0")
        return Bound("legality", key, 0, hard=True)
    if key == "timing_budget_pct" and value:
        raise InputError(NO_SHARE_OF_SLACK)
    if key == "tns_ps" and value > 0:
        raise InputError(f"tns_ps is {value:g}, but it sums negative slacks; give 0 or less")
    if key in BUDGETS:
        return Bound(key, BUDGETS[key], value, True, hard)
    if key not in REDUCTIONS:
        return Bound(key, key, value, False, hard)
    if value > 100:
        raise InputError(f"{key} is {value:g}; give a percentage up to 100")
    return Bound(key, REDUCTIONS[key], -value + 0.0, True, hard)


def compared(key: str, comparison: str, value: float, hard: bool) -> Bound:
    """The bound that `key comparison value` states. `==` gives the worst value allowed."""
    wanted = ">=" if is_floor(key) else "<="
    if comparison not in (wanted, wanted[0], "=="):
        raise InputError(
            f"{key} {comparison} {value:g} asks for a worse placement; "
            f"give the worst value allowed, as in '{key} {wanted} {'-' * (key[-3:] == '_ps')}5'"
        )
    if (key, comparison, value) == ("violations", "<", 1):
        value = 0
    return bound_of(key, value, hard)


def described(bound: Bound) -> str:
    if bound.metric == "violations":
        return "violations == 0"
    value = -bound.limit + 0.0 if bound.name.endswith("_reduction_pct") else bound.limit
    floor = is_floor(bound.name.rpartition(".")[2])
    return f"{bound.name} {'>=' if floor else '<='} {value:.12g}"


def limits_of(option: str, texts: Mapping[str, str]) -> dict[str, float]:
    """From the names and values of a command's option."""
    limits = {}
    for name, value in texts.items():
        try:
            limits[name] = float(value)
        except ValueError:
            raise InputError(f"{option}: {name} is {value!r:.60}; give a number") from None
    return limits
