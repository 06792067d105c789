"""The rules of the FloorSet contest."""

import math

from floorplan_bench.leaderboard.plain.shapes import Body, Box, bodies_of, wirelength
from floorplan_env.model.parts import Macro
from floorplan_env.model.placement import Placement

PLACE_IN_BOX = {"left": 0, "bottom": 1, "right": 2, "top": 3}


def is_misshapen(macro: Macro, body: Body) -> bool:
    width, height = body.shape
    if macro.soft_area is None:
        return abs(width - macro.width) > 1e-4 or abs(height - macro.height) > 1e-4
    return abs(width * height - macro.soft_area) / macro.soft_area > 0.01


def feasible_cost(placement: Placement) -> float:
    """The cost of a legal placement."""
    design = placement.design
    rules = design.contest
    assert rules
    bodies = bodies_of(placement)
    lefts, bottoms, rights, tops = zip(*(bodies[m.name].box for m in design.macros), strict=True)
    around = min(lefts), min(bottoms), max(rights), max(tops)
    area = (around[2] - around[0]) * (around[3] - around[1])
    gaps = max(0, (area - rules.reference_area) / rules.reference_area)
    gaps += max(0, (wirelength(design.nets, bodies) - rules.reference_hpwl) / rules.reference_hpwl)

    missed = 0
    most = len(rules.boundary)
    for name, sides in rules.boundary:
        places = [PLACE_IN_BOX[side] for side in sides]
        missed += any(abs(bodies[name].box[k] - around[k]) >= 1e-6 for k in places)
    for group in rules.abutting:
        missed += _pieces([bodies[name].box for name in group]) - 1
        most += len(group) - 1
    for group in rules.same_shape:
        missed += len({tuple(round(size, 4) for size in bodies[name].shape) for name in group}) - 1
        most += len(group) - 1
    return min((1 + gaps / 2) * math.exp(2 * missed / max(most, 1)), 9.999999)


def _pieces(boxes: list[Box]) -> int:
    pieces: list[list[Box]] = []
    for box in boxes:
        touched = [piece for piece in pieces if any(_abut(box, other) for other in piece)]
        pieces = [piece for piece in pieces if piece not in touched]
        pieces.append([box, *(other for piece in touched for other in piece)])
    return len(pieces)


def _abut(a: Box, b: Box) -> bool:
    shared = min(a[2], b[2]) - max(a[0], b[0]), min(a[3], b[3]) - max(a[1], b[1])
    return min(shared) >= 0 and max(shared) > 0
