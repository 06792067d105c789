"""Slacks, power and an intent's checks, as the commands print them."""

import math
from collections.abc import Sequence

from floorplan_bench.text import printable
from floorplan_cli.output import figure
from floorplan_env import TimingReport, Verdict
from floorplan_env.model.unchecked import some_of
from floorplan_env.verdict import Check

ESTIMATE = " (estimate)"
_OUTCOMES = {"met": "met", "missed": "NOT MET", "unknown": "UNKNOWN"}


def verdict_lines(verdict: Verdict) -> dict[str, str]:
    timing = verdict.timing
    lines = {"slack": _slack_text(timing)}
    for path in timing.paths(1):
        corner = f" in {path.corner}" if len(timing.corners) > 1 else ""
        lines["worst path"] = " > ".join(path.nodes) + corner
    lines["power"] = f"{verdict.power_mw:,.4g} mW" + ESTIMATE * verdict.power_estimated
    if verdict.ignored and timing.wns_ps < 0:
        lines["ignored"] = f"{some_of(verdict.ignored)}, which may loosen these paths"
    if verdict.intent:
        version = intent_text(verdict.intent, verdict.complete)
        lines["intent"] = f"{version}: {_OUTCOMES[verdict.status]}"
        lines |= {f"  {c.name.replace('_', ' ')}": _check_text(c) for c in verdict.checks}
    return lines


def print_unchecked(unchecked: Sequence[str], waived: Sequence[str]) -> None:
    """Each entry says what to supply, and ends with the key that waives it."""
    still_open = [entry for entry in unchecked if entry not in waived]
    for title, entries in (("NOT checked", still_open), ("Not checked, and waived", waived)):
        if entries:
            print(f"\n{title}:", *(printable(f"- {entry}") for entry in entries), sep="\n")
    if any("waive" in entry for entry in still_open):
        print("The owner waives one with: floorplan intent waive KEY --reason WHY --store PATH")


def _slack_text(timing: TimingReport) -> str:
    if math.isinf(timing.wns_ps):
        return "no path is timed"
    slacks = f"worst {timing.wns_ps:+,.1f} ps, total {timing.tns_ps:,.1f} ps"
    return f"{slacks}, at {timing.period_ns:g} ns" + ESTIMATE * timing.estimated


def intent_text(version: str, complete: bool) -> str:
    return version[:12] + ("" if complete else " (incomplete)")


def _check_text(check: Check) -> str:
    bound = "at least" if check.name in ("clock_period", "frequency") else "at most"
    value = f"{figure(check.value)} {check.unit}".strip() + ESTIMATE * check.estimated
    outcome = "met" if check.met else check.status.upper()
    return f"{outcome} {check.kind}: {value}, {bound} {figure(check.limit)}"
