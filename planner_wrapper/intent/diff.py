"""Compares versions of an intent by what they state, whatever the text of their files."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, astuple, fields
from typing import Any

import floorplan_env as fe
from floorplan_env.model.checks import stated_fields
from floorplan_env.model.clocks import PathException, Selection
from floorplan_env.model.patterns import NameMatcher, is_wild, matches
from planner_wrapper.intent.floorplan import GOAL_KEYS
from planner_wrapper.intent.overlays import modes_of
from planner_wrapper.intent.records import Change
from planner_wrapper.intent.state import IntentState
from planner_wrapper.intent.values import Value, is_same

Fact = tuple[str, Value]


def diff_states(before: IntentState, after: IntentState) -> tuple[Change, ...]:
    """Every fact whose value differs between two versions."""
    old = _facts(before)
    new = _facts(after)
    return tuple(
        Change(*key, old.get(key), new.get(key))
        for key in new | old
        if not is_same(old.get(key), new.get(key))
    )


def stated_facts(state: IntentState) -> list[dict[str, Any]]:
    """Every constraint, goal, model, gap and waiver of a version, as rows for JSON."""
    return [
        {"kind": kind, "what": what, "value": value}
        for (kind, what), value in _facts(state).items()
        if value is not None
    ]


def _facts(state: IntentState) -> dict[tuple[str, str], Value]:
    intent = state.current
    kinds: dict[str, Iterable[Fact]] = {
        "constraint": _constraints(intent),
        "goal": ((GOAL_KEYS[key], value) for key, value in asdict(intent.goals).items()),
        "model": _models(intent),
        "gap": ((f"{corner} lacks", items or None) for corner, items in state.gaps.items()),
        "waiver": ((f"{item} in {corner}", "waived") for corner, item in sorted(state.waivers)),
    }
    return {(kind, what): value for kind, facts in kinds.items() for what, value in facts}


def _constraints(intent: fe.Intent) -> Iterator[Fact]:
    constraints = intent.constraints
    for name, mode in modes_of(intent).items():
        where = "" if name == "default" else f" in {name}"
        yield from ((what + where, value) for what, value in _mode(mode))
    for corner in constraints.corners:
        yield f"corner {corner.name}: mode", corner.mode.name
        for key in ("scale", "wire_scale", "priority", "setup_scale"):
            yield f"corner {corner.name}: {key}", getattr(corner, key)
        rc_scale = None if corner.rc_scale == (1, 1) else corner.rc_scale
        yield f"corner {corner.name}: rc_scale", rc_scale
        libraries = tuple(f"{one.name} {one.sha256[:12]}" for one in corner.libraries)
        yield f"corner {corner.name}: libraries", libraries or None
    for region in constraints.regions:
        yield f"fence {region.fence.name}", _sorted_set(region.fence.rectangles)
        yield f"fence {region.fence.name}: macros", _sorted_set(region.macros)
        yield f"fence {region.fence.name}: exclusive", region.fence.exclusive or None
    for domain in constraints.domains:
        yield f"domain {domain.name}", _sorted_set(domain.elements)
        yield f"domain {domain.name}: area", _sorted_set(domain.rectangles) or None
    halos: dict[str, tuple[float, ...]] = {}
    for margin in constraints.margins:
        for macro in margin.macros:
            halos[macro] = tuple(map(max, margin.halo, halos.get(macro, margin.halo)))
    for macro, halo in halos.items():
        yield f"halo of {macro}", halo if len(set(halo)) > 1 else halo[0]
    for anchor in constraints.anchors:
        at = anchor.position
        yield f"fixed macro {anchor.macro}", (at.x, at.y, at.orientation)
    for constraint in constraints.placement:
        yield from constraint_facts(constraint)


def constraint_facts(constraint: fe.Constraint) -> Iterator[Fact]:
    what = f"{constraint.kind} {constraint.name}"
    for field in fields(constraint):
        value = getattr(constraint, field.name)
        is_set = field.name == "rectangles" or (
            field.name == "macros" and not isinstance(constraint, fe.MacroArray)
        )
        if field.name == "positions":
            for name, at in value or ():
                if NameMatcher([name]).indices(constraint.macros):
                    place = tuple(part for part in astuple(at) if part is not None)
                    yield f"{what}: position of {name}", place
        elif field.name not in ("name", "kind"):
            yield f"{what}: {field.name}", _sorted_set(value) if is_set else value


def _mode(mode: fe.Mode) -> Iterator[Fact]:
    for clock in mode.clocks:
        yield f"clock {clock.name}: period_ns", clock.period_ns
        yield f"clock {clock.name}: sources", _sorted_set(clock.sources) or None
        for key in ("rise_ns", "fall_ns", "latency_ns", "uncertainty_ns", "propagated"):
            yield f"clock {clock.name}: {key}", getattr(clock, key) or None
        for edge, latency in zip(("rising", "falling"), clock.latencies, strict=False):
            yield f"clock {clock.name}: {edge} latencies", astuple(latency)
        if any(clock.transition_ns):
            yield f"clock {clock.name}: transition_ns", clock.transition_ns
    for between in mode.uncertainties:
        launch = f"{between.launch} falling" if between.launch_falling else between.launch
        capture = f"{between.capture} falling" if between.capture_falling else between.capture
        yield f"uncertainty from {launch} to {capture}", between.value_ns
    yield from map(_exception, mode.exceptions)
    for load in mode.loads:
        kind = "wire load" if load.wire else "load"
        yield f"{kind} of {_selected(load.ports)}", load.capacitance
    for drive in mode.drives:
        value = drive.cell or drive.resistance or drive.transition_ns[1]
        yield f"drive of {_selected(drive.ports)}", value
    yield from _delays("input_delay_ns", mode.input_delays)
    yield from _delays("output_delay_ns", mode.output_delays)
    untimed = {(one.launch, one.capture) for one in mode.crossings if not one.cycles}
    for one in mode.crossings:
        cycles = "untimed" if (one.launch, one.capture) in untimed else one.cycles
        yield f"cycles from {one.launch or 'any clock'} to {one.capture or 'any clock'}", cycles
    yield from ((f"paths from {pattern}", "untimed") for pattern in mode.untimed_from)
    yield from ((f"paths to {pattern}", "untimed") for pattern in mode.untimed_to)
    yield "max_transition_ns", mode.max_transition_ns


def _ports(patterns: Iterable[str], excluded: tuple[str, ...]) -> str:
    ports = " ".join(patterns)
    return f"{ports} but {' '.join(excluded)}" if excluded else ports


def _selected(selections: Iterable[Selection]) -> str:
    names = (f"{one.kind} {_ports([one.pattern], one.excluded)}".strip() for one in selections)
    return ", ".join(sorted(names))


def _exception(exception: PathException) -> Fact:
    starts = _selected(exception.starts) or "all"
    ends = _selected(exception.ends) or "all"
    paths = f"paths from {starts} to {ends}"
    if not exception.exact:
        paths = f"some {paths}"
    if exception.kind == "multicycle":
        cycles = "launching cycles" if exception.of_launch else "cycles"
        return f"{cycles} of {paths}", exception.cycles
    if exception.kind == "max_delay":
        latency = ", less latency" if exception.ignores_latency else ""
        return f"max_delay_ns of {paths}{latency}", exception.delay_ns
    return paths, "untimed"


def _delays(what: str, delays: Iterable[fe.PortDelay]) -> Iterator[Fact]:
    """The port delays that count. A later one replaces those that it covers, unless it is added."""
    table: dict[tuple[str, tuple[str, ...]], dict[str | None, float]] = {}
    for delay in delays:
        for port in delay.ports:
            if not delay.added and not delay.excluded and is_wild(port):
                table = {key: own for key, own in table.items() if not matches(key[0], port)}
            own = table.setdefault((port, _sorted_set(delay.excluded)), {})
            if not delay.added and not delay.edge:
                own.clear()
            edge = _reference_edge(delay)
            own[edge] = max(delay.delay_ns, own.get(edge, delay.delay_ns))
    for (port, excluded), own in table.items():
        ports = _ports([port], excluded)
        for clock, value in own.items():
            on_clock = f" on {clock}" if clock else ""
            yield f"{what} of {ports}{on_clock}", value


def _reference_edge(delay: fe.PortDelay) -> str | None:
    """The clock and edges that a port delay refers to, in words."""
    words = "no clock" if delay.clockless else delay.clock
    if words and delay.clock_fall:
        words += " falling"
    if words and delay.edge:
        words += f", {delay.edge}"
    return words


def _models(intent: fe.Intent) -> Iterator[Fact]:
    yield from stated_fields(intent.timing).items()
    for model in intent.models:
        for macro in model.macros:
            if model.power_mw is not None:
                yield f"macro {macro}: power_mw", model.power_mw
            for key, value in asdict(model.timing).items() if model.timing else ():
                if key not in model.unstated:
                    yield f"macro {macro}: {key}", value


def _sorted_set(items: Iterable[Value]) -> tuple[Value, ...]:
    return tuple(sorted(set(items)))
