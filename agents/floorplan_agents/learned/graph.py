"""A netlist as the encoder reads it. Nothing here changes during an episode, or is learned.

Lengths are in *units*, the side of a square of the mean macro's area, and net weights are against
a mean macro's. So the numbers mean the same on any die and for any count of macros.
"""

from typing import NamedTuple

import numpy as np

from floorplan_agents.deadline import NEVER, Deadline
from floorplan_agents.protocols import Observation
from floorplan_env.errors import InputError
from floorplan_env.kernels.candidates.layout import UNIT
from floorplan_env.kernels.layout import Array

OBS_KEYS = ("netlist", "macros", "terminal_pull", "candidates")
MAX_MACROS = 4_096

NEIGHBOURS = 12
# A macro's *landmarks* are its neighbours, then its terminals, the middle of a packing at the
# origin, and the far left and far bottom, whose distances are just x and y.
LANDMARKS = NEIGHBOURS + 4
NODE_FEATURES, PAIR_FEATURES = 20, 11
LEAK = 0.1  # how much of a pull each macro on its way absorbs


class Graph(NamedTuple):
    """D designs of N macros in the order of placing. A *row* is `design * N + macro`."""

    nodes: Array  # (D, N, NODE_FEATURES)
    earlier: Array  # (D, N, N): each macro's net weight to those before it
    later: Array
    landmarks: Array  # (D * N * LANDMARKS,): each one's row; the macro's own past its neighbours
    pairs: Array  # (D * N, LANDMARKS, PAIR_FEATURES)
    terminals: Array  # (D * N, 2): where they draw the macro
    die: Array  # (D, 2)
    netlist: Array  # (D, N, N), with a mean degree of 1
    terminal_centroids: (
        Array  # (D, N, 3): the mean x and y of a macro's own terminals, and their weight
    )


def check_size(macros: int) -> None:
    if macros > MAX_MACROS:
        raise InputError(
            f"the design has {macros:,} macros, and a learned policy takes {MAX_MACROS:,}; "
            "use anneal or greedy"
        )


def graph_of(observation: Observation, deadline: Deadline = NEVER) -> Graph:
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
    places = observation["terminal_pull"][..., 1:] * die[:, None]
    ties, effective_terminal_weight, terminals = _effective_ties(
        netlist, terminal_weight, places, deadline
    )
    deadline.check()

    earlier, later = np.tril(netlist), np.triu(netlist)
    sides = np.sort(observation["macros"][..., :2] * die[:, None], axis=2).round(4)
    wiring = [
        earlier.sum(axis=2),
        later.sum(axis=2),
        ties.sum(axis=2),
        terminal_weight,
        effective_terminal_weight,
    ]
    offsets = (terminals / die[:, None] - 0.5) * 4 * (effective_terminal_weight > 0)[..., None]
    nodes = np.dstack([*_sizes_ahead(sides), *np.sqrt(wiring), offsets]).clip(-4, 4)

    neighbours, pairs = _pairs(netlist, ties, terminal_weight, effective_terminal_weight)
    deadline.check()
    rows = neighbours + count * np.arange(designs)[:, None, None]
    return Graph(
        nodes=nodes.astype(np.float32),
        earlier=_averaging(earlier),
        later=_averaging(later),
        landmarks=rows.ravel(),
        pairs=pairs.reshape(-1, LANDMARKS, PAIR_FEATURES).astype(np.float32),
        terminals=terminals.reshape(-1, 2).astype(np.float32),
        die=die,
        netlist=netlist.astype(np.float32, order="C"),
        terminal_centroids=np.dstack([places, terminal_weight]).astype(np.float32, order="C"),
    )


def _averaging(weights: Array) -> Array:
    averaging: Array = weights / (weights.sum(axis=2, keepdims=True) + 0.5)
    return averaging.astype(np.float32)


def _effective_ties(
    netlist: Array, terminal_weight: Array, places: Array, deadline: Deadline
) -> tuple[Array, Array, Array]:
    """How hard earlier macros and the terminals pull on each macro, through all later ones.

    With nets as springs, and later macros at rest, the pulls are a Schur complement of the graph's
    Laplacian. One Cholesky factor, in reverse order of placing, holds that of every step.
    """
    count = netlist.shape[1]
    diagonal = (netlist.sum(axis=2) + terminal_weight) * (1 + LEAK) + 1e-6
    laplacian = diagonal[..., None] * np.eye(count) - netlist
    deadline.check()
    factor = np.linalg.cholesky(laplacian[:, ::-1, ::-1])
    deadline.check()
    pivots = np.diagonal(factor, axis1=1, axis2=2)
    ties = np.tril(-(factor * pivots[:, None])[:, ::-1, ::-1].swapaxes(1, 2), -1).clip(min=0)
    loads = np.dstack([terminal_weight, terminal_weight[..., None] * places])
    deadline.check()
    carried = (np.linalg.solve(factor, loads[:, ::-1]) * pivots[..., None])[:, ::-1]
    effective_terminal_weight = np.where(carried[..., 0] > 1e-6, carried[..., 0], 0)
    return (
        ties,
        effective_terminal_weight,
        carried[..., 1:]
        / np.where(effective_terminal_weight > 0, effective_terminal_weight, np.inf)[..., None],
    )


def _sizes_ahead(sides: Array) -> list[Array]:
    """Each macro's sides and those of the next three, and how much is left after it."""
    count = sides.shape[1]
    padded = np.pad(sides, ((0, 0), (0, 3), (0, 0)))
    area, left = sides.prod(axis=2), np.broadcast_to(np.arange(count)[::-1], sides.shape[:2])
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
    netlist: Array, ties: Array, terminal_weight: Array, effective_terminal_weight: Array
) -> tuple[Array, Array]:
    """Each landmark's macro, and its features: strength, three weights, its kind, and its future.

    A neighbour with nets to macros still to come needs room beside it for them.
    """
    designs, count, _ = netlist.shape
    found = np.argsort(-ties.round(6), axis=2, kind="stable")[..., :NEIGHBOURS]
    effective = np.take_along_axis(ties, found, axis=2)
    direct = np.take_along_axis(np.tril(netlist), found, axis=2)
    macros = np.tile(np.arange(count)[:, None], (designs, 1, LANDMARKS))
    macros[..., : found.shape[2]] = found
    pairs = np.zeros((designs, count, LANDMARKS, PAIR_FEATURES))
    pairs[..., : found.shape[2], 1], pairs[..., : found.shape[2], 2] = effective, direct
    pairs[..., NEIGHBOURS, 1], pairs[..., NEIGHBOURS, 2] = (
        effective_terminal_weight,
        terminal_weight,
    )
    pairs[..., 0], pairs[..., 3] = np.sqrt(pairs[..., 1]), pairs[..., 1] - pairs[..., 2]
    pairs[..., NEIGHBOURS + 1 :, 0] = 0.5
    pairs[..., NEIGHBOURS:, 4:8] = np.eye(4)
    placed = found < np.arange(count)[:, None]
    waiting = netlist.sum(axis=1, keepdims=True) - netlist.cumsum(axis=1)
    waiting = np.take_along_axis(waiting, found, axis=2).clip(min=0) * placed
    pairs[..., : found.shape[2], 8:] = np.stack([placed, waiting, np.sqrt(waiting)], axis=-1)
    pairs[..., 0] += 0.5 * pairs[..., 10]
    return macros, pairs.clip(max=4)


class GraphState(NamedTuple):
    """Where each episode of a batch stands."""

    row: Array  # (B,): the current macro's
    positions: Array  # (B, 2, LANDMARKS): the x and the y of its landmarks
    die: Array  # (B, 2)
    graph: Graph


def graph_state(graph: Graph, designs: Array, macros: Array) -> GraphState:
    """For episodes of these designs, from their `macros` observations."""
    episodes, count, _ = macros.shape
    row, die = designs * count + macros[..., 5].argmax(axis=1), graph.die[designs]
    neighbours = graph.landmarks.reshape(-1, LANDMARKS)[row, :NEIGHBOURS] % count
    boxes = macros[np.arange(episodes)[:, None], neighbours]
    positions = np.zeros((episodes, LANDMARKS, 2), np.float32)
    positions[:, :NEIGHBOURS] = (boxes[..., 2:4] + boxes[..., :2] / 2) * die[:, None]
    positions[:, NEIGHBOURS], positions[:, NEIGHBOURS + 1] = graph.terminals[row], 0.55 * count**0.5
    return GraphState(row, positions.swapaxes(1, 2), die, graph)


def distances(state: GraphState, axis: int, shares: Array) -> Array:
    """(B, LANDMARKS, P): along an axis, from each landmark to P `shares` (B, P) of the die."""
    apart: Array = (shares * state.die[:, axis, None])[:, None] - state.positions[:, axis, :, None]
    apart[:, -1 - axis] = 0  # the far bottom has no x, and the far left no y
    return np.abs(apart, out=apart)
