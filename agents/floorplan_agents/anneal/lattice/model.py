"""A design as the annealer's `Problem`, and the way between placements and its bodies."""

import math
from collections.abc import Collection
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from floorplan_agents.anneal.lattice.kernels import lattice_records as records
from floorplan_agents.anneal.lattice.kernels.lattice_records import NO_ZONE
from floorplan_agents.anneal.lattice.kernels.vectors import WIDE
from floorplan_agents.anneal.lattice.shapes import choose_lattice, shapes_of
from floorplan_agents.anneal.lattice.wiring import make_wiring
from floorplan_agents.bounds import FreeSpace, padded_area
from floorplan_env import Design, Macro, Placement, Position
from floorplan_env.kernels.layout import Array
from floorplan_env.model.design import pin_table
from floorplan_env.model.geometry import (
    Floats,
    Geometry,
    blockage_corners,
    geometry,
    halo_corners,
    halo_margins,
    hpwl,
    swapped,
)
from floorplan_env.model.orientation import ORIENTATIONS

OBJECTIVES = {"score": records.SCORE, "hpwl": records.HPWL, "area": records.AREA}


class LatticeModel:
    """The macros named in `moving` move among those that `start` places. Others are absent."""

    def __init__(self, start: Placement, moving: Collection[str], objective: str) -> None:
        self.start, self.objective = start, objective
        design = self.design = start.design
        numbers = np.array([i for i, macro in enumerate(design.macros) if macro.name in moving])
        self._numbers = numbers
        self.macros = [design.macros[i] for i in numbers]
        still = {name: at for name, at in start.macros.items() if name not in moving}
        held = geometry(Placement(design, still, start.clusters))

        count, die = len(design.macros), np.array([design.die.width, design.die.height])
        placed, space = held.placed[:count], FreeSpace(design)
        edges, self.walls, binding, numbered = obstacles_of(design, self.macros, held, space)
        own_zones = [numbered.get(space.zone_of[m.name], records.NO_ZONE) for m in self.macros]
        self.zones = np.append(own_zones, binding)  # of each body
        inner = edges[edges < np.tile(die, 2)]
        lattice = self.lattice = choose_lattice(design, self.macros, inner)
        self.obstacles = np.hstack([lattice.below(edges[:, :2]), lattice.above(edges[:, 2:])])
        outward = np.array([-1, -1, 1, 1])
        self.obstacle_halos = lattice.quarters_above(edges * outward) - self.obstacles * outward

        table = pin_table(design)
        weights = table.weights * (objective != "area")
        offset = table.offset.any(axis=1) & (weights[table.net] > 0)
        has_offsets = np.isin(numbers, table.node[offset])
        self.shapes = shapes_of(self.macros, design, lattice, has_offsets, space)
        counts = np.bincount(self.shapes.owner)
        turns_pins = has_offsets & (counts > 1)
        wiring = make_wiring(design, held, numbers, self.shapes, turns_pins, lattice.step, weights)
        self.pins = wiring.pins

        macros = np.zeros(len(numbers), records.MACRO)
        macros["side"] = np.sqrt([padded_area(macro) for macro in self.macros]) / lattice.step
        macros["first_shape"], macros["shapes"] = np.cumsum(counts) - counts, counts
        macros["stop_link"], macros["turns_pins"] = np.cumsum(wiring.link_counts), turns_pins
        macros["first_link"] = macros["stop_link"] - wiring.link_counts

        scale = np.zeros(1, records.SCALE)
        counted = placed & [macro.fixed is None for macro in design.macros]
        extent = held.high[:count][counted].max(axis=0, initial=0.0).clip(max=die) / lattice.step
        scale["floor_x"], scale["floor_y"] = extent
        scale["outline_x"], scale["outline_y"] = np.maximum(lattice.above(die), 1)
        scale["side"], scale["step"] = max(1.0, macros["side"].mean()), lattice.step
        scale["macro_area"] = np.square(macros["side"], dtype=np.float64).sum()
        # Of a net's macros, two are on the edges of its box on either axis.
        sizes = wiring.nets["stop"] - wiring.nets["first"]
        share = np.repeat(2 * wiring.nets["weight"].astype(np.float64) / sizes, sizes)
        scale["pull"] = share[wiring.pin_body < len(macros)].sum() / len(macros) or 1.0
        scale["inverse_scale"] = 1 / design.hpwl_scale if design.hpwl_scale else 0.0
        scale["placed_area"] = math.fsum(m.area for m in design.macros if m.fixed is None)
        scale["die_area"], scale["objective"] = die.prod(), OBJECTIVES[objective]
        self.scale = scale[0]

        self.problem = records.Problem(
            scale,
            macros,
            self._shape_table(space),
            wiring.links,
            wiring.nets,
            wiring.pin_body,
            wiring.offsets,
            *_random_tables(),
        )
        if objective != "area":
            self._calibrate(held)

    def _shape_table(self, space: FreeSpace) -> Array:
        sizes, owner = self.shapes.outlines, self.shapes.owner
        die, lattice = np.array([self.design.die.width, self.design.die.height]), self.lattice
        table = np.zeros(len(sizes), records.SHAPE)
        table["width"], table["height"] = lattice.above(np.minimum(sizes, die)).clip(min=1).T
        table["middle_x"], table["middle_y"] = sizes.T / lattice.step / 2
        least, most = space.ranges(self.macros, owner, sizes)
        homeless = np.isinf(least)
        least, most = np.where(homeless, 0.0, least), np.where(homeless, die - sizes, most)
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
        halos = np.zeros((len(self.shapes.owner), 4))
        if any(any(macro.halo) for macro in self.macros):
            for code in np.unique(self.shapes.orientation):
                turned = halo_margins(self.design, np.full(len(self.design.macros), code))
                rows = self.shapes.orientation == code
                halos[rows] = np.hstack(turned)[self._numbers[self.shapes.owner[rows]]]
        return halos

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
        nodes, owner = geometry(placement), self.shapes.owner
        low, size, code = (
            column[self._numbers] for column in (nodes.low, nodes.shape, nodes.orientation)
        )
        unlike = np.hypot(*(self.shapes.outlines - swapped(size, code)[owner]).T)
        order = np.lexsort((self.shapes.orientation != code[owner], unlike, owner))
        forms = order[self.problem.macros["first_shape"]]
        placed = ~np.isnan(low[:, 0])
        x, y = np.rint(low / self.lattice.step).T
        bodies = np.zeros(len(self.macros), records.BODY)
        bodies["left"] = np.where(placed, np.maximum(x, self.problem.shapes["first_x"][forms]), -1)
        bodies["bottom"] = np.where(placed, np.maximum(y, self.problem.shapes["first_y"][forms]), 0)
        bodies["form"] = forms * placed
        return bodies


def _random_tables() -> tuple[Array, Array]:
    uniform = np.random.default_rng(0).random((2, records.TABLE + WIDE)).clip(1e-6, 1 - 1e-6)
    jitter = 2 * uniform[0] - 1
    return (jitter * abs(jitter)).astype(np.float32), np.log(-np.log(uniform[1])).astype(np.float32)


class Obstacles(NamedTuple):
    """Blockages, then the macros that stand still with their halos, then keep-outs."""

    edges: Floats  # rows of left, bottom, right and top
    wall: Array  # whether a halo may hang over it
    zone: Array  # the number of the zone that a keep-out binds; else NO_ZONE
    numbers: dict[int, int]  # by zone


def obstacles_of(
    design: Design, moving: list[Macro], held: Geometry, space: FreeSpace
) -> Obstacles:
    die, placed = np.tile([design.die.width, design.die.height], 2), held.placed
    reach = max(max(macro.halo) for macro in moving)  # a macro this far off the die still counts
    zones = dict.fromkeys(space.zone_of[macro.name] for macro in moving)
    named = [zone for zone in zones if zone in space.walls]
    numbers = {zone: NO_ZONE + 1 + number for number, zone in enumerate(named)}
    groups = [
        np.hstack(blockage_corners(design)).clip(0, die),
        np.hstack(halo_corners(design, held))[placed[: len(design.macros)]].clip(
            -reach, die + reach
        ),
        *(np.hstack(space.walls[zone]).clip(0, die) for zone in named),
    ]
    edges, counts = np.vstack(groups), [len(group) for group in groups]
    solid = (edges[:, 2:] - edges[:, :2] > design.tolerance).all(axis=1)
    wall = np.repeat(np.arange(len(groups)) != 1, counts)
    zone = np.repeat([NO_ZONE, NO_ZONE, *numbers.values()], counts)
    return Obstacles(edges[solid], wall[solid], zone[solid], numbers)
