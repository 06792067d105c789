"""The `place` command."""

import math
from typing import Annotated, Any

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
from floorplan_env.errors import InputError
from floorplan_env.formats.lefdef.margins import with_margins
from floorplan_env.loading import Shaping
from floorplan_env.measures import has_proxy_cost, has_timing
from floorplan_env.model.terms import cost_of

BOUND_SHARE = 0.25  # of the exact solver's time on a DEF, for a bound that ignores the margins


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
    from floorplan_agents.placeable import check_movable, check_worth_placing
    from floorplan_agents.routable import place_with_margins

    design = fe.load_design(source, **shaping)
    delivery = Delivery(out, source, design, [start])
    if (start or only) and agent.lower() != "anneal":
        raise InputError("only anneal takes --start and --only; add --agent anneal")
    if term:  # a cost of the user's own needs no nets
        check_movable(design)
    else:
        check_worth_placing(design, objective)
    with running_agent(agent, term), Bar("placing", logged=True) as bar:
        terms = load_terms(term)
        loaded = load_agent(
            agent, moves=moves, threads=threads, samples=samples, terms=terms, progress=bar.update
        )
        placer: Any = as_placer(loaded, grid=grid, order=order, orientations=orientations)
        objective = evaluation.objective_for(loaded, design) if objective is None else objective
        first = fe.load_placement(start, design) if start else None
        is_exact, bound = agent.lower() == "exact", None
        try:
            with metered(loaded) as used:
                if is_exact and with_margins(fe.Placement(design, {})).design is not design:
                    bound, seconds = _exact_bound(placer, design, objective, seconds, seed)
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
    more = _proof(placer.report, placement, bound) if is_exact else {}
    if terms:
        with running_agent(agent, term):
            more["terms"] = cost_of(terms, placement)
    proxy, timing = has_proxy_cost(design, objective), has_timing(design, objective)
    report_grade(source, placement, as_json, proxy, timing, **used, **more)


def _exact_bound(
    placer: Any, design: fe.Design, objective: str, seconds: float | None, seed: int
) -> tuple[float, float]:
    """A bound that holds without the margins too, and the seconds that it leaves of the budget."""
    from floorplan_agents.deadline import Deadline
    from floorplan_agents.exact.placer import DEFAULT_SECONDS
    from floorplan_agents.placing import place

    budget = DEFAULT_SECONDS if seconds is None else seconds
    deadline = Deadline(budget)
    place(placer, design, objective, BOUND_SHARE * budget, seed)
    return placer.report["bound"], max(deadline.left, (1 - BOUND_SHARE) * budget)


def _proof(report: dict[str, Any], placement: fe.Placement, bound: float | None) -> dict[str, Any]:
    """What the exact solver says. With a `bound` from before, its `report` is of the margins."""
    from floorplan_agents.exact.placer import PROOF_GAP

    proof = {key: value for key, value in report.items() if key in ("proven", "bound", "pitch")}
    if bound is None or not proof:
        return proof
    result = fe.grade(placement.design, placement)
    value = getattr(result, report["objective"])
    proven = result.legal and math.isclose(value, bound, rel_tol=PROOF_GAP)
    if proof["proven"] and not proven:
        tell("The placement is optimal with its room for routing; the bound is without that room.")
    return proof | {"proven": proven, "bound": bound}
