"""The names that bounds go by in `constraints`, `quality` and hard stops."""

from collections.abc import Iterable, Mapping
from enum import Enum, auto
from typing import Any, NamedTuple

from floorplan_env.errors import InputError, suggestion
from floorplan_env.limits import SMALLEST, checked_float
from planner_wrapper.goals.metrics import GOAL_METRICS, GOAL_SUBJECTS, Bound, higher_is_better

SLACK = "timing_slack_ps"
UTILIZATION = "utilization_pct"  # a property of the design, which no placement changes
GOAL_SUBJECT_OF = {metric: name for name, metric in GOAL_SUBJECTS.items()} | {
    "tns_ps": "timing",
    "transition_ns": "timing",
    UTILIZATION: "legality",
}


class Basis(Enum):
    """How a key's value becomes a limit on its metric."""

    VALUE = auto()  # it is the limit
    PERCENT = auto()  # a change from the start, in percent
    CHANGE = auto()  # a change from the start, in the metric's unit
    CLOCK = auto()  # a frequency or period to reach
    FMAX_CHANGE = auto()  # a change from the frequency that the start reaches


class Key(NamedTuple):
    """What a name such as `area_budget_pct` bounds, and how."""

    metric: str
    basis: Basis
    floor: bool = False  # whether its value is the least that is allowed, and not the most
    microns: bool = False  # whether it needs a design whose lengths are microns

    @property
    def relative(self) -> bool:
        return self.basis not in (Basis.VALUE, Basis.CLOCK)

    @property
    def is_budget(self) -> bool:
        """Whether it limits how much worse than the start a result may be."""
        return self.relative and not self.floor


# What stands before `_budget_pct` and `_reduction_pct`.
_STEMS = {
    "area": "area",
    "power": "power_mw",
    "wirelength": "hpwl",
    "congestion": "congestion",
    "tns": "tns_ps",
    "transition": "transition_ns",
}
KEYS = {
    **{f"{stem}_budget_pct": Key(metric, Basis.PERCENT) for stem, metric in _STEMS.items()},
    "timing_budget_pct": Key(SLACK, Basis.PERCENT),
    **{
        f"{stem}_reduction_pct": Key(metric, Basis.PERCENT, floor=True)
        for stem, metric in _STEMS.items()
    },
    **{metric: Key(metric, Basis.VALUE, floor=higher_is_better(metric)) for metric in GOAL_METRICS},
    "frequency_mhz": Key(SLACK, Basis.CLOCK, floor=True),
    "period_ns": Key(SLACK, Basis.CLOCK),
    "fmax_gain_pct": Key(SLACK, Basis.FMAX_CHANGE, floor=True),
    "fmax_gain_mhz": Key(SLACK, Basis.FMAX_CHANGE, floor=True),
    "timing_gain_ps": Key(SLACK, Basis.CHANGE, floor=True),
    "timing_loss_ps": Key(SLACK, Basis.CHANGE),
    "tns_gain_ps": Key("tns_ps", Basis.CHANGE, floor=True),
    "tns_loss_ps": Key("tns_ps", Basis.CHANGE),
    "power_reduction_mw": Key("power_mw", Basis.CHANGE, floor=True),
    "power_increase_mw": Key("power_mw", Basis.CHANGE),
    "area_um2": Key("area", Basis.VALUE, microns=True),
    "area_reduction_um2": Key("area", Basis.CHANGE, floor=True, microns=True),
    "area_increase_um2": Key("area", Basis.CHANGE, microns=True),
    "hpwl_um": Key("hpwl", Basis.VALUE, microns=True),
    "wirelength_reduction_um": Key("hpwl", Basis.CHANGE, floor=True, microns=True),
    "wirelength_increase_um": Key("hpwl", Basis.CHANGE, microns=True),
    UTILIZATION: Key(UTILIZATION, Basis.VALUE),
}
SYNONYMS = {
    "wns_ps": SLACK,
    "wirelength": "hpwl",
    "wirelength_um": "hpwl_um",
    "hpwl_budget_pct": "wirelength_budget_pct",
    "hpwl_reduction_pct": "wirelength_reduction_pct",
    "utilisation_pct": UTILIZATION,
}
NO_SHARE_OF_SLACK = (
    "a percentage of a slack says little; give a time, as in 'WNS >= -50 ps' or "
    "'improve WNS by 50 ps'"
)
FIXED_UTILIZATION = (
    "no placement changes utilisation, the share of the die that the macros and cells fill, so it "
    "takes only an upper limit; to pack the macros tighter, say 'minimise area'"
)


def key_of(name: Any, others: Iterable[str] = ()) -> str:
    """The usual spelling of a key, which must be known or among `others`."""
    key = str(name).strip().lower()
    known = [*others, *KEYS]
    if (key := SYNONYMS.get(key, key)) not in known:
        raise InputError(
            f"unknown name {name!r:.60}{suggestion(key, [*known, *SYNONYMS])}; "
            f"choose from {', '.join(known)}"
        )
    return key


def plain_name(bound: Bound) -> str:
    """The bound's name without a prefix such as `stop.`."""
    return bound.name.rpartition(".")[2]


def key_for(bound: Bound) -> Key:
    """The key that a bound was stated with. One that has none is a limit on its metric."""
    key = KEYS.get(plain_name(bound))
    if key and key.metric == bound.metric and key.relative == bound.relative:
        return key
    basis = Basis.PERCENT if bound.relative else Basis.VALUE
    floor = bound.limit < 0 if bound.relative else higher_is_better(bound.metric)
    return Key(bound.metric, basis, floor)


def bound_of(name: str, value: Any, hard: bool) -> Bound:
    """The bound that a key and its value state."""
    key = KEYS[name]
    if higher_is_better(name):
        value = checked_float(name, value)
    else:
        value = checked_float(name, value, SMALLEST if key.basis is Basis.CLOCK else 0.0)
    if name == "violations":
        if value:
            raise InputError(f"violations is {value:g}, but a result is always legal; give 0")
        return Bound("legality", name, 0, hard=True)
    if name == "timing_budget_pct" and value:
        raise InputError(NO_SHARE_OF_SLACK)
    if name == "tns_ps" and value > 0:
        raise InputError(f"tns_ps is {value:g}, but it sums negative slacks; give 0 or less")
    if value > 100 and (_is_percent_reduction(key) or name == UTILIZATION):
        raise InputError(f"{name} is {value:g}; give a percentage up to 100")
    limit = -value + 0.0 if _is_percent_reduction(key) else value
    return Bound(name, key.metric, limit, key.relative, hard or name == UTILIZATION)


def _is_percent_reduction(key: Key) -> bool:
    return key.basis is Basis.PERCENT and key.floor


def stated_value(bound: Bound) -> float:
    """The number that the user gave."""
    return -bound.limit + 0.0 if _is_percent_reduction(key_for(bound)) else bound.limit


def strictness(bound: Bound) -> float:
    """Of two bounds of one key, this is greater for the one that asks for more."""
    return stated_value(bound) if key_for(bound).floor else -stated_value(bound)


def compared(name: str, comparison: str, value: float, hard: bool) -> Bound:
    """The bound that `name comparison value` states. `==` gives the worst value allowed."""
    wanted = ">=" if KEYS[name].floor else "<="
    if comparison not in (wanted, wanted[0], "=="):
        if name == UTILIZATION:
            raise InputError(FIXED_UTILIZATION)
        example = -5 if higher_is_better(name) else 5
        raise InputError(
            f"{name} {comparison} {value:g} asks for a worse placement; "
            f"give the worst value allowed, as in '{name} {wanted} {example}'"
        )
    if (name, comparison, value) == ("violations", "<", 1):
        value = 0
    return bound_of(name, value, hard)


def describe_bound(bound: Bound) -> str:
    """The bound as a condition, such as `area_budget_pct <= 5`."""
    if bound.metric == "violations":
        return "violations == 0"
    comparison = ">=" if key_for(bound).floor else "<="
    slack = f" with {bound.slack_ps:.12g} ps of slack" if bound.slack_ps else ""
    return f"{bound.name} {comparison} {stated_value(bound):.12g}{slack}"


def limits_of(option: str, texts: Mapping[str, str]) -> dict[str, float]:
    """Read the numbers that a command's option gives for each key."""
    limits = {}
    for name, value in texts.items():
        try:
            limits[name] = float(value)
        except ValueError:
            raise InputError(f"{option}: {name} is {value!r:.60}; give a number") from None
    return limits
