"""Annealing from a situation's placement, with the goal's bounds inside the search."""

import math
from collections.abc import Collection
from threading import Event

import floorplan_env as fe
from floorplan_agents.anneal.budget import ChainPool
from floorplan_agents.anneal.methods import anneal
from floorplan_agents.anneal.request import AnnealRequest, Limits, Method
from floorplan_agents.deadline import NEVER, Deadline
from planner_wrapper.goals.metrics import GOAL_METRICS, GOAL_SUBJECTS, higher_is_better
from planner_wrapper.options import costs
from planner_wrapper.options.contract import Situation
from planner_wrapper.options.moving import ANNEALER_OBJECTIVES

SLOWEST_WORK_SEC = 8e-6  # for a unit, on a large design and a busy machine


def search(
    situation: Situation,
    start: fe.Placement,
    objective: str,
    moving: Collection[str],
    skipped: float,
    work: float,
    seed: int,
    stop: Event,
    seconds: float | None = None,
) -> fe.Placement:
    """Move these macros and clusters of a legal `start`, with a share of the cooling `skipped`.

    The clock is read only if the work might not fit in `seconds`, so that ample time has no effect.
    """
    deadline = Deadline(seconds) if seconds and seconds < SLOWEST_WORK_SEC * work else NEVER
    design = start.design
    request = AnnealRequest(
        start,
        frozenset(moving),
        ANNEALER_OBJECTIVES[objective],
        limits=_limits(situation, objective),
        skipped=skipped,
    )
    if request.method is Method.PACK:
        work_per_move = costs.packing_move(design)
    else:
        work_per_move = costs.move(design, request.routes_nets)
    moves = math.ceil(max(1.0, work - costs.setting_up(design)) / work_per_move)
    return anneal(request, ChainPool(threads=1, end=deadline, moves=moves, seed=seed, stop=stop))


def _limits(situation: Situation, objective: str) -> Limits:
    """The goal's bounds. A search for an objective outside the goal need not improve them."""
    goal, now = situation.mission, situation.metrics
    hard, soft = (
        {key: limit for key in GOAL_METRICS if (limit := goal.limit(key, firm)) is not None}
        for firm in (True, False)
    )
    hard.pop("violations", None)
    annealed = ANNEALER_OBJECTIVES[objective]
    own = [name for name, other in ANNEALER_OBJECTIVES.items() if other == annealed]
    if not set(own) & set(goal.objectives):
        for key, limit in soft.items():
            looser = min if higher_is_better(key) else max
            soft[key] = looser(limit, now[key])
    for key in (GOAL_SUBJECTS[name] for name in goal.objectives if name in ANNEALER_OBJECTIVES):
        soft.setdefault(key, now[key])
    for name in own:
        soft.pop(GOAL_SUBJECTS[name], None)
    return Limits(constraints=hard, goals=soft)
