"""Options that improve a finished placement, by annealing, legalising or compacting it."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial

import floorplan_env as fe
from floorplan_env.errors import InputError
from floorplan_env.formats.lefdef.margins import with_margins
from floorplan_env.limits import checked_float, checked_int
from floorplan_env.measures import UNTIMED_PS
from floorplan_env.model.placement import on_design
from planner_wrapper.options import costs
from planner_wrapper.options.contract import Call, Option, Outcome, Situation
from planner_wrapper.options.moving import (
    LEGAL,
    PATIENCE_SEC,
    best_of,
    evaluate_as_delivered,
    is_refinable,
    load_kernels,
    main_objective,
    movable_bodies,
    nearest_macros,
    on_critical_paths,
    outcome,
    seconds_for,
)

STALLED = 0.005  # a gain in slack below this share of the period is a stall
REPAIR_HEAT = 0.5  # of the annealing that brings a placement back within its bounds
REHEATS = (0.0, 0.3, 0.3, 0.1, 0.3)  # added to the heat in turn, while calls stall
FEWEST_PATHS = 5
BODIES_PER_PATH = 8
LARGE_SUBSET_HEAT = 0.7  # of the heat, for more than a few bodies
SHORT_CYCLES = 8
SMALL_SUBSET = 100  # bodies, which soon find their way back from a high temperature


def anneal_subset(
    call: Call,
    objective: str,
    moving: Collection[str],
    heat: float,
    start: fe.Placement | None = None,
) -> fe.Placement:
    """Anneal the bodies in `moving` once. A `heat` of 0 polishes, and 1 starts afresh."""
    from planner_wrapper.options.search import search  # Numba is slow to load

    design = call.situation.design
    start = with_margins(on_design(start or call.situation.placement, design))
    skipped = 1 - heat
    found = search(
        call.situation,
        start,
        objective,
        set(moving),
        skipped,
        call.work,
        call.seed,
        call.cancelled,
        seconds_for(call),
    )
    return on_design(found, design)


def within_bounds(call: Call, legal: fe.Placement, work: int) -> list[fe.Placement]:
    """This placement and, if it breaks a bound that held, one that is annealed back within it."""
    situation = call.situation
    after = evaluate_as_delivered(situation, legal)
    if after.metrics["violations"] or set(after.broken) <= set(situation.standing.broken):
        return [legal]
    moving = movable_bodies(legal.design)
    objective = main_objective(situation)
    return [legal, anneal_subset(replace(call, work=work), objective, moving, REPAIR_HEAT, legal)]


def _heat(call: Call) -> float:
    if (heat := checked_float("heat", call.inputs["heat"], 0.0)) > 1:
        raise InputError(f"heat is {heat:g}; give a number from 0 to 1")
    return heat


def _heat_factor(moving: Collection[str]) -> float:
    return 1.0 if len(moving) <= SMALL_SUBSET else LARGE_SUBSET_HEAT


def _refine(objective: str | None, call: Call) -> Outcome:
    situation = call.situation
    moving = movable_bodies(situation.design)
    heat = _heat(call) * _heat_factor(moving)
    objective = objective or main_objective(situation)
    if situation.macros_only and situation.design.clusters:
        return outcome(call, [_annealed_in_short_cycles(call, objective, moving, heat)])
    return outcome(call, [anneal_subset(call, objective, moving, heat)])


def _annealed_in_short_cycles(
    call: Call, objective: str, moving: Collection[str], heat: float
) -> fe.Placement:
    """Anneal in short cycles, each from the best so far, for a file that holds no clusters.

    A long cycle closes the macros in around clusters that no reader of the file will find again,
    and so gains nothing.
    """
    best = call.situation.standing
    for cycle in range(SHORT_CYCLES):
        short = replace(call, work=call.work // SHORT_CYCLES, seed=call.seed + cycle)
        found = anneal_subset(short, objective, moving, heat, best.placement)
        best = best_of(replace(call.situation, standing=best), [found]) or best
        if call.cancelled.is_set():
            break
    return best.placement


def _refine_critical(call: Call) -> Outcome:
    """Anneal the bodies on the worst paths and their neighbours.

    Each call in a row that gains next to nothing makes the next one wider and hotter.
    """
    situation = call.situation
    paths = checked_int("paths", call.inputs["paths"], 0, 10**6)
    placement = situation.placement
    stalls = situation.facts.get("stalls", 0)
    paths = paths or max(FEWEST_PATHS, costs.bodies(placement.design) // BODIES_PER_PATH)
    names = on_critical_paths(placement, paths * (1 + stalls))
    names += nearest_macros(placement, names, (1 + stalls) * max(1, len(names)))
    heat = min(1.0, _heat(call) + REHEATS[stalls % len(REHEATS)]) * _heat_factor(names)
    found = evaluate_as_delivered(situation, anneal_subset(call, "timing", names, heat))
    gain = found.metrics["timing_slack_ps"] - situation.metrics["timing_slack_ps"]
    stalled = gain < STALLED * situation.mission.period_ps
    return outcome(call, [found.placement], stalls=(stalls + 1) * stalled)


def _is_timed(situation: Situation) -> bool:
    return is_refinable(situation) and situation.metrics["timing_slack_ps"] < UNTIMED_PS


def _option(
    name: str,
    run: Callable[[Call], Outcome],
    improves: tuple[str, ...],
    *,
    work: int,
    heat: float,
    summary: str,
) -> Option:
    return Option(
        name,
        run,
        starts=is_refinable,
        inputs={"heat": heat},
        outputs={"moved": int},
        improves=improves,
        expects=LEGAL,
        work=partial(costs.scaled, work),
        patience_sec=PATIENCE_SEC,
        prepare=load_kernels,
        summary=summary,
    )


REFINE_WIRELENGTH = _option(
    "refine-wirelength",
    partial(_refine, "wirelength"),
    ("wirelength", "power"),
    work=40_000,
    heat=0.7,
    summary="Shorten the wires, which also saves power",
)
REFINE_CRITICAL = replace(
    _option(
        "refine-critical",
        _refine_critical,
        ("timing",),
        work=30_000,
        heat=0.7,
        summary="Move and reshape the macros on the worst paths, and those in their way",
    ),
    starts=_is_timed,
    inputs={"paths": 0, "heat": 0.7},
    outputs={"moved": int, "stalls": int},
)
REFINE_CONGESTION = _option(
    "refine-congestion",
    partial(_refine, "congestion"),
    ("congestion",),
    work=60_000,
    heat=0.6,
    summary="Relieve the busiest routing",
)
REFINE_AREA = _option(
    "refine-area",
    partial(_refine, "area"),
    ("area",),
    work=40_000,
    heat=0.6,
    summary="Pack the macros into a smaller rectangle",
)
ANNEAL = _option(
    "anneal",
    partial(_refine, None),
    ("timing", "wirelength", "area", "power", "congestion"),
    work=80_000,
    heat=1.0,
    summary="Anneal everything afresh for the goal's main objective",
)


def _legalise(call: Call) -> Outcome:
    from floorplan_agents.repair import legalise  # Numba is slow to load

    legal = legalise(call.situation.placement, seconds=seconds_for(call))
    return outcome(call, within_bounds(call, legal, call.work // 2))


def _compact(call: Call) -> Outcome:
    from floorplan_agents.repair import compact

    start = with_margins(call.situation.placement)
    return outcome(call, [compact(start, seconds=seconds_for(call))])


def _work(design: fe.Design) -> int:
    return 3 * costs.reading(design) + len(design.macros) ** 2


LEGALISE = Option(
    "legalise",
    _legalise,
    starts=lambda situation: situation.metrics["violations"] > 0,
    outputs={"moved": int},
    improves=("legality",),
    expects=LEGAL,
    work=lambda design: 10 * _work(design),
    patience_sec=5 * PATIENCE_SEC,
    prepare=load_kernels,
    summary="Remove violations with small moves",
)
COMPACT = Option(
    "compact",
    _compact,
    starts=is_refinable,
    outputs={"moved": int},
    improves=("area",),
    expects=LEGAL,
    work=_work,
    patience_sec=PATIENCE_SEC,
    prepare=load_kernels,
    summary="Slide the macros left and down",
)
