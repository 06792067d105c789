"""The worst slack under one ideal clock, as `docs/timing.md` states it."""

import math
from collections import defaultdict
from functools import cache

from floorplan_bench.leaderboard.plain.shapes import bodies_of
from floorplan_env.model.placement import Placement


def worst_slack_ps(
    placement: Placement, period_ns: float, wire_delay_ns: float, scale: float = 1.0
) -> float:
    """With every delay and setup time multiplied by `scale`.

    Terminals, and macros without timing data, are registers that take no time.
    """
    design, bodies = placement.design, bodies_of(placement)
    timings = {macro.name: macro.timing for macro in design.macros if macro.timing}
    inputs: dict[str, list[tuple[str, float]]] = defaultdict(list)  # drivers, and wires' delays
    for net in design.nets:
        driver, *sinks = net.pins
        for sink in sinks:
            length = 0.0
            if driver.node in bodies and sink.node in bodies:
                a, b = bodies[driver.node].pin(driver), bodies[sink.node].pin(sink)
                length = abs(a[0] - b[0]) + abs(a[1] - b[1])
            inputs[sink.node].append((driver.node, length * wire_delay_ns))

    def arrival(name: str) -> float:
        wires = inputs.get(name, ())
        return max((departure(driver) + delay for driver, delay in wires), default=-math.inf)

    @cache
    def departure(name: str) -> float:
        if name not in timings:
            return 0.0
        return timings[name].delay_ns + (0.0 if timings[name].registered else arrival(name))

    return 1e3 * min(
        period_ns - scale * (arrival(name) + (timings[name].setup_ns if name in timings else 0.0))
        for name in inputs
        if name not in timings or timings[name].registered
    )
