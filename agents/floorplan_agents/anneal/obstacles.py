"""What the moving macros must keep off, on the lattice."""

from typing import NamedTuple

import numpy as np

from floorplan_agents.anneal.kernels.layout import UNFENCED
from floorplan_agents.bounds import FreeSpace
from floorplan_env import Design, Macro
from floorplan_env.kernels.layout import Array
from floorplan_env.model.geometry import Floats, Geometry, blockage_corners, halo_corners


class Obstacles(NamedTuple):
    """Blockages, then the macros that stand still with their halos, then keep-outs."""

    edges: Floats  # rows of left, bottom, right and top
    wall: Array  # whether a halo may hang over it
    fence: Array  # the number of the fence that a keep-out binds; else UNFENCED
    numbers: dict[int, int]  # by zone


def obstacles_of(
    design: Design, moving: list[Macro], held: Geometry, fences: FreeSpace
) -> Obstacles:
    die, placed = np.tile([design.die.width, design.die.height], 2), held.placed
    reach = max(max(macro.halo) for macro in moving)  # a macro this far off the die still counts
    zones = dict.fromkeys(fences.zone_of[macro.name] for macro in moving)
    named = [zone for zone in zones if zone in fences.walls]
    numbers = {fence: UNFENCED + 1 + number for number, fence in enumerate(named)}
    groups = [
        np.hstack(blockage_corners(design)).clip(0, die),
        np.hstack(halo_corners(design, held))[placed[: len(design.macros)]].clip(
            -reach, die + reach
        ),
        *(np.hstack(fences.walls[fence]).clip(0, die) for fence in named),
    ]
    edges, counts = np.vstack(groups), [len(group) for group in groups]
    solid = (edges[:, 2:] - edges[:, :2] > design.tolerance).all(axis=1)
    wall = np.repeat(np.arange(len(groups)) != 1, counts)
    fence = np.repeat([UNFENCED, UNFENCED, *numbers.values()], counts)
    return Obstacles(edges[solid], wall[solid], fence[solid], numbers)
