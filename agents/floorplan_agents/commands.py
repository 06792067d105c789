"""The work of `floorplan place`, `legalise` and `compact`, between reading and writing files."""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

from floorplan_agents.objectives import objective_for
from floorplan_agents.placing import check_takes_start
from floorplan_agents.proofs import Proof
from floorplan_agents.protocols import Agent, Interrupted, abilities_of
from floorplan_agents.rollout import as_placer
from floorplan_agents.routable import place_with_margins
from floorplan_env import Design, Placement
from floorplan_env.formats.lefdef.margins import with_margins
from floorplan_env.model.feasibility import check_fits
from floorplan_env.model.placement import on_design


class AgentResult(NamedTuple):
    placement: Placement
    objective: str
    interrupted: bool  # by Ctrl-C, so the placement is the best so far
    proof: Proof | None  # of an agent that proves bounds


def run_agent(
    agent: Agent,
    design: Design,
    *,
    objective: str | None,
    seconds: float | None,
    seed: int,
    start: Placement | None,
    movable: Collection[str] | None,
    **action_options: Any,
) -> AgentResult:
    """Place a design with any agent. `action_options` are the keywords of `as_placer`."""
    placer = as_placer(agent, **action_options)
    if start is not None or movable is not None:
        check_takes_start(placer)
    if objective is None:
        objective = objective_for(agent, design)
    proof = Proof(placer) if abilities_of(placer).proves_bounds else None
    try:
        if proof:
            seconds = proof.prepare(design, objective, seconds, seed)
        placement = place_with_margins(
            placer,
            design,
            objective=objective,
            seconds=seconds,
            seed=seed,
            start=start,
            movable=movable,
        )
    except Interrupted as interruption:
        return AgentResult(interruption.placement, objective, interrupted=True, proof=proof)
    return AgentResult(placement, objective, interrupted=False, proof=proof)


class RepairResult(NamedTuple):
    placement: Placement
    moved: int  # macros
    movement: float  # the sum of their Manhattan distances


def run_repair(
    before: Placement, *, compact: bool, movable: Collection[str] | None, seconds: float | None
) -> RepairResult:
    """Legalise a placement, or compact it without closing a DEF's room for routing."""
    from floorplan_agents import repair  # its kernels are slow to load

    check_fits(Placement(before.design, {}))
    if compact:
        after = repair.compact(with_margins(before), movable=movable, seconds=seconds)
    else:
        after = repair.legalise(before, movable=movable, seconds=seconds)
    after = on_design(after, before.design)
    pairs = [(at, after.macros[name]) for name, at in before.macros.items() if name in after.macros]
    return RepairResult(
        after,
        moved=sum(old != new for old, new in pairs),
        movement=math.fsum(abs(old.x - new.x) + abs(old.y - new.y) for old, new in pairs),
    )
