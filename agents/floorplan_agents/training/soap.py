"""The optimiser: SOAP, which is Adam in the eigenbasis of each matrix's gradient statistics.

See Vyas et al., "SOAP: Improving and Stabilizing Shampoo using Adam", 2024. The network's inputs
are strongly correlated, and Adam alone is slow along all but their first few directions.
"""

import math

import numpy as np

from floorplan_agents.learned.checkpoint import LEARNER, check_arrays
from floorplan_env.kernels.records import Array

MEAN_DECAY = 0.9
SQUARE_DECAY = 0.99
COVARIANCE_DECAY = 0.99
EPSILON = 1e-7
REFRESH = 10  # steps between two eigendecompositions
MOST_ROTATED = 512  # rows or columns. A longer side keeps its basis, as under Adam
ADAM_STATE = ("step", "exp_avg", "exp_avg_sq")


class Soap:
    """Holds the weights. It replaces arrays and never changes them, so they can be shared."""

    def __init__(self, weights: dict[str, Array]) -> None:
        self.weights = dict(weights)
        self._states = {name: _first_state(weight.shape) for name, weight in weights.items()}

    def step(self, gradients: dict[str, Array], learning_rate: float) -> None:
        for name, gradient in gradients.items():
            direction = _direction(self._states[name], gradient)
            self.weights[name] = self.weights[name] - learning_rate * direction

    def arrays(self) -> dict[str, Array]:
        """The weights and the optimiser's state, as a checkpoint names them."""
        arrays = {LEARNER + name: weight for name, weight in self.weights.items()}
        for name, state in self._states.items():
            arrays |= {f"{LEARNER}{name}.{key}": array for key, array in state.items()}
        return arrays

    def restore(self, arrays: dict[str, Array]) -> None:
        """Take back what `arrays()` gave. Adam's state serves too: its bases are the identity."""
        own = self.arrays()
        optional = {
            f"{LEARNER}{name}.{key}"
            for name, state in self._states.items()
            for key in state.keys() - ADAM_STATE
        }
        arrays = {key: own[key] for key in optional} | arrays
        check_arrays(arrays, {key: array.shape for key, array in own.items()})
        for name, state in self._states.items():
            self.weights[name] = arrays[LEARNER + name]
            state |= {key: arrays[f"{LEARNER}{name}.{key}"] for key in state}


def _first_state(shape: tuple[int, ...]) -> dict[str, Array]:
    state = {key: np.zeros(() if key == "step" else shape, np.float32) for key in ADAM_STATE}
    sides = (math.prod(shape[:-1]), shape[-1]) if len(shape) > 1 else shape
    for axis, side in enumerate(sides):
        if side <= MOST_ROTATED:
            state[f"covariance_{axis}"] = np.zeros((side, side), np.float32)
            state[f"basis_{axis}"] = np.eye(side, dtype=np.float32)
    return state


def _direction(state: dict[str, Array], gradient: Array) -> Array:
    """Take a gradient into a weight's state, and give the direction in which to climb it."""
    shape = gradient.shape
    gradient = gradient.reshape(-1, shape[-1] if len(shape) > 1 else 1)
    step = int(state["step"]) + 1
    squares = state["exp_avg_sq"].reshape(gradient.shape)
    bases = {}
    for axis in (0, 1):
        if (basis := state.get(f"basis_{axis}")) is None:
            continue
        lines = gradient.T if axis else gradient
        covariance = COVARIANCE_DECAY * state[f"covariance_{axis}"] + lines @ lines.T
        state[f"covariance_{axis}"] = covariance
        if step % REFRESH == 0:
            spreads, vectors = np.linalg.eigh(covariance.astype(float))
            basis = np.ascontiguousarray(vectors, np.float32)
            state[f"basis_{axis}"] = basis
            # The old basis's squares do not carry over, so share their sum out by the eigenvalues.
            shares = np.abs(spreads / max(spreads.sum(), EPSILON**2), dtype=np.float32)
            squares = squares.sum(axis, keepdims=True) * np.expand_dims(shares, 1 - axis)
        bases[axis] = basis

    mean = MEAN_DECAY * state["exp_avg"].reshape(gradient.shape) + (1 - MEAN_DECAY) * gradient
    squares = SQUARE_DECAY * squares + (1 - SQUARE_DECAY) * np.square(_rotated(gradient, bases))
    state["step"] = np.array(step, np.float32)
    state["exp_avg"] = mean.reshape(shape)
    state["exp_avg_sq"] = squares.reshape(shape)
    unbiased = math.sqrt(1 - SQUARE_DECAY**step) / (1 - MEAN_DECAY**step)
    direction = unbiased * _rotated(mean, bases) / (np.sqrt(squares) + EPSILON)
    return _rotated(direction, {axis: basis.T for axis, basis in bases.items()}).reshape(shape)


def _rotated(matrix: Array, bases: dict[int, Array]) -> Array:
    """The matrix in the coordinates of a basis for its rows, its columns or both."""
    for axis, basis in bases.items():
        matrix = matrix @ basis if axis else basis.T @ matrix
    return matrix
