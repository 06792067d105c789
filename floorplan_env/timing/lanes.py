"""From a corner's clocks to the times at which each node launches and captures."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from floorplan_env.errors import InputError, suggestion
from floorplan_env.kernels.layout import Array
from floorplan_env.model.clocks import Clock, Corner, Mode, PortDelay
from floorplan_env.model.delays import MacroTiming
from floorplan_env.model.design import Design, node_names
from floorplan_env.model.geometry import Flags, Floats, Ints
from floorplan_env.model.patterns import Names
from floorplan_env.timing.arcs import combinational
from floorplan_env.timing.kernel import STAGE

# Two clocks are taken to repeat within so many cycles of the slower, or a period that was
# rounded, as 3.333333 beside 10, would bring their edges ever closer.
CYCLES = 1_000
COINCIDENT = 1e-6


class Lanes(NamedTuple):
    clocks: list[Clock]  # those that launch anything
    stages: Array  # for each of those, then by node
    ideal: Flags  # the terminals that carry a clock, whose nets are not timed
    shortest_period: float  # of the clocks that any macro or cluster runs on


class Clocking:
    """A design's nodes, to lay out under any number of corners."""

    def __init__(self, design: Design, arcs: Array) -> None:
        self._design, self._arcs, self._through = design, arcs, combinational(design)
        self._names, count = Names(node_names(design)), len(self._through)
        self._is_port = np.arange(count) >= count - len(design.terminals)
        timings = [macro.timing or _UNTIMED for macro in design.macros]
        self._delay, self._setup = np.zeros((2, count))
        self._delay[: len(timings)] = [timing.delay_ns for timing in timings]
        self._setup[: len(timings)] = [timing.setup_ns for timing in timings]

    def __call__(self, corner: Corner) -> Lanes:
        mode, registered = corner.mode, ~self._through & ~self._is_port
        clock_of, ideal = self._clocks(mode)
        runs_on = (clock_of == np.arange(len(mode.clocks))[:, None]) & registered
        # By clock, then node. Minus infinity marks a node that is not on the clock.
        launch = np.where(runs_on, corner.scale * self._delay, self._ports(mode, mode.input_delays))
        setup = np.where(runs_on, corner.scale * self._setup, self._ports(mode, mode.output_delays))
        launch[:, ideal | self._names.matching(mode.untimed_from)] = -math.inf
        setup[:, self._names.matching(mode.untimed_to)] = -math.inf

        launching = np.flatnonzero(np.isfinite(launch).any(axis=1))
        capturing = np.flatnonzero(np.isfinite(setup).any(axis=1))
        stages = np.zeros((len(launching), len(registered)), STAGE)
        stages["launch"], stages["through"] = launch[launching], corner.scale * self._delay
        for stage, first in zip(stages, launching, strict=True):
            windows = [_window(mode, mode.clocks[first], mode.clocks[i]) for i in capturing]
            deadlines = np.array(windows)[:, None] - setup[capturing]
            stage["required"] = deadlines.min(axis=0, initial=math.inf)
        used = [mode.clocks[i] for i in np.flatnonzero(runs_on.any(axis=1))] or [mode.main_clock]
        shortest = min(clock.period_ns for clock in used)
        return Lanes([mode.clocks[i] for i in launching], stages, ideal, shortest)

    def _clocks(self, mode: Mode) -> tuple[Ints, Flags]:
        """Each node's clock: the one that it names, or the fastest wired to it, or the main one."""
        numbers = {clock.name: i for i, clock in enumerate(mode.clocks)}
        clock_of = np.full(len(self._is_port), numbers[mode.main_clock.name])
        ideal = np.zeros_like(self._is_port)
        for clock in sorted(mode.clocks, key=lambda clock: -clock.period_ns):
            sources = self._names.matching(clock.sources) & self._is_port
            clock_of[self._arcs["sink"][sources[self._arcs["source"]]]] = numbers[clock.name]
            ideal |= sources
        for i, macro in enumerate(self._design.macros if len(numbers) > 1 else ()):
            if name := macro.timing and macro.timing.clock:
                if name not in numbers:
                    raise InputError(
                        f"the macro {macro.name!r} runs on {name!r}, and the mode {mode.name!r} "
                        f"has no such clock{suggestion(name, list(numbers))}; correct either"
                    )
                clock_of[i] = numbers[name]
        return clock_of, ideal

    def _ports(self, mode: Mode, delays: tuple[PortDelay, ...]) -> Floats:
        numbers = {clock.name: i for i, clock in enumerate(mode.clocks)}
        table = np.full((len(numbers), len(self._is_port)), -math.inf)
        for delay in delays:
            ports = self._names.matching(delay.ports) & ~self._names.matching(delay.excluded)
            ports, row = ports & self._is_port, numbers[delay.clock or mode.main_clock.name]
            if not delay.added:
                table[:, ports] = -math.inf
            table[row, ports] = np.maximum(table[row, ports], delay.delay_ns)
        return table


_UNTIMED = MacroTiming()


def _window(mode: Mode, launch: Clock, capture: Clock) -> float:
    """The time that a path has, from the launching edge to the nearest capturing one after it."""
    crossings = [
        crossing
        for crossing in mode.crossings
        if crossing.launch in (None, launch.name) and crossing.capture in (None, capture.name)
    ]
    if any(crossing.cycles == 0 for crossing in crossings):
        return math.inf
    # The one that names most clocks counts, and of those the last.
    crossings.sort(key=lambda one: (one.launch is not None, one.capture is not None))
    cycles = crossings[-1].cycles if crossings else 1
    skew = capture.latency_ns - launch.latency_ns - capture.uncertainty_ns
    return _gap(launch, capture) + (cycles - 1) * capture.period_ns + skew


def _gap(launch: Clock, capture: Clock) -> float:
    """The least time from a launching edge to a later capturing one."""
    fast, slow = sorted((launch.period_ns, capture.period_ns))
    # All distances between their edges differ by multiples of this.
    step = fast / Fraction(slow / fast).limit_denominator(CYCLES).denominator
    apart = capture.rise_ns - launch.rise_ns
    return apart - step * (math.ceil(apart / step - COINCIDENT) - 1)
