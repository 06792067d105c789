"""What a proposal can change: how each setting is read from an intent, and written over it."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import floorplan_env as fe
from floorplan_env.errors import InputError, suggestion
from floorplan_env.model.clocks import with_sole_clock
from floorplan_env.model.constraints import constraint_from
from floorplan_env.model.unchecked import Unchecked
from planner_wrapper.intent.values import Value, constraint_text
from planner_wrapper.readers.units import without_noise

# By mode, then generated clock: the clock that it comes from.
Masters = Mapping[str, Mapping[str, str]]


class Overlay(NamedTuple):
    """An approved value that replaces the one in the stored files.

    With no `mode`, it holds in every mode that has the `target`.
    """

    constraint: str
    target: str | None
    mode: str | None
    value: Value

    @property
    def subject(self) -> tuple[str, str | None]:
        """What it sets, in whichever mode."""
        return self.constraint, self.target

    def covers(self, other: "Overlay") -> bool:
        """Whether it has the other's subject, or is the named constraint that has that length."""
        is_whole = self.constraint == "set_constraint" and other.constraint in LENGTHS
        return self.subject == other.subject or (is_whole and self.target == other.target)

    @property
    def key(self) -> tuple[str, str | None, str | None]:
        """An overlay replaces an earlier one with the same key."""
        return self.constraint, self.target, self.mode


@dataclass(frozen=True)
class Setting:
    """A constraint or goal that a proposal can change.

    `read` and `write` work on a `Mode` if it is `per_mode`, and else on the `Intent`.
    """

    kind: str
    unit: str
    target: str | None  # the kind of thing that it is set on
    read: Callable[[Any, Any], Value]
    write: Callable[[Any, Any, Value], Any]
    per_mode: bool = False
    removable: bool = True
    shape: str = "number"
    note: str = ""  # for the manual's reference


def _clock_field(key: str, mode: fe.Mode, name: str) -> Value:
    return next((getattr(clock, key) for clock in mode.clocks if clock.name == name), None)


def with_period(mode: fe.Mode, name: str, period: float) -> fe.Mode:
    """The mode with this clock's period changed, or with that clock made if it has none."""
    if not mode.clocks:
        return with_sole_clock(mode, name, period)
    clocks = (_stretched(clock, period) if clock.name == name else clock for clock in mode.clocks)
    return replace(mode, clocks=tuple(clocks))


def _stretched(clock: fe.Clock, period: float) -> fe.Clock:
    fall = clock.fall_ns and clock.fall_ns * period / clock.period_ns
    rise = clock.rise_ns * period / clock.period_ns
    return replace(clock, period_ns=period, rise_ns=rise, fall_ns=fall)


def _with_uncertainty(mode: fe.Mode, name: str, value: float) -> fe.Mode:
    if value < 0:
        raise InputError(f"the uncertainty is {value:g} ns; give 0 or more")
    clocks = (replace(c, uncertainty_ns=value) if c.name == name else c for c in mode.clocks)
    return replace(mode, clocks=tuple(clocks))


def _delays_on(key: str, mode: fe.Mode, name: str) -> list[fe.PortDelay]:
    main = mode.main_clock.name if mode.clocks else None
    return [delay for delay in getattr(mode, key) if name == (delay.clock or main)]


def _delay(key: str, mode: fe.Mode, name: str) -> Value:
    return max((delay.delay_ns for delay in _delays_on(key, mode, name)), default=None)


def _with_delay(key: str, mode: fe.Mode, name: str, value: Value) -> fe.Mode:
    own = set(_delays_on(key, mode, name))
    delays = getattr(mode, key)
    if value is None:
        delays = [delay for delay in delays if delay not in own]
    elif own:
        least = min(value, _delay(key, mode, name))
        reset = {delay for delay in own if delay.delay_ns >= least}
        delays = [replace(delay, delay_ns=value) if delay in reset else delay for delay in delays]
    else:
        delays = [fe.PortDelay(("*",), value, name), *delays]
    changed: dict[str, Any] = {key: delays}
    return replace(mode, **changed)


def _goal(key: str, unit: str) -> Setting:
    def write(intent: fe.Intent, _: None, value: Value) -> fe.Intent:
        return replace(intent, goals=replace(intent.goals, **{key: value}))

    return Setting("goal", unit, None, lambda intent, _: getattr(intent.goals, key), write)


def with_constraints(intent: fe.Intent, **parts: Any) -> fe.Intent:
    """The intent with these fields of its constraints replaced."""
    return replace(intent, constraints=replace(intent.constraints, **parts))


def _halo(intent: fe.Intent, macros: str) -> Value:
    widths = (max(one.halo) for one in intent.constraints.margins if macros in one.macros)
    return max(widths, default=None)


def _with_halo(intent: fe.Intent, macros: str, width: Value) -> fe.Intent:
    margins = [
        fe.Margin(rest, one.halo)
        for one in intent.constraints.margins
        if (rest := tuple(pattern for pattern in one.macros if pattern != macros))
    ]
    margins += [] if width is None else [fe.Margin((macros,), width)]
    return with_constraints(intent, margins=margins)


def areas_of(intent: fe.Intent) -> dict[str, Value]:
    """The rectangles of each fence and power domain, by name."""
    fences = {one.fence.name: one.fence.rectangles for one in intent.constraints.regions}
    return fences | {one.name: one.rectangles or None for one in intent.constraints.domains}


def _with_area(intent: fe.Intent, name: str, boxes: Value) -> fe.Intent:
    regions = [
        replace(one, fence=replace(one.fence, rectangles=boxes)) if one.fence.name == name else one
        for one in intent.constraints.regions
        if boxes or one.fence.name != name
    ]
    domains = [
        replace(one, rectangles=boxes or ()) if one.name == name else one
        for one in intent.constraints.domains
    ]
    return with_constraints(intent, regions=regions, domains=domains)


def _fixed(intent: fe.Intent, macro: str) -> Value:
    found = (one.position for one in intent.constraints.anchors if one.macro == macro)
    return next(((at.x, at.y, at.orientation) for at in found), None)


def _with_fixed(intent: fe.Intent, macro: str, at: Value) -> fe.Intent:
    anchors = [one for one in intent.constraints.anchors if one.macro != macro]
    anchors += [fe.Anchor(macro, fe.Position(*at))] if at else []
    return with_constraints(intent, anchors=anchors)


def _named(intent: fe.Intent, name: str) -> Value:
    found = (one for one in intent.constraints.placement if one.name == name)
    return next(map(constraint_text, found), None)


def _with_named(intent: fe.Intent, name: str, text: Value) -> fe.Intent:
    placement = [one for one in intent.constraints.placement if one.name != name]
    placement += [constraint_from(json.loads(text) | {"name": name})] if text else []
    return with_constraints(intent, placement=placement)


def lengths_of(intent: fe.Intent, setting: str) -> dict[fe.Constraint, float]:
    """The named constraints that have the length which a setting of `LENGTHS` changes, with it."""
    key = LENGTHS[setting]
    return {one: getattr(one, key) for one in intent.constraints.placement if hasattr(one, key)}


def _length(setting: str, note: str) -> Setting:
    def read(intent: fe.Intent, name: str) -> Value:
        return {one.name: value for one, value in lengths_of(intent, setting).items()}.get(name)

    def write(intent: fe.Intent, name: str, value: Value) -> fe.Intent:
        own = {one for one in lengths_of(intent, setting) if one.name == name}
        placement = [
            replace(one, **{LENGTHS[setting]: value}) if one in own else one
            for one in intent.constraints.placement
        ]
        return with_constraints(intent, placement=placement)

    return _physical_constraint("constraint", read, write, removable=False, note=note)


# The settings that change one field of a named constraint, which the policy can therefore bound.
LENGTHS = {"set_channel_width": "width", "set_max_distance": "within"}

_timing_constraint = partial(Setting, "constraint", "ns", per_mode=True)
_physical_constraint = partial(Setting, "constraint", "")


def _port_delay(field: str) -> Setting:
    note = (
        "It replaces the largest delay on that clock, and any others above the new value. If no "
        "port has a delay, all get it."
    )
    return _timing_constraint(
        "clock", partial(_delay, field), partial(_with_delay, field), note=note
    )


SETTINGS = {
    "set_clock_period": _timing_constraint(
        "clock",
        partial(_clock_field, "period_ns"),
        with_period,
        removable=False,
        note="Clocks generated from it keep their ratio. Virtual clocks, and delays that the SDC "
        "computed from the period, stay as they are.",
    ),
    "set_clock_uncertainty": _timing_constraint(
        "clock", partial(_clock_field, "uncertainty_ns"), _with_uncertainty, removable=False
    ),
    "set_input_delay": _port_delay("input_delays"),
    "set_output_delay": _port_delay("output_delays"),
    "set_max_transition": _timing_constraint(
        None,
        lambda mode, _: mode.max_transition_ns,
        lambda mode, _, value: replace(mode, max_transition_ns=value),
    ),
    "set_halo": _physical_constraint(
        "macro", _halo, _with_halo, note="A width. The target may be a pattern."
    ),
    "set_fence": _physical_constraint(
        "fence",
        lambda intent, name: areas_of(intent).get(name),
        _with_area,
        shape="rectangles",
        note="`[[x, y, width, height], ...]`. The target may be a power domain.",
    ),
    "set_fixed_macro": _physical_constraint(
        "macro", _fixed, _with_fixed, shape="position", note="`x,y` or `x,y,FN`."
    ),
    "set_constraint": _physical_constraint(
        "constraint",
        _named,
        _with_named,
        shape="constraint",
        note='Adds or replaces a named one, as in `{kind = "edge", macros = "A", edge = "top"}`.',
    ),
    "set_channel_width": _length("set_channel_width", "The `width` of a `channel`."),
    "set_max_distance": _length("set_max_distance", "The `within` of a `together` or an `edge`."),
    "set_target_frequency": _goal("frequency_mhz", "MHz"),
    "set_area_budget": _goal("area", ""),
    "set_power_budget": _goal("power_mw", "mW"),
}


def setting_of(constraint: Any) -> Setting:
    if not isinstance(constraint, str) or constraint not in SETTINGS:
        raise InputError(
            f"constraint is {constraint!r:.60}{suggestion(str(constraint), list(SETTINGS))}; "
            f"choose from {', '.join(SETTINGS)}"
        )
    return SETTINGS[constraint]


def modes_of(intent: fe.Intent) -> dict[str, fe.Mode]:
    return {corner.mode.name: corner.mode for corner in intent.constraints.corners}


def clocks_of(intent: fe.Intent) -> list[str]:
    modes = modes_of(intent).values()
    return list(dict.fromkeys(clock.name for mode in modes for clock in mode.clocks))


def modes_reached(intent: fe.Intent, overlay: Overlay) -> list[fe.Mode]:
    """The modes in which an overlay holds."""
    anywhere = overlay.target is None or not clocks_of(intent)
    return [
        mode
        for mode in modes_of(intent).values()
        if overlay.mode in (None, mode.name)
        and (anywhere or any(clock.name == overlay.target for clock in mode.clocks))
    ]


def values_of(intent: fe.Intent, overlay: Overlay) -> list[Value]:
    """The values that an overlay would replace: one for each mode that it holds in."""
    setting = SETTINGS[overlay.constraint]
    holders: list[Any] = modes_reached(intent, overlay) if setting.per_mode else [intent]
    return [setting.read(holder, overlay.target) for holder in holders]


def apply_overlay(intent: fe.Intent, overlay: Overlay, masters: Masters) -> fe.Intent:
    setting = SETTINGS[overlay.constraint]
    if not setting.per_mode:
        changed: fe.Intent = setting.write(intent, overlay.target, overlay.value)
        return changed
    modes = modes_of(intent)
    for mode in modes_reached(intent, overlay):
        if overlay.constraint == "set_clock_period":
            mode = _with_generated_clocks_scaled(mode, overlay, masters.get(mode.name, {}))
        elif overlay.target and not mode.clocks:
            continue
        modes[mode.name] = setting.write(mode, overlay.target, overlay.value)
    corners = [replace(one, mode=modes[one.mode.name]) for one in intent.constraints.corners]
    guesses = tuple(_scaled_shifts(intent, modes))
    return with_constraints(replace(intent, unchecked=intent.unchecked + guesses), corners=corners)


def _scaled_shifts(before: fe.Intent, modes: Mapping[str, fe.Mode]) -> Iterator[Unchecked]:
    """List as a guess each `-edge_shift` that a new period has stretched with its waveform."""
    for name, mode in modes_of(before).items():
        for old, new in zip(mode.clocks, modes[name].clocks, strict=False):
            if old.shifted and old.period_ns != new.period_ns:
                message = f"a new period scales the -edge_shift of {old.name}; state it in the SDC"
                yield Unchecked("guessed", old.name, message)


def _with_generated_clocks_scaled(
    mode: fe.Mode, overlay: Overlay, masters: Mapping[str, str]
) -> fe.Mode:
    """Scale the periods of the clocks that are generated from the one that changes."""
    periods = {clock.name: clock.period_ns for clock in mode.clocks}
    family = [overlay.target]
    for master in family:
        for name in periods:
            if masters.get(name) == master and name not in family:
                family.append(name)
                ratio = overlay.value / periods[str(overlay.target)]
                mode = with_period(mode, name, without_noise(periods[name] * ratio))
    return mode
