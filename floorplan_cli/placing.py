"""Commands that make a placement: `place`, `legalise` and `compact`."""

import math
from collections.abc import Callable
from typing import Annotated

from typer import Option

import floorplan_env as fe
from floorplan_cli.delivery import Delivery
from floorplan_cli.options import (
    PLACEMENT,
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
    shaped,
)
from floorplan_cli.output import Bar, running_agent, tell
from floorplan_cli.results import metered, report_grade
from floorplan_env.formats.lefdef.margins import with_margins
from floorplan_env.loading import Shaping
from floorplan_env.measures import has_proxy_cost, has_timing
from floorplan_env.model.placement import on_design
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
    from floorplan_agents import Interrupted, as_placer, load_agent
    from floorplan_agents.catalogue import load_terms
    from floorplan_agents.objectives import objective_for
    from floorplan_agents.placing import check_takes_start, check_worth_placing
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
        objective = objective_for(loaded, design) if objective is None else objective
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


Seconds = Annotated[
    float | None,
    Option(help="The most time to take.", show_default="no limit, and the same result every time"),
]


def _nothing_legal(seconds: float | None, restricted: bool) -> str:
    remedies = ["more --seconds"] if seconds else []
    remedies += ["more macros in --only"] if restricted else []
    remedies += ["more room", "`floorplan place --start`"]
    return (
        "No legal placement was found, so this is the one with the fewest violations; "
        f"try {', '.join(remedies[:-1])}, or {remedies[-1]}."
    )


def _repairing(name: str, summary: str) -> Callable[..., None]:
    """The command for this function of `floorplan_agents.repair`."""

    def command(
        source: DesignName,
        placement: Annotated[str, PLACEMENT],
        shaping: Shaping,
        out: Outputs = None,
        only: Only = None,
        seconds: Seconds = None,
        as_json: Json = False,
    ) -> None:
        from floorplan_agents import repair
        from floorplan_agents.feasibility import check_fits

        design = fe.load_design(source, **shaping)
        before = fe.load_placement(placement, design)
        delivery = Delivery(out, source, design, [placement])
        check_fits(fe.Placement(design, {}))
        start = with_margins(before) if name == "compact" else before
        after = getattr(repair, name)(start, movable=only or None, seconds=seconds)
        after = on_design(after, design)
        if not fe.grade(design, after).legal:
            tell(_nothing_legal(seconds, bool(only)))
        pairs = [(at, after.macros[m]) for m, at in before.macros.items() if m in after.macros]
        movement = math.fsum(abs(a.x - b.x) + abs(a.y - b.y) for a, b in pairs)
        moved = sum(a != b for a, b in pairs)
        report_grade(source, delivery.write(after), as_json, moved=moved, movement=movement)

    command.__name__, command.__doc__ = name, summary
    return shaped(command)


legalise = _repairing(
    "legalise", "Remove a placement's violations, moving its macros as little as it can."
)
compact = _repairing(
    "compact", "Slide a legal placement's macros left and down until none can go further."
)
