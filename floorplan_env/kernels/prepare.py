"""What is worked out once for each design: its links by macro, its order and its netlist."""

from floorplan_env.kernels.jit import kernel
from floorplan_env.kernels.layout import BY_CONNECTION, GIVEN, Array, Designs, Rules, Scratch


@kernel
def prepare(rules: Rules, designs: Designs, d: int, scratch: Scratch) -> None:
    macros, nets, links = designs.macros[d], designs.nets[d], designs.links[d]
    _index_links(macros, links, designs.macro_links[d])
    _choose_order(rules, macros, nets, links, designs.macro_links[d], designs.order[d], scratch)
    if designs.netlist.size:
        _netlist(macros, nets, links, designs.netlist[d])
    if designs.terminal_pull.size:
        _terminal_pull(rules, macros, nets, links, designs.macro_links[d], designs.terminal_pull[d])
    if designs.pin_offsets.size:
        _pin_offsets(macros, nets, links, designs.macro_links[d], designs.pin_offsets[d], scratch.pull)


@kernel
def _index_links(macros: Array, links: Array, macro_links: Array) -> None:
    for m in range(len(macros)):
        macros[m].stop_link = 0
    for i in range(len(links)):
        macros[links[i].macro].stop_link += 1
    total = 0
    for m in range(len(macros)):
        macro = macros[m]
        macro.first_link = total
        total += macro.stop_link
        macro.stop_link = macro.first_link
    for i in range(len(links)):
        macro = macros[links[i].macro]
        macro_links[macro.stop_link] = i
        macro.stop_link += 1


@kernel
def _choose_order(
    rules: Rules,
    macros: Array,
    nets: Array,
    links: Array,
    macro_links: Array,
    order: Array,
    scratch: Scratch,
) -> None:
    """Fixed macros, then again and again the one of most pull, then most area, then first listed.

    A macro's pull is the weight of its nets that earlier macros reach, if the order is by
    connection. `ranks` is a tournament tree, so each choice takes logarithmic time.
    """
    count, ranks, pull = len(macros), scratch.ranks, scratch.pull
    fixed, movable = 0, rules.fixed
    for m in range(count):
        if macros[m].fixed:
            order[fixed] = m
            fixed += 1
        else:
            order[movable] = m
            movable += 1

    if rules.order != GIVEN:
        for n in range(len(nets)):
            nets[n].reached = False
        for m in range(count):
            pull[m] = -1.0 if macros[m].fixed else 0.0  # negative once a macro has its slot
            ranks[count + m] = m
        for node in range(count - 1, 0, -1):
            _play(macros, ranks, pull, node)
        for slot in range(count):
            if slot >= rules.fixed:
                order[slot] = ranks[1]
                _set_pull(macros, ranks, pull, order[slot], -1.0)
            if rules.order == BY_CONNECTION:
                for i in range(macros[order[slot]].first_link, macros[order[slot]].stop_link):
                    net = nets[links[macro_links[i]].net]
                    if not net.reached:
                        net.reached = True
                        for j in range(net.first_link, net.stop_link):
                            other = links[j].macro
                            if pull[other] >= 0:
                                _set_pull(macros, ranks, pull, other, pull[other] + net.weight)

    for slot in range(count):
        macros[order[slot]].slot = slot


@kernel
def _play(macros: Array, ranks: Array, pull: Array, node: int) -> None:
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
        _play(macros, ranks, pull, node)
        node >>= 1


@kernel
def _netlist(macros: Array, nets: Array, links: Array, matrix: Array) -> None:
    count = len(macros)
    matrix[:] = 0
    largest = 0.0
    for n in range(len(nets)):
        first, stop = nets[n].first_link, nets[n].stop_link
        share = nets[n].weight / max(1, stop - first - 1)
        for i in range(first, stop):
            a = macros[links[i].macro].slot
            for j in range(i + 1, stop):
                b = macros[links[j].macro].slot
                matrix[a * count + b] += share
                matrix[b * count + a] = matrix[a * count + b]
                largest = max(largest, matrix[a * count + b])
    if largest > 0:
        divisor = matrix.dtype.type(largest)
        for i in range(len(matrix)):
            matrix[i] /= divisor


@kernel
def _terminal_pull(
    rules: Rules, macros: Array, nets: Array, links: Array, macro_links: Array, table: Array
) -> None:
    for m in range(len(macros)):
        macro = macros[m]
        total = pulled = x = y = 0.0
        for i in range(macro.first_link, macro.stop_link):
            net = nets[links[macro_links[i]].net]
            total += net.weight
            if net.has_terminal:
                pulled += net.weight
                x += net.weight * net.terminal_x
                y += net.weight * net.terminal_y
        row = 3 * macro.slot
        table[row] = pulled / total if pulled else 0.0
        table[row + 1] = x / pulled / rules.x.length if pulled else 0.0
        table[row + 2] = y / pulled / rules.y.length if pulled else 0.0


@kernel
def _pin_offsets(
    macros: Array, nets: Array, links: Array, macro_links: Array, table: Array, weights: Array
) -> None:
    count = len(macros)
    table[:] = 0
    for m in range(count):
        macro = macros[m]
        weights[:] = 0
        for i in range(macro.first_link, macro.stop_link):
            link = links[macro_links[i]]
            net = nets[link.net]
            share = net.weight / max(1, net.stop_link - net.first_link - 1)
            dx = (link.left + link.right) / 2 / macro.width
            dy = (link.bottom + link.top) / 2 / macro.height
            for j in range(net.first_link, net.stop_link):
                other = macros[links[j].macro].slot
                if other != macro.slot and share > 0:
                    weights[other] += share
                    at = 2 * (macro.slot * count + other)
                    table[at] += (dx - table[at]) * share / weights[other]
                    table[at + 1] += (dy - table[at + 1]) * share / weights[other]
