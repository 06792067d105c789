"""Subsystems, their blocks and a hidden floorplan of them, in whole microns and picoseconds."""

import math
from dataclasses import dataclass
from itertools import islice, pairwise

from floorplan_env.soc.rng import SplitMix64

# Each kind's launching register, its logic, its capturing register and its memories.
KINDS = {
    "cpu": ("fetch", "alu", "retire", "cache"),
    "gpu": ("sched", "shader", "raster", "tile"),
    "dsp": ("seq", "mac", "acc", "coef"),
    "mem": ("ctrl", "ecc", "phy", "sram"),
    "noc": ("ingress", "xbar", "egress", "fifo"),
    "io": ("rx", "codec", "tx", "buffer"),
}
BLOCKS_PER_SUBSYSTEM = 7
COLUMNS = {6: (3, 3), 7: (2, 3, 2), 8: (3, 3, 2)}  # their blocks, for a unit of so many
COLUMN_HEIGHT = 400  # the height of a column
SLOT_PERCENT = 135  # a slot's sides, in percent of what its blocks take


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
class Subsystem:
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


def random_subsystems(rng: SplitMix64, macros: int) -> list[Subsystem]:
    count, kinds = max(4, (macros + BLOCKS_PER_SUBSYSTEM // 2) // BLOCKS_PER_SUBSYSTEM), list(KINDS)
    sizes = rng.shuffled([(macros + i) // count for i in range(count)])
    return [
        _random_subsystem(rng, kinds[i % len(kinds)], i // len(kinds), size)
        for i, size in enumerate(sizes)
    ]


def _random_subsystem(rng: SplitMix64, kind: str, copy: int, size: int) -> Subsystem:
    name, (first, logic, last, memory) = f"{kind}{copy or ''}", KINDS[kind]

    def register(part: str) -> Block:
        return Block(f"{name}/{part}", 0, 0, rng.between(70, 120), rng.between(30, 60))

    def gates(index: int) -> Block:
        delay, soft = rng.between(150, 230), rng.between(0, 2) == 0
        return Block(f"{name}/{logic}{index}", 0, 0, delay, registered=False, soft=soft)

    depth = rng.between(2, 3)
    bank = rng.between(120, 180, 5), rng.between(160, 200, 5), rng.between(180, 260), 70
    memories = [Block(f"{name}/{memory}{i}", *bank) for i in range(size - depth - 2)]
    return Subsystem(
        name, register(first), [gates(i) for i in range(depth)], register(last), memories
    )


def lay_out(rng: SplitMix64, subsystems: list[Subsystem]) -> list[list[Subsystem]]:
    """Rows of slots, from the bottom, flush with the die's right edge. The blocks are placed too.

    The GPU's fence takes the far corner, so that no legal placement has much less area than this.
    """
    order = rng.shuffled([subsystem for subsystem in subsystems if subsystem.name != "gpu"])
    order += [subsystem for subsystem in subsystems if subsystem.name == "gpu"]
    count, height = math.isqrt(len(subsystems)), COLUMN_HEIGHT * SLOT_PERCENT // 100
    cuts = [len(subsystems) * i // count for i in range(count + 1)]
    rows = [order[start:end] for start, end in pairwise(cuts)]
    widths = {
        subsystem: _stack_in_columns(rng, subsystem.blocks) * SLOT_PERCENT // 100
        for subsystem in subsystems
    }
    die_width = max(sum(widths[subsystem] for subsystem in row) for row in rows)
    for level, row in enumerate(rows):
        x = die_width - sum(widths[subsystem] for subsystem in row)
        for subsystem in row:
            subsystem.slot = x, level * height, widths[subsystem], height
            for block in subsystem.blocks:
                block.x, block.y = block.x + x, block.y + level * height
            x += widths[subsystem]
    return rows


def _stack_in_columns(rng: SplitMix64, blocks: list[Block]) -> int:
    """Stand them in columns that wind up and down, so that each is near the next. The width."""
    left, waiting = 0, iter(blocks)
    for number, count in enumerate(COLUMNS[len(blocks)]):
        column, y = list(islice(waiting, count)), 0
        _size_blocks(rng, column)
        for block in column[:: -1 if number % 2 else 1]:
            block.x, block.y, y = left, y, y + block.height
        left += max(block.width for block in column)
    return left


def _size_blocks(rng: SplitMix64, column: list[Block]) -> None:
    """Memories have their size, and the rest nearly fill what those leave of the column."""
    width = max(block.width for block in column) or rng.between(110, 160, 5)
    room, rest = (
        COLUMN_HEIGHT - sum(block.height for block in column),
        [b for b in column if not b.width],
    )
    for done, block in enumerate(rest):
        share = room // (len(rest) - done) // 5 * 5
        block.width = width - rng.between(0, 20, 5)
        block.height = share - rng.between(0, 20, 5)
        if block.soft:
            block.width = block.height = min(width, share)
        room -= block.height
