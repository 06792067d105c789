"""The draft's constants. All are relative, so one schedule serves every design.

`tools/fit_draft.py` fits them on generated designs.
"""

from typing import NamedTuple


class Schedule(NamedTuple):
    """Lengths are in sides of a mean mover, and rates are for a whole run."""

    first_step: float  # how far a full force moves a mover in one iteration, among 100 movers
    step_power: float  # of the number of movers, by which the first step grows
    last_step: float
    step_bend: float  # past 1, the step stays long for longer
    momentum: float
    first_noise: float  # in steps
    last_noise: float
    smoothing: float  # in steps: how near its box's edge a pin feels a net
    softness: float  # in steps: the depth at which an overlap pushes with its full force
    core: float  # the distance of two centres below which the push fades
    damping: float  # how much a mover's stress slows it
    scatter: float  # of the first positions, in sides of a square of all movers
    first_price: float
    price_rate: float
    overlap: float  # the share of the movers' area at which the price stops rising
    jitter: float  # what each unit of the step adds to that share, as long steps never settle
    wall_stiffness: float
    obstacle_stiffness: float
    weight_power: float  # a mover's first stiffness is its weight to this power
    area_power: float  # divided by its area to this one
    stiffness_rate: float  # how fast a mover with more than its share of overlap stiffens
    turn_rate: float
    turn_push: float  # towards upright or turned
    mirror_rate: float
    mirror_push: float
    snap_at: float  # the share of the run after which orientations are fixed
    select_from: float  # the share after which better lanes replace worse ones
    overlap_cost: float  # in comparing lanes: the share of its cost that a unit of overlap adds
    pressure: float  # on the outline, against what the score pays for area


WIRES = Schedule(
    first_step=0.67,
    step_power=0.15,
    last_step=0.001,
    step_bend=1.0,
    momentum=0.877,
    first_noise=0.17,
    last_noise=0.3,
    smoothing=2.0,
    softness=3.5,
    core=0.1,
    damping=0.15,
    scatter=0.45,
    first_price=0.067,
    price_rate=12.0,
    overlap=0.001,
    jitter=1.0,
    wall_stiffness=8.0,
    obstacle_stiffness=1.0,
    weight_power=0.5,
    area_power=0.15,
    stiffness_rate=1.5,
    turn_rate=3.6,
    turn_push=7.0,
    mirror_rate=16.0,
    mirror_push=17.0,
    snap_at=0.6,
    select_from=0.4,
    overlap_cost=1.0,
    pressure=0.0,
)
PACKING = Schedule(
    first_step=0.478,
    step_power=0.178,
    last_step=0.00078,
    step_bend=1.16,
    momentum=0.771,
    first_noise=0.0576,
    last_noise=0.0174,
    smoothing=1.34,
    softness=3.47,
    core=0.15,
    damping=0.224,
    scatter=0.746,
    first_price=0.1,
    price_rate=9.71,
    overlap=0.0017,
    jitter=0.02,
    wall_stiffness=3.46,
    obstacle_stiffness=1.83,
    weight_power=0.05,
    area_power=0.02,
    stiffness_rate=0.197,
    turn_rate=11.0,
    turn_push=5.32,
    mirror_rate=16.1,
    mirror_push=10.0,
    snap_at=0.478,
    select_from=0.393,
    overlap_cost=0.849,
    pressure=0.269,
)
