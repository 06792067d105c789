"""A small pipeline whose slacks are known."""

from dataclasses import replace

import floorplan_env as fe
from floorplan_env import MacroTiming, Pin, Position

PIPE = fe.Design(
    "pipe",
    fe.Die(100, 100),
    (
        fe.Macro("fetch", 10, 10, timing=MacroTiming(0.1, 0.05, clock="core"), power_mw=3),
        fe.Macro("alu", 10, 10, timing=MacroTiming(0.4, registered=False), power_mw=1.5),
        fe.Macro("ram", 10, 10, timing=MacroTiming(0.25, 0.08)),
    ),
    (
        fe.Net((Pin("in"), Pin("fetch"))),
        fe.Net((Pin("fetch", 5, 0), Pin("alu", -5, 0)), weight=2),
        fe.Net((Pin("alu"), Pin("ram"))),
        fe.Net((Pin("ram"), Pin("out"))),
    ),
    (fe.Terminal("in", 0, 5), fe.Terminal("out", 100, 55)),
    timing=fe.DesignTiming(1.0, 0.005, 0.002, 0.01),
)
SPOTS = {"fetch": Position(10, 0), "alu": Position(60, 0), "ram": Position(60, 50)}
PLACED = fe.Placement(PIPE, SPOTS)  # wires of 15, 40, 50 and 35


def under(*corners, design=PIPE):
    return fe.Placement(fe.load_design(design, intent=fe.Intent(fe.Constraints(corners))), SPOTS)


def changed(**parts):
    return fe.Placement(replace(PIPE, **parts), SPOTS)
