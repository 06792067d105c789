"""The plain arrays that the generator's kernels work on. Lengths are whole numbers."""

from typing import NamedTuple

from floorplan_env.kernels.records import Array, record

# One design's drawn settings, with shares turned into counts. `state` is the random generator's.
# Macros are drawn about `elongation` times as long as wide. `area_bias`, from 0 to 1, is how far
# their pin counts follow their areas. Each module has `fanout` parts, down through `levels`.
PLAN = record(
    u8="state",
    f8="utilisation die_aspect size_spread elongation area_bias buses locality pad_ring "
    "pin_offsets width height",
    i8="macros repeated banks fixed soft allowed nets pins terminals levels fanout",
    bool="turns has_global_nets",
)
# `count` macros of one shape, from the macro `first` on: a bank of memories, or a single macro.
# `area` is that of each. The groups from this one to `stop` share the cell at `x` and `y`, and
# `before` is the area of all earlier groups.
GROUP = record(f8="log_area area before x y width height", i8="count first stop")
# A macro in the known legal placement, with its shape in orientation N. Nets choose macros by
# drawing tickets, of which it has those from `ticket` on. `net` is the last one that chose it.
SITE = record(f8="x y width height", i8="orientation ticket net", bool="repeated")
MOST_TICKETS = 32  # for one macro


class ChipScratch(NamedTuple):
    groups: Array  # GROUP, as many as there are macros
    order: Array  # a number for each macro
    tickets: Array  # the macro of each
    pads: Array  # for each place on the ring, itself if it is free, or else a later one
