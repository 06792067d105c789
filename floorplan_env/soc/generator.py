"""Generates a system on a chip from a seed, around a placement that is legal and closes timing.

The subsystems are `cpu`, `gpu`, `dsp`, `mem`, `noc` and `io`, and in larger designs `cpu1` and so
on. Each has memories and one pipeline stage: a register, two or three combinational macros, and
another register. A third of the combinational macros are soft. Light nets run along each stage,
while heavy buses to other subsystems pull it apart.
"""

from dataclasses import replace

from floorplan_env.model.delays import DesignTiming, MacroTiming
from floorplan_env.model.design import Design
from floorplan_env.model.parts import Die, Fence, Macro, Net, Pin, Position, Terminal
from floorplan_env.model.placement import Placement
from floorplan_env.soc import SOC
from floorplan_env.soc.rng import SplitMix64
from floorplan_env.soc.subsystems import SocBlock, lay_out, random_subsystems
from floorplan_env.soc.wiring import WIRE_FS_PER_MICRON, SocWiring, Wire, WirePin, tighten_timing

DOMAINS = {"cpu": "PD_CPU", "gpu": "PD_GPU"}  # the subsystems that have a fence, and its name
WIRE_TRANSITION_NS = 0.0002  # of a micron
WIRE_ENERGY_PJ = 0.004  # of a micron


def reference_placement(seed: int, macros: int | None = None) -> Placement:
    """The floorplan that the design was built around. It is for tests and reports, not agents."""
    rng = SplitMix64(seed)
    usual = rng.between(39, 43)
    name = f"{SOC}:{seed}" + ("" if macros in (None, usual) else f":{macros}")
    subsystems = random_subsystems(rng, macros or usual)
    rows = lay_out(rng, subsystems)
    last = rows[-1][-1].slot
    width = last.x + last.width
    height = last.y + last.height
    wiring = SocWiring(rng, rows, height)
    period_ps = tighten_timing(subsystems, wiring.wires)

    blocks = [(block, DOMAINS.get(one.name)) for one in subsystems for block in one.blocks]
    ports = [Terminal(port.name, port.x, port.y) for port in wiring.inputs + wiring.outputs]
    fenced = [one for one in subsystems if one.name in DOMAINS]
    design = Design(
        name=name,
        die=Die(width, height),
        macros=tuple(_macro(rng, block, fence) for block, fence in blocks),
        nets=tuple(map(_net, wiring.wires)),
        terminals=(Terminal("clk", 0, height // 2), *ports),
        pitch=1,
        fences=tuple(Fence(DOMAINS[one.name], (one.slot,), exclusive=True) for one in fenced),
        timing=DesignTiming(
            period_ns=period_ps / 1e3,
            wire_delay_ns=WIRE_FS_PER_MICRON / 1e6,
            wire_transition_ns=WIRE_TRANSITION_NS,
            wire_energy_pj=WIRE_ENERGY_PJ,
        ),
        generated=True,
    )
    return Placement(design, {block.name: Position(block.x, block.y) for block, _ in blocks})


def _macro(rng: SplitMix64, block: SocBlock, fence: str | None) -> Macro:
    area = block.width * block.height
    if block.soft:
        shape = Macro.soft(block.name, area, (0.5, 2))
    else:
        shape = Macro(block.name, block.width, block.height)
    timing = MacroTiming(block.delay / 1e3, block.setup / 1e3, block.registered)
    power = area * rng.between(4, 12) // 1000 / 10
    return replace(shape, fence=fence, timing=timing, power_mw=power)


def _net(wire: Wire) -> Net:
    return Net(tuple(map(_pin, [wire.driver, *wire.sinks])), wire.weight)


def _pin(end: WirePin) -> Pin:
    block = end.block
    dx = end.dx - block.width / 2
    dy = end.dy - block.height / 2
    if block.soft:
        return Pin(block.name, dx / block.width, dy / block.height, relative=True)
    return Pin(block.name, dx, dy)
