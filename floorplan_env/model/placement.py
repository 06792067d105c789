"""Where a design's macros and clusters stand."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from floorplan_env.errors import InputError, suggestion
from floorplan_env.model.checks import check_type, set_frozen, tuple_of
from floorplan_env.model.design import Design
from floorplan_env.model.orientation import CODES
from floorplan_env.model.parts import Cluster, Macro, Position
from floorplan_env.model.standard_cells import PlacedCells


@dataclass(frozen=True, repr=False)
class Placement:
    """Positions by name, in the order of placing. It may be partial, and it may be illegal.

    A fixed macro that is not listed stands where the design fixes it. Only the result of
    `place_cells` has `cells`.
    """

    design: Design
    macros: Mapping[str, Position]
    clusters: Mapping[str, Position] = field(default_factory=dict)
    cells: PlacedCells | None = field(init=False, compare=False, default=None)

    def __post_init__(self) -> None:
        check_type(Design, "design", self.design)
        design = self.design
        any_size = design.contest is not None  # whose grader judges a hard block's size
        set_frozen(self, "macros", _checked("macro", self.macros, design.macros, any_size))
        set_frozen(self, "clusters", _checked("cluster", self.clusters, design.clusters, False))

    def __repr__(self) -> str:
        return f"<Placement of {len(self.macros)} macros of {self.design.name!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        fields = self.design, dict(self.macros), dict(self.clusters)
        return Placement, fields, {"cells": self.cells}

    @cached_property
    def _node_table(self) -> NDArray[np.float64]:
        """For `geometry`: each node's x, y, width, height and orientation's code."""
        design = self.design
        nodes = [(m.width, m.height, self.macros.get(m.name, m.fixed)) for m in design.macros]
        nodes += [(c.width, c.height, self.clusters.get(c.name)) for c in design.clusters]
        rows = [
            (np.nan, np.nan, width, height, 0)
            if at is None
            else (at.x, at.y, at.width or width, at.height or height, CODES[at.orientation])
            for width, height, at in nodes
        ]
        rows += [(terminal.x, terminal.y, 0.0, 0.0, 0) for terminal in design.terminals]
        return np.array(rows, np.float64)


def on_design(placement: Placement, design: Design) -> Placement:
    return placement if placement.design is design else replace(placement, design=design)


def with_cells(placement: Placement, cells: PlacedCells | None) -> Placement:
    copy = replace(placement)
    set_frozen(copy, "cells", cells)
    return copy


def is_whole(placement: Placement) -> bool:
    """Whether every macro has a position. Clusters do not count."""
    return all(macro.fixed or macro.name in placement.macros for macro in placement.design.macros)


def _checked(
    kind: str, positions: Mapping[str, Position], nodes: tuple[Macro | Cluster, ...], any_size: bool
) -> Mapping[str, Position]:
    if not isinstance(positions, Mapping):
        raise InputError(f"{kind}s is {positions!r:.60}; give a dict from names to Positions")
    tuple_of(Position, f"{kind}s", positions.values())
    known = {node.name: node for node in nodes}
    checked = {}
    for name, position in positions.items():
        if name not in known:
            raise InputError(
                f"the design has no {kind} {name!r}{suggestion(str(name), list(known))}; "
                "check that the placement belongs to this design"
            )
        checked[name] = _shaped(known[name], position, any_size)
    return MappingProxyType(checked)


def _shaped(node: Macro | Cluster, position: Position, any_size: bool) -> Position:
    """The position with a shape if the node is soft, and without one if it is not."""
    soft = isinstance(node, Macro) and node.aspect is not None
    if position.width is None or position.height is None:
        return replace(position, width=node.width, height=node.height) if soft else position
    if soft or (any_size and (position.width, position.height) != (node.width, node.height)):
        return position
    if not (
        math.isclose(position.width, node.width) and math.isclose(position.height, node.height)
    ):
        raise InputError(
            f"{node.name!r} is {node.width:g} x {node.height:g} and not soft, so it cannot be "
            f"{position.width:g} x {position.height:g}; leave out its size, and turn it with "
            "an orientation"
        )
    return replace(position, width=None, height=None)
