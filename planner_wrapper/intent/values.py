"""The values that proposals carry: quantities, rectangles, positions and named constraints."""

import json
import math
import re
import tomllib
from collections.abc import Mapping
from typing import Any

import floorplan_env as fe
from floorplan_env.errors import InputError, errors_prefixed
from floorplan_env.limits import checked_float
from floorplan_env.model.constraints import constraint_from, fields_of
from planner_wrapper.readers.units import without_noise

# A number in its setting's unit, a tuple of rectangles, (x, y, orientation), a named constraint's
# fields as JSON, or None for nothing.
Value = Any

UNITS: Mapping[str, Mapping[str, float]] = {
    "ns": {"fs": 1e-6, "ps": 1e-3, "ns": 1.0, "us": 1e3, "µs": 1e3, "μs": 1e3},
    "MHz": {"Hz": 1e-6, "kHz": 1e-3, "MHz": 1.0, "GHz": 1e3},
    "mW": {"uW": 1e-3, "µW": 1e-3, "μW": 1e-3, "mW": 1.0, "W": 1e3},
    "": {},
}
_QUANTITY = re.compile(r"([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?)\s*(\S*)")


def is_nothing(given: Any) -> bool:
    return isinstance(given, str) and given.strip().lower() == "none"


def quantity(what: str, given: Any, unit: str, current: float | None = None) -> float:
    """A number, text such as `1200ps`, or a change to the `current` value such as `+5%`."""
    if not isinstance(given, str):
        return checked_float(what, given)
    factors = {"": 1.0} | {name.lower(): factor for name, factor in UNITS[unit].items()}
    if found := _QUANTITY.fullmatch(given.strip()[:200]):
        amount = float(found[1])
        suffix = found[2].lower()
        if suffix in factors:
            return checked_float(what, without_noise(amount * factors[suffix]))
        if suffix == "%" and current is not None and found[1][0] in "+-":
            return checked_float(what, without_noise(current * (1 + amount / 100)))
    units = f" in {unit}, or with one of {', '.join(filter(str.isascii, UNITS[unit]))}"
    units = units if unit else ""
    change = "" if current is None else ", or a change such as +5%"
    raise InputError(f"{what} is {given!r:.60}; give a number{units}{change}")


def rectangles(what: str, given: Any) -> Value:
    try:
        boxes = json.loads(given) if isinstance(given, str) else given
        return fe.Fence(what, boxes).rectangles
    except (ValueError, RecursionError):
        raise InputError(
            f"{what} is {given!r:.60}; give rectangles, as in [[x, y, width, height]]"
        ) from None


def position(what: str, given: Any) -> Value:
    try:
        parts = re.findall(r"[^\s,\[\]()\"']+", given) if isinstance(given, str) else given
        x, y, orientation = parts if len(parts) == 3 else (*parts, "N")
        at = fe.Position(float(x), float(y), str(orientation).upper())
    except (ValueError, TypeError, OverflowError):
        raise InputError(
            f"{what} is {given!r:.60}; give x, y and perhaps an orientation, as in 10,4,FN"
        ) from None
    return at.x, at.y, at.orientation


def constraint(what: str, given: Any) -> Value:
    """Parse a constraint's fields, without its name, from a dict, JSON or an inline TOML table."""
    fields = given
    if isinstance(given, str):
        try:
            is_json = re.match(r'\s*\{\s*"[^"]*"\s*:', given)
            fields = json.loads(given) if is_json else tomllib.loads(f"x = {given}")["x"]
        except (ValueError, RecursionError):
            fields = None
    if not isinstance(fields, Mapping) or "name" in fields:
        raise InputError(
            f"{what} is {given!r:.60}; give a constraint's fields, without the name that is the "
            'target, as in {kind = "edge", macros = "u_pll", edge = "top"}'
        )
    with errors_prefixed(what):
        return constraint_text(constraint_from({**fields, "name": what}))


def constraint_text(named: fe.Constraint) -> str:
    fields = fields_of(named)
    del fields["name"]
    return json.dumps(fields, ensure_ascii=False)


def frozen(value: Any) -> Value:
    """Turn the lists that JSON gives back into tuples again."""
    return tuple(map(frozen, value)) if isinstance(value, list | tuple) else value


def is_same(one: Value, other: Value) -> bool:
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-9)
    return bool(one == other)


def shown(value: Value, unit: str = "") -> str:
    if isinstance(value, float):
        return f"{value:.10g} {unit}".rstrip()
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(shown, value))}]"
    return "none" if value is None else str(value)
