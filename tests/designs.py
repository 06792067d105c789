"""Small random designs that use every feature, and helpers to play them."""

import numpy as np

import floorplan_env as fe
from naive import TURNS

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
