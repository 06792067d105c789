"""The proxy cost of a placement: its wirelength, density and routing congestion."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from floorplan_env.kernels.records import Array
from floorplan_env.model.capacity import routing_of
from floorplan_env.model.checks import check_type
from floorplan_env.model.design import Design, cached_on, pin_table
from floorplan_env.model.geometry import Floats, Geometry, geometry, pin_offsets
from floorplan_env.model.placement import Placement
from floorplan_env.model.routing import Routing
from floorplan_env.model.standard_cells import Wires

if TYPE_CHECKING:
    from floorplan_env.proxy.kernel import Netlist

FULLEST = 10  # density averages the fullest bins: one in so many
BUSIEST = 20  # congestion averages the highest ratios of demand to capacity: one in so many


@dataclass(frozen=True, eq=False)
class ProxyCost:
    """The three terms, and the maps behind them, whose first row is the die's lowest."""

    wirelength: float
    density: float
    congestion: float
    routing: Routing = field(repr=False)
    density_map: Floats = field(repr=False)  # (rows, columns): each bin's fill
    congestion_map: Floats = field(repr=False)  # (2, rows, columns): horizontal, then vertical

    @property
    def total(self) -> float:
        return self.wirelength + 0.5 * self.density + 0.5 * self.congestion

    def summary(self) -> dict[str, float]:
        """What `floorplan score --json` prints under `proxy`."""
        return {key: getattr(self, key) for key in ("wirelength", "density", "congestion", "total")}


def proxy_cost(placement: Placement) -> ProxyCost:
    """Measure a placement, legal or not. What it leaves out adds nothing.

    The cost follows the open TILOS evaluator, except in three cases:

    - A macro that reaches off the die counts where it is on the die. TILOS fails on it.
    - Where a macro's edge lies exactly on a bin's, the next bin does not count as touched.
    - When a `.plc` flips a macro, its pins flip too.
    """
    check_type(Placement, "placement", placement)
    return evaluator_of(placement.design)(geometry(placement))


def evaluator_of(design: Design) -> "ProxyEvaluator":
    return cached_on(design, ProxyEvaluator)


class ProxyEvaluator:
    """Prepares a design's arrays once. Call it with a placement's geometry for the proxy cost.

    `grid` is an array of one `BINS` record, `lines` is the shape in which kernels keep routing
    demand, and `per_length` turns HPWL into the cost's wirelength term.
    """

    def __init__(self, design: Design) -> None:
        from floorplan_env.proxy import kernel  # Numba is slow to load

        self.design = design
        self.routing = routing_of(design)
        self.grid = kernel.grid_of(design.die, self.routing)
        self.lines = self.routing.columns + self.routing.rows, int(self.grid[0].stride)
        pins = pin_table(design)
        self._netlist = kernel.Netlist(
            macros=len(design.macros),
            bounds=np.append(pins.starts, len(pins.node)),
            node=pins.node,
            offset=np.ascontiguousarray(pins.offset, np.float64),
            weights=pins.weights,
        )
        self._has_relative_pins = bool(pins.relative.any())
        self._maps_of = kernel.maps_of
        self.per_length = _per_length(design, pins.weights)

    def __call__(self, nodes: Geometry) -> ProxyCost:
        netlist = self._netlist
        if self._has_relative_pins:
            netlist = netlist._replace(offset=np.ascontiguousarray(pin_offsets(self.design, nodes)))
        return self._cost(netlist, nodes, self.per_length)[1]

    def of_flat(self, wires: Wires, nodes: Geometry) -> tuple[float, ProxyCost]:
        """The HPWL and the cost of the design with its standard cells in place of its clusters."""
        netlist = self._netlist._replace(
            bounds=np.append(0, np.cumsum(wires.degrees)),
            node=np.ascontiguousarray(wires.node, np.int64),
            offset=np.ascontiguousarray(wires.offset, np.float64),
            weights=np.ascontiguousarray(wires.weights, np.float64),
        )
        return self._cost(netlist, nodes, _per_length(self.design, wires.weights))

    def _cost(
        self, netlist: "Netlist", nodes: Geometry, per_length: float
    ) -> tuple[float, ProxyCost]:
        shape = self.routing.rows, self.routing.columns
        maps = self._maps_of(self.grid, netlist, nodes, math.prod(shape), math.prod(self.lines))
        # Sums of differences leave noise around 0.
        ratios = self.planes(maps.congestion).clip(min=0)
        hpwl = maps.hpwl.item()
        return hpwl, ProxyCost(
            wirelength=hpwl * per_length,
            density=float(highest(maps.density, FULLEST).mean()) / 2,
            congestion=float(highest(ratios.ravel(), BUSIEST).mean()),
            routing=self.routing,
            density_map=maps.density.reshape(shape),
            congestion_map=ratios,
        )

    def planes(self, lines: Array) -> Array:
        """Routing demand, from the kernels' `lines` to a horizontal and a vertical map."""
        lines = lines.reshape(self.lines)
        rows = self.routing.rows
        columns = self.routing.columns
        return np.stack([lines[:columns, :rows].T, lines[columns:, :columns]])


def _per_length(design: Design, weights: Floats) -> float:
    longest = (design.die.width + design.die.height) * math.fsum(weights)
    return 1 / longest if longest else 0.0


def highest(values: Floats, one_in: float) -> Floats:
    """The highest of the values: one in so many, but at least one. The least of them is first."""
    rest = len(values) - max(1, int(len(values) // one_in))
    return np.partition(values, rest)[rest:]
