"""A design's nets as the tables of `kernels.lattice_records`."""

from typing import Any, NamedTuple

import numpy as np

from floorplan_agents.anneal.lattice.kernels import lattice_records as records
from floorplan_agents.anneal.lattice.shapes import Shapes
from floorplan_env import Design
from floorplan_env.kernels.generator import mix
from floorplan_env.kernels.records import Array
from floorplan_env.model.arrays import arrays_of
from floorplan_env.model.geometry import Floats, Geometry, oriented_offsets, pin_positions


class Wiring(NamedTuple):
    links: Array
    link_counts: Array  # for each macro
    nets: Array
    pin_body: Array
    pins: Array  # in every macro's first shape
    offsets: Array


def make_wiring(
    design: Design,
    held: Geometry,
    moving: Array,
    shapes: Shapes,
    turns_pins: Array,
    step: float,
    weights: Floats,
) -> Wiring:
    """`moving` numbers the design's macros that move. Pins of unplaced others are left out."""
    table = arrays_of(design).pins
    count = len(moving)
    weights = _merged(design, weights)
    body_of = np.full(len(held.low), -1)
    body_of[held.placed] = count
    body_of[moving] = np.arange(count)
    body = body_of[table.node]
    kept = np.flatnonzero((body >= 0) & (weights[table.net] > 0))

    # One pin for each body on a net, of the nets that join two bodies or more.
    keys = table.net[kept] * (count + 1) + body[kept]
    ordered = np.sort(keys)
    distinct = ordered[np.diff(ordered, prepend=-1) > 0]
    joined = np.bincount(distinct // (count + 1), minlength=len(weights)) > 1
    on_joined_net = joined[table.net[kept]]
    kept, keys = kept[on_joined_net], keys[on_joined_net]
    keys, pin_of = np.unique(keys, return_inverse=True)
    net_of, pin_body = np.divmod(keys, count + 1)
    used, net_of, sizes = np.unique(net_of, return_inverse=True, return_counts=True)
    nets = np.zeros(len(used), records.NET)
    nets["weight"] = weights[used]
    nets["stop"] = np.cumsum(sizes)
    nets["first"] = nets["stop"] - sizes

    counts = np.bincount(shapes.owner)
    rows = np.append(np.where(turns_pins, counts, 1), 1)[pin_body]
    tables = np.cumsum(rows) - rows
    offsets = np.full((rows.sum(), 4), -np.inf)
    still = body[kept] == count
    first_shape = np.cumsum(counts) - counts
    for row in range(rows.max(initial=0)):
        chosen = ~still & (row < rows[pin_of])
        points = _offsets(design, kept[chosen], shapes, first_shape[body[kept[chosen]]] + row)
        _widen(offsets, tables[pin_of[chosen]] + row, points)

    # No moving pin gets past these bounds, so clipping far terminals changes only a constant.
    margin = abs(offsets[np.isfinite(offsets)]).max(initial=0.0)
    die = np.array([design.die.width, design.die.height])
    points = pin_positions(design, held)[kept[still]].clip(-margin, die + margin)
    _widen(offsets, tables[pin_of[still]], points)
    offsets = (offsets / step).astype(np.float32)

    # Loops of like length follow each other, which the processor predicts better.
    own = np.flatnonzero(pin_body < count)
    own = own[np.lexsort((sizes[net_of[own]], pin_body[own]))]
    net = nets[net_of[own]]
    links = np.zeros(len(own), records.LINK)
    links["weight"] = net["weight"]
    links["pin"] = own
    links["table"] = tables[own]
    links["first"] = net["first"] + (net["first"] == own)
    links["stop"] = net["stop"] - (net["stop"] == own + 1)
    link_counts = np.bincount(pin_body[own], minlength=count)
    pins = offsets[tables].ravel()
    return Wiring(links, link_counts, nets, pin_body.astype(np.uint32), pins, offsets.ravel())


def _merged(design: Design, weights: Floats) -> Floats:
    """The weights, with that of every repeated net moved to its first copy."""
    table = arrays_of(design).pins
    if not len(weights):
        return weights
    scramble: Any = mix
    hashes = scramble(2 * table.node.astype(np.uint64) + table.relative + np.uint64(1))
    for column in table.offset.T:
        hashes = scramble(hashes ^ np.ascontiguousarray(column).view(np.uint64))
    sums = np.add.reduceat(hashes, table.starts)
    _, firsts, copy_of = np.unique(sums, return_index=True, return_inverse=True)
    return np.bincount(firsts[copy_of], weights, len(weights)).astype(np.float64)


def _offsets(design: Design, pins: Array, shapes: Shapes, rows: Array) -> Floats:
    """Pins' offsets from their macros' centres, each in one row of the shapes."""
    table = arrays_of(design).pins
    offset = table.offset.take(pins, axis=0)
    relative = np.flatnonzero(table.relative[pins])
    offset[relative] *= shapes.size[rows[relative]]
    return oriented_offsets(offset, shapes.orientation[rows])


def _widen(reaches: Floats, rows: Array, points: Floats) -> None:
    """Let each of these rows reach a point. NumPy is many times faster a column at a time."""
    for column, values in zip(reaches.T, (*points.T, *-points.T), strict=True):
        np.maximum.at(column, rows, values)
