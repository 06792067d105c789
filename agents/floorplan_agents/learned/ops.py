"""The network is written once. These are the few steps in which NumPy and torch differ."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from floorplan_env.kernels.layout import Array

Tensor = Any  # a NumPy array or a torch tensor
Weights = Mapping[str, Tensor]
Shapes = dict[str, tuple[int, ...]]

SLOPE = 0.1  # below zero. Without one, half of the units die in training


class Ops(NamedTuple):
    leaky: Callable[[Tensor], Tensor]  # a leaky ReLU, which may overwrite its argument
    join: Callable[[Sequence[Tensor]], Tensor]  # along the last axis
    rows: Callable[[Tensor, Tensor], Tensor]  # those of a table, by a list of indices
    # Images (B, H, W, C) by a kernel (3, 3, C, C) at a dilation, with zeros past the edges.
    convolve: Callable[[Tensor, Tensor, int], Tensor]


def _convolve(images: Array, kernel: Array, dilation: int) -> Array:
    _, rows, columns, _ = images.shape
    margin = dilation, dilation
    padded, result = np.pad(images, ((0, 0), margin, margin, (0, 0))), np.zeros_like(images)
    for y, x in np.ndindex(3, 3):
        result += padded[:, y * dilation :, x * dilation :][:, :rows, :columns] @ kernel[y, x]
    return result


NUMPY = Ops(
    leaky=lambda values: np.maximum(values, SLOPE * values, out=values),
    join=lambda parts: np.concatenate(parts, axis=-1),
    rows=lambda table, indices: table[indices],
    convolve=_convolve,
)


def squash(values: Tensor) -> Tensor:
    """Nearly the same up to 1, and never past 4."""
    return values / (1 + abs(values) / 4)
