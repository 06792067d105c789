"""The arrays that the draft's kernel works on. Lengths are in sides of a mean mover.

A *body* is a rectangle that others keep off. The *movers* come first: macros with their halos, and
clusters. Then come fixed macros, blockages and keep-outs. The kernel works on `LANES` drafts at
once, one in each lane of a vector. So a row of a table in `Drafts` or `Forces` is `LANES` numbers.
"""

from typing import NamedTuple

from floorplan_env.kernels.records import Array, record

# A mover's *turn* runs from 0, where it is upright or tallest, to 1, where it is turned or widest.
# `first_half` and `last_half` are half its width at those two ends, and `quarter` is a quarter of
# its area. Its pins are stated for the shape `half_width` by `half_height`. It stays within the box
# from `left` to `top`. `weight` is that of its nets, against a mean mover's, and `leverage` is the
# same with each pin counted by its offset. `stride` scales its steps. `allowed` has a bit for each
# orientation. An obstacle binds the movers of its `zone`, or all if that is EVERY_ZONE.
BODY = record(
    f4="first_half last_half quarter half_width half_height left right bottom top "
    "weight leverage stride",
    i4="zone allowed",
    bool="is_soft",
)
EVERY_ZONE = -1
UPRIGHT = 0b01010101  # the bits of the orientations that keep width and height
TURNED = 0b10101010

PIN = record(f4="dx dy", u4="mover")
# Its pins on movers run from `first` to `stop`. The box around its others is inside out if it has
# none.
NET = record(f4="left right bottom top weight", u4="first stop")

# `schedule.Schedule` explains these.
SCHEDULE = record(
    f4="first_step last_step step_bend momentum cooling first_noise last_noise smoothing softness "
    "core damping bounce price_rate overlap jitter wall_stiffness inset stiffness_rate turn_rate "
    "turn_push mirror_rate mirror_push snap_at"
)
# `progress` runs from 0 to 1, by `pace` in each iteration, and a call returns once it is at `stop`.
# The pairs of near bodies are listed anew once the movers' mean `speed` has used up `travel`.
# `pressure` is what a unit of the outline's area costs, against a unit of wire.
RUN = record(
    f8="progress pace stop speed travel pressure die_width die_height",
    i8="movers",
    u8="random",
    bool="has_snapped has_overflowed",
)

# The rows of `Drafts.totals`. The *price* scales all forces between overlapping bodies. OVERLAP is
# half the mean share of a mover that is overlapped, with each mover weighed by its side. The movers
# press on the outline's RIGHT and TOP with the two LOADs.
PRICE, WIRELENGTH, OVERLAP, RIGHT, TOP, RIGHT_LOAD, TOP_LOAD, TOTALS = range(8)
# The rows of a mover's 2x2 matrices: XY is what a pin's dy adds to its x.
XX, XY, YX, YY, ENTRIES = range(5)
LEFTS, BOTTOMS, RIGHTS, TOPS = range(4)  # the rows of `Forces.hulls`


class Netlist(NamedTuple):
    bodies: Array
    pins: Array
    nets: Array


class Drafts(NamedTuple):
    """All that differs between the lanes. Each table is flat, with a row for each body."""

    x: Array  # of its centre
    y: Array
    speed_x: Array
    speed_y: Array
    half_width: Array
    half_height: Array
    turn: Array
    stiffness: Array  # its own factor of the price
    mirrors: Array  # ENTRIES rows for each body, from -1 to 1
    matrix: Array  # likewise: from a pin's stated offset to its present one
    totals: Array  # TOTALS rows in all


class Forces(NamedTuple):
    """Working memory of one iteration."""

    x: Array
    y: Array
    stress_x: Array  # the sum of the pushes on a body, whatever their signs
    stress_y: Array
    overlap: Array
    torque: Array  # ENTRIES rows for each body: the wires' pull on its matrix
    pin_x: Array  # a row for each pin of one net
    pin_y: Array
    near: Array  # mover after mover, the later bodies that are near it in any lane
    near_stops: Array
    hulls: Array  # (4, bodies + LANES): the box around where a body is in all lanes
    noise: Array  # standard normal numbers
