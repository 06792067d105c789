"""The graph encoder: from a netlist to a plan for every step. It runs once for each design."""

from typing import NamedTuple

from floorplan_agents.learned.graph import LANDMARKS, NODE_FEATURES, PAIR_FEATURES, Graph
from floorplan_agents.learned.ops import Ops, Shapes, Tensor, Weights

NODE, PAIR, ROUNDS = 32, 16, 2
PULLS = 8


class Plan(NamedTuple):
    """A row for each macro of each design."""

    context: Tensor  # (rows, the head's width)
    pulls: Tensor  # (rows, PULLS, LANDMARKS): in each pull, the weight of each landmark's distance


def shapes(width: int) -> Shapes:
    rounds: Shapes = {}
    for turn in range(ROUNDS):
        rounds |= {f"round_{turn}": (3 * NODE, NODE), f"round_{turn}_bias": (NODE,)}
    return {
        "node": (NODE_FEATURES, NODE),
        "node_bias": (NODE,),
        **rounds,
        "context": (2 * NODE, width),
        "context_bias": (width,),
        "pair": (PAIR_FEATURES, PAIR),
        "pair_own": (NODE, PAIR),
        "pair_other": (NODE, PAIR),
        "pull": (PAIR, PULLS),
        "pull_prior": (3, PULLS),
    }


def encode(ops: Ops, weights: Weights, graph: Graph) -> Plan:
    nodes = ops.leaky(graph.nodes @ weights["node"] + weights["node_bias"])
    for turn in range(ROUNDS):
        heard = ops.join([nodes, graph.earlier @ nodes, graph.later @ nodes])
        nodes = nodes + ops.leaky(heard @ weights[f"round_{turn}"] + weights[f"round_{turn}_bias"])
    to_come = (nodes.sum(1)[:, None] - nodes.cumsum(1)) / nodes.shape[1]
    context = ops.join([nodes, to_come]).reshape(-1, 2 * NODE) @ weights["context"]

    nodes = nodes.reshape(-1, NODE)
    others = ops.rows(nodes @ weights["pair_other"], graph.landmarks).reshape(-1, LANDMARKS, PAIR)
    pairs = graph.pairs @ weights["pair"] + (nodes @ weights["pair_own"])[:, None] + others
    learned = ops.leaky(pairs) @ weights["pull"] * graph.pairs[..., :1]
    pulls = learned + graph.pairs[..., 1:4] @ weights["pull_prior"]
    return Plan(context + weights["context_bias"], pulls.swapaxes(1, 2))
