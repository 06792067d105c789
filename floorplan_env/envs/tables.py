"""From a design and options to the arrays of `kernels.records`, and from those to positions."""

import numpy as np

from floorplan_env.envs.grid import Grid, obstructed_cells
from floorplan_env.envs.memory import ArraySpecs, allocate_together
from floorplan_env.envs.options import ORDERS, ORIENTATION_SETS, Options
from floorplan_env.kernels import records
from floorplan_env.kernels.generator import size_ranges_of
from floorplan_env.kernels.records import Array, Designs, Output, Rules, Scratch, Source, State
from floorplan_env.kernels.simd import LANES
from floorplan_env.model import geometry as shapes
from floorplan_env.model.arrays import arrays_of
from floorplan_env.model.constraints import OnEdge
from floorplan_env.model.design import Design, constrained_macros
from floorplan_env.model.orientation import CODES, ORIENTATIONS
from floorplan_env.model.parts import Position
from floorplan_env.model.placement import Placement
from floorplan_env.model.relations import OUTLINE, urgencies
from floorplan_env.model.tiers import Tier

_NO_FLAGS = np.zeros(0, np.int8)
_NO_REALS = np.zeros(0, np.float32)
# An output that asks for no observation.
NO_OUTPUT = Output(*[_NO_REALS] * len(Output._fields))._replace(
    occupancy=_NO_FLAGS, action_mask=_NO_FLAGS, candidate_actions=np.zeros(0, np.int64)
)
_UNPLACED = Position(0, 0)
SPANS_PER_OBSTACLE = 32  # that there is room for, where macros land within cells


def make_rules(options: Options, grid: Grid) -> Rules:
    design = options.design
    arrays = arrays_of(design)
    words = -(-grid.x.cells // 64)
    stride = -(-grid.y.cells // LANES) * LANES + LANES  # vectors may reach past the last row
    cells = np.zeros((stride, 64 * words), np.bool_)
    cells[: grid.y.cells, : grid.x.cells] = obstructed_cells(design, grid)
    blockages = np.zeros(len(design.blockages), records.BOX)
    set_boxes(blockages, *arrays.blockages)
    nodes = shapes.geometry(options.start)
    low, high = shapes.net_boxes(design, nodes)
    boxes = np.zeros(len(design.nets), records.BOX)
    set_boxes(boxes, np.nan_to_num(low, nan=np.inf), np.nan_to_num(high, nan=-np.inf))
    bounds, walls = _bounds(design)
    return Rules(
        x=grid.x,
        y=grid.y,
        cell=grid.cell,
        pitch=design.pitch or 0.0,
        tolerance=design.tolerance,
        words=words,
        stride=stride,
        orientations=np.array([CODES[o] for o in ORIENTATION_SETS[options.orientations]], np.int64),
        fixed=int(arrays.is_fixed.sum()),
        order=ORDERS[options.order],
        scores=options.rewarded.metric == "score",
        pays_at_end=options.reward_mode == "terminal",
        inverse_scale=1 / design.hpwl_scale if design.hpwl_scale else 0.0,
        start_hpwl=shapes.hpwl(design, nodes),
        start_plane=np.packbits(cells, axis=1, bitorder="little").view(np.uint64).T.flatten(),
        start_boxes=boxes,
        blockages=blockages,
        bounds=bounds,
        keep_outs=walls,
        relations=arrays.relations,
        varies=options.generates is not None,
        size_ranges=size_ranges_of(design)
        if isinstance(options.generates, Tier)
        else np.zeros(0, np.int64),
    )


def _bounds(design: Design) -> tuple[Array, Array]:
    """The tables of halos and of keep-outs."""
    arrays = arrays_of(design)
    is_bounded = arrays.has_walls or arrays.halos.any() or design.constraints
    count = len(design.macros) if is_bounded else 0
    bounds = np.zeros((count, len(CODES)), records.BOUND)
    if not count:
        return bounds, np.zeros(0, records.BOX)
    for code in CODES.values():
        set_boxes(bounds[:, code], *shapes.halo_margins(design, np.full(count, code)))
    lows, highs = zip(*(zone.walls for zone in arrays.zones), strict=True)
    firsts = np.cumsum([0, *map(len, lows)])
    walls = np.zeros(firsts[-1], records.BOX)
    set_boxes(walls, np.vstack(lows), np.vstack(highs))
    zones = np.array([arrays.oriented_zones[macro.name] for macro in design.macros])
    bounds["first"] = firsts[zones]
    bounds["stop"] = firsts[zones + 1]
    bounds["lands"] = len(arrays.relations) > 0
    for constraint, members in constrained_macros(design):
        bounds["lands"][members] |= isinstance(constraint, OnEdge)
    return bounds, walls


def state_specs(rules: Rules, source: Source, count: int, sizes: dict[str, int]) -> ArraySpecs:
    """The arrays of `Designs` and `State`, for environments whose observations have `sizes`."""
    rows = count if rules.varies else 1
    slots = len(source.macros)
    fixed_keys = ("netlist", "terminal_pull", "pin_offsets")
    return {
        "slots": ((rows, slots), records.SLOT),
        "footprints": ((rows, slots, 2), records.FOOTPRINT),
        "links": ((rows, len(source.links)), records.LINK),
        **{key: ((rows, sizes.get(key, 0)), np.float32) for key in fixed_keys},
        "episodes": ((count,), records.EPISODE),
        "moves": ((count, slots), records.MOVE),
        "rows": ((count, slots * records.ROW), np.float32),
        "boxes": ((count, len(source.nets)), records.BOX),
        "taken": ((count, rules.words * rules.stride), np.uint64),
        "outlines": ((count, slots if len(rules.relations) else 0), OUTLINE),
    }


def make_state(specs: ArraySpecs) -> State:
    arrays = allocate_together(specs)
    designs = Designs(*(arrays.pop(name) for name in Designs._fields))
    return State(designs, **arrays)


def make_scratch(rules: Rules, source: Source) -> Scratch:
    line = len(rules.x.edges) - LANES
    slots = len(source.macros)
    obstacles = slots + len(rules.blockages) + len(rules.keep_outs)
    specs: ArraySpecs = {
        "blocked": ((len(rules.orientations), (rules.words + 1) * rules.stride), np.uint64),
        "covered": ((rules.y.cells + 1, rules.x.cells + 1), np.int32),
        "free": ((len(source.nets),), records.LINK),
        "terms": ((2, line), np.float32),
        "ranks": ((2 * slots,), np.int64),
        "pull": ((slots,), np.float64),
        "spans": (
            (SPANS_PER_OBSTACLE * obstacles * int(rules.bounds["lands"].any()),),
            records.BOX,
        ),
    }
    if rules.varies:
        source = Source(*(table.copy() for table in source))
    return Scratch(source, **allocate_together(specs))


def make_source(start: Placement) -> Source:
    macros = _macros(start.design)
    nets, links = _wiring(start)
    macros["links"] = np.bincount(links["macro"], minlength=len(macros))
    return Source(macros, nets, links)


def orientation_bits(orientations: tuple[str, ...]) -> int:
    """A bit for each, at its code."""
    return sum(1 << CODES[orientation] for orientation in orientations)


def head_starts(design: Design) -> Array:
    """Each step of urgency outweighs all the nets."""
    starts: Array = urgencies(design) * (1 + arrays_of(design).pins.weights.sum())
    return starts


def _macros(design: Design) -> Array:
    macros = design.macros
    arrays = arrays_of(design)
    positions = [macro.fixed or _UNPLACED for macro in macros]
    sets = {macro.orientations for macro in macros}
    bits = {allowed: orientation_bits(allowed) for allowed in sets}
    table = np.zeros(len(macros), records.MACRO)
    table["width"], table["height"] = arrays.sizes.T
    table["area"] = [macro.area for macro in macros]
    table["allowed"] = [bits[macro.orientations] for macro in macros]
    table["fixed"] = arrays.is_fixed
    table["head_start"] = head_starts(design)
    table["x"] = [at.x for at in positions]
    table["y"] = [at.y for at in positions]
    table["orientation"] = [CODES[at.orientation] for at in positions]
    return table


def _wiring(start: Placement) -> tuple[Array, Array]:
    """The tables of nets and of links. Clusters count as terminals, where `start` has them."""
    design = start.design
    nodes = shapes.geometry(start)
    pins = arrays_of(design).pins
    slots = len(design.macros)
    on_macro = pins.node < slots

    keys = pins.net[on_macro] * slots + pins.node[on_macro]
    by_link = np.argsort(keys, kind="stable")
    keys, firsts = np.unique(keys[by_link], return_index=True)
    offsets = shapes.pin_offsets(design, nodes)[on_macro][by_link]
    links = np.zeros(len(keys), records.LINK)
    links["net"], links["macro"] = np.divmod(keys, slots)
    links["leads"] = np.diff(links["net"], prepend=-1) != 0
    links["weight"] = pins.weights[links["net"]]
    set_boxes(links, np.minimum.reduceat(offsets, firsts), np.maximum.reduceat(offsets, firsts))

    nets = np.zeros(len(design.nets), records.NET)
    nets["weight"] = pins.weights
    nets["first"] = np.searchsorted(links["net"], np.arange(len(nets)))
    nets["stop"] = np.searchsorted(links["net"], np.arange(len(nets)), side="right")

    reached = pins.net[~on_macro]
    positions = shapes.pin_positions(design, nodes)[~on_macro]
    terminals = np.bincount(reached, minlength=len(nets))
    nets["has_terminal"] = terminals > 0
    for axis, field in enumerate(("terminal_x", "terminal_y")):
        nets[field] = np.bincount(reached, positions[:, axis], len(nets)) / np.maximum(terminals, 1)
    return nets, links


def placed_moves(rules: Rules, state: State, e: int) -> tuple[Array, Array]:
    """The indices of the macros that environment `e` has placed, in order, and their moves."""
    slots = slice(rules.fixed, state.episodes["cursor"][e])
    return state.designs.slots["macro"][e if rules.varies else 0, slots], state.moves[e, slots]


def placed_macros(design: Design, rules: Rules, state: State, e: int) -> dict[str, Position]:
    macros, moves = placed_moves(rules, state, e)
    rows = zip(macros.tolist(), moves[["left", "bottom", "orientation"]].tolist(), strict=True)
    return {design.macros[m].name: Position(x, y, ORIENTATIONS[o]) for m, (x, y, o) in rows}


def with_moves(start: shapes.Geometry, macros: Array, moves: Array) -> shapes.Geometry:
    """A copy of `start`, in which the macros of these indices stand as their moves say."""
    nodes = shapes.Geometry(
        start.low.copy(), start.high.copy(), start.shape.copy(), start.orientation.copy()
    )
    for axis, (low, high) in enumerate((("left", "right"), ("bottom", "top"))):
        nodes.low[macros, axis] = moves[low]
        nodes.high[macros, axis] = moves[high]
    nodes.orientation[macros] = moves["orientation"]
    return nodes


def set_boxes(table: Array, low: Array, high: Array) -> None:
    table["left"], table["bottom"] = low.T
    table["right"], table["top"] = high.T
