"""The wirelength that a chip will have once its cells are placed, estimated in about a second."""

from typing import NamedTuple

import numpy as np

from floorplan_env.cells.estimate.capacity import within_capacity
from floorplan_env.cells.estimate.coarsening import Nets, coarse_netlist, modelled_cells
from floorplan_env.cells.estimate.descent import Bins, Descent, Schedule
from floorplan_env.cells.estimate.quadratic import quadratic_placement
from floorplan_env.cells.rows import obstacles
from floorplan_env.formats.cells import clusters_around
from floorplan_env.model.design import Design, as_loaded, cached_on
from floorplan_env.model.geometry import Floats, Geometry, Ints, oriented_offsets
from floorplan_env.model.parts import Position
from floorplan_env.model.standard_cells import Wires
from floorplan_env.proxy.cost import evaluator_of

BINS_PER_BODY = 1.6
FEWEST_BINS = 32  # across the die
JITTER = 0.002  # of the die, which parts bodies that start at one point
SCHEDULE = Schedule(
    first_repulsion=0.5,
    growth=1.025,
    enough_overflow=0.15,
    least_smoothing=0.1,
    smoothing_per_overflow=8.0,
)


class CellEstimate(NamedTuple):
    hpwl: float  # of the whole design
    centres: Floats  # of the nodes of the coarse netlist


def cell_model(design: Design) -> "CellModel":
    """Of the design as it was loaded, as the margins that a placer adds bind no cell."""
    return cached_on(as_loaded(design), CellModel)


class CellModel:
    """Prepares a design's coarse netlist once. Call it with a placement's geometry, in any thread.

    The bodies of cells always start from their quadratic placement, so the estimate depends on the
    macros alone. They take their real area, and end in bins that have room for them.
    """

    def __init__(self, design: Design) -> None:
        self.design = design
        self.areas, self._body_of, self.nets, self._inner_length = coarse_netlist(design)
        self.macros = len(design.macros)
        self.bodies = slice(self.macros, self.macros + len(self.areas))
        self.die = np.array([design.die.width, design.die.height])
        across = max(np.sqrt(BINS_PER_BODY * len(self.areas)), FEWEST_BINS)
        self.bins = Bins(self.die, across)
        self.sizes = np.zeros((self.bodies.stop + 1, 2))  # of the bodies, among all nodes
        self.sizes[self.bodies] = np.sqrt(self.areas)[:, None].clip(max=self.die)

    def __call__(self, nodes: Geometry) -> CellEstimate:
        """Every macro must have a position."""
        centres = np.tile(self.die / 2, (len(self.sizes), 1))
        centres[: self.macros] = nodes.centres[: self.macros]
        centres[-1] = 0
        nets = self.oriented_nets(nodes.orientation)
        moving = self.sizes[:, 0] > 0
        centres = quadratic_placement(nets, centres, moving)
        jitter = np.random.default_rng(0).uniform(-1, 1, (len(self.areas), 2))
        centres[self.bodies] += JITTER * self.die * jitter
        taken = self.taken(nodes)
        bounds = np.stack([self.sizes / 2, self.die - self.sizes / 2], axis=1)
        descent = Descent(self.bins, nets, centres, self.sizes, bounds, moving, taken, SCHEDULE)
        descent.run()
        room = (1 - taken) * self.bins.size.prod()
        found = descent.centres[self.bodies]
        centres[self.bodies] = within_capacity(found, self.areas, room, self.bins.size)
        return CellEstimate(nets.hpwl(centres) + self._inner_length, centres)

    def clusters(self, estimate: CellEstimate) -> dict[str, Position]:
        """Each of the design's clusters, at the centre of its cells."""
        centres = estimate.centres[self.bodies][self._body_of]
        if flat := modelled_cells(self.design):
            return clusters_around(self.design, centres, flat.cells.areas)
        return {
            cluster.name: Position(x - cluster.width / 2, y - cluster.height / 2)
            for cluster, (x, y) in zip(self.design.clusters, centres.tolist(), strict=True)
        }

    def congestion(self, nodes: Geometry, estimate: CellEstimate) -> float:
        """That of the proxy cost, on the coarse netlist."""
        nets = self.nets
        low = estimate.centres.copy()
        high = low.copy()
        low[: self.macros] = nodes.low[: self.macros]
        high[: self.macros] = nodes.high[: self.macros]
        coarse = Geometry(low, high, high - low, self._codes(nodes.orientation))
        wires = Wires(nets.degrees, nets.node, nets.offset, nets.weights, ())
        return evaluator_of(self.design).of_flat(wires, coarse)[1].congestion

    def _codes(self, orientation: Ints) -> Ints:
        codes = np.zeros(len(self.sizes), np.int64)
        codes[: self.macros] = orientation[: self.macros]
        return codes

    def oriented_nets(self, orientation: Ints) -> Nets:
        """With the macros' pins where these orientations put them."""
        codes = self._codes(orientation)
        return self.nets._replace(offset=oriented_offsets(self.nets.offset, codes[self.nets.node]))

    def taken(self, nodes: Geometry) -> Floats:
        """The share of each bin that cells cannot use."""
        walls = obstacles(self.design, nodes)
        return self.bins.cover(walls[:, :2], walls[:, 2:])
