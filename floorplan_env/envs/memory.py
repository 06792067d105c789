"""Long-lived arrays, laid out for the processor's caches."""

import math
from typing import Any

import numpy as np

from floorplan_env.kernels.records import Array
from floorplan_env.kernels.simd import CACHE_LINE

HUGE_PAGE = 2**21

# The shape and dtype of each array, by name.
ArraySpecs = dict[str, tuple[tuple[int, ...], Any]]


def sizes_in_bytes(specs: ArraySpecs) -> dict[str, int]:
    return {
        key: math.prod(shape) * np.dtype(dtype).itemsize for key, (shape, dtype) in specs.items()
    }


def allocate_together(specs: ArraySpecs) -> dict[str, Array]:
    """Zeroed arrays in one block, each on cache lines of its own.

    A large block is aligned to huge pages and padded to 4 MiB, from which NumPy asks Linux for
    them. Address translation would otherwise take a third of the time of writing a batch.
    """
    sizes = sizes_in_bytes(specs)
    total = sum(sizes.values()) + CACHE_LINE * len(specs)
    boundary = HUGE_PAGE if total > HUGE_PAGE // 4 else CACHE_LINE
    block = np.zeros(total + 2 * boundary, np.uint8)
    start = -block.ctypes.data % boundary
    arrays = {}
    for key, (shape, dtype) in specs.items():
        arrays[key] = block[start : start + sizes[key]].view(dtype).reshape(shape)
        start += -(-sizes[key] // CACHE_LINE) * CACHE_LINE
    return arrays
