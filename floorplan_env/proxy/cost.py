"""The proxy cost of a placement, and the routing that it is measured with."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from floorplan_env.limits import LARGEST, SMALLEST
from floorplan_env.model.design import Design, derived
from floorplan_env.model.geometry import Floats, geometry
from floorplan_env.model.parts import tuple_of
from floorplan_env.model.placement import Placement
from floorplan_env.model.routing import Routing, default_bins

if TYPE_CHECKING:
    from floorplan_env.proxy.meter import Meter

# Ariane in NanGate45 has 3.6 routes across its die for each net, and its macros take 61% of them.
ROUTES_PER_NET, MACRO_SHARE = 4.0, 0.6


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
    """Measure a placement, legal or not. What it leaves out adds nothing."""
    tuple_of(Placement, "placement", [placement])
    return meter_of(placement.design)(geometry(placement))


def meter_of(design: Design) -> "Meter":
    from floorplan_env.proxy.meter import Meter  # Numba is slow to load

    return derived(design, Meter)


def routing_of(design: Design) -> Routing:
    """The design's own, or else routes in step with its nets, which suits any unit of length."""
    if design.routing is not None:
        return design.routing
    die, total = design.die, math.fsum(net.weight for net in design.nets) or 1.0
    routes = ROUTES_PER_NET * total / math.sqrt(die.width * die.height)
    routes = min(max(routes, SMALLEST), LARGEST)
    return Routing(*default_bins(die), routes, routes, MACRO_SHARE * routes, MACRO_SHARE * routes)
