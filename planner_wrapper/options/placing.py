"""Options in which an agent places macros in a sub-environment."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

import floorplan_env as fe
from floorplan_env.errors import InputError, check_choice
from floorplan_env.formats.lefdef.margins import with_margins
from floorplan_env.limits import SMALLEST, checked_float, checked_int
from floorplan_env.measures import OBJECTIVES, episode_objective, for_kernels, usual_objective
from floorplan_env.model.geometry import geometry
from floorplan_env.model.placement import on_design
from planner_wrapper.goals.goal import Goal
from planner_wrapper.options import costs
from planner_wrapper.options.contract import MAX_COUNT, Call, Option, Outcome, Situation
from planner_wrapper.options.hierarchical import MOVE_CLUSTER, REFINE_PART, with_inner_policy
from planner_wrapper.options.moving import (
    ANNEALER_OBJECTIVES,
    LEGAL,
    PATIENCE_SEC,
    is_refinable,
    load_kernels,
    macro_costs,
    main_objective,
    movable,
    on_critical_paths,
    outcome,
    seconds_for,
    unplaced,
)
from planner_wrapper.options.refining import anneal_subset, within_bounds
from planner_wrapper.options.subenv import SubProblem

if TYPE_CHECKING:
    from floorplan_agents.anneal import AnnealPlacer
    from floorplan_agents.protocols import Agent, Placer

SETTLING_HEAT = 0.5
LEAST_PRIORITY = 1e-3  # of the costliest macro's, so that any macro may be ripped up
CRITICAL_PATHS = 5  # whose macros are the first to be ripped up for timing
CRITICAL_PRIORITY = 30  # the factor on those macros' priority
LOADING_SEC = 60.0  # of patience, for an agent of the user's
OWN_AGENTS = ("anneal", "greedy", "pretrained", "random")  # those that are sure to end soon
FIRST_PLACEMENT_SHARE = 0.5  # of a run's time and work, at most
WHOLE_GOAL_SHARE = 0.8  # of its time, if the first placement is annealed for all that the goal asks
SLOW_SECONDS_PER_WORK = 2e-6  # on a slow or busy machine


def runs_other_agent(call: Call) -> bool:
    """Whether the `agent` input names one that may hang, and so needs a process of its own."""
    return str(call.inputs.get("agent", OWN_AGENTS[0])).lower() not in OWN_AGENTS


def served_by_placing(design: fe.Design) -> frozenset[str]:
    """The objectives of a goal that `place` works on, as it anneals this design."""
    base, _ = for_kernels(usual_objective(design))
    annealed = {"proxy", "hpwl"} if OBJECTIVES[base].reports_proxy else {base}  # proxy has HPWL
    return frozenset(name for name, own in ANNEALER_OBJECTIVES.items() if own in annealed)


def placing_share(design: fe.Design, goal: Goal) -> float:
    """The share of the run's time for the first placement.

    It is more if later steps would only repeat its search, as one long cooling beats several short.
    """
    only_wires = all(ANNEALER_OBJECTIVES.get(name) == "hpwl" for name in goal.objectives)
    repeated = only_wires and not goal.bounds and usual_objective(design) == "hpwl"
    return WHOLE_GOAL_SHARE if repeated else FIRST_PLACEMENT_SHARE


def _annealer(call: Call, moves: int | None) -> AnnealPlacer:
    """An annealer that raises `Interrupted`, with its best so far, if the call is cancelled."""
    from floorplan_agents.anneal import AnnealPlacer  # Numba is slow to load

    def interrupt_if_cancelled(share: float, note: str) -> None:
        if call.cancelled.is_set():
            raise KeyboardInterrupt

    return AnnealPlacer(moves=moves, progress=interrupt_if_cancelled)


def _is_annealed(agent: Agent | None, call: Call) -> bool:
    return agent is None and call.inputs["agent"].lower() == "anneal"


def _agent_of(call: Call, agent: Agent | None, work: int) -> Agent:
    from floorplan_agents.catalogue import load_agent, takes_moves  # Numba is slow to load

    if _is_annealed(agent, call):
        return _annealer(call, max(1, work))
    if agent is not None:
        return agent
    name = call.inputs["agent"]
    moves = max(1, work // costs.RIPUP_MOVE) if takes_moves(name) else None
    return load_agent(name, moves=moves)


def _in_one_episode(agent: Agent, design: fe.Design) -> Placer:
    """The agent as a placer that plays one episode.

    With no stated order, a policy would play a real design several times, past its work. A draft
    would cost more than that work too, so `pretrained` takes none.
    """
    from floorplan_agents import Placer, as_placer  # Numba is slow to load
    from floorplan_agents.env_options import env_options_of
    from floorplan_agents.pretrained import Pretrained
    from floorplan_env.envs.options import usual_order

    if isinstance(agent, Pretrained):
        return as_placer(agent, order=usual_order(design), draft=False)
    if isinstance(agent, Placer) or "order" in env_options_of(agent, design):
        return as_placer(agent)
    return as_placer(agent, order=usual_order(design))


def _place_with(call: Call, placer: Placer, part: SubProblem, objective: str) -> fe.Placement:
    from floorplan_agents import Interrupted  # Numba is slow to load

    try:
        found = placer.place(part.design, objective=objective, seconds=None, seed=call.seed)
    except Interrupted as interruption:
        found = interruption.placement
    return part.merged(found)


def _legalised(call: Call, placement: fe.Placement, names: Collection[str] | None) -> fe.Placement:
    from floorplan_agents.repair import legalise  # Numba is slow to load

    return legalise(placement, movable=names, seconds=seconds_for(call))


def _place(agent: Agent | None, call: Call) -> Outcome:
    """Place the missing macros as `floorplan place` does.

    `share` is the part of the remaining time to take, if that is too short for the usual work. It
    is a half, or four fifths if the design is placed for HPWL and the goal asks for nothing else.
    """
    from floorplan_agents import as_placer  # Numba is slow to load
    from floorplan_agents.routable import widest_margins

    start = call.situation.placement
    names = unplaced(start)
    if _is_annealed(agent, call):
        found = _anneal_missing(call, names)
        work = call.work
    else:
        work = min(call.work, _playing_work(start.design))
        objective = "score" if start.design.generated else episode_objective(start.design)
        placer = as_placer(_agent_of(call, agent, work))
        _, trial = widest_margins(start, seconds=seconds_for(call))
        part = SubProblem(on_design(start, trial.design), names)
        found = _place_with(call, placer, part, objective)
    found = on_design(_legalised(call, found, names), start.design)
    found = _legalised(call, found, None)  # if need be, without the margins and by moving any macro
    return replace(outcome(call, within_bounds(call, found, work)), duration=work)


def _share(call: Call) -> float:
    if (share := checked_float("share", call.inputs["share"], SMALLEST)) > 1:
        raise InputError(f"share is {share:g}; give a number above 0, and at most 1")
    return share


def _anneal_missing(call: Call, names: list[str]) -> fe.Placement:
    """Anneal for the usual objective: by the clock if the run's time is short, else by moves."""
    from floorplan_agents import Interrupted, place_with_margins  # Numba is slow to load

    start = call.situation.placement
    design = start.design
    objective = usual_objective(design)
    seconds = max(_share(call) * call.seconds, SMALLEST)
    timed = SLOW_SECONDS_PER_WORK * call.work > min(seconds, FIRST_PLACEMENT_SHARE * call.seconds)
    moves = math.ceil(call.work / costs.placing_move(design, objective))
    try:
        return place_with_margins(
            _annealer(call, None if timed else moves),
            design,
            objective=objective,
            seconds=seconds if timed else None,
            seed=call.seed,
            start=start,
            movable=None if names == movable(design) else names,
        )
    except Interrupted as interruption:
        return interruption.placement


def _place_again(agent: Agent | None, call: Call, names: list[str]) -> Outcome:
    """Have the agent place these macros anew, and anneal them with the work that is left."""
    situation = call.situation
    objective = main_objective(situation)
    design = situation.design
    part = SubProblem(with_margins(situation.placement), names, _allowed_region(situation))
    left = call.work - costs.episode(design, len(names))
    if _is_annealed(agent, call):
        left //= 2
    aim = {"timing": "timing", "area": "score"}.get(objective, "hpwl")
    placer = _in_one_episode(_agent_of(call, agent, left), part.design)
    found = [_legalised(call, _place_with(call, placer, part, aim), names)]
    if call.inputs["settle"] and fe.grade(design, found[0]).legal and not call.cancelled.is_set():
        settling = replace(call, work=left)
        found.append(anneal_subset(settling, objective, names, SETTLING_HEAT, found[0]))
    return outcome(call, found, macros=names)


def _allowed_region(situation: Situation) -> tuple[float, float, float, float] | None:
    """The macros' outline, grown as far as a bound on area allows."""
    goal = situation.mission
    now = situation.metrics["area"]
    if (most := now if "area" in goal.objectives else goal.limit("area")) is None:
        return None
    counted = [i for i, macro in enumerate(goal.design.macros) if not macro.fixed]
    extent = geometry(situation.placement).high[counted].max(axis=0)
    width, height = (extent * math.sqrt(max(1.0, most / now))).tolist()
    return 0.0, 0.0, width, height


def _random_priorities(call: Call) -> dict[str, float]:
    """A random priority for each movable macro, which tends to be higher if it costs more."""
    placement = call.situation.placement
    objective = main_objective(call.situation)
    design = placement.design
    weights = macro_costs(placement, objective)
    weights = weights / (weights.max() or 1.0) + LEAST_PRIORITY
    if objective == "timing":
        late = set(on_critical_paths(placement, CRITICAL_PATHS))
        weights *= [CRITICAL_PRIORITY if macro.name in late else 1 for macro in design.macros]
    keys = weights / np.random.default_rng(call.seed).exponential(size=len(weights))
    return {m.name: key for m, key in zip(design.macros, keys.tolist(), strict=True) if not m.fixed}


def _rip_up(agent: Agent | None, call: Call) -> Outcome:
    count = checked_int("count", call.inputs["count"], 1, MAX_COUNT)
    priorities = _random_priorities(call)
    return _place_again(agent, call, sorted(priorities, key=lambda name: -priorities[name])[:count])


def _place_cluster(agent: Agent | None, call: Call) -> Outcome:
    """Place one group anew.

    `group` is its index, or -1 to draw one that tends to be costly.
    """
    groups = call.situation.facts["groups"]
    number = checked_int("group", call.inputs["group"], -1, len(groups) - 1)
    if number < 0:
        priorities = _random_priorities(call)
        highest = [max(priorities.get(name, 0.0) for name in group) for group in groups]
        number = int(np.argmax(highest))
    return _place_again(agent, call, list(groups[number]))


def _has_unplaced(situation: Situation) -> bool:
    """A macro has no position."""
    return bool(situation.metrics["violations"] and unplaced(situation.placement))


def _has_groups(situation: Situation) -> bool:
    """The placement is complete and legal, and `cluster-netlist` has made groups."""
    return is_refinable(situation) and bool(situation.facts.get("groups"))


def _playing_work(design: fe.Design) -> int:
    cells = 1_000 * len(design.clusters)
    return costs.episode(design, len(design.macros)) + costs.setting_up(design) + cells


def _replacing_work(work: int, design: fe.Design) -> int:
    return costs.episode(design, 10) + costs.setting_up(design) + round(work * costs.move(design))


PLACE = Option(
    "place",
    partial(_place, None),
    starts=_has_unplaced,
    inputs={"agent": "anneal", "share": FIRST_PLACEMENT_SHARE},
    outputs={"moved": int},
    improves=("legality",),
    expects=LEGAL,
    work=costs.placing,
    patience_sec=10 * PATIENCE_SEC,
    prepare=load_kernels,
    summary="Place the macros that have no position yet",
)
RIP_UP = Option(
    "rip-up",
    partial(_rip_up, None),
    starts=is_refinable,
    inputs={"agent": "greedy", "count": 6, "settle": True},
    outputs={"moved": int, "macros": list},
    improves=("wirelength", "timing", "power", "area"),
    expects=LEGAL,
    work=partial(_replacing_work, 6_000),
    patience_sec=2 * PATIENCE_SEC,
    prepare=load_kernels,
    summary="Take out a few costly macros, and place them anew",
)
PLACE_CLUSTER = replace(
    RIP_UP,
    name="place-cluster",
    run=partial(_place_cluster, None),
    starts=_has_groups,
    inputs={"agent": "greedy", "group": -1, "settle": True},
    needs=("groups",),
    work=partial(_replacing_work, 15_000),
    summary="Place one group of connected macros anew",
)
_KINDS: dict[str, tuple[Option, Callable[[Agent, Call], Outcome]]] = {
    "rip-up": (RIP_UP, _rip_up),
    "place-cluster": (PLACE_CLUSTER, _place_cluster),
    "place": (PLACE, _place),
}
_ON_PARTS = {option.name: option for option in (REFINE_PART, MOVE_CLUSTER)}


def placing_option(name: str, agent: Agent, like: str = "rip-up") -> Option:
    """Make an option like a built-in one, driven by your agent.

    For `rip-up`, `place-cluster` and `place`, that is any Policy or Placer. For `refine-part` and
    `move-cluster`, it is a Policy of `Floorplan/Part-v0`.
    """
    from floorplan_agents import Policy, as_placer

    check_choice("like", like, [*_KINDS, *_ON_PARTS])
    if like in _ON_PARTS:
        if not isinstance(agent, Policy):
            raise InputError(f"the agent is {agent!r:.60}; give a Policy of Floorplan/Part-v0")
        on_parts = with_inner_policy(_ON_PARTS[like], agent)
        return replace(_ON_PARTS[like], name=name, run=on_parts, patience_sec=LOADING_SEC)
    as_placer(agent)
    option, run = _KINDS[like]
    inputs = {key: value for key, value in option.inputs.items() if key not in ("agent", "share")}
    return replace(
        option, name=name, run=partial(run, agent), inputs=inputs, patience_sec=LOADING_SEC
    )
