"""Static timing as plain recursion, and random designs to time. It shares no product code."""

import math
from fractions import Fraction
from functools import cache

import floorplan_env as fe
from support.naive import TURNS

PERIODS = (0.5, 0.75, 1.0, 1.2, 2.0)


def pin_at(placement, pin):
    """None if its node is not placed."""
    design = placement.design
    node = next(n for n in design.macros + design.clusters + design.terminals if n.name == pin.node)
    if isinstance(node, fe.Terminal):
        return (node.x, node.y) if pin.relative else (node.x + pin.dx, node.y + pin.dy)
    at = {**placement.macros, **placement.clusters}.get(node.name, getattr(node, "fixed", None))
    if at is None:
        return None
    width, height, turn = at.width or node.width, at.height or node.height, TURNS[at.orientation]
    dx, dy = turn(pin.dx * width, pin.dy * height) if pin.relative else turn(pin.dx, pin.dy)
    across, up = map(abs, turn(width, height))
    return at.x + across / 2 + dx, at.y + up / 2 + dy


def wires(placement):
    """Each driver's name, its sink's, the net's number and the length between them."""
    for number, net in enumerate(placement.design.nets):
        driver, *sinks = net.pins
        for sink in sinks:
            a, b = pin_at(placement, driver), pin_at(placement, sink)
            length = abs(a[0] - b[0]) + abs(a[1] - b[1]) if a and b else 0
            yield driver.node, sink.node, number, length


def clocks_of(design, mode, name, timing):
    """The one that it names, or those wired to it, or else all; but a cluster takes the fastest."""
    if timing.clock and len(mode.clocks) > 1:
        return [clock for clock in mode.clocks if clock.name == timing.clock]
    drivers = {n.pins[0].node for n in design.nets if name in [p.node for p in n.pins[1:]]}
    wired = [clock for clock in mode.clocks if drivers & set(clock.sources)]
    real = [clock for clock in mode.clocks if clock.sources]
    if name in [cluster.name for cluster in design.clusters]:
        real = [min(real, key=lambda clock: clock.period_ns)]
    return wired or real


def port_delays(mode, delays, name):
    found = []
    for delay in delays:
        if ("*" in delay.ports or name in delay.ports) and name not in delay.excluded:
            clock = next(clock for clock in mode.clocks if clock.name == delay.clock)
            found = [*(found if delay.added else ()), (clock, delay.delay_ns)]
    return found


def window(mode, launch, capture):
    """An input with no delay has no `launch`ing clock, and is timed only to an output."""
    first = launch and launch.name
    pairs = (None, None), (None, capture.name), (first, None), (first, capture.name)
    rules = [r for pair in pairs for r in mode.crossings if (r.launch, r.capture) == pair]
    if any(rule.cycles == 0 for rule in rules):
        return math.inf
    more = (rules[-1].cycles - 1 if rules else 0) * capture.period_ns
    skew = capture.latency_ns - (launch.latency_ns if launch else 0)
    gap = least_gap(launch, capture) if launch else capture.rise_ns + capture.period_ns
    return gap + more + skew - capture.uncertainty_ns


@cache
def least_gap(launch, capture):
    """Over twelve nanoseconds, after which all of `PERIODS` repeat."""

    def edges(clock, until):
        rise, period = (Fraction(str(time)) for time in (clock.rise_ns, clock.period_ns))
        return [int(1000 * (rise + i * period)) for i in range(int(until / period))]

    return min(b - a for a in edges(launch, 12) for b in edges(capture, 18) if b > a) / 1000


def slacks(placement, corner):
    """The slack at each timed endpoint in nanoseconds, with its net's number and its sink."""
    design, mode, all_wires = placement.design, corner.mode, list(wires(placement))
    timings = {node.name: fe.MacroTiming() for node in design.clusters}
    timings |= {macro.name: macro.timing or fe.MacroTiming() for macro in design.macros}
    per_length = design.timing.wire_delay_ns * corner.scale * corner.wire_scale

    def arrivals(name):
        """A clock and a time for every path to the node's outputs."""
        timing = timings.get(name)
        if timing and not timing.registered:
            return [
                (clock, time + per_length * length + corner.scale * timing.delay_ns)
                for driver, sink, _, length in all_wires
                if sink == name
                for clock, time in arrivals(driver)
            ]
        if name in mode.untimed_from or any(name in clock.sources for clock in mode.clocks):
            return []
        if timing:
            return [
                (c, corner.scale * timing.delay_ns) for c in clocks_of(design, mode, name, timing)
            ]
        return port_delays(mode, mode.input_delays, name) or [(None, 0)]

    def setups(name):
        timing = timings.get(name)
        if name in mode.untimed_to or (timing and not timing.registered):
            return []
        if timing:
            return [
                (c, corner.scale * timing.setup_ns) for c in clocks_of(design, mode, name, timing)
            ]
        return port_delays(mode, mode.output_delays, name)

    found = []
    for driver, sink, net, length in all_wires:
        each = [
            window(mode, launch, capture) - setup - time - per_length * length
            for launch, time in arrivals(driver)
            for capture, setup in setups(sink)
            if launch or sink not in timings
        ]
        if min(each, default=math.inf) < math.inf:
            found.append((min(each), net, sink))
    return found


def timed_placement(rng, partial=False):
    """Clocks c0 and c1 enter at the terminals k0 and k1. Inputs are i0 to i2, outputs o0 to o2."""

    def pick(items):
        return items[rng.integers(len(items))]

    def macro(i):
        kind, delay = rng.random(), rng.uniform(0, 0.3)
        timing = fe.MacroTiming(delay, rng.uniform(-0.02, 0.1), clock=pick((None, "c0", "c1")))
        timing = fe.MacroTiming(delay, registered=False) if kind < 0.45 else timing
        shape = {"soft_area": 30, "aspect": (0.2, 5)} if rng.random() < 0.3 else {}
        fixed = position() if not shape and rng.random() < 0.15 else None
        timing = None if kind > 0.9 else timing
        return fe.Macro(f"m{i}", *rng.uniform(2, 12, 2), fixed=fixed, timing=timing, **shape)

    def position(soft=False):
        shape = rng.uniform(3, 12, 2) if soft else ()
        return fe.Position(*rng.uniform(0, 90, 2), pick(list(TURNS)), *shape)

    def pin(name):
        if relative := rng.random() < 0.3:
            return fe.Pin(name, *rng.uniform(-0.5, 0.5, 2), relative)
        return fe.Pin(name, *rng.uniform(-3, 3, 2))

    macros = [macro(i) for i in range(rng.integers(4, 12))]
    clusters = [fe.Cluster(f"g{i}", 5, 4) for i in range(rng.integers(3))]
    ports = ["k0", "k1", "i0", "i1", "i2", "o0", "o1", "o2"]
    terminals = [fe.Terminal(name, *rng.uniform(0, 100, 2)) for name in ports]
    logic = [m.name for m in rng.permutation(macros) if m.timing and not m.timing.registered]
    registers = [node.name for node in macros + clusters if node.name not in logic]
    drivers, nets = [*registers, "i0", "i1", "i2", *logic], []
    for driver in [pick(drivers) for _ in range(rng.integers(8, 20))]:
        later = logic[logic.index(driver) + 1 :] if driver in logic else logic
        sinks = [pick(2 * later + registers or ["o0"]) for _ in range(rng.integers(4))]
        nets.append([driver, *sinks])
    nets += [[pick(drivers), name] for name in ("o0", "o1", "o2")]
    nets += [[pick(("k0", "k1")), name] for name in registers if rng.random() < 0.4]
    nets = [fe.Net([pin(name) for name in nets[i]]) for i in rng.permutation(len(nets))]
    timing = fe.DesignTiming(wire_delay_ns=0.004)
    design = fe.Design(
        "timed", fe.Die(100, 100), macros, nets, terminals, (), clusters, timing=timing
    )
    corners = [
        fe.Corner(f"corner{i}", random_mode(rng, pick, registers), *rng.uniform(0.7, 1.4, 2))
        for i in range(rng.integers(1, 4))
    ]
    kept = 0.6 if partial else 1
    return fe.Placement(
        fe.load_design(design, intent=fe.Intent(fe.Constraints(corners))),
        {m.name: position(m.aspect) for m in macros if not m.fixed and rng.random() < kept},
        {c.name: position() for c in clusters if rng.random() < kept},
    )


def random_mode(rng, pick, registers):
    def clock(name, period, sources):
        latency, uncertainty = rng.uniform(0, 0.15, 2) * (rng.random(2) < 0.6)
        return fe.Clock(name, period, sources, pick((0, 0, 0.1, 0.25)), latency, uncertainty)

    periods = rng.permutation(PERIODS)
    clocks = [clock("c0", periods[0], ["k0"]), clock("c1", periods[1], ["k1"])]
    clocks += [clock("virtual", pick(PERIODS), [])] * int(rng.integers(2))
    names = [clock.name for clock in clocks]

    def delays(ports):
        return [
            fe.PortDelay(
                pick((["*"], [pick(ports)])),
                rng.uniform(-0.05, 0.4),
                pick(names),
                [port for port in ports if rng.random() < 0.15],
                added=rng.random() < 0.4,
            )
            for _ in range(rng.integers(5))
        ]

    crossings = [
        fe.Crossing(pick([None, *names]), pick([None, *names]), pick((0, 1, 2, 2, 3)))
        for _ in range(rng.integers(4))
    ]
    inputs, outputs = ["i0", "i1", "i2"], ["o0", "o1", "o2"]
    untimed = ([n for n in registers + own if rng.random() < 0.08] for own in (inputs, outputs))
    return fe.Mode("mode", clocks, delays(inputs), delays(outputs), crossings, *untimed)
