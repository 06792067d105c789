"""A design as the lattice annealer's problem, and placements to and from its bodies."""

import math
from collections.abc import Collection
from copy import deepcopy

import numpy as np

from floorplan_agents.anneal.lattice.kernels import lattice_records as records
from floorplan_agents.anneal.lattice.kernels.lattice_records import NO_ZONE
from floorplan_agents.anneal.lattice.kernels.vectors import WIDE
from floorplan_agents.anneal.lattice.relations import (
    LatticeRelations,
    relation_lengths,
    tied_shapes,
)
from floorplan_agents.anneal.lattice.shapes import FINEST, Lattice, choose_lattice, shapes_of
from floorplan_agents.anneal.lattice.wiring import Wiring, make_wiring
from floorplan_agents.anneal.objectives import COSTS, AreaCost
from floorplan_env import Design, Macro, Placement, Position
from floorplan_env.kernels.records import Array
from floorplan_env.model.arrays import arrays_of
from floorplan_env.model.bounds import FreeSpace, padded_area, solid_edges
from floorplan_env.model.geometry import (
    Flags,
    Floats,
    Geometry,
    Ints,
    geometry,
    halo_corners,
    hpwl,
    oriented_sides,
    swapped,
)
from floorplan_env.model.orientation import ORIENTATIONS

# The kernel's formula for the loss, by how the area counts.
_LOSSES = {None: records.HPWL, AreaCost.LINEAR: records.AREA, AreaCost.SCORE: records.SCORE}


class LatticeModel:
    """The macros named in `moving` move among those that `start` places. Others are absent."""

    def __init__(self, start: Placement, moving: Collection[str], objective: str) -> None:
        design = start.design
        arrays = arrays_of(design)
        self.start = start
        self.design = design
        self.objective = objective
        self.costs = COSTS[objective]
        self._die = np.array([design.die.width, design.die.height])
        self._numbers = np.flatnonzero([macro.name in moving for macro in design.macros])
        self.macros = [design.macros[i] for i in self._numbers]
        still = {name: at for name, at in start.macros.items() if name not in moving}
        held = geometry(Placement(design, still, start.clusters))

        common, is_wall = _common_obstacles(design, self.macros, held)
        zone_walls = _zone_walls(design, self.macros)
        edges = np.vstack([common, *zone_walls.values()])
        lattice = self._choose_lattice(edges[edges < np.tile(self._die, 2)])
        self.relations = LatticeRelations(design, self._numbers, held, lattice)
        self.lattice = lattice

        pins = arrays.pins
        weights = pins.weights * bool(self.costs.wires)
        off_centre = pins.offset.any(axis=1) & (weights[pins.net] > 0)
        has_offsets = np.isin(self._numbers, pins.node[off_centre])
        space = FreeSpace(design)
        shapes = shapes_of(self.macros, design, lattice, has_offsets, space)
        self.shapes = tied_shapes(shapes, design, self._numbers, held, lattice)
        shape_zones = self._set_obstacles(common, is_wall, zone_walls)
        turns_pins = has_offsets & (np.bincount(self.shapes.owner) > 1)
        wiring = make_wiring(
            design, held, self._numbers, self.shapes, turns_pins, lattice.step, weights
        )
        self.pins = wiring.pins

        macros = self._macro_table(wiring, turns_pins)
        scale = self._scale_table(held, macros, wiring)
        self.scale = scale[0]
        jitter, gumbel = _random_tables()
        self.problem = records.LatticeProblem(
            scale=scale,
            macros=macros,
            shapes=self._shape_table(space, shape_zones),
            links=wiring.links,
            nets=wiring.nets,
            pin_body=wiring.pin_body,
            offsets=wiring.offsets,
            jitter=jitter,
            gumbel=gumbel,
            relations=self.relations.table,
            orientations=self.shapes.orientation,
        )
        if self.costs.wires:
            self._calibrate(held)

    def _choose_lattice(self, edges: Floats) -> Lattice:
        """Under constraints, its step also divides their lengths and the die's sides if it can."""
        design = self.design
        if design.constraints:
            for lengths in (self._die, np.zeros(0)):
                more = np.concatenate([edges, relation_lengths(design), lengths])
                if (lattice := choose_lattice(design, self.macros, more)).parts != FINEST:
                    return lattice
        return choose_lattice(design, self.macros, edges)

    def _set_obstacles(self, common: Floats, is_wall: Flags, zone_walls: dict[int, Floats]) -> Ints:
        """Put the obstacles on the lattice, and give the number of each shape's zone there.

        A footprint is rounded up and a wall outwards, which would leave no room where a wall was
        made to fit one orientation exactly. So for such a macro, a copy of the walls gives way by
        what rounding added to its footprint.
        """
        shapes = self.shapes
        lattice = self.lattice
        arrays = arrays_of(self.design)
        exact = np.array(
            [arrays.depends_on_orientation(m.name) and not m.aspect for m in self.macros]
        )
        added = lattice.lengths(lattice.above(shapes.outlines)) - shapes.outlines
        added = added.clip(min=0) * exact[shapes.owner, None]
        numbers: dict[tuple[int, float, float], int] = {}
        shape_zones = np.full(len(shapes.zone), NO_ZONE)
        for row in np.flatnonzero(np.isin(shapes.zone, list(zone_walls))).tolist():
            key = shapes.zone[row], added[row, 0], added[row, 1]
            shape_zones[row] = numbers.setdefault(key, NO_ZONE + 1 + len(numbers))

        groups = [common, *(zone_walls[zone] + np.array([x, y, 0, 0]) for zone, x, y in numbers)]
        edges = np.vstack(groups)
        high = lattice.above(edges[:, 2:])
        low = lattice.below(edges[:, :2])
        low[len(common) :] = np.minimum(low, high - 1)[len(common) :]
        outward = np.array([-1, -1, 1, 1])
        self.obstacles = np.hstack([low, high])
        self.obstacle_halos = lattice.quarters_above(edges * outward) - self.obstacles * outward
        self.walls = np.append(is_wall, np.ones(len(edges) - len(common), np.bool_))
        # Of each body: the zone of a macro's first shape, and the one that a wall binds.
        first_shapes = np.searchsorted(shapes.owner, np.arange(len(self.macros)))
        binding = np.repeat([NO_ZONE, *numbers.values()], [len(group) for group in groups])
        self.zones = np.append(shape_zones[first_shapes], binding)
        return shape_zones

    def _macro_table(self, wiring: Wiring, turns_pins: Array) -> Array:
        counts = np.bincount(self.shapes.owner)
        table = np.zeros(len(self.macros), records.MACRO)
        table["side"] = np.sqrt([padded_area(macro) for macro in self.macros]) / self.lattice.step
        table["first_shape"] = np.cumsum(counts) - counts
        table["shapes"] = counts
        table["stop_link"] = np.cumsum(wiring.link_counts)
        table["first_link"] = table["stop_link"] - wiring.link_counts
        table["turns_pins"] = turns_pins
        return table

    def _scale_table(self, held: Geometry, macros: Array, wiring: Wiring) -> Array:
        design = self.design
        lattice = self.lattice
        die = self._die
        count = len(design.macros)
        counted = held.placed[:count] & ~arrays_of(design).is_fixed
        extent = held.high[:count][counted].max(axis=0, initial=0.0).clip(max=die)
        # Of a net's macros, two are on the edges of its box on either axis.
        sizes = wiring.nets["stop"] - wiring.nets["first"]
        share = np.repeat(2 * wiring.nets["weight"].astype(np.float64) / sizes, sizes)
        scale = np.zeros(1, records.SCALE)
        scale["floor_x"], scale["floor_y"] = extent / lattice.step
        scale["outline_x"], scale["outline_y"] = np.maximum(lattice.above(die), 1)
        scale["side"] = max(1.0, macros["side"].mean())
        scale["step"] = lattice.step
        scale["macro_area"] = np.square(macros["side"], dtype=np.float64).sum()
        scale["pull"] = share[wiring.pin_body < len(macros)].sum() / len(macros) or 1.0
        scale["inverse_scale"] = 1 / design.hpwl_scale if design.hpwl_scale else 0.0
        scale["placed_area"] = math.fsum(m.area for m in design.macros if m.fixed is None)
        scale["die_area"] = die.prod()
        scale["objective"] = _LOSSES[self.costs.area]
        return scale

    def _shape_table(self, space: FreeSpace, zones: Ints) -> Array:
        sizes = self.shapes.outlines
        die = self._die
        lattice = self.lattice
        table = np.zeros(len(sizes), records.SHAPE)
        table["width"], table["height"] = lattice.above(np.minimum(sizes, die)).clip(min=1).T
        table["middle_x"], table["middle_y"] = sizes.T / lattice.step / 2
        least, most = space.ranges(self.shapes.zone, sizes)
        has_no_room = np.isinf(least)  # in its zone, so it may stand anywhere on the die
        least = np.where(has_no_room, 0.0, least)
        most = np.where(has_no_room, die - sizes, most)
        last = lattice.below(most).clip(min=0)
        table["first_x"], table["first_y"] = lattice.above(least).clip(0, last).T
        table["last_x"], table["last_y"] = last.T
        halos = self._halos()
        beyond = lattice.quarters_above(sizes + halos[:, 2:]) - lattice.above(sizes)
        table["halo_left"], table["halo_bottom"] = lattice.quarters_above(halos[:, :2]).T
        table["halo_right"], table["halo_top"] = beyond.T
        table["aspect"] = np.log(sizes[:, 0] / sizes[:, 1])
        table["zone"] = zones
        self.relations.hold_to_edges(table, self.shapes.owner)
        return table

    def _halos(self) -> Array:
        """Left, bottom, right and top, for each shape."""
        halos = arrays_of(self.design).halos[self._numbers[self.shapes.owner]]
        return np.hstack(oriented_sides(halos, self.shapes.orientation))

    def _calibrate(self, held: Geometry) -> None:
        """Find the HPWL that the tables leave out, from every macro at the origin."""
        problem = self.problem
        shapes = problem.shapes[problem.macros["first_shape"]]
        centres = np.vstack([np.column_stack([shapes["middle_x"], shapes["middle_y"]]), [0, 0]])
        pins = self.pins.reshape(-1, 4) + np.hstack([centres, -centres])[problem.pin_body]
        boxes = np.maximum.reduceat(pins, problem.nets["first"].astype(np.intp))
        counted = boxes.sum(axis=1) @ problem.nets["weight"] * self.lattice.step
        first = self.shapes.rows(problem.macros["first_shape"])
        nodes = deepcopy(held)
        nodes.low[self._numbers] = 0
        nodes.high[self._numbers] = first.outlines
        nodes.shape[self._numbers] = first.size
        nodes.orientation[self._numbers] = first.orientation
        self.scale["base_hpwl"] = hpwl(self.design, nodes) - counted

    def placement(self, bodies: Array) -> Placement:
        bodies = bodies[: len(self.macros)]
        taken = self.shapes.rows(bodies["form"])
        corners = np.column_stack([bodies["left"], bodies["bottom"]]).astype(np.float64)
        rows = self.lattice.lengths(corners), taken.orientation, taken.size
        positions = dict(self.start.macros)
        for macro, (x, y), code, size in zip(
            self.macros, *map(np.ndarray.tolist, rows), strict=True
        ):
            shape = size if macro.aspect else ()
            positions[macro.name] = Position(x, y, ORIENTATIONS[code], *shape)
        return Placement(self.design, positions, self.start.clusters)

    def bodies(self, placement: Placement) -> Array:
        """Each moving macro at its nearest lattice point, in its nearest shape.

        Those that the placement leaves out have a negative `left`.
        """
        nodes = geometry(placement)
        owner = self.shapes.owner
        low = nodes.low[self._numbers]
        size = nodes.shape[self._numbers]
        code = nodes.orientation[self._numbers]
        difference = np.hypot(*(self.shapes.outlines - swapped(size, code)[owner]).T)
        order = np.lexsort((self.shapes.orientation != code[owner], difference, owner))
        forms = order[self.problem.macros["first_shape"]]
        placed = ~np.isnan(low[:, 0])
        x, y = np.rint(low / self.lattice.step).T
        bodies = np.zeros(len(self.macros), records.BODY)
        bodies["left"] = np.where(placed, np.maximum(x, self.problem.shapes["first_x"][forms]), -1)
        bodies["bottom"] = np.where(placed, np.maximum(y, self.problem.shapes["first_y"][forms]), 0)
        bodies["form"] = forms * placed
        return bodies


def _random_tables() -> tuple[Array, Array]:
    """The `jitter` and `gumbel` of a `LatticeProblem`."""
    uniform = np.random.default_rng(0).random((2, records.TABLE + WIDE)).clip(1e-6, 1 - 1e-6)
    jitter = 2 * uniform[0] - 1
    return (jitter * abs(jitter)).astype(np.float32), np.log(-np.log(uniform[1])).astype(np.float32)


def _common_obstacles(design: Design, moving: list[Macro], held: Geometry) -> tuple[Floats, Flags]:
    """The blockages, then the macros that stand still with their halos; and which are blockages.

    Like all obstacles, they are rows of left, bottom, right and top, in the design's units.
    """
    reach = max(max(macro.halo) for macro in moving)  # a macro this far off the die still counts
    placed = held.placed[: len(design.macros)]
    low, high = halo_corners(design, held)
    blockages = solid_edges(design, arrays_of(design).blockages)
    edges = np.vstack([blockages, solid_edges(design, (low[placed], high[placed]), reach)])
    return edges, np.arange(len(edges)) < len(blockages)


def _zone_walls(design: Design, moving: list[Macro]) -> dict[int, Floats]:
    """The walls of each zone that has any, and that a moving macro can be in."""
    arrays = arrays_of(design)
    distinct = {arrays.oriented_zones[macro.name] for macro in moving}
    zones = {number: arrays.zones[number] for own in distinct for number in own}
    return {n: solid_edges(design, zone.walls) for n, zone in zones.items() if not zone.is_free}
