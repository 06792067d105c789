"""The routing that a design is measured with, whether or not its files state any."""

import math

from floorplan_env.limits import LARGEST, SMALLEST
from floorplan_env.model.design import Design
from floorplan_env.model.routing import Routing, default_bins

# Ariane in NanGate45 has 3.6 routes across its die for each net, and its macros take 61% of them.
ROUTES_PER_NET, MACRO_SHARE = 4.0, 0.6


def routing_of(design: Design) -> Routing:
    """The design's own, or else routes in step with its nets, which suits any unit of length."""
    if design.routing is not None:
        return design.routing
    die, total = design.die, math.fsum(net.weight for net in design.nets) or 1.0
    routes = ROUTES_PER_NET * total / math.sqrt(die.width * die.height)
    routes = min(max(routes, SMALLEST), LARGEST)
    return Routing(*default_bins(die), routes, routes, MACRO_SHARE * routes, MACRO_SHARE * routes)
