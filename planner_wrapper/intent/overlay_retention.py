"""Decides which approved changes outlast a newly stored file: those whose value it leaves alone."""

from planner_wrapper.intent.composition import floorplan_of
from planner_wrapper.intent.diff import constraint_facts
from planner_wrapper.intent.overlays import (
    SETTINGS,
    Overlay,
    areas_of,
    clocks_of,
    modes_of,
    modes_reached,
    values_of,
)
from planner_wrapper.intent.state import IntentState
from planner_wrapper.intent.values import Value, is_same, shown

DELAYS = {"set_input_delay": "input_delays", "set_output_delay": "output_delays"}


def retained_overlays(
    before: IntentState, after: IntentState
) -> tuple[tuple[tuple[Overlay, str], ...], list[str]]:
    """The overlays of `before` that still apply to the files of `after`, and warnings of others."""
    kept: dict[tuple[Value, ...], tuple[Overlay, str]] = {}
    warnings = []
    clocks = set(clocks_of(after.stored))
    for overlay, amended_file in before.overlays:
        retained = _retained(overlay, before, after)
        if overlay.constraint == "set_clock_period":
            clocks.update(str(one.target) for one in retained)  # it may be what defines the clock
        elif SETTINGS[overlay.constraint].target == "clock" and overlay.target not in clocks:
            retained = []
        kept |= {one.key: (one, amended_file) for one in retained}
        if retained != [overlay] and not _is_adopted(overlay, after):
            warnings.append(_warning(overlay, retained))
    return tuple(kept.values()), warnings


def _retained(overlay: Overlay, before: IntentState, after: IntentState) -> list[Overlay]:
    """The overlay itself, nothing, or a copy for each mode in which the value is unchanged."""
    if not SETTINGS[overlay.constraint].per_mode:
        same = _stated_value(overlay, before) == _stated_value(overlay, after)
        return [overlay] if same else []
    old = {
        mode.name: _stated_values_in(mode.name, overlay, before)
        for mode in modes_reached(before.stored, overlay)
    }
    modes = [mode.name for mode in modes_reached(after.stored, overlay)]
    unchanged = []
    for name in modes:
        # A mode that is new takes the place of all those that the overlay reached.
        earlier = {old[name]} if name in old else set(old.values())
        if earlier == {_stated_values_in(name, overlay, after)}:
            unchanged.append(name)
    if modes and unchanged == modes:
        return [overlay]
    return [overlay._replace(mode=name) for name in unchanged]


def _stated_value(overlay: Overlay, state: IntentState) -> Value:
    """What the files state in the place of an overlay that holds in every mode."""
    intent = state.stored
    if overlay.constraint == "set_halo":
        margins = intent.constraints.margins
        return {margin.halo for margin in margins if overlay.target in margin.macros}
    if overlay.constraint == "set_fence":
        areas = areas_of(intent)
        return set(areas[overlay.target] or ()) if overlay.target in areas else None
    if overlay.constraint == "set_constraint":
        named = (one for one in intent.constraints.placement if one.name == overlay.target)
        return [fact for one in named for fact in constraint_facts(one)]
    return values_of(intent, overlay)


def _stated_values_in(name: str, overlay: Overlay, state: IntentState) -> frozenset[Value]:
    """Every value that the files state, and that the overlay takes the place of, in one mode."""
    setting = SETTINGS[overlay.constraint]
    mode = modes_of(state.stored)[name]
    if overlay.constraint == "set_max_transition":
        own = (one.corner.mode for one in state.scenarios.values())
        limits = [one.max_transition_ns for one in own if one.name == name]
        return frozenset(filter(None, [*limits, floorplan_of(state.files).max_transition_ns]))
    if overlay.constraint in DELAYS and mode.clocks:
        field = DELAYS[overlay.constraint]
        left = set(getattr(setting.write(mode, overlay.target, overlay.value), field))
        return frozenset(delay.delay_ns for delay in getattr(mode, field) if delay not in left)
    return frozenset({setting.read(mode, overlay.target)} - {None})


def _is_adopted(overlay: Overlay, state: IntentState) -> bool:
    """Whether the files now state the approved value themselves."""
    values = values_of(state.stored, overlay)
    return bool(values) and all(is_same(value, overlay.value) for value in values)


def _warning(overlay: Overlay, retained: list[Overlay]) -> str:
    target = f" on {overlay.target}" if overlay.target else ""
    modes = ", ".join(str(one.mode) for one in retained)
    rest = f", except in {modes}" if retained else ""
    return (
        f"the new file drops the approved {overlay.constraint} of {shown(overlay.value)}{target}"
        f"{rest}, as it changes the value that this replaced"
    )
