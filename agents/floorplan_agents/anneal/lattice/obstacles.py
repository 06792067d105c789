"""What the moving macros must keep off, on the lattice."""

from typing import NamedTuple

import numpy as np

from floorplan_agents.anneal.lattice.kernels.lattice_records import NO_ZONE
from floorplan_agents.bounds import FreeSpace
from floorplan_env import Design, Macro
from floorplan_env.kernels.layout import Array
from floorplan_env.model.geometry import Floats, Geometry, blockage_corners, halo_corners


class Obstacles(NamedTuple):
    """Blockages, then the macros that stand still with their halos, then keep-outs."""

    edges: Floats  # rows of left, bottom, right and top
    wall: Array  # whether a halo may hang over it
    zone: Array  # the number of the zone that a keep-out binds; else NO_ZONE
    numbers: dict[int, int]  # by zone


def obstacles_of(
    design: Design, moving: list[Macro], held: Geometry, space: FreeSpace
) -> Obstacles:
    die, placed = np.tile([design.die.width, design.die.height], 2), held.placed
    reach = max(max(macro.halo) for macro in moving)  # a macro this far off the die still counts
    zones = dict.fromkeys(space.zone_of[macro.name] for macro in moving)
    named = [zone for zone in zones if zone in space.walls]
    numbers = {zone: NO_ZONE + 1 + number for number, zone in enumerate(named)}
    groups = [
        np.hstack(blockage_corners(design)).clip(0, die),
        np.hstack(halo_corners(design, held))[placed[: len(design.macros)]].clip(
            -reach, die + reach
        ),
        *(np.hstack(space.walls[zone]).clip(0, die) for zone in named),
    ]
    edges, counts = np.vstack(groups), [len(group) for group in groups]
    solid = (edges[:, 2:] - edges[:, :2] > design.tolerance).all(axis=1)
    wall = np.repeat(np.arange(len(groups)) != 1, counts)
    zone = np.repeat([NO_ZONE, NO_ZONE, *numbers.values()], counts)
    return Obstacles(edges[solid], wall[solid], zone[solid], numbers)
