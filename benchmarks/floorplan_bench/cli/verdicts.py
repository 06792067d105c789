"""Slacks, power and an intent's checks, as the commands print them."""

import math

from floorplan_bench.cli.output import figure
from floorplan_env import Verdict
from floorplan_env.verdict import Check


def verdict_lines(verdict: Verdict) -> dict[str, str]:
    timing = verdict.timing
    lines = {"slack": slack_text(timing.wns_ps, timing.tns_ps, timing.period_ns)}
    for path in timing.paths(1):
        corner = f" in {path.corner}" if len(timing.corners) > 1 else ""
        lines["worst path"] = " > ".join(path.nodes) + corner
    lines["power"] = f"{verdict.power_mw:,.4g} mW"
    if verdict.intent:
        lines["intent"] = f"{intent_text(verdict.intent, verdict.complete)}: "
        lines["intent"] += "met" if verdict.met else "NOT MET"
        lines |= {f"  {c.name.replace('_', ' ')}": _check_text(c) for c in verdict.checks}
        lines |= {"  NOT checked": "; ".join(verdict.unchecked)} if verdict.unchecked else {}
    return lines


def slack_text(wns_ps: float, tns_ps: float, period_ns: float) -> str:
    if math.isinf(wns_ps):
        return "no path is timed"
    return f"worst {wns_ps:+,.1f} ps, total {tns_ps:,.1f} ps, at {period_ns:g} ns"


def intent_text(version: str, complete: bool) -> str:
    return version[:12] + ("" if complete else " (incomplete)")


def _check_text(check: Check) -> str:
    bound = "at least" if check.name in ("clock_period", "frequency") else "at most"
    value = f"{figure(check.value)} {check.unit}".strip()
    return (
        f"{'met' if check.met else 'MISSED'} {check.kind}: {value}, {bound} {figure(check.limit)}"
    )
