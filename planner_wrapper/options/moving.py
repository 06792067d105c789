"""What all options that move macros share."""

import math
import time
from collections.abc import Iterable
from functools import cache
from typing import Any

import floorplan_env as fe
from floorplan_env.limits import LARGEST, SMALLEST
from planner_wrapper.goals.metrics import goal_metrics
from planner_wrapper.options.contract import Call, Outcome, Situation
from planner_wrapper.options.selection import best_of, moved

LEGAL = ("violations == 0",)
PATIENCE_SEC = 1.0
SEARCHING_SHARE = 0.85  # of the time that is left; the rest is for judging the result
# For each objective of a goal, the annealer's objective that improves it.
ANNEALER_OBJECTIVES = {
    "timing": "timing",
    "wirelength": "hpwl",
    "power": "hpwl",
    "area": "area",
    "congestion": "proxy",
}


def outcome(call: Call, found: Iterable[fe.Placement], **outputs: Any) -> Outcome:
    """The outcome that gives the best placement found, if that is a gain."""
    best = best_of(call.situation, found)
    placement = best.placement if best else None
    return Outcome(placement, {"moved": moved(call.situation.placement, placement), **outputs})


def seconds_for(call: Call) -> float | None:
    """The budget of a search or a repair that must end before the run's time limit cancels it."""
    if math.isinf(call.seconds):
        return None
    left = call.seconds - (time.monotonic() - call.began)
    return min(max(SEARCHING_SHARE * left, SMALLEST), LARGEST)


def main_objective(situation: Situation) -> str:
    """The first of the mission's objectives that a search can pursue."""
    return next((name for name in situation.mission.objectives if name != "legality"), "wirelength")


def load_kernels(situation: Situation) -> None:
    """Compile or load the kernels ahead of a call, so that this is not taken for a hang."""
    _load_kernels(bool(situation.mission.design.clusters))


@cache
def _load_kernels(clustered: bool) -> None:
    """Load each kernel by running it on a design of two macros."""
    from floorplan_agents import as_placer, load_agent
    from floorplan_agents.anneal import AnnealPlacer
    from floorplan_agents.repair import compact, legalise

    clusters = (fe.Cluster("c", 1, 1),) * clustered
    macros = fe.Macro("a", 2, 1), fe.Macro("b", 1, 2)
    net = fe.Net(tuple(fe.Pin(body.name) for body in macros + clusters))
    design = fe.Design("sample", fe.Die(8, 8), macros, (net,), clusters=clusters)
    as_placer(load_agent("pretrained")).place(design, objective="score", seconds=None, seed=0)
    start = as_placer(load_agent("greedy")).place(design, objective="timing", seconds=None, seed=0)
    heap = fe.Placement(design, dict.fromkeys("ab", fe.Position(3, 3)), start.clusters)
    goal_metrics(compact(legalise(heap)))
    legalise(heap, seconds=SMALLEST)  # with no time to search, it packs on a skyline
    for objective in ("area", "timing"):
        AnnealPlacer(moves=100).place(design, objective=objective, start=start)
    AnnealPlacer(moves=100).place(design, objective="tidy")
