"""Random designs with clusters, and PROXY.md's cost as plain loops that share no code with it."""

import math
from collections import Counter
from dataclasses import replace

import floorplan_env as fe
from naive import TURNS


def with_clusters(design, rng):
    """Adds clusters, nets on them, and bins of an odd shape."""
    side = min(design.die.width, design.die.height) / 5
    clusters = [
        fe.Cluster(f"c{i}", *rng.uniform(0.1, 1, 2) * side) for i in range(rng.integers(1, 12))
    ]
    names = [node.name for node in (*design.macros, *design.terminals, *clusters)]
    nets = [
        fe.Net([fe.Pin(str(name)) for name in rng.choice(names, pins)], rng.uniform(0.5, 2))
        for pins in rng.choice([2, 3, 3, 4, 12], rng.integers(1, 15))
    ]
    columns, rows, smoothing = rng.integers([1, 1, 0], [14, 14, 4]).tolist()
    routing = fe.Routing(columns, rows, *rng.uniform(1, 3, 2), *rng.uniform(0, 1, 2), smoothing)
    return replace(design, clusters=clusters, nets=[*design.nets, *nets], routing=routing)


def small_chip(rng, macros=12, clusters=40):
    """Flip-only memories around a chain of clusters, with ports on the left edge."""
    rams = [fe.Macro(f"ram{i}", 18, 14, ("N", "FN", "FS", "S"), halo=0.5) for i in range(macros)]
    cells = [fe.Cluster(f"c{i}", 6, 6) for i in range(clusters)]
    ports = [fe.Terminal(f"p{i}", 0, 40 + 2 * i) for i in range(10)]
    nets = [fe.Net([fe.Pin(f"c{i}"), fe.Pin(f"c{i + 1}")], 3) for i in range(clusters - 1)]
    nets += [fe.Net([fe.Pin(p.name), fe.Pin(f"c{i}")]) for i, p in enumerate(ports)]
    nets += [
        fe.Net([fe.Pin(ram.name, 8, 2), *(fe.Pin(c.name) for c in rng.choice(cells, 2))])
        for ram in rams
    ]
    die = fe.Die(100, 100)
    return fe.Design("chip", die, rams, nets, ports, (), cells, pitch=0.005, view="clustered")


def outlines(placement):
    """By name: left, bottom, right, top, the shape in N, and the orientation."""
    design = placement.design
    spots = [(m, placement.macros.get(m.name, m.fixed)) for m in design.macros]
    spots += [(c, placement.clusters.get(c.name)) for c in design.clusters]
    found = {t.name: (t.x, t.y, t.x, t.y, (0, 0), "N") for t in design.terminals}
    for node, at in spots:
        if at:
            shape = at.width or node.width, at.height or node.height
            width, height = map(abs, TURNS[at.orientation](*shape))
            found[node.name] = at.x, at.y, at.x + width, at.y + height, shape, at.orientation
    return found


def points(net, boxes):
    for pin in net.pins:
        if pin.node in boxes:
            left, bottom, right, top, shape, orientation = boxes[pin.node]
            scale = shape if pin.relative else (1, 1)
            dx, dy = TURNS[orientation](pin.dx * scale[0], pin.dy * scale[1])
            yield (left + right) / 2 + dx, (bottom + top) / 2 + dy


def runs(bins):
    """Each as (direction, its row or column, one end, the other). Bins are (column, row)."""
    elbows = [(bins[0], other) for other in bins[1:]]
    if len(bins) == 3:
        a, b, c = sorted(bins)
        stairs = a[0] < b[0] < c[0] and min(a[1], c[1]) < b[1] < max(a[1], c[1])
        if not (stairs or (a[0] < b[0] == c[0] and a[1] < b[1]) or b[1] == c[1]):
            first, middle, last = sorted(bins, key=lambda p: (p[1], p[0]))
            joins = [("v", *end, middle[1]) for end in (first, last)]
            return [("h", middle[1], a[0], c[0]), *joins]
        elbows = [(a, b), (b, c)]
    return [r for p, q in elbows for r in (("h", p[1], p[0], q[0]), ("v", q[0], p[1], q[1]))]


def covers(low, high, size, count):
    lengths = {i: min(high, (i + 1) * size) - max(low, i * size) for i in range(count)}
    covered = {i: length for i, length in lengths.items() if length > 1e-9 * size}
    ends = list(covered.values())
    ragged = len(ends) > 1 and min(ends[0], ends[-1]) < size - 1e-5
    return covered, max(covered) if ragged else None


def proxy(placement):
    """The three terms, the fill by (column, row), and the ratios by (direction, column, row)."""
    design, boxes = placement.design, outlines(placement)
    grid, die = design.routing, design.die
    width, height = die.width / grid.columns, die.height / grid.rows
    length, demand, fill = 0.0, Counter(), Counter()
    for net in design.nets:
        at = list(points(net, boxes))
        length += net.weight * sum(max(axis) - min(axis) for axis in zip(*at, strict=True))
        bins = [
            (
                min(max(math.floor(x / width), 0), grid.columns - 1),
                min(max(math.floor(y / height), 0), grid.rows - 1),
            )
            for x, y in at
        ]
        for way, line, *ends in runs(list(dict.fromkeys(bins))) if bins else ():
            count = grid.rows if way == "h" else grid.columns
            near = [i for i in range(count) if abs(i - line) <= grid.smoothing]
            for step in range(*sorted(ends)):
                for i in near:
                    demand[(way, step, i) if way == "h" else (way, i, step)] += net.weight / len(
                        near
                    )

    macros = {macro.name for macro in design.macros}
    for name, (left, bottom, right, top, *_) in boxes.items():
        columns, last_column = covers(left, right, width, grid.columns)
        rows, last_row = covers(bottom, top, height, grid.rows)
        for column, across in columns.items():
            for row, up in rows.items():
                fill[column, row] += across * up / (width * height)
                if name in macros:
                    demand["h", column, row] += up * grid.macro_horizontal * (column != last_column)
                    demand["v", column, row] += across * grid.macro_vertical * (row != last_row)

    capacity = {"h": height * grid.horizontal, "v": width * grid.vertical}
    ratios = Counter({key: value / capacity[key[0]] for key, value in demand.items()})

    def top(values, count):
        return sum(sorted(values.values(), reverse=True)[: max(1, count)]) / max(1, count)

    bins, weight = grid.columns * grid.rows, sum(net.weight for net in design.nets)
    wirelength = length / ((die.width + die.height) * weight)
    return (wirelength, top(fill, bins // 10) / 2, top(ratios, 2 * bins // 20)), fill, ratios
