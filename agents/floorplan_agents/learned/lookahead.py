"""What each candidate leaves for the macros to come: the best spots that they would still have.

Each of a few later macros is tried alone, beside the candidate and beside its own placed partners.
It sees outlines and the clique netlist only, so its figures are hints, and never decide legality.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from floorplan_agents.learned.graph import MACRO_CORNER, MACRO_SIZE, GraphState, is_exact, listed
from floorplan_agents.protocols import Observation
from floorplan_env.kernels.candidates.columns import CENTRE, FEATURE_LIMIT, SIZE
from floorplan_env.kernels.jit import compile_cached, kernel
from floorplan_env.kernels.records import Array

AHEAD = 8  # macros that are tried: the next one, and those most connected to the current one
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


def lookahead_features(observation: Observation, state: GraphState) -> Array:
    """(B, candidates, LOOKAHEAD_FEATURES), measured from the first candidate's."""
    macros = observation["macros"]
    candidates = observation["candidates"]
    die = np.ascontiguousarray(state.die, np.float64)
    corners = macros[..., MACRO_CORNER] * die[:, None]
    sizes = macros[..., MACRO_SIZE] * die[:, None]
    # A candidate's own size is clipped, so it only tells which way the macro is turned.
    sides = np.sort(sizes[np.arange(len(die)), state.row % macros.shape[1]])[:, None]
    wide = candidates[..., SIZE][..., :1] > candidates[..., SIZE][..., 1:]
    half = np.where(wide, sides[..., ::-1], sides) / 2
    if is_exact(observation):  # each candidate of a soft block has a shape of its own
        stated = candidates[..., SIZE]
        half = np.where((stated < FEATURE_LIMIT).all(axis=2, keepdims=True), stated / 2, half)
    centres = candidates[..., CENTRE] * die[:, None]
    is_listed = listed(observation)
    features = np.zeros((*is_listed.shape, LOOKAHEAD_FEATURES), np.float32)
    _compiled()(
        np.concatenate([corners, corners + sizes], axis=2),
        np.concatenate([centres - half, centres + half], axis=2),
        np.stack([state.row, is_listed.sum(axis=1)], axis=1).astype(np.int64),
        die,
        state.graph.netlist,
        state.graph.terminal_centroids,
        features,
    )
    relative: Array = (features - features[:, :1]).clip(-FEATURE_LIMIT, FEATURE_LIMIT)
    relative *= is_listed[..., None]
    return relative


@cache
def _compiled() -> Callable[..., None]:
    boxes = np.zeros((1, 1, 1))
    table = np.zeros((1, 1, 1), np.float32)
    examples = boxes, boxes, np.zeros((1, 1), np.int64), boxes[0], table, table, table
    return compile_cached(_fill_features, examples, error_model="numpy")


def _fill_features(
    macros: Array,
    candidates: Array,
    states: Array,
    dies: Array,
    netlists: Array,
    terminal_centroids: Array,
    features: Array,
) -> None:
    """`states` holds each episode's row and its number of candidates."""
    count = macros.shape[1]
    ahead = np.zeros(AHEAD, np.int64)
    partners = np.zeros((AHEAD, PARTNERS), np.int64)
    obstacles = np.zeros((4, count + 1))
    spot_counts = np.zeros(AHEAD, np.int64)
    spots = np.zeros((AHEAD, (PARTNERS + 1) * SPOTS_PER_BOX, 5))  # a box, and its wire
    pulls = np.zeros((AHEAD, PARTNERS + 1, 3))  # x, y, weight
    pull_counts = np.zeros(AHEAD, np.int64)
    for episode in range(len(states)):
        design, current = divmod(states[episode, 0], count)
        if current == count - 1:
            continue
        boxes = macros[episode]
        netlist = netlists[design]
        die = dies[episode, 0], dies[episode, 1]
        ahead[0] = current + 1
        ahead_count = 1 + _choose_heaviest(netlist[current], current + 2, count, 1, ahead[1:])
        right = top = reach = 0.0
        for placed in range(current):
            right = max(right, boxes[placed, 2])
            top = max(top, boxes[placed, 3])

        # The spots beside placed macros, which all candidates share.
        for j in range(ahead_count):
            weights = netlist[ahead[j]]
            size = _size(_box(boxes, ahead[j]))
            reach = max(reach, max(size))
            spot_counts[j] = 0
            tied = partners[j, : _choose_heaviest(weights, current - 1, -1, -1, partners[j])]
            pull_counts[j] = _list_pulls(
                boxes, tied, weights, terminal_centroids[design, ahead[j]], pulls[j]
            )
            for partner in tied:
                box = _box(boxes, partner)
                obstacle_count = _find_obstacles(boxes[:current], box, max(size), obstacles)
                own = pulls[j, : pull_counts[j]]
                spot_counts[j] = _add_spots(
                    box, size, die, obstacles, obstacle_count, own, spots[j], spot_counts[j]
                )

        # Each candidate adds the spots beside itself, and rules out those that it covers.
        for choice in range(states[episode, 1]):
            box = _box(candidates[episode], choice)
            obstacle_count = _find_obstacles(boxes[:current], box, reach, obstacles)
            extent = max(right, box[2]), max(top, box[3])
            for j in range(ahead_count):
                size = _size(_box(boxes, ahead[j]))
                own = pulls[j, : pull_counts[j]]
                total = _add_spots(
                    box, size, die, obstacles, obstacle_count, own, spots[j], spot_counts[j]
                )
                tie = netlist[ahead[j], current]
                out = features[episode, choice]
                wire, growth, least_wire, least_growth = _best_spot(
                    spots[j, :total], box, tie, extent, ahead_count
                )
                if wire == np.inf:  # as bad as the far corner of the die
                    wire = least_wire = _wirelength(own, die[0], die[1]) + tie * (die[0] + die[1])
                    growth = least_growth = die[0] * die[1] - extent[0] * extent[1]
                    out[STUCK] += 1
                elif least_growth < 10 * OVERLAP_TOLERANCE:
                    out[FITS] += size[0] * size[1] / 2
                out[WIRE] += wire
                out[GROWTH] += growth / ahead_count
                out[LEAST_WIRE] += least_wire
                out[LEAST_GROWTH] += least_growth / ahead_count
                out[WORST_GROWTH] = max(out[WORST_GROWTH], least_growth)
                if j == 0:
                    out[NEXT_WIRE] = wire
                    out[NEXT_GROWTH] = least_growth


@kernel
def _box(boxes: Array, row: int) -> Box:
    return boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3]


@kernel
def _size(box: Box) -> tuple[float, float]:
    return box[2] - box[0], box[3] - box[1]


@kernel
def _overlap(a: Box, b: Box, margin: float) -> bool:
    across = (a[0] < b[2] + margin) & (b[0] < a[2] + margin)
    return across & (a[1] < b[3] + margin) & (b[1] < a[3] + margin)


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
    boxes: Array, partners: Array, weights: Array, centroid: Array, pulls: Array
) -> int:
    """Write the points that a macro is wired to as rows of `pulls`, and give their count."""
    pulls[0, 0], pulls[0, 1], pulls[0, 2] = centroid[0], centroid[1], centroid[2]
    count = int(centroid[2] > 0)
    for partner in partners:
        if weights[partner] > 0:
            left, bottom, right, top = _box(boxes, partner)
            pulls[count, 0], pulls[count, 1] = (left + right) / 2, (bottom + top) / 2
            pulls[count, 2] = weights[partner]
            count += 1
    return count


@kernel
def _wirelength(pulls: Array, x: float, y: float) -> float:
    wire = 0.0
    for k in range(len(pulls)):
        wire += pulls[k, 2] * (abs(x - pulls[k, 0]) + abs(y - pulls[k, 1]))
    return wire


@kernel
def _find_obstacles(placed: Array, box: Box, reach: float, obstacles: Array) -> int:
    """Write the box, and the placed macros within reach of it, as the columns of `obstacles`."""
    obstacles[0, 0], obstacles[1, 0], obstacles[2, 0], obstacles[3, 0] = box
    count = 1
    for row in range(len(placed)):
        other = _box(placed, row)
        obstacles[0, count], obstacles[1, count], obstacles[2, count], obstacles[3, count] = other
        count += _overlap(box, other, reach)
    return count


@kernel
def _add_spots(
    box: Box,
    size: tuple[float, float],
    die: tuple[float, float],
    obstacles: Array,
    obstacle_count: int,
    pulls: Array,
    spots: Array,
    count: int,
) -> int:
    """Append the free spots around a box to the first `count`, and give the new count."""
    left, bottom, right, top = box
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
        x, y = max(x, 0.0), max(y, 0.0)
        spot = x, y, x + width, y + height
        taken = (spot[2] > die[0] + OVERLAP_TOLERANCE) | (spot[3] > die[1] + OVERLAP_TOLERANCE)
        for n in range(obstacle_count):
            taken |= _overlap(
                spot,
                (obstacles[0, n], obstacles[1, n], obstacles[2, n], obstacles[3, n]),
                -OVERLAP_TOLERANCE,
            )
        if not taken:
            spots[count, 0], spots[count, 1], spots[count, 2], spots[count, 3] = spot
            spots[count, 4] = _wirelength(pulls, x + width / 2, y + height / 2)
            count += 1
    return count


@kernel
def _best_spot(
    spots: Array, box: Box, tie: float, extent: tuple[float, float], ahead_count: int
) -> tuple[float, float, float, float]:
    """Of the spots clear of the box: the best one's wire and growth, and the least of each."""
    best = best_wire = best_growth = least_wire = least_growth = np.inf
    x = box[0] + box[2]  # twice its centre's
    y = box[1] + box[3]
    area = extent[0] * extent[1]
    share = 1 / ahead_count
    for k in range(len(spots)):
        spot = _box(spots, k)
        if _overlap(spot, box, -OVERLAP_TOLERANCE):
            continue
        wire = spots[k, 4] + tie / 2 * (abs(spot[0] + spot[2] - x) + abs(spot[1] + spot[3] - y))
        growth = max(extent[0], spot[2]) * max(extent[1], spot[3]) - area
        least_wire = min(least_wire, wire)
        least_growth = min(least_growth, growth)
        if wire + share * growth < best - OVERLAP_TOLERANCE:  # so that rounding breaks no tie
            best = wire + share * growth
            best_wire = wire
            best_growth = growth
    return best_wire, best_growth, least_wire, least_growth
