"""The short list's sizes, the columns that describe a candidate, and working memory."""

from typing import NamedTuple

import numpy as np

from floorplan_env.kernels.records import Array, Rules, record

LENGTH = 32  # candidates on a list
LINES = 6
FRAME = 1.05  # in sides of a square of all macros' area: about what a good packing fills

# The columns of the `candidates` observation. Users' policies depend on their meaning and order.
TERMS = (
    "Lengths are in *units*, the side of a square of the mean movable macro's area, and *side* is "
    "that of a square of their total area. The *box* is the rectangle from the origin around the "
    "placed macros, and n is the number of movable ones. Net weights are divided by their total "
    "over n. Every value is clipped to ±4."
)
COLUMNS = {
    "centre_x centre_y": "the macro's centre, as shares of the die",
    "regret_share": "r, the reward given up against the list's best, over the list's spread",
    "regret": "10 n r",
    "root_regret": "sqrt(4 n r)",
    "added_hpwl": "half the HPWL that it adds, above the list's least",
    "pull_cost": "the pull's cost, above the list's least",
    "from_pull_x from_pull_y": "half its offset from the pull's centre, or 0 with no pull",
    "past_right past_top": "how far its right and top edges lie past the box",
    "growth_x growth_y": "the same, or 0 if negative",
    "box_width box_height": "the new box's width and height, over side",
    "box_area": "the new box's area, over side squared",
    "box_empty box_growth": "the new box's empty area and its growth, over side",
    "width height": "its oriented width and height",
    "contact_left contact_right contact_below contact_above": "the share of each side in contact",
    "clear_left clear_right clear_below clear_above": (
        "the mean clearance of each side, as a share of one unit or 63 cells, whichever is less"
    ),
    "wasted": "4 times the area beside it in gaps too narrow for any macro to come",
    "spare_room": (
        "half the distance, up to 2, at which the largest macro to come can stay clear of it, "
        "or -2 if that fits nowhere"
    ),
    "share_placed area_placed": "the share of macros placed, and of their area",
    "weight_waiting": "the share of its net weight that reaches macros to come",
    "weight": "half its net weight",
    "largest_to_come": "the root of the largest area among the macros to come",
    "narrowest_to_come": "the narrowest side among them",
    "unit_x unit_y": "a unit, as a share of the die's width and height",
    "list_length": "the list's length over 32",
    "listed": "1, and 0 in the rows that pad the list",
}
FEATURE_NAMES = " ".join(COLUMNS).split()
FEATURE_ROW = record(f4=" ".join(FEATURE_NAMES))
FEATURES = len(FEATURE_NAMES)
FEATURE_LIMIT = 4.0


def _columns(first: str, last: str) -> slice:
    return slice(FEATURE_NAMES.index(first), FEATURE_NAMES.index(last) + 1)


CENTRE = _columns("centre_x", "centre_y")
SIZE = _columns("width", "height")
CONTEXT = _columns("share_placed", "list_length")  # the same for all candidates
UNIT = _columns("unit_x", "unit_y")
REGRET = FEATURE_NAMES.index("regret")
LISTED = FEATURE_NAMES.index("listed")

# What one step knows of the episode and of the macros still to come. Unplaced neighbours draw the
# current macro to (x, y) with the net weight `pull`. `weight` is that of all its nets, and
# `waiting` of those that reach macros to come.
OUTLOOK = record(f8="unit side narrowest largest x y pull weight waiting", i8="largest_slot")
# The least and greatest cells at which the largest macro to come still fits, and its footprint.
ROOM = record(i8="left right bottom top columns rows", bool="fits")
ENTRY = record(f8="merit reward hint pull", i8="o x y")


class CandidateScratch(NamedTuple):
    """Working memory for making the lists. Each thread has its own."""

    outlook: Array
    rooms: Array  # upright, then turned
    entries: Array  # the list, best first
    lines: Array  # the columns, then the rows, where a macro may stand without touching
    members: Array  # for each net of the current macro, 1 + its macros to come; else 0
    walled: Array  # `taken` row by row, with everything off the die taken too


class ShortLists(NamedTuple):
    buffers: CandidateScratch
    actions: Array  # a row for each environment, with -1 past its last candidate
    features: Array  # the `candidates` observation, flat; empty if not asked for
    rows: Array  # the same memory, as `FEATURE_ROW` records


def make_candidate_scratch(rules: Rules) -> CandidateScratch:
    return CandidateScratch(
        outlook=np.zeros(1, OUTLOOK),
        rooms=np.zeros(2, ROOM),
        entries=np.zeros(LENGTH, ENTRY),
        lines=np.zeros((2, LINES), np.int64),
        members=np.zeros(len(rules.start_boxes), np.int64),
        walled=np.full((rules.y.cells + 2, rules.words + 3), 2**64 - 1, np.uint64),
    )
