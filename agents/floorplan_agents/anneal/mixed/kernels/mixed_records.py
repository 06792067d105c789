"""The arrays of mixed annealing. A *body* is a macro or a cluster, and macros come first."""

from typing import NamedTuple

from floorplan_env.kernels.records import Array, record

# The outline, the same with the halo, and the shape in orientation N.
BODY = record(f8="left bottom right top west south east north width height", i8="index orientation")
# A body's halo in one orientation, and the zone whose walls then bind it.
FORM = record(f8="west south east north", i8="zone", bool="allowed")
# What is fixed about a body. Its `OFFSET`s run from `first` to `stop`. The macros of its size,
# which are `twins` in number, start at `first_twin` in `MixedProblem.twins`.
# A soft block that may be reshaped has an `area`, and a width from `narrowest` to `widest`.
# The twins of a macro `in_array` are that array's members. It only flips, or trades sites with one.
TRAITS = record(
    f8="thickness area narrowest widest",
    i8="first stop first_twin twins",
    bool="moves in_array",
)
# A pin's offset from its body's centre; in shares of the body's size if `relative`.
OFFSET = record(f8="dx dy", u4="pin net", bool="relative")
# `was` is the pin's bin before the move on trial.
PIN = record(f4="x y", i4="bin was")
# `bins` counts the distinct ones that it reaches, and `seen` is its last trial.
NET = record(f8="weight length", i4="first stop bins seen")
# A net's length and bins after the move on trial.
CHANGE = record(f8="length", i4="net bins")
# A rectangle that the macros of one zone keep off. Blockages are in `EVERY_ZONE`.
WALL = record(f8="left bottom right top", i8="zone")
EVERY_ZONE = -1
# A wire that stands for `count` of the timer's arcs. `was_` is from before the move on trial.
ARC = record(
    f8="length slack term was_length was_slack was_term count",
    i8="seen",
    u4="start end source_pin sink_pin",
    bool="is_endpoint",
)
# A vertex of the timing graph. Its links to arcs run in from `first`, and out from `middle`.
VERTEX = record(i8="first middle stop rank seen")
# A body's links to the arcs that its moves change.
SPAN = record(i8="first stop")

RULES = record(
    f8=(
        " width height pitch gap"  # of the die; an overlap as thin as `gap` is none
        " left bottom right top"  # the window, which macros that move stay inside
        " per_length per_slack contact contact_range"  # as in `CostWeights`
        " floor_x floor_y"  # the least outline, around the macros that count but stand still
        " overlap_margin"  # a length that is added to an overlap's longer side
    ),
    i8="macros sweep",  # `sweep` is the number of moves between changes to the price of overlap
    bool="filled padded routed timed",  # whether density, halos in it, congestion and timing count
)
# Each `next_` field is its namesake after the move on trial, and each `per_` field is a price.
STATUS = record(
    f8=(
        # Set by the search. Macros are `heat` times as hot as clusters.
        " temperature heat macro_share softness"
        # A map costs its `excess`: the sum of what its values have above its `level`.
        " fill_level per_fill fill_excess next_fill_excess"
        " demand_level per_demand demand_excess next_demand_excess"
        # The HPWL, the cost of the macros' sites, and the rise in cost of the move on trial.
        " length next_length sites next_sites rise"
        " total_rise"  # of the moves of a PUT
        # The soft minimum of slacks, which a `softness` of 0 turns off, the sum of `_lateness` over
        # the endpoints, and the wire past `max_wire`.
        " wanted_slack steepness"
        " reference exp_sum next_exp_sum lateness next_lateness overlong next_overlong"
        # Overlap, whose `price` changes by the factor `penalty_growth` in each sweep.
        " overlap target_overlap price max_price penalty_growth outline_x outline_y"
        # Set by `PenaltyController`: two prices of objectives, then each limit with its price.
        " per_lateness per_area"
        " min_slack per_late"
        " goal_slack per_slow"
        " max_wire per_overlong"
        " max_area per_oversize"
        " max_hpwl per_excess_hpwl"
    ),
    u8="random",
    i8="task moves moved changes trials stamp fill_side demand_side timings touched queued",
    bool="rerouted allows_overlap has_strayed",
)
# The kernel's tasks.
ANNEAL = 0  # measure from scratch, and then anneal
CONTINUE = 1  # anneal
PUT = 2  # move the bodies of `forced`, and note whether one `has_strayed` where it may not stand
PROPOSE = 3  # leave one move on trial
ACCEPT = 4  # these two settle that move
REJECT = 5


class MixedProblem(NamedTuple):
    """What no move changes. `MixedChain.focus` narrows it to a part of the design."""

    rules: Array
    grid: Array
    forms: Array  # by body and orientation
    traits: Array
    twins: Array
    offsets: Array
    pin_body: Array  # -1 for a terminal's
    nearby: Array  # the macros that reach into the window
    walls: Array
    prices: Array  # of a macro's covering each bin
    shares: Array  # laid out as demand: what a route adds to each bin that it is smoothed over
    inside: Array  # laid out as demand: 1 at a bin, and 0 between lines
    relations: Array  # as in `DesignArrays`


class MixedState(NamedTuple):
    bodies: Array
    pins: Array
    nets: Array
    fill: Array  # two maps, of which one holds and the other is on trial
    demand: Array  # likewise
    penalty_weights: Array  # by macro: the share by which its past overlaps raise its price
    macros: Array  # the bodies to choose among
    clusters: Array
    outlines: Array  # of the macros, for the relations


class Timing(NamedTuple):
    """A *launch group* holds paths that one clock edge launches in one corner."""

    arcs: Array
    vertices: Array
    links: Array
    spans: Array  # by node
    span_links: Array
    stages: Array  # by vertex, then group
    groups: Array
    delays: Array  # by arc, then corner; empty if each group's `wire_delay` says it all
    arrivals: Array  # by vertex, then group
    old_arrivals: Array  # from before the move on trial
    touched: Array  # the arcs that it changes
    queue: Array  # and the combinational vertices, by rank


class MixedScratch(NamedTuple):
    """The first three maps are zero between moves."""

    more_fill: Array
    more_demand: Array
    steps: Array
    routes: Array  # with a margin of the smoothing range on either side
    wanted: Array  # the one or two bodies on trial
    forced: Array
    changes: Array
    reached: Array
    stamps: Array  # for each bin, the last net that reached it
