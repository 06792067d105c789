"""The legaliser."""

from collections.abc import Iterable

import numpy as np

from floorplan_agents.bounds import Fences, padded_area, turned_halo
from floorplan_agents.repair.board import UNFENCED, board_of, chosen_names, moved, updated
from floorplan_agents.repair.search import search_of
from floorplan_agents.repair.separation import separate
from floorplan_agents.repair.shapes import forms, outline
from floorplan_agents.repair.spreading import spread
from floorplan_env import Macro, Placement, Position, grade
from floorplan_env.model.design import pin_table
from floorplan_env.model.geometry import Floats, geometry, net_boxes

# The search ends after examining this many rectangles, so its result does not depend on a clock.
EFFORT_PER_MACRO = 2e7
MAX_EFFORT = 2e10
HEAP = 4  # violations for each macro, past which the macros are spread out first


def legalise(placement: Placement, *, movable: Iterable[str] | None = None) -> Placement:
    """A legal placement close to this one, which comes back as it is if it is legal.

    Only the macros and clusters named in `movable` change, by default all. If no legal placement
    is found, the result is the best one seen, with no more violations than the input.
    """
    names, design = chosen_names(placement, movable), placement.design
    before = grade(design, placement)
    if before.legal:
        return placement
    whole = _completed(placement, names)
    results = placement, whole, _separated(whole, names)
    return min(results, key=lambda result: grade(design, result).violations)


def _completed(placement: Placement, names: set[str]) -> Placement:
    """Fixed macros where they belong, nothing missing, and clusters centred on the die."""
    design, die = placement.design, placement.design.die
    macros, clusters = dict(placement.macros), dict(placement.clusters)
    homes = _homes(placement)
    for macro, (x, y) in zip(design.macros, homes, strict=False):
        if macro.name not in names:
            continue
        if macro.fixed is None:
            macros.setdefault(macro.name, Position(x - macro.width / 2, y - macro.height / 2))
        elif macro.name in macros:
            macros[macro.name] = macro.fixed
    for cluster, (x, y) in zip(design.clusters, homes[len(design.macros) :], strict=False):
        if cluster.name in names:
            default = Position(x - cluster.width / 2, y - cluster.height / 2)
            at = clusters.get(cluster.name, default)
            half = np.array(outline(cluster, at)) / 2
            corner = np.clip([at.x, at.y], -half, [die.width, die.height] - half)
            clusters[cluster.name] = moved(at, corner, design.tolerance / 2)
    return Placement(design, macros, clusters)


def _homes(placement: Placement) -> Floats:
    """For each node, the weighted mean of its nets' centres, or else the die's centre."""
    design, nodes, pins = placement.design, geometry(placement), pin_table(placement.design)
    die = np.array([design.die.width, design.die.height])
    homes = np.tile(die / 2, (len(nodes.low), 1))
    if design.nets and not nodes.placed.all():
        centres = np.mean(net_boxes(design, nodes), axis=0)[pins.net]
        weights = pins.weights[pins.net] * ~np.isnan(centres[:, 0])
        total = np.bincount(pins.node, weights, len(homes))
        for axis in (0, 1):
            sums = np.bincount(pins.node, weights * np.nan_to_num(centres[:, axis]), len(homes))
            np.divide(sums, total, out=homes[:, axis], where=total > 0)
    return homes.clip(0, die)


def _separated(placement: Placement, names: set[str]) -> Placement:
    """Every macro that may move in a legal form, on the die and the pitch, and clear of others."""
    design, fences = placement.design, Fences(placement.design)
    choices, homeless = {}, []
    for i, macro in enumerate(design.macros):
        free = macro.fixed is None and macro.name in names
        if free and (found := forms(design, macro, placement.macros[macro.name])):
            fitting = [form for form in found if fences.admits(macro.fence, outline(macro, form))]
            choices[i] = fitting or found
            homeless.append(not fitting)
    if not choices:
        return placement
    macros = [design.macros[i] for i in choices]
    board = board_of(placement, list(choices), design.tolerance / 2, fences)
    board.fence[np.flatnonzero(homeless)] = UNFENCED
    outlines: list[list[tuple[float, ...]]] = [
        [(*outline(macro, form), *turned_halo(macro, form.orientation)) for form in found]
        for macro, found in zip(macros, choices.values(), strict=True)
    ]
    low, size = board.low[:, : board.movers], board.size[:, : board.movers]
    wanted, board.halo[:, : board.movers] = np.split(np.array([own[0] for own in outlines]).T, [2])
    room = board.down(board.die[:, None] - wanted).clip(0)
    corners = _fenced(fences, macros, wanted, (low + (size - wanted) / 2).clip(0, room))
    low[:], size[:] = board.nearest(corners).clip(0, room), wanted
    search = search_of(board, corners + wanted / 2, outlines)

    effort, start = min(MAX_EFFORT, EFFORT_PER_MACRO * board.movers), None
    if sum(map(padded_area, macros)) > (board.die + 2 * board.halo.max()).prod() * (1 + 1e-6):
        effort /= 50
    if grade(design, placement).violations > HEAP * board.movers:
        start = spread(board, search.centres)
        if fences.keep_outs:
            start = _fenced(fences, macros, wanted, (start - wanted / 2).clip(0, room)) + wanted / 2
    separate(board, search, effort, start)
    positions = {
        macro.name: moved(found[form], corner, board.gap / 4)
        for macro, found, form, corner in zip(
            macros, choices.values(), search.form, low.T, strict=True
        )
    }
    return updated(placement, positions)


def _fenced(fences: Fences, macros: list[Macro], sizes: Floats, corners: Floats) -> Floats:
    """The nearest corners that the macros' fences allow."""
    rows = zip(macros, sizes.T.tolist(), corners.T, strict=True)
    return np.column_stack([fences.nearest(m.fence, (w, h), corner) for m, (w, h), corner in rows])
