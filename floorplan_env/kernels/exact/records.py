"""The plain arrays that the exact kernels work on.

The words are those of `kernels.records`. A *slot* is also a macro's row in the observations. A
*room* is a largest rectangle of the die that blockages and keep-outs leave to a macro's outline.
A *span* is a rectangle of legal positions for its lower-left corner.
"""

from typing import NamedTuple

from floorplan_env.kernels.records import Array, Record, record
from floorplan_env.model.relations import NO_RELATIONS

# A macro. `width`, `height` and the halo are in orientation N, and a hard one's aspects are 0.
# If it is `placed` when an episode begins, it stands at `x` and `y` in that `orientation`, shaped
# `start_width` by `start_height`. `index` is its place in `Design.macros`.
# `allowed` and `offered` have a bit for each orientation that the design and the actions have, and
# `distinct` for those of them that the short list tries. Its rooms are `zones[zone + orientation]`.
# A blueprint leaves the fields from `offered` on to `prepare`.
BODY = record(
    f8="width height area least_aspect most_aspect halo_left halo_right halo_bottom halo_top "
    "x y start_width start_height head_start",
    u4="index allowed orientation zone offered distinct macro slot links first stop",
    bool="fixed placed mirrors_alike",
)
# `macro` is TERMINAL for a point that never moves, and then `dx` and `dy` are its position.
PIN = record(f8="dx dy", i4="net macro", bool="relative")
TERMINAL = -1
# The box around one macro's pins on one net, from its centre. Pins that follow a soft block's
# shape have a second box, in shares of its size. A box with no pins is inside out.
LINK = record(
    f8="left right bottom top share_left share_right share_bottom share_top weight", u4="net macro"
)
# The box around its terminals, their mean position, and its links among `AllDesigns.members`.
NET = record(
    f8="left right bottom top terminal_x terminal_y weight",
    u4="first stop",
    bool="has_terminal reached",
)
ZONE = record(u4="first stop")  # some of `AllDesigns.boxes`

# A design, and where its rows begin in each of the tables of `AllDesigns`. Its first boxes are its
# `blockages`. Free space narrower than `narrowest` holds none of its macros, and no halo is wider
# than `margin`. `scores` says whether the objective is the score, not the HPWL. If it is `drafted`,
# the macros that are `placed` at the start only lend their pins to the nets until they are put.
HEADER = record(
    f8="width height pitch tolerance inverse_scale movable_area narrowest margin",
    i8="macros fixed nets blockages order offered "
    "first_slot first_link first_net first_zone first_box first_relation relations",
    bool="scores drafted",
)

# A macro's outline, and its shape in orientation N. A `faulty` one breaks a rule by itself. A
# `drafted` one waits at its place in the draft.
MOVE = record(
    f8="left right bottom top width height", u4="orientation slot", bool="placed faulty drafted"
)
# A centre as shares of the die, an orientation's code, and a share of the range of aspects.
# `macro` is a slot, or CURRENT, or else BY_RANK for the one at the share `rank` of those that wait.
ACTION = record(f8="x y aspect rank", i8="macro orientation")
CURRENT_MACRO = -1
BY_RANK = -2
# A candidate of the short list: a corner, a shape in orientation N, and what it is worth.
ENTRY = record(f8="merit reward hint pull x y width height", i8="orientation")
# What a candidate does to a draft. It `displaced` that slot, or none if -1. Its scaled HPWL without
# that is `alone`. It `covered` so much area of other waiting macros, and the displaced one overlaps
# others by `misfit`. `growth` is what the score charges for the draft's outline, in scaled HPWL.
TRADE = record(f8="alone covered misfit growth", i8="displaced")
# The columns of `draft_features`. Users' policies depend on their meaning and order.
DRAFT_TERMS = (
    "A *cost* is in quarters of a unit of wire on a mean macro's nets, and a *root* is a square "
    "root that keeps its sign. Every value is clipped to ±4, and all are 0 with no draft."
)
DRAFT_COLUMNS = {
    "drafted": "1 in the rows that hold a candidate",
    "taken": "1 if a placed macro overlaps the current one's place in the draft",
    "first": "1 for the list's first place",
    "shortfall": "the root of the cost by which the list's rule puts it behind the first",
    "stays": "1 if its centre is the draft's",
    "distance": "the root of its distance from there",
    "cost root_cost": "what it adds to the draft's cost, and the root of that",
    "cost_alone": "the root of the wires' cost if it displaced nobody",
    "outline_cost": "the root of the score's cost for the growth of the draft's outline",
    "covers covered": "1 if it overlaps waiting macros that stay, and the root of that share of it",
    "displaces": "1 if it displaces a waiting macro",
    "misfits misfit": "the same as `covers` and `covered`, for that macro in its new place",
    "size_ratio": "the logarithm of that macro's area over its own",
}
DRAFT_FEATURE_NAMES = " ".join(DRAFT_COLUMNS).split()
DRAFT_ROW = record(f4=" ".join(DRAFT_FEATURE_NAMES))
DRAFT_FEATURES = len(DRAFT_FEATURE_NAMES)
# A position along one axis, and what the wires cost there: as is, mirrored, and by the pull.
STOP = record(f8="at plain mirrored pull")

# `design` is a row of `AllDesigns.headers`. `current` is the slot to place next, and `placed`
# counts the movable macros that have a position. `free` counts the free rectangles, which are
# `stale` if they did not fit their array. An agent that orders the macros in steps of their own is
# `picking`. `gain` sums what the moves earned. `refine` explains `extra` and the rest.
EPISODE = record(
    f8="hpwl right top placed_area area score gain reward extra penalty constraints goals",
    i8="violations design current placed free listed steps lifted",
    u8="design_seed stream",
    bool="done legal clamped dead_end stale picking undone improved",
)

# What an action is.
EXACT, LISTED, CELL, NEIGHBOURS, GROUP = range(5)
# What is the same for all episodes of a batch. The first `resident` designs are those that a reset
# draws from. `orientations` counts the codes that the actions offer. The grid has `cells` along
# each die's longer side, and is padded to `columns` by `rows`.
SETTINGS = record(
    i8="mode resident orientations cells columns rows budget",
    bool="agent_orders pays_at_end keeps_list only_better moves settles",
)
SKIP = -6  # a command that leaves an environment and its observation as they are


class Blueprint(NamedTuple):
    """A design as the arrays that `prepare` reads. A generator may write them directly."""

    header: Array  # one HEADER, of which the die, the pitch and `blockages` are filled in
    macros: Array  # BODY
    pins: Array  # PIN, net after net
    weights: Array  # of the nets
    zones: Array  # ZONE: eight for each set of macros that the same keep-outs bind
    boxes: Array  # the blockages, and then the rooms
    relations: Array = NO_RELATIONS  # as in `DesignArrays`, so by a macro's `index`


class AllDesigns(NamedTuple):
    """All designs of a batch, one after another in each table."""

    headers: Array
    slots: Array  # BODY, in the order of placing, fixed macros first
    links: Array  # slot after slot
    members: Array  # the same links net after net, with a slot as their `macro`
    nets: Array
    zones: Array
    boxes: Array
    relations: Array  # by slot


class ExactRules(NamedTuple):
    settings: Array  # one SETTINGS
    orientations: Array  # the code of each that the actions offer
    designs: AllDesigns


class ExactState(NamedTuple):
    """One row for each environment, as long as the largest design needs."""

    episodes: Array
    actions: Array  # ACTION: one, or one for each macro of a group
    moves: Array  # by slot
    padded: Array  # the box around each placed macro and its halo; inside out for the others
    sequence: Array  # the movable macros' slots, as they were placed
    rows: Array  # the `macros` observation
    net_boxes: Array  # around each net's placed pins
    lists: Array  # ENTRY: the short list
    earlier: Array  # three EPISODEs, which `refine` compares the present one with
    lifted: Array  # the MOVEs that the last action of `refine` replaced
    best: Array  # the best MOVEs so far in `refine`, by slot


class ExactScratch(NamedTuple):
    """One thread's working memory, and the free space of its environments."""

    free: Array  # BOX: a row for each environment, from the thread's first
    boxes: Array  # BOX: a row for each use below
    repeats: Array  # for each environment, the command to repeat once `free` is larger, or SKIP
    overflowed: Array  # one flag
    terms: Array  # the rows of `wiring.Profile`
    stops: Array  # STOP: the lines of each axis, and then one span's stops on each
    outlook: Array  # one `candidates.OUTLOOK`
    ties: Array  # for each slot, its net weight to the current macro; all 0 between uses
    waiting: Array  # for each net, a count; all 0 between uses
    tied: Array  # slots
    columns: Array  # a cost for each column of the grid
    trades: Array  # TRADE: one for each place on the list, and a spare one
    spare: Array  # one ENTRY


PIECES, TOUCHING, SPANS, REGROWN, BOX_ROWS = range(5)  # the rows of `ExactScratch.boxes`


class Canvas(NamedTuple):
    """One environment's own part of `AllDesigns`, `ExactState` and `ExactScratch.free`."""

    design: Record
    episode: Record
    free: Array
    slots: Array
    links: Array
    members: Array
    nets: Array
    zones: Array
    boxes: Array
    relations: Array
    moves: Array
    padded: Array
    rows: Array
    net_boxes: Array


class ExactOutput(NamedTuple):
    """Flat views of the observations, environment after environment; empty if not asked for."""

    occupancy: Array
    action_mask: Array
    hint: Array
    netlist: Array
    macros: Array
    macro_mask: Array
    action_reward: Array
    progress: Array
    terminal_pull: Array
    wirelength: Array
    candidates: Array
    candidate_actions: Array
    draft_features: Array


class Rect(NamedTuple):
    """A rectangle, with the fields of a BOX record."""

    left: float
    right: float
    bottom: float
    top: float


class Pose(NamedTuple):
    """A macro's lower-left corner, its orientation's code, and its shape in orientation N."""

    x: float
    y: float
    orientation: int
    width: float
    height: float
