"""What the timer keeps of a Liberty library, in nanoseconds, picofarads and milliwatts."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Literal

from floorplan_env.errors import InputError

Range = tuple[float, float]  # the least and the greatest of something, as of a rise and a fall
ZERO: Range = (0.0, 0.0)


@dataclass(frozen=True, slots=True)
class LookupTable:
    """A look-up table. Its rows are transitions at the related pin.

    Its columns are loads, or for a setup time, transitions at the pin that is checked.
    """

    rows: tuple[float, ...]
    columns: tuple[float, ...]
    values: tuple[tuple[float, ...], ...]

    def __post_init__(self) -> None:
        if [len(row) for row in self.values] != [len(self.columns)] * len(self.rows):
            raise InputError("a table's values do not fit its indices; correct either")
        for index in (self.rows, self.columns):
            if not index or any(low >= high for low, high in pairwise(index)):
                raise InputError("a table's index does not rise; correct it")

    @classmethod
    def constant(cls, value: float) -> "LookupTable":
        return cls((0.0,), (0.0,), ((value,),))

    @property
    def is_constant(self) -> bool:
        return len({value for row in self.values for value in row}) == 1

    def at(self, row: float, column: float) -> float:
        """Interpolated, and beyond the indices extrapolated, as timing analysers do."""
        return sum(
            row_weight * column_weight * self.values[i][j]
            for i, row_weight in _interpolation_weights(self.rows, row)
            for j, column_weight in _interpolation_weights(self.columns, column)
        )

    def row_slope(self) -> float:
        """The most that the value rises for a unit of the rows' variable."""
        return _steepest(self.rows, zip(*self.values, strict=True))

    def column_slope(self) -> float:
        return _steepest(self.columns, self.values)


def _interpolation_weights(index: tuple[float, ...], value: float) -> list[tuple[int, float]]:
    """The entries of the index nearest to the value, each with its weight."""
    if len(index) == 1:
        return [(0, 1.0)]
    upper = min(max(bisect_left(index, value), 1), len(index) - 1)
    share = (value - index[upper - 1]) / (index[upper] - index[upper - 1])
    return [(upper - 1, 1 - share), (upper, share)]


def _steepest(index: tuple[float, ...], lines: Iterable[tuple[float, ...]]) -> float:
    slopes = [
        (after - before) / (high - low)
        for line in lines
        for (low, high), (before, after) in zip(pairwise(index), pairwise(line), strict=True)
    ]
    return max([0.0, *slopes])


@dataclass(frozen=True, slots=True)
class TimingArc:
    """A clock-to-output delay, a setup time or a combinational delay, from the `related` pins.

    `delays` and `transitions` have a table for a rise and one for a fall. A `bitwise` arc joins
    each bit of one bus to the same bit of another.
    """

    kind: Literal["launch", "setup", "through"]
    related: tuple[str, ...]
    delays: tuple[LookupTable, ...]
    transitions: tuple[LookupTable, ...] = ()
    falling: bool = False  # the clock's edge
    sense: Literal["positive", "negative", "either"] = "positive"
    bitwise: bool = False


@dataclass(frozen=True, slots=True)
class CellPins:
    """A pin, or the bits of a bus. `energy_pj` is that of each, in a cycle in which it switches."""

    names: tuple[str, ...]
    direction: str
    capacitance_pf: Range = ZERO
    arcs: tuple[TimingArc, ...] = ()
    energy_pj: float = 0.0
    min_period_ns: float = 0.0
    min_pulse_ns: tuple[float, float] = ZERO  # high, and low
    max_capacitance_pf: float | None = None


@dataclass(frozen=True)
class Cell:
    """A library's timing and power for one macro or standard cell.

    `unmodelled` names anything in its timing that the timer cannot follow, such as a latch.
    `leakage_mw` is None if it states no power.
    """

    name: str
    pins: tuple[CellPins, ...]
    leakage_mw: float | None = None
    unmodelled: str = ""

    @cached_property
    def by_pin(self) -> Mapping[str, CellPins]:
        return {name: pins for pins in self.pins for name in pins.names}

    @cached_property
    def energy_pj(self) -> float:
        """Of a cycle in which every pin switches."""
        return sum(pins.energy_pj * len(pins.names) for pins in self.pins)


@dataclass(frozen=True)
class Library:
    """One Liberty file, known by its `sha256`. The units are the file's, which an SDC shares."""

    name: str
    sha256: str
    time_unit_ns: float
    capacitance_unit_pf: float
    resistance_unit_kohm: float
    voltage: float | None
    cells: tuple[Cell, ...] = field(compare=False, repr=False)

    @cached_property
    def by_name(self) -> Mapping[str, Cell]:
        return {cell.name: cell for cell in self.cells}


def find_cell(libraries: Iterable[Library], name: str | None) -> Cell | None:
    """From the first library that has it."""
    found = (library.by_name.get(name or "") for library in libraries)
    return next((cell for cell in found if cell), None)
