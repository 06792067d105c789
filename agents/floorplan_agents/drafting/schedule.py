"""The draft's constants. All are relative, so one schedule serves every design.

They were chosen on generated designs alone, by hand and with `tools/fit_draft.py`.
"""

from typing import NamedTuple


class Schedule(NamedTuple):
    """Lengths are in sides of a mean mover, and rates are for a whole run."""

    first_step: float  # how far a full force moves a mover in one iteration, among 100 movers
    step_power: float  # of the number of movers, by which the first step grows
    last_step: float
    step_bend: float  # past 1, the step stays long for longer
    stride_power: float  # of its area, by which a mover's step grows
    momentum: float
    cooling: float  # how much momentum is lost when movers are fast for their step
    first_noise: float  # in steps
    last_noise: float
    smoothing: float  # in steps: how near its box's edge a pin feels a net
    softness: float  # in steps: the depth at which an overlap pushes with its full force
    core: float  # the distance of two centres below which the push fades
    damping: float  # how much a mover's stress slows it
    bounce: float  # how much the price slows it. With too little, contacts heat the packing up
    scatter: float  # of the first positions, in sides of a square of all movers
    first_price: float
    price_power: float  # of the number of movers, by which the first price grows
    price_rate: float
    overlap: float  # the share of the movers' area at which the price stops rising
    jitter: float  # what each unit of the step adds to that share, as long steps never settle
    wall_stiffness: float
    inset: float  # of the walls, as a share of their box for each share of overlap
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
    overlap_cost: float  # in comparing lanes, how much the overlap counts at its price
    pressure: float  # on the outline, against what the score pays for area


WIRES = Schedule(
    first_step=0.317,
    step_power=0.0656,
    last_step=0.000813,
    step_bend=1.31,
    stride_power=0.274,
    momentum=0.926,
    cooling=0.03,
    first_noise=0.122,
    last_noise=0.0697,
    smoothing=3.6,
    softness=3.14,
    core=0.0618,
    damping=0.119,
    bounce=0.0189,
    scatter=0.331,
    first_price=0.0491,
    price_power=0.488,
    price_rate=5.62,
    overlap=0.00125,
    jitter=0.937,
    wall_stiffness=2.55,
    inset=0.366,
    obstacle_stiffness=0.877,
    weight_power=0.282,
    area_power=0.0358,
    stiffness_rate=2.5,
    turn_rate=4.28,
    turn_push=8.4,
    mirror_rate=9.18,
    mirror_push=24.7,
    snap_at=0.606,
    select_from=0.391,
    overlap_cost=0.523,
    pressure=0.0,
)
PACKING = Schedule(
    first_step=0.807,
    step_power=0.204,
    last_step=0.00143,
    step_bend=1.34,
    stride_power=0.00728,
    momentum=0.859,
    cooling=0.0,
    first_noise=0.0914,
    last_noise=0.0218,
    smoothing=1.01,
    softness=1.38,
    core=0.12,
    damping=0.226,
    bounce=0.00303,
    scatter=0.237,
    first_price=0.0375,
    price_power=0.0858,
    price_rate=2.5,
    overlap=0.00166,
    jitter=0.0406,
    wall_stiffness=2.92,
    inset=0.0,
    obstacle_stiffness=2.02,
    weight_power=0.0952,
    area_power=0.0275,
    stiffness_rate=0.895,
    turn_rate=16.7,
    turn_push=7.71,
    mirror_rate=30.6,
    mirror_push=9.32,
    snap_at=0.644,
    select_from=0.513,
    overlap_cost=0.502,
    pressure=0.292,
)
