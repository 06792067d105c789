"""A design as the lattice annealer's `Problem`, and placements to and from its bodies."""

import math
from collections.abc import Collection
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from floorplan_agents.anneal.lattice.kernels import lattice_records as records
from floorplan_agents.anneal.lattice.kernels.lattice_records import NO_ZONE
from floorplan_agents.anneal.lattice.kernels.vectors import WIDE
from floorplan_agents.anneal.lattice.shapes import choose_lattice, shapes_of
from floorplan_agents.anneal.lattice.wiring import Wiring, make_wiring
from floorplan_agents.bounds import FreeSpace, padded_area
from floorplan_env import Design, Macro, Placement, Position
from floorplan_env.kernels.layout import Array
from floorplan_env.model.arrays import arrays_of
from floorplan_env.model.geometry import (
    Floats,
    Geometry,
    geometry,
    halo_corners,
    hpwl,
    oriented_sides,
    swapped,
)
from floorplan_env.model.orientation import ORIENTATIONS

OBJECTIVES = {"score": records.SCORE, "hpwl": records.HPWL, "area": records.AREA}


class LatticeModel:
    """The macros named in `moving` move among those that `start` places. Others are absent."""

    def __init__(self, start: Placement, moving: Collection[str], objective: str) -> None:
        design = start.design
        arrays = arrays_of(design)
        self.start = start
        self.design = design
        self.objective = objective
        self._die = np.array([design.die.width, design.die.height])
        self._numbers = np.flatnonzero([macro.name in moving for macro in design.macros])
        self.macros = [design.macros[i] for i in self._numbers]
        still = {name: at for name, at in start.macros.items() if name not in moving}
        held = geometry(Placement(design, still, start.clusters))

        obstacles = _obstacles(design, self.macros, held)
        edges = obstacles.edges
        lattice = choose_lattice(design, self.macros, edges[edges < np.tile(self._die, 2)])
        self.lattice = lattice
        self.walls = obstacles.is_wall
        self.zones = np.append(obstacles.macro_zones, obstacles.zones)  # of each body
        self.obstacles = np.hstack([lattice.below(edges[:, :2]), lattice.above(edges[:, 2:])])
        outward = np.array([-1, -1, 1, 1])
        self.obstacle_halos = lattice.quarters_above(edges * outward) - self.obstacles * outward

        pins = arrays.pins
        weights = pins.weights * (objective != "area")
        off_centre = pins.offset.any(axis=1) & (weights[pins.net] > 0)
        has_offsets = np.isin(self._numbers, pins.node[off_centre])
        space = FreeSpace(design)
        self.shapes = shapes_of(self.macros, design, lattice, has_offsets, space)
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
            shapes=self._shape_table(space),
            links=wiring.links,
            nets=wiring.nets,
            pin_body=wiring.pin_body,
            offsets=wiring.offsets,
            jitter=jitter,
            gumbel=gumbel,
        )
        if objective != "area":
            self._calibrate(held)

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
        scale["objective"] = OBJECTIVES[self.objective]
        return scale

    def _shape_table(self, space: FreeSpace) -> Array:
        sizes, owner = self.shapes.outlines, self.shapes.owner
        die, lattice = self._die, self.lattice
        table = np.zeros(len(sizes), records.SHAPE)
        table["width"], table["height"] = lattice.above(np.minimum(sizes, die)).clip(min=1).T
        table["middle_x"], table["middle_y"] = sizes.T / lattice.step / 2
        least, most = space.ranges(self.macros, owner, sizes)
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
    """The `jitter` and `gumbel` of a `Problem`."""
    uniform = np.random.default_rng(0).random((2, records.TABLE + WIDE)).clip(1e-6, 1 - 1e-6)
    jitter = 2 * uniform[0] - 1
    return (jitter * abs(jitter)).astype(np.float32), np.log(-np.log(uniform[1])).astype(np.float32)


class _Obstacles(NamedTuple):
    """Blockages, then the macros that stand still with their halos, then keep-outs."""

    edges: Floats  # rows of left, bottom, right and top
    is_wall: Array  # whether a halo may hang over it
    zones: Array  # the zone that a keep-out binds; else NO_ZONE
    macro_zones: list[int]  # the zone of each moving macro, numbered in the same way


def _obstacles(design: Design, moving: list[Macro], held: Geometry) -> _Obstacles:
    """What the moving macros must keep off, in the design's units."""
    arrays = arrays_of(design)
    die = np.tile([design.die.width, design.die.height], 2)
    reach = max(max(macro.halo) for macro in moving)  # a macro this far off the die still counts
    own_zones = [arrays.zone_of[macro.name] for macro in moving]
    walled = [zone for zone in dict.fromkeys(own_zones) if not arrays.zones[zone].is_free]
    numbers = {zone: number for number, zone in enumerate(walled, NO_ZONE + 1)}

    blockages = np.hstack(arrays.blockages).clip(0, die)
    placed = held.placed[: len(design.macros)]
    still = np.hstack(halo_corners(design, held))[placed].clip(-reach, die + reach)
    keep_outs = [np.hstack(arrays.zones[zone].walls).clip(0, die) for zone in walled]
    groups = [blockages, still, *keep_outs]
    counts = [len(group) for group in groups]
    edges = np.vstack(groups)
    is_wall = np.repeat([group is not still for group in groups], counts)
    zones = np.repeat([NO_ZONE, NO_ZONE, *numbers.values()], counts)
    solid = (edges[:, 2:] - edges[:, :2] > design.tolerance).all(axis=1)
    macro_zones = [numbers.get(zone, NO_ZONE) for zone in own_zones]
    return _Obstacles(edges[solid], is_wall[solid], zones[solid], macro_zones)
