"""The compactor: it closes a legal placement's gaps by longest paths in its constraint graphs."""

from collections.abc import Iterable

import numpy as np

from floorplan_agents.deadline import Deadline
from floorplan_agents.repair.board import board_of, chosen_names, moved, updated
from floorplan_agents.repair.graph import earliest, graph_of
from floorplan_env import Placement, grade
from floorplan_env.errors import InputError
from floorplan_env.model.breaches import CHANNEL
from floorplan_env.model.geometry import geometry
from floorplan_env.model.relations import broken_relations, relations_of


def compact(
    placement: Placement, *, movable: Iterable[str] | None = None, seconds: float | None = None
) -> Placement:
    """Slide the macros of a legal placement left and down until none can go further.

    The result is legal and its area no larger; its wirelength may change either way. Only the
    macros named in `movable` slide, by default all that are not fixed. Orientations, shapes and
    clusters stay, and so do arrays, groups, and macros whose sliding would break a constraint.
    After `seconds` the macros stay where they have got to.
    """
    deadline = Deadline(seconds)
    names = chosen_names(placement, movable)
    design = placement.design
    if not (before := grade(design, placement)).legal:
        raise InputError(
            f"the placement is illegal: {before.reasons[0]}; "
            "legalise it first, with legalise() or `floorplan legalise`"
        )
    tied = {i for one in relations_of(design) if one.kind != CHANNEL for i in one.macros}
    names -= {design.macros[i].name for i in tied}
    while True:
        slid = _slid(placement, names, deadline)
        broken = {i for one in broken_relations(design, geometry(slid)) for i in one.macros}
        if not broken:
            return slid
        names -= {design.macros[i].name for i in broken}


def _slid(placement: Placement, names: set[str], deadline: Deadline) -> Placement:
    design = placement.design
    movers = [i for i, m in enumerate(design.macros) if m.fixed is None and m.name in names]
    board = board_of(placement, movers, design.tolerance)
    sliding = bool(movers)
    while sliding:
        sliding = False
        for axis in (0, 1):
            graph = graph_of(board, axis)
            now = board.low[axis, : board.movers]
            lowest = earliest(graph, graph.least)
            slides = lowest < now - board.gap
            sliding |= bool(slides.any())
            np.copyto(now, lowest, where=slides)
        sliding &= not deadline.passed
    corners = board.low.T.tolist()
    positions = {
        name: moved(placement.macros[name], corner, 0.0)
        for name, corner in zip((design.macros[i].name for i in movers), corners, strict=False)
    }
    return updated(placement, positions)
