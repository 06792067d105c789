"""The placing order."""

from typing import NamedTuple

from floorplan_env.kernels.jit import kernel
from floorplan_env.kernels.records import BY_CONNECTION, GIVEN, Array, Record, Source
from floorplan_env.kernels.simd import short_loops


class Ordering(NamedTuple):
    """A design, and working memory: two `ranks` and one `pull` for each macro."""

    source: Source
    ranks: Array
    pull: Array


@kernel
def choose_order(rules: Record, slots: Array, links: Array, scratch: Ordering) -> None:
    """Fill a design's `slots` and `links` from the source, by the rules' `fixed` and `order`."""
    short_loops()
    macros = scratch.source.macros
    fixed = 0
    movable = rules.fixed
    for m in range(len(macros)):
        slots[fixed if macros[m].fixed else movable].macro = m
        fixed += macros[m].fixed
        movable += not macros[m].fixed
    _lay_out(scratch.source, slots, links)
    if rules.order != GIVEN:
        _rank(rules, slots, links, scratch)
        _lay_out(scratch.source, slots, links)


@kernel
def _lay_out(source: Source, slots: Array, links: Array) -> None:
    """Copy macros and their links into the order that `slots[...].macro` gives."""
    short_loops()
    total = 0
    for s in range(len(slots)):
        slot = slots[s]
        macro = source.macros[slots[s].macro]
        slot.width, slot.height, slot.area = macro.width, macro.height, macro.area
        slot.allowed = macro.allowed
        slot.first = slot.stop = total
        total += macro.links
        macro.slot = s
    for i in range(len(links)):
        slot = slots[source.macros[source.links[i].macro].slot]
        links[slot.stop] = source.links[i]
        slot.stop += 1


@kernel
def _rank(rules: Record, slots: Array, links: Array, scratch: Ordering) -> None:
    """Again and again, take the macro of most pull, then of most area, then the first listed.

    A macro's pull is the weight of its nets that earlier macros reach, if the order is by
    connection. `ranks` is a tournament tree, so that each choice takes logarithmic time.
    """
    short_loops()
    macros, nets, members = scratch.source
    count = len(macros)
    ranks = scratch.ranks
    pull = scratch.pull
    for n in range(len(nets)):
        nets[n].reached = False
    for m in range(count):
        pull[m] = -1.0 if macros[m].fixed else macros[m].head_start  # negative once chosen
        ranks[count + m] = m
    for node in range(count - 1, 0, -1):
        _update_winner(macros, ranks, pull, node)

    for s in range(count):
        if s >= rules.fixed:
            slots[s].macro = ranks[1]
            _set_pull(macros, ranks, pull, ranks[1], -1.0)
        if rules.order != BY_CONNECTION:
            continue
        as_given = slots[macros[slots[s].macro].slot]
        for i in range(as_given.first, as_given.stop):
            net = nets[links[i].net]
            if not net.reached:
                net.reached = True
                for j in range(net.first, net.stop):
                    other = int(members[j].macro)
                    if pull[other] >= 0:
                        _set_pull(macros, ranks, pull, other, pull[other] + net.weight)


@kernel
def _update_winner(macros: Array, ranks: Array, pull: Array, node: int) -> None:
    a, b = ranks[2 * node], ranks[2 * node + 1]
    if pull[a] != pull[b]:
        ranks[node] = a if pull[a] > pull[b] else b
    elif macros[a].area != macros[b].area:
        ranks[node] = a if macros[a].area > macros[b].area else b
    else:
        ranks[node] = min(a, b)


@kernel
def _set_pull(macros: Array, ranks: Array, pull: Array, m: int, value: float) -> None:
    pull[m] = value
    node = (len(macros) + m) >> 1
    while node > 0:
        _update_winner(macros, ranks, pull, node)
        node >>= 1
