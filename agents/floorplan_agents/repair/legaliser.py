"""The legaliser: it completes a placement, and moves macros apart until none overlaps.

A heap is first spread out (`spreading`). Then `separation` tries three ways in turn: sliding along
constraint graphs (`graph`), guided local search (`search`), and skyline packing (`skyline`).
Relations between macros (`ties`) bind the search, and rule out the packing.
"""

from collections.abc import Iterable
from functools import partial
from itertools import compress

import numpy as np

from floorplan_agents.deadline import Deadline, finishing_seconds
from floorplan_agents.repair.board import (
    FORM,
    NO_ZONE,
    Movers,
    board_of,
    board_zones,
    chosen_names,
    moved,
    sizes_of,
    updated,
)
from floorplan_agents.repair.separation import separate
from floorplan_agents.repair.shapes import Forms, forms_of, outline
from floorplan_agents.repair.spreading import spread
from floorplan_agents.repair.ties import sites_beside_held, ties_of, with_pieces_formed
from floorplan_env import Placement, Position
from floorplan_env.errors import InputError
from floorplan_env.grader import count_violations, grade
from floorplan_env.model.bounds import FreeSpace, padded_area
from floorplan_env.model.breaches import ARRAY, NO_ROW
from floorplan_env.model.conflicts import check_constraints
from floorplan_env.model.design import pin_table
from floorplan_env.model.geometry import Floats, geometry, net_boxes
from floorplan_env.model.orientation import CODES
from floorplan_env.model.pieces import shape_classes
from floorplan_env.model.placement import is_whole
from floorplan_env.model.relations import relations_of
from floorplan_env.model.unchecked import some_of

# The search ends after examining this many rectangles, so its result does not depend on a clock.
EFFORT_PER_MACRO = 2e7
MAX_EFFORT = 2e10
HOPELESS = 50  # times less effort, if the macros have more area than the die
HEAP_VIOLATIONS = 4  # violations for each macro, past which the macros are spread out first
SPREADING_SHARE = 0.3  # of the time, at most
MOVING_COST = 1.0  # in a macro's own sides: what moving it at all adds to `_disturbance`


def legalise(
    placement: Placement,
    *,
    movable: Iterable[str] | None = None,
    keep: Iterable[str] = (),
    seconds: float | None = None,
) -> Placement:
    """A legal placement close to this one, which comes back as it is if it is legal.

    Only the macros and clusters named in `movable` change, by default all. With too few `seconds`
    for the search, a quicker method moves the macros further. If no legal placement is found, the
    result is the best one seen, with no more violations than the input.

    Those in `keep` stay. Only the macros that are at fault then move, unless shifting others is the
    smaller change.

    Macros move, turn or change shape, whichever takes them less far. One in a forbidden
    orientation or shape takes the nearest allowed one, about the same centre. A fixed macro is put
    back, a cluster is pulled onto the die, and what is missing starts at the centre of its nets.
    A macro larger than the die is left as it is, and one larger than its fence stays outside it.
    An array is laid out about the middle of its members, and then moves as a piece.
    """
    deadline = Deadline(seconds)
    kept = chosen_names(placement, keep)
    names = chosen_names(placement, movable) - kept
    if not kept:
        return _legalised(placement, names, deadline)
    _check_kept(placement, kept)
    in_the_way = names & grade(placement.design, placement).offenders
    few = _legalised(placement, in_the_way, deadline.part(0.5))
    return min(few, _legalised(placement, names, deadline), key=partial(_disturbance, placement))


def _check_kept(placement: Placement, kept: set[str]) -> None:
    """Refuse to keep macros that are at fault whatever the others do."""
    design = placement.design
    standing = {name: at for name, at in placement.macros.items() if name in kept}
    at_fault = grade(design, Placement(design, standing)).offenders & standing.keys()
    whole = grade(design, placement)
    if faulty := at_fault & whole.offenders:
        free = {macro.name for macro in design.macros if not macro.fixed} - kept
        words = ((reason, set(reason.replace(",", " ").split())) for reason in whole.reasons)
        reasons = (reason for reason, named in words if named & faulty and not named & free)
        raise InputError(
            f"{some_of(sorted(faulty))} cannot be kept, as {next(reasons, 'that is illegal')}; "
            "mend that, or keep fewer"
        )


def _disturbance(before: Placement, after: Placement) -> tuple[int, float]:
    """The violations, and then the distance moved, plus a part of its size for each that moved."""
    old, new = geometry(before), geometry(after)
    distances = np.nan_to_num(abs(new.low - old.low).sum(axis=1))
    sides = np.sqrt(old.shape.prod(axis=1))
    return count_violations(after), float((distances + MOVING_COST * sides * (distances > 0)).sum())


def _legalised(placement: Placement, names: set[str], deadline: Deadline) -> Placement:
    # A heap's overlaps take long to count, so counting stops here.
    enough = HEAP_VIOLATIONS * len(placement.design.macros) + 1
    before = count_violations(placement, enough)
    if not before:
        return placement
    check_constraints(placement.design)
    whole = _completed(placement, names)
    completed = before if whole is placement else count_violations(whole, enough)
    searching = deadline.at(1.0, -finishing_seconds(placement.design))
    best = _separated(whole, names, completed, searching)
    fewest = count_violations(best)
    for earlier, violations in ((whole, completed), (placement, before)):
        if enough <= violations <= fewest:
            violations = count_violations(earlier, fewest + 1)
        if violations <= fewest:
            best, fewest = earlier, violations
    return best


def _completed(placement: Placement, names: set[str]) -> Placement:
    """Fixed macros where they belong, nothing missing, and clusters centred on the die."""
    design = placement.design
    die = design.die
    macros = dict(placement.macros)
    clusters = dict(placement.clusters)
    if is_whole(placement) and not design.clusters and not any(m.fixed for m in design.macros):
        return placement
    targets = _net_centres(placement).tolist()
    for macro, (x, y) in zip(design.macros, targets, strict=False):
        if macro.name not in names:
            continue
        if macro.fixed is None and macro.name not in macros:
            macros[macro.name] = Position(x - macro.width / 2, y - macro.height / 2)
        elif macro.fixed is not None and macro.name in macros:
            macros[macro.name] = macro.fixed
    for cluster, (x, y) in zip(design.clusters, targets[len(design.macros) :], strict=False):
        if cluster.name in names:
            default = Position(x - cluster.width / 2, y - cluster.height / 2)
            at = clusters.get(cluster.name, default)
            half = np.array(outline(cluster, at)) / 2
            corner = np.clip([at.x, at.y], -half, [die.width, die.height] - half)
            clusters[cluster.name] = moved(at, corner, design.tolerance / 2)
    return Placement(design, macros, clusters)


def _net_centres(placement: Placement) -> Floats:
    """For each node, the weighted mean of its nets' centres, or else the die's centre."""
    design = placement.design
    nodes = geometry(placement)
    pins = pin_table(design)
    die = np.array([design.die.width, design.die.height])
    targets = np.tile(die / 2, (len(nodes.low), 1))
    if design.nets and not nodes.placed.all():
        centres = np.mean(net_boxes(design, nodes), axis=0)[pins.net]
        weights = pins.weights[pins.net] * ~np.isnan(centres[:, 0])
        total = np.bincount(pins.node, weights, len(targets))
        for axis in (0, 1):
            sums = np.bincount(pins.node, weights * np.nan_to_num(centres[:, axis]), len(targets))
            np.divide(sums, total, out=targets[:, axis], where=total > 0)
    return targets.clip(0, die)


def _separated(
    placement: Placement, names: set[str], violations: int, deadline: Deadline
) -> Placement:
    """Every macro that may move in a legal form, on the die and the pitch, and clear of others."""
    design = placement.design
    if relations_of(design):
        placement = with_pieces_formed(placement, names)
        names = names - sites_beside_held(placement, names).keys()
    choices = {
        i: found
        for i, macro in enumerate(design.macros)
        if macro.fixed is None
        and macro.name in names
        and (found := forms_of(design, macro, placement.macros[macro.name]))
    }
    if not choices:
        return placement
    _keep_shared_outlines(placement, choices)
    macros = [design.macros[i] for i in choices]
    forms = np.array([form for found in choices.values() for form in found], FORM)
    owner = np.repeat(np.arange(len(macros)), [len(found) for found in choices.values()])
    space = FreeSpace(design)
    kept, fits_nowhere = space.admitted(forms["zone"], sizes_of(forms).T.copy(), owner)
    ways = list(compress((way for found in choices.values() for way in found.values()), kept))
    forms = forms[kept]
    owner = owner[kept]
    first = np.append(0, np.cumsum(np.bincount(owner)))
    preferred = forms[first[:-1]]  # a copy, which keeps the design's numbers for zones
    wanted = sizes_of(preferred)

    numbers = board_zones(design, list(choices))
    forms["zone"] = [numbers.get(zone, NO_ZONE) for zone in forms["zone"].tolist()]
    forms["zone"][fits_nowhere[owner]] = NO_ZONE
    board = board_of(placement, list(choices), design.tolerance / 2)
    ties = ties_of(placement, list(choices), np.array([CODES[way[0]] for way in ways]))
    low = board.low[:, : board.movers]
    room = board.down(board.die[:, None] - wanted).clip(0)

    def allowed(corners: Floats) -> Floats:
        return space.nearest(preferred["zone"], wanted.T, corners.clip(0, room).T).T

    corners = allowed(low + (board.size[:, : board.movers] - wanted) / 2)
    np.copyto(corners, low, where=ties.piece != NO_ROW)
    low[:] = board.nearest(corners).clip(0, room)
    board.set_forms(forms[first[:-1]])
    movers = Movers(np.ascontiguousarray(corners + wanted / 2), forms, first, first[:-1].copy())

    effort = min(MAX_EFFORT, EFFORT_PER_MACRO * board.movers)
    die_with_halos = (board.die + 2 * board.halo.max()).prod()
    if sum(map(padded_area, macros)) > die_with_halos * (1 + 1e-6):
        effort /= HOPELESS
    start = None
    if violations > HEAP_VIOLATIONS * board.movers:
        start = spread(board, movers.centres, deadline.part(SPREADING_SHARE))
        if space.walls:
            start[:] = allowed(start - wanted / 2) + wanted / 2
        for leader in np.flatnonzero(ties.beyond.any(axis=0)):
            start[:, leader] = (start - ties.offset)[:, ties.leader == leader].mean(axis=1)
    separate(board, movers, ties, effort, start, deadline)

    positions = {}
    for macro, row, corner in zip(macros, movers.taken, low.T.tolist(), strict=True):
        at = placement.macros[macro.name]
        orientation, shape = ways[row]
        if (orientation, shape) != (at.orientation, (at.width, at.height)):
            at = Position(at.x, at.y, orientation, *shape)
        positions[macro.name] = moved(at, corner, board.gap / 4)
    return updated(placement, positions)


def _keep_shared_outlines(placement: Placement, choices: dict[int, Forms]) -> None:
    """Drop the forms that would change a shared outline. A member of an array keeps only one."""
    design = placement.design
    in_arrays = {i for array in relations_of(design, ARRAY) for i in array.macros}
    for i in choices.keys() & {i for members in shape_classes(design) for i in members}:
        macro = design.macros[i]
        size = outline(macro, placement.macros[macro.name])
        alike = [
            (form, way)
            for form, way in choices[i].items()
            if np.allclose(form[:2], size, rtol=0, atol=design.tolerance / 2)
        ]
        choices[i] = dict(alike[:1] if i in in_arrays else alike) or choices[i]
