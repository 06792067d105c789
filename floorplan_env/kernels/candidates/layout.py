"""The short list's sizes and working memory."""

from typing import NamedTuple

import numpy as np

from floorplan_env.kernels.layout import Array, Rules, record

LENGTH = 32  # candidates on a list
FEATURES = 40  # numbers that describe each
FEATURE_LIMIT = 4.0
LINES = 6
FRAME = 1.05  # in sides of a square of all macros' area: about what a good packing fills

# Columns of the `candidates` observation that policies read by name.
CENTRE = slice(0, 2)
REGRET = 3
CONTEXT = slice(30, 39)
UNIT = slice(36, 38)
LISTED = 39
SIZE = slice(18, 20)

# What one step knows of the macros still to come. `unit` is the side of a square of the mean
# macro's area, and `side` of one of all macros' area. Unplaced neighbours draw the current macro
# to (x, y) with the net weight `pull`.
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


def make_candidate_scratch(rules: Rules) -> CandidateScratch:
    return CandidateScratch(
        outlook=np.zeros(1, OUTLOOK),
        rooms=np.zeros(2, ROOM),
        entries=np.zeros(LENGTH, ENTRY),
        lines=np.zeros((2, LINES), np.int64),
        members=np.zeros(len(rules.start_boxes), np.int64),
        walled=np.full((rules.y.cells + 2, rules.words + 3), 2**64 - 1, np.uint64),
    )
