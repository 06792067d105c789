"""A chip's standard cells one by one, in arrays: as its files state them, and once placed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Wires(NamedTuple):
    """Every pin, net after net, each net's driver first. No net is empty.

    Nodes are numbered as in `PinTable` (macros, clusters, terminals), and the cells follow.
    """

    degrees: NDArray[np.int64]  # one for each net
    node: NDArray[np.int64]
    offset: NDArray[np.float64]  # (pins, 2), from the node's centre in N
    weights: NDArray[np.float64]  # one for each net
    names: Sequence[str | None]  # one for each net
    label: NDArray[np.int64] | None = None  # each pin's place in `labels`, if the files name pins
    labels: Sequence[tuple[str | None, str | None]] = ()  # a `Pin`'s name and role


class CellRows(NamedTuple):
    """The rows that cells stand in, in the coordinates of the chip's own files."""

    boxes: NDArray[np.float64]  # (rows, 4): left, bottom, right and top
    site_widths: NDArray[np.float64]
    orientations: NDArray[np.int64]  # their codes


@dataclass(frozen=True, eq=False)
class StandardCells:
    """The movable cells, and what the files say of where they may stand."""

    sizes: NDArray[np.float64]  # (cells, 2)
    rows: CellRows | None = None  # without any, rows cover the die
    # By macro, the widths at its left, bottom, right and top in N that cells must keep off.
    halos: dict[str, tuple[float, ...]] = field(default_factory=dict)
    # (boxes, 4), as in `CellRows`: fixed taps and end caps, which are in no macro's way.
    taps: NDArray[np.float64] = field(default_factory=lambda: np.zeros((0, 4)))

    @property
    def areas(self) -> NDArray[np.float64]:
        return self.sizes[:, 0] * self.sizes[:, 1]


class FlatNetlist(NamedTuple):
    """What a design keeps of the cells that its view has grouped or dropped."""

    cells: StandardCells
    wires: Wires
    names: Sequence[str]  # of the nodes that come before the cells


@dataclass(frozen=True, eq=False)
class PlacedCells:
    """Where `place_cells` put the standard cells, and the figures of the whole design.

    Density and congestion are those of the proxy cost, with every cell in place of the clusters.
    """

    hpwl: float
    density: float
    congestion: float
    legalised: bool  # whether the cells stand on the sites of rows, with no overlap
    corners: NDArray[np.float64] = field(repr=False)  # (cells, 2), lower left, in the files' order
    orientations: NDArray[np.int64] = field(repr=False)  # their codes
    sizes: NDArray[np.float64] = field(repr=False)  # (cells, 2)
    density_map: NDArray[np.float64] = field(repr=False)  # as in `ProxyCost`
    congestion_map: NDArray[np.float64] = field(repr=False)

    def summary(self) -> dict[str, float | bool]:
        """What `floorplan score --cells --json` prints under `cells`."""
        figures = {key: getattr(self, key) for key in ("hpwl", "density", "congestion")}
        return {"count": len(self.corners), **figures, "legalised": self.legalised}
