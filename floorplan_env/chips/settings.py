"""The generator's settings: what each may be, and how it is drawn if it is not given."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from floorplan_env.errors import InputError
from floorplan_env.kernels.records import Array
from floorplan_env.limits import checked_int

FEWEST_MACROS = 10
MOST_MACROS = 2_000
USUAL_MACROS = 100
SMALLEST_MODULE = 4  # macros
QUANTILES = 9


class ChipSetting(NamedTuple):
    """`usual` has the `QUANTILES` of the default, from its least value to its greatest."""

    least: float
    most: float
    usual: tuple[float, ...]
    is_whole: bool = False


# A change to this table changes the design of every seed.
SETTINGS = {
    "utilisation": ChipSetting(0.05, 0.85, (0.25, 0.42, 0.5, 0.58, 0.66, 0.74, 0.8, 0.85, 0.85)),
    "die_aspect": ChipSetting(0.25, 4, (0.55, 0.85, 1, 1, 1, 1, 1.05, 1.3, 1.9)),
    "size_spread": ChipSetting(0, 2, (0, 0.45, 0.52, 0.58, 0.65, 0.75, 0.9, 1.1, 1.7)),
    "repeats": ChipSetting(0, 1, (0, 0, 0, 0, 0.15, 0.4, 0.95, 1, 1)),
    "fixed": ChipSetting(0, 0.5, (0, 0, 0, 0, 0, 0, 0, 0.02, 0.15)),
    "soft": ChipSetting(0, 1, (0, 0, 0, 0, 0, 0, 0, 0.7, 1.3)),
    "orientations": ChipSetting(1, 8, (1, 1, 4, 8, 8, 8, 8, 8, 8), is_whole=True),
    "nets_per_macro": ChipSetting(1, 25, (2.5, 3.7, 5, 6, 7, 8, 9, 11.5, 21)),
    "net_degree": ChipSetting(2, 8, (2.03, 2.1, 2.15, 2.3, 2.5, 3, 3.6, 4.5, 7)),
    "buses": ChipSetting(0, 0.9, (0, 0, 0, 0.05, 0.15, 0.3, 0.5, 0.68, 0.78)),
    "hierarchy": ChipSetting(0, 5, (0, 1, 1, 2, 2, 3, 3, 4, 5), is_whole=True),
    "locality": ChipSetting(0, 1, (0.1, 0.2, 0.3, 0.42, 0.55, 0.68, 0.8, 0.9, 0.99)),
    "terminals": ChipSetting(0, 0.8, (0, 0, 0, 0.04, 0.12, 0.3, 0.4, 0.55, 0.78)),
    "pad_ring": ChipSetting(1, 2, (1, 1, 1, 1, 1, 1, 1, 1.4, 1.9)),
    "pin_offsets": ChipSetting(0, 1, (0, 0, 0, 0, 1, 1, 1, 1, 1)),
}
ORIENTATION_COUNTS = (1, 4, 8)


def bounds_of(name: str, value: Any) -> tuple[Any, Any]:
    """The ends of a range, or a single value twice."""
    if isinstance(value, range) and value.step == 1 and len(value):
        return value[0], value[-1]
    if isinstance(value, tuple | list) and len(value) == 2:
        return value[0], value[1]
    if isinstance(value, Real):
        return value, value
    raise InputError(f"{name} is {value!r:.60}; give a number, or a pair (least, most)")


def checked(name: str, value: Any) -> Any:
    """A count of macros or a setting, as a plain number or an ordered pair."""
    low, high = (_checked_number(name, bound) for bound in bounds_of(name, value))
    if low > high:
        raise InputError(f"{name} is {value!r}; put the smaller number first")
    if name == "orientations" and (low != high or low not in ORIENTATION_COUNTS):
        raise InputError(f"orientations is {value!r}; give 8, 4 for no quarter turns, or 1")
    return low if low == high else (low, high)


def _checked_number(name: str, value: Any) -> float:
    if name == "macros":
        return checked_int(name, value, FEWEST_MACROS, MOST_MACROS)
    least, most, _, is_whole = SETTINGS[name]
    if is_whole:
        return checked_int(name, value, int(least), int(most))
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= float(value) <= most:
        raise InputError(f"{name} is {value!r:.60}; give a number from {least:g} to {most:g}")
    return float(value) + 0.0


def check_together(given: dict[str, Any], fewest_macros: int) -> None:
    """Refuse settings that no design can have at once."""
    bounds = {name: bounds_of(name, given.get(name, 0)) for name in SETTINGS}
    for hard in ("repeats", "fixed"):
        if bounds[hard][0] + bounds["soft"][0] > 1 + 1e-9:
            raise InputError(
                f"{hard} and soft add up to more than 1, and no macro is both; lower one of them"
            )
    levels = bounds["hierarchy"][1]
    if fewest_macros < (needed := SMALLEST_MODULE * 2**levels):
        raise InputError(
            f"a hierarchy of {levels} levels needs {needed} macros or more, not {fewest_macros}; "
            "give fewer levels, or more macros"
        )
    if "locality" in given and given.get("hierarchy") == 0:
        raise InputError("hierarchy is 0, so nets have no module to stay in; leave out locality")


def quantiles_of(given: dict[str, Any]) -> Array:
    """A row for each setting, which the kernel draws from."""
    rows = {name: np.array(setting.usual, float) for name, setting in SETTINGS.items()}
    if "locality" in given:
        rows["hierarchy"] = np.maximum(rows["hierarchy"], 1)
    for name, value in given.items():
        low, high = bounds_of(name, value)
        if SETTINGS[name].is_whole and low < high:  # so that rounding is fair to both ends
            low -= 0.499
            high += 0.499
        rows[name] = low + (high - low) * np.arange(QUANTILES) / (QUANTILES - 1)
    return np.array(list(rows.values()))
