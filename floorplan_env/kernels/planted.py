"""A planted tier's designs: laid out for a batch of episodes, or as one `Design`."""

from functools import lru_cache

import numpy as np

from floorplan_env.kernels.generator import GOLDEN, drawn_seed
from floorplan_env.kernels.jit import compile_entry, kernel
from floorplan_env.kernels.planting import net_counts, plant
from floorplan_env.kernels.prepare import prepare
from floorplan_env.kernels.records import (
    LINK,
    MACRO,
    NET,
    OBSERVE,
    RESET,
    Array,
    Rules,
    Scratch,
    Source,
    State,
    Tiling,
    Work,
)
from floorplan_env.kernels.simd import short_loops
from floorplan_env.kernels.transition import area_term, total_score
from floorplan_env.model.design import Design
from floorplan_env.model.parts import Die, Macro, Net, Pin, Position
from floorplan_env.model.placement import Placement

FEWEST_TO_COMPILE = 2_000  # macros; Python draws fewer in less time than the kernel takes to load


@kernel
def renew(
    rules: Rules, state: State, scratch: Scratch, planting: tuple[Tiling, Array], work: Work
) -> None:
    """Lay out the design of each episode that `advance` is about to begin, and its best score."""
    short_loops()
    tiling, optima = planting
    for e in range(work.start, work.stop):
        episode = state.episodes[e]
        command = work.commands[e]
        draws = command == RESET or (command >= 0 and episode.done)
        if draws or command < OBSERVE:
            seed = drawn_seed(episode.stream + GOLDEN) if draws else episode.design_seed
            area, hpwl = plant(seed, tiling, scratch.source)
            prepare(rules, state.designs, e, scratch)
            r_area = area_term(1.0, area, area, rules.x.length * rules.y.length)
            optima[e] = total_score(0, hpwl * rules.inverse_scale, r_area)


def make_tiling(macros: int, side: int) -> Tiling:
    return Tiling(
        stream=np.zeros(1, np.uint64),
        pieces=np.zeros((macros, 4), np.int64),
        turned=np.zeros(macros, np.int64),
        marks=np.zeros(macros, np.int64),
        owner=np.zeros((side, side), np.int32),
        walls=np.zeros((3 * macros, 3), np.int64),  # pieces that touch form a planar graph
        junctions=np.zeros((6 * macros, 4), np.int64),
        pins=np.zeros((3, 3), np.int64),
    )


@kernel
def _plant_one(seed: np.uint64, tiling: Tiling, macros: Array, nets: Array, links: Array) -> None:
    plant(seed, tiling, Source(macros, nets, links))


@lru_cache(maxsize=2)
def planted(name: str, seed: int, count: int, side: int) -> Placement:
    """The solution, and with it the design, that an environment draws for this seed."""
    tiling = make_tiling(count, side)
    pairs, triples = net_counts(count)
    macros = np.zeros(count, MACRO)
    nets = np.zeros(pairs + triples, NET)
    links = np.zeros(2 * pairs + 3 * triples, LINK)
    arguments = np.uint64(seed), tiling, macros, nets, links
    draw = compile_entry(_plant_one, arguments) if count >= FEWEST_TO_COMPILE else _plant_one
    with np.errstate(over="ignore"):
        draw(*arguments)

    names = [f"m{m}" for m in range(count)]
    sizes = zip(names, macros[["width", "height"]].tolist(), strict=True)
    pins = [Pin(names[m], dx, dy) for m, dx, dy in links[["macro", "left", "bottom"]].tolist()]
    wires = nets[["first", "stop", "weight"]].tolist()
    design = Design(
        name,
        Die(*tiling.owner.shape),
        tuple(Macro(macro, *shape) for macro, shape in sizes),
        tuple(Net(tuple(pins[first:stop]), weight) for first, stop, weight in wires),
        pitch=1,
        generated=True,
    )
    rows = zip(names, tiling.pieces[:, :2].tolist(), tiling.turned.tolist(), strict=True)
    return Placement(
        design, {macro: Position(x, y, "NW"[turned]) for macro, (x, y), turned in rows}
    )
