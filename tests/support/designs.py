"""Small random designs that use every feature, and helpers to play them."""

from dataclasses import replace

import numpy as np

import floorplan_env as fe
from support.naive import TURNS

TIER_IDS = ["Floorplan/Easy-v0", "Floorplan/Medium-v0", "Floorplan/Hard-v0"]
ALL_KEYS = [
    "occupancy",
    "action_mask",
    "hint",
    "netlist",
    "macros",
    "action_reward",
    "progress",
    "terminal_pull",
    "pin_offsets",
]


def random_design(rng):
    whole = rng.random() < 0.5

    def length(low, high):
        return float(rng.integers(int(low), int(high) + 1)) if whole else rng.uniform(low, high)

    width, height = length(6, 30), length(6, 30)
    longest = min(width, height) * rng.choice([0.2, 0.5, 0.9])

    def macro(i):
        allowed = ("N", *(o for o in TURNS if rng.random() < 0.7))
        if i and rng.random() < 0.2:
            at = fe.Position(length(-3, width), length(-3, height), str(rng.choice(list(TURNS))))
            return fe.Macro(f"m{i}", length(1, longest), length(1, longest), fixed=at)
        if rng.random() < 0.2:
            return fe.Macro.soft(
                f"m{i}", length(1, longest**2 / 2 + 1), (rng.uniform(0.5, 1.5), 3), allowed
            )
        widest = width if rng.random() < 0.1 else longest
        return fe.Macro(f"m{i}", length(1, widest), length(1, longest), allowed)

    macros = [macro(i) for i in range(rng.integers(1, 9))]
    terminals = [
        fe.Terminal(f"t{i}", length(-9, width + 9), length(-9, height + 9))
        for i in range(rng.integers(3))
    ]
    names = [node.name for node in macros + terminals]

    def pin():
        offset = rng.uniform(-2, 2, 2) if rng.random() < 0.6 else (0, 0)
        return fe.Pin(str(rng.choice(names)), *offset, relative=bool(rng.random() < 0.2))

    nets = [
        fe.Net([pin() for _ in range(rng.integers(1, 6))], float(rng.choice([0, 0.5, 1, 1, 3])))
        for _ in range(rng.integers(8))
    ]
    blockages = [
        fe.Blockage(length(-2, width), length(-2, height), length(1, 5), length(1, 5))
        for _ in range(rng.integers(3))
    ]
    pitch = [None, None, 1, 0.35, 2][rng.integers(5)]
    return fe.Design(
        "random", fe.Die(width, height), macros, nets, terminals, blockages, pitch=pitch
    )


def bounded_design(rng):
    """A random design with halos, fences or both."""
    design, kind = random_design(rng), rng.integers(4)
    die = np.array([design.die.width, design.die.height])
    rounded = np.round if die[0] % 1 == 0 else np.asarray

    def rectangle():
        size = rounded(rng.uniform(0.3, 0.8, 2) * die)
        return *rounded(rng.uniform(-1, die - size + 1)), *size

    fences = [
        fe.Fence(f"f{i}", [rectangle() for _ in range(rng.integers(1, 4))], rng.random() < 0.3)
        for i in range(rng.integers(1, 3) if kind else 0)
    ]

    def bounded(macro):
        halo = rounded(rng.uniform(0, 2, 4) * (rng.random(4) < 0.7))
        if macro.aspect or kind == 1 or (macro is not design.macros[0] and rng.random() < 0.2):
            halo *= 0
        elif macro is design.macros[0]:
            halo[0] = 1
        fence = fences[rng.integers(len(fences))].name if fences and rng.random() < 0.5 else None
        return replace(macro, halo=halo.tolist(), fence=fence)

    return replace(design, macros=[bounded(macro) for macro in design.macros], fences=fences)


def chip(rng, count=133, fill=0.7, fenced=False):
    """SRAMs that may only flip, with uneven halos, on a fine pitch among blockages.

    With their halos they take `fill` of the die.
    """
    sides = np.array([(19.27, 11.93), (13.11, 23.71), (28.03, 17.39)])[rng.choice(3, count)]
    halo = np.array([1.0, 0.5, 2.0, 0.75])
    scale = 350 * (fill / (sides + halo[:2] + halo[2:]).prod(axis=1).sum()) ** 0.5
    sides, halo = (sides * scale).round(3), (halo * scale).round(3).tolist()
    fences = [
        fe.Fence("corner", [(0, 200, 150.3, 150), (0, 150.2, 70.1, 60)], exclusive=True),
        fe.Fence("band", [(180.7, 20, 160, 130.9)]),
    ]
    names = ["corner", "band", "corner", "band", *[None] * 8] if fenced else [None]
    macros = [
        fe.Macro(f"ram{i}", *size, ("N", "FN", "FS", "S"), halo=halo, fence=names[i % len(names)])
        for i, size in enumerate(sides)
    ]
    nets = [fe.Net([fe.Pin(m.name, 1, 2) for m in rng.choice(macros, 3)]) for _ in range(count)]
    macros += [
        fe.Macro("pll", 20, 20, fixed=fe.Position(340, 170), halo=3),
        fe.Macro("pad", 30, 10, fixed=fe.Position(100, -10.5)),
    ]
    blockages = [fe.Blockage(x, y, 1.3, 0.7) for x in range(5, 350, 12) for y in (0, 349.3)]
    blockages += [fe.Blockage(*rng.uniform(0, 340, 2), 6.1, 4.3) for _ in range(5)]
    die, fences = fe.Die(350, 350), fences if fenced else ()
    return fe.Design("chip", die, macros, nets, blockages=blockages, pitch=0.005, fences=fences)


def legal_actions(masks, rng):
    """A random allowed action for one mask, or for each of a batch."""
    return (masks * (1 + rng.random(masks.shape))).argmax(axis=-1)


def assert_same(a, b):
    """Equality of nested results, dtypes included."""
    if isinstance(a, dict):
        assert a.keys() == b.keys()
        for key in a:
            assert_same(a[key], b[key])
    elif isinstance(a, tuple | list) or (isinstance(a, np.ndarray) and a.dtype == object):
        for left, right in zip(a, b, strict=True):
            assert_same(left, right)
    else:
        np.testing.assert_array_equal(a, b, strict=True)


def scattered(design, rng):
    """Anywhere, off the die too, and with some left out."""

    def spots(nodes):
        reach = [design.die.width, design.die.height]
        return {
            node.name: fe.Position(*rng.uniform(-2, reach), str(rng.choice(list(TURNS))))
            for node in nodes
            if rng.random() < 0.9
        }

    return fe.Placement(design, spots(design.macros), spots(design.clusters))
