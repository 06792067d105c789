"""A placement's grade and verdict, and a language model's usage, as the commands print them."""

import math
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import typer

from floorplan_bench.text import printable
from floorplan_cli.output import FAILED, figure, print_fields, print_json, tell
from floorplan_env import (
    Design,
    FloorSetCost,
    PlacedCells,
    Placement,
    Routing,
    TimingReport,
    Verdict,
)
from floorplan_env.catalogue.entries import file_of, is_catalogued
from floorplan_env.measures import has_proxy_cost, has_timing, measure
from floorplan_env.model.unchecked import some_of
from floorplan_env.verdict import Check

REASONS_SHOWN = 10


def report_grade(
    source: str,
    placement: Placement,
    as_json: bool,
    proxy: bool = False,
    timing: bool = False,
    llm: dict[str, Any] | None = None,
    **more: bool | float,
) -> None:
    """Grade a placement and print that, legality first. If it is illegal, exit with 1.

    So too unless its design's intent is met. `proxy` and `timing` add those to any result.
    """
    from floorplan_agents.evaluation import optimal_score

    design = placement.design
    measured = measure(placement)
    verdict = measured.verdict if timing or has_timing(design) else None
    result = measured.grade
    fields = result.summary()
    if (optimum := optimal_score(design)) is not None:
        fields |= {"optimal_score": optimum, "gap": optimum - result.score}
    cost = measured.proxy if proxy or has_proxy_cost(design) else None
    view = {"view": design.view} if design.view else {}
    cells = placement.cells
    if as_json:
        costs: dict[str, Any] = (
            {"proxy": cost.summary(), "routing": asdict(cost.routing)} if cost else {}
        )
        costs |= {"floorset": measured.floorset.summary()} if design.contest else {}
        costs |= {"cells": cells.summary()} if cells else {}
        judged = verdict.summary() if verdict else {}
        print_json({**fields, **more, **view, **costs, **judged, **({"llm": llm} if llm else {})})
    else:
        lines = {k.replace("_", " "): _shown(k, v) for k, v in (fields | more).items()}
        if cost:
            lines |= {"proxy": _proxy_text(cost.summary()), "routing": routing_text(cost.routing)}
        lines |= _floorset_lines(measured.floorset) if design.contest else {}
        lines |= _cell_lines(cells) if cells else {}
        lines |= verdict_lines(verdict) if verdict else {}
        lines |= usage_lines(llm) if llm else {}
        print_fields({**lines, **view, **_variant(source, design)})
        if verdict and verdict.intent:
            print_unchecked(verdict.unchecked, verdict.waived)
    if not result.legal:
        sys.stdout.flush()
        for reason in result.reasons[:REASONS_SHOWN]:
            tell(f"violation: {reason}")
        if result.violations > REASONS_SHOWN:
            tell(f"and {result.violations - REASONS_SHOWN:,} more")
    if not result.legal or (verdict and verdict.intent and not verdict.met):
        raise typer.Exit(FAILED)


def _shown(key: str, value: bool | float) -> str:
    if key == "legal" and not value:
        return "NO"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.6f}" if key in ("score", "optimal_score", "gap") else figure(value)


def _proxy_text(parts: dict[str, float]) -> str:
    return (
        "{total:.4f} (wirelength {wirelength:.4f}, density {density:.4f}, "
        "congestion {congestion:.4f})"
    ).format(**parts)


def _floorset_lines(cost: FloorSetCost) -> dict[str, str]:
    gaps = f"hpwl gap {cost.hpwl_gap:+.2%}, area gap {cost.area_gap:+.2%}"
    kinds = f"boundary {cost.boundary}, abutting {cost.abutting}, same shape {cost.same_shape}"
    return {
        "floorset": f"{cost.cost:.6f} ({gaps})",
        "soft rules": f"{cost.violations} of {cost.most_violations} missed ({kinds})",
    }


def _cell_lines(cells: PlacedCells) -> dict[str, str]:
    stage = "legalised" if cells.legalised else "after global placement"
    return {
        "cells": f"{len(cells.corners):,}, {stage}",
        "with cells": f"hpwl {figure(cells.hpwl)}, "
        f"density {cells.density:.4f}, congestion {cells.congestion:.4f}",
    }


def routing_text(routing: Routing) -> str:
    return (
        f"{routing.columns} x {routing.rows} bins, with {routing.horizontal:.4g} horizontal and "
        f"{routing.vertical:.4g} vertical routes a unit"
    )


def _variant(source: str, design: Design) -> dict[str, str]:
    """Which problem a catalogue name stood for, as one benchmark's name covers several."""
    if design.contest or not is_catalogued(source):
        return {}
    die = f"{figure(design.die.width)} x {figure(design.die.height)}"
    return {"variant": f"{file_of(source)[1]}, on a die of {die}"}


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


@contextmanager
def llm_usage(agent: object) -> Iterator[dict[str, Any]]:
    """Gives a dict, which gets a language model's report under `llm` once the work is done.

    If the work is cut short, standard error is told what it had used.
    """
    from floorplan_agents.llm.agent import LanguageModel

    found: dict[str, Any] = {}
    try:
        yield found
    except BaseException:
        if isinstance(agent, LanguageModel) and agent.report["replies"]:
            lines = usage_lines(agent.report)
            tell("So far: {replies}; {tokens}; transcripts in {transcripts}".format(**lines))
        raise
    if isinstance(agent, LanguageModel):
        found["llm"] = agent.report


def usage_lines(report: dict[str, Any]) -> dict[str, str]:
    counts = report["prompt_tokens"], report["completion_tokens"]
    followed = "in the prompts; {followed:,} of {replies:,} replies followed them".format(**report)
    return {
        "model": report["model"],
        "suggestions": followed if report["suggested"] else "none",
        "replies": "{replies:,} received, {failures:,} unparseable".format(**report),
        "tokens": "not counted by the endpoint"
        if None in counts
        else "{:,} tokens in, {:,} out".format(*counts),
        "transcripts": report["transcripts"],
    }
