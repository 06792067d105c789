"""The proxy cost of a placement."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from floorplan_env.model.checks import tuple_of
from floorplan_env.model.design import Design, derived
from floorplan_env.model.geometry import Floats, geometry
from floorplan_env.model.placement import Placement
from floorplan_env.model.routing import Routing

if TYPE_CHECKING:
    from floorplan_env.proxy.meter import Meter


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
