"""What an intent asks that cannot bind on a design, so that a verdict never passes it unseen."""

from floorplan_env.model.design import Design
from floorplan_env.model.patterns import Names
from floorplan_env.timing.defaults import stated_corners, wires_of

LISTED = 5


def unchecked(design: Design) -> tuple[str, ...]:
    modes, notes = dict.fromkeys(corner.mode for corner in stated_corners(design)), []
    if any(mode.max_transition_ns for mode in modes) and not wires_of(design).transition_ns:
        notes.append("the maximum transition, as the wires have no wire_transition_ns")
    ports = Names([terminal.name for terminal in design.terminals])
    delays = (delay for mode in modes for delay in mode.input_delays + mode.output_delays)
    patterns = dict.fromkeys(pattern for delay in delays for pattern in delay.ports)
    if lost := [one for one in patterns if one != "*" and not ports.matching([one]).any()]:
        more = f" and {len(lost) - LISTED:,} more" if len(lost) > LISTED else ""
        notes.append(f"the delays on {', '.join(lost[:LISTED])}{more}, which match no terminal")
    return tuple(notes)
