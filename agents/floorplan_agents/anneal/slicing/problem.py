"""A FloorSet case as the slicing annealer's tables, and its rectangles as a placement."""

import math
from itertools import groupby

import numpy as np

from floorplan_agents.anneal.slicing.kernels.slicing_records import (
    BLOCK,
    GROUP,
    HARD,
    NODE,
    PREPLACED,
    SOFT,
)
from floorplan_env import Design, Placement, Position
from floorplan_env.contest import contest_of, side_bits
from floorplan_env.errors import InputError
from floorplan_env.kernels.records import Array
from floorplan_env.kernels.simd import LANES
from floorplan_env.model.contest import AREA_TOLERANCE
from floorplan_env.model.design import node_names, pin_table
from floorplan_env.model.geometry import Floats, geometry
from floorplan_env.timing.limits import is_limited

MOST_BLOCKS = 2_000  # the table of wires grows as their square
SIDE_BITS = 18  # the floorplan is about 2 ** 18 units wide, which float32 holds with room to spare
AREA_MARGIN = 1e-5  # of a block's area: by which it stays within the tolerance
TABLE_ENTRIES = 48  # for each block's wires to pins
PARTNERS = 16  # in each block's sample
HARD_PADDING = 12.0  # a hard block's first claim on spare area, in mean blocks' areas


class SlicingProblem:
    """`leaves` are the blocks' nodes. Coordinates count `unit`s from `origin`."""

    def __init__(self, start: Placement, movable: set[str]) -> None:
        design = start.design
        _check_is_plain(design)
        self.start = start
        self.count = len(design.macros)
        self.violations = contest_of(design).most_violations
        self.unit = 2.0 ** round(math.log2(design.macro_area) / 2 - SIDE_BITS)
        self.area = design.macro_area / self.unit**2

        nodes = geometry(start)
        self._stays = np.array([macro.name not in movable for macro in design.macros])
        own = [(macro.width, macro.height) for macro in design.macros]
        self._shapes = np.where(self._stays[:, None], nodes.shape[: self.count], own)
        low = nodes.low[: self.count]
        self.origin = np.floor(low[self._stays].min(axis=0, initial=0.0) / self.unit) * self.unit
        self.centres = (nodes.centres - self.origin) / self.unit  # NaN where it has no place

        self.blocks = np.zeros(self.count, BLOCK)
        self.leaves = np.zeros(self.count, NODE)
        groups = self._describe_blocks()
        self._preplace((low - self.origin) / self.unit)
        self.groups = np.zeros(len(groups), GROUP)
        self.groups["stop"] = np.cumsum([len(group) for group in groups])
        self.groups["first"][1:] = self.groups["stop"][:-1]
        self.members = np.array([i for group in groups for i in group], np.uint16)

        self.extent = np.array([design.die.width, design.die.height]) / self.unit
        self.table_step = self.extent.max() / (TABLE_ENTRIES - 3)
        self._tabulate_wires()
        self.partners = self._partners(groups)

    def _describe_blocks(self) -> list[list[int]]:
        """Fill in their kinds, sizes and constraints. Gives the abutting groups, then the twins."""
        design = self.start.design
        contest = contest_of(design)
        places = {name: i for i, name in enumerate(node_names(design))}
        blocks = self.blocks
        is_soft = np.array([macro.aspect is not None for macro in design.macros]) & ~self._stays
        blocks["kind"] = np.where(self._stays, PREPLACED, np.where(is_soft, SOFT, HARD))
        blocks["sides"] = side_bits(design)
        blocks["group"] = -1
        blocks["twins"] = -1
        groups = [[places[name] for name in group] for group in contest.abutting]
        for number, group in enumerate(groups):
            blocks["group"][group] = number

        areas = np.array([macro.area for macro in design.macros]) / self.unit**2
        least = np.ceil(areas * (1 - AREA_TOLERANCE + AREA_MARGIN))
        blocks["most_area"] = areas * (1 + AREA_TOLERANCE - AREA_MARGIN)
        for names in contest.same_shape:
            for twins in self._share_shapes([places[name] for name in names], least):
                blocks["twins"][twins] = len(groups)
                groups.append(twins)

        leaves = self.leaves
        is_soft = blocks["kind"] == SOFT
        sizes = np.where(is_soft[:, None], 0.0, np.ceil(self._shapes / self.unit))
        leaves["width"], leaves["height"] = sizes.T
        leaves["area"] = np.where(is_soft | (blocks["twins"] >= 0), least, sizes.prod(axis=1))
        hard_padding = math.ceil(HARD_PADDING * least.mean())
        leaves["padding"] = np.where(is_soft, least, hard_padding)
        return groups

    def _share_shapes(self, group: list[int], least: Floats) -> list[list[int]]:
        """Give soft blocks the shape of a hard one if it has their area. Gives the other twins."""
        kinds = self.blocks["kind"]
        models = [i for i in group if kinds[i] != SOFT]
        for model in models:
            area = self._shapes[model].prod() / self.unit**2
            for i in group:
                if kinds[i] == SOFT and least[i] <= area <= self.blocks["most_area"][i]:
                    kinds[i] = HARD
                    self._shapes[i] = self._shapes[model]
        rest = sorted((i for i in group if kinds[i] == SOFT), key=least.__getitem__)
        alike = [list(twins) for _, twins in groupby(rest, key=least.__getitem__)]
        alike = [twins for twins in alike if len(twins) > 1]
        for twins in alike:
            kinds[twins] = HARD
            self._shapes[twins] = math.ceil(math.sqrt(least[twins[0]])) * self.unit
        return alike

    def _preplace(self, corners: Floats) -> None:
        leaves = self.leaves
        stays = self._stays[:, None]
        low = np.where(stays, np.floor(corners), np.inf)
        high = np.where(stays, np.ceil(corners + self._shapes / self.unit), -np.inf)
        leaves["most_left"], leaves["most_bottom"] = low.T
        leaves["least_right"], leaves["least_top"] = high.T
        leaves["x0"], leaves["y0"] = np.where(stays, low, 0.0).T
        leaves["x1"], leaves["y1"] = np.where(stays, high, 0.0).T

    def _tabulate_wires(self) -> None:
        """The weights between blocks, and each block's table of its length of wire to pins."""
        table = pin_table(self.start.design)
        first, second = np.sort(table.node.reshape(-1, 2), axis=1).T
        weights = np.zeros((self.count, -(-self.count // LANES) * LANES), np.float32)
        joins = (second < self.count) & (first != second)
        np.add.at(weights, (first[joins], second[joins]), table.weights[joins])
        np.add.at(weights, (second[joins], first[joins]), table.weights[joins])

        pinned = (first < self.count) & (second >= self.count)
        places = (np.arange(TABLE_ENTRIES) - 1) * self.table_step
        lengths = abs(places[:, None] - self.centres[second[pinned], None, :])
        pins = np.zeros((self.count, TABLE_ENTRIES, 2))
        np.add.at(pins, first[pinned], table.weights[pinned, None, None] * lengths)
        self.block_weight = float(table.weights[joins].sum())
        self.pin_weight = float(table.weights[pinned].sum())
        self.weights = weights
        self.pins = pins.astype(np.float32)

    def _partners(self, groups: list[list[int]]) -> Array:
        """Half of a sample is from the block's abutting group, if it has one."""
        partners: list[int] = []
        for i, block in enumerate(self.blocks):
            pulls = self.weights[i, : self.count].astype(np.float64)
            if block["group"] >= 0:
                group = groups[block["group"]]
                pulls[group] += (pulls.sum() or 1.0) / len(group)
                pulls[i] = 0.0
            block["first"] = len(partners)
            if pulls.any():
                quantiles = (np.arange(PARTNERS) + 0.5) / PARTNERS * pulls.sum()
                partners += np.searchsorted(np.cumsum(pulls), quantiles).tolist()
            block["stop"] = len(partners)
        return np.array(partners, np.uint16)

    def placement(self, corners: Floats) -> Placement:
        """From each block's x0, y0, x1 and y1. Those with NaN go on a shelf above the others."""
        design = self.start.design
        low = corners[:, :2] * self.unit + self.origin
        is_given = (self.blocks["kind"] != SOFT) & (self.blocks["twins"] < 0)
        is_given |= np.isnan(low[:, 0])
        shapes = (corners[:, 2:] - corners[:, :2]) * self.unit
        shapes[is_given] = self._shapes[is_given]
        _shelve(low, shapes)
        positions = dict(self.start.macros)
        for i in np.flatnonzero(~self._stays).tolist():
            macro = design.macros[i]
            shape = shapes[i].tolist() if macro.aspect else ()
            positions[macro.name] = Position(low[i, 0], low[i, 1], "N", *shape)
        return Placement(design, positions)


def _shelve(low: Floats, shapes: Floats) -> None:
    """Put the blocks that have no corner in rows, above those that have one."""
    is_left_over = np.isnan(low[:, 0])
    right, top = (low + shapes)[~is_left_over].max(axis=0, initial=0.0)
    right = max(right, math.sqrt(shapes.prod(axis=1).sum()))
    x = 0.0
    y = top
    for i in sorted(np.flatnonzero(is_left_over), key=lambda i: -shapes[i, 1]):
        if x + shapes[i, 0] > right:
            x = 0.0
            y = top
        low[i] = x, y
        x += shapes[i, 0]
        top = max(top, y + shapes[i, 1])


def _check_is_plain(design: Design) -> None:
    """Refuse what the contest's cases never have."""
    pins = pin_table(design)
    extras = {
        f"more than {MOST_BLOCKS:,} blocks": len(design.macros) > MOST_BLOCKS,
        "halos": any(any(macro.halo) for macro in design.macros),
        "turned blocks": any(
            "N" not in macro.orientations or (macro.fixed and macro.fixed.orientation != "N")
            for macro in design.macros
        ),
        "blockages or fences": design.blockages or design.fences,
        "clusters": design.clusters,
        "a pitch": design.pitch,
        "hard constraints": design.constraints,
        "an intent's limits": is_limited(design),
        "nets other than between two centres": pins.offset.any()
        or any(len(net.pins) != 2 for net in design.nets),
    }
    if found := [name for name, is_there in extras.items() if is_there]:
        raise InputError(
            f"{design.name}: has {found[0]}, which the annealer cannot combine with the objective "
            "floorset; use --objective hpwl"
        )
