"""The outline and the slicing tree that a cycle begins with."""

import math

import numpy as np

from floorplan_agents.anneal.slicing.kernels.moves import anchored
from floorplan_agents.anneal.slicing.kernels.slicing_records import (
    ANCHORS,
    BOTTOM,
    LEFT,
    NODE,
    PREPLACED,
    RIGHT,
    TOP,
)
from floorplan_agents.anneal.slicing.problem import SlicingProblem
from floorplan_env.kernels.records import Array
from floorplan_env.model.geometry import Floats, Ints

FIRST_AREA = 1.04  # of the outline, for each unit of blocks


def first_tree(problem: SlicingProblem, random: np.random.Generator) -> Array:
    """Blocks are halved again and again by where they stand, or else by a random place."""
    count = problem.count
    nodes = np.zeros(2 * count, NODE)
    nodes[:count] = problem.leaves
    sides = problem.blocks["sides"]
    anchors = random.integers(ANCHORS, size=count).tolist()
    nodes["anchor"][:count] = list(map(anchored, anchors, sides.tolist()))

    size = _outline_size(problem)
    outline = nodes[-1]
    outline["right"], outline["top"] = size
    outline["area"] = np.inf  # so that no move climbs to it
    places = random.random((count, 2)) * size
    for axis, (low, high) in enumerate(((LEFT, RIGHT), (BOTTOM, TOP))):
        places[sides & low > 0, axis] = 0.0
        places[sides & high > 0, axis] = size[axis]
    places = np.where(np.isnan(problem.centres[:count]), places, problem.centres[:count])
    cuts = iter(range(count, len(nodes)))

    def halve(blocks: Ints, parent: int, size: Floats) -> int:
        n = int(blocks[0]) if len(blocks) == 1 else next(cuts)
        nodes[n]["parent"] = parent
        if len(blocks) > 1:
            axis = int(size.argmax())
            halves = np.array_split(blocks[np.argsort(places[blocks, axis])], 2)
            size = size / np.where(np.arange(2) == axis, 2, 1)
            nodes[n]["vertical"] = axis == 0
            nodes[n]["first"] = halve(halves[0], n, size)
            nodes[n]["second"] = halve(halves[1], n, size)
        return n

    outline["first"] = halve(np.arange(count), len(nodes) - 1, size)
    return nodes


def _outline_size(problem: SlicingProblem) -> Floats:
    """Shaped as the die is, but around the preplaced blocks, and up to any that need its edge."""
    area = FIRST_AREA * problem.area
    right = max(float(problem.leaves["least_right"].max()), 1.0)
    top = max(float(problem.leaves["least_top"].max()), 1.0)
    sides = np.bitwise_or.reduce(problem.blocks["sides"][problem.blocks["kind"] == PREPLACED])
    width = math.sqrt(area * problem.extent[0] / problem.extent[1])
    if sides & RIGHT:
        width = right
    elif sides & TOP or width * top > area:
        width = area / top
    width = max(width, right)
    return np.ceil([width, max(area / width, top)])
