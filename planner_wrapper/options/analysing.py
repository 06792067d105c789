"""Options that move nothing: timing analysis, verification, clock skew and grouping macros."""

import math

import numpy as np

import floorplan_env as fe
from floorplan_env.limits import checked_int
from floorplan_env.measures import UNTIMED_PS
from floorplan_env.model.geometry import Floats, geometry
from floorplan_env.model.placement import is_whole
from floorplan_env.timing.defaults import corners_of, is_combinational, wires_of
from floorplan_env.timing.report import PICO
from planner_wrapper.goals.metrics import estimated_metrics
from planner_wrapper.options import costs
from planner_wrapper.options.contract import MAX_COUNT, Call, Option, Outcome, Situation
from planner_wrapper.options.moving import PATIENCE_SEC, movable


def _is_slack_estimated(call: Call) -> bool:
    return "timing_slack_ps" in estimated_metrics(call.situation.design)


def _analyse_timing(call: Call) -> Outcome:
    report = fe.analyse_timing(call.situation.placement)
    summary = report.summary(checked_int("paths", call.inputs["paths"], 0, MAX_COUNT))
    slacks = {"wns_ps": min(report.wns_ps, UNTIMED_PS), "tns_ps": report.tns_ps}
    details = {"corners": summary["corners"], "paths": summary["paths"]}
    return Outcome(None, {**slacks, "estimated": _is_slack_estimated(call), **details})


def _verify(call: Call) -> Outcome:
    goal = call.situation.mission
    placement = call.situation.placement
    verdict = fe.verify(placement)
    evaluated = goal.evaluate(placement)
    outputs = {
        "legal": verdict.grade.legal,
        "met": evaluated.met and (verdict.intent is None or verdict.constraints_met),
        "missed": list(evaluated.missed),
        "wns_ps": min(verdict.timing.wns_ps, UNTIMED_PS),
        "estimated": _is_slack_estimated(call),
        "checks": [check.summary() for check in verdict.checks],
    }
    return Outcome(None, outputs)


def _estimate_skew(call: Call) -> Outcome:
    """Build one tree for each clock, over the centres of its macros, by means and medians.

    A latency is a path's length times the slowest corner's wire delay, and the skew is the widest
    spread in any tree. Nothing is buffered or balanced, so this only compares floorplans. The timer
    still takes clocks as ideal.
    """
    placement = call.situation.placement
    design = placement.design
    nodes = geometry(placement)
    centres = (nodes.low + nodes.high) / 2
    sinks = dict[str | None, list[int]]()
    for i, macro in enumerate(design.macros):
        if not is_combinational(macro):
            sinks.setdefault(macro.timing.clock if macro.timing else None, []).append(i)
    scale = max(corner.scale * corner.wire_scale for corner in corners_of(design))
    delay = PICO * scale * wires_of(design).delay_ns
    trees = [_clock_tree(centres[own]) for own in sinks.values()]
    outputs = {
        "skew_ps": delay * max(float(np.ptp(depths)) for depths, _ in trees),
        "latency_ps": delay * max(float(depths.max()) for depths, _ in trees),
        "clock_length": math.fsum(length for _, length in trees),
        "sinks": sum(map(len, sinks.values())),
    }
    return Outcome(None, outputs)


def _clock_tree(points: Floats) -> tuple[Floats, float]:
    """Build a clock tree by the method of means and medians.

    Returns each sink's distance from the root along the tree, and the tree's total length.
    """
    if len(points) == 1:
        return np.zeros(1), 0.0
    order = np.argsort(points[:, np.ptp(points, axis=0).argmax()], kind="stable")
    depths = []
    length = 0.0
    for half in np.array_split(points[order], 2):
        branch = float(abs(half.mean(axis=0) - points.mean(axis=0)).sum())
        below, wire = _clock_tree(half)
        depths.append(below + branch)
        length += wire + branch
    return np.concatenate(depths), length


def _cluster_netlist(call: Call) -> Outcome:
    from floorplan_agents.groups import subsystems  # Numba is slow to load

    size = checked_int("size", call.inputs["size"], 1, MAX_COUNT)
    design = call.situation.design
    groups = [[design.macros[i].name for i in group] for group in subsystems(design, size)]
    return Outcome(None, {"groups": groups})


def _has_movable(situation: Situation) -> bool:
    """A macro can move."""
    return bool(movable(situation.design))


def _is_whole(situation: Situation) -> bool:
    """Every macro is placed."""
    return is_whole(situation.placement)


def _has_sinks(situation: Situation) -> bool:
    """Every macro is placed, and one has a clock."""
    macros = situation.design.macros
    return _is_whole(situation) and not all(map(is_combinational, macros))


CLUSTER_NETLIST = Option(
    "cluster-netlist",
    _cluster_netlist,
    starts=_has_movable,
    inputs={"size": 10},
    outputs={"groups": list},
    work=lambda design: 500 + 10 * costs.bodies(design) + costs.pins(design) // 2,
    patience_sec=PATIENCE_SEC,
    summary="Group the movable macros by their connections",
)
ANALYSE_TIMING = Option(
    "analyse-timing",
    _analyse_timing,
    "timing",
    starts=_is_whole,
    inputs={"paths": 5},
    outputs={"wns_ps": float, "tns_ps": float, "estimated": bool, "corners": dict, "paths": list},
    work=costs.reading,
    patience_sec=PATIENCE_SEC,
    summary="Find the slacks and the worst paths",
)
ESTIMATE_SKEW = Option(
    "estimate-skew",
    _estimate_skew,
    "clock",
    starts=_has_sinks,
    outputs={"skew_ps": float, "latency_ps": float, "clock_length": float, "sinks": int},
    work=lambda design: 500 + 50 * len(design.macros),
    patience_sec=PATIENCE_SEC,
    summary="Estimate the skew of a simple clock tree",
)
VERIFY = Option(
    "verify",
    _verify,
    "timing",
    outputs={
        "legal": bool,
        "met": bool,
        "missed": list,
        "wns_ps": float,
        "estimated": bool,
        "checks": list,
    },
    work=lambda design: 2 * costs.reading(design),
    patience_sec=PATIENCE_SEC,
    summary="Grade and time the placement in all corners, against the goal and the intent",
)
