"""A chip's netlist with its cells merged into bodies, which place nearly as they do."""

from typing import NamedTuple

import numpy as np

from floorplan_env.cells.graph import merged_edges, net_edges, sums_by
from floorplan_env.model.design import Design, node_names, pin_table, source_of
from floorplan_env.model.geometry import Floats, Ints, geometry, pin_offsets
from floorplan_env.model.placement import Placement
from floorplan_env.model.standard_cells import FlatNetlist

BODIES = 10_000
HEAVIEST = 30.0  # times the mean area, past which a body takes in no other
LARGEST_CLIQUE = 5  # pins; a larger net counts as a star
LARGEST_NET = 40  # pins; a larger net says nothing of nearness
JOINING_SHARE = 0.3  # the share of the bodies that may join another in one round
LEAST_PROGRESS = 0.005  # of the bodies. Merging ends with a round in which fewer join
AREA_POWER = 0.25  # how strongly small bodies are preferred
# Cells near different macros may end far apart, however they are wired to each other. Random values
# that diffuse from the macros tell them apart, as an algebraic distance.
DIFFUSED_BODIES = 40_000  # at most, when the values are drawn
DIFFUSED_VALUES = 8
DIFFUSION_SWEEPS = 10
DISTANCE_PENALTY = 20.0
TERMINAL_BINS = 32  # along each side of the die. Nets that differ only within one are merged
INNER_WIRE = 0.5  # the length of a wire between two bodies that are merged, in the result's sides


class Nets(NamedTuple):
    """Every pin, net after net, each net's driver first."""

    net: Ints
    node: Ints
    offset: Floats  # (pins, 2)
    weights: Floats  # by net

    @property
    def degrees(self) -> Ints:
        return np.bincount(self.net, minlength=len(self.weights))

    def hpwl(self, centres: Floats) -> float:
        points = centres[self.node] + self.offset
        starts = np.flatnonzero(np.diff(self.net, prepend=-1))
        low = np.minimum.reduceat(points, starts)
        high = np.maximum.reduceat(points, starts)
        return float((self.weights * (high - low).sum(axis=1)).sum())


class CoarseNetlist(NamedTuple):
    """Nodes are the macros, then the bodies of cells, then one at the origin for the terminals."""

    areas: Floats  # of the bodies
    body_of: Ints  # for each of the cells, or of the clusters
    nets: Nets
    inner_length: float  # an estimate of the wire inside the bodies


def coarse_netlist(design: Design) -> CoarseNetlist:
    """Of the design's standard cells if it has them, and else of its clusters."""
    macros = len(design.macros)
    first_terminal = macros + len(design.clusters)
    nets, areas = _finest(design)
    first_cell = first_terminal + len(design.terminals)
    body, inner_length = _bodies(nets, areas, first_cell, macros)
    count = int(body.max(initial=-1)) + 1

    points = geometry(Placement(design, {})).low[first_terminal:]
    on_terminal = (nets.node >= first_terminal) & (nets.node < first_cell)
    offset = nets.offset * (nets.node < first_cell)[:, None]
    offset[on_terminal] += points[nets.node[on_terminal] - first_terminal]
    die = np.array([design.die.width, design.die.height])
    bins = (points / die * TERMINAL_BINS).clip(0, TERMINAL_BINS - 1).astype(np.int64)
    origin = macros + count
    places = origin + bins[:, 0] * TERMINAL_BINS + bins[:, 1]
    number = np.concatenate([np.arange(first_terminal), places, macros + body])
    merged = _merged(nets._replace(node=number[nets.node], offset=offset))
    merged = merged._replace(node=merged.node.clip(max=origin))
    return CoarseNetlist(sums_by(body, areas, count), body, merged, inner_length)


def modelled_cells(design: Design) -> FlatNetlist | None:
    """The design's standard cells, unless its view drops them or it has lost what they reach."""
    source = source_of(design)
    flat = source.netlist if source and design.clusters else None
    return flat if flat and set(flat.names) <= set(node_names(design)) else None


def _finest(design: Design) -> tuple[Nets, Floats]:
    """The nets and the cells' areas. Nodes are numbered as in `PinTable`, and the cells follow."""
    numbers = {name: number for number, name in enumerate(node_names(design))}
    if flat := modelled_cells(design):
        areas = flat.cells.areas
        number = np.append(
            [numbers[name] for name in flat.names], len(numbers) + np.arange(len(areas))
        )
        wires = flat.wires
        net = np.repeat(np.arange(len(wires.degrees)), wires.degrees)
        return Nets(net, number[wires.node], wires.offset, wires.weights), areas
    areas = np.array([cluster.width * cluster.height for cluster in design.clusters])
    number = np.arange(len(numbers))
    number[len(design.macros) :][: len(areas)] = len(numbers) + np.arange(len(areas))
    pins = pin_table(design)
    offset = pin_offsets(design, geometry(Placement(design, {})))
    return Nets(pins.net, number[pins.node], offset, pins.weights), areas


def _bodies(nets: Nets, areas: Floats, first_cell: int, macros: int) -> tuple[Ints, float]:
    """Each cell's body, by first-choice clustering, and the length of the wire inside the bodies.

    In each round, bodies join the neighbour that has the largest share of their wires. Macros and
    terminals count as neighbours but take in nothing, so a cell stays apart if they hold it.
    """
    random = np.random.default_rng(0)
    heaviest = HEAVIEST * areas.sum() / BODIES
    group = np.arange(first_cell + len(areas))
    areas = np.append(np.full(first_cell, np.inf), areas)
    a, b, strength = net_edges(nets.net, nets.node, nets.weights, LARGEST_CLIQUE, LARGEST_NET)
    inner_length = 0.0
    values: Floats | None = None
    while (surplus := len(areas) - first_cell - BODIES) > 0:
        a, b, strength = merged_edges(a, b, strength, len(areas))
        if values is None and len(areas) <= DIFFUSED_BODIES:
            values = _diffused(a, b, strength, len(areas), macros, first_cell, random)
        affinity = strength
        if values is not None:
            distance = np.sqrt(((values[a] - values[b]) ** 2).mean(axis=1))
            affinity = strength / (1 + DISTANCE_PENALTY * distance)
        mover, host = _choices(a, b, strength, affinity, areas, heaviest, random)
        if len(mover) < min(surplus, LEAST_PROGRESS * len(areas)):
            break
        target = np.arange(len(areas))
        target[mover[:surplus]] = host[:surplus]
        target = np.unique(target, return_inverse=True)[1]
        areas = sums_by(target, areas)
        if values is not None:
            values = _means(target, values, np.ones(len(target)))
        group = target[group]
        a, b = target[a], target[b]
        inner = a == b
        inner_length += INNER_WIRE * float(strength[inner] @ np.sqrt(areas[a[inner]]))
        a, b = a[~inner], b[~inner]
        strength = strength[~inner]
    return group[first_cell:] - first_cell, inner_length


def _diffused(
    a: Ints,
    b: Ints,
    strength: Floats,
    count: int,
    macros: int,
    first_cell: int,
    random: np.random.Generator,
) -> Floats:
    """A row of values for each node: random for a macro, and for a cell its neighbours' mean."""
    values = np.zeros((DIFFUSED_VALUES, count))
    values[:, :macros] = random.choice([-1.0, 1.0], (DIFFUSED_VALUES, macros))
    near = np.append(a, b)
    far = np.append(b, a)
    strength = np.tile(strength, 2)
    share = strength / np.bincount(near, strength)[near]
    for line in values:
        for _ in range(DIFFUSION_SWEEPS):
            line[first_cell:] = np.bincount(near, share * line[far], count)[first_cell:]
    return values.T


def _choices(
    a: Ints,
    b: Ints,
    strength: Floats,
    affinity: Floats,
    areas: Floats,
    heaviest: float,
    random: np.random.Generator,
) -> tuple[Ints, Ints]:
    """The bodies that join another in this round, the best score first, and those others."""
    mover, host = np.append(a, b), np.append(b, a)
    total = np.bincount(mover, np.tile(strength, 2), len(areas))
    joint = areas[mover] + areas[host]
    fits = np.flatnonzero(joint <= heaviest)
    mover, host = mover[fits], host[fits]
    score = np.tile(affinity, 2)[fits] / total[mover]
    score /= (joint[fits] + 1e-3 * heaviest) ** AREA_POWER
    score *= random.uniform(1, 1.01, len(score))  # which breaks ties
    best = np.zeros(len(areas))
    np.maximum.at(best, mover, score)
    chosen = np.flatnonzero(score == best[mover])
    chosen = chosen[np.argsort(-score[chosen], kind="stable")]
    chosen = chosen[: int(JOINING_SHARE * len(chosen)) + 1]
    # No body may both join one and take one in.
    moves = np.zeros(len(areas), np.bool_)
    moves[mover[chosen]] = random.random(len(chosen)) < 0.5
    chosen = chosen[moves[mover[chosen]] & ~moves[host[chosen]]]
    return mover[chosen], host[chosen]


def _merged(nets: Nets) -> Nets:
    """One pin for each node of a net, and one net for each set of nodes, at their mean offsets."""
    count = int(nets.node.max(initial=0)) + 1
    keys, pin = np.unique(nets.net * count + nets.node, return_inverse=True)
    net, node = np.divmod(keys, count)
    drives = np.bincount(pin, np.diff(nets.net, prepend=-1) > 0, len(keys))
    offset = _means(pin, nets.offset, np.ones(len(pin)))
    kept = ((np.bincount(net, minlength=len(nets.weights)) > 1) & (nets.weights > 0))[net]
    net = net[kept]
    node = node[kept]
    offset = offset[kept]
    drives = drives[kept]

    # Two sets of nodes have the same sum of random numbers only if they are equal.
    sums = np.zeros(len(nets.weights), np.uint64)
    tokens = np.random.default_rng(0).integers(2**63, size=count, dtype=np.uint64)
    np.add.at(sums, net, tokens[node])
    degrees = np.bincount(net, minlength=len(sums)).astype(np.uint64)
    # Nets of one degree come together, which spares the kernel mispredicted branches.
    kinds = degrees.clip(max=255) << np.uint64(56) | sums >> np.uint64(8)
    same = np.unique(kinds[net], return_inverse=True)[1]
    keys, pin = np.unique(same * count + node, return_inverse=True)
    offset = _means(pin, offset, nets.weights[net])
    weights = np.zeros(int(same.max(initial=-1)) + 1)
    weights[keys // count] = np.bincount(pin, nets.weights[net])
    order = np.lexsort((-np.bincount(pin, drives, len(keys)), keys // count))
    return Nets(keys // count, keys[order] % count, offset[order], weights)


def _means(group: Ints, pairs: Floats, weights: Floats) -> Floats:
    sums = np.column_stack([np.bincount(group, weights * axis) for axis in pairs.T])
    means: Floats = sums / np.bincount(group, weights)[:, None]
    return means
