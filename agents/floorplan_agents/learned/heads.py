"""The two ways to score actions from a plan: a short list of them, or the whole grid."""

from typing import Protocol

import numpy as np

from floorplan_agents.learned.encoder import PULLS, Plan
from floorplan_agents.learned.graph import Bearings, distances
from floorplan_agents.learned.lookahead import PROSPECTS, prospects
from floorplan_agents.learned.ops import Ops, Shapes, Tensor, Weights, squash
from floorplan_agents.protocols import Observation
from floorplan_env.errors import InputError
from floorplan_env.kernels.candidates.layout import CENTRE, CONTEXT, FEATURES, REGRET
from floorplan_env.kernels.layout import Array

GAIN = 4.0  # of the scores, so that small steps of the weights soon make a sharp policy
# On the list, this many pulls weigh distance, and the rest how far within `NEAR` units it is.
LINEAR, NEAR = 5, 2.2


class Head(Protocol):
    obs_keys: tuple[str, ...]
    width: int  # by default
    regret: int  # which input says how much reward a choice gives up at once

    def shapes(self, width: int) -> Shapes: ...

    def inputs(self, observation: Observation, at: Bearings) -> Observation:
        """What `scores` reads of a batch, with `allowed` to flag the choices."""

    def scores(
        self, ops: Ops, weights: Weights, plan: Plan, inputs: dict[str, Tensor]
    ) -> tuple[Tensor, Tensor]:
        """A score for each choice, and a summary of the state. `plan` has a row for each."""

    def actions(self, observation: Observation, choices: Array) -> Array: ...


class ListHead:
    """Scores each of the kernel's candidates, with an eye on the others."""

    obs_keys: tuple[str, ...] = ("macros", "candidates", "candidate_actions")
    width, regret = 64, REGRET

    def shapes(self, width: int) -> Shapes:
        return {
            "first": (FEATURES + PROSPECTS + PULLS, width),
            "second": (width, width),
            "second_bias": (width,),
            "rivals": (width, width),
            "score": (width,),
            "shortcut": (FEATURES + PROSPECTS + PULLS,),
        }

    def inputs(self, observation: Observation, at: Bearings) -> Observation:
        x, y = observation["candidates"][..., CENTRE].transpose(2, 0, 1)
        return {
            "candidates": np.dstack([observation["candidates"], prospects(observation, at)]),
            "distances": distances(at, 0, x) + distances(at, 1, y),
            "allowed": (observation["candidate_actions"] >= 0).astype(np.float32),
        }

    def scores(
        self, ops: Ops, weights: Weights, plan: Plan, inputs: dict[str, Tensor]
    ) -> tuple[Tensor, Tensor]:
        share = (inputs["allowed"] / inputs["allowed"].sum(1)[:, None])[:, None]
        far = (plan.pulls[:, :LINEAR] @ inputs["distances"]).swapaxes(1, 2)
        near = (plan.pulls[:, LINEAR:] @ (NEAR - inputs["distances"]).clip(min=0)).swapaxes(1, 2)
        features = ops.join([inputs["candidates"], squash(ops.join([far - far[:, :1], near]))])
        first = features @ weights["first"]
        first += plan.context[:, None]
        first = ops.leaky(first)
        summary = share @ first
        second = first @ weights["second"]
        second += summary @ weights["rivals"] + weights["second_bias"]
        scores = ops.leaky(second) @ weights["score"] + features @ weights["shortcut"]
        return GAIN * scores, summary[:, 0]

    def actions(self, observation: Observation, choices: Array) -> Array:
        actions: Array = observation["candidate_actions"][np.arange(len(choices)), choices]
        return actions


PLANES, LINE_FEATURES = 5, 3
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
    width, regret = 16, 0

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

    def inputs(self, observation: Observation, at: Bearings) -> Observation:
        hint, macros, first = observation["hint"], observation["macros"], observation["candidates"]
        if observation["action_mask"].size != hint.size:
            raise InputError(
                "the checkpoint has the grid head, which chooses among cells, and the environment "
                'has action_mode="candidates"; use action_mode="discrete"'
            )
        (episodes, turns, rows, columns), count = hint.shape, macros.shape[1]
        allowed = observation["action_mask"].reshape(hint.shape) != 0
        rewards, each = observation["action_reward"].reshape(hint.shape), (1, 2, 3)
        regret = (
            rewards.max(each, keepdims=True, initial=-np.inf, where=allowed) - rewards
        ) * count
        wires = (hint - hint.min(each, keepdims=True)) * count
        taken = np.broadcast_to(observation["occupancy"][:, None], hint.shape)
        regret = np.where(allowed, regret, 0.4)
        planes = [10 * regret, 2 * np.sqrt(regret), 5 * wires, allowed, taken]
        result = {
            "planes": np.stack(planes, axis=-1, dtype=np.float32).clip(max=4),
            "state": first[:, 0, CONTEXT],
            "allowed": allowed.reshape(episodes, -1).astype(np.float32),
        }

        size = macros[np.arange(episodes), at.row % count, :2] * at.die
        cell = at.die.max(axis=1)[:, None, None] / max(rows, columns)
        turned = np.arange(turns) % 2 * (turns in (2, 8))
        for axis, (name, cells) in enumerate((("column", columns), ("row", rows))):
            length, side = at.die[:, axis, None, None], size[:, axis ^ turned, None]
            start = np.arange(cells, dtype=np.float32) * cell
            centre = (start + side / 2) / length
            past = start + side - observation["progress"][:, 1 + axis, None, None] * length
            result[name] = np.stack([centre, past, past.clip(min=0)], axis=-1).clip(-4, 4)
            origin = distances(at, axis, first[:, 0, axis, None])
            result[f"{name}_distances"] = distances(at, axis, centre.reshape(episodes, -1)) - origin
        return result

    def scores(
        self, ops: Ops, weights: Weights, plan: Plan, inputs: dict[str, Tensor]
    ) -> tuple[Tensor, Tensor]:
        episodes, turns, rows, columns, _ = inputs["planes"].shape
        wide, tall = (episodes, turns, 1, columns, -1), (episodes, turns, rows, 1, -1)
        across = (plan.pulls @ inputs["column_distances"]).swapaxes(1, 2).reshape(wide)
        up = (plan.pulls @ inputs["row_distances"]).swapaxes(1, 2).reshape(tall)
        features = ops.join([inputs["planes"], squash(across + up)])
        context = (plan.context + inputs["state"] @ weights["state"])[:, None, None]
        images = features @ weights["first"]
        images += (inputs["column"] @ weights["column"] + context).reshape(wide)
        images += (inputs["row"] @ weights["row"]).reshape(tall)
        images = ops.leaky(images).reshape(episodes * turns, rows, columns, -1)
        for step in DILATIONS:
            change = ops.convolve(images, weights[f"layer_{step}"], step)
            images = images + ops.leaky(change + weights[f"layer_{step}_bias"])
        cells = images.reshape(episodes, turns * rows * columns, -1)
        shortcut = (features @ weights["shortcut"]).reshape(episodes, -1)
        return GAIN * (cells @ weights["score"] + shortcut), cells.mean(1)

    def actions(self, observation: Observation, choices: Array) -> Array:
        return choices


HEADS: dict[str, Head] = {"list": ListHead(), "grid": GridHead()}
