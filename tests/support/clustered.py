"""Random designs with clusters."""

from dataclasses import replace

import floorplan_env as fe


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
