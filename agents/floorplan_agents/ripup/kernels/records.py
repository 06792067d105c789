"""The plain arrays of the rip-up search. The words are those of the exact kernels.

Costs are in scaled HPWL. A chain's `unit` is what a typical macro would pay to move by its own
size, and its `side` is the size of a typical macro. The policy sees costs and lengths only as
multiples of these or of the macros' own, so it serves designs of any size.
"""

from typing import NamedTuple

import numpy as np

from floorplan_env.kernels.generator import GOLDEN, mix
from floorplan_env.kernels.jit import kernel
from floorplan_env.kernels.records import Array, Record, record

MOST_MEMBERS = 8  # of a group
SEEDS = 8  # the macros, drawn evenly, among which the policy picks a group's first

# The options at each later pick. The first three end the group, and say how it is put back: each
# macro where its wires are shortest, all but the last in a corner of the free space, or the seed
# in the second member's place. ROOM opens the free space at the seed's target. The rest are macros.
FREELY, IN_CORNERS, DISPLACING, ROOM, FIRST_MACRO = range(5)
AT_TARGET = 5
AT_HOME = 6
TWINS = 2
OPTIONS = FIRST_MACRO + AT_TARGET + AT_HOME + TWINS
NO_MACRO = -1
IDLE_SWEEPS = 4
VISITS = 6  # the places that each macro is remembered to have had

# The lengths of the network's inputs, which `choice` lists, and of its hidden layers.
SEED_INPUTS = 13
OPTION_INPUTS = 17
GROUP_INPUTS = 8
PAIR_INPUTS = 4
HIDDEN = 32

# One search. `cost` is counted from the start, and `least` is the lowest so far. While `is_unsaved`
# the present placement is the best one, and has not been copied. `turn` counts the steps so far.
CHAIN = record(
    f8="temperature noise unit side cost least far_share twin_share corner_share displace_share",
    i8="steps turn macros fewest most",
    u8="stream",
    bool="is_learned is_unsaved is_traced only_proposes",
)

# What is known of a macro. Its wires are shortest with its centre at `wish_x` and `wish_y`, where
# their `cost` would be the `least`. Those and its terms, from `first` to `stop`, may be some steps
# old, and are for an outline of twice `half_width` by `half_height`. `tries` counts the groups that
# it led in vain since a macro near it moved, and `joins` those that it only joined. `room` is the
# free share of its surroundings, and `by_size` its place in `Tables.movable`. It has had so many
# earlier `visits`, and last `jumped` to a new place at that turn.
NOTE = record(
    f8="wish_x wish_y half_width half_height cost least weight side log_side log_weight log_aspect "
    "tries joins success room",
    i8="first stop by_size visits jumped",
    bool="is_movable",
)

# The macros to rip up are the first `count` of `Tables.members`. With `has_room`, the free space
# around the target is open to them too.
GROUP = record(f8="target_x target_y", i8="count style", bool="has_room")

# What a step did. `change` is that of the cost, and infinite at a dead end. It `handled` the macros
# that were put back or found no place, and `picks` the policy's choices after the seed. If the
# chain `is_traced`, `jumps` counts the macros that came to new places, and `novelty` weighs them.
STEP = record(f8="change novelty", i8="jumps handled picks seed", bool="is_accepted has_moved")


class Weights(NamedTuple):
    """Two networks of one hidden layer. Each matrix has a row for each input."""

    seed: Array
    seed_bias: Array
    seed_out: Array
    option: Array
    option_kind: Array  # a bias for each of the options up to FIRST_MACRO, which all macros share
    option_seed: Array
    option_group: Array
    option_pair: Array
    option_out: Array


class Trace(NamedTuple):
    """What the policy saw and chose, in a row for each step. With one row, each step reuses it."""

    steps: Array  # STEP
    seeds: Array  # (SEEDS, SEED_INPUTS)
    options: Array  # (OPTIONS, OPTION_INPUTS)
    groups: Array  # (MOST_MEMBERS, GROUP_INPUTS)
    pairs: Array  # (MOST_MEMBERS, OPTIONS, PAIR_INPUTS)
    allowed: Array  # (MOST_MEMBERS, OPTIONS)
    picked: Array  # (MOST_MEMBERS,)


class Tables(NamedTuple):
    """What the search keeps beside the environment's own arrays."""

    chain: Array  # one CHAIN
    group: Array  # one GROUP
    notes: Array  # NOTE, by slot
    terms: Array  # the rows of each macro's `wiring.Profiles`, one macro after another
    movable: Array  # the slots that may move, from the smallest to the largest
    pins: Array  # BOX: around each link's pins on the die, in the order of `Canvas.members`
    member_of: Array  # each link's place among those
    edges: Array  # `Canvas.padded` as four rows, for quick scans
    visited: Array  # each macro's last few centres
    best: Array  # MOVE, by slot
    members: Array  # slots, in the order of putting back
    before: Array  # MOVE: where the members were
    after: Array  # MOVE: where they went
    windows: Array  # BOX: the parts of the die whose free space is worked out
    nearby: Array  # the slots that the last scan found
    options: Array  # the slot that each option stands for, or NO_MACRO
    values: Array  # a distance or a logit for each option
    hidden: Array  # a row for each option, and two more


@kernel
def uniform(chain: Record) -> float:
    """The chain's next random number, from 0 up to 1."""
    chain.stream = chain.stream + GOLDEN
    return float(np.int64(mix(chain.stream) >> np.uint64(11))) / 2.0**53


@kernel
def idleness(chain: Record, note: Record) -> float:
    """How long ago a macro last jumped, in units of `IDLE_SWEEPS` steps for each macro."""
    return float((chain.turn - note.jumped) / (IDLE_SWEEPS * chain.macros))


@kernel
def below(chain: Record, count: int) -> int:
    return int(uniform(chain) * count)
