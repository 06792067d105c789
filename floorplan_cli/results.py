"""A placement's grade as the commands print it."""

import sys
from dataclasses import asdict
from typing import Any

import typer

from floorplan_cli.output import ILLEGAL, figure, print_fields, print_json, tell
from floorplan_cli.usage import usage_lines
from floorplan_cli.verdicts import print_unchecked, verdict_lines
from floorplan_env import Design, Placement, Routing
from floorplan_env.catalogue.entries import file_of, is_catalogued
from floorplan_env.measures import has_proxy_cost, has_timing, measure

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
    if as_json:
        costs = {"proxy": cost.summary(), "routing": asdict(cost.routing)} if cost else {}
        judged = verdict.summary() if verdict else {}
        print_json({**fields, **more, **view, **costs, **judged, **({"llm": llm} if llm else {})})
    else:
        lines = {k.replace("_", " "): _shown(k, v) for k, v in (fields | more).items()}
        if cost:
            lines |= {"proxy": proxy_text(cost.summary()), "routing": routing_text(cost.routing)}
        lines |= verdict_lines(verdict) if verdict else {}
        lines |= usage_lines(llm) if llm else {}
        print_fields({**lines, **view, **variant(source, design)})
        if verdict and verdict.intent:
            print_unchecked(verdict.unchecked, verdict.waived)
    if not result.legal:
        sys.stdout.flush()
        for reason in result.reasons[:REASONS_SHOWN]:
            tell(f"violation: {reason}")
        if result.violations > REASONS_SHOWN:
            tell(f"and {result.violations - REASONS_SHOWN:,} more")
    if not result.legal or (verdict and verdict.intent and not verdict.met):
        raise typer.Exit(ILLEGAL)


def _shown(key: str, value: bool | float) -> str:
    if isinstance(value, bool):
        return "yes" if value else "NO" if key == "legal" else "no"
    return f"{value:.6f}" if key in ("score", "optimal_score", "gap") else figure(value)


def proxy_text(parts: dict[str, float]) -> str:
    return (
        "{total:.4f} (wirelength {wirelength:.4f}, density {density:.4f}, "
        "congestion {congestion:.4f})"
    ).format(**parts)


def routing_text(routing: Routing) -> str:
    return (
        f"{routing.columns} x {routing.rows} bins, with {routing.horizontal:.4g} horizontal and "
        f"{routing.vertical:.4g} vertical routes a unit"
    )


def variant(source: str, design: Design) -> dict[str, str]:
    """Which problem a catalogue name stood for, as one benchmark's name covers several."""
    if not is_catalogued(source):
        return {}
    die = f"{figure(design.die.width)} x {figure(design.die.height)}"
    return {"variant": f"{file_of(source)[1]}, on a die of {die}"}
