"""Placing a DEF's macros with the room that routing needs, as far as the core has it."""

import math
from collections.abc import Collection

from floorplan_agents.deadline import Deadline
from floorplan_agents.placing import place
from floorplan_agents.protocols import Interrupted, Placer, check_request
from floorplan_env import Design, Placement
from floorplan_env.errors import InputError, warn
from floorplan_env.formats.lefdef.margins import (
    MARGINS,
    Margins,
    warn_of_close_arrays,
    with_margins,
)
from floorplan_env.grader import is_legal
from floorplan_env.loading import completed
from floorplan_env.model.arrays import arrays_of
from floorplan_env.model.bounds import padded_area
from floorplan_env.model.design import as_loaded, source_of
from floorplan_env.model.feasibility import check_fits
from floorplan_env.model.placement import on_design
from floorplan_env.model.relations import relations_of

SPARSE = 0.5  # of the core's area and of its sides; macros that take less are taken to fit
TRIAL_SHARE = 0.05  # of the budget, for each call of the legaliser
# Under relations a call takes longer, and one that is cut short would pass for a lack of room.
LEAST_RELATED_SECONDS = 5.0
LEAST_SHARE = 0.75  # of the budget, for the placer


def place_with_margins(
    placer: Placer,
    design: Design,
    *,
    objective: str,
    seconds: float | None = None,
    seed: int = 0,
    start: Placement | None = None,
    movable: Collection[str] | None = None,
) -> Placement:
    """Call a placer as `floorplan place` does, with channels at pin edges and IO pins kept clear.

    The placer sees a copy of the design with halos and blockages added, and its result comes back
    on the design itself. A design that was not read from a DEF is placed as it is. `start` and
    `movable` are for a placer that declares `takes_start`, as the annealer does.
    """
    check_request(design, objective, seconds, seed)
    deadline = Deadline(seconds)
    trial_seconds = seconds and TRIAL_SHARE * seconds
    if trial_seconds and relations_of(design):
        trial_seconds = max(trial_seconds, LEAST_RELATED_SECONDS)

    def placed_on(problem: Design, seconds: float | None) -> Placement:
        try:
            return place(placer, problem, objective, seconds, seed, start=start, movable=movable)
        except Interrupted as interruption:
            interruption.placement = on_design(interruption.placement, design)
            raise

    def seconds_left() -> float | None:
        return seconds and max(deadline.left, LEAST_SHARE * seconds)

    given = Placement(design, {}) if start is None else on_design(start, design)
    if with_margins(given) is given:
        return placed_on(design, seconds)
    warn_of_close_arrays(design)
    margins, trial = widest_margins(given, movable, trial_seconds)
    try:
        found = placed_on(trial.design, seconds_left())
    except InputError as error:
        if margins is None:
            raise
        found = placed_on(design, seconds_left())
        warn(f"{design.name}: is placed without room for routing, which the agent refused: {error}")
        return found
    if margins and not is_legal(found):
        if is_legal(as_given := on_design(found, design)):
            warn(
                f"{design.name}: the agent's placement is legal, but lacks room for routing; "
                "have it keep to the halos and blockages of the design that it is given"
            )
            return as_given
        found, margins = _repaired(found, trial, margins, movable, trial_seconds)
    found = on_design(found, design)
    if margins != MARGINS[0] and is_legal(found):
        _warn_of_narrowing(design, margins)
    return found


def widest_margins(
    start: Placement, movable: Collection[str] | None = None, seconds: float | None = None
) -> tuple[Margins | None, Placement]:
    """The widest margins that fit, and `start` on a design with them; or None, and `start`.

    If it took a trial packing to tell, the placement is that packing. Each trial has `seconds`.
    """
    for margins in MARGINS:
        if trial := _fitted(with_margins(start, margins), movable, seconds):
            return margins, trial
    return None, start


def _repaired(
    found: Placement,
    trial: Placement,
    margins: Margins,
    movable: Collection[str] | None,
    seconds: float | None,
) -> tuple[Placement, Margins | None]:
    """An agent's illegal result made legal if it can be, and the margins that it then keeps."""
    design = as_loaded(found.design)
    repaired = _legalised(found, movable, seconds)
    if not is_legal(repaired) and is_legal(trial):
        repaired = trial
    kept = margins if is_legal(repaired) else None
    if kept is None:
        repaired = _legalised(on_design(found, design), movable, seconds)
    if not is_legal(repaired):
        return found, None
    warn("the agent found no legal packing with room for routing, so the legaliser finished it")
    return completed(Placement(design, repaired.macros)), kept


def _fitted(
    start: Placement, movable: Collection[str] | None, seconds: float | None
) -> Placement | None:
    """None unless the macros fit the design."""
    design = start.design
    if is_legal(start):
        return start
    try:
        check_fits(start, movable)
    except InputError:
        return None
    if movable is None and _is_sparse(design):
        return start
    packed = _legalised(start, movable, seconds)
    return packed if is_legal(packed) else None


def _legalised(
    placement: Placement, movable: Collection[str] | None, seconds: float | None
) -> Placement:
    from floorplan_agents.repair import legalise  # Numba is slow to load

    clusters = [cluster.name for cluster in placement.design.clusters]
    names = None if movable is None else [*movable, *clusters]
    return legalise(placement, movable=names, seconds=seconds)


def _is_sparse(design: Design) -> bool:
    width, height = design.die.width, design.die.height
    taken = math.fsum(map(padded_area, design.macros))
    taken += math.fsum(blockage.width * blockage.height for blockage in design.blockages)
    small = all(
        macro.width + sum(macro.halo[::2]) <= SPARSE * width
        and macro.height + sum(macro.halo[1::2]) <= SPARSE * height
        for macro in design.macros
    )
    is_free = not (arrays_of(design).has_walls or design.constraints)
    return small and is_free and taken <= SPARSE * width * height


def _warn_of_narrowing(design: Design, margins: Margins | None) -> None:
    share, strict = margins or (0.0, False)
    source = source_of(design)
    lost = []
    if not (source and source.halo_given):
        width = f"channels of {share:.0%} of their usual width" if share else "no channels"
        lost.append(f"pin edges get {width}")
    if not strict:
        lost.append("macros may cover IO pins")
    if lost:
        warn(
            f"{design.name}: the core is tight, so {', and '.join(lost)}; "
            "enlarge the core, or choose the channels with --halo"
        )
