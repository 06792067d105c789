"""The generator's two entries: one draws the settings, and one the design, as a `Blueprint`."""

import math
from collections import namedtuple
from typing import Any, NamedTuple

import numpy as np

from floorplan_env.chips.chip_records import GROUP, MOST_TICKETS, PLAN, SITE, ChipScratch
from floorplan_env.chips.packing import pack
from floorplan_env.chips.rng import below, between, nearest, uniform
from floorplan_env.chips.settings import QUANTILES, SETTINGS, SMALLEST_MODULE
from floorplan_env.chips.wiring import wire
from floorplan_env.kernels.exact.records import BODY, HEADER, PIN, ZONE, Blueprint
from floorplan_env.kernels.generator import U, mix
from floorplan_env.kernels.jit import LazyKernel, kernel, subroutine
from floorplan_env.kernels.records import BOX, Array, Record
from floorplan_env.kernels.simd import short_loops
from floorplan_env.model.orientation import CODES, allowed_by
from floorplan_env.model.score import TOLERANCE

# The row of each setting among the quantiles. Kernels can read a named tuple, but no dict.
ROW: Any = namedtuple("ROW", SETTINGS)(*range(len(SETTINGS)))
ALL_ORIENTATIONS = (1 << len(CODES)) - 1
UPRIGHT = sum(1 << CODES[name] for name in allowed_by(("X", "Y")))
UNMIRRORED = 1 << CODES["N"]
ELONGATIONS = np.array([0.1, 0.5, 0.9, 1.1, 1.3, 1.6, 2.1, 2.8, 5.0])  # quantiles


class Drawn(NamedTuple):
    """A design, its one `PLAN`, and the `SITE` of each macro."""

    blueprint: Blueprint
    plan: Array
    sites: Array


def draw(seed: int, macros: int, quantiles: Array) -> Drawn:
    plan = np.empty(1, PLAN)
    counts = np.empty(3, np.int64)
    _draw_plan(U(seed), macros, quantiles, plan, counts)
    nets, pins, terminals = counts.tolist()
    blueprint = Blueprint(
        np.zeros(1, HEADER),
        np.zeros(macros, BODY),
        np.zeros(pins, PIN),
        np.empty(nets),
        np.zeros(len(CODES), ZONE),
        np.zeros(1, BOX),
    )
    sites = np.empty(macros + 1, SITE)
    scratch = ChipScratch(
        np.empty(macros, GROUP),
        np.empty(macros, np.int64),
        np.empty(macros * MOST_TICKETS, np.int16),
        np.arange(terminals),
    )
    _draw_design(plan, blueprint, sites, scratch, 0)
    return Drawn(blueprint, plan, sites)


@subroutine
def _drawn_from(plan: Record, quantiles: Array) -> float:
    """It always takes one draw, so that giving one setting leaves the others as they were."""
    at = uniform(plan) * (QUANTILES - 1)
    low: float = quantiles[int(at)]
    high: float = quantiles[int(at) + 1]
    return low + (high - low) * (at - int(at))


@kernel
def draw_plan(seed: np.uint64, macros: int, quantiles: Array, plans: Array, counts: Array) -> None:
    """Draw the settings, and put the numbers of nets, pins and terminals into `counts`."""
    plan = plans[0]
    plan.state = mix(seed)
    plan.macros = macros
    plan.utilisation = _drawn_from(plan, quantiles[ROW.utilisation])
    plan.die_aspect = _drawn_from(plan, quantiles[ROW.die_aspect])
    plan.size_spread = _drawn_from(plan, quantiles[ROW.size_spread])
    plan.buses = _drawn_from(plan, quantiles[ROW.buses])
    plan.locality = _drawn_from(plan, quantiles[ROW.locality])
    plan.pad_ring = _drawn_from(plan, quantiles[ROW.pad_ring])
    plan.pin_offsets = _drawn_from(plan, quantiles[ROW.pin_offsets])
    plan.nets = nearest(macros * _drawn_from(plan, quantiles[ROW.nets_per_macro]))
    plan.pins = nearest(plan.nets * _drawn_from(plan, quantiles[ROW.net_degree]))
    plan.terminals = nearest(plan.nets * _drawn_from(plan, quantiles[ROW.terminals]))
    orientations = _drawn_from(plan, quantiles[ROW.orientations])
    plan.turns = orientations > 6
    plan.allowed = ALL_ORIENTATIONS if plan.turns else UPRIGHT if orientations > 2 else UNMIRRORED
    plan.elongation = _drawn_from(plan, ELONGATIONS)
    plan.area_bias = min(1.0, between(plan, 0.0, 2.0))
    plan.has_global_nets = uniform(plan) < 0.4
    _plan_modules(plan, nearest(_drawn_from(plan, quantiles[ROW.hierarchy])))
    _plan_macros(plan, quantiles)
    plan.state = mix(plan.state + U(macros))
    counts[0] = plan.nets
    counts[1] = plan.pins
    counts[2] = plan.terminals


@kernel
def _plan_modules(plan: Record, levels: int) -> None:
    """Take the fanout that leaves an innermost module about as many macros, or a few more."""
    short_loops()
    plan.levels = levels
    while SMALLEST_MODULE << plan.levels > plan.macros:
        plan.levels -= 1
    plan.fanout = 1
    needed = 0
    while needed <= plan.macros:
        plan.fanout += 1
        needed = max(plan.fanout + 1, SMALLEST_MODULE)
        for _ in range(plan.levels):
            needed *= plan.fanout + 1


@kernel
def _plan_macros(plan: Record, quantiles: Array) -> None:
    """Count the macros of each kind. A share that is drawn gives way to one that is given."""
    macros = plan.macros
    most_hard = 1 - quantiles[ROW.soft, 0]
    repeated = macros * min(_drawn_from(plan, quantiles[ROW.repeats]), most_hard)
    plan.repeated = max(nearest(repeated), 2) if repeated > 1 else 0
    plan.fixed = nearest(macros * min(_drawn_from(plan, quantiles[ROW.fixed]), most_hard))
    soft = nearest(macros * _drawn_from(plan, quantiles[ROW.soft]))
    plan.soft = min(soft, macros - max(plan.repeated, plan.fixed))
    if plan.soft:  # whose known shapes should lie within the usual bounds
        plan.elongation = min(plan.elongation, 1.0)

    is_uniform = uniform(plan) < 0.5
    banks = 2 + below(plan, int(math.sqrt(plan.repeated) / 2) + 1)
    # One shape that is most of the macros leaves too few to give their sizes a stated spread.
    must_spread = quantiles[ROW.size_spread, 0] > 0 and 2 * plan.repeated > macros
    if quantiles[ROW.size_spread, QUANTILES - 1] == 0 or (is_uniform and not must_spread):
        banks = 1
    plan.banks = min(banks, plan.repeated // 2)


@kernel
def draw_design(
    plans: Array, blueprint: Blueprint, sites: Array, scratch: ChipScratch, _: int
) -> None:
    short_loops()
    plan = plans[0]
    pack(plan, blueprint.macros, sites, scratch)
    wire(plan, blueprint, sites, scratch)
    header = blueprint.header[0]
    header.width = plan.width
    header.height = plan.height
    header.tolerance = TOLERANCE * max(plan.width, plan.height)
    header.narrowest = header.tolerance
    blueprint.boxes[0].right = plan.width
    blueprint.boxes[0].top = plan.height
    for zone in blueprint.zones:
        zone.stop = 1


_draw_plan = LazyKernel(draw_plan)
_draw_design = LazyKernel(draw_design)
