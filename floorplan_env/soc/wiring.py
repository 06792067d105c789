"""Nets among the blocks, and the delays that make the clock tight."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from floorplan_env.soc.draws import Draws
from floorplan_env.soc.units import Block, Unit

WIRE_FS = 250  # of a micron
SPARE_PS = 10  # the slack that the hidden floorplan leaves each stage


class End(NamedTuple):
    """A point of a block, from its lower-left corner. A terminal is a block without a size."""

    block: Block
    dx: int
    dy: int


@dataclass(frozen=True)
class Wire:
    weight: int
    driver: End
    sinks: list[End]

    def delay_to(self, sink: End) -> int:
        (a, ax, ay), (b, bx, by) = self.driver, sink
        length = abs(a.x + ax - b.x - bx) + abs(a.y + ay - b.y - by)
        return -(-length * WIRE_FS // 1000)


class Wiring:
    def __init__(self, draws: Draws, rows: list[list[Unit]], height: int) -> None:
        self._draws = draws
        self.wires: list[Wire] = []
        self.inputs: list[Block] = []
        self.outputs: list[Block] = []
        for level, row in enumerate(rows):
            for i, unit in enumerate(row):
                self._inside(unit)
                self._between(unit, draws.shuffled(list(_neighbours(rows, level, i))))
                if level in (0, len(rows) - 1):
                    self._ports(unit, height if level else 0)

    def _inside(self, unit: Unit) -> None:
        """The stage's own nets are light, so wirelength alone neglects them."""
        for driver, sink in pairwise(unit.stage):
            self._connect(1, driver, sink)
        self._connect(self._draws.choice((2, 4)), unit.last, *unit.memories)
        for memory in unit.memories:
            self._connect(self._draws.choice((2, 4)), memory, unit.first)

    def _between(self, unit: Unit, others: list[Unit]) -> None:
        """Buses, which leave the stage early and join it late, and so pull it apart."""
        choice, (one, another) = self._draws.choice, (others[0], others[-1])
        self._connect(choice((4, 8)), unit.logic[0], choice(one.memories))
        self._connect(choice((4, 8)), another.last, unit.logic[-1])
        self._connect(choice((1, 2)), unit.last, *(other.first for other in others[:2]))

    def _ports(self, unit: Unit, y: int) -> None:
        x, _, width, _ = unit.slot
        source = Block(f"in{len(self.inputs)}", 0, 0, 0, y=y)
        sink = Block(f"out{len(self.outputs)}", 0, 0, 0, y=y)
        source.x = x + self._draws.between(10, width // 2 - 10)
        sink.x = x + self._draws.between(width // 2 + 10, width - 10)
        self.inputs.append(source)
        self.outputs.append(sink)
        self._connect(self._draws.choice((2, 4)), source, unit.first, unit.logic[-1])
        self._connect(self._draws.choice((2, 4)), unit.last, sink)

    def _connect(self, weight: int, driver: Block, *sinks: Block) -> None:
        ends = [self._facing(sink, driver) for sink in sinks]
        self.wires.append(Wire(weight, self._facing(driver, sinks[0]), ends))

    def _facing(self, block: Block, other: Block) -> End:
        """A pin somewhere on the side that faces the other."""
        across = 2 * (other.x - block.x) + other.width - block.width
        up = 2 * (other.y - block.y) + other.height - block.height
        tenths = self._draws.between(2, 8)
        if abs(across) > abs(up):
            return End(block, block.width * (across > 0), block.height * tenths // 10)
        return End(block, block.width * tenths // 10, block.height * (up > 0))


def _neighbours(rows: list[list[Unit]], level: int, i: int) -> Iterator[Unit]:
    """The units beside it, and in each adjacent row the one whose slot is nearest."""
    row = rows[level]
    yield from (row[j] for j in (i - 1, i + 1) if 0 <= j < len(row))
    for j in (level - 1, level + 1):
        if 0 <= j < len(rows):
            yield min(rows[j], key=lambda other: abs(other.slot[0] - row[i].slot[0]))


def tightened(units: list[Unit], wires: list[Wire]) -> int:
    """The period at which the hidden floorplan just closes timing.

    Like synthesis, it then spends each stage's slack on slower logic, so all stages are critical.
    """
    inputs: dict[Block, list[tuple[Block, int]]] = {}
    for wire in wires:
        for sink in wire.sinks:
            inputs.setdefault(sink.block, []).append((wire.driver.block, wire.delay_to(sink)))

    def arrival(block: Block) -> int:
        latest = 0 if block.registered else max(arrival(b) + wire for b, wire in inputs[block])
        return latest + block.delay

    needs: dict[Block, int] = {}  # the period that the paths from each block's outputs need
    for end, drivers in inputs.items():
        for driver, delay in drivers if end.registered else ():
            needs[driver] = max(needs.get(driver, 0), arrival(driver) + delay + end.setup)
    period = -(-(max(needs.values()) + SPARE_PS) // 10) * 10
    for unit in units:
        # Only the first of the logic has an output that leaves the stage.
        rest = unit.logic[1:]
        for block in rest:
            block.delay += (period - SPARE_PS - needs[rest[-1]]) // len(rest)
    return period
