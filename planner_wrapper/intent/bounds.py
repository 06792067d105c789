"""Holds a file that a script stores to the owner's bounds, as the gate holds a proposal."""

from collections.abc import Iterable, Iterator
from operator import ge
from typing import NamedTuple

import floorplan_env as fe
from floorplan_env.model.clocks import PathException
from floorplan_env.model.patterns import NameMatcher, is_wild
from planner_wrapper.intent.ledger import Ledger
from planner_wrapper.intent.overlay_retention import DELAYS
from planner_wrapper.intent.overlays import LENGTHS, SETTINGS, Overlay, lengths_of, modes_of
from planner_wrapper.intent.policy import PolicyRule
from planner_wrapper.intent.state import IntentState
from planner_wrapper.intent.values import is_same

_SIDES = ("left", "bottom", "right", "top")


class ValueSlot(NamedTuple):
    """Where a bounded value stands. `part` tells several on one target apart, as a halo's sides."""

    target: str | None
    part: str
    mode: str | None


SlotValues = dict[ValueSlot, float]


def breaches(ledger: Ledger, after: IntentState, rules: Iterable[PolicyRule]) -> list[str]:
    """A message for each bound of these rules that going from the head to `after` would pass."""
    found: list[str] = []
    for rule in rules:
        if rule.is_bound:
            found += _RuleComparison(ledger, rule, after).breaches()
    return list(dict.fromkeys(found))


def baseline(ledger: Ledger, rule: PolicyRule, target: str | None) -> IntentState:
    """The version whose files `max_change_pct` counts from, so that scripts cannot move it.

    It is the one in force when the rule was set, or else the first to state the value, until a user
    stores the value's file.
    """
    start = ledger.rule_origins[rule.constraint, rule.target].version
    overlay = Overlay(rule.constraint, target, None, None)

    def stated(state: IntentState) -> SlotValues:
        return _values(state.stored, rule.constraint, target)

    base = ledger.states[start]
    for version in ledger.versions[list(ledger.states).index(start) :]:
        if version.action != "store":
            continue
        state = ledger.states[version.hash]
        by_owner = version.actor == "user" and (
            version.name == state.file_amended_by(overlay)
            or stated(state) != stated(ledger.states[version.parent])
        )
        if by_owner or not stated(base):
            base = state
    return base


class _RuleComparison:
    """Compares the values that one rule bounds, before and after a file is stored."""

    def __init__(self, ledger: Ledger, rule: PolicyRule, after: IntentState) -> None:
        self._ledger = ledger
        self._rule = rule
        self._before = ledger.state
        self._after = after
        self._old = _values(self._before.current, rule.constraint, rule.target)
        self._new = _values(after.current, rule.constraint, rule.target)
        self._baselines: dict[str | None, SlotValues] = {}

    def breaches(self) -> Iterator[str]:
        old_modes = modes_of(self._before.current)
        new_modes = modes_of(self._after.current)
        added = [name for name in new_modes if name not in old_modes]
        unexplained = dict(self._new)
        for slot in self._old:
            # A mode that is gone may have been renamed, so any new mode can take its place.
            modes = [slot.mode] if slot.mode is None or slot.mode in new_modes else added
            successors = [one for mode in modes if (one := slot._replace(mode=mode)) in self._new]
            faults = {one: self._fault(slot, one) for one in successors}
            passing = [one for one in successors if faults[one] is None]
            for one in passing or successors:
                unexplained.pop(one, None)
            if not passing:
                why = next(iter(faults.values()), "the owner bounds it, so it cannot be removed")
                yield f"{self._name(slot)}: {why}"
        for slot, value in unexplained.items():
            if why := self._breach(slot, value, value):
                yield f"{self._name(slot)}: {why}"

    def _fault(self, old: ValueSlot, new: ValueSlot) -> str | None:
        unchanged = is_same(self._old[old], self._new[new]) or self._keeps_ratio_to_master(old, new)
        if not unchanged and (why := self._breach(old, self._old[old], self._new[new])):
            return why
        rule = self._rule
        capped = rule.maximum is not None or rule.max_change_pct is not None
        if SETTINGS[rule.constraint].target != "clock":
            return None
        before = self._before.current
        after = self._after.current
        if lost := _sources(before, old) - _sources(after, new):
            return f"the owner bounds it, so it cannot be taken off {min(lost)}"
        if rule.constraint == "set_clock_period" and capped:
            return _other_relaxation(before, old, after, new)
        return None

    def _keeps_ratio_to_master(self, old: ValueSlot, new: ValueSlot) -> bool:
        """Whether it is a generated clock that keeps its ratio to a master under the same rule."""
        master = self._before.masters.get(str(old.mode), {}).get(str(old.target))
        if self._rule.constraint != "set_clock_period" or master is None:
            return False
        before = self._old.get(old._replace(target=master))
        after = self._new.get(new._replace(target=master))
        if before is None or after is None:
            return False
        return is_same(self._old[old] / before, self._new[new] / after)

    def _breach(self, slot: ValueSlot, current: float, value: float) -> str | None:
        counted_from = []
        if self._rule.max_change_pct is not None:
            base = self._baseline(slot.target)
            same_part = [own for one, own in base.items() if one.part == slot.part]
            choices = [base[slot]] if slot in base else same_part or list(base.values())
            counted_from = sorted(choices, key=lambda own: abs(own - current))[:1]
        return self._rule.breach(value, counted_from, SETTINGS[self._rule.constraint].unit)

    def _baseline(self, target: str | None) -> SlotValues:
        if target not in self._baselines:
            files = baseline(self._ledger, self._rule, target).stored
            self._baselines[target] = _values(files, self._rule.constraint, target)
        return self._baselines[target]

    def _name(self, slot: ValueSlot) -> str:
        target = f" of {slot.target}" if slot.target else ""
        part = f" ({slot.part})" if slot.part else ""
        mode = "" if slot.mode in (None, "default") else f" in {slot.mode}"
        return f"{self._rule.constraint}{target}{part}{mode}"


def _values(intent: fe.Intent, constraint: str, target: str | None) -> SlotValues:
    """Every value of a constraint or goal, on one target or on all."""
    setting = SETTINGS[constraint]
    values: dict[ValueSlot, float | None] = {}
    if constraint == "set_halo":
        for margin in intent.constraints.margins:
            for pattern in margin.macros:
                for side, width in zip(_SIDES, margin.halo, strict=True):
                    slot = ValueSlot(pattern, side, None)
                    values[slot] = max(width, values.get(slot) or 0.0)
    elif constraint in LENGTHS:
        for named, length in lengths_of(intent, constraint).items():
            for pattern in named.macros:
                values[ValueSlot(named.name, f"{named.kind}, {pattern}", None)] = length
    elif not setting.per_mode:
        values[ValueSlot(None, "", None)] = setting.read(intent, None)
    else:
        for name, mode in modes_of(intent).items():
            if constraint in DELAYS:
                values |= _delays(mode, DELAYS[constraint])
            else:
                for own in [clock.name for clock in mode.clocks] if setting.target else [None]:
                    values[ValueSlot(own, "", name)] = setting.read(mode, own)
            if constraint == "set_clock_uncertainty":
                values |= _uncertainties(mode)
    return {
        slot: value
        for slot, value in values.items()
        if value is not None and target in (None, slot.target)
    }


def _uncertainties(mode: fe.Mode) -> SlotValues:
    """The uncertainties between two clocks, which replace the capturing clock's own."""
    values: SlotValues = {}
    for one in mode.uncertainties:
        launch = "falling" if one.launch_falling else "rising"
        capture = "falling" if one.capture_falling else "rising"
        part = f"from {one.launch} {launch} to {capture}"
        values[ValueSlot(one.capture, part, mode.name)] = one.value_ns
    return values


def _delays(mode: fe.Mode, field: str) -> SlotValues:
    """The delay on each pattern of ports. One that is not added replaces those that it covers."""
    table: dict[str, SlotValues] = {}
    main = mode.main_clock.name if mode.clocks else None
    for delay in getattr(mode, field):
        clock = None if delay.clockless else delay.clock or main
        for pattern in delay.ports:
            if not (delay.added or delay.excluded or delay.edge):
                for covered in _covered(pattern, list(table)):
                    table.pop(covered, None)
            slot = ValueSlot(clock, _ports_and_edges(pattern, delay), mode.name)
            own = table.setdefault(pattern, {})
            before = own.get(slot, delay.delay_ns) if delay.added else delay.delay_ns
            own[slot] = max(before, delay.delay_ns)
    return {slot: value for own in table.values() for slot, value in own.items()}


def _covered(pattern: str, earlier: list[str]) -> list[str]:
    if not is_wild(pattern):
        return [pattern]
    return [earlier[i] for i in NameMatcher(earlier).indices([pattern])]


def _ports_and_edges(pattern: str, delay: fe.PortDelay) -> str:
    ports = " but ".join([pattern, *sorted(delay.excluded)])
    return ", ".join(filter(None, [ports, delay.edge, "falling clock" if delay.clock_fall else ""]))


def _sources(intent: fe.Intent, slot: ValueSlot) -> set[str]:
    clocks = modes_of(intent)[str(slot.mode)].clocks
    return {source for clock in clocks if clock.name == slot.target for source in clock.sources}


def _other_relaxation(
    before: fe.Intent, old: ValueSlot, after: fe.Intent, new: ValueSlot
) -> str | None:
    """Finds what gives a clock's paths more time, just as a longer period would."""
    if _exceptions(after, new) - _exceptions(before, old):
        return "the owner bounds it, so its paths cannot gain a timing exception"
    for factors in _delay_factors(before, old):
        if not any(all(map(ge, own, factors)) for own in _delay_factors(after, new)):
            return "the owner bounds it, so its slowest corners cannot be removed or made faster"
    return None


def _exceptions(intent: fe.Intent, slot: ValueSlot) -> set[object]:
    """The timing exceptions of a mode that may loosen the paths of a clock."""
    mode = modes_of(intent)[str(slot.mode)]
    return {
        *(one for one in mode.exceptions if one.exact and _may_cover(one, str(slot.target))),
        *(one for one in mode.crossings if {one.launch, one.capture} & {None, slot.target}),
        *(("from", pattern) for pattern in mode.untimed_from),
        *(("to", pattern) for pattern in mode.untimed_to),
    }


def _may_cover(exception: PathException, clock: str) -> bool:
    """It may, unless both of its ends name only other clocks."""
    ends = exception.starts + exception.ends
    if not exception.starts or not exception.ends or any(one.kind != "clock" for one in ends):
        return True
    return bool(NameMatcher([clock]).indices(one.pattern for one in ends))


def _delay_factors(intent: fe.Intent, slot: ValueSlot) -> list[tuple[float, ...]]:
    """All that multiplies delays, in each corner of a mode."""
    return [
        (one.scale, one.scale * one.wire_scale, one.setup_scale or one.scale, *one.rc_scale)
        for one in intent.constraints.corners
        if one.mode.name == slot.mode
    ]
