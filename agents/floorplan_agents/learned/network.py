"""The policy's network: a graph encoder, a head that scores actions, and a critic.

The encoder runs once for each design, and the head at every step. All of it is written once, over
`Ops`, so that torch trains it and NumPy alone plays it.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from floorplan_agents.learned.graph import (
    LANDMARKS,
    MACRO_SIZE,
    NODE_FEATURES,
    PAIR_FEATURES,
    STRENGTH,
    WEIGHTS,
    GraphState,
    NetlistGraph,
    distances,
    is_exact,
    listed,
)
from floorplan_agents.learned.lookahead import LOOKAHEAD_FEATURES, lookahead_features
from floorplan_agents.protocols import Observation
from floorplan_env.errors import InputError
from floorplan_env.kernels.candidates.columns import CENTRE, CONTEXT, FEATURES, REGRET
from floorplan_env.kernels.exact.records import DRAFT_FEATURE_NAMES, DRAFT_FEATURES
from floorplan_env.kernels.records import PROGRESS, Array

Tensor = Any  # a NumPy array or a torch tensor
Weights = Mapping[str, Tensor]
Shapes = dict[str, tuple[int, ...]]

SLOPE = 0.1  # of the leaky ReLU below zero. Without one, half of the units die in training


class Ops(NamedTuple):
    """The few operations in which NumPy and torch differ."""

    leaky: Callable[[Tensor], Tensor]  # a leaky ReLU, which may overwrite its argument
    dense: Callable[[Tensor, Tensor], Tensor]  # a large matrix product, which may be less precise
    join: Callable[[Sequence[Tensor]], Tensor]  # along the last axis
    rows: Callable[[Tensor, Tensor], Tensor]  # those of a table, by a list of indices
    # Images (B, H, W, C) by a kernel (3, 3, C, C) at a dilation, with zeros past the edges.
    convolve: Callable[[Tensor, Tensor, int], Tensor]


def _convolve(images: Array, kernel: Array, dilation: int) -> Array:
    _, rows, columns, _ = images.shape
    margin = dilation, dilation
    padded = np.pad(images, ((0, 0), margin, margin, (0, 0)))
    result = np.zeros_like(images)
    for y, x in np.ndindex(3, 3):
        result += padded[:, y * dilation :, x * dilation :][:, :rows, :columns] @ kernel[y, x]
    return result


NUMPY = Ops(
    leaky=lambda values: np.maximum(values, SLOPE * values, out=values),
    dense=np.matmul,
    join=lambda parts: np.concatenate(parts, axis=-1),
    rows=lambda table, indices: table[indices],
    convolve=_convolve,
)


def squash(values: Tensor) -> Tensor:
    """A soft clip: nearly the identity up to 1, and never past 4."""
    return values / (1 + abs(values) / 4)


NODE_WIDTH = 32
PAIR_WIDTH = 16
ROUNDS = 2  # of message passing
PULLS = 8  # learned weighted sums of a position's distances to the landmarks


class Encoding(NamedTuple):
    """What the encoder makes of a netlist: a row for each macro of each design."""

    context: Tensor  # (rows, the head's width)
    pulls: Tensor  # (rows, PULLS, LANDMARKS): in each pull, the weight of each landmark's distance


def _encoder_shapes(width: int) -> Shapes:
    rounds: Shapes = {}
    for turn in range(ROUNDS):
        rounds |= {
            f"round_{turn}": (3 * NODE_WIDTH, NODE_WIDTH),
            f"round_{turn}_bias": (NODE_WIDTH,),
        }
    return {
        "node": (NODE_FEATURES, NODE_WIDTH),
        "node_bias": (NODE_WIDTH,),
        **rounds,
        "context": (2 * NODE_WIDTH, width),
        "context_bias": (width,),
        "pair": (PAIR_FEATURES, PAIR_WIDTH),
        "pair_own": (NODE_WIDTH, PAIR_WIDTH),
        "pair_other": (NODE_WIDTH, PAIR_WIDTH),
        "pull": (PAIR_WIDTH, PULLS),
        "pull_prior": (3, PULLS),
    }


def encode(ops: Ops, weights: Weights, graph: NetlistGraph) -> Encoding:
    """Pass messages along the nets, and then weigh each macro's landmarks."""
    nodes = ops.leaky(graph.nodes @ weights["node"] + weights["node_bias"])
    for turn in range(ROUNDS):
        messages = ops.join([nodes, graph.earlier @ nodes, graph.later @ nodes])
        nodes = nodes + ops.leaky(
            messages @ weights[f"round_{turn}"] + weights[f"round_{turn}_bias"]
        )
    to_come = (nodes.sum(1)[:, None] - nodes.cumsum(1)) / nodes.shape[1]
    context = ops.join([nodes, to_come]).reshape(-1, 2 * NODE_WIDTH) @ weights["context"]

    nodes = nodes.reshape(-1, NODE_WIDTH)
    others = ops.rows(nodes @ weights["pair_other"], graph.landmarks).reshape(
        -1, LANDMARKS, PAIR_WIDTH
    )
    pairs = graph.pairs @ weights["pair"] + (nodes @ weights["pair_own"])[:, None] + others
    learned = ops.leaky(pairs) @ weights["pull"] * graph.pairs[..., STRENGTH, None]
    pulls = learned + graph.pairs[..., WEIGHTS] @ weights["pull_prior"]
    return Encoding(context + weights["context_bias"], pulls.swapaxes(1, 2))


GAIN = 4.0  # of the scores, so that small steps of the weights soon make a sharp policy
# In the list head, this many pulls weigh distances. The rest weigh how far within `NEAR` they are.
LINEAR_PULLS = 5
NEAR = 2.2  # in units
# Against a draft it takes no place that makes macros overlap, unless all do. Such a place gains at
# once, and sets off a chain of displaced macros whose cost comes too late to learn from.
CLASHES = [DRAFT_FEATURE_NAMES.index(name) for name in ("covers", "misfits")]


class Head(Protocol):
    """Lists the choices in an observation, scores them, and turns one into an action."""

    obs_keys: tuple[str, ...]
    width: int  # by default
    regret: int  # which input says how much reward a choice gives up at once

    def shapes(self, width: int) -> Shapes: ...

    def inputs(self, observation: Observation, state: GraphState) -> Observation:
        """What `scores` reads of a batch, with `allowed` to flag the choices."""

    def scores(
        self, ops: Ops, weights: Weights, encoding: Encoding, inputs: dict[str, Tensor]
    ) -> tuple[Tensor, Tensor]:
        """A score for each choice, and a summary of the state. `encoding` has a row for each."""

    def actions(self, observation: Observation, choices: Array) -> Array: ...


class ListHead:
    """Scores each candidate of the short list, from its own features and the mean of all.

    Against a draft it also reads `draft_features`, and has output weights of its own. So a network
    with the `draft_shapes` plays without a draft exactly as one without them.
    """

    obs_keys: tuple[str, ...] = ("macros", "candidates", "candidate_actions")
    width = 64
    regret = REGRET

    def shapes(self, width: int) -> Shapes:
        return {
            "first": (FEATURES + LOOKAHEAD_FEATURES + PULLS, width),
            "second": (width, width),
            "second_bias": (width,),
            "rivals": (width, width),
            "score": (width,),
            "shortcut": (FEATURES + LOOKAHEAD_FEATURES + PULLS,),
        }

    @staticmethod
    def draft_shapes(width: int) -> Shapes:
        return {
            "draft_first": (DRAFT_FEATURES, width),
            "draft_score": (width,),
            "draft_shortcut": (DRAFT_FEATURES,),
        }

    def inputs(self, observation: Observation, state: GraphState) -> Observation:
        candidates = observation["candidates"]
        x, y = candidates[..., CENTRE].transpose(2, 0, 1)
        allowed = listed(observation)
        if "draft_features" in observation:  # which know more of the macros to come
            own = {"candidates": candidates, "draft": observation["draft_features"]}
            allowed[:, 1:] &= ~own["draft"][:, 1:, CLASHES].any(axis=2)
        else:
            own = {"candidates": np.dstack([candidates, lookahead_features(observation, state)])}
        return own | {
            "distances": distances(state, 0, x) + distances(state, 1, y),
            "allowed": allowed.astype(np.float32),
        }

    def scores(
        self, ops: Ops, weights: Weights, encoding: Encoding, inputs: dict[str, Tensor]
    ) -> tuple[Tensor, Tensor]:
        share = (inputs["allowed"] / inputs["allowed"].sum(1)[:, None])[:, None]
        far = (encoding.pulls[:, :LINEAR_PULLS] @ inputs["distances"]).swapaxes(1, 2)
        closeness = (NEAR - inputs["distances"]).clip(min=0)
        near = (encoding.pulls[:, LINEAR_PULLS:] @ closeness).swapaxes(1, 2)
        pulls = squash(ops.join([far - far[:, :1], near]))
        if "draft" in inputs:
            features = ops.join([inputs["candidates"], inputs["draft"], pulls])
            rows = weights["first"][:FEATURES], weights["draft_first"], weights["first"][-PULLS:]
            first = ops.dense(features, ops.join([part.T for part in rows]).T)
            score = weights["draft_score"]
            shortcut = inputs["draft"] @ weights["draft_shortcut"]
        else:
            features = ops.join([inputs["candidates"], pulls])
            first = ops.dense(features, weights["first"])
            score = weights["score"]
            shortcut = features @ weights["shortcut"]
        first += encoding.context[:, None]
        first = ops.leaky(first)
        summary = share @ first
        second = ops.dense(first, weights["second"])
        second += summary @ weights["rivals"] + weights["second_bias"]
        return GAIN * (ops.leaky(second) @ score + shortcut), summary[:, 0]

    def actions(self, observation: Observation, choices: Array) -> Array:
        if is_exact(observation):  # which is played by places on the list
            return choices
        actions: Array = observation["candidate_actions"][np.arange(len(choices)), choices]
        return actions


PLANES = 5  # features of a cell
LINE_FEATURES = 3  # features of a column or a row
DILATIONS = (1, 2, 4)


class GridHead:
    """Scores every cell by dilated convolutions, with the same weights in each orientation."""

    obs_keys: tuple[str, ...] = (
        "occupancy",
        "action_mask",
        "hint",
        "macros",
        "action_reward",
        "progress",
        "candidates",
    )
    width = 16
    regret = 0

    def shapes(self, width: int) -> Shapes:
        layers: Shapes = {}
        for step in DILATIONS:
            layers |= {f"layer_{step}": (3, 3, width, width), f"layer_{step}_bias": (width,)}
        return {
            "first": (PLANES + PULLS, width),
            "column": (LINE_FEATURES, width),
            "row": (LINE_FEATURES, width),
            "state": (CONTEXT.stop - CONTEXT.start, width),
            **layers,
            "score": (width,),
            "shortcut": (PLANES + PULLS,),
        }

    def inputs(self, observation: Observation, state: GraphState) -> Observation:
        hint = observation["hint"]
        macros = observation["macros"]
        first_candidate = observation["candidates"][:, 0]
        if observation["action_mask"].size != hint.size:
            raise InputError(
                "the checkpoint has the grid head, which chooses among cells, and the environment "
                'has action_mode="candidates"; use action_mode="discrete"'
            )
        episodes, orientations, rows, columns = hint.shape
        count = macros.shape[1]
        allowed = observation["action_mask"].reshape(hint.shape) != 0
        rewards = observation["action_reward"].reshape(hint.shape)
        action_axes = (1, 2, 3)
        best_reward = rewards.max(action_axes, keepdims=True, initial=-np.inf, where=allowed)
        regret = (best_reward - rewards) * count
        wires = (hint - hint.min(action_axes, keepdims=True)) * count
        taken = np.broadcast_to(observation["occupancy"][:, None], hint.shape)
        regret = np.where(allowed, regret, 0.4)
        planes = [10 * regret, 2 * np.sqrt(regret), 5 * wires, allowed, taken]
        result = {
            "planes": np.stack(planes, axis=-1, dtype=np.float32).clip(max=4),
            "state": first_candidate[:, CONTEXT],
            "allowed": allowed.reshape(episodes, -1).astype(np.float32),
        }

        size = macros[np.arange(episodes), state.row % count, MACRO_SIZE] * state.die
        cell = state.die.max(axis=1)[:, None, None] / max(rows, columns)
        # With 2 or 8 orientations, every second one swaps the macro's width and height.
        turned = np.arange(orientations) % 2 * (orientations in (2, 8))
        for axis, (name, cells) in enumerate((("column", columns), ("row", rows))):
            length = state.die[:, axis, None, None]
            side = size[:, axis ^ turned, None]
            start = np.arange(cells, dtype=np.float32) * cell
            centre = (start + side / 2) / length
            past = start + side - observation["progress"][:, 1 + axis, None, None] * length
            result[name] = np.stack([centre, past, past.clip(min=0)], axis=-1).clip(-4, 4)
            origin = distances(state, axis, first_candidate[:, axis, None])
            result[f"{name}_distances"] = (
                distances(state, axis, centre.reshape(episodes, -1)) - origin
            )
        return result

    def scores(
        self, ops: Ops, weights: Weights, encoding: Encoding, inputs: dict[str, Tensor]
    ) -> tuple[Tensor, Tensor]:
        episodes, orientations, rows, columns, _ = inputs["planes"].shape
        wide = (episodes, orientations, 1, columns, -1)
        tall = (episodes, orientations, rows, 1, -1)
        across = (encoding.pulls @ inputs["column_distances"]).swapaxes(1, 2).reshape(wide)
        up = (encoding.pulls @ inputs["row_distances"]).swapaxes(1, 2).reshape(tall)
        features = ops.join([inputs["planes"], squash(across + up)])
        context = (encoding.context + inputs["state"] @ weights["state"])[:, None, None]
        images = features @ weights["first"]
        images += (inputs["column"] @ weights["column"] + context).reshape(wide)
        images += (inputs["row"] @ weights["row"]).reshape(tall)
        images = ops.leaky(images).reshape(episodes * orientations, rows, columns, -1)
        for step in DILATIONS:
            change = ops.convolve(images, weights[f"layer_{step}"], step)
            images = images + ops.leaky(change + weights[f"layer_{step}_bias"])
        cells = images.reshape(episodes, orientations * rows * columns, -1)
        shortcut = (features @ weights["shortcut"]).reshape(episodes, -1)
        return GAIN * (cells @ weights["score"] + shortcut), cells.mean(1)

    def actions(self, observation: Observation, choices: Array) -> Array:
        return choices


HEADS: dict[str, Head] = {"list": ListHead(), "grid": GridHead()}


CRITIC_WIDTH = 64


class Network:
    """The network's architecture. It holds no weights: every call is given them.

    `trained` names the weights that training changes.
    """

    def __init__(self, head: str, width: int | None, draft: bool, frozen: bool) -> None:
        self.head = HEADS[head]
        self.width = width or self.head.width
        shared = _encoder_shapes(self.width) | self.head.shapes(self.width)
        added: Shapes = {
            "critic": (self.width + PROGRESS, CRITIC_WIDTH),
            "critic_bias": (CRITIC_WIDTH,),
            "value": (CRITIC_WIDTH,),
            **(ListHead.draft_shapes(self.width) if draft else {}),
        }
        self.shapes = shared | added
        kept = shared.keys() if frozen else {"score", "shortcut"} if draft else set()
        self.trained = tuple(name for name in self.shapes if name not in kept)

    def scores(
        self, ops: Ops, weights: Weights, encoding: Encoding, inputs: dict[str, Tensor]
    ) -> tuple[Tensor, Tensor]:
        """A score for each choice, allowed or not, and a summary of the state."""
        own = Encoding(*(ops.rows(table, inputs["macro"]) for table in encoding))
        return self.head.scores(ops, weights, own, inputs)

    def values(
        self, ops: Ops, weights: Weights, summary: Tensor, relative_progress: Tensor
    ) -> Tensor:
        hidden = ops.join([summary, relative_progress]) @ weights["critic"] + weights["critic_bias"]
        return ops.leaky(hidden) @ weights["value"]
