"""Annealing from a situation's placement, with the mission's bounds inside the search."""

import math
from collections.abc import Collection
from dataclasses import replace
from threading import Event

import numpy as np

import floorplan_env as fe
from floorplan_agents.anneal.budget import Budget, ChainPool
from floorplan_agents.anneal.lattice.packing import pack
from floorplan_agents.anneal.mixed.aims import CostWeights, aim_of
from floorplan_agents.anneal.mixed.chain import Chain
from floorplan_agents.anneal.mixed.constrained import ConstrainedSearch
from floorplan_agents.anneal.mixed.penalties import Limits
from floorplan_agents.deadline import NEVER, Deadline
from floorplan_env.cells.placer import with_missing_clusters
from floorplan_env.kernels.layout import Array
from floorplan_env.model.design import derived
from floorplan_env.timing.costs import LIMITS
from floorplan_env.timing.power import power_terms
from floorplan_env.timing.report import PICO
from floorplan_env.timing.timer import timer_of
from planner_wrapper.goals.metrics import HIGHER_IS_BETTER, METRICS, OBJECTIVES
from planner_wrapper.options import costs
from planner_wrapper.options.contract import Situation

# The annealer's name for each objective.
AIMS = {
    "timing": "timing",
    "wirelength": "hpwl",
    "power": "hpwl",
    "area": "area",
    "congestion": "proxy",
}
WIRES_BESIDE_CONGESTION, CONGESTION_BESIDE_OTHERS = 0.3, 0.3
SLOWEST_WORK_SEC = 8e-6  # for a unit, on a large design and a busy machine
WIRES_BESIDE_AREA = 0.03  # so that they do not grow for nothing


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
    design, name = start.design, AIMS[objective]
    hard, soft = _limits(situation, objective)
    work = max(1.0, work - costs.setting_up(design))
    if name in ("hpwl", "area") and not (hard or soft or design.clusters):
        pool = ChainPool(
            1, deadline, math.ceil(work / costs.packing_move(design)), seed, None, stop
        )
        return pack(start, set(moving), name, pool)
    busiest = hard.get("congestion", math.inf), soft.get("congestion", math.inf)
    aim = _aim(design, name, any(c.name in moving for c in design.clusters), min(busiest))
    caps = Limits(_record(design, hard), _record(design, soft), busiest)
    flags = np.array([body.name in moving for body in design.macros + design.clusters])
    chain, random = (
        Chain(with_missing_clusters(start), flags, aim, seed),
        np.random.default_rng(seed),
    )
    constrained = ConstrainedSearch(chain, name, (), random, caps)
    moves = math.ceil(work / costs.move(design, bool(aim.congestion)))
    constrained.reheat(skipped, stop, Budget(deadline, moves))
    return constrained.best


def _limits(situation: Situation, objective: str) -> tuple[dict[str, float], dict[str, float]]:
    """Constraints and qualities, by metric. A search for something else only keeps what it has."""
    mission, now = situation.mission, situation.standing.metrics
    hard, soft = (
        {key: limit for key in METRICS if (limit := mission.limit(key, firm)) is not None}
        for firm in (True, False)
    )
    hard.pop("violations", None)
    own = [name for name, aim in AIMS.items() if aim == AIMS[objective]]
    if not set(own) & set(mission.objectives):
        for key, limit in soft.items():
            soft[key] = (min if key in HIGHER_IS_BETTER else max)(limit, now[key])
    for key in (OBJECTIVES[name] for name in mission.objectives if name in AIMS):
        soft.setdefault(key, now[key])
    for name in own:
        soft.pop(OBJECTIVES[name], None)
    return hard, soft


def _record(design: fe.Design, limits: dict[str, float]) -> Array:
    """Power and wirelength are one limit on the HPWL, as power is linear in it."""
    timer, (own, per_length) = timer_of(design), derived(design, power_terms)
    wires = limits.get("hpwl", math.inf)
    if per_length:
        wires = min(wires, (limits.get("power_mw", math.inf) - own) / per_length)
    slew, least = timer.transition_per_length, design.tolerance
    row = (
        timer.period,
        limits.get("timing_slack_ps", -math.inf) / PICO,
        -math.inf,
        max(least, limits.get("transition_ns", math.inf) / slew) if slew else math.inf,
        max(least, limits.get("area", math.inf)),
        max(least, wires),
        0.0,
        1.0,
    )
    return np.array([row], LIMITS)


def _aim(design: fe.Design, name: str, clusters_move: bool, busiest: float) -> CostWeights:
    aim = replace(aim_of(design, name, clusters_move), timed=True)
    if name == "proxy":
        wires, density = WIRES_BESIDE_CONGESTION * aim.per_length, aim.density * clusters_move
        return replace(aim, per_length=wires, density=density, congestion=1.0)
    if name == "area":
        aim = replace(aim, per_length=WIRES_BESIDE_AREA / (design.hpwl_scale or 1.0))
    if math.isinf(busiest):
        return aim
    unit = design.hpwl_scale or 1.0 if name == "hpwl" else 1.0
    return replace(aim, congestion=CONGESTION_BESIDE_OTHERS * unit)
