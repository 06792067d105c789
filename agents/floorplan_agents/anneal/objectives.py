"""What the annealers count for each objective that their kernels know."""

from enum import Enum, auto
from typing import NamedTuple

from floorplan_env.model.score import HPWL_WEIGHT
from floorplan_env.timing.costs import WIRE_WEIGHT


class AreaCost(Enum):
    """How the area of the box from the origin around the macros counts."""

    LINEAR = auto()
    SCORE = auto()  # as in the grader's score


class BinCost(Enum):
    """What is charged for the bins of the proxy cost's grid."""

    PROXY = auto()  # density and congestion
    TIDY = auto()  # congestion, overfull bins, and macros far from the edges and each other


class Costs(NamedTuple):
    """The parts of an objective. The lattice annealer knows only the wires and the area."""

    wires: float  # the weight of the HPWL, as a share of its usual size
    area: AreaCost | None = None
    bins: BinCost | None = None
    timing: bool = False
    places_chips: bool = False  # whether the placer of chips goes first, and these are its stand-in
    slices: bool = False  # whether the slicing annealer, which has its own costs, does the work

    @property
    def is_wirelength(self) -> bool:
        """Whether only the HPWL counts. Its cost is then in the design's units."""
        return not (self.area or self.bins or self.timing or self.slices)

    @property
    def places_cells(self) -> bool:
        """Whether the clusters anneal with the macros."""
        return bool(self.bins or self.timing)


COSTS = {
    "score": Costs(wires=HPWL_WEIGHT, area=AreaCost.SCORE),
    "hpwl": Costs(wires=1.0),
    "area": Costs(wires=0.0, area=AreaCost.LINEAR),
    "proxy": Costs(wires=1.0, bins=BinCost.PROXY),
    "tidy": Costs(wires=1.0, bins=BinCost.TIDY),
    "timing": Costs(wires=WIRE_WEIGHT, timing=True),
    "cells": Costs(wires=1.0, bins=BinCost.TIDY, places_chips=True),
    "floorset": Costs(wires=1.0, slices=True),
}
