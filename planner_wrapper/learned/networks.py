"""The networks of both levels. Each scores one row at a time, so it suits any number of rows."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import count, takewhile
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from floorplan_env.errors import InputError
from floorplan_env.kernels.records import Array

if TYPE_CHECKING:
    from floorplan_agents.protocols import EnvOptions, Observation

Layers = list[tuple[Array, Array]]  # each a weight and a bias

TEMPERATURE = 0.01
RANDOM_KIND_SHARE = 0.3
# Actions of the options environments.
PLACE_ACTION = 1
LEGALISE_ACTION = 10
VERIFY_ACTION = 14
# Margins and shortfalls that matter are hundredths, and a network wants inputs near 1.
SCALES = {"metrics": 1, "margins": 10, "objectives": 1, "critic": 1, "standing": 10, "budget": 1}
OPEN_ENDED = slice(5, 10)  # the flags in `progress` of what has no threshold to stop at


def forward(layers: Layers, values: Array) -> Array:
    """A multilayer perceptron, on the last axis."""
    for weight, bias in layers[:-1]:
        values = np.tanh(values @ weight.T + bias)
    scores: Array = values @ layers[-1][0].T + layers[-1][1]
    return scores


def layers_in(arrays: Mapping[str, Array], prefix: str) -> Layers:
    numbers = takewhile(lambda i: f"{prefix}weight{i}" in arrays, count())
    return [(arrays[f"{prefix}weight{i}"], arrays[f"{prefix}bias{i}"]) for i in numbers]


def sample_masked(scores: Array, mask: Array, random: np.random.Generator) -> int:
    """Sample an index from the softmax of the scores that the mask allows."""
    allowed = np.flatnonzero(mask)
    totals = np.exp(scores[allowed] - scores[allowed].max(), dtype=np.float64).cumsum()
    return int(allowed[totals.searchsorted(random.random() * totals[-1])])


def is_finished(observation: Observation) -> bool:
    """Whether `Options-v1` has met the goal, has nothing else to optimise, and may verify that."""
    is_met = observation["standing"][0] and not observation["progress"][OPEN_ENDED].any()
    return bool(is_met and observation["action_mask"][VERIFY_ACTION])


def last_resort(mask: Array) -> int:
    """The action where no candidate is offered: to place, to legalise, or else any."""
    preferred = (PLACE_ACTION, LEGALISE_ACTION, VERIFY_ACTION)
    return next((action for action in preferred if mask[action]), int(mask.argmax()))


class PartPolicy:
    """The inner policy, of `Part-v0`. With no layers, it chooses at random.

    Its layers learn from each step's own gain, and so favour cheap polishing, which cannot leave a
    local minimum. So in the share `varied` of its steps, the kind of step is drawn at random.
    """

    def __init__(self, layers: Layers | None = None, varied: float = RANDOM_KIND_SHARE) -> None:
        self.varied = varied
        self.layers = layers
        self.reset(0)

    def reset(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)

    def act(self, observation: Observation) -> int:
        return self.draw(observation, self._random)

    def draw(self, observation: Observation, random: np.random.Generator) -> int:
        mask = observation["action_mask"]
        if not self.layers:
            return sample_masked(np.zeros(len(mask)), mask, random)
        scores = forward(self.layers, observation["bodies"])
        action = sample_masked(scores.ravel(), mask, random)
        if not self.varied or random.random() >= self.varied:
            return action
        kinds: int = scores.shape[1]
        first = action - action % kinds
        return first + sample_masked(np.zeros(kinds), mask[first : first + kinds], random)


class HierarchicalPolicy:
    """A policy of `Options-v1`, and its `inner` policy.

    Its layers estimate each candidate's advantage, and it samples their softmax at `temperature`.
    """

    def __init__(self, layers: Layers, inner: PartPolicy, temperature: float = TEMPERATURE) -> None:
        self.layers = layers
        self.temperature = temperature
        self.inner = inner
        self.reset(0)

    @property
    def env_options(self) -> EnvOptions:
        return {"candidates": True, "inner": self.inner}

    def reset(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)

    def act(self, observation: Observation) -> int:
        if "candidates" not in observation:
            raise InputError("this policy chooses among candidates; play Floorplan/Options-v1")
        mask = observation["action_mask"]
        first = len(mask) - len(observation["candidates"])
        if is_finished(observation):
            return VERIFY_ACTION
        if not mask[first:].any():
            return last_resort(mask)
        scores = forward(self.layers, inputs_of(observation))[:, 0] / self.temperature
        return first + sample_masked(scores, mask[first:], self._random)


def inputs_of(observation: Observation) -> Array:
    """Each candidate's row, and after it the episode's `progress`."""
    rows = observation["candidates"]
    return np.hstack(
        [rows, np.broadcast_to(observation["progress"], (len(rows), observation["progress"].size))]
    )


class FlatPolicy:
    """The policy of a version 1 file. It scores only the built-in options of `Options-v0`."""

    env_options: ClassVar[EnvOptions] = {}

    def __init__(self, layers: Layers) -> None:
        self._layers = layers
        self._actions = len(layers[-1][1])

    def act(self, observation: Observation) -> int:
        parts = [scale * observation[key].ravel() for key, scale in SCALES.items()]
        parts.append(observation["history"][: self._actions].ravel())
        scores = forward(self._layers, np.arcsinh(np.concatenate(parts)).astype(np.float32))
        return int(np.where(observation["action_mask"][: self._actions], scores, -np.inf).argmax())
