"""A small network that scores the options. Its file is plain weights, and never a pickle."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from floorplan_agents.protocols import Observation
from floorplan_env.errors import InputError, errors_prefixed
from floorplan_env.files import StrPath, as_path, write_atomically
from floorplan_env.formats.document import dump, parse
from floorplan_env.kernels.records import Array
from planner_wrapper.execution.env import observation_space
from planner_wrapper.options.contract import ROLL_BACK
from planner_wrapper.options.library import library

FORMAT = "floorplan-options-policy"
VERSION = 1
LAYERS = 3  # MaskablePPO's two hidden layers of 64 units, and the output
# Margins and shortfalls that matter are hundredths, and a network wants inputs near 1.
SCALES = {"metrics": 1, "margins": 10, "objectives": 1, "critic": 1, "standing": 10, "budget": 1}


def features(observation: Observation, actions: int) -> Array:
    """The observation as the network's input.

    Options past the first `actions` are a user's own, of which the network knows nothing.
    """
    parts = [scale * observation[key].ravel() for key, scale in SCALES.items()]
    joined = np.concatenate([*parts, observation["history"][:actions].ravel()])
    squashed: Array = np.arcsinh(joined).astype(np.float32)
    return squashed


class OptionsPolicy:
    """A multilayer perceptron that takes the allowed option with the highest score."""

    def __init__(self, layers: Sequence[tuple[Array, Array]]) -> None:
        self._layers = layers
        self._actions = len(layers[-1][1])

    def act(self, observation: Observation) -> int:
        values = features(observation, self._actions)
        for weight, bias in self._layers[:-1]:
            values = np.tanh(weight @ values + bias)
        scores = self._layers[-1][0] @ values + self._layers[-1][1]
        return int(np.where(observation["action_mask"][: self._actions], scores, -np.inf).argmax())

    def save(self, path: Path, **about: object) -> None:
        arrays = {
            f"{kind}{i}": array
            for i, layer in enumerate(self._layers)
            for kind, array in zip(("weight", "bias"), layer, strict=True)
        }
        text = dump(FORMAT, VERSION, {"actions": [ROLL_BACK, *library()], **about})
        write_atomically(path, safetensors.numpy.save(arrays, {"floorplan": text}))

    @classmethod
    def load(cls, path: StrPath) -> "OptionsPolicy":
        with errors_prefixed(path):
            try:
                with safetensors.safe_open(as_path(path), "numpy") as file:
                    about = parse((file.metadata() or {}).get("floorplan", "{}"), FORMAT, VERSION)
                    layers = [
                        (file.get_tensor(f"weight{i}"), file.get_tensor(f"bias{i}"))
                        for i in range(LAYERS)
                    ]
                policy = cls(layers)
                names = [ROLL_BACK, *library()]
                if about.get("actions") != names[: policy._actions]:
                    raise InputError("was trained on other options; train it again")
                policy.act(observation_space(len(names)).sample())
            except (OSError, safetensors.SafetensorError, ValueError) as error:
                if isinstance(error, InputError):
                    raise
                raise InputError(
                    "no policy over options can be read here; give plan, learned, random, "
                    "or a file from floorplan train-options"
                ) from None
        return policy


@cache
def shipped() -> OptionsPolicy:
    return OptionsPolicy.load(Path(__file__).with_name("options.safetensors"))
