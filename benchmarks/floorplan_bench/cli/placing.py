"""The `place` command."""

from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Any

from typer import Option

import floorplan_env as fe
from floorplan_bench.cli.delivery import Delivery
from floorplan_bench.cli.options import (
    AgentName,
    Budget,
    DesignName,
    Grid,
    Json,
    Moves,
    Objective,
    Only,
    Order,
    Orientations,
    Outputs,
    Samples,
    Terms,
    Threads,
)
from floorplan_bench.cli.output import Bar, running_agent, tell
from floorplan_bench.cli.results import report_grade
from floorplan_bench.cli.shaping import shaped
from floorplan_bench.cli.usage import metered
from floorplan_env.errors import InputError
from floorplan_env.files import kind_of
from floorplan_env.loading import Shaping
from floorplan_env.model.binding import bare
from floorplan_env.model.placement import is_whole
from floorplan_env.model.terms import cost_of


@shaped
def place(
    source: DesignName,
    shaping: Shaping,
    agent: AgentName = "anneal",
    out: Outputs = None,
    seconds: Budget = None,
    moves: Moves = None,
    threads: Threads = None,
    samples: Samples = None,
    seed: Annotated[int, Option(help="The agent's seed.")] = 0,
    start: Annotated[str | None, Option(help="For anneal: a placement to refine.")] = None,
    only: Only = None,
    as_json: Json = False,
    objective: Objective = None,
    term: Terms = None,
    grid: Grid = None,
    order: Order = None,
    orientations: Orientations = None,
) -> None:
    """Place a design with an agent, and grade the result. Ctrl-C keeps a search's best so far."""
    from floorplan_agents import Interrupted, as_placer, evaluation, load_agent, placing
    from floorplan_agents.catalogue import load_terms
    from floorplan_agents.objectives import PROXIED

    design = fe.load_design(source, **shaping)
    delivery = Delivery(out, source, design, [start])
    if (start or only) and agent.lower() != "anneal":
        raise InputError("only anneal takes --start and --only; add --agent anneal")
    _check_worth_placing(design, needs_nets=objective not in ("area", "score") and not term)
    with running_agent(agent, term), Bar("placing", logged=True) as bar:
        terms = load_terms(term)
        loaded = load_agent(
            agent, moves=moves, threads=threads, samples=samples, terms=terms, progress=bar.update
        )
        placer: Any = as_placer(loaded, grid=grid, order=order, orientations=orientations)
        objective = evaluation.objective_for(loaded, design) if objective is None else objective
        if start or only:
            first = start and fe.load_placement(start, design)
            placer = SimpleNamespace(place=partial(placer.place, start=first, movable=only or None))
        try:
            with metered(loaded) as used:
                placement = placing.place(placer, design, objective, seconds, seed)
        except Interrupted as interruption:
            placement = interruption.placement
            tell("Interrupted; keeping the best so far.")
    report = placer.report if agent.lower() == "exact" else {}
    more = {key: report[key] for key in ("proven", "bound", "pitch") if key in report}
    if not is_whole(placement):
        tell("No legal packing of all the macros was found; try more time, or more room.")
        delivery = Delivery(_without_defs(out), source, design)
    placement = delivery.write(placement)
    if terms:
        with running_agent(agent, term):
            more["terms"] = cost_of(terms, placement)
    proxied = objective in PROXIED
    report_grade(source, placement, as_json, proxied, objective == "timing", **used, **more)


def _check_worth_placing(design: fe.Design, needs_nets: bool) -> None:
    if all(macro.fixed for macro in bare(design).macros):
        raise InputError(
            f"{design.name}: all {len(design.macros):,} macros are fixed, so there is nothing to "
            "place; free them with --view macros, or in the design's files (in a DEF, change "
            "FIXED to PLACED)"
        )
    if needs_nets and design.view and not design.nets:
        raise InputError(
            f"{design.name}: has no nets, so there is no wirelength to optimise; give a design "
            "with its netlist, or pack this one with --objective score"
        )


def _without_defs(outputs: list[Path] | None) -> list[Path]:
    """For a partial placement, whose DEF would lose the positions that the design's own has."""
    defs = [out for out in outputs or () if kind_of(out) == ".def"]
    for out in defs:
        tell(f"Did not write {out}, in which macros would have no position.")
    return [out for out in outputs or () if out not in defs]
