"""The proxy cost, as `docs/proxy.md` states it."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from floorplan_bench.leaderboard.plain.shapes import bodies_of, points_of, wirelength
from floorplan_env.model.placement import Placement
from floorplan_env.model.routing import Routing

Bin = tuple[int, int]  # column and row
Run = tuple[str, int, int, int]  # "h" or "v", its row or column, and its two ends


class Cost(NamedTuple):
    terms: dict[str, float]
    fill: dict[Bin, float]
    ratios: dict[tuple[str, int, int], float]  # by direction, column and row


def cost(placement: Placement, grid: Routing) -> Cost:
    design = placement.design
    bodies = bodies_of(placement)
    width = design.die.width / grid.columns
    height = design.die.height / grid.rows
    weights: dict[Run, float] = defaultdict(float)
    for net in design.nets:
        bins = [
            (_line(x, width, grid.columns), _line(y, height, grid.rows))
            for x, y in points_of(net, bodies)
        ]
        for run in _runs(list(dict.fromkeys(bins))):
            weights[run] += net.weight

    demand: dict[tuple[str, int, int], float] = defaultdict(float)
    for (way, line, *ends), weight in weights.items():
        count = grid.rows if way == "h" else grid.columns
        near = range(max(0, line - grid.smoothing), min(count, line + grid.smoothing + 1))
        for step in range(min(ends), max(ends)):
            for i in near:
                key = (way, step, i) if way == "h" else (way, i, step)
                demand[key] += weight / len(near)

    fill: dict[Bin, float] = defaultdict(float)
    macros = {macro.name for macro in design.macros}
    for name, ((left, bottom, right, top), _, _) in bodies.items():
        columns, last_column = _covers(left, right, width, grid.columns)
        rows, last_row = _covers(bottom, top, height, grid.rows)
        for column, across in columns.items():
            for row, up in rows.items():
                fill[column, row] += across * up / (width * height)
                if name in macros:
                    demand["h", column, row] += up * grid.macro_horizontal * (column != last_column)
                    demand["v", column, row] += across * grid.macro_vertical * (row != last_row)

    capacity = {"h": height * grid.horizontal, "v": width * grid.vertical}
    ratios = {key: value / capacity[key[0]] for key, value in demand.items()}
    count = grid.columns * grid.rows
    longest = (design.die.width + design.die.height) * sum(net.weight for net in design.nets)
    terms = {
        "wirelength": wirelength(design.nets, bodies) / longest if longest else 0.0,
        "density": _mean_of_highest(fill.values(), count // 10) / 2,
        "congestion": _mean_of_highest(ratios.values(), 2 * count // 20),
    }
    terms["total"] = terms["wirelength"] + (terms["density"] + terms["congestion"]) / 2
    return Cost(terms, fill, ratios)


def _line(at: float, size: float, count: int) -> int:
    return min(max(math.floor(at / size), 0), count - 1)


def _runs(bins: list[Bin]) -> list[Run]:
    elbows = [(bins[0], other) for other in bins[1:]]
    if len(bins) == 3:
        a, b, c = sorted(bins)
        stairs = a[0] < b[0] < c[0] and min(a[1], c[1]) < b[1] < max(a[1], c[1])
        if not (stairs or (a[0] < b[0] == c[0] and a[1] < b[1]) or b[1] == c[1]):
            first, (_, row), last = sorted(bins, key=lambda p: (p[1], p[0]))
            return [("h", row, a[0], c[0]), ("v", *first, row), ("v", *last, row)]
        elbows = [(a, b), (b, c)]
    return [r for p, q in elbows for r in (("h", p[1], p[0], q[0]), ("v", q[0], p[1], q[1]))]


def _covers(
    low: float, high: float, size: float, count: int
) -> tuple[dict[int, float], int | None]:
    """The length covered in each line of bins, and the last line if an end is covered partly."""
    lines = range(_line(low, size, count), _line(high, size, count) + 1)
    lengths = {i: min(high, (i + 1) * size) - max(low, i * size) for i in lines}
    covered = {i: length for i, length in lengths.items() if length > 1e-9 * size}
    ends = list(covered.values())
    ragged = len(ends) > 1 and min(ends[0], ends[-1]) < size - 1e-5
    return covered, max(covered) if ragged else None


def _mean_of_highest(values: Iterable[float], count: int) -> float:
    return sum(sorted(values, reverse=True)[: max(1, count)]) / max(1, count)
