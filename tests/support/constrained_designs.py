"""Small designs that have every kind of placement constraint."""

import numpy as np

import floorplan_env as fe
from floorplan_bench.leaderboard.plain.score import figures

EVERY_KIND = (
    fe.KeepOutArea("port", "*", [(16, 0, 8, 6)]),
    fe.OnEdge("phy", "phy", "right"),
    fe.OnEdge("pll", "pll", "top_left"),
    fe.MacroArray("banks", "bank*", columns=3, spacing=(2, 0)),
    fe.Abutting("core", "core*"),
    fe.Together("near", ["io0", "io1", "io2"], within=5),
    fe.SameShape("twins", ["io0", "io1"]),
    fe.Channel("channel", "*", 2),
    fe.Stay("rom", "rom", {"rom": fe.Position(0, 0)}),
)


def small_chip(constraints=EVERY_KIND, *, pitch=1, scale=1.0, halo=0.0, soft=False, seed=0):
    """`scale` stretches the macros off whole numbers, and `soft` frees the shapes of some."""
    sizes = {"phy": (3, 6), "pll": (3, 3), "rom": (4, 3), "spare0": (2, 5), "spare1": (3, 3)}
    sizes |= {f"bank{i}": (4, 3) for i in range(6)}
    sizes |= {"core0": (5, 4), "core1": (3, 4), "core2": (2, 3), "core3": (4, 4)}
    sizes |= {"io0": (2, 4), "io1": (2, 4), "io2": (3, 2)}
    macros = [
        fe.Macro.soft(name, width * height * scale**2, (0.4, 2.5))
        if soft and name.startswith(("io", "core", "phy"))
        else fe.Macro(name, width * scale, height * scale, halo=halo)
        for name, (width, height) in sizes.items()
    ]
    random = np.random.default_rng(seed)
    terminals = [fe.Terminal("west", 0, 20), fe.Terminal("south", 30, 0)]
    names = [*sizes, "west", "south"]
    nets = [fe.Net([fe.Pin(str(n)) for n in random.choice(names, 3, False)]) for _ in range(24)]
    die = fe.Die(40, 40)
    return fe.Design("small", die, macros, nets, terminals, pitch=pitch, constraints=constraints)


VARIANTS = {
    "whole": {},
    "fractional": {"pitch": None, "scale": 1.013, "halo": 0.35},
    "pitched": {"pitch": 0.25, "scale": 1.013, "halo": 0.3},
    "uneven halos": {"pitch": 0.5, "halo": (1, 0, 0, 0.5)},
    "soft": {"pitch": None, "soft": True},
}


def scattered(design, seed):
    """Every macro somewhere on the die, whatever it overlaps."""
    random = np.random.default_rng(seed)
    macros = {
        macro.name: fe.Position(*random.integers(0, 34, 2).tolist(), str(random.choice(["N", "W"])))
        for macro in design.macros
        if not macro.fixed
    }
    return fe.Placement(design, macros)


def assert_legal(placement):
    """By the grader, and by the checker that shares nothing with it."""
    assert fe.grade(placement.design, placement).reasons == ()
    assert figures(placement)["violations"] == 0
