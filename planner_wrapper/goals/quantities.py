"""What a number in a goal may measure: its units, and the key for each way to state it."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import NamedTuple

from planner_wrapper.goals.keys import SLACK, UTILIZATION

_MICRON = r"(?:[uμ]ms?|microns?|micromet(?:er|re)s?)"
_MILLIMETRE = r"(?:mm|millimet(?:er|re)s?)"


def _squared(length: str) -> str:
    return rf"{length}(?:(?:\^|\*\*)?2| ?sq| squared)|(?:sq\.?|square)[ -]?{length}"


# Each unit's spellings, as a pattern of lower-case text.
SPELLINGS = {
    "%": r"%|percent|per cent|pct",
    "ps": r"ps|psecs?|picoseconds?",
    "ns": r"ns|nsecs?|nanoseconds?",
    "mhz": r"mhz|megahertz",
    "ghz": r"ghz|gigahertz",
    "uw": r"[uμ]w|microwatts?",
    "mw": r"mw|milliwatts?",
    "um2": _squared(_MICRON),
    "mm2": _squared(_MILLIMETRE),
    "um": _MICRON,
    "mm": _MILLIMETRE,
    "m": r"m|met(?:er|re)s?",
    "w": r"w(?!/)|watts?",
}


def unit_of(spelling: str) -> str:
    return next((unit for unit, form in SPELLINGS.items() if re.fullmatch(form, spelling)), "")


def scaled(value: float, power_of_ten: int) -> float:
    """Multiply by a power of ten with no rounding error, so that 0.1 mm2 is 100,000 um2."""
    return float(Decimal(repr(value)).scaleb(power_of_ten))


class Quantity(NamedTuple):
    """The keys that bound a quantity. An empty one means that it cannot be stated in that way."""

    metric: str
    units: Mapping[str, int]  # each as a power of ten of the keys' unit
    unit_names: str  # for messages
    value: str = ""
    gain: str = ""
    loss: str = ""
    gain_pct: str = ""
    loss_pct: str = ""
    unitless: str = ""  # the key for a value in the design's own units


_PICOSECONDS = {"ps": 0, "ns": 3}
_NANOSECONDS = {"ps": -3, "ns": 0}
_MEGAHERTZ = {"mhz": 0, "ghz": 3}

WORST_SLACK = Quantity(
    SLACK, _PICOSECONDS, "ps or ns", value=SLACK, gain="timing_gain_ps", loss="timing_loss_ps"
)
PATH_DELAY = WORST_SLACK._replace(value="")
FAILING_PATHS = Quantity(SLACK, {}, "")
TOTAL_SLACK = Quantity(
    "tns_ps",
    _PICOSECONDS,
    "ps or ns",
    value="tns_ps",
    gain="tns_gain_ps",
    loss="tns_loss_ps",
    gain_pct="tns_reduction_pct",
    loss_pct="tns_budget_pct",
)
FREQUENCY = Quantity(SLACK, _MEGAHERTZ, "MHz or GHz", value="frequency_mhz")
FMAX = FREQUENCY._replace(gain="fmax_gain_mhz", gain_pct="fmax_gain_pct")
PERIOD = Quantity(SLACK, _NANOSECONDS, "ps or ns", value="period_ns")
CLOCK = Quantity(SLACK, {}, "MHz, GHz, ps or ns")  # a frequency or a period, by its unit
TRANSITION = Quantity(
    "transition_ns",
    _NANOSECONDS,
    "ps or ns",
    value="transition_ns",
    gain_pct="transition_reduction_pct",
    loss_pct="transition_budget_pct",
)
WIRELENGTH = Quantity(
    "hpwl",
    {"um": 0, "mm": 3, "m": 6},
    "um, mm or m",
    value="hpwl_um",
    gain="wirelength_reduction_um",
    loss="wirelength_increase_um",
    gain_pct="wirelength_reduction_pct",
    loss_pct="wirelength_budget_pct",
    unitless="hpwl",
)
AREA = Quantity(
    "area",
    {"um2": 0, "mm2": 6},
    "um2 or mm2",
    value="area_um2",
    gain="area_reduction_um2",
    loss="area_increase_um2",
    gain_pct="area_reduction_pct",
    loss_pct="area_budget_pct",
    unitless="area",
)
POWER = Quantity(
    "power_mw",
    {"uw": -3, "mw": 0, "w": 3},
    "uW, mW or W",
    value="power_mw",
    gain="power_reduction_mw",
    loss="power_increase_mw",
    gain_pct="power_reduction_pct",
    loss_pct="power_budget_pct",
)
CONGESTION = Quantity(
    "congestion",
    {},
    "a plain ratio",
    gain_pct="congestion_reduction_pct",
    loss_pct="congestion_budget_pct",
    unitless="congestion",
)
ROUTABILITY = Quantity("congestion", {}, "")
OVERLAPS = Quantity("violations", {}, "no unit", unitless="violations")
FILL = Quantity(UTILIZATION, {"%": 0}, "a percentage", value=UTILIZATION)
