"""Nets among the blocks, and the delays that make the clock tight."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from floorplan_env.soc.rng import SplitMix64
from floorplan_env.soc.subsystems import SocBlock, Subsystem

WIRE_FS_PER_MICRON = 250
SPARE_PS = 10  # the slack that the hidden floorplan leaves each stage
PERIOD_STEP_PS = 10


class WirePin(NamedTuple):
    """A point of a block, from its lower-left corner. A terminal is a block without a size."""

    block: SocBlock
    dx: int
    dy: int

    @property
    def x(self) -> int:
        return self.block.x + self.dx

    @property
    def y(self) -> int:
        return self.block.y + self.dy


@dataclass(frozen=True)
class Wire:
    weight: int
    driver: WirePin
    sinks: list[WirePin]

    def delay_to(self, sink: WirePin) -> int:
        """In picoseconds, rounded up."""
        length = abs(self.driver.x - sink.x) + abs(self.driver.y - sink.y)
        return math.ceil(length * WIRE_FS_PER_MICRON / 1000)


class SocWiring:
    """Draws the nets of a hidden floorplan, and the ports at its bottom and top."""

    def __init__(self, rng: SplitMix64, rows: list[list[Subsystem]], height: int) -> None:
        self._rng = rng
        self.wires: list[Wire] = []
        self.inputs: list[SocBlock] = []
        self.outputs: list[SocBlock] = []
        for level, row in enumerate(rows):
            for i, subsystem in enumerate(row):
                self._connect_inside(subsystem)
                self._connect_between(subsystem, rng.shuffled(list(_neighbours(rows, level, i))))
                if level in (0, len(rows) - 1):
                    self._connect_ports(subsystem, height if level else 0)

    def _connect_inside(self, subsystem: Subsystem) -> None:
        """The stage's own nets are light, so wirelength alone neglects them."""
        for driver, sink in pairwise(subsystem.stage):
            self._connect(1, driver, sink)
        self._connect(self._rng.choice((2, 4)), subsystem.last, *subsystem.memories)
        for memory in subsystem.memories:
            self._connect(self._rng.choice((2, 4)), memory, subsystem.first)

    def _connect_between(self, subsystem: Subsystem, others: list[Subsystem]) -> None:
        """Buses, which leave the stage early and join it late, and so pull it apart."""
        choice = self._rng.choice
        self._connect(choice((4, 8)), subsystem.logic[0], choice(others[0].memories))
        self._connect(choice((4, 8)), others[-1].last, subsystem.logic[-1])
        self._connect(choice((1, 2)), subsystem.last, *(other.first for other in others[:2]))

    def _connect_ports(self, subsystem: Subsystem, y: int) -> None:
        x, _, width, _ = subsystem.slot
        source = SocBlock(f"in{len(self.inputs)}", 0, 0, 0, y=y)
        sink = SocBlock(f"out{len(self.outputs)}", 0, 0, 0, y=y)
        source.x = x + self._rng.between(10, width // 2 - 10)
        sink.x = x + self._rng.between(width // 2 + 10, width - 10)
        self.inputs.append(source)
        self.outputs.append(sink)
        self._connect(self._rng.choice((2, 4)), source, subsystem.first, subsystem.logic[-1])
        self._connect(self._rng.choice((2, 4)), subsystem.last, sink)

    def _connect(self, weight: int, driver: SocBlock, *sinks: SocBlock) -> None:
        ends = [self._pin_facing(sink, driver) for sink in sinks]
        self.wires.append(Wire(weight, self._pin_facing(driver, sinks[0]), ends))

    def _pin_facing(self, block: SocBlock, other: SocBlock) -> WirePin:
        """A pin somewhere on the side that faces the other."""
        across = 2 * (other.x - block.x) + other.width - block.width
        up = 2 * (other.y - block.y) + other.height - block.height
        tenths = self._rng.between(2, 8)
        if abs(across) > abs(up):
            return WirePin(block, block.width * (across > 0), block.height * tenths // 10)
        return WirePin(block, block.width * tenths // 10, block.height * (up > 0))


def _neighbours(rows: list[list[Subsystem]], level: int, i: int) -> Iterator[Subsystem]:
    """The subsystems beside one, and in each adjacent row the one whose slot is nearest."""
    row = rows[level]
    yield from (row[j] for j in (i - 1, i + 1) if 0 <= j < len(row))
    for j in (level - 1, level + 1):
        if 0 <= j < len(rows):
            yield min(rows[j], key=lambda other: abs(other.slot.x - row[i].slot.x))


def tighten_timing(subsystems: list[Subsystem], wires: list[Wire]) -> int:
    """Return the period in picoseconds at which the hidden floorplan just closes timing.

    Like synthesis, it also spends each stage's slack on slower logic, so all stages are critical.
    """
    inputs: dict[SocBlock, list[tuple[SocBlock, int]]] = {}
    for wire in wires:
        for sink in wire.sinks:
            inputs.setdefault(sink.block, []).append((wire.driver.block, wire.delay_to(sink)))

    def arrival(block: SocBlock) -> int:
        latest = 0 if block.registered else max(arrival(b) + wire for b, wire in inputs[block])
        return latest + block.delay

    needs: dict[SocBlock, int] = {}  # the period that the paths from each block's outputs need
    for end, drivers in inputs.items():
        for driver, delay in drivers if end.registered else ():
            needs[driver] = max(needs.get(driver, 0), arrival(driver) + delay + end.setup)
    period = math.ceil((max(needs.values()) + SPARE_PS) / PERIOD_STEP_PS) * PERIOD_STEP_PS
    for subsystem in subsystems:
        # Only the first of the logic has an output that leaves the stage.
        rest = subsystem.logic[1:]
        for block in rest:
            block.delay += (period - SPARE_PS - needs[rest[-1]]) // len(rest)
    return period
