"""One corner's delays: of registers, of combinational logic, and of wires.

Liberty tables are read at the pins' own loads and transitions, as a timing analyser does before
there are wires. What a wire adds is then a function of its length, so that it can be timed quickly.
Rises and falls are not told apart: a pessimistic timer takes the slower, and an optimistic one the
faster.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from floorplan_env.kernels.records import Array, record
from floorplan_env.model.clocks import Corner, PortDrive
from floorplan_env.model.delays import WireRC
from floorplan_env.model.liberty import ZERO, LookupTable, Range, find_cell
from floorplan_env.model.unchecked import Unchecked, some_of
from floorplan_env.timing.clock_network import ClockNetwork
from floorplan_env.timing.defaults import has_wire_model, wire_rc_of, wires_of
from floorplan_env.timing.graph import DELAY
from floorplan_env.timing.netlist import ModelArc, TimingNetlist
from floorplan_env.timing.selections import Selector

# A register's output or input: the delay from its clock pin, or its setup time.
REGISTER_PIN = record(f8="time", i8="vertex clock_pin", bool="falling")
SLEW_PER_DELAY = math.log(9)  # a wire's 10% to 90% transition, for a unit of its Elmore delay


@lru_cache(maxsize=2**14)
def look_up(tables: tuple[LookupTable, ...], rows: Range, columns: Range) -> Range:
    """The least and the greatest value of these tables, at the ends of both ranges."""
    values = [table.at(row, column) for table in tables for row in rows for column in columns]
    return (min(values), max(values)) if values else ZERO


def _slope_in_load(tables: Iterable[LookupTable]) -> float:
    return max((table.column_slope() for table in tables), default=0.0)


def _slower(one: Range, other: Range) -> Range:
    return max(one[0], other[0]), max(one[1], other[1])


class Delays:
    """The delays of a netlist in one corner.

    `launches` holds clock-to-output delays and `setups` setup times, as `REGISTER_PIN` records.
    `arcs` has a `DELAY` for each arc. By vertex, `through` is the delay of a combinational block,
    and `port_drive` the delay that an input's driver adds.
    """

    def __init__(
        self,
        netlist: TimingNetlist,
        selector: Selector,
        clocks: ClockNetwork,
        corner: Corner,
        optimistic: bool,
    ) -> None:
        self._netlist = netlist
        self._selector = selector
        self._corner = corner
        self._clocks = clocks
        self._models = netlist.models[corner.libraries]
        self._libraries = corner.libraries + netlist.design.libraries
        self._optimistic = optimistic
        self._range_end = 0 if optimistic else 1  # which end of a (fastest, slowest) range counts
        self.unchecked: list[Unchecked] = []
        count = len(netlist.node)
        self.port_drive = np.zeros(count)
        self._loads: dict[int, Range] = {}  # by driver
        self._pin_loads = np.zeros(count)
        self._slews: dict[int, Range] = {}
        # What a driver's delay and transition gain for each picofarad.
        self._delay_per_pf = np.zeros(count)
        self._slew_per_pf = np.zeros(count)
        if self._models.cells:
            self._add_loads()
            self._check_shared_nets()
            self._check_loads()
            self._add_port_drives()
            self._propagate_slews()

        delay = np.zeros(count)
        setup = np.zeros(count)
        for node, timing in enumerate(netlist.stated):
            if timing and node not in netlist.named:
                delay[node] = timing.delay_ns
                setup[node] = timing.setup_ns
        self.through = corner.scale * delay
        self.launches = self._register_pins("launch", delay, corner.scale)
        self.setups = self._register_pins("setup", setup, corner.setup_scale or corner.scale)
        self.wire_delay = self._wire_delay()
        self.arcs = self._arc_delays()

    def _capacitance(self, vertex: int) -> Range:
        cell = self._models.cells.get(self._netlist.node[vertex])
        pin = self._netlist.pin[vertex]
        return cell.by_pin[pin].capacitance_pf if cell and pin else ZERO

    def _port_loads(self) -> dict[int, Range]:
        stated: dict[tuple[int, bool], Range] = {}
        for load in self._corner.mode.loads:
            value = load.capacitance * (load.unit_pf or self._libraries[0].capacitance_unit_pf)
            for port in self._selector.ports_of(load.ports):
                low, high = stated.get((port, load.wire), ZERO) if load.partial else (value, value)
                stated[port, load.wire] = min(low, value), max(high, value)
        loads: dict[int, Range] = defaultdict(lambda: ZERO)
        for (port, _), (low, high) in stated.items():
            loads[port] = loads[port][0] + low, loads[port][1] + high
        return loads

    def _add_loads(self) -> None:
        """A driver's load is the capacitance of every pin of its net, its own included."""
        netlist = self._netlist
        outside = self._port_loads()
        nets: dict[int, dict[int, Range]] = defaultdict(dict)
        wires = ~netlist.arcs["internal"] & ~netlist.is_cluster[netlist.arcs["start"]]
        arcs = netlist.arcs[wires][["net", "start", "end"]].tolist()
        for (net, *ends), rows in zip(arcs, netlist.rows[wires].tolist(), strict=True):
            for vertex, row in zip(ends, rows, strict=True):
                nets[net][row] = outside.get(netlist.node[vertex]) or self._capacitance(vertex)
                self._pin_loads[vertex] = nets[net][row][self._range_end]
        totals = {net: np.sum(list(pins.values()), axis=0).tolist() for net, pins in nets.items()}
        for net, start, _ in arcs:
            self._loads[start] = totals[net][0], totals[net][1]

    def _check_shared_nets(self) -> None:
        """Drivers on one net help each other by a share that only a simulation could tell."""
        netlist = self._netlist
        wires = netlist.arcs[~netlist.arcs["internal"]]
        drivers = np.unique(wires[["net", "start"]][~netlist.is_port[wires["start"]]])
        sharing = set(drivers["start"][np.bincount(drivers["net"])[drivers["net"]] > 1].tolist())
        varying = [
            netlist.name_of(end)
            for _, end, arc in self._models.links
            if end in sharing and not all(t.is_constant for t in arc.delays + arc.transitions)
        ]
        if varying:
            message = f"{some_of(varying)} share nets, and each is timed as if it drove alone"
            self.unchecked.append(Unchecked("guessed", "shared_nets", f"{message}; waive it"))

    def _check_loads(self) -> None:
        netlist = self._netlist
        over = []
        for driver, (_, load) in self._loads.items():
            cell = self._models.cells.get(netlist.node[driver])
            pin = netlist.pin[driver]
            if cell and pin and load > (cell.by_pin[pin].max_capacitance_pf or math.inf):
                over.append(netlist.name_of(driver))
        if over:
            message = f"the pins on the nets of {some_of(over)} pass its max_capacitance"
            self.unchecked.append(
                Unchecked("not_timed", "max_capacitance", f"{message}; buffer them")
            )

    def _add_port_drives(self) -> None:
        drives: dict[int, list[PortDrive]] = defaultdict(list)
        for drive in self._corner.mode.drives:
            for port in self._selector.ports_of(drive.ports):
                if self._netlist.drives[port] and not self._clocks.ideal[port]:
                    # Tools differ on which of two kinds of driver counts, so both do.
                    kept = (old for old in drives[port] if drive.partial or old.form != drive.form)
                    drives[port] = [*kept, drive]
        for port, stated in drives.items():
            effects = [self._port_driver_effect(port, drive) for drive in stated]
            if any(drive.partial for drive in stated):  # the other edge may have no driver
                effects.append((ZERO, ZERO))
            delays, slews = zip(*effects, strict=True)
            delay = np.min(delays) if self._optimistic else np.max(delays)
            self.port_drive[port] = self._corner.scale * self._corner.wire_scale * delay
            self._slews[port] = float(np.min(slews)), float(np.max(slews))

    def _port_driver_effect(self, port: int, drive: PortDrive) -> tuple[Range, Range]:
        """The delay that the load costs an input's driver, and the transition there."""
        load = self._loads.get(port, ZERO)
        slew = drive.transition_ns
        if drive.resistance is not None:
            resistance = drive.resistance * self._libraries[0].resistance_unit_kohm
            self._delay_per_pf[port] = max(self._delay_per_pf[port], resistance)
            self._slew_per_pf[port] = self._delay_per_pf[port]
            delay = resistance * load[0], resistance * load[1]
            return delay, delay
        if drive.cell is None:
            return ZERO, slew
        cell = find_cell(self._libraries, drive.cell)
        outputs = [pins for pins in cell.pins if drive.pin in (None, *pins.names)] if cell else []
        arcs = [arc for pins in outputs for arc in pins.arcs if arc.kind != "setup"]
        if not arcs:
            message = f"{drive.where}: the driving cell {drive.cell} is in no library; give --lib"
            self.unchecked.append(Unchecked("no_match", drive.cell, message))
            return ZERO, ZERO
        tables = [table for arc in arcs for table in arc.delays]
        transitions = tuple(table for arc in arcs for table in arc.transitions)
        added = [table.at(s, c) - table.at(s, 0.0) for table in tables for s in slew for c in load]
        self._delay_per_pf[port] = max(self._delay_per_pf[port], _slope_in_load(tables))
        self._slew_per_pf[port] = max(self._slew_per_pf[port], _slope_in_load(transitions))
        return (min(added), max(added)), look_up(transitions, slew, load)

    def _slew_into(self, link: ModelArc) -> Range:
        """The transition at an arc's start. At a clock pin it is the one that the SDC states."""
        if link.arc.kind == "through":
            return self._slews.get(link.start, ZERO)
        clocks = self._corner.mode.clocks
        reaching = self._clocks.reach[:, :, link.start].nonzero()[0]
        lows, highs = zip(*(clocks[number].transition_ns for number in reaching), strict=True)
        return min(lows), max(highs)

    def _apply_output_slew(self, link: ModelArc) -> None:
        arc = link.arc
        end = link.end
        slew = look_up(arc.transitions, self._slew_into(link), self._loads.get(end, ZERO))
        self._slews[end] = _slower(self._slews.get(end, slew), slew)
        self._delay_per_pf[end] = max(self._delay_per_pf[end], _slope_in_load(arc.delays))
        self._slew_per_pf[end] = max(self._slew_per_pf[end], _slope_in_load(arc.transitions))

    def _propagate_slews(self) -> None:
        """Each vertex has the worst transition of all that lead to it."""
        netlist = self._netlist
        slews = self._slews
        links: dict[tuple[int, int], list[ModelArc]] = defaultdict(list)
        for link in self._models.links:
            if link.arc.kind == "launch":
                self._apply_output_slew(link)
            elif link.arc.kind == "through":
                links[link.start, link.end].append(link)
        for start, end in netlist.arcs[["start", "end"]].tolist():
            for link in links.get((start, end), ()):
                self._apply_output_slew(link)
            if (start, end) not in links and start in slews and not netlist.is_port[end]:
                slews[end] = _slower(slews.get(end, slews[start]), slews[start])

    def _time_of(self, link: ModelArc) -> float:
        is_setup = link.arc.kind == "setup"
        columns = (self._slews if is_setup else self._loads).get(link.end, ZERO)
        return look_up(link.arc.delays, self._slew_into(link), columns)[self._range_end]

    def _register_pins(self, kind: str, of_blocks: Array, scale: float) -> Array:
        """All registers' `launch` or `setup` times. A one-vertex node is its own clock pin."""
        blocks = self._clocks.clock_pins[: len(self._netlist.names)].copy()
        blocks[list(self._netlist.named)] = False
        nodes = np.flatnonzero(blocks)
        links = [link for link in self._models.links if link.arc.kind == kind]
        pins = np.zeros(len(nodes) + len(links), REGISTER_PIN)
        pins["time"] = scale * np.append(of_blocks[nodes], [self._time_of(one) for one in links])
        pins["vertex"] = np.append(nodes, [link.end for link in links])
        pins["clock_pin"] = np.append(nodes, [link.start for link in links])
        pins["falling"][len(nodes) :] = [link.arc.falling for link in links]
        return pins

    def _wire_delay(self) -> float:
        """The delay of a unit of wire. An optimistic timer takes 0 if it is only a default."""
        design = self._netlist.design
        corner = self._corner
        if self._optimistic and not has_wire_model(design):
            return 0.0
        resistance, capacitance = corner.rc_scale
        scale = corner.scale * corner.wire_scale * resistance * capacitance
        return wires_of(design).delay_ns * scale

    def _arc_delays(self) -> Array:
        arcs = self._netlist.arcs
        delays = np.zeros(len(arcs), DELAY)
        delays["per_length"] = self.wire_delay
        if rc := wire_rc_of(self._netlist.design):
            self._add_elmore(delays, rc)
        through: dict[tuple[int, int], float] = {}
        for models in self._netlist.models.values():  # another corner's arc is absent from this one
            links = (link for link in models.links if link.arc.kind == "through")
            through |= {(link.start, link.end): -math.inf for link in links}
        for link in self._models.links:
            if link.arc.kind == "through":
                delay = self._corner.scale * self._time_of(link)
                through[link.start, link.end] = max(through[link.start, link.end], delay)
        internal = np.flatnonzero(arcs["internal"])
        delays[internal] = 0
        ends = arcs[internal][["start", "end"]].tolist()
        delays["fixed"][internal] = [through.get(pair, 0.0) for pair in ends]
        return delays

    def _add_elmore(self, delays: Array, rc: WireRC) -> None:
        """Fill in each wire's Elmore delay, as coefficients of its length.

        Each sink has an unbuffered wire of its own, and the driver is loaded with them all. A wire
        also slows the transition at its sink, which costs as much as that pin's tables say.
        """
        netlist = self._netlist
        corner = self._corner
        resistance = rc.resistance_kohm * corner.rc_scale[0]
        capacitance = rc.capacitance_pf * corner.rc_scale[1]
        sensitivity = np.zeros(len(netlist.node))
        for start, end, arc in () if self._optimistic else self._models.links:
            if arc.kind == "setup":
                sensitivity[end] = max(sensitivity[end], _slope_in_load(arc.delays))
            elif arc.kind == "through":
                slopes = (table.row_slope() for table in arc.delays)
                sensitivity[start] = max(sensitivity[start], *slopes)
        for start, end in netlist.arcs[netlist.arcs["internal"]][["start", "end"]].tolist():
            if netlist.pin[start] == netlist.pin[end]:
                sensitivity[start] = max(sensitivity[start], sensitivity[end])

        starts = netlist.arcs["start"]
        ends = netlist.arcs["end"]
        elmore = corner.scale * (corner.wire_scale + SLEW_PER_DELAY * sensitivity[ends])
        delays["per_length"] = elmore * resistance * self._pin_loads[ends]
        delays["per_square"] = elmore * resistance * capacitance / 2
        drive = self._delay_per_pf[starts] + sensitivity[ends] * self._slew_per_pf[starts]
        delays["per_net_length"] = corner.scale * drive * capacitance
