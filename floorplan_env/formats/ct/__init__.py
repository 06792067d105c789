"""Circuit Training: a `netlist.pb.txt`, and `.plc` files that hold its canvas and positions."""

from floorplan_env.formats.ct.placements import check_design, placement_text, read_placement
from floorplan_env.formats.ct.reader import read_chip
from floorplan_env.formats.ct.writer import write_design

__all__ = ["check_design", "placement_text", "read_chip", "read_placement", "write_design"]
