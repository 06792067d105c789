"""A placement as arrays: outlines, pin positions and the boxes around nets."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from floorplan_env.model.design import Design, cached_on, pin_table
from floorplan_env.model.orientation import X_SIGNS, Y_SIGNS
from floorplan_env.model.placement import Placement

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

_SIGNS = np.column_stack([X_SIGNS, Y_SIGNS])


class Geometry(NamedTuple):
    """One row for each macro, then each cluster, then each terminal. Unplaced rows hold NaN."""

    low: Floats  # (nodes, 2): the lower-left corner
    high: Floats  # (nodes, 2): the upper-right corner
    shape: Floats  # (nodes, 2): width and height in orientation N
    orientation: Ints

    @property
    def placed(self) -> Flags:
        return ~np.isnan(self.low[:, 0])

    @property
    def centres(self) -> Floats:
        return (self.low + self.high) / 2


def geometry(placement: Placement) -> Geometry:
    table = placement._node_table.copy()
    low = table[:, :2]
    shape = table[:, 2:4]
    orientation = table[:, 4].astype(np.int64)
    return Geometry(low, low + swapped(shape, orientation), shape, orientation)


def swapped(pairs: Floats, orientation: Ints) -> Floats:
    """With the two of each pair exchanged where its orientation is a quarter turn."""
    return np.where(orientation[:, None] % 2 == 1, pairs[:, ::-1], pairs)


def pin_offsets(design: Design, nodes: Geometry) -> Floats:
    """Each pin's offset in orientation N, in the design's units."""
    pins = pin_table(design)
    return np.where(pins.relative[:, None], pins.offset * nodes.shape[pins.node], pins.offset)


def oriented_offsets(offsets: Floats, orientation: Ints) -> Floats:
    oriented: Floats = _SIGNS[orientation] * swapped(offsets, orientation)
    return oriented


def pin_positions(design: Design, nodes: Geometry) -> Floats:
    node = pin_table(design).node
    offsets = oriented_offsets(pin_offsets(design, nodes), nodes.orientation[node])
    return nodes.centres[node] + offsets


def net_boxes(design: Design, nodes: Geometry) -> tuple[Floats, Floats]:
    """Low and high corners around each net's placed pins; NaN where it has none."""
    positions, starts = pin_positions(design, nodes), pin_table(design).starts
    return np.fmin.reduceat(positions, starts), np.fmax.reduceat(positions, starts)


def hpwl(design: Design, nodes: Geometry) -> float:
    low, high = net_boxes(design, nodes)
    return float(np.nansum(pin_table(design).weights * (high - low).sum(axis=1)))


def halo_margins(design: Design, orientation: Ints) -> tuple[Floats, Floats]:
    """Each macro's halo as it is oriented: the left and bottom widths, then the right and top."""
    return oriented_sides(halo_table(design), orientation)


def halo_table(design: Design) -> Floats:
    """(macros, 4): the left, bottom, right and top widths in orientation N."""
    return cached_on(design, _halo_table)


def _halo_table(design: Design) -> Floats:
    return np.array([macro.halo for macro in design.macros])


def oriented_sides(sides: Floats, orientation: Ints) -> tuple[Floats, Floats]:
    """From a value for each side in N, those now at the left and bottom, and the right and top."""
    codes = orientation[: len(sides)]
    before, after = swapped(sides[:, :2], codes), swapped(sides[:, 2:], codes)
    kept = _SIGNS[codes] > 0
    return np.where(kept, before, after), np.where(kept, after, before)


def halo_corners(design: Design, nodes: Geometry) -> tuple[Floats, Floats]:
    """Low and high corners around each macro and its halo."""
    before, after = halo_margins(design, nodes.orientation)
    return nodes.low[: len(before)] - before, nodes.high[: len(after)] + after


def fixed_corners(design: Design) -> tuple[Floats, Floats]:
    """Low and high corners of the fixed macros."""
    nodes = geometry(Placement(design, {}))
    fixed = np.flatnonzero(nodes.placed[: len(design.macros)])
    return nodes.low[fixed], nodes.high[fixed]


def blockage_corners(design: Design) -> tuple[Floats, Floats]:
    table = np.array([(b.x, b.y, b.width, b.height) for b in design.blockages]).reshape(-1, 4)
    return table[:, :2], table[:, :2] + table[:, 2:]
