"""The arrays of mixed annealing. A *body* is a macro or a cluster, and macros come first."""

from typing import NamedTuple

from floorplan_env.kernels.layout import Array, record

# The outline, the same with the halo, and the shape in orientation N.
BODY = record(f8="left bottom right top west south east north width height", i8="index orientation")
# A body's halo in one orientation.
FORM = record(f8="west south east north", bool="allowed")
# Its `OFFSET`s run from `first` to `stop`. Its `twins`, of the same size, stand in a run as well.
# One that is reshaped has an `area`, and a width from `narrowest` to `widest`.
TRAITS = record(
    f8="thickness area narrowest widest penalty_weight",
    i8="first stop first_twin twins zone",
    bool="moves",
)
OFFSET = record(f8="dx dy", u4="pin net", bool="relative")
# `was` is the pin's bin before the move on trial.
PIN = record(f4="x y", i4="bin was")
# `bins` counts the distinct ones that it reaches, and `seen` is its last trial.
NET = record(f8="weight length", i4="first stop bins seen")
CHANGE = record(f8="length", i4="net bins")
# What the macros of one zone keep off, or all macros if `zone` is -1.
WALL = record(f8="left bottom right top", i8="zone")
# It stands for `count` of the timer's arcs. The `was` fields are from before the move on trial.
ARC = record(
    f8="length slack term was_length was_slack was_term count",
    i8="seen",
    u4="start end source_pin sink_pin",
    bool="is_endpoint",
)
# Its links to arcs run inward from `first`, and outward from `middle`.
VERTEX = record(i8="first middle stop rank seen")
# A body's links to the arcs that its moves change.
SPAN = record(i8="first stop")

# The second line prices timing. The third holds limits, each with the price of passing it.
RULES = record(
    f8="width height pitch gap contact contact_range per_length per_fill per_demand "
    "per_slack per_lateness per_area floor_x floor_y overlap_margin max_price "
    "slack per_late longest per_overlong goal per_slow area per_oversize length per_excess",
    i8="macros sweep",
    bool="filled padded routed timed",
)
# A map costs its `excess`: the sum of what its values have above a `level`.
# Macros are `heat` times as hot as clusters, and may overlap while it is `allows_overlap`.
STATUS = record(
    f8="temperature heat macro_share fill_level demand_level length sites fill_excess "
    "demand_excess next_length next_sites next_fill_excess next_demand_excess rise "
    "softness reference exp_sum lateness overlong next_exp_sum next_lateness next_overlong "
    "price penalty_growth target_overlap overlap outline_x outline_y",
    u8="random",
    i8="task moves moved changes trials stamp fill_side demand_side timings touched queued",
    bool="rerouted allows_overlap",
)
# To measure all anew and then anneal; to leave one move on trial; and to settle that.
ANNEAL, PROPOSE, ACCEPT, REJECT = range(4)


class Problem(NamedTuple):
    """What no move changes."""

    rules: Array
    grid: Array
    forms: Array  # by body and orientation
    traits: Array
    twins: Array
    offsets: Array
    pin_body: Array  # -1 for a terminal's
    walls: Array
    prices: Array  # of a macro's covering each bin
    shares: Array  # laid out as demand: what a route adds to each bin that it is smoothed over
    inside: Array  # laid out as demand: 1 at a bin, and 0 between lines


class State(NamedTuple):
    bodies: Array
    pins: Array
    nets: Array
    fill: Array  # two maps, of which one holds and the other is on trial
    demand: Array  # likewise
    macros: Array  # the bodies to choose among
    clusters: Array


class Timing(NamedTuple):
    """A *lane* holds paths that one clock edge launches in one corner."""

    arcs: Array
    vertices: Array
    links: Array
    spans: Array  # by node
    span_links: Array
    stages: Array  # by vertex, then lane
    lanes: Array
    delays: Array  # by arc, then corner; empty if each lane's `wire_delay` says it all
    arrivals: Array  # by vertex, then lane
    were: Array  # the arrivals before the move on trial
    touched: Array  # the arcs that it changes
    queue: Array  # and the combinational vertices, by rank


class Scratch(NamedTuple):
    """The first three maps are zero between moves."""

    more_fill: Array
    more_demand: Array
    steps: Array
    routes: Array  # with a margin of the smoothing range on either side
    wanted: Array  # the one or two bodies on trial
    changes: Array
    reached: Array
    stamps: Array  # for each bin, the last net that reached it
