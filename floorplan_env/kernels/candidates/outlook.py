"""What the macros still to come ask of the current one: room, and short wires."""

import math

from floorplan_env.kernels.candidates.columns import CandidateScratch
from floorplan_env.kernels.jit import kernel, signed
from floorplan_env.kernels.planes import U, bar, block
from floorplan_env.kernels.records import Array, Record, Rules, Scratch, State
from floorplan_env.kernels.simd import high_zeros, low_zeros, short_loops


@kernel
def measure(rules: Rules, slots: Array, episode: Record, outlook: Record) -> None:
    short_loops()
    s = signed(episode.cursor)
    area = episode.placed_area + slots[s].area
    largest = 0.0
    narrowest = math.inf
    at = -1
    for j in range(s + 1, len(slots)):
        slot = slots[U(j)]
        area += slot.area
        narrowest = min(narrowest, slot.width, slot.height)
        if slot.area > largest:
            largest = slot.area
            at = j
    outlook.side, outlook.unit = math.sqrt(area), math.sqrt(area / (len(slots) - rules.fixed))
    outlook.largest, outlook.largest_slot = math.sqrt(largest), at
    outlook.narrowest = narrowest if at >= 0 else 0.0


@kernel
def find_pull(
    rules: Rules, slots: Array, links: Array, boxes: Array, s: int, buffers: CandidateScratch
) -> None:
    """Each neighbour to come is a spring from the current macro to its other nets' placed pins."""
    short_loops()
    members = buffers.members
    outlook = buffers.outlook[0]
    for i in range(slots[s].first, slots[s].stop):
        members[links[i].net] = 1
    for i in range(signed(slots[s].stop), len(links)):
        members[links[U(i)].net] += members[links[U(i)].net] > 0

    pull = x = y = 0.0
    for j in range(s + 1, len(slots)):
        slot = slots[U(j)]
        tie = 0.0
        for i in range(slot.first, slot.stop):
            if members[links[i].net]:
                tie += links[i].weight / (members[links[i].net] - 1)
        if tie == 0:
            continue
        total = held = held_x = held_y = 0.0
        for i in range(slot.first, slot.stop):
            link = links[i]
            box = boxes[links[i].net]
            total += link.weight
            if box.left <= box.right and not members[link.net]:
                held += link.weight
                held_x += link.weight * (box.left + box.right) / 2
                held_y += link.weight * (box.bottom + box.top) / 2
        share = tie / total
        pull = pull + share * held
        x = x + share * held_x
        y = y + share * held_y
    outlook.pull = pull
    outlook.x = x / pull if pull > 0 else rules.x.length / 2
    outlook.y = y / pull if pull > 0 else rules.y.length / 2

    outlook.weight = outlook.waiting = 0.0
    for i in range(slots[s].first, slots[s].stop):
        outlook.weight += links[i].weight
        outlook.waiting += links[i].weight * (members[links[i].net] > 1)
        members[links[i].net] = 0


@kernel
def find_rooms(
    rules: Rules, state: State, e: int, d: int, scratch: Scratch, buffers: CandidateScratch
) -> None:
    """Bound the cells at which the largest macro to come fits, upright and turned."""
    short_loops()
    s = buffers.outlook[0].largest_slot
    blocked = scratch.blocked[0]
    turns = 0
    for o in range(len(rules.orientations) if s >= 0 else 0):
        code = rules.orientations[o]
        turns |= ((signed(state.designs.slots[d, s].allowed) >> code) & 1) << (code & 1)
    for turn in range(2):
        room = buffers.rooms[turn]
        room.fits = False
        if not (turns >> turn) & 1:
            continue
        footprint = state.designs.footprints[d, s, turn]
        room.fits = block(rules, state.taken[e], footprint, signed(footprint.last_y), blocked)
        if len(rules.bounds) and room.fits:
            room.fits = bar(rules, state, e, d, s, turn, blocked)  # with its halo as in N or W
        left = rules.x.cells
        right = -1
        bottom = rules.y.cells
        top = -1
        for word in range(rules.words):
            anywhere = U(0)
            for y in range(footprint.last_y + 1):
                free = ~blocked[U(word * rules.stride + y)]
                anywhere |= free
                if free:
                    bottom, top = min(bottom, y), max(top, y)
            if anywhere:
                left = min(left, 64 * word + low_zeros(anywhere))
                right = 64 * word + 63 - high_zeros(anywhere)
        room.left, room.right, room.bottom, room.top = left, right, bottom, top
        room.columns, room.rows = footprint.columns, footprint.rows


@kernel
def spare_cells(rooms: Array, x: int, y: int, columns: int, rows: int) -> float:
    """How far the largest macro to come can stay from a footprint. Negative if it cannot fit."""
    spare = -math.inf
    for turn in range(2):
        room = rooms[turn]
        if room.fits:
            across = max(x - room.columns - room.left, room.right - x - columns)
            up = max(y - room.rows - room.bottom, room.top - y - rows)
            spare = max(spare, max(across, up) + 0.5)
    return spare
