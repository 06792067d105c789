"""What the options that move macros share: which macros to move, and which result to give."""

import math
import time
from collections.abc import Collection, Iterable
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

import floorplan_env as fe
from floorplan_env.limits import LARGEST, SMALLEST
from floorplan_env.model.design import cached_on, pin_table
from floorplan_env.model.geometry import Floats, geometry, net_boxes
from floorplan_env.model.placement import on_design
from planner_wrapper.goals.resolved import EvaluatedPlacement
from planner_wrapper.options.contract import Call, Outcome, Situation
from planner_wrapper.options.costs import SLOWEST_WORK_SEC
from planner_wrapper.options.read_back import read_back

if TYPE_CHECKING:
    from floorplan_agents.deadline import Deadline

LEGAL = ("violations == 0",)
PATIENCE_SEC = 1.0
SEARCHING_SHARE = 0.85  # of the time that is left; the rest is for judging the result
OUTERMOST_POWER = 8  # so that only the macros at the outline's edge count for its area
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
    if (best := best_of(call.situation, found)) is None:
        return Outcome(None, {"moved": 0, **outputs})
    moved = moved_between(call.situation.placement, best.placement)
    return Outcome(best.placement, {"moved": moved, **outputs})


def moved_between(before: fe.Placement, after: fe.Placement) -> int:
    """How many macros have moved."""
    old = before.macros
    return sum(old.get(name) is not at and old.get(name) != at for name, at in after.macros.items())


def seconds_for(call: Call) -> float | None:
    """The budget of a search or a repair that must end before the run's time limit cancels it."""
    if math.isinf(call.seconds):
        return None
    left = call.seconds - (time.monotonic() - call.began)
    return min(max(SEARCHING_SHARE * left, SMALLEST), LARGEST)


def deadline_of(call: Call) -> "Deadline":
    """The clock is read only if the work might not fit, so that ample time has no effect."""
    from floorplan_agents.deadline import NEVER, Deadline  # Numba is slow to load

    seconds = seconds_for(call)
    return Deadline(seconds) if seconds and seconds < SLOWEST_WORK_SEC * call.work else NEVER


def main_objective(situation: Situation) -> str:
    """The first of the goal's objectives that a search can pursue."""
    return next((name for name in situation.mission.objectives if name != "legality"), "wirelength")


def load_kernels(situation: Situation) -> None:
    """Compile or load the kernels ahead of a call, so that this is not taken for a hang."""
    load_kernels_for(situation.design)


def load_kernels_for(design: fe.Design) -> None:
    _load_kernels(bool(design.clusters))


@cache
def _load_kernels(clustered: bool) -> None:
    from planner_wrapper.options.warm_up import load_placing_kernels  # Numba is slow to load

    load_placing_kernels(clustered)


def movable(design: fe.Design) -> list[str]:
    return list(cached_on(design, _movable))


def _movable(design: fe.Design) -> tuple[str, ...]:
    return tuple(macro.name for macro in design.macros if not macro.fixed)


def movable_bodies(design: fe.Design) -> list[str]:
    """The movable macros, and the clusters."""
    return movable(design) + [cluster.name for cluster in design.clusters]


def unplaced(placement: fe.Placement) -> list[str]:
    return [name for name in movable(placement.design) if name not in placement.macros]


def is_refinable(situation: Situation) -> bool:
    """The placement is complete and legal, and a macro can move."""
    is_legal = not situation.metrics["violations"]  # a missing macro is a violation too
    return is_legal and bool(cached_on(situation.design, _movable))


def on_critical_paths(placement: fe.Placement, paths: int) -> list[str]:
    """The movable macros and clusters on the worst paths, from the worst path on."""
    free = set(movable_bodies(placement.design))
    report = fe.analyse_timing(placement)
    nodes = (name for path in report.paths(paths) for name in path.nodes)
    return [name for name in dict.fromkeys(nodes) if name in free]


def macro_costs(placement: fe.Placement, objective: str) -> Floats:
    """Each macro's part in the objective: how far out it stands, or how long its nets are."""
    design = placement.design
    nodes = geometry(placement)
    count = len(design.macros)
    if objective == "area":
        high = nodes.high[:count]
        reach: Floats = (high / high.max(axis=0)).max(axis=1) ** OUTERMOST_POWER
        return reach
    pins = pin_table(design)
    low, high = net_boxes(design, nodes)
    lengths = np.nan_to_num(pins.weights * (high - low).sum(axis=1))
    return np.bincount(pins.node, lengths[pins.net], count)[:count].astype(np.float64)


def nearest_macros(placement: fe.Placement, names: Collection[str], count: int) -> list[str]:
    """The `count` other movable macros that are nearest to any of these."""
    design = placement.design
    nodes = geometry(placement)
    own = [i for i, body in enumerate(design.macros + design.clusters) if body.name in names]
    others = [i for i, m in enumerate(design.macros) if not m.fixed and m.name not in names]
    low = nodes.low[others, None]
    high = nodes.high[others, None]
    gaps = np.maximum(low - nodes.high[own], nodes.low[own] - high).clip(min=0).sum(axis=2)
    order = np.argsort(gaps.min(axis=1, initial=np.inf), kind="stable")
    return [design.macros[others[i]].name for i in order[:count]]


def evaluate_as_delivered(situation: Situation, placement: fe.Placement) -> EvaluatedPlacement:
    """Evaluate a placement as it will be read back from the file that it is delivered in."""
    placement = on_design(placement, situation.design)  # it may come with margins
    return situation.mission.evaluate(read_back(placement) if situation.macros_only else placement)


def best_of(situation: Situation, placements: Iterable[fe.Placement]) -> EvaluatedPlacement | None:
    """The best of these that improves on the current placement and breaks no bound or array."""
    from floorplan_agents.groups import are_whole  # Numba is slow to load

    now = situation.standing
    evaluated = (evaluate_as_delivered(situation, placement) for placement in placements)
    better = [one for one in evaluated if one.rank < now.rank and not one.newly_broken(now)]
    better = [one for one in better if are_whole(situation.arrays, one.placement)]
    return min(better, key=lambda one: one.rank, default=None)
