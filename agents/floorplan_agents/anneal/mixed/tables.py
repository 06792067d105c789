"""From a legal placement to the arrays of `kernels.mixed_records`."""

import math
from typing import NamedTuple

import numpy as np

from floorplan_agents.anneal.mixed.kernels import mixed_records as records
from floorplan_agents.anneal.mixed.kernels.mixed_records import (
    MixedProblem,
    MixedScratch,
    MixedState,
    Timing,
)
from floorplan_agents.anneal.mixed.weights import CostWeights
from floorplan_agents.groups import Groups
from floorplan_env import Design, Placement
from floorplan_env.kernels.records import Array
from floorplan_env.kernels.simd import LANES
from floorplan_env.model import geometry as shapes
from floorplan_env.model.arrays import arrays_of
from floorplan_env.model.bounds import pitch_of
from floorplan_env.model.breaches import ARRAY
from floorplan_env.model.design import as_loaded, cached_on
from floorplan_env.model.geometry import Flags, Geometry
from floorplan_env.model.orientation import ORIENTATIONS
from floorplan_env.model.relations import outlines_of, relations_of
from floorplan_env.proxy.cost import evaluator_of
from floorplan_env.timing.graph import ARC, DELAY, LAUNCH_GROUP, STAGE, TimingGraph
from floorplan_env.timing.timer import search_timer_of

SWEEP = 4  # moves for each body, between changes to the price of overlap

TIMING_STATE = ("arcs", "vertices", "arrivals", "old_arrivals", "touched", "queue")  # a chain's own

UNTIMED = TimingGraph(
    np.zeros(0, ARC),
    np.zeros(0, LAUNCH_GROUP),
    np.zeros((0, 0), STAGE),
    np.zeros((0, 0), DELAY),
)


class _Wiring(NamedTuple):
    pins: Array
    nets: Array
    offsets: Array  # body after body
    pin_node: Array  # the node that each pin is on
    arc_pins: Array  # the two pins of each of the timer's arcs


def make_problem(
    design: Design, nodes: Geometry, moving: Flags, weights: CostWeights, arrays: Groups = ()
) -> tuple[MixedProblem, MixedState, Timing]:
    """`moving` says of each body whether it moves. Soft blocks are reshaped only if `timed`.

    The macros of each of the `arrays` keep the sites that they have between them.
    """
    count, macros = len(moving), len(design.macros)
    netlist = as_loaded(design)  # margins change no net, so all copies with them share tables
    evaluator = evaluator_of(netlist)
    wiring, timing = cached_on(netlist, _timed_tables if weights.timed else _untimed_tables)
    soft = [i for i, m in enumerate(design.macros) if m.aspect and weights.timed]
    bodies = bodies_of(design, nodes)
    shares, inside = cached_on(netlist, _smoothing)

    traits = np.zeros(count, records.TRAITS)
    traits["moves"] = moving
    traits["thickness"] = weights.thickness
    for i in soft:
        area = design.macros[i].area
        least_aspect, most_aspect = design.macros[i].aspect or (1, 1)
        traits[i].area = area
        traits[i].narrowest = math.sqrt(area * least_aspect)
        traits[i].widest = math.sqrt(area * most_aspect)
    degrees = np.bincount(wiring.pin_node, minlength=count)[:count]
    traits["stop"] = np.cumsum(degrees)
    traits["first"] = traits["stop"] - degrees
    array_of = np.zeros(macros)
    for number, members in enumerate(arrays, 1):
        array_of[members] = number
    for stated in relations_of(design, ARRAY):  # whose members keep their own sites
        array_of[stated.macros] = len(arrays) + 1 + np.array(stated.macros)
    traits["in_array"][:macros] = array_of > 0
    kinds = np.column_stack([np.sort(nodes.shape[:macros]), array_of])
    _, size_of, twins = np.unique(kinds, axis=0, return_inverse=True, return_counts=True)
    traits["twins"][:macros] = twins[size_of]
    traits["first_twin"][:macros] = (np.cumsum(twins) - twins)[size_of]

    problem = MixedProblem(
        rules=_rules(design, bodies[:macros], moving, weights),
        grid=evaluator.grid,
        forms=cached_on(design, _forms),
        traits=traits,
        twins=np.argsort(size_of, kind="stable"),
        offsets=wiring.offsets,
        pin_body=np.where(wiring.pin_node < count, wiring.pin_node, -1).astype(np.int32),
        nearby=np.arange(macros, dtype=np.uint32),
        walls=cached_on(design, _walls),
        prices=weights.prices,
        shares=shares,
        inside=inside,
        relations=arrays_of(design).relations,
    )
    bins = evaluator.routing.rows * evaluator.routing.columns
    movers = np.flatnonzero(moving)
    state = MixedState(
        bodies=bodies,
        pins=wiring.pins.copy(),
        nets=wiring.nets.copy(),
        fill=np.zeros((2, math.ceil(bins / LANES) * LANES), np.float32),
        demand=np.zeros((2, len(inside)), np.float32),
        penalty_weights=np.zeros(macros),
        macros=movers[movers < macros],
        clusters=movers[movers >= macros],
        outlines=outlines_of(design, nodes),
    )
    own = {name: getattr(timing, name).copy() for name in TIMING_STATE}
    return problem, state, timing._replace(**own)


def _timed_tables(design: Design) -> tuple[_Wiring, Timing]:
    graph = search_timer_of(design).graph
    wiring = _wiring(design, graph)
    return wiring, make_timing(graph, wiring.arc_pins)


def _untimed_tables(design: Design) -> tuple[_Wiring, Timing]:
    wiring = _wiring(design, UNTIMED)
    return wiring, make_timing(UNTIMED, wiring.arc_pins)


def _rules(design: Design, macros: Array, moving: Flags, weights: CostWeights) -> Array:
    table = np.zeros(1, records.RULES)
    rules = table[0]
    rules.width = rules.right = design.die.width
    rules.height = rules.top = design.die.height
    rules.pitch = pitch_of(design)
    rules.gap = design.tolerance / 2
    rules.macros = len(macros)
    rules.sweep = SWEEP * (1 + np.count_nonzero(moving))
    rules.per_length = weights.per_length
    rules.per_slack = weights.per_slack
    rules.contact = weights.contact
    rules.contact_range = weights.contact_range
    rules.timed = weights.timed
    rules.padded = weights.padded
    rules.routed = bool(weights.congestion)
    rules.filled = bool(weights.congestion or weights.overfill)
    rules.overlap_margin = math.sqrt((macros["width"] * macros["height"]).mean()) / 4
    held = ~moving[: len(macros)] & ~arrays_of(design).is_fixed
    rules.floor_x = macros["right"][held].max(initial=rules.overlap_margin)
    rules.floor_y = macros["top"][held].max(initial=rules.overlap_margin)
    return table


def make_scratch(problem: MixedProblem, state: MixedState) -> MixedScratch:
    bins, lines = state.fill.shape[1], state.demand.shape[1]
    margins = 2 * problem.grid["smoothing"].item()
    return MixedScratch(
        more_fill=np.zeros(bins, np.float32),
        more_demand=np.zeros(lines, np.float32),
        steps=np.zeros(lines, np.float32),
        routes=np.zeros(lines + margins, np.float32),
        wanted=np.zeros(2, records.BODY),
        forced=np.zeros(0, records.BODY),
        changes=np.zeros(len(state.nets) + 1, records.CHANGE),
        reached=np.zeros(bins + 1, np.int64),
        stamps=np.zeros(bins, np.int64),
    )


def bodies_of(design: Design, nodes: Geometry) -> Array:
    count = len(design.macros) + len(design.clusters)
    macros = len(design.macros)
    bodies = np.zeros(count, records.BODY)
    bodies["index"] = np.arange(count)
    bodies["orientation"] = nodes.orientation[:count]
    bodies["left"], bodies["bottom"] = nodes.low[:count].T
    bodies["right"], bodies["top"] = nodes.high[:count].T
    bodies["width"], bodies["height"] = nodes.shape[:count].T
    low, high = shapes.halo_corners(design, nodes)
    bodies["west"], bodies["south"] = np.vstack([low, nodes.low[macros:count]]).T
    bodies["east"], bodies["north"] = np.vstack([high, nodes.high[macros:count]]).T
    return bodies


def _forms(design: Design) -> Array:
    count = len(design.macros) + len(design.clusters)
    macros = len(design.macros)
    forms = np.zeros((count, len(ORIENTATIONS)), records.FORM)
    forms["zone"][:macros] = [arrays_of(design).oriented_zones[m.name] for m in design.macros]
    for code, name in enumerate(ORIENTATIONS):
        form = forms[:, code]
        before, after = shapes.oriented_sides(arrays_of(design).halos, np.full(macros, code))
        form["west"][:macros], form["south"][:macros] = before.T
        form["east"][:macros], form["north"][:macros] = after.T
        form["allowed"][:macros] = [name in macro.orientations for macro in design.macros]
    return forms


def _walls(design: Design) -> Array:
    """Blockages and each zone's walls."""
    arrays = arrays_of(design)
    by_zone = {records.EVERY_ZONE: arrays.blockages}
    by_zone |= {number: zone.walls for number, zone in enumerate(arrays.zones)}
    rows = [
        (*low, *high, zone)
        for zone, corners in by_zone.items()
        for low, high in zip(*corners, strict=True)
    ]
    return np.array(rows, records.WALL)


def _wiring(design: Design, graph: TimingGraph) -> _Wiring:
    """Pins at the same point of a node are merged, and so are nets of the same pins.

    Only the terminals' pins have positions. A chain finds the others as it measures its start.
    """
    table = arrays_of(design).pins
    nodes = shapes.geometry(Placement(design, {}))
    soft = [i for i, macro in enumerate(design.macros) if macro.aspect]
    relative = table.relative & np.isin(table.node, soft)
    offset = np.where(relative[:, None], table.offset, shapes.pin_offsets(design, nodes))
    rows = np.column_stack([table.node, offset, relative])
    _, sample, point = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    points, starts = point.tolist(), table.starts.tolist()
    weights: dict[tuple[int, ...], float] = {}
    for first, stop, weight in zip(starts, [*starts[1:], None], table.weights, strict=False):
        driver, *sinks = points[first:stop]
        key = driver, *sorted(set(sinks) - {driver})
        if graph is not UNTIMED or (len(key) > 1 and weight):
            weights[key] = weights.get(key, 0.0) + weight
    kept = sample[[point for key in sorted(weights) for point in key]]
    degrees = np.array([len(key) for key in sorted(weights)], np.int64)

    nets = np.zeros(len(weights), records.NET)
    nets["weight"] = [weights[key] for key in sorted(weights)]
    nets["stop"] = np.cumsum(degrees)
    nets["first"] = nets["stop"] - degrees
    pins = np.zeros(len(kept), records.PIN)
    positions = np.nan_to_num(shapes.pin_positions(design, nodes)[kept])
    pins["x"], pins["y"] = positions.T
    bins = evaluator_of(design).grid[0]
    column = (positions[:, 0] / bins.width).clip(0, bins.columns - 1).astype(np.int32)
    row = (positions[:, 1] / bins.height).clip(0, bins.rows - 1).astype(np.int32)
    pins["bin"] = pins["was"] = row << 16 | column

    offsets = np.zeros(len(kept), records.OFFSET)
    order = np.argsort(table.node[kept], kind="stable")
    offsets["dx"], offsets["dy"] = offset[kept[order]].T
    offsets["pin"] = order
    offsets["net"] = np.repeat(np.arange(len(nets)), degrees)[order]
    offsets["relative"] = relative[kept[order]]

    pin_at = np.zeros(len(sample), np.int64)
    pin_at[point[kept]] = np.arange(len(kept))
    ends = search_timer_of(design).rows if len(graph.arcs) else np.zeros((0, 2), np.int64)
    return _Wiring(pins, nets, offsets, table.node[kept], pin_at[point[ends]])


def _smoothing(design: Design) -> tuple[Array, Array]:
    """The `shares` and `inside` of a `MixedProblem`."""
    evaluator = evaluator_of(design)
    bins = evaluator.grid[0]
    shares = np.zeros(evaluator.lines, np.float32)
    for lines, length, per_route in (
        (shares[: bins.columns], bins.rows, bins.per_horizontal),
        (shares[bins.columns :], bins.columns, bins.per_vertical),
    ):
        at = np.arange(length)
        reached = (at + bins.smoothing + 1).clip(max=length) - (at - bins.smoothing).clip(min=0)
        lines[:, :length] = per_route / reached
    return shares.ravel(), (shares > 0).astype(np.float32).ravel()


def make_timing(graph: TimingGraph, ends: Array) -> Timing:
    """The timer's graph, laid out to be timed a move at a time.

    `ends` holds each arc's two pins. Arcs between the same pins and vertices are merged.
    """
    count = graph.stages.shape[1]
    keys = np.column_stack([ends, graph.arcs["start"], graph.arcs["end"]])
    _, kept, counts = np.unique(keys, axis=0, return_index=True, return_counts=True)
    timed = graph.arcs[kept]
    arcs = np.zeros(len(kept), records.ARC)
    for field in ("start", "end", "is_endpoint"):
        arcs[field] = timed[field]
    arcs["source_pin"], arcs["sink_pin"] = ends[kept].T
    arcs["count"] = counts
    arcs["slack"] = np.inf

    vertices = np.zeros(count, records.VERTEX)
    links, vertices["first"], vertices["stop"] = _linked(timed["end"], timed["start"], count)
    vertices["middle"] = vertices["first"] + np.bincount(timed["end"], minlength=count)
    vertices["rank"] = len(graph.arcs)
    vertices["rank"][arcs["start"]] = kept  # a vertex's arcs come after all that lead to it
    spans = np.zeros(count, records.SPAN)
    span_links, spans["first"], spans["stop"] = _linked(timed["sink"], timed["source"], count)

    # A move times each wire alone, so a driver's other wires are taken to be as long.
    delays = graph.delays.T[kept] if len(graph.delays) else graph.delays.copy()
    if len(delays):
        delays["per_net_length"] *= np.bincount(graph.arcs["start"])[timed["start"], None]
    stages = graph.stages.T.copy()
    return Timing(
        arcs=arcs,
        vertices=vertices,
        links=links,
        spans=spans,
        span_links=span_links,
        stages=stages,
        groups=graph.groups,
        delays=np.ascontiguousarray(delays),
        arrivals=stages["launch"].copy(),
        old_arrivals=stages["launch"].copy(),
        touched=np.zeros(len(arcs), np.uint32),
        queue=np.zeros(count, np.uint32),
    )


def _linked(inward: Array, outward: Array, count: int) -> tuple[Array, Array, Array]:
    """The arcs into and then out of each owner, and where each owner's begin and stop."""
    owners = np.append(inward, outward)
    degrees = np.bincount(owners, minlength=count)
    links = np.argsort(owners, kind="stable") % max(len(inward), 1)
    return links.astype(np.uint32), np.cumsum(degrees) - degrees, np.cumsum(degrees)
