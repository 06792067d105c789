"""Commands that make a placement: `place`, `legalise` and `compact`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

import floorplan_env as fe
from floorplan_cli.delivery import Delivery
from floorplan_cli.options import (
    PLACEMENT,
    ActionMode,
    AgentName,
    Budget,
    Cells,
    DesignName,
    Draft,
    Env,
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
from floorplan_cli.results import llm_usage, report_grade
from floorplan_env.loading import Shaping
from floorplan_env.measures import for_kernels, has_proxy_cost, has_timing, measure
from floorplan_env.model.terms import cost_of
from floorplan_env.model.unchecked import some_of

if TYPE_CHECKING:
    from floorplan_agents.commands import RepairResult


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
    start: Annotated[
        str | None, Option(help="For anneal and ripup: a placement to refine.")
    ] = None,
    only: Only = None,
    cells: Cells = False,
    as_json: Json = False,
    objective: Objective = None,
    term: Terms = None,
    grid: Grid = None,
    order: Order = None,
    orientations: Orientations = None,
    action_mode: ActionMode = None,
    env: Env = None,
    draft: Draft = None,
) -> None:
    """Place a design with an agent, and grade the result. Ctrl-C keeps a search's best so far.

    Its JSON has the keys of `score`. The agent exact adds `proven`, `bound` and
    `pitch`, a language model adds `llm`, --term adds `terms`, and the
    objective cells adds `cells_estimate`.
    """
    from floorplan_agents.catalogue import load_agent, load_terms
    from floorplan_agents.commands import run_agent
    from floorplan_agents.placing import check_worth_placing

    design = fe.load_design(source, **shaping)
    delivery = Delivery(out, source, design, [start], cells)
    check_worth_placing(design, objective, has_terms=bool(term))
    with running_agent(agent, term), Bar("placing", logged=True) as bar:
        terms = load_terms(term)
        loaded = load_agent(
            agent, moves=moves, threads=threads, samples=samples, terms=terms, progress=bar.update
        )
        with llm_usage(loaded) as usage:
            result = run_agent(
                loaded,
                design,
                objective=objective,
                seconds=seconds,
                seed=seed,
                start=fe.load_placement(start, design) if start else None,
                movable=only or None,
                grid=grid,
                order=order,
                orientations=orientations,
                action_mode=action_mode,
                env=env,
                draft=draft,
            )
    if result.interrupted:
        tell("Interrupted; keeping the best so far.")
    if not fe.grade(design, result.placement).legal:
        tell("No legal packing of all the macros was found; try more time, or more room.")
    placement = delivery.write(result.placement)
    more = result.proof.summary(placement) if result.proof else {}
    if result.proof and result.proof.is_proven_with_margins and not more["proven"]:
        tell("The placement is optimal with its room for routing; the bound is without that room.")
    if result.objective == "cells":
        more["cells_estimate"] = measure(placement)["cells"]
    _, terms = for_kernels(result.objective, tuple(terms or ()))
    if terms:
        with running_agent(agent, term):
            more["terms"] = cost_of(terms, placement)
    proxy = has_proxy_cost(design, result.objective)
    timing = has_timing(design, result.objective)
    report_grade(source, placement, as_json, proxy, timing, **usage, **more)


Seconds = Annotated[
    float | None,
    Option(help="The most time to take.", show_default="no limit, and the same result every time"),
]


@shaped
def legalise(
    source: DesignName,
    placement: Annotated[str, PLACEMENT],
    shaping: Shaping,
    out: Outputs = None,
    only: Only = None,
    keep: Annotated[
        list[str] | None,
        Option(metavar="PATTERN", help="Leave these macros where they are. Repeat it for several."),
    ] = None,
    keep_moved: Annotated[
        str | None,
        Option(
            metavar="BEFORE",
            help="Leave the macros that you have moved since this earlier placement.",
        ),
    ] = None,
    seconds: Seconds = None,
    as_json: Json = False,
) -> None:
    """Remove a placement's violations, moving its macros as little as it can.

    Its JSON has the keys of `score`, and `moved` and `movement`.
    """
    from floorplan_agents.commands import moved_macros, run_legalise

    design = fe.load_design(source, **shaping)
    before = fe.load_placement(placement, design)
    delivery = Delivery(out, source, design, [placement, keep_moved])
    kept = list(keep or ())
    if keep_moved:
        by_hand = moved_macros(fe.load_placement(keep_moved, design), before)
        tell(f"Keeping {some_of(by_hand)}." if by_hand else f"Nothing moved since {keep_moved}.")
        kept += by_hand
    result = run_legalise(before, movable=only or None, keep=kept, seconds=seconds)
    _report_repair(source, result, delivery, seconds, bool(only), bool(kept), as_json)


@shaped
def compact(
    source: DesignName,
    placement: Annotated[str, PLACEMENT],
    shaping: Shaping,
    out: Outputs = None,
    only: Only = None,
    seconds: Seconds = None,
    as_json: Json = False,
) -> None:
    """Slide a legal placement's macros left and down until none can go further.

    Its JSON has the keys of `score`, and `moved` and `movement`.
    """
    from floorplan_agents.commands import run_compact

    design = fe.load_design(source, **shaping)
    before = fe.load_placement(placement, design)
    delivery = Delivery(out, source, design, [placement])
    result = run_compact(before, movable=only or None, seconds=seconds)
    _report_repair(source, result, delivery, seconds, bool(only), False, as_json)


def _report_repair(
    source: str,
    result: "RepairResult",
    delivery: Delivery,
    seconds: float | None,
    is_restricted: bool,
    keeps_some: bool,
    as_json: bool,
) -> None:
    if not fe.grade(result.placement.design, result.placement).legal:
        remedies = ["more --seconds"] if seconds else []
        remedies += ["more macros in --only"] if is_restricted else []
        remedies += ["keeping fewer macros"] if keeps_some else []
        tell(
            "No legal placement was found, so this is the one with the fewest violations; "
            f"try {', '.join([*remedies, 'more room'])}, or `floorplan place --start`."
        )
    written = delivery.write(result.placement)
    report_grade(source, written, as_json, moved=result.moved, movement=result.movement)
