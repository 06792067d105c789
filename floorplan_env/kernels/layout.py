"""The plain arrays that the kernels work on.

A *slot* is a macro's place in the placing order, fixed macros first. A *link* joins a net to one
macro, and holds the box around that macro's pins on it. A *plane* is a grid with a bit for each
cell: word k of row y is at `k * stride + y`, so that a vector holds the same word of eight rows.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Record = Any


def _record(floats: str = "", ints: str = "", words: str = "", flags: str = "") -> np.dtype[Any]:
    kinds = ((floats, "f8"), (ints, "i8"), (words, "u8"), (flags, "?"))
    fields = [(name, kind) for names, kind in kinds for name in names.split()]
    return np.dtype((np.record, np.dtype(fields, align=True)))


# `allowed` has a bit for each orientation. `x`, `y` and `orientation` are those of a fixed macro.
MACRO = _record(
    floats="width height area x y", ints="allowed orientation slot first_link stop_link", flags="fixed"
)
# The box is around terminals and fixed pins, and is inside out if there are none.
NET = _record(
    floats="weight left right bottom top terminal_x terminal_y",
    ints="first_link stop_link",
    flags="has_terminal reached",
)
LINK = _record(floats="left right bottom top", ints="net macro")
BOX = _record(floats="left right bottom top")
# `cursor` is the slot of the macro to place next. `gain` sums the objective's rewards.
EPISODE = _record(
    floats="hpwl right top placed_area area score gain reward",
    ints="cursor violations",
    words="design_seed stream",
    flags="done legal clamped dead_end",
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
    blockages: Array
    recipe: Array  # for generated designs; empty for a given one


class Designs(NamedTuple):
    """One row for each environment if designs are generated, and else one for all."""

    macros: Array
    nets: Array
    links: Array  # net after net
    macro_links: Array  # indices of links, macro after macro
    order: Array  # the macro in each slot
    netlist: Array  # these three are observations, flat, and empty unless asked for
    terminal_pull: Array
    pin_offsets: Array


class State(NamedTuple):
    """One row for each environment."""

    designs: Designs
    episodes: Array
    actions: Array  # by slot: all that is needed to replay an episode
    turns: Array  # by slot: the code of the orientation
    outlines: Array  # by slot
    rows: Array  # the `macros` observation
    boxes: Array  # around each net's placed pins
    taken: Array  # a plane


class Scratch(NamedTuple):
    """Working memory. Each thread has its own."""

    blocked: Array  # a plane for each orientation, with a 0 where the mask has a 1
    covered: Array  # a summed-area table of `taken`
    sums: Array
    hint_x: Array
    hint_y: Array
    ranks: Array
    pull: Array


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


class Work(NamedTuple):
    """A command for each of the environments from `start` to `stop`."""

    commands: Array
    start: int
    stop: int


# A command is an action, or one of these. An action for an ended episode means RESET.
OBSERVE = -1
RESET = -2  # on the next design of the environment's stream
RESTART = -3  # on the design of `design_seed`
REPLAY = -4  # RESTART, then take `actions` up to `cursor`
PREPARE = -5  # RESTART, after working out the tables of a given design: once, before all else

GIVEN, BY_AREA, BY_CONNECTION = range(3)
ROW = 6  # numbers in a row of the `macros` observation
PROGRESS = 7  # numbers in the `progress` observation
