"""The plain arrays that the kernels work on.

A *slot* is a macro's place in the placing order, fixed macros first. A *link* joins a net to one
macro, and holds the box around that macro's pins on it. A *plane* is a grid with a bit for each
cell: word k of row y is at `k * stride + y`, so that a vector holds the same word of eight rows.

In every kernel, `e` is an environment, `d` the row of its design in `Designs`, `s` a slot, `m` a
macro, `n` a net and `o` an orientation's place among those that the actions offer.

Indices are unsigned, which spares every access Numba's test for a negative one.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Record = Any


def record(**names_by_type: str) -> np.dtype[Any]:
    fields = [(name, kind) for kind, names in names_by_type.items() for name in names.split()]
    return np.dtype((np.record, np.dtype(fields, align=True)))


# `allowed` has a bit for each orientation. `x`, `y` and `orientation` are those of a fixed macro.
# Its `head_start` counts as pull in the placing order, so that constrained macros come first.
MACRO = record(
    f8="width height area x y head_start", u4="allowed orientation slot links", bool="fixed"
)
NET = record(f8="terminal_x terminal_y weight", u4="first stop", bool="has_terminal reached")
# The first link of a net `leads`. In a generated design it is the driver's.
LINK = record(f8="left right bottom top weight", u4="net", u2="macro", bool="leads")
# A slot's links run from `first` to `stop`.
SLOT = record(f8="width height area", u4="allowed macro first stop")
# The cells that a macro covers, and the last cell at which it stays on the die, or -1.
FOOTPRINT = record(i2="columns rows last_x last_y")
BOX = record(f8="left right bottom top")
# A macro's halo in one orientation, and the `keep_outs` of its fence, from `first` to `stop`.
# One that `lands` takes exact positions within cells, as `landing` explains.
BOUND = record(f8="left right bottom top", u4="first stop", bool="lands")
MOVE = record(f8="left right bottom top", u4="action orientation")
# `cursor` is the slot to place next, and `link` its first link. `gain` sums what moves earned.
EPISODE = record(
    f8="hpwl right top placed_area area score gain reward",
    i8="violations",
    u8="design_seed stream",
    u4="cursor link",
    bool="done legal clamped dead_end",
)


class Axis(NamedTuple):
    length: float
    cells: int
    edges: Array  # where each cell begins, on the pitch; padded for vector loads


class Rules(NamedTuple):
    """What never changes, and is the same for all environments of a batch."""

    x: Axis
    y: Axis
    cell: float
    pitch: float  # 0 for none
    tolerance: float
    words: int  # in a plane's row
    stride: int
    orientations: Array  # the code of each that the actions offer
    fixed: int  # how many macros are
    order: int
    scores: bool  # whether the objective is the score, not the HPWL
    pays_at_end: bool
    inverse_scale: float  # of the HPWL; 0 with no nets
    start_hpwl: float
    start_plane: Array
    start_boxes: Array  # around each net's terminals and fixed pins; inside out if it has none
    blockages: Array
    bounds: Array  # by macro, then orientation code; empty without halos and constraints
    keep_outs: Array
    relations: Array  # as in `DesignArrays`
    varies: bool  # whether each environment has a design of its own
    size_ranges: Array  # of the macros, if `advance` generates the designs; else empty


class Source(NamedTuple):
    """A design in the order of its file. The generator rewrites it in place."""

    macros: Array
    nets: Array
    links: Array  # net after net


class Designs(NamedTuple):
    """Designs in the order of play: a row for each environment if generated, else one for all."""

    slots: Array
    footprints: Array  # for each slot: upright, then turned
    links: Array  # slot after slot
    netlist: Array  # these three are observations, flat, and empty unless asked for
    terminal_pull: Array
    pin_offsets: Array


class State(NamedTuple):
    """One row for each environment."""

    designs: Designs
    episodes: Array
    moves: Array  # by slot
    rows: Array  # the `macros` observation
    boxes: Array  # around each net's placed pins
    taken: Array  # a plane
    outlines: Array  # by macro, for the relations; empty without any


class Scratch(NamedTuple):
    """Working memory. Each thread has its own."""

    source: Source
    blocked: Array  # a plane for each orientation, with a 0 where the mask has a 1
    covered: Array  # a summed-area table of `taken`
    free: Array  # for each net of the current macro, a box of positions that add nothing to it
    terms: Array  # the hint's x term and y term
    ranks: Array
    pull: Array
    spans: Array  # BOX, for `landing`


class Tiling(NamedTuple):
    """Working memory of the planted tiers' generator. Each thread has its own."""

    stream: Array  # the random state
    pieces: Array  # the planted outline of each macro
    turned: Array  # 1 for a macro that is planted in W
    marks: Array  # a number for each piece
    owner: Array  # the piece on each unit square, by x and then y
    walls: Array
    junctions: Array
    pins: Array  # those of one net: x and y in half units, and the macro


class Output(NamedTuple):
    """Flat views of the observations, environment after environment; empty if not asked for."""

    occupancy: Array
    action_mask: Array
    hint: Array
    netlist: Array
    macros: Array
    action_reward: Array
    progress: Array
    terminal_pull: Array
    pin_offsets: Array
    candidates: Array  # `candidates.propose` writes these two
    candidate_actions: Array
    density: Array  # and a stage in `envs` these two
    congestion: Array


class Work(NamedTuple):
    """A command for each of the environments from `start` to `stop`."""

    commands: Array
    start: int
    stop: int


# A command is an action, or one of these. An action for an ended episode means RESET.
OBSERVE = -1
RESET = -2  # on the next design of the environment's stream
RESTART = -3  # on the design of `design_seed`
REPLAY = -4  # RESTART, then take the actions in `moves` up to `cursor`
PREPARE = -5  # RESTART, after laying out a given design: once, before all else

GIVEN, BY_AREA, BY_CONNECTION = range(3)

# The columns of the `macros` observation, and how many they are.
WIDTH, HEIGHT, LEFT, BOTTOM, PLACED, CURRENT, ROW = range(7)
# Likewise for the `progress` observation.
SHARE_PLACED, RIGHT, TOP, PLACED_AREA, SCALED_HPWL, VIOLATIONS, GAIN, PROGRESS = range(8)
