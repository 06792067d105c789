"""Circuit Training: a `netlist.pb.txt`, and `.plc` files that hold its canvas and positions.

- Comments in the `.plc`, or else in the netlist, give the die, the blockages, and the bins and
  routes of the proxy cost. `# FP bbox: {0 0 W H}` also states the die.
- A `MACRO` may flip, but not turn by a quarter. A `.plc` row that ends in 1 fixes it. A `macro` is
  a cluster in a clustered netlist, and a macro in any other.
- A `PORT` or a fixed `STDCELL` is a terminal. A node with `input` drives a net.

A written netlist gets `initial.plc` beside it, or `NAME.initial.plc` if that is another's name.
"""

from floorplan_env.formats.ct.placements import check_design, placement_text, read_placement
from floorplan_env.formats.ct.reader import read_chip
from floorplan_env.formats.ct.writer import write_design

__all__ = ["check_design", "placement_text", "read_chip", "read_placement", "write_design"]
