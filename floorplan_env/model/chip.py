"""A chip as its files state it, with its standard cells one by one."""

from dataclasses import dataclass
from pathlib import Path

from floorplan_env.model.design import Design
from floorplan_env.model.standard_cells import StandardCells, Wires


@dataclass(frozen=True, eq=False)
class Chip:
    """What a reader of chip files gives, and a view turns into a design."""

    frame: Design  # everything but the cells and the nets
    cells: StandardCells
    wires: Wires
    files: tuple[Path, ...]  # these two become the design's `Source`
    notes: object
