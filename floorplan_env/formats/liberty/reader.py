"""From a Liberty file's groups to a `Library`."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from floorplan_env.errors import InputError, errors_prefixed
from floorplan_env.files import read_bytes
from floorplan_env.formats.liberty.syntax import Group, parse
from floorplan_env.formats.lines import line_of, to_number
from floorplan_env.limits import SMALLEST, checked_float
from floorplan_env.model.liberty import Cell, CellPins, Library, LookupTable, TimingArc

MAX_BITS = 2**16
_PREFIXES = {"f": 1e-15, "p": 1e-12, "n": 1e-9, "u": 1e-6, "m": 1e-3, "": 1.0, "k": 1e3}
_BIT_RANGE = re.compile(r"(.+)\[(\d{1,9}):(\d{1,9})\]")
# By how a timing_type starts. Hold checks are left out, as are clear and preset arcs, which
# timing analysers do not follow unless they are asked to.
_ARC_KINDS: dict[str, Any] = {
    "rising_edge": "launch",
    "falling_edge": "launch",
    "setup": "setup",
    "recovery": "setup",
    "combinational": "through",
    "three_state": "through",
}
_OTHER_ARCS = ("hold", "removal", "non_seq_hold", "clear", "preset", "min", "max_clock_tree_path")
_SENSES: dict[str, Any] = {"positive_unate": "positive", "negative_unate": "negative"}
_INPUT_TRANSITIONS = ("input_net_transition", "input_transition_time", "related_pin_transition")
_LOAD = "total_output_net_capacitance"
_CHECKED_TRANSITION = "constrained_pin_transition"


def read_liberty(path: Path) -> Library:
    content = read_bytes(path)
    text = content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").replace("\r", "\n")
    with errors_prefixed(path):
        libraries = list(parse(text).each("library"))
        if len(libraries) != 1:
            raise InputError(f"has {len(libraries)} library groups; give a Liberty file with one")
        return _Reader(libraries[0], text).library(hashlib.sha256(content).hexdigest())


def _unit(library: Group, name: str, default: str, symbol: str, scale: float) -> float:
    """The size of one of the file's units, in ours, of which `scale` make an SI unit."""
    text = "".join(library.attributes.get(name, [default])).replace(" ", "").lower()
    if not (found := re.fullmatch(rf"([\d.]+)([fpnumk]?){symbol}", text)):
        raise InputError(f"{name} is {text!r:.60}; give one such as {default}")
    size = to_number(name, found[1]) * _PREFIXES[found[2]] * scale
    return checked_float(name, float(f"{size:.12g}"), SMALLEST)


def _numbers(group: Group, name: str) -> list[float]:
    words = re.split(r"[\s,\\]+", " ".join(group.attributes.get(name, ())))
    return [to_number(name, word) for word in words if word]


def _sense(timing: Group, pin: Group) -> Any:
    """An arc's unateness: as stated, or else as a buffer's or inverter's function implies."""
    function = re.sub(r"[\s()]", "", pin.get("function"))
    related = timing.get("related_pin")
    implied = {related: "positive", f"!{related}": "negative", f"{related}'": "negative"}
    if stated := timing.get("timing_sense"):
        return _SENSES.get(stated, "either")
    return implied.get(function, "either")


def _is_scaled(library: Group) -> bool:
    """Whether k-factors move its tables to operating conditions other than the nominal ones."""
    factors = [name for name in library.attributes if name.startswith("k_")]
    default = [library.get("default_operating_conditions")]
    return any(any(_numbers(library, name)) for name in factors) and any(
        _numbers(conditions, name) != _numbers(library, f"nom_{name}")
        for conditions in library.each("operating_conditions")
        if conditions.names == default
        for name in ("process", "temperature", "voltage")
    )


def _bit_names(bus: str, first: int, last: int) -> list[str]:
    if abs(first - last) >= MAX_BITS:
        raise InputError(f"{bus} has more than {MAX_BITS:,} bits, the limit; split it")
    step = 1 if last >= first else -1
    return [f"{bus}[{bit}]" for bit in range(first, last + step, step)]


class _Reader:
    """Converts one library's groups, and its units to ns, pF, V and mW."""

    def __init__(self, library: Group, text: str) -> None:
        self._library = library
        self._text = text
        self._to_ns = _unit(library, "time_unit", "1ns", "s", 1e9)
        self._to_pf = _unit(library, "capacitive_load_unit", "1pf", "f", 1e12)
        self._to_volts = _unit(library, "voltage_unit", "1V", "v", 1.0)
        self._to_mw = _unit(library, "leakage_power_unit", "1nW", "w", 1e3)
        nominal = _numbers(library, "nom_voltage")
        self._voltage = self._to_volts * nominal[0] if nominal else None
        self._is_scaled = _is_scaled(library)
        self._templates = {"".join(t.names): t for t in library.each("lu_table_template")}
        self._types = {"".join(one.names): one for one in library.each("type")}
        self._buses: dict[str, list[str]] = {}  # of the cell in hand, as is the next
        self._unmodelled = ""

    def library(self, sha256: str) -> Library:
        library = self._library
        cells = []
        for group in library.each("cell"):
            try:
                cells.append(self._cell(group))
            except InputError as error:
                where = f"line {line_of(self._text, group.start)}: cell {''.join(group.names)}"
                raise InputError(f"{where}: {error}") from None
        if not cells:
            raise InputError("the library has no cell; give the macros' Liberty file")
        kohm = _unit(library, "pulling_resistance_unit", "1kohm", "ohm", 1e-3)
        name = "".join(library.names)
        return Library(name, sha256, self._to_ns, self._to_pf, kohm, self._voltage, tuple(cells))

    def _cell(self, cell: Group) -> Cell:
        self._unmodelled = "a latch" if any(cell.each("latch", "latch_bank")) else ""
        types = self._types | {"".join(one.names): one for one in cell.each("type")}
        self._buses = {
            "".join(bus.names): self._members(bus, types) for bus in cell.each("bus", "bundle")
        }
        pins = [self._pins(*one) for one in self._pin_groups(cell)]
        signals = tuple(one for one in pins if one.direction != "internal")
        names = {name for one in signals for name in one.names}
        if any(not names.issuperset(arc.related) for one in signals for arc in one.arcs):
            self._unmodelled = "an arc from an internal pin"
        if any({"launch", "through"} <= {arc.kind for arc in one.arcs} for one in signals):
            self._unmodelled = "an output that follows both a clock and an input, as a latch's does"
        if not any(one.arcs for one in signals):
            self._unmodelled = self._unmodelled or "no timing arc at all"
        elif self._is_scaled:
            self._unmodelled = "k-factors that scale its tables"
        return Cell("".join(cell.names), signals, self._leakage(cell), self._unmodelled)

    def _members(self, bus: Group, types: dict[str, Group]) -> list[str]:
        if bus.kind == "bundle":
            return bus.attributes.get("members", [])
        if (kind := types.get(bus.get("bus_type"))) is None:
            raise InputError(f"the bus_type {bus.get('bus_type')!r:.60} is not defined; add it")
        width = to_number("bit_width", kind.get("bit_width", "1"))
        first = to_number("bit_from", kind.get("bit_from", "0"))
        last = to_number("bit_to", kind.get("bit_to", str(0 if first else width - 1)))
        return _bit_names("".join(bus.names), int(first), int(last))

    def _expanded(self, words: list[str]) -> tuple[str, ...]:
        """Single pins, for names of pins, buses and ranges of bits."""
        names = []
        for word in words:
            if found := _BIT_RANGE.fullmatch(word):
                names += _bit_names(found[1], int(found[2]), int(found[3]))
            else:
                names += self._buses.get(word, [word])
        return tuple(names)

    def _pin_groups(self, cell: Group) -> Iterator[tuple[tuple[str, ...], Group]]:
        """Pins' names, each with its group. A bit inherits the attributes of its bus."""
        for group in cell.each("pin", "bus", "bundle"):
            own: set[str] = set()
            for bits in group.each("pin"):
                names = self._expanded(bits.names)
                own.update(names)
                attributes = group.attributes | bits.attributes
                yield names, replace(bits, attributes=attributes, groups=group.groups + bits.groups)
            if rest := tuple(name for name in self._expanded(group.names) if name not in own):
                yield rest, group

    def _pins(self, names: tuple[str, ...], pin: Group) -> CellPins:
        direction = pin.get("direction", "input")
        usual = pin.get("capacitance", self._library.get(f"default_{direction}_pin_cap", "0"))
        loads = [
            self._to_pf * to_number("capacitance", pin.get(f"{edge}_capacitance", usual))
            for edge in ("rise", "fall")
        ]
        for edge in ("rise", "fall"):
            loads += [self._to_pf * load for load in _numbers(pin, f"{edge}_capacitance_range")]
        arcs = tuple(arc for timing in pin.each("timing") if (arc := self._arc(timing, pin, names)))
        most = _numbers(pin, "max_capacitance")
        high = self._minimum_time(pin, "min_pulse_width_high", "min_pulse_width", "rise_constraint")
        low = self._minimum_time(pin, "min_pulse_width_low", "min_pulse_width", "fall_constraint")
        return CellPins(
            names,
            direction,
            capacitance_pf=(min(loads), max(loads)),
            arcs=arcs,
            energy_pj=self._energy(pin, max(loads)),
            min_period_ns=self._minimum_time(pin, "min_period", "minimum_period", "_constraint"),
            min_pulse_ns=(high, low),
            max_capacitance_pf=self._to_pf * most[0] if most else None,
        )

    def _minimum_time(self, pin: Group, attribute: str, timing_type: str, table: str) -> float:
        """A least time: an attribute, or a table's first value, as clocks are ideal."""
        times = _numbers(pin, attribute)
        for timing in pin.each("timing"):
            if timing.get("timing_type") == timing_type:
                tables = (one for one in timing.groups if one.kind.endswith(table))
                times += [value for one in tables for value in _numbers(one, "values")[:1]]
        return self._to_ns * max(times, default=0.0)

    def _arc(self, timing: Group, pin: Group, names: tuple[str, ...]) -> TimingArc | None:
        stated = timing.get("timing_type", "combinational")
        kind = next((kind for start, kind in _ARC_KINDS.items() if stated.startswith(start)), None)
        if kind is None:
            if not stated.startswith(_OTHER_ARCS):
                self._unmodelled = f"a {stated:.60} check"
            return None
        tables = timing.each("cell_rise", "cell_fall", "rise_constraint", "fall_constraint")
        delays = tuple(map(self._table, tables))
        if not delays:
            self._unmodelled = "an arc with no look-up table"
            return None
        related = self._expanded(timing.get("related_pin").split())
        bitwise = len(related) == len(names) > 1 and timing.get("related_pin") in self._buses
        return TimingArc(
            kind,
            related + self._expanded(timing.get("related_bus_pins").split()),
            delays,
            tuple(map(self._table, timing.each("rise_transition", "fall_transition"))),
            falling="falling" in stated,
            sense=_sense(timing, pin),
            bitwise=bitwise and not timing.get("related_bus_pins"),
        )

    def _table(self, table: Group) -> LookupTable:
        values = [self._to_ns * value for value in _numbers(table, "values")]
        if not values:
            raise InputError(f"a {table.kind} table has no values; add them")
        if len(values) == 1:
            return LookupTable.constant(values[0])
        if (template := self._templates.get("".join(table.names))) is None:
            raise InputError(f"the template {''.join(table.names)!r:.60} is not defined; add it")
        variables = [name for i in (1, 2, 3) if (name := template.get(f"variable_{i}"))]
        rows = [0.0]
        columns = [0.0]
        for i, variable in enumerate(variables, 1):
            index = _numbers(table, f"index_{i}") or _numbers(template, f"index_{i}")
            if variable in _INPUT_TRANSITIONS:
                rows = [self._to_ns * value for value in index]
            elif variable in (_LOAD, _CHECKED_TRANSITION):
                scale = self._to_pf if variable == _LOAD else self._to_ns
                columns = [scale * value for value in index]
            else:
                self._unmodelled = f"a table over {variable}"
                return LookupTable.constant(max(values))
        if variables and variables[0] in _INPUT_TRANSITIONS:
            width = len(columns) or 1
            lines = [values[first : first + width] for first in range(0, len(values), width)]
        else:
            lines = [values[row :: len(rows)] for row in range(len(rows))]
        return LookupTable(tuple(rows), tuple(columns), tuple(map(tuple, lines)))

    def _energy(self, pin: Group, capacitance: float) -> float:
        """A pin's worst energy in a cycle, in which a clock rises and falls, and data does one."""
        by_supply: dict[str, float] = defaultdict(float)
        for power in pin.each("internal_power"):
            most = {t.kind: max(_numbers(t, "values"), default=0.0) for t in power.groups}
            both = sum(
                most.get(f"{edge}_power", most.get("power", 0.0)) for edge in ("rise", "fall")
            )
            supply = power.get("related_pg_pin")
            by_supply[supply] = max(by_supply[supply], both)
        share = 1.0 if pin.get("clock") == "true" else 0.5
        internal = sum(by_supply.values()) * self._to_pf * self._to_volts**2
        return share * (internal + capacitance * (self._voltage or 0.0) ** 2)

    def _leakage(self, cell: Group) -> float | None:
        """The worst leakage in milliwatts, or None if the cell states no power of any kind."""
        stated = _numbers(cell, "cell_leakage_power")
        stated += [value for one in cell.each("leakage_power") for value in _numbers(one, "value")]
        has_internal_power = (any(pin.each("internal_power")) for _, pin in self._pin_groups(cell))
        if not stated and any(has_internal_power):
            stated = _numbers(self._library, "default_cell_leakage_power") or [0.0]
        return self._to_mw * max(stated) if stated else None
