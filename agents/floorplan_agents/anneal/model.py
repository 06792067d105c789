"""A design as the annealer's `Problem`, and the way between placements and its bodies."""

import math
from collections.abc import Collection

import numpy as np

from floorplan_agents.anneal.kernels import layout
from floorplan_agents.anneal.kernels.lanes import WIDE
from floorplan_agents.anneal.lattice import Shape, choose_lattice, shapes_of
from floorplan_agents.anneal.obstacles import obstacles_of
from floorplan_agents.anneal.wiring import make_wiring
from floorplan_agents.bounds import Fences, padded_area, turned_halo
from floorplan_agents.repair.shapes import outline
from floorplan_env import Macro, Placement, Position
from floorplan_env.kernels.layout import Array
from floorplan_env.model.design import pin_table
from floorplan_env.model.geometry import geometry, hpwl

OBJECTIVES = {"score": layout.SCORE, "hpwl": layout.HPWL, "area": layout.AREA}


class Model:
    """The macros named in `moving` move among those that `start` places. Others are absent."""

    def __init__(self, start: Placement, moving: Collection[str], objective: str) -> None:
        self.start, self.objective = start, objective
        design = self.design = start.design
        numbers = np.array([i for i, macro in enumerate(design.macros) if macro.name in moving])
        self.macros = [design.macros[i] for i in numbers]
        still = {name: at for name, at in start.macros.items() if name not in moving}
        held = geometry(Placement(design, still, start.clusters))

        count, die = len(design.macros), np.array([design.die.width, design.die.height])
        placed, fences = held.placed[:count], Fences(design)
        edges, self.walls, binding, numbered = obstacles_of(design, self.macros, held, fences)
        own_fences = [numbered.get(macro.fence, layout.UNFENCED) for macro in self.macros]
        self.fences = np.append(own_fences, binding)  # of each body
        inner = edges[edges < np.tile(die, 2)]
        lattice = self.lattice = choose_lattice(design, self.macros, inner)
        self.obstacles = np.hstack([lattice.below(edges[:, :2]), lattice.above(edges[:, 2:])])
        outward = np.array([-1, -1, 1, 1])
        self.obstacle_halos = lattice.quarters_above(edges * outward) - self.obstacles * outward

        table = pin_table(design)
        weights = table.weights * (objective != "area")
        offset = table.offset.any(axis=1) & (weights[table.net] > 0)
        has_offsets = np.isin(numbers, table.node[offset])
        self.shapes = [
            _admitted(fences, macro, shapes_of(macro, design, lattice, bool(flag)))
            for macro, flag in zip(self.macros, has_offsets, strict=True)
        ]
        counts = np.array([len(own) for own in self.shapes])
        turns_pins = has_offsets & (counts > 1)
        wiring = make_wiring(design, held, numbers, self.shapes, turns_pins, lattice.step, weights)
        self.pins = wiring.pins

        macros = np.zeros(len(numbers), layout.MACRO)
        macros["side"] = np.sqrt([padded_area(macro) for macro in self.macros]) / lattice.step
        macros["first_shape"], macros["shapes"] = np.cumsum(counts) - counts, counts
        macros["stop_link"], macros["turns_pins"] = np.cumsum(wiring.link_counts), turns_pins
        macros["first_link"] = macros["stop_link"] - wiring.link_counts

        scale = np.zeros(1, layout.SCALE)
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

        self.problem = layout.Problem(
            scale,
            macros,
            self._shape_table(fences),
            wiring.links,
            wiring.nets,
            wiring.pin_body,
            wiring.offsets,
            *_random_tables(),
        )
        if objective != "area":
            self._calibrate()

    def _shape_table(self, fences: Fences) -> Array:
        sizes = np.array([shape.outline for own in self.shapes for shape in own])
        die, lattice = np.array([self.design.die.width, self.design.die.height]), self.lattice
        table = np.zeros(len(sizes), layout.SHAPE)
        table["width"], table["height"] = lattice.above(np.minimum(sizes, die)).clip(min=1).T
        table["middle_x"], table["middle_y"] = sizes.T / lattice.step / 2
        rows = [
            (m, shape) for m, own in zip(self.macros, self.shapes, strict=True) for shape in own
        ]
        least, most = np.zeros_like(sizes), die - sizes
        for row, (macro, shape) in enumerate(rows):
            if macro.fence in fences.keep_outs and (
                ends := fences.range(macro.fence, shape.outline)
            ):
                least[row], most[row] = ends
        last = lattice.below(most).clip(min=0)
        table["first_x"], table["first_y"] = lattice.above(least).clip(0, last).T
        table["last_x"], table["last_y"] = last.T
        halos = np.array([turned_halo(macro, shape.orientation) for macro, shape in rows])
        beyond = lattice.quarters_above(sizes + halos[:, 2:]) - lattice.above(sizes)
        table["halo_left"], table["halo_bottom"] = lattice.quarters_above(halos[:, :2]).T
        table["halo_right"], table["halo_top"] = beyond.T
        table["aspect"] = np.log(sizes[:, 0] / sizes[:, 1])
        return table

    def _calibrate(self) -> None:
        """Find the HPWL that the tables leave out, from every macro at the origin."""
        problem, bodies = self.problem, np.zeros(len(self.macros), layout.BODY)
        bodies["form"] = problem.macros["first_shape"]
        shapes = problem.shapes[bodies["form"]]
        centres = np.vstack([np.column_stack([shapes["middle_x"], shapes["middle_y"]]), [0, 0]])
        pins = self.pins.reshape(-1, 4) + np.hstack([centres, -centres])[problem.pin_body]
        boxes = np.maximum.reduceat(pins, problem.nets["first"].astype(np.intp))
        counted = boxes.sum(axis=1) @ problem.nets["weight"] * self.lattice.step
        self.scale["base_hpwl"] = hpwl(self.design, geometry(self.placement(bodies))) - counted

    def placement(self, bodies: Array) -> Placement:
        rows = (bodies["form"][: len(self.macros)] - self.problem.macros["first_shape"]).tolist()
        corners, positions = bodies[["left", "bottom"]].tolist(), dict(self.start.macros)
        for macro, shapes, row, corner in zip(
            self.macros, self.shapes, rows, corners, strict=False
        ):
            x, y = map(self.lattice.length, corner)
            positions[macro.name] = Position(x, y, *shapes[row])
        return Placement(self.design, positions, self.start.clusters)

    def spots(self, placement: Placement) -> dict[int, tuple[int, int, int]]:
        """For each moving macro that is placed: its nearest lattice point and its nearest shape."""
        spots = {}
        for m, (macro, shapes) in enumerate(zip(self.macros, self.shapes, strict=True)):
            if at := placement.macros.get(macro.name):
                size = outline(macro, at)
                unlike = [
                    (math.dist(shape.outline, size), shape.orientation != at.orientation)
                    for shape in shapes
                ]
                shape = int(self.problem.macros[m].first_shape) + unlike.index(min(unlike))
                spots[m] = round(at.x / self.lattice.step), round(at.y / self.lattice.step), shape
        return spots


def _admitted(fences: Fences, macro: Macro, shapes: list[Shape]) -> list[Shape]:
    """Those that fit the macro's fence, if any does."""
    return [shape for shape in shapes if fences.admits(macro.fence, shape.outline)] or shapes


def _random_tables() -> tuple[Array, Array]:
    uniform = np.random.default_rng(0).random((2, layout.TABLE + WIDE)).clip(1e-6, 1 - 1e-6)
    jitter = 2 * uniform[0] - 1
    return (jitter * abs(jitter)).astype(np.float32), np.log(-np.log(uniform[1])).astype(np.float32)
