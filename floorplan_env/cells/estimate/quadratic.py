"""The placement of least squared wirelength, from which cell placers start."""

import numpy as np

from floorplan_env.cells.estimate.coarsening import Nets
from floorplan_env.cells.graph import sums_by
from floorplan_env.model.geometry import Flags, Floats

MOST_ITERATIONS = 100
TOLERANCE = 1e-6  # of the squared residual, as a share of the first


def quadratic_placement(nets: Nets, centres: Floats, moving: Flags) -> Floats:
    """The centres, with those of the `moving` nodes where springs to each net's mean hold them.

    Conjugate gradients solve it, so nodes that reach nothing fixed stay about where they are.
    """
    degrees = nets.degrees
    starts = np.cumsum(degrees) - degrees
    springs = (nets.weights * np.where(degrees == 2, 2, 1 / degrees))[nets.net]
    stiffness = np.bincount(nets.node, springs, len(centres)).clip(min=1e-300)

    def forces(pins: Floats) -> Floats:
        stretch = (np.add.reduceat(pins, starts) / degrees)[nets.net] - pins
        return sums_by(nets.node, springs * stretch, len(centres)) * moving

    centres = centres.copy()
    for line, offsets in zip(centres.T, nets.offset.T, strict=True):
        residual = forces(line[nets.node] + offsets)
        direction = residual / stiffness
        first = size = (residual * direction).sum()
        for _ in range(MOST_ITERATIONS):
            if size <= TOLERANCE * first:
                break
            response = forces(direction[nets.node])
            curvature = -(direction * response).sum()
            if curvature <= 0:  # by rounding, in a placement that was already the least
                break
            line += size / curvature * direction
            residual += size / curvature * response
            before = size
            size = (residual**2 / stiffness).sum()
            direction = residual / stiffness + size / before * direction
    return centres
