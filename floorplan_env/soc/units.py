"""Subsystems, their blocks and a hidden floorplan of them, in whole microns and picoseconds."""

import math
from dataclasses import dataclass
from itertools import pairwise

from floorplan_env.soc.draws import Draws

# Each kind's launching register, its logic, its capturing register and its memories.
KINDS = {
    "cpu": ("fetch", "alu", "retire", "cache"),
    "gpu": ("sched", "shader", "raster", "tile"),
    "dsp": ("seq", "mac", "acc", "coef"),
    "mem": ("ctrl", "ecc", "phy", "sram"),
    "noc": ("ingress", "xbar", "egress", "fifo"),
    "io": ("rx", "codec", "tx", "buffer"),
}
BLOCKS_A_UNIT = 7
BAND = 440  # the height to which a unit's blocks are stacked
ROOM = 115  # a slot's sides, in percent of what its blocks take


@dataclass(eq=False)
class Block:
    name: str
    width: int
    height: int
    delay: int
    setup: int = 0
    registered: bool = True
    soft: bool = False
    x: int = 0
    y: int = 0


@dataclass(eq=False)
class Unit:
    """Its pipeline stage runs from `first` through all of `logic` to `last`."""

    name: str
    first: Block
    logic: list[Block]
    last: Block
    memories: list[Block]
    slot: tuple[int, int, int, int] = (0, 0, 0, 0)

    @property
    def stage(self) -> list[Block]:
        return [self.first, *self.logic, self.last]

    @property
    def blocks(self) -> list[Block]:
        return [*self.memories[:1], *self.stage, *self.memories[1:]]


def drawn_units(draws: Draws, macros: int) -> list[Unit]:
    count, kinds = max(4, (macros + BLOCKS_A_UNIT // 2) // BLOCKS_A_UNIT), list(KINDS)
    sizes = draws.shuffled([(macros + i) // count for i in range(count)])
    return [
        _unit(draws, kinds[i % len(kinds)], i // len(kinds), size) for i, size in enumerate(sizes)
    ]


def _unit(draws: Draws, kind: str, copy: int, size: int) -> Unit:
    name, (first, logic, last, memory) = f"{kind}{copy or ''}", KINDS[kind]

    def register(part: str) -> Block:
        sides = draws.between(90, 150, 5), draws.between(90, 150, 5)
        return Block(f"{name}/{part}", *sides, draws.between(70, 120), draws.between(30, 60))

    def gates(index: int) -> Block:
        soft, width = draws.between(0, 2) == 0, draws.between(90, 150, 5)
        height = width if soft else draws.between(90, 150, 5)
        delay = draws.between(60, 140)
        return Block(f"{name}/{logic}{index}", width, height, delay, registered=False, soft=soft)

    depth = draws.between(2, 3)
    bank = draws.between(120, 200, 5), draws.between(140, 220, 5), draws.between(180, 260), 70
    memories = [Block(f"{name}/{memory}{i}", *bank) for i in range(size - depth - 2)]
    return Unit(name, register(first), [gates(i) for i in range(depth)], register(last), memories)


def laid_out(draws: Draws, units: list[Unit]) -> list[list[Unit]]:
    """Rows of slots, from the bottom, flush with the die's right edge. The blocks are placed too.

    The GPU's fence takes the far corner, so that no legal placement has much less area than this.
    """
    order = draws.shuffled([unit for unit in units if unit.name != "gpu"])
    order += [unit for unit in units if unit.name == "gpu"]
    count, height = math.isqrt(len(units)), BAND * ROOM // 100
    cuts = [len(units) * i // count for i in range(count + 1)]
    rows = [order[start:end] for start, end in pairwise(cuts)]
    widths = {unit: _stacked(unit.blocks) * ROOM // 100 for unit in units}
    die_width = max(sum(widths[unit] for unit in row) for row in rows)
    for level, row in enumerate(rows):
        x = die_width - sum(widths[unit] for unit in row)
        for unit in row:
            unit.slot = x, level * height, widths[unit], height
            for block in unit.blocks:
                block.x, block.y = block.x + x, block.y + level * height
            x += widths[unit]
    return rows


def _stacked(blocks: list[Block]) -> int:
    """Stand them in columns that wind up and down, so that each is near the next. The width."""
    left = right = used = 0
    upwards = True
    for block in blocks:
        if used + block.height > BAND:
            left, used, upwards = right, 0, not upwards
        block.x, block.y = left, used if upwards else BAND - used - block.height
        right, used = max(right, left + block.width), used + block.height
    return right
