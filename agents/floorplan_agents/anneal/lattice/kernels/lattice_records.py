"""The arrays that the lattice annealer's kernels work on.

Lengths are in lattice steps. Positions and footprints are whole numbers under 2^24, so float32
holds them, and their overlaps, exactly. A *body* is a macro that moves or, after those, an
obstacle. A *reach* is four numbers, the largest x, y, -x and -y of some points. A *pin* is the
reach of one macro's pins on one net, from its centre. What never moves is one further pin of the
net, on a body at the origin.
"""

from typing import NamedTuple

from floorplan_env.kernels.records import Array, record

# How far a halo reaches past a footprint, in steps rounded up to a quarter. It is negative where
# rounding made the footprint the larger.
HALO = "halo_left halo_bottom halo_right halo_top"
# A way for a macro to stand: its footprint, its centre, its first and last positions on the die
# and in its `zone`, and the log of width over height, by which a macro's shapes are sorted.
SHAPE = record(
    f4=f"width height middle_x middle_y first_x first_y last_x last_y aspect {HALO}", u4="zone"
)
# `side` is the root of the area with the halo.
# If `turns_pins`, the macro's pins depend on its shape.
MACRO = record(f4="side", u4="first_shape shapes first_link stop_link", bool="turns_pins")
# A macro's part in a net. `table` is where its pin's reach for each shape starts in `offsets`.
LINK = record(f4="weight", u4="first stop pin table")
NET = record(f4="weight", u4="first stop")
# `form` numbers its shape, `price` multiplies the cost of its overlaps, `code` hashes its pairs,
# and `pushed` is the distance that a push under way moves it. Halos may hang over a `wall`, and
# one with a `zone` is there only for the macros whose shape has that zone.
BODY = record(
    f4=f"left bottom right top price pushed {HALO}", u4="form slot code zone", bool="wall"
)
NO_ZONE = 0
BODY_PRICE = 0.5  # at first, so that a pair's price is 1
# What a move has to keep clear of.
NEAR = record(f4="left bottom right top price")
# Where a macro is to stand, or stood.
SPOT = record(f4="x y", i8="macro shape")

# `side` is that of a mean macro and `pull` its net weight: all costs scale with these two. The
# `floor_` fields are the extent of macros that count for the area but stand still.
SCALE = record(
    f8="side pull macro_area step floor_x floor_y outline_x outline_y"
    " base_hpwl inverse_scale placed_area die_area",
    i8="objective",
)
SCORE, HPWL, AREA = range(3)

# `price` is the cost of a unit of overlapping area. A `loss` is the objective, lower for better.
# Only if `bounded` are there halos, keep-outs or relations.
STATUS = record(
    f8="temperature price loss overlap best_loss least_overlap growth",
    f4="outline_x outline_y by_area by_volume by_depth by_contact widest_halo",
    u8="random",
    i8="penalised_count",
    bool="bounded",
)

# A stage goes from each `_from` to each `_to` geometrically. See `schedule.py`.
STAGE = record(
    f8="heat_from heat_to overlap_from overlap_to penalty_gain_from penalty_gain_to"
    " contact_from contact_to price_rate macro_rate top_price penalty_decay range noise stretch",
)

TILE = 64  # slots that one word of a search covers
TABLE = 4_096  # random numbers drawn in advance


class LatticeProblem(NamedTuple):
    """What never changes. Chains share it."""

    scale: Array  # one record
    macros: Array
    shapes: Array
    links: Array  # macro after macro
    nets: Array
    pin_body: Array  # net after net
    offsets: Array
    jitter: Array  # from -1 to 1, mostly small
    gumbel: Array
    relations: Array  # in steps, with the moving macros first; empty if the design has none
    orientations: Array  # of each shape


class LatticeState(NamedTuple):
    status: Array  # one record
    bodies: Array
    centres: Array  # a reach for each body, and one for the origin
    pins: Array
    occupant: Array  # the body in each slot. Bodies near each other share a tile of slots
    edges: Array  # for each tile: its slots' left edges, then bottom, right and top ones
    tiles: Array  # a box around each tile's bodies
    penalty_weight: Array  # by the hash of a pair: what its past overlaps add to its price
    penalised: Array  # the hashes whose penalty weight is not 0
    best: Array  # the bodies of the best legal moment, or else of the least overlap
    outlines: Array  # of all macros, for the relations


class LatticeScratch(NamedTuple):
    reaches: Array  # for each net of one macro, the centres at which it adds nothing
    weights: Array
    found: Array
    near: Array
    crossed: Array
    candidates: Array
    moved: Array
    queue: Array
    spots: Array


class Span(NamedTuple):
    """So many rounds, which take a stage from one share of its length to another.

    `moves` cuts each round short, where a whole one would take too long. It is 0 for whole ones.
    """

    start: float
    stop: float
    rounds: int
    moves: int = 0
