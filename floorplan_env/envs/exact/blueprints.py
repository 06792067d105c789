"""From a design to the arrays of `kernels.exact`, and the tables that hold a batch's designs."""

from collections.abc import Sequence

import numpy as np

from floorplan_env.envs.tables import head_starts, orientation_bits, set_boxes
from floorplan_env.kernels.exact import records
from floorplan_env.kernels.exact.prepare import Destination, carve, prepare
from floorplan_env.kernels.exact.records import AllDesigns, Blueprint
from floorplan_env.kernels.exact.space import OVERFLOW
from floorplan_env.kernels.jit import LazyKernel
from floorplan_env.kernels.records import BOX, Array
from floorplan_env.model.arrays import arrays_of
from floorplan_env.model.design import Design, cached_on
from floorplan_env.model.geometry import geometry, pin_positions
from floorplan_env.model.orientation import CODES
from floorplan_env.model.placement import Placement
from floorplan_env.model.relations import ROW, renumbered

_carve = LazyKernel(carve)
_prepare = LazyKernel(prepare)


def blueprint_of(start: Placement, order: Sequence[int] | None = None) -> Blueprint:
    """The design of `start`, with its macros listed in `order`, and those that it places placed.

    Clusters count as terminals, where `start` has them.
    """
    design = start.design
    arrays = arrays_of(design)
    count = len(design.macros)
    movable = {
        m.name: at for m in design.macros if not m.fixed and (at := start.macros.get(m.name))
    }
    nodes = geometry(Placement(design, movable, start.clusters))
    listed = np.arange(count) if order is None else np.array(order)
    fixed_part = cached_on(design, _unplaced_blueprint)

    macros = fixed_part.macros.copy()
    macros["placed"] = nodes.placed[:count]
    macros["x"], macros["y"] = np.nan_to_num(nodes.low[:count]).T
    macros["start_width"], macros["start_height"] = nodes.shape[:count].T
    macros["orientation"] = nodes.orientation[:count]

    on_macro = arrays.pins.node < count
    pins = np.zeros(len(on_macro), records.PIN)
    pins["net"] = arrays.pins.net
    pins["macro"] = records.TERMINAL
    pins["macro"][on_macro] = np.argsort(listed)[arrays.pins.node[on_macro]]
    pins["relative"] = arrays.pins.relative & on_macro
    offsets = np.where(on_macro[:, None], arrays.pins.offset, pin_positions(design, nodes))
    pins["dx"], pins["dy"] = offsets.T
    return fixed_part._replace(macros=macros[listed], pins=pins)


def _unplaced_blueprint(design: Design) -> Blueprint:
    """All that is the same for every start. It has no pins."""
    arrays = arrays_of(design)
    header = np.zeros(1, records.HEADER)
    header["width"] = design.die.width
    header["height"] = design.die.height
    header["pitch"] = design.pitch or 0.0
    header["tolerance"] = design.tolerance
    header["narrowest"] = design.tolerance
    header["blockages"] = len(design.blockages)

    macros = np.zeros(len(design.macros), records.BODY)
    macros["index"] = np.arange(len(macros))
    macros["width"], macros["height"] = arrays.sizes.T
    macros["area"] = [macro.area for macro in design.macros]
    aspects = np.array([macro.aspect or (0.0, 0.0) for macro in design.macros])
    macros["least_aspect"], macros["most_aspect"] = aspects.T
    for side, widths in zip(("left", "bottom", "right", "top"), arrays.halos.T, strict=True):
        macros[f"halo_{side}"] = widths
    macros["allowed"] = [orientation_bits(macro.orientations) for macro in design.macros]
    macros["fixed"] = arrays.is_fixed
    macros["head_start"] = head_starts(design)

    blockages = _boxes(*arrays.blockages)
    rooms = [_rooms(header, np.concatenate([blockages, _boxes(*z.walls)])) for z in arrays.zones]
    firsts = np.cumsum([len(blockages), *map(len, rooms)])
    by_macro = np.array([arrays.oriented_zones[macro.name] for macro in design.macros])
    kinds, kind_of = np.unique(by_macro, axis=0, return_inverse=True)
    zones = np.zeros(kinds.size, records.ZONE)
    zones["first"] = firsts[kinds.ravel()]
    zones["stop"] = firsts[kinds.ravel() + 1]
    macros["zone"] = kind_of.ravel() * len(CODES)
    boxes = np.concatenate([blockages, *rooms], dtype=BOX)
    pins = np.zeros(0, records.PIN)
    return Blueprint(header, macros, pins, arrays.pins.weights, zones, boxes, arrays.relations)


def _boxes(low: Array, high: Array) -> Array:
    boxes = np.zeros(len(low), BOX)
    set_boxes(boxes, low, high)
    return boxes


def _rooms(header: Array, walls: Array) -> Array:
    if not len(walls):
        return _boxes(np.zeros((1, 2)), np.array(header[["width", "height"]].tolist()))
    count = np.full(1, OVERFLOW)
    size = len(walls)
    while count[0] == OVERFLOW:
        size *= 8
        rooms = np.zeros(size, BOX)
        _carve(header, walls.astype(BOX), rooms, np.zeros((records.BOX_ROWS, size), BOX), count)
    return rooms[: count[0]]


_TABLES = {
    "headers": records.HEADER,
    "slots": records.BODY,
    "links": records.LINK,
    "members": records.LINK,
    "nets": records.NET,
    "zones": records.ZONE,
    "boxes": BOX,
    "relations": ROW,
}


def rows_needed(blueprint: Blueprint) -> list[int]:
    """In each table of `AllDesigns`."""
    _, macros, pins, weights, zones, boxes, relations = map(len, blueprint)
    return [1, macros, pins, pins, weights, zones, boxes, relations]


def bytes_needed(rows: Sequence[int]) -> int:
    return sum(count * dtype.itemsize for count, dtype in zip(rows, _TABLES.values(), strict=True))


class DesignTables:
    """`AllDesigns` with so many rows in each table, which designs fill one after another."""

    def __init__(self, rows: Sequence[int], offered: int, most_macros: int) -> None:
        tables = zip(rows, _TABLES.values(), strict=True)
        self.designs = AllDesigns(*(np.zeros(count, dtype) for count, dtype in tables))
        self._offered = offered
        self._used = [0] * len(rows)
        self._ranks = np.zeros(2 * most_macros, np.int64)
        self._pull = np.zeros(most_macros)

    def has_room_for(self, blueprints: Sequence[Blueprint]) -> bool:
        totals = map(sum, zip(self._used, *map(rows_needed, blueprints), strict=True))
        return all(total <= len(table) for total, table in zip(totals, self.designs, strict=True))

    def add(self, blueprint: Blueprint, order: int, scores: bool) -> tuple[int, Array]:
        """Lay out a design, and give its row of `headers`, and its slots."""
        d, slot, link, _, net, zone, box, relation = self._used
        request = Destination(d, slot, link, net, zone, box, order, self._offered, int(scores))
        _prepare(blueprint, self.designs, request, self._ranks, self._pull)
        rows = zip(self._used, rows_needed(blueprint), strict=True)
        self._used = [used + needed for used, needed in rows]
        slots = self.designs.slots[slot : slot + len(blueprint.macros)]
        if count := len(blueprint.relations):
            table = renumbered(blueprint.relations, slots["index"])
            self.designs.relations[relation : relation + count] = table
            self.designs.headers["first_relation"][d] = relation
            self.designs.headers["relations"][d] = count
        return d, slots
