"""A netlist as the encoder reads it. Nothing here changes during an episode, or is learned.

Lengths are in *units*, the side of a square of the mean macro's area, and net weights are against
a mean macro's. So the numbers mean the same on any die and for any count of macros.
"""

from typing import NamedTuple

import numpy as np

from floorplan_agents.deadline import NEVER, Deadline
from floorplan_agents.protocols import Observation
from floorplan_env.errors import InputError
from floorplan_env.kernels.candidates.columns import UNIT
from floorplan_env.kernels.records import Array

OBS_KEYS = ("netlist", "macros", "terminal_pull", "candidates")
MAX_MACROS = 4_096

# Columns of the `macros` observation.
MACRO_SIZE = slice(0, 2)
MACRO_CORNER = slice(2, 4)
IS_CURRENT = 5

# A macro's *landmarks* are the points whose distances the network may weigh. The first are its
# neighbours: the earlier macros that pull on it most.
NEIGHBOURS = 12
TERMINALS = NEIGHBOURS  # where its terminals draw it
PACKING_CENTRE = NEIGHBOURS + 1  # the middle of a packing at the origin
LEFT_EDGE = NEIGHBOURS + 2  # the distance to which is just x
BOTTOM_EDGE = NEIGHBOURS + 3
LANDMARKS = NEIGHBOURS + 4

# The features of a pair of a macro and one of its landmarks.
STRENGTH = 0
EFFECTIVE_WEIGHT = 1  # of the nets between them, directly and through later macros
DIRECT_WEIGHT = 2
INDIRECT_WEIGHT = 3
WEIGHTS = slice(EFFECTIVE_WEIGHT, INDIRECT_WEIGHT + 1)
KIND = slice(4, 8)  # one-hot, for the landmarks that are not neighbours
IS_PLACED = 8
PENDING_WEIGHT = 9  # of a neighbour's nets to macros still to come, which will want room beside it
ROOT_PENDING_WEIGHT = 10
PAIR_FEATURES = 11

NODE_FEATURES = 20
LEAK = 0.1  # how much of a pull each macro on its way absorbs


class NetlistGraph(NamedTuple):
    """D designs of N macros in the order of placing. A *row* is `design * N + macro`."""

    nodes: Array  # (D, N, NODE_FEATURES)
    earlier: Array  # (D, N, N): each macro's net weight to those before it
    later: Array  # likewise to those after it
    landmarks: Array  # (D * N * LANDMARKS,): a neighbour's row, or else the macro's own
    pairs: Array  # (D * N, LANDMARKS, PAIR_FEATURES)
    terminals: Array  # (D * N, 2): where terminals draw the macro, also through later macros
    die: Array  # (D, 2)
    netlist: Array  # (D, N, N), with a mean degree of 1
    terminal_centroids: Array  # (D, N, 3): the mean x and y of its own terminals, and their weight


def check_size(macros: int) -> None:
    if macros > MAX_MACROS:
        raise InputError(
            f"the design has {macros:,} macros, and a learned policy takes {MAX_MACROS:,}; "
            "use anneal or greedy"
        )


def is_exact(batch: Observation) -> bool:
    """Whether a batch is of `Design-v1`, whose candidates' actions are rows, and not cells."""
    return "candidate_actions" in batch and batch["candidate_actions"].ndim == 3


def listed(batch: Observation) -> Array:
    """(B, candidates): which rows of the short list hold a candidate."""
    actions = batch["candidate_actions"]
    flags: Array = (actions[..., 0] if is_exact(batch) else actions) >= 0
    return flags


def count_macros(macros: Array) -> int:
    """Those of one `macros` observation, without the rows that pad it."""
    return int(np.flatnonzero(macros[:, MACRO_SIZE].any(axis=1)).max(initial=-1)) + 1


def graph_of(observation: Observation, deadline: Deadline = NEVER) -> NetlistGraph:
    """From a batch of observations with `OBS_KEYS`, at any step before the end.

    Thousands of macros take seconds, so the `deadline` is checked between the stages.
    """
    deadline.check()
    netlist = observation["netlist"].astype(np.float64)
    designs, count, _ = netlist.shape
    check_size(count)
    die = 1 / np.maximum(observation["candidates"][:, 0, UNIT], 1e-6)
    degree = netlist.sum(axis=2)
    mean = degree.mean(axis=1, keepdims=True)
    netlist /= np.where(mean > 0, mean, 1)[..., None]
    degree = netlist.sum(axis=2)
    terminal_weight = observation["terminal_pull"][..., 0] * np.maximum(degree, 1)
    centroids = observation["terminal_pull"][..., 1:] * die[:, None]
    ties, terminal_ties, terminals = _effective_ties(netlist, terminal_weight, centroids, deadline)
    deadline.check()

    earlier = np.tril(netlist)
    later = np.triu(netlist)
    sides = np.sort(observation["macros"][..., MACRO_SIZE] * die[:, None], axis=2).round(4)
    wiring = [
        earlier.sum(axis=2),
        later.sum(axis=2),
        ties.sum(axis=2),
        terminal_weight,
        terminal_ties,
    ]
    offsets = (terminals / die[:, None] - 0.5) * 4 * (terminal_ties > 0)[..., None]
    nodes = np.dstack([*_sizes_ahead(sides), *np.sqrt(wiring), offsets]).clip(-4, 4)

    neighbours, pairs = _pairs(netlist, ties, terminal_weight, terminal_ties)
    deadline.check()
    rows = neighbours + count * np.arange(designs)[:, None, None]
    return NetlistGraph(
        nodes=nodes.astype(np.float32),
        earlier=_averaging(earlier),
        later=_averaging(later),
        landmarks=rows.ravel(),
        pairs=pairs.reshape(-1, LANDMARKS, PAIR_FEATURES).astype(np.float32),
        terminals=terminals.reshape(-1, 2).astype(np.float32),
        die=die,
        netlist=netlist.astype(np.float32, order="C"),
        terminal_centroids=np.dstack([centroids, terminal_weight]).astype(np.float32, order="C"),
    )


def _averaging(weights: Array) -> Array:
    """The matrix that takes a weighted mean over each macro's partners, damped if they are few."""
    averaging: Array = weights / (weights.sum(axis=2, keepdims=True) + 0.5)
    return averaging.astype(np.float32)


def _effective_ties(
    netlist: Array, terminal_weight: Array, centroids: Array, deadline: Deadline
) -> tuple[Array, Array, Array]:
    """How hard earlier macros and the terminals pull on each macro, through all later ones.

    With nets as springs, and later macros at rest, the pulls are a Schur complement of the graph's
    Laplacian. One Cholesky factor, in reverse order of placing, holds that of every step.

    Returns the earlier macros' pulls, the terminals' pull, and the point towards which that draws.
    """
    count = netlist.shape[1]
    diagonal = (netlist.sum(axis=2) + terminal_weight) * (1 + LEAK) + 1e-6
    laplacian = diagonal[..., None] * np.eye(count) - netlist
    deadline.check()
    factor = np.linalg.cholesky(laplacian[:, ::-1, ::-1])
    deadline.check()
    pivots = np.diagonal(factor, axis1=1, axis2=2)
    ties = np.tril(-(factor * pivots[:, None])[:, ::-1, ::-1].swapaxes(1, 2), -1).clip(min=0)
    loads = np.dstack([terminal_weight, terminal_weight[..., None] * centroids])
    deadline.check()
    carried = (np.linalg.solve(factor, loads[:, ::-1]) * pivots[..., None])[:, ::-1]
    terminal_ties = np.where(carried[..., 0] > 1e-6, carried[..., 0], 0)
    divisor = np.where(terminal_ties > 0, terminal_ties, np.inf)[..., None]
    return ties, terminal_ties, carried[..., 1:] / divisor


def _sizes_ahead(sides: Array) -> list[Array]:
    """Each macro's sides and those of the next three, and how much is left after it."""
    count = sides.shape[1]
    padded = np.pad(sides, ((0, 0), (0, 3), (0, 0)))
    area = sides.prod(axis=2)
    left = np.broadcast_to(np.arange(count)[::-1], sides.shape[:2])
    area_left = area.sum(axis=1, keepdims=True) - area.cumsum(axis=1)
    return [
        *(padded[:, ahead : ahead + count] for ahead in range(4)),
        area,
        area_left / area.sum(axis=1, keepdims=True).clip(min=1e-9),
        area_left / np.maximum(left, 1),
        left / count,
        1 / (1 + left),
    ]


def _pairs(
    netlist: Array, ties: Array, terminal_weight: Array, terminal_ties: Array
) -> tuple[Array, Array]:
    """Each landmark's macro, and its `PAIR_FEATURES`."""
    designs, count, _ = netlist.shape
    strongest = np.argsort(-ties.round(6), axis=2, kind="stable")[..., :NEIGHBOURS]
    neighbours = slice(strongest.shape[2])  # a small design has fewer
    macros = np.tile(np.arange(count)[:, None], (designs, 1, LANDMARKS))
    macros[..., neighbours] = strongest

    pairs = np.zeros((designs, count, LANDMARKS, PAIR_FEATURES))
    pairs[..., neighbours, EFFECTIVE_WEIGHT] = np.take_along_axis(ties, strongest, axis=2)
    pairs[..., neighbours, DIRECT_WEIGHT] = np.take_along_axis(np.tril(netlist), strongest, axis=2)
    pairs[..., TERMINALS, EFFECTIVE_WEIGHT] = terminal_ties
    pairs[..., TERMINALS, DIRECT_WEIGHT] = terminal_weight
    pairs[..., INDIRECT_WEIGHT] = pairs[..., EFFECTIVE_WEIGHT] - pairs[..., DIRECT_WEIGHT]
    pairs[..., NEIGHBOURS:, KIND] = np.eye(LANDMARKS - NEIGHBOURS)

    placed = strongest < np.arange(count)[:, None]
    pending = netlist.sum(axis=1, keepdims=True) - netlist.cumsum(axis=1)
    pending = np.take_along_axis(pending, strongest, axis=2).clip(min=0) * placed
    pairs[..., neighbours, IS_PLACED] = placed
    pairs[..., neighbours, PENDING_WEIGHT] = pending
    pairs[..., neighbours, ROOT_PENDING_WEIGHT] = np.sqrt(pending)

    pairs[..., STRENGTH] = np.sqrt(pairs[..., EFFECTIVE_WEIGHT])
    pairs[..., PACKING_CENTRE:, STRENGTH] = 0.5
    pairs[..., STRENGTH] += 0.5 * pairs[..., ROOT_PENDING_WEIGHT]
    return macros, pairs.clip(max=4)


class GraphState(NamedTuple):
    """For each of B episodes, the macro to place now and where its landmarks are."""

    row: Array  # (B,)
    positions: Array  # (B, 2, LANDMARKS): x and y
    die: Array  # (B, 2)
    graph: NetlistGraph


def graph_state(graph: NetlistGraph, designs: Array, macros: Array) -> GraphState:
    """The state of episodes on these designs, from their `macros` observations."""
    episodes, count, _ = macros.shape
    row = designs * count + macros[..., IS_CURRENT].argmax(axis=1)
    die = graph.die[designs]
    neighbours = graph.landmarks.reshape(-1, LANDMARKS)[row, :NEIGHBOURS] % count
    boxes = macros[np.arange(episodes)[:, None], neighbours]
    centres = boxes[..., MACRO_CORNER] + boxes[..., MACRO_SIZE] / 2
    positions = np.zeros((episodes, LANDMARKS, 2), np.float32)
    positions[:, :NEIGHBOURS] = centres * die[:, None]
    positions[:, TERMINALS] = graph.terminals[row]
    positions[:, PACKING_CENTRE] = 0.55 * count**0.5
    return GraphState(row, positions.swapaxes(1, 2), die, graph)


def distances(state: GraphState, axis: int, shares: Array) -> Array:
    """(B, LANDMARKS, P): along an axis, from each landmark to P `shares` (B, P) of the die."""
    apart: Array = (shares * state.die[:, axis, None])[:, None] - state.positions[:, axis, :, None]
    apart[:, LEFT_EDGE if axis else BOTTOM_EDGE] = 0  # moving along an edge brings it no nearer
    return np.abs(apart, out=apart)
