"""Commands that make a placement: `place`, `legalise` and `compact`."""

import math
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Any

from typer import Option

import floorplan_env as fe
from floorplan_bench.cli.options import (
    PLACEMENT,
    AgentName,
    Budget,
    DeadSpace,
    DesignName,
    Grid,
    Json,
    Moves,
    Objective,
    Only,
    Order,
    Orientations,
    PlacementOut,
    Samples,
    Threads,
)
from floorplan_bench.cli.output import Bar, report_grade, running_agent, tell
from floorplan_env.errors import InputError
from floorplan_env.files import as_path
from floorplan_env.loading import check_placement_path


def place(
    source: DesignName,
    agent: AgentName = "anneal",
    out: PlacementOut = None,
    seconds: Budget = None,
    moves: Moves = None,
    threads: Threads = None,
    samples: Samples = None,
    seed: Annotated[int, Option(help="The agent's seed.")] = 0,
    start: Annotated[Path | None, Option(help="For anneal: a placement to refine.")] = None,
    only: Only = None,
    as_json: Json = False,
    dead_space: DeadSpace = None,
    objective: Objective = None,
    grid: Grid = None,
    order: Order = None,
    orientations: Orientations = None,
) -> None:
    """Place a design with an agent, and grade the result. Ctrl-C keeps a search's best so far."""
    from floorplan_agents import Interrupted, as_placer, evaluation, load_agent
    from floorplan_agents.rollout import default_objective

    design = fe.load_design(source, dead_space=dead_space)
    _check_out(out, source, design)
    if (start or only) and agent.lower() != "anneal":
        raise InputError("only anneal takes --start and --only; add --agent anneal")
    with running_agent(agent), Bar("placing", logged=True) as bar:
        loaded = load_agent(
            agent, moves=moves, threads=threads, samples=samples, progress=bar.update
        )
        placer: Any = as_placer(loaded, grid=grid, order=order, orientations=orientations)
        objective = default_objective(loaded) if objective is None else objective
        if start or only:
            first = start and fe.load_placement(start, design)
            placer = SimpleNamespace(place=partial(placer.place, start=first, movable=only or None))
        try:
            placement = evaluation.place(placer, design, objective, seconds, seed)
        except Interrupted as interruption:
            placement = interruption.placement
            tell("Interrupted; keeping the best so far.")
    report = placer.report if agent.lower() == "exact" else {}
    proof = {key: report[key] for key in ("proven", "bound", "pitch") if key in report}
    _deliver(placement, out, as_json, **proof)


def legalise(
    source: DesignName,
    placement: Annotated[str, PLACEMENT],
    out: PlacementOut = None,
    only: Only = None,
    dead_space: DeadSpace = None,
    as_json: Json = False,
) -> None:
    """Remove a placement's violations, moving its macros as little as it can."""
    from floorplan_agents import repair

    _repair(repair.legalise, source, placement, out, only, dead_space, as_json)


def compact(
    source: DesignName,
    placement: Annotated[str, PLACEMENT],
    out: PlacementOut = None,
    only: Only = None,
    dead_space: DeadSpace = None,
    as_json: Json = False,
) -> None:
    """Slide a legal placement's macros left and down until none can go further."""
    from floorplan_agents import repair

    _repair(repair.compact, source, placement, out, only, dead_space, as_json)


def _repair(
    change: Callable[..., fe.Placement],
    source: str,
    path: str,
    out: Path | None,
    only: list[str] | None,
    dead_space: float | None,
    as_json: bool,
) -> None:
    from floorplan_agents.feasibility import check_fits

    design = fe.load_design(source, dead_space=dead_space)
    before = fe.load_placement(path, design)
    _check_out(out, source, design)
    check_fits(fe.Placement(design, {}))
    after = change(before, movable=only or None)
    pairs = [(at, after.macros[name]) for name, at in before.macros.items() if name in after.macros]
    movement = math.fsum(abs(a.x - b.x) + abs(a.y - b.y) for a, b in pairs)
    _deliver(after, out, as_json, moved=sum(a != b for a, b in pairs), movement=movement)


def _check_out(out: Path | None, source: str, design: fe.Design) -> None:
    if out is None:
        return
    check_placement_path(out, design)
    target, own = as_path(out), as_path(source)
    if own.suffix.lower().endswith("blocks") and target.suffix.lower() == ".pl":
        own = own.with_suffix(target.suffix)
    if os.path.realpath(own) == os.path.realpath(target) and target.exists():
        raise InputError(f"{out}: is a file of the design itself; choose another name")


def _deliver(placement: fe.Placement, out: Path | None, as_json: bool, **more: Any) -> None:
    if out is not None:
        fe.save_placement(placement, out)
        tell(f"Wrote {out}")
    report_grade(placement, as_json, **more)
