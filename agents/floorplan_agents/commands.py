"""The work of `floorplan place`, `legalise` and `compact`, between reading and writing files."""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from floorplan_agents.objectives import objective_for
from floorplan_agents.placing import check_takes_start
from floorplan_agents.proofs import Proof
from floorplan_agents.protocols import Agent, Interrupted, abilities_of
from floorplan_agents.rollout import as_placer
from floorplan_agents.routable import place_with_margins
from floorplan_env import Design, Placement
from floorplan_env.errors import InputError, suggestion
from floorplan_env.formats.lefdef.margins import with_margins
from floorplan_env.model.feasibility import check_fits
from floorplan_env.model.geometry import geometry
from floorplan_env.model.patterns import NameMatcher
from floorplan_env.model.placement import on_design

ROUNDING = 1e-5  # of the die: a `.plc` may have only six digits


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
    """Place a design with any agent. `action_options` are the keywords of `as_placer`.

    Here and below, `movable` and `keep` hold patterns, as `macros_matching` takes them.
    """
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
            movable=movable and macros_matching(design, movable),
        )
    except Interrupted as interruption:
        return AgentResult(interruption.placement, objective, interrupted=True, proof=proof)
    return AgentResult(placement, objective, interrupted=False, proof=proof)


class RepairResult(NamedTuple):
    placement: Placement
    moved: int  # macros
    movement: float  # the sum of their Manhattan distances


def run_legalise(
    before: Placement,
    *,
    movable: Collection[str] | None,
    keep: Collection[str],
    seconds: float | None,
) -> RepairResult:
    from floorplan_agents.repair import legalise  # its kernels are slow to load

    design = before.design
    check_fits(Placement(design, {}))
    names = movable and macros_matching(design, movable)
    kept = macros_matching(design, keep)
    return _result(before, legalise(before, movable=names, keep=kept, seconds=seconds))


def run_compact(
    before: Placement, *, movable: Collection[str] | None, seconds: float | None
) -> RepairResult:
    """Compact a placement without closing a DEF's room for routing."""
    from floorplan_agents.repair import compact

    check_fits(Placement(before.design, {}))
    names = movable and macros_matching(before.design, movable)
    return _result(before, compact(with_margins(before), movable=names, seconds=seconds))


def _result(before: Placement, after: Placement) -> RepairResult:
    after = on_design(after, before.design)
    pairs = [(at, after.macros[name]) for name, at in before.macros.items() if name in after.macros]
    return RepairResult(
        after,
        moved=sum(old != new for old, new in pairs),
        movement=math.fsum(abs(old.x - new.x) + abs(old.y - new.y) for old, new in pairs),
    )


def macros_matching(design: Design, patterns: Collection[str]) -> list[str]:
    """A macro's or a cluster's name is itself. Any other pattern gives its movable macros."""
    own = {part.name for part in design.macros + design.clusters}
    matcher = NameMatcher([macro.name for macro in design.macros])
    names = []
    for pattern in patterns:
        if pattern in own:
            names.append(pattern)
            continue
        matched = [design.macros[i] for i in matcher.indices([pattern])]
        if not matched:
            raise InputError(
                f"no macro is named {pattern!r}{suggestion(pattern, matcher.names)}, "
                "or matches it; give a name, a module, or a pattern with * and ?"
            )
        if all(macro.fixed for macro in matched):
            raise InputError(f"{pattern!r} matches only fixed macros; leave it out")
        names += [macro.name for macro in matched if not macro.fixed]
    return list(dict.fromkeys(names))


def moved_macros(before: Placement, after: Placement) -> list[str]:
    """The movable macros that `after` has elsewhere, or flipped. A file's rounding is no move."""
    design = after.design
    old, new = geometry(before), geometry(after)
    shifts = np.maximum(abs(old.low - new.low), abs(old.high - new.high)).max(axis=1)
    rounding = ROUNDING * max(design.die.width, design.die.height)
    is_same = (shifts <= rounding) & (old.orientation == new.orientation)
    is_moved = new.placed & ~is_same
    return [
        m.name for m, moved in zip(design.macros, is_moved, strict=False) if moved and not m.fixed
    ]
