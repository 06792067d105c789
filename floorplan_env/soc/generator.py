"""A seed's design, with a placement of it that is legal and closes timing."""

from dataclasses import replace

from floorplan_env.model.delays import DesignTiming, MacroTiming
from floorplan_env.model.design import Design
from floorplan_env.model.parts import Die, Fence, Macro, Net, Pin, Position, Terminal
from floorplan_env.model.placement import Placement
from floorplan_env.soc.names import SOC
from floorplan_env.soc.rng import SplitMix64
from floorplan_env.soc.subsystems import Block, lay_out, random_subsystems
from floorplan_env.soc.wiring import WIRE_FS_PER_MICRON, WirePin, Wiring, tighten_timing

DOMAINS = {"cpu": "PD_CPU", "gpu": "PD_GPU"}


def witness(seed: int, macros: int | None = None) -> Placement:
    """The floorplan that the design was built around. It is for tests and reports, not agents."""
    rng = SplitMix64(seed)
    usual = rng.between(39, 43)
    name = f"{SOC}:{seed}" + ("" if macros in (None, usual) else f":{macros}")
    subsystems = random_subsystems(rng, macros or usual)
    rows = lay_out(rng, subsystems)
    x, y, width, height = rows[-1][-1].slot
    wiring = Wiring(rng, rows, y + height)
    period = tighten_timing(subsystems, wiring.wires)
    ports = [Terminal(port.name, port.x, port.y) for port in wiring.inputs + wiring.outputs]
    design = Design(
        name,
        Die(x + width, y + height),
        tuple(
            _macro(rng, b, DOMAINS.get(subsystem.name))
            for subsystem in subsystems
            for b in subsystem.blocks
        ),
        tuple(Net(tuple(map(_pin, [w.driver, *w.sinks])), w.weight) for w in wiring.wires),
        (Terminal("clk", 0, (y + height) // 2), *ports),
        pitch=1,
        fences=tuple(
            Fence(DOMAINS[u.name], (u.slot,), True) for u in subsystems if u.name in DOMAINS
        ),
        timing=DesignTiming(period / 1e3, WIRE_FS_PER_MICRON / 1e6, 0.0002, 0.004),
        generated=True,
    )
    return Placement(
        design, {b.name: Position(b.x, b.y) for subsystem in subsystems for b in subsystem.blocks}
    )


def _macro(rng: SplitMix64, block: Block, fence: str | None) -> Macro:
    name, area = block.name, block.width * block.height
    shape = (
        Macro.soft(name, area, (0.5, 2)) if block.soft else Macro(name, block.width, block.height)
    )
    timing = MacroTiming(block.delay / 1e3, block.setup / 1e3, block.registered)
    power = area * rng.between(4, 12) // 1000 / 10
    return replace(shape, fence=fence, timing=timing, power_mw=power)


def _pin(end: WirePin) -> Pin:
    block, dx, dy = end.block, end.dx - end.block.width / 2, end.dy - end.block.height / 2
    if block.soft:
        return Pin(block.name, dx / block.width, dy / block.height, relative=True)
    return Pin(block.name, dx, dy)
