"""The cost of the ICCAD 2026 FloorSet contest (rules version 10), without its time factor."""

import math
from dataclasses import asdict, dataclass

import numpy as np

from floorplan_env.errors import InputError
from floorplan_env.grader import is_clear, is_legal, is_off_die, shape_fault
from floorplan_env.model.checks import check_type
from floorplan_env.model.contest import SIDES, TOUCH_TOLERANCE, Contest
from floorplan_env.model.design import Design, node_names
from floorplan_env.model.geometry import Floats, Geometry, Ints, geometry, hpwl
from floorplan_env.model.placement import Placement

GAP_WEIGHT = 0.5
VIOLATION_WEIGHT = 2.0
INFEASIBLE = 10.0
MOST_FEASIBLE = INFEASIBLE - 1e-6
SHAPE_DIGITS = 4  # to which two shapes must agree


@dataclass(frozen=True)
class FloorSetCost:
    """A FloorSet `cost` and its parts. It is 1 at best, and 10 for an illegal placement.

    A gap is negative if the placement beats the reference, which earns nothing. `boundary`,
    `abutting` and `same_shape` count the soft constraints' violations, of `most_violations`.
    """

    cost: float
    hpwl_gap: float
    area_gap: float
    boundary: int
    abutting: int
    same_shape: int
    most_violations: int

    @property
    def violations(self) -> int:
        return self.boundary + self.abutting + self.same_shape

    def summary(self) -> dict[str, float]:
        return asdict(self)


def contest_of(design: Design) -> Contest:
    if design.contest is None:
        raise InputError(
            f"{design.name}: is no FloorSet case, so it has no such cost; "
            "give one such as floorset:21, or choose another objective"
        )
    return design.contest


def check_within_bounds(placement: Placement) -> None:
    """Refuse what only the contest's rules allow, as no environment can hold it."""
    design = placement.design
    if design.contest is None:
        return
    gap = design.tolerance
    is_off = is_off_die(design, geometry(placement))
    for i, macro in enumerate(design.macros):
        at = None if macro.fixed else placement.macros.get(macro.name)
        if at and (fault := "is off the die" if is_off[i] else shape_fault(macro, at, gap)):
            raise InputError(
                f"{macro.name} {fault}, which no environment allows, even on a FloorSet case; "
                "take a placement from another agent than anneal"
            )


def side_bits(design: Design) -> Ints:
    """For each macro, FloorSet's bits for the sides that it must touch."""
    sides = dict(contest_of(design).boundary)
    return np.array(
        [sum(1 << SIDES.index(side) for side in sides.get(m.name, ())) for m in design.macros]
    )


def floorset_cost(placement: Placement) -> FloorSetCost:
    """The contest's cost of a placement of a [FloorSet](../floorset.md) case, as it stands."""
    check_type(Placement, "placement", placement)
    return _cost(placement.design, geometry(placement), is_legal(placement))


def episode_cost(design: Design, nodes: Geometry) -> float:
    """That cost of an environment's placement, whose shapes and preplaced blocks are right."""
    return _cost(design, nodes, is_clear(design, nodes)).cost


def _cost(design: Design, nodes: Geometry, is_feasible: bool) -> FloorSetCost:
    """A block with no place misses the boundary, and is a piece of its own."""
    contest = contest_of(design)
    count = len(design.macros)
    places = {name: i for i, name in enumerate(node_names(design))}
    low = nodes.low[:count]
    high = nodes.high[:count]
    box_low = np.fmin.reduce(low)
    box_high = np.fmax.reduce(high)
    area = float(np.nan_to_num(box_high - box_low).prod())
    hpwl_gap = hpwl(design, nodes) / contest.reference_hpwl - 1
    area_gap = area / contest.reference_area - 1

    # In the order of `SIDES`.
    distances = np.hstack([low - box_low, box_high - high])[:, [0, 2, 3, 1]]
    touches = distances < TOUCH_TOLERANCE
    bits = 1 << np.arange(len(SIDES))
    must_touch = (side_bits(design)[:, None] & bits) > 0
    boundary = int((must_touch & ~touches).any(axis=1).sum())
    groups = [[places[name] for name in group] for group in contest.abutting]
    abutting = sum(_count_pieces(low[group], high[group]) - 1 for group in groups)
    shapes = [tuple(round(size, SHAPE_DIGITS) for size in row) for row in nodes.shape.tolist()]
    same_shape = sum(len({shapes[places[n]] for n in group}) - 1 for group in contest.same_shape)

    share = (boundary + abutting + same_shape) / max(contest.most_violations, 1)
    quality = 1 + GAP_WEIGHT * (max(hpwl_gap, 0.0) + max(area_gap, 0.0))
    cost = min(quality * math.exp(VIOLATION_WEIGHT * share), MOST_FEASIBLE)
    return FloorSetCost(
        cost=cost if is_feasible else INFEASIBLE,
        hpwl_gap=hpwl_gap,
        area_gap=area_gap,
        boundary=boundary,
        abutting=abutting,
        same_shape=same_shape,
        most_violations=contest.most_violations,
    )


def _count_pieces(low: Floats, high: Floats) -> int:
    """As in a union of polygons, any gap parts two blocks, and a corner does not join them."""
    depth = np.minimum(high[:, None], high) - np.maximum(low[:, None], low)
    abut = (depth >= 0).all(axis=2) & (depth > 0).any(axis=2)
    joined = abut | np.eye(len(low), dtype=np.bool_)
    for _ in range(len(low).bit_length()):  # each squaring doubles the length of the paths
        joined = joined @ joined
    return len(set(joined.argmax(axis=1).tolist()))
