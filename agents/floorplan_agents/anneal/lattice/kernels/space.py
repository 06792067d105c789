"""Where bodies stand, which are near a box, and what their overlaps cost."""

import numpy as np

from floorplan_agents.anneal.lattice.kernels.lattice_records import (
    NO_ZONE,
    TILE,
    LatticeProblem,
    LatticeScratch,
    LatticeState,
)
from floorplan_agents.anneal.lattice.kernels.vectors import (
    WIDE,
    load_wide,
    lowest_bit,
    reach_of,
    single,
    spread,
)
from floorplan_agents.anneal.lattice.kernels.wires import FAR
from floorplan_env.kernels.jit import kernel, signed
from floorplan_env.kernels.records import Record
from floorplan_env.kernels.simd import less, short_loops, store

U = np.uint64
ZERO = single(0)
ONE = single(1)
UNSORTED_TILES = 6  # so few are quicker to search than to skip

Box = tuple[float, float, float, float]


@kernel
def box_of(body: Record) -> Box:
    return body.left, body.bottom, body.right, body.top


@kernel
def inflated(status: Record, body: Record, other: Record) -> Box:
    """The box of `other`, grown by both halos: what the footprint of `body` must keep off."""
    if not status.bounded or other.wall:
        return box_of(other)
    return (
        other.left - _channel(other.halo_left, body.halo_right),
        other.bottom - _channel(other.halo_bottom, body.halo_top),
        other.right + _channel(other.halo_right, body.halo_left),
        other.top + _channel(other.halo_top, body.halo_bottom),
    )


@kernel
def _channel(one: float, other: float) -> float:
    return max(ZERO, single(np.ceil(one + other)))


@kernel
def last_position(status: Record, shape: Record) -> tuple[float, float]:
    """The largest x and y of a shape's corner. They are below the first if it does not fit."""
    return (
        min(shape.last_x, status.outline_x - shape.width),
        min(shape.last_y, status.outline_y - shape.height),
    )


@kernel
def put(
    problem: LatticeProblem, state: LatticeState, m: int, x: float, y: float, shape: int
) -> None:
    """Move a macro. If its shape changes, `turn_pins` must be called too."""
    body, form = state.bodies[U(m)], problem.shapes[U(shape)]
    body.left, body.bottom, body.right, body.top = x, y, x + form.width, y + form.height
    body.form = shape
    if state.status[0].bounded:
        body.halo_left, body.halo_bottom = form.halo_left, form.halo_bottom
        body.halo_right, body.halo_top = form.halo_right, form.halo_top
        body.zone = form.zone
        if len(state.outlines):
            outline = state.outlines[U(m)]
            outline.left, outline.bottom, outline.right, outline.top = box_of(body)
            outline.orientation = problem.orientations[U(shape)]
    store(state.centres, 4 * m, reach_of(x + form.middle_x, y + form.middle_y))
    index(state, body)


@kernel
def index(state: LatticeState, body: Record) -> None:
    slot = U(body.slot)
    edges = state.edges
    tile = slot // U(TILE)
    at = slot + tile * U(3 * TILE)
    edges[at], edges[at + U(TILE)] = body.left, body.bottom
    edges[at + U(2 * TILE)], edges[at + U(3 * TILE)] = body.right, body.top
    if len(state.tiles) > UNSORTED_TILES:
        box = state.tiles[tile]
        box.left, box.bottom = min(box.left, body.left), min(box.bottom, body.bottom)
        box.right, box.top = max(box.right, body.right), max(box.top, body.top)


@kernel
def reindex(state: LatticeState) -> None:
    """Shrink the tiles' boxes, which moves only widen."""
    short_loops()
    for t in range(len(state.tiles)):
        box = state.tiles[t]
        box.left = box.bottom = FAR
        box.right = box.top = -FAR
    for b in range(len(state.bodies)):
        index(state, state.bodies[b])


@kernel
def find(state: LatticeState, scratch: LatticeScratch, m: int, box: Box) -> int:
    """List the bodies other than `m` whose `inflated` boxes reach into a box, and count them."""
    status = state.status[0]
    margin = status.widest_halo + status.widest_halo
    wider = box[0] - margin, box[1] - margin, box[2] + margin, box[3] + margin
    count = _touching(state, scratch, m, wider)
    return _binding(state, scratch, m, box, count) if status.bounded else count


@kernel
def _binding(state: LatticeState, scratch: LatticeScratch, m: int, box: Box, count: int) -> int:
    short_loops()
    body = state.bodies[U(m)]
    kept = U(0)
    for k in range(count):
        other = state.bodies[scratch.found[k]]
        left, bottom, right, top = inflated(state.status[0], body, other)
        binds = (not other.wall) | (other.zone == NO_ZONE) | (other.zone == body.zone)
        scratch.found[kept] = scratch.found[k]
        kept += U(binds & (left < box[2]) & (box[0] < right) & (bottom < box[3]) & (box[1] < top))
    return signed(kept)


@kernel
def _touching(state: LatticeState, scratch: LatticeScratch, m: int, box: Box) -> int:
    short_loops()
    left, bottom, right, top = box
    edges = state.edges
    tiles = state.tiles
    count = U(0)
    for t in range(len(tiles)):
        if len(tiles) > UNSORTED_TILES:
            tile = tiles[t]
            across = (tile.left < right) & (left < tile.right)
            if not across & (tile.bottom < top) & (bottom < tile.top):
                continue
        word = U(0)
        for lane in range(0, TILE, WIDE):
            at = 4 * TILE * t + lane
            bits = less(load_wide(edges, at), spread(right))
            bits &= less(load_wide(edges, at + TILE), spread(top))
            bits &= less(spread(left), load_wide(edges, at + 2 * TILE))
            bits &= less(spread(bottom), load_wide(edges, at + 3 * TILE))
            word |= bits << U(lane)
        while word:
            other = state.occupant[U(TILE * t + lowest_bit(word))]
            scratch.found[count] = other
            count += U(signed(other) != m)
            word &= word - U(1)
    return signed(count)


@kernel
def pair_hash(state: LatticeState, one: Record, other: Record) -> np.uint64:
    return U(one.code ^ other.code) & U(len(state.penalty_weight) - 1)


@kernel
def pair_price(state: LatticeState, one: Record, other: Record) -> float:
    return one.price + other.price + state.penalty_weight[pair_hash(state, one, other)]  # type: ignore[no-any-return]


@kernel
def penalty(status: Record, box: Box, other: Box) -> float:
    """The cost of an overlap: terms for its area, its area times depth, its depth, and contact."""
    across = max(ZERO, min(box[2], other[2]) - max(box[0], other[0]))
    up = max(ZERO, min(box[3], other[3]) - max(box[1], other[1]))
    depth = min(across, up)
    cost = across * up * (status.by_area + status.by_volume * depth)
    return cost + status.by_depth * depth + status.by_contact * min(depth, ONE)  # type: ignore[no-any-return]


@kernel
def overlap_cost(state: LatticeState, scratch: LatticeScratch, m: int) -> float:
    """The cost of all the overlaps of a macro, where it stands."""
    short_loops()
    status = state.status[0]
    body = state.bodies[U(m)]
    cost = 0.0
    for k in range(find(state, scratch, m, box_of(body))):
        other = state.bodies[scratch.found[k]]
        depth = penalty(status, box_of(body), inflated(status, body, other))
        cost += pair_price(state, body, other) * depth
    return cost


@kernel
def pair_cost(state: LatticeState, m: int, other: int) -> float:
    status = state.status[0]
    one = state.bodies[U(m)]
    two = state.bodies[U(other)]
    return pair_price(state, one, two) * penalty(status, box_of(one), inflated(status, one, two))
