"""The network that scores each candidate, written once for NumPy arrays and torch tensors."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from floorplan_agents.learned.shortlist import FEATURES

ACTOR_SIZES = (FEATURES, 48, 48, 1)


def shapes(name: str, sizes: tuple[int, ...]) -> dict[str, tuple[int, ...]]:
    """The weights of a perceptron with layers of these sizes."""
    result: dict[str, tuple[int, ...]] = {}
    for layer, (inputs, outputs) in enumerate(pairwise(sizes)):
        result |= {f"{name}_weight_{layer}": (inputs, outputs), f"{name}_bias_{layer}": (outputs,)}
    return result


def perceptron(weights: Mapping[str, Any], name: str, inputs: Any) -> Any:
    """One number for each row of `inputs`, through two hidden layers."""
    for layer in range(3):
        inputs = inputs.clip(min=0) if layer else inputs
        inputs = inputs @ weights[f"{name}_weight_{layer}"] + weights[f"{name}_bias_{layer}"]
    return inputs[..., 0]
