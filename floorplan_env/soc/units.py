"""Subsystems, their blocks and a hidden floorplan of them, in whole microns and picoseconds."""

import math
from dataclasses import dataclass
from itertools import islice, pairwise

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
COLUMNS = {6: (3, 3), 7: (2, 3, 2), 8: (3, 3, 2)}  # their blocks, for a unit of so many
BAND = 400  # the height of a column
ROOM = 135  # a slot's sides, in percent of what its blocks take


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
        return Block(f"{name}/{part}", 0, 0, draws.between(70, 120), draws.between(30, 60))

    def gates(index: int) -> Block:
        delay, soft = draws.between(150, 230), draws.between(0, 2) == 0
        return Block(f"{name}/{logic}{index}", 0, 0, delay, registered=False, soft=soft)

    depth = draws.between(2, 3)
    bank = draws.between(120, 180, 5), draws.between(160, 200, 5), draws.between(180, 260), 70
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
    widths = {unit: _stacked(draws, unit.blocks) * ROOM // 100 for unit in units}
    die_width = max(sum(widths[unit] for unit in row) for row in rows)
    for level, row in enumerate(rows):
        x = die_width - sum(widths[unit] for unit in row)
        for unit in row:
            unit.slot = x, level * height, widths[unit], height
            for block in unit.blocks:
                block.x, block.y = block.x + x, block.y + level * height
            x += widths[unit]
    return rows


def _stacked(draws: Draws, blocks: list[Block]) -> int:
    """Stand them in columns that wind up and down, so that each is near the next. The width."""
    left, waiting = 0, iter(blocks)
    for number, count in enumerate(COLUMNS[len(blocks)]):
        column, y = list(islice(waiting, count)), 0
        _size(draws, column)
        for block in column[:: -1 if number % 2 else 1]:
            block.x, block.y, y = left, y, y + block.height
        left += max(block.width for block in column)
    return left


def _size(draws: Draws, column: list[Block]) -> None:
    """Memories have their size, and the rest nearly fill what those leave of the column."""
    width = max(block.width for block in column) or draws.between(110, 160, 5)
    room, rest = BAND - sum(block.height for block in column), [b for b in column if not b.width]
    for done, block in enumerate(rest):
        share = room // (len(rest) - done) // 5 * 5
        block.width = width - draws.between(0, 20, 5)
        block.height = share - draws.between(0, 20, 5)
        if block.soft:
            block.width = block.height = min(width, share)
        room -= block.height
