"""What each candidate leaves for the macros to come: the best spots that they would still have.

Each of a few later macros is tried alone, beside the candidate and beside its own placed partners.
It sees outlines and the clique netlist only, so its figures are hints, and never decide legality.

The macros ahead are tried side by side, each in a lane of a vector.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from floorplan_agents.learned.graph import MACRO_CORNER, MACRO_SIZE, GraphState, is_exact, listed
from floorplan_agents.protocols import Observation
from floorplan_env.kernels.candidates.columns import CENTRE, FEATURE_LIMIT, SIZE
from floorplan_env.kernels.jit import compile_cached, kernel
from floorplan_env.kernels.records import Array
from floorplan_env.kernels.simd import (
    LANES,
    Lanes,
    Vector,
    define,
    load,
    maximum,
    minimum,
    splat,
    store,
    total,
)

AHEAD = LANES  # macros that are tried: the next, and those most connected to the current one
PARTNERS = 12  # placed macros beside which each of those is tried
SPOTS_PER_BOX = 16  # two corners of each side, upright and turned
OVERLAP_TOLERANCE = 1e-3  # in units

# The features, over the macros ahead. *Growth* is that of the placement's bounding box, and a
# macro's *best spot* has the least sum of wire and growth.
WIRE = 0  # summed, at the best spots
GROWTH = 1  # the mean, at the best spots
LEAST_WIRE = 2  # summed, wherever each macro has least
LEAST_GROWTH = 3  # the mean of each macro's least
WORST_GROWTH = 4  # the greatest of each macro's least
FITS = 5  # half the area of those that fit with no growth
STUCK = 6  # how many have no spot
NEXT_WIRE = 7  # of the next macro alone
NEXT_GROWTH = 8
LOOKAHEAD_FEATURES = 9

Box = tuple[float, float, float, float]  # left, bottom, right, top
Boxes = tuple[Lanes, Lanes, Lanes, Lanes]  # one for each macro ahead
Pair = tuple[Lanes, Lanes]

# Tables are flat, and each field of a row is a vector.
SPOT_FIELDS = 5  # a box, and its wire, which is infinite if the spot is taken
SPOT_WIRE = 4
PULL_FIELDS = 3  # x, y and weight of a point that a macro is wired to

_LEFT = MACRO_CORNER.start
_WIDTH = MACRO_SIZE.start
_CANDIDATE_X = CENTRE.start
_CANDIDATE_WIDTH = SIZE.start


def lookahead_features(observation: Observation, state: GraphState) -> Array:
    """(B, candidates, LOOKAHEAD_FEATURES), measured from the first candidate's."""
    is_listed = listed(observation)
    features = np.zeros((*is_listed.shape, LOOKAHEAD_FEATURES), np.float32)
    _compiled()(
        np.ascontiguousarray(observation["macros"], np.float32),
        np.ascontiguousarray(observation["candidates"], np.float32),
        np.ascontiguousarray(state.row, np.int64),
        is_listed.sum(axis=1, dtype=np.int64),
        np.ascontiguousarray(state.die, np.float64),
        state.graph.netlist,
        state.graph.terminal_centroids,
        is_exact(observation),
        features,
    )
    return features


@cache
def _compiled() -> Callable[..., None]:
    table = np.zeros((1, 1, 1), np.float32)
    counts = np.zeros(1, np.int64)
    examples = table, table, counts, counts, np.zeros((1, 1)), table, table, False, table
    return compile_cached(_fill_features, examples, error_model="numpy")


def _fill_features(
    macros: Array,
    candidates: Array,
    rows: Array,
    list_lengths: Array,
    dies: Array,
    netlists: Array,
    terminal_centroids: Array,
    has_shapes: bool,
    features: Array,
) -> None:
    """With `has_shapes`, each candidate of a soft block has a shape of its own."""
    count = macros.shape[1]
    boxes = np.zeros((count, 4))
    obstacles = np.zeros((count, 4))
    ahead = np.zeros(AHEAD, np.int64)
    partners = np.zeros((AHEAD, PARTNERS), np.int64)
    partner_boxes = np.zeros(4 * AHEAD)
    sizes = np.zeros(2 * AHEAD)
    ties = np.zeros(AHEAD)
    most_wires = np.zeros(AHEAD)
    pulls = np.zeros((PARTNERS + 1) * PULL_FIELDS * AHEAD)
    spots = np.zeros((PARTNERS + 1) * SPOTS_PER_BOX * SPOT_FIELDS * AHEAD)
    spot_counts = np.zeros(AHEAD, np.int64)
    results = np.zeros(4 * AHEAD)
    for episode in range(len(rows)):
        design, current = divmod(rows[episode], count)
        if current == count - 1:
            continue
        netlist = netlists[design]
        die = dies[episode, 0], dies[episode, 1]
        _fill_boxes(macros[episode], die, boxes)
        placed = boxes[:current]
        right = 0.0
        top = 0.0
        for macro in range(current):
            right = max(right, boxes[macro, 2])
            top = max(top, boxes[macro, 3])

        ahead[0] = current + 1
        ahead_count = 1 + _choose_heaviest(netlist[current], current + 2, count, 1, ahead[1:])
        pulls[:] = 0
        sizes[:] = 0
        pull_count = 0
        for j in range(ahead_count):
            weights = netlist[ahead[j]]
            sizes[j], sizes[AHEAD + j] = _size(_box(boxes, ahead[j]))
            ties[j] = weights[current]
            tied = partners[j, : _choose_heaviest(weights, current - 1, -1, -1, partners[j])]
            centroid = terminal_centroids[design, ahead[j]]
            pull_count = max(pull_count, _list_pulls(boxes, tied, weights, centroid, pulls, j))
        size = load(sizes, 0), load(sizes, AHEAD)
        far_corner = _wirelength(pulls, pull_count, splat(die[0]), splat(die[1]))
        store(most_wires, 0, far_corner + load(ties, 0) * (die[0] + die[1]))

        # The spots beside placed macros, which all candidates share.
        spot_counts[:] = 0
        shared = 0
        for rank in range(min(current, PARTNERS)):
            for j in range(AHEAD):
                for side in range(4):
                    partner = partners[min(j, ahead_count - 1), rank]
                    partner_boxes[side * AHEAD + j] = boxes[partner, side]
            around = _boxes_at(partner_boxes, 0)
            near = obstacles[: _find_obstacles(placed, around, size, obstacles)]
            _write_spots(around, size, die, near, pulls, pull_count, spots, shared)
            shared = _keep_free(spots, shared, spot_counts[:ahead_count])

        # Each candidate adds the spots beside itself, and rules out those that it covers.
        out = features[episode, : list_lengths[episode]]
        for choice in range(len(out)):
            box = _candidate_box(
                candidates[episode, choice], macros[episode, current], die, has_shapes
            )
            around = splat(box[0]), splat(box[1]), splat(box[2]), splat(box[3])
            near = obstacles[: _find_obstacles(placed, around, size, obstacles)]
            _write_spots(around, size, die, near, pulls, pull_count, spots, shared)
            extent = max(right, box[2]), max(top, box[3])
            _best_spots(spots, shared + SPOTS_PER_BOX, box, ties, extent, ahead_count, results)
            most_growth = die[0] * die[1] - extent[0] * extent[1]
            _sum_up(results, ahead_count, sizes, most_wires, most_growth, out[choice])
        for choice in range(len(out) - 1, -1, -1):
            for column in range(LOOKAHEAD_FEATURES):
                relative = out[choice, column] - out[0, column]
                out[choice, column] = min(max(relative, -FEATURE_LIMIT), FEATURE_LIMIT)


@kernel
def _sum_up(
    results: Array, count: int, sizes: Array, most_wires: Array, most_growth: float, out: Array
) -> None:
    """A candidate's features, from the `results` of `_best_spots` for so many macros ahead."""
    for j in range(count):
        wire = results[j]
        growth = results[AHEAD + j]
        least_wire = results[2 * AHEAD + j]
        least_growth = results[3 * AHEAD + j]
        if wire == np.inf:  # as bad as the far corner of the die
            wire = least_wire = most_wires[j]
            growth = least_growth = most_growth
            out[STUCK] += 1
        elif least_growth < 10 * OVERLAP_TOLERANCE:
            out[FITS] += sizes[j] * sizes[AHEAD + j] / 2
        out[WIRE] += wire
        out[GROWTH] += growth / count
        out[LEAST_WIRE] += least_wire
        out[LEAST_GROWTH] += least_growth / count
        out[WORST_GROWTH] = max(out[WORST_GROWTH], least_growth)
        if j == 0:
            out[NEXT_WIRE] = wire
            out[NEXT_GROWTH] = least_growth


@kernel
def _fill_boxes(macros: Array, die: tuple[float, float], boxes: Array) -> None:
    for macro in range(len(macros)):
        for axis in range(2):
            boxes[macro, axis] = macros[macro, _LEFT + axis] * die[axis]
            boxes[macro, 2 + axis] = boxes[macro, axis] + macros[macro, _WIDTH + axis] * die[axis]


@kernel
def _candidate_box(row: Array, macro: Array, die: tuple[float, float], has_shapes: bool) -> Box:
    """A candidate's stated size may be clipped, and then only tells how the macro is turned."""
    width = np.float64(row[_CANDIDATE_WIDTH])
    height = np.float64(row[_CANDIDATE_WIDTH + 1])
    if not has_shapes or max(width, height) >= FEATURE_LIMIT:
        sides = macro[_WIDTH] * die[0], macro[_WIDTH + 1] * die[1]
        width, height = (max(sides), min(sides)) if width > height else (min(sides), max(sides))
    x = row[_CANDIDATE_X] * die[0]
    y = row[_CANDIDATE_X + 1] * die[1]
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


@kernel
def _box(boxes: Array, row: int) -> Box:
    return boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3]


@kernel
def _boxes_at(table: Array, at: int) -> Boxes:
    left = load(table, at)
    bottom = load(table, at + AHEAD)
    return left, bottom, load(table, at + 2 * AHEAD), load(table, at + 3 * AHEAD)


@kernel
def _size(box: Box) -> tuple[float, float]:
    return box[2] - box[0], box[3] - box[1]


@kernel
def _shrunk(box: Box) -> Box:
    """Without the rim that another box may overlap."""
    rim = OVERLAP_TOLERANCE
    return box[0] + rim, box[1] + rim, box[2] - rim, box[3] - rim


def _if_below(low: Lanes, high: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
    return np.where(low < high, then, otherwise)


@define(_if_below, lambda low, high, then, otherwise: then, Vector, Vector, Vector, Vector)
def _compile_if_below(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", args[0], args[1]), args[2], args[3])


@kernel
def _if_overlap(boxes: Boxes, box: Box, then: Lanes, otherwise: Lanes) -> Lanes:
    then = _if_below(boxes[0], splat(box[2]), then, otherwise)
    then = _if_below(boxes[1], splat(box[3]), then, otherwise)
    then = _if_below(splat(box[0]), boxes[2], then, otherwise)
    return _if_below(splat(box[1]), boxes[3], then, otherwise)


@kernel
def _apart(lanes: Lanes, others: Lanes) -> Lanes:
    return maximum(lanes - others, others - lanes)


@kernel
def _choose_heaviest(weights: Array, start: int, stop: int, step: int, chosen: Array) -> int:
    """Fill `chosen` from a range, heaviest first and then in the range's order."""
    count = 0
    for macro in range(start, stop, step):
        at = count
        count = min(count + 1, len(chosen))
        while at > 0 and weights[chosen[at - 1]] < weights[macro]:
            if at < count:
                chosen[at] = chosen[at - 1]
            at -= 1
        if at < count:
            chosen[at] = macro
    return count


@kernel
def _list_pulls(
    boxes: Array, partners: Array, weights: Array, centroid: Array, pulls: Array, lane: int
) -> int:
    """Write the points that a macro is wired to in its lane of `pulls`, and give their count."""
    for field in range(PULL_FIELDS):
        pulls[field * AHEAD + lane] = centroid[field]
    count = int(centroid[2] > 0)
    for partner in partners:
        if weights[partner] > 0:
            left, bottom, right, top = _box(boxes, partner)
            at = count * PULL_FIELDS * AHEAD + lane
            pulls[at] = (left + right) / 2
            pulls[at + AHEAD] = (bottom + top) / 2
            pulls[at + 2 * AHEAD] = weights[partner]
            count += 1
    return count


@kernel
def _wirelength(pulls: Array, count: int, x: Lanes, y: Lanes) -> Lanes:
    wire = splat(0.0)
    for row in range(count):
        at = row * PULL_FIELDS * AHEAD
        distance = _apart(x, load(pulls, at)) + _apart(y, load(pulls, at + AHEAD))
        wire = wire + load(pulls, at + 2 * AHEAD) * distance
    return wire


@kernel
def _find_obstacles(placed: Array, boxes: Boxes, size: Pair, obstacles: Array) -> int:
    """Write the placed macros that a spot around one of the boxes may meet, and count them."""
    reach = maximum(size[0], size[1])
    region = boxes[0] - reach, boxes[1] - reach, boxes[2] + reach, boxes[3] + reach
    count = 0
    for row in range(len(placed)):
        box = _shrunk(_box(placed, row))
        obstacles[count, 0], obstacles[count, 1], obstacles[count, 2], obstacles[count, 3] = box
        count += total(_if_overlap(region, box, splat(1.0), splat(0.0))) > 0
    return count


@kernel
def _write_spots(
    boxes: Boxes,
    size: Pair,
    die: tuple[float, float],
    obstacles: Array,
    pulls: Array,
    pull_count: int,
    spots: Array,
    first_row: int,
) -> None:
    """Write `SPOTS_PER_BOX` rows: the spots of each macro ahead around its own of the boxes."""
    left, bottom, right, top = boxes
    taken = splat(np.inf)
    for k in range(SPOTS_PER_BOX):
        far_side = k & 1
        low_end = k & 2
        above_or_below = k & 4
        turned = k & 8
        width, height = (size[1], size[0]) if turned else size
        if above_or_below:
            x = left if low_end else right - width
            y = top if far_side else bottom - height
        else:
            x = right if far_side else left - width
            y = bottom if low_end else top - height
        x = maximum(x, 0.0)
        y = maximum(y, 0.0)
        spot = x, y, x + width, y + height
        wire = _wirelength(pulls, pull_count, x + width / 2, y + height / 2)
        wire = _if_below(splat(die[0] + OVERLAP_TOLERANCE), spot[2], taken, wire)
        wire = _if_below(splat(die[1] + OVERLAP_TOLERANCE), spot[3], taken, wire)
        for row in range(len(obstacles)):
            wire = _if_overlap(spot, _box(obstacles, row), taken, wire)
        at = (first_row + k) * SPOT_FIELDS * AHEAD
        for side in range(4):
            store(spots, at + side * AHEAD, spot[side])
        store(spots, at + SPOT_WIRE * AHEAD, wire)


@kernel
def _keep_free(spots: Array, first_row: int, counts: Array) -> int:
    """Move the free ones of the new spots up behind each lane's `counts`. Give the rows in use."""
    row_size = SPOT_FIELDS * AHEAD
    most = 0
    for lane in range(len(counts)):
        for row in range(first_row, first_row + SPOTS_PER_BOX):
            source = row * row_size + lane
            wire = spots[source + SPOT_WIRE * AHEAD]
            if wire < np.inf:
                target = counts[lane] * row_size + lane
                spots[source + SPOT_WIRE * AHEAD] = np.inf
                for side in range(4):
                    spots[target + side * AHEAD] = spots[source + side * AHEAD]
                spots[target + SPOT_WIRE * AHEAD] = wire
                counts[lane] += 1
        most = max(most, counts[lane])
    return most


@kernel
def _best_spots(
    spots: Array,
    rows: int,
    box: Box,
    ties: Array,
    extent: tuple[float, float],
    ahead_count: int,
    results: Array,
) -> None:
    """Of the spots clear of the box: the best one's wire and growth, and the least of each."""
    none = splat(np.inf)
    best = best_wire = best_growth = least_wire = least_growth = none
    x = splat(box[0] + box[2])  # twice its centre's
    y = splat(box[1] + box[3])
    inside = _shrunk(box)
    half_ties = load(ties, 0) / 2
    area = extent[0] * extent[1]
    share = 1 / ahead_count
    for row in range(rows):
        at = row * SPOT_FIELDS * AHEAD
        spot = _boxes_at(spots, at)
        wire = _if_overlap(spot, inside, none, load(spots, at + SPOT_WIRE * AHEAD))
        wire = wire + half_ties * (_apart(spot[0] + spot[2], x) + _apart(spot[1] + spot[3], y))
        growth = maximum(spot[2], extent[0]) * maximum(spot[3], extent[1]) - area
        growth = _if_below(wire, none, growth, none)
        least_wire = minimum(least_wire, wire)
        least_growth = minimum(least_growth, growth)
        cost = wire + growth * share
        to_beat = best - OVERLAP_TOLERANCE  # so that rounding breaks no tie
        best = _if_below(cost, to_beat, cost, best)
        best_wire = _if_below(cost, to_beat, wire, best_wire)
        best_growth = _if_below(cost, to_beat, growth, best_growth)
    store(results, 0, best_wire)
    store(results, AHEAD, best_growth)
    store(results, 2 * AHEAD, least_wire)
    store(results, 3 * AHEAD, least_growth)
