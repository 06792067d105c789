"""A design around a planted placement, whose every net is as short as a legal placement allows.

A pin's *depth* is its distance to its macro's nearest edge, which is the same in all orientations.
The planted placement is optimal, because:

1. Two macros that do not overlap lie apart along x or y. Along that axis, their pins are at least
   the sum of their depths apart. That bounds a net of two pins.
2. Three pins make three such pairs. If all lie apart along one axis, the middle pin's depth counts
   twice. If not, the pin that an x pair and a y pair share does. Either way, the net spans at
   least the three depths plus the least one.
3. Every planted net spans exactly its bound. Two pins face each other across a wall. Of three, two
   of depth d stand d from a wall and d from its end, and the third, of depth e >= d, stands beyond
   that end and between them: 2d by d + e.
4. No legal placement has less area than the macros' own, and the planted one has no dead space.

Pins are placed in half units, in which a piece's `size` is also its greatest depth.
"""

import numpy as np

from floorplan_env.kernels.generator import mix
from floorplan_env.kernels.jit import kernel, signed
from floorplan_env.kernels.records import Array, Source, Tiling
from floorplan_env.kernels.simd import short_loops
from floorplan_env.kernels.tiling import draw, shuffle, size, swap, tile

HEAVIEST = 4


@kernel
def net_counts(macros: int) -> tuple[int, int]:
    """How many nets have two pins, and how many three."""
    return macros + macros // 4, macros // 4


@kernel
def plant(seed: np.uint64, tiling: Tiling, source: Source) -> tuple[int, float]:
    """Write a design to `source` and its solution to `tiling`. Return the solution's area and HPWL.

    A net's degree and weight follow from its index alone, so all seeds share one HPWL scale.
    """
    short_loops()
    macros = source.macros
    count = len(source.macros)
    tiling.stream[0] = mix(mix(seed) + np.uint64(count))
    width, height = tile(tiling)
    for m in range(count):
        turned = tiling.turned[m] = draw(tiling, 0, 1)
        macro = macros[m]
        piece = tiling.pieces[m]
        macro.width, macro.height = size(piece, turned), size(piece, 1 - turned)
        macro.area = macro.width * macro.height
        macro.links = 0

    pairs, triples = net_counts(count)
    walls = _find_walls(tiling, width, height)
    junctions = _find_junctions(tiling, walls, width, height)
    shuffle(tiling, tiling.junctions, junctions)
    _choose_walls(tiling, walls, pairs)

    first = 0
    hpwl = 0.0
    for n in range(pairs + triples):
        if n < pairs:
            degree = 2
            span = _across(tiling, tiling.walls[n])
        else:
            degree = 3
            span = _around(tiling, tiling.junctions[(n - pairs) % junctions])
        net = source.nets[n]
        net.first, net.stop, net.weight = first, first + degree, 1 + n % HEAVIEST
        shuffle(tiling, tiling.pins, degree)
        for i in range(degree):
            _link(tiling, source, n, first + i, tiling.pins[i])
        first += degree
        hpwl += net.weight * span / 2
    return width * height, hpwl


@kernel
def _owner(tiling: Tiling, axis: int, at: int, along: int) -> int:
    return signed(tiling.owner[along, at] if axis else tiling.owner[at, along])


@kernel
def _find_walls(tiling: Tiling, width: int, height: int) -> int:
    """List each two pieces that touch: the lower on an axis, the higher, and that axis."""
    short_loops()
    pieces = tiling.pieces
    count = 0
    for a in range(len(pieces)):
        for axis in range(2):
            at = pieces[a, axis + 2]
            along = pieces[a, 1 - axis]
            while at < (height if axis else width) and along < pieces[a, 3 - axis]:
                b = _owner(tiling, axis, at, along)
                wall = tiling.walls[count]
                wall[0], wall[1], wall[2] = a, b, axis
                along = pieces[b, 3 - axis]
                count += 1
    return count


@kernel
def _find_junctions(tiling: Tiling, walls: int, width: int, height: int) -> int:
    """List each inner end of a wall at which both its pieces end: the wall, and which end."""
    short_loops()
    pieces = tiling.pieces
    count = 0
    for w in range(walls):
        a = tiling.walls[w, 0]
        b = tiling.walls[w, 1]
        axis = tiling.walls[w, 2]
        for end in range(2):
            edge = 1 - axis + 2 * end
            if 0 < pieces[a, edge] == pieces[b, edge] < (width if axis else height):
                junction = tiling.junctions[count]
                junction[0], junction[1], junction[2], junction[3] = a, b, axis, end
                count += 1
    return count


@kernel
def _choose_walls(tiling: Tiling, count: int, wanted: int) -> None:
    """Put a random spanning tree and random other walls first, mixed. Too few walls repeat."""
    short_loops()
    walls = tiling.walls
    parents = tiling.marks
    chosen = 0
    shuffle(tiling, walls, count)
    for m in range(len(parents)):
        parents[m] = m
    for w in range(count):
        a, b = _root(parents, walls[w, 0]), _root(parents, walls[w, 1])
        if a != b:
            parents[a] = b
            swap(walls, chosen, w)
            chosen += 1
    for w in range(count, wanted):
        for column in range(3):
            walls[w, column] = walls[w - count, column]
    shuffle(tiling, walls, wanted)


@kernel
def _root(parents: Array, m: int) -> int:
    short_loops()
    while parents[m] != m:
        parents[m] = parents[parents[m]]
        m = parents[m]
    return m


@kernel
def _deepest(piece: Array, axis: int, along: int) -> int:
    """How far in from an edge across `axis` a pin can lie, with no other edge nearer."""
    return min(size(piece, axis), signed(along - 2 * piece[1 - axis]), 2 * piece[3 - axis] - along)


@kernel
def _put(tiling: Tiling, i: int, m: int, axis: int, at: int, along: int) -> None:
    pin = tiling.pins[i]
    pin[axis], pin[1 - axis], pin[2] = at, along, m


@kernel
def _across(tiling: Tiling, wall: Array) -> int:
    """Put two pins on one line through a wall, and return their span."""
    a = tiling.pieces[wall[0]]
    b = tiling.pieces[wall[1]]
    axis = wall[2]
    low, high = max(a[1 - axis], b[1 - axis]), min(a[3 - axis], b[3 - axis])
    at = 2 * b[axis]
    along = draw(tiling, 2 * low + 1, 2 * high - 1)
    before = draw(tiling, 1, _deepest(a, axis, along))
    after = draw(tiling, 1, _deepest(b, axis, along))
    _put(tiling, 0, wall[0], axis, at - before, along)
    _put(tiling, 1, wall[1], axis, at + after, along)
    return before + after


@kernel
def _around(tiling: Tiling, junction: Array) -> int:
    """Put two pins of one depth in the corners at a wall's end, and one no shallower beyond it."""
    a = tiling.pieces[junction[0]]
    b = tiling.pieces[junction[1]]
    axis = junction[2]
    end = junction[3]
    other = 1 - axis
    outwards = 2 * end - 1
    third = _owner(tiling, axis, b[axis], b[other + 2 * end] - 1 + end)
    c = tiling.pieces[third]
    at = 2 * b[axis]
    along = 2 * b[other + 2 * end]
    narrowest = min(size(a, 0), size(a, 1), size(b, 0), size(b, 1), size(c, 0), size(c, 1))
    depth = draw(tiling, 1, narrowest)
    low, high = max(at - depth, 2 * c[axis] + depth), min(at + depth, 2 * c[axis + 2] - depth)
    between = draw(tiling, low, high)
    beyond = draw(tiling, depth, _deepest(c, other, between))
    _put(tiling, 0, junction[0], axis, at - depth, along - outwards * depth)
    _put(tiling, 1, junction[1], axis, at + depth, along - outwards * depth)
    _put(tiling, 2, third, axis, between, along + outwards * beyond)
    return 3 * depth + beyond


@kernel
def _link(tiling: Tiling, source: Source, n: int, i: int, pin: Array) -> None:
    """Write a pin as an offset in orientation N. A turned macro is planted in W."""
    m = pin[2]
    link = source.links[i]
    piece = tiling.pieces[m]
    dx, dy = pin[0] - piece[0] - piece[2], pin[1] - piece[1] - piece[3]
    if tiling.turned[m]:
        dx, dy = dy, -dx
    link.left = link.right = dx / 2
    link.bottom = link.top = dy / 2
    link.net, link.macro, link.weight = n, m, source.nets[n].weight
    source.macros[m].links += 1
