"""From a corner's clocks and delays to the times at which each vertex launches and captures."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np

from floorplan_env.errors import InputError
from floorplan_env.kernels.records import Array
from floorplan_env.model.clocks import Corner, PortDelay
from floorplan_env.model.geometry import Flags, Floats
from floorplan_env.timing.clock_network import ClockNetwork
from floorplan_env.timing.defaults import has_cell_paths, waivers_of
from floorplan_env.timing.delays import REGISTER_PIN, Delays
from floorplan_env.timing.exceptions import ClockEdge, SetupWindows
from floorplan_env.timing.graph import STAGE
from floorplan_env.timing.netlist import TimingNetlist
from floorplan_env.timing.selections import Selector

MAX_STAGES = 50_000_000  # launch groups x vertices, in one corner
GUESSED_CLOCKS = "guessed:clocks"
UNCLOCKED = ClockEdge(None)


class LaunchGroup(NamedTuple):
    """The paths that one clock edge launches from starts that the same exceptions name."""

    edge: ClockEdge
    stages: Array  # by vertex


class CornerTiming:
    """A netlist's clocks, delays and exceptions in one corner, and its launch `groups`."""

    def __init__(
        self, netlist: TimingNetlist, selector: Selector, corner: Corner, optimistic: bool
    ) -> None:
        self.netlist = netlist
        self.selector = selector
        self.mode = corner.mode
        self.has_max_delay = any(one.kind == "max_delay" for one in corner.mode.exceptions)
        self.models = netlist.models[corner.libraries]
        self.clocks = ClockNetwork(netlist, selector, self.models, corner.mode)
        # An optimistic timer leaves out the registers and ports that it cannot be sure of.
        self._left_out = np.zeros(len(netlist.node), np.bool_)
        if optimistic and has_cell_paths(netlist.design):
            self._left_out |= netlist.is_cluster
        if optimistic and not {"guessed", GUESSED_CLOCKS} & set(waivers_of(netlist.design)):
            self._left_out |= self.clocks.guessed
        if optimistic and corner.mode.has_edge_pairs:
            for delay in corner.mode.output_delays:
                if delay.edge:
                    self._left_out[selector.ports(delay.ports, delay.excluded)] = True
        self.delays = Delays(netlist, selector, self.clocks, corner, optimistic)

        starts = netlist.is_port & netlist.drives
        ends = netlist.is_port & netlist.receives
        starts[self.delays.launches["clock_pin"]] = True
        ends[self.delays.setups["vertex"]] = True
        self.windows = SetupWindows(netlist, selector, corner.mode, starts, ends, optimistic)
        self._inputs = self._port_delays(corner.mode.input_delays, netlist.drives)
        self._outputs = self._port_delays(corner.mode.output_delays, netlist.receives)
        self.setups = self._setups_by_edge()
        self.groups = list(self._launch_groups())

        clocks = list(compress(corner.mode.clocks, map(np.any, self.clocks.reach)))
        self.shortest_period = min(c.period_ns for c in clocks or [corner.mode.main_clock])

    def _port_delays(
        self, delays: tuple[PortDelay, ...], facing: Flags
    ) -> dict[ClockEdge, dict[int, float]]:
        """Input or output delays, by edge and port. A port that has none is unclocked, with 0."""
        netlist = self.netlist
        clocks = {clock.name: clock for clock in self.mode.clocks}
        stated: dict[int, dict[ClockEdge, dict[str, float]]] = defaultdict(dict)
        for delay in delays:
            clock = clocks[delay.clock or self.mode.main_clock.name]
            edge = UNCLOCKED if delay.clockless else ClockEdge(clock, delay.clock_fall)
            for port in self.selector.ports(delay.ports, delay.excluded):
                own = stated[port].setdefault(edge, {})
                if not delay.added:
                    stated[port] = {edge: own}
                for data in [delay.edge] if delay.edge else ["rise", "fall"]:
                    earlier = own.get(data, -math.inf) if delay.added else -math.inf
                    own[data] = max(delay.delay_ns, earlier)
        found: dict[ClockEdge, dict[int, float]] = defaultdict(dict)
        for port in np.flatnonzero(netlist.is_port & facing).tolist():
            for edge, own in stated.get(port, {UNCLOCKED: {"rise": 0.0}}).items():
                found[edge][port] = max(own.values())
        return found

    def _by_edge(
        self, pins: Array, ports: dict[ClockEdge, dict[int, float]]
    ) -> dict[ClockEdge, Array]:
        """The registers' pins on each edge, and then the ports."""
        pins = pins[~self._left_out[pins["clock_pin"]]]
        found = {}
        edges = [
            ClockEdge(clock, falling) for clock in self.mode.clocks for falling in (False, True)
        ]
        for number, edge in enumerate([*edges, UNCLOCKED]):
            own = pins[:0]
            if edge.clock:
                inverted = (pins["falling"] != edge.falling).astype(np.intp)
                own = pins[self.clocks.reach[number // 2, inverted, pins["clock_pin"]]]
            delays = ports.get(edge, {}).items()
            rows = [(time, port, port, False) for port, time in delays if not self._left_out[port]]
            if len(own) or rows:
                found[edge] = np.concatenate([own, np.array(rows, REGISTER_PIN)], dtype=pins.dtype)
        return found

    def _setups_by_edge(self) -> dict[ClockEdge, Floats]:
        """Each edge's setup times by vertex, with minus infinity where it does not capture."""
        setups = {}
        for edge, pins in self._by_edge(self.delays.setups, self._outputs).items():
            setups[edge] = np.full(len(self.netlist.node), -math.inf)
            np.maximum.at(setups[edge], pins["vertex"], pins["time"])
        return setups

    def _launch_groups(self) -> Iterator[LaunchGroup]:
        netlist = self.netlist
        count = 0
        for edge, pins in self._by_edge(self.delays.launches, self._inputs).items():
            pins = pins[~self.clocks.ideal[pins["vertex"]]]
            if edge is UNCLOCKED and not self.has_max_delay:
                pins = pins[netlist.leading_to(netlist.is_port)[pins["vertex"]]]
            for (rule_numbers, from_port), own in self._grouped_starts(edge, pins).items():
                required = self._required(edge, rule_numbers, from_port)
                if np.isinf(required).all():
                    continue
                count += 1
                if count * len(required) > MAX_STAGES:
                    raise InputError(
                        f"{netlist.design.name}: the exceptions of the mode {self.mode.name!r} "
                        f"tell over {count:,} kinds of start apart; name whole buses or clocks"
                    )
                stages = np.zeros(len(required), STAGE)
                launch = np.full(len(required), -math.inf)
                times = own["time"] + self.delays.port_drive[own["vertex"]]
                np.maximum.at(launch, own["vertex"], times)
                stages["launch"] = launch
                stages["required"] = required
                stages["through"] = self.delays.through
                yield LaunchGroup(edge, stages)

    def _grouped_starts(
        self, edge: ClockEdge, pins: Array
    ) -> dict[tuple[frozenset[int], bool], Array]:
        """The starts of each group, keyed by the rules that name them and by being ports."""
        rules_from = self.windows.rules_from
        ports_apart = bool(edge.latency.shared_ns) or self.has_max_delay
        if not rules_from and not ports_apart:
            return {(frozenset(), False): pins} if len(pins) else {}
        rows: dict[tuple[frozenset[int], bool], list[int]] = defaultdict(list)
        for row, (vertex, clock_pin) in enumerate(pins[["vertex", "clock_pin"]].tolist()):
            own = frozenset([*rules_from.get(vertex, ()), *rules_from.get(clock_pin, ())])
            rows[own, ports_apart and bool(self.netlist.is_port[vertex])].append(row)
        return {key: pins[own] for key, own in rows.items()}

    def _required(self, launch: ClockEdge, rule_numbers: frozenset[int], from_port: bool) -> Floats:
        """One group's required time at each vertex, which is infinite where it is not timed."""
        required = np.full(len(self.netlist.node), math.inf)
        rules = self.windows.starting(launch, rule_numbers)
        if any(rule.exception.kind == "false" and rule.end.form == "any" for rule in rules):
            return required
        for capture, setups in self.setups.items():
            windows = self.windows.between(launch, capture, rules, from_port)
            required = np.minimum(required, windows - setups)
        return required
