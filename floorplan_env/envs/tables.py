"""From a design and options to the arrays of `kernels.layout`."""

import math
from typing import Any

import numpy as np

from floorplan_env.envs.grid import Grid, obstructed_cells
from floorplan_env.envs.options import ORDERS, ORIENTATION_SETS, Options
from floorplan_env.kernels import layout
from floorplan_env.kernels.generator import recipe_of
from floorplan_env.kernels.layout import Array, Designs, Rules, Scratch, State
from floorplan_env.kernels.simd import LANES
from floorplan_env.model import geometry as shapes
from floorplan_env.model.design import Design, pin_table
from floorplan_env.model.orientation import CODES
from floorplan_env.model.parts import Position
from floorplan_env.model.placement import Placement

CACHE_LINE = 64


def aligned(shape: tuple[int, ...], dtype: Any) -> Array:
    """Zeros that start on a cache line and share none, as vector stores and threads prefer."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 2 * CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def make_rules(options: Options, grid: Grid) -> Rules:
    design = options.design
    words = -(-grid.x.cells // 64)
    stride = -(-grid.y.cells // LANES) * LANES + LANES  # vectors may reach past the last row
    cells = np.zeros((stride, 64 * words), np.bool_)
    cells[: grid.y.cells, : grid.x.cells] = obstructed_cells(design, grid)
    blockages = np.zeros(len(design.blockages), layout.BOX)
    _set_boxes(blockages, *shapes.blockage_corners(design))
    return Rules(
        x=grid.x,
        y=grid.y,
        cell=grid.cell,
        pitch=design.pitch or 0.0,
        tolerance=design.tolerance,
        words=words,
        stride=stride,
        orientations=np.array([CODES[o] for o in ORIENTATION_SETS[options.orientations]], np.int64),
        fixed=sum(macro.fixed is not None for macro in design.macros),
        order=ORDERS[options.order],
        scores=options.objective == "score",
        pays_at_end=options.reward_mode == "terminal",
        inverse_scale=1 / design.hpwl_scale if design.hpwl_scale else 0.0,
        start_hpwl=shapes.hpwl(design, shapes.geometry(Placement(design, {}))),
        start_plane=np.packbits(cells, axis=1, bitorder="little").view(np.uint64).T.flatten(),
        blockages=blockages,
        recipe=recipe_of(design) if options.generates else np.zeros(0, np.int64),
    )


def make_state(options: Options, rules: Rules, count: int, sizes: dict[str, int]) -> State:
    """Arrays for `count` environments whose observations have these `sizes`."""
    design = options.design
    rows, slots = count if options.generates else 1, len(design.macros)
    nets, links = _wiring(design)
    designs = Designs(
        macros=np.tile(_macros(design), (rows, 1)),
        nets=np.tile(nets, (rows, 1)),
        links=np.tile(links, (rows, 1)),
        macro_links=np.zeros((rows, len(links)), np.int64),
        order=np.zeros((rows, slots), np.int64),
        netlist=np.zeros((rows, sizes.get("netlist", 0)), np.float32),
        terminal_pull=np.zeros((rows, sizes.get("terminal_pull", 0)), np.float32),
        pin_offsets=np.zeros((rows, sizes.get("pin_offsets", 0)), np.float32),
    )
    return State(
        designs=designs,
        episodes=np.zeros(count, layout.EPISODE),
        actions=np.zeros((count, slots), np.int64),
        turns=np.zeros((count, slots), np.int8),
        outlines=np.zeros((count, slots), layout.BOX),
        rows=np.zeros((count, slots * layout.ROW), np.float32),
        boxes=np.zeros((count, len(nets)), layout.BOX),
        taken=aligned((count, rules.words * rules.stride), np.uint64),
    )


def state_bytes(design: Design, grid: Grid) -> int:
    """About how much `make_state` takes for each environment."""
    cells = grid.x.cells * grid.y.cells
    return 64 * len(design.macros) + layout.BOX.itemsize * len(design.nets) + cells // 8


def make_scratch(rules: Rules, slots: int) -> Scratch:
    line = -(-max(rules.x.cells, rules.y.cells) // LANES) * LANES
    return Scratch(
        blocked=aligned((len(rules.orientations), (rules.words + 1) * rules.stride), np.uint64),
        covered=aligned((rules.y.cells + 1, rules.x.cells + 1), np.int32),
        sums=aligned((2, line), np.float64),
        hint_x=aligned((line,), np.float32),
        hint_y=aligned((line,), np.float32),
        ranks=aligned((2 * slots,), np.int64),
        pull=aligned((slots,), np.float64),
    )


def _macros(design: Design) -> Array:
    table = np.zeros(len(design.macros), layout.MACRO)
    for row, macro in zip(table, design.macros, strict=True):
        at = macro.fixed or _UNPLACED
        row.width, row.height, row.area = macro.width, macro.height, macro.area
        row.x, row.y, row.orientation = at.x, at.y, CODES[at.orientation]
        row.allowed = sum(1 << CODES[o] for o in macro.orientations)
        row.fixed = macro.fixed is not None
    return table


_UNPLACED = Position(0, 0)


def _wiring(design: Design) -> tuple[Array, Array]:
    """The tables of nets and of links."""
    pins, slots = pin_table(design), len(design.macros)
    nodes = shapes.geometry(Placement(design, {}))
    on_macro = pins.node < slots

    keys = pins.net[on_macro] * slots + pins.node[on_macro]
    by_link = np.argsort(keys, kind="stable")
    keys, firsts = np.unique(keys[by_link], return_index=True)
    offsets = shapes.pin_offsets(design, nodes)[on_macro][by_link]
    links = np.zeros(len(keys), layout.LINK)
    links["net"], links["macro"] = np.divmod(keys, slots)
    _set_boxes(links, np.minimum.reduceat(offsets, firsts), np.maximum.reduceat(offsets, firsts))

    nets = np.zeros(len(design.nets), layout.NET)
    nets["weight"] = pins.weights
    nets["first_link"] = np.searchsorted(links["net"], np.arange(len(nets)))
    nets["stop_link"] = np.searchsorted(links["net"], np.arange(len(nets)), side="right")
    low, high = shapes.net_boxes(design, nodes)
    _set_boxes(nets, np.nan_to_num(low, nan=np.inf), np.nan_to_num(high, nan=-np.inf))

    reached, positions = pins.net[~on_macro], shapes.pin_positions(design, nodes)[~on_macro]
    terminals = np.bincount(reached, minlength=len(nets))
    nets["has_terminal"] = terminals > 0
    for axis, field in enumerate(("terminal_x", "terminal_y")):
        nets[field] = np.bincount(reached, positions[:, axis], len(nets)) / np.maximum(terminals, 1)
    return nets, links


def _set_boxes(table: Array, low: Array, high: Array) -> None:
    table["left"], table["bottom"] = low.T
    table["right"], table["top"] = high.T
