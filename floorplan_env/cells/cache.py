"""Arrays that take seconds to make, kept on disk under a hash of what they were made from."""

import hashlib
import io
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from floorplan_env.errors import InputError, warn
from floorplan_env.files import cache_folder, read_checked, with_checksum, write_atomically
from floorplan_env.model.geometry import Ints


def cached(
    kind: str, method: str, inputs: Iterable[NDArray[Any]], rows: int, make: Callable[[], Ints]
) -> Ints:
    """`make()`, which has so many `rows` of 32-bit numbers. `kind` names the cache's folder."""
    digest = hashlib.sha256(method.encode())
    for array in inputs:
        digest.update(np.ascontiguousarray(array).data)
    path = cache_folder() / kind / f"{digest.hexdigest()}.npy"
    if content := read_checked(path):
        kept: Ints = np.load(io.BytesIO(content), allow_pickle=False)
        if kept.shape[:1] == (rows,):
            return kept.astype(np.int64)
    made = make()
    stream = io.BytesIO()
    np.save(stream, made.astype(np.int32))
    try:
        write_atomically(path, with_checksum(stream.getvalue()))
    except InputError:
        warn(f"{path.parent}: not writable, so {kind} are not cached; set FLOORPLAN_CACHE")
    return made
