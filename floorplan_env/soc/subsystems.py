"""Subsystems, their blocks and a hidden floorplan of them, in whole microns and picoseconds."""

import math
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import NamedTuple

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
COLUMNS = {6: (3, 3), 7: (2, 3, 2), 8: (3, 3, 2)}  # their blocks, by a subsystem's count
COLUMN_HEIGHT = 400
SLOT_PERCENT = 135  # a slot's sides, in percent of what its blocks take


class Slot(NamedTuple):
    """The rectangle of the die that a subsystem has to itself."""

    x: int = 0
    y: int = 0
    width: int = 0
    height: int = 0


@dataclass(eq=False)
class SocBlock:
    """A macro in the making, with its position in the hidden floorplan."""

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
    """Memories, and a pipeline stage that runs from `first` through all of `logic` to `last`."""

    name: str
    first: SocBlock
    logic: list[SocBlock]
    last: SocBlock
    memories: list[SocBlock]
    slot: Slot = Slot()  # noqa: RUF009 (it is immutable)

    @property
    def stage(self) -> list[SocBlock]:
        return [self.first, *self.logic, self.last]

    @property
    def blocks(self) -> list[SocBlock]:
        return [*self.memories[:1], *self.stage, *self.memories[1:]]


def random_subsystems(rng: SplitMix64, macros: int) -> list[Subsystem]:
    count = max(4, (macros + BLOCKS_PER_SUBSYSTEM // 2) // BLOCKS_PER_SUBSYSTEM)
    kinds = list(KINDS)
    sizes = rng.shuffled([(macros + i) // count for i in range(count)])
    return [
        _random_subsystem(rng, kinds[i % len(kinds)], i // len(kinds), size)
        for i, size in enumerate(sizes)
    ]


def _random_subsystem(rng: SplitMix64, kind: str, copy: int, size: int) -> Subsystem:
    name = f"{kind}{copy or ''}"
    first, logic, last, memory = KINDS[kind]

    def register(part: str) -> SocBlock:
        return SocBlock(
            f"{name}/{part}", 0, 0, delay=rng.between(70, 120), setup=rng.between(30, 60)
        )

    def gates(index: int) -> SocBlock:
        delay = rng.between(150, 230)
        soft = rng.between(0, 2) == 0
        return SocBlock(f"{name}/{logic}{index}", 0, 0, delay, registered=False, soft=soft)

    depth = rng.between(2, 3)
    width = rng.between(120, 180, 5)
    height = rng.between(160, 200, 5)
    access = rng.between(180, 260)
    memories = [
        SocBlock(f"{name}/{memory}{i}", width, height, delay=access, setup=70)
        for i in range(size - depth - 2)
    ]
    return Subsystem(
        name, register(first), [gates(i) for i in range(depth)], register(last), memories
    )


def lay_out(rng: SplitMix64, subsystems: list[Subsystem]) -> list[list[Subsystem]]:
    """Size and place all blocks, and return the subsystems in rows, flush right, from the bottom.

    The GPU's fence takes the far corner, so that no legal placement has much less area than this.
    """
    order = rng.shuffled([subsystem for subsystem in subsystems if subsystem.name != "gpu"])
    order += [subsystem for subsystem in subsystems if subsystem.name == "gpu"]
    count = math.isqrt(len(subsystems))
    height = COLUMN_HEIGHT * SLOT_PERCENT // 100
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
            subsystem.slot = Slot(x, level * height, widths[subsystem], height)
            for block in subsystem.blocks:
                block.x += x
                block.y += level * height
            x += widths[subsystem]
    return rows


def _stack_in_columns(rng: SplitMix64, blocks: list[SocBlock]) -> int:
    """Place blocks in columns that wind up and down, each near the next. Return the width."""
    left = 0
    waiting = iter(blocks)
    for number, count in enumerate(COLUMNS[len(blocks)]):
        column = list(islice(waiting, count))
        y = 0
        _size_blocks(rng, column)
        for block in column[:: -1 if number % 2 else 1]:
            block.x = left
            block.y = y
            y += block.height
        left += max(block.width for block in column)
    return left


def _size_blocks(rng: SplitMix64, column: list[SocBlock]) -> None:
    """Size the blocks other than memories, so that they nearly fill the column."""
    width = max(block.width for block in column) or rng.between(110, 160, 5)
    room = COLUMN_HEIGHT - sum(block.height for block in column)
    rest = [block for block in column if not block.width]
    for done, block in enumerate(rest):
        share = room // (len(rest) - done) // 5 * 5
        block.width = width - rng.between(0, 20, 5)
        block.height = share - rng.between(0, 20, 5)
        if block.soft:
            block.width = block.height = min(width, share)
        room -= block.height
