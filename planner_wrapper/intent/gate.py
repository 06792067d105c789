"""The gate: it turns a request into a well-formed overlay, and checks that against the head."""

from collections.abc import Iterable
from typing import Any

import floorplan_env as fe
from floorplan_env.errors import InputError, check_choice, errors_prefixed
from floorplan_env.model.checks import check_name
from floorplan_env.model.clocks import DEFAULT_CLOCK
from planner_wrapper.intent import values
from planner_wrapper.intent.actors import Actor
from planner_wrapper.intent.bounds import baseline, breaches
from planner_wrapper.intent.ledger import Ledger
from planner_wrapper.intent.overlays import (
    LENGTHS,
    SETTINGS,
    Overlay,
    Setting,
    apply_overlay,
    areas_of,
    clocks_of,
    lengths_of,
    modes_of,
    setting_of,
    values_of,
)
from planner_wrapper.intent.policy import PolicyRule, approves
from planner_wrapper.intent.records import GateCheck
from planner_wrapper.intent.state import IntentState
from planner_wrapper.intent.values import Value, is_same, shown


def value_of(what: str, given: Any, setting: Setting, current: Value = None) -> Value:
    """Parse a proposed value in the setting's shape and unit. `none` removes the setting."""
    if values.is_nothing(given):
        return None
    if setting.shape == "number":
        return values.quantity(what, given, setting.unit, current)
    if setting.shape == "position":
        return values.position(what, given)
    if setting.shape == "constraint":
        return values.constraint(what, given)
    return values.rectangles(what, given)


def named_target(constraint: str, clock: Any, target: Any) -> str | None:
    """The clock, macro, fence or constraint that a request names, if its setting takes one."""
    wanted = setting_of(constraint).target
    if clock is not None and wanted != "clock":
        raise InputError(f"{constraint} is not set on a clock; leave out clock")
    if target is not None and wanted in (None, "clock"):
        remedy = "leave it out, or give clock" if wanted else "leave it out"
        raise InputError(f"{constraint} takes no target; {remedy}")
    if (name := target if clock is None else clock) is not None:
        with errors_prefixed(wanted):
            check_name(name)
    return None if name is None else str(name)


def checked_overlay(
    state: IntentState, constraint: str, name: str | None, mode: Any, given: Any
) -> Overlay:
    """The overlay that a request asks for, or an `InputError` if it is not well-formed."""
    intent = state.current
    setting = SETTINGS[constraint]
    if mode is not None:
        if not setting.per_mode:
            raise InputError(f"{constraint} holds in every mode; leave out mode")
        check_choice("mode", mode, modes_of(intent))
    overlay = Overlay(constraint, target_in(intent, constraint, name), mode, None)
    if not (now := values_of(intent, overlay)):
        raise InputError(f"the mode {mode!r} has no clock {name!r}; correct either")
    if len(set(now)) > 1:
        raise InputError(f"it differs between modes; give mode, from {', '.join(modes_of(intent))}")
    for own, masters in state.masters.items():
        if constraint == "set_clock_period" and mode in (None, own) and overlay.target in masters:
            master = masters[str(overlay.target)]
            raise InputError(
                f"{overlay.target} is generated from {master}; propose that one's period"
            )
    overlay = overlay._replace(value=value_of("new_value", given, setting, now[0]))
    if overlay.value is None and not setting.removable:
        raise InputError("new_value is none, and this cannot be removed; give a number")
    if is_same(overlay.value, now[0]):
        raise InputError(f"it is already {shown(now[0], setting.unit)}; propose another value")
    with errors_prefixed("new_value"):
        apply_overlay(intent, overlay, state.masters)
    return overlay


def target_in(intent: fe.Intent, constraint: str, name: str | None) -> str | None:
    """Check a target's name against the intent. With no name, the only clock is meant."""
    wanted = SETTINGS[constraint].target
    if wanted == "clock":
        if not (clocks := clocks_of(intent)):
            if constraint != "set_clock_period":
                raise InputError("the intent has no clock; propose set_clock_period first")
            return name or DEFAULT_CLOCK
        if name is None and len(clocks) > 1:
            raise InputError(f"there are several clocks; give clock, from {', '.join(clocks)}")
        check_choice("clock", name or clocks[0], clocks)
        return name or clocks[0]
    if wanted and name is None:
        raise InputError(f"{constraint} is set on a {wanted}; name it as target")
    if wanted == "fence":
        if not (areas := areas_of(intent)):
            raise InputError("the intent has no fence or domain; only a stored file can add one")
        check_choice("target", name, areas)
    if constraint in LENGTHS:
        if not (names := [one.name for one in lengths_of(intent, constraint)]):
            raise InputError(
                f"no constraint has a {LENGTHS[constraint]}; add one with set_constraint"
            )
        check_choice("target", name, names)
    return name


def checks_of(
    overlay: Overlay, believed: Value, base: IntentState, ledger: Ledger
) -> list[GateCheck]:
    """Check a proposal that was made against `base`, when the value was `believed`."""
    head = ledger.state
    unit = SETTINGS[overlay.constraint].unit
    after = head.with_overlay(overlay)
    stale = [
        f"the value is {shown(value, unit)}, not {shown(believed, unit)}"
        for value in values_of(head.current, overlay)
        if not is_same(value, believed)
    ]
    if not stale:
        changed = head.files_changed_since(base, overlay)
        stale = [f"another {name} file has been stored since" for name in changed]
    lost = [
        f"{corner} would lack {item}"
        for corner, items in after.gaps.items()
        for item in items
        if item not in head.gaps.get(corner, ())
    ]
    own = _rules_on(overlay, ledger.rules.values())
    beyond = [
        why
        for rule in own
        if (why := rule.breach(overlay.value, _owners_values(ledger, rule, overlay), unit))
    ]
    # A generated clock follows its master, and may have a rule of its own.
    beyond += breaches(ledger, after, (rule for rule in ledger.rules.values() if rule not in own))
    unbounded = "" if own else "the owner states no bounds"
    return [
        GateCheck("well_formed", True, ""),
        GateCheck("not_stale", not stale, "; ".join(stale[:1])),
        GateCheck("no_less_complete", not lost, "; ".join(lost)),
        GateCheck("within_bounds", not beyond, "; ".join(beyond) or unbounded),
    ]


def _owners_values(ledger: Ledger, rule: PolicyRule, overlay: Overlay) -> list[Value]:
    """The values that the rule's `max_change_pct` counts from."""
    if rule.max_change_pct is None:
        return []
    files = baseline(ledger, rule, overlay.target).stored
    return values_of(files, overlay) or values_of(files, overlay._replace(mode=None)) or [None]


def failure_of(checks: Iterable[GateCheck]) -> str:
    """The reason for a rejection, which is empty if every check has passed."""
    words = {"not_stale": "stale", "no_less_complete": "less complete"}
    failed = (check for check in checks if not check.passed)
    return "; ".join(f"{words.get(c.name, 'out of bounds')}: {c.detail}" for c in failed)


def is_auto_approved(
    overlay: Overlay,
    proposer: Actor,
    head: IntentState,
    rules: Iterable[PolicyRule],
    chosen: list[Value],
) -> bool:
    """Whether the policy approves it without a person. No rule approves its owner's proposal.

    The value must be near the stored one, and near any that a person has `chosen` since.
    """
    own = _rules_on(overlay, rules)
    if any(proposer.is_also(Actor("user", rule.owner)) for rule in own):
        return False
    return approves(own, overlay.value, (values_of(head.stored, overlay) or [None]) + chosen)


def _rules_on(overlay: Overlay, rules: Iterable[PolicyRule]) -> list[PolicyRule]:
    return [
        rule
        for rule in rules
        if rule.constraint == overlay.constraint and rule.target in (None, overlay.target)
    ]
