"""One call of a placer, as every command and the leaderboard make it, and the checks before it."""

from collections.abc import Collection
from typing import Any

from floorplan_agents.protocols import Interrupted, Placer, abilities_of, check_request
from floorplan_env import Design, Placement
from floorplan_env.errors import InputError
from floorplan_env.loading import completed
from floorplan_env.measures import objective_named
from floorplan_env.model.binding import without_intent
from floorplan_env.model.feasibility import check_fits
from floorplan_env.model.placement import on_design


def place(
    placer: Placer,
    design: Design,
    objective: str,
    seconds: float | None,
    seed: int,
    *,
    start: Placement | None = None,
    movable: Collection[str] | None = None,
) -> Placement:
    """Call a placer, which may be anyone's, with checks on both sides."""
    check_request(design, objective, seconds, seed)
    refining: dict[str, Any] = {}
    if start is not None or movable is not None:
        check_takes_start(placer)
        refining = {"start": start and on_design(start, design), "movable": movable}
    check_fits(Placement(design, {}))
    try:
        placement = placer.place(
            design, objective=objective, seconds=seconds, seed=seed, **refining
        )
    except Interrupted as interruption:
        interruption.placement = _on(design, interruption.placement)
        raise
    return _on(design, placement)


def check_takes_start(placer: Placer) -> None:
    if not abilities_of(placer).takes_start:
        raise InputError(
            "this agent takes no --start or --only; use --agent anneal or ripup, or a placer of "
            "your own with takes_start = True"
        )


def _on(design: Design, placement: Placement) -> Placement:
    """On the caller's own design, and so under its intent."""
    if not isinstance(placement, Placement):
        raise InputError(f"the agent's place() gave {placement!r:.60}; return a Placement")
    if placement.design.name != design.name:
        raise InputError(
            f"the agent placed {placement.design.name!r}; return one of {design.name!r}"
        )
    placement = on_design(placement, design)
    return placement if placement.clusters else completed(placement)


def check_worth_placing(design: Design, objective: str | None, has_terms: bool = False) -> None:
    """`objective` is the one that the user named, if any. The user's cost terms need no nets."""
    check_movable(design)
    if has_terms or not design.view:
        return
    if objective is None or objective_named(objective).needs_nets:
        check_has_nets(design, "--objective score")


def check_movable(design: Design) -> None:
    if all(macro.fixed for macro in without_intent(design).macros):
        raise InputError(
            f"{design.name}: all {len(design.macros):,} macros are fixed, so there is nothing to "
            "place; free them all with --move-fixed, or some in the design's files (in a DEF, "
            "change FIXED to PLACED)"
        )


def check_has_nets(design: Design, packing: str) -> None:
    """`packing` is how the command is asked to pack a design instead."""
    if not design.nets:
        raise InputError(
            f"{design.name}: has no nets, so there is no wirelength to optimise; give a design "
            f"with its netlist, or pack this one with {packing}"
        )
