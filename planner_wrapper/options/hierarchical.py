"""The options for large designs: placing coarse to fine, and working on one part at a time."""

from __future__ import annotations

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

import floorplan_env as fe
from floorplan_env.formats.lefdef.margins import with_margins
from floorplan_env.limits import checked_float, checked_int
from floorplan_env.model.design import cached_on
from floorplan_env.model.geometry import Flags, Floats
from floorplan_env.model.placement import on_design
from floorplan_env.timing.report import PICO
from planner_wrapper.goals.metrics import goal_metrics
from planner_wrapper.goals.resolved import ResolvedGoal
from planner_wrapper.options import costs
from planner_wrapper.options.contract import Call, Option, Outcome, Situation
from planner_wrapper.options.moving import (
    LEGAL,
    PATIENCE_SEC,
    deadline_of,
    evaluate_as_delivered,
    is_refinable,
    outcome,
    seconds_for,
)
from planner_wrapper.options.searches import InnerPolicy
from planner_wrapper.options.targets import ALL, Target

if TYPE_CHECKING:
    from floorplan_agents.anneal.parts import PartSearch
    from floorplan_agents.deadline import Deadline
    from floorplan_agents.protocols import Observation, Policy
    from planner_wrapper.options.part import Part

FEWEST_PER_THREAD = 24  # bodies
AREA_SHARE = 0.985  # of a bound on the area, that a draft is given. Legalising takes the rest
SHRINKING = 0.96  # of the area, that a draft is given if the goal is only to reduce it
DRAFTING_SHARE = 0.5  # of a call's time. No further draft begins after half of that
WORK_PER_MACRO = 250  # of a call that works on parts
LEAST_WORK = 50_000
MENDING_CALLS = 4  # at most, which bring a draft back within the constraints


def _play(part: Part, inner: InnerPolicy, call: Call, deadline: Deadline) -> None:
    """Let the inner policy step until the work is spent, or the goal is met."""
    search = part.search
    end = search.work + call.work
    while search.work < end and not (part.is_done or call.cancelled.is_set() or deadline.passed):
        observation = part.observe()
        if not observation["action_mask"].any():
            return
        action = inner.draw(observation, search.random)
        result = part.step(action)
        if note := getattr(inner, "note", None):
            note(observation, action, result)


def _strips(search: PartSearch, bodies: Flags, region: Floats | None, count: int) -> list[Floats]:
    """Cut the region into `count` strips that do not touch, and share the bodies about evenly."""
    die = search.design.die
    whole = np.array([[0.0, 0.0], [die.width, die.height]]) if region is None else region
    axis = int(search.random.integers(2))
    shares = (np.arange(1, count) + search.random.uniform(-0.1, 0.1, count - 1)) / count
    cuts = np.quantile(search.centres[axis][bodies], shares)
    strips = np.tile(whole, (count, 1, 1))
    strips[:-1, 1, axis] = cuts - search.halo
    strips[1:, 0, axis] = cuts + search.halo
    return list(strips)


def _work_on_part(policy: Policy | None, moves_clusters: bool, call: Call) -> Outcome:
    """The inner policy plays `Part-v0` on the `target`.

    That is `all`; `paths:COUNT` for the worst paths; `subsystem:MACRO` for that macro's subsystem;
    or `region:X,Y,WIDTH,HEIGHT`. Paths and subsystems take the bodies around them along.
    """
    from planner_wrapper.learned.policy import shipped_inner
    from planner_wrapper.options.part import MOVES_CLUSTER, Part, rank_of  # Numba is slow to load

    situation = call.situation
    goal = situation.mission
    searches = situation.searches
    target = Target.parse(call.inputs["target"], situation.design)
    inner = _UsersPolicy(policy) if policy else searches.inner or shipped_inner()
    kinds = MOVES_CLUSTER if moves_clusters else None
    deadline = deadline_of(call)
    with ExitStack() as stack:

        def lent(thread: int) -> PartSearch:
            lending = searches.lent(goal, situation.placement, situation.macros_only, thread)
            search = stack.enter_context(lending)
            search.seed(call.seed + thread)
            return search

        search = lent(0)
        began = search.work
        start = search.bodies.copy()
        bodies = target.bodies(search)
        threads = 1 if policy else min(searches.threads, bodies.sum() // FEWEST_PER_THREAD)
        if threads <= 1:
            parts = [Part(search, goal, bodies, target.region, kinds)]
            _play(parts[0], inner, call, deadline)
        else:
            parts = []
            for thread, strip in enumerate(_strips(search, bodies, target.region, threads)):
                inside = bodies & search.inside(strip)
                parts.append(Part(lent(thread) if thread else search, goal, inside, strip, kinds))
            with ThreadPoolExecutor(threads, "part") as pool:
                list(pool.map(partial(_play, inner=inner, call=call, deadline=deadline), parts))

        found = [(part.best_rank, part.best) for part in parts if part.best is not None]
        if len(parts) > 1:
            merged = start.copy()
            for part in parts:
                merged[part.bodies] = part.search.bodies[part.bodies]
            search.restore(merged)
            if (rank := rank_of(search, goal)) < parts[0].first_rank:
                found.append((rank, merged))
        duration = round(min(search.work - began, call.work))
        if not found:
            return Outcome(None, {"moved": 0}, duration)
        search.restore(min(found, key=lambda pair: pair[0])[1])
        placement = search.placement
    return replace(outcome(call, [placement]), duration=duration)


class _UsersPolicy:
    """A `Policy` of `Part-v0`, whose actions are checked."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy

    def draw(self, observation: Observation, random: np.random.Generator) -> int:
        mask = observation["action_mask"]
        action = np.asarray(self._policy.act(observation)).item()
        if not mask[checked_int("the policy's action", action, 0, len(mask) - 1)]:
            raise fe.FloorplanError(f"the policy chose the masked action {action}; obey the mask")
        return int(action)


def with_inner_policy(option: Option, policy: Policy) -> Callable[[Call], Outcome]:
    """The `run` of `refine-part` or `move-cluster`, with this policy inside."""
    return partial(_work_on_part, policy, option is MOVE_CLUSTER)


def _wanted_slack(goal: ResolvedGoal, now_ps: float) -> float | None:
    """The worst slack that a draft aims for, in nanoseconds, or None if the goal has none."""
    wanted = goal.limit("timing_slack_ps")
    if "timing" in goal.open_ended or goal.limit("tns_ps") is not None:
        wanted = max(0.0, now_ps, -math.inf if wanted is None else wanted)
    return None if wanted is None else wanted / PICO


def _coarse_to_fine(call: Call) -> Outcome:
    """Draft whole subsystems, and from there their macros, as often as the work allows.

    The nets of tight paths gain `timing_weight` times the weight of a mean macro's nets.
    """
    from floorplan_agents.drafting.coarse import CoarseToFine  # Numba is slow to load
    from floorplan_agents.outline import outline_within
    from floorplan_agents.repair import legalise

    situation = call.situation
    goal = situation.mission
    timing_weight = checked_float("timing_weight", call.inputs["timing_weight"], 0.0)
    design = with_margins(situation.placement).design
    area = AREA_SHARE * (goal.limit("area") or math.inf)
    if "area" in goal.open_ended:
        area = min(area, SHRINKING * situation.metrics["area"])
    slack = _wanted_slack(goal, situation.metrics["timing_slack_ps"])
    drafter = CoarseToFine(design, outline_within(design, area), slack, timing_weight)

    deadline = deadline_of(call)
    count = max(1, round((call.work - _legalising_work(design)) / _draft_work(design)))
    drafts = []
    for draft in islice(drafter.drafts(call.seed, deadline.part(DRAFTING_SHARE)), count):
        drafts.append(draft)
        if call.cancelled.is_set() or deadline.used > DRAFTING_SHARE / 2:
            break
    best = drafts[0]
    if len(drafts) > 1:  # all overlap about equally, so that is left out of their ranks
        ranks = [goal.rank_of(_metrics_as_if_legal(on_design(one, goal.design))) for one in drafts]
        best = drafts[ranks.index(min(ranks))]
    legal = legalise(best, seconds=seconds_for(call))
    duration = _legalising_work(design) + len(drafts) * _draft_work(design)
    legal, mending = _mended(call, legal)
    return replace(outcome(call, [legal]), duration=min(duration, call.work) + mending)


def _mended(call: Call, draft: fe.Placement) -> tuple[fe.Placement, int]:
    """The draft, refined for a while if it breaks a constraint that held, and the work of that."""
    situation = call.situation
    now = evaluate_as_delivered(situation, draft)
    work = 0
    for number in range(MENDING_CALLS):
        if now.metrics["violations"] or not now.newly_broken(situation.standing):
            break
        there = replace(situation, standing=now)
        usual = _part_work(situation.design)
        again = replace(call, situation=there, inputs={"target": ALL}, work=usual)
        found = _work_on_part(None, False, replace(again, seed=call.seed + number))
        now = evaluate_as_delivered(situation, found.placement or now.placement)
        work += found.duration or 0
    return now.placement, work


def _part_work(design: fe.Design) -> int:
    return max(LEAST_WORK, WORK_PER_MACRO * costs.bodies(design))


def _metrics_as_if_legal(draft: fe.Placement) -> dict[str, float]:
    return {**goal_metrics(draft), "violations": 0}


def _draft_work(design: fe.Design) -> int:
    return 5_000 + 130 * len(design.macros) + 5 * costs.pins(design)


def _legalising_work(design: fe.Design) -> int:
    return 5_000 + 200 * len(design.macros)


def is_draftable(design: fe.Design) -> bool:
    from floorplan_agents import drafting  # Numba is slow to load

    return bool(design.nets) and not design.clusters and drafting.is_draftable(design)


def _can_be_drafted(situation: Situation) -> bool:
    """The placement is complete and legal, and the design has nets and no cell clusters."""
    return cached_on(situation.design, is_draftable) and is_refinable(situation)


def _has_nets(situation: Situation) -> bool:
    """The placement is complete and legal, a macro can move, and the design has nets."""
    return bool(situation.design.nets) and is_refinable(situation)


def _prepare(_: Situation) -> None:
    _load_kernels()


@cache
def _load_kernels() -> None:
    """Load each kernel by running it on a small design."""
    from floorplan_agents.anneal.parts import PartSearch
    from floorplan_agents.anneal.request import Limits
    from floorplan_agents.drafting import draft

    PartSearch(draft(fe.load_design("easy")), Limits({}, {}), ())


REFINE_PART = Option(
    "refine-part",
    partial(_work_on_part, None, False),
    starts=_has_nets,
    inputs={"target": ALL},
    outputs={"moved": int},
    improves=("timing", "wirelength", "area", "power", "congestion"),
    expects=LEGAL,
    work=_part_work,
    patience_sec=2 * PATIENCE_SEC,
    prepare=_prepare,
    summary="Anneal a few bodies at a time, where the inner policy expects the most gain",
)
MOVE_CLUSTER = replace(
    REFINE_PART,
    name="move-cluster",
    run=partial(_work_on_part, None, True),
    summary="Shift, mirror or swap whole subsystems and arrays",
)
COARSE_TO_FINE = replace(
    REFINE_PART,
    name="coarse-to-fine",
    run=_coarse_to_fine,
    starts=_can_be_drafted,
    inputs={"timing_weight": 3.0},
    work=lambda design: _draft_work(design) + _legalising_work(design),
    patience_sec=5 * PATIENCE_SEC,
    summary="Place everything anew: whole subsystems first, and then their macros",
)
HIERARCHICAL = (COARSE_TO_FINE, REFINE_PART, MOVE_CLUSTER)
# The environment offers these only as candidates, so `Options-v0` has no action for them.
HIERARCHICAL_NAMES = frozenset(option.name for option in HIERARCHICAL)
