"""From a design to the draft's bodies and nets, and from a finished draft to a placement."""

import math

import numpy as np

from floorplan_agents.drafting import draft_records as records
from floorplan_agents.drafting.draft_records import EVERY_ZONE, TURNED, UPRIGHT, Netlist
from floorplan_env import Design, Placement, Position
from floorplan_env.kernels.records import Array
from floorplan_env.model.arrays import arrays_of
from floorplan_env.model.bounds import FreeSpace
from floorplan_env.model.geometry import (
    Floats,
    Ints,
    geometry,
    halo_corners,
    net_boxes,
    pin_offsets,
)
from floorplan_env.model.orientation import CODES, ORIENTATIONS, oriented
from floorplan_env.timing.defaults import goals_of

CLUSTER_ASPECT = 3.0  # the most of either side over the other
CLUSTER_DENSITY = 0.8  # of cells in a cluster's body, where there is room
FULLEST = 0.9  # the share of the free die that clusters may help to fill
BUDGET_SHARE = 0.96  # of a goal's area, which leaves the legaliser some room
LEAST_WEIGHT = 0.05  # of a mean mover's, so that one with no nets has some inertia
FAR = 1e9


class DraftTables:
    """A design's `netlist` for the kernel. `unit` is its length 1, and `wire` its HPWL 1.

    The macros are kept to an `outline` at the origin, by default one that suits the intent's goal
    for the area. `weights` stand in for those of the nets.
    """

    def __init__(
        self, design: Design, outline: Floats | None = None, weights: Floats | None = None
    ) -> None:
        self.design = design
        self._is_confined = outline is not None or bool(goals_of(design).area)
        arrays = arrays_of(design)
        self._nodes = geometry(Placement(design, {}))
        self._macros = np.flatnonzero(~arrays.is_fixed)
        clusters = len(design.macros) + np.arange(len(design.clusters))
        self._movers = np.concatenate([self._macros, clusters])
        self.movers = len(self._movers)
        halos = arrays.halos[self._macros]
        self._margins = halos[:, :2] + halos[:, 2:]

        obstacles, zones = self._obstacles()
        sizes = self._sizes()
        self.unit = float(np.sqrt(sizes.prod(axis=1)).mean())
        self.area = float(sizes.prod(axis=1).sum()) / self.unit**2  # of the movers
        self.die = (self._outline() if outline is None else outline) / self.unit
        self.obstacles = obstacles / self.unit  # (obstacles, 2, 2): low and high corners
        bodies = np.zeros(self.movers + len(zones), records.BODY)
        bodies["zone"][self.movers :] = zones
        self._describe_shapes(bodies[: self.movers], sizes / self.unit)
        self._describe_rooms(bodies[: self.movers])
        self.wire = self.unit
        self.netlist = Netlist(bodies, *self._wire_up(bodies[: self.movers], weights))

    def _sizes(self) -> Floats:
        """Each mover's width and height in orientation N, with its halo or its spare room."""
        design = self.design
        sizes: Floats = self._nodes.shape[self._movers]
        macros = sizes[: len(self._macros)]
        macros += self._margins
        if design.pitch:
            is_hard = [not design.macros[i].aspect for i in self._macros.tolist()]
            macros[is_hard] = np.ceil(macros[is_hard] / design.pitch - 1e-6) * design.pitch
        clusters = sizes[len(self._macros) :]
        if len(clusters):
            die = design.die.width * design.die.height
            blocked = sum(box.width * box.height for box in design.blockages)
            room = FULLEST * (die - blocked) - design.macro_area
            areas = clusters.prod(axis=1, keepdims=True)
            growth = min(1 / CLUSTER_DENSITY, max(room, (1 - FULLEST) * die) / areas.sum())
            clusters[:] = np.sqrt(areas * growth)
        return sizes

    def _outline(self) -> Floats:
        """The die's sides, or under a goal for the area, those of a part of it at the origin."""
        design = self.design
        die = np.array([design.die.width, design.die.height])
        if not (budget := goals_of(design).area):
            return die
        area = max(BUDGET_SHARE * budget, self.area * self.unit**2 / FULLEST)
        side = min(math.sqrt(area), die.min())
        outline: Floats = np.minimum(die, area / side)
        return outline

    def _obstacles(self) -> tuple[Floats, Ints]:
        """Their corners and zones. One at the die's edge is mirrored there, to push inwards."""
        design = self.design
        arrays = arrays_of(design)
        fixed = np.stack(halo_corners(design, self._nodes), axis=1)[arrays.is_fixed]
        groups = {EVERY_ZONE: np.concatenate([fixed, np.stack(arrays.blockages, axis=1)])}
        for zone in {arrays.zone_of[design.macros[i].name] for i in self._macros.tolist()}:
            groups[zone] = np.stack(arrays.zones[zone].walls, axis=1)
        corners = np.concatenate(list(groups.values()))
        zones = np.repeat(list(groups), [len(boxes) for boxes in groups.values()])
        die = np.array([design.die.width, design.die.height])
        low, high = corners.clip(0, die).transpose(1, 0, 2)
        size = high - low
        corners = np.stack([low - size * (low == 0), high + size * (high == die)], axis=1)
        is_solid = (size > 0).all(axis=1)
        return corners[is_solid], zones[is_solid]

    def _describe_shapes(self, movers: Array, sizes: Floats) -> None:
        macros = [self.design.macros[i] for i in self._macros.tolist()]
        allowed = np.ones(self.movers, np.int64)
        allowed[: len(macros)] = [sum(1 << CODES[o] for o in m.orientations) for m in macros]
        aspects = np.tile([1 / CLUSTER_ASPECT, CLUSTER_ASPECT], (self.movers, 1))
        aspects[: len(macros)] = np.reshape([m.aspect or (0, 0) for m in macros], (-1, 2))
        is_soft = (aspects[:, 0] < aspects[:, 1]) & (allowed & UPRIGHT > 0)
        quarters = sizes.prod(axis=1) / 4
        halves = np.where(is_soft[:, None], np.sqrt(quarters[:, None] * aspects), sizes / 2)
        movers["first_half"], movers["last_half"] = halves.T
        movers["half_width"], movers["half_height"] = sizes.T / 2
        movers["quarter"] = quarters
        movers["is_soft"] = is_soft
        movers["allowed"] = np.where(is_soft, allowed & ~TURNED, allowed)

    def _describe_rooms(self, movers: Array) -> None:
        """The box around where each may stand. A halo may hang over its edge."""
        design = self.design
        arrays = arrays_of(design)
        count = len(self._macros)
        zones = np.array([arrays.zone_of[design.macros[i].name] for i in self._macros.tolist()])
        low = np.zeros((self.movers, 2))
        high = np.tile(self.die, (self.movers, 1))
        least, most = FreeSpace(design).ranges(zones, np.zeros((count, 2)))
        overhang = self._margins.min(axis=1, keepdims=True) / 2
        has_room = np.isfinite(least)
        np.copyto(low[:count], (least - overhang) / self.unit, where=has_room)
        np.copyto(high[:count], (most + overhang) / self.unit, where=has_room)
        if self._is_confined:
            sides = 2 * np.maximum(movers["half_width"], movers["half_height"])[:, None]
            high = np.minimum(high, np.maximum(self.die, low + sides))
        movers["left"], movers["bottom"] = low.T
        movers["right"], movers["top"] = high.T
        movers["zone"] = EVERY_ZONE
        movers["zone"][:count] = zones

    def _wire_up(self, movers: Array, weights: Floats | None) -> tuple[Array, Array]:
        """The pins and the nets. It also weighs the movers, and scales `wire`."""
        design = self.design
        table = arrays_of(design).pins
        weights = table.weights if weights is None else weights
        movers["weight"] = LEAST_WEIGHT
        mover_of = np.full(len(self._nodes.low), -1)
        mover_of[self._movers] = np.arange(self.movers)
        owners = mover_of[table.node]
        kept = (owners >= 0) & (weights[table.net] > 0)
        if not kept.any():
            return np.zeros(0, records.PIN), np.zeros(0, records.NET)

        offsets = pin_offsets(design, self._nodes)[kept] / self.unit
        pins = np.zeros(len(offsets), records.PIN)
        pins["mover"] = owners[kept]
        pins["dx"], pins["dy"] = offsets.T
        shares = (2 * weights / np.bincount(table.net).clip(min=2))[table.net[kept]]
        mean = shares.sum() / self.movers
        self.wire *= mean
        movers["weight"] += np.bincount(owners[kept], shares, self.movers) / mean
        levers = shares * np.abs(offsets).sum(axis=1)
        movers["leverage"] = np.bincount(owners[kept], levers, self.movers) / mean

        nets = np.zeros(len(design.nets), records.NET)
        low, high = net_boxes(design, self._nodes)
        nets["left"], nets["bottom"] = np.nan_to_num(low / self.unit, nan=FAR).T
        nets["right"], nets["top"] = np.nan_to_num(high / self.unit, nan=-FAR).T
        nets["weight"] = weights / mean
        counts = np.bincount(table.net[kept], minlength=len(nets))
        nets["stop"] = counts.cumsum()
        nets["first"] = counts.cumsum() - counts
        return pins, nets[counts > 0]

    def placement(self, centres: Floats, aspects: Floats, orientations: Ints) -> Placement:
        """From each mover's centre, its width over its height, and its orientation's code."""
        design = self.design
        is_soft = self.netlist.bodies["is_soft"].tolist()
        rows = zip((centres * self.unit).tolist(), aspects.tolist(), orientations, strict=True)
        macros = {}
        for k, (i, ((x, y), aspect, code)) in enumerate(zip(self._macros, rows, strict=False)):
            macro = design.macros[i]
            shape = macro.width, macro.height
            if macro.aspect and is_soft[k]:
                width = math.sqrt(macro.area * min(max(aspect, macro.aspect[0]), macro.aspect[1]))
                shape = width, macro.area / width
            across, up = oriented(*shape, ORIENTATIONS[code])
            stated = shape if macro.aspect else ()
            macros[macro.name] = Position(x - across / 2, y - up / 2, ORIENTATIONS[code], *stated)
        middles = (centres[len(self._macros) :] * self.unit).tolist()
        clusters = {
            cluster.name: Position(x - cluster.width / 2, y - cluster.height / 2)
            for cluster, (x, y) in zip(design.clusters, middles, strict=True)
        }
        return Placement(design, macros, clusters)
