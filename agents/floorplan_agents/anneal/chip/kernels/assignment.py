"""Annealing the assignment of like macros to the sites of a grid, and their flips."""

from typing import NamedTuple

import numpy as np

from floorplan_agents.anneal.rng import allowance, below, uniform
from floorplan_env.kernels.jit import kernel, signed, subroutine
from floorplan_env.kernels.records import Array, Record, record
from floorplan_env.kernels.simd import short_loops

# Sites go row after row, with a ring of walls around them. `x` and `y` are a site's centre, and
# `flips` has a bit for each flip in which a macro may stand there. The lower bit of its holder's
# `flip` mirrors x, and the upper bit y.
SITE = record(f8="x y price", i8="holder flip flips")
EMPTY = -1
WALL = -2
# The macros, and then what stands still. `x` and `y` are where its wires end.
# Its `LINK`s run from `first` to `stop`.
NODE = record(f8="x y", i8="site group first stop")
LINK = record(i8="other", f8="weight")
# Each `per_` field is a cost. `across` is for the side between two sites of a row, and `up` for
# that between two of a column, as multiples of `per_edge`, `per_kinship` and `per_break`.
STATUS = record(
    f8="temperature cooling across up per_edge per_corner per_kinship per_break",
    i8="macros columns moves",
    u8="random",
)

PUSH = 0.15  # the share of the moves that push, and do not swap
LONGEST_PUSH = 8  # macros
# Running totals of the shares of the swaps. The rest go to any site.
FLIP = 0.1
STEP = 0.55  # to a site nearby
FOLLOW = 0.85  # to a site near another macro
REACH = 2  # sites


class Assignment(NamedTuple):
    sites: Array
    nodes: Array
    links: Array
    offsets: Array  # (macros, 4, 2): by flip, from a site's centre to where the wires end


@kernel
def anneal(statuses: Array, state: Assignment, _a: int, _b: int, _c: int) -> None:
    short_loops()
    status = statuses[0]
    for _ in range(status.moves):
        status.temperature *= status.cooling
        i = below(status, status.macros)
        if uniform(status) < PUSH:
            _try_push(status, state, state.nodes[i].site)
        else:
            _try_swap(status, state, i)


@kernel
def _try_swap(status: Record, state: Assignment, i: int) -> None:
    """Trade the macro's site for another, which may be empty or its own, and perhaps flip it."""
    site = state.nodes[i].site
    flip = state.sites[site].flip
    target = _any_site(status, state, site)
    j = state.sites[target].holder
    other_flip = state.sites[target].flip if j >= 0 else flip
    # A flip that suits a site mostly suits its next holder too.
    new_flip = below(status, 4) if j == i or not below(status, 4) else other_flip
    if not state.sites[target].flips >> new_flip & 1:
        return
    j = EMPTY if j == i else j
    rise = _put(status, state, j, site, flip) + _put(status, state, i, target, new_flip)
    if rise > allowance(status):
        assign(state, j, target, other_flip)
        assign(state, i, site, flip)


@kernel
def _try_push(status: Record, state: Assignment, site: int) -> None:
    """Push a line of macros on by one site, into an empty one. So gaps move out of an array."""
    short_loops()
    sites = state.sites
    step = (2 * below(status, 2) - 1) * (status.columns if below(status, 2) else 1)
    end = site + step
    while sites[end].holder >= 0 and end != site + LONGEST_PUSH * step:
        end += step
    if sites[end].holder != EMPTY or not sites[end].flips >> sites[end - step].flip & 1:
        return
    sites[end].flip = sites[end - step].flip
    rise = 0.0
    for at in range(end, site - step, -step):
        holder = EMPTY if at == site else sites[at - step].holder
        rise += _put(status, state, holder, at, sites[at].flip)
    if rise > allowance(status):
        for at in range(site, end + step, step):
            assign(state, EMPTY if at == end else sites[at + step].holder, at, sites[at].flip)


@kernel
def _any_site(status: Record, state: Assignment, own: int) -> int:
    kind = uniform(status)
    if kind < FLIP:
        return own
    if kind > FOLLOW:
        return below(status, len(state.sites))
    near = own if kind < STEP else state.nodes[below(status, status.macros)].site
    columns = below(status, 2 * REACH + 1) - REACH
    rows = below(status, 2 * REACH + 1) - REACH
    return signed(min(max(near + rows * status.columns + columns, 0), len(state.sites) - 1))


@kernel
def assign(state: Assignment, i: int, site: int, flip: int) -> None:
    """Make macro `i`, or nothing, the site's holder."""
    state.sites[site].holder = i
    state.sites[site].flip = flip
    if i >= 0:
        node = state.nodes[i]
        node.site = site
        node.x = state.sites[site].x + state.offsets[i, flip, 0]
        node.y = state.sites[site].y + state.offsets[i, flip, 1]


@subroutine
def _put(status: Record, state: Assignment, i: int, site: int, flip: int) -> float:
    """`assign`, and the rise in cost."""
    short_loops()
    before = _site_cost(status, state, site)
    if i < 0:
        assign(state, i, site, flip)
        return _site_cost(status, state, site) - before
    node = state.nodes[i]
    x = node.x
    y = node.y
    assign(state, i, site, flip)
    rise = _site_cost(status, state, site) - before
    for k in range(node.first, node.stop):
        link = state.links[np.uint64(k)]
        other = state.nodes[np.uint64(link.other)]
        old = abs(x - other.x) + abs(y - other.y)
        rise += link.weight * (abs(node.x - other.x) + abs(node.y - other.y) - old)
    return rise


@subroutine
def _site_cost(status: Record, state: Assignment, site: int) -> float:
    """All costs but the wires' that depend on the site's holder."""
    short_loops()
    sites = state.sites
    is_taken = sites[site].holder != EMPTY
    cost: float = sites[site].price * is_taken
    for step in (-1, 1):
        above = site + step * status.columns
        cost += status.across * _side_cost(status, state, site, site + step, 2)
        cost += status.up * _side_cost(status, state, site, above, 1)
        for side in (-1, 1):
            beside = sites[site + side].holder != EMPTY
            over = sites[above].holder != EMPTY
            opposite = sites[above + side].holder != EMPTY
            is_odd = is_taken ^ beside ^ over ^ opposite
            is_crossed = is_taken == opposite and beside == over and is_taken != beside
            cost += status.per_corner * (is_odd + 2 * is_crossed)
    return cost


@kernel
def _side_cost(status: Record, state: Assignment, site: int, neighbour: int, mirror: int) -> float:
    """A side costs if it is bare or breaks a line of pins, and gains if it lies inside a module."""
    one = state.sites[site]
    other = state.sites[neighbour]
    if (one.holder == EMPTY) != (other.holder == EMPTY):
        return float(status.per_edge)
    if min(one.holder, other.holder) < 0:
        return 0.0
    is_kin = state.nodes[one.holder].group == state.nodes[other.holder].group >= 0
    is_break = (one.flip ^ other.flip) & mirror != 0
    return float(status.per_break * is_break - status.per_kinship * is_kin)
