"""Violations, wirelength, area and the score."""

from itertools import islice, pairwise, product

from floorplan_bench.leaderboard.plain.constraints import ConstraintChecker
from floorplan_bench.leaderboard.plain.floorset import feasible_cost, is_misshapen
from floorplan_bench.leaderboard.plain.shapes import (
    Body,
    Box,
    bodies_of,
    body_of,
    overlap,
    wirelength,
)
from floorplan_env.model.design import Design
from floorplan_env.model.parts import Macro
from floorplan_env.model.placement import Placement


def figures(placement: Placement, running: bool = False) -> dict[str, float]:
    """As `floorplan score` prints them. If `running`, macros still to come are no violations."""
    design, bodies = placement.design, bodies_of(placement)
    width, height = design.die.width, design.die.height
    movable = [macro for macro in design.macros if not macro.fixed]
    placed = [macro for macro in movable if macro.name in bodies]
    violations = _violations(design, bodies)
    if not running:
        violations += len(movable) - len(placed)
        violations += sum(cluster.name not in bodies for cluster in design.clusters)

    right, top = (max([0.0] + [bodies[m.name].box[side] for m in placed]) for side in (2, 3))
    area, own = right * top, sum(m.soft_area or m.width * m.height for m in placed)
    r_area = (
        0.2 * (len(placed) / len(movable) if movable else 1)
        + 0.48 * (min(1, own / area) if area else 0)
        + 0.32 * max(0, 1 - area / (width * height))
    )
    length = wirelength(design.nets, bodies)
    scale = 0.4 * (width + height) * sum(net.weight for net in design.nets)
    r_hpwl = max(0, 1 - length / scale) if scale else 1
    viability = 0.1 if violations else 1
    return {
        "legal": not violations,
        "violations": violations,
        "hpwl": length,
        "area": area,
        "score": 0.5 * max(0, 1 - violations / 2) + viability * (r_hpwl + r_area) / 4,
    }


def floorset_cost(placement: Placement) -> float:
    return feasible_cost(placement) if figures(placement)["legal"] else 10.0


def _violations(design: Design, bodies: dict[str, Body]) -> int:
    """Of what stands somewhere."""
    gap = 1e-6 if design.contest else 1e-9 * max(design.die.width, design.die.height)
    macros = [macro for macro in design.macros if macro.name in bodies]
    padded = [(macro.fixed, bodies[macro.name].padded(macro.halo)) for macro in macros]
    padded.sort(key=lambda pair: pair[1])  # from left to right
    pairs = 0
    for i, (fixed, box) in enumerate(padded):
        for also, other in islice(padded, i + 1, None):
            if other[0] >= box[2]:
                break
            pairs += overlap(box, other, gap) and not (fixed and also)
    centres = [bodies[c.name].point(0, 0) for c in design.clusters if c.name in bodies]
    checker = ConstraintChecker(design, bodies, gap)
    faulty = checker.faulty() - {macro.name for macro in macros if macro.fixed}
    faulty |= {macro.name for macro in macros if _is_faulty(design, macro, bodies[macro.name], gap)}
    return (
        pairs
        + checker.violations()
        + len(faulty)
        + sum(_is_off(design, (x, y, x, y), gap) for x, y in centres)
    )


def _is_faulty(design: Design, macro: Macro, body: Body, gap: float) -> bool:
    box, pitch = body.box, design.pitch
    if macro.fixed:
        due = body_of(macro, macro.fixed)
        pairs = zip(box[:2] + body.shape, due.box[:2] + due.shape, strict=True)
        leeway = 1e-4 if design.contest else gap
        return body.orientation != due.orientation or any(abs(a - b) > leeway for a, b in pairs)
    return bool(
        (not design.contest and _is_off(design, box, gap))
        or (pitch and any(abs(at - round(at / pitch) * pitch) > gap for at in box[:2]))
        or any(
            overlap(box, (b.x, b.y, b.x + b.width, b.y + b.height), gap) for b in design.blockages
        )
        or is_astray(design, macro, box, gap)
        or body.orientation not in macro.orientations
        or (is_misshapen(macro, body) if design.contest else _is_misshapen(macro, *body.shape, gap))
    )


def _is_off(design: Design, box: Box, gap: float) -> bool:
    return (
        min(box[:2]) < -gap or box[2] > design.die.width + gap or box[3] > design.die.height + gap
    )


def is_astray(design: Design, macro: Macro, box: Box, gap: float) -> bool:
    """Whether an outline on the die leaves its fence, or with none enters an exclusive one."""
    fences = [f for f in design.fences if (f.name == macro.fence if macro.fence else f.exclusive)]
    parts = [(x, y, x + w, y + h) for fence in fences for x, y, w, h in fence.rectangles]
    if not macro.fence:
        return any(overlap(box, part, gap) for part in parts)
    xs, ys = (sorted({b[k] for b in [box, *parts] for k in (axis, axis + 2)}) for axis in (0, 1))
    pieces = [(a, b, c, d) for (a, c), (b, d) in product(pairwise(xs), pairwise(ys))]
    return any(
        overlap(piece, box, gap) and not any(overlap(piece, part, 0) for part in parts)
        for piece in pieces
    )


def _is_misshapen(macro: Macro, width: float, height: float, gap: float) -> bool:
    if macro.aspect is None or macro.soft_area is None:
        return False
    return (
        (width + gap) * (height + gap) < macro.soft_area
        or width + gap < macro.aspect[0] * (height - gap)
        or width - gap > macro.aspect[1] * (height + gap)
    )
