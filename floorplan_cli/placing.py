"""The `place` command."""

from typing import Annotated

from typer import Option

import floorplan_env as fe
from floorplan_cli.delivery import Delivery
from floorplan_cli.options import (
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
from floorplan_cli.output import Bar, running_agent, tell
from floorplan_cli.results import report_grade
from floorplan_cli.shaping import shaped
from floorplan_cli.usage import metered
from floorplan_env.loading import Shaping
from floorplan_env.measures import has_proxy_cost, has_timing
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
    from floorplan_agents import Interrupted, as_placer, evaluation, load_agent
    from floorplan_agents.catalogue import load_terms
    from floorplan_agents.placeable import check_worth_placing
    from floorplan_agents.placing import check_takes_start
    from floorplan_agents.proofs import Proof
    from floorplan_agents.protocols import abilities_of
    from floorplan_agents.routable import place_with_margins

    design = fe.load_design(source, **shaping)
    delivery = Delivery(out, source, design, [start])
    check_worth_placing(design, objective, has_terms=bool(term))
    with running_agent(agent, term), Bar("placing", logged=True) as bar:
        terms = load_terms(term)
        loaded = load_agent(
            agent, moves=moves, threads=threads, samples=samples, terms=terms, progress=bar.update
        )
        placer = as_placer(loaded, grid=grid, order=order, orientations=orientations)
        if start or only:
            check_takes_start(placer)
        objective = evaluation.objective_for(loaded, design) if objective is None else objective
        first = fe.load_placement(start, design) if start else None
        proof = Proof(placer) if abilities_of(placer).proves_bounds else None
        try:
            with metered(loaded) as used:
                if proof:
                    seconds = proof.prepare(design, objective, seconds, seed)
                placement = place_with_margins(
                    placer,
                    design,
                    objective=objective,
                    seconds=seconds,
                    seed=seed,
                    start=first,
                    movable=only or None,
                )
        except Interrupted as interruption:
            placement = interruption.placement
            tell("Interrupted; keeping the best so far.")
    if not fe.grade(design, placement).legal:
        tell("No legal packing of all the macros was found; try more time, or more room.")
    placement = delivery.write(placement)
    more = proof.summary(placement) if proof else {}
    if proof and proof.is_proven_with_margins and not more["proven"]:
        tell("The placement is optimal with its room for routing; the bound is without that room.")
    if terms:
        with running_agent(agent, term):
            more["terms"] = cost_of(terms, placement)
    proxy, timing = has_proxy_cost(design, objective), has_timing(design, objective)
    report_grade(source, placement, as_json, proxy, timing, **used, **more)
