"""What a design remembers of the chip files that it came from."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from floorplan_env.model.standard_cells import FlatNetlist


@dataclass(frozen=True, eq=False)
class ChipSource:
    """Enough to read and write placements in those files' own terms. It is never saved."""

    files: tuple[Path, ...]  # every one that was read, the named one first
    notes: object  # the reader's own, which its writer takes back
    cluster_of: NDArray[np.int64]  # for each cell, its place in `Design.clusters`, or -1
    netlist: FlatNetlist | None = None  # if it has standard cells, and no clusters of its own
    halo_given: bool = False  # whether the user chose the channels between macros
    move_fixed: bool = False  # whether the user asked for the fixed macros to be freed
