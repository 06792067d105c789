"""LEF and DEF in, and the same DEF out with its macros placed."""

from floorplan_env.formats.lefdef.placements import check_design, placement_text, read_placement
from floorplan_env.formats.lefdef.reader import read_chip

__all__ = ["check_design", "placement_text", "read_chip", "read_placement"]
