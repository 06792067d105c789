"""One call of a placer, as every command and the leaderboard make it."""

from floorplan_agents.feasibility import check_fits
from floorplan_agents.protocols import Interrupted, Placer, check_request
from floorplan_env import Design, Placement
from floorplan_env.errors import InputError
from floorplan_env.loading import completed
from floorplan_env.model.placement import on_design


def place(
    placer: Placer, design: Design, objective: str, seconds: float | None, seed: int
) -> Placement:
    """Call a placer, which may be anyone's, with checks on both sides."""
    check_request(design, objective, seconds, seed)
    check_fits(Placement(design, {}))
    try:
        placement = placer.place(design, objective=objective, seconds=seconds, seed=seed)
    except Interrupted as interruption:
        interruption.placement = _on(design, interruption.placement)
        raise
    return _on(design, placement)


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
