"""Options that improve a finished placement, by annealing, legalising or compacting it."""

import math
from collections.abc import Collection
from dataclasses import replace
from functools import partial

import floorplan_env as fe
from floorplan_env.errors import InputError
from floorplan_env.formats.lefdef.margins import with_margins
from floorplan_env.limits import checked_float, checked_int
from floorplan_env.measures import UNTIMED_PS
from floorplan_env.model.placement import on_design
from planner_wrapper.goals.metrics import GOAL_SUBJECTS, higher_is_better
from planner_wrapper.options import costs
from planner_wrapper.options.contract import MAX_COUNT, Call, Option, Outcome, Situation
from planner_wrapper.options.moving import (
    ANNEALER_OBJECTIVES,
    LEGAL,
    PATIENCE_SEC,
    best_of,
    deadline_of,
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
    from floorplan_agents.anneal.budget import ChainPool  # Numba is slow to load
    from floorplan_agents.anneal.methods import anneal
    from floorplan_agents.anneal.request import AnnealRequest, Limits, Method

    design = call.situation.design
    start = with_margins(on_design(start or call.situation.placement, design))
    request = AnnealRequest(
        start,
        frozenset(moving),
        ANNEALER_OBJECTIVES[objective],
        limits=Limits(_constraints(call.situation), _qualities(call.situation, objective)),
        skipped=1 - heat,
        arrays=call.situation.arrays,
    )
    if request.method is Method.PACK:
        work_per_move = costs.packing_move(start.design)
    else:
        work_per_move = costs.move(start.design, request.routes_nets)
    moves = math.ceil(max(1.0, call.work - costs.setting_up(start.design)) / work_per_move)
    pool = ChainPool(1, deadline_of(call), moves, call.seed, stop=call.cancelled)
    return on_design(anneal(request, pool), design)


def _constraints(situation: Situation) -> dict[str, float]:
    """The annealer's hard limits. It keeps a placement legal by itself."""
    limits = situation.mission.limits(hard=True)
    limits.pop("violations", None)
    return limits


def _qualities(situation: Situation, objective: str) -> dict[str, float]:
    """The annealer's soft limits, on all but the metrics that it optimises.

    The goal's other objectives must not get worse. A search for an objective that the goal does not
    have need not bring the goal's thresholds nearer.
    """
    objectives = situation.mission.objectives
    now = situation.metrics
    limits = situation.mission.limits(hard=False)
    annealed = ANNEALER_OBJECTIVES[objective]
    served = [name for name, other in ANNEALER_OBJECTIVES.items() if other == annealed]
    if not set(served) & set(objectives):
        for metric, limit in limits.items():
            looser = min if higher_is_better(metric) else max
            limits[metric] = looser(limit, now[metric])
    for metric in (GOAL_SUBJECTS[name] for name in objectives if name in ANNEALER_OBJECTIVES):
        limits.setdefault(metric, now[metric])
    for name in served:
        limits.pop(GOAL_SUBJECTS[name], None)
    return limits


def within_bounds(call: Call, legal: fe.Placement, work: int) -> list[fe.Placement]:
    """This placement and, if it breaks a bound that held, one that is annealed back within it."""
    situation = call.situation
    after = evaluate_as_delivered(situation, legal)
    if after.metrics["violations"] or not after.newly_broken(situation.standing):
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
    affordable = call.work // (2 * costs.setting_up(call.situation.design))
    cycles = min(max(1, affordable), SHORT_CYCLES)
    for cycle in range(cycles):
        short = replace(call, work=call.work // cycles, seed=call.seed + cycle)
        found = anneal_subset(short, objective, moving, heat, best.placement)
        best = best_of(replace(call.situation, standing=best), [found]) or best
        if call.cancelled.is_set():
            break
    return best.placement


def _refine_critical(call: Call) -> Outcome:
    """Anneal the bodies on the worst paths and their neighbours.

    `paths=0` means one path for every eight macros and clusters, and at least five. Each call in a
    row that gains under 0.5% of the period adds to `stalls`, which widens and reheats the next.
    """
    situation = call.situation
    paths = checked_int("paths", call.inputs["paths"], 0, MAX_COUNT)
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


def _is_illegal(situation: Situation) -> bool:
    """The placement is illegal."""
    return situation.metrics["violations"] > 0


def _is_timed(situation: Situation) -> bool:
    """The placement is complete and legal, a macro can move, and a path is timed."""
    return is_refinable(situation) and situation.metrics["timing_slack_ps"] < UNTIMED_PS


REFINE_WIRELENGTH = Option(
    "refine-wirelength",
    partial(_refine, "wirelength"),
    starts=is_refinable,
    inputs={"heat": 0.7},
    outputs={"moved": int},
    improves=("wirelength", "power"),
    expects=LEGAL,
    work=partial(costs.scaled, 40_000),
    patience_sec=PATIENCE_SEC,
    prepare=load_kernels,
    summary="Shorten the wires, which also saves power",
)
REFINE_CRITICAL = replace(
    REFINE_WIRELENGTH,
    name="refine-critical",
    run=_refine_critical,
    starts=_is_timed,
    inputs={"paths": 0, "heat": 0.7},
    outputs={"moved": int, "stalls": int},
    improves=("timing",),
    work=partial(costs.scaled, 30_000),
    summary="Move and reshape the macros on the worst paths, and those in their way",
)
REFINE_CONGESTION = replace(
    REFINE_WIRELENGTH,
    name="refine-congestion",
    run=partial(_refine, "congestion"),
    inputs={"heat": 0.6},
    improves=("congestion",),
    work=partial(costs.scaled, 60_000),
    summary="Relieve the busiest routing",
)
REFINE_AREA = replace(
    REFINE_WIRELENGTH,
    name="refine-area",
    run=partial(_refine, "area"),
    inputs={"heat": 0.6},
    improves=("area",),
    summary="Pack the macros into a smaller rectangle",
)
ANNEAL = replace(
    REFINE_WIRELENGTH,
    name="anneal",
    run=partial(_refine, None),
    inputs={"heat": 1.0},
    improves=("timing", "wirelength", "area", "power", "congestion"),
    work=partial(costs.scaled, 80_000),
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


def _compacting_work(design: fe.Design) -> int:
    return 3 * costs.reading(design) + len(design.macros) ** 2


LEGALISE = Option(
    "legalise",
    _legalise,
    starts=_is_illegal,
    outputs={"moved": int},
    improves=("legality",),
    expects=LEGAL,
    work=lambda design: 10 * _compacting_work(design),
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
    work=_compacting_work,
    patience_sec=PATIENCE_SEC,
    prepare=load_kernels,
    summary="Slide the macros left and down",
)
