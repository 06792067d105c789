"""Circuit Training: a `netlist.pb.txt`, and `.plc` files that hold its canvas and positions."""

from floorplan_env.formats.ct.placements import read_placement
from floorplan_env.formats.ct.reader import read_chip

__all__ = ["read_chip", "read_placement"]
